"""Servers that are reachable and refuse everything, because they have lost the session or expect one."""

from __future__ import annotations

from ..context import INVALID_REQUEST, Context, RpcError, mapping
from ..hooks import on_incoming, on_request
from ..revisions import LEGACY, MODERN, STDIO, STREAMABLE
from ..web import Request, Response


def _session_is_lost(request: Request) -> bool:
    """The session in which the first call comes is lost from then on, as after a restart."""
    session = request.headers.get("mcp-session-id")
    if request.rpc_method == "tools/call":
        request.server.state.setdefault("lost session", session)
    return session is not None and session == request.server.state.get("lost session")


@on_request(over=STREAMABLE, revisions=LEGACY)
def session_expires_400(request: Request) -> Response | None:
    """Loses the session at the first call, and then says so with 400 and an error, as many Node servers do."""
    error = {"code": -32000, "message": "Bad Request: No valid session ID provided"}
    return Response.json(400, {"jsonrpc": "2.0", "id": None, "error": error}) if _session_is_lost(request) else None


@on_request(over=STREAMABLE, revisions=LEGACY)
def lost_session_400(request: Request) -> Response | None:
    """Loses the session at the first call, and then answers all in it with 400 and some text."""
    return Response.text(400, "Who are you?") if _session_is_lost(request) else None


@on_request(over=STREAMABLE, revisions=LEGACY)
def lost_session_401(request: Request) -> Response | None:
    """Loses the session at the first call, and then answers all in it with 401 and no challenge."""
    return Response.text(401, "Unauthorized") if _session_is_lost(request) else None


@on_request(over=STREAMABLE, revisions=LEGACY)
def lost_session_403(request: Request) -> Response | None:
    """Loses the session at the first call, and then answers all in it with 403."""
    return Response.text(403, "Forbidden") if _session_is_lost(request) else None


@on_request(over=STREAMABLE, revisions=LEGACY)
def lost_session_500(request: Request) -> Response | None:
    """Loses the session at the first call, and then answers all in it with 500."""
    return Response.text(500, "Cannot read properties of undefined") if _session_is_lost(request) else None


@on_request(over=STREAMABLE, revisions=LEGACY)
def lost_session_200(request: Request) -> Response | None:
    """Loses the session at the first call, and then answers all in it with 200 and an error code of its own."""
    error = {"code": -32001, "message": "Please connect first"}
    reply = {"jsonrpc": "2.0", "id": mapping(request.message).get("id"), "error": error}
    return Response.json(200, reply) if _session_is_lost(request) else None


@on_incoming("tools/call", over=STDIO + STREAMABLE)
def needs_initialize(ctx: Context) -> None:
    """Offers 2026-07-28 and lists its tools in it, but refuses a call that no `initialize` came before."""
    if ctx.revision in MODERN:
        raise RpcError(INVALID_REQUEST, "initialize is required")
