"""What an operator can ask about the servers.

Reading never touches the network: only `probe` and `refresh_discovery` do. Timestamps come from the given clock.
"""

from __future__ import annotations

import base64
import time
import uuid
from collections.abc import Callable, Iterable
from typing import Any

from ..config.globs import word_list
from ..config.server_config import TRANSPORTS, ServerConfig
from ..errors import ConfigError, Error, InvalidArguments
from ..wire.listings import Prompt, Resource, Tool
from .history import ServerHistory
from .identity import Identity, meta_of
from .router import Router
from .server_group import ServerGroup
from .server_table import ServerTable, TableRow
from .views import STATES, Health, ProbeResult, RefreshResult, ServerPage, ServerView

MAX_PAGE_SIZE = 200
RECENT_ERROR_SECONDS = 300
_TRANSPORT_LABELS = {"http+sse": "sse", "streamable-http": "streamable_http"}


class Registry:
    """`hub.registry`. With `require_identity`, whatever takes `identity` raises IdentityMissing without one."""

    def __init__(self, *, clock: Callable[[], float] = time.time, require_identity: bool = False) -> None:
        self._clock, self._require_identity = clock, require_identity
        self._table = ServerTable()

    def list_servers(
        self,
        *,
        states: Iterable[str] | None = None,
        transports: Iterable[str] | None = None,
        has_oauth: bool | None = None,
        has_recent_error: bool | None = None,
        name_prefix: str = "",
        page_size: int = 50,
        page_token: str | None = None,
        identity: Identity | None = None,
    ) -> ServerPage:
        """A page, of 200 at most, of the servers that pass every filter. An error is recent for five minutes."""
        self._begin_use(identity)
        if type(page_size) is not int or page_size < 1:
            raise InvalidArguments("page_size must be a whole number above zero")
        states = _among("states", states, STATES)
        labels = _among("transports", transports, (*TRANSPORTS, *_TRANSPORT_LABELS))
        transports = [_TRANSPORT_LABELS.get(label, label) for label in labels]
        after, size = _name_in(page_token), min(page_size, MAX_PAGE_SIZE)
        found: list[ServerView] = []
        for history, _ in self._table.rows():
            if history.name <= after or not history.name.startswith(name_prefix):
                continue
            view = history.view()
            uses_oauth = view.oauth_bindings > 0 or history.config.oauth not in (None, False)
            if (
                view.state in states
                and view.transport in transports
                and has_oauth in (None, uses_oauth)
                and has_recent_error in (None, history.errors_within(RECENT_ERROR_SECONDS) > 0)
            ):
                if len(found) == size:
                    return ServerPage(found, _token_for(found[-1].name))
                found.append(view)
        return ServerPage(found, None)

    def get_server(self, name: str, *, identity: Identity | None = None) -> ServerView:
        """One server. Here and below, an unknown name raises NotFound."""
        return self._read(name, identity).history.view()

    def list_resources(self, name: str, *, identity: Identity | None = None) -> list[Resource]:
        """The server's resources, as of its last discovery."""
        return list(self._read(name, identity).history.listing.resources)

    def list_prompts(self, name: str, *, identity: Identity | None = None) -> list[Prompt]:
        """The server's prompts, as of its last discovery."""
        return list(self._read(name, identity).history.listing.prompts)

    def health(self, name: str, window: float = 300, *, identity: Identity | None = None) -> Health:
        """The last `window` seconds, as far as the last 1,000 requests and 100 reconnects reach."""
        history = self._read(name, identity).history
        if not isinstance(window, (int, float)) or not window > 0:
            raise InvalidArguments("window must be a number of seconds above zero")
        return history.health(window)

    def refresh_discovery(self, name: str, *, identity: Identity | None = None) -> RefreshResult:
        """List the server's tools, resources and prompts now, and update the catalog."""
        found = self._read(name, identity).attached().discover()
        return RefreshResult(uuid.uuid4().hex, len(found.tools), len(found.resources), len(found.prompts))

    def probe(self, name: str, *, identity: Identity | None = None) -> ProbeResult:
        """Ping the server once. A failure is returned, not raised."""
        row, start = self._read(name, identity), time.perf_counter()
        try:
            return ProbeResult(True, row.attached().caller.ping(), None)
        except Error as error:
            return ProbeResult(False, time.perf_counter() - start, row.history.excerpt(error.cause))

    def set_raw_html_trust(self, name: str, trusted: bool, *, identity: Identity | None = None) -> bool:
        """Note whether the application may render this server's HTML as it is. Returns the previous value."""
        history = self._read(name, identity).history
        if not isinstance(trusted, bool):
            raise InvalidArguments("trusted must be True or False")
        return history.set_raw_html_trust(trusted)

    def register(self, config: ServerConfig) -> ServerView:
        """List a server that the application connects to by itself. It is offline until a discovery is recorded."""
        if not isinstance(config, ServerConfig):
            raise ConfigError("register takes a ServerConfig")
        history = ServerHistory(config, self._clock)
        self._table.register(history)
        return history.view()

    def record_discovery(
        self,
        name: str,
        *,
        tools: Iterable[Tool] = (),
        resources: Iterable[Resource] = (),
        prompts: Iterable[Prompt] = (),
    ) -> None:
        """Note what a server offers, without asking it.

        An attached server's catalog follows, until its next discovery. One that is only registered is now online.
        """
        history, server = self._table.find(name)
        lists: dict[str, list[Any]] = {"tools": list(tools), "resources": list(resources), "prompts": list(prompts)}
        for (what, items), kind in zip(lists.items(), (Tool, Resource, Prompt)):
            if not all(isinstance(item, kind) for item in items):
                raise InvalidArguments(f"{what} must be what a Client lists: {kind.__name__} objects")
        if server is not None:
            server.accept_lists(history.begin_discovery(), lists)
        else:
            history.record_lists(history.begin_discovery(), lists)
            history.record_restored()
            history.state = "online"

    def record_reconnect(self, name: str, reason: str = "the connection was lost") -> None:
        """Add to a server's history. One that is only registered is reconnecting until its next discovery."""
        history, server = self._table.find(name)
        history.record_disconnect(reason)
        if server is None:
            history.state = "reconnecting"
        elif history.state == "online":
            history.record_restored()

    def _begin_use(self, identity: Identity | None) -> None:
        meta_of(identity, required=self._require_identity)

    def _read(self, name: str, identity: Identity | None) -> TableRow:
        self._begin_use(identity)
        return self._table.find(name)


