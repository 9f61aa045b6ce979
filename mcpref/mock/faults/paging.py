"""Unusual cursors and pages of tools/list."""

from __future__ import annotations

from ..context import Context
from ..hooks import on_incoming, on_result
from ..revisions import Json


def _second_page(ctx: Context) -> str:
    return f"tools-{ctx.server.page_size}"


@on_result("tools/list")
def empty_cursor(ctx: Context, result: Json) -> None:
    """Uses "" as the cursor of the second page."""
    if result.get("nextCursor") == _second_page(ctx):
        result["nextCursor"] = ""


@on_incoming("tools/list", name="empty-cursor")
def _read_empty_cursor(ctx: Context) -> None:
    if ctx.params.get("cursor") == "":
        ctx.message = {**ctx.message, "params": {**ctx.params, "cursor": _second_page(ctx)}}


@on_result("tools/list")
def repeated_cursor(ctx: Context, result: Json) -> None:
    """The last page gives its own cursor as the next."""
    result.setdefault("nextCursor", ctx.params.get("cursor"))


@on_result("tools/list")
def cursor_cycle(ctx: Context, result: Json) -> None:
    """The last page leads back to the second."""
    result.setdefault("nextCursor", _second_page(ctx))


@on_incoming("tools/list")
def cursor_unread(ctx: Context) -> Json:
    """Sends the whole list and the same cursor, whatever cursor it is given."""
    return {"tools": [tool.listing for tool in ctx.server.tools], "nextCursor": "more"}


@on_incoming("tools/list")
def empty_first_page(ctx: Context) -> Json | None:
    """The first page has a cursor but no tools."""
    if "cursor" not in ctx.params:
        return {**ctx.server.result_for(ctx), "tools": [], "nextCursor": "start"}
    if ctx.params["cursor"] == "start":
        ctx.message = {**ctx.message, "params": {name: each for name, each in ctx.params.items() if name != "cursor"}}
    return None


@on_result("tools/list")
def overlapping_pages(ctx: Context, result: Json) -> None:
    """Each later page repeats the first tool."""
    if "cursor" in ctx.params:
        result["tools"].append(ctx.server.tools[0].listing)
