"""server/utilities/completion."""

from __future__ import annotations

from ...wire.jsonrpc import INVALID_PARAMS, METHOD_NOT_FOUND, member
from ..probe import Probe, answered
from ..rules import DISTURB, IMPLIED, MODERN, MUST, SHOULD, WATCH, check, expect, expect_none, skip, some
from ..tour import NO_SUCH
from ..turn import Turn, dig
from .common import expect_error

METHOD, PAGE = "completion/complete", "server/utilities/completion"


def values(turn: Turn) -> list[object]:
    return member(dig(turn.result, "completion"), "values", list) or []


@check("completion.complete", IMPLIED, since="2025-03-26", spec=f"{PAGE}#requesting-completions")
def completes(server: Probe) -> None:
    """A server that declares `completions` has the method."""
    for turn in some(server.tour.completions, "no prompt or template has an argument"):
        expect(answered(turn).code != METHOD_NOT_FOUND, expected="a completion, even an empty one", actual=turn)


@check("completion.unknown-prompt", SHOULD, since="2025-03-26", spec=f"{PAGE}#error-handling")
def refuses_an_unknown_prompt(server: Probe) -> None:
    """A completion for a prompt that does not exist gets error -32602."""
    server.needs("completions")
    params = {"ref": {"type": "ref/prompt", "name": f"{NO_SUCH}-prompt"}, "argument": {"name": "a", "value": ""}}
    turn = server.ask(METHOD, params)
    if turn.code == METHOD_NOT_FOUND:
        skip("the server does not have the method")
    expect_error(server, turn, INVALID_PARAMS)


@check("completion.missing-argument", SHOULD, since="2025-03-26", spec=f"{PAGE}#error-handling")
def refuses_a_missing_argument(server: Probe) -> None:
    """A completion that names no argument gets error -32602."""
    first = some((turn for turn in server.tour.completions if turn.result), "no completion was seen")[0]
    expect_error(server, server.ask(METHOD, {"ref": first.params["ref"]}), INVALID_PARAMS)


@check("completion.declared", MUST, since="2025-03-26", spec=f"{PAGE}#capabilities")
def declares_completions(server: Probe) -> None:
    """A server that completes arguments declares the `completions` capability."""
    if not server.declares("completions"):
        turns = [server.venture(server.message(METHOD, params)) for params in server.tour.completable[:3]]
        turn = some(filter(values, turns), "the server neither declares nor offers completions")[0]
        expect(False, expected="the completions capability", actual=turn, saying="it completes without it")


@check("completion.unsupported", SHOULD, since="2025-03-26", spec=f"{PAGE}#error-handling", phase=DISTURB)
def says_that_it_does_not_complete(server: Probe) -> None:
    """A server without the `completions` capability refuses the method with error -32601."""
    if server.declares("completions"):
        skip("the server declares completions")
    params = some(server.tour.completable, "no prompt or template has an argument")[0]
    expect_error(server, server.venture(server.message(METHOD, params)), METHOD_NOT_FOUND)


@check("completion.limit", IMPLIED, then={MODERN: MUST}, spec=f"{PAGE}#completion-results", phase=WATCH)
def gives_a_hundred_values_at_most(server: Probe) -> None:
    """A completion has at most 100 values."""
    turns = some((turn for turn in server.turns(METHOD) if turn.result), "no completion was seen")
    expect_none(((f"{len(values(t))} values", t) for t in turns if len(values(t)) > 100), expected="100 at most")
