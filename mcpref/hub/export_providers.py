"""What each model provider needs of a schema, beyond its being valid.

Only the exported copy is changed, and calls are still validated against the original. So a rule that a provider cannot
take is dropped or put into words, and the hub or the server goes on enforcing it.
"""

from __future__ import annotations

import json
import re
from collections.abc import Iterator, Mapping
from typing import Any

from ..wire.schema import subschemas
from .export_properties import ANTHROPIC_NAME, GEMINI_NAME, respell
from .export_schema import DEFINITIONS, Json, add_note, isolate_reference, json_copy, normalized, targets, walk
from .export_strict import strict_form

_BRANCHES = ("allOf", "anyOf", "oneOf")
# Every provider wants the root to be an object that lists its own properties.
_REFUSED_AT_ROOT = (*_BRANCHES, "$ref")
# OpenAI refuses a pattern that "is not a 'regex'". By what it is reported to take and refuse, it compiles them with
# Python's `re`, which lacks ECMAScript's `\p{...}`, `\u{...}` and `(?<name>...)`.
_ECMASCRIPT_ONLY = re.compile(r"\\[pPu]\{|\(\?<[^=!]")


def for_openai(schema: Json, *, strict: bool) -> tuple[Json, bool]:
    """The schema to send, and whether it is strict."""
    root = normalized(schema)
    root["type"] = "object"
    if strict and (closed := strict_form(root)) is not None:
        return closed, True
    root = _flattened(root, schema, (*_REFUSED_AT_ROOT, "not", "enum", "const"))
    root.setdefault("properties", {})
    for node in walk(root):
        _give_items(node)
        _put_patterns_into_words(node)
    return _with_dialect(root, schema), False


def for_anthropic(schema: Json, real_names: Mapping[str, str]) -> Json:
    root = normalized(schema)
    respell(root, real_names, ANTHROPIC_NAME)
    return _with_dialect(_flattened(root, schema, _REFUSED_AT_ROOT), schema)


def for_gemini(schema: Json, real_names: Mapping[str, str]) -> Json:
    root = _flattened(normalized(schema), schema, _REFUSED_AT_ROOT)
    for node in walk(root):
        _give_items(node)
        for name in node.get("required", ()):
            node.setdefault("properties", {}).setdefault(name, {})  # Gemini wants each required name declared.
    respell(root, real_names, GEMINI_NAME)
    _cut_required_cycles(root)
    for node in walk(root):
        isolate_reference(node)
    return root


def _with_dialect(root: Json, original: Json) -> Json:
    """A schema that needed no change keeps its `$schema`. Any other is now in the default draft, 2020-12."""
    dialect = original.get("$schema")
    is_unchanged = bool(dialect) and {**root, "$schema": dialect} == original
    return {"$schema": dialect, **root} if is_unchanged else root


def _give_items(node: Json) -> None:
    """OpenAI and Gemini refuse an array whose `items` is missing or is not an object."""
    if node.get("items") is False:
        positions = len(node.get("prefixItems", ()))
        node["maxItems"] = min(positions, node.get("maxItems", positions))
    # `type` is one name or a list of them, and `in` finds "array" in either.
    is_array = "array" in node.get("type", ()) or "items" in node
    if is_array and not isinstance(node.get("items"), dict):
        node["items"] = {}


def _put_patterns_into_words(node: Json) -> None:
    if _ECMASCRIPT_ONLY.search(node.get("pattern", "")):
        add_note(node, f"It must match the regular expression {node.pop('pattern')}")
    for pattern in list(filter(_ECMASCRIPT_ONLY.search, node.get("patternProperties", ()))):
        shape = json.dumps(node["patternProperties"].pop(pattern), ensure_ascii=False)
        add_note(node, f"A property whose name matches {pattern} must satisfy: {shape}")
        # These would now apply to the properties that the pattern allowed.
        node.pop("additionalProperties", None)
        node.pop("unevaluatedProperties", None)


def _flattened(root: Json, original: Json, refused: tuple[str, ...]) -> Json:
    """Move the `refused` keywords from the root into its description, and offer the properties of their branches."""
    flat = {keyword: value for keyword, value in root.items() if keyword not in refused}
    flat["type"] = "object"
    if root.keys().isdisjoint(refused):
        return flat
    choices: dict[str, dict[str, Any]] = {}  # For each property, its distinct schemas by their JSON.
    required: list[str] = []
    for branch, always_applies in _branches(root):
        for name, shape in branch.get("properties", {}).items():
            choices.setdefault(name, {})[json.dumps(shape, sort_keys=True)] = shape
        if always_applies:
            required += branch.get("required", ())
    flat["properties"] = {name: _any_of(list(shapes.values())) for name, shapes in choices.items()}
    flat["properties"].update(root.get("properties", {}))
    if required:
        flat["required"] = list(dict.fromkeys(required))
    # A `$ref` is not worth quoting: it says nothing but the properties that were just taken from it.
    if rules := {keyword: original[keyword] for keyword in refused if keyword != "$ref" and keyword in original}:
        add_note(flat, f"The arguments must also satisfy: {json.dumps(rules, ensure_ascii=False)}")
    # A property that came from a definition is now in two places, and each must be an object of its own.
    copy: Json = json_copy(flat)
    return copy


def _any_of(shapes: list[Any]) -> Any:
    return shapes[0] if len(shapes) == 1 else {"anyOf": shapes}


def _branches(root: Json) -> list[tuple[Json, bool]]:
    """The root and each schema that it combines, with whether that one always applies."""
    by_pointer, found, seen = targets(root), [(root, True)], {id(root)}
    for schema, always_applies in found:  # The list grows while it is read.
        below = [(each, always_applies and key == "allOf") for key in _BRANCHES for each in schema.get(key, ())]
        if "$ref" in schema:
            below.append((by_pointer[schema["$ref"]], always_applies))
        for each, always in below:
            if isinstance(each, dict) and id(each) not in seen:
                seen.add(id(each))
                found.append((each, always))
    return found


def _cut_required_cycles(root: Json) -> None:
    """Gemini takes a cycle of references only if it passes through an optional property. Open each of the others.

    This is a depth-first search over the definitions, with a stack of its own because a chain of them can be long.
    """
    unvisited = targets(root)
    for start in list(unvisited):
        # The definitions that lead to the current one, in order, each with the references that it has yet to follow.
        path = {start: _required_references(unvisited.pop(start))} if start in unvisited else {}
        while path:
            current, references = path.popitem()
            node = next(references, None)
            if node is None:
                continue
            path[current] = references
            pointer = node["$ref"]
            if pointer in path:
                add_note(node, f"It must fit the schema at {node.pop('$ref')}.")
            elif pointer in unvisited:
                path[pointer] = _required_references(unvisited.pop(pointer))


def _required_references(definition: Json) -> Iterator[Json]:
    """The schemas in `definition` that have a `$ref` and are under no optional property."""
    nodes = [definition]
    for node in nodes:  # The list grows while it is read.
        if "$ref" in node:
            yield node
        required = set(node.get("required", ()))
        for keyword, name, child in subschemas(node):
            is_optional = keyword == "properties" and name not in required
            if isinstance(child, dict) and not is_optional and keyword not in DEFINITIONS:
                nodes.append(child)
