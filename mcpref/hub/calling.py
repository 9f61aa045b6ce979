"""Sending requests to one server under a policy: the attempts, the backoff between them, and their record.

This is the path of every call through the hub, so it takes no lock and copies nothing.
"""

from __future__ import annotations

import time
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

from ..client.client import Client
from ..config.policy import Policy
from ..errors import AuthRequired, Error, NotConnected, Timeout, TransportError
from ..protocol.connection import OnProgress
from ..trace import log
from ..wire.content import ToolResult
from ..wire.listings import Tool
from . import results
from .background import Latch
from .history import ServerHistory
from .listing import Offer
from .retry import classify, may_have_run, pause_before_retry

T = TypeVar("T")


class Caller:
    """`closed` cuts a backoff short. `on_unauthorized` is told why, when the server refuses a call with a 401."""

    def __init__(
        self,
        client: Client,
        history: ServerHistory,
        max_result_size: int,
        closed: Latch,
        on_unauthorized: Callable[[str], None],
    ) -> None:
        self._client, self._history, self._max_result_size = client, history, max_result_size
        self._closed, self._on_unauthorized = closed, on_unauthorized

    def call(
        self,
        offer: Offer,
        arguments: Mapping[str, Any] | None,
        meta: Mapping[str, Any] | None,
        timeout: float | None,
        on_progress: OnProgress,
        raise_on_error: bool,
    ) -> ToolResult:
        if timeout is None:
            timeout = offer.policy.timeout_ms / 1000

        def send() -> ToolResult:
            return results.fetch(self._client, offer, arguments, meta, timeout, on_progress)

        try:
            result = self.attempt(send, offer.policy, harmless=_is_harmless(offer))
        except AuthRequired as error:
            # A 403 is about this one call, but a 401 means that every call will fail.
            if error.status == 401 and not error._from_callback:
                self._on_unauthorized(error.cause)
            raise
        self._history.record_content(result)
        return results.finish(self._client, offer, result, self._max_result_size, raise_on_error)

    def ping(self) -> float:
        return self.attempt(self._client.ping, Policy(max_attempts=1), harmless=True)

    def attempt(self, send: Callable[[], T], policy: Policy, *, harmless: bool) -> T:
        """Call `send` until it works or the policy gives up, and record how each attempt went."""
        attempt, maybe_sent = 0, False
        while True:
            attempt, start = attempt + 1, time.perf_counter()
            try:
                result = send()
            except Error as error:
                if error._from_callback:
                    raise  # It may be another call's error, and must not get this call sent again.
                self._history.record_failure(time.perf_counter() - start, error)
                pause = pause_before_retry(policy, attempt, error, harmless=harmless)
                maybe_sent |= may_have_run(error)
                if pause is None:
                    if isinstance(error, (TransportError, Timeout)):
                        error.maybe_sent = maybe_sent  # The caller asks about the call, not about its last attempt.
                    raise
                log.info("%s; trying again in %.2g s (%s)", error, pause, classify(error))
                if self._closed.wait(pause):
                    detached = NotConnected("the server was detached")
                    raise detached.at(self._history.name, error.step or "call") from error
            else:
                self._history.record_success(time.perf_counter() - start)
                return result


def _is_harmless(offer: Offer) -> bool:
    """Whether running it twice does no harm. That is so for resources and prompts, and for tools that say so."""
    if not isinstance(offer.item, Tool):
        return True
    hints = offer.item.annotations
    return hints.get("readOnlyHint") is True or hints.get("idempotentHint") is True
