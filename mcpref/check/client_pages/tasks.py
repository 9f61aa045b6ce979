"""basic/utilities/tasks, which 2025-11-25 alone has."""

from __future__ import annotations

from collections.abc import Iterator

from ...wire.jsonrpc import member
from ...wire.revisions import RELATED_TASK
from ..outcomes import Offence, expect_none, some
from ..rules import BREAKS, LEGACY, MINOR, MUST, SHOULD, client_check
from ..shape_matching import is_a
from ..traffic.conversation import Conversation
from ..traffic.model import RecordedExchange
from ..values import brief, dig
from .common import calls_of_listed_tools, handshake
from .questions import answers
from .utilities import CANCELLATION, cancellations

PAGE = "basic/utilities/tasks"
ASSOCIATION = f"{PAGE}#associating-task-related-messages"
ABOUT_ONE_TASK = ("tasks/get", "tasks/result", "tasks/cancel")
HASTY_POLLS = 5  # So many in a row are a loop. Fewer may be a person's doing, or follow a notification.


@client_check("client.task-support", MUST, BREAKS, since=LEGACY, until=LEGACY, spec=f"{PAGE}#tool-level-negotiation")
def asks_for_a_task_where_it_may(conversation: Conversation) -> None:
    """A call asks for a task only if the server and the tool allow that, and always if the tool requires it.

    Fix: Send `task` in the params only if the server declares `tasks.requests.tools.call`, and the tool's
    `execution.taskSupport` is `optional` or `required`. If you do not implement tasks, do not call a tool that
    requires one.
    """
    handshake(conversation)
    conversation.needs_one_client()

    def offences() -> Iterator[Offence]:
        if not conversation.declares("tasks", "requests", "tools", "call"):
            for each in some(conversation.exchanges("tools/call"), "the client called no tool"):
                if each.params.get("task") is not None:
                    yield f"{each.subject} asks for a task, and the server has none", each
            return
        for each, tool in some(
            conversation.once(calls_of_listed_tools), "the client called no tool that it had listed"
        ):
            support, asks = dig(tool, "execution", "taskSupport"), each.params.get("task") is not None
            if asks and support in (None, "forbidden"):
                yield f"{each.subject} asks for a task, which the tool does not allow", each
            elif not asks and support == "required":
                yield f"{each.subject} asks for no task, and the tool requires one", each

    expect_none(offences(), expected="what the tool's taskSupport says")


@client_check("client.task-cancel", MUST, BREAKS, since=LEGACY, until=LEGACY, spec=CANCELLATION)
def cancels_a_task_as_a_task(conversation: Conversation) -> None:
    """A task that the client knows of is not cancelled with `notifications/cancelled`.

    Fix: Send `tasks/cancel` with the `taskId`. The request that began the task has had its response.
    """
    conversation.needs_one_client()
    first_use: dict[str, int] = {}
    for each in conversation.exchanges(*ABOUT_ONE_TASK):
        first_use.setdefault(repr(each.params.get("taskId")), each.record)
    if conversation.exchanges("tasks/cancel") and not conversation.exchanges("notifications/cancelled"):
        return

    def offences() -> Iterator[Offence]:
        # Until it has used the task's id, the client may not have read the response that has it.
        tasks = [
            (dig(each.cancels.result, "task", "taskId"), each) for each in cancellations(conversation) if each.cancels
        ]
        wrong = [each for task, each in tasks if task and first_use.get(repr(task), each.record) < each.record]
        some([*wrong, *conversation.exchanges("tasks/cancel")], "the client cancelled no task")
        yield from (
            (f"it sent notifications/cancelled for the request {brief(each.params['requestId'])}", each)
            for each in wrong
        )

    expect_none(offences(), expected="tasks/cancel")


@client_check("client.task-answers", MUST, BREAKS, since=LEGACY, until=LEGACY, spec=ASSOCIATION)
def names_the_task_in_its_answers(conversation: Conversation) -> None:
    """The result for a request that belongs to a task names that task in its `_meta`.

    Fix: Copy `io.modelcontextprotocol/related-task` from the `_meta` of the server's request into that of your result.
    """

    def task_of(container: object) -> object:
        return dig(container, "_meta", RELATED_TASK, "taskId")

    related = (each for each in answers(conversation) if each.result is not None and task_of(each.params))
    judged = some(related, "the client answered no request of a task")
    wrong = [each for each in judged if task_of(each.result) != task_of(each.params)]
    expect_none(((f"the result for {each.method} lacks it", each.exchange) for each in wrong), expected=RELATED_TASK)


@client_check("client.task-requests", SHOULD, MINOR, since=LEGACY, until=LEGACY, spec=ASSOCIATION)
def names_the_task_once(conversation: Conversation) -> None:
    """`tasks/get`, `tasks/result` and `tasks/cancel` do not repeat their task in `_meta`.

    Fix: Send only `taskId`.
    """
    asked = some(conversation.exchanges(*ABOUT_ONE_TASK), "the client asked about no task")
    wrong = [each for each in asked if RELATED_TASK in each.meta]
    expect_none(((f"{each.method} has it", each) for each in wrong), expected=f"no {RELATED_TASK}")


@client_check("client.task-polling", SHOULD, MINOR, since=LEGACY, until=LEGACY, spec=f"{PAGE}#getting-tasks")
def respects_the_poll_interval(conversation: Conversation) -> None:
    """A task is not polled five times in a row at less than half of its `pollInterval`.

    Fix: Between two `tasks/get`, wait for the `pollInterval` of the latest result. It is in milliseconds.
    """
    conversation.needs_one_client()

    def verdicts() -> Iterator[tuple[int, RecordedExchange]]:
        latest: dict[str | None, tuple[RecordedExchange, int]] = {}
        for poll in conversation.exchanges("tasks/get"):
            task, in_a_row = member(poll.params, "taskId", str), 0
            if task in latest and is_a(interval := dig(latest[task][0].result, "pollInterval"), float):
                before, so_far = latest[task]
                in_a_row = so_far + 1 if (poll.started - before.started) * 1000 < interval / 2 else 0
                yield in_a_row, poll
            if not conversation.is_masked(task):
                latest[task] = poll, in_a_row

    hasty = [poll for count, poll in some(verdicts(), "no task was polled twice") if count == HASTY_POLLS]
    expect_none((("it polled again without waiting", poll) for poll in hasty), expected="a wait of pollInterval")
