"""OpenAI's strict mode, in which a model can write only arguments that fit the schema.

The mode takes a subset of JSON Schema, where every property is required and every object is closed. Forcing a schema
into it would change the tool: a model could not leave an argument out, or fill a free-form map. So a schema is either
in the subset once its objects are closed, or is not strict. The subset and its limits are those under "Supported
schemas" in OpenAI's guide to Structured Outputs.
"""

from __future__ import annotations

import re

from ..wire.schema import subschemas
from .export_schema import DEFINITIONS, Json, isolate_reference, json_copy, walk

_DESCRIBING = {"title", "description", *DEFINITIONS}
_SUPPORTED = {
    *_DESCRIBING,
    *"type enum const properties required additionalProperties items minItems maxItems pattern format".split(),
    *"minimum maximum exclusiveMinimum exclusiveMaximum multipleOf".split(),
}
# These constrain nothing, and a default is never used where every property is required.
_DISPENSABLE = {"default", "examples", "$comment", "deprecated", "readOnly", "writeOnly"}
_FORMATS = (None, "date-time", "time", "date", "duration", "email", "hostname", "ipv4", "ipv6", "uuid")
# OpenAI refuses lookarounds in this mode, and `\p{...}` and `\u{...}` in any. It does not say what else a pattern may
# hold, so special groups, backreferences and word boundaries are not risked either.
_ADVANCED_PATTERN = re.compile(r"\(\?[^:]|\\[1-9bBkpP]|\\u\{")


def strict_form(schema: Json) -> Json | None:
    """A normalized schema as strict mode takes it, or None if that would change what the tool can be asked."""
    root: Json = json_copy(schema)
    for node in walk(root):
        for keyword in [each for each in node if each in _DISPENSABLE or each.startswith("x-")]:
            del node[keyword]
        if not _is_supported(node, is_root=node is root):
            return None
        isolate_reference(node)
        if "object" in _types(node):
            node.setdefault("properties", {})
            node.setdefault("required", [])
            node["additionalProperties"] = False
    return root if _is_within_limits(root) else None


def _types(node: Json) -> list[str]:
    types = node.get("type", [])
    return types if isinstance(types, list) else [types]


def _is_supported(node: Json, *, is_root: bool) -> bool:
    if any(isinstance(child, bool) and keyword != "additionalProperties" for keyword, _, child in subschemas(node)):
        return False
    constraints, types = node.keys() - _DESCRIBING, _types(node)
    if constraints in ({"$ref"}, {"anyOf"}):
        return True
    if not types or not constraints <= _SUPPORTED:
        return False
    if "object" in types:
        return _can_be_closed(node, is_root)
    return (
        constraints.isdisjoint({"properties", "required", "additionalProperties"})
        and ("array" not in types or "items" in node)
        and node.get("format") in _FORMATS
        and not _ADVANCED_PATTERN.search(node.get("pattern", ""))
        and not any(isinstance(value, (dict, list)) for value in [node.get("const"), *node.get("enum", ())])
    )


def _can_be_closed(node: Json, is_root: bool) -> bool:
    if set(node.get("required", ())) != set(node.get("properties", ())):
        return False
    if node.keys() & {"enum", "const", "format"} or set(_types(node)) - {"object", "null"}:
        return False
    if "additionalProperties" in node:
        return node["additionalProperties"] is False
    # An object that lists no property is a free-form map, unless it is how a tool says that it takes no arguments.
    takes_no_arguments = is_root and "properties" in node
    return takes_no_arguments or bool(node.get("properties"))


def _is_within_limits(root: Json) -> bool:
    properties = options = characters = 0
    nodes = [(root, 0)]
    for node, depth in nodes:  # The list grows while it is read.
        depth += "properties" in node or "items" in node
        enum = node.get("enum", [])
        enum_characters = sum(len(str(option)) for option in enum)
        if depth > 10 or (len(enum) > 250 and enum_characters > 15_000):
            return False
        properties += len(node.get("properties", ()))
        options += len(enum)
        characters += enum_characters + len(str(node.get("const", "")))
        for _, name, child in subschemas(node):
            characters += len(name)
            if isinstance(child, dict):
                nodes.append((child, depth))
    return properties <= 5000 and options <= 1000 and characters <= 120_000
