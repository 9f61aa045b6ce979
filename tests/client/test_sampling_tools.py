"""Tools in sampling: what is declared, which requests reach `on_sample`, and which answers reach the server."""

import json
import random

import pytest

import mcpref
from mcpref.mock import Tool
from mcpref.protocol.sampling import request_fault
from tests.client.conftest import LEGACY, MODERN

OLD = "2025-06-18"
TOOLS = [{"name": "weather", "inputSchema": {"type": "object"}}]
TEXT = {"type": "text", "text": "Sunny."}
ERAS = pytest.mark.parametrize("revision", [LEGACY, MODERN])


def use(id):
    return {"type": "tool_use", "id": id, "name": "weather", "input": {}}


def result(id):
    return {"type": "tool_result", "toolUseId": id, "content": [TEXT]}


def user(content):
    return {"role": "user", "content": content}


def assistant(content):
    return {"role": "assistant", "content": content}


def request(*messages, **more):
    return {"messages": [user(TEXT), *messages], "maxTokens": 9, "tools": TOOLS, **more}


class Model:
    """An `on_sample` that answers with its `reply`."""

    def __init__(self, content=TEXT):
        self.asked, self.reply = [], {"content": content}

    def __call__(self, params):
        self.asked.append({name: value for name, value in params.items() if name != "_meta"})
        return {"model": "m", **self.reply}


@pytest.fixture
def relay(serve):
    """Starts a server whose tool sends its arguments as a sampling request, and returns the answer."""
    tool = Tool("relay", lambda call: json.dumps(call.ask("sampling/createMessage", call.arguments)))
    return lambda revision: serve(transport="streamable_http", revision=revision, tools=[tool])


def sample(client, params):
    return json.loads(client.call_tool("relay", params).text)


def declared(mock):
    params = mock.received[-1]["params"] if mock.received[-1].get("method") == "server/discover" else None
    if params:
        return params["_meta"]["io.modelcontextprotocol/clientCapabilities"]["sampling"]
    return mock.wait_for("initialize")["params"]["capabilities"]["sampling"]


def last_error_code(mock):
    return [message["error"]["code"] for message in mock.received if "error" in message][-1]


@pytest.mark.parametrize("revision, offered", [(OLD, {}), (LEGACY, {"tools": {}}), (MODERN, {"tools": {}})])
def test_it_is_declared_only_with_the_option_and_in_the_revisions_that_have_it(relay, revision, offered):
    for options, expected in [({"sampling_tools": True}, offered), ({}, {})]:
        mock = relay(revision)
        with mcpref.connect(mock.target, protocol_version=revision, on_sample=Model(), **options):
            assert declared(mock) == expected


@pytest.mark.parametrize("options", [{"sampling_tools": True}, {"sampling_tools": TOOLS, "on_sample": print}])
def test_the_option_is_a_bool_and_needs_a_handler(options):
    with pytest.raises(mcpref.ConfigError, match="sampling_tools"):
        mcpref.Client(["server"], **options)


@ERAS
def test_a_loop_with_parallel_tool_uses(relay, revision):
    model = Model([TEXT, use("a"), use("b")])
    first = request(toolChoice={"mode": "required"})
    second = request(assistant([TEXT, use("a"), use("b")]), user([result("b"), result("a")]), toolChoice={})
    with mcpref.connect(relay(revision).target, on_sample=model, sampling_tools=True) as client:
        assert sample(client, first) == {**assistant(model.reply["content"]), "model": "m", "stopReason": "toolUse"}
        model.reply = {"content": TEXT}
        assert sample(client, second) == {**assistant(TEXT), "model": "m"}
    assert model.asked == [first, second]


def test_a_hub_passes_the_option_on(relay):
    servers = [mcpref.ServerConfig("s", url=relay(MODERN).target)]
    with mcpref.Hub(servers, on_sample=Model(use("a")), sampling_tools=True) as hub:
        assert json.loads(hub.call("s_relay", request()).text)["content"] == use("a")


@ERAS
def test_inside_a_task(serve, revision):
    """The mock's task asks by elicitation, so hooks exchange the question and the answer on their way."""
    mock, answers = serve(transport="streamable_http", revision=revision, tasks=True), []

    def ask_the_model(ctx, message):
        for question in [message, *message.get("result", {}).get("inputRequests", {}).values()]:
            if question.get("method") == "elicitation/create":
                meta = question["params"].get("_meta", {})
                question.update(method="sampling/createMessage", params={**params, "_meta": meta})

    def answer_the_form(http):
        message = http.message
        for answer in [message.get("result", {}), *message.get("params", {}).get("inputResponses", {}).values()]:
            if "model" in answer:
                answers.append((answer["content"], answer["stopReason"]))
                answer.update(action="accept", content={"name": "Ada"})

    mock._hooks.add("outgoing", ask_the_model)
    mock._hooks.add("request", answer_the_form, "POST")
    with mcpref.connect(mock.target, on_elicit=print, on_sample=Model([use("a")]), sampling_tools=True) as client:
        params = request()
        assert client.call_tool("report", {"ask": True}).text == "Report for Ada ready."
        params = request(assistant(use("a")))
        with pytest.raises(mcpref.Error):
            client.call_tool("report", {"ask": True})
    assert answers == [([use("a")], "toolUse")]


