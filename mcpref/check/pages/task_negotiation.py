"""The tasks extension (SEP-2663): which clients get tasks, what is refused, and what is gone since 2025-11-25."""

from __future__ import annotations

from ...wire.jsonrpc import INVALID_PARAMS, INVALID_REQUEST, METHOD_NOT_FOUND, MISSING_CAPABILITY, Message
from ...wire.revisions import TASKS_EXTENSION
from ..exchange import Exchange
from ..outcomes import Skipped, Violation, expect, expect_none, some
from ..rules import BREAKS, HTTP, IMPLIED, MINOR, MUST, PROBE, SHOULD
from ..server_under_test import ServerUnderTest
from ..task_lives import lives
from ..values import dig
from .common import expect_error
from .headers import expect_mismatch
from .task_extension import check, handles, plain_calls

# The methods about one task, with their params other than `taskId`.
METHODS: dict[str, Message] = {"tasks/get": {}, "tasks/update": {"inputResponses": {}}, "tasks/cancel": {}}


def any_task_id(server: ServerUnderTest) -> str:
    """An id for a request that is to be refused whichever task it names."""
    try:
        return server.made_up("-task")
    except Skipped:
        return some((each.task_id for each in handles(server) if each.task_id), "no task has an id")[0]


def expect_unknown(server: ServerUnderTest, *methods: str) -> None:
    task_id = server.made_up("-task")
    with server.declaring(TASKS_EXTENSION):
        exchanges = [server.request(method, {"taskId": task_id, **METHODS[method]}) for method in methods]
    wrong = [(f"{each.method} gave {each.summary}", each) for each in exchanges if each.code != INVALID_PARAMS]
    expect_none(wrong, expected="error -32602")


@check("tasks.undeclared", MUST, BREAKS, section="capability-negotiation", recorded=True)
def makes_no_task_unasked(server: ServerUnderTest) -> None:
    """A call that does not declare the extension is not answered with a task.

    Fix: Look for the extension in each request's own `_meta`. Without it, run the tool at once, or answer with error
    -32021.
    """
    calls = server.sample.calls if server.is_live else plain_calls(server)
    plain = some((each for each in calls if each.reply), "no call without the extension got a reply")
    wrong = ((f"{each.subject} became a task", each) for each in plain if dig(each.result, "resultType") == "task")
    expect_none(wrong, expected="the tool's result, or error -32021")


@check("tasks.required", MUST, MINOR, section="capability-negotiation")
def says_that_it_needs_the_extension(server: ServerUnderTest) -> None:
    """A tool that runs only as a task gives a client without the extension error -32021, which names the extension.

    Fix: Answer with error -32021, and put the extension in `data.requiredCapabilities.extensions`.
    """
    codes = (METHOD_NOT_FOUND, INVALID_REQUEST)  # Any other error may be the tool's own.
    refusals = [each for each in server.sample.calls if each.needs_tasks or each.code in codes]
    some(refusals, "no call was refused")
    as_tasks = {each.params["name"] for each in handles(server)}
    refusals = some((each for each in refusals if each.params["name"] in as_tasks), "no refused call became a task")
    wrong = ((f"{each.subject} gave {each.summary}", each) for each in refusals if not each.needs_tasks)
    expect_none(wrong, expected=f"error -32021 that names {TASKS_EXTENSION}")


@check("tasks.old-capability", MUST, MINOR, section="backward-compatibility", recorded=True)
def drops_the_old_capability(server: ServerUnderTest) -> None:
    """A server with the extension does not declare the `tasks` capability of 2025-11-25 beside it.

    Fix: Keep `capabilities.tasks` for the result of `initialize`, and leave it out of that of `server/discover`.
    """
    saying = "it also declares capabilities.tasks"
    expect(not server.declares("tasks"), expected="only the extension", actual=server.handshake(), saying=saying)


@check("tasks.old-method", MUST, MINOR, section="backward-compatibility", phase=PROBE, recorded=True)
def drops_the_old_method(server: ServerUnderTest) -> None:
    """`tasks/result`, which the extension removed, gets error -32601.

    Fix: Serve `tasks/result` only in 2025-11-25. Under the extension, `tasks/get` has the result.
    """

    def send() -> Exchange:
        with server.declaring(TASKS_EXTENSION):
            return server.request("tasks/result")

    for exchange in server.provoke(send, "tasks/result", like=server.is_servers_doing):
        expect_error(server, exchange, METHOD_NOT_FOUND)


