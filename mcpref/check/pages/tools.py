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
from ..exchange import Exchange
from ..outcomes import answered, expect, expect_none, skip, some
from ..results import content_blocks, names
from ..rules import IMPLIED, MODERN, MUST, PASSIVE, SHOULD, check
from ..sample import NO_CALLS, NO_SUCH
from ..server_under_test import ServerUnderTest
from ..values import brief, dig
from .common import declares_what_it_lists, lists_alike_on_every_connection, lists_what_it_declares

LIST = "tools/list"


def results(server: ServerUnderTest) -> list[Exchange]:
    return some((each for each in server.exchanges("tools/call") if each.complete is not None), NO_CALLS)


@check("tools.list", IMPLIED, then={MODERN: MUST}, spec="server/tools#capabilities")
def lists_tools(server: ServerUnderTest) -> None:
    """A server that declares `tools` answers `tools/list`."""
    lists_what_it_declares(server, LIST)


@check("tools.declared", MUST, spec="server/tools#capabilities")
def declares_tools(server: ServerUnderTest) -> None:
    """A server that has tools declares the `tools` capability."""
    declares_what_it_lists(server, LIST)


@check("tools.same-everywhere", MUST, since=MODERN, spec="server/tools#capabilities")
def lists_the_same_tools(server: ServerUnderTest) -> None:
    """The set of tools does not depend on the connection."""
    lists_alike_on_every_connection(server, LIST)


@check("tools.order", SHOULD, since=MODERN, spec="server/tools#capabilities")
def keeps_the_order(server: ServerUnderTest) -> None:
    """The same tools are listed in the same order each time."""
    first = [tool["name"] for tool, _ in server.sample.listed(LIST)]
    if len(first) < 2:
        skip("there are fewer than two tools")
    pages = server.sample.fetch_pages(LIST)
    answered(pages[-1])
    if sorted(names(pages)) != sorted(first):
        skip("the set of tools changed")
    expect(names(pages) == first, expected=brief(first), actual=pages[0], saying=brief(names(pages)))


@check("tools.names", SHOULD, since="2025-11-25", spec="server/tools#tool-names")
def names_tools_plainly(server: ServerUnderTest) -> None:
    """A tool's name has 1 to 128 ASCII letters, digits, underscores, hyphens and dots."""
    tools = some(server.sample.listed(LIST), "there are no tools")
    wrong = [
        (brief(tool["name"]), page) for tool, page in tools if not re.fullmatch(r"[\w.-]{1,128}", tool["name"], re.A)
    ]
    expect_none(wrong, expected="names that match [A-Za-z0-9_.-]{1,128}")


@check("tools.unique", IMPLIED, then={"2025-11-25": SHOULD}, spec="server/tools#tool")
def names_tools_once(server: ServerUnderTest) -> None:
    """No two tools have the same name."""
    pages = server.sample.pages(LIST)
    tools = some(server.sample.listed(LIST), "there are no tools")
    if len(pages) > 1 and dig(pages[-1].result, "nextCursor") is not None:
        skip("the list does not end")
    counts = Counter(tool["name"] for tool, _ in tools)
    twice = [(f"{brief(tool['name'])} is listed twice", page) for tool, page in tools if counts[tool["name"]] > 1]
    expect_none(twice, expected="unique names")


@check("tools.header-annotations", MUST, since=MODERN, spec="server/tools#x-mcp-header")
def marks_headers_validly(server: ServerUnderTest) -> None:
    """Each `x-mcp-header` is a header name, unique in its tool, on a string, integer or boolean that is reached
    through `properties` alone."""

    def offences() -> Iterator[tuple[str, Exchange]]:
        marked = [
            each for each in server.sample.listed(LIST) if '"x-mcp-header"' in json.dumps(each[0].get("inputSchema"))
        ]
        for tool, page in some(marked, "no tool has an x-mcp-header"):
            try:
                mirrors(tool["inputSchema"])
            except SchemaError as error:
                yield f"{brief(tool['name'])}: {error}", page

    expect_none(offences(), expected="annotations that a client can accept")


