"""A server's schema as plain JSON Schema 2020-12, which is what every model provider reads.

Servers write five drafts, with the slips of their JSON encoders, and a provider refuses a whole request for one schema
that it cannot read. The copy that is made here has three properties, on which the other export modules rely:

- It is valid in draft 2020-12, and holds only what JSON can carry.
- Every `$ref` points to the root or to a definition at the root, so other parts can be renamed or moved.
- A reference is never replaced by its target, so the copy grows with the schema and not with the paths through it.
"""

from __future__ import annotations

import contextlib
import itertools
import json
import re
from collections.abc import Iterator
from typing import Any

from ..errors import SchemaError
from ..wire.schema import subschemas
from ..wire.schema.keywords import APPLIED, HOLD_MAP
from ..wire.schema.prepare import dialect_of
from ..wire.schema.references import References, Uri

Json = dict[str, Any]

DEFINITIONS = ("$defs", "definitions")

# These name a schema, or choose one while a value is validated. Once references are pointers, they have no use.
_IDENTIFIERS = "$schema $id $anchor $dynamicAnchor $dynamicRef $recursiveAnchor $recursiveRef $vocabulary".split()
# What encoders write for a keyword that was left empty. Draft 2020-12 allows none of them.
_EMPTY: dict[str, list[Any]] = {"required": [{}], "type": ["", []]}
_EMPTY.update({keyword: [[]] for keyword in (*HOLD_MAP, "allOf", "anyOf", "oneOf", "prefixItems")})
# No value is validated against these keywords, so the hub keeps a tool that has them wrong.
_ANNOTATION_TYPES: dict[str, type] = {
    **dict.fromkeys(("title", "description", "format", "$comment", "contentEncoding", "contentMediaType"), str),
    **dict.fromkeys(("deprecated", "readOnly", "writeOnly"), bool),
    "examples": list,
    "contentSchema": dict,
}


def normalized(schema: Json) -> Json:
    """The copy of a schema that the hub has accepted."""
    root: Json = json_copy(schema)
    _gather_targets(root, _resolve_references(root))
    for node in walk(root):
        _modernize(node)
    return root


def json_copy(value: Any) -> Any:
    """A copy without NaN, infinities and lone surrogates, which a provider's SDK fails to encode."""
    return json.loads(json.dumps(value, ensure_ascii=False).encode("utf-8", "replace"), parse_constant=lambda _: None)


def walk(root: Json) -> Iterator[Json]:
    """`root` and every schema inside it. The caller may change each one, and the walk then follows the new contents."""
    pending = [root]
    while pending:
        node = pending.pop()
        yield node
        pending += [child for _, _, child in subschemas(node) if isinstance(child, dict)]


def targets(root: Json) -> dict[str, Json]:
    """The schemas that a `$ref` in a normalized schema may point to, by that `$ref`."""
    found = {"#": root}
    for keyword in DEFINITIONS:
        for name, definition in root.get(keyword, {}).items():
            if isinstance(definition, dict):
                found[f"#/{keyword}/{name}"] = definition
    return found


def add_note(node: Json, note: str) -> None:
    """Tell the model in words what a provider does not let the schema say."""
    node["description"] = f"{node.get('description', '')} {note}".lstrip()


def isolate_reference(node: Json) -> None:
    """Move a `$ref` away from other keywords, which Gemini and OpenAI's strict mode refuse beside it."""
    if "$ref" in node and len(node) > 1:
        keyword = "allOf" if "anyOf" in node else "anyOf"
        node.setdefault(keyword, []).append({"$ref": node.pop("$ref")})


