"""server/tools."""

from __future__ import annotations

import json
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from ...errors import SchemaError
from ...wire.headers import mirrors
from ...wire.jsonrpc import member
from ...wire.schema import Schema
from ..probe import Probe, answered
from ..rules import IMPLIED, MODERN, MUST, SHOULD, WATCH, check, expect, expect_none, skip, some
from ..tour import NO_CALLS, NO_SUCH, blocks, names
from ..turn import Turn, brief, dig
from .common import declares_what_it_lists, lists_alike_on_every_connection, lists_what_it_declares

LIST = "tools/list"


def results(server: Probe) -> list[Turn]:
    return some((turn for turn in server.turns("tools/call") if turn.complete is not None), NO_CALLS)


@check("tools.list", IMPLIED, then={MODERN: MUST}, spec="server/tools#capabilities")
def lists_tools(server: Probe) -> None:
    """A server that declares `tools` answers `tools/list`."""
    lists_what_it_declares(server, LIST)


@check("tools.declared", MUST, spec="server/tools#capabilities")
def declares_tools(server: Probe) -> None:
    """A server that has tools declares the `tools` capability."""
    declares_what_it_lists(server, LIST)


@check("tools.same-everywhere", MUST, since=MODERN, spec="server/tools#capabilities")
def lists_the_same_tools(server: Probe) -> None:
    """The set of tools does not depend on the connection."""
    lists_alike_on_every_connection(server, LIST)


@check("tools.order", SHOULD, since=MODERN, spec="server/tools#capabilities")
def keeps_the_order(server: Probe) -> None:
    """The same tools are listed in the same order each time."""
    first = [tool["name"] for tool, _ in server.tour.listed(LIST)]
    if len(first) < 2:
        skip("there are fewer than two tools")
    pages = server.tour.walk(LIST)
    answered(pages[-1])
    if sorted(names(pages)) != sorted(first):
        skip("the set of tools changed")
    expect(names(pages) == first, expected=brief(first), actual=pages[0], saying=brief(names(pages)))


@check("tools.names", SHOULD, since="2025-11-25", spec="server/tools#tool-names")
def names_tools_plainly(server: Probe) -> None:
    """A tool's name has 1 to 128 ASCII letters, digits, underscores, hyphens and dots."""
    tools = some(server.tour.listed(LIST), "there are no tools")
    wrong = [
        (brief(tool["name"]), page) for tool, page in tools if not re.fullmatch(r"[\w.-]{1,128}", tool["name"], re.A)
    ]
    expect_none(wrong, expected="names that match [A-Za-z0-9_.-]{1,128}")


@check("tools.unique", IMPLIED, then={"2025-11-25": SHOULD}, spec="server/tools#tool")
def names_tools_once(server: Probe) -> None:
    """No two tools have the same name."""
    pages = server.tour.pages(LIST)
    tools = some(server.tour.listed(LIST), "there are no tools")
    if len(pages) > 1 and dig(pages[-1].result, "nextCursor") is not None:
        skip("the list does not end")
    counts = Counter(tool["name"] for tool, _ in tools)
    twice = [(f"{brief(tool['name'])} is listed twice", page) for tool, page in tools if counts[tool["name"]] > 1]
    expect_none(twice, expected="unique names")


@check("tools.header-annotations", MUST, since=MODERN, spec="server/tools#x-mcp-header")
def marks_headers_validly(server: Probe) -> None:
    """Each `x-mcp-header` is a header name, unique in its tool, on a string, integer or boolean that is reached
    through `properties` alone."""

    def offences() -> Iterator[tuple[str, Turn]]:
        marked = [
            each for each in server.tour.listed(LIST) if '"x-mcp-header"' in json.dumps(each[0].get("inputSchema"))
        ]
        for tool, page in some(marked, "no tool has an x-mcp-header"):
            try:
                mirrors(tool["inputSchema"])
            except SchemaError as error:
                yield f"{brief(tool['name'])}: {error}", page

    expect_none(offences(), expected="annotations that a client can accept")


