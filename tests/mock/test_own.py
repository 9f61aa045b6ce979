"""A test's own tools, resources and prompts."""

import pytest

from mcpref.mock import MockServer, Prompt, Resource, Tool
from tests.mock.raw import event, exchange, headers_for, modern, open_session, post, request

HTTP = "streamable_http"


def text(words):
    return {"type": "text", "text": words}


def ask(mock, method, **params):
    message = modern(method, **params)
    reply = post(mock.target, message, headers_for(message))[1]
    envelope = ("resultType", "_meta", "ttlMs", "cacheScope")
    return reply.get("error") or {name: value for name, value in reply["result"].items() if name not in envelope}


def test_a_plain_dict_is_structured_content_and_a_result_stays_a_result():
    with MockServer(transport=HTTP, tools=[Tool("t", lambda call: call.arguments["value"])]) as mock:

        def returning(value):
            return ask(mock, "tools/call", name="t", arguments={"value": value})

        assert returning({"a": 1}) == {"content": [text('{"a": 1}')], "structuredContent": {"a": 1}}
        for plain in ({"title": "A", "content": "words"}, {"content": ["words"]}):
            assert returning(plain)["structuredContent"] == plain
        for result in ({}, {"isError": True}, {"structuredContent": {"a": 1}}, {"content": [text("a")], "extra": 1}):
            assert returning(result) == {"content": [], **result}
        assert returning(3)["isError"] and "text or a dict, not int" in returning(3)["content"][0]["text"]

        call = request("tools/call", name="t", arguments={"value": {"a": 1}})
        reply = post(mock.target, call, open_session(mock.target, "2025-03-26"))[1]
        assert reply["result"] == {"content": [text('{"a": 1}')]}


def test_own_resources():
    resources = [
        Resource("notes://a", "A note.", name="a", mimeType="text/plain"),
        Resource("notes://bytes", b"\xff"),
        Resource("notes://wrong", lambda call: 1),
        Resource("users://{name}", lambda call: {"Ann Lee": "admin"}.get(call.arguments["name"])),
        Resource("file:///{+path}.txt", lambda call: call.arguments["path"]),
    ]
    with MockServer(transport=HTTP, resources=resources) as mock:
        listed = ask(mock, "resources/list")["resources"]
        assert listed[0] == {"uri": "notes://a", "name": "a", "mimeType": "text/plain"}
        assert [each["name"] for each in listed] == ["a", "notes://bytes", "notes://wrong"]
        assert len(ask(mock, "resources/templates/list")["resourceTemplates"]) == 2
        for uri, body in {
            "notes://a": {"mimeType": "text/plain", "text": "A note."},
            "notes://bytes": {"blob": "/w=="},
            "users://Ann%20Lee": {"text": "admin"},
            "file:///a/b.txt": {"text": "a/b"},
        }.items():
            assert ask(mock, "resources/read", uri=uri) == {"contents": [{"uri": uri, **body}]}
        for uri in ("users://Bob", "users://a/b", "mock://readme"):
            assert ask(mock, "resources/read", uri=uri)["message"].startswith("Resource not found")
        assert "text or bytes, not int" in ask(mock, "resources/read", uri="notes://wrong")["message"]
        assert ask(mock, "prompts/list")["prompts"][0]["name"] == "hello"


def test_an_own_resource_may_ask_a_legacy_client():
    resource = Resource("x:roots", lambda call: str(len(call.ask("roots/list")["roots"])))
    opening = request("initialize", protocolVersion="2025-06-18", capabilities={"roots": {}}, clientInfo={})
    with MockServer(transport=HTTP, resources=[resource]) as mock:
        with exchange(mock.target, "POST", opening) as response:
            session = {"Mcp-Session-Id": response.headers["Mcp-Session-Id"]}
        with exchange(mock.target, "POST", request("resources/read", uri="x:roots"), session) as stream:
            assert "roots/list" in event(stream)["data"]
            post(mock.target, {"jsonrpc": "2.0", "id": "mock-1", "result": {"roots": []}}, session)
            assert '"text":"0"' in event(stream)["data"]


def test_own_prompts():
    def chat(call):
        return [call.arguments["topic"], text("b"), {"role": "assistant", "content": "c"}]

    prompts = [Prompt("fixed", "Hi."), Prompt("chat", chat, arguments=[{"name": "topic", "required": True}])]
    with MockServer(transport=HTTP, prompts=prompts) as mock:
        assert ask(mock, "prompts/list")["prompts"] == [prompt.listing for prompt in prompts]
        assert ask(mock, "prompts/get", name="fixed") == {"messages": [{"role": "user", "content": text("Hi.")}]}
        messages = ask(mock, "prompts/get", name="chat", arguments={"topic": "a"})["messages"]
        assert [each["role"] for each in messages] == ["user", "user", "assistant"]
        assert [each["content"] for each in messages] == [text("a"), text("b"), text("c")]
        assert "topic is missing" in ask(mock, "prompts/get", name="chat")["message"]


@pytest.mark.parametrize(
    "make, words",
    [
        (lambda: MockServer(resources=[]), "need an HTTP transport"),
        (lambda: MockServer(prompts=[]), "need an HTTP transport"),
        (lambda: Resource("x://a{?query}", ""), "must be written"),
        (lambda: Prompt("p", "", arguments=["topic"]), "each with a name"),
    ],
)
def test_what_cannot_work_is_refused_at_once(make, words):
    with pytest.raises(ValueError, match=words):
        make()
