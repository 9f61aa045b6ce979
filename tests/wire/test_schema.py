import copy
import random
from urllib.parse import urljoin, urlsplit

import jsonschema
import pytest

from mcpref import SchemaError
from mcpref.wire.schema import Schema
from tests import generate

DRAFT4, DRAFT7 = "http://json-schema.org/draft-04/schema#", "http://json-schema.org/draft-07/schema#"


def random_schema(rng, patterns, depth=2):
    def inner():
        return random_schema(rng, patterns, depth - 1) if depth else rng.random() < 0.8

    keywords = {
        "type": lambda: rng.choice(["string", "integer", "object", "array", ["null", "number"]]),
        "minimum": lambda: rng.randrange(20),
        "maxLength": lambda: rng.randrange(6),
        "required": lambda: ["a"],
        "properties": lambda: {"a": inner(), "": inner()},
        "$ref": lambda: "#/$defs/d",
        **dict.fromkeys(["anyOf", "oneOf", "allOf", "prefixItems"], lambda: [inner(), inner()]),
        **dict.fromkeys(["not", "items", "additionalProperties", "if", "then", "else", "contains"], inner),
    }
    if patterns:
        keywords.update(pattern=lambda: "^a", patternProperties=lambda: {"^b": inner()}, unevaluatedProperties=inner)
    return {name: keywords[name]() for name in rng.sample(sorted(keywords), rng.randrange(1, 4))}


@pytest.mark.parametrize("patterns", [False, True])
def test_nothing_that_a_schema_allows_is_refused(patterns):
    rng, refused = random.Random(6), 0
    for _ in range(400):
        raw = {**random_schema(rng, patterns), "$defs": {"d": {"pattern": "b"} if patterns else {"type": "string"}}}
        ours, stock = Schema(raw), jsonschema.Draft202012Validator(raw)
        for value in [generate.json_value(rng, 2) for _ in range(8)]:
            accepted = ours.problem(value) is None
            refused += not accepted
            assert accepted == stock.is_valid(value) or (patterns and accepted), (raw, value)
    assert refused > 300


def plain_schema(rng, depth=2):
    def inner():
        return plain_schema(rng, depth - 1) if depth else rng.random() < 0.8

    keywords = {
        "type": lambda: rng.choice(["string", "integer", "number", "boolean", "object", "array", ["null", "integer"]]),
        "enum": lambda: ["a", 1, None],
        "title": lambda: "a",
        "$ref": lambda: "#/$defs/d",
        **dict.fromkeys(["minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum"], lambda: rng.choice([1, 1.5])),
        **dict.fromkeys(["minLength", "maxLength", "minItems", "maxItems"], lambda: rng.randrange(3)),
        "required": lambda: ["a"],
        "properties": lambda: {"a": inner()},
        "anyOf": lambda: [inner(), inner()],
        **dict.fromkeys(["items", "additionalProperties"], inner),
    }
    return {name: keywords[name]() for name in rng.sample(sorted(keywords), rng.randrange(1, 4))}


def test_plain_schemas_which_take_a_short_cut_are_judged_as_jsonschema_judges_them():
    rng, verdicts = random.Random(8), []
    scalars = ["a", "b", 1, 1.0, 1.5, True, None]
    values = [*scalars, [], {}, *(wrapped for each in scalars for wrapped in ([each], {"a": each}, {"b": each}))]
    for _ in range(500):
        raw = {**plain_schema(rng), "$defs": {"d": {"type": ["integer", "object"]}}}
        ours, stock = Schema(raw), jsonschema.Draft202012Validator(raw)
        for value in values:
            verdicts.append(ours.problem(value) is None)
            assert verdicts[-1] == stock.is_valid(value), (raw, value)
    assert 0.2 < sum(verdicts) / len(verdicts) < 0.8


def test_a_damaged_schema_works_or_is_a_schema_error():
    rng, outcomes = random.Random(7), set()
    for _ in range(3000):
        raw = generate.damaged(rng, {**random_schema(rng, True), "$defs": {"d": {}}})
        if isinstance(raw, dict) and rng.random() < 0.5:
            raw["$schema"] = rng.choice([DRAFT4, DRAFT7, "https://json-schema.org/draft/2019-09/schema"])
        try:
            outcomes.add(type(Schema(raw).problem(generate.json_value(rng, 2))))
        except SchemaError:
            outcomes.add(SchemaError)
    assert outcomes == {str, type(None), SchemaError}


