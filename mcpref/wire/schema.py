"""A server's JSON Schemas: checking them, and checking values against them.

Three rules. Nothing is fetched: a `$ref` must point into its own schema. No value that the schema allows is refused.
No server's regular expression is run: they are ECMAScript, and in Python one can mean something else or freeze every
thread. So a few keywords are left to the server, and with them each keyword that their absence could make stricter.

Schemas are checked here, by table, because `check_schema` takes milliseconds a tool and needs jsonschema. A value that
plainly fits a plain schema is passed here too. Only jsonschema ever refuses one.
"""

from __future__ import annotations

import functools
import json
import re
import threading
from collections.abc import Iterator
from typing import Any, Callable
from urllib.parse import unquote, urljoin

from ..errors import NoVerdict, SchemaError
from ..optional import need
from ..system.deadline import Deadline

_DIALECTS = {
    "json-schema.org/schema": "Draft202012Validator",
    "json-schema.org/draft/2020-12/schema": "Draft202012Validator",
    "json-schema.org/draft/2019-09/schema": "Draft201909Validator",
    "json-schema.org/draft-07/schema": "Draft7Validator",
    "json-schema.org/draft-06/schema": "Draft6Validator",
    "json-schema.org/draft-04/schema": "Draft4Validator",
}
_TYPES = ("array", "boolean", "integer", "null", "number", "object", "string")
# Besides patterns: keywords for which jsonschema would resolve references by itself.
_LEFT_TO_SERVER = "pattern patternProperties unevaluatedItems unevaluatedProperties $dynamicRef $recursiveRef".split()
_SECONDS = 2.0  # for one value; references that fan out can make a small schema take years

# The keywords that hold schemas: one, a list of them, or a map from names.
_ONE = "additionalItems additionalProperties contains else if items not propertyNames then".split()
_ONE += ["unevaluatedItems", "unevaluatedProperties"]
_LIST = "allOf anyOf oneOf prefixItems".split()
_MAP = "$defs definitions dependencies dependentSchemas patternProperties properties".split()


def _strings(value: Any) -> bool:
    return isinstance(value, list) and all(isinstance(item, str) for item in value)


def _number(value: Any) -> bool:
    return type(value) in (int, float)


_RULES: list[tuple[list[str], str, Callable[[Any], bool]]] = [
    (["type"], "a JSON type or a list of them", lambda v: v in _TYPES or (_strings(v) and set(v) <= set(_TYPES))),
    (["required"], "a list of names", _strings),
    (["dependentRequired"], "a map of name lists", lambda v: isinstance(v, dict) and all(map(_strings, v.values()))),
    (["enum", *_LIST], "a list", lambda v: isinstance(v, list)),
    (_MAP, "an object", lambda v: isinstance(v, dict)),
    (["minimum", "maximum"], "a number", _number),
    (["exclusiveMinimum", "exclusiveMaximum"], "a number", lambda v: _number(v) or isinstance(v, bool)),
    (["multipleOf"], "a number above zero", lambda v: _number(v) and v > 0),
    (
        [bound + what for bound in ("min", "max") for what in ("Length", "Items", "Properties", "Contains")],
        "a count",
        lambda v: _number(v) and v >= 0 and v % 1 == 0,
    ),
    (["uniqueItems"], "true or false", lambda v: isinstance(v, bool)),
    (["$ref", "$id", "$anchor", "$dynamicAnchor", "pattern"], "a string", lambda v: isinstance(v, str)),
]
_KEYWORDS = {keyword: (what, holds) for keywords, what, holds in _RULES for keyword in keywords}
_NOTES = {"title", "description", "default", "examples", "format", "x-mcp-header"}  # these constrain nothing
_TYPE_OF: dict[type, str] = {
    list: "array",
    bool: "boolean",
    int: "integer",
    type(None): "null",
    float: "number",
    dict: "object",
    str: "string",
}
_running = threading.local()


def subschemas(schema: dict[str, Any]) -> Iterator[tuple[str, str, Any]]:
    """Each schema directly inside `schema`, with its keyword and its name or index under that keyword."""
    for keyword, value in schema.items():
        if keyword in _MAP and isinstance(value, dict):
            names_only = keyword == "dependencies"  # which may hold lists of names, too
            yield from ((keyword, key, item) for key, item in value.items() if not (names_only and _strings(item)))
        elif (keyword in _LIST or keyword == "items") and isinstance(value, list):
            yield from ((keyword, str(index), item) for index, item in enumerate(value))
        elif keyword in _ONE and value is not None:
            yield keyword, "", value


