"""The server as a check sees it: one revision, and one connection at a time.

- A connection is made when one is needed, and dropped once it has crashed or hung. Two copies of a stdio server never
  run together, since many hold a lock or a port.
- Silence is proved by the answer to a later request (a fence), not by a pause.
- A request that went unanswered is not made again, so that one hang is one finding.
"""

from __future__ import annotations

import itertools
import json
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, NoReturn

from ..errors import TransportError
from ..system.deadline import Deadline
from ..version import __version__
from ..wire import jsonrpc
from ..wire.headers import standard_headers
from ..wire.jsonrpc import Message, member
from ..wire.revisions import CLIENT_CAPABILITIES, CLIENT_INFO, PROTOCOL_VERSION
from .http_links import HttpLink, SseLink
from .links import Headers, Link, StdioLink, Target
from .rules import MODERN, Lost, Skipped, skip
from .turn import Heard, Turn, dig

if TYPE_CHECKING:
    from .survey import Survey
    from .tour import Tour

CLIENT = {"name": "mcpref-check", "version": __version__}
CAPABILITY_FOR = {"elicitation/create": "elicitation", "sampling/createMessage": "sampling", "roots/list": "roots"}
MAX_TURNS = 1000  # on one connection, after which a flood of requests goes unanswered
STRIKES = 3  # hangs in a row, after which the server is given up


