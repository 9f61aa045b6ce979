"""Turning the bytes between a client and a server into records. The taps and the mock all record through this.

- An observer only looks. Whatever goes wrong in it is logged, and never reaches the code that moves the bytes.
- Show it bytes before passing them on, so that a request is on record before its response can be.
- It holds one unfinished message for each stream, and the labels of the sessions that were used last.
- Any thread may call any method.
"""

from __future__ import annotations

import hashlib
import re
import threading
from collections import OrderedDict
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any, Union
from urllib.parse import parse_qsl, unquote, urljoin, urlsplit

from ..masking import mask_url
from ..system.http_trace import content_type_of
from ..trace import Tracer, new_label
from ..wire import evidence, sse
from . import credentials
from .payloads import LIMITS, PIECE, Body, Buffer, Events, Payload

_SESSIONS_KEPT = 10_000
_HELD_AT_MOST = 100
_FORM = "application/x-www-form-urlencoded"

Headers = Union[Mapping[str, str], list[tuple[str, str]]]  # In a list, a name may come twice.


@contextmanager
def _observing(tracer: Tracer, lock: threading.Lock) -> Iterator[None]:
    try:
        with lock:
            yield
    except Exception as error:
        tracer.warn("some traffic was passed on but could not be recorded", repr(error))


class StdioObserver:
    """Records one connection over stdio. `tracer` has its label, for any notes of the caller's own."""

    def __init__(self, tracer: Tracer) -> None:
        self.tracer = tracer.labelled(connection=new_label())
        self._lock = threading.Lock()
        self._lines = {"send": Buffer(), "receive": Buffer(), "stderr": Buffer()}

    def data(self, direction: str, chunk: bytes) -> None:
        """Bytes as they pass. The direction "send" is from client to server, "receive" is back, or "stderr"."""
        with _observing(self.tracer, self._lock):
            *ends_of_lines, rest = chunk.split(b"\n")
            for piece in ends_of_lines:
                self._lines[direction].add(piece)
                self._record_line(direction)
            self._lines[direction].add(rest)

    def end(self, by: str, text: str, **fields: Any) -> None:
        """The "client" or the "server" has left. A last line of its that lacks the newline is recorded first."""
        with _observing(self.tracer, self._lock):
            for direction in ["send"] if by == "client" else ["receive", "stderr"]:
                self._record_line(direction)
            self.tracer.record("end", by=by, text=text, **fields)

    def _record_line(self, direction: str) -> None:
        line, too_long = self._lines[direction].take()
        if not line.strip():
            return
        if direction == "stderr":
            self.tracer.record("stderr", text=line.rstrip(b"\r").decode(errors="replace"))
        else:
            sender = "host" if direction == "send" else "server"
            Payload(line, too_long).record_as_message(self.tracer, direction, sender, "a line")


class HttpObserver:
    """Records the HTTP requests of any number of clients to one server."""

    def __init__(self, tracer: Tracer) -> None:
        self._tracer = tracer
        self._connections = _Connections()

    def request(self, method: str, url: str, headers: Headers, body: bytes) -> ObservedExchange:
        """Record a request. Its response is to be shown to the object that this returns."""
        exchange = ObservedExchange(self._tracer, self._connections, method, url)
        exchange.request(headers, body)
        return exchange


