"""The links over HTTP: Streamable HTTP, and the older HTTP+SSE. Only the target's origin is ever contacted."""

from __future__ import annotations

import re
import threading
from collections.abc import Callable
from functools import partial
from typing import Any
from urllib.parse import urljoin

from ..errors import AuthRequired, Error, ProtocolError, TransportError
from ..masking import mask_headers, mask_url
from ..system.deadline import Deadline
from ..system.http import Exchange, HttpPool, same_origin
from ..wire import sse
from .links import LIMITS, Headers, Link, Target
from .turn import Turn, brief


class HttpLink(Link):
    """Streamable HTTP. An anonymous link leaves out the login, and each header that looks like a credential."""

    def __init__(self, target: Target, *, anonymous: bool = False) -> None:
        super().__init__(target)
        headers, web = target.headers, target.web
        if anonymous:
            headers = {name: value for name, value in mask_headers(headers).items() if value == headers[name]}
            web = {**web, "auth": lambda request: request}
        self._options = {"headers": headers, **web}
        self.web = self._new_web()
        self._webs = [self.web]
        self._exchanges: list[tuple[Turn, Exchange, threading.Thread]] = []

    def _new_web(self) -> HttpPool:
        pool = HttpPool(str(self.target.address), tracer=self.tracer, limit=LIMITS.message_size, **self._options)
        if auth := pool.auth:

            def authorize(request: Any) -> Any:
                request.reopens_session = False
                return auth(request)

            pool.auth = authorize
        return pool

    def fetch(self, verb: str, during: str, headers: Headers, url: str | None = None) -> Turn:
        """Start a turn that has no body."""
        turn = self._begin(None, during)
        self._start(turn, verb, url or self.web.url, headers, None)
        return turn

    def resume(self, turn: Turn, headers: Headers) -> None:
        """Go on with a turn whose stream was closed early."""
        turn.ended = False
        self._start(turn, "GET", self.web.url, headers, None)

    def hang_up(self, turn: Turn) -> None:
        for each, exchange, _ in self._exchanges:
            if each is turn:
                exchange.abort()

    def close(self) -> None:
        for _, exchange, _ in self._exchanges:
            exchange.abort()
        deadline = Deadline(self.target.timeout)
        for _, _, thread in self._exchanges:
            thread.join(deadline.left())
        for web in self._webs:
            web.close()
        super().close()

    def _write(self, turn: Turn, data: bytes, headers: Headers) -> None:
        usual = {"Content-Type": "application/json", "Accept": "application/json, text/event-stream"}
        self._start(turn, "POST", self.web.url, {**usual, **headers}, data)

    def _start(self, turn: Turn, verb: str, url: str, headers: Headers, body: bytes | None) -> None:
        if not turn.request_line:
            turn.request_line = f"{verb} {mask_url(url)}"
            turn.request_headers = {name: value for name, value in headers.items() if value is not None}
        web = self.web
        if turn.method == "tools/call":  # it is never sent twice, so it must not meet an idle connection as that closes
            self._webs.append(web := self._new_web())
        exchange = Exchange(web)
        args = (turn, exchange, verb, url, headers, body)
        thread = threading.Thread(target=self._exchange, args=args, name="mcpref-check", daemon=True)
        self._exchanges.append((turn, exchange, thread))
        thread.start()

    def _exchange(self, turn: Turn, exchange: Exchange, verb: str, url: str, headers: Headers, body: Any) -> None:
        trouble = ""
        try:
            self._open(turn, exchange, partial(exchange.open, verb, url, headers, body, timeout=self.target.timeout))
            if exchange.status == 200 and exchange.content_type == "text/event-stream":
                self._queue(0, self._take_head, turn, exchange, b"")
                parser = sse.Parser(LIMITS.message_size)
                for chunk in exchange.chunks():
                    for event in parser.feed(chunk):
                        self._queue(len(event.data), self._take_event, turn, event)
            else:
                content = exchange.read()
                self._queue(len(content), self._take_head, turn, exchange, content)
        except AuthRequired as error:  # the login has taken the response, and could do nothing about it
            trouble = error.cause
            exchange.status, exchange.headers = error.status or 401, {"WWW-Authenticate": error.challenge or ""}
            self._inbox.put(partial(self._take_refusal, turn, exchange, trouble))
        except Error as error:
            trouble = "" if exchange.aborted.is_set() else error.cause
            self._inbox.put(partial(setattr, turn, "too_much", isinstance(error, ProtocolError)))
        finally:
            exchange.close()
            self._inbox.put(partial(self._take_end, turn, trouble))

    def _open(self, turn: Turn, exchange: Exchange, send: Callable[[], None]) -> None:
        """Send a second time where a lawful server may need it: it limits rates, or closed an idle connection."""
        try:
            send()
        except TransportError as error:
            if not error.maybe_sent or turn.method == "tools/call" or exchange.aborted.is_set():
                raise
            pause = 0
        else:
            asked = exchange.headers.get("Retry-After", "").strip()
            pause = int(asked) if re.fullmatch("[0-9]{1,9}", asked) else 1
            if exchange.status != 429 or pause > self.target.timeout / 2:
                return
        exchange.close()
        exchange.aborted.wait(pause)
        send()

    def _take_head(self, turn: Turn, exchange: Exchange, body: bytes) -> None:
        if turn.status:  # resumed: the turn keeps its first head
            return
        turn.status, turn.headers, turn.content_type = exchange.status, exchange.headers, exchange.content_type
        turn.body = body
        self._take_body(turn)

    def _take_refusal(self, turn: Turn, exchange: Exchange, trouble: str) -> None:
        turn.trouble = trouble
        self._take_head(turn, exchange, b"")

    def _take_body(self, turn: Turn) -> None:
        if turn.id is not None or (turn.sent is not None and b'"jsonrpc"' in turn.body):
            self._take(turn.body, turn)

    def _take_event(self, turn: Turn, event: sse.ServerSentEvent) -> None:
        self._note_event(turn, event)
        if event.type == "message":
            self._take(event.data, turn)

    def _note_event(self, turn: Turn, event: sse.ServerSentEvent) -> None:
        turn.events.append(event)
        fields = {"id": event.id, "retry": event.retry}
        self.tracer.record(
            "sse", event=event.type, **{key: value for key, value in fields.items() if value is not None}
        )

    def _take_end(self, turn: Turn, trouble: str) -> None:
        turn.ended, turn.trouble = True, turn.trouble or trouble


