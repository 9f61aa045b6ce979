import json
import random
import re

import jsonschema
import pytest

from mcpref.mock import Tool

DRAFT_4, DRAFT_7 = "http://json-schema.org/draft-04/schema#", "http://json-schema.org/draft-07/schema#"
TEXT, NUMBER = {"type": "string"}, {"type": "number"}
Modern = jsonschema.Draft202012Validator


def exports(tools):
    """For each tool, its schema by provider."""
    columns = {
        "openai": [tool["function"]["parameters"] for tool in tools.to_openai()],
        "strict": [tool["parameters"] for tool in tools.to_openai(api="responses", strict=True)],
        "anthropic": [tool["input_schema"] for tool in tools.to_anthropic()],
        "gemini": [tool["parameters_json_schema"] for tool in tools.to_gemini()[0]["function_declarations"]],
    }
    return [dict(zip(columns, row)) for row in zip(*columns.values())]


@pytest.fixture
def export(serve, start):
    return lambda schema: exports(start(serve(tools=[Tool("t", inputSchema=schema)])).tools())[0]


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ({"minimum": 1, "exclusiveMinimum": True}, {"exclusiveMinimum": 1}),
        ({"maximum": 1, "exclusiveMaximum": False, "exclusiveMinimum": True}, {"maximum": 1}),
        ({"items": [TEXT], "additionalItems": NUMBER}, {"prefixItems": [TEXT], "items": NUMBER}),
        ({"dependencies": {"a": ["b"], "b": {}}}, {"dependentRequired": {"a": ["b"]}, "dependentSchemas": {"b": {}}}),
        ({"type": ["null", "null"], "description": 5, "examples": "x", "anyOf": []}, {"type": ["null"]}),
        ({"maximum": float("inf"), "title": "\ud800"}, {"title": "?"}),
        ({"$ref": "#/properties"}, {}),
    ],
)
def test_old_drafts_and_slips_at_depth(export, given, expected):
    for schema in export({"$schema": DRAFT_7, "properties": {"a": {"items": {"anyOf": [given]}}}}).values():
        assert schema == {"type": "object", "properties": {"a": {"items": {"anyOf": [expected]}}}}


def test_what_only_some_providers_need(export):
    pair, word = {"type": "array", "prefixItems": [TEXT, TEXT], "items": False}, {"pattern": r"^\p{L}+$"}
    schema = {"$schema": DRAFT_7, "type": "object", "properties": {"pair": pair, "word": word}, "required": ["other"]}
    found = export(schema)
    assert found["anthropic"] == schema
    for provider in ("openai", "gemini"):
        assert found[provider]["properties"]["pair"] == {**pair, "items": {}, "maxItems": 2}
    assert found["openai"]["properties"]["word"] == {"description": r"It must match the regular expression ^\p{L}+$"}
    assert found["gemini"]["properties"]["other"] == {}


def test_a_pattern_for_names_that_openai_refuses_is_put_into_words(export):
    schema = {"type": "object", "patternProperties": {r"^\p{L}$": TEXT, "^x": NUMBER}, "additionalProperties": False}
    found = export(schema)
    assert found["anthropic"] == schema
    assert found["openai"] == {
        "type": "object",
        "properties": {},
        "patternProperties": {"^x": NUMBER},
        "description": r'A property whose name matches ^\p{L}$ must satisfy: {"type": "string"}',
    }


@pytest.mark.parametrize(
    ("reference", "rest"),
    [
        ("#/components/schemas/N", {"components": {"schemas": {"N": NUMBER}}}),
        ("#/$defs/a~1b%20c", {"$defs": {"a/b c": NUMBER, "shared1": TEXT}}),
        ("#n", {"$defs": {"N": {"$anchor": "n", **NUMBER}}}),
        ("n.json", {"$id": "https://example.com/t.json", "$defs": {"N": {"$id": "n.json", **NUMBER}}}),
        ("#/$defs/T/items/0", {"$defs": {"T": {"items": [NUMBER]}}}),
        ("#/$defs/O/properties/$n", {"$defs": {"O": {"properties": {"$n": NUMBER}}}}),
    ],
)
def test_a_reference_survives_whatever_moves(export, reference, rest):
    for schema in export({"properties": {"a": {"$ref": reference}}, **rest}).values():
        assert re.fullmatch(r"#/\$defs/\w+", schema["properties"]["a"]["$ref"])
        assert Modern(schema).is_valid({"a": 1}) and not Modern(schema).is_valid({"a": "1"})


def test_a_reference_at_the_root_gives_its_properties(export):
    arguments = {"properties": {"a": TEXT}, "required": ["a"]}
    for schema in export({"$ref": "#/definitions/A", "definitions": {"A": arguments}}).values():
        assert schema == {"type": "object", "definitions": {"A": arguments}, **arguments}


