"""basic/patterns/mrtr: asking the client for input, in the modern era."""

from __future__ import annotations

from ...wire import jsonrpc
from ...wire.jsonrpc import MISSING_CAPABILITY, member
from ..exchange import Exchange
from ..outcomes import expect_none, some
from ..rules import BREAKS, MINOR, MODERN, MUST, PASSIVE, check
from ..server_under_test import ServerUnderTest
from ..values import brief, dig
from .common import undeclared

PAGE = "basic/patterns/mrtr"
REQUIREMENTS = f"{PAGE}#server-requirements-basic-workflow"
NOT_ASKED = "the server never asked for input"


def input_required(server: ServerUnderTest) -> list[Exchange]:
    return [each for each in server.with_results() if each.complete is None]


@check("mrtr.no-requests", MUST, BREAKS, since=MODERN, spec=PAGE, phase=PASSIVE)
def makes_no_requests(server: ServerUnderTest) -> None:
    """A server never sends a JSON-RPC request.

    Fix: Return a result with `"resultType": "input_required"`, and put the request in its `inputRequests`.
    """
    requests = [each for each in server.received() if jsonrpc.is_request(each.message)]
    expect_none(((f"it sent {brief(each.method)}", each) for each in requests), expected="an input_required result")


@check("mrtr.methods", MUST, BREAKS, since=MODERN, spec=f"{PAGE}#supported-requests", phase=PASSIVE)
def asks_only_where_it_may(server: ServerUnderTest) -> None:
    """Only `tools/call`, `prompts/get` and `resources/read` are answered with `input_required`.

    Fix: Answer every other method with a complete result or an error.
    """
    wrong = [
        each for each in input_required(server) if each.method not in ("tools/call", "prompts/get", "resources/read")
    ]
    expect_none(((f"{each.method} asked for input", each) for each in wrong), expected="a complete result")


@check("mrtr.not-empty", MUST, BREAKS, since=MODERN, spec=REQUIREMENTS, phase=PASSIVE)
def asks_for_something(server: ServerUnderTest) -> None:
    """An `input_required` result has `inputRequests`, `requestState` or both.

    Fix: Add the `inputRequests` that you need answered, or a `requestState` for the client to send back.
    """
    empty = [
        each
        for each in some(input_required(server), NOT_ASKED)
        if {"inputRequests", "requestState"}.isdisjoint(each.result or ())
    ]
    expect_none(((f"{each.subject} has neither", each) for each in empty), expected="inputRequests or requestState")


@check("mrtr.capabilities", MUST, BREAKS, since=MODERN, spec=REQUIREMENTS, phase=PASSIVE)
def asks_only_what_the_client_offers(server: ServerUnderTest) -> None:
    """Input is asked only of a client that declared the capability, and the mode or the use of tools.

    Fix: Look at the client's capabilities in `_meta` first, and answer with error -32021 if it lacks one that you need.
    """
    expect_none(
        (
            (f"{each.subject} asked for {what}", each)
            for each in some(input_required(server), NOT_ASKED)
            for request in (member(each.result, "inputRequests", dict) or {}).values()
            if (what := undeclared(server, request, each))
        ),
        expected="error -32021, or a result that does without",
    )


@check("mrtr.missing-capability", MUST, MINOR, since=MODERN, spec="basic#meta", phase=PASSIVE)
def names_the_missing_capability(server: ServerUnderTest) -> None:
    """Error -32021 names the missing capabilities in `data.requiredCapabilities`; over HTTP, with status 400 unless a
    stream has begun.

    Fix: Add `data.requiredCapabilities` to the error, and over HTTP send it with status 400.
    """
    exchanges = some(
        (each for each in server.exchanges() if each.code == MISSING_CAPABILITY), "error -32021 was not seen"
    )
    expect_none(
        (
            (f"{each.summary}, data {brief(dig(each.error, 'data'))}", each)
            for each in exchanges
            if not member(dig(each.error, "data"), "requiredCapabilities", dict)
            or (server.streamable_http and each.status != 400 and len(each.received) == 1)
        ),
        expected="HTTP 400, and data.requiredCapabilities" if server.streamable_http else "data.requiredCapabilities",
    )