class SseLink(HttpLink):
    """HTTP+SSE: messages are posted to the endpoint that the stream names, and all answers come on the stream."""

    endpoint = ""

    def open(self, during: str, headers: Headers | None = None) -> Turn:
        stream = self.stream = self.fetch("GET", during, {"Accept": "text/event-stream", **(headers or {})})
        self.wait(lambda: self.endpoint or stream.ended, self.target.timeout)
        if not self.endpoint:
            self._lose(f"the stream gave no endpoint event ({stream.summary})")
        return stream

    def _write(self, turn: Turn, data: bytes, headers: Headers) -> None:
        if not self.lost:
            self._start(turn, "POST", self.endpoint, {"Content-Type": "application/json", **headers}, data)

    def _take_body(self, turn: Turn) -> None:
        """The body of a POST's response means nothing here."""

    def _take_event(self, turn: Turn, event: sse.ServerSentEvent) -> None:
        self._note_event(turn, event)
        if event.type == "endpoint" and not self.endpoint:
            text = event.data.decode("utf-8", "replace").strip()
            try:
                url = self.web.requests.utils.requote_uri(urljoin(self.web.url, text))
            except ValueError:
                url = ""
            if same_origin(self.web.url, url):
                self.endpoint = url
            else:
                self._lose(f"the endpoint {brief(mask_url(text))} is on another origin, which is never contacted")
        elif event.type == "message" or b'"jsonrpc"' in event.data:
            self._take(event.data)

    def _take_end(self, turn: Turn, trouble: str) -> None:
        if turn is self.stream and self.endpoint:
            self._lose(trouble or "the server closed the stream")
        if turn is self.stream or trouble or turn.status >= 300:
            super()._take_end(turn, trouble)