INVALID_REQUESTS = [
    (request(assistant(use("a"))), "tool_result is missing"),
    (request(assistant([use("a"), use("b")]), user(result("a"))), "message 3 lacks the tool_result"),
    (request(assistant(use("a")), user(TEXT), user(result("a"))), "message 3 lacks the tool_result"),
    (request(assistant(use("a")), user([result("a"), TEXT])), "message 3 mixes"),
    (request(assistant(use("a")), user([result("a"), result("a")])), "too many"),
    (request(user(result("a")), tools=None), "too many"),
    (request(assistant([use("a"), use("a")]), user([result("a"), result("a")])), "same id"),
    (request(user(use("a")), user(result("a"))), "only the assistant"),
    (request(assistant(use("a")), assistant(result("a"))), "only the user"),
    (request(assistant(use([])), user(result("a"))), "without an id"),
    (request(assistant(use("a")), user(result({}))), "without a toolUseId"),
    (request(user("text")), "needs content"),
    (request(None), "needs the role"),
    (request(messages=None), "messages must"),
    (request(tools=[{"name": "weather"}]), "inputSchema"),
    (request(toolChoice={"mode": "any"}), "toolChoice must"),
    (request(tools=[], toolChoice={"mode": "required"}), "there are none"),
]


@ERAS
def test_an_invalid_request_is_refused_before_the_model_sees_it(relay, revision):
    mock, model = relay(revision), Model()
    with mcpref.connect(mock.target, on_sample=model, sampling_tools=True) as client:
        for params, fault in INVALID_REQUESTS:
            with pytest.raises(mcpref.ProtocolError if revision == MODERN else mcpref.ToolError, match=fault):
                sample(client, params)
            assert revision == MODERN or last_error_code(mock) == -32602
    assert model.asked == []


INVALID_ANSWERS = [
    (request(toolChoice={"mode": "none"}), use("a"), "allows none"),
    (request(tools=None), use("a"), "allows none"),
    (request(toolChoice={"mode": "required"}), TEXT, "requires one"),
    (request(), [use("a"), use("a")], "same id"),
    (request(), {**use("a"), "input": "{}"}, "an object as its input"),
    (request(), result("a"), "only the user"),
    (request(), "Sunny.", "needs content"),
]


@ERAS
def test_an_answer_that_the_request_rules_out_is_not_sent(relay, revision, caplog):
    mock, model = relay(revision), Model()
    with mcpref.connect(mock.target, on_sample=model, sampling_tools=True) as client:
        for params, model.reply["content"], fault in INVALID_ANSWERS:
            caplog.clear()
            with pytest.raises(mcpref.InvalidArguments if revision == MODERN else mcpref.ToolError) as raised:
                sample(client, params)
            assert fault in (str(raised.value) if revision == MODERN else caplog.text)
            assert revision == MODERN or last_error_code(mock) == -32603
        model.reply = {"content": TEXT, "stopReason": "maxTokens"}
        assert sample(client, request(toolChoice={"mode": "required"}))["stopReason"] == "maxTokens"


def test_a_server_that_chooses_an_older_revision_gets_no_tools_and_no_arrays(relay, caplog):
    model, plain = Model([TEXT]), {"messages": [user(TEXT)], "maxTokens": 9}
    with mcpref.connect(relay(OLD).target, on_sample=model, sampling_tools=True) as client:
        assert sample(client, plain)["content"] == TEXT
        with pytest.raises(mcpref.ToolError, match="sampling with tools"):
            sample(client, request())
        model.reply = {"content": [TEXT, TEXT]}
        with pytest.raises(mcpref.ToolError):
            sample(client, plain)
    assert f"exactly one content block in {OLD}" in caplog.text


@ERAS
def test_without_the_option_tools_are_refused_and_nothing_else_is_checked(relay, revision):
    with mcpref.connect(relay(revision).target, on_sample=Model([TEXT])) as client:
        with pytest.raises(mcpref.Error, match="sampling with tools"):
            sample(client, request())
        assert sample(client, {"messages": [assistant(use("a"))], "maxTokens": 9})["content"] == [TEXT]


def test_any_json_in_any_place_gives_a_fault_or_none_and_never_an_exception():
    chance, junk = random.Random(1577), [None, 0, True, "", "a", [], [[]], {}, {"type": []}, use("a"), result("a")]

    def damaged(value):
        if chance.random() < 0.04:
            return chance.choice(junk)
        if isinstance(value, dict):
            return {name: damaged(item) for name, item in value.items()}
        return [damaged(item) for item in value] if isinstance(value, list) else value

    valid = request(assistant([use("a"), use("b")]), user([result("a"), result("b")]), toolChoice={"mode": "auto"})
    faults = {request_fault({name: damaged(item) for name, item in valid.items()}) for _ in range(1000)}
    assert None in faults and len(faults) > 10
