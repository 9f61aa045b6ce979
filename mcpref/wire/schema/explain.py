"""Saying why a value was refused: in which field, and what the schema expects there.

A message is written from the facts in jsonschema's error, so it is the same with every version of that package. It may
name a property, but it never shows a value, which may be huge or a password.
"""

from __future__ import annotations

import itertools
from collections.abc import Iterable
from typing import Any, Callable, NamedTuple

_MAX_LISTED = 50  # A message lists at most this many options or property names.

# What is wrong with the value, for each keyword whose own value is all that the message needs.
_COMPLAINTS = {
    "minimum": "is less than the minimum of {}",
    "maximum": "is greater than the maximum of {}",
    "exclusiveMinimum": "is less than or equal to the minimum of {}",
    "exclusiveMaximum": "is greater than or equal to the maximum of {}",
    "multipleOf": "is not a multiple of {}",
    "minLength": "is too short (minLength is {})",
    "maxLength": "is too long (maxLength is {})",
    "minItems": "is too short (minItems is {})",
    "maxItems": "is too long (maxItems is {})",
    "minProperties": "has too few properties (minProperties is {})",
    "maxProperties": "has too many properties (maxProperties is {})",
    "minContains": "has too few items that match `contains` (minContains is {})",
    "maxContains": "has too many items that match `contains` (maxContains is {})",
    "contains": "has no item that matches `contains`",
    "uniqueItems": "has an item twice",
    "const": "is not {!r}",
    "not": "matches the schema under `not`",
    "oneOf": "does not match exactly one of the schemas under `oneOf`",
}


class Mismatch(NamedTuple):
    """The facts of one error."""

    path: tuple[str | int, ...]  # The property names and indexes that lead to `value`.
    value: Any
    schema: Any
    keyword: str  # The keyword that refused the value.
    rule: Any  # That keyword's value.

    @classmethod
    def of(cls, error: Any) -> Mismatch:
        return cls(tuple(error.path), error.instance, error.schema, error.validator, error.validator_value)

    def error_fields(self) -> dict[str, Any]:
        """The arguments for a jsonschema error that has these facts."""
        return dict(zip(("path", "instance", "schema", "validator", "validator_value"), self))

    def explain(self) -> str:
        field = "".join(f"[{key}]" if isinstance(key, int) else f".{key}" for key in self.path).removeprefix(".")
        return f"{field}: {self._complaint()}" if field else self._complaint()

    def declared_types(self) -> list[str]:
        """The JSON types that the schema wants for the value, if it says so."""
        # For `anyOf`, `closest_alternative` has put the types of the alternatives in `rule`.
        types = self.rule if self.keyword in ("type", "anyOf") else self.schema.get("type", [])
        return [types] if isinstance(types, str) else list(types)

    def _complaint(self) -> str:
        keyword, rule, value = self.keyword, self.rule, self.value
        types = " or ".join(map(repr, self.declared_types()))
        if keyword == "type":
            return f"the value is not of type {types}"
        if keyword == "anyOf":
            return "the value is not valid under any of the given schemas" + (types and f", which take {types}")
        if keyword == "enum" and rule:
            return f"the value is not one of [{_listed(rule)}]"
        if keyword == "required":
            return f"{next(name for name in rule if name not in value)!r} is a required property"
        if keyword == "additionalProperties":
            extras = [name for name in value if name not in self.schema.get("properties", {})]
            verb = "was" if len(extras) == 1 else "were"
            return f"Additional properties are not allowed ({_listed(extras)} {verb} unexpected)"
        if keyword in ("dependencies", "dependentRequired"):
            lists = ((name, needs) for name, needs in rule.items() if name in value and isinstance(needs, list))
            name, missing = next((name, need) for name, needs in lists for need in needs if need not in value)
            return f"{missing!r} is a dependency of {name!r}"
        if keyword in ("minimum", "maximum") and value == rule:
            keyword = f"exclusive{keyword.title()}"  # In draft 4, a flag beside the bound makes it exclusive.
        return "the value " + _COMPLAINTS.get(keyword, "is not allowed").format(rule)


def closest_alternative(value: Any, mismatches: list[Mismatch], is_type: Callable[[Any, str], bool]) -> Mismatch:
    """One mismatch that stands for those of all the alternatives under `anyOf` or `oneOf`."""
    expected_types: dict[str, None] = {}  # A dict serves as an ordered set.
    of_right_type = []
    for mismatch in mismatches:
        # An alternative that failed further inside the value has accepted the value's own type.
        types = [] if mismatch.path else mismatch.declared_types()
        expected_types.update(dict.fromkeys(types))
        if not types or any(is_type(value, name) for name in types):
            of_right_type.append(mismatch)
    if not of_right_type:
        return Mismatch((), value, {}, "type", list(expected_types))

    # Alternatives are often told apart by a constant, such as `"kind": "circle"`. One whose constant differs from the
    # value's is not the one that the sender meant.
    meant = [each for each in of_right_type if each.keyword not in ("const", "enum")]
    if len(meant) == 1:
        return meant[0]
    first = of_right_type[0]
    if not meant and all(each.path == first.path for each in of_right_type):
        options = (option for each in of_right_type for option in _options(each))
        return first._replace(schema={}, keyword="enum", rule=list(itertools.islice(options, _MAX_LISTED + 1)))

    if any(each.path or not each.declared_types() for each in of_right_type):
        expected_types.clear()  # Some alternative's type is unknown, so the list would mislead.
    return Mismatch((), value, {}, "anyOf", list(expected_types))


def _options(mismatch: Mismatch) -> Iterable[Any]:
    return [mismatch.rule] if mismatch.keyword == "const" else mismatch.rule


def _listed(items: list[Any]) -> str:
    return ", ".join(map(repr, items[:_MAX_LISTED])) + (", ..." if len(items) > _MAX_LISTED else "")
