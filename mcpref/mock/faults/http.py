"""Statuses, redirects, sessions and connections."""

from __future__ import annotations

import time

from ..hooks import on_request, on_response, once, without
from ..revisions import LEGACY, STREAMABLE
from ..web import HangUp, Request, Response

_PAGE = b"<!doctype html><html><body><h1>%b</h1></body></html>"
_NODE = "node=7f3a9c1e5b"


def _page(status: int, title: bytes) -> Response:
    return Response(status, {"Content-Type": "text/html"}, _PAGE % title)


def hold(request: Request) -> Response:
    """Send nothing, for as long as the client waits."""
    request.gone.wait()
    raise HangUp


@on_response()
def accepted_200(request: Request, response: Response) -> Response | None:
    """Answers 200 with some text where 202 is due."""
    return Response.text(200, "Accepted") if response.status == 202 else None


@on_response()
def accepted_204(request: Request, response: Response) -> Response | None:
    """Answers 204 where 202 is due."""
    return Response(204) if response.status == 202 else None


@on_request("GET", over=STREAMABLE, revisions=LEGACY)
def get_400(request: Request) -> Response:
    """Answers GET with 400."""
    return Response.text(400, "Bad Request")


@on_request("GET", over=STREAMABLE, revisions=LEGACY)
def get_404(request: Request) -> Response:
    """Answers GET with 404, though the session lives."""
    return Response.text(404, "Cannot GET /mcp")


@on_request("GET", "DELETE", over=STREAMABLE, revisions=LEGACY)
def post_only(request: Request) -> Response:
    """Answers GET and DELETE with 405, as it may."""
    return Response(405, {"Allow": "POST"})


@on_request("GET", over=STREAMABLE, revisions=LEGACY)
def get_web_page(request: Request) -> Response:
    """Answers GET with a web page."""
    return _page(200, b"Welcome")


@on_request("GET", over=STREAMABLE, revisions=LEGACY)
def get_no_headers(request: Request) -> Response:
    """Never answers GET, not even with headers."""
    return hold(request)


@on_request("DELETE", over=STREAMABLE, revisions=LEGACY)
def delete_hangs(request: Request) -> Response:
    """Never answers DELETE."""
    return hold(request)


@on_response(over=STREAMABLE)
def odd_content_type(request: Request, response: Response) -> None:
    """Writes its Content-Type in capitals, with parameters."""
    if "Content-Type" in response.headers:
        response.headers["Content-Type"] = response.headers["Content-Type"].upper() + " ; profile=mcp"


@on_response(over=STREAMABLE, reply="json")
def json_as_text(request: Request, response: Response) -> None:
    """Labels JSON replies text/plain."""
    if response.headers.get("Content-Type") == "application/json":
        response.headers["Content-Type"] = "text/plain"


@on_response(over=STREAMABLE, reply="json")
def chunked_json(request: Request, response: Response) -> None:
    """Sends JSON replies in chunks."""
    if isinstance(response.body, bytes):
        response.body = [response.body[:10], response.body[10:]]


def _move(request: Request, status: int, origin: str = "") -> Response | None:
    """Serve at a path with a final slash, and redirect to it."""
    if request.path in ("/mcp", "/sse"):
        return Response(status, {"Location": f"{origin}{request.path}/"})
    request.path = request.path.rstrip("/")
    return None


@on_request()
def redirect_307(request: Request) -> Response | None:
    """Redirects with 307 to its path with a final slash."""
    return _move(request, 307)


@on_request()
def redirect_308(request: Request) -> Response | None:
    """Redirects with 308 to a whole URL of the same origin."""
    return _move(request, 308, request.origin)


@on_request(over=STREAMABLE)
def redirect_302(request: Request) -> Response | None:
    """Redirects with 302, which would turn a POST into a GET."""
    return _move(request, 302)


@on_request()
def redirect_elsewhere(request: Request) -> Response | None:
    """Redirects with 307 to another origin: its own, under the name localhost."""
    return _move(request, 307, request.origin.replace("127.0.0.1", "localhost"))


@on_request()
def redirect_loop(request: Request) -> Response:
    """Redirects every request to itself."""
    return Response(307, {"Location": request.path})


@on_request()
def sticky_balancer(request: Request) -> Response | None:
    """Is behind a load balancer, which sends a request to a node without its session unless a cookie comes back."""
    has_session = "mcp-session-id" in request.headers or "session" in request.query
    return Response.text(404, "Session not found") if has_session and not _has_node(request) else None


