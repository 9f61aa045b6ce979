"""The result of a comparison, as text, JSON and Markdown."""

from __future__ import annotations

import json
from dataclasses import asdict, dataclass

from ..errors import ConfigError
from ..markdown import code
from .changes import COMPATIBLE, KINDS, Change

FORMATS = ("text", "json", "markdown")


@dataclass(frozen=True)
class Diff:
    """What has changed between two snapshots. The gravest `changes` come first."""

    changes: tuple[Change, ...]

    @property
    def ok(self) -> bool:
        """Whether every change is compatible."""
        return all(each.kind == COMPATIBLE for each in self.changes)

    def render(self, format: str = "text") -> str:
        """The report as `mcpref diff` prints it: "text", "json" or "markdown"."""
        if format not in FORMATS:
            raise ConfigError(f"format must be one of {', '.join(FORMATS)}, not {format!r}")
        if format == "json":
            return json.dumps({"version": 1, "changes": [asdict(each) for each in self.changes]}, indent=2) + "\n"
        if not self.changes:
            return "No changes.\n"
        if format == "text":
            lines = [f"{each.kind:<10}  {each.path}: {each.message}" for each in self.changes]
        else:
            lines = ["| Kind | Where | Change |", "|---|---|---|"]
            lines += [f"| {each.kind} | {code(each.path)} | {code(each.message)} |" for each in self.changes]
        totals = ", ".join(f"{sum(each.kind == kind for each in self.changes)} {kind}" for kind in KINDS)
        return "\n".join([*lines, "", totals, ""])
