"""Allow-lists of tool names.

A pattern matches the whole name, with case. `*` is the only wildcard and a leading `!` denies. The last pattern that
matches decides and no match denies, so `[]` allows nothing. `None` allows everything.
"""

from __future__ import annotations

import re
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


def allows(patterns: Iterable[str] | None, name: str, alias: str | None = None) -> bool:
    """Whether the allow-list lets `name` through. A denial also counts if it matches the `alias`."""
    if patterns is None:
        return True
    verdict = False
    for pattern in patterns:
        denies = pattern.startswith("!")
        if matches(pattern[denies:], name) or (denies and alias and matches(pattern[1:], alias)):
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


def plain_name(name: str) -> str:
    """A server's or a tool's name as hosts write it in their rules."""
    return re.sub(r"[^A-Za-z0-9_-]", "_", name)


def after_prefix(pattern: str, prefix: str) -> list[str]:
    """The patterns that a name must match, one or another, for `prefix + name` to match. `?` is any one character."""
    positions = {0}
    for character in prefix:
        following = set()
        for at in positions:
            while pattern[at : at + 1] == "*":
                following.add(at)
                at += 1
            if pattern[at : at + 1] in (character, "?"):
                following.add(at + 1)
        # A later `*` can match all that an earlier position could, so this keeps the set small.
        last_star = max((at for at in following if pattern[at : at + 1] == "*"), default=0)
        positions = {at for at in following if at >= last_star}
        if not positions:
            break
    return [pattern[at:] for at in sorted(positions) if pattern[at:]]