class Schema:
    """A schema that is safe to apply. Building one raises SchemaError if `raw` is not a usable schema."""

    def __init__(self, raw: Any) -> None:
        if not isinstance(raw, dict):
            raise SchemaError("the schema is not an object")
        declared = raw.get("$schema") or "json-schema.org/schema"
        self._dialect = _DIALECTS.get(re.sub(r"^https?://|#$", "", str(declared)), "")
        if not self._dialect:
            raise SchemaError(f"the schema's dialect {declared!r} is not supported (draft 4 to 2020-12 are)")
        self._root = json.loads(json.dumps(raw))  # a copy, because `_visit` rewrites it
        self._seen: set[int] = set()
        self._places: dict[str, Any] = {"": self._root}  # what a `$ref` can name, by URI
        self._refs: list[tuple[dict[str, Any], str]] = []
        self._targets: list[Any] = []
        self._partial = False
        self._validator: Any = None
        self._visit(self._root, "", "#")
        for holder, base in self._refs:  # grows while it is read
            self._link(holder, base)
        if self._dialect in ("Draft4Validator", "Draft6Validator", "Draft7Validator"):
            for holder, _ in self._refs:
                for keyword in holder.keys() - {"$ref"}:
                    del holder[keyword]  # these drafts ignore whatever stands beside a reference

    def problem(self, value: Any, seconds: float = _SECONDS) -> str | None:
        """What is wrong with `value`, naming the field; None if nothing is. May need jsonschema, or raise NoVerdict."""
        deadline = Deadline(seconds if seconds < _SECONDS else _SECONDS)
        try:
            if _plainly_fits(value, self._root, deadline):
                return None
            self._validator = self._validator or _validator_class(self._dialect, self._partial)(self._root)
            _running.deadline, _running.targets = deadline, self._targets
            error = next(self._validator.iter_errors(value), None)
        except RecursionError:
            raise NoVerdict("the schema refers to itself too deeply") from None
        except (TypeError, ValueError, ArithmeticError, AttributeError) as failure:  # as over a value that is not JSON
            raise NoVerdict(f"the validator failed with {type(failure).__name__}") from None
        if error is None:
            return None
        error = need("jsonschema", "validation").exceptions.best_match([error])
        field = "".join(f"[{key}]" if isinstance(key, int) else f".{key}" for key in error.absolute_path).lstrip(".")
        # The value itself may be huge, or a password.
        shown = repr(error.instance)
        message = error.message.replace(shown, "the value", 1) if error.message.startswith(shown) else error.message
        return f"{field}: {message}" if field else str(message)

    def _visit(self, schema: Any, base: str, where: str) -> None:
        if isinstance(schema, bool) or id(schema) in self._seen:
            return
        if not isinstance(schema, dict):
            raise SchemaError(f"{where} is not a schema")
        self._seen.add(id(schema))
        self._tidy(schema)
        for keyword, value in schema.items():
            if keyword in _KEYWORDS and not _KEYWORDS[keyword][1](value):
                raise SchemaError(f"{where}/{keyword} must be {_KEYWORDS[keyword][0]}")
        name = schema.pop("id" if self._dialect == "Draft4Validator" else "$id", None)
        if isinstance(name, str):
            self._places.setdefault(_join(base, name), schema)
            base = _join(base, name).partition("#")[0]
        for keyword in schema.keys() & {"$anchor", "$dynamicAnchor"}:
            self._places[f"{base}#{schema[keyword]}"] = schema
        if "$ref" in schema:
            self._refs.append((schema, base))
        self._partial |= not schema.keys().isdisjoint(_LEFT_TO_SERVER)
        for keyword, key, child in subschemas(schema):
            self._visit(child, base, f"{where}/{keyword}/{key}".rstrip("/"))
        if "patternProperties" in schema:
            schema.pop("additionalProperties", None)  # which properties are additional depends on the patterns

    def _tidy(self, schema: dict[str, Any]) -> None:
        """Rewrite what encoders and older drafts leave behind, where the meaning is clear."""
        for keyword, value in list(schema.items()):
            # PHP writes an empty object as [], Lua an empty list as {}, and Go an unset string as "".
            empty = (value == [] and keyword in _MAP) or (keyword, value) in (("required", {}), ("type", ""))
            # jsonschema would leave our rules for its own at a `$schema`.
            if keyword == "$schema" or (value is None and keyword != "const") or empty:
                del schema[keyword]
            elif keyword == "properties" and isinstance(value, dict):
                value.update({name: {} for name, child in value.items() if child in (None, [])})
        if isinstance(schema.get("items"), list) and self._dialect == "Draft202012Validator":
            schema["prefixItems"], schema["items"] = schema["items"], schema.pop("additionalItems", None) is not False
        for exclusive, bound in (("exclusiveMinimum", "minimum"), ("exclusiveMaximum", "maximum")):
            draft4_form = isinstance(schema.get(exclusive), bool) and self._dialect != "Draft4Validator"
            if draft4_form and schema.pop(exclusive) and bound in schema:
                schema[exclusive] = schema.pop(bound)

    def _link(self, holder: dict[str, Any], base: str) -> None:
        """Replace a reference by the index of its target, so that jsonschema never resolves or fetches one."""
        ref = holder["$ref"]
        uri = _join(base, ref)
        document, _, pointer = uri.partition("#")
        try:
            target = self._places[document if pointer.startswith("/") else uri]
            for key in unquote(pointer).split("/")[1:]:
                target = target[int(key) if isinstance(target, list) else key.replace("~1", "/").replace("~0", "~")]
        except (LookupError, TypeError, ValueError):
            raise SchemaError(f"$ref {ref!r} is not inside the schema, and nothing is ever fetched") from None
        self._visit(target, document, ref)
        holder["$ref"] = f"#{len(self._targets)}"
        self._targets.append(target)


