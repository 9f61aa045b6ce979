"""basic/utilities/progress. On a shared channel, a notification finds its turn by its token."""

from __future__ import annotations

from ..probe import Probe
from ..rules import MUST, WATCH, check, expect_none, some
from ..shapes import is_a
from ..turn import Heard, brief, dig

PAGE = "basic/utilities/progress"


def reports(server: Probe) -> list[Heard]:
    return some(server.heard("notifications/progress"), "the server reported no progress")


def known(server: Probe) -> list[Heard]:
    """The reports whose token was given, each with the turn that gave it. HTTP may carry them on another stream."""
    turns = {dig(turn.params, "_meta", "progressToken"): turn for turn in server.turns()}
    return [
        each._replace(turn=turns[token])
        for each in reports(server)
        if isinstance(token := each.params.get("progressToken"), str) and token in turns
    ]


@check("progress.token", MUST, spec=f"{PAGE}#behavior-requirements", phase=WATCH)
def uses_only_given_tokens(server: Probe) -> None:
    """Progress is reported only under a token that a request gave."""
    given = {id(each.message) for each in known(server)}
    strays = [each for each in reports(server) if id(each.message) not in given]
    wrong = [(f"it used the token {brief(each.params.get('progressToken'))}", each.turn) for each in strays]
    expect_none(wrong, expected="the request's progressToken")


@check("progress.increases", MUST, spec=f"{PAGE}#progress-flow", phase=WATCH)
def progress_increases(server: Probe) -> None:
    """`progress` is greater in each notification than in the one before."""
    steps = [(each.turn, each.params["progress"]) for each in known(server) if is_a(each.params.get("progress"), float)]
    pairs = [(turn, one, two) for (turn, one), (other, two) in zip(steps, steps[1:]) if turn is other]
    expect_none(
        (
            (f"{turn.subject} went from {one} to {two}", turn)
            for turn, one, two in some(pairs, "no request reported progress twice")
            if two <= one
        ),
        expected="a greater value",
    )


@check("progress.stops", MUST, spec=f"{PAGE}#implementation-notes", phase=WATCH)
def progress_stops(server: Probe) -> None:
    """No progress is reported after the response."""
    # Order is certain only within one stream.
    in_order = [each for each in reports(server) if dig(each.turn.params, "_meta", "progressToken")]
    late = [each for each in in_order if each.late]
    expect_none(
        ((f"{each.turn.subject} reported progress after its response", each.turn) for each in late), expected="none"
    )