@pytest.mark.parametrize(
    ("schema", "good", "bad"),
    [
        ({"multipleOf": 0.1}, 0.3, 0.35),
        ({"type": "array"}, (1, 2), "12"),
        (
            {"uniqueItems": True},
            [1, True, [0], [False], {"a": 1}, {"a": "1"}],
            [{"a": [1], "b": 2}, {"b": 2, "a": [1.0]}],
        ),
        ({"uniqueItems": True}, [{"n": n} for n in range(20_000)], [None, None]),
        ({"type": "string", "pattern": r"^\p{L}+(?<name>x)$"}, "1", 1),
        ({"type": "string", "pattern": "^(a+)+$"}, "a" * 100 + "!", 1),
        (
            {"$schema": DRAFT7, "properties": {"a": {"$ref": "#"}}, "pattern": "(", "maxLength": 1},
            {"a": "x"},
            {"a": "xx"},
        ),
        ({"$schema": DRAFT7, "items": [{"type": "string"}]}, ["a", 1], [1]),
        ({"items": [{"type": "string"}]}, ["a", 1], [1]),
        ({"$schema": DRAFT4, "minimum": 1, "exclusiveMinimum": True}, 2, 1),
        ({"minimum": 1, "exclusiveMinimum": True}, 2, 1),
        ({"type": "object", "required": None, "properties": []}, {}, 1),
        ({"$ref": "#/$defs/a~1b%20c", "$defs": {"a/b c": {"const": None}}}, None, 1),
        ({"$ref": "#name", "$defs": {"x": {"$anchor": "name", "type": "null"}}}, None, 1),
        ({"$id": "https://a.example/s", "$ref": "t", "$defs": {"x": {"$id": "t", "type": "null"}}}, None, 1),
        ({"$schema": DRAFT7, "$ref": "#/properties/a", "properties": {"a": {"type": "null"}}}, None, 1),
        ({"$schema": DRAFT7, "$ref": "#/definitions/a", "definitions": {"a": {"maximum": 5}}, "maximum": 1}, 3, 6),
        ({"properties": {"$ref": {"type": "null"}, "pattern": {"type": "null"}}}, {"$ref": None}, {"pattern": 1}),
    ],
)
def test_schemas_as_servers_write_them(schema, good, bad):
    assert Schema(schema).problem(good) is None
    assert Schema(schema).problem(bad)


@pytest.mark.parametrize(
    ("schema", "cause"),
    [
        ({"$ref": "https://example.test/schema"}, "nothing is ever fetched"),
        ({"$ref": "file:///schema.json"}, "nothing is ever fetched"),
        ({"$ref": "#/$defs/gone"}, "not inside"),
        ({"$schema": "https://example.com/dialect"}, "not supported"),
        ({"properties": {"a": {"type": "text"}}}, "#/properties/a/type"),
        ({"properties": {"a": "string"}}, "#/properties/a is not a schema"),
        ({"required": "a"}, "list of names"),
    ],
)
def test_an_unusable_schema_says_why(schema, cause):
    with pytest.raises(SchemaError, match=cause):
        Schema(schema)


def test_a_schema_cannot_run_for_ever():
    with pytest.raises(SchemaError, match="itself"):
        Schema({"$ref": "#"}).problem(1)
    levels = {str(n): {"allOf": [{"$ref": f"#/$defs/{n + 1}"}] * 2} for n in range(40)}
    with pytest.raises(SchemaError, match="takes more than"):
        Schema({"$ref": "#/$defs/0", "$defs": {**levels, "40": {}}}).problem(1)


def test_a_problem_names_the_field_and_not_the_value():
    schema = Schema({"properties": {"users": {"items": {"properties": {"pin": {"type": "integer"}}}}}})
    assert schema.problem({"users": [{}, {"pin": "hunter2"}]}) == "users[1].pin: the value is not of type 'integer'"


