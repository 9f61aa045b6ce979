"""Allow-lists of tool names.

A pattern matches the whole name, with case. `*` is the only wildcard and a leading `!` denies. The last pattern that
matches decides and no match denies, so `[]` allows nothing. `None` allows everything.
"""

from __future__ import annotations

from collections.abc import Iterable

from ..errors import InvalidArguments


def word_list(what: str, given: Iterable[str] | None) -> list[str] | None:
    """A caller's patterns or choices as a list of our own. One string counts as a list of one."""
    if given is None:
        return None
    words = list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    if not all(isinstance(word, str) for word in words):
        raise InvalidArguments(f"{what} must be a list of strings")
    return words


def allows(patterns: Iterable[str] | None, name: str) -> bool:
    """Whether the allow-list lets `name` through."""
    if patterns is None:
        return True
    verdict = False
    for pattern in patterns:
        denies = pattern.startswith("!")
        if matches(pattern[denies:], name):
            verdict = not denies
    return verdict


def matches(pattern: str, name: str) -> bool:
    """Whether one pattern matches. No regular expression: a server's long name must not cause backtracking."""
    if "*" not in pattern:
        return pattern == name
    first, *middle, last = pattern.split("*")
    start, end = len(first), len(name) - len(last)
    if start > end or not name.startswith(first) or not name.endswith(last):
        return False
    for piece in middle:
        start = name.find(piece, start, end)
        if start < 0:
            return False
        start += len(piece)
    return True
