"""When a request is sent again, when the connection is reopened, and what `maybe_sent` says."""

import random

import pytest

import mcpref
from mcpref.errors import SessionExpired
from tests.protocol.scripted import (
    CRASH,
    DEAD,
    DONE,
    LEGACY,
    LEGACY_SERVER,
    MODERN_SERVER,
    SILENCE,
    Scripted,
    http,
    refusal,
)

CALL, URL = "tools/call", ["streamable_http"]
EXPIRED = SessionExpired("HTTP 404", status=404)
WITHDRAWN = mcpref.RemoteError("Unsupported protocol version", code=-32022, status=400)
ASK_AGAIN = {"resultType": "input_required", "requestState": "x"}
BARE_401, CHALLENGE = mcpref.AuthRequired("HTTP 401"), mcpref.AuthRequired("HTTP 401", challenge="Bearer")


def outcome_of(server, **options):
    """Whether the call is done, or else whether the error says that the call may have run."""
    try:
        server.call(**options)
    except mcpref.Error as error:
        return "may have run" if error.maybe_sent else "did not run"
    return "done"


@pytest.mark.parametrize(
    "answers, repeatable, retry, outcome, arrivals",
    [
        ([DEAD, DONE], False, True, "done", 1),
        ([DEAD, DONE], False, False, "did not run", 0),
        ([DEAD], False, True, "did not run", 0),
        ([CRASH, DONE], False, True, "may have run", 1),
        ([CRASH, DONE], True, True, "done", 2),
        ([CRASH, DONE], True, False, "may have run", 1),
        ([CRASH], True, True, "may have run", 2),
        ([CRASH, DEAD], True, True, "may have run", 1),
        ([EXPIRED, DONE], False, False, "done", 2),
        ([EXPIRED], False, True, "did not run", 4),
        ([SILENCE, DONE], True, True, "may have run", 1),
        ([refusal(-32603), DONE], True, True, "may have run", 1),
        ([WITHDRAWN, DONE], False, False, "done", 2),
        ([refusal(-32022, supported=[]), DONE], False, True, "may have run", 1),
        ([ASK_AGAIN, DEAD, DONE], False, True, "may have run", 1),
        ([ASK_AGAIN, EXPIRED, DONE], False, True, "may have run", 2),
        ([ASK_AGAIN, DEAD, DONE], True, True, "done", 2),
    ],
)
def test_how_often_a_call_arrives(clock, answers, repeatable, retry, outcome, arrivals):
    server = Scripted(clock, {**MODERN_SERVER, CALL: answers}, retry=retry)
    assert (outcome_of(server, repeatable=repeatable), server.methods.count(CALL)) == (outcome, arrivals)


@pytest.mark.parametrize(
    "refused, test_answer, outcome, sessions",
    [
        # The request explains it.
        (refusal(-32602), None, "may have run", 1),
        (http(429, maybe_sent=False), None, "did not run", 1),
        # The test request is served, so the connection is fine.
        (http(500), {}, "may have run", 1),
        (http(403, maybe_sent=False), {}, "did not run", 1),
        (refusal(-32000), {}, "may have run", 1),
        (http(422), {}, "may have run", 1),
        (refusal(-32603), SILENCE, "may have run", 1),
        # The refusal names nothing in the request, so the next call gets a new session in any case.
        (http(400), {}, "may have run", 2),
        (refusal(-32600), {}, "may have run", 2),
        # Everything is refused. Only the very same 400 proves that the call was not looked at.
        (http(400), http(400), "done", 2),
        (http(410), http(410), "may have run", 2),
        (http(408), http(408), "may have run", 2),
        (http(400, "The tool raised"), http(400, "No session"), "may have run", 2),
        (http(500), http(500), "may have run", 2),
        (refusal(-32000), refusal(-32000), "may have run", 2),
        (BARE_401, None, "done", 2),
        (CHALLENGE, None, "did not run", 1),
    ],
)
def test_what_a_refusal_leads_to(clock, refused, test_answer, outcome, sessions):
    script = {**LEGACY_SERVER, CALL: [refused, DONE], "ping": test_answer, "tools/list": test_answer}
    server = Scripted(clock, script, transports=URL, pinned=LEGACY)
    assert outcome_of(server) == outcome
    assert outcome_of(server) == "done"
    assert server.methods.count("initialize") == sessions
    assert sum(map(server.methods.count, ["ping", "tools/list"])) == (test_answer is not None)
    assert clock.now <= 5


