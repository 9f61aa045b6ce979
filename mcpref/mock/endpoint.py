"""The two HTTP transports: Streamable HTTP at /mcp, and the older HTTP+SSE at /sse and /messages.

A request passes the faults, the check of its origin and the authorization gate, in that order, before it gets here.
"""

from __future__ import annotations

import itertools
import os
import re
import threading
from typing import Any, Callable

from . import advice
from .context import INVALID_REQUEST, Context, RpcError, Session, mapping
from .revisions import LEGACY, MODERN
from .server import Server, Unparsed
from .streams import Stream
from .web import HangUp, Request, Response

PATHS = {"streamable_http": "/mcp", "sse": "/sse"}
_LOOPBACK = re.compile(r"(https?://)?(localhost|127\.0\.0\.1|\[::1\])(:\d+)?", re.IGNORECASE)
_RESUMABLE_STREAMS = 16  # finished ones that a session keeps


class _WebSession(Session):
    def __init__(self) -> None:
        self.stream = Stream(lasting=True)
        super().__init__(self.stream)
        self.id = os.urandom(16).hex()
        self.streams: dict[str, Stream] = {}
        self._names = itertools.count(1)
        self._lock = threading.Lock()

    def make_resumable(self, stream: Stream) -> None:
        with self._lock:
            stream.name = stream.name or str(next(self._names))
            self.streams[stream.name] = stream
            for name in [name for name, each in self.streams.items() if each.ended][:-_RESUMABLE_STREAMS]:
                del self.streams[name]


def _event_stream(events: Any) -> Response:
    headers = {"Content-Type": "text/event-stream; charset=utf-8", "Cache-Control": "no-cache"}
    return Response(200, {**headers, "X-Accel-Buffering": "no"}, events)


