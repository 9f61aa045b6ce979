"""Judging a recording: the server by the checks that need nothing but traffic, and the client by its own.

- Each conversation is judged by itself. A finding sums up a check over those of one server and revision.
- The client is judged first, whichever checks were chosen, since its faults excuse the server's refusals.
- An offence that quotes a masked value may be the mask's doing, so it is left out.
"""

from __future__ import annotations

import shlex
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from ..errors import ConfigError
from ..masking import MASK
from ..wire import revisions
from ..wire.revisions import CLIENT_INFO, SERVER_INFO
from .exchange import Exchange, Received
from .findings import CLIENT, CheckedServer, Finding
from .judgement import CONNECT_CHECK, Judgement, broken_check, finding_of
from .mistakes import ONE_LINE, why_no_reply
from .outcomes import DoesNotApply, Inconclusive, Outcome, Skipped, Violation, exchange_of, expect_none
from .permission import Permission
from .plan import Plan
from .report import Report
from .rules import CLIENT_CHECKS, MUST, PASSIVE, Check
from .traffic import reading
from .traffic.conversation import Conversation, conversations
from .traffic.model import RecordedConnection, RecordedExchange
from .values import dig

Outcomes = dict[str, "Outcome | None"]  # By the id of the check. None is a pass.

MAX_CLIENTS_NAMED = 10
GATEWAY_ERRORS = (502, 503, 504)
# A client that closes stdin sooner may be a pipe, which never waited. A reply that comes later may be only slow.
_SECONDS_OF_WAITING, _SECONDS_TO_FLUSH = 3.0, 0.5
_NEEDS_A_LIVE_SERVER = Skipped("traffic alone cannot show this; check the server itself")


class Remark(NamedTuple):
    """One offence, for showing beside the record that has it."""

    record: int  # An index into the records.
    id: str
    status: str
    level: str
    side: str
    impact: str
    text: str
    fix: str
    spec: str


def remarks(records: Sequence[Mapping[str, Any]]) -> list[Remark]:
    """Every offence in a recording, and each failure of its servers, in the order of its records."""
    checks = Plan(Permission(), with_client=True).checks
    found: list[Remark] = []
    for every in _by_server(records).values():
        if failure := _failure_to_connect(every):
            last_end = max((end.record for each in every for end in each.connection.ends.values()), default=0)
            found += _remarks_on(CONNECT_CHECK, every[-1].revision, failure, otherwise_at=last_end)
        for conversation in every:
            outcomes = _judge(conversation, checks)
            for check in checks:
                if isinstance(outcome := outcomes.get(check.id), (Violation, Inconclusive)):
                    found += _remarks_on(check, conversation.revision, outcome)
    return sorted(dict.fromkeys(found), key=lambda each: each.record)


def _remarks_on(check: Check, revision: str, outcome: Outcome, otherwise_at: int = 0) -> Iterator[Remark]:
    finding = finding_of(check, revision, Judgement(outcome, (), 0), "", "")
    facts = finding.id, finding.status, finding.level, finding.side, finding.impact
    if isinstance(outcome, Inconclusive):
        record = _record_of(outcome.exchanges[0], check) if outcome.exchanges else otherwise_at
        yield Remark(record, *facts, finding.actual, finding.fix, finding.spec)
        return
    for text, place in outcome.offences:
        said = f"expected {outcome.expected}; got: {text}"
        yield Remark(_record_of(place, check), *facts, said, finding.fix, finding.spec)


def _by_server(records: Sequence[Mapping[str, Any]]) -> dict[str, list[Conversation]]:
    by_server: dict[str, list[Conversation]] = {}
    for conversation in conversations(reading.connections(records)):
        by_server.setdefault(conversation.name, []).append(conversation)
    return by_server


def report(records: Sequence[Mapping[str, Any]], path: str, plan: Plan) -> Report:
    by_server = _by_server(records)
    if not by_server:
        raise ConfigError(f"{path} has no traffic to judge")
    servers, findings = [], []
    for name, every in by_server.items():
        started = time.monotonic()
        found = list(_findings(name, every, plan.checks, ["mcpref", "check", "--recording", path]))
        servers.append(_describe(name, every, found, time.monotonic() - started))
        findings += found
    return Report(tuple(servers), tuple(findings))


