"""Making a few real tasks under the tasks extension, and following each to its end. Nothing here judges.

- A server decides for itself which call becomes a task, so the checker calls what it may and sees what comes back.
- All tasks together get one timeout. Then each is cancelled, whether or not it has ended.
- No question is answered: the checker cannot speak for a user.
"""

from __future__ import annotations

from contextlib import suppress
from dataclasses import dataclass, field

from ..system.deadline import Deadline
from ..wire.jsonrpc import Message
from ..wire.revisions import TASKS_EXTENSION
from .exchange import Exchange
from .outcomes import Inconclusive, Skipped
from .sample import NO_SUCH
from .server_under_test import ServerUnderTest
from .shape_matching import is_a
from .values import dig

MAX_TASKS = 5
MIN_POLL_SECONDS, USUAL_POLL_SECONDS = 0.05, 0.5


@dataclass
class Life:
    call: Exchange  # Its result is the task's handle.
    polls: list[Exchange] = field(default_factory=list)  # The first is made at once, the others at the interval.
    ending: list[Exchange] = field(default_factory=list)  # An update, the cancellation and a last `tasks/get`.

    @property
    def is_worth_polling(self) -> bool:
        """A task that waits for input is not. A first poll may have been refused only for coming so soon."""
        if len(self.polls) == 1 and self.polls[0].error is not None:
            return True
        return any(dig(each.result, "status") == "working" for each in self.polls[-1:])

    def may_have_expired_by(self, poll: Exchange) -> bool:
        age_ms = 1000 * (poll.started + poll.seconds - self.call.started)
        limits = (dig(each.result, "ttlMs") for each in [self.call, *self.polls])
        return any(is_a(ttl, float) and ttl <= age_ms for ttl in limits)

    @property
    def poll_seconds(self) -> float:
        states = (each.result for each in reversed([self.call, *self.polls]))
        interval = next((ms for state in states if is_a(ms := dig(state, "pollIntervalMs"), float)), None)
        return USUAL_POLL_SECONDS if interval is None else max(MIN_POLL_SECONDS, min(interval, 10**9) / 1000)


def lives(server: ServerUnderTest) -> list[Life]:
    """Use this through `server.once`."""
    server.sample.needs_calls()
    tools = [tool for tool, _ in server.sample.listed("tools/list")]
    sure_to_give_one = {each.params["name"] for each in server.exchanges("tools/call") if each.needs_tasks}
    tools.sort(key=lambda tool: tool["name"] not in sure_to_give_one)
    found: list[Life] = []
    with server.declaring(TASKS_EXTENSION), suppress(Skipped, Inconclusive):
        _start(server, tools, found)
        # It takes two ids to see whether one gives away the next.
        if len(found) == 1:
            _start(server, [server.sample.tool(found[0].call.params["name"])], found)
        _poll(server, found)
        for life in found:
            life.ending += _ask(server, life, "tasks/update", inputResponses={NO_SUCH: {"action": "cancel"}})
            life.ending += _ask(server, life, "tasks/cancel")
            life.ending += _ask(server, life, "tasks/get")
    return found


def _start(server: ServerUnderTest, tools: list[Message], found: list[Life]) -> None:
    for call in server.sample.call_each(tools):
        if call.started_a_task or call.task_id:
            found.append(Life(call))
            found[-1].polls += _ask(server, found[-1], "tasks/get")
        if len(found) == MAX_TASKS:
            return


def _poll(server: ServerUnderTest, found: list[Life]) -> None:
    deadline = Deadline(server.settings.finite_timeout)
    while working := [each for each in found if each.is_worth_polling and _is_reachable(server, each)]:
        in_time = [each for each in working if each.poll_seconds < deadline.left()]
        if not in_time:
            return
        server.connection.wait(lambda: False, max(each.poll_seconds for each in in_time))  # It reads meanwhile.
        for life in in_time:
            life.polls += _ask(server, life, "tasks/get")


def _ask(server: ServerUnderTest, life: Life, method: str, **params: object) -> list[Exchange]:
    if life.call.task_id is None or not _is_reachable(server, life):
        return []
    return [server.try_request(server.new_request(method, {"taskId": life.call.task_id, **params}))]


def _is_reachable(server: ServerUnderTest, life: Life) -> bool:
    """A connection is dropped after a hang or a crash, which cancels its tasks. A new process need not know them."""
    return server.open_connection is server.connection_of(life.call)
