"""The hub: many servers behind one set of names.

One server's failure is that server's alone, unless it is required. A server that is being attached shows nowhere until
it works, so a failure leaves nothing behind and an earlier server of its name goes on.

The hub's lock is held while the registry's map and the catalog change together and the event is queued, so that calls
and listeners see changes whole and in order. The locks taken under it guard only memory, and never take it in turn.
"""

from __future__ import annotations

import logging
import os
import threading
import time
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from ..client.events import Event
from ..config.files import load_config
from ..config.policy import read_policy
from ..config.server_config import READ_ONLY_LEVELS, ServerConfig
from ..errors import ConfigError, Error, InvalidArguments, NotConnected, NotFound
from ..limits import Limits
from ..masking import printable
from ..protocol.connection import OnProgress
from ..system.threads import at_once
from ..trace import log
from ..wire.content import ToolResult
from . import results
from .catalog import NAMINGS, Catalog, Change
from .descriptor import Descriptor, ToolView
from .events import EventBus, HubEvent, Listener
from .identity import Identity, meta_of
from .listing import Dropped, counts, describe
from .member import Member
from .record import Record
from .registry import Registry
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
        max_result_size: int = results.MAX_RESULT_SIZE,
        on_event: Listener | None = None,
        clock: Callable[[], float] = time.time,
        **client_options: Any,
    ) -> None:
        servers = list(servers)
        if not all(isinstance(config, ServerConfig) for config in servers):
            raise ConfigError("servers must be ServerConfigs; for a file, use Hub.from_file(path)")
        self._waiting = [config for config in servers if config.enabled]
        rules = {
            f"naming must be {' or '.join(NAMINGS)}": naming in NAMINGS,
            'read_only must be True, False or "strict"': read_only in READ_ONLY_LEVELS,
            "max_result_size must be a number of bytes above zero": type(max_result_size) is int
            and max_result_size > 0,
            "default_identity must be an Identity": isinstance(default_identity, (Identity, type(None))),
            "on_event must be a function": on_event is None or callable(on_event),
            "two servers have the same name": len({each.name for each in self._waiting}) == len(self._waiting),
            **{f"{option} is not an option of a hub": option in _CLIENT_OPTIONS for option in client_options},
        }
        for complaint, holds in rules.items():
            if not holds:
                raise ConfigError(complaint)
        try:
            self._policy = read_policy(policy or {}, "policy")
        except ValueError as error:
            raise ConfigError(str(error)) from None
        self._read_only, self._strict, self._max_result_size = read_only, strict, max_result_size
        self._require_identity, self._default_identity = require_identity, default_identity
        self._clock, self._client_options, self._pid = clock, client_options, os.getpid()
        self.registry = Registry(clock=clock, require_identity=require_identity)
        self.events = EventBus((client_options.get("limits") or Limits()).queued_events)
        if on_event is not None:
            self.events.subscribe(on_event)
        self._lock = threading.Lock()  # guards all that follows
        self._catalog = Catalog(naming)
        self._members: set[Member] = set()  # all that need closing, those still being attached too
        self._closed = False

    @classmethod
    def from_file(cls, path: str | os.PathLike[str] | None = None, *, lenient: bool = False, **options: Any) -> Hub:
        """`Hub(load_config(path, lenient=lenient), **options)`."""
        return cls(load_config(path, lenient=lenient), **options)

    def start(self) -> Hub:
        """Connect every enabled server at once, and return when each is up or has failed.

        One that fails is logged and listed, and joins when it comes up. If it is required, or the hub is strict, the
        hub is closed and the failure raised.
        """
        self._check(started=False)
        with self._lock:
            configs, self._waiting = self._waiting, []
            for config in configs:
                self._catalog.reserve(config.name)
        try:
            at_once(self._start_one, configs)
        except BaseException:
            self.close()
            raise
        if configs:
            online = sum(record.state == "online" for record in self.registry._all())
            log.info("mcp: %d of %d servers are up, with %d tools", online, len(configs), len(self.tools()))
        return self

    def close(self) -> None:
        """End every connection and stop every child process, for good."""
        if os.getpid() != self._pid:
            return  # the servers are the parent's
        with self._lock:
            self._closed = True
            members, self._members = list(self._members), set()
        at_once(Member.close, members)
        for record in self.registry._all():
            self._went_offline(record)
        self.events._end()

    def __enter__(self) -> Hub:
        return self.start()

    def __exit__(self, *exception: object) -> None:
        self.close()

    def attach(self, config: ServerConfig) -> ServerView:
        """Connect one more server and add its tools. An earlier server of its name is replaced and closed."""
        self._check()
        if not isinstance(config, ServerConfig):
            raise ConfigError("attach takes a ServerConfig, such as ServerConfig(name, url=...)")
        if not config.enabled:
            raise ConfigError("it is switched off").at(config.name, "attach")
        record = Record(config, self._clock, self._policy, self._read_only)
        member = self._enlist(record)
        try:
            member.open(keep_trying=False)
            self._adopt(record)
        except BaseException:
            self._dismiss(member)
            raise
        _log_attached(record)
        return record.view()

    def detach(self, name: str) -> None:
        """Close a server, and take it out of the catalog and the registry."""
        self._check()
        with self._lock:
            record = self.registry._find(name)
            self.registry._put(name, None)
            self._announce(self._catalog.remove(name))
        self._dismiss(record.member)
        self._went_offline(record)

    def tools(self, allow: Iterable[str] | None = None, *, kinds: Iterable[str] = ("tool",)) -> ToolView:
        """A live view of what `allow` lets through, as in ["docs_*", "!docs_delete*"]; None allows everything.

        `kinds` may also name "resource" and "prompt".
        """
        self._check()
        return ToolView(self._listed, self._find, allow, kinds)

    @property
    def dropped(self) -> list[Dropped]:
        """What servers list and the hub does not offer, each with its reason."""
        self._check(started=False)
        with self._lock:
            screened = [each for record in self.registry._all() for each in record.listing.dropped]
            return screened + self._catalog.collisions()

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
        meta_of(identity, required=self._require_identity)
        found = self._find(name)
        if found is None:
            for record in reversed(self.registry._all()):  # so that `a_b` comes before `a`
                if name.startswith(f"{record.name}_") and record.state != "online" and record.last_error:
                    raise NotFound(f"no tool is named {name!r}; {record.name} is {record.state}: {record.last_error}")
            found = self.tools().get(name)  # which says what may have been meant
        return found(
            arguments, identity=identity, timeout=timeout, on_progress=on_progress, raise_on_error=raise_on_error
        )

    def subscribe(self, server: str, uri: str, *, identity: Identity | None = None) -> None:
        """Get an `mcp.resource_updated` event with this identity whenever the resource changes, across reconnects."""
        meta_of(identity, required=self._require_identity)
        self._member(server).subscriptions.add(uri, identity)

    def unsubscribe(self, server: str, uri: str, *, identity: Identity | None = None) -> None:
        """End this identity's subscription, and nobody else's."""
        meta_of(identity, required=self._require_identity)
        self._member(server).subscriptions.remove(uri, identity)

    def _start_one(self, config: ServerConfig) -> None:
        record = Record(config, self._clock, self._policy, self._read_only)
        try:
            try:
                member = self._enlist(record)
            except ConfigError as error:
                record.state = "error"
                record.failed(error.cause)
                raise
            finally:
                self._adopt(record)
            member.open(keep_trying=True)
        except Error as error:
            if config.required or self._strict or self._closed:
                raise
            log.warning("%s", printable(f"{error} (going on without it)"), extra={"skipped_server": config.name})
        else:
            _log_attached(record)

    def _enlist(self, record: Record) -> Member:
        record.member = member = Member(record, self._client_options, self._on_listing, self._on_event)
        with self._lock:
            self._check(started=False)
            self._members.add(member)
        return member

    def _dismiss(self, member: Member | None) -> None:
        if member is not None:
            member.close()
            with self._lock:
                self._members.discard(member)

    def _adopt(self, record: Record) -> None:
        """Make this record the one that its name means."""
        with self._lock:
            self._check(started=False)
            earlier = self.registry._put(record.name, record)
            change = self._enter(record)
            if record.state != "offline":
                error = None if record.state == "online" else record.last_error
                self._publish("mcp.state", record.name, {"state": record.state, "error": error})
        _log_nameless(record, change)
        self._dismiss(earlier.member if earlier else None)

    def _on_listing(self, record: Record) -> None:
        with self._lock:
            if self.registry._get(record.name) is not record:
                return  # not adopted yet, or replaced
            change = self._enter(record)
        _log_nameless(record, change)

    def _enter(self, record: Record) -> Change:
        change = self._catalog.put(record.name, describe(record.name, record.listing, record.policy_of, self._run))
        self._announce(change)
        return change

    def _announce(self, change: Change) -> None:
        for server, data in change.by_server():
            self._publish("mcp.catalog_changed", server, data)

    def _on_event(self, record: Record, event: Event, identity: Identity | None) -> None:
        if self.registry._get(record.name) is record:
            self._publish(event.kind, event.server, event.data, event.raw, identity)

    def _went_offline(self, record: Record) -> None:
        if record.member is not None and record.state != "offline":
            record.state = "offline"
            self._publish("mcp.state", record.name, {"state": "offline", "error": None})

    def _publish(
        self, kind: str, server: str, data: dict[str, Any], raw: Any = None, identity: Identity | None = None
    ) -> None:
        self.events._publish(HubEvent(kind, server, self._clock(), data, raw, identity or self._default_identity))

    def _run(
        self,
        descriptor: Descriptor,
        arguments: Mapping[str, Any] | None,
        *,
        identity: Identity | None = None,
        timeout: float | None = None,
        on_progress: OnProgress = None,
        raise_on_error: bool = True,
    ) -> ToolResult:
        meta = meta_of(identity, required=self._require_identity)
        self._check()
        with self._lock:  # the descriptor may be old: its tool may be gone, hidden, or under another policy
            current, record = self._catalog.current(descriptor), self.registry._get(descriptor.server)
        if current is None or record is None:
            raise NotFound(f"{descriptor.remote_name!r} is no longer offered").at(descriptor.server, "call")
        member = record.attached()
        result = member.call(current, arguments, meta=meta, timeout=timeout, on_progress=on_progress)
        return results.finish(member.client, current, result, self._max_result_size, raise_on_error)

    def _member(self, server: str) -> Member:
        self._check()
        return self.registry._find(server).attached()

    def _listed(self) -> list[Descriptor]:
        self._check()
        with self._lock:
            return self._catalog.listed()

    def _find(self, name: str) -> Descriptor | None:
        self._check()
        if not isinstance(name, str):
            raise InvalidArguments(f"a tool's name must be a string, not {type(name).__name__}")
        with self._lock:
            return self._catalog.find(name)

    def _check(self, *, started: bool = True) -> None:
        if os.getpid() != self._pid:  # before any lock: a thread that did not survive the fork could hold it
            raise NotConnected("this hub belongs to the parent of a fork; make a new one in this process")
        if self._closed:
            raise NotConnected("the hub is closed")
        if started and self._waiting:
            raise NotConnected("the hub has not been started; call start(), or use it in a with block")


def _log_nameless(record: Record, change: Change) -> None:
    for each in change.nameless:
        record.report(logging.WARNING, f"mcp[{each.server}]: leaving out {each.remote_name!r}: {each.reason}")


def _log_attached(record: Record) -> None:
    listing = record.listing
    offered = counts(len(listing.tools), len(listing.resources), len(listing.prompts))
    name = printable(record.name)
    log.info("mcp[%s]: attached over %s (%s): %s", name, record.transport, record.protocol_version, offered)
