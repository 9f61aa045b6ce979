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

from .descriptor import Descriptor
from .listing import Dropped

NAMINGS = ("prefix", "clash")

_Key = tuple[int, int]  # the server's place in the config, and the item's place in the server's lists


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

    def put(self, server: str, descriptors: list[Descriptor]) -> list[Dropped]:
        """Replace a server's descriptors. Returns whatever is now without a name because of them."""
        rank = self.reserve(server)
        self._withdraw(rank)
        self._offers[rank] = [self._choices(each) for each in descriptors]
        self._items[server] = {(each.kind, each.remote_name): each for each in descriptors}
        contested = set()
        for key, name in self._claimed(rank):
            claims = self._claims.setdefault(name, [])
            bisect.insort(claims, key)
            contested.update(claims[1:2] if claims[0] == key else [key])
        return list(self._nameless(sorted(contested)))

    def remove(self, server: str) -> None:
        self.put(server, [])
        del self._offers[self._ranks.pop(server)], self._items[server]

    def find(self, name: str) -> Descriptor | None:
        return self._named(self._claims[name][0]) if name in self._claims else None

    def current(self, descriptor: Descriptor) -> Descriptor | None:
        """What the descriptor's server offers today in its place."""
        return self._items.get(descriptor.server, {}).get((descriptor.kind, descriptor.remote_name))

    def listed(self, server: str | None = None) -> list[Descriptor]:
        ranks = self._offers if server is None else [self.reserve(server)]
        return [found for found in map(self._named, self._keys(ranks)) if found is not None]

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
            for name in {name for each in choices for name in (each.name, each.export_name)}:
                yield (rank, index), name

    def _withdraw(self, rank: int) -> None:
        for key, name in self._claimed(rank):
            self._claims[name].remove(key)
            if not self._claims[name]:
                del self._claims[name]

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