def _resolve_references(root: Json) -> list[tuple[Json, Any]]:
    """Each schema that has a `$ref`, with its target. On the way, every schema loses its slips and identifiers."""
    references, links, seen = References(root), [], set()
    maps: set[int] = set()  # A map of schemas, such as `#/properties`, is no schema itself.
    id_keyword = "id" if dialect_of(root) == "Draft4" else "$id"
    unvisited: list[tuple[Any, Uri]] = [(root, references.root_base)]
    unresolved: list[tuple[Json, Uri]] = []
    while unvisited or unresolved:
        if not unvisited:
            # References wait for the rest, because they may use a name that is declared later.
            node, base = unresolved.pop()
            target: Any = True
            with contextlib.suppress(SchemaError):  # What cannot be found allows any value.
                target, base = references.find(base, node["$ref"])
            if id(target) in maps:
                target = True
            links.append((node, target))
            unvisited.append((target, base))
            continue
        node, base = unvisited.pop()
        if not isinstance(node, dict) or id(node) in seen:
            continue
        seen.add(id(node))
        _remove_slips(node)
        maps.update(id(node[keyword]) for keyword in HOLD_MAP if keyword in node)
        if isinstance(node.get(id_keyword), str):
            base = references.name(node, base, node.pop(id_keyword))
        for anchor in filter(None, (node.get("$anchor"), node.get("$dynamicAnchor"))):
            references.name(node, base, f"#{anchor}")
        for keyword in _IDENTIFIERS:
            node.pop(keyword, None)
        if "$ref" in node:
            unresolved.append((node, base))
        unvisited += [(child, base) for _, _, child in subschemas(node)]
    return links


def _remove_slips(node: Json) -> None:
    for keyword, value in list(node.items()):
        is_unset = value is None and keyword not in ("const", "default") and not keyword.startswith("x-")
        is_mistyped = not isinstance(value, _ANNOTATION_TYPES.get(keyword, object))
        if is_unset or is_mistyped or value in _EMPTY.get(keyword, ()):
            del node[keyword]
        elif keyword == "properties" and value is not None:
            value.update({name: {} for name, child in value.items() if child in (None, [], True)})
        elif keyword in ("required", "type") and isinstance(value, list):
            node[keyword] = list(dict.fromkeys(value))


def _gather_targets(root: Json, links: list[tuple[Json, Any]]) -> None:
    """Make every target a definition at the root. One that was elsewhere leaves a `$ref` in its place."""
    # A name with other characters needs escaping in a pointer, which not every provider undoes.
    plain = re.compile(r"#(/[$\w]+/[\w.-]+)?", re.ASCII)
    pointers = {id(target): pointer for pointer, target in targets(root).items() if plain.fullmatch(pointer)}
    taken = set(root.get("$defs", ()))
    free_names = (name for number in itertools.count(1) if (name := f"shared{number}") not in taken)
    moving: dict[str, Json] = {}
    for node, target in links:
        # Schemas made from OpenAPI keep their targets under a keyword of their own, which is of no use after the move.
        container = re.match("#/([^/]+)/", node.pop("$ref"))
        if container and container[1] not in (*APPLIED, *HOLD_MAP):
            root.pop(container[1], None)
        if target is False:
            node["not"] = {}
        elif isinstance(target, dict):
            if id(target) not in pointers:
                name = next(free_names)
                moving[name], pointers[id(target)] = target, f"#/$defs/{name}"
            node["$ref"] = pointers[id(target)]
    for name, target in moving.items():
        root.setdefault("$defs", {})[name] = target.copy()
        target.clear()
        target["$ref"] = f"#/$defs/{name}"


def _modernize(node: Json) -> None:
    """Respell the keywords that have changed since draft 4."""
    if isinstance(node.get("items"), list):
        # A tuple was a list under `items`, and what may follow it was `additionalItems`.
        if positions := node.pop("items"):
            node["prefixItems"] = positions
        if "additionalItems" in node:
            node["items"] = node.pop("additionalItems")
    for bound in ("Minimum", "Maximum"):
        # A flag said that the bound itself is excluded.
        flag = node.get(f"exclusive{bound}")
        if flag is True and bound.lower() in node:
            node[f"exclusive{bound}"] = node.pop(bound.lower())
        elif isinstance(flag, bool):
            del node[f"exclusive{bound}"]
    for name, dependency in node.pop("dependencies", {}).items():
        keyword = "dependentRequired" if isinstance(dependency, list) else "dependentSchemas"
        node.setdefault(keyword, {})[name] = dependency
    for name, others in node.get("dependentRequired", {}).items():
        node["dependentRequired"][name] = list(dict.fromkeys(others))
