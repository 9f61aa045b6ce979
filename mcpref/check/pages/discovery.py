"""server/discover."""

from __future__ import annotations

from ...wire.jsonrpc import member
from .. import shapes
from ..probe import Probe
from ..rules import MODERN, MUST, check, expect, expect_none
from ..turn import brief
from .common import result_problems


@check("discover.result", MUST, since=MODERN, spec="server/discover")
def answers_discover(server: Probe) -> None:
    """`server/discover` is answered with the server's capabilities and its versions, the one in use among them."""
    turn = server.opened()
    expect(turn.result is not None, expected="a DiscoverResult", actual=turn)
    problems = result_problems(turn.result, shapes.find(shapes.RESULTS, turn.method, server.revision), server.revision)
    expect_none(((text, turn) for text in problems), expected="a DiscoverResult")
    versions = member(turn.result, "supportedVersions", list) or []
    saying = f"supportedVersions is {brief(versions)}"
    expect(server.revision in versions, expected=f"{server.revision} among them", actual=turn, saying=saying)
