"""Checking a server's schema, and making the copy of it that values are held against.

The copy has only the keywords that are applied. In it, a `$ref` holds the schema that it points to in place of a URI,
so jsonschema never resolves or fetches a reference. The server's schema is not changed.

Each part of the schema is visited once, and without recursion, so that depth costs no more than breadth.
"""

from __future__ import annotations

import re
from collections import deque
from typing import Any, NamedTuple

from ...errors import SchemaError
from .keywords import APPLIED, FORM_OF, HOLD_MAP, LEFT_TO_SERVER, subschemas
from .references import References, Uri

# For each value of `$schema`, jsonschema's name for that draft. MCP's default is the first.
_DIALECTS = {
    "json-schema.org/schema": "Draft202012",
    "json-schema.org/draft/2020-12/schema": "Draft202012",
    "json-schema.org/draft/2019-09/schema": "Draft201909",
    "json-schema.org/draft-07/schema": "Draft7",
    "json-schema.org/draft-06/schema": "Draft6",
    "json-schema.org/draft-04/schema": "Draft4",
}
_IGNORE_SIBLINGS_OF_REF = ("Draft4", "Draft6", "Draft7")


class Prepared(dict[str, Any]):
    """A schema in the copy."""

    def __repr__(self) -> str:
        # jsonschema puts schemas into its messages. With its references followed, one could be exponentially long.
        return "the schema"


class _Place(NamedTuple):
    """Where a schema is, as a step from its parent. The whole path is written out only for an error."""

    parent: _Place | None
    step: str

    def path(self) -> str:
        steps = []
        place: _Place | None = self
        while place is not None:
            steps.append(place.step)
            place = place.parent
        return "/".join(reversed(steps))


def dialect_of(raw: Any) -> str:
    """The draft of JSON Schema that `raw` is written in."""
    if not isinstance(raw, dict):
        raise SchemaError("the schema is not an object")
    declared = raw.get("$schema") or "json-schema.org/schema"
    dialect = _DIALECTS.get(re.sub(r"^https?://|#$", "", declared)) if isinstance(declared, str) else None
    if dialect is None:
        raise SchemaError(f"the schema's dialect {declared!r} is not supported (draft 4 to 2020-12 are)")
    return dialect


def prepare(raw: dict[str, Any], dialect: str) -> Prepared | bool:
    """The copy of `raw` to apply. Raises SchemaError, which says where, if `raw` is not a usable schema."""
    return _Copier(raw, dialect).run()


class _Copier:
    def __init__(self, root: dict[str, Any], dialect: str) -> None:
        self._root = root
        self._dialect = dialect
        self._references = References(root)
        self._copies: dict[int, Prepared] = {}  # The key is the `id` of the server's schema.
        self._unfilled: deque[tuple[dict[str, Any], Uri, _Place]] = deque()
        self._unlinked: deque[tuple[Prepared, Uri]] = deque()
        self._left_some_to_server = False

    def run(self) -> Prepared | bool:
        root = self._copy_of(self._root, self._references.root_base, _Place(None, "#"))
        while self._unfilled or self._unlinked:
            # References wait until everything else is done, because they may use a name that is declared later.
            if self._unfilled:
                self._fill(*self._unfilled.popleft())
            else:
                self._link(*self._unlinked.popleft())
        if self._left_some_to_server:
            for copy in self._copies.values():
                _loosen(copy)
        return root

    def _copy_of(self, raw: Any, base: Uri, place: _Place) -> Prepared | bool:
        """The one copy of `raw`. It stays empty until `_fill` gets to it."""
        if raw is True:
            return True  # This schema allows every value.
        if raw is False:
            # This allows none, as `false` does. For `false`, jsonschema would lose the name of the field, or write
            # every extra item into its message. The exception keeps the message that lists unexpected properties.
            return False if place.step == "additionalProperties" else Prepared(enum=[])
        if not isinstance(raw, dict):
            raise SchemaError(f"{place.path()} is not a schema")
        if id(raw) not in self._copies:
            self._copies[id(raw)] = Prepared()
            self._unfilled.append((raw, base, place))
        return self._copies[id(raw)]

    def _fill(self, raw: dict[str, Any], base: Uri, place: _Place) -> None:
        schema = _repaired(raw, self._dialect)
        _check_keywords(schema, place)
        base = self._record_names(raw, base)
        if isinstance(schema.get("type"), list):
            schema["type"] = list(dict.fromkeys(schema["type"]))  # Without repeats, the list is always short.

        for keyword, key, child in subschemas(schema):
            child_copy = self._copy_of(child, base, _Place(place, f"{keyword}/{key}" if key else keyword))
            if keyword in HOLD_MAP:
                schema[keyword][key] = child_copy
            elif key:
                schema[keyword][int(key)] = child_copy
            else:
                schema[keyword] = child_copy

        self._left_some_to_server |= not schema.keys().isdisjoint(LEFT_TO_SERVER)
        if "patternProperties" in schema:
            schema.pop("additionalProperties", None)  # Which properties are additional depends on the patterns.
        copy = self._copies[id(raw)]
        if "$ref" in schema:
            self._unlinked.append((copy, base))
            if self._dialect in _IGNORE_SIBLINGS_OF_REF:
                schema = {"$ref": schema["$ref"]}
        copy.update((keyword, value) for keyword, value in schema.items() if keyword in APPLIED)

    def _record_names(self, raw: dict[str, Any], base: Uri) -> Uri:
        """Record the names that a `$ref` may use for `raw`. Returns the base for the references inside it."""
        uri = raw.get("id" if self._dialect == "Draft4" else "$id")
        is_ignored = "$ref" in raw and self._dialect in _IGNORE_SIBLINGS_OF_REF and raw is not self._root
        if isinstance(uri, str) and not is_ignored:
            base = self._references.name(raw, base, uri)
        for keyword in ("$anchor", "$dynamicAnchor"):
            if raw.get(keyword):
                self._references.name(raw, base, f"#{raw[keyword]}")
        return base

    def _link(self, copy: Prepared, base: Uri) -> None:
        reference = copy["$ref"]
        target, base = self._references.find(base, reference)
        copy["$ref"] = self._copy_of(target, base, _Place(None, reference))


