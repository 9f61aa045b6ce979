"""`MockServer`: what a test holds.

An HTTP mock runs on threads of the test's own process. A stdio mock is a command, which the client under test starts.
"""

from __future__ import annotations

import os
import sys
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, Callable, Literal, overload

from .call import Prompt, Resource, Tool
from .context import mapping
from .hooks import Hooks
from .journal import Journal
from .observers import HttpObserver, Unobserved
from .revisions import LEGACY, REVISIONS, TRANSPORTS, Json
from .server import Server

if TYPE_CHECKING:
    from .addition import Addition
    from .endpoint import Endpoint
    from .replay import Script
    from .web import Listener, Request

REPLIES = ("json", "sse")
PAGE_SIZE = 10
_MessageKind = Literal["received", "sent", "cancelled"]

# Imports this folder as a package of its own: that works under any name and in a zip, and skips loading the client.
_BOOT = "import sys; sys.path.append(sys.argv.pop(1)); import {0}; sys.exit({0}.main())"


def _choose_revisions(transport: str, revision: str | None, reply: str, script: Script | None) -> tuple[str, ...]:
    """Check these options, and return the revisions that they leave."""
    revisions = LEGACY if transport == "sse" else REVISIONS
    options = {"transport": (transport, TRANSPORTS), "reply": (reply, REPLIES)}
    for name, (value, allowed) in {**options, "revision": (revision or revisions[0], revisions)}.items():
        if value not in allowed:
            raise ValueError(f"{name} must be one of {', '.join(allowed)}, not {value!r}")
    if revision:
        return (revision,)
    # HTTP+SSE cannot carry the modern era, so there a recording that has no other is served in the legacy one.
    return tuple(each for each in revisions if script and each in script.revisions) or revisions


