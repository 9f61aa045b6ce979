import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

import mcpref
from mcpref.mock import Tool
from mcpref.mock.web import Response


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


def test_a_value_that_cannot_be_judged_is_left_to_the_server(serve_tools, caplog):
    mock = serve_tools(Tool("t", inputSchema={"type": "object", "$ref": "#"}))
    with mcpref.connect(mock.target) as client:
        assert client.call_tool("t", {"a": 1}).text == '{"a": 1}'
    assert "not checked against the inputSchema" in caplog.text


@pytest.mark.parametrize("callback", ["on_progress", "on_elicit"])
def test_an_error_from_a_callback_is_not_taken_for_the_calls_own(serve, callback):
    runs, lost = [], mcpref.TransportError("from another server", maybe_sent=True)

    def look(call):
        runs.append(call.progress(1))
        return call.ask("elicitation/create", {"message": "?", "requestedSchema": takes("string")})["action"]

    def fail(_):
        raise lost

    mock = serve(transport="streamable_http", tools=[Tool("look", look, annotations={"readOnlyHint": True})])
    with mcpref.connect(mock.target, on_elicit=fail) as client, pytest.raises(mcpref.TransportError) as caught:
        client.call_tool("look", on_progress=fail if callback == "on_progress" else None)
    assert (caught.value, str(lost), len(runs)) == (lost, "from another server", 1)


@pytest.mark.parametrize(
    ("method", "params"),
    [
        ("elicitation/create", {"mode": "telepathy", "message": "?"}),
        ("sampling/createMessage", {"messages": [], "maxTokens": 1, "tools": [{"name": "t", "inputSchema": {}}]}),
    ],
)
@pytest.mark.parametrize("revision", ["2025-11-25", "2026-07-28"])
def test_a_question_beyond_what_was_offered_does_not_reach_the_handler(serve, revision, method, params):
    asked = []
    mock = serve(
        transport="streamable_http",
        revision=revision,
        faults=["input-without-capability"],
        tools=[Tool("t", lambda call: call.ask(method, params))],
    )
    handlers = {"on_elicit": asked.append, "on_sample": asked.append}
    with mcpref.connect(mock.target, **handlers) as client, pytest.raises(mcpref.Error, match="not offer"):
        client.call_tool("t")
    assert asked == []


@pytest.mark.parametrize(
    "result, outcome",
    [
        ({"content": [], "isError": "True"}, mcpref.ToolError),
        ({"content": [], "is_error": 1}, mcpref.ToolError),
        ({"content": [], "error": "It broke"}, mcpref.ProtocolError),
        ({"content": [], "resultType": "input_required"}, mcpref.ProtocolError),
        ({"content": [{"type": "text", "text": "Started"}], "task": {"taskId": "1"}}, mcpref.ProtocolError),
    ],
)
def test_a_failure_in_an_odd_spelling_is_no_success(serve, result, outcome):
    def answer(request):
        if request.rpc_method == "tools/call":
            return Response.json(200, {"jsonrpc": "2.0", "id": request.message["id"], "result": result})

    mock = serve(transport="streamable_http", revision="2025-11-25", oauth=answer)
    with mcpref.connect(mock.target) as client, pytest.raises(outcome) as failure:
        client.call_tool("count")
    assert failure.value.maybe_sent


def test_a_listing_that_is_never_answered_holds_up_no_other_call(serve):
    asked = threading.Event()

    def hold_the_first(request):
        if request.rpc_method == "tools/list" and not asked.is_set():
            asked.set()
            request.gone.wait()

    mock = serve(transport="streamable_http", oauth=hold_the_first)
    with ThreadPoolExecutor(1) as pool, mcpref.connect(mock.target) as client:
        pool.submit(client.call_tool, "count", timeout=600)
        assert asked.wait(20)
        assert client.call_tool("count", timeout=4).text == "1"


def test_confirming_one_definition_confirms_no_other(serve_tools):
    mock = serve_tools(Tool("a", inputSchema=takes("string")), Tool("b", inputSchema=takes("string")))
    with mcpref.connect(mock.target) as client:
        for _ in range(2):
            with pytest.raises(mcpref.InvalidArguments):
                client.call_tool("a")
        mock.set_tools([Tool("b")])
        assert not client.call_tool("b").is_error