@check("tools.call", IMPLIED, spec="server/tools#calling-tools")
def answers_calls(server: Probe) -> None:
    """A call of a listed tool gets a result or a JSON-RPC error other than "method not found", and the server lives
    on. A tool that is only slow is cancelled, and not held against it."""
    turns = some(server.tour.calls, "no tool is marked read-only and has a schema that arguments could be made for")
    for turn in turns:
        after = server.tour.aftermath.get(turn)
        if turn not in server.tour.slow or (after and not after.answered):
            expect(answered(turn).reply and turn.code != -32601, expected=f"a reply to {turn.subject}", actual=turn)
        if after:
            answered(after)
    some((turn for turn in turns if turn not in server.tour.slow), "no tool finished in time")


@check("tools.unknown", IMPLIED, spec="server/tools#error-handling")
def refuses_an_unknown_tool(server: Probe) -> None:
    """A call of a tool that does not exist gets a JSON-RPC error, not a result."""
    server.needs("tools")
    if not server.tour.call_read_only:
        skip("it needs --call-read-only")
    turn = server.ask("tools/call", {"name": f"{NO_SUCH}-tool", "arguments": {}})
    expect(turn.error, expected="a JSON-RPC error, such as -32602", actual=turn)


@check("tools.validates-input", MUST, spec="server/tools#security-considerations")
def validates_input(server: Probe) -> None:
    """A call that lacks a required argument is refused, by an error or by a result with `isError`."""

    def needed(turn: Turn) -> list[str]:
        schema = server.tour.tool(turn.params["name"]).get("inputSchema")
        required = member(schema, "required", list) or ()
        return [name for name in required if "default" not in (member(dig(schema, "properties"), name, dict) or ())]

    worked = [turn for turn in server.tour.calls if turn.complete and not turn.complete.get("isError") and needed(turn)]
    for first in some(worked, "no read-only tool with a required argument worked")[:3]:
        turn = server.ask("tools/call", {"name": first.params["name"], "arguments": {}})
        saying = f"{turn.subject} succeeded without {brief(needed(first))}"
        expect(not turn.complete or turn.complete.get("isError"), expected="a refusal", actual=turn, saying=saying)


@check("tools.output-schema", MUST, since="2025-06-18", spec="server/tools#output-schema", phase=WATCH)
def keeps_to_the_output_schema(server: Probe) -> None:
    """When a tool with an `outputSchema` succeeds, its `structuredContent` is there and conforms."""
    verdicts = []
    for turn in results(server):
        schema, result = server.tour.tool(turn.params["name"]).get("outputSchema"), turn.result or {}
        if schema is not None and not result.get("isError"):
            with suppress(SchemaError):  # which schema.valid reports
                missing = "structuredContent" not in result
                problem = (
                    "structuredContent is missing" if missing else Schema(schema).problem(result["structuredContent"])
                )
                verdicts.append((problem, turn))
    some(verdicts, "no tool with a usable outputSchema succeeded")
    wrong = [(f"{turn.subject}: {problem}", turn) for problem, turn in verdicts if problem]
    expect_none(wrong, expected="structuredContent that conforms to the outputSchema")


@check("tools.structured-text", SHOULD, since="2025-06-18", spec="server/tools#structured-content", phase=WATCH)
def repeats_structured_content_as_text(server: Probe) -> None:
    """A result with `structuredContent` also has that JSON in a text block."""

    def says(text: Any, value: Any) -> bool:
        with suppress(TypeError, ValueError, RecursionError):
            return bool(json.loads(text) == value)
        return False

    structured = [turn for turn in results(server) if dig(turn.result, "structuredContent") is not None]
    expect_none(
        (
            (f"{turn.subject} has no such block", turn)
            for turn in some(structured, "no result had structuredContent")
            if not any(says(block.get("text"), dig(turn.result, "structuredContent")) for block in blocks(turn))
        ),
        expected="a text block with the same JSON",
    )


@check("tools.embedded-resources", SHOULD, since="2025-06-18", spec="server/tools#embedded-resources", phase=WATCH)
def declares_resources_if_it_embeds_them(server: Probe) -> None:
    """A server whose tools return embedded resources has the `resources` capability."""
    embedding = [turn for turn in results(server) if any(block.get("type") == "resource" for block in blocks(turn))]
    turn = some(embedding, "no result had an embedded resource")[0]
    saying = f"{turn.subject} embeds a resource without it"
    expect(server.declares("resources"), expected="the resources capability", actual=turn, saying=saying)