@check("tools.call", IMPLIED, spec="server/tools#calling-tools")
def answers_calls(server: ServerUnderTest) -> None:
    """A call of a listed tool gets a result or a JSON-RPC error other than "method not found", and the server lives
    on. A tool that is only slow is cancelled, and not held against it."""
    exchanges = some(
        server.sample.calls, "no tool is marked read-only and has a schema that arguments could be made for"
    )
    for exchange in exchanges:
        after = server.sample.barrier_after.get(exchange)
        if exchange not in server.sample.cancelled or (after and not after.answered):
            expect(
                answered(exchange).reply and exchange.code != -32601,
                expected=f"a reply to {exchange.subject}",
                actual=exchange,
            )
        if after:
            answered(after)
    some((each for each in exchanges if each not in server.sample.cancelled), "no tool finished in time")


@check("tools.unknown", IMPLIED, spec="server/tools#error-handling")
def refuses_an_unknown_tool(server: ServerUnderTest) -> None:
    """A call of a tool that does not exist gets a JSON-RPC error, not a result."""
    server.needs("tools")
    if not server.sample.call_read_only:
        skip("it needs --call-read-only")
    exchange = server.request("tools/call", {"name": f"{NO_SUCH}-tool", "arguments": {}})
    expect(exchange.error, expected="a JSON-RPC error, such as -32602", actual=exchange)


@check("tools.validates-input", MUST, spec="server/tools#security-considerations")
def validates_input(server: ServerUnderTest) -> None:
    """A call that lacks a required argument is refused, by an error or by a result with `isError`."""

    def needed(exchange: Exchange) -> list[str]:
        schema = server.sample.tool(exchange.params["name"]).get("inputSchema")
        required = member(schema, "required", list) or ()
        return [name for name in required if "default" not in (member(dig(schema, "properties"), name, dict) or ())]

    worked = [
        each for each in server.sample.calls if each.complete and not each.complete.get("isError") and needed(each)
    ]
    for first in some(worked, "no read-only tool with a required argument worked")[:3]:
        exchange = server.request("tools/call", {"name": first.params["name"], "arguments": {}})
        saying = f"{exchange.subject} succeeded without {brief(needed(first))}"
        expect(
            not exchange.complete or exchange.complete.get("isError"),
            expected="a refusal",
            actual=exchange,
            saying=saying,
        )


@check("tools.output-schema", MUST, since="2025-06-18", spec="server/tools#output-schema", phase=PASSIVE)
def keeps_to_the_output_schema(server: ServerUnderTest) -> None:
    """When a tool with an `outputSchema` succeeds, its `structuredContent` is there and conforms."""
    verdicts = []
    for exchange in results(server):
        schema, result = server.sample.tool(exchange.params["name"]).get("outputSchema"), exchange.result or {}
        if schema is not None and not result.get("isError"):
            with suppress(SchemaError):  # `schema.valid` reports that.
                missing = "structuredContent" not in result
                problem = (
                    "structuredContent is missing" if missing else Schema(schema).problem(result["structuredContent"])
                )
                verdicts.append((problem, exchange))
    some(verdicts, "no tool with a usable outputSchema succeeded")
    wrong = [(f"{exchange.subject}: {problem}", exchange) for problem, exchange in verdicts if problem]
    expect_none(wrong, expected="structuredContent that conforms to the outputSchema")


@check("tools.structured-text", SHOULD, since="2025-06-18", spec="server/tools#structured-content", phase=PASSIVE)
def repeats_structured_content_as_text(server: ServerUnderTest) -> None:
    """A result with `structuredContent` also has that JSON in a text block."""

    def says(text: Any, value: Any) -> bool:
        with suppress(TypeError, ValueError, RecursionError):
            return bool(json.loads(text) == value)
        return False

    structured = [each for each in results(server) if dig(each.result, "structuredContent") is not None]
    expect_none(
        (
            (f"{each.subject} has no such block", each)
            for each in some(structured, "no result had structuredContent")
            if not any(says(block.get("text"), dig(each.result, "structuredContent")) for block in content_blocks(each))
        ),
        expected="a text block with the same JSON",
    )


@check("tools.embedded-resources", SHOULD, since="2025-06-18", spec="server/tools#embedded-resources", phase=PASSIVE)
def declares_resources_if_it_embeds_them(server: ServerUnderTest) -> None:
    """A server whose tools return embedded resources has the `resources` capability."""
    embedding = [
        each for each in results(server) if any(block.get("type") == "resource" for block in content_blocks(each))
    ]
    exchange = some(embedding, "no result had an embedded resource")[0]
    saying = f"{exchange.subject} embeds a resource without it"
    expect(server.declares("resources"), expected="the resources capability", actual=exchange, saying=saying)
