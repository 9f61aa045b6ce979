"""How a named fault is written: one small function under one decorator.

The function's name, with dashes, is the fault's name, and its docstring is the description.

    @on_result("tools/list", revisions=MODERN)
    def no_ttl(ctx: Context, result: Json) -> None:
        '''A list has no ttlMs.'''
        del result["ttlMs"]

| Decorator       | Function                    | It may                                                           |
|-----------------|-----------------------------|------------------------------------------------------------------|
| `on_incoming`   | (ctx)                       | edit `ctx.message`, return a result, raise RpcError or Silence   |
| `on_outgoing`   | (ctx, message)              | edit the message, or return a list to send in its place          |
| `on_result`     | (ctx, result)               | edit a result that is not `input_required`                       |
| `on_error`      | (ctx, error)                | edit an error object                                             |
| `on_json`       | (ctx, data)                 | return other bytes for a message's JSON text                     |
| `on_frame`      | (ctx, data)                 | return bytes, or yield pieces, for a stdio line or an SSE event  |
| `on_request`    | (request)                   | edit an HTTP request, return a Response, raise HangUp            |
| `on_response`   | (request, response)         | edit an HTTP response, or return another                         |
| `on_start`      | (server)                    | act before anything is read                                      |
| `on_eof`        | (server)                    | act when stdin has ended                                         |

Positional arguments choose methods: a reply goes by its request's method, and HTTP hooks also take "GET" and the like.
`over` lists the transports on which the fault exists. `revisions` and `reply` narrow what a mock with the fault
serves, and `fixtures=True` gives it what `--fixtures` does. `name` adds a hook to another fault. `without` makes a
fault that switches off one of the GUARDS.
"""

from __future__ import annotations

import functools
import importlib
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, Callable, NamedTuple, TypeVar, cast

from .revisions import HTTP, REVISIONS, TRANSPORTS

F = TypeVar("F", bound=Callable[..., Any])

GUARDS = {
    "origin": "a foreign Origin or Host gets 403",
    "accept": "a wrong Accept gets 406",
    "content-type": "a body that is not application/json gets 415",
    "session-required": "a request without a session id gets 400",
    "session-known": "an unknown or ended session gets 404",
    "legacy-version-header": "an unsupported MCP-Protocol-Version gets 400 in a session",
    "envelope": "a wrong jsonrpc, id or params gets -32600",
    "initialized": "a legacy request before initialize is refused",
    "meta-version": "a modern request without a version in _meta gets -32602",
    "meta-capabilities": "a modern request without capabilities in _meta gets -32602",
    "version": "an unsupported version in _meta gets -32022",
    "version-header": "MCP-Protocol-Version must match _meta",
    "method-header": "Mcp-Method must match the body",
    "name-header": "Mcp-Name must match the body",
    "param-headers": "Mcp-Param-* must match the arguments",
    "header-decoding": "a base64 header value is decoded before it is compared",
    "removed-methods": "a method of the legacy era gets -32601 in the modern one",
    "cursor": "an invalid cursor gets -32602",
    "tool-arguments": "arguments are checked against inputSchema",
    "prompt-arguments": "a missing required argument gets -32602",
    "log-level": "an unknown log level gets -32602",
    "log-filter": "messages below the chosen level are not sent",
    "log-opt-in": "a modern request without a log level gets no log messages",
    "client-capability": "input is asked only of a client that declared the capability",
    "request-state": "altered requestState gets -32602",
    "subscription-filter": "only what was subscribed to is sent",
    "cancellation": "a cancelled request stops, and gets no reply",
}


class Fault(NamedTuple):
    """A named way to misbehave, and the transports and revisions in which it exists."""

    name: str
    description: str
    transports: tuple[str, ...]
    revisions: tuple[str, ...]


class _Hook(NamedTuple):
    point: str
    methods: tuple[str, ...]
    run: Callable[..., Any]


class _Entry(NamedTuple):
    fault: Fault
    reply: str | None
    fixtures: bool
    hooks: list[_Hook]
    guards: list[str]


_entries: dict[str, _Entry] = {}


def _add(
    name: str, description: str, over: Iterable[str], revisions: Iterable[str], reply: str | None, fixtures: bool
) -> _Entry:
    if name in _entries:
        raise ValueError(f"there are two faults named {name}")
    fault = Fault(name, " ".join(description.split()), tuple(over), tuple(revisions))
    return _entries.setdefault(name, _Entry(fault, reply, fixtures, [], []))


