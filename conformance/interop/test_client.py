"""The client against every real server, from Python, with no hint about transport or revision."""

import contextlib
import gzip
import json
import logging
import queue
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from urllib.parse import urlsplit

import pytest

import mcpref
from conformance.interop import peers
from mcpref.wire.revisions import REVISIONS

NEWEST = {
    "everything": "2025-11-25",
    "filesystem": "2025-11-25",
    "python-2.4.1": "2026-07-28",
    "python-1.30.0": "2025-11-25",
    "python-1.2.0": "2024-11-05",
}
RECENT_SDKS = ("python-2.4.1", "python-1.30.0")
SDKS = (*RECENT_SDKS, "python-1.2.0")
PNG = b"\x89PNG\r\n\x1a\n"
SAMPLE = {"role": "assistant", "content": {"type": "text", "text": "a model's words"}, "model": "scripted"}


def against(*servers, transports=peers.ALL_THREE):
    """Run a test once for each transport of each of these servers."""
    chosen = [peer for peer in peers.PEERS if peer[0] in servers and peer[1] in transports]
    return pytest.mark.parametrize("peer", chosen, ids="-".join)


@pytest.fixture
def target(peer):
    with peers.start(*peer) as target:
        yield target


@pytest.fixture(autouse=True)
def no_warnings(caplog):
    """These servers are what the protocol is in practice, so the client should have no complaint about them."""
    yield
    assert not [record.getMessage() for record in caplog.get_records("call") if record.levelno >= logging.WARNING]


class Events(queue.SimpleQueue):
    def next(self, kind, **data):
        """Skip to the next event of this kind that has this data."""
        while True:
            event = self.get(timeout=30)
            if event.kind == kind and all(event.data.get(key) == value for key, value in data.items()):
                return event


def echo(client, peer, text):
    if peer[0] == "everything":
        return client.call_tool("echo", {"message": text}).text.removeprefix("Echo: ")
    return client.call_tool("echo", {"text": text}).text


@against(*NEWEST)
def test_it_finds_the_transport_and_the_newest_revision(peer, target):
    server, transport = peer
    with mcpref.connect(target) as client:
        assert client.transport == transport
        assert client.protocol_version == min(NEWEST[server], "2025-11-25" if transport == "sse" else REVISIONS[-1])
        assert {"everything": "everything", "filesystem": "filesystem"}.get(server, "sdk-peer") in client.server.name
        assert "tools" in client.capabilities
        assert client.ping() > 0
        with pytest.raises(mcpref.RemoteError):
            client.request("resources/read", {"uri": "peer://absent"})
        assert len(client.list_tools()) > 5


@against("everything", *RECENT_SDKS)
def test_each_older_revision_can_be_asked_for(peer, target):
    for revision in (revision for revision in REVISIONS if revision <= "2025-11-25"):
        with mcpref.connect(target, protocol_version=revision) as client:
            assert (client.protocol_version, echo(client, peer, "hi")) == (revision, "hi")


@against("everything", *SDKS)
def test_awkward_text_large_text_and_many_threads(peer, target):
    texts = ['é 😀 "\\ \u2028 \x85 \r\n data: x', "x" * 1_000_000, *(f"call {number}" for number in range(50))]
    with mcpref.connect(target) as client, ThreadPoolExecutor(8) as pool:
        assert list(pool.map(lambda text: echo(client, peer, text), texts)) == texts


@against("everything", *SDKS, transports=("streamable_http", "sse"))
def test_a_restarted_server_is_found_again(peer):
    with contextlib.ExitStack() as server:
        url = server.enter_context(peers.start(*peer))
        with mcpref.connect(url) as client:
            assert echo(client, peer, "before") == "before"
            server.close()
            with peers.start(*peer, port=urlsplit(url).port):
                assert echo(client, peer, "after") == "after"


@against(*SDKS)
def test_sdk_tools_resources_and_prompts(peer, target):
    with mcpref.connect(target) as client:
        tools = {tool.name: tool for tool in client.list_tools()}
        assert tools["add"].description == "Add two integers."
        assert client.call_tool("add", {"a": 2, "b": 3}).text == "5"
        with pytest.raises(mcpref.InvalidArguments, match="b: .*integer"):
            client.call_tool("add", {"a": 2, "b": "three"})
        with pytest.raises(mcpref.ToolError, match="fail") as caught:
            client.call_tool("fail")
        assert caught.value.result.is_error
        [image] = client.call_tool("picture").content
        assert (image.kind, image.mime_type, image.data) == ("image", "image/png", PNG)

        assert {resource.uri for resource in client.list_resources()} == {"peer://text", "peer://blob"}
        assert client.read_resource("peer://text").text == "some text"
        assert client.read_resource("peer://blob").contents[0].data == PNG
        assert client.read_resource("peer://greeting/Ada").text == "Hello, Ada"
        # 1.2 serves its templates, but has no method that lists them.
        templates = [] if peer[0] == "python-1.2.0" else ["peer://greeting/{name}"]
        assert [template.uri_template for template in client.list_resource_templates()] == templates

        [prompt] = client.list_prompts()
        assert [(argument.name, argument.required) for argument in prompt.arguments] == [("language", True)]
        assert client.get_prompt("review", {"language": "C"}).text == "Review this C code."


