"""How much a server may make the client hold or do."""

from __future__ import annotations

from dataclasses import dataclass

from .errors import ConfigError


@dataclass(frozen=True, init=False)
class Limits:
    """Bounds on what a server may send, and on how much is under way at once.

    `message_size` is in bytes after decompression, `nesting` in levels of JSON. `pages` bounds one listing,
    `input_rounds` the questions within one request, and `queued_events` and `queued_bytes` what waits for a slow
    callback. `calls_in_flight` bounds the calls that `submit` has started and that have not ended. `cached_results`
    and `cached_bytes` bound what a client keeps with `cache=True`.
    """

    message_size: int
    nesting: int
    pages: int
    input_rounds: int
    queued_events: int
    queued_bytes: int
    calls_in_flight: int
    cached_results: int
    cached_bytes: int

    def __init__(
        self,
        *,
        message_size: int = 64 * 1024 * 1024,
        nesting: int = 200,
        pages: int = 1000,
        input_rounds: int = 16,
        queued_events: int = 10_000,
        queued_bytes: int = 64 * 1024 * 1024,
        calls_in_flight: int = 256,
        cached_results: int = 1000,
        cached_bytes: int = 32 * 1024 * 1024,
    ) -> None:
        # Written out because dataclasses have no keyword-only fields before Python 3.10.
        vars(self).update(
            message_size=message_size,
            nesting=nesting,
            pages=pages,
            input_rounds=input_rounds,
            queued_events=queued_events,
            queued_bytes=queued_bytes,
            calls_in_flight=calls_in_flight,
            cached_results=cached_results,
            cached_bytes=cached_bytes,
        )
        for name, value in vars(self).items():
            if type(value) is not int or value < 1:
                raise ConfigError(f"Limits.{name} must be a whole number above zero, not {value!r}")