@check("tasks.old-parameter", MUST, MINOR, section="backward-compatibility", phase=PROBE)
def ignores_the_old_parameter(server: ServerUnderTest) -> None:
    """The `task` parameter of 2025-11-25 is ignored: it neither makes a task nor gets the call refused.

    Fix: Decide by the extension in the request's `_meta` alone, and take no notice of `params.task`.
    """
    worked = [each for each in server.sample.read_only_calls if each.worked and not each.started_a_task]
    as_tasks = {each.call.params["name"] for each in server.once(lives)}
    # A tool that can become a task shows the most, and a quick one costs the least.
    first = min(
        some(worked, "no read-only tool worked"), key=lambda each: (each.params["name"] not in as_tasks, each.seconds)
    )
    params = {"name": first.params["name"], "arguments": first.params["arguments"], "task": {}}
    exchange = server.request("tools/call", params, headers=server.sample.param_headers(params))
    is_ordinary = exchange.result is not None and not exchange.started_a_task
    expect(is_ordinary, expected="an ordinary result", actual=exchange)


@check("tasks.get-unknown", MUST, MINOR, section="protocol-errors", phase=PROBE)
def does_not_find_an_unknown_task(server: ServerUnderTest) -> None:
    """`tasks/get` of a task that does not exist gets error -32602.

    Fix: Implement `tasks/get`, and answer with error -32602 to an id that you do not know.
    """
    expect_unknown(server, "tasks/get")


@check("tasks.change-unknown", SHOULD, MINOR, section="protocol-errors", phase=PROBE)
def does_not_change_an_unknown_task(server: ServerUnderTest) -> None:
    """`tasks/update` and `tasks/cancel` of a task that does not exist get error -32602.

    Fix: Look the task up before you acknowledge, and answer with error -32602 to an id that you do not know.
    """
    expect_unknown(server, "tasks/update", "tasks/cancel")


@check("tasks.capability", MUST, MINOR, section="protocol-errors", phase=PROBE)
def serves_only_clients_with_the_extension(server: ServerUnderTest) -> None:
    """`tasks/get`, `tasks/update` and `tasks/cancel` get error -32021 if the request does not declare the extension.

    Fix: Look for the extension in the request's `_meta` before you look for the task.
    """
    task_id = any_task_id(server)
    exchanges = [server.request(method, {"taskId": task_id, **params}) for method, params in METHODS.items()]
    wrong = ((f"{each.method} gave {each.summary}", each) for each in exchanges if each.code != MISSING_CAPABILITY)
    expect_none(wrong, expected="error -32021")


@check("tasks.listen", MUST, MINOR, section="task-status-notifications", phase=PROBE)
def notifies_only_clients_with_the_extension(server: ServerUnderTest) -> None:
    """A `subscriptions/listen` with `taskIds` gets error -32021 if the request does not declare the extension. A
    server that does not agree to send such notifications is not judged.

    Fix: Look for the extension in the request's `_meta` when the filter has `taskIds`.
    """
    request = server.new_request("subscriptions/listen", {"notifications": {"taskIds": [any_task_id(server)]}})
    exchange = server.send(request)
    server.connection.wait(lambda: exchange.received or exchange.ended, server.settings.finite_timeout)
    if not exchange.answered:
        server.cancel(exchange)
    if not (exchange.received or exchange.answered):
        raise Skipped("the subscription was neither acknowledged nor refused", exchange)
    if exchange.code == MISSING_CAPABILITY:
        return
    if any(dig(each.params, "notifications", "taskIds") for each in exchange.received):
        raise Violation("it agreed to send them", exchange, expected="error -32021")
    # These notifications are optional, and a server that lacks them knows nothing of `taskIds`.
    raise Skipped("it did not agree to send notifications of the task", exchange)


@check("tasks.name-header", IMPLIED, MINOR, section="streamable-http-routing-headers", over=HTTP, phase=PROBE)
def compares_the_name_header(server: ServerUnderTest) -> None:
    """A `tasks/get` whose `Mcp-Name` differs from its `taskId` gets 400 and error -32020.

    Fix: Compare `Mcp-Name` with `params.taskId`, as with the name of a tool. A gateway routes by that header.
    """
    task_id = any_task_id(server)
    with server.declaring(TASKS_EXTENSION):
        expect_mismatch(server, "tasks/get", {"taskId": task_id}, "Mcp-Name", "another-task")
