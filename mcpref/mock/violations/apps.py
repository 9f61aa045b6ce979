"""Violations of MCP Apps, each in the app that `--fixtures` adds."""

from __future__ import annotations

from functools import partial

from ..apps import TOOL, URI
from ..context import Context
from ..hooks import on_result
from ..revisions import REVISIONS, Json

on_app_result = partial(on_result, fixtures=True, revisions=REVISIONS[2:])  # Before that, a tool has no `_meta`.


def _change_app(items: list[Json], **fields: object) -> None:
    """The items are replaced, since their members may be shared with every other mock."""
    items[:] = [{**each, **fields} if each.get("name") == TOOL or each.get("uri") == URI else each for each in items]


@on_app_result("tools/list")
def app_on_the_web(ctx: Context, result: Json) -> None:
    """Gives a tool's app an https URI."""
    _change_app(result["tools"], _meta={"ui": {"resourceUri": "https://example.invalid/swatch.html"}})


@on_app_result("tools/list")
def app_is_missing(ctx: Context, result: Json) -> None:
    """Names an app that it does not have."""
    _change_app(result["tools"], _meta={"ui": {"resourceUri": f"{URI}.html"}})


@on_app_result("resources/read")
def app_as_plain_html(ctx: Context, result: Json) -> None:
    """Serves an app as text/html."""
    _change_app(result["contents"], mimeType="text/html")


@on_app_result("resources/list")
def app_listed_as_plain_html(ctx: Context, result: Json) -> None:
    """Lists an app as text/html."""
    _change_app(result["resources"], mimeType="text/html")


@on_app_result("resources/read")
def app_is_a_path(ctx: Context, result: Json) -> None:
    """Serves the name of an app's file in place of the page."""
    _change_app(result["contents"], text="dist/swatch.html")


@on_app_result("tools/list")
def visibility_as_string(ctx: Context, result: Json) -> None:
    """Gives a tool's visibility as a string."""
    _change_app(result["tools"], _meta={"ui": {"resourceUri": URI, "visibility": "app"}})


@on_app_result("resources/read")
def domains_in_one_string(ctx: Context, result: Json) -> None:
    """Puts two of an app's domains into one string."""
    _change_app(result["contents"], _meta={"ui": {"csp": {"connectDomains": ["https://a.invalid https://b.invalid"]}}})


@on_app_result("tools/call")
def app_without_content(ctx: Context, result: Json) -> None:
    """Leaves the content of a tool with an app empty."""
    if ctx.params.get("name") == TOOL:
        result["content"] = []
