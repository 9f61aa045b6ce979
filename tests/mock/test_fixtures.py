"""`--fixtures`: what it adds, that mcpref's client can use all of it, and that a mock without it gains nothing."""

import json

import pytest

import mcpref
from mcpref.mock import MockServer, Tool
from tests.mock.raw import (
    META,
    MODERN,
    event,
    exchange,
    headers_for,
    initialize,
    modern,
    open_session,
    pipes,
    post,
    request,
)
from tests.mock.test_tasks import ADA, EXTENSION, LEGACY, extended, poll, text_of

HTTP = "streamable_http"
YES = {"action": "accept", "content": {"confirm": True}}
DEFAULT_TOOLS = "echo add show fail work wait log ask count reset toggle fill route"
SUITE_TOOLS = (
    "greet slow_compute failing_job protocol_error_job confirm_delete multi_input test_tool_with_task "
    "json_schema_2020_12_tool test_custom_headers test_reconnection"
)


def fill_in(params):
    return ADA if "name" in params["requestedSchema"]["properties"] else YES


def listed(peer, method, field, label="name"):
    return " ".join(item[label] for item in peer.ask(modern(method))["result"][field])


@pytest.fixture
def peer():
    with pipes(MockServer(fixtures=True).target) as peer:
        yield peer


def test_without_the_option_nothing_more_is_listed_declared_or_served():
    capabilities = {
        "tools": {"listChanged": True},
        "resources": {"subscribe": True, "listChanged": True},
        "prompts": {"listChanged": True},
        "completions": {},
        "logging": {},
    }
    with pipes(MockServer(page_size=50).target) as peer:
        assert peer.ask(modern("server/discover"))["result"]["capabilities"] == capabilities
        assert peer.ask(initialize(LEGACY))["result"]["capabilities"] == capabilities
        assert listed(peer, "tools/list", "tools") == DEFAULT_TOOLS
        assert listed(peer, "resources/list", "resources", "uri") == "mock://readme mock://pixel mock://counter"
        assert listed(peer, "resources/templates/list", "resourceTemplates") == "colours"
        assert listed(peer, "prompts/list", "prompts") == "hello review gallery"
        assert peer.ask(modern("tools/call", name="slow_compute"))["error"]["code"] == -32602
        assert peer.ask(modern("skills/list"))["error"]["code"] == -32601
        assert text_of(peer.ask(modern("tools/call", name="test_simple_text"))["result"]) == "Some text."


def test_the_suite_finds_its_tools_on_the_first_page_and_the_unlisted_ones_still_answer(peer):
    assert listed(peer, "tools/list", "tools") == SUITE_TOOLS
    assert text_of(peer.ask(modern("tools/call", name="test_simple_text"))["result"]) == "Some text."
    assert peer.ask(modern("resources/read", uri="test://static-text"))["result"]["contents"][0]["text"]
    assert peer.ask(modern("prompts/get", name="test_simple_prompt"))["result"]["messages"]
    assert META + "tasks" in peer.ask(modern("server/discover"))["result"]["capabilities"]["extensions"]


@pytest.mark.parametrize(
    ("transport", "revision", "extensions"),
    [
        (HTTP, MODERN, EXTENSION["extensions"]),
        (HTTP, MODERN, {}),
        (HTTP, LEGACY, {}),
        ("sse", "2025-06-18", {}),
        ("stdio", MODERN, {}),
    ],
)
def test_the_client_can_use_every_tool(transport, revision, extensions):
    mock = MockServer(transport=transport, revision=revision, fixtures=True)
    with mock, mcpref.connect(mock.target, on_elicit=fill_in, extensions=extensions) as client:

        def call(tool, **arguments):
            return client.call_tool(tool, arguments, raise_on_error=False)

        assert call("greet", name="Ada").text == "Hello, Ada!"
        assert call("slow_compute", label="sums").text == "Finished sums."
        failure = call("failing_job")
        assert (failure.is_error, failure.text) == (True, "The job failed.")
        with pytest.raises(mcpref.Error, match="The job broke down"):
            call("protocol_error_job")
        assert call("confirm_delete", filename="a.txt").text == "Pretended to delete a.txt."
        assert call("multi_input").text == "Ada agreed."
        assert call("test_tool_with_task").text == "Hello, Ada!"
        assert call("json_schema_2020_12_tool", urgent=True, phone="1", address={}).text == "Contact by phone: 1"
        with pytest.raises(mcpref.InvalidArguments):
            call("json_schema_2020_12_tool", urgent=True, email="a@example.com")
        mirrored = {"text": " été", "number": 7, "flag": False}
        assert json.loads(call("test_custom_headers", **mirrored).text) == mirrored
        assert ("after closing" in call("test_reconnection").text) == (revision == LEGACY)


