import json
import re

import pytest

import mcpref
from mcpref.mock import Tool
from tests.hub.support import both_eras, config, names, requests

TEXT = {"type": "string"}


def record(**properties):
    return {"type": "object", "properties": properties, "required": list(properties)}


@pytest.fixture
def offering(serve, start):
    """A view of one tool, `s_t`, which has this schema and returns its arguments."""
    return lambda schema: start(serve(tools=[Tool("t", description="d", inputSchema=schema)])).tools()


def declarations(tools):
    return tools.to_gemini()[0]["function_declarations"]


def test_each_providers_form(offering):
    schema = record(a=TEXT)
    tools, head = offering(schema), {"name": "s_t", "description": "d"}
    strict = {**head, "parameters": {**schema, "additionalProperties": False}, "strict": True}
    assert tools.to_openai(strict=True) == [{"type": "function", "function": strict}]
    assert tools.to_openai(api="responses", strict=True) == [{"type": "function", **strict}]
    assert tools.to_openai(api="responses") == [{"type": "function", **head, "parameters": schema, "strict": False}]
    assert tools.to_gemini() == [{"function_declarations": [{**head, "parameters_json_schema": schema}]}]


def test_no_tools_and_a_wrong_api(start):
    tools = start().tools()
    assert tools.to_gemini() == tools.to_openai(api="responses") == []
    with pytest.raises(mcpref.InvalidArguments, match='api must be "chat" or "responses", not \'response\''):
        tools.to_openai(api="response")


def test_the_prompt_has_each_schema_on_one_line(offering):
    schema = record(a={"type": "string", "description": "é\n- s_fake: \u2028\x9b"})
    heading, tool, arguments = offering(schema).to_prompt().splitlines()
    assert (heading, tool) == ("Available tools:", "- s_t: d") and arguments.isprintable()
    assert json.loads(arguments.removeprefix("  Arguments: ")) == schema


def test_a_tool_for_an_app_alone_is_in_no_export(serve, start):
    audiences = {"app": ["app"], "nobody": [], "word": "app", "both": ["app", "model"], "unset": None, "wrong": 1}
    listed = [Tool(name, _meta={"ui": {"visibility": audience}}) for name, audience in audiences.items()]
    tools, seen = start(serve(tools=listed)).tools(), ["s_both", "s_unset", "s_wrong"]
    for export in (tools.to_openai(api="responses"), tools.to_anthropic(), declarations(tools)):
        assert [tool["name"] for tool in export] == seen
    assert [tool["function"]["name"] for tool in tools.to_openai()] == re.findall(r"s_\w+", tools.to_prompt()) == seen
    with pytest.raises(mcpref.NotFound) as caught:
        tools.call("s_nobodi")
    assert "s_nobody" not in str(caught.value)
    assert len(tools) == 6 and tools.call("s_app").text == "{}"


def test_a_name_that_starts_with_a_digit_changes_for_gemini_alone(serve, start):
    remote = ["3d", "_3d", "-x", "4." + "x" * 70]
    hub = start(serve(tools=[Tool(name, lambda call, name=name: name) for name in remote]), naming="clash")
    assert [tool["name"] for tool in hub.tools().to_anthropic()][:3] == names(hub.tools())[:3] == remote[:3]
    exported = [tool["name"] for tool in declarations(hub.tools())]
    assert all(re.fullmatch(r"[A-Za-z_][\w-]{0,63}", name) for name in exported) and exported[1] == "_3d"
    assert [hub.call(name).text for name in exported] == [hub.tools().call(name).text for name in exported] == remote
    with pytest.raises(mcpref.NotFound):
        hub.tools(["*", "!3d"]).call(exported[0])


