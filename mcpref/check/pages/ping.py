"""basic/utilities/ping."""

from __future__ import annotations

from ..outcomes import answered, expect
from ..rules import LEGACY, MINOR, MUST, check
from ..server_under_test import ServerUnderTest


@check("ping.empty-result", MUST, MINOR, until=LEGACY, spec="basic/utilities/ping#behavior-requirements", recorded=True)
def answers_ping(server: ServerUnderTest) -> None:
    """`ping` is answered with an empty result.

    Fix: Answer `ping` with the result `{}`.
    """
    for exchange in map(answered, server.requests("ping")):
        is_empty = exchange.result is not None and exchange.result.keys() <= {"_meta"}
        expect(is_empty, expected="the result {}", actual=exchange)
