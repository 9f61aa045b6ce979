"""server/discover."""

from __future__ import annotations

from ...wire.jsonrpc import member
from .. import shape_matching, shapes
from ..outcomes import expect, expect_none
from ..rules import BREAKS, MODERN, MUST, check
from ..server_under_test import ServerUnderTest
from ..values import brief
from .common import result_problems


@check("discover.result", MUST, BREAKS, since=MODERN, spec="server/discover", recorded=True)
def answers_discover(server: ServerUnderTest) -> None:
    """`server/discover` is answered with the server's capabilities and its versions, the one in use among them.

    Fix: Implement `server/discover`, and answer with `supportedVersions` and `capabilities`.
    """
    exchange = server.handshake()
    expect(exchange.result is not None, expected="a DiscoverResult", actual=exchange)
    problems = result_problems(
        exchange.result, shape_matching.find(shapes.RESULTS, exchange.method, server.revision), server.revision
    )
    expect_none(((text, exchange) for text in problems), expected="a DiscoverResult")
    versions = member(exchange.result, "supportedVersions", list) or []
    saying = f"supportedVersions is {brief(versions)}"
    expect(server.revision in versions, expected=f"{server.revision} among them", actual=exchange, saying=saying)
