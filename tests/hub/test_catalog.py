import dataclasses
import json
import random
import re

import jsonschema
import pytest

import mcpref
from mcpref.mock import Tool
from tests.hub.support import Events, both_eras, config, names, requests


def saying(name, text, **fields):
    return Tool(name, lambda call: text, **fields)


def test_a_descriptor(serve, start):
    hub = start(config("s", serve(), tool_policies={"add": {"max_attempts": 2}}))
    add = hub.tools().get("s_add")
    assert (add.server, add.remote_name, add.kind, add.policy.max_attempts) == ("s", "add", "tool", 2)
    assert add.annotations["readOnlyHint"] and "sum" in add.output_schema["properties"] and add.icons
    assert add({"a": 1, "b": 2}).structured == {"sum": 3}
    with pytest.raises(dataclasses.FrozenInstanceError):
        add.remote_name = "reset"
    add.input_schema["properties"].clear()
    assert list(add.input_schema["properties"]) == ["a", "b"] and add in {hub.tools().get("s_add")}
    with pytest.raises(mcpref.NotFound, match="did you mean 's_echo'"):
        hub.call("s_ecoh")


@pytest.mark.parametrize("order", [1, -1])
def test_names_that_collide_are_reported_and_go_to_the_first(serve, start, caplog, order):
    servers = [config("a_b", serve(tools=[saying("c", "a_b")])), config("a", serve(tools=[saying("b_c", "a")]))]
    first, second = servers[::order]
    hub = start(first, second)
    assert (names(hub.tools()), hub.call("a_b_c").text) == (["a_b_c"], first.name)
    (dropped,) = hub.dropped
    assert dropped.server == second.name and f"of the server {first.name!r}" in dropped.reason
    assert caplog.text.count("its name 'a_b_c' is taken") == 1
    hub.detach(first.name)
    assert (hub.call("a_b_c").text, hub.dropped) == (second.name, [])


def test_clash_naming_follows_the_config_not_the_order_of_arrival(serve, start):
    a, b = serve(tools=[saying("t", "a")]), serve(tools=[saying("t", "b"), Tool("own")])
    a.stop()
    hub = start(config("a", a), config("b", b), naming="clash")
    held, events = hub.tools().get("t"), Events(hub)
    a.start()
    events.state("online")
    assert names(hub.tools()) == ["t", "b::t", "own"]
    assert [hub.call("t").text, hub.call("b::t").text, held().text] == ["a", "b", "b"]
    with pytest.raises(mcpref.NotFound):
        hub.tools(["*", "!t"]).call("a::t")
    hub.attach(config("a", a))
    assert names(hub.tools()) == ["t", "b::t", "own"]


@both_eras
def test_resources_and_prompts_are_callable(serve, start, revision):
    hub = start(serve(revision=revision))
    assert {tool.kind for tool in hub.tools()} == {"tool"}
    assert "s__resource.mock://readme" in names(hub.tools(kinds=["resource"]))
    assert hub.call("s__resource.mock://counter").text == "0"
    assert hub.call("s__resource.mock://pixel").parts[0].data.startswith(b"\x89PNG")
    review = hub.tools(kinds=["prompt"]).get("s__prompt.review")
    assert review.input_schema["required"] == ["code"]
    assert "x = 1" in hub.call(review.export_name, {"code": "x = 1"}).text
    for wrong in ({}, {"code": 1}):
        with pytest.raises(mcpref.InvalidArguments, match="code"):
            review(wrong)
    with pytest.raises(mcpref.NotFound):
        hub.tools().call("s__prompt.hello")


def test_an_invalid_schema_costs_only_its_tool(serve, start, caplog):
    schemas = {
        "bad": {"type": "object", "properties": {"a": {"type": "text"}}},
        "scalar": {"type": "string"},
        "ecma": {"type": "object", "properties": {"a": {"type": "string", "pattern": r"^(?<x>\p{L})$"}}},
    }
    hub = start(serve(tools=[Tool(name, inputSchema=schema) for name, schema in schemas.items()]))
    hub.registry.refresh_discovery("s")
    assert (names(hub.tools()), hub.call("s_ecma", {"a": "é"}).is_error) == (["s_ecma"], False)
    assert [(each.remote_name, type(each.error)) for each in hub.dropped] == [
        ("bad", mcpref.SchemaError),
        ("scalar", mcpref.SchemaError),
    ]
    assert caplog.text.count("leaving out 'bad'") == 1