def test_gemini_keeps_only_the_cycles_that_are_optional(export):
    node = {"properties": {"must": {"$ref": "#/$defs/N"}, "may": {"$ref": "#/$defs/N"}}, "required": ["must"]}
    found = export({"properties": {"a": {"$ref": "#/$defs/N", "title": "A"}}, "$defs": {"N": node}})
    assert found["openai"]["$defs"] == found["anthropic"]["$defs"] == {"N": node}
    assert found["gemini"]["properties"]["a"] == {"title": "A", "anyOf": [{"$ref": "#/$defs/N"}]}
    assert found["gemini"]["$defs"]["N"]["properties"] == {
        "must": {"description": "It must fit the schema at #/$defs/N."},
        "may": {"$ref": "#/$defs/N"},
    }


def test_a_long_ring_of_references_that_fan_out_is_not_expanded(export):
    def link(number):
        following = {"$ref": f"#/$defs/d{(number + 1) % 2000}"}
        return {"type": "object", "properties": {"a": following, "b": following}, "required": ["a", "b"]}

    schema = {**link(-1), "$defs": {f"d{number}": link(number) for number in range(2000)}}
    found = export(schema)
    assert all(len(json.dumps(each)) < 2 * len(json.dumps(schema)) for each in found.values())
    assert json.dumps(found["gemini"]).count("It must fit") == 2


def test_the_deepest_schema_that_a_server_may_send(export):
    schema = {"properties": {"$a": {"minimum": 0, "exclusiveMinimum": True}}}
    for _ in range(190):
        schema = {"items": schema}
    for provider, each in export({"properties": {"a": schema}}).items():
        text = json.dumps(each)
        assert '"exclusiveMinimum": 0' in text and ('"$a": ' in text) == (provider in ("openai", "strict"))


STEMS = {"$c": "_c", "d-e": "d_e", "1": "_1"}  # How the alias of each awkward name starts.
NAMES = ["a", "b", *STEMS]


def random_schema(rng, depth):
    """A schema in draft 4, where the most has to change."""
    kind = rng.choice(["number", "text"] if depth == 0 else ["object", "object", "list", "tuple", "branch", "ref"])
    below = [random_schema(rng, rng.randrange(depth)) for _ in range(2 * bool(depth))]
    names = rng.sample(NAMES, 2)
    return {
        "number": {"type": "number", "minimum": 1, "exclusiveMinimum": rng.random() < 0.5},
        "text": TEXT,
        "object": {"type": "object", "properties": dict(zip(names, below)), "required": names[: rng.randint(1, 3)]},
        "list": {"type": "array", **rng.choice([{}, *({"items": each} for each in below)])},
        "tuple": {"type": "array", "items": below, "additionalItems": rng.choice([True, False, TEXT])},
        "branch": {rng.choice(["anyOf", "oneOf", "allOf"]): below},
        "ref": {"$ref": rng.choice(["#", "#/definitions/D", "#/definitions/D/properties/$c"])},
    }[kind]


def random_value(rng, depth):
    kind = rng.choice(["scalar", "list", "object"]) if depth else "scalar"
    if kind == "scalar":
        return rng.choice([1, 2, "x"])
    items = [random_value(rng, depth - 1) for _ in range(rng.randint(0, 3))]
    return items if kind == "list" else dict(zip(rng.sample(NAMES, 3), items))


def test_any_export_is_valid_and_means_what_the_original_does(serve, start):
    rng, schemas = random.Random(11), []
    for _ in range(60):
        definition = {"type": "object", "properties": {"$c": {"items": random_schema(rng, 2)}}}
        root = {"$schema": DRAFT_4, "type": "object", "definitions": {"D": definition}}
        schemas.append({**root, "properties": {"a": random_schema(rng, 3)}, "required": ["a"]})
    tools = start(serve(tools=[Tool(f"t{n}", inputSchema=schema) for n, schema in enumerate(schemas)])).tools()
    verdicts = []
    for original, found in zip(schemas, exports(tools)):
        values = [{"a": random_value(rng, rng.randint(0, 2))} for _ in range(15)]
        for provider in ("openai", "anthropic", "gemini"):
            Modern.check_schema(found[provider])
            text = json.dumps(found[provider])
            aliases = {name: re.search(rf'"({stem}_\w{{10}})"', text) for name, stem in STEMS.items()}
            for value in values:
                spelled = json.dumps(value)
                for name in filter(aliases.get, NAMES):
                    spelled = spelled.replace(f'"{name}":', f'"{aliases[name][1]}":')
                verdicts.append(jsonschema.Draft4Validator(original).is_valid(value))
                if "It must fit" not in text:
                    assert Modern(found[provider]).is_valid(json.loads(spelled)) == verdicts[-1], (original, value)
        assert not re.search(r'"(\$c|d-e|1)":', json.dumps(found["gemini"]))
    assert len(tools) == 60 and 200 < sum(verdicts) < len(verdicts) - 200
