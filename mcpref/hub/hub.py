"""The hub: many servers behind one set of names.

This is the public face, which checks arguments. The ServerGroup runs the servers, and the Router finds them by name.
"""

from __future__ import annotations

import os
import time
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from ..config.files import load_config
from ..config.policy import read_policy
from ..config.server_config import READ_ONLY_LEVELS, ServerConfig
from ..errors import ConfigError, NotFound
from ..limits import Limits
from ..protocol.operation import OnProgress
from ..wire.content import ToolResult
from .attached_server import ServerSettings
from .events import EventBus, Listener, Publisher
from .identity import Identity, meta_of
from .listing import Dropped
from .names import NAMINGS
from .registry import HubRegistry, Registry
from .router import Router
from .server_group import ServerGroup
from .size_cap import MAX_RESULT_SIZE
from .subscriptions import Subscriptions
from .tool_view import ToolView
from .views import ServerView

_CLIENT_OPTIONS = ("trace", "on_elicit", "on_sample", "roots", "limits", "verify", "cert", "proxies")


class Hub:
    """The tools of many servers, safe to share between threads. Making one does no I/O: `start` it, or use `with`.

    `client_options` go to every server's Client: trace, on_elicit, on_sample, roots, limits, verify, cert and proxies.
    docs/hub.md describes the other options.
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
        on_event: Listener | None = None,
        clock: Callable[[], float] = time.time,
        **client_options: Any,
    ) -> None:
        servers = list(servers)
        if not all(isinstance(config, ServerConfig) for config in servers):
            raise ConfigError("servers must be ServerConfigs; for a file, use Hub.from_file(path)")
        enabled = [config for config in servers if config.enabled]
        size_is_valid = type(max_result_size) is int and max_result_size > 0
        rules = {
            f"naming must be {' or '.join(NAMINGS)}": naming in NAMINGS,
            'read_only must be True, False or "strict"': read_only in READ_ONLY_LEVELS,
            "max_result_size must be a number of bytes above zero": size_is_valid,
            "default_identity must be an Identity": isinstance(default_identity, (Identity, type(None))),
            "on_event must be a function": on_event is None or callable(on_event),
            "limits must be a Limits": isinstance(client_options.get("limits"), (Limits, type(None))),
            "two servers have the same name": len({each.name for each in enabled}) == len(enabled),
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
        publisher = Publisher(client_options.get("limits") or Limits())
        self._strict, self._require_identity = strict, require_identity
        self._servers = ServerGroup(enabled, settings, publisher, clock, default_identity)
        self._router = Router(self._servers, require_identity)
        self.registry: Registry = HubRegistry(self._servers, self._router, clock, require_identity)
        self.events = EventBus(publisher, self._router)
        if on_event is not None:
            self.events.subscribe(on_event)

    @classmethod
    def from_file(cls, path: str | os.PathLike[str] | None = None, *, lenient: bool = False, **options: Any) -> Hub:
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
        self._servers.close()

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
        on_progress: OnProgress = None,
        raise_on_error: bool = True,
    ) -> ToolResult:
        """Call a tool, resource or prompt by its name or export name. `timeout` replaces the policy's, per attempt."""
        meta = meta_of(identity, required=self._require_identity)
        route = self._router.find(name)
        if route is not None:
            return route.caller.call(route.offer, arguments, meta, timeout, on_progress, raise_on_error)
        self._raise_if_its_server_is_down(name)
        # The view raises NotFound with a suggestion, unless the tool has appeared in this very moment.
        return self.tools().call(
            name, arguments, identity=identity, timeout=timeout, on_progress=on_progress, raise_on_error=raise_on_error
        )

    def subscribe(self, server: str, uri: str, *, identity: Identity | None = None) -> None:
        """Get an `mcp.resource_updated` event with this identity whenever the resource changes, across reconnects."""
        self._subscriptions(server, identity).add(uri, identity)

    def unsubscribe(self, server: str, uri: str, *, identity: Identity | None = None) -> None:
        """End this identity's subscription, and nobody else's."""
        self._subscriptions(server, identity).remove(uri, identity)

    def _subscriptions(self, server: str, identity: Identity | None) -> Subscriptions:
        meta_of(identity, required=self._require_identity)
        self._servers.begin_use()
        return self._servers.table.find(server).attached().subscriptions

    def _raise_if_its_server_is_down(self, name: str) -> None:
        # The order is reversed so that, for the tool `a_b_c`, the server `a_b` is considered before `a`.
        for history, _ in reversed(self._servers.table.rows()):
            if name.startswith(f"{history.name}_") and history.state != "online" and history.last_error:
                raise NotFound(f"no tool is named {name!r}; {history.name} is {history.state}: {history.last_error}")
