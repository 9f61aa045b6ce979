"""client/elicitation: what can be seen of it without declaring URL mode."""

from __future__ import annotations

from ...wire.jsonrpc import URL_ELICITATION_REQUIRED
from .. import shapes
from ..probe import Probe
from ..rules import LEGACY, MUST, WATCH, check, expect_none, some

PAGE = "client/elicitation"
DATA = {"data": {"elicitations": [shapes.URL_ELICITATION]}}


@check(
    "elicitation.error", MUST, since=LEGACY, until=LEGACY, spec=f"{PAGE}#url-elicitation-required-error", phase=WATCH
)
def lists_the_required_elicitations(server: Probe) -> None:
    """Error -32042 lists the elicitations that it requires, each in URL mode and with an `elicitationId`."""
    turns = some(
        (turn for turn in server.turns() if turn.code == URL_ELICITATION_REQUIRED), "error -32042 was not seen"
    )
    expect_none(
        ((text, turn) for turn in turns for text in shapes.problems(turn.error, DATA, server.revision, "error")),
        expected="data.elicitations",
    )