@against(*SDKS)
def test_sdk_progress_logs_and_list_changes(peer, target):
    events, steps = Events(), []
    with mcpref.connect(target, on_event=events.put) as client:
        assert client.call_tool("count", {"to": 3}, on_progress=steps.append).text == "counted to 3"
        assert [(step.progress, step.total) for step in steps] == [(1, 3), (2, 3), (3, 3)]

        if client.protocol_version == "2026-07-28":  # before it, these servers log unasked and have no setLevel
            client.set_log_level("error")
        client.call_tool("log", {"text": "a message"})
        assert events.next("mcp.log", data="a message").data["level"] == "error"

        client.call_tool("grow", {"name": "again"})
        events.next("mcp.list_changed", list="tools")
        assert client.call_tool("again", {"text": "hi"}).text == "hi"


@against(*RECENT_SDKS)
def test_sdk_structure_completion_and_input(peer, target, tmp_path):
    def elicit(params):
        assert params["message"] == "Who are you?"
        return {"action": "accept", "content": {"name": "Ada"}}

    with mcpref.connect(target, on_elicit=elicit, on_sample=lambda params: SAMPLE, roots=[tmp_path]) as client:
        assert client.call_tool("person", {"name": "Ada"}).structured == {"name": "Ada", "age": 30}
        assert client.complete("language", "p", prompt="review").values == ["perl", "python"]
        assert client.call_tool("elicit").text == "Ada is 30"
        assert client.call_tool("sample").text == "a model's words"
        assert client.call_tool("roots").text == tmp_path.resolve().as_uri()


@against(*RECENT_SDKS)
def test_sdk_cancellation_stops_the_tool(peer, target):
    def give_up(progress):
        raise InterruptedError

    with mcpref.connect(target) as client:
        with pytest.raises(InterruptedError):
            client.call_tool("sleep", {"seconds": 600}, on_progress=give_up)
        assert client.call_tool("wait_until_awake").text == "awake"


@against("python-2.4.1", transports=("stdio", "streamable_http"))
def test_sdk_subscriptions(peer, target):
    events = Events()
    with mcpref.connect(target, on_event=events.put) as client:
        client.subscribe("peer://text")
        client.subscribe("peer://blob")
        client.unsubscribe("peer://text")
        client.call_tool("touch", {"uri": "peer://text"})
        client.call_tool("touch", {"uri": "peer://blob"})
        assert events.next("mcp.resource_updated").data["uri"] == "peer://blob"


@against("everything")
def test_everything_content(peer, target):
    with mcpref.connect(target) as client:
        assert client.server.title and client.instructions
        result = client.call_tool("get-tiny-image")
        assert [block.kind for block in result.content] == ["text", "image", "text"]
        assert result.parts[0].data.startswith(PNG)

        [text] = client.call_tool("get-annotated-message", {"messageType": "error"}).content
        assert text.annotations == {"priority": 1, "audience": ["user", "assistant"]}

        links = client.call_tool("get-resource-links", {"count": 2}).parts
        assert [client.read_resource(link.uri).contents[0].uri for link in links] == [link.uri for link in links]
        assert [link.kind for link in links] == ["link", "link"]

        [text] = client.call_tool("get-resource-reference", {"resourceType": "Text", "resourceId": 7}).parts
        [blob] = client.call_tool("get-resource-reference", {"resourceType": "Blob", "resourceId": 8}).parts
        assert text.text.startswith("Resource 7") and blob.data.startswith(b"Resource 8")

        weather = client.call_tool("get-structured-content", {"location": "Chicago"})
        assert weather.structured == json.loads(weather.text) == json.loads(weather.to_json())

        with pytest.raises(mcpref.InvalidArguments, match="a: .*number"):
            client.call_tool("get-sum", {"a": "one", "b": 2})
        with pytest.raises(mcpref.ToolError, match="validation"):
            client.call_tool("get-sum", {"a": "one", "b": 2}, validate="none")


@against("everything")
def test_everything_resources_prompts_and_completion(peer, target):
    with mcpref.connect(target) as client:
        resources = client.list_resources()
        assert resources and all(client.read_resource(resource.uri).text for resource in resources)
        template = client.list_resource_templates()[0].uri_template
        assert client.complete("resourceId", "3", template=template).values == ["3"]

        assert "args-prompt" in [prompt.name for prompt in client.list_prompts()]
        assert "Oslo" in client.get_prompt("args-prompt", {"city": "Oslo"}).text
        prompt = client.get_prompt("resource-prompt", {"resourceType": "Text", "resourceId": "1"})
        assert [message.content.kind for message in prompt.messages] == ["text", "embedded"]

        assert client.complete("department", "Eng", prompt="completable-prompt").values == ["Engineering"]
        names = client.complete("name", prompt="completable-prompt", context={"department": "Engineering"})
        assert names.values and not client.complete("name", prompt="completable-prompt").values