def _check_keywords(schema: dict[str, Any], place: _Place) -> None:
    for keyword, value in schema.items():
        if keyword in FORM_OF:
            description, test = FORM_OF[keyword]
            if not test(value):
                raise SchemaError(f"{place.path()}/{keyword} must be {description}")


def _repaired(raw: dict[str, Any], dialect: str) -> dict[str, Any]:
    """`raw` without the slips of encoders and the habits of older drafts, where the meaning is clear.

    The lists and maps directly inside it are new, so the caller may change them.
    """
    schema = {keyword: value for keyword, value in raw.items() if not _is_unset(keyword, value)}
    for keyword, value in schema.items():
        if isinstance(value, list) or (isinstance(value, dict) and keyword in HOLD_MAP):
            schema[keyword] = value.copy()
    if isinstance(schema.get("properties"), dict):
        schema["properties"].update((name, True) for name, child in raw["properties"].items() if child in (None, []))

    # Before 2020-12, `prefixItems` was written as a list under `items`, and `items` as `additionalItems`.
    if dialect == "Draft202012" and isinstance(schema.get("items"), list):
        schema["prefixItems"] = schema["items"]
        schema["items"] = schema.pop("additionalItems", None) is not False

    # In draft 4, `exclusiveMinimum` is a flag that changes the meaning of `minimum`. Since then it is the bound itself.
    for exclusive, bound in (("exclusiveMinimum", "minimum"), ("exclusiveMaximum", "maximum")):
        if dialect != "Draft4" and isinstance(schema.get(exclusive), bool):
            is_exclusive = schema.pop(exclusive)
            if is_exclusive and bound in schema:
                schema[exclusive] = schema.pop(bound)
    return schema


def _is_unset(keyword: str, value: Any) -> bool:
    """Whether an encoder wrote `value` for a keyword that was left empty."""
    if value is None:
        return keyword != "const"
    # PHP writes an empty object as [], Lua writes an empty list as {}, and Go writes an unset string as "".
    return (value == [] and keyword in HOLD_MAP) or (keyword, value) in (("required", {}), ("type", ""))


def _loosen(copy: Prepared) -> None:
    """Drop the keywords that could refuse a good value, now that others are left to the server.

    A subschema that has lost a keyword matches more values than it should. That does harm only where a match counts
    against a value: under `not`, under `if`, in the count of `contains`, and as a second match under `oneOf`.
    """
    for keyword in ("not", "if", "contains"):
        copy.pop(keyword, None)
    if "oneOf" in copy:
        copy.setdefault("allOf", []).append(Prepared(anyOf=copy.pop("oneOf")))
