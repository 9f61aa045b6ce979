"""The hub: many servers behind one set of names.

This is the public face, which checks arguments. The ServerGroup runs the servers, and the Router finds them by name.
"""

from __future__ import annotations

import copy
import dataclasses
import os
import time
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import Future
from typing import Any

from ..client.client import Client
from ..client.keywords import SharedOptions, Unpack
from ..client.params import Headers, Meta, string
from ..client.submit import Submitter
from ..config.files import load_config
from ..config.policy import read_policy
from ..config.server_config import READ_ONLY_LEVELS, ServerConfig
from ..errors import ConfigError, NotFound
from ..limits import Limits
from ..protocol.callbacks import OnProgress
from ..wire.content import ToolResult
from .attached_server import ServerSettings
from .descriptor import CallOptions, Descriptor
from .events import EventBus, Listener, Publisher
from .identity import Identity, meta_of
from .listing import Dropped
from .middleware import Middleware, read_options
from .names import NAMINGS
from .registry import HubRegistry, Registry
from .router import Router
from .server_group import ServerGroup
from .size_cap import MAX_RESULT_SIZE
from .subscriptions import Subscriptions
from .tool_view import ToolView
from .views import ServerView

_CLIENT_OPTIONS = SharedOptions.__optional_keys__


class HubOptions(SharedOptions, total=False):
    """Every option of a Hub."""

    naming: str
    read_only: bool | str
    strict: bool
    require_identity: bool
    default_identity: Identity | None
    policy: Mapping[str, Any] | None
    max_result_size: int
    middleware: Iterable[Middleware]
    on_event: Listener | None
    clock: Callable[[], float]


