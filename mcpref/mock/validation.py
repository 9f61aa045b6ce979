"""Validation of an object against the few JSON Schema keywords that the mock needs, at the top level only."""

from __future__ import annotations

from collections.abc import Iterator

from .context import mapping
from .revisions import Json

_TYPES: dict[str, tuple[type, ...]] = {
    "string": (str,),
    "integer": (int,),
    "number": (int, float),
    "boolean": (bool,),
    "array": (list,),
    "object": (dict,),
}


def problems(schema: Json, arguments: Json) -> Iterator[str]:
    """What is wrong with `arguments`, each in a sentence."""
    properties = mapping(schema.get("properties"))
    for name in schema.get("required", ()):
        if name not in arguments:
            yield f"The argument {name} is required; put it in params.arguments"
    for name, value in arguments.items():
        rules = mapping(properties.get(name))
        kind = type(int(value) if isinstance(value, float) and value.is_integer() else value)
        if name not in properties and schema.get("additionalProperties") is False:
            yield f"There is no argument {name}; this tool takes {', '.join(properties) or 'none'}"
        elif kind not in _TYPES.get(str(rules.get("type")), (kind,)):
            yield f"The argument {name} must be of type {rules['type']}"
        elif value not in rules.get("enum", [value]):
            yield f"The argument {name} must be one of {rules['enum']}"
        elif kind in (int, float) and not rules.get("minimum", value) <= value <= rules.get("maximum", value):
            bounds = " and ".join(
                f"the {bound} is {rules[bound]}" for bound in ("minimum", "maximum") if bound in rules
            )
            yield f"The argument {name} is out of range; {bounds}"