class Endpoint:
    def __init__(self, server: Server, gate: Callable[[Request], Response | None] | None) -> None:
        self._server, self._gate = server, gate
        self._sessions: dict[str, _WebSession] = {}
        self._routes: dict[str, dict[str, Callable[[Request], Response]]]
        if server.transport == "sse":
            self._routes = {"/sse": {"GET": self._open_sse}, "/messages": {"POST": self._post_sse}}
        elif server.revisions == MODERN:
            self._routes = {"/mcp": {"POST": self._post}}
        else:
            self._routes = {"/mcp": {"POST": self._post, "GET": self._get, "DELETE": self._delete}}

    def respond(self, request: Request) -> Response:
        self._server.journal.add("http", request)
        hooks, methods = self._server.hooks, (request.method, request.rpc_method)
        answers = (hook(request) for hook in hooks.at("request", *methods))
        response: Response = next(filter(None, answers), None) or self._route(request)
        for hook in hooks.at("response", *methods):
            response = hook(request, response) or response
        return response

    def end_sessions(self) -> None:
        for session in list(self._sessions.values()):
            self._end(session)

    def _end(self, session: _WebSession) -> None:
        self._sessions.pop(session.id, None)
        self._server.end_session(session)
        session.stream.end()

    def _route(self, request: Request) -> Response:
        try:
            local = all(_LOOPBACK.fullmatch(request.headers.get(name, "localhost")) for name in ("origin", "host"))
            cure = "each must name localhost, 127.0.0.1 or [::1], and Origin may be left out"
            self._require("origin", local, 403, f"Forbidden: this Origin or Host is not trusted; {cure}")
            if self._gate and (refusal := self._gate(request)):
                return refusal
            handlers = self._routes.get(request.path)
            if handlers is None:
                return Response.text(404, f"Not Found: nothing is at this path. {self._usage()}")
            if request.method not in handlers:
                allowed = ", ".join(handlers)
                text = f"Method Not Allowed: this path takes {allowed}. {self._usage()}"
                return Response.text(405, text, {"Allow": allowed})
            return handlers[request.method](request)
        except RpcError as error:
            unread = None if error.status == 403 else request.message
            return Response.json(error.status, self._context(request, _WebSession(), unread).error_reply(error))

    def _usage(self) -> str:
        if self._server.transport == "sse":
            return "This server speaks HTTP+SSE: GET /sse, keep it open, and POST to the URL in its endpoint event."
        return "This server speaks Streamable HTTP: POST each message to /mcp."

    def _require(self, guard: str, holds: object, status: int, message: str) -> None:
        if not holds and self._server.guards(guard):
            raise RpcError(INVALID_REQUEST, message, status=status)

    def _require_accept(self, request: Request, *types: str) -> None:
        accept = request.headers.get("accept", "*/*").lower()
        fine = "*/*" in accept or all(each in accept for each in types)
        self._require("accept", fine, 406, f"Not Acceptable: send the header Accept: {', '.join(types)}")

    def _require_json(self, request: Request) -> None:
        is_json = request.headers.get("content-type", "").lower().startswith("application/json")
        self._require(
            "content-type",
            is_json,
            415,
            "Unsupported Media Type: send JSON, with the header Content-Type: application/json",
        )

    def _context(self, request: Request, session: _WebSession, message: Any, stream: Stream | None = None) -> Context:
        return Context(self._server, session, stream or session.stream, message, request)

    def _session(self, request: Request) -> _WebSession:
        session_id = request.headers.get("mcp-session-id")
        self._require("session-required", session_id, 400, advice.NO_SESSION)
        session = self._sessions.get(session_id or "")
        unknown = "Session not found: this Mcp-Session-Id has ended or was never issued; send initialize for a new one"
        self._require("session-known", session or not session_id, 404, unknown)
        if session is None:  # a guard is off
            session = [_WebSession(), *self._sessions.values()][-1]
            session.revision = session.revision or max(set(self._server.revisions) & set(LEGACY))
        version = request.headers.get("mcp-protocol-version", session.revision)
        known = version in self._server.revisions
        unsupported = f"Bad Request: unsupported MCP-Protocol-Version; send {session.revision}, as initialize agreed"
        self._require("legacy-version-header", known, 400, unsupported)
        return session

    def _post(self, request: Request) -> Response:
        self._require_accept(request, "application/json", "text/event-stream")
        self._require_json(request)
        stream, session = Stream(), _WebSession()
        ctx = self._context(request, session, request.message, stream)
        opening = ctx.method == "initialize"
        if not (ctx.modern or opening or isinstance(ctx.message, Unparsed)):
            session = self._session(request)
            ctx = self._context(request, session, request.message, stream)
        self._server.take(ctx)
        if ctx.modern:
            request.gone.then(ctx.cancel)
        response = self._reply(request, ctx, session, stream)
        if opening and session.revision:
            self._sessions[session.id] = session
            response.headers["Mcp-Session-Id"] = session.id
        return response

    def _reply(self, request: Request, ctx: Context, session: _WebSession, stream: Stream) -> Response:
        messages = ctx.message if isinstance(ctx.message, list) else [ctx.message]
        if stream.is_empty() and not any(mapping(each).keys() >= {"id", "method"} for each in messages):
            return Response(202)
        # A modern error may need an HTTP status, so there the headers wait for the first message in either style.
        if self._server.reply == "json" or ctx.modern or ctx.status != 200:
            reply = stream.lone_reply(request.gone)
            if reply is not None and (self._server.reply == "json" or ctx.status != 200):
                return Response(ctx.status, {"Content-Type": "application/json"}, self._server.encode(ctx, reply))
            if self._server.closing.is_set() and stream.is_empty():
                raise HangUp
        if not ctx.modern:
            session.make_resumable(stream)
        return _event_stream(stream.events(ctx, request.gone, prime=ctx.revision == "2025-11-25"))

    def _get(self, request: Request) -> Response:
        if refusal := self._refuse_if_modern(request):
            return refusal
        self._require_accept(request, "text/event-stream")
        session = self._session(request)
        session.make_resumable(session.stream)
        stream, last = session.stream, request.headers.get("last-event-id")
        if last is not None:
            found = re.fullmatch(r"(\d+)\.(\d{1,18})(\.\d+)?", last)
            if not found or found[1] not in session.streams:
                cure = "send the id of a recent event of this session unchanged, or leave the header out"
                raise RpcError(INVALID_REQUEST, f"Bad Request: unknown Last-Event-ID; {cure}", status=400)
            stream = session.streams[found[1]]
            stream.rewind(int(found[2]))
        prime = last is None and session.revision == "2025-11-25"
        return _event_stream(stream.events(self._context(request, session, {}), request.gone, prime=prime))

    def _delete(self, request: Request) -> Response:
        if refusal := self._refuse_if_modern(request):
            return refusal
        self._end(self._session(request))
        return Response(200)

    def _refuse_if_modern(self, request: Request) -> Response | None:
        modern = request.headers.get("mcp-protocol-version") in set(MODERN) & set(self._server.revisions)
        text = (
            f"Method Not Allowed: {MODERN[-1]} has only POST, and no session. For changes, send subscriptions/listen."
        )
        return Response.text(405, text, {"Allow": "POST"}) if modern else None

    def _open_sse(self, request: Request) -> Response:
        self._require_accept(request, "text/event-stream")
        session = _WebSession()
        self._sessions[session.id] = session
        request.gone.then(lambda: self._end(session))
        ctx = self._context(request, session, {})
        endpoint = self._server.pieces(ctx, f"event: endpoint\ndata: /messages?session={session.id}\n\n".encode())
        return _event_stream(itertools.chain(endpoint, session.stream.events(ctx, request.gone)))

    def _post_sse(self, request: Request) -> Response:
        self._require_json(request)
        session = self._sessions.get(request.query.get("session", ""))
        if session is None:
            return Response.text(404, f"Session not found: no open stream has this URL. {self._usage()}")
        self._server.take(self._context(request, session, request.message))
        return Response(202)