def test_a_refusal_that_a_new_session_did_not_cure_costs_no_more_sessions(clock):
    server = Scripted(clock, {**LEGACY_SERVER, CALL: http(400)}, transports=URL, pinned=LEGACY)
    assert [outcome_of(server) for _ in range(5)] == ["may have run"] * 5
    assert (server.methods.count(CALL), server.methods.count("initialize")) == (5, 2)


def test_a_bare_401_in_a_new_session_is_a_demand_for_login(clock):
    server = Scripted(clock, {**LEGACY_SERVER, CALL: BARE_401}, transports=URL, pinned=LEGACY)
    with pytest.raises(mcpref.AuthRequired):
        server.call()
    assert server.methods.count(CALL) == 2
    assert isinstance(server.transports[-1].receiver.lost, mcpref.AuthRequired)


@pytest.mark.parametrize("transports", [URL, ["stdio"]], ids=str)
@pytest.mark.parametrize(
    "refused",
    [refusal(-32602), refusal(-32601), refusal(None), mcpref.TransportError("no response", maybe_sent=True)],
    ids=repr,
)
@pytest.mark.parametrize("all_is_refused", [True, False])
def test_an_ordinary_refusal_is_tested_from_the_second_in_a_row(clock, transports, refused, all_is_refused):
    server = Scripted(clock, LEGACY_SERVER, transports=transports, pinned=LEGACY)
    server.call(method="tools/list")
    server.script.update({CALL: refused, "tools/list": refused if all_is_refused else DONE})
    outcome_of(server)
    assert server.methods[-2:] == ["tools/list", CALL]
    outcome_of(server)
    assert server.methods[-3:] == [CALL, CALL, "tools/list"]
    assert (server.transports[0].receiver.lost is not None) == all_is_refused


@pytest.mark.parametrize("test_answer, sessions", [(DONE, 1), (refusal(-32000), 4)])
def test_a_lasting_refusal_is_tested_once_in_five_seconds(clock, test_answer, sessions):
    script = {**LEGACY_SERVER, CALL: refusal(-32000), "tools/list": test_answer}
    server = Scripted(clock, script, transports=URL, pinned=LEGACY)
    for _ in range(120):
        outcome_of(server)
        clock.sleep(0.1)
    assert (server.methods.count("tools/list"), server.methods.count("initialize")) == (3, sessions)


def test_any_refusal_of_a_test_that_worked_before_counts(clock):
    server = Scripted(clock, LEGACY_SERVER, transports=URL, pinned=LEGACY)
    server.call(method="tools/list")
    server.script.update({CALL: [http(500), DONE], "tools/list": refusal(-32601)})
    assert (outcome_of(server), outcome_of(server), len(server.transports)) == ("may have run", "done", 2)


@pytest.mark.parametrize(
    "answers, is_advised",
    [
        ([refusal(-32600)], True),
        ([refusal(-32602)], False),
        ([refusal(-32000)], False),
        ([DONE, refusal(-32600)], False),
    ],
)
def test_pinning_is_suggested_only_if_the_revision_has_never_worked(clock, answers, is_advised):
    server = Scripted(clock, {**MODERN_SERVER, CALL: answers})
    outcome_of(server)
    with pytest.raises(mcpref.RemoteError) as failure:
        server.call()
    assert ("protocol_version=" in str(failure.value)) == is_advised


def test_whatever_happens_a_call_starts_once_and_maybe_sent_is_true_to_it(clock):
    runs_the_tool = [DONE, CRASH, SILENCE, ASK_AGAIN, refusal(-32603), refusal(-32600), http(500), http(400, "Oops")]
    runs_nothing = [DEAD, EXPIRED, BARE_401, CHALLENGE, http(429, maybe_sent=False), WITHDRAWN]
    rng, outcomes = random.Random(1), set()
    for _ in range(500):
        starts = []

        def answer(message, transport, starts=starts):
            runs = rng.random() < 0.4
            if runs and "requestState" not in message["params"]:
                starts.append(message)
            return rng.choice(runs_the_tool if runs else runs_nothing)

        outcome = outcome_of(Scripted(clock, {**MODERN_SERVER, CALL: answer}, transports=URL))
        assert len(starts) == (outcome != "did not run")
        outcomes.add(outcome)
    assert len(outcomes) == 3
