"""Every feature and content shape, in one test body each, over every transport, revision and reply style.

The client is told nothing but the target. With MCP_SPEC_DIR, all that either side sends meets the official schema.
"""

import json

import pytest

import mcpref
from conformance import official_schemas
from conformance.harness import AWKWARD, MODERN, PATIENCE, TOOLS, WAYS, Events, Way, calls, serving

PNG, WAV = b"\x89PNG", b"RIFF"


def over(since="2024-11-05"):
    return pytest.mark.parametrize("way", [way for way in WAYS if way.revision >= since], ids=str)


@pytest.fixture
def mock(way, request):
    shape = request.node.callspec.params.get("shape")
    column = f"content: {shape}" if shape else request.node.originalname.removeprefix("test_")
    request.node.user_properties.append(("matrix", (str(way), column.replace("_", " "))))
    with serving(way, *(["unknown-content"] if shape == "unknown" else []), page_size=2) as mock:
        yield mock
    if official_schemas.available() and shape != "unknown":
        assert list(official_schemas.problems(mock)) == []


@pytest.fixture
def connect(mock):
    clients = []

    def connect(**options):
        clients.append(mcpref.connect(mock.target, timeout=PATIENCE, **options))
        return clients[-1]

    yield connect
    for client in clients:
        client.close()


@over()
def test_opening_and_ping(way, connect):
    client = connect()
    assert (client.transport, client.protocol_version) == (way.transport, way.revision)
    assert (client.server.name, client.server.version) == ("mock", "1.0.0")
    assert "tools" in client.capabilities and "trying things out" in client.instructions
    assert client.server.title == ("Mock server" if way.revision >= "2025-06-18" else None)
    if way.revision >= "2025-11-25":
        assert (client.server.icon("dark").theme, client.server.website_url) == ("dark", "https://example.com/mock")
    assert 0 < client.ping() < PATIENCE


@over()
def test_paged_tools(way, connect):
    tools = connect().list_tools()
    assert [tool.name for tool in tools] == TOOLS
    assert tools[0].input_schema["required"] == ["text"]
    assert tools[1].annotations.get("readOnlyHint") is (True if way.revision >= "2025-03-26" else None)
    assert [icon.sizes for icon in tools[1].icons] == ([("1x1",)] * 2 if way.revision >= "2025-11-25" else [])


SHAPES = {
    "text": ("2024-11-05", mcpref.Text, lambda b: (b.text, b.annotations["priority"]) == ("Some text.", 0.5)),
    "image": ("2024-11-05", mcpref.Image, lambda b: (b.data[:4], b.mime_type) == (PNG, "image/png")),
    "audio": ("2025-03-26", mcpref.Audio, lambda b: (b.data[:4], b.mime_type) == (WAV, "audio/wav")),
    "link": ("2025-06-18", mcpref.Link, lambda b: (b.uri, b.name) == ("mock://readme", "readme")),
    "embedded_text": ("2024-11-05", mcpref.Embedded, lambda b: "readme" in b.text and b.data is None),
    "embedded_blob": ("2024-11-05", mcpref.Embedded, lambda b: (b.data[:4], b.text) == (PNG, None)),
    "unknown": ("2024-11-05", mcpref.Unknown, lambda b: b.raw == {"type": "hologram", "depth": 3}),
}


@pytest.mark.parametrize(
    "way, shape", [(way, shape) for shape in SHAPES for way in WAYS if way.revision >= SHAPES[shape][0]], ids=str
)
def test_content(connect, shape):
    _, kind, is_right = SHAPES[shape]
    result = connect().call_tool("show", {"kind": "text" if shape == "unknown" else shape})
    assert type(result.content[0]) is kind and is_right(result.content[0])
    assert result.parts == ([] if shape == "text" else result.content[:1])


@over()
def test_mixed_content(way, connect):
    result = connect().call_tool("show")
    known = [kind if way.revision >= since else mcpref.Text for since, kind, _ in SHAPES.values()]
    assert [type(block) for block in result.content] == known[:-1]
    assert len(json.loads(result.to_json())["parts"]) == len(result.parts)


@over()
def test_structured_content(way, connect):
    result = connect().call_tool("add", {"a": 1, "b": 2.5})
    assert result.structured == ({"sum": 3.5} if way.revision >= "2025-06-18" else None)
    assert json.loads(result.to_json()) == {"sum": 3.5}


@over()
def test_unicode_and_headers(way, connect, mock):
    assert connect().call_tool("route", {"region": AWKWARD}).text == f"Routed to {AWKWARD}."
    mirrored = [request for request in mock.requests if "mcp-param-region" in request.headers]
    assert len(mirrored) == (way[:2] == ("streamable_http", MODERN))


@over()
def test_errors(connect, mock):
    client = connect()
    with pytest.raises(mcpref.InvalidArguments, match="text"):
        client.call_tool("echo", {"text": 5})
    assert calls(mock) == []
    with pytest.raises(mcpref.ToolError, match="out of ink") as failed:
        client.call_tool("fail", {"message": "out of ink"})
    assert failed.value.result.is_error
    with pytest.raises(mcpref.RemoteError, match="Unknown tool") as refused:
        client.call_tool("nothing")
    assert refused.value.code == -32602


