"""The ordinary use of a server: listing what it has, and trying a bounded sample.

- Each part is done once, when a check first needs it.
- Nothing here judges. A request that fails is kept, and the check of that method reports it.
- No `tools/call` is sent unless the user allowed it, not even for a name that the server does not list: some servers
  with one tool never look at the name.
"""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from functools import cached_property
from typing import Any

from ..errors import SchemaError
from ..wire.headers import mirrors, param_headers
from ..wire.jsonrpc import Message, member
from ..wire.revisions import LOG_LEVEL
from .arguments import WORD, arguments_for
from .probe import Probe
from .rules import Lost, Skipped, skip
from .turn import Turn, dig, objects

# For each list: the capability that promises it, its member in the result, and what names an item.
LISTS = {
    "tools/list": ("tools", "tools", "name"),
    "resources/list": ("resources", "resources", "uri"),
    "resources/templates/list": ("resources", "resourceTemplates", "uriTemplate"),
    "prompts/list": ("prompts", "prompts", "name"),
}
MAX_PAGES = 50
MAX_SAMPLE = 10  # resources read, and prompts got
MAX_CALLS = 50
MAX_RESOURCE_SIZE = 1_000_000
LOG_THRESHOLD = "info"
NO_SUCH = "mcpref-check-no-such"
NO_CALLS = "no tool was called; use --call-read-only or --cases"


