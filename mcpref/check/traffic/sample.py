"""The sample of a recording: the lists, reads, prompts and calls that its client happened to ask for."""

from __future__ import annotations

import json
from collections.abc import Callable
from functools import cached_property
from typing import Any, Protocol

from ...wire.jsonrpc import Message, member
from ..exchange import Exchange, Received
from ..outcomes import skip, some
from ..permission import Permission
from ..results import LISTS, items
from ..sample import Sample
from ..values import dig
from .model import has_mask


class _Traffic(Protocol):
    def needs(self, *path: str) -> None: ...
    def may_declare(self, *path: str) -> bool: ...
    def fair(self, method: str) -> list[Exchange]: ...
    def received(self, *methods: str) -> list[Received]: ...


class RecordedSample(Sample):
    def __init__(self, traffic: _Traffic) -> None:
        self.permission, self.barrier_after, self.cancelled = Permission(), {}, set()
        self._traffic = traffic
        self._listings: dict[str, list[list[Exchange]]] = {}
        self._definitions: dict[str, dict[str, Message]] = {}

    def listings(self, method: str) -> list[list[Exchange]]:
        """Each time that the client fetched a list, as its pages from the first on."""
        if method not in self._listings:
            listings = self._listings.setdefault(method, [])
            by_next_cursor: dict[str, list[Exchange]] = {}
            for page in self._traffic.fair(method):
                cursor = page.params.get("cursor")
                if cursor is None:
                    listings.append([])
                pages = listings[-1] if cursor is None else by_next_cursor.pop(str(cursor), [])
                pages.append(page)
                if (following := member(page.result, "nextCursor", str)) is not None:
                    by_next_cursor[following] = pages
        return self._listings[method]

    def pages(self, method: str) -> list[Exchange]:
        """The listing that went furthest."""
        self._needs(LISTS[method].capability)
        return max(some(self.listings(method), f"no {method} with an outcome was recorded"), key=_reach)

    def fetch_pages(self, method: str) -> list[Exchange]:
        first = self.pages(method)
        others = [pages for pages in self.listings(method) if pages is not first and _is_whole(pages)]
        return others[-1] if others else skip(f"the client did not ask for {method} twice")

    def listed(self, method: str) -> list[tuple[Message, Exchange]]:
        """Each different item of any listing, with the first page that had it."""
        if self.pages(method)[0].result is None:
            skip(f"{method} gave no result")
        return self._distinct(method)

    def lists(self) -> dict[str, list[Exchange]]:
        declared = [method for method in LISTS if self._traffic.may_declare(LISTS[method].capability)]
        recorded = {method: self.pages(method) for method in declared if self.listings(method)}
        return {method: pages for method, pages in recorded.items() if pages[0].result is not None}

    def definitions(self, method: str) -> dict[str, Message]:
        """By name, the items of a list that stayed the same all along. None did, if the server told of a change."""
        if method not in self._definitions:
            versions: dict[str, list[Message]] = {}
            for item, _ in self._distinct(method):
                versions.setdefault(item[LISTS[method].name_key], []).append(item)
            steady = {name: found[0] for name, found in versions.items() if len(found) == 1}
            self._definitions[method] = {} if self._has_changed(method) else steady
        return self._definitions[method]

    def lacks(self, method: str) -> Callable[[Exchange], bool]:
        """A test of whether a request names what a list lacks. The check is skipped unless that list is known whole."""
        if self._has_changed(method) or not any(map(_is_whole, self.listings(method))):
            skip(f"the recording does not show all that {method} has")
        names = {item[LISTS[method].name_key] for item, _ in self._distinct(method)}

        def is_unlisted(request: Exchange) -> bool:
            name = member(request.params.get("ref", request.params), "name", str)  # A completion has it in `ref`.
            return name is not None and name not in names and not has_mask(name)

        return is_unlisted

    def tools_seen(self) -> list[Message] | None:
        return [tool for tool, _ in self._distinct("tools/list")] if self.listings("tools/list") else None

    def definition(self, method: str, name: Any) -> Message:
        return self.definitions(method).get(name, {}) if isinstance(name, str) else {}

    @cached_property
    def reads(self) -> list[Exchange]:
        return self._uses("resources/read", "resources/list", "uri")

    @cached_property
    def prompts(self) -> list[Exchange]:
        return self._uses("prompts/get", "prompts/list", "name")

    @cached_property
    def calls(self) -> list[Exchange]:
        return self._uses("tools/call", "tools/list", "name")

    @cached_property
    def completions(self) -> list[Exchange]:
        self._needs("completions")
        return some(self._traffic.fair("completion/complete"), "no completion with an outcome was recorded")

    def _uses(self, method: str, list_method: str, key: str) -> list[Exchange]:
        """The requests that worked, or that named something which the server lists."""
        self._needs(LISTS[list_method].capability)
        listed = self.definitions(list_method)
        every = self._traffic.fair(method)
        uses = [each for each in every if each.result is not None or member(each.params, key, str) in listed]
        return some(uses, f"no {method} of a listed name, with an outcome, was recorded")

    def _needs(self, capability: str) -> None:
        if not self._traffic.may_declare(capability):
            self._traffic.needs(capability)

    def _distinct(self, method: str) -> list[tuple[Message, Exchange]]:
        found: dict[str, tuple[Message, Exchange]] = {}
        for pages in self.listings(method):
            for item, page in items(pages):
                found.setdefault(json.dumps(item), (item, page))
        return list(found.values())

    def _has_changed(self, method: str) -> bool:
        listings = self.listings(method)
        notices = self._traffic.received(f"notifications/{LISTS[method].capability}/list_changed")
        return bool(listings and notices) and notices[-1].time >= listings[0][0].started


def _is_whole(pages: list[Exchange]) -> bool:
    return pages[-1].result is not None and dig(pages[-1].result, "nextCursor") is None


def _reach(pages: list[Exchange]) -> tuple[bool, int]:
    return pages[0].result is not None, len(pages)
