import random

import jsonschema
import pytest

from mcpref.check.arguments import arguments_for
from tests import generate

EXAMPLES = [
    ({"type": "string"}, "example"),
    ({"type": "string", "default": "mine", "enum": ["yours", "mine"]}, "mine"),
    ({"enum": ["a", "b"]}, "a"),
    ({"const": None}, None),
    ({"type": "string", "minLength": 9}, "examplexx"),
    ({"type": "string", "maxLength": 2}, "ex"),
    ({"type": "string", "format": "uri"}, "https://example.invalid/"),
    ({"type": ["null", "boolean"]}, False),
    ({"type": "integer", "exclusiveMinimum": 4, "multipleOf": 3}, 6),
    ({"type": "number", "exclusiveMinimum": 0, "exclusiveMaximum": 1}, 0.5),
    ({"type": "integer", "maximum": -2}, -2),
    ({"type": "array", "items": {"type": "integer"}, "minItems": 2}, [1, 1]),
    ({"anyOf": [{"type": "null"}, {"type": "integer"}]}, 1),
    ({"$ref": "#/$defs/point"}, {"x": 1}),
]


def requiring(schema):
    point = {"properties": {"x": {"type": "number"}, "y": {}}, "required": ["x"]}
    return {"type": "object", "properties": {"it": schema, "other": {}}, "required": ["it"], "$defs": {"point": point}}


@pytest.mark.parametrize(("schema", "value"), EXAMPLES)
def test_the_least_that_a_schema_allows(schema, value):
    assert arguments_for(requiring(schema)) == {"it": value}
    jsonschema.validate({"it": value}, requiring(schema))


@pytest.mark.parametrize(
    "schema", [{"$ref": "#"}, {"type": "integer", "minimum": 2, "maximum": 1}, {"type": "array", "minItems": 10**9}]
)
def test_none_where_there_is_no_such_thing(schema):
    assert arguments_for(requiring(schema)) is None


def test_a_damaged_schema_gives_arguments_or_none():
    rng = random.Random(0)
    found = [arguments_for(generate.damaged(rng, requiring(rng.choice(EXAMPLES)[0]), 0.2)) for _ in range(1500)]
    assert {type(each) for each in found} == {dict, type(None)}
