"""Violations of JSON-RPC, the lifecycle, versioning and `_meta`."""

from __future__ import annotations

from typing import Any

from ..context import METHOD_NOT_FOUND, PARSE_ERROR, Context, RpcError, Silence, mapping
from ..hooks import on_error, on_incoming, on_json, on_outgoing, on_result, without
from ..revisions import LEGACY, META, MODERN, SSE, STDIO, Json, since


def tell(ctx: Context, method: str, **members: Any) -> None:
    """Send a message on the channel of `ctx`, past the hooks, and even if its request is finished."""
    ctx.channel.put(ctx, {"jsonrpc": "2.0", "method": method, **members})


@on_result("initialize", revisions=LEGACY)
def no_server_info(ctx: Context, result: Json) -> None:
    """Answers `initialize` without `serverInfo`."""
    del result["serverInfo"]


@on_result("initialize", revisions=LEGACY)
def agrees_to_any_version(ctx: Context, result: Json) -> None:
    """Answers `initialize` with whatever version was asked for."""
    result["protocolVersion"] = ctx.params["protocolVersion"]


@on_result("initialize", revisions=LEGACY)
def offers_what_it_refuses(ctx: Context, result: Json) -> None:
    """Offers 2025-03-26 in place of 2025-06-18, and 2024-11-05 in place of 2025-03-26."""
    instead = {"2025-06-18": "2025-03-26", "2025-03-26": "2024-11-05"}
    result["protocolVersion"] = instead.get(result["protocolVersion"], result["protocolVersion"])


@on_result("initialize", revisions=LEGACY)
def offers_oldest_version(ctx: Context, result: Json) -> None:
    """Offers its oldest version in place of an unknown one."""
    if ctx.params["protocolVersion"] not in ctx.server.revisions:
        result["protocolVersion"] = ctx.server.revisions[0]


@on_result("initialize", revisions=LEGACY)
def asks_before_initialized(ctx: Context, result: Json) -> None:
    """Asks for the client's roots while it answers `initialize`."""
    if "roots" in ctx.capabilities:
        tell(ctx, "roots/list", id="early")


@on_result("tools/list", revisions=LEGACY)
def asks_undeclared(ctx: Context, result: Json) -> None:
    """Asks for roots while it lists tools, whatever the client declared."""
    tell(ctx, "roots/list", id=f"roots-{next(ctx.server.serial)}")


@on_result("initialize", "tools/list", revisions=LEGACY)
def undeclared_list_changed(ctx: Context, result: Json) -> None:
    """Tells of a changed list of tools without having declared `listChanged`."""
    if ctx.method == "initialize":
        result["capabilities"]["tools"] = {}
    else:
        tell(ctx, "notifications/tools/list_changed")


@on_result("ping", revisions=LEGACY)
def ping_says_pong(ctx: Context, result: Json) -> None:
    """Answers `ping` with a result that is not empty."""
    result["status"] = "pong"


@on_incoming("server/discover", revisions=MODERN)
def no_discover(ctx: Context) -> None:
    """Is modern, but does not have `server/discover`."""
    raise RpcError(METHOD_NOT_FOUND, "Method not found", status=404)


@on_result("server/discover", revisions=MODERN)
def unprefixed_extension(ctx: Context, result: Json) -> None:
    """Declares an extension whose name has no prefix."""
    result["capabilities"]["extensions"] = {"shiny": {}}


@on_error("initialize", revisions=MODERN)
def terse_initialize_error(ctx: Context, error: Json) -> None:
    """Refuses `initialize` without naming the versions that it speaks."""
    error.clear()
    error.update(code=METHOD_NOT_FOUND, message="Method not found")


@on_outgoing("tools/list")
def result_and_error(ctx: Context, message: Json) -> None:
    """Lists tools with `"error": null` beside the result."""
    message.setdefault("error", None)


@on_json("tools/list")
def latin_1(ctx: Context, data: bytes) -> bytes:
    """Describes a tool in Latin-1."""
    return data.replace(b'"description":"', b'"description":"Caf\xe9. ', 1)


@on_incoming(over=STDIO + SSE)
def id_zero_ignored(ctx: Context) -> None:
    """Takes a request with the id 0 for a notification."""
    if ctx.id == 0:
        raise Silence


@on_result("tools/list", revisions=LEGACY)
def reuses_request_id(ctx: Context, result: Json) -> None:
    """Pings the client twice under one id."""
    for _ in range(2):
        tell(ctx, "ping", id=1)