def _findings(name: str, every: list[Conversation], checks: list[Check], command: list[str]) -> Iterator[Finding]:
    if failure := _failure_to_connect(every):
        judgement = Judgement(failure, failure.exchanges, 0)
        yield replace(finding_of(CONNECT_CHECK, every[-1].revision, judgement, name, shlex.join(command)), revision="")
    worst: dict[str, Outcomes] = {}
    for conversation in every:
        so_far = worst.setdefault(conversation.revision, {})
        for check_id, outcome in _judge(conversation, checks).items():
            so_far[check_id] = min(so_far.get(check_id, outcome), outcome, key=_rank)
    for revision, outcomes in sorted(worst.items()):
        for check in checks:
            if check.id in outcomes:
                outcome = outcomes[check.id]
                judgement = Judgement(outcome, outcome.exchanges if outcome else (), 0)
                yield finding_of(check, revision, judgement, name, shlex.join([*command, "--only", check.id]))


def _rank(outcome: Outcome | None) -> int:
    """A check that passed in one conversation and saw nothing in another has passed."""
    return (Violation, Inconclusive, type(None), Skipped, DoesNotApply).index(type(outcome))


def _judge(conversation: Conversation, checks: list[Check]) -> Outcomes:
    outcomes: Outcomes = {}
    offending: set[Exchange] = set()
    if any(each.sent is not None or each.http_method for each in conversation.exchanges()):
        for check in filter(lambda each: each.applies_to(conversation), CLIENT_CHECKS.values()):
            outcomes[check.id] = outcome = _outcome_of(check, conversation, set())
            if isinstance(outcome, Violation) and check.levels[conversation.revision] == MUST:
                offending.update(place for _, place in outcome.offences if isinstance(place, Exchange))
                first = min(_record_of(place, check) for _, place in outcome.offences)
                conversation.first_client_fault = min(conversation.first_client_fault, first)
    has_spoken = conversation.received() or any(each.flaws for each in conversation.exchanges())
    if has_spoken and not conversation.is_only_a_probe:
        # The form of a refusal is not judged where the request was malformed, as its id may have been unreadable.
        refused = {each for each in offending if each.error is not None}
        for check in checks:
            if check.side != CLIENT and check.applies_to(conversation):
                outcomes[check.id] = _outcome_of(check, conversation, refused if check.phase == PASSIVE else set())
    return outcomes


def _outcome_of(check: Check, conversation: Conversation, excused: set[Exchange]) -> Outcome | None:
    if not check.on_recordings:
        return _NEEDS_A_LIVE_SERVER
    if not conversation.knows_revision and not check.levels.keys() >= set(revisions.LEGACY[1:]):
        return Skipped("the recording does not show which revision was spoken")
    if check.is_about_the_transport and not conversation.connection.is_labelled:
        return Skipped("this recording was made without the evidence of its transport; record it again")
    try:
        check.run(conversation)
    except Violation as violation:
        return _without_excused(violation, excused)
    except Outcome as outcome:
        return outcome
    except ConfigError:
        raise
    except Exception as error:  # A recording can hold anything, and the other checks are still worth running.
        return broken_check(error)
    return None


def _without_excused(violation: Violation, excused: set[Exchange]) -> Outcome | None:
    unexcused = [(text, place) for text, place in violation.offences if exchange_of(place) not in excused]
    certain = [(text, place) for text, place in unexcused if MASK not in text]
    if len(certain) == len(violation.offences):
        return violation
    try:
        expect_none(certain, expected=violation.expected, fix=violation.fix)
    except Violation as rest:
        rest.impact = violation.impact
        return rest
    return Skipped("what would show it is masked", *violation.exchanges) if unexcused else None


def _record_of(place: Exchange | Received, check: Check) -> int:
    if isinstance(place, Received):
        return place.record
    assert isinstance(place, RecordedExchange)
    return place.record if check.side == CLIENT else max(place.record, place.reply_record)