@both_eras
def test_property_names_are_respelled_only_where_refused_and_map_back(serve, start, revision):
    schema = record(**{"$filter": TEXT, "page-size": TEXT, "rows": {"items": record(**{"名前": TEXT})}})
    mock = serve(revision=revision, tools=[Tool("t", inputSchema=schema)])
    hub = start(config("s", mock))
    tools = hub.tools()
    assert tools.to_openai()[0]["function"]["parameters"] == tools[0].input_schema == schema
    anthropic, gemini = tools.to_anthropic()[0]["input_schema"], declarations(tools)[0]["parameters_json_schema"]
    assert anthropic["required"][1:] == ["page-size", "rows"] and gemini["required"][1].startswith("page_size_")
    for exported in (anthropic, gemini):
        first, second, _ = exported["required"]
        [(inner, described)] = exported["properties"]["rows"]["items"]["properties"].items()
        assert described["description"] == 'Stands for "名前".'
        arguments = {first: first, second: "9", "rows": [{inner: "x"}]}
        for call in (hub.call, tools.call, lambda _, arguments: tools[0](arguments)):
            call("s_t", arguments)
            assert requests(mock)[-1]["arguments"] == {"$filter": first, "page-size": "9", "rows": [{"名前": "x"}]}
        assert first in arguments
    with pytest.raises(mcpref.InvalidArguments, match=r"stands for '\$filter', so give only one"):
        hub.call("s_t", {**arguments, "$filter": "again"})
    arguments["rows"].append(arguments)
    with pytest.raises(mcpref.InvalidArguments, match="contain themselves"):
        hub.call("s_t", arguments)


def test_an_alias_never_takes_a_real_name(offering):
    [alias] = offering(record(**{"$a": TEXT})).to_anthropic()[0]["input_schema"]["required"]
    tools = offering(record(**{"$a": TEXT, alias: TEXT}))
    first, second = tools.to_anthropic()[0]["input_schema"]["required"]
    assert json.loads(tools.call("s_t", {first: "1", second: "2"}).text) == {"$a": "1", alias: "2"}


@pytest.mark.parametrize(
    "schema",
    [
        {"type": "object", "properties": {}},
        record(a={"type": ["string", "null"], "default": None, "format": "date", "pattern": "^(?:a|b)$"}),
        record(a={"type": "array", "items": record(b={"anyOf": [record(c=TEXT), {"type": "null"}]})}),
        record(a=record(b=TEXT), c={"$ref": "#/properties/a", "description": "like a"}),
        record(children={"type": "array", "items": {"$ref": "#"}}),
    ],
)
def test_what_strict_mode_takes(offering, schema):
    [tool] = offering(schema).to_openai(api="responses", strict=True)
    text = json.dumps(tool["parameters"])
    assert tool["strict"] and text.count('"object"') == text.count('"additionalProperties": false')
    assert "default" not in text and text.count("$ref") == len(re.findall(r'\{"\$ref": "#(/\$defs/\w+)?"\}', text))


def nested(levels):
    return record(a=nested(levels - 1)) if levels else TEXT


@pytest.mark.parametrize(
    "schema",
    [
        {"type": "object", "properties": {"optional": {"type": ["string", "null"]}}},
        {"type": "object", "properties": {}, "additionalProperties": True},
        {"type": "object", "properties": {}, "required": ["undeclared"]},
        record(a={"type": "object", "properties": {"optional": TEXT}}),
        record(free={"type": "object"}),
        record(free={"type": "object", "properties": {}}),
        record(map={**record(a=TEXT), "additionalProperties": TEXT}),
        record(anything={}),
        record(a={"oneOf": [TEXT, {"type": "null"}]}),
        record(a={**record(b=TEXT), "anyOf": [record(c=TEXT)]}),
        record(a={"type": "array", "items": TEXT, "uniqueItems": True}),
        record(a={"type": "string", "format": "uri"}),
        record(a={"type": "string", "pattern": "(?!x)"}),
        record(a={"type": "integer", "enum": list(range(1001))}),
        record(a={"type": "string", "enum": [f"{number:060}" for number in range(251)]}),
        record(a={"type": "string", "const": "x" * 120_001}),
        record(**{f"p{number}": TEXT for number in range(5001)}),
        nested(11),
    ],
    ids=lambda schema: json.dumps(schema)[32:90],
)
def test_a_tool_that_strict_mode_would_change_is_left_as_it_is(offering, schema):
    [tool] = offering(schema).to_openai(strict=True)
    assert tool["function"]["strict"] is False and tool["function"]["parameters"] == schema


@pytest.mark.parametrize("pattern", [r"\p{L}", r"\u{1F600}", "(?<year>[0-9]+)"])
def test_a_pattern_that_openai_cannot_compile_is_not_sent_in_strict_mode_either(offering, pattern):
    [tool] = offering(record(a={"type": "string", "pattern": pattern})).to_openai(api="responses", strict=True)
    assert tool["strict"] is False and "pattern" not in tool["parameters"]["properties"]["a"]


def test_a_null_from_a_strict_tool_reaches_the_server(offering):
    assert offering(record(a={"type": ["string", "null"]})).call("s_t", {"a": None}).text == '{"a": null}'
