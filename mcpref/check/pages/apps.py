"""MCP Apps, as far as they can be seen without rendering. ../apps.py finds them."""

from __future__ import annotations

import base64
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import partial

from ...wire.jsonrpc import Message, member
from ...wire.revisions import REVISIONS
from .. import shape_matching
from ..apps import AUDIENCES, ID, MIME_TYPE, OLD_LINK, SCHEME, AppsExtension, apps_of
from ..exchange import Exchange
from ..outcomes import Offence, answered, expect_none, offered, some
from ..results import content_blocks
from ..rules import BREAKS, DECLARING, IMPLIED, MINOR, MUST, SHOULD
from ..server_under_test import ServerUnderTest
from ..values import brief, dig, objects
from .common import needs_input

TEXT = "https://github.com/modelcontextprotocol/ext-apps/blob/main/specification/2026-01-26/apps.mdx"
check = partial(AppsExtension(ID, TEXT, since=REVISIONS[0]).check, phase=DECLARING, recorded=True)

NO_APP = "the server has no app"
# Only a byte order mark, white space and comments may come before the doctype (HTML, "Writing HTML documents").
DOCTYPE = re.compile(r"\ufeff?(?:\s|<!--(?:(?!-->).)*-->)*<!doctype\s+html\b", re.IGNORECASE | re.DOTALL)
# A host puts each domain into a Content-Security-Policy, where these characters would begin something else.
NOT_IN_AN_ORIGIN = re.compile(r"[\s;,'\"]")
DOMAIN_LISTS = ("connectDomains", "resourceDomains", "frameDomains", "baseUriDomains")
TOOL_META = {"resourceUri?": str, "visibility?": [AUDIENCES]}
RESOURCE_META = {
    "csp?": {f"{name}?": [str] for name in DOMAIN_LISTS},
    "permissions?": {f"{name}?": dict for name in ("camera", "microphone", "geolocation", "clipboardWrite")},
    "domain?": str,
    "prefersBorder?": bool,
}


def reads(server: ServerUnderTest) -> list[Exchange]:
    apps = apps_of(server)
    offered(apps.uris, NO_APP)
    return some((each for each in apps.reads if not (each.over_limit or needs_input(each))), "no app was read")


def pages(server: ServerUnderTest) -> list[tuple[Message, Exchange]]:
    """The content of each app that could be read. A result may have other resources beside it."""
    found = []
    for read in reads(server):
        contents = objects(read.result, "contents")
        matching = [each for each in contents if each.get("uri") == read.params["uri"]]
        found += [(each, read) for each in (matching or contents)[:1]]
    return some(found, "no app could be read")


def html_of(content: Message) -> str:
    with suppress(ValueError):  # `resources.base64` reports that.
        return member(content, "text", str) or base64.b64decode(member(content, "blob", str) or "").decode(
            errors="replace"
        )
    return ""


def meta_problems(server: ServerUnderTest, item: Message, shape: Message) -> list[str]:
    ui = dig(item, "_meta", "ui")
    misspelt = shape_matching.matcher(shape, server.revision, spelling=True)(ui)
    return [*shape_matching.problems(ui, shape, server.revision, "_meta.ui"), *(f"_meta.ui{each}" for each in misspelt)]


@check("apps.scheme", MUST, BREAKS, section="content-requirements")
def uses_the_ui_scheme(server: ServerUnderTest) -> None:
    """The URI of an app starts with `ui://`.

    Fix: Serve the page as a resource with a `ui://` URI, and name that in the tool's `_meta.ui.resourceUri`.
    """
    uris = offered(apps_of(server).uris.items(), NO_APP)
    wrong = ((f"an app is at {brief(uri)}", page) for uri, page in uris if not uri.startswith(SCHEME))
    expect_none(wrong, expected=f"a {SCHEME} URI")


@check("apps.exists", MUST, BREAKS, section="behavior")
def serves_its_apps(server: ServerUnderTest) -> None:
    """Each app that a tool names, or that is listed, can be read. It need not be listed.

    Fix: Answer `resources/read` for exactly the URI that is in the tool's `_meta.ui.resourceUri`.
    """
    missing = [each for each in reads(server) if not objects(answered(each).result, "contents")]
    expect_none(((f"{each.subject} gave {each.summary}", each) for each in missing), expected="the app's content")


@check("apps.mime-type", MUST, BREAKS, section="content-requirements")
def types_its_apps(server: ServerUnderTest) -> None:
    """The content of an app has the MIME type `text/html;profile=mcp-app`.

    Fix: Give the item in `contents` exactly that `mimeType`. A host shows no page of another type.
    """
    types = ((content.get("mimeType"), read) for content, read in pages(server))
    wrong = ((f"{read.subject} has {brief(kind)}", read) for kind, read in types if kind != MIME_TYPE)
    expect_none(wrong, expected=MIME_TYPE)