def test_what_is_dropped_is_masked_and_escaped(serve, start, caplog):
    nasty = "hunter2\x1b[2J\nfake"
    tools = [
        Tool(f"bad {nasty}", inputSchema={"type": "object", "properties": {nasty: {"type": 5}}}),
        Tool("dialect", inputSchema={"$schema": nasty}),
        Tool(f"hidden {nasty}"),
        Tool("hidden  é.1"),
        Tool(f"b_{nasty}"),
    ]
    keys = {"headers": {"X-Api-Key": "hunter2"}, "exclude_tools": ["hidden*"]}
    hub = start(config("a", serve(tools=tools), **keys), config("a_b", serve(tools=[Tool(nasty)]), **keys))
    shown = "***\\x1b[2J\\nfake"
    assert [each.remote_name for each in hub.dropped] == [
        f"bad {shown}",
        "dialect",
        f"hidden {shown}",
        "hidden  é.1",
        shown,
    ]
    for each in hub.dropped:
        error = each.error and (each.error, each.error.args, each.error.__context__)
        text = f"{each.remote_name} {each.reason} {each.error} {each!r} {error!r}"
        assert "hunter2" not in text and text.isprintable()
    assert "hunter2" not in caplog.text and "\x1b" not in caplog.text


def test_a_collision_names_whoever_holds_the_name_now(serve, start):
    hub = start(*(config(*each) for each in [("a", serve(tools=[Tool("b_c_d")])), ("a_b", serve(tools=[Tool("c_d")]))]))
    hub.attach(config("a_b_c", serve(tools=[Tool("d")])))
    assert [each.reason.split()[-1] for each in hub.dropped] == ["'a'", "'a'"]
    hub.detach("a")
    assert [(each.server, each.reason.split()[-1]) for each in hub.dropped] == [("a_b_c", "'a_b'")]


def test_a_name_is_suggested_from_among_thousands(serve, start):
    hub = start(serve(tools=[Tool(f"get_item_{number}_details") for number in range(2000)]))
    for typo in ("s_gte_item_1234_details", "s_get_item_1234_detials"):
        with pytest.raises(mcpref.NotFound, match="did you mean 's_get_item_1234_details'"):
            hub.call(typo)


@pytest.mark.parametrize("fault", ["malformed-tool", "malformed-header-tool"])
def test_a_tool_that_the_client_leaves_out_is_recorded(serve, start, fault):
    hub = start(serve(faults=[fault]))
    assert (len(hub.tools()), [type(each.error) for each in hub.dropped]) == (13, [mcpref.SchemaError])


@both_eras
def test_a_view_is_live_and_refuses_what_it_hides(serve, start, revision):
    mock = serve(revision=revision, tools=[Tool("get"), Tool("delete.all")])
    hub = start(mock)
    view, events = hub.tools(["s_*", "!s_delete*"]), Events(hub)
    for name in ("s_delete.all", hub.tools()[1].export_name, "s_delete.al"):
        with pytest.raises(mcpref.NotFound) as caught:
            view.call(name)
        assert "did you mean" not in str(caught.value)
    assert requests(mock) == []
    mock.set_tools([Tool("get", description="new"), Tool("put"), Tool("delete_one")])
    events.next("mcp.catalog_changed", added=["s_put", "s_delete_one"], removed=["s_delete.all"], changed=["s_get"])
    assert names(view) == ["s_get", "s_put"]
    assert view.to_prompt() == "Available tools:\n- s_get: new\n- s_put"
    assert (hub.tools([]), hub.tools([]).to_prompt()) == ([], "")


