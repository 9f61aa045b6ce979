"""One deadline spans an operation, and what is unanswered at its end is cancelled."""

import math

import pytest

import mcpref
from tests.protocol.scripted import CRASH, DONE, LEGACY_SERVER, MODERN_SERVER, SILENCE, Late, Scripted, refusal

CANCELLED = "notifications/cancelled"
ASK = {"resultType": "input_required", "inputRequests": {"q": {"method": "elicitation/create", "params": {}}}}
both_eras = pytest.mark.parametrize("script", [MODERN_SERVER, LEGACY_SERVER], ids=["modern", "legacy"])


def failure_of(server, kind, *arguments, **options):
    with pytest.raises(kind) as failure:
        server.call(*arguments, **options)
    return failure.value


def reporting(clock, seconds, then):
    def run(message, transport):
        for second in range(1, seconds + 1):
            params = {"progressToken": message["params"]["_meta"]["progressToken"], "progress": second}
            report = {"jsonrpc": "2.0", "method": "notifications/progress", "params": params}
            clock.later(second, lambda report=report: transport.receiver.receive(report))
        return then

    return run


@both_eras
def test_a_timeout_is_exact_and_cancels_its_request(clock, script, caplog):
    server = Scripted(clock, {**script, "tools/call": [Late(8, DONE), Late(2, DONE)]})
    assert failure_of(server, mcpref.Timeout, 7).maybe_sent
    assert clock.now == 7
    call, cancellation = server.received[-2:]
    assert (cancellation["method"], cancellation["params"]["requestId"]) == (CANCELLED, call["id"])
    # The late answer comes during the next call. It is not taken for that call's, and is no fault.
    assert (server.call(), clock.now, caplog.records) == (DONE, 9, [])


def test_over_modern_http_hanging_up_is_the_cancellation(clock):
    server = Scripted(clock, {**MODERN_SERVER, "tools/call": SILENCE}, transports=["streamable_http"])
    failure_of(server, mcpref.Timeout)
    assert CANCELLED not in server.methods


@both_eras
def test_an_infinite_timeout_waits(clock, script):
    assert Scripted(clock, {**script, "tools/call": Late(10**8, DONE)}).call(math.inf) == DONE


@both_eras
def test_progress_does_not_put_the_deadline_off(clock, script):
    seen = []
    server = Scripted(clock, {**script, "tools/call": reporting(clock, 100, SILENCE)})
    failure_of(server, mcpref.Timeout, 3.5, seen.append)
    assert ([each.progress for each in seen], clock.now) == ([1, 2, 3], 3.5)


def test_rounds_of_input_share_the_deadline(clock):
    server = Scripted(clock, {**MODERN_SERVER, "tools/call": Late(4, ASK)}, on_elicit=lambda _: {"action": "decline"})
    failure_of(server, mcpref.Timeout, 10)
    assert (server.methods.count("tools/call"), clock.now) == (3, 10)


def test_resends_share_the_deadline(clock):
    server = Scripted(clock, {**MODERN_SERVER, "tools/call": [Late(6, CRASH), Late(6, DONE)]})
    assert failure_of(server, mcpref.Timeout, 10, repeatable=True).maybe_sent
    assert clock.now == 10


VISIT = refusal(-32042, elicitations=[{"mode": "url", "url": "https://example.com"}])


@pytest.mark.parametrize("script, question", [(MODERN_SERVER, ASK), (LEGACY_SERVER, VISIT)], ids=["modern", "legacy"])
@pytest.mark.parametrize(
    "seconds, answer, kind", [(11, {"action": "accept"}, mcpref.Timeout), (0, "yes", mcpref.InvalidArguments)]
)
def test_a_tool_that_has_asked_may_have_run(clock, script, question, seconds, answer, kind):
    server = Scripted(clock, {**script, "tools/call": question}, on_elicit=lambda _: clock.sleep(seconds) or answer)
    assert failure_of(server, kind, 10).maybe_sent
    assert server.methods.count("tools/call") == 1


def test_an_answer_that_is_not_json_leaves_a_call_that_may_have_run(clock):
    answer = {"action": "accept", "content": {"when": object()}}
    server = Scripted(clock, {**MODERN_SERVER, "tools/call": ASK}, on_elicit=lambda _: answer)
    assert failure_of(server, mcpref.InvalidArguments).maybe_sent


# With `total_timeout`, `timeout` measures silence.


@both_eras
@pytest.mark.parametrize("on_progress", [None, lambda progress: None])
def test_progress_keeps_a_call_alive(clock, script, on_progress):
    server = Scripted(clock, {**script, "tools/call": reporting(clock, 20, Late(21, DONE))})
    assert (server.call(2, on_progress, total=60), clock.now) == (DONE, 21)


@both_eras
@pytest.mark.parametrize("reports, end, words", [(5, 7, "2 s of silence"), (100, 30.5, "30.5 s in total")])
def test_silence_or_the_total_ends_a_call(clock, script, reports, end, words):
    server = Scripted(clock, {**script, "tools/call": reporting(clock, reports, SILENCE)})
    assert words in str(failure_of(server, mcpref.Timeout, 2, total=30.5))
    assert (clock.now, server.methods[-1]) == (end, "notifications/cancelled")


def test_a_request_for_a_legacy_task_gets_no_notification_of_cancellation(clock):
    server = Scripted(clock, {**LEGACY_SERVER, "tools/call": SILENCE})
    assert failure_of(server, mcpref.Timeout, params={"name": "t", "task": {}}).maybe_sent
    assert server.methods[-1] == "tools/call"