@check("apps.listed-type", SHOULD, MINOR, section="ui-resource-format")
def lists_its_apps_with_their_type(server: ServerUnderTest) -> None:
    """An app's entry in `resources/list` has that MIME type too.

    Fix: Give the entry the `mimeType` `text/html;profile=mcp-app`.
    """
    wrong = (
        (f"{brief(resource['uri'])} is listed with {brief(resource.get('mimeType'))}", page)
        for resource, page in offered(apps_of(server).resources, "no app is listed")
        if resource.get("mimeType") != MIME_TYPE
    )
    expect_none(wrong, expected=MIME_TYPE)


@check("apps.html", MUST, BREAKS, section="content-requirements")
def serves_html(server: ServerUnderTest) -> None:
    """An app is an HTML5 document, in `text` or `blob`. Only its doctype is looked at.

    Fix: Return the whole page, beginning with `<!DOCTYPE html>`, and not its path, its URL or a fragment.
    """
    documents = [(html_of(content), read) for content, read in pages(server)]
    wrong = [(html, read) for html, read in documents if not DOCTYPE.match(html)]
    expect_none(
        ((f"{read.subject} begins {brief(html, 40)}", read) for html, read in wrong),
        expected="<!DOCTYPE html>",
        minor=all(html.lstrip("\ufeff \t\r\n").startswith("<") for html, _ in wrong),  # A browser shows that anyway.
    )


@check("apps.tool-meta", IMPLIED, BREAKS, section="resource-discovery")
def describes_its_tools(server: ServerUnderTest) -> None:
    """In a tool's `_meta.ui`, `resourceUri` is a string, and `visibility` is an array of `model` and `app`. The
    deprecated `ui/resourceUri` does not stand in for the first.

    Fix: Write `"_meta": {"ui": {"resourceUri": "ui://...", "visibility": ["model", "app"]}}`. Both are optional.
    """
    every = apps_of(server).all_tools
    tools = [(tool, page) for tool, page in every if dig(tool, "_meta", "ui") is not None]
    old = [(tool, page) for tool, page in every if dig(tool, "_meta", OLD_LINK) is not None]
    offered([*tools, *old], "no tool has _meta.ui")
    wrong = (
        (f"{brief(tool['name'])}: {text}", page)
        for tool, page in tools
        for text in meta_problems(server, tool, TOOL_META)
    )
    expect_none(wrong, expected="the extension's metadata")
    outdated = (
        (f"{brief(tool['name'])} has it only in {OLD_LINK}", page)
        for tool, page in old
        if dig(tool, "_meta", "ui", "resourceUri") is None
    )
    expect_none(outdated, expected="the URI in _meta.ui.resourceUri", minor=True)


@check("apps.resource-meta", IMPLIED, BREAKS, section="ui-resource-format")
def describes_its_apps(server: ServerUnderTest) -> None:
    """In an app's `_meta.ui`, `csp` has arrays of origins, `permissions` has objects, `domain` is a string and
    `prefersBorder` a boolean.

    Fix: Correct the member that is named here, as in `{"csp": {"connectDomains": ["https://api.example.com"]},
    "permissions": {"camera": {}}}`. A host blocks whatever it does not find declared.
    """

    def offences(described: list[tuple[Message, Exchange]]) -> Iterator[Offence]:
        for item, exchange in described:
            for text in meta_problems(server, item, RESOURCE_META):
                yield f"{brief(item.get('uri'))}: {text}", exchange
            for name in DOMAIN_LISTS:
                for domain in member(dig(item, "_meta", "ui", "csp"), name, list) or ():
                    if isinstance(domain, str) and NOT_IN_AN_ORIGIN.search(domain):
                        yield f"{brief(item.get('uri'))}: {name} has {brief(domain)}, which is no origin", exchange

    apps = apps_of(server)
    offered(apps.uris, NO_APP)
    every = [*apps.resources, *((content, read) for read in apps.reads for content in objects(read.result, "contents"))]
    described = offered((each for each in every if dig(each[0], "_meta", "ui") is not None), "no app has _meta.ui")
    expect_none(offences(described), expected="the extension's metadata")


@check("apps.content", MUST, BREAKS, section="server-behavior")
def answers_in_content_too(server: ServerUnderTest) -> None:
    """A tool that has an app still returns something in `content`.

    Fix: Add a text block that says what the app shows. It is all that the model gets, and a host without apps.
    """

    def says_something(block: Message) -> bool:
        return block.get("type") != "text" or bool(str(block.get("text", "")).strip())

    apps = apps_of(server)
    # A tool that only an app may call has no model to answer.
    for_the_model = {
        tool["name"]
        for tool, _ in offered(apps.linked, "no tool has an app")
        if dig(tool, "_meta", "ui", "visibility") != ["app"]
    }
    calls = [
        each for each in apps.calls if each.worked and not each.started_a_task and each.params["name"] in for_the_model
    ]
    advice = "; use --call-read-only or --call" if server.is_live and not apps.calls else ""
    some(calls, f"no call of a tool with an app worked{advice}")
    empty = (each for each in calls if not any(map(says_something, content_blocks(each))))
    expect_none(((f"{each.subject} has none", each) for each in empty), expected="content")
