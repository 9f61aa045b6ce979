"""Which steps to show. Steps are chosen by the group, so that a request and its reply stay together."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress

from .step import Step

Test = Callable[[Step], bool]
_encode = json.JSONEncoder(ensure_ascii=False).encode


def mentions(text: str) -> Test:
    """Whether a step has `text` in its title, which names any method, or in its JSON. Case does not matter."""
    plain = text.casefold()
    escaped = _encode(plain)[1:-1]

    def test(step: Step) -> bool:
        if plain in step.title.casefold():
            return True
        with suppress(RecursionError):
            data = "" if step.detail is None else _encode(step.detail).casefold()
            return plain in data or escaped in data
        return False

    return test


def is_problem(step: Step, *, is_over: bool) -> bool:
    """A failure, a finding, or a request that got no reply although its sender did not give it up."""
    is_forgotten = is_over and step.kind == "request" and step.pair is None and not step.outcome
    return step.failed or bool(step.findings) or is_forgotten


class Selection:
    """Passes the groups in which each test holds for some step. The others are kept, since a later step may do."""

    def __init__(self, tests: Sequence[Test]) -> None:
        self._tests = tests
        self._unmet: dict[int, Sequence[Test]] = {}
        self._held: dict[int, list[Step]] = {}

    def take(self, new: list[Step], changed: Iterable[Step] = ()) -> list[Step]:
        """The steps that can now be shown, in order. Each is returned once. `changed` ones were `new` before."""
        if not self._tests:
            return new
        for step in new:
            self._held.setdefault(step.group, []).append(step)
        chosen: list[Step] = []
        for step in (*new, *changed):
            unmet = [test for test in self._unmet.get(step.group, self._tests) if not test(step)]
            self._unmet[step.group] = unmet
            if not unmet:
                chosen += self._held.pop(step.group, ())
        return sorted(chosen, key=lambda step: step.number)

    def has_passed(self, step: Step) -> bool:
        return step.group not in self._held
