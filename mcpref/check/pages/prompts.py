"""server/prompts."""

from __future__ import annotations

import re

from ...wire.jsonrpc import INVALID_PARAMS
from ..probe import Probe, answered
from ..rules import IMPLIED, MODERN, MUST, SHOULD, WATCH, check, expect_none, some
from ..tour import NO_SUCH, blocks, required
from ..turn import brief, dig
from .common import declares_what_it_lists, expect_error, lists_alike_on_every_connection, lists_what_it_declares

LIST = "prompts/list"


@check("prompts.list", IMPLIED, then={MODERN: MUST}, spec="server/prompts#capabilities")
def lists_prompts(server: Probe) -> None:
    """A server that declares `prompts` answers `prompts/list`."""
    lists_what_it_declares(server, LIST)


@check("prompts.declared", MUST, spec="server/prompts#capabilities")
def declares_prompts(server: Probe) -> None:
    """A server that has prompts declares the `prompts` capability."""
    declares_what_it_lists(server, LIST)


@check("prompts.same-everywhere", MUST, since=MODERN, spec="server/prompts#capabilities")
def lists_the_same_prompts(server: Probe) -> None:
    """The set of prompts does not depend on the connection."""
    lists_alike_on_every_connection(server, LIST)


@check("prompts.get", IMPLIED, spec="server/prompts#getting-a-prompt")
def gives_what_it_lists(server: Probe) -> None:
    """A listed prompt can be got. One that needs arguments may refuse those that were made up for it."""
    turns = [answered(turn) for turn in server.tour.prompts]
    turns = some((turn for turn in turns if turn.result or not turn.params["arguments"]), "no prompt could be tried")
    expect_none(
        ((f"{turn.subject}: {turn.summary}", turn) for turn in turns if turn.result is None), expected="messages"
    )


@check("prompts.unknown", SHOULD, spec="server/prompts#error-handling")
def refuses_an_unknown_prompt(server: Probe) -> None:
    """Getting a prompt that does not exist gets error -32602."""
    server.needs("prompts")
    expect_error(server, server.ask("prompts/get", {"name": f"{NO_SUCH}-prompt"}), INVALID_PARAMS)


@check("prompts.missing-argument", SHOULD, spec="server/prompts#error-handling")
def refuses_a_missing_argument(server: Probe) -> None:
    """Getting a prompt without a required argument gets error -32602."""
    prompt = some((each for each, _ in server.tour.listed(LIST) if required(each)), "no prompt requires an argument")[0]
    expect_error(server, server.ask("prompts/get", {"name": prompt["name"], "arguments": {}}), INVALID_PARAMS)


@check("prompts.mime-types", MUST, spec="server/prompts#promptmessage", phase=WATCH)
def gives_mime_types(server: Probe) -> None:
    """An image, a sound or an embedded resource in a prompt has a valid MIME type."""
    typed = [
        (block["type"], dig(block.get("resource", block), "mimeType"), turn)
        for turn in server.turns("prompts/get")
        for block in blocks(turn)
        if block.get("type") in ("image", "audio", "resource")
    ]
    expect_none(
        (
            (f"the {kind} in {turn.subject} has the mimeType {brief(mime)}", turn)
            for kind, mime, turn in some(typed, "no prompt had such content")
            if not re.fullmatch(r"[\w!#$&^.+-]+/[\w!#$&^.+-]+\s*(;.*)?", str(mime))
        ),
        expected="a type such as image/png",
    )
