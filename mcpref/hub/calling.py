"""Sending requests to one server under a policy: the attempts, the backoff between them, and their record.

This is the path of every call through the hub, so it takes no lock.
"""

from __future__ import annotations

import time
from collections.abc import Callable
from typing import Any, TypeVar

from ..config.policy import Policy
from ..errors import AuthRequired, Error
from ..protocol.operation import Operation
from ..trace import log
from ..wire.content import ToolResult
from .history import ServerHistory
from .hub_client import HubClient
from .listing import Offer
from .middleware import HubCall, Waiting
from .retry import classify, pause_before_retry

T = TypeVar("T")


class Caller:
    """`on_unauthorized` is told why, when the server refuses the hub's own credentials with a 401."""

    def __init__(
        self, client: HubClient, history: ServerHistory, max_result_size: int, on_unauthorized: Callable[[str], None]
    ) -> None:
        self._client, self._history, self._max_result_size = client, history, max_result_size
        self._on_unauthorized = on_unauthorized

    def call(self, offer: Offer, call: HubCall, waiting: Waiting) -> ToolResult:
        client = self._client
        with client.start_call(offer, call, waiting) as operation:
            try:
                result = self._retrying(operation, offer.policy, lambda: client.attempt_call(operation, offer, call))
            except AuthRequired as error:
                # A 403 is about this one call, but a 401 means that every call with these credentials will fail.
                if error.status == 401 and not operation.has_own_credentials:
                    self._on_unauthorized(error.cause)
                raise
            self._history.record_content(result)
            return client.finish_call(result, self._max_result_size, waiting.raise_on_error)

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
                if operation.has_own_credentials and getattr(error, "status", None) in (401, 403):
                    raise  # This is between the server and one caller, so it has no place in the server's record.
                reason = self._client.reason(error)
                self._history.record_failure(time.perf_counter() - start, error, reason)
                pause = pause_before_retry(policy, number, error) if operation.may_resend() else None
                total = operation.deadline.total
                if pause is None or (total is not operation.deadline and pause >= total.left()):
                    raise
                failure = self._history.excerpt(f"mcp[{self._history.name}]: {operation.step}: {reason}")
                log.info("%s; trying again in %.2g s (%s)", failure, pause, classify(error))
                self._client.pause(operation, pause)
                operation.deadline = operation.deadline.renewed()  # `timeout` is for each attempt.
            else:
                if not operation.used_cache:  # That would say nothing of the server's health.
                    self._history.record_success(time.perf_counter() - start)
                return result