CIRCLE = {"type": "object", "properties": {"kind": {"const": "circle"}, "radius": {"type": "number"}}}
SQUARE = {"type": "object", "properties": {"kind": {"const": "square"}, "side": {"type": "number"}}}
NULL = {"type": "null"}


@pytest.mark.parametrize(
    ("schema", "value", "problem"),
    [
        ({"anyOf": [{"type": "integer"}, NULL]}, "1", "x: the value is not of type 'integer' or 'null'"),
        ({"oneOf": [{"type": "integer"}, NULL]}, "1", "x: the value is not of type 'integer' or 'null'"),
        ({"anyOf": [{"$ref": "#/$defs/circle"}, NULL]}, 1, "x: the value is not of type 'object' or 'null'"),
        ({"anyOf": [{"anyOf": [CIRCLE, SQUARE]}, NULL]}, 1, "x: the value is not of type 'object' or 'null'"),
        ({"anyOf": [{"enum": ["a"], "type": "string"}, NULL]}, 1, "x: the value is not of type 'string' or 'null'"),
        ({"anyOf": [{"enum": ["a"], "type": "string"}, NULL]}, "b", "x: the value is not one of ['a']"),
        ({"anyOf": [{"type": "integer", "minimum": 1}, NULL]}, 0, "x: the value is less than the minimum of 1"),
        ({"anyOf": [CIRCLE, SQUARE]}, {"kind": "square", "side": "1"}, "x.side: the value is not of type 'number'"),
        ({"anyOf": [CIRCLE, SQUARE]}, {"kind": "oval"}, "x.kind: the value is not one of ['circle', 'square']"),
        (
            {"anyOf": [{"type": "string", "maxLength": 1}, {"type": "string", "minLength": 3}, NULL]},
            "ab",
            "x: the value is not valid under any of the given schemas, which take 'string' or 'null'",
        ),
        ({"oneOf": [{}, {}]}, 1, "x: the value does not match exactly one of the schemas under `oneOf`"),
        ({"required": ["a", "b"]}, {"a": 1}, "x: 'b' is a required property"),
        ({"dependentRequired": {"a": ["b"]}}, {"a": 1}, "x: 'b' is a dependency of 'a'"),
        ({"additionalProperties": False}, {"a": 1}, "x: Additional properties are not allowed ('a' was unexpected)"),
        ({"prefixItems": [{}], "items": False}, [1, "hunter2"], "x[1]: the value is not allowed"),
        (False, "hunter2", "x: the value is not allowed"),
    ],
)
def test_a_problem_says_what_was_expected(schema, value, problem):
    assert Schema({"properties": {"x": schema}, "$defs": {"circle": CIRCLE}}).problem({"x": value}) == problem


def test_a_relative_reference_is_resolved_as_a_url_is():
    rng = random.Random(10)

    def path():
        return "/".join([*rng.choices(["a", "b", ".", ".."], k=rng.randrange(4)), rng.choice("xy")])

    for _ in range(300):
        base = "https://a.example/" + "dir/" * rng.randrange(3) + "root"
        reference = rng.choice(["", "/", "//b.example/c/c/c/"]) + path()
        # `urljoin` removes dot segments only from a reference that has no host.
        parts = urlsplit(urljoin(base, reference))
        target = urljoin(f"https://{parts.netloc}", parts.path)
        schema = Schema({"$id": base, "$ref": reference, "$defs": {"d": {"$id": target, **NULL}}})
        assert schema.problem(None) is None and schema.problem(1), (base, reference)


def test_older_drafts_ignore_an_id_beside_a_reference():
    definitions = {"a": {"$id": "t", **NULL}, "b": {"$id": "/other/t", "type": "string"}}
    raw = {"$id": "https://a.example/s", "items": {"$id": "/other/", "$ref": "t"}, "definitions": definitions}
    assert Schema({**raw, "$schema": DRAFT7}).problem([None]) is None
    assert Schema(raw).problem(["text"]) is None


def test_the_schema_of_the_server_is_not_changed():
    rng = random.Random(11)
    for _ in range(200):
        raw = {**random_schema(rng, True), "$defs": {"d": {"items": [False], "pattern": "a"}}}
        before = copy.deepcopy(raw)
        Schema(raw).problem(generate.json_value(rng, 2))
        assert raw == before
