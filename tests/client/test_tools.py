import pytest

import mcpref
from mcpref.mock import Tool


def takes(kind, **more):
    return {"type": "object", "properties": {"a": {"type": kind, **more}}, "required": ["a"]}


def calls(mock):
    return [message for message in mock.received if message.get("method") == "tools/call"]


@pytest.fixture
def serve_tools(serve):
    return lambda *tools: serve(transport="streamable_http", tools=tools)


def test_wrong_arguments_are_named_and_not_sent(mock):
    with mcpref.connect(mock.target, name="demo") as client:
        for arguments, cause in [
            ({"text": 1}, "text: the value is not of type 'string'"),
            ({}, "'text' is a required"),
            ([], "must be a mapping"),
        ]:
            with pytest.raises(mcpref.InvalidArguments, match=rf"^mcp\[demo\]: tools/call echo: .*{cause}"):
                client.call_tool("echo", arguments)
        assert not calls(mock)
        client.call_tool("echo", {"text": 1}, validate="none", raise_on_error=False)
    assert len(calls(mock)) == 1


def test_tools_are_listed_once_for_many_calls(serve_tools):
    mock = serve_tools(Tool("t"))
    with mcpref.connect(mock.target) as client:
        for _ in range(3):
            client.call_tool("t")
    assert [message["method"] for message in mock.received].count("tools/list") == 1


def test_a_stale_definition_fails_no_call(serve_tools):
    def tool(kind, value, **more):
        result = {"content": [], "structuredContent": {"a": value}}
        return Tool("t", lambda call: result, inputSchema=takes("string", **more), outputSchema=takes(kind))

    mock = serve_tools(Tool("t", inputSchema=takes("integer")))
    with mcpref.connect(mock.target) as client:
        client.call_tool("t", {"a": 1})
        for changed, value in [
            (tool("integer", 1), 1),
            (tool("string", "x"), "x"),
            (tool("string", "y", **{"x-mcp-header": "A"}), "y"),
        ]:
            mock.set_tools([changed])
            assert client.call_tool("t", {"a": "now a string"}).structured == {"a": value}


@pytest.mark.parametrize(
    ("result", "cause"), [({"structuredContent": {"a": "x"}}, "a: the value is not"), ({}, "no structured content")]
)
def test_a_result_is_checked_against_the_output_schema(result, cause, serve_tools):
    mock = serve_tools(Tool("t", lambda call: {"content": [], **result}, outputSchema=takes("integer")))
    with mcpref.connect(mock.target) as client:
        with pytest.raises(mcpref.ProtocolError, match=f"the tool ran.*{cause}"):
            client.call_tool("t")
        assert client.call_tool("t", validate="in").structured == result.get("structuredContent")


def test_a_remote_ref_is_refused_and_not_fetched(serve, serve_tools):
    other = serve(transport="streamable_http")
    mock = serve_tools(Tool("t", inputSchema={"type": "object", "$ref": other.target}))
    with mcpref.connect(mock.target) as client, pytest.raises(mcpref.SchemaError, match="nothing is ever fetched"):
        client.call_tool("t")
    assert not other.requests and not calls(mock)


def test_a_tool_with_a_bad_header_annotation_is_left_out(serve_tools, caplog):
    mock = serve_tools(Tool("good"), Tool("bad", inputSchema=takes("number", **{"x-mcp-header": "A"})))
    with mcpref.connect(mock.target) as client:
        assert [tool.name for tool in client.list_tools()] == ["good"]
        with pytest.raises(mcpref.SchemaError, match="x-mcp-header"):
            client.call_tool("bad", {"a": 1})
    assert caplog.text.count("leaving out the tool 'bad'") == 1


def test_the_two_kinds_of_error(mock):
    with mcpref.connect(mock.target) as client:
        with pytest.raises(mcpref.ToolError, match=r"no \\x1b\[2J luck") as failed:
            client.call_tool("fail", {"message": "no \x1b[2J luck"})
        assert failed.value.result.text == "no \x1b[2J luck"
        assert client.call_tool("fail", raise_on_error=False).is_error
        with pytest.raises(mcpref.RemoteError) as refused:
            client.call_tool("nothing")
        assert refused.value.code == -32602


@pytest.mark.parametrize("hint", ["readOnlyHint", "idempotentHint", "destructiveHint"])
@pytest.mark.parametrize("retry", [True, False])
def test_a_cut_off_call_is_sent_again_only_if_that_is_harmless(hint, retry, serve):
    mock = serve(transport="streamable_http", faults=["cut-off-reply"], tools=[Tool("t", annotations={hint: True})])
    with mcpref.connect(mock.target, retry=retry) as client:
        if retry and hint != "destructiveHint":
            client.call_tool("t")
            assert len(calls(mock)) == 2
        else:
            with pytest.raises(mcpref.TransportError, match="may have run") as caught:
                client.call_tool("t")
            assert caught.value.maybe_sent and len(calls(mock)) == 1