class _Connections:
    """The `connection` label of each session id and each HTTP+SSE endpoint. Those unused for longest are forgotten."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._labels: OrderedDict[bytes, str] = OrderedDict()

    def label(self, name: str, *, default: str = "", replace: bool = False) -> str:
        """The label of `name`. It becomes `default` if there is none yet, or if `replace` is set."""
        key = hashlib.sha256(ascii(name).encode()).digest()  # A peer chooses how long the name is.
        with self._lock:
            known = self._labels.pop(key, "")
            label = default if replace or not known else known
            if label:
                self._labels[key] = label
            if len(self._labels) > _SESSIONS_KEPT:
                self._labels.popitem(last=False)
            return label


class ObservedExchange:
    """One request and its response. Call `response`, then `data` for each piece of the body, and always `end`."""

    def __init__(self, tracer: Tracer, connections: _Connections, method: str, url: str) -> None:
        self._tracer = tracer.labelled(exchange=new_label())
        self._connections, self._method, self._url = connections, method, url
        self._lock = threading.Lock()
        self._held: list[str] = []  # The secrets that must not be forgotten while the exchange lasts.
        self._connection = ""
        self._is_oauth = self._expects_message = self._ended = self._ends_in_a_message = False
        self._status: int | None = None
        self._headers: dict[str, str] = {}  # Those of the response, with names in lower case.
        self._body: Body | None = None
        self._events: Events | None = None
        self._received = 0

    def request(self, headers: Headers, body: bytes) -> None:
        with _observing(self._tracer, self._lock):
            named = _lower_case(headers)
            self._hold([*credentials.in_headers(_pairs(headers)), *credentials.in_url(self._url)])
            content = Body(named)
            content.add(body)
            payload = Payload(*content.take())
            self._is_oauth = _is_oauth(self._url, named, payload)
            if self._is_oauth:
                self._tracer = self._tracer.labelled(oauth=True)
            else:
                self._place(named, payload)
            self._tracer.http("send", self._method, self._url, _shown(headers))
            is_message = self._method == "POST" and not self._is_oauth
            if content.failure:
                self._tracer.note(f"the request's body is not recorded: {content.failure}")
            elif is_message:
                payload.record_as_message(self._tracer, "send", "client", "a body")
            elif payload.data:
                self._record_body("send", named, payload)

    def response(self, status: int, headers: Headers) -> None:
        with _observing(self._tracer, self._lock):
            self._status, self._headers = status, _lower_case(headers)
            self._hold(credentials.in_headers(_pairs(headers)))
            if self._connection and "mcp-session-id" in self._headers:
                name = f"session {self._headers['mcp-session-id']}"
                self._connections.label(name, default=self._connection, replace=True)
            self._tracer.http("receive", self._method, self._url, _shown(headers), status=status)
            self._body = Body(self._headers)
            if status < 300 and content_type_of(self._headers) == "text/event-stream":
                self._events = Events()
            elif self._headers.get("content-length") == "0":
                self._body = None  # It has arrived whole.

    def data(self, chunk: bytes) -> None:
        """A piece of the response's body, without the framing of Transfer-Encoding."""
        with _observing(self._tracer, self._lock):
            if self._body is None:
                return
            if self._events is not None:
                for piece in self._body.decode(chunk):
                    for event in self._events.feed(piece):
                        self._record_event(event)
                return
            self._body.add(chunk)
            self._received += len(chunk)
            # The client has all that it needs now, and its next request may come before `end` does.
            if str(self._received) == self._headers.get("content-length"):
                self._finish_body(complete=True)

    def end(self, by: str, complete: bool, text: str = "") -> None:
        """The "client" or the "server" has ended the exchange. Only the first call counts."""
        with _observing(self._tracer, self._lock):
            if self._ended:
                return
            self._ended = True
            try:
                arrived_whole = self._status is not None and self._body is None
                self._finish_body(complete)
                if self._events is not None or not (complete or arrived_whole):
                    text = text or self._ending(by, complete)
                    unfinished = {"unfinished": True} if complete and self._ends_in_a_message else {}
                    self._tracer.record("end", by=by, complete=complete, text=text, **unfinished)
            finally:
                self._tracer.secrets.release(self._held)

    def _place(self, headers: dict[str, str], payload: Payload) -> None:
        """Find the connection that the request belongs to, and whether its response has to be a message."""
        stream = self._connections.label(_endpoint_name(self._url)) if self._method == "POST" else ""
        has_request = any("method" in each and "id" in each for each in payload.objects)
        self._expects_message = has_request and not stream
        initializes = any(each.get("method") == "initialize" for each in payload.objects)
        # Only the first event will prove it, but a GET of Streamable HTTP nearly always has one of these headers.
        opens_http_sse = (
            self._method == "GET"
            and "text/event-stream" in headers.get("accept", "")
            and not headers.keys() & {"mcp-protocol-version", "last-event-id"}
        )
        if stream:
            self._join(stream)
        elif "mcp-session-id" in headers:
            self._join(self._connections.label(f"session {headers['mcp-session-id']}", default=new_label()))
        elif initializes or opens_http_sse:
            self._join(new_label())

    def _join(self, connection: str) -> None:
        self._connection = connection
        self._tracer = self._tracer.labelled(connection=connection)

    def _hold(self, secrets: Iterable[str]) -> None:
        for secret in secrets:
            self._held += self._tracer.secrets.hold({"secret": secret}, {})

    def _record_event(self, event: sse.ServerSentEvent | Payload) -> None:
        if isinstance(event, Payload):
            event.record_as_message(self._tracer, "receive", "server", "an event")
            return
        if event.type == "endpoint":
            self._adopt_endpoint(event.data[:PIECE].decode(errors="replace"))
        if evidence.record_event(self._tracer, event, LIMITS):
            self._record_event(Payload(event.data))

    def _adopt_endpoint(self, reference: str) -> None:
        try:
            url = urljoin(self._url, reference.strip())
        except ValueError:
            return
        self._join(self._connection or new_label())
        self._connections.label(_endpoint_name(url), default=self._connection, replace=True)
        self._tracer.secrets.release(self._held[_HELD_AT_MOST:])  # A server may announce any number of endpoints.
        del self._held[_HELD_AT_MOST:]
        self._hold(credentials.in_endpoint(url))

    def _finish_body(self, complete: bool) -> None:
        body, self._body = self._body, None
        if body is None:
            return
        payload = Payload(*body.take()) if self._events is None else self._events.unfinished()
        # A 202 or an error may have any body, such as "Accepted" or a web page.
        must_be_message = self._expects_message and complete and self._status == 200 and self._events is None
        if body.failure:
            self._tracer.note(f"the response's body is not recorded: {body.failure}")
        elif payload.data:
            if self._events is not None:
                self._ends_in_a_message = payload.is_json_rpc
                self._tracer.note("the stream ended before the empty line that ends an event")
            if must_be_message or (payload.is_json_rpc and not self._is_oauth):
                payload.record_as_message(self._tracer, "receive", "server", "a body")
            else:
                self._record_body("receive", self._headers, payload)

    def _record_body(self, direction: str, headers: dict[str, str], payload: Payload) -> None:
        data: Any
        if not payload.problems:
            data = payload.values[0]
        elif content_type_of(headers) == _FORM:
            data = dict(parse_qsl(payload.data[:PIECE].decode(errors="replace"), keep_blank_values=True))
        else:
            data = self._tracer.secrets.start_of(payload.data)
        if self._is_oauth:
            self._hold(credentials.in_oauth(data, is_request=direction == "send"))
        self._tracer.record("body", direction=direction, data=data)

    def _ending(self, by: str, complete: bool) -> str:
        if complete:
            return f"the {by} ended the stream"
        if self._status is None:
            return f"the {by} hung up before any response"
        return f"the {by} hung up " + ("in the middle of the response" if self._events is None else "on the stream")


