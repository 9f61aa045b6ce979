import pytest

import mcpref
from mcpref import load_mcp_tools_http, load_mcp_tools_stdio
from mcpref.mock import Tool
from tests.hub.support import names, requests


def test_stdio_starts_a_process_for_each_call(serve, tmp_path):
    mock = serve(transport="stdio")
    found = load_mcp_tools_stdio(mock.target[0], mock.target[1:], env={"A": "1"}, cwd=tmp_path)
    tools = {tool.name: tool for tool in found.tools}
    assert (found.server.name, names(found.tool_infos)) == ("mock", list(tools))
    assert next(info for info in found.tool_infos if info.name == "add").icons[0].src
    assert [tools["count"]().text, tools["count"]().text, len(mock.pids)] == ["1", "1", 3]
    with pytest.raises(mcpref.ToolError):
        tools["fail"]()
    with pytest.raises(mcpref.InvalidArguments):
        tools["add"]({"a": "one"})


@pytest.mark.parametrize(
    ("served", "options"),
    [("sse", {}), ("sse", {"transport": "auto"}), ("streamable_http", {"transport": "streamable_http"})],
)
def test_http_keeps_its_transport_and_headers(serve, served, options):
    mock = serve(transport=served, tools=[Tool("t"), Tool("bad", inputSchema={"required": 1})])
    (tool,) = load_mcp_tools_http(mock.target, headers={"X-Team": "a"}, **options).tools
    before = len(mock.requests)
    assert tool({"a": 1}, identity=mcpref.Identity("t", "u", "s")).text == '{"a": 1}'
    assert mock.requests[before].method == ("GET" if served == "sse" else "POST")
    assert {request.headers["x-team"] for request in mock.requests} == {"a"}
    assert requests(mock)[0]["_meta"]["tenant"] == "t"


def test_failures(serve):
    mute = serve(transport="stdio", faults=["mute"]).target
    with pytest.raises(mcpref.Timeout):
        load_mcp_tools_stdio(mute[0], mute[1:], timeout=0.3)
    with pytest.raises(mcpref.ConfigError, match="must be a list"):
        load_mcp_tools_stdio("python", "server.py")
    with pytest.raises(mcpref.ConfigError, match="transport"):
        load_mcp_tools_http(serve().target, transport="websocket")
