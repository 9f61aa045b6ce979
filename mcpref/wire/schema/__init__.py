"""JSON Schema, in which a server describes the arguments and the results of its tools.

A schema comes from the server, so it is applied under four rules:

- Nothing is fetched. A `$ref` must point into its own schema.
- No value that the schema allows is refused. What cannot be judged safely is left to the server.
- No regular expression of the server's is run. They are written in ECMAScript, and in Python one can mean something
  else or freeze every thread.
- Preparing a schema costs time and memory in proportion to its size, and applying it has a deadline.

`prepare` checks a schema and rewrites it. `shortcut` passes a value that plainly fits. Any other value goes to
`validator`, which runs the jsonschema package and alone can refuse a value. `explain` then says why.
"""

from __future__ import annotations

from typing import Any

from ...errors import NoVerdict
from ...system.deadline import Deadline
from .keywords import subschemas
from .prepare import dialect_of, prepare
from .shortcut import plainly_fits

__all__ = ["Schema", "subschemas"]

# The most time that one value may take. References that fan out can make a small schema take years.
_MAX_SECONDS = 2.0


class Schema:
    """A schema that is safe to apply, from any thread. Building one raises SchemaError if `raw` is unusable."""

    def __init__(self, raw: Any) -> None:
        self._dialect = dialect_of(raw)
        self._root = prepare(raw, self._dialect)
        self._validator: Any = None  # It is built for the first value that the shortcut does not pass.

    def problem(self, value: Any, seconds: float = _MAX_SECONDS) -> str | None:
        """What is wrong with `value`, naming the field, or None if nothing is.

        Raises NoVerdict if that cannot be told within `seconds`, and ConfigError if jsonschema is needed and missing.
        """
        deadline = Deadline(seconds if seconds < _MAX_SECONDS else _MAX_SECONDS)
        try:
            if plainly_fits(value, self._root, deadline):
                return None
            return self._validate(value, deadline.left())
        except TimeoutError:
            raise NoVerdict(f"the schema takes more than {deadline.seconds:.2g} s to apply") from None
        except RecursionError:
            raise NoVerdict("the schema refers to itself too deeply") from None
        except (TypeError, ValueError, ArithmeticError, AttributeError) as failure:
            # A value that is not JSON, such as a set, can end in any of these.
            raise NoVerdict(f"the validator failed with {type(failure).__name__}") from None

    def _validate(self, value: Any, seconds: float) -> str | None:
        if self._validator is None:
            from .validator import Validator  # Most programs never get here, so they do not pay for the import.

            self._validator = Validator(self._root, self._dialect)
        # The clock starts again only now. Importing jsonschema can take seconds on a slow disk, and a wrong value must
        # not pass because of that.
        problem: str | None = self._validator.problem(value, Deadline(seconds))
        return problem
