"""A bounded sample of a server's ordinary use: its lists, and a few reads, prompts, completions and tool calls.

- Each part is collected once, when a check first needs it.
- Nothing here judges. A request that fails is kept, and the check of that method reports it.
- It asks only for what the server lists, and calls only the tools that permission.py allows.
- A tool that may write is run once at most, whichever check asks for it first. All checks share MAX_CALLS tools.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cached_property
from itertools import islice
from typing import Any

from ..errors import SchemaError
from ..wire.headers import mirrors, param_headers
from ..wire.jsonrpc import Message, member
from ..wire.revisions import LOG_LEVEL
from .arguments import PLACEHOLDER, arguments_to_call
from .exchange import Exchange
from .outcomes import Inconclusive, Skipped, skip
from .permission import NEEDS_CALLS, Permission, is_read_only
from .raw_client import RawClient
from .results import LISTS, items, required_arguments
from .values import objects

MAX_PAGES = 50
MAX_REQUESTS = 10  # Each for reads, prompts and completions.
MAX_CALLS = 50
MAX_RESOURCE_SIZE = 1_000_000
LOG_THRESHOLD = "info"
NO_SUCH = "mcpref-check-no-such"  # The start of a name that no server has.


class Sample:
    def __init__(self, client: RawClient, permission: Permission) -> None:
        self.permission = permission
        # What `observe` saw: the barrier that followed each request, and the requests that were too slow.
        self.barrier_after: dict[Exchange, Exchange] = {}
        self.cancelled: set[Exchange] = set()
        self.spent: set[str] = set()  # The names of the tools that may write, and have had their call.
        self._called: set[str] = set()
        self._client = client
        self._pages: dict[str, list[Exchange]] = {}

    def collect_all(self) -> None:
        """Collect every part, so that the passive checks have something to look at."""
        for method in LISTS:
            with suppress(Skipped):
                self.pages(method)
        for part in ("reads", "prompts", "completions", "calls"):
            with suppress(Skipped):
                getattr(self, part)
        with self._client.outside_any_check(), suppress(Skipped):
            self.listen()

    # Lists

    def fetch_pages(self, method: str) -> list[Exchange]:
        """Fetch a list afresh, until its pages end, repeat or are too many."""
        pages: list[Exchange] = []
        # The first page has no cursor, so the loop also ends when the last one gives none.
        cursors: list[Any] = [None]
        while len(pages) < MAX_PAGES and cursors[-1] not in cursors[:-1]:
            params = {"cursor": cursors[-1]} if pages else None
            pages.append(self._client.try_request(self._client.new_request(method, params)))
            cursors.append(member(pages[-1].result, "nextCursor", str))
        return pages

    def pages(self, method: str) -> list[Exchange]:
        """The pages of a list as they were first fetched. The check is skipped if the server does not declare it."""
        self._client.needs(LISTS[method].capability)
        if method not in self._pages:
            with self._client.outside_any_check():
                self._pages[method] = self.fetch_pages(method)
        return self._pages[method]

    def listed(self, method: str) -> list[tuple[Message, Exchange]]:
        """A list's items, each with the page that it is on."""
        pages = self.pages(method)
        if pages[0].result is None:
            skip(f"{method} gave no result")
        return items(pages)

    def lists(self) -> dict[str, list[Exchange]]:
        """The pages of each list that the server has."""
        declared = {method: self.pages(method) for method in LISTS if self._client.declares(LISTS[method].capability)}
        return {method: pages for method, pages in declared.items() if pages[0].result is not None}

    def tools_seen(self) -> list[Message] | None:
        """The listed tools, or None if they have not been listed. This sends nothing."""
        pages = self._pages.get("tools/list")
        return [tool for tool, _ in items(pages)] if pages and pages[0].result is not None else None

    def definition(self, method: str, name: Any) -> Message:
        """The tool or the prompt that a list has under this name, or an empty object."""
        with suppress(Skipped):
            return next((item for item, _ in self.listed(method) if item["name"] == name), {})
        return {}

    def tool(self, name: Any) -> Message:
        return self.definition("tools/list", name)

    # Using what is listed

    @cached_property
    def reads(self) -> list[Exchange]:
        listed = self.listed("resources/list")
        small = [each["uri"] for each, _ in listed if (member(each, "size", int) or 0) <= MAX_RESOURCE_SIZE]
        # A client fetches an https resource by itself, so the server need not serve it.
        return self._request_each("resources/read", [{"uri": uri} for uri in small if not uri.startswith("https:")])

    @cached_property
    def prompts(self) -> list[Exchange]:
        all_params = [
            {"name": prompt["name"], "arguments": dict.fromkeys(required_arguments(prompt), PLACEHOLDER)}
            for prompt, _ in self.listed("prompts/list")
        ]
        return self._request_each("prompts/get", all_params)

    @cached_property
    def completion_params(self) -> list[Message]:
        """The params of a `completion/complete` for the first argument of each prompt and each template."""
        found = []
        for method, pages in self.lists().items():
            for item, _ in items(pages):
                if method == "prompts/list" and objects(item, "arguments"):
                    ref = {"type": "ref/prompt", "name": item["name"]}
                    argument = objects(item, "arguments")[0].get("name")
                elif method == "resources/templates/list" and "{" in item["uriTemplate"]:
                    ref = {"type": "ref/resource", "uri": item["uriTemplate"]}
                    argument = _first_variable(item["uriTemplate"])
                else:
                    continue
                found.append({"ref": ref, "argument": {"name": argument, "value": ""}})
        return found

    @cached_property
    def completions(self) -> list[Exchange]:
        self._client.needs("completions")
        return self._request_each("completion/complete", self.completion_params)

    @cached_property
    def calls(self) -> list[Exchange]:
        """One call of each tool that the user allows."""
        self.needs_calls()
        tools = [tool for tool, _ in self.listed("tools/list")]
        exchanges = []
        with self._client.outside_any_check(), suppress(Skipped, Inconclusive):
            for exchange in self.call_each(tools):
                exchanges.append(exchange)
        return exchanges

    def needs_calls(self) -> None:
        """Skip the check unless the user allows some tool to be called."""
        self._client.needs("tools")
        if not self.permission.allows_calls:
            skip(NEEDS_CALLS)

    def call_each(self, tools: Iterable[Message]) -> Iterator[Exchange]:
        """Call those of the tools that may be called now, each when its exchange is asked for."""
        allowed = (tool for tool in tools if self.permission.allows(tool) and tool["name"] not in self.spent)
        in_limit = (tool for tool in allowed if tool["name"] in self._called or len(self._called) < MAX_CALLS)
        with_arguments = ((tool, arguments) for tool in in_limit if (arguments := arguments_to_call(tool)) is not None)
        for tool, arguments in islice(with_arguments, MAX_CALLS):  # A list may have one name many times.
            self._called.add(tool["name"])
            if not is_read_only(tool):
                self.spent.add(tool["name"])
            exchange = self.observe("tools/call", {"name": tool["name"], "arguments": arguments})
            if exchange.needs_tasks:  # The server turned it away, so the tool has not run.
                self.spent.discard(tool["name"])
            yield exchange

    @property
    def read_only_calls(self) -> list[Exchange]:
        """These are the only calls that a check may repeat, or make again with something wrong in them."""
        return [each for each in self.calls if is_read_only(self.tool(each.params["name"]))]

    def observe(self, method: str, params: Message) -> Exchange:
        """Make a request, and invite every notification that can go with it: progress, logs and changes."""
        client = self._client
        headers = self.param_headers(params) if method == "tools/call" else None
        self.listen()
        self._set_legacy_log_level()
        log_level = LOG_THRESHOLD if client.modern and client.declares("logging") else None
        meta = {"progressToken": f"progress-{len(client.exchanges())}", LOG_LEVEL: log_level}
        exchange = client.send_and_wait(client.new_request(method, params, meta), headers)
        if client.connection_lost:
            client.disconnect()
            return exchange
        if not exchange.answered and not exchange.ended:
            self.cancelled.add(exchange)
            client.cancel(exchange)
        # The barrier catches what comes after the reply, and tells a slow tool from a server that hangs.
        with suppress(Skipped):
            self.barrier_after[exchange] = client.try_request(client.new_request(client.noop_method))
        return exchange

    def param_headers(self, params: Message) -> dict[str, str]:
        """The Mcp-Param headers that a call needs over modern HTTP."""
        if self._client.modern and self._client.streamable_http:
            with suppress(SchemaError):
                return param_headers(mirrors(self.tool(params["name"]).get("inputSchema")), params["arguments"])
        return {}

    def _request_each(self, method: str, all_params: list[Message]) -> list[Exchange]:
        exchanges = []
        with self._client.outside_any_check(), suppress(Skipped):
            for params in all_params[:MAX_REQUESTS]:
                exchanges.append(self._client.try_request(self._client.new_request(method, params)))
                if not exchanges[-1].answered:
                    break
        return exchanges

    # Notifications

    def listen(self) -> Exchange | None:
        """The connection's stream for messages that belong to no request, which is opened if need be.

        The legacy era has one only over Streamable HTTP. Its other transports carry such messages unasked.
        """
        client = self._client
        for exchange in client.connection.exchanges:
            # Checks send GETs of their own, but only `_open_get_stream` sets Cache-Control.
            if exchange.method == "subscriptions/listen" or "Cache-Control" in exchange.request_headers:
                return exchange
        with client.outside_any_check():
            if client.modern:
                return self._subscribe()
            return self._open_get_stream() if client.streamable_http else None

    def _subscribe(self) -> Exchange:
        client = self._client
        wanted: Message = {"toolsListChanged": True}  # The other lists are left out, to see that the server obeys.
        if client.declares("resources", "subscribe"):
            wanted["resourceSubscriptions"] = [each["uri"] for each, _ in items(self.pages("resources/list"))[:1]]
        exchange = client.send(client.new_request("subscriptions/listen", {"notifications": wanted}))
        client.connection.wait(lambda: exchange.received or exchange.ended, client.settings.finite_timeout)
        return exchange

    def _open_get_stream(self) -> Exchange:
        client = self._client
        headers = {**client.headers_for(), "Accept": "text/event-stream", "Cache-Control": "no-cache"}
        exchange = client.http_connection.fetch("GET", "", headers)
        client.connection.wait(lambda: exchange.status or exchange.ended, 2 * client.settings.grace)
        return exchange

    def _set_legacy_log_level(self) -> None:
        """The legacy era sets the level once for each connection, where the modern one sends it with each request."""
        client = self._client
        already_set = any(
            each.method == "logging/setLevel" and not each.check_id for each in client.connection.exchanges
        )
        if not client.modern and client.declares("logging") and not already_set:
            with client.outside_any_check(), suppress(Skipped):
                client.try_request(client.new_request("logging/setLevel", {"level": LOG_THRESHOLD}))


def _first_variable(uri_template: str) -> str:
    """The name alone, without RFC 6570's operators and modifiers: "path" for "file://{+path:3,x}"."""
    expression = uri_template.partition("{")[2].partition("}")[0]
    return expression.split(",")[0].strip("+#./;?&*").split(":")[0]
