"""The exports and results, through the providers' own SDKs and two agent frameworks. No provider is called."""

import base64
import json
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest

from conformance.interop import toolchain
from mcpref.mock import MockServer, Tool

PACKAGES = ["openai==3.76.1", "anthropic==2.25.0", "google-genai==3.12.0", "pydantic-ai-slim==2.82.0"]
PACKAGES += ["langchain==1.7.1", "langchain-openai==1.8.11", "jsonschema==4.25.1"]
HERE = Path(__file__).resolve().parent

PNG = base64.b64encode(b"\x89PNG\r\n\x1a\n" + bytes(92)).decode()
DRAWN = {"content": [{"type": "text", "text": "drawn"}, {"type": "image", "data": PNG, "mimeType": "image/png"}]}
AS_TEXT = "drawn\n[image: image/png, 100 bytes]"
SIZE = {"type": "number", "minimum": 0, "exclusiveMinimum": True}
AWKWARD = {
    "$schema": "http://json-schema.org/draft-07/schema#",
    "type": "object",
    "properties": {
        "$filter": {"type": "string"},
        "size": SIZE,
        "point": {"type": "array", "items": [{"$ref": "#/properties/size"}] * 2},
        "tags": {"type": "array"},
    },
    "required": ["$filter"],
}
BOX = {"type": "object", "properties": {"side": SIZE}, "required": ["side"]}
PLAIN = {"properties": {"box": {"$ref": "#/$defs/Box", "title": "A"}}, "required": ["box"], "$defs": {"Box": BOX}}
TOOLS = [
    Tool("draw.it", lambda call: DRAWN, description="Draws.", inputSchema=AWKWARD),
    Tool("plain", description="Fits strict mode.", inputSchema=PLAIN),
    Tool("redraw", _meta={"ui": {"visibility": ["app"]}}),
]


def values_in(body):
    """Every JSON value in `body`, at any depth."""
    yield body
    if isinstance(body, (dict, list)):
        for each in body.values() if isinstance(body, dict) else body:
            yield from values_in(each)


def reply_to(path, body, is_first):
    """A model that calls the first tool, by the names that the request gave it."""
    objects = [each for each in values_in(body["tools"]) if isinstance(each, dict)]
    name = next(each["name"] for each in objects if "name" in each)
    arguments = {next(each["required"][0] for each in objects if "required" in each): "red", "point": [1, 2]}
    function = {"name": name, "arguments": json.dumps(arguments)}
    if path.endswith("/responses"):
        return {"output": [{"type": "function_call", "call_id": "c1", **function}]}
    if path.endswith("/messages"):
        return {"content": [{"type": "tool_use", "id": "c1", "name": name, "input": arguments}]}
    if path.endswith(":generateContent"):
        parts = [{"functionCall": {"name": name, "args": arguments}}]
        return {"candidates": [{"content": {"role": "model", "parts": parts}}]}
    said = (
        {"tool_calls": [{"id": "c1", "type": "function", "function": function}]} if is_first else {"content": "Done."}
    )
    choice = {"index": 0, "finish_reason": "stop", "message": {"role": "assistant", **said}}
    return {"id": "r", "object": "chat.completion", "created": 1, "model": "m", "choices": [choice]}


def converse(client):
    """What the client printed, and every value in the request with which it answered the model's call."""
    bodies = []

    class Provider(BaseHTTPRequestHandler):
        def do_POST(self):
            bodies.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(200)
            self.send_header("Content-Type", "application/json")
            self.end_headers()
            self.wfile.write(json.dumps(reply_to(self.path, bodies[-1], len(bodies) == 1)).encode())

    command = [toolchain.environment("models", PACKAGES), HERE / "model_clients.py", client]
    with (
        HTTPServer(("127.0.0.1", 0), Provider) as provider,
        MockServer(transport="streamable_http", tools=TOOLS) as mcp,
    ):
        threading.Thread(target=provider.serve_forever, daemon=True).start()
        try:
            # With nothing else in its environment, an SDK finds no key, proxy or tracing service.
            env = {"PYTHONPATH": str(HERE.parents[1])}
            command += [f"http://127.0.0.1:{provider.server_port}", mcp.target]
            done = subprocess.run(command, env=env, capture_output=True, text=True, timeout=120)
        finally:
            provider.shutdown()
    assert done.returncode == 0, done.stderr
    [call] = [message["params"] for message in mcp.received if message.get("method") == "tools/call"]
    assert (call["name"], call["arguments"]) == ("draw.it", {"$filter": "red", "point": [1, 2]})
    assert len(bodies) == 2 and "redraw" not in json.dumps(bodies)
    return json.loads(done.stdout), list(values_in(bodies[1]))


@pytest.mark.parametrize(
    ("client", "image"),
    [
        ("openai_chat", AS_TEXT),
        ("openai_responses", f"data:image/png;base64,{PNG}"),
        ("anthropic_messages", PNG),
        ("gemini", AS_TEXT),
    ],
    ids=["chat", "responses", "anthropic", "gemini"],
)
def test_an_sdk_sends_the_tools_and_the_result_unchanged(client, image):
    (offered, answer), sent = converse(client)
    assert len(offered) == 2 and all(each in sent for each in [*offered, answer, image])


@pytest.mark.parametrize("framework", ["langchain", "pydantic_ai"])
def test_a_recipe_of_the_documentation(framework):
    output, sent = converse(framework)
    assert output == "Done." and AS_TEXT in sent