class MockServer:
    """A mock server, as a context manager. Give its `target` to a client.

    `revision` pins one revision; by default it serves all that the transport can carry. `faults` are names from
    `FAULTS`. With `reply="json"`, Streamable HTTP answers in plain JSON unless other messages come before the reply;
    with "sse" it streams every reply. `record=False` keeps nothing of what passes. `tasks=True` adds the tools
    `report` and `draft`, which run as tasks in 2025-11-25 and under the tasks extension of 2026-07-28.
    `fixtures=True` adds those, the other extensions, and what the official conformance suite needs to find listed.

    `replay` is the path of a recording, whose server the mock then stands in for. If it holds several, `replay_server`
    names one.

    Over HTTP only: `tools`, `resources` and `prompts` each replace the default ones, `port` is the loopback port (any
    free one by default), and `oauth` is True or an authorization server to put in front of it.
    """

    def __init__(
        self,
        *,
        transport: str = "stdio",
        revision: str | None = None,
        faults: Iterable[str] = (),
        reply: str = "json",
        page_size: int = PAGE_SIZE,
        record: bool = True,
        tasks: bool = False,
        fixtures: bool = False,
        tools: Iterable[Tool] | None = None,
        port: int = 0,
        oauth: bool | Callable[[Any], Any] = False,
        resources: Iterable[Resource] | None = None,
        prompts: Iterable[Prompt] | None = None,
        replay: str | os.PathLike[str] | None = None,
        replay_server: str | None = None,
    ) -> None:
        self.transport, self.revision = transport, revision
        self._faults = [faults] if isinstance(faults, str) else list(faults)
        has_own_items = any(items is not None for items in (tools, resources, prompts))
        self._script: Script | None = None
        self._replay = None if replay is None else os.path.abspath(replay)
        self._replay_server = replay_server
        if replay is not None:
            from .replay import Script

            if has_own_items or tasks:
                raise ValueError("a replay offers what was recorded, so it takes no tools, resources, prompts or tasks")
            self._script = Script(os.fspath(replay), replay_server)
        elif replay_server is not None:
            raise ValueError("there is no recording to choose a server from; give --replay or replay= too")
        self._revisions = _choose_revisions(transport, revision, reply, self._script)
        self._hooks = Hooks(self._faults, transport, self._revisions)
        self._fixtures = fixtures or self._hooks.fixtures
        if self._script and self._fixtures:
            raise ValueError("a replay offers what was recorded, so it takes no fixtures, and no fault that needs them")
        if page_size < 1:
            raise ValueError("the page size must be at least 1")
        if transport == "stdio" and (has_own_items or port or oauth):
            options = "resources, prompts, tools, port and oauth"
            raise ValueError(f"{options} need an HTTP transport: a stdio mock runs in another process")
        if not 0 <= port <= 65535:
            raise ValueError("the port must be between 0 and 65535")
        self._reply, self._page_size, self._port = reply, page_size, port
        self._tasks = tasks
        self._tools = None if tools is None else list(tools)
        self._resources = None if resources is None else list(resources)
        self._prompts = None if prompts is None else list(prompts)
        if oauth is True:
            from .oauth import AuthorizationServer

            oauth = AuthorizationServer()
        self._gate = oauth or None
        self._journal = Journal(enabled=record)
        self._observer: HttpObserver = Unobserved()
        self._running: tuple[Server, Endpoint, Listener] | None = None

    def __enter__(self) -> MockServer:
        return self.start()

    def __exit__(self, *exception: object) -> None:
        self.stop()

    def start(self) -> MockServer:
        """Start serving. After `stop`, an HTTP mock comes back on the same port, with nothing remembered."""
        if self.transport == "stdio":
            if self._journal.enabled and not self._journal.path:
                import tempfile

                self._journal.move_to(os.path.join(tempfile.mkdtemp(prefix="mcp-mock-"), "journal"))
        elif not self._running:
            from .endpoint import Endpoint
            from .web import Listener

            server = self._new_server()
            server.life("start")
            endpoint = Endpoint(server, self._gate)
            listener = Listener(server, self._port, endpoint.respond, self._observer)
            self._running, self._port = (server, endpoint, listener), listener.port
        return self

    def stop(self) -> None:
        """Close the port and every connection. A stdio mock's processes belong to the client, and are left alone."""
        running, self._running = self._running, None
        if running:
            running[2].close()
        if path := self._journal.path:
            import shutil

            self._journal.move_to(None)
            shutil.rmtree(os.path.dirname(path), ignore_errors=True)

    @property
    def target(self) -> Any:  # With a union, a type checker would refuse `url=mock.target`.
        """The command that starts a stdio mock, as a list, or the URL of an HTTP one."""
        if self.transport != "stdio":
            from .endpoint import PATHS

            if not self._port:
                raise RuntimeError("an HTTP mock has no URL until it is started")
            return f"http://127.0.0.1:{self._port}{PATHS[self.transport]}"
        parent, name = os.path.split(_FOLDER)
        command = [sys.executable, "-I", "-S", "-c", _BOOT.format(name), parent]
        page_size = None if self._page_size == PAGE_SIZE else self._page_size
        options = [("revision", self.revision), ("page-size", page_size), ("journal", self._journal.path)]
        options += [("replay", self._replay), ("replay-server", self._replay_server)]
        options += [("fault", fault) for fault in self._faults]
        if self._tasks:
            command.append("--tasks")
        if self._fixtures:
            command.append("--fixtures")
        return command + [f"--{option}={value}" for option, value in options if value]

    @property
    def received(self) -> list[Json]:
        """The messages that it has received, oldest first."""
        return self._journal.entries("received")

    @property
    def sent(self) -> list[Json]:
        """The messages that it has sent, oldest first."""
        return self._journal.entries("sent")

    @property
    def requests(self) -> list[Request]:
        """The HTTP requests that it has received: each has `method`, `path`, `headers`, `body` and `message`."""
        return self._journal.entries("http")

    @property
    def pids(self) -> list[int]:
        """The ids of the processes that have been started from a stdio mock's `target`, oldest first."""
        return self._journal.entries("started")

    @overload
    def wait_for(self, method: str, *, kind: Literal["http"], count: int = 1, timeout: float = 10) -> Request: ...
    @overload
    def wait_for(
        self, method: str, *, kind: _MessageKind = "received", count: int = 1, timeout: float = 10
    ) -> Json: ...
    @overload
    def wait_for(self, method: str, *, kind: str, count: int = 1, timeout: float = 10) -> Any: ...
    def wait_for(self, method: str, *, kind: str = "received", count: int = 1, timeout: float = 10) -> Any:
        """Wait until a message with this method has been "received", "sent" or "cancelled" `count` times; return it.

        With `kind="http"`, `method` is an HTTP method and the request is returned. What has already happened counts.
        """
        if kind not in ("received", "sent", "cancelled", "http"):
            raise ValueError(f"kind must be received, sent, cancelled or http, not {kind!r}")

        def wanted(entry: Any) -> bool:
            return bool(method == (entry.method if kind == "http" else mapping(entry).get("method")))

        found = self._journal.wait(kind, wanted, count, timeout)
        if found is None:
            raise TimeoutError(f"the mock saw fewer than {count} of {method} ({kind}) in {timeout} s")
        return found

    def set_tools(self, tools: Iterable[Tool]) -> None:
        """Replace the tools of a running HTTP mock, and tell its clients."""
        server = self._live()[0]
        self._tools = list(tools)
        server.set_tools(self._tools)
        server.broadcast("notifications/tools/list_changed")

    def set_faults(self, faults: Iterable[str]) -> None:
        """Replace the faults of a running HTTP mock. Its revisions and reply style stay as they are."""
        server, hooks = self._live()[0], Hooks(faults, self.transport, self._revisions)
        if hooks.fixtures and not self._fixtures:
            raise ValueError("one of these faults needs the fixtures, so start the mock with fixtures=True")
        self._hooks = server.hooks = hooks

    def notify(self, method: str, params: Json | None = None) -> None:
        """Send a notification from a running HTTP mock: to legacy sessions, and to modern clients that asked for it."""
        self._live()[0].broadcast(method, params)

    def end_sessions(self) -> None:
        """End every legacy session and modern subscription of a running HTTP mock, as if they had expired."""
        server, endpoint, _ = self._live()
        server.end_listeners()
        endpoint.end_sessions()

    def _new_server(self) -> Server:
        player = None
        if self._script:
            from .replay import Player

            player = Player(self._script)
        additions: list[Addition] = []
        if self._fixtures:
            from .additions import ADDITIONS

            additions = ADDITIONS
        return Server(
            self.transport,
            self._hooks,
            self._reply,
            self._page_size,
            self._journal,
            self._tools,
            self._tasks or self._fixtures,
            self._resources,
            self._prompts,
            player,
            additions,
        )

    def _live(self) -> tuple[Server, Endpoint, Listener]:
        if not self._running:
            raise RuntimeError("this needs an HTTP mock that is running")
        return self._running


_FOLDER = os.path.abspath(sys.modules[__name__.rpartition(".")[0]].__path__[0])
