"""What is known of one server: its settings, its state, its lists and how its recent requests went.

Every series is bounded, and every text is masked before it is kept. Recording a request takes no lock, because it is on
the path of every call: a deque's `append` and `copy` are atomic, and readers work on a copy.
"""

from __future__ import annotations

import dataclasses
import itertools
import os
import threading
from collections import deque
from collections.abc import Callable, Mapping
from typing import Any

from ..config.policy import PolicyLayers
from ..config.server_config import ServerConfig
from ..errors import Error, ProtocolError, RemoteError, Timeout, TransportError
from ..masking import Secrets, mask_command, mask_url
from ..wire.content import ToolResult
from .listing import Listing
from .retry import classify
from .views import Health, LatencySample, Reconnect, ServerView

_KEPT_SAMPLES = 1000
_KEPT_RECONNECTS = 100
_SAMPLES_IN_MEDIAN = 10


class ServerHistory:
    def __init__(
        self, config: ServerConfig, clock: Callable[[], float], hub_policy: Mapping[str, Any] | None = None
    ) -> None:
        self.config, self.name, self._clock = config, config.name, clock
        self.policies = PolicyLayers(hub_policy or {}, config.timeout, config.policy, config.tool_policies)
        self._secrets = Secrets.of(config.url or config.command or (), config.headers, config.env, auth=config.auth)

        # The AttachedServer sets these. For a server that is only registered, the Registry sets the state.
        self.state = "offline"
        self.transport, self.protocol_version = config.transport, config.protocol_version
        self.display_modes: tuple[str, ...] = ()
        self.auth: Any = None
        self.pid: int | None = None  # The process that has the connection.
        self.client_secrets: Secrets | None = None  # Only the client knows the tokens that a login has brought.

        self.last_error: str | None = None
        self._error_times: deque[float] = deque(maxlen=_KEPT_SAMPLES)
        self._samples: deque[tuple[float, float, bool]] = deque(maxlen=_KEPT_SAMPLES)  # A LatencySample's fields.
        self._content_shapes: set[str] = set()
        self._discovery_numbers = itertools.count(1)

        # Each of the following is read and then replaced, so writers hold the lock.
        self._lock = threading.Lock()
        self.listing = Listing()
        self._listed_by: dict[str, int] = {}  # For each field of `listing`, the number of the discovery that set it.
        self._last_discovery: float | None = None
        self._raw_html_trusted = False
        self._reconnects: deque[Reconnect] = deque(maxlen=_KEPT_RECONNECTS)

    def mask(self, text: str) -> str:
        """`text` without the server's secrets."""
        if self.client_secrets is not None:
            text = self.client_secrets.mask(text)
        return str(self._secrets.mask(text))

    def excerpt(self, text: str) -> str:
        """The start of `text`, masked and escaped, as one line."""
        return self._secrets.excerpt(self.mask(text), 2000)

    def begin_discovery(self) -> int:
        """A number for `record_lists`. Discoveries can overlap, and the one that began last has the newest lists."""
        return next(self._discovery_numbers)

    def record_lists(self, discovery: int, lists: Mapping[str, list[Any]]) -> None:
        """Replace some fields of `listing`, except those that a later discovery has already set."""
        now = self._clock()
        with self._lock:
            newer = {name: items for name, items in lists.items() if discovery > self._listed_by.get(name, 0)}
            if newer:
                self.listing, self._last_discovery = dataclasses.replace(self.listing, **newer), now
                self._listed_by.update(dict.fromkeys(newer, discovery))

    def record_success(self, latency: float) -> None:
        self._samples.append((self._clock(), latency, True))

    def record_failure(self, latency: float, error: Error, reason: str) -> None:
        if not isinstance(error, (TransportError, Timeout, ProtocolError, RemoteError)):
            return  # The request never got as far as the transport, so it says nothing about the server.
        answered = not isinstance(error, TransportError) and classify(error) == "permanent"
        self._samples.append((self._clock(), latency, answered))
        self.record_error(reason)

    def record_error(self, reason: str) -> None:
        self.last_error = self.excerpt(reason)
        self._error_times.append(self._clock())

    def record_content(self, result: ToolResult) -> None:
        for block in result.content:
            self._content_shapes.add(block.kind)
        if result.structured is not None:
            self._content_shapes.add("structured")

    def record_disconnect(self, reason: str) -> None:
        entry = Reconnect(self._clock(), self.excerpt(reason), None)
        with self._lock:
            self._reconnects.append(entry)

    def record_restored(self) -> None:
        now = self._clock()
        with self._lock:
            for index, each in enumerate(list(self._reconnects)):
                if each.restored is None:
                    self._reconnects[index] = dataclasses.replace(each, restored=now)

    def set_raw_html_trust(self, trusted: bool) -> bool:
        with self._lock:
            previous, self._raw_html_trusted = self._raw_html_trusted, trusted
        return previous

    def errors_within(self, window: float) -> int:
        since = self._clock() - window
        return sum(time > since for time in self._error_times.copy())

    def health(self, window: float) -> Health:
        since = self._clock() - window
        samples = [LatencySample(time, latency, ok) for time, latency, ok in self._samples.copy() if time > since]
        reconnects = [each for each in self._reconnects.copy() if each.restored is None or each.restored > since]
        return Health(window, samples, reconnects, sum(not each.ok for each in samples) / max(1, len(samples)))

    def view(self) -> ServerView:
        config, listing = self.config, self.listing
        is_ours = self.pid in (None, os.getpid())
        latencies = sorted([latency for _, latency, ok in self._samples.copy() if ok][-_SAMPLES_IN_MEDIAN:])
        return ServerView(
            name=config.name,
            transport=self.transport,
            protocol_version=self.protocol_version,
            url=self.mask(mask_url(config.url)) if config.url else None,
            command=tuple(map(self.mask, mask_command(config.command))) if config.command else None,
            state=self.state if is_ours else "offline",
            last_error=self.last_error if is_ours else "its connection belongs to the parent of a fork",
            last_discovery=self._last_discovery,
            tool_count=len(listing.tools),
            resource_count=len(listing.resources),
            prompt_count=len(listing.prompts),
            latency=latencies[len(latencies) // 2] if latencies else None,
            errors_per_minute=self.errors_within(60),
            oauth_bindings=self.auth.bindings() if hasattr(self.auth, "bindings") else 0,
            raw_html_trusted=self._raw_html_trusted,
            display_modes=self.display_modes,
            content_shapes=tuple(sorted(self._content_shapes)),
            policy=self.policies.default,
        )