def _plainly_fits(value: Any, schema: Any, deadline: Deadline) -> bool:
    """True if the commonest keywords settle it, which spares most calls jsonschema's time and memory. False: maybe."""
    if deadline.expired:
        raise _too_slow(deadline)
    kind = _TYPE_OF.get(type(value))
    if kind is None or not isinstance(schema, dict):
        return schema is True
    for keyword, rule in schema.items():
        if keyword == "type":
            fits = kind == rule or (kind, rule) == ("integer", "number") or (isinstance(rule, list) and kind in rule)
        elif keyword == "required" and kind == "object":
            fits = all(map(value.__contains__, rule))
        elif keyword == "properties" and kind == "object":
            fits = True
            for name, item in value.items():
                fits = fits and _plainly_fits(item, rule.get(name, True), deadline)
        elif keyword == "additionalProperties" and kind == "object":
            fits = rule is True or value.keys() <= schema.get("properties", {}).keys()
        elif keyword == "items" and kind == "array":
            fits = all(_plainly_fits(item, rule, deadline) for item in value)
        elif keyword == "anyOf":
            fits = any(_plainly_fits(value, option, deadline) for option in rule)
        else:
            fits = keyword in _NOTES or (keyword == "enum" and kind == "string" and value in rule)
        if not fits:
            return False
    return True


def _too_slow(deadline: Deadline) -> NoVerdict:
    return NoVerdict(f"the schema takes more than {deadline.seconds:.2g} s to apply")


def _join(base: str, ref: str) -> str:
    try:
        return (base + ref if ref.startswith("#") else urljoin(base, ref)).removesuffix("#")
    except ValueError:
        raise SchemaError(f"{ref!r} is not a URI") from None


@functools.cache
def _validator_class(dialect: str, partial: bool) -> Any:
    from fractions import Fraction

    jsonschema = need("jsonschema", "validation")
    stock = getattr(jsonschema, dialect)

    def skip(*_: Any) -> None:
        return None

    def follow(validator: Any, ref: str, value: Any, schema: Any) -> Any:
        return validator.descend(value, _running.targets[int(ref[1:])])

    def descend(validator: Any, *arguments: Any, **options: Any) -> Any:
        if _running.deadline.expired:
            raise _too_slow(_running.deadline)
        return untimed(validator, *arguments, **options)

    def unique_items(validator: Any, wanted: bool, value: Any, schema: Any) -> Iterator[Any]:
        # jsonschema compares every pair of objects.
        if wanted and isinstance(value, (list, tuple)) and len(set(map(_hashable, value))) < len(value):
            yield jsonschema.ValidationError("the value has an item twice")

    def multiple_of(validator: Any, step: float, value: Any, schema: Any) -> Iterator[Any]:
        # In decimal, as written: in binary, 0.3 is no multiple of 0.1.
        if _number(value) and value - value == 0 and step - step == 0 and Fraction(str(value)) % Fraction(str(step)):
            yield jsonschema.ValidationError(f"{value!r} is not a multiple of {step}")

    keywords: dict[str, Any] = {"$ref": follow, "multipleOf": multiple_of, "uniqueItems": unique_items}
    if partial:
        keywords.update(
            dict.fromkeys([*_LEFT_TO_SERVER, "not", "if", "contains"], skip), oneOf=stock.VALIDATORS["anyOf"]
        )
    types = stock.TYPE_CHECKER.redefine("array", lambda _, value: isinstance(value, (list, tuple)))
    own = jsonschema.validators.extend(stock, keywords, type_checker=types)
    untimed, own.descend = own.descend, descend
    return own


def _hashable(value: Any) -> Any:
    """Equal where JSON Schema says so: 1 and 1.0 are, 1 and true are not."""
    if isinstance(value, dict):
        return frozenset((key, _hashable(item)) for key, item in value.items())
    return tuple(map(_hashable, value)) if isinstance(value, (list, tuple)) else (isinstance(value, bool), value)
