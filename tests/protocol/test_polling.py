"""The pace of a task's polls, and what servers may say in answer to them."""

import math

import pytest

import mcpref
from tests.protocol.scripted import CRASH, DONE, LEGACY_SERVER, MODERN_SERVER, Late, Scripted, refusal

QUESTION = {"method": "elicitation/create", "params": {}}


def state(status, **fields):
    return {"resultType": "complete", "taskId": "t1", "status": status, **fields}


COMPLETED = state("completed", result=DONE)
both_forms = pytest.mark.parametrize(
    "script, interval",
    [(MODERN_SERVER, "pollIntervalMs"), ({**LEGACY_SERVER, "tasks/result": DONE}, "pollInterval")],
    ids=["modern", "legacy"],
)


@both_forms
@pytest.mark.parametrize(
    "suggested, pause", [(5000, 5), (250.0, 0.25), (1, 0.1), (0, 0.1), (-5, 0.1), (None, 1), ("9", 1), (True, 1)]
)
def test_polls_keep_the_servers_interval_above_a_floor(clock, script, interval, suggested, pause):
    server = Scripted(clock, {**script, "tasks/get": [*[state("working", **{interval: suggested})] * 4, COMPLETED]})
    assert (server.follow(), clock.now) == (DONE, pytest.approx(4 * pause))


@both_forms
@pytest.mark.parametrize("suggested", [60_000, 10**400])
def test_a_long_interval_does_not_outlast_the_timeout(clock, script, interval, suggested):
    server = Scripted(clock, {**script, "tasks/get": state("working", **{interval: suggested})})
    with pytest.raises(mcpref.Timeout, match="within 7 s .* is working, and .* between polls.; the task's id is t1"):
        server.follow(7)
    assert (clock.now, server.methods.count("tasks/get")) == (7, 1)


@both_forms
def test_a_status_ends_a_silence_and_the_pause_is_none(clock, script, interval):
    server = Scripted(clock, {**script, "tasks/get": [*[Late(1, state("working", **{interval: 9000}))] * 3, COMPLETED]})
    assert (server.follow(2, total=math.inf), clock.now) == (DONE, 30)


@both_forms
def test_polls_that_fail_do_not_end_a_silence(clock, script, interval):
    server = Scripted(clock, {**script, "tasks/get": [state("working", **{interval: 1000}), CRASH]})
    with pytest.raises(mcpref.Timeout, match="5 s of silence .the server exited"):
        server.follow(5, total=600)
    assert clock.now == 6


@both_forms
def test_three_internal_errors_in_a_row_are_borne_and_no_more(clock, script, interval):
    three = [refusal(-32603)] * 3
    assert Scripted(clock, {**script, "tasks/get": [*three, state("working"), *three, COMPLETED]}).follow() == DONE
    with pytest.raises(mcpref.RemoteError, match="error -32603"):
        Scripted(clock, {**script, "tasks/get": [*three, *three[:1], COMPLETED]}).follow()


def test_a_retry_after_is_honoured(clock):
    busy = mcpref.TransportError("HTTP 429", status=429, retry_after=12)
    server = Scripted(clock, {**MODERN_SERVER, "tasks/get": [busy, COMPLETED]})
    assert (server.follow(), clock.now) == (DONE, 12)


def test_a_question_that_is_still_listed_is_not_asked_again(clock):
    first, both = (state("input_required", inputRequests=dict.fromkeys(keys, QUESTION)) for keys in ("a", "ab"))
    script = {**MODERN_SERVER, "tasks/get": [first, first, both, both, COMPLETED], "tasks/update": DONE}
    server = Scripted(clock, script, on_elicit=lambda params: {"action": "decline"})
    assert server.follow() == DONE
    updates = [each["params"]["inputResponses"] for each in server.received if each["method"] == "tasks/update"]
    assert updates == [{"a": {"action": "decline"}}, {"b": {"action": "decline"}}]


def test_a_legacy_task_is_still_polled_while_its_result_is_awaited(clock):
    polls = [state("input_required"), state("working")]
    server = Scripted(clock, {**LEGACY_SERVER, "tasks/get": polls, "tasks/result": Late(9.5, DONE)})
    assert (server.follow(2, total=60), clock.now, server.methods.count("tasks/result")) == (DONE, 9.5, 1)


def test_a_result_request_that_is_cut_off_is_made_again(clock):
    script = {**LEGACY_SERVER, "tasks/get": state("input_required"), "tasks/result": [Late(3, CRASH), Late(3, DONE)]}
    assert Scripted(clock, script).follow() == DONE


@pytest.mark.parametrize(
    "script, kind, words",
    [
        ({**MODERN_SERVER, "tasks/get": state("completed")}, mcpref.ProtocolError, "no result"),
        ({**MODERN_SERVER, "tasks/get": state("done")}, mcpref.ProtocolError, "no status that a task can have"),
        ({**MODERN_SERVER, "tasks/get": state(["working"])}, mcpref.ProtocolError, "no status that a task can have"),
        ({**MODERN_SERVER, "tasks/get": state("failed", statusMessage="No\x1bdisk")}, mcpref.RemoteError, "No.x1bdisk"),
        ({**MODERN_SERVER, "tasks/get": state("failed", error={"code": 7})}, mcpref.RemoteError, "error 7"),
        ({**LEGACY_SERVER, "tasks/get": state("failed"), "tasks/result": DONE}, mcpref.RemoteError, "has failed"),
        (
            {**LEGACY_SERVER, "tasks/get": [state("input_required"), state("cancelled")], "tasks/result": {}},
            mcpref.RemoteError,
            "was cancelled",
        ),
    ],
)
def test_an_end_without_a_result_never_passes_for_a_success(clock, script, kind, words):
    with pytest.raises(kind, match=words):
        Scripted(clock, script).follow()
