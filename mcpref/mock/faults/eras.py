"""What real servers do with a first `server/discover`, and other trouble in opening."""

from __future__ import annotations

import time

from ..context import INVALID_PARAMS, METHOD_NOT_FOUND, UNSUPPORTED_VERSION, Context, RpcError, Silence, mapping
from ..hooks import on_incoming, on_request, on_result, on_start, once
from ..revisions import LEGACY, META, MODERN, STDIO, STREAMABLE, Json
from ..server import Server
from ..stdio import exit_at_once, write
from ..web import HangUp, Request, Response

PROBE = "server/discover"


@on_incoming(PROBE, over=STDIO, revisions=LEGACY)
def probe_method_not_found(ctx: Context) -> None:
    """Answers the probe with -32601, as the Node reference servers do."""
    raise RpcError(METHOD_NOT_FOUND, "Method not found")


@on_incoming(PROBE, over=STDIO, revisions=LEGACY)
def probe_invalid_params(ctx: Context) -> None:
    """Answers the probe with -32602 and kilobytes on stderr, as Python SDK 1.9 to 1.30 does."""
    write(2, b"WARNING: the request matches no known method\n" * 200)
    raise RpcError(INVALID_PARAMS, "Invalid request parameters", "")


@on_incoming(over=STDIO, revisions=LEGACY)
def probe_poisons(ctx: Context) -> None:
    """Ignores the probe and exits on the next message, as Python SDK 1.2.0 does."""
    if ctx.server.state.get("probed"):
        exit_at_once(1)
    if ctx.method == PROBE:
        ctx.server.state["probed"] = True
        raise Silence


@on_incoming(PROBE, over=STDIO, revisions=LEGACY)
def probe_exits(ctx: Context) -> None:
    """Exits when probed."""
    exit_at_once(1)


@on_incoming(PROBE, over=STDIO, revisions=MODERN)
@once
def probe_crashes_once(ctx: Context) -> None:
    """Is modern, but its first process happens to exit while it is probed."""
    exit_at_once(1)


@on_incoming(PROBE, revisions=LEGACY)
def probe_ignored(ctx: Context) -> None:
    """Never answers the probe."""
    raise Silence


@on_request(PROBE, name="probe-ignored")
def _probe_held(request: Request) -> None:
    if request.server.transport in STREAMABLE:
        request.gone.wait()


@on_incoming(PROBE, over=STDIO, revisions=LEGACY)
def probe_empty_result(ctx: Context) -> Json:
    """Answers the probe with an empty result, as it would any unknown method."""
    return {}


@on_incoming(over=STDIO)
def probe_locks_era(ctx: Context) -> None:
    """Answers the probe, and then refuses `initialize` with -32022, as Python SDK 2 does."""
    if ctx.method == PROBE:
        ctx.server.state["probed"] = True
    elif ctx.method == "initialize" and ctx.server.state.get("probed"):
        data = {"supported": list(MODERN), "requested": ctx.params.get("protocolVersion")}
        raise RpcError(UNSUPPORTED_VERSION, "Unsupported protocol version", data)


def _refusal(status: int, request_id: object, headers: dict[str, str] | None = None) -> Response:
    error = {"code": -32000, "message": "Bad Request: the server is not initialized"}
    return Response.json(status, {"jsonrpc": "2.0", "id": request_id, "error": error}, headers)


@on_request(PROBE, over=STREAMABLE, revisions=LEGACY)
def probe_400_null_id(request: Request) -> Response:
    """Answers the probe with 400 and an error whose id is null."""
    return _refusal(400, None)


@on_request(PROBE, over=STREAMABLE, revisions=LEGACY)
def probe_400_invented_id(request: Request) -> Response:
    """Answers the probe with 400, an invented id, and the header of a session that does not exist."""
    return _refusal(400, "server-error", {"Mcp-Session-Id": "stillborn"})


@on_request(PROBE, over=STREAMABLE, revisions=LEGACY)
def probe_404_text(request: Request) -> Response:
    """Answers the probe with 404 and some text."""
    return Response.text(404, "Invalid session ID")


@on_request(PROBE, over=STREAMABLE, revisions=LEGACY)
def probe_empty_200(request: Request) -> Response:
    """Answers the probe with 200 and no body."""
    return Response(200)


@on_request(PROBE, over=STREAMABLE, revisions=LEGACY)
def probe_200_error(request: Request) -> Response:
    """Answers the probe with 200 and an error."""
    return _refusal(200, mapping(request.message).get("id"))


@on_request(PROBE, over=STREAMABLE, revisions=LEGACY)
def probe_202(request: Request) -> Response:
    """Accepts the probe with 202, as if it were a notification."""
    return Response(202)


@on_request(PROBE, over=STREAMABLE, revisions=LEGACY)
def probe_500(request: Request) -> Response:
    """Answers the probe with 500."""
    return Response.text(500, "Internal Server Error")


@on_request(PROBE, over=STREAMABLE, revisions=LEGACY)
def probe_hangs_up(request: Request) -> Response:
    """Closes the connection when probed."""
    raise HangUp


@on_start(over=STDIO)
def slow_start(server: Server) -> None:
    """Takes 20 s to start, as a first `npx` can."""
    time.sleep(20)


@on_result("initialize", revisions=LEGACY)
def unknown_legacy_version(ctx: Context, result: Json) -> None:
    """Answers `initialize` with a revision that never existed."""
    result["protocolVersion"] = "2023-01-01"


@on_incoming(over=STDIO + STREAMABLE, revisions=MODERN)
def future_version_only(ctx: Context) -> None:
    """Refuses every request with -32022, and supports only a revision that is yet to come."""
    requested = ctx.meta.get(META + "protocolVersion") or ctx.params.get("protocolVersion")
    data = {"supported": ["2099-01-01"], "requested": requested}
    raise RpcError(UNSUPPORTED_VERSION, "Unsupported protocol version", data, status=400)


@on_incoming(PROBE, over=STDIO + STREAMABLE, revisions=MODERN)
@once
def slow_probe(ctx: Context) -> None:
    """Takes 3 s over the first probe, and refuses `initialize` at once with -32601."""

    def answer() -> None:
        ctx.finished.wait(3)
        ctx.reply(ctx.server.result_for(ctx))

    ctx.server.spawn("slow-probe", answer)
    raise Silence


@on_incoming("initialize", name="slow-probe")
def _no_handshake(ctx: Context) -> None:
    raise RpcError(METHOD_NOT_FOUND, "Method not found", status=404)