class HubRegistry(Registry):
    """A Registry over the table of a hub's servers."""

    def __init__(self, servers: ServerGroup, router: Router, clock: Callable[[], float], require_identity: bool):
        super().__init__(clock=clock, require_identity=require_identity)
        self._table, self._backlog = servers.table, servers.backlog
        self._router = router  # Whoever holds the registry can still probe, and this reference keeps the hub open.

    def _begin_use(self, identity: Identity | None) -> None:
        super()._begin_use(identity)
        self._backlog.retry()  # Someone who polls a server's state must see it recover.


def _among(what: str, given: Iterable[str] | None, known: tuple[str, ...]) -> tuple[str, ...]:
    chosen = tuple(word_list(what, given) or known)
    if not set(chosen) <= set(known):
        raise InvalidArguments(f"{what} must be among {', '.join(known)}")
    return chosen


def _token_for(name: str) -> str:
    """A page token holds the last name rather than a position, so that a server attached in between shifts nothing."""
    return base64.urlsafe_b64encode(f"after:{name}".encode("utf-8", "surrogatepass")).decode()


def _name_in(token: str | None) -> str:
    if not token:
        return ""
    try:
        name = base64.urlsafe_b64decode(token).decode("utf-8", "surrogatepass").removeprefix("after:")
        if _token_for(name) == token:
            return name
    except (ValueError, TypeError):
        pass
    raise InvalidArguments("page_token is not one that list_servers gave")
