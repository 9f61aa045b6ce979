"""From the outcome of a check to its finding, for a live server and for a recording alike."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from ..wire.revisions import REVISIONS
from .exchange import Exchange
from .findings import BREAKS, CONNECT, MINOR, Finding
from .outcomes import DoesNotApply, Inconclusive, Outcome, Skipped, Violation
from .rules import CASE, HTTP, MUST, ORDINARY, PASSIVE, SSE, STDIO, Check
from .transcript import MAX_CHARACTERS, transcript
from .values import masked

# This one is never run. It is what a server that cannot be checked at all is reported under.
CONNECT_CHECK = Check(
    id=CONNECT,
    requirement="The server can be reached, and speaks a revision that can be checked.",
    fix="Correct the command, the URL or the credentials, or start the server. `--trace` shows all that was exchanged.",
    impact=BREAKS,
    levels=dict.fromkeys(REVISIONS, MUST),
    over=STDIO + HTTP + SSE,
    spec="basic",
    phase=ORDINARY,
    run=lambda server: None,
)


class Judgement(NamedTuple):
    outcome: Outcome | None  # None is a pass.
    evidence: Sequence[Exchange]  # What its finding is to show.
    seconds: float


def finding_of(check: Check, revision: str, judgement: Judgement, server: str, rerun: str) -> Finding:
    outcome, evidence, seconds = judgement
    expected = masked(outcome.expected) if outcome else ""
    actual, fix, impact = _explain(check, outcome) if outcome else ("", check.fix, check.impact)
    return Finding(
        id=check.id,
        status=_status(outcome, check.levels[revision]),
        level=check.levels[revision],
        revision=revision,
        spec=check.spec_url(revision),
        message=f"expected {expected}; got: {actual}" if expected else actual or check.requirement,
        requirement=check.requirement,
        expected=expected,
        actual=actual,
        server=server,
        exchange=tuple(line for exchange in evidence for line in transcript(exchange)),
        rerun=rerun,
        seconds=round(seconds, 3),
        impact=impact,
        fix=fix,
        side=check.side,
        applies=not isinstance(outcome, DoesNotApply),
    )


def _explain(check: Check, outcome: Outcome) -> tuple[str, str, str]:
    """What happened, what to do about it and how much it matters, with what the evidence adds."""
    actual, evidence = masked(outcome.actual)[:MAX_CHARACTERS], outcome.exchanges
    fix, impact = outcome.fix or check.fix, outcome.impact or check.impact
    if isinstance(outcome, Skipped):
        return actual, fix, impact
    if mistake := next((each.mistake for each in evidence if each.mistake), None):
        return f"{masked(mistake.cause)}; {actual}", mistake.fix, BREAKS
    if isinstance(outcome, Inconclusive) and check is not CONNECT_CHECK and not outcome.fix:
        fix = f"Find out why the server did not answer; `--trace` shows its stderr. What the check wants: {fix}"
    if check.phase == PASSIVE and evidence and all(each.is_probe for each in evidence):
        what = "a malformed message" if evidence[0].malformed else "a wrong request"
        actual += f" (provoked by {what} that {evidence[0].check_id} sent on purpose)"
        if all(each.malformed for each in evidence):
            impact = MINOR  # No ordinary client sends such a thing.
    return actual, fix, impact


def _status(outcome: Outcome | None, level: str) -> str:
    if outcome is None:
        return "pass"
    if isinstance(outcome, Violation):
        return "fail" if level in (MUST, CASE) else "warn"
    return "skip" if isinstance(outcome, Skipped) else "error"


def broken_check(error: Exception) -> Inconclusive:
    fix = "This is a fault of mcpref. Leave the check out with --skip."
    return Inconclusive(f"the check itself broke on what was sent: {error!r}", fix=fix)