@over()
def test_resources(way, connect):
    client = connect()
    assert [each.uri for each in client.list_resources()] == ["mock://readme", "mock://pixel", "mock://counter"]
    assert [each.uri_template for each in client.list_resource_templates()] == ["mock://colours/{colour}"]
    assert client.read_resource("mock://colours/red").text == "#ff0000"
    assert client.read_resource("mock://pixel").contents[0].data[:4] == PNG
    with pytest.raises(mcpref.RemoteError) as missing:
        client.read_resource("mock://nothing")
    assert (missing.value.code, missing.value.data) == (
        -32602 if way.revision == MODERN else -32002,
        {"uri": "mock://nothing"},
    )


@over()
def test_prompts_and_completion(connect):
    client = connect()
    hello, review, gallery = client.list_prompts()
    assert [(each.name, each.required) for each in review.arguments] == [("code", True), ("language", False)]
    assert client.get_prompt(review.name, {"code": "x"}).text == "Review this python code:\nx"
    assert client.get_prompt(hello.name).messages[0].role == "user"
    assert client.get_prompt(gallery.name).messages[1].content.data[:4] == PNG
    assert client.complete("language", "r", prompt="review").values == ["ruby", "rust"]
    assert client.complete("colour", "bl", template="mock://colours/{colour}").values == ["black", "blue"]


@over()
def test_progress(way, connect):
    seen = []
    connect().call_tool("work", {"seconds": 0}, on_progress=seen.append)
    assert [(each.progress, each.total) for each in seen] == [(1, 3), (2, 3), (3, 3)]
    assert seen[0].message == ("Step 1 of 3" if way.revision >= "2025-03-26" else None)


@over()
def test_cancellation(connect, mock):
    def interrupt(progress):
        raise KeyboardInterrupt

    client = connect()
    with pytest.raises(KeyboardInterrupt):
        client.call_tool("wait", on_progress=interrupt)
    assert mock.wait_for("tools/call", kind="cancelled")["params"]["name"] == "wait"
    assert client.call_tool("count").text == "1"


@over()
def test_logs(connect):
    client = connect(on_event=(events := Events()))
    client.set_log_level("alert")
    client.call_tool("log")
    assert [events.next("mcp.log").data["level"] for _ in range(2)] == ["alert", "emergency"]


@over()
def test_list_changes(connect):
    client = connect(on_event=(events := Events()))
    for name in ("tools", "resources", "prompts"):
        client.call_tool("toggle", {"list": name})
        assert events.next("mcp.list_changed").data == {"list": name}
        assert getattr(client, f"list_{name}")()[-1].name == "extra"


@over()
def test_subscriptions(connect):
    client = connect(on_event=(events := Events()))
    client.subscribe("mock://counter")
    client.call_tool("count")
    assert events.next("mcp.resource_updated").data == {"uri": "mock://counter"}
    client.unsubscribe("mock://counter")
    client.call_tool("count")
    client.call_tool("toggle")  # its event comes after any update
    assert events.next("mcp.resource_updated", "mcp.list_changed").kind == "mcp.list_changed"


@over("2025-06-18")
def test_form_elicitation(way, connect):
    answers = iter([{"name": "Ada", "shout": True}, {}])
    client = connect(on_elicit=lambda params: {"action": "accept", "content": next(answers)})
    assert client.call_tool("ask").text == "HELLO, ADA!"
    if way.revision >= "2025-11-25":
        assert client.call_tool("ask").text == "Hello, world!"


@over("2025-11-25")
def test_url_elicitation(connect):
    client = connect(on_elicit=lambda params: {"action": "decline" if params["url"].endswith("/terms") else "cancel"})
    assert client.call_tool("ask", {"kind": "url"}).text == "The user chose to decline."


@over()
def test_sampling(connect):
    def sample(params):
        return {"role": "assistant", "model": "none", "content": params["messages"][0]["content"]}

    assert connect(on_sample=sample).call_tool("ask", {"kind": "sampling"}).text == "The model said: Name a colour."


@over()
def test_roots(connect):
    client = connect(roots=["file:///one", "file:///two"])
    assert client.call_tool("ask", {"kind": "roots"}).text == "The roots are: file:///one, file:///two"
    with pytest.raises((mcpref.RemoteError, mcpref.ToolError), match="capability"):
        client.call_tool("ask", {"kind": "sampling"})  # there is no handler, so it was not advertised


@pytest.mark.parametrize("transport", ["stdio", "streamable_http", "sse"])
def test_one_target_serves_every_revision(transport):
    revisions = [way.revision for way in WAYS if way.transport == transport and way.reply == "json"]
    with serving(Way(transport, None)) as mock:
        for pinned in [None, *revisions]:
            with mcpref.connect(mock.target, protocol_version=pinned) as client:
                assert client.protocol_version == (pinned or revisions[-1])
                assert client.call_tool("echo", {"text": "hi"}).text == "hi"


def test_the_schemas_catch_what_is_wrong(spec_dir):
    tool = {"name": "a", "inputSchema": {"type": "object"}}
    assert official_schemas.problem("2024-11-05", "Tool", tool, closed=True) is None
    assert "title" in official_schemas.problem("2024-11-05", "Tool", {**tool, "title": "A"}, closed=True)
    with serving(Way("stdio", MODERN), "no-cache-hints") as mock, mcpref.connect(mock.target):
        assert "not a DiscoverResult" in next(official_schemas.problems(mock))
