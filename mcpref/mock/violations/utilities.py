"""Violations in logging, pagination, caching, subscriptions, progress, cancellation and input requests."""

from __future__ import annotations

from ..context import INTERNAL_ERROR, MISSING_CAPABILITY, Context, RpcError, mapping
from ..hooks import on_error, on_incoming, on_outgoing, on_result, without
from ..revisions import LEGACY, META, MODERN, STDIO, Json
from ..stdio import exit_at_once
from .base import tell

ACKNOWLEDGED = "notifications/subscriptions/acknowledged"


@on_result("tools/list")
def cursor_works_once(ctx: Context, result: Json) -> None:
    """Empties every other page that is asked for with a cursor."""
    if "cursor" in ctx.params:
        ctx.server.state["spent"] = not ctx.server.state.get("spent", True)
        result["tools"] = [] if ctx.server.state["spent"] else result["tools"]


@on_result("tools/list", revisions=MODERN)
def scope_varies_by_page(ctx: Context, result: Json) -> None:
    """Marks the first page of tools private, and the others public."""
    result["cacheScope"] = "public" if "cursor" in ctx.params else "private"


@on_incoming("subscriptions/listen", revisions=MODERN)
def subscription_limit(ctx: Context) -> None:
    """Turns every subscription down, as a server at its limit does."""
    raise RpcError(INTERNAL_ERROR, "Too many subscriptions")


@on_outgoing(ACKNOWLEDGED, revisions=MODERN)
def change_before_acknowledgment(ctx: Context, message: Json) -> list[Json]:
    """Tells of a change on a subscription before it acknowledges it."""
    params = {"_meta": message["params"]["_meta"]}
    return [{"jsonrpc": "2.0", "method": "notifications/tools/list_changed", "params": params}, message]


@on_outgoing(ACKNOWLEDGED, revisions=MODERN)
def no_subscription_id(ctx: Context, message: Json) -> None:
    """Acknowledges a subscription without its id."""
    del message["params"]["_meta"][META + "subscriptionId"]


@on_outgoing(ACKNOWLEDGED, revisions=MODERN)
def subscribes_to_everything(ctx: Context, message: Json) -> None:
    """Acknowledges changes of prompts, whether or not they were asked for."""
    message["params"]["notifications"]["promptsListChanged"] = True


@on_outgoing("notifications/progress")
def invented_progress_token(ctx: Context, message: Json) -> None:
    """Reports progress under a token of its own."""
    message["params"]["progressToken"] = "mine"


@on_outgoing("notifications/progress")
def progress_stands_still(ctx: Context, message: Json) -> None:
    """Reports the same progress each time."""
    message["params"]["progress"] = 1


@on_incoming("notifications/cancelled", over=STDIO)
def exits_on_unknown_cancellation(ctx: Context) -> None:
    """Exits when a request that it does not know is cancelled."""
    if repr(ctx.params.get("requestId")) not in ctx.session.open:
        exit_at_once(3)


@on_result("tools/list")
def cancels_clients_request(ctx: Context, result: Json) -> None:
    """Cancels the client's request for the tools, and then answers it."""
    tell(ctx, "notifications/cancelled", params={"requestId": ctx.id})


@on_result("tools/list", revisions=MODERN)
def modern_server_request(ctx: Context, result: Json) -> None:
    """Sends a request of its own, which the modern era does not have."""
    tell(ctx, "roots/list", id="roots")


@on_incoming("prompts/list", revisions=MODERN)
def list_needs_input(ctx: Context) -> Json:
    """Answers `prompts/list` with `input_required`."""
    return {"resultType": "input_required", "requestState": "later"}


@on_incoming("prompts/get", revisions=MODERN)
def empty_input_required(ctx: Context) -> Json:
    """Answers `prompts/get` with an `input_required` that has neither requests nor state."""
    return {"resultType": "input_required"}


@on_error(revisions=MODERN)
def unnamed_missing_capability(ctx: Context, error: Json) -> None:
    """Says -32021 without naming the capability."""
    if error["code"] == MISSING_CAPABILITY:
        mapping(error.get("data")).clear()


@on_incoming("resources/read", revisions=LEGACY[-1:])
def unnamed_url_elicitation(ctx: Context) -> None:
    """Says -32042 to a read without listing the elicitations that it requires."""
    raise RpcError(-32042, "Sign in first")


without("cursor", name="accepts-any-cursor", description="Takes an invalid cursor for none.")
without("log-level", name="accepts-any-log-level", description="Accepts a log level that does not exist.")
without("log-filter", name="ignores-log-level", description="Sends log messages below the chosen level.")
without("log-opt-in", name="logs-unasked", description="Logs for a modern request that set no level.", revisions=MODERN)
without("cancellation", name="ignores-cancellation", description="Answers a request although it was cancelled.")
without(
    "client-capability",
    name="input-without-capability",
    description="Asks for input that the client did not declare it can give.",
)
