"""Which checks to run. Making a plan reads the case file and tries the patterns, so mistakes show before any I/O."""

from __future__ import annotations

import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase

from ..errors import ConfigError
from . import pages  # noqa: F401 (Importing the pages is what fills CHECKS.)
from .case_file import load_cases
from .rules import CHECKS, Check


@dataclass
class Plan:
    call_read_only: bool = False
    cases: str | os.PathLike[str] | None = None
    only: Sequence[str] = ()
    skip: Sequence[str] = ()
    checks: list[Check] = field(init=False)

    def __post_init__(self) -> None:
        everything = list(CHECKS.values())
        if self.cases is not None:
            everything += load_cases(self.cases)
        only = _matching_ids(everything, _patterns("only", self.only))
        skip = _matching_ids(everything, _patterns("skip", self.skip))
        self.checks = [each for each in everything if (not only or each.id in only) and each.id not in skip]


def _patterns(option: str, value: object) -> list[str]:
    """An option is one string or several, and each may hold several patterns with commas between them."""
    words = list(value) if isinstance(value, Iterable) and not isinstance(value, str) else [value]
    if not all(isinstance(word, str) for word in words):
        raise ConfigError(f"{option} must be a list of check ids or patterns")
    return [pattern.strip() for word in words for pattern in str(word).split(",")]


def _matching_ids(checks: list[Check], patterns: list[str]) -> set[str]:
    """The name of an area, such as "tools", stands for all of its checks."""
    ids: set[str] = set()
    for pattern in patterns:
        found = {each.id for each in checks if fnmatchcase(each.id, pattern) or each.id.startswith(f"{pattern}.")}
        if not found:
            raise ConfigError(f"no check matches {pattern!r}; see mcpref check --list")
        ids |= found
    return ids
