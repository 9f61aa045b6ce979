"""The mock's protocol engine, shared by the transports: decide the revision, admit the message, run its method.

Messages are served in the order of arrival. Only a request that may wait for the client gets a thread of its own.
"""

from __future__ import annotations

import itertools
import json
import threading
import time
from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, Callable

from . import advice, demo, methods
from .admission import admit
from .call import InputRequired, Prompt, Resource, Tool
from .context import (
    INTERNAL_ERROR,
    INVALID_REQUEST,
    PARSE_ERROR,
    Context,
    RpcError,
    Session,
    Signal,
    Silence,
    key,
    mapping,
)
from .hooks import Hooks
from .journal import Journal
from .revisions import LEGACY, META, MODERN, Json
from .task_tools import TASK_TOOLS

if TYPE_CHECKING:
    from .addition import Addition
    from .replay import Player

_MAY_WAIT = ("tools/call", "prompts/get")
_FILTERS = {
    "notifications/tools/list_changed": "toolsListChanged",
    "notifications/prompts/list_changed": "promptsListChanged",
    "notifications/resources/list_changed": "resourcesListChanged",
}


class Unparsed(bytes):
    """What arrived in place of JSON."""


def parse(data: bytes) -> Any:
    try:
        return json.loads(data.decode())
    except (ValueError, RecursionError):
        return Unparsed(data)