def _is_oauth(url: str, headers: dict[str, str], payload: Payload) -> bool:
    """Whether a request is a step of a login: discovery, registration, authorization, or a form such as for a token."""
    if payload.is_json_rpc:
        return False
    # curl labels any body as a form, even one that was meant as JSON.
    is_form = content_type_of(headers) == _FORM and re.match(rb"[\w.%-]+=", payload.data)
    has_oauth_member = any(each.keys() & {"redirect_uris", "grant_types", "grant_type"} for each in payload.objects)
    return bool(is_form or has_oauth_member or re.search(r"/\.well-known/(oauth|openid)-|[?&]response_type=", url))


def _endpoint_name(url: str) -> str:
    parts = urlsplit(url)
    return unquote(f"endpoint {parts.path}?{parts.query}")


def _pairs(headers: Headers) -> Iterable[tuple[str, str]]:
    return headers if isinstance(headers, list) else headers.items()


def _shown(headers: Headers) -> dict[str, str]:
    """The headers as a record has them. Those with the same name are joined, under its first spelling."""
    spellings: dict[str, str] = {}
    values: dict[str, list[str]] = {}
    for name, value in _pairs(headers):
        is_url = name.lower() in ("location", "referer")
        values.setdefault(spellings.setdefault(name.lower(), name), []).append(mask_url(value) if is_url else value)
    return {name: ", ".join(each) for name, each in values.items()}


def _lower_case(headers: Headers) -> dict[str, str]:
    return {name.lower(): value.strip() for name, value in _shown(headers).items()}
