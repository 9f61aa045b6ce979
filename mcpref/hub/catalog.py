"""Which name means which server's tool, resource or prompt.

A name is looked up in a map, never split. Where several items claim one name, the server that comes first in the config
holds it, whichever connected first.

The catalog is made of sections: one for each server's tools, one for its resources and one for its prompts. A section
is built before the hub's lock is taken, and a change touches only the sections that it replaces and those that compete
with them for a name. Only writers hold the lock. Readers need none, because they read one key of a dict or a snapshot
that is never modified, so a server with huge lists cannot delay a call to another.
"""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from .calling import Caller
from .listing import Dropped, Mask, Offer, drop
from .names import KINDS, candidate_names, spellings


class Route(NamedTuple):
    """An offer under one name, and the way to its server."""

    name: str
    spellings: tuple[str, ...]  # `name`, and what the exports make of it.
    offer: Offer
    caller: Caller


class Collision(NamedTuple):
    """An offer that has no name, because `holder` has the last one that it could take."""

    loser: Route
    loser_mask: Mask
    holder: Offer
    holder_mask: Mask

    def describe(self) -> Dropped:
        # Each name is masked by the server that it came from, before `repr` can respell a secret in it.
        name, holder = self.loser_mask(self.loser.name), self.holder_mask(self.holder.remote_name)
        reason = f"its name {name!r} is taken by {holder!r} of the server {self.holder.server!r}"
        return drop(self.loser.offer.server, self.loser.offer.remote_name, reason, self.loser_mask)

    @property
    def key(self) -> tuple[str, str, str]:
        return self.loser.offer.server, self.loser.name, self.holder.server


class Naming(NamedTuple):
    """How the names of one section's offers came out."""

    section: Section
    named: list[Route]  # Each offer that has a name, under the best one that it holds.
    routes: dict[str, Route]  # The same, by every name that leads to it.
    collisions: list[Collision]


class Section:
    """One server's offers of one kind, with the names that they claim. It never changes once it is built."""

    def __init__(self, server: str, kind: str, offers: Sequence[Offer], naming: str, caller: Caller, mask: Mask):
        self.server, self.kind, self.mask = server, kind, mask
        self._candidates = [
            tuple(
                Route(name, spellings(name), offer, caller)
                for name in candidate_names(naming, server, kind, offer.remote_name)
            )
            for offer in offers
        ]
        self.by_remote_name = {routes[0].offer.remote_name: routes[0] for routes in self._candidates}
        # For each name, the first of these offers that claims it.
        self.claims: dict[str, Offer] = {}
        for routes in self._candidates:
            for route in routes:
                for name in route.spellings:
                    self.claims.setdefault(name, route.offer)
        # Usually no other section takes any of the names, so that case is worked out here, outside the hub's lock.
        self._uncontested = self._assign({})

    def assign_names(self, taken: Mapping[str, Section]) -> Naming:
        """Name the offers, given the names that earlier sections have taken."""
        return Naming(self, *(self._assign(taken) if taken else self._uncontested))

    def _assign(self, taken: Mapping[str, Section]) -> tuple[list[Route], dict[str, Route], list[Collision]]:
        named, routes, collisions = [], {}, []
        for candidates in self._candidates:
            offer = candidates[0].offer
            claimed = [name for route in candidates for name in route.spellings]
            held = [name for name in claimed if name not in taken and self.claims[name] is offer]
            for route in candidates:
                if all(name in held for name in route.spellings):
                    named.append(route)
                    routes.update(dict.fromkeys(held, route))
                    break
            else:
                last = candidates[-1]
                lost = next(name for name in last.spellings if name not in held)
                winner = taken.get(lost, self)
                collisions.append(Collision(last, self.mask, winner.claims[lost], winner.mask))
        return named, routes, collisions


class Change(NamedTuple):
    """The sections that a change touched, as they were and as they are."""

    before: list[Naming]
    after: list[Naming]

    def by_server(self) -> Iterator[tuple[str, dict[str, list[str]]]]:
        """For each server whose names have changed, the data of its `mcp.catalog_changed` event."""
        before, after = _offers_by_server(self.before), _offers_by_server(self.after)
        for server in {**after, **before}:
            old, new = before.get(server, {}), after.get(server, {})
            data = {
                "added": [name for name in new if name not in old],
                "removed": [name for name in old if name not in new],
                "changed": [name for name in new if name in old and not _look_alike(old[name], new[name])],
            }
            if any(data.values()):
                yield server, data

    def new_collisions(self) -> list[Dropped]:
        known = {each.key for naming in self.before for each in naming.collisions}
        return [each.describe() for naming in self.after for each in naming.collisions if each.key not in known]


def _offers_by_server(namings: list[Naming]) -> dict[str, dict[str, Offer]]:
    found: dict[str, dict[str, Offer]] = {}
    for naming in namings:
        found.setdefault(naming.section.server, {}).update({route.name: route.offer for route in naming.named})
    return found


def _look_alike(old: Offer, new: Offer) -> bool:
    return (old.item, old.policy) == (new.item, new.policy)