@on_response(name="sticky-balancer")
def _name_the_node(request: Request, response: Response) -> None:
    if not _has_node(request):
        response.headers["Set-Cookie"] = f"{_NODE}; Path=/; HttpOnly"


def _has_node(request: Request) -> bool:
    return _NODE in request.headers.get("cookie", "").split("; ")


@on_response()
def connection_close(request: Request, response: Response) -> None:
    """Closes the connection after each response, and says so."""
    response.headers["Connection"] = "close"


@on_response("tools/call")
def idle_close(request: Request, response: Response) -> None:
    """Closes the connection after each call, without saying so."""
    response.hang_up = True


@on_request("tools/call")
@once
def http_429(request: Request) -> Response:
    """Refuses the first call with 429 and Retry-After: 1."""
    return Response.text(429, "Slow down", {"Retry-After": "1"})


@on_request("tools/call")
@once
def http_429_date(request: Request) -> Response:
    """Refuses the first call with 429, and a date in Retry-After."""
    from email.utils import formatdate

    return Response.text(429, "Slow down", {"Retry-After": formatdate(time.time() + 1, usegmt=True)})


@on_request("tools/call")
def http_429_for_an_hour(request: Request) -> Response:
    """Refuses every call with 429 and Retry-After: 3600."""
    return Response.text(429, "The quota is spent", {"Retry-After": "3600"})


@on_request("tools/call")
@once
def http_500(request: Request) -> Response:
    """Answers the first call with 500 and some text."""
    return Response.text(500, "The database is on fire")


@on_request("tools/call")
@once
def http_502(request: Request) -> Response:
    """Answers the first call with a proxy's error page."""
    return _page(502, b"No healthy upstream")


@on_request()
def http_401(request: Request) -> Response:
    """Refuses every request with 401."""
    return Response.text(401, "A token is needed", {"WWW-Authenticate": 'Bearer realm="mock"'})


@on_request()
def http_403(request: Request) -> Response:
    """Refuses every request with 403."""
    return Response.text(403, "Not from this network")


@on_request()
def web_page(request: Request) -> Response:
    """Is no MCP server: answers every request with a web page."""
    return _page(200, b"Please sign in")


@on_request("tools/call", over=STREAMABLE, revisions=LEGACY)
@once
def session_expires(request: Request) -> Response:
    """Answers the first call with 404: the session has expired."""
    return Response.text(404, "Session not found")


@on_request("tools/call", over=STREAMABLE, revisions=LEGACY)
def sessions_always_expire(request: Request) -> Response:
    """Answers every call with 404, however new the session."""
    return Response.text(404, "Session not found")


without(
    "session-required",
    name="sessionless",
    description="Gives no session id, as it may.",
    over=STREAMABLE,
    revisions=LEGACY,
)


@on_response("initialize", name="sessionless")
def _no_session_header(request: Request, response: Response) -> None:
    response.headers.pop("Mcp-Session-Id", None)


@on_response()
def interim_responses(request: Request, response: Response) -> None:
    """Sends 102 and 103 before each response."""
    response.interim = b"HTTP/1.1 102 Processing\r\n\r\nHTTP/1.1 103 Early Hints\r\nLink: </a>\r\n\r\n"


@on_request("GET", over=STREAMABLE, revisions=LEGACY)
@once
def get_503(request: Request) -> Response:
    """Answers the first GET with 503."""
    return Response.text(503, "Warming up")


@on_request("GET", over=STREAMABLE, revisions=LEGACY)
def forgets_event_ids(request: Request) -> Response | None:
    """Ends the first GET stream after an event with an id, and answers 400 when asked to resume from it."""
    if "last-event-id" in request.headers:
        return Response.text(400, "Unknown event id")
    first = Response(200, {"Content-Type": "text/event-stream"}, [b"id: gone\nretry: 10\ndata:\n\n"])
    return first if request.server.once("forgets_event_ids") else None


@on_request("notifications/cancelled", revisions=LEGACY)
def notifications_hang(request: Request) -> Response:
    """Never answers the POST of a cancellation."""
    return hold(request)


@on_response("tools/call", over=STREAMABLE, revisions=LEGACY, reply="json")
@once
def http_303(request: Request, response: Response) -> Response:
    """Runs the first call, and answers 303."""
    return Response(303, {"Location": "/done"})