class Probe:
    survey: Survey
    tour: Tour

    def __init__(self, target: Target, transport: str, revision: str) -> None:
        self.target, self.transport, self.revision = target, transport, revision
        self.modern = revision >= MODERN
        self.http = transport == "streamable_http"
        self.during = ""
        self.links: list[Link] = []
        self.opening: Turn | None = None  # the first `initialize` or `server/discover`
        self.answers: Mapping[str, Message] = {}  # to the server's questions, by method; they are our capabilities
        self.gone = ""  # why there is no point in going on
        self._link: Link | None = None
        self._ids = itertools.count(1)
        self._hung: dict[str, str] = {}  # for each request, the check in which it hung at its first try
        self._strikes = 0

    # Connections

    @property
    def link(self) -> Link:
        """The connection in use, or else a new one that has been opened."""
        if self._link is None:
            if self.gone:
                skip(self.gone)
            try:
                self._open()
            except Lost:
                self.gone = f"the server could not be opened again; see {self.during or 'connect'}"
                raise
        assert self._link
        return self._link

    @property
    def connected(self) -> bool:
        return self._link is not None

    @property
    def web(self) -> HttpLink:
        link = self.link
        assert isinstance(link, HttpLink)
        return link

    def connect(self, *, anonymous: bool = False, headers: Headers | None = None, stream: bool = True) -> Link:
        """Change to a new connection on which nothing has been said.

        `headers` go with the GET of HTTP+SSE. Without that `stream`, the connection is only good for `fetch`.
        """
        self.disconnect()
        link: Link
        if self.transport != "stdio":
            link = (HttpLink if self.http or not stream else SseLink)(self.target, anonymous=anonymous)
        else:
            try:
                link = StdioLink(self.target)
            except TransportError as error:
                raise Lost(error.cause) from None
        link.capabilities = {CAPABILITY_FOR[method]: {} for method in self.answers}
        link.on_request = self._answer
        self.links.append(link)
        self._link = link
        if isinstance(link, SseLink):
            link.open(self.during, headers)
        return link

    def disconnect(self) -> None:
        link = self._link
        try:
            if isinstance(link, HttpLink) and link.session and not self.modern:
                turn = link.fetch("DELETE", self.during, self.headers())
                link.wait(lambda: turn.ended, 2 * self.target.grace)
        finally:
            self._link = None
            if link:
                link.close()

    def greet(self, headers: Headers | None = None, seconds: float | None = None, version: str | None = None) -> Turn:
        """Send the opening request on a new connection, and wait for what may come of it."""
        link = self.link
        params = {"protocolVersion": version or self.revision, "capabilities": link.capabilities, "clientInfo": CLIENT}
        message = self.message("server/discover") if self.modern else self.message("initialize", params)
        turn = self.wait(self.send(message, headers), seconds or self.target.startup_timeout)
        if self.http and not self.modern:
            link.session = turn.headers.get("Mcp-Session-Id")
        return turn

    def _open(self) -> None:
        during, self.during = self.during, ""
        try:
            self.connect()
            turn = self.greet()
            self.opening = self.opening or turn
            if not (turn.answered if self.modern else turn.result is not None):
                self.disconnect()
                raise Lost(f"{turn.method}: {turn.summary}", turn)
            if not self.modern:
                self.notify("notifications/initialized")
        finally:
            self.during = during

    def _answer(self, request: Message) -> None:
        method = member(request, "method", str) or ""
        result = {} if method == "ping" else self.answers.get(method)
        refusal = jsonrpc.error_response(request["id"], jsonrpc.METHOD_NOT_FOUND, "Method not found")
        if self._link and (not self.modern or not self.http) and len(self._link.turns) < MAX_TURNS:
            self.send(refusal if result is None else jsonrpc.response(request["id"], result))

    # Saying things

    def message(self, method: str, params: Message | None = None, meta: Mapping[str, Any] | None = None) -> Message:
        """A request with a new id. In `meta`, None leaves a usual key out."""
        usual = {PROTOCOL_VERSION: self.revision, CLIENT_INFO: CLIENT, CLIENT_CAPABILITIES: self.link.capabilities}
        keys = {**(usual if self.modern else {}), **(meta or {})}
        if keys:
            params = {**(params or {}), "_meta": {key: value for key, value in keys.items() if value is not None}}
        return jsonrpc.request(next(self._ids), method, params)

    def headers(self, message: Any = None) -> dict[str, str | None]:
        """The HTTP headers that a correct client sends with this message."""
        method = member(message, "method", str) or ""
        if not self.http or method == "initialize":
            return {}
        if self.modern:
            version = dig(message, "params", "_meta", PROTOCOL_VERSION) or self.revision
            return {**standard_headers(version, method or "server/discover", member(message, "params", dict) or {})}
        version = self.revision if self.revision >= "2025-06-18" else None
        return {"Mcp-Session-Id": self.link.session, "MCP-Protocol-Version": version}

    def send(self, message: Any, headers: Headers | None = None) -> Turn:
        """Send a message, a batch or bytes, without waiting."""
        return self.link.send(message, self.during, {**self.headers(message), **(headers or {})})

    def notify(self, method: str, params: Any = None) -> Turn:
        turn = self.send(jsonrpc.notification(method, params))
        if self.transport != "stdio":  # or the next POST could overtake it
            turn.link.wait(lambda: turn.status or turn.ended, self.target.timeout)
        return turn

    def wait(self, turn: Turn, seconds: float | None = None) -> Turn:
        """Wait for the reply. If none comes, the turn's `trouble` says why."""
        link, deadline = turn.link, Deadline(seconds or self.target.timeout)
        while link.wait(lambda: turn.reply is not None or turn.ended, deadline.left()) and not turn.answered:
            turn.closed_early = turn.streamed and not turn.too_much
            if not self._resume(turn, deadline):
                break
        if not turn.answered:
            silence = "the response ended without a reply" if turn.ended else f"no answer in {deadline.seconds:.3g} s"
            turn.trouble = turn.trouble or link.lost or silence
        return turn

    def _resume(self, turn: Turn, deadline: Deadline) -> bool:
        """A legacy server may close a stream early, and leave it to the client to come back for the rest."""
        last = next((event.id for event in reversed(turn.events) if event.id), None)
        pause = max(0.05, next((event.retry for event in reversed(turn.events) if event.retry), 0) / 1000)
        if not (self.http and last and last.isascii()) or self.modern or pause >= deadline.left():
            return False
        time.sleep(pause)
        self.web.resume(turn, {**self.headers(), "Accept": "text/event-stream", "Last-Event-ID": last})
        return True

    def request(self, message: Message, headers: Headers | None = None) -> Turn:
        """Send a request and wait. A server may end a session at any time; then it is sent again in a new one."""
        turn = self.wait(self.send(message, headers))
        if turn.status == 404 and turn.link.session and not headers and dig(turn.reply, "id") != turn.id:
            self.disconnect()
            turn = self.wait(self.send(message))
        return turn

    def attempt(self, message: Message, headers: Headers | None = None) -> Turn:
        """Make a request. One that is not answered costs the connection."""
        key = json.dumps([message["method"], {**message.get("params", {}), "_meta": None}, headers])
        if self._hung.get(key):
            skip(f"{message['method']} was not answered before; see {self._hung[key]}")
        turn = self.request(message, headers)
        self._strikes = 0 if turn.answered else self._strikes + (not turn.ended and not turn.link.lost)
        self._hung.setdefault(key, "" if turn.answered else self.during or "the error above")
        if not turn.answered:
            self.disconnect()
        if self._strikes >= STRIKES:
            self.gone = f"the server left {STRIKES} requests in a row unanswered"
        return turn

    def ask(
        self,
        method: str,
        params: Message | None = None,
        *,
        meta: Mapping[str, Any] | None = None,
        headers: Headers | None = None,
    ) -> Turn:
        """Make a request and return its answered turn."""
        return answered(self.attempt(self.message(method, params, meta), headers))

    @property
    def harmless(self) -> str:
        """The method that every server has, and that changes nothing."""
        return "server/discover" if self.modern else "ping"

    def fence(self) -> Turn:
        """Return once the server has dealt with what was sent before."""
        return self.ask(self.harmless)

    def venture(self, message: Any, replies: int = 1) -> Turn:
        """Send what a server may well ignore, and do not wait long if it goes on answering other things."""
        turn = self.send(message)
        link = turn.link

        def done() -> bool:
            return turn.ended or sum(jsonrpc.is_response(each.message) for each in turn.heard) >= replies

        if self.http:
            link.wait(done, self.target.timeout)
        elif not link.wait(done, self.target.grace / 10):
            fence = self.send(self.message(self.harmless))
            link.wait(lambda: done() or fence.reply or fence.ended, self.target.timeout)
            link.wait(done, self.target.grace)
            turn.trouble = "no answer, though a later request got one" if fence.reply else ""
        turn.trouble = link.lost or turn.trouble
        return turn

    def fetch(self, verb: str, headers: Headers | None = None, url: str | None = None) -> Turn:
        """Make an HTTP request without a body, and wait for the response's head."""
        link = self.web
        turn = link.fetch(verb, self.during, {**({} if url else self.headers()), **(headers or {})}, url)
        if not link.wait(lambda: turn.status or turn.ended, self.target.timeout) or not turn.status:
            turn.trouble = turn.trouble or f"no response in {self.target.timeout:g} s"
        return turn

    def cancel(self, turn: Turn) -> None:
        if self.modern and self.http:
            turn.link.hang_up(turn)
        else:
            self.notify("notifications/cancelled", {"requestId": turn.id, "reason": "a conformance check"})

    @contextmanager
    def touring(self) -> Iterator[None]:
        """What is said in here is said in every run, and so belongs to no check."""
        during, self.during = self.during, ""
        try:
            yield
        finally:
            self.during = during

    @contextmanager
    def answering(self, answers: Mapping[str, Message]) -> Iterator[None]:
        """In here the checker declares the capabilities that these answers give it, on a connection of its own."""
        if answers:
            self.disconnect()
        self.answers = answers
        try:
            yield
        finally:
            self.answers = {}
            if answers:
                self.disconnect()

    # What is known

    def opened(self) -> Turn:
        return self.opening or (self.link and self.opening) or skip("the server was never opened")

    def declares(self, *path: str) -> bool:
        """Whether the server has this capability. An empty object says yes."""
        value = dig(self.opened().result, "capabilities", *path)
        return value is not None and value is not False

    def needs(self, *path: str) -> None:
        if not self.declares(*path):
            skip(f"the server does not declare {'.'.join(path)}")

    def turns(self, *methods: str) -> list[Turn]:
        """Every turn so far, or those with one of these methods."""
        return [turn for link in self.links for turn in link.turns if not methods or turn.method in methods]

    def heard(self, *methods: str) -> list[Heard]:
        """Every message from the server so far, or those with one of these methods.

        The body of an HTTP refusal counts only if it answers the request by its id; otherwise it may be anything.
        """
        return [
            each
            for link in self.links
            for each in link.heard
            if (not methods or each.method in methods)
            and (each.turn.status < 300 or each.message.get("id") in each.turn.ids)
        ]


def answered(turn: Turn) -> Turn:
    """The turn, if there is something in it to judge."""
    if not turn.answered:
        lose(turn)
    if turn.barred:
        raise barred(turn)
    return turn


def barred(turn: Turn) -> Skipped:
    return Skipped(f"{turn.subject} was turned away: {turn.summary}", turn)


def lose(turn: Turn) -> NoReturn:
    raise Lost(f"{turn.subject}: {turn.summary}", turn, expected="an answer")