# Every section's Naming, by server and kind, in the order of the config.
Snapshot = Mapping[tuple[str, str], Naming]


class Catalog:
    def __init__(self) -> None:
        # These two are read without the lock.
        self.snapshot: Snapshot = {}
        self._routes: dict[str, Route] = {}

        self._next_rank = itertools.count()
        self._ranks: dict[str, int] = {}
        # For each name, the sections that claim it, in the order of the config. The first one holds it.
        self._claimants: dict[str, tuple[Section, ...]] = {}

    def find(self, name: str) -> Route | None:
        return self._routes.get(name)

    def find_remote(self, server: str, kind: str, remote_name: str) -> Route | None:
        """What a server offers today under its own name for it, whatever the hub calls it."""
        naming = self.snapshot.get((server, kind))
        return naming.section.by_remote_name.get(remote_name) if naming else None

    def collisions(self) -> list[Dropped]:
        return [each.describe() for naming in self.snapshot.values() for each in naming.collisions]

    def reserve(self, server: str) -> None:
        """Give a server its place in the order, unless it has one. The caller holds the hub's lock."""
        if server not in self._ranks:
            self._ranks[server] = next(self._next_rank)

    @property
    def servers(self) -> list[str]:
        return list(self._ranks)

    def reorder(self, servers: list[str]) -> Change:
        """Give every server a new place, and so perhaps other names. The caller holds the hub's lock."""
        self._ranks = {server: next(self._next_rank) for server in servers}
        contested = {name: claimants for name, claimants in self._claimants.items() if len(claimants) > 1}
        for name, claimants in contested.items():
            self._claimants[name] = tuple(sorted(claimants, key=self._position))
        rivals = sorted({section for claimants in contested.values() for section in claimants}, key=self._position)
        before, after = list(map(self._naming_of, rivals)), list(map(self._assign_names, rivals))
        self._publish(before, after)
        return Change(before, after)

    def remove(self, server: str) -> Change:
        """Take a server out, with its place in the order. The caller holds the hub's lock."""
        change = self.put(server, [])
        del self._ranks[server]
        return change

    def put(self, server: str, sections: Sequence[Section]) -> Change:
        """Make these the server's sections. The caller holds the hub's lock."""
        self.reserve(server)
        current = [self.snapshot[server, kind].section for kind in KINDS if (server, kind) in self.snapshot]
        leaving = [section for section in current if section not in sections]
        joining = [section for section in sections if section not in current]
        contested = [name for section in leaving for name in self._withdraw_claims(section)]
        contested += [name for section in joining for name in self._add_claims(section)]
        rivals = self._rivals(contested, joining)

        before = [self._naming_of(section) for section in sorted([*leaving, *rivals], key=self._position)]
        after = [self._assign_names(section) for section in sorted([*joining, *rivals], key=self._position)]
        self._publish(before, after)
        return Change(before, after)

    def _position(self, section: Section) -> tuple[int, int]:
        return self._ranks[section.server], KINDS.index(section.kind)

    def _naming_of(self, section: Section) -> Naming:
        return self.snapshot[section.server, section.kind]

    def _withdraw_claims(self, section: Section) -> list[str]:
        """Returns the names that other sections claim too."""
        contested = []
        for name in section.claims:
            claimants = self._claimants.pop(name)
            if len(claimants) > 1:
                self._claimants[name] = tuple(each for each in claimants if each is not section)
                contested.append(name)
        return contested

    def _add_claims(self, section: Section) -> list[str]:
        """Returns the names that other sections claim too."""
        contested = {name: self._claimants[name] for name in section.claims.keys() & self._claimants.keys()}
        self._claimants.update(dict.fromkeys(section.claims, (section,)))
        for name, others in contested.items():
            self._claimants[name] = tuple(sorted([*others, section], key=self._position))
        return list(contested)

    def _rivals(self, contested: Iterable[str], joining: Sequence[Section]) -> set[Section]:
        """The other sections whose Naming may have changed."""
        rivals: set[Section] = set()
        for claimants in {self._claimants.get(name, ()) for name in contested}:
            others = [section for section in claimants if section not in joining]
            # Only the first in line can gain or lose the name, but the collisions of the rest say who holds it.
            rivals.update(others[:1], [section for section in others if self._naming_of(section).collisions])
        return rivals

    def _assign_names(self, section: Section) -> Naming:
        taken = {name: first for name in section.claims if (first := self._claimants[name][0]) is not section}
        return section.assign_names(taken)

    def _publish(self, before: list[Naming], after: list[Naming]) -> None:
        """Show a change to readers. New routes go in before old ones go out, so a name that stays is never missing."""
        gone = set[str]().union(*(naming.routes for naming in before))
        for naming in after:
            self._routes.update(naming.routes)
            gone.difference_update(naming.routes)
        for name in gone:
            del self._routes[name]
        replaced = {naming.section for naming in before}
        namings = [*(naming for naming in self.snapshot.values() if naming.section not in replaced), *after]
        namings.sort(key=lambda naming: self._position(naming.section))
        self.snapshot = {(naming.section.server, naming.section.kind): naming for naming in namings}
