"""Advice: tools that the specification allows, but that cannot be handed to every model as they are."""

from __future__ import annotations

import re
from collections.abc import Iterator

from ...errors import SchemaError
from ...wire.schema import Schema, subschemas
from ..exchange import Exchange
from ..outcomes import expect_none, some
from ..rules import ADVICE, check
from ..server_under_test import ServerUnderTest
from ..values import brief


@check("portability.names", ADVICE, spec="server/tools#tool")
def names_suit_providers(server: ServerUnderTest) -> None:
    """A tool's name has at most 64 letters, digits, underscores and hyphens. Model providers refuse others."""
    tools = some(server.sample.listed("tools/list"), "there are no tools")
    wrong = [
        (brief(tool["name"]), page) for tool, page in tools if not re.fullmatch(r"[\w-]{1,64}", tool["name"], re.A)
    ]
    expect_none(wrong, expected="names that match [A-Za-z0-9_-]{1,64}")


@check("portability.schemas", ADVICE, spec="server/tools#tool")
def schemas_suit_providers(server: ServerUnderTest) -> None:
    """An input schema has no `anyOf`, `oneOf` or `allOf` at its top and no array without `items`, which model providers
    refuse; and no unusual dialect or `$ref` to the outside, which clients do."""

    def offences() -> Iterator[tuple[str, Exchange]]:
        for tool, page in some(server.sample.listed("tools/list"), "there are no tools"):
            name, root = brief(tool["name"]), tool.get("inputSchema")
            if isinstance(root, dict):
                yield from (
                    (f"{name} has {word} at the top", page) for word in ("anyOf", "oneOf", "allOf") if word in root
                )
                to_visit = [root]
                for schema in to_visit:
                    to_visit += [inner for _, _, inner in subschemas(schema) if isinstance(inner, dict)]
                    if schema.get("type") == "array" and "items" not in schema:
                        yield f"{name} has an array without items", page
                try:
                    Schema(root)
                except SchemaError as error:
                    yield f"{name}: {error}", page

    expect_none(offences(), expected="a plain schema")
