"""server/prompts."""

from __future__ import annotations

import re

from ...wire.jsonrpc import INVALID_PARAMS
from ..outcomes import answered, expect_none, some
from ..results import content_blocks, required_arguments
from ..rules import IMPLIED, MODERN, MUST, PASSIVE, SHOULD, check
from ..sample import NO_SUCH
from ..server_under_test import ServerUnderTest
from ..values import brief, dig
from .common import declares_what_it_lists, expect_error, lists_alike_on_every_connection, lists_what_it_declares

LIST = "prompts/list"


@check("prompts.list", IMPLIED, then={MODERN: MUST}, spec="server/prompts#capabilities")
def lists_prompts(server: ServerUnderTest) -> None:
    """A server that declares `prompts` answers `prompts/list`."""
    lists_what_it_declares(server, LIST)


@check("prompts.declared", MUST, spec="server/prompts#capabilities")
def declares_prompts(server: ServerUnderTest) -> None:
    """A server that has prompts declares the `prompts` capability."""
    declares_what_it_lists(server, LIST)


@check("prompts.same-everywhere", MUST, since=MODERN, spec="server/prompts#capabilities")
def lists_the_same_prompts(server: ServerUnderTest) -> None:
    """The set of prompts does not depend on the connection."""
    lists_alike_on_every_connection(server, LIST)


@check("prompts.get", IMPLIED, spec="server/prompts#getting-a-prompt")
def gives_what_it_lists(server: ServerUnderTest) -> None:
    """A listed prompt can be got. One that needs arguments may refuse those that were made up for it."""
    exchanges = [answered(each) for each in server.sample.prompts]
    exchanges = some(
        (each for each in exchanges if each.result or not each.params["arguments"]), "no prompt could be tried"
    )
    expect_none(
        ((f"{each.subject}: {each.summary}", each) for each in exchanges if each.result is None), expected="messages"
    )


@check("prompts.unknown", SHOULD, spec="server/prompts#error-handling")
def refuses_an_unknown_prompt(server: ServerUnderTest) -> None:
    """Getting a prompt that does not exist gets error -32602."""
    server.needs("prompts")
    expect_error(server, server.request("prompts/get", {"name": f"{NO_SUCH}-prompt"}), INVALID_PARAMS)


@check("prompts.missing-argument", SHOULD, spec="server/prompts#error-handling")
def refuses_a_missing_argument(server: ServerUnderTest) -> None:
    """Getting a prompt without a required argument gets error -32602."""
    prompt = some(
        (each for each, _ in server.sample.listed(LIST) if required_arguments(each)), "no prompt requires an argument"
    )[0]
    expect_error(server, server.request("prompts/get", {"name": prompt["name"], "arguments": {}}), INVALID_PARAMS)


@check("prompts.mime-types", MUST, spec="server/prompts#promptmessage", phase=PASSIVE)
def gives_mime_types(server: ServerUnderTest) -> None:
    """An image, a sound or an embedded resource in a prompt has a valid MIME type."""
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
