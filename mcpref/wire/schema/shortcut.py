"""Passing a value that plainly fits, which spares most calls the time and the memory that jsonschema takes.

This is not a validator, and must not grow into one. It knows only the keywords that nearly every generated schema is
made of, and only their easy cases. It never refuses a value: its two answers are "fits" and "ask jsonschema".
"""

from __future__ import annotations

import operator
from typing import Any

from ...system.deadline import Deadline

_TYPE_OF: dict[type, str] = {
    list: "array",
    bool: "boolean",
    int: "integer",
    type(None): "null",
    float: "number",
    dict: "object",
    str: "string",
}
_NUMBER_BOUNDS = {
    "minimum": operator.ge,
    "maximum": operator.le,
    "exclusiveMinimum": operator.gt,
    "exclusiveMaximum": operator.lt,
}
_LENGTH_BOUNDS = {"minLength": operator.ge, "maxLength": operator.le, "minItems": operator.ge, "maxItems": operator.le}


def plainly_fits(value: Any, schema: Any, deadline: Deadline) -> bool:
    """True if `value` surely fits a prepared schema, and False if it may not. Raises TimeoutError at the deadline."""
    if deadline.expired:
        raise TimeoutError
    kind = _TYPE_OF.get(type(value))
    if kind is None or not isinstance(schema, dict):
        return schema is True
    for keyword, rule in schema.items():
        if keyword == "type":
            fits = kind == rule or (kind, rule) == ("integer", "number") or (isinstance(rule, list) and kind in rule)
        elif keyword == "properties" and kind == "object":
            fits = True
            for name, item in value.items():  # A loop is faster than `all`, and this one runs for every call.
                fits = fits and plainly_fits(item, rule.get(name, True), deadline)
        elif keyword == "required" and kind == "object":
            fits = all(map(value.__contains__, rule))
        elif keyword == "additionalProperties" and kind == "object":
            fits = rule is True or value.keys() <= schema.get("properties", {}).keys()
        elif keyword == "items" and kind == "array":
            fits = all(plainly_fits(item, rule, deadline) for item in value)
        elif keyword == "anyOf":
            fits = any(plainly_fits(value, option, deadline) for option in rule)
        elif keyword == "$ref":
            fits = plainly_fits(value, rule, deadline)
        elif keyword == "enum" and kind == "string":
            fits = value in rule
        elif keyword in _NUMBER_BOUNDS and kind in ("integer", "number"):
            is_draft4_flag = isinstance(rule, bool)
            fits = not is_draft4_flag and _NUMBER_BOUNDS[keyword](value, rule)
        elif keyword in _LENGTH_BOUNDS and kind in ("string", "array"):
            fits = _LENGTH_BOUNDS[keyword](len(value), rule)
        else:
            fits = False
        if not fits:
            return False
    return True
