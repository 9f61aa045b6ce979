"""server/tools: listing them."""

from __future__ import annotations

import json
import re
from collections import Counter
from collections.abc import Iterator

from ...errors import SchemaError
from ...wire.headers import mirrors
from ..exchange import Exchange
from ..outcomes import answered, does_not_apply, expect, expect_none, offered, skip
from ..results import items, names
from ..rules import BREAKS, FRESH, IMPLIED, MINOR, MODERN, MUST, SHOULD, check
from ..server_under_test import ServerUnderTest
from ..values import brief, dig
from .common import declares_what_it_lists, lists_alike_on_every_connection, lists_what_it_declares

LIST = "tools/list"


@check("tools.list", IMPLIED, BREAKS, then={MODERN: MUST}, spec="server/tools#capabilities", recorded=True)
def lists_tools(server: ServerUnderTest) -> None:
    """A server that declares `tools` answers `tools/list`.

    Fix: Implement `tools/list`, or take `tools` out of your capabilities.
    """
    lists_what_it_declares(server, LIST)


@check("tools.declared", MUST, BREAKS, spec="server/tools#capabilities", recorded=True)
def declares_tools(server: ServerUnderTest) -> None:
    """A server that has tools declares the `tools` capability.

    Fix: Add `"tools": {}` to your capabilities. Without it, clients do not ask for the list.
    """
    declares_what_it_lists(server, LIST)


@check("tools.same-everywhere", MUST, BREAKS, since=MODERN, spec="server/tools#capabilities", phase=FRESH)
def lists_the_same_tools(server: ServerUnderTest) -> None:
    """The set of tools does not depend on the connection.

    Fix: Derive the list from the request and its credentials alone, never from the connection or the process.
    """
    lists_alike_on_every_connection(server, LIST)


@check("tools.order", SHOULD, MINOR, since=MODERN, spec="server/tools#capabilities", recorded=True)
def keeps_the_order(server: ServerUnderTest) -> None:
    """The same tools are listed in the same order each time.

    Fix: Sort the tools, so that clients and models can cache the list.
    """
    server.sample.listed(LIST)
    first = names(server.sample.pages(LIST))
    if len(first) < 2:
        does_not_apply("there are fewer than two tools")
    pages = server.sample.fetch_pages(LIST)
    answered(pages[-1])
    if sorted(names(pages)) != sorted(first):
        skip("the set of tools changed")
    expect(names(pages) == first, expected=brief(first), actual=pages[0], saying=brief(names(pages)))


@check("tools.names", SHOULD, MINOR, since="2025-11-25", spec="server/tools#tool-names", recorded=True)
def names_tools_plainly(server: ServerUnderTest) -> None:
    """A tool's name has 1 to 128 ASCII letters, digits, underscores, hyphens and dots.

    Fix: Rename the tool, and put the readable name in its `title`.
    """
    tools = offered(server.sample.listed(LIST), "there are no tools")
    wrong = [
        (brief(tool["name"]), page) for tool, page in tools if not re.fullmatch(r"[\w.-]{1,128}", tool["name"], re.A)
    ]
    expect_none(wrong, expected="names that match [A-Za-z0-9_.-]{1,128}")


@check("tools.unique", IMPLIED, BREAKS, then={"2025-11-25": SHOULD}, spec="server/tools#tool", recorded=True)
def names_tools_once(server: ServerUnderTest) -> None:
    """No two tools have the same name.

    Fix: Give each tool a name of its own, and make sure that pages do not overlap.
    """
    pages = server.sample.pages(LIST)
    offered(server.sample.listed(LIST), "there are no tools")
    tools = items(pages)
    if len(pages) > 1 and dig(pages[-1].result, "nextCursor") is not None:
        skip("the list does not end")
    counts = Counter(tool["name"] for tool, _ in tools)
    twice = [(f"{brief(tool['name'])} is listed twice", page) for tool, page in tools if counts[tool["name"]] > 1]
    expect_none(twice, expected="unique names")


@check("tools.header-annotations", MUST, BREAKS, since=MODERN, spec="server/tools#x-mcp-header", recorded=True)
def marks_headers_validly(server: ServerUnderTest) -> None:
    """Each `x-mcp-header` is a header name, unique in its tool, on a string, integer or boolean that is reached
    through `properties` alone.

    Fix: Correct or remove the `x-mcp-header`. Over HTTP, clients drop a tool that has a wrong one.
    """

    def offences() -> Iterator[tuple[str, Exchange]]:
        marked = [
            each for each in server.sample.listed(LIST) if '"x-mcp-header"' in json.dumps(each[0].get("inputSchema"))
        ]
        for tool, page in offered(marked, "no tool has an x-mcp-header"):
            try:
                mirrors(tool["inputSchema"])
            except SchemaError as error:
                yield f"{brief(tool['name'])}: {error}", page

    expect_none(offences(), expected="annotations that a client can accept")