@pytest.mark.parametrize("revision", [LEGACY, MODERN])
def test_the_client_starts_answers_and_cancels_tasks(revision):
    mock = MockServer(transport=HTTP, revision=revision, fixtures=True)
    with mock, mcpref.connect(mock.target, on_elicit=fill_in) as client:
        assert client.start_task("multi_input", {}).result().text == "Ada agreed."
        assert client.start_task("test_tool_with_task", {}).result().text == "Hello, Ada!"
        task = client.start_task("slow_compute", {"seconds": 600})
        assert task.status() == "working"
        task.cancel()
        assert task.status() == "cancelled"


def test_a_task_waits_for_every_answer_and_keeps_the_first_to_each_question(peer):
    task_id = peer.ask(extended("tools/call", name="multi_input"))["result"]["taskId"]

    def update(**responses):
        return peer.ask(extended("tasks/update", taskId=task_id, inputResponses=responses))

    assert poll(peer, task_id)["inputRequests"].keys() == {"name", "confirm"}
    assert update(name=ADA, confirm={"action": "accept", "content": {"confirm": "yes"}})["error"]["code"] == -32602
    assert poll(peer, task_id)["inputRequests"].keys() == {"name", "confirm"}
    update(name=ADA)
    assert poll(peer, task_id)["inputRequests"].keys() == {"confirm"}
    update(name={"action": "decline"}, confirm={"action": "decline"})
    assert text_of(poll(peer, task_id)["result"]) == "Ada did not agree."


def test_a_question_can_come_before_the_task(peer):
    asking = peer.ask(extended("tools/call", name="test_tool_with_task"))["result"]
    assert (asking["resultType"], "taskId" in asking) == ("input_required", False)

    def retry(answer):
        responses, state = dict.fromkeys(asking["inputRequests"], answer), asking["requestState"]
        return peer.ask(
            extended("tools/call", name="test_tool_with_task", inputResponses=responses, requestState=state)
        )

    assert retry({"action": "accept"})["error"]["code"] == -32602
    assert text_of(poll(peer, retry(ADA)["result"]["taskId"])["result"]) == "Hello, Ada!"


def test_the_mock_applies_the_whole_of_its_rich_schema(peer):
    for arguments, named in [
        ({"phone": "1"}, "argument email"),
        ({"urgent": True, "email": "a"}, "argument phone"),
        ({"email": "a", "address": {"city": 1}}, "argument address"),
        ({"email": "a", "address": "here"}, "argument address"),
        ({"email": "a", "fax": "1"}, "argument fax"),
    ]:
        result = peer.ask(modern("tools/call", name="json_schema_2020_12_tool", arguments=arguments))["result"]
        assert result["isError"]
        assert named in text_of(result)


@pytest.mark.parametrize("reply", ["json", "sse"])
def test_an_answer_waits_for_the_client_to_resume_its_stream(reply):
    with MockServer(transport=HTTP, fixtures=True, reply=reply) as mock:
        session = open_session(mock.target, LEGACY)
        with exchange(mock.target, "POST", request("tools/call", name="test_reconnection"), session) as response:
            priming = event(response)
            assert (priming["data"], event(response), event(response)) == ("", {"retry": "100"}, {})
        with exchange(mock.target, "GET", None, {**session, "Last-Event-ID": priming["id"]}) as response:
            assert "after closing" in text_of(json.loads(event(response)["data"])["result"])
            assert event(response) == {}


def test_an_own_tool_replaces_the_fixture_of_its_name():
    with MockServer(transport=HTTP, fixtures=True, page_size=50, tools=[Tool("greet", lambda call: "Mine.")]) as mock:
        listing, call = modern("tools/list"), modern("tools/call", name="greet")
        names = [tool["name"] for tool in post(mock.target, listing, headers_for(listing))[1]["result"]["tools"]]
        assert (names.count("greet"), "slow_compute" in names, "echo" in names) == (1, True, False)
        assert text_of(post(mock.target, call, headers_for(call))[1]["result"]) == "Mine."


def test_a_fault_that_needs_the_fixtures_brings_them_but_not_to_a_running_mock():
    with MockServer(transport=HTTP, faults=["lists-skill-summaries"]) as mock:
        call = modern("tools/call", name="greet", arguments={"name": "Ada"})
        assert text_of(post(mock.target, call, headers_for(call))[1]["result"]) == "Hello, Ada!"
    with MockServer(transport=HTTP) as mock, pytest.raises(ValueError, match="fixtures=True"):
        mock.set_faults(["lists-skill-summaries"])


def test_a_replay_takes_no_fixtures(tmp_path):
    with mcpref.Recorder(tmp_path / "calls.jsonl") as recorder:
        mcpref.connect(MockServer().target, trace=recorder).close()
    with pytest.raises(ValueError, match="takes no fixtures"):
        MockServer(replay=tmp_path / "calls.jsonl", fixtures=True)
