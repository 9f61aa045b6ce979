"""Making up the smallest arguments that a tool's schema allows.

The schema's own suggestions come first. No value names a real host or mailbox, in case the tool should use it.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import Any

from ..errors import SchemaError
from ..wire.jsonrpc import Message, member
from ..wire.schema import Schema
from .values import dig

PLACEHOLDER = "example"
FORMATS = {
    "date": "2025-01-01",
    "date-time": "2025-01-01T00:00:00Z",
    "time": "00:00:00Z",
    "duration": "PT1S",
    "email": "someone@example.invalid",
    "hostname": "example.invalid",
    "ipv4": "192.0.2.1",
    "ipv6": "2001:db8::1",
    "uri": "https://example.invalid/",
    "url": "https://example.invalid/",
    "uuid": "00000000-0000-4000-8000-000000000000",
}
MAX_VALUES = 500


def arguments_to_call(tool: Message) -> Message | None:
    """Arguments for an ordinary call of the tool, or None if the checker cannot make one."""
    needs_task = dig(tool, "execution", "taskSupport") == "required"
    return None if needs_task else arguments_for(tool.get("inputSchema"))


def arguments_for(schema: Any) -> Message | None:
    """Arguments that the schema accepts, or None if none were found."""
    try:
        value = _value(schema, schema, iter(range(MAX_VALUES)))
        return value if isinstance(value, dict) and Schema(schema).problem(value) is None else None
    except (SchemaError, RecursionError, StopIteration, TypeError, ValueError, OverflowError):
        return None  # The schema is invalid or recurses without end. Other checks report that.


def _value(schema: Any, root: Any, budget: Iterator[int]) -> Any:
    next(budget)  # This raises StopIteration once a recursive schema has used up MAX_VALUES.
    if not isinstance(schema, dict):
        return PLACEHOLDER
    if "const" in schema:
        return schema["const"]
    if schema is not root:
        for suggestions in ([schema.get("default")], schema.get("examples"), schema.get("enum")):
            if isinstance(suggestions, list) and suggestions and suggestions[0] is not None:
                return suggestions[0]
    if ref := member(schema, "$ref", str):
        return _value(dig(root, *ref.split("/")[1:]), root, budget)
    for keyword in ("allOf", "anyOf", "oneOf"):
        if parts := member(schema, keyword, list):
            rest = {key: value for key, value in schema.items() if key != keyword}
            # Of alternatives, the first that is not null is taken.
            chosen = parts if keyword == "allOf" else [min(parts, key=lambda part: dig(part, "type") == "null")]
            if "$ref" not in chosen[0] or "properties" not in rest:
                return _value(_merge([rest, *chosen]), root, budget)

    kinds = member(schema, "type", list) or [schema.get("type", "object" if "properties" in schema else "string")]
    kind = min(kinds, key=lambda each: each == "null")
    if kind == "object":
        properties = member(schema, "properties", dict) or {}
        # Arguments that are mirrored in a header are given even if optional, so that `headers.params` can use them.
        mirrored = [name for name, each in properties.items() if dig(each, "x-mcp-header")]
        return {name: _value(properties.get(name), root, budget) for name in [*schema.get("required", ()), *mirrored]}
    if kind == "array":
        first = member(schema, "prefixItems", list) or member(schema, "items", list) or []
        count = min(max(int(schema.get("minItems", 0)), len(first)), MAX_VALUES)
        return [_value(first[i] if i < len(first) else schema.get("items"), root, budget) for i in range(count)]
    if kind in ("integer", "number"):
        return _number(schema)
    if kind == "string":
        text = PLACEHOLDER.ljust(min(int(schema.get("minLength", 0)), 1000), "x")[: int(schema.get("maxLength", 1000))]
        return FORMATS.get(str(schema.get("format")), text)
    return False if kind == "boolean" else None


def _merge(parts: list[Any]) -> Message:
    merged: Message = {}
    for part in parts:
        both = {
            "properties": {**merged.get("properties", {}), **(member(part, "properties", dict) or {})},
            "required": [*merged.get("required", ()), *(member(part, "required", list) or ())],
        }
        merged = {**merged, **part, **{key: value for key, value in both.items() if value}}
    return merged


def _number(schema: Message) -> float:
    """The number 1, or the nearest value to it that the bounds allow."""
    above: float = schema.get("exclusiveMinimum", -math.inf)
    below: float = schema.get("exclusiveMaximum", math.inf)
    low, high = max(schema.get("minimum", above), above), min(schema.get("maximum", below), below)
    step = schema.get("multipleOf") or 1
    near = min(max(1, low), high)
    for value in (math.ceil(near / step) * step + shift * step for shift in (0, 1, -1)):
        if low <= value <= high and above < value < below:
            return float(value) if value % 1 else int(value)
    return float(low + high) / 2
