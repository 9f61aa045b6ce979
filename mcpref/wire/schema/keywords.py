"""What each keyword of JSON Schema may hold, in drafts 4 to 2020-12.

Schemas are checked against this table because jsonschema's own `check_schema` takes milliseconds for each tool, and
would have to be imported for every server.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any, Callable

# The keywords that hold schemas: a single one, a list of them, or a map from names to them.
_HOLD_ONE = "additionalItems additionalProperties contains else if items not propertyNames then".split()
_HOLD_ONE += ["unevaluatedItems", "unevaluatedProperties"]
_HOLD_LIST = "allOf anyOf oneOf prefixItems".split()
HOLD_MAP = "$defs definitions dependencies dependentSchemas patternProperties properties".split()

# These are never applied. The first two are regular expressions. The others depend on regular expressions, or would
# make jsonschema resolve references by itself.
LEFT_TO_SERVER = "pattern patternProperties unevaluatedItems unevaluatedProperties $dynamicRef $recursiveRef".split()

_TYPES = ("array", "boolean", "integer", "null", "number", "object", "string")
_COUNTS = [bound + what for bound in ("min", "max") for what in ("Length", "Items", "Properties", "Contains")]


def is_number(value: Any) -> bool:
    return type(value) in (int, float)  # `isinstance` would take True for a number.


def _is_names(value: Any) -> bool:
    return isinstance(value, list) and all(isinstance(item, str) for item in value)


def _is_types(value: Any) -> bool:
    return value in _TYPES or (_is_names(value) and set(value) <= set(_TYPES))


# Each row has some keywords, what they must hold in words, and a test for it.
_FORMS: list[tuple[Sequence[str], str, Callable[[Any], bool]]] = [
    (["type"], "a JSON type or a list of them", _is_types),
    (["required"], "a list of names", _is_names),
    (["dependentRequired"], "a map of name lists", lambda v: isinstance(v, dict) and all(map(_is_names, v.values()))),
    (["enum", *_HOLD_LIST], "a list", lambda v: isinstance(v, list)),
    (HOLD_MAP, "an object", lambda v: isinstance(v, dict)),
    (["minimum", "maximum"], "a number", is_number),
    (["exclusiveMinimum", "exclusiveMaximum"], "a number", lambda v: is_number(v) or isinstance(v, bool)),
    (["multipleOf"], "a number above zero", lambda v: is_number(v) and v > 0),
    (_COUNTS, "a count", lambda v: is_number(v) and v >= 0 and v % 1 == 0),
    (["uniqueItems"], "true or false", lambda v: isinstance(v, bool)),
    (["$ref", "$id", "$anchor", "$dynamicAnchor", "pattern"], "a string", lambda v: isinstance(v, str)),
]
FORM_OF = {keyword: (description, test) for keywords, description, test in _FORMS for keyword in keywords}

# The keywords that are applied to values. Any other, such as `title` or `format`, only describes or names something.
_ONLY_NAME = ["$id", "$anchor", "$dynamicAnchor", "$defs", "definitions"]
APPLIED = {*FORM_OF, *_HOLD_ONE, "const"} - {*_ONLY_NAME, *LEFT_TO_SERVER}


def subschemas(schema: dict[str, Any]) -> Iterator[tuple[str, str, Any]]:
    """Each schema directly inside `schema`, with its keyword and its name or index under that keyword."""
    for keyword, value in schema.items():
        if keyword in HOLD_MAP and isinstance(value, dict):
            for name, item in value.items():
                # In older drafts, a dependency is either a schema or a list of property names.
                if not (keyword == "dependencies" and _is_names(item)):
                    yield keyword, name, item
        elif (keyword in _HOLD_LIST or keyword == "items") and isinstance(value, list):
            yield from ((keyword, str(index), item) for index, item in enumerate(value))
        elif keyword in _HOLD_ONE and value is not None:
            yield keyword, "", value