class _Point:
    def __init__(self, point: str, over: tuple[str, ...] = TRANSPORTS) -> None:
        self._point, self._over = point, over

    def __call__(
        self,
        *methods: str,
        over: Iterable[str] | None = None,
        revisions: Iterable[str] = REVISIONS,
        reply: str | None = None,
        fixtures: bool = False,
        name: str | None = None,
    ) -> Callable[[F], F]:
        def register(run: F) -> F:
            own_name = run.__name__.replace("_", "-")
            if name:
                entry = _entries[name]
            else:
                entry = _add(own_name, run.__doc__ or "", over or self._over, revisions, reply, fixtures)
            entry.hooks.append(_Hook(self._point, methods, run))
            return run

        return register


on_incoming = _Point("incoming")
on_outgoing = _Point("outgoing")
on_result = _Point("result")
on_error = _Point("error")
on_json = _Point("json")
on_frame = _Point("frame")
on_request = _Point("request", HTTP)
on_response = _Point("response", HTTP)
on_start = _Point("start")
on_eof = _Point("eof", ("stdio",))


def once(hook: F) -> F:
    """Put under a hook's decorator: it acts only the first time, so a test can see what the client does next."""

    @functools.wraps(hook)
    def guarded(subject: Any, *more: Any) -> Any:
        return hook(subject, *more) if subject.server.once(hook.__name__) else None

    return cast(F, guarded)


def without(
    *guards: str,
    name: str,
    description: str,
    over: Iterable[str] = TRANSPORTS,
    revisions: Iterable[str] = REVISIONS,
    fixtures: bool = False,
) -> None:
    if not GUARDS.keys() >= set(guards):
        raise ValueError(f"{name} names an unknown guard")
    _add(name, description, over, revisions, None, fixtures).guards.extend(guards)


def _loaded() -> dict[str, _Entry]:
    """Faults are imported when first asked for, so that a clean mock starts without them."""
    for name in ("faults", "violations"):
        package = f"{__name__.rpartition('.')[0]}.{name}"
        try:
            importlib.import_module(package)
        except ModuleNotFoundError as error:
            if error.name != package:
                raise
    return _entries


class _Faults(Mapping[str, Fault]):
    """Every named fault: a read-only mapping from its name to its `Fault`."""

    def __getitem__(self, name: str) -> Fault:
        return _loaded()[name].fault

    def __iter__(self) -> Iterator[str]:
        return iter(sorted(_loaded()))

    def __len__(self) -> int:
        return len(_loaded())


FAULTS: Mapping[str, Fault] = _Faults()


class Hooks:
    """The faults of one mock, and what they leave of its revisions."""

    def __init__(self, names: Iterable[str], transport: str, revisions: tuple[str, ...]) -> None:
        self.revisions = revisions
        self.reply: str | None = None
        self.fixtures = False
        self.off: set[str] = set()
        self._hooks: list[_Hook] = []
        for name in names:
            if name not in FAULTS:
                import difflib

                near = difflib.get_close_matches(name, FAULTS, 1)
                raise ValueError(f"there is no fault named {name!r}" + (f"; did you mean {near[0]!r}?" if near else ""))
            fault, reply, fixtures, hooks, guards = _entries[name]
            if transport not in fault.transports:
                raise ValueError(f"the fault {name} exists only over {' and '.join(fault.transports)}")
            self.revisions = tuple(each for each in self.revisions if each in fault.revisions)
            if not self.revisions:
                raise ValueError(f"the fault {name} exists only in {', '.join(fault.revisions)}")
            self.reply = reply or self.reply
            self.fixtures |= fixtures
            self.off.update(guards)
            self._hooks += hooks

    def add(self, point: str, run: Callable[..., Any], *methods: str) -> None:
        """A hook that has no name, for this project's own tests."""
        self._hooks.append(_Hook(point, methods, run))

    def __bool__(self) -> bool:
        return bool(self._hooks)

    def at(self, point: str, *methods: object) -> list[Callable[..., Any]]:
        return [
            hook.run
            for hook in self._hooks
            if hook.point == point and (not hook.methods or any(method in hook.methods for method in methods))
        ]
