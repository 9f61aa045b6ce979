"""Finding a server's apps: the web pages that it offers as resources, for a host to show beside a tool's result.

- The text has only the client declare the extension, and servers on its own SDK declare nothing. So a server also has
  the extension if it uses it: by `_meta.ui` in a tool, or by the extension's MIME type in a listed resource.
- A server may keep its apps for clients that declare the extension, so the lists are fetched again as such a client.
- Whatever a server with no sign of the extension makes of that is not held against it.
- Only `ui://` resources are read, and nothing that a page refers to is fetched.
"""

from __future__ import annotations

from contextlib import suppress
from dataclasses import dataclass, field

from ..wire.jsonrpc import Message, member
from .exchange import Exchange
from .extensions import Extension
from .outcomes import DoesNotApply, Inconclusive, Outcome, Skipped
from .results import items
from .server_under_test import ServerUnderTest
from .values import dig

ID = "io.modelcontextprotocol/ui"
SCHEME = "ui://"
MIME_TYPE = "text/html;profile=mcp-app"
OLD_LINK = "ui/resourceUri"  # The deprecated spelling of `ui.resourceUri`.
AUDIENCES = ("model", "app")  # What a tool's `visibility` may hold.
MAX_READS = 50

Listed = list[tuple[Message, Exchange]]


def link(tool: Message) -> str | None:
    """The URI of the tool's app."""
    meta = tool.get("_meta")
    return member(dig(meta, "ui"), "resourceUri", str) or member(meta, OLD_LINK, str)


def uses_apps(tool: Message) -> bool:
    """Anyone may put `ui` into `_meta`, so a `visibility` counts only with one of the extension's own words."""
    visibility = dig(tool, "_meta", "ui", "visibility")
    words = visibility if isinstance(visibility, list) else [visibility]
    return link(tool) is not None or any(word in AUDIENCES for word in words)


def _has_the_profile(resource: Message) -> bool:
    return "profile=mcp-app" in str(resource.get("mimeType"))


@dataclass
class Apps:
    all_tools: Listed
    all_resources: Listed
    reads: list[Exchange] = field(default_factory=list)
    calls: list[Exchange] = field(default_factory=list)

    @property
    def are_in_use(self) -> bool:
        in_a_tool = any(uses_apps(tool) for tool, _ in self.all_tools)
        return in_a_tool or any(_has_the_profile(resource) for resource, _ in self.all_resources)

    @property
    def linked(self) -> Listed:
        """The tools that have an app."""
        return [(tool, page) for tool, page in self.all_tools if link(tool) is not None]

    @property
    def resources(self) -> Listed:
        """The listed apps. Other conventions use `ui://` too, so that is no sign of one."""
        links = {link(tool) for tool, _ in self.linked}
        return [(each, page) for each, page in self.all_resources if each["uri"] in links or _has_the_profile(each)]

    @property
    def uris(self) -> dict[str, Exchange]:
        """The URI of every app, with a page that names it."""
        of_tools = {str(link(tool)): page for tool, page in self.linked}
        return {**of_tools, **{resource["uri"]: page for resource, page in self.resources}}


def apps_of(server: ServerUnderTest) -> Apps:
    """This ends the check unless the server has the extension."""
    found = server.once(_look)
    if isinstance(found, Outcome):
        raise found
    return found


class AppsExtension(Extension):
    def require(self, server: ServerUnderTest) -> None:
        apps_of(server)


def _look(server: ServerUnderTest) -> Apps | Outcome:
    """An outcome is returned, so that it is remembered: each attempt may cost a start of the server."""
    apps = Apps(_listed(server, "tools/list"), _listed(server, "resources/list"))
    is_declared = server.first_handshake is not None and server.declares("extensions", ID)
    if not server.is_live:
        _find_recorded_uses(server, apps)
    elif is_declared or apps.are_in_use or (server.declares("tools") and server.declares("resources")):
        try:
            with server.declaring(ID, {"mimeTypes": [MIME_TYPE]}):
                is_declared |= _list_as_a_host(server, apps)
                if is_declared or apps.are_in_use:
                    _use(server, apps)
        except (Skipped, Inconclusive) as outcome:
            if is_declared or apps.are_in_use:
                return outcome
    return apps if is_declared or apps.are_in_use else DoesNotApply(f"the server neither declares nor uses {ID}")


def _listed(server: ServerUnderTest, method: str) -> Listed:
    with suppress(Skipped):
        return server.sample.listed(method)
    return []


def _list_as_a_host(server: ServerUnderTest, apps: Apps) -> bool:
    """Replace the lists by those that a host gets. Returns whether the server declares the extension to a host."""
    handshake = server.handshake()
    if not server.modern:
        handshake = next(each for each in server.connection.exchanges if each.method == "initialize")
    capabilities = member(handshake.result, "capabilities", dict) or {}
    if "tools" in capabilities:
        apps.all_tools = items(server.sample.fetch_pages("tools/list")) or apps.all_tools
    if "resources" in capabilities:
        apps.all_resources = items(server.sample.fetch_pages("resources/list")) or apps.all_resources
    return dig(capabilities, "extensions", ID) is not None


def _use(server: ServerUnderTest, apps: Apps) -> None:
    for uri in [each for each in apps.uris if each.startswith(SCHEME)][:MAX_READS]:
        with suppress(Skipped):
            apps.reads.append(server.try_request(server.new_request("resources/read", {"uri": uri})))
    with suppress(Skipped, Inconclusive):
        list(server.sample.call_each(tool for tool, _ in apps.linked))
    names = {tool["name"] for tool, _ in apps.linked}
    # A tool that may write has perhaps had its one call already, from an ordinary client.
    apps.calls = [each for each in server.exchanges("tools/call") if not each.is_probe and each.params["name"] in names]


def _find_recorded_uses(server: ServerUnderTest, apps: Apps) -> None:
    uris, names = apps.uris, {tool["name"] for tool, _ in apps.linked}
    reads = filter(server.is_servers_doing, server.exchanges("resources/read"))
    apps.reads = [each for each in reads if member(each.params, "uri", str) in uris]
    apps.calls = [each for each in server.exchanges("tools/call") if member(each.params, "name", str) in names]
