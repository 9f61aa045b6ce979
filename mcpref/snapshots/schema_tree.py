"""One JSON Schema, checked to be of the kind whose changes can be judged, with its `$ref`s resolved.

That kind is valid, is written in draft 7, 2019-09 or 2020-12, refers only to its own parts, and uses no keyword that
its draft ignores. So each keyword in it means the same in all three drafts.
"""

from __future__ import annotations

import graphlib
from typing import Any

from ..errors import SchemaError
from ..wire.schema.keywords import FORM_OF, subschemas
from ..wire.schema.prepare import dialect_of
from ..wire.schema.references import References
from .canonical import Json, spell
from .changes import below
from .constraints import CONSTRAINTS

DEFINITIONS = ("$defs", "definitions")
# These apply their schemas to the value itself. The others below apply them to its parts.
IN_PLACE = {"$ref", "allOf", "anyOf", "oneOf", "not", "if", "then", "else", "dependentSchemas", "dependencies"}
APPLICATORS = {*IN_PLACE, "properties", "patternProperties", "additionalProperties", "propertyNames"}
APPLICATORS |= {"items", "prefixItems", "additionalItems", "contains"}
# The keywords that can refuse a value. Any other is only there to be read.
RULES = APPLICATORS | CONSTRAINTS

# What the first two allow depends on the whole schema, and what the others point to on how they were reached.
_NOT_FOLLOWED = {"unevaluatedItems", "unevaluatedProperties", "$dynamicRef", "$recursiveRef"}
_IGNORED_IN = {
    "Draft7": {"prefixItems", "dependentRequired", "dependentSchemas", "minContains", "maxContains", "$anchor"},
    "Draft201909": {"prefixItems", "dependencies"},
    "Draft202012": {"dependencies", "additionalItems"},
}


class SchemaTree:
    """Building one raises SchemaError with the reason if the schema is not of that kind."""

    def __init__(self, root: Any) -> None:
        self._dialect = dialect_of(root)
        if self._dialect not in _IGNORED_IN:
            raise SchemaError("its draft is older than 7")
        self.root: Json = root
        self.definitions: dict[str, tuple[str, Any]] = {}  # For each one's path, its name and its schema.
        # Schemas are dicts, which cannot be keys, so here and in `schemas` they are known by their `id`.
        self._parts: dict[int, Json] = {}
        self._targets: dict[str, Any] = {}
        self._references = References(root)
        self._read(root, "")
        self._link()

    def target(self, schema: Json) -> Any:
        """What the schema's `$ref` points to."""
        return self._targets[schema["$ref"]]

    def _read(self, schema: Any, path: str) -> None:
        if isinstance(schema, bool):
            return
        if not isinstance(schema, dict):
            raise SchemaError("a part of it is not a schema")
        self._check(schema)
        self._parts[id(schema)] = schema
        if "$anchor" in schema:
            self._references.name(schema, self._references.root_base, f"#{schema['$anchor']}")
        for keyword, name, child in subschemas(schema):
            where = below(path, keyword, name) if name else below(path, keyword)
            if keyword in DEFINITIONS:
                if where in self.definitions:
                    raise SchemaError("its names are too long")
                self.definitions[where] = name, child
            self._read(child, where)

    def _check(self, schema: Json) -> None:
        refused = _NOT_FOLLOWED | _IGNORED_IN[self._dialect]
        for keyword, value in schema.items():
            is_malformed = keyword in FORM_OF and not FORM_OF[keyword][1](value)
            is_from_draft_4 = keyword in ("exclusiveMinimum", "exclusiveMaximum") and isinstance(value, bool)
            is_old_tuple = keyword == "items" and isinstance(value, list) and self._dialect == "Draft202012"
            if is_malformed or is_from_draft_4 or is_old_tuple or (keyword in APPLICATORS and value is None):
                raise SchemaError(f"its {keyword} is invalid")
            if keyword in refused or (keyword in ("$id", "$schema") and schema is not self.root):
                raise SchemaError(f"it uses {keyword}")
        if "const" in schema and "enum" in schema and spell([schema["const"]]) != spell(schema["enum"]):
            raise SchemaError("it has both const and enum")
        if self._dialect == "Draft7" and "$ref" in schema and len(RULES & schema.keys()) > 1:
            raise SchemaError("it has keywords beside a $ref, which draft 7 ignores")

    def _link(self) -> None:
        applied_in_place = {}
        for key, schema in self._parts.items():
            children = [child for keyword, _, child in subschemas(schema) if keyword in IN_PLACE]
            if "$ref" in schema:
                children.append(self._resolve(schema["$ref"]))
            applied_in_place[key] = [id(child) for child in children]
        try:
            graphlib.TopologicalSorter(applied_in_place).prepare()
        except graphlib.CycleError:
            raise SchemaError("it refers to itself without end") from None

    def _resolve(self, reference: str) -> Any:
        try:
            target, _ = self._references.find(self._references.root_base, reference)
        except SchemaError:
            target = None
        if not reference.startswith("#") or not (isinstance(target, bool) or id(target) in self._parts):
            raise SchemaError("a $ref does not point to one of its own subschemas")
        self._targets[reference] = target
        return target