class Server:
    def __init__(
        self,
        transport: str,
        hooks: Hooks,
        reply: str,
        page_size: int,
        journal: Journal,
        tools: Iterable[Tool] | None,
        serves_tasks: bool,
        resources: Iterable[Resource] | None,
        prompts: Iterable[Prompt] | None,
        player: Player | None,
        additions: Sequence[Addition],
    ) -> None:
        self.transport, self.hooks, self.page_size, self.journal = transport, hooks, page_size, journal
        self.revisions, self.reply = hooks.revisions, hooks.reply or reply
        self.info = (player and player.info) or demo.INFO
        self._player = player
        self.serves_tasks, self._additions = serves_tasks, additions
        self.set_tools(demo.TOOLS if tools is None else tools)
        self.resources = list(demo.RESOURCES if resources is None else resources)
        self.resources += [resource for each in additions for resource in each.resources]
        self.prompts = list(demo.PROMPTS if prompts is None else prompts)
        # A test's own resource may wait too, as the default ones never do.
        self._may_wait: tuple[str, ...] = _MAY_WAIT if resources is None else (*_MAY_WAIT, "resources/read")
        if player and not hooks:  # A replay never waits, and threads could take its answers out of order.
            self._may_wait = ()
        self.state: Json = {}  # for tools and faults to keep things in
        self.serial = itertools.count(1)
        self.lock = threading.Lock()  # over `state`
        self.sessions: set[Session] = set()  # the initialized ones
        self.listeners: set[Context] = set()  # open subscriptions/listen requests
        self.subscribing = threading.RLock()
        self.closing = Signal()
        self._open: set[Context] = set()
        self._threads: set[threading.Thread] = set()

    def set_tools(self, tools: Iterable[Tool]) -> None:
        own = [*tools, *TASK_TOOLS] if self.serves_tasks else list(tools)
        taken = {tool.name for tool in own}
        added = [tool for each in self._additions for tool in each.tools if tool.name not in taken]
        self.tools = added + own

    def added_methods(self, revision: str) -> dict[str, Callable[[Context], Json]]:
        return {name: method for each in self._additions_in(revision) for name, method in each.methods.items()}

    def added_extensions(self, revision: str) -> Json:
        return {name: settings for each in self._additions_in(revision) for name, settings in each.extensions.items()}

    def _additions_in(self, revision: str) -> list[Addition]:
        return [each for each in self._additions if revision in each.revisions]

    def guards(self, guard: str) -> bool:
        return guard not in self.hooks.off

    def once(self, mark: str) -> bool:
        return self.journal.first_time(mark)

    def life(self, point: str) -> None:
        for hook in self.hooks.at(point):
            hook(self)

    def revision_of(self, ctx: Context) -> str:
        """With both eras on offer, a message is modern unless it opens a legacy session or belongs to one."""
        legacy = [each for each in self.revisions if each in LEGACY]
        if not legacy:
            return self.revisions[-1]
        if self.revisions[-1] in MODERN:
            headers = ctx.http.headers if ctx.http else {}
            header = headers.get("mcp-protocol-version")
            says_modern = META + "protocolVersion" in ctx.meta or ctx.method == "server/discover"
            in_session = ctx.session.revision or "mcp-session-id" in headers
            if says_modern or (header in MODERN and ctx.method != "initialize"):
                return self.revisions[-1]
            if not (in_session or header in LEGACY or ctx.method in ("initialize", "ping")):
                return self.revisions[-1]
        return ctx.session.revision or legacy[-1]

    def take(self, ctx: Context) -> None:
        """Start on whatever a transport has read."""
        message = ctx.message
        ctx.finished.then(ctx.channel.done)
        if isinstance(message, Unparsed):
            return ctx.fail(RpcError(PARSE_ERROR, f"Parse error: {advice.not_json(ctx, message)}", status=400))
        if isinstance(message, list) and message and ctx.revision == "2025-03-26":
            batch = _Batch(ctx)
            for each in message:
                self.take(Context(self, ctx.session, batch, [] if isinstance(each, list) else each, ctx.http))
            return None
        self.journal.add("received", message)
        if not ctx.method:
            if not mapping(message).keys() & {"result", "error"}:
                return ctx.fail(RpcError(INVALID_REQUEST, f"Invalid Request: {advice.not_a_message(ctx)}", status=400))
            ctx.session.asked.pop(key(ctx.id), lambda reply: None)(mapping(message))
            return ctx.finish()
        if ctx.is_request:
            ctx.session.open[key(ctx.id)] = ctx
            self._open.add(ctx)
            ctx.finished.then(lambda: self._open.discard(ctx))
            if self.closing.is_set():
                return ctx.finish()
        if ctx.method in self._may_wait:
            return self.spawn("call", lambda: self._serve(ctx))
        return self._serve(ctx)

    def _serve(self, ctx: Context) -> None:
        def work() -> Json:
            results = (hook(ctx) for hook in self.hooks.at("incoming", ctx.method))
            result: Json | None = next((each for each in results if each is not None), None)
            return self.result_for(ctx) if result is None else result

        self.settle(ctx, work)

    def settle(self, ctx: Context, work: Callable[[], Json]) -> None:
        """Answer with what `work` returns or raises."""
        try:
            result = work()
            if ctx.is_request:
                ctx.reply(result)
        except InputRequired as asking:
            ctx.reply(asking.result)
        except Silence:
            pass
        except Exception as error:
            failure = error if isinstance(error, RpcError) else RpcError(INTERNAL_ERROR, f"Internal error: {error!r}")
            if ctx.is_request:
                ctx.fail(failure)
        if not ctx.is_request:
            ctx.finish()

    def result_for(self, ctx: Context) -> Json:
        """What the clean mock answers."""
        if not ctx.is_request:
            methods.notified(ctx)
            return {}
        admit(ctx)
        return self._player.result_for(ctx) if self._player else methods.run(ctx)

    def broadcast(self, method: str, params: Json | None = None) -> None:
        """Tell every client that wants to know."""
        uri = mapping(params).get("uri") if method == "notifications/resources/updated" else None
        everyone = not self.guards("subscription-filter")
        for session in list(self.sessions):
            if everyone or uri is None or uri in session.subscriptions:
                Context(self, session, session.channel, {}).notify(method, params)
        with self.subscribing:
            listeners = list(self.listeners)
        for ctx in listeners:
            wanted = ctx.params["notifications"]
            if everyone or wanted.get(_FILTERS.get(method)) or uri in (wanted.get("resourceSubscriptions") or ()):
                ctx.notify(method, {**mapping(params), "_meta": {META + "subscriptionId": ctx.id}})

    def encode(self, ctx: Context, message: Any) -> bytes:
        self.journal.add("sent", message)
        data = json.dumps(message, separators=(",", ":")).encode()
        for hook in self.hooks.at("json", mapping(message).get("method", ctx.method)):
            instead = hook(ctx, data)
            data = data if instead is None else instead
        return data

    def pieces(self, ctx: Context, frame: bytes) -> Iterator[bytes]:
        """A stdio line or SSE event, as the writes that carry it."""

        def through(hook: Callable[..., Any], pieces: Iterator[bytes]) -> Iterator[bytes]:
            for piece in pieces:
                out = hook(ctx, piece)
                yield from [piece] if out is None else [out] if isinstance(out, bytes) else out

        pieces = iter([frame])
        for hook in self.hooks.at("frame", ctx.method):
            pieces = through(hook, pieces)
        return pieces

    def end_session(self, session: Session) -> None:
        self.sessions.discard(session)
        for ctx in list(session.open.values()):
            ctx.finish()

    def end_listeners(self) -> None:
        for ctx in list(self.listeners):
            meta = {"_meta": {META + "subscriptionId": ctx.id}}
            # One page of the specification demands the notification, and another recommends the result.
            ctx.notify("notifications/cancelled", {"requestId": ctx.id, "reason": "The subscription ended", **meta})
            ctx.reply(meta)

    def spawn(self, name: str, work: Callable[[], object]) -> None:
        def run() -> None:
            try:
                work()
            finally:
                self._threads.discard(thread)

        thread = threading.Thread(target=run, name=f"mcpref-mock-{name}", daemon=True)
        self._threads.add(thread)
        thread.start()

    def join(self, seconds: float) -> None:
        end = time.monotonic() + seconds
        for thread in list(self._threads):
            if thread.ident is not None and thread is not threading.current_thread():
                thread.join(max(0, end - time.monotonic()))

    def close(self) -> None:
        self.closing.set()
        self.end_listeners()
        for ctx in list(self._open):
            ctx.finish()


class _Batch:
    """Gathers the replies to a batch into one array. Other messages pass."""

    def __init__(self, whole: Context) -> None:
        self._whole, self._left = whole, len(whole.message)
        self._replies: list[Any] = []
        self._lock = threading.Lock()

    def put(self, ctx: Context, message: Any) -> None:
        if "method" in mapping(message):
            self._whole.channel.put(ctx, message)
        else:
            self._replies.append(message)

    def done(self) -> None:
        with self._lock:
            self._left -= 1
            if self._left:
                return
        if self._replies:
            self._whole.channel.put(self._whole, self._replies)
        self._whole.finish()
