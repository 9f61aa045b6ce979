"""Advice: tools that the specification allows, but that cannot be handed to every model as they are."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import suppress

from ...errors import SchemaError
from ...wire.jsonrpc import Message
from ...wire.schema import Schema, subschemas
from ..exchange import Exchange
from ..outcomes import expect_none, offered, some
from ..rules import ADVICE, BREAKS, MINOR, check
from ..server_under_test import ServerUnderTest
from ..values import brief

MAX_DEFAULTS = 500
ROOT_KEYWORDS = ("$schema", "$defs", "definitions")  # What a part of a schema needs in order to stand alone.


def every_schema(root: object) -> list[tuple[str, Message]]:
    """A schema and all that it holds, each with the name of the nearest property or definition."""
    found = [("", root)] if isinstance(root, dict) else []
    for name, schema in found:
        inner = ((key, each) for _, key, each in subschemas(schema) if isinstance(each, dict))
        found += [(key if key and not key.isdigit() else name, each) for key, each in inner]
    return found


@check("portability.names", ADVICE, MINOR, spec="server/tools#tool", recorded=True)
def names_suit_providers(server: ServerUnderTest) -> None:
    """A tool's name has at most 64 letters, digits, underscores and hyphens. Model providers refuse others.

    Fix: Rename the tool, and put the readable name in its `title`.
    """
    tools = offered(server.sample.listed("tools/list"), "there are no tools")
    wrong = [
        (brief(tool["name"]), page) for tool, page in tools if not re.fullmatch(r"[\w-]{1,64}", tool["name"], re.A)
    ]
    expect_none(wrong, expected="names that match [A-Za-z0-9_-]{1,64}")


@check("portability.schemas", ADVICE, BREAKS, spec="server/tools#tool", recorded=True)
def schemas_suit_providers(server: ServerUnderTest) -> None:
    """An input schema has no `anyOf`, `oneOf` or `allOf` at its top and no array without `items`, which model providers
    refuse; and no unusual dialect or `$ref` to the outside, which clients do.

    Fix: Give each array its `items`, move alternatives down into a property, and keep each `$ref` inside the schema. A
    provider refuses a whole request for one such tool.
    """

    def offences() -> Iterator[tuple[str, Exchange]]:
        for tool, page in offered(server.sample.listed("tools/list"), "there are no tools"):
            name, root = brief(tool["name"]), tool.get("inputSchema")
            if isinstance(root, dict):
                yield from (
                    (f"{name} has {word} at the top", page) for word in ("anyOf", "oneOf", "allOf") if word in root
                )
                for _, schema in every_schema(root):
                    if schema.get("type") == "array" and "items" not in schema:
                        yield f"{name} has an array without items", page
                try:
                    Schema(root)
                except SchemaError as error:
                    yield f"{name}: {error}", page

    expect_none(offences(), expected="a plain schema")


@check("portability.defaults", ADVICE, MINOR, spec="server/tools#tool", recorded=True)
def defaults_fit_their_schemas(server: ServerUnderTest) -> None:
    """A `default` in an input schema is a value which that schema allows. Models and forms send defaults back.

    Fix: Leave the `default` out, or allow it: for a default of null, add `"null"` to the type.
    """
    defaults = [
        (tool, path, schema, page)
        for tool, page in server.sample.listed("tools/list")
        for path, schema in every_schema(tool.get("inputSchema"))
        if "default" in schema
    ]

    verdicts = []
    for tool, path, schema, page in offered(defaults, "no input schema has a default")[:MAX_DEFAULTS]:
        alone = {**{key: value for key, value in tool["inputSchema"].items() if key in ROOT_KEYWORDS}, **schema}
        references = [str(each["$ref"]) for _, each in every_schema(alone) if "$ref" in each]
        # Any other reference would point somewhere else, now that the part stands alone.
        if all(each.startswith(("#/$defs/", "#/definitions/")) for each in references):
            with suppress(SchemaError):  # Such a schema is for other checks to report.
                saying = f"{brief(tool['name'])}: the default of {brief(path)} is {brief(schema['default'])}"
                verdicts.append((Schema(alone).problem(schema["default"]), saying, page))
    judged = some(verdicts, "no default could be judged")
    expect_none(((text, page) for problem, text, page in judged if problem), expected="a default that fits its schema")