@against("everything")
def test_everything_notifications(peer, target):
    events, steps = Events(), []
    with mcpref.connect(target, on_event=events.put) as client:
        client.call_tool("trigger-long-running-operation", {"duration": 0.2, "steps": 2}, on_progress=steps.append)
        assert [(step.progress, step.total) for step in steps] == [(1, 2), (2, 2)]

        # Without `data` this tool would download something.
        [link] = client.call_tool("gzip-file-as-resource", {"name": "hi.gz", "data": "data:text/plain,hi"}).content
        events.next("mcp.list_changed", list="resources")
        assert gzip.decompress(client.read_resource(link.uri).contents[0].data) == b"hi"

        client.set_log_level("error")
        client.subscribe("demo://resource/dynamic/text/1")  # each subscription is logged, at the level info
        client.set_log_level("info")
        client.subscribe(link.uri)
        assert link.uri in events.next("mcp.log").data["data"]

        client.unsubscribe("demo://resource/dynamic/text/1")
        client.call_tool("toggle-subscriber-updates")
        assert events.next("mcp.resource_updated").data["uri"] == link.uri


@against("everything")
def test_everything_input(peer, target, tmp_path):
    asked = []

    def elicit(params):
        asked.append(params)
        return {"action": "accept", "content": {"name": "Ada"}}

    with mcpref.connect(target) as client:  # it offers a tool only to a client that has the capability
        assert "trigger-sampling-request" not in [tool.name for tool in client.list_tools()]
    with mcpref.connect(target, on_elicit=elicit, on_sample=lambda params: SAMPLE, roots=[tmp_path]) as client:
        assert "a model's words" in client.call_tool("trigger-sampling-request", {"prompt": "hi"}).text
        assert tmp_path.resolve().as_uri() in client.call_tool("get-roots-list").text

        answer = json.loads(client.call_tool("trigger-elicitation-request").text.partition("Raw result:")[2])
        fields = asked[-1]["requestedSchema"]["properties"]
        defaults = {name: field["default"] for name, field in fields.items() if "default" in field}
        assert defaults and answer["content"] == {**defaults, "name": "Ada"}

        url = {"url": "https://example.test/sign-in"}  # shown, never opened
        assert "completed" in client.call_tool("trigger-url-elicitation", url).text
        assert (asked[-1]["mode"], asked[-1]["url"]) == ("url", url["url"])

        asked.clear()  # now it asks by the error -32042 first, and expects the call again
        assert "completed" in client.call_tool("trigger-url-elicitation", {**url, "errorPath": True}).text
        assert [params["mode"] for params in asked] == ["url", "url"]


@against("everything")
def test_everything_outlives_a_timeout(peer, target):
    with mcpref.connect(target) as client:
        client.list_tools()
        with pytest.raises(mcpref.Timeout):
            client.call_tool("trigger-long-running-operation", {"duration": 600, "steps": 1}, timeout=0.5)
        assert echo(client, peer, "still here") == "still here"


@against("everything", transports=("stdio",))
def test_a_child_gets_its_env_and_not_ours(peer, target, monkeypatch):
    monkeypatch.setenv("OURS", "1")
    with mcpref.connect(target, env={"GIVEN": "2"}) as client:
        seen = json.loads(client.call_tool("get-env").text)
    assert seen["GIVEN"] == "2" and "OURS" not in seen


@against("filesystem")
def test_filesystem(peer, target, tmp_path):
    folder = Path(target[-1])
    (folder / "picture.png").write_bytes(PNG)
    (folder / "sound.wav").write_bytes(b"RIFF")
    with mcpref.connect(target) as client:
        hints = {tool.name: tool.annotations["readOnlyHint"] for tool in client.list_tools()}
        assert (hints["read_text_file"], hints["write_file"]) == (True, False)
        assert client.list_resources() == client.list_prompts() == []

        client.call_tool("write_file", {"path": str(folder / "new.txt"), "content": "é\n" * 500_000})
        assert (folder / "new.txt").read_text("utf-8") == "é\n" * 500_000
        read = client.call_tool("read_text_file", {"path": str(folder / "new.txt")})
        assert read.text == read.structured["content"] == "é\n" * 500_000

        [image] = client.call_tool("read_media_file", {"path": str(folder / "picture.png")}).content
        [audio] = client.call_tool("read_media_file", {"path": str(folder / "sound.wav")}).content
        assert (image.kind, image.data, audio.kind, audio.data) == ("image", PNG, "audio", b"RIFF")

        with pytest.raises(mcpref.ToolError, match="outside allowed directories"):
            client.call_tool("list_directory", {"path": str(tmp_path)})