class Hub:
    """The tools of many servers, safe to share between threads. Making one does no I/O: `start` it, or use `with`.

    `client_options` go to every server's Client: trace, on_elicit, on_sample, sampling_tools, roots, extensions,
    cache, limits, verify, cert and proxies. docs/hub.md describes the other options.
    """

    def __init__(
        self,
        servers: Iterable[ServerConfig] = (),
        *,
        naming: str = "prefix",
        read_only: bool | str = False,
        strict: bool = False,
        require_identity: bool = False,
        default_identity: Identity | None = None,
        policy: Mapping[str, Any] | None = None,
        max_result_size: int = MAX_RESULT_SIZE,
        middleware: Iterable[Middleware] = (),
        on_event: Listener | None = None,
        clock: Callable[[], float] = time.time,
        **client_options: Unpack[SharedOptions],
    ) -> None:
        enabled = _enabled(servers, "for a file, use Hub.from_file(path)")
        chain: list[Any] = list(middleware) if isinstance(middleware, Iterable) else [None]
        size_is_valid = type(max_result_size) is int and max_result_size > 0
        rules = {
            f"naming must be {' or '.join(NAMINGS)}": naming in NAMINGS,
            'read_only must be True, False or "strict"': read_only in READ_ONLY_LEVELS,
            "max_result_size must be a number of bytes above zero": size_is_valid,
            "default_identity must be an Identity": isinstance(default_identity, (Identity, type(None))),
            "on_event must be a function": on_event is None or callable(on_event),
            "limits must be a Limits": isinstance(client_options.get("limits"), (Limits, type(None))),
            "middleware must be a list of functions": all(map(callable, chain)),
            **{f"{option} is not an option of a hub": option in _CLIENT_OPTIONS for option in client_options},
        }
        for complaint, holds in rules.items():
            if not holds:
                raise ConfigError(complaint)
        try:
            policy = read_policy(policy or {}, "policy")
        except ValueError as error:
            raise ConfigError(str(error)) from None

        settings = ServerSettings(naming, read_only, policy, max_result_size, client_options)
        limits = client_options.get("limits") or Limits()
        publisher, self._submitter = Publisher(limits), Submitter(limits.calls_in_flight)
        self._strict, self._require_identity = strict, require_identity
        self._servers = ServerGroup(enabled, settings, publisher, clock, default_identity)
        self._router = Router(self._servers, require_identity, chain)
        self.registry: Registry = HubRegistry(self._servers, self._router, clock, require_identity)
        self.events: EventBus = EventBus(publisher, self._router)
        if on_event is not None:
            self.events.subscribe(on_event)

    @classmethod
    def from_file(
        cls, path: str | os.PathLike[str] | None = None, *, lenient: bool = False, **options: Unpack[HubOptions]
    ) -> Hub:
        """`Hub(load_config(path, lenient=lenient), **options)`."""
        return cls(load_config(path, lenient=lenient), **options)

    def start(self) -> Hub:
        """Connect every enabled server at once, and return when each is up or has failed.

        One that fails is logged and listed, and joins when it comes up. If it is required, or the hub is strict, the
        hub is closed and the failure raised.
        """
        self._servers.start(strict=self._strict)
        return self

    def close(self) -> None:
        """End every connection and stop every child process, for good."""
        self._submitter.await_cancellations()
        self._servers.close()
        self._submitter.join()

    def __enter__(self) -> Hub:
        return self.start()

    def __exit__(self, *exception: object) -> None:
        self.close()

    def attach(self, config: ServerConfig) -> ServerView:
        """Connect one more server and add its tools. An earlier server of its name is replaced and closed."""
        self._servers.begin_use()
        if not isinstance(config, ServerConfig):
            raise ConfigError("attach takes a ServerConfig, such as ServerConfig(name, url=...)")
        if not config.enabled:
            raise ConfigError("it is switched off").at(config.name, "attach")
        return self._servers.attach(config).view()

    def detach(self, name: str) -> None:
        """Close a server, and take it out of the catalog and the registry."""
        self._servers.begin_use()
        self._servers.detach(name)

    def reload(self, servers: Iterable[ServerConfig], drain: float = 30) -> None:
        """Make these the hub's servers. Unchanged ones are kept; calls on the others have `drain` seconds to finish.

        If this raises, as it does for a new entry that is unusable, nothing has changed.
        """
        enabled = _enabled(servers, "for a file, use reload(load_config(path))")
        if isinstance(drain, bool) or not isinstance(drain, (int, float)) or not drain >= 0:
            raise ConfigError(f"drain must be a number of seconds, not {drain!r}")
        self._servers.reload(enabled, drain, strict=self._strict)

    def client(self, server: str) -> Client:
        """A server's own Client. It bypasses filters, policy, identity and middleware, and closing it does nothing."""
        self._servers.begin_use()
        return self._servers.table.find(server).attached().client.lend(self._router)

    def tools(self, allow: Iterable[str] | None = None, *, kinds: Iterable[str] = ("tool",)) -> ToolView:
        """A live view of what `allow` lets through, as in ["docs_*", "!docs_delete*"]; None allows everything.

        `kinds` may also name "resource" and "prompt".
        """
        self._servers.begin_use()
        return ToolView(self._router, allow, kinds)

    @property
    def dropped(self) -> list[Dropped]:
        """What servers list and the hub does not offer, each with its reason."""
        self._servers.check_open()
        filtered = [each for row in self._servers.table.rows() for each in row.history.listing.dropped]
        return filtered + self._servers.catalog.collisions()

    def call(
        self,
        name: str,
        arguments: Mapping[str, Any] | None = None,
        *,
        identity: Identity | None = None,
        timeout: float | None = None,
        total_timeout: float | None = None,
        on_progress: OnProgress = None,
        meta: Meta | None = None,
        headers: Headers | None = None,
        raise_on_error: bool = True,
    ) -> ToolResult:
        """Call a tool, resource or prompt by its name or export name. `timeout` replaces the policy's, per attempt."""
        return self._descriptor(name, identity)(
            arguments,
            identity=identity,
            timeout=timeout,
            total_timeout=total_timeout,
            on_progress=on_progress,
            meta=meta,
            headers=headers,
            raise_on_error=raise_on_error,
        )

    def submit(
        self, name: str, arguments: Mapping[str, Any] | None = None, **options: Unpack[CallOptions]
    ) -> Future[ToolResult]:
        """`call` in the background, with its options. The future's `cancel` works while the call runs."""
        call, waiting = read_options(self._descriptor(name, options.get("identity")), arguments, **options)
        # These are copied whole, because the caller may go on to change what it has given.
        call = dataclasses.replace(call, arguments=copy.deepcopy(call.arguments), meta=copy.deepcopy(call.meta))
        return self._submitter.submit(lambda stop: self._router.run(call, waiting._replace(cancellation=stop)))

    def read_resource(self, server: str, uri: str, **options: Unpack[CallOptions]) -> ToolResult:
        """Read any URI of a server, listed or not, such as a link in a result. The options are those of `call`."""
        meta_of(options.get("identity"), required=self._require_identity)
        descriptor = self._router.describe(self._router.route_to_uri(server, string("uri", uri)))
        return self._router.run(*read_options(descriptor, None, **options), any_uri=True)

    def subscribe(self, server: str, uri: str, *, identity: Identity | None = None) -> None:
        """Get an `mcp.resource_updated` event with this identity whenever the resource changes, across reconnects."""
        self._subscriptions(server, identity).add(uri, identity)

    def unsubscribe(self, server: str, uri: str, *, identity: Identity | None = None) -> None:
        """End this identity's subscription, and nobody else's."""
        self._subscriptions(server, identity).remove(uri, identity)

    def _descriptor(self, name: str, identity: Identity | None) -> Descriptor:
        meta_of(identity, required=self._require_identity)
        if route := self._router.find(name):
            return self._router.describe(route)
        self._raise_if_its_server_is_down(name)
        # The view raises NotFound with a suggestion, unless the tool has appeared in this very moment.
        return self.tools().get(name)

    def _subscriptions(self, server: str, identity: Identity | None) -> Subscriptions:
        meta_of(identity, required=self._require_identity)
        self._servers.begin_use()
        return self._servers.table.find(server).attached().subscriptions

    def _raise_if_its_server_is_down(self, name: str) -> None:
        # The order is reversed so that, for the tool `a_b_c`, the server `a_b` is considered before `a`.
        for history, _ in reversed(self._servers.table.rows()):
            if name.startswith(f"{history.name}_") and history.state != "online" and history.last_error:
                raise NotFound(f"no tool is named {name!r}; {history.name} is {history.state}: {history.last_error}")


def _enabled(servers: Iterable[ServerConfig], advice: str) -> list[ServerConfig]:
    configs = list(servers) if isinstance(servers, Iterable) and not isinstance(servers, str) else None
    if configs is None or not all(isinstance(config, ServerConfig) for config in configs):
        raise ConfigError(f"servers must be ServerConfigs, in a list; {advice}")
    enabled = [config for config in configs if config.enabled]
    if len({config.name for config in enabled}) != len(enabled):
        raise ConfigError("two servers have the same name")
    return enabled
