"""Comparing what two snapshots offer, member by member.

- `breaking`: something that worked may now fail.
- `review`: a person should look, because a model will read it or because its effect is unknown. That is also the
  verdict on any member that is not named here, since a host may pass it on to a model.
- `compatible`: neither.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from ..errors import ConfigError
from ..wire import listings
from ..wire.jsonrpc import member
from ..wire.revisions import MODERN, REVISIONS
from . import canonical
from .canonical import Json, spell
from .changes import BREAKING, COMPATIBLE, KINDS, REVIEW, Change, ChangeKind, below, change, describe, differing, edits
from .constraints import Effect
from .report import Diff
from .schemas import compare_schemas
from .snapshot import LISTS, Snapshot

_NOUNS = {"tools": "tool", "prompts": "prompt", "resources": "resource", "resourceTemplates": "resource template"}
# These are for the host's own use or for its display, and are not shown to a model.
_FOR_THE_HOST = ("_meta", "icons")
_ALSO_FOR_THE_HOST = {"server": ("version", "websiteUrl"), "resource": ("size",)}
# The revisions that have a member, for those that some lack. A server may leave such a member out of the others.
_LABELS = {"title": REVISIONS[2:], "icons": REVISIONS[3:]}
_REVISIONS_WITH: dict[str, dict[str, tuple[str, ...]]] = {
    "tool": {**_LABELS, "annotations": REVISIONS[1:], "outputSchema": REVISIONS[2:], "execution": ("2025-11-25",)},
    "server": {**_LABELS, "description": REVISIONS[3:]},
    "capabilities": {"completions": REVISIONS[1:], "tasks": ("2025-11-25",), "extensions": MODERN},
}


def diff(old: Snapshot, new: Snapshot) -> Diff:
    """Class each change from `old` to `new`. The order of tools, members and alternatives means nothing."""
    if not (isinstance(old, Snapshot) and isinstance(new, Snapshot)):
        raise ConfigError("diff takes two Snapshots, from Snapshot.load(path) or Snapshot.take(client)")
    before = old.document()
    after = new.document(approved=set(canonical.texts(before)))
    changes = Comparison(before["revision"], after["revision"]).documents(before, after)
    return Diff(tuple(sorted(changes, key=lambda each: (KINDS.index(each.kind), each.path, each.message))))


class Comparison(NamedTuple):
    """The revisions in which the two sides were listed."""

    old_revision: str
    new_revision: str

    def documents(self, old: Json, new: Json) -> Iterator[Change]:
        yield from self._revisions(set(old["revisions"]), set(new["revisions"]))
        yield from self.item("server", old["server"], new["server"], "server")
        yield from self._capabilities(old["capabilities"], new["capabilities"], "capabilities")
        before, after = (_present({"instructions": each["instructions"] or None}) for each in (old, new))
        if before != after:
            yield change(REVIEW, "instructions", describe(before, after, "instructions"))
        for kind in LISTS:
            yield from self._items(_NOUNS[kind.member], kind.key, old[kind.member], new[kind.member], kind.member)

    def item(self, noun: str, old: Json, new: Json, path: str) -> Iterator[Change]:
        """The changes to one tool, prompt, argument, resource or template, or to how the server describes itself."""
        old, new = _present(old), _present(new)
        for name in differing(old, new):
            where, what = below(path, name), describe(old, new, name)
            if name not in new and _lacks(self.new_revision, noun, name):
                yield change(COMPATIBLE, where, f"is not part of revision {self.new_revision}")
            elif name in _FOR_THE_HOST or name in _ALSO_FOR_THE_HOST.get(noun, ()):
                if not _same_but_for_order(old.get(name), new.get(name)):
                    yield change(COMPATIBLE, where, what)
            elif noun == "tool" and name in ("inputSchema", "outputSchema"):
                yield from _schema(name, old, new, where)
            elif noun == "tool" and name == "execution":
                yield change(self._execution(old.get(name, {}), new.get(name, {})), where, what)
            elif noun == "prompt" and name == "arguments" and _are_named(old.get(name, []), new.get(name, [])):
                yield from self._items("argument", "name", old.get(name, []), new.get(name, []), where)
            elif noun == "argument" and name == "required":
                yield change(BREAKING if new.get(name) else COMPATIBLE, where, what)
            elif name == "mimeType" and name in old:
                yield change(BREAKING, where, what)
            elif name == "annotations":
                yield from _annotations(old.get(name, {}), new.get(name, {}), where, what)
            else:
                yield change(REVIEW, where, what)

    def _items(self, noun: str, key: str, old: list[Json], new: list[Json], path: str) -> Iterator[Change]:
        before, after = ({item[key]: item for item in items} for items in (old, new))
        for name in differing(before, after):
            where = below(path, name)
            if name not in after:
                yield change(BREAKING, where, f"the {noun} was removed")
            elif name in before:
                yield from self.item(noun, before[name], after[name], where)
            else:
                description = after[name].get("description")
                detail = f": {spell(description)}" if description else ""
                if noun == "argument" and after[name].get("required"):
                    yield change(BREAKING, where, f"new required argument{detail}")
                else:
                    yield change(REVIEW, where, f"new {noun}{detail}")

    def _revisions(self, old: set[str], new: set[str]) -> Iterator[Change]:
        for revision in new - old:
            yield change(COMPATIBLE, below("revisions", revision), "added")
        for revision in old - new:
            # A modern server names all its revisions. A handshake names one, and says nothing about older ones.
            if self.new_revision in MODERN or revision > self.new_revision:
                yield change(BREAKING, below("revisions", revision), "is no longer offered")
            else:
                yield change(COMPATIBLE, below("revisions", revision), "is not named; a handshake names only one")

    def _capabilities(self, old: Json, new: Json, path: str) -> Iterator[Change]:
        old, new = ({name: on for name, on in _present(each).items() if on is not False} for each in (old, new))
        for name in differing(old, new):
            where = below(path, name)
            if name not in old:
                yield change(COMPATIBLE, where, describe(old, new, name))
            elif name not in new and _lacks(self.new_revision, path, name):
                yield change(COMPATIBLE, where, f"is not part of revision {self.new_revision}")
            elif name not in new:
                yield change(BREAKING, where, describe(old, new, name))
            elif isinstance(old[name], dict) and isinstance(new[name], dict):
                yield from self._capabilities(old[name], new[name], where)
            elif not _same_but_for_order(old[name], new[name]):
                yield change(REVIEW, where, describe(old, new, name))

    def _execution(self, old: Any, new: Any) -> ChangeKind:
        """The kind of a change to whether a tool runs as a task ("Tasks", 2025-11-25)."""
        known = ({}, *({"taskSupport": support} for support in ("forbidden", "optional", "required")))
        if old not in known or new not in known:
            return REVIEW
        before, after = (each.get("taskSupport", "forbidden") for each in (old, new))
        was_unknown = not old and _lacks(self.old_revision, "tool", "execution")
        return COMPATIBLE if was_unknown or after in (before, "optional") else BREAKING


def _schema(name: str, old: Json, new: Json, path: str) -> Iterable[Change]:
    if name == "inputSchema":
        # These are the schemas that the client would use, which it makes up for a tool that has none.
        return compare_schemas(listings.tool(old).input_schema, listings.tool(new).input_schema, path, Effect.NARROWS)
    if name not in old:
        return [change(REVIEW, path, describe(old, new, name))]
    if name not in new:
        return [change(BREAKING, path, "removed, so structured results are no longer promised")]
    return compare_schemas(old[name], new[name], path, Effect.WIDENS)


def _annotations(old: Any, new: Any, path: str, description: str) -> Iterator[Change]:
    if not (isinstance(old, dict) and isinstance(new, dict)):
        yield change(REVIEW, path, description)
        return
    before, after = ({name: _unordered(value) for name, value in _present(each).items()} for each in (old, new))
    for where, what in edits(before, after, path):
        # A resource's date moves with its content, which a snapshot does not cover.
        is_date = where == below(path, "lastModified") and path.startswith("resources")
        yield change(COMPATIBLE if is_date else REVIEW, where, what)


def _lacks(revision: str, noun: str, name: str) -> bool:
    return revision in REVISIONS and revision not in _REVISIONS_WITH.get(noun, _LABELS).get(name, REVISIONS)


def _present(item: Json) -> Json:
    """Some encoders write null for a member that others leave out."""
    return {name: value for name, value in item.items() if value is not None}


def _unordered(value: Any) -> Any:
    return sorted(value, key=spell) if isinstance(value, list) else value


def _same_but_for_order(old: Any, new: Any) -> bool:
    return spell(_unordered(old)) == spell(_unordered(new))


def _are_named(*lists: Any) -> bool:
    """Whether each is a list in which every item has a name of its own."""
    return all(
        isinstance(items, list) and len({member(item, "name", str) for item in items} - {None}) == len(items)
        for items in lists
    )
