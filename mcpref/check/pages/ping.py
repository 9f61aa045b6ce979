"""basic/utilities/ping."""

from __future__ import annotations

from ..probe import Probe
from ..rules import LEGACY, MUST, check, expect


@check("ping.empty-result", MUST, until=LEGACY, spec="basic/utilities/ping#behavior-requirements")
def answers_ping(server: Probe) -> None:
    """`ping` is answered with an empty result."""
    turn = server.ask("ping")
    expect(turn.result is not None and turn.result.keys() <= {"_meta"}, expected="the result {}", actual=turn)