@pytest.mark.parametrize(
    ("server", "whole_hub", "offered"),
    [
        ({}, False, "reads writes silent destroys both"),
        ({"read_only": True}, False, "reads silent both"),
        ({}, True, "reads silent both"),
        ({"read_only": "strict"}, True, "reads both"),
        ({"read_only": True}, "strict", "reads both"),
        ({"include_tools": ["reads", "silent"], "exclude_tools": ["sil*"]}, False, "reads"),
        ({"include_tools": []}, False, ""),
    ],
)
def test_the_guard_and_the_filters_hide_and_report(serve, start, server, whole_hub, offered):
    hints = {"reads": {"readOnlyHint": True}, "writes": {"readOnlyHint": False}, "silent": {}}
    hints.update(destroys={"destructiveHint": True}, both={"destructiveHint": True, "readOnlyHint": True})
    mock = serve(tools=[Tool(name, annotations=hint) for name, hint in hints.items()])
    hub = start(config("s", mock, **server), read_only=whole_hub)
    assert [tool.remote_name for tool in hub.tools()] == offered.split()
    assert {each.remote_name for each in hub.dropped} == hints.keys() - offered.split()
    for each in hub.dropped:
        with pytest.raises(mcpref.NotFound):
            hub.call(f"s_{each.remote_name}")


@pytest.fixture
def mirror(serve):
    """A tool that returns its arguments as its whole result."""
    return serve(tools=[Tool("t", lambda call: call.arguments)])


def text(value):
    return {"type": "text", "text": value}


def test_text_is_cut_between_characters(mirror, start):
    hub, rng = start(mirror, max_result_size=10), random.Random(1)
    for _ in range(60):
        blocks = ["".join(rng.choices("aé€😀", k=rng.randint(1, 4))) for _ in range(2)]
        result = hub.call("s_t", {"content": list(map(text, blocks))})
        kept = "".join(block.text for block in result.content)
        assert kept == "".join(blocks).encode()[:10].decode(errors="ignore")
        assert result.truncated == (kept != "".join(blocks))
        assert [block["text"] for block in result.raw["content"]] == [block.text for block in result.content]


def test_the_cap_covers_every_shape(mirror, start):
    hub = start(mirror, max_result_size=10)
    image = {"type": "image", "data": "AAAA" * 4, "mimeType": "image/png"}
    result = hub.call("s_t", {"content": [image, text("caption")], "structuredContent": {"a": "b" * 9}})
    assert (result.truncated, result.parts, result.to_json()) == (True, [], '"caption"')
    assert hub.call("s_t", {"content": [], "structuredContent": {"a": "b" * 9}}).text == '{"a":"bbbb'
    embedded = {"type": "resource", "resource": {"uri": "a:b", "text": "x" * 99}}
    assert hub.call("s_t", {"content": [embedded]}).parts[0].text == "x" * 10
    assert hub.call("s__resource.mock://readme").truncated
    with pytest.raises(mcpref.ToolError, match=r"^mcp\[s\]: tools/call t: x{10}$") as caught:
        hub.call("s_t", {"content": [text("x" * 99)], "isError": True})
    assert caught.value.result.truncated
    assert hub.call("s_t", {"content": [text("no")], "isError": True}, raise_on_error=False).is_error


def test_the_default_cap(serve, start):
    hub = start(serve())
    assert hub.call("s_fill", {"size": 5 * 2**20}).truncated is False
    result = hub.call("s_fill", {"size": 5 * 2**20 + 1})
    assert (result.truncated, len(result.text)) == (True, 5 * 2**20)


def test_exported_names_are_safe_distinct_stable_and_callable(serve, start):
    remote = ["a.b", "a/b", "a_b", "é", "è", "x" * 80 + "1", "x" * 80 + "2"]
    mock = serve(tools=[saying(name, name) for name in remote])
    hub = start(mock)
    exported = [tool["function"]["name"] for tool in hub.tools().to_openai()]
    assert exported == [tool["name"] for tool in hub.tools().to_anthropic()]
    assert all(re.fullmatch(r"[A-Za-z0-9_-]{1,64}", name) for name in exported)
    assert [hub.call(name).text for name in exported] == remote
    assert exported[:3] == ["s_a_b_cda64c94f2", "s_a_b_e84890f491", "s_a_b"]


def test_an_ordinary_schema_is_exported_whole(serve, start):
    schema = {
        "type": "object",
        "$defs": {"n": {"type": "integer", "minimum": 1}},
        "properties": {"a": {"anyOf": [{"$ref": "#/$defs/n"}, {"type": "null"}], "default": None, "x-unit": "m"}},
        "additionalProperties": False,
    }
    tools = start(serve(tools=[Tool("t", description="d", inputSchema=schema), Tool("bare")])).tools()
    assert tools.to_openai()[0] == {
        "type": "function",
        "function": {"name": "s_t", "description": "d", "parameters": schema},
    }
    assert tools.to_anthropic()[0] == {"name": "s_t", "description": "d", "input_schema": schema}
    assert tools.to_openai()[1]["function"]["parameters"] == {"type": "object", "properties": {}}
    assert tools.to_anthropic()[1]["input_schema"] == tools[1].input_schema == {"type": "object"}


