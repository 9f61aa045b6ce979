"""Which name means which server's tool.

A name is looked up in a map, never split. Where several claim one name, the server that comes first in the config holds
it, whichever connected first. A change costs time in proportion to the one server that changed.
The hub's lock guards the catalog.
"""

from __future__ import annotations

import bisect
import dataclasses
import itertools
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from .descriptor import Descriptor
from .listing import Dropped

NAMINGS = ("prefix", "clash")

_Key = tuple[int, int]  # the server's place in the config, and the item's place in the server's lists


class Change(NamedTuple):
    """The descriptors that a change touched, as they were and as they are, and those that it left without a name."""

    before: list[Descriptor]
    after: list[Descriptor]
    nameless: list[Dropped]

    def by_server(self) -> Iterator[tuple[str, dict[str, list[str]]]]:
        """For each server whose names have changed, the data of its `mcp.catalog_changed`."""
        old, new = ({(each.server, each.name): each for each in side} for side in (self.before, self.after))
        lists = {
            "added": [key for key in new if key not in old],
            "removed": [key for key in old if key not in new],
            "changed": [key for key in new if key in old and old[key] != new[key]],
        }
        for server in dict.fromkeys(key[0] for keys in lists.values() for key in keys):
            yield server, {what: [key[1] for key in keys if key[0] == server] for what, keys in lists.items()}


def _names(choices: list[Descriptor]) -> set[str]:
    return {name for each in choices for name in (each.name, each.export_name)}


class Catalog:
    def __init__(self, naming: str) -> None:
        self._naming = naming
        self._counter = itertools.count()
        self._ranks: dict[str, int] = {}
        self._offers: dict[int, list[list[Descriptor]]] = {}  # for each item, the names it would take, best first
        self._claims: dict[str, list[_Key]] = {}  # sorted, so the first holds the name
        self._items: dict[str, dict[tuple[str, str], Descriptor]] = {}  # by server, then by kind and remote name

    def reserve(self, server: str) -> int:
        """The server's place in the order, which it is given if it has none."""
        if server not in self._ranks:
            self._ranks[server] = next(self._counter)
            self._offers[self._ranks[server]] = []
        return self._ranks[server]

    def put(self, server: str, descriptors: list[Descriptor]) -> Change:
        """Replace a server's descriptors, which may take names from other servers or leave names to them."""
        rank, offers = self.reserve(server), [self._choices(each) for each in descriptors]
        names = {name for choices in (*self._offers[rank], *offers) for name in _names(choices)}
        # Of the others who claim a name, only the first in line can gain or lose it.
        rivals = {key for name in names for key in self._first(name, besides=rank)}
        before = self._all_named([*self._keys([rank]), *rivals])
        self._withdraw(rank)
        self._offers[rank] = offers
        self._items[server] = {(each.kind, each.remote_name): each for each in descriptors}
        for key, name in self._claimed(rank):
            bisect.insort(self._claims.setdefault(name, []), key)
        keys = [*self._keys([rank]), *rivals]
        return Change(before, self._all_named(keys), list(self._nameless(sorted(keys))))

    def remove(self, server: str) -> Change:
        change = self.put(server, [])
        del self._offers[self._ranks.pop(server)], self._items[server]
        return change

    def find(self, name: str) -> Descriptor | None:
        return self._named(self._claims[name][0]) if name in self._claims else None

    def current(self, descriptor: Descriptor) -> Descriptor | None:
        """What the descriptor's server offers today in its place."""
        return self._items.get(descriptor.server, {}).get((descriptor.kind, descriptor.remote_name))

    def listed(self) -> list[Descriptor]:
        return self._all_named(self._keys(self._offers))

    def collisions(self) -> list[Dropped]:
        return list(self._nameless(self._keys(self._offers)))

    def _choices(self, descriptor: Descriptor) -> list[Descriptor]:
        if self._naming == "prefix" or descriptor.kind != "tool":
            return [descriptor]
        names = (descriptor.remote_name, f"{descriptor.server}::{descriptor.remote_name}")
        return [dataclasses.replace(descriptor, name=name) for name in names]

    def _keys(self, ranks: Iterable[int]) -> Iterator[_Key]:
        return ((rank, index) for rank in ranks for index in range(len(self._offers[rank])))

    def _claimed(self, rank: int) -> Iterator[tuple[_Key, str]]:
        for index, choices in enumerate(self._offers[rank]):
            for name in _names(choices):
                yield (rank, index), name

    def _first(self, name: str, *, besides: int) -> Iterator[_Key]:
        return itertools.islice((key for key in self._claims.get(name, ()) if key[0] != besides), 1)

    def _withdraw(self, rank: int) -> None:
        for key, name in self._claimed(rank):
            self._claims[name].remove(key)
            if not self._claims[name]:
                del self._claims[name]

    def _all_named(self, keys: Iterable[_Key]) -> list[Descriptor]:
        return [found for found in map(self._named, sorted(keys)) if found is not None]

    def _named(self, key: _Key) -> Descriptor | None:
        """The item under the best name that it holds."""
        for each in self._offers[key[0]][key[1]]:
            if self._claims[each.name][0] == key == self._claims[each.export_name][0]:
                return each
        return None

    def _nameless(self, keys: Iterable[_Key]) -> Iterator[Dropped]:
        for key in keys:
            if self._named(key) is None:
                loser = self._offers[key[0]][key[1]][-1]
                rank, index = min(self._claims[loser.name][0], self._claims[loser.export_name][0])
                holder = self._offers[rank][index][0]
                reason = f"its name {loser.name!r} is taken by {holder.remote_name!r} of the server {holder.server!r}"
                yield Dropped(loser.server, loser.remote_name, reason)
