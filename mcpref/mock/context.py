"""One incoming message and all that is sent because of it.

Everything that the mock says passes through `Context.send`. Nothing is sent for a request once it is finished.

The server and the transports are built on this module, so it names what it needs of them as Protocols.
"""

from __future__ import annotations

import contextlib
import itertools
import json
import threading
from collections.abc import Iterator, Sequence
from typing import Any, Callable, Protocol

from .hooks import Hooks
from .journal import Journal
from .revisions import META, MODERN, Json

PARSE_ERROR, INVALID_REQUEST, METHOD_NOT_FOUND, INVALID_PARAMS, INTERNAL_ERROR = -32700, -32600, -32601, -32602, -32603
HEADER_MISMATCH, MISSING_CAPABILITY, UNSUPPORTED_VERSION = -32020, -32021, -32022


class RpcError(Exception):
    """Answer with this error. `status` is for Streamable HTTP."""

    def __init__(self, code: int, message: str, data: Any = None, *, status: int = 200) -> None:
        super().__init__(message)
        self.error: Json = {"code": code, "message": message, **({} if data is None else {"data": data})}
        self.status = status


class Silence(Exception):
    """Send no reply now. The request stays open until it is cancelled."""


class Signal(threading.Event):
    """An event that also calls back, so that one wait can end for several reasons."""

    def __init__(self) -> None:
        super().__init__()
        self._callbacks: list[Callable[[], object]] = []

    def then(self, callback: Callable[[], object]) -> None:
        self._callbacks.append(callback)
        if self.is_set():
            self.set()

    def set(self) -> None:
        super().set()
        while True:
            try:
                callback = self._callbacks.pop()
            except IndexError:
                return
            callback()


class Channel(Protocol):
    """Where messages go: stdout, an HTTP response, or a batch."""

    def put(self, ctx: Context, message: Any) -> None: ...

    def done(self) -> None:
        """The request that this channel was given to is finished."""


class Session:
    """What is remembered of one client. In the modern era only its open requests are."""

    def __init__(self, channel: Channel) -> None:
        self.channel = channel  # for what belongs to no request
        self.revision: str | None = None
        self.capabilities: Json = {}
        self.log_level = "debug"
        self.subscriptions: set[str] = set()
        self.open: dict[str, Context] = {}  # by `key` of the id
        self.asked: dict[str, Callable[[Json], None]] = {}  # who waits for the client's reply to which request
        self.ids = itertools.count(1)


class HttpRequest(Protocol):
    """The HTTP request that carried a message. `web.Request` is one."""

    origin: str
    headers: dict[str, str]


class Listed(Protocol):
    """An entry of one of the server's lists, such as a `call.Tool`."""

    name: str

    @property
    def listing(self) -> Json: ...


class Host(Protocol):
    """What methods, tools and faults may use of the server that took their message. `server.Server` is one."""

    transport: str
    revisions: tuple[str, ...]
    page_size: int
    serves_tasks: bool
    info: Json
    hooks: Hooks
    journal: Journal
    state: Json
    serial: itertools.count[int]
    lock: threading.Lock
    sessions: set[Session]
    listeners: set[Context]
    subscribing: threading.RLock
    closing: Signal

    @property
    def tools(self) -> Sequence[Listed]: ...
    def added_methods(self, revision: str) -> dict[str, Callable[[Context], Json]]: ...
    def added_extensions(self, revision: str) -> Json: ...
    def guards(self, guard: str) -> bool: ...
    def once(self, mark: str) -> bool: ...
    def revision_of(self, ctx: Context) -> str: ...
    def result_for(self, ctx: Context) -> Json: ...
    def settle(self, ctx: Context, work: Callable[[], Json]) -> None: ...
    def broadcast(self, method: str, params: Json | None = None) -> None: ...
    def encode(self, ctx: Context, message: Any) -> bytes: ...
    def pieces(self, ctx: Context, frame: bytes) -> Iterator[bytes]: ...
    def spawn(self, name: str, work: Callable[[], object]) -> None: ...


