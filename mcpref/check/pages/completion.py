"""server/utilities/completion."""

from __future__ import annotations

from ...wire.jsonrpc import INVALID_PARAMS, METHOD_NOT_FOUND, member
from ..exchange import Exchange
from ..outcomes import answered, does_not_apply, expect, expect_none, offered, some
from ..rules import BREAKS, IMPLIED, MINOR, MODERN, MUST, PASSIVE, PROBE, SHOULD, check
from ..server_under_test import ServerUnderTest
from ..values import dig
from .common import expect_error, expect_errors, was_served_or_got

METHOD, PAGE = "completion/complete", "server/utilities/completion"


def values(exchange: Exchange) -> list[object]:
    return member(dig(exchange.result, "completion"), "values", list) or []


@check("completion.complete", IMPLIED, BREAKS, since="2025-03-26", spec=f"{PAGE}#requesting-completions", recorded=True)
def completes(server: ServerUnderTest) -> None:
    """A server that declares `completions` has the method.

    Fix: Implement `completion/complete`, if only with an empty list of values, or take `completions` out of your
    capabilities.
    """
    exchanges = offered(server.sample.completions, "no prompt or template has an argument")
    for exchange in exchanges:
        expect(answered(exchange).code != METHOD_NOT_FOUND, expected="a completion, even an empty one", actual=exchange)
    some((each for each in exchanges if each.worked), f"no completion worked: {exchanges[0].summary}")


@check(
    "completion.unknown-prompt",
    SHOULD,
    MINOR,
    since="2025-03-26",
    spec=f"{PAGE}#error-handling",
    phase=PROBE,
    recorded=True,
)
def refuses_an_unknown_prompt(server: ServerUnderTest) -> None:
    """A completion for a prompt that does not exist gets error -32602.

    Fix: Look the prompt up first, and answer with error -32602 if you have no such prompt.
    """
    server.needs("completions")

    def send() -> Exchange:
        ref = {"type": "ref/prompt", "name": server.made_up("-prompt")}
        return server.request(METHOD, {"ref": ref, "argument": {"name": "a", "value": ""}})

    for exchange in server.provoke_unlisted(send, METHOD, "prompts/list"):
        if exchange.code == METHOD_NOT_FOUND:
            does_not_apply("the server does not have the method")
        expect_error(server, exchange, INVALID_PARAMS)


@check("completion.missing-argument", SHOULD, MINOR, since="2025-03-26", spec=f"{PAGE}#error-handling", phase=PROBE)
def refuses_a_missing_argument(server: ServerUnderTest) -> None:
    """A completion that names no argument gets error -32602.

    Fix: Check the params first, and answer with error -32602 if `argument` is missing.
    """
    first = some((each for each in server.sample.completions if each.result), "no completion was seen")[0]
    expect_error(server, server.request(METHOD, {"ref": first.params["ref"]}), INVALID_PARAMS)


@check("completion.declared", MUST, MINOR, since="2025-03-26", spec=f"{PAGE}#capabilities", recorded=True)
def declares_completions(server: ServerUnderTest) -> None:
    """A server that completes arguments declares the `completions` capability.

    Fix: Add `"completions": {}` to your capabilities. Without it, clients do not ask.
    """
    if not server.declares("completions"):
        exchanges = server.exchanges(METHOD)
        if server.is_live:
            requests = (server.new_request(METHOD, params) for params in server.sample.completion_params[:3])
            exchanges = list(map(server.send_maybe_ignored, requests))
        exchange = offered(filter(values, exchanges), "the server neither declares nor offers completions")[0]
        expect(False, expected="the completions capability", actual=exchange, saying="it completes without it")


@check(
    "completion.unsupported",
    SHOULD,
    MINOR,
    since="2025-03-26",
    spec=f"{PAGE}#error-handling",
    phase=PROBE,
    recorded=True,
)
def says_that_it_does_not_complete(server: ServerUnderTest) -> None:
    """A server without the `completions` capability refuses the method with error -32601.

    Fix: Answer `completion/complete` with error -32601, or declare `completions`.
    """
    if server.declares("completions"):
        does_not_apply("the server declares completions")

    def send() -> Exchange:
        params = offered(server.sample.completion_params, "no prompt or template has an argument")[0]
        return server.send_maybe_ignored(server.new_request(METHOD, params))

    expect_errors(server, server.provoke(send, METHOD, like=was_served_or_got(METHOD_NOT_FOUND)), METHOD_NOT_FOUND)


@check("completion.limit", IMPLIED, BREAKS, then={MODERN: MUST}, spec=f"{PAGE}#completion-results", phase=PASSIVE)
def gives_a_hundred_values_at_most(server: ServerUnderTest) -> None:
    """A completion has at most 100 values.

    Fix: Send the first 100 values, and set `hasMore`.
    """
    exchanges = some((each for each in server.exchanges(METHOD) if each.result), "no completion was seen")
    expect_none(
        ((f"{len(values(each))} values", each) for each in exchanges if len(values(each)) > 100), expected="100 at most"
    )
