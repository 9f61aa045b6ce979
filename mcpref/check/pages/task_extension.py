"""The tasks extension (SEP-2663): a tool call is answered with a handle, and the client polls for the outcome.

task_lives.py makes the tasks that are judged here. task_negotiation.py has the rest of the extension. The tasks of
2025-11-25 are another protocol, in tasks.py.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from ...wire.jsonrpc import INVALID_PARAMS, METHOD_NOT_FOUND, Message, member
from ...wire.revisions import CLIENT_CAPABILITIES, TASKS_EXTENSION
from .. import shape_matching, shapes
from ..exchange import Exchange
from ..extensions import Extension
from ..outcomes import Offence, answered, expect, expect_none, no_answer, skip, some
from ..rules import BREAKS, IMPLIED, MINOR, MUST, SECURITY
from ..server_under_test import ServerUnderTest
from ..task_lives import Life, lives
from ..values import brief, dig
from .common import MIN_RANDOM_PLACES, TIMESTAMP, expect_random_ids

check = Extension(TASKS_EXTENSION, "https://modelcontextprotocol.io/seps/2663-tasks-extension").check

ENDS = ("completed", "failed", "cancelled")
TASK = {
    **dict.fromkeys(("taskId", "createdAt", "lastUpdatedAt"), str),
    "status": ("working", "input_required", *ENDS),
    "statusMessage?": str,
    "ttlMs": (int, None),
    "pollIntervalMs?": int,
}
# What the result of `tasks/get` has besides, by status. `tasks.errors` judges a task that failed.
DETAILS: dict[str, Message] = {
    "input_required": {"inputRequests": {"*": shapes.INPUT_REQUEST}},
    "completed": {"result": shapes.TOOL_RESULT},
}


def plain_calls(server: ServerUnderTest) -> list[Exchange]:
    """The ordinary calls so far that did not declare the extension."""
    return [each for each in server.exchanges("tools/call") if not (each.is_probe or declares_tasks(each))]


def real_tasks(server: ServerUnderTest) -> list[Life]:
    found = server.once(lives)
    had_run = any(each.params["name"] in server.sample.spent for each in plain_calls(server))
    if not found and had_run:
        skip("no call became a task, and a tool that may write is run only once; --only tasks keeps that run for this")
    return some(found, "no call became a task")


def handles(server: ServerUnderTest) -> list[Exchange]:
    if server.is_live:
        return [each.call for each in real_tasks(server)]
    calls = server.exchanges("tools/call")
    return some((each for each in calls if each.started_a_task or each.task_id), "no call became a task")


def requests_of(server: ServerUnderTest, method: str) -> list[Exchange]:
    """The requests with this method that are about real tasks."""
    if not server.is_live:
        return server.exchanges(method)
    return [each for life in real_tasks(server) for each in [*life.polls, *life.ending] if each.method == method]


def results_of(server: ServerUnderTest, method: str) -> list[Exchange]:
    return some((each for each in requests_of(server, method) if each.result is not None), f"no {method} got a result")


def expect_answers(server: ServerUnderTest, method: str) -> None:
    """One check for each method does this, so that one hang is one finding."""
    for exchange in requests_of(server, method) if server.is_live else ():
        answered(exchange)


def problems(server: ServerUnderTest, exchange: Exchange, shape: Any) -> Iterator[Offence]:
    for text in shape_matching.problems(exchange.result, shape, server.revision, "result"):
        yield f"{exchange.subject}: {text}", exchange
    for name in ("createdAt", "lastUpdatedAt"):
        stamp = member(exchange.result, name, str)
        if name in shape and stamp is not None and not TIMESTAMP.fullmatch(stamp):
            yield f"{exchange.subject}: result.{name} is {brief(stamp)}, not an ISO 8601 timestamp", exchange


def expect_empty_results(server: ServerUnderTest, method: str) -> None:
    wrong = [
        (f"{method} gave {each.summary}", each)
        for each in results_of(server, method)
        if {key: value for key, value in (each.result or {}).items() if key != "_meta"} != {"resultType": "complete"}
    ]
    expect_none(wrong, expected='the result {"resultType": "complete"}', minor=True)


def declares_tasks(request: Exchange) -> bool:
    return dig(request.params, "_meta", CLIENT_CAPABILITIES, "extensions", TASKS_EXTENSION) is not None


@check("tasks.handle", MUST, BREAKS, section="task-creation", recorded=True)
def gives_a_whole_handle(server: ServerUnderTest) -> None:
    """A result with `"resultType": "task"` has the task's id, status, timestamps and `ttlMs` at its top level.

    Fix: Put `taskId`, `status`, `createdAt`, `lastUpdatedAt` and `ttlMs`, which may be null, in the result itself.
    The member `task`, and the names `ttl` and `pollInterval`, belong to 2025-11-25.
    """
    if server.is_live:
        server.once(lives)
        for call in filter(declares_tasks, server.exchanges("tools/call")):
            if not call.answered and call not in server.sample.cancelled:  # It was not merely slow.
                raise no_answer(call)
    shape = {"resultType": "task", **TASK}
    expect_none((wrong for each in handles(server) for wrong in problems(server, each, shape)), expected="a task")


@check("tasks.durable", MUST, BREAKS, section="task-creation")
def stores_a_task_first(server: ServerUnderTest) -> None:
    """`tasks/get` finds a task as soon as its handle has been returned.

    Fix: Store the task where `tasks/get` looks for it, and only then answer the call.
    """
    polls = ((life, first) for life in real_tasks(server) for first in life.polls[:1])
    firsts = [first for life, first in polls if not life.may_have_expired_by(first)]
    # Another error may be a rate limit, since this poll did not wait for the interval that the server suggests.
    lost = [each for each in firsts if each.code in (INVALID_PARAMS, METHOD_NOT_FOUND)]
    expect_none(((f"the first tasks/get gave {each.summary}", each) for each in lost), expected="the task")
    some((each for each in firsts if each.result is not None), "no first tasks/get got a result")


@check("tasks.get", MUST, BREAKS, section="task-polling", recorded=True)
def tells_the_state(server: ServerUnderTest) -> None:
    """`tasks/get` gives the task as a complete result, with the tool's `result` once it is `completed`, and with
    `inputRequests` while it needs input.

    Fix: Return the members of the handle with `"resultType": "complete"`, and add what the status calls for.
    """

    def offences() -> Iterator[Offence]:
        for each in results_of(server, "tasks/get"):
            details = DETAILS.get(str(dig(each.result, "status")), {})
            yield from problems(server, each, {"resultType": "complete", **TASK, **details})
            if member(each.result, "taskId", str) not in (None, each.params.get("taskId")):
                yield "tasks/get: result.taskId is not the one that was asked for", each

    expect_answers(server, "tasks/get")
    polls = ((life, poll) for life in (real_tasks(server) if server.is_live else ()) for poll in life.polls[1:])
    refused = (poll for life, poll in polls if poll.result is None and not life.may_have_expired_by(poll))
    expect_none(((f"a poll gave {each.summary}", each) for each in refused), expected="the task's state")
    expect_none(offences(), expected="the task's state")


@check("tasks.errors", MUST, BREAKS, section="task-execution-errors", recorded=True)
def fails_only_with_an_error(server: ServerUnderTest) -> None:
    """A `failed` task has a JSON-RPC `error`. A tool's result with `isError` makes its task `completed`.

    Fix: Use `failed`, with an `error`, only where the call itself would have got a JSON-RPC error.
    """
    offences: list[Offence] = []
    states = results_of(server, "tasks/get")
    failed = [each for each in states if dig(each.result, "status") == "failed"]
    tool_errors = [each for each in states if dig(each.result, "result", "isError") is True]
    some([*failed, *tool_errors], "no task ended in an error")
    for each in failed:
        if dig(each.result, "result", "isError") is True:
            offences.append(("a task is failed for a tool's own error", each))
        else:
            offences += problems(server, each, {"error": shapes.ERROR})
    expect_none(offences, expected="failed with an error, or completed with the result")


@check("tasks.terminal", IMPLIED, BREAKS, section="task-status", recorded=True)
def stays_ended(server: ServerUnderTest) -> None:
    """A task that is `completed`, `failed` or `cancelled` stays so, also when it is then cancelled.

    Fix: Leave a task as it is once it has ended, and only acknowledge a `tasks/cancel` of it.
    """
    ended: dict[str, Exchange] = {}
    later: list[tuple[Any, Any, Exchange]] = []
    for each in results_of(server, "tasks/get"):
        task_id, status = member(each.params, "taskId", str), dig(each.result, "status")
        if task_id is None or server.is_masked(task_id):
            continue
        if first := ended.get(task_id):
            if each.started >= first.started + first.seconds:  # Polls that overlap may be served in either order.
                later.append((dig(first.result, "status"), status, each))
        elif status in ENDS:
            ended[task_id] = each
    some(later, "no task was polled again after its end")
    changes = ((f"a task went from {old} to {brief(new)}", each) for old, new, each in later if new != old)
    expect_none(changes, expected="the same status")


@check("tasks.update", MUST, MINOR, section="task-update-requests", recorded=True)
def acknowledges_an_update(server: ServerUnderTest) -> None:
    """A `tasks/update` that succeeds gets an empty result.

    Fix: Answer with `{"resultType": "complete"}` alone. A client learns the task's state from `tasks/get`.
    """
    expect_answers(server, "tasks/update")
    expect_empty_results(server, "tasks/update")


@check("tasks.cancel", MUST, BREAKS, section="task-cancellation", recorded=True)
def acknowledges_a_cancellation(server: ServerUnderTest) -> None:
    """`tasks/cancel` gets an empty result, and is not refused while the task is under way. The work need not stop.

    Fix: Implement `tasks/cancel`, and answer with `{"resultType": "complete"}` alone.
    """
    expect_answers(server, "tasks/cancel")
    for life in real_tasks(server) if server.is_live else ():
        for request, following in zip(life.ending, life.ending[1:]):
            is_under_way = dig(following.result, "status") in ("working", "input_required")
            if request.method == "tasks/cancel" and (is_under_way or request.code == METHOD_NOT_FOUND):
                expect(request.result is not None, expected="an empty result", actual=request)
    expect_empty_results(server, "tasks/cancel")


@check("tasks.unguessable", MUST, SECURITY, section="security-implications", recorded=True)
def task_ids_are_unguessable(server: ServerUnderTest) -> None:
    """Task ids cannot be guessed, which they can if they have, or differ in, fewer than 8 places.

    Fix: Take task ids from a secure random source, such as a version 4 UUID. Whoever guesses one may read that task.
    """
    ids = {each.task_id: each for each in handles(server) if each.task_id and not server.is_masked(each.task_id)}
    for task_id, call in ids.items():
        saying = f"an id has a length of {len(task_id)}"
        expect(len(task_id) >= MIN_RANDOM_PLACES, expected="random ids", actual=call, saying=saying)
    if len(ids) < 2:
        skip("fewer than two tasks were seen")
    one, other, *_ = ids
    expect_random_ids(one, other, ids[other])