def key(request_id: object) -> str:
    """Ids of any JSON type as dictionary keys that keep 1, "1" and true apart."""
    return repr(request_id)


def mapping(value: object) -> Json:
    return value if isinstance(value, dict) else {}


class Context:
    def __init__(
        self, server: Host, session: Session, channel: Channel, message: Any, http: HttpRequest | None = None
    ) -> None:
        self.server, self.session, self.channel, self.message, self.http = server, session, channel, message, http
        self.status = 200
        self.finished = Signal()
        self.revision = server.revision_of(self)

    @property
    def id(self) -> Any:
        return mapping(self.message).get("id")

    @property
    def method(self) -> str:
        method = mapping(self.message).get("method")
        return method if isinstance(method, str) else ""

    @property
    def params(self) -> Json:
        return mapping(mapping(self.message).get("params"))

    @property
    def meta(self) -> Json:
        return mapping(self.params.get("_meta"))

    @property
    def is_request(self) -> bool:
        return bool(self.method) and "id" in self.message

    @property
    def modern(self) -> bool:
        return self.revision in MODERN

    @property
    def capabilities(self) -> Json:
        return mapping(self.meta.get(META + "clientCapabilities")) if self.modern else self.session.capabilities

    def require(self, guard: str, holds: object, code: int, message: str, data: Any = None, status: int = 200) -> None:
        if not holds and self.server.guards(guard):
            raise RpcError(code, message, data, status=status)

    def wait(self, seconds: float | None = None) -> None:
        """Sleep, unless or until the request is cancelled."""
        if self.finished.wait(seconds):
            raise Silence

    def notify(self, method: str, params: Json | None = None) -> None:
        self.send({"jsonrpc": "2.0", "method": method, **({"params": params} if params else {})})

    def reply(self, result: Json) -> None:
        if self.modern:
            meta = {META + "serverInfo": self.server.info, **mapping(result.get("_meta"))}
            result = {"resultType": "complete", **result, "_meta": meta}
        self.send({"jsonrpc": "2.0", "id": self.id, "result": result})
        self.finish()

    def fail(self, error: RpcError) -> None:
        self.status = error.status
        self.send(self.error_reply(error))
        self.finish()

    def error_reply(self, error: RpcError) -> Json:
        if type(self.id) in (str, int):
            return {"jsonrpc": "2.0", "id": self.id, "error": error.error}
        # JSON-RPC gives an unreadable id as null; since 2025-11-25 MCP leaves it out.
        return {"jsonrpc": "2.0", **({"id": None} if self.revision < "2025-11-25" else {}), "error": error.error}

    def send(self, message: Json) -> None:
        if self.finished.is_set():
            return
        for each in self._spoil(message) if self.server.hooks else [message]:
            self.channel.put(self, each)

    def _spoil(self, message: Json) -> list[Any]:
        message = json.loads(json.dumps(message))  # hooks edit in place, and parts of a message are shared
        hooks = self.server.hooks
        for part in ("result", "error"):
            if part in message and message[part].get("resultType") != "input_required":
                for hook in hooks.at(part, self.method):
                    hook(self, message[part])
        messages = [message]
        for hook in hooks.at("outgoing", message.get("method", self.method)):
            outcomes = [(each, hook(self, each)) for each in messages]
            messages = [out for each, instead in outcomes for out in ([each] if instead is None else instead)]
        return messages

    def cancel(self) -> None:
        if not self.finished.is_set() and self.server.guards("cancellation"):
            self.server.journal.add("cancelled", self.message)
            self.finish()

    def finish(self) -> None:
        if self.is_request and self.session.open.get(key(self.id)) is self:
            with contextlib.suppress(KeyError):  # a reply and a cancellation may finish it at once
                del self.session.open[key(self.id)]
        self.finished.set()
