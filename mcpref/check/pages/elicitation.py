"""client/elicitation: what can be seen of it without declaring URL mode."""

from __future__ import annotations

from ...wire.jsonrpc import URL_ELICITATION_REQUIRED
from .. import shape_matching, shapes
from ..outcomes import expect_none, some
from ..rules import BREAKS, LEGACY, MUST, PASSIVE, check
from ..server_under_test import ServerUnderTest

PAGE = "client/elicitation"
DATA = {"data": {"elicitations": [shapes.URL_ELICITATION]}}


@check(
    "elicitation.error",
    MUST,
    BREAKS,
    since=LEGACY,
    until=LEGACY,
    spec=f"{PAGE}#url-elicitation-required-error",
    phase=PASSIVE,
)
def lists_the_required_elicitations(server: ServerUnderTest) -> None:
    """Error -32042 lists the elicitations that it requires, each in URL mode and with an `elicitationId`.

    Fix: List in `data.elicitations` each URL that the user must visit, with its `mode`, `message` and `elicitationId`.
    """
    exchanges = some(
        (each for each in server.exchanges() if each.code == URL_ELICITATION_REQUIRED), "error -32042 was not seen"
    )
    expect_none(
        (
            (text, each)
            for each in exchanges
            for text in shape_matching.problems(each.error, DATA, server.revision, "error")
        ),
        expected="data.elicitations",
    )
