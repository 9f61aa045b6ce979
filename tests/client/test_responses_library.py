"""A user's own tests may stand in for a server with the `responses` library, which replaces requests' adapter."""

import gzip
import json

import pytest
import responses

import mcpref

URL = "https://server.test/mcp"
RESULTS = {
    "initialize": {"protocolVersion": "2025-11-25", "capabilities": {"tools": {}}, "serverInfo": {"name": "s"}},
    "tools/list": {"tools": [{"name": "t", "inputSchema": {"type": "object"}}]},
    "tools/call": {"content": [{"type": "text", "text": "done"}]},
}
FORMS = {
    "json": lambda text: ({"Content-Type": "application/json", "Content-Length": str(len(text))}, text),
    "stream": lambda text: ({"Content-Type": "text/event-stream"}, f"data: {text}\n\n"),
    "gzip": lambda text: (
        {"Content-Type": "application/json", "Content-Encoding": "gzip"},
        gzip.compress(text.encode()),
    ),
}


@pytest.mark.parametrize("form", FORMS)
def test_a_whole_session(form):
    def answer(request):
        message = json.loads(request.body)
        if "id" not in message:
            return 202, {}, ""
        if message["method"] not in RESULTS:
            return 400, {}, "no session"
        headers, body = FORMS[form](
            json.dumps({"jsonrpc": "2.0", "id": message["id"], "result": RESULTS[message["method"]]})
        )
        return 200, {**headers, "Mcp-Session-Id": "s1", "Set-Cookie": "node=a"}, body

    with responses.RequestsMock() as server:
        server.add_callback("POST", URL, answer)
        server.delete(URL)
        with mcpref.connect(URL) as client:
            assert client.call_tool("t").text == "done"
        assert server.calls[-1].request.headers["Cookie"] == "node=a"
