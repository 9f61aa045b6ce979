"""The checker's findings, put on the steps that they are about.

The checker judges a whole recording at once. One that grows is therefore judged again only when it has grown by a fixed
share, which keeps the total work in proportion to its length.
"""

from __future__ import annotations

import shlex
from collections import Counter
from collections.abc import Iterable

from ..check.recorded import Remark, remarks
from .explain import Explainer
from .step import Step
from .transport import Record

_SHORT = 2000  # A recording with no more records than this is judged whenever it grows.
_GROWTH = 1.25
_NOUNS = {"fail": "failure", "error": "error", "warn": "warning"}


class Judge:
    """Explains and judges one recording, which may come piece by piece."""

    def __init__(self) -> None:
        self._explainer = Explainer()
        self.steps = self._explainer.steps
        self._records: list[Record] = []
        self._first_steps: dict[int, Step] = {}  # By the index of the record.
        self._judged = 0
        self._found: set[tuple[int, str]] = set()

    def add(self, records: Iterable[Record]) -> list[Step]:
        """The steps of these records, as yet without findings."""
        known = len(self._records)
        self._records += records
        steps = self._explainer.add(self._records[known:])
        self._first_steps.update((step.record, step) for step in reversed(steps))
        return steps

    def judge(self, *, is_over: bool) -> list[tuple[Step, Remark]]:
        """Add to the steps what is found, if it is time to look, and return what is new."""
        count = len(self._records)
        is_due = is_over or count <= _SHORT or count >= self._judged * _GROWTH
        if count == self._judged or not is_due:
            return []
        by_record: dict[int, list[Remark]] = {}
        for remark in remarks(self._records):
            # A record has no step if Ctrl-C came while it was being added.
            if remark.record in self._first_steps and (remark.record, remark.id) not in self._found:
                by_record.setdefault(remark.record, []).append(remark)
        for record, new in by_record.items():
            self._first_steps[record].findings += tuple(new)
            self._found.update((record, remark.id) for remark in new)
        self._judged = count
        return [(self._first_steps[record], remark) for record, new in by_record.items() for remark in new]


def tally(steps: Iterable[Step], path: str) -> str:
    """One line that counts the findings, and says where to get a report."""
    counts = Counter((remark.side, remark.status) for step in steps for remark in step.findings)
    sides = []
    for side in ("client", "server"):
        kinds = [(counts[side, status], noun) for status, noun in _NOUNS.items()]
        if words := [f"{count} {noun}{'s' * (count > 1)}" for count, noun in kinds if count]:
            listed = " and ".join(filter(None, [", ".join(words[:-1]), words[-1]]))
            sides.append(f"{listed} of the {side}")
    summary = f"Found {'; '.join(sides)}." if sides else "Found no broken rule."
    return f"{summary} For a report: mcpref check --recording {'FILE' if path == '-' else shlex.quote(path)}"