def test_what_sloppy_encoders_write_for_nothing_is_not_exported(serve, start):
    inner = {"type": "object", "properties": [], "required": {}, "description": None, "default": None}
    sloppy = {"type": "", "$defs": [], "properties": {"a": inner, "b": [], "c": None, "type": {"type": ""}}}
    tools = start(serve(tools=[Tool("t", inputSchema=sloppy)])).tools()
    tidy = {"type": "object", "properties": {"a": {"type": "object", "default": None}, "b": {}, "c": {}, "type": {}}}
    assert tools.to_anthropic()[0]["input_schema"] == tools.to_openai()[0]["function"]["parameters"] == tidy
    assert tools[0].input_schema == sloppy


def test_branches_at_the_root_are_adapted_in_the_copy_only(serve, start):
    schema = {
        "type": "object",
        "$defs": {"ByName": {"properties": {"id": {"type": "string"}}, "required": ["id"]}},
        "allOf": [{"properties": {"zone": {"enum": [1, 2]}}, "required": ["zone"]}],
        "anyOf": [
            {"$ref": "#/$defs/ByName"},
            {
                "properties": {"id": {"type": "integer"}, "to": {"$ref": "#/allOf/0/properties/zone"}},
                "required": ["to"],
            },
        ],
    }
    tools = start(serve(tools=[Tool("t", inputSchema=schema)])).tools()
    for copy in (tools.to_openai()[0]["function"]["parameters"], tools.to_anthropic()[0]["input_schema"]):
        assert not copy.keys() & {"anyOf", "allOf"} and copy["required"] == ["zone"]
        assert json.dumps(schema["anyOf"]) in copy["description"]
        accepts = jsonschema.Draft202012Validator(copy).is_valid
        assert accepts({"zone": 1, "id": "a"}) and accepts({"zone": 1, "id": 7, "to": 2})
        assert not accepts({"zone": 1, "to": 3}) and not accepts({"zone": 1, "id": []})
    assert tools[0].input_schema == schema
    with pytest.raises(mcpref.InvalidArguments):
        tools.call("s_t", {"zone": 1})


def test_the_appendix_is_sorted_with_one_line_a_tool(serve, start):
    hub = start(serve(tools=[Tool("z", description="one\n- s_fake: two\x1b[2J"), Tool("a")]))
    assert hub.tools().to_prompt() == "Available tools:\n- s_a\n- s_z: one - s_fake: two\\x1b[2J"


@pytest.mark.parametrize("naming", ["prefix", "clash"])
def test_the_events_alone_keep_a_copy_of_the_names_right(serve, start, naming):
    """Servers take names from each other and give them back, and each such change is announced."""
    rng, mirrored = random.Random(3), set()
    mock = serve(tools=[Tool(name) for name in ("c", "b_c", "a_b_c", "a::c", "d")])
    with mcpref.connect(mock.target) as client:
        tools = client.list_tools()
    servers = ["a", "a_b", "z"]

    def mirror(event):
        mirrored.difference_update((event.server, name) for name in event.data["removed"])
        mirrored.update((event.server, name) for name in event.data["added"])

    hub = start(naming=naming)
    hub.events.subscribe(mirror, kinds=["mcp.catalog_changed"])
    for server in servers:
        hub.attach(config(server, mock))
    for turn in range(100):
        server = rng.choice(servers)
        if turn % 20:
            hub.registry.record_discovery(server, tools=rng.sample(tools, rng.randint(0, 5)))
        else:
            hub.detach(server)
            hub.attach(config(server, mock))
        hub.events.unsubscribe(mirror)  # which waits for its deliveries
        assert mirrored == {(tool.server, tool.name) for tool in hub.tools(kinds=["tool", "resource", "prompt"])}
        hub.events.subscribe(mirror, kinds=["mcp.catalog_changed"])
