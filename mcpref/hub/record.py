"""What is known of one server. Every history is bounded, and every text is masked before it is kept."""

from __future__ import annotations

import dataclasses
import itertools
import threading
from collections import deque
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

from ..config.policy import Policy, classify, read_policy
from ..config.server_config import ServerConfig
from ..errors import Error, NotConnected, ProtocolError, RemoteError, Timeout, TransportError
from ..masking import Secrets, mask_command, mask_url
from ..trace import log
from .listing import Listing
from .views import Health, LatencySample, Reconnect, ServerView

if TYPE_CHECKING:
    from .member import Member


KEPT_SAMPLES = 1000
KEPT_RECONNECTS = 100
_RECENT_SAMPLES = 10


class Record:
    def __init__(
        self,
        config: ServerConfig,
        clock: Callable[[], float],
        hub_policy: Mapping[str, Any] | None = None,
        read_only: bool | str = False,
    ) -> None:
        self.config, self.name, self.read_only, self._clock = config, config.name, read_only, clock
        timeout = read_policy({"timeout_ms": config.timeout and round(config.timeout * 1000, 3)}, "policy")
        self._layers = {**(hub_policy or {}), **timeout, **config.policy}
        self.policy = Policy(**self._layers)
        self.secrets = Secrets.of(config.url or config.command or (), config.headers, config.env)
        self.next_round = itertools.count(1).__next__  # numbers the discoveries as they begin
        # Whoever keeps the server sets these.
        self.member: Member | None = None
        self.auth: Any = None
        self.state = "offline"
        self.transport, self.protocol_version = config.transport, config.protocol_version
        self.display_modes: tuple[str, ...] = ()

        self._lock = threading.Lock()  # guards all that follows
        self.listing = Listing()
        self._round = 0
        self._last_discovery: float | None = None
        self.last_error: str | None = None
        self._trusted = False
        self._shapes: set[str] = set()
        self._reported: deque[str] = deque(maxlen=KEPT_SAMPLES)
        self._errors: deque[float] = deque(maxlen=KEPT_SAMPLES)
        self._samples: deque[LatencySample] = deque(maxlen=KEPT_SAMPLES)
        self._reconnects: deque[Reconnect] = deque(maxlen=KEPT_RECONNECTS)

    def layers(self, tool: str | None) -> dict[str, Any]:
        """The policy keys that someone set: the hub's, under the server's, under the tool's."""
        return {**self._layers, **self.config.tool_policies.get(tool or "", {})}

    def policy_of(self, tool: str | None) -> Policy:
        return Policy(**self.layers(tool)) if tool in self.config.tool_policies else self.policy

    def attached(self) -> Member:
        if self.member is None:
            raise NotConnected(self.last_error or "it is not attached").at(self.name, "connect")
        return self.member

    def discovered(self, listing: Listing, round_number: int) -> None:
        """Keep a listing, unless one that was asked for later is already here."""
        now = self._clock()
        with self._lock:
            if round_number > self._round:
                self.listing, self._last_discovery, self._round = listing, now, round_number

    def requested(self, latency: float, error: Error | None) -> None:
        """Note one attempt. A request that never got as far as the transport says nothing about the server."""
        if error is not None and not isinstance(error, (TransportError, Timeout, ProtocolError, RemoteError)):
            return
        carried = error is None or (not isinstance(error, TransportError) and classify(error) == "permanent")
        sample = LatencySample(self._clock(), latency, carried)
        with self._lock:
            self._samples.append(sample)
        if error is not None:
            self.failed(error.cause)

    def failed(self, reason: str) -> None:
        now, reason = self._clock(), self.mask(reason)
        with self._lock:
            self._errors.append(now)
            self.last_error = reason

    def saw(self, shapes: set[str]) -> None:
        with self._lock:
            self._shapes |= shapes

    def lost(self, reason: str) -> None:
        entry = Reconnect(self._clock(), self.mask(reason), None)
        with self._lock:
            self._reconnects.append(entry)

    def restored(self) -> None:
        now = self._clock()
        with self._lock:
            for index, each in enumerate(list(self._reconnects)):
                if each.restored is None:
                    self._reconnects[index] = dataclasses.replace(each, restored=now)

    def trust(self, trusted: bool) -> bool:
        with self._lock:
            previous, self._trusted = self._trusted, trusted
        return previous

    def mask(self, text: str) -> str:
        return self.secrets.excerpt(text, 2000)

    def report(self, level: int, text: str) -> None:
        """Log something that every discovery would find again, once."""
        text = self.mask(text)
        with self._lock:
            if text in self._reported:
                return
            self._reported.append(text)
        log.log(level, "%s", text)

    def errors_within(self, window: float) -> int:
        since = self._clock() - window
        with self._lock:
            return sum(moment > since for moment in self._errors)

    def health(self, window: float) -> Health:
        since = self._clock() - window
        with self._lock:
            samples = [each for each in self._samples if each.time > since]
            reconnects = [each for each in self._reconnects if each.restored is None or each.restored > since]
        return Health(window, samples, reconnects, sum(not each.ok for each in samples) / max(1, len(samples)))

    def view(self) -> ServerView:
        config, errors = self.config, self.errors_within(60)
        bindings = self.auth.bindings() if hasattr(self.auth, "bindings") else 0
        with self._lock:
            latencies = sorted([each.latency for each in self._samples if each.ok][-_RECENT_SAMPLES:])
            return ServerView(
                name=config.name,
                transport=self.transport,
                protocol_version=self.protocol_version,
                url=self.secrets.mask(mask_url(config.url)) if config.url else None,
                command=tuple(self.secrets.mask(mask_command(config.command))) if config.command else None,
                state=self.state,
                last_error=self.last_error,
                last_discovery=self._last_discovery,
                tool_count=len(self.listing.tools),
                resource_count=len(self.listing.resources),
                prompt_count=len(self.listing.prompts),
                latency=latencies[len(latencies) // 2] if latencies else None,
                errors_per_minute=errors,
                oauth_bindings=bindings,
                raw_html_trusted=self._trusted,
                display_modes=self.display_modes,
                content_shapes=tuple(sorted(self._shapes)),
                policy=self.policy,
            )
