"""Fetching one server's lists, and turning them into its sections of the catalog.

A list that has not changed keeps its section, so a change to the tools costs nothing for each resource.
"""

from __future__ import annotations

import dataclasses
import logging
import threading
from collections.abc import Collection, Mapping, Sequence
from typing import Any

from ..config import values
from ..errors import ProtocolError, RemoteError
from ..trace import log
from ..wire.listings import Prompt, Resource, Tool
from .calling import Caller
from .catalog import Section
from .export_properties import real_names
from .history import ServerHistory
from .hub_client import HubClient
from .listing import Dropped, Listing, Offer, drop_for_schema, filter_tools, log_line
from .names import Kind

ALL_LISTS = ("tools", "resources", "prompts")


class Discoverer:
    def __init__(self, client: HubClient, caller: Caller, history: ServerHistory, naming: str, read_only: bool | str):
        self._client, self._caller, self._history = client, caller, history
        self._naming, self._read_only = naming, read_only
        # A list that timed out is not asked for again at once, because that could hold up a start for minutes.
        policy = history.policies.default
        self._policy = dataclasses.replace(policy, retry_on=tuple({*policy.retry_on} - {"timeout"}))
        # Every discovery finds the same faults again, and each is logged only when it appears.
        self._logged_drops: set[Dropped] = set()
        self._logged_missing_tools: set[str] = set()
        # The lock is held while sections are built, so that those of an older listing cannot replace a newer one's.
        self._lock = threading.Lock()
        self._built: dict[str, tuple[Sequence[object], Section]] = {}
        self.sections: list[Section] = []

    def fetch(self, lists: Collection[str]) -> dict[str, list[Any]]:
        """Ask the server for these lists."""
        found: dict[str, list[Any]] = {}
        if "tools" in lists:
            found["tools"] = self._caller.fetch_list("tools", self._policy)
        for name in ("resources", "prompts"):
            if name in lists:
                try:
                    found[name] = self._caller.fetch_list(name, self._policy)
                except (RemoteError, ProtocolError) as error:
                    # The server may still have good tools, so the list stays as it was.
                    log.warning("%s", error)
        return found

    def accept(self, discovery: int, lists: Mapping[str, list[Any]]) -> Listing:
        """Filter the tools, record the lists, and bring `sections` up to date."""
        if "tools" in lists:
            kept, dropped = self._filter(lists["tools"])
            lists = {**lists, "tools": kept, "dropped": dropped}
        self._history.record_lists(discovery, lists)
        with self._lock:
            listing = self._history.listing
            self.sections = [
                self._section("tool", listing.tools),
                self._section("resource", listing.resources),
                self._section("prompt", listing.prompts),
            ]
        return listing

    def _filter(self, tools: list[Tool]) -> tuple[list[Tool], list[Dropped]]:
        server, config, mask = self._history.name, self._history.config, self._history.mask
        kept, dropped = filter_tools(server, tools, lambda t: config.hides(t.raw, read_only=self._read_only), mask)
        levels = {each: logging.WARNING if each.error else logging.INFO for each in dropped}
        if gate := self._client.gate:
            secrets, revision = self._client.secrets, self._history.protocol_version
            kept, withheld = filter_tools(server, kept, lambda tool: gate.withholds(tool, secrets, revision), mask)
            dropped += withheld
            levels.update(dict.fromkeys(withheld, logging.WARNING))  # Unlike a filter's work, this is unexpected.
        # The client does not even list some malformed tools, and has warned of those itself.
        for name, cause in self._client.left_out_tools().items():
            dropped.append(drop_for_schema(server, name, cause, mask))
        for each in dropped:
            if each not in self._logged_drops:
                log.log(levels.get(each, logging.INFO), "%s", log_line(each))
        self._logged_drops = set(dropped)
        self._warn_of_policies_without_tool([tool.name for tool in tools])
        return kept, dropped

    def _warn_of_policies_without_tool(self, names: list[str]) -> None:
        history = self._history
        for name in history.config.tool_policies.keys() - names - self._logged_missing_tools:
            self._logged_missing_tools.add(name)
            problem = f"the server has no tool {name!r}{values.suggestion(name, names)}"
            log.warning("%s", history.excerpt(f"mcp[{history.name}]: tool_policies: {problem}"))

    def _section(self, kind: Kind, items: Sequence[Tool | Resource | Prompt]) -> Section:
        """The caller holds the lock."""
        if kind in self._built and self._built[kind][0] == items:
            return self._built[kind][1]
        offers = [self._offer(kind, item) for item in items]
        section = Section(self._history.name, kind, offers, self._naming, self._caller, self._history.mask)
        self._built[kind] = items, section
        return section

    def _offer(self, kind: Kind, item: Tool | Resource | Prompt) -> Offer:
        server, policies = self._history.name, self._history.policies
        if isinstance(item, Tool):
            policy, validate = policies.of_tool(item.name), policies.validate(item.name)
            return Offer(server, kind, item.name, item, policy, validate, real_names(item.input_schema))
        if isinstance(item, Prompt):
            schema = {"properties": dict.fromkeys(argument.name for argument in item.arguments)}
            return Offer(server, kind, item.name, item, policies.default, real_names=real_names(schema))
        return Offer(server, kind, item.uri, item, policies.default)
