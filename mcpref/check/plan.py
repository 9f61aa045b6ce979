"""Which checks to run. Making a plan reads the case file and tries the patterns, so mistakes show before any I/O."""

from __future__ import annotations

import copy
import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase

from ..errors import ConfigError
from . import client_pages, pages  # noqa: F401 (Importing the pages is what registers their checks.)
from .case_file import load_cases
from .permission import Hides, Permission
from .rules import CHECKS, CLIENT_CHECKS, Check


@dataclass
class Plan:
    permission: Permission
    cases: str | os.PathLike[str] | None = None
    only: Sequence[str] = ()
    skip: Sequence[str] = ()
    with_client: bool = False  # Only a recording shows a client.
    checks: list[Check] = field(init=False)

    def __post_init__(self) -> None:
        everything = [*CHECKS.values(), *(CLIENT_CHECKS.values() if self.with_client else ())]
        if self.cases is not None:
            everything += load_cases(self.cases)
        only = _matching_ids(everything, patterns("only", self.only))
        skip = _matching_ids(everything, patterns("skip", self.skip))
        self.checks = [each for each in everything if (not only or each.id in only) and each.id not in skip]

    def hiding(self, hides: Hides) -> Plan:
        """The same plan for a server whose config file keeps some tools from being called."""
        plan = copy.copy(self)  # `replace` would read the case file again.
        plan.permission = replace(self.permission, hides=hides)
        return plan


def patterns(option: str, value: object) -> list[str]:
    """An option is one string or several, and each may hold several patterns with commas between them."""
    words = list(value) if isinstance(value, Iterable) and not isinstance(value, str) else [value]
    if not all(isinstance(word, str) for word in words):
        raise ConfigError(f"{option} must be a list of names or patterns")
    return [pattern.strip() for word in words for pattern in str(word).split(",")]


def _matching_ids(checks: list[Check], wanted: list[str]) -> set[str]:
    """The name of an area, such as "tools", stands for all of its checks."""
    ids: set[str] = set()
    for pattern in wanted:
        found = {each.id for each in checks if fnmatchcase(each.id, pattern) or each.id.startswith(f"{pattern}.")}
        if not found:
            advice = (
                "a client is judged with --recording" if pattern.startswith("client") else "see mcpref check --list"
            )
            raise ConfigError(f"no check matches {pattern!r}; {advice}")
        ids |= found
    return ids