def _failure_to_connect(every: list[Conversation]) -> Inconclusive | None:
    """A server that answered nothing before one side gave up. A recording that merely stops may yet go on."""
    if held_back := next(filter(None, (_held_back(each.connection) for each in every)), None):
        return held_back
    exchanges = [each for conversation in every for each in conversation.exchanges()]
    was_reached = any(each.answered and each.status not in GATEWAY_ERRORS for each in exchanges)
    if was_reached or any(each.is_ambiguous for each in exchanges) or any(each.connection.has_gaps for each in every):
        return None
    return next(filter(None, (_why_unanswered(each.connection) for each in reversed(every))), None)


def _held_back(connection: RecordedConnection) -> Inconclusive | None:
    """A server whose first output came just as the client gave up, which is when a buffer is flushed."""
    closed = connection.ends.get("client")
    first = next((each for each in connection.recorded if each.reply is not None), None)
    if closed is None or first is None or connection.transport != "stdio" or connection.has_gaps:
        return None
    waited = closed.time - first.started
    is_first_output = all(each.record > closed.record for each in connection.received)
    if not (is_first_output and waited >= _SECONDS_OF_WAITING and first.seconds - waited <= _SECONDS_TO_FLUSH):
        return None
    said = f"{first.subject} was answered only once the server's stdin was closed, after {waited:.0f} s"
    return Inconclusive(said, first, fix=ONE_LINE)


def _why_unanswered(connection: RecordedConnection) -> Inconclusive | None:
    requests = [each for each in connection.recorded if each.id is not None or each.http_method]
    ends = [each.end for each in requests if each.end] or list(connection.ends.values())
    failures = [end for end in ends if end.by == "server" and end.code != 0]
    could_be_read = not any(each.sent_flaw for each in connection.recorded)
    was_refused = bool(requests) and requests[0].status in GATEWAY_ERRORS
    if not (failures or was_refused or (requests and ends and could_be_read)):
        return None
    said = requests[0].summary if was_refused else (failures or ends)[0].text
    said += f"; its stderr ends: {connection.stderr}" if connection.stderr else ""
    if not requests:
        return Inconclusive(said)
    first = requests[0]
    first.flaws = [flaw for each in connection.recorded for flaw in each.flaws]
    first.mistake = why_no_reply(first, connection.exchanges, b"", connection.stderr)
    return Inconclusive(f"{first.subject} got no answer: {said}", first)


def _describe(name: str, every: list[Conversation], findings: list[Finding], seconds: float) -> CheckedServer:
    spoken = [each for each in every if not each.is_only_a_probe and each.knows_revision]
    results = [each.first_handshake.result for each in spoken if each.first_handshake]
    servers = _names([dig(result, "serverInfo") or dig(result, "_meta", SERVER_INFO) for result in results])
    requests = [request for each in every for request in each.sent_requests]
    clients = _names([each.meta.get(CLIENT_INFO) or each.params.get("clientInfo") for each in requests])
    served = sorted({each.revision for each in spoken if any(one.result is not None for one in each.sent_requests)})
    checked = sorted({each.revision for each in findings} - {""})
    transport = (spoken or every)[-1].transport
    implementation = servers[-1] if servers else ""
    server = CheckedServer(name, transport, implementation, tuple(served), tuple(checked), round(seconds, 3))
    return replace(server, advice=_advice(every), clients=tuple(clients[:MAX_CLIENTS_NAMED]))


def _advice(every: list[Conversation]) -> str:
    if not any(each.with_results() for each in every):
        return "no request got a result, so little of the server was seen"
    if any(one.method != "server/discover" for each in every if each.is_only_a_probe for one in each.with_results()):
        return f"the client used {revisions.MODERN[-1]}, which the server does not speak; those results were not judged"
    return ""


def _names(implementations: list[Any]) -> list[str]:
    known = (each for each in implementations if isinstance(each, dict))
    return list(dict.fromkeys(f"{each.get('name')} {each.get('version')}".strip()[:200] for each in known))