@on_incoming(over=STDIO + SSE)
def answers_notifications(ctx: Context) -> None:
    """Answers a notification that it does not know with an error."""
    if not ctx.is_request and ctx.method not in ("notifications/initialized", "notifications/cancelled"):
        ctx.fail(RpcError(METHOD_NOT_FOUND, "Method not found"))


@on_outgoing()
def unknown_method_succeeds(ctx: Context, message: Json) -> None:
    """Answers a method that it does not have with an empty result."""
    if mapping(message.get("error")).get("code") == METHOD_NOT_FOUND:
        del message["error"]
        message["result"], ctx.status = {}, 200


@on_error()
def unknown_method_wrong_code(ctx: Context, error: Json) -> None:
    """Answers a method that it does not have with -32602, as Python SDK 1 does."""
    if error["code"] == METHOD_NOT_FOUND:
        error["code"] = -32602


@on_outgoing(over=STDIO)
def ignores_garbage(ctx: Context, message: Json) -> list[Json] | None:
    """Says nothing to input that is not JSON, or not a request."""
    return [] if mapping(message.get("error")).get("code") in (PARSE_ERROR, -32600) else None


@on_outgoing(over=STDIO + SSE, revisions=["2025-03-26"])
def ignores_batches(ctx: Context, message: Json) -> list[Json] | None:
    """Agrees to 2025-03-26, and then answers no request in a batch."""
    return [] if ctx.channel is not ctx.session.channel else None


@on_error("resources/read", revisions=MODERN)
def retired_error_code(ctx: Context, error: Json) -> None:
    """Still says -32002 for a resource that does not exist."""
    error["code"] = -32002


@on_error("prompts/get", revisions=MODERN)
def error_code_in_legacy_range(ctx: Context, error: Json) -> None:
    """Refuses a prompt with -32001."""
    error["code"] = -32001


@on_result("tools/list", revisions=since("2025-06-18"))
def invalid_meta_key(ctx: Context, result: Json) -> None:
    """Gives a tool a `_meta` key that starts with an underscore."""
    result["tools"][0]["_meta"] = {"_private": True}


@on_result("tools/list", revisions=MODERN)
def homemade_traceparent(ctx: Context, result: Json) -> None:
    """Puts a number of its own in `traceparent`."""
    result["_meta"]["traceparent"] = "request-42"


@on_incoming(revisions=MODERN)
def requires_client_info(ctx: Context) -> None:
    """Refuses a modern request without `clientInfo`, which is optional."""
    if META + "protocolVersion" in ctx.meta and META + "clientInfo" not in ctx.meta:
        raise RpcError(-32602, "clientInfo is required", status=400)


@on_result("tools/list", revisions=MODERN)
def anonymous_results(ctx: Context, result: Json) -> None:
    """Lists tools without naming itself in `_meta`."""
    del result["_meta"]


@on_incoming(over=STDIO, revisions=MODERN)
def requires_discover(ctx: Context) -> None:
    """Serves nothing until it has seen `server/discover`."""
    if ctx.method == "server/discover":
        ctx.server.state["discovered"] = True
    elif "discovered" not in ctx.server.state:
        raise RpcError(-32600, "Send server/discover first")


@on_result("tools/list", revisions=since("2025-11-25"))
def file_icon(ctx: Context, result: Json) -> None:
    """Gives a tool an icon at a `file:` URI."""
    result["tools"][0]["icons"] = [{"src": "file:///icon.png"}]


@on_result("prompts/get")
def system_role(ctx: Context, result: Json) -> None:
    """Gives a prompt's message the role `system`, which MCP does not have."""
    result["messages"][0]["role"] = "system"


@on_result("prompts/get", revisions=("2024-11-05", "2025-03-26"))
def link_too_early(ctx: Context, result: Json) -> None:
    """Puts a resource link in a prompt, in a revision that does not have them yet."""
    result["messages"][0]["content"] = {"type": "resource_link", "uri": "mock://readme", "name": "readme"}


@on_outgoing("notifications/message")
def log_without_data(ctx: Context, message: Json) -> None:
    """Puts a log's text in `message`, where it should be `data`."""
    message["params"]["message"] = message["params"].pop("data")


without("version", name="accepts-any-version", description="Serves a modern request in any version.", revisions=MODERN)
without(
    "meta-capabilities",
    name="capabilities-optional",
    description="Serves a modern request that has no capabilities in `_meta`.",
    revisions=MODERN,
)
