"""What an operator can ask about the servers.

Reading never touches the network: only `probe` and `refresh_discovery` do. Every moment comes from the given clock.
"""

from __future__ import annotations

import base64
import threading
import time
import uuid
from collections.abc import Callable, Iterable

from ..config import values
from ..config.globs import word_list
from ..config.server_config import TRANSPORTS, ServerConfig
from ..errors import ConfigError, Error, InvalidArguments, NotFound
from ..wire.listings import Prompt, Resource, Tool
from .identity import Identity, meta_of
from .listing import Listing
from .record import Record
from .views import STATES, Health, ProbeResult, RefreshResult, ServerPage, ServerView

MAX_PAGE_SIZE = 200
RECENT = 300  # seconds for which an error counts as recent


class Registry:
    """`hub.registry`. With `require_identity`, whatever takes `identity` raises IdentityMissing without one."""

    def __init__(self, *, clock: Callable[[], float] = time.time, require_identity: bool = False) -> None:
        self._clock, self._require_identity = clock, require_identity
        self._lock = threading.Lock()
        self._records: dict[str, Record] = {}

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
        meta_of(identity, required=self._require_identity)
        if type(page_size) is not int or page_size < 1:
            raise InvalidArguments("page_size must be a whole number above zero")
        states, transports = _among("states", states, STATES), _among("transports", transports, TRANSPORTS)
        after, size = _name_in(page_token), min(page_size, MAX_PAGE_SIZE)
        found: list[ServerView] = []
        for record in self._all():
            if record.name <= after or not record.name.startswith(name_prefix):
                continue
            view = record.view()
            if (
                view.state in states
                and view.transport in transports
                and has_oauth in (None, view.oauth_bindings > 0 or record.config.oauth not in (None, False))
                and has_recent_error in (None, record.errors_within(RECENT) > 0)
            ):
                if len(found) == size:
                    return ServerPage(found, _token_for(found[-1].name))
                found.append(view)
        return ServerPage(found, None)

    def get_server(self, name: str, *, identity: Identity | None = None) -> ServerView:
        """One server. Here and below, an unknown name raises NotFound."""
        return self._read(name, identity).view()

    def list_resources(self, name: str, *, identity: Identity | None = None) -> list[Resource]:
        """The server's resources, as of its last discovery."""
        return list(self._read(name, identity).listing.resources)

    def list_prompts(self, name: str, *, identity: Identity | None = None) -> list[Prompt]:
        """The server's prompts, as of its last discovery."""
        return list(self._read(name, identity).listing.prompts)

    def health(self, name: str, window: float = 300, *, identity: Identity | None = None) -> Health:
        """The last `window` seconds, as far as the last 1,000 requests and 100 reconnects reach."""
        record = self._read(name, identity)
        if not isinstance(window, (int, float)) or not window > 0:
            raise InvalidArguments("window must be a number of seconds above zero")
        return record.health(window)

    def refresh_discovery(self, name: str, *, identity: Identity | None = None) -> RefreshResult:
        """List the server's tools, resources and prompts now, and update the catalog."""
        found = self._read(name, identity).attached().discover()
        return RefreshResult(uuid.uuid4().hex, len(found.tools), len(found.resources), len(found.prompts))

    def probe(self, name: str, *, identity: Identity | None = None) -> ProbeResult:
        """Ping the server once. A failure is returned, not raised."""
        record, start = self._read(name, identity), time.perf_counter()
        try:
            return ProbeResult(True, record.attached().ping(), None)
        except Error as error:
            return ProbeResult(False, time.perf_counter() - start, record.mask(error.cause))

    def set_raw_html_trust(self, name: str, trusted: bool, *, identity: Identity | None = None) -> bool:
        """Note whether the application may render this server's HTML as it is. Returns the previous value."""
        record = self._read(name, identity)
        if not isinstance(trusted, bool):
            raise InvalidArguments("trusted must be True or False")
        return record.trust(trusted)

    def register(self, config: ServerConfig) -> ServerView:
        """List a server that the application connects to by itself. It is offline until a discovery is recorded."""
        if not isinstance(config, ServerConfig):
            raise ConfigError("register takes a ServerConfig")
        record = Record(config, self._clock)
        with self._lock:
            if config.name in self._records and self._records[config.name].member is not None:
                raise ConfigError("a server of this name is attached; detach it first").at(config.name, "register")
            self._records[config.name] = record
        return record.view()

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
        record, listing = self._find(name), Listing(list(tools), list(resources), list(prompts))
        for items, kind in ((listing.tools, Tool), (listing.resources, Resource), (listing.prompts, Prompt)):
            if not all(isinstance(item, kind) for item in items):
                raise InvalidArguments(f"{kind.__name__.lower()}s must be what a Client lists: {kind.__name__} objects")
        if record.member is not None:
            record.member.accept(listing, record.next_round())
        else:
            record.discovered(listing, record.next_round())
            record.restored()
            record.state = "online"

    def record_reconnect(self, name: str, reason: str = "the connection was lost") -> None:
        """Add to a server's history. One that is only registered is reconnecting until its next discovery."""
        record = self._find(name)
        record.lost(reason)
        if record.member is None:
            record.state = "reconnecting"
        elif record.state == "online":
            record.restored()

    def _put(self, name: str, record: Record | None) -> Record | None:
        """Returns the record that had the name."""
        with self._lock:
            earlier = self._records.pop(name, None)
            if record is not None:
                self._records[name] = record
        return earlier

    def _get(self, name: str) -> Record | None:
        with self._lock:
            return self._records.get(name)

    def _all(self) -> list[Record]:
        with self._lock:
            return [self._records[name] for name in sorted(self._records)]

    def _read(self, name: str, identity: Identity | None) -> Record:
        meta_of(identity, required=self._require_identity)
        return self._find(name)

    def _find(self, name: str) -> Record:
        record = self._get(name)
        if record is None:
            known = [each.name for each in self._all()]
            raise NotFound(f"no server is named {name!r}{values.suggestion(str(name), known)}")
        return record


def _among(what: str, given: Iterable[str] | None, known: tuple[str, ...]) -> tuple[str, ...]:
    chosen = tuple(word_list(what, given) or known)
    if not set(chosen) <= set(known):
        raise InvalidArguments(f"{what} must be among {', '.join(known)}")
    return chosen


def _token_for(name: str) -> str:
    """The last name rather than a position, so that a server attached in between shifts nothing."""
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
