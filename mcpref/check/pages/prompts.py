"""server/prompts."""

from __future__ import annotations

import re

from ...wire.jsonrpc import INVALID_PARAMS, member
from ..exchange import Exchange
from ..outcomes import answered, expect_none, offered, some
from ..results import content_blocks, required_arguments
from ..rules import BREAKS, FRESH, IMPLIED, MINOR, MODERN, MUST, PASSIVE, PROBE, SHOULD, check
from ..server_under_test import ServerUnderTest
from ..values import brief, dig
from .common import (
    declares_what_it_lists,
    expect_errors,
    lists_alike_on_every_connection,
    lists_what_it_declares,
    needs_input,
)

LIST = "prompts/list"


def lacking(server: ServerUnderTest, request: Exchange) -> set[str]:
    """The required arguments that a `prompts/get` leaves out."""
    required = required_arguments(server.sample.definition(LIST, request.params.get("name")))
    return set(required).difference(member(request.params, "arguments", dict) or ())


@check("prompts.list", IMPLIED, BREAKS, then={MODERN: MUST}, spec="server/prompts#capabilities", recorded=True)
def lists_prompts(server: ServerUnderTest) -> None:
    """A server that declares `prompts` answers `prompts/list`.

    Fix: Implement `prompts/list`, or take `prompts` out of your capabilities.
    """
    lists_what_it_declares(server, LIST)


@check("prompts.declared", MUST, BREAKS, spec="server/prompts#capabilities", recorded=True)
def declares_prompts(server: ServerUnderTest) -> None:
    """A server that has prompts declares the `prompts` capability.

    Fix: Add `"prompts": {}` to your capabilities. Without it, clients do not ask for the list.
    """
    declares_what_it_lists(server, LIST)


@check("prompts.same-everywhere", MUST, BREAKS, since=MODERN, spec="server/prompts#capabilities", phase=FRESH)
def lists_the_same_prompts(server: ServerUnderTest) -> None:
    """The set of prompts does not depend on the connection.

    Fix: Derive the list from the request and its credentials alone, never from the connection or the process.
    """
    lists_alike_on_every_connection(server, LIST)


@check("prompts.get", IMPLIED, BREAKS, spec="server/prompts#getting-a-prompt", recorded=True)
def gives_what_it_lists(server: ServerUnderTest) -> None:
    """A listed prompt can be got. One that needs arguments may refuse those that were made up for it.

    Fix: Serve each prompt that you list, and mark the arguments that it needs as `required`.
    """
    exchanges = [answered(each) for each in offered(server.sample.prompts, "no prompt is listed")]
    exchanges = some(
        (each for each in exchanges if each.result or not (each.params.get("arguments") or lacking(server, each))),
        "no prompt could be tried",
    )
    expect_none(
        ((f"{each.subject}: {each.summary}", each) for each in exchanges if each.result is None), expected="messages"
    )


@check("prompts.unknown", SHOULD, MINOR, spec="server/prompts#error-handling", phase=PROBE, recorded=True)
def refuses_an_unknown_prompt(server: ServerUnderTest) -> None:
    """Getting a prompt that does not exist gets error -32602.

    Fix: Look the name up first, and answer with error -32602 if you have no such prompt.
    """
    server.needs("prompts")

    def send() -> Exchange:
        return server.request("prompts/get", {"name": server.made_up("-prompt")})

    expect_errors(server, server.provoke_unlisted(send, "prompts/get", LIST), INVALID_PARAMS)


@check("prompts.missing-argument", SHOULD, MINOR, spec="server/prompts#error-handling", phase=PROBE, recorded=True)
def refuses_a_missing_argument(server: ServerUnderTest) -> None:
    """Getting a prompt without a required argument gets error -32602.

    Fix: Check for the required arguments first, and answer with error -32602 if one is missing.
    """
    prompt = offered(
        (each for each, _ in server.sample.listed(LIST) if required_arguments(each)), "no prompt requires an argument"
    )[0]
    exchanges = server.provoke(
        lambda: server.request("prompts/get", {"name": prompt["name"], "arguments": {}}),
        "prompts/get",
        like=lambda each: server.is_servers_doing(each) and lacking(server, each) and not needs_input(each),
    )
    expect_errors(server, exchanges, INVALID_PARAMS)


@check("prompts.mime-types", MUST, MINOR, spec="server/prompts#promptmessage", phase=PASSIVE)
def gives_mime_types(server: ServerUnderTest) -> None:
    """An image, a sound or an embedded resource in a prompt has a valid MIME type.

    Fix: Set `mimeType` to a type and a subtype, such as `image/png`.
    """
    typed = [
        (block["type"], dig(block.get("resource", block), "mimeType"), each)
        for each in server.exchanges("prompts/get")
        for block in content_blocks(each)
        if block.get("type") in ("image", "audio", "resource")
    ]
    expect_none(
        (
            (f"the {kind} in {exchange.subject} has the mimeType {brief(mime)}", exchange)
            for kind, mime, exchange in some(typed, "no prompt had such content")
            if not re.fullmatch(r"[\w!#$&^.+-]+/[\w!#$&^.+-]+\s*(;.*)?", str(mime))
        ),
        expected="a type such as image/png",
    )
