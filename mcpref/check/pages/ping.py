"""basic/utilities/ping."""

from __future__ import annotations

from ..outcomes import expect
from ..rules import LEGACY, MINOR, MUST, check
from ..server_under_test import ServerUnderTest


@check("ping.empty-result", MUST, MINOR, until=LEGACY, spec="basic/utilities/ping#behavior-requirements")
def answers_ping(server: ServerUnderTest) -> None:
    """`ping` is answered with an empty result.

    Fix: Answer `ping` with the result `{}`.
    """
    exchange = server.request("ping")
    expect(
        exchange.result is not None and exchange.result.keys() <= {"_meta"}, expected="the result {}", actual=exchange
    )
