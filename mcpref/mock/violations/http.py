"""Violations of the HTTP transports and of authorization. The stdio mock loads this too, so `web` is imported late."""

from __future__ import annotations

import itertools
import re
from typing import TYPE_CHECKING

from ..context import Context
from ..hooks import on_frame, on_request, on_response, on_result, without
from ..revisions import LEGACY, MODERN, SSE, STREAMABLE, Json

if TYPE_CHECKING:
    from ..web import Request, Response

METADATA = "/.well-known/oauth-protected-resource"


def _json(status: int, value: Json, headers: dict[str, str] | None = None) -> Response:
    from ..web import Response

    return Response.json(status, value, headers)


@on_response(over=STREAMABLE, revisions=MODERN)
def bufferable_streams(request: Request, response: Response) -> None:
    """Leaves `X-Accel-Buffering` off its streams."""
    response.headers.pop("X-Accel-Buffering", None)


@on_response("POST", over=STREAMABLE, revisions=MODERN)
def unknown_method_200(request: Request, response: Response) -> None:
    """Answers a method that it does not have with status 200."""
    response.status = 200 if response.status == 404 else response.status


@on_response("GET", "DELETE", over=STREAMABLE, revisions=MODERN)
def modern_get_404(request: Request, response: Response) -> None:
    """Has no legacy revision, and answers GET and DELETE with 404."""
    response.status = 404


@on_response("POST", over=STREAMABLE, revisions=MODERN)
def modern_session_id(request: Request, response: Response) -> None:
    """Has no legacy revision, and still gives a session id."""
    response.headers["Mcp-Session-Id"] = request.headers.get("mcp-session-id", "0123456789abcdef")


@on_result("ping", over=STREAMABLE, revisions=LEGACY)
def broadcasts_responses(ctx: Context, result: Json) -> None:
    """Sends the response to a ping on the GET stream as well."""
    ctx.session.channel.put(ctx, {"jsonrpc": "2.0", "id": ctx.id, "result": result})


@on_frame(over=STREAMABLE, revisions=LEGACY[-1:], reply="sse")
def no_priming(ctx: Context, data: bytes) -> bytes:
    """Starts its streams without a priming event."""
    return b"" if data.endswith(b"data:\n\n") else data


@on_frame(over=STREAMABLE, revisions=LEGACY, reply="sse")
def event_ids_restart(ctx: Context, data: bytes) -> bytes:
    """Numbers the events of each stream from the start."""
    return re.sub(rb"^id: \d+\.", b"id: ", data)


@on_response("ping", "GET", over=STREAMABLE, revisions=LEGACY, reply="sse")
def replays_other_streams(request: Request, response: Response) -> None:
    """Replays the response to the latest ping on any stream that is resumed."""
    if request.rpc_method == "ping":
        request.server.state["pinged"] = request.message["id"]
    elif "last-event-id" in request.headers and isinstance(request.server.state.get("pinged"), int):
        event = b'data: {"jsonrpc":"2.0","id":%d,"result":{}}\n\n' % request.server.state["pinged"]
        response.body = itertools.chain([event], [] if isinstance(response.body, bytes) else response.body)


@on_request("ping", over=STREAMABLE, revisions=LEGACY[2:])
def requires_version_header(request: Request) -> Response | None:
    """Refuses a ping without `MCP-Protocol-Version`, although the session tells the version."""
    return None if "mcp-protocol-version" in request.headers else _json(400, {"error": "no version"})


@on_response("initialize", over=STREAMABLE, revisions=LEGACY)
def session_id_with_space(request: Request, response: Response) -> None:
    """Gives a session id that has a space."""
    _rename_session(request, response, f"session {response.headers.get('Mcp-Session-Id')}")


@on_response("initialize", over=STREAMABLE, revisions=LEGACY)
def sequential_session_ids(request: Request, response: Response) -> None:
    """Numbers its sessions."""
    _rename_session(request, response, f"session-{next(request.server.serial)}")


def _rename_session(request: Request, response: Response, name: str) -> None:
    if "Mcp-Session-Id" in response.headers:
        request.server.state[name], response.headers["Mcp-Session-Id"] = response.headers["Mcp-Session-Id"], name


@on_request(name="session-id-with-space")
@on_request(name="sequential-session-ids")
def _find_renamed_session(request: Request) -> None:
    if request.headers.get("mcp-session-id") in request.server.state:
        request.headers["mcp-session-id"] = request.server.state[request.headers["mcp-session-id"]]


@on_response("ping", over=STREAMABLE, revisions=LEGACY)
def session_statuses_swapped(request: Request, response: Response) -> None:
    """Says 404 to a ping without a session id, and 400 to one whose session has ended."""
    response.status = {400: 404, 404: 400}.get(response.status, response.status)


@on_request("POST", over=STREAMABLE, revisions=MODERN)
def case_sensitive_headers(request: Request) -> None:
    """Sees `Mcp-Method` only if it is spelt just so."""
    if "Mcp-Method" not in request.spellings:
        request.headers.pop("mcp-method", None)


@on_frame(over=SSE, revisions=LEGACY)
def endpoint_with_space(ctx: Context, data: bytes) -> bytes:
    """Gives an endpoint that is not a URI, since it has a space."""
    return data[:-2] + b"&client=my client\n\n" if data.startswith(b"event: endpoint") else data


@on_frame(over=SSE, revisions=LEGACY)
def misnamed_events(ctx: Context, data: bytes) -> bytes:
    """Sends its messages as events of the type `rpc`."""
    return data.replace(b"event: message\n", b"event: rpc\n", 1)


def _protect(request: Request, status: int = 401, scope: str = "mcp", **metadata: object) -> Response:
    """Refuse everything as an OAuth resource would, but serve its metadata."""
    if request.path == METADATA:
        usual = {"resource": request.origin, "authorization_servers": [request.origin], "scopes_supported": ["mcp"]}
        return _json(200, {**usual, **metadata})
    challenge = f'Bearer resource_metadata="{request.origin}{METADATA}"' + f', scope="{scope}"' * bool(scope)
    return _json(status, {"error": "unauthorized"}, {"WWW-Authenticate": challenge})


@on_request()
def bare_401(request: Request) -> Response:
    """Refuses everything with 401, and has no resource metadata."""
    return _json(401, {"error": "unauthorized"})


@on_request()
def challenge_with_403(request: Request) -> Response:
    """Refuses a missing or invalid token with 403."""
    return _protect(request, 403)


@on_request()
def no_authorization_servers(request: Request) -> Response:
    """Wants a token, and has resource metadata that names no authorization server."""
    return _protect(request, authorization_servers=[])


@on_request()
def challenge_without_scope(request: Request) -> Response:
    """Wants a token, and does not say in its challenge which scope."""
    return _protect(request, scope="")


@on_request()
def asks_for_offline_access(request: Request) -> Response:
    """Wants a token with the scope `offline_access`."""
    return _protect(request, scope="mcp offline_access")


without("origin", name="accepts-any-origin", description="Serves any Origin.", over=STREAMABLE + SSE)
without(
    "legacy-version-header",
    name="ignores-version-header",
    description="Serves any `MCP-Protocol-Version` in a session.",
    over=STREAMABLE,
    revisions=LEGACY,
)
without(
    *("version-header", "method-header", "name-header", "param-headers"),
    name="ignores-mirrored-headers",
    description="Does not compare a modern request's headers with its body.",
    over=STREAMABLE,
    revisions=MODERN,
)
without(
    "header-decoding",
    name="no-header-decoding",
    description="Compares a header in Base64 with the body without decoding it.",
    over=STREAMABLE,
    revisions=MODERN,
)