class Tour:
    def __init__(self, server: Probe, call_read_only: bool, hides: Callable[[Message], object]) -> None:
        self.server = server
        self.call_read_only, self.hides = call_read_only, hides
        self.aftermath: dict[Turn, Turn] = {}  # the fence that followed each use
        self.slow: set[Turn] = set()  # the uses that were cancelled
        self._pages: dict[str, list[Turn]] = {}

    def take(self) -> None:
        """Do every part, to give those checks that only watch something to see."""
        for method in LISTS:
            with suppress(Skipped):
                self.pages(method)
        for part in ("reads", "prompts", "completions", "calls"):
            with suppress(Skipped):
                getattr(self, part)
        with self.server.touring(), suppress(Skipped):
            self.listen()

    def walk(self, method: str) -> list[Turn]:
        """Fetch a list's pages, until they end, repeat or are too many."""
        pages: list[Turn] = []
        cursors: list[Any] = [None]
        while len(pages) < MAX_PAGES and cursors[-1] not in cursors[:-1]:
            pages.append(self.server.attempt(self.server.message(method, {"cursor": cursors[-1]} if pages else None)))
            cursors.append(member(pages[-1].result, "nextCursor", str))
        return pages

    def pages(self, method: str) -> list[Turn]:
        self.server.needs(LISTS[method][0])
        if method not in self._pages:
            with self.server.touring():
                self._pages[method] = self.walk(method)
        return self._pages[method]

    def listed(self, method: str) -> list[tuple[Message, Turn]]:
        """A list's items, each with the page that it is on."""
        pages = self.pages(method)
        if pages[0].result is None:
            skip(f"{method} gave no result")
        return items(pages)

    def lists(self) -> dict[str, list[Turn]]:
        """The pages of each list that the server has."""
        declared = {method: self.pages(method) for method in LISTS if self.server.declares(LISTS[method][0])}
        return {method: pages for method, pages in declared.items() if pages[0].result is not None}

    def tool(self, name: Any) -> Message:
        with suppress(Skipped):
            return next((tool for tool, _ in self.listed("tools/list") if tool["name"] == name), {})
        return {}

    @cached_property
    def reads(self) -> list[Turn]:
        resources = [
            each for each, _ in self.listed("resources/list") if (member(each, "size", int) or 0) <= MAX_RESOURCE_SIZE
        ]
        # A client fetches an https resource by itself, so the server need not serve it.
        uris = [each["uri"] for each in resources if not each["uri"].startswith("https:")]
        return self._each("resources/read", [{"uri": uri} for uri in uris])

    @cached_property
    def prompts(self) -> list[Turn]:
        asks = [
            {"name": prompt["name"], "arguments": dict.fromkeys(required(prompt), WORD)}
            for prompt, _ in self.listed("prompts/list")
        ]
        return self._each("prompts/get", asks)

    @cached_property
    def completable(self) -> list[Message]:
        """The params of a completion for each prompt's and template's first argument."""
        found = []
        for method, pages in self.lists().items():
            for item, _ in items(pages):
                if method == "prompts/list" and objects(item, "arguments"):
                    found.append(("ref/prompt", "name", item["name"], objects(item, "arguments")[0].get("name")))
                elif method == "resources/templates/list" and "{" in item["uriTemplate"]:
                    variable = item["uriTemplate"].partition("{")[2].partition("}")[0].split(",")[0]
                    found.append(("ref/resource", "uri", item["uriTemplate"], variable.strip("+#./;?&*").split(":")[0]))
        return [
            {"ref": {"type": kind, key: name}, "argument": {"name": argument, "value": ""}}
            for kind, key, name, argument in found
        ]

    @cached_property
    def completions(self) -> list[Turn]:
        self.server.needs("completions")
        return self._each("completion/complete", self.completable)

    @cached_property
    def calls(self) -> list[Turn]:
        """A call of each tool that is marked read-only. Only these may be repeated."""
        if not self.call_read_only:
            skip("it needs --call-read-only")
        asks = [
            {"name": tool["name"], "arguments": arguments}
            for tool, _ in self.listed("tools/list")
            if dig(tool, "annotations", "readOnlyHint") is True
            and dig(tool, "execution", "taskSupport") != "required"
            and not self.hides(tool)
            and (arguments := arguments_for(tool.get("inputSchema"))) is not None
        ]
        turns = []
        with self.server.touring(), suppress(Skipped, Lost):
            for params in asks[:MAX_CALLS]:
                turns.append(self.use("tools/call", params))
        return turns

    @cached_property
    def unknown_method(self) -> Turn:
        return self.server.venture(self.server.message(f"{NO_SUCH}/method"))

    def use(self, method: str, params: Message) -> Turn:
        """Make a request as an attentive client would: listening, and asking for progress and logs."""
        server = self.server
        headers = self.mirrored(params) if method == "tools/call" else None
        self._attend()
        logs = LOG_THRESHOLD if server.modern and server.declares("logging") else None
        message = server.message(method, params, {"progressToken": f"progress-{len(server.turns())}", LOG_LEVEL: logs})
        turn = server.request(message, headers)
        if turn.link.lost:
            server.disconnect()
            return turn
        if not turn.answered and not turn.ended:
            self.slow.add(turn)
            server.cancel(turn)
        with suppress(Skipped):  # for what comes late, and to tell a slow tool from a server that hangs
            self.aftermath[turn] = server.attempt(server.message(server.harmless))
        return turn

    def mirrored(self, params: Message) -> dict[str, str]:
        """The Mcp-Param headers of a call."""
        if self.server.modern and self.server.http:
            with suppress(SchemaError):
                return param_headers(mirrors(self.tool(params["name"]).get("inputSchema")), params["arguments"])
        return {}

    def listen(self) -> Turn | None:
        """The stream for unprompted messages on this connection, where that takes asking. It is opened if need be."""
        server = self.server
        for turn in server.link.turns:
            if turn.method == "subscriptions/listen" or turn.request_headers.get("Cache-Control"):
                return turn
        with server.touring():
            if server.modern:
                wanted: Message = {"toolsListChanged": True}  # and not the others, to see that they stay away
                if server.declares("resources", "subscribe"):
                    wanted["resourceSubscriptions"] = [
                        each["uri"] for each, _ in items(self.pages("resources/list"))[:1]
                    ]
                turn = server.send(server.message("subscriptions/listen", {"notifications": wanted}))
                turn.link.wait(lambda: turn.heard or turn.ended, server.target.timeout)
                return turn
            if server.http:
                headers = {**server.headers(), "Accept": "text/event-stream", "Cache-Control": "no-cache"}
                turn = server.web.fetch("GET", "", headers)
                turn.link.wait(lambda: turn.status or turn.ended, 2 * server.target.grace)
                return turn
        return None

    def _attend(self) -> None:
        server = self.server
        self.listen()
        asked = any(turn.method == "logging/setLevel" and not turn.during for turn in server.link.turns)
        if not server.modern and server.declares("logging") and not asked:
            with server.touring(), suppress(Skipped):
                server.attempt(server.message("logging/setLevel", {"level": LOG_THRESHOLD}))

    def _each(self, method: str, asks: list[Message]) -> list[Turn]:
        turns = []
        with self.server.touring(), suppress(Skipped):
            for params in asks[:MAX_SAMPLE]:
                turns.append(self.server.attempt(self.server.message(method, params)))
                if not turns[-1].answered:
                    break
        return turns


def items(pages: list[Turn]) -> list[tuple[Message, Turn]]:
    """Those items that have a name. The shapes report the others."""
    _, key, name = LISTS[pages[0].method]
    return [(item, page) for page in pages for item in objects(page.result, key) if isinstance(item.get(name), str)]


def names(pages: list[Turn]) -> list[str]:
    return [item[LISTS[page.method][2]] for item, page in items(pages)]


def required(prompt: Message) -> list[str]:
    return [str(each.get("name")) for each in objects(prompt, "arguments") if each.get("required") is True]


def blocks(turn: Turn) -> list[Message]:
    """The content blocks in the result of a call or a prompt."""
    in_messages = [each["content"] for each in objects(turn.result, "messages") if member(each, "content", dict)]
    return objects(turn.result, "content") + in_messages
