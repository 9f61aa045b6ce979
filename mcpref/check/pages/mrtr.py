"""basic/patterns/mrtr: asking the client for input, in the modern era."""

from __future__ import annotations

from ...wire import jsonrpc
from ...wire.jsonrpc import MISSING_CAPABILITY, member
from ..probe import Probe
from ..rules import MODERN, MUST, WATCH, check, expect_none, some
from ..turn import Turn, brief, dig
from .common import undeclared

PAGE = "basic/patterns/mrtr"
REQUIREMENTS = f"{PAGE}#server-requirements-basic-workflow"
NOT_ASKED = "the server never asked for input"


def asking(server: Probe) -> list[Turn]:
    return [turn for turn in server.turns() if turn.result is not None and turn.complete is None]


@check("mrtr.no-requests", MUST, since=MODERN, spec=PAGE, phase=WATCH)
def makes_no_requests(server: Probe) -> None:
    """A server never sends a JSON-RPC request."""
    requests = [each for each in server.heard() if jsonrpc.is_request(each.message)]
    expect_none(
        ((f"it sent {brief(each.method)}", each.turn) for each in requests), expected="an input_required result"
    )


@check("mrtr.methods", MUST, since=MODERN, spec=f"{PAGE}#supported-requests", phase=WATCH)
def asks_only_where_it_may(server: Probe) -> None:
    """Only `tools/call`, `prompts/get` and `resources/read` are answered with `input_required`."""
    wrong = [turn for turn in asking(server) if turn.method not in ("tools/call", "prompts/get", "resources/read")]
    expect_none(((f"{turn.method} asked for input", turn) for turn in wrong), expected="a complete result")


@check("mrtr.not-empty", MUST, since=MODERN, spec=REQUIREMENTS, phase=WATCH)
def asks_for_something(server: Probe) -> None:
    """An `input_required` result has `inputRequests`, `requestState` or both."""
    empty = [t for t in some(asking(server), NOT_ASKED) if {"inputRequests", "requestState"}.isdisjoint(t.result or ())]
    expect_none(((f"{turn.subject} has neither", turn) for turn in empty), expected="inputRequests or requestState")


@check("mrtr.capabilities", MUST, since=MODERN, spec=REQUIREMENTS, phase=WATCH)
def asks_only_what_the_client_offers(server: Probe) -> None:
    """Input is asked only of a client that declared the capability, and the mode or the use of tools."""
    expect_none(
        (
            (f"{turn.subject} asked for {what}", turn)
            for turn in some(asking(server), NOT_ASKED)
            for request in (member(turn.result, "inputRequests", dict) or {}).values()
            if (what := undeclared(request, turn))
        ),
        expected="error -32021, or a result that does without",
    )


@check("mrtr.missing-capability", MUST, since=MODERN, spec="basic#meta", phase=WATCH)
def names_the_missing_capability(server: Probe) -> None:
    """Error -32021 names the missing capabilities in `data.requiredCapabilities`; over HTTP, with status 400 unless a
    stream has begun."""
    turns = some((turn for turn in server.turns() if turn.code == MISSING_CAPABILITY), "error -32021 was not seen")
    expect_none(
        (
            (f"{turn.summary}, data {brief(dig(turn.error, 'data'))}", turn)
            for turn in turns
            if not member(dig(turn.error, "data"), "requiredCapabilities", dict)
            or (server.http and turn.status != 400 and len(turn.heard) == 1)
        ),
        expected="HTTP 400, and " * server.http + "data.requiredCapabilities",
    )
