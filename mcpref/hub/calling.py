"""Sending requests to one server under a policy: the attempts, the backoff between them, and their record.

This is the path of every call through the hub, so it takes no lock and copies nothing.
"""

from __future__ import annotations

import time
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

from ..config.policy import Policy
from ..errors import AuthRequired, Error, NotConnected
from ..protocol.callbacks import OnProgress
from ..protocol.operation import Operation
from ..system.deadline import Deadline
from ..trace import log
from ..wire.content import ToolResult
from .background import Latch
from .export_properties import restore
from .history import ServerHistory
from .hub_client import HubClient
from .listing import Offer
from .retry import classify, pause_before_retry

T = TypeVar("T")


class Caller:
    """`closed` cuts a backoff short. `on_unauthorized` is told why, when the server refuses a call with a 401."""

    def __init__(
        self,
        client: HubClient,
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
        client, policy = self._client, offer.policy
        if timeout is None:
            timeout = policy.timeout_ms / 1000
        with client.start_call(offer, timeout, on_progress, has_identity=meta is not None) as operation:
            if offer.real_names:
                arguments = restore(arguments, offer.real_names)
            try:
                result = self._retrying(
                    operation, policy, lambda: client.attempt_call(operation, offer, arguments, meta)
                )
            except AuthRequired as error:
                # A 403 is about this one call, but a 401 means that every call will fail.
                if error.status == 401:
                    self._on_unauthorized(error.cause)
                raise
            self._history.record_content(result)
            return client.finish_call(result, self._max_result_size, raise_on_error)

    def fetch_list(self, name: str, policy: Policy) -> list[Any]:
        """The server's "tools", "resources" or "prompts"."""
        with self._client.start_harmless(f"{name}/list") as operation:
            return self._retrying(operation, policy, lambda: self._client.attempt_list(operation, name))

    def ping(self) -> float:
        with self._client.start_harmless("ping") as operation:
            return self._retrying(operation, Policy(max_attempts=1), lambda: self._client.attempt_ping(operation))

    def _retrying(self, operation: Operation, policy: Policy, attempt: Callable[[], T]) -> T:
        """Make attempts until one works or the policy gives up, and record how each went."""
        number = 0
        while True:
            number, start = number + 1, time.perf_counter()
            try:
                result = attempt()
            except Error as error:
                reason = self._client.reason(error)
                self._history.record_failure(time.perf_counter() - start, error, reason)
                pause = pause_before_retry(policy, number, error) if operation.may_resend() else None
                if pause is None:
                    raise
                failure = self._history.excerpt(f"mcp[{self._history.name}]: {operation.step}: {reason}")
                log.info("%s; trying again in %.2g s (%s)", failure, pause, classify(error))
                if self._closed.wait(pause):
                    raise NotConnected("the server was detached") from error
                operation.deadline = Deadline(operation.deadline.seconds)  # The timeout is for each attempt.
            else:
                self._history.record_success(time.perf_counter() - start)
                return result
