"""Running the jsonschema package under a deadline.

jsonschema cannot be interrupted from outside, so the deadline is checked from inside: before each subschema, before
each keyword, and for each item that is compared. Between two checks there is at most one pass over the items of a
single array or object.

Left to itself, jsonschema also collects every error, and writes the whole value into the message of each. Here it
stops at the first error of a subschema, and sees values whose `repr` is short. `explain` writes the message.
"""

from __future__ import annotations

import functools
import itertools
import math
import threading
from collections.abc import Iterator
from fractions import Fraction
from typing import Any, Callable

from ...optional import need
from ...system.deadline import Deadline
from .explain import Mismatch, closest_alternative
from .keywords import APPLIED, is_number

# jsonschema calls a keyword's function with the validator, the keyword's value, the value to check and the schema.
_Keyword = Callable[[Any, Any, Any, Any], Any]


class _Run(threading.local):
    """What belongs to the value that this thread is validating. jsonschema has no argument to carry it in."""

    deadline: Deadline
    enums: dict[int, set[Any]]  # The options of each `enum` that was met so far, by the `id` of its list.
    opaque_copies: dict[int, Any]  # The copy of each part of the value that was met so far, by the `id` of that part.


_run = _Run()

# For each type whose values can be huge, a subclass with a short `repr`.
_OPAQUE_TYPES: dict[type, type] = {
    base: type("Opaque", (base,), {"__repr__": lambda _: "the value"}) for base in (dict, list, tuple, str)
}


class Validator:
    """Applies one prepared schema. Building the first one imports jsonschema."""

    def __init__(self, schema: Any, dialect: str) -> None:
        self._validator = _validator_class(dialect)(schema)

    def problem(self, value: Any, deadline: Deadline) -> str | None:
        """The first thing that is wrong with `value`, or None. Raises TimeoutError at the deadline."""
        _run.deadline, _run.enums, _run.opaque_copies = deadline, {}, {}
        try:
            error = next(self._validator.iter_errors(value), None)
        finally:
            _run.enums, _run.opaque_copies = {}, {}
        return None if error is None else Mismatch.of(error).explain()


@functools.cache
def _validator_class(dialect: str) -> Any:
    jsonschema = need("jsonschema", "validation")
    stock = getattr(jsonschema, f"{dialect}Validator")

    def refuse_unless(test: Callable[[Any, Any], bool]) -> _Keyword:
        return lambda _, rule, value, schema: [] if test(value, rule) else [jsonschema.ValidationError("")]

    replacements = {
        "$ref": lambda validator, target, value, schema: validator.descend(value, target),
        "const": refuse_unless(lambda value, wanted: _comparable(value) == _comparable(wanted)),
        "enum": refuse_unless(_is_one_of),
        "multipleOf": refuse_unless(_is_multiple),
        "uniqueItems": refuse_unless(lambda value, wanted: not (wanted and _has_duplicates(value))),
    }
    keywords = {
        keyword: _bounded_keyword(keyword, replacements.get(keyword, function))
        for keyword, function in stock.VALIDATORS.items()
        if keyword in APPLIED
    }
    # A caller's arguments may hold a tuple, which is sent as an array.
    types = stock.TYPE_CHECKER.redefine("array", lambda _, value: isinstance(value, (list, tuple)))
    bounded = jsonschema.validators.extend(stock, keywords, type_checker=types)
    # Every subschema is entered through one of these two methods. jsonschema does not allow a subclass.
    bounded.descend = _bounded_method(bounded.descend)
    bounded.iter_errors = _bounded_method(bounded.iter_errors)
    return bounded


def _check_deadline() -> None:
    if _run.deadline.expired:
        raise TimeoutError


def _bounded_method(method: Callable[..., Iterator[Any]]) -> Callable[..., Iterator[Any]]:
    def first_error(validator: Any, instance: Any, *arguments: Any, **options: Any) -> Iterator[Any]:
        _check_deadline()
        return itertools.islice(method(validator, _opaque(instance), *arguments, **options), 1)

    return first_error


def _bounded_keyword(keyword: str, function: _Keyword) -> _Keyword:
    def first_error(validator: Any, rule: Any, value: Any, schema: Any) -> list[Any]:
        _check_deadline()
        error: Any = next(iter(function(validator, rule, value, schema) or ()), None)
        if error is None:
            return []
        if error.context:
            # No alternative of `anyOf` or `oneOf` fits. Keeping all their errors would take memory for each.
            mismatch = closest_alternative(value, [Mismatch.of(each) for each in error.context], validator.is_type)
            return [type(error)("", **mismatch.error_fields())]
        error.message, error.args = "", ()  # It may quote a long property name, and is never shown.
        return [error]

    return first_error


def _opaque(value: Any) -> Any:
    """`value`, or a shallow copy of it that behaves the same but has a short `repr`."""
    opaque_type = _OPAQUE_TYPES.get(type(value))
    if opaque_type is None:
        return value
    # Each alternative of an `anyOf` keeps the value in its error, so they must all share one copy.
    if id(value) not in _run.opaque_copies:
        _run.opaque_copies[id(value)] = opaque_type(value)
    return _run.opaque_copies[id(value)]


def _comparable(value: Any) -> Any:
    """A hashable form that is equal where JSON Schema says so: 1 and 1.0 are equal, and 1 and true are not."""
    _check_deadline()
    if isinstance(value, dict):
        return frozenset((key, _comparable(item)) for key, item in value.items())
    if isinstance(value, (list, tuple)):
        return tuple(map(_comparable, value))
    return ("boolean", value) if isinstance(value, bool) else ("scalar", value)


def _is_one_of(value: Any, options: list[Any]) -> bool:
    # jsonschema would go through all the options again for each item of an array.
    if id(options) not in _run.enums:
        _run.enums[id(options)] = set(map(_comparable, options))
    return _comparable(value) in _run.enums[id(options)]


def _has_duplicates(value: Any) -> bool:
    # jsonschema would compare every pair of objects.
    return isinstance(value, (list, tuple)) and len(set(map(_comparable, value))) < len(value)


def _is_multiple(value: Any, step: float) -> bool:
    if not (is_number(value) and abs(value) < math.inf and step < math.inf):
        return True
    # The numbers are taken in decimal, as they were written. In binary, 0.3 is not a multiple of 0.1.
    return Fraction(str(value)) % Fraction(str(step)) == 0
