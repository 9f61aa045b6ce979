"""Whether a failed attempt is retried, and after how long.

A failure is classified by its type and HTTP status, never by its words. Whether a retry is safe at all is for
`Operation.may_resend` to say.
"""

from __future__ import annotations

import random

from ..config.policy import Policy
from ..errors import AuthRequired, Error, RemoteError, Timeout, TransportError


def classify(error: Error) -> str:
    """The class of a failure, as a policy's `retry_on` spells it."""
    if isinstance(error, Timeout):
        return "timeout"
    if isinstance(error, AuthRequired) or not isinstance(error, (TransportError, RemoteError)):
        return "permanent"
    if error.status is None or error.status < 300:
        return "transient" if isinstance(error, TransportError) else "permanent"
    if error.status >= 500:
        return "5xx"
    return {408: "timeout", 429: "transient"}.get(error.status, "permanent")


def pause_before_retry(policy: Policy, attempt: int, error: Error) -> float | None:
    """The seconds to wait after failed attempt number `attempt`, or None to give up."""
    kind = classify(error)
    if attempt >= policy.max_attempts or kind == "permanent" or kind not in policy.retry_on:
        return None
    longest = policy.backoff_max_ms / 1000
    retry_after = getattr(error, "retry_after", None) or 0.0
    if retry_after > longest:
        # Retrying early would ignore the server's request, and waiting so long would look like a hang.
        return None
    try:
        backoff = min(longest, policy.backoff_base_ms / 1000 * policy.backoff_mult ** (attempt - 1))
    except OverflowError:
        backoff = longest
    return max(retry_after, backoff * random.uniform(0.5, 1))
