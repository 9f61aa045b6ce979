"""A mock that replays real recordings, as an application under test meets it."""

import json
import queue
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest

import mcpref
from mcpref.mock import MockServer

LEGACY, MODERN = "2025-11-25", "2026-07-28"
HTTP = "streamable_http"
ROOT = Path(__file__).parents[2]
MCPREF = [sys.executable, "-m", "mcpref"]
ENV = {"PYTHONPATH": str(ROOT)}


def answering(name):
    return lambda params: {"action": "accept", "content": {"name": name}}


def application(target, **options):
    """Uses every feature, and returns all that it saw."""
    progress, events = [], queue.Queue()
    with mcpref.connect(target, on_elicit=answering("Ann"), on_event=events.put, **options) as client:
        seen = [client.protocol_version, client.server.name, [tool.name for tool in client.list_tools()]]
        client.set_log_level("alert")
        client.subscribe("mock://counter")
        seen.append(client.call_tool("work", {"seconds": 0}, on_progress=progress.append).text)
        seen += [client.call_tool(name).text for name in ("log", "count", "count", "ask")]
        seen.append(client.call_tool("report", {"ask": True, "poll_ms": 0}).text)
        seen += [client.read_resource("mock://counter").text, client.get_prompt("hello").raw["messages"]]
        with pytest.raises(mcpref.RemoteError) as refused:
            client.read_resource("mock://nothing")
        heard = []
        while len(heard) < 4:
            event = events.get(timeout=10)
            if event.kind in ("mcp.log", "mcp.resource_updated"):
                heard.append(event.kind)
    return [*seen, refused.value.code, [each.progress for each in progress], sorted(heard)]


@contextmanager
def serving(*words):
    with subprocess.Popen([*MCPREF, *map(str, words)], stdout=subprocess.PIPE, text=True, cwd=ROOT) as process:
        try:
            yield process.stdout.readline().strip()
        finally:
            process.terminate()


def record(source, transport, revision, path):
    with MockServer(transport=transport, revision=revision, tasks=True, page_size=4) as mock:
        if source == "client":
            with mcpref.Recorder(path) as recorder:
                return application(mock.target, trace=recorder)
        words = ["mock", "--revision", revision, "--tasks", "--record", path]
        if transport == "stdio":
            words = words if source == "mock" else ["tap", "--record", path, "--", *mock.target]
            return application([*MCPREF, *words], env=ENV)
        words = [*words, "--transport", transport] if source == "mock" else ["tap", mock.target, "--record", path]
        with serving(*words) as url:
            return application(url)


@pytest.mark.parametrize("source", ["client", "tap", "mock"])
@pytest.mark.parametrize(
    "transport, revision", [("stdio", LEGACY), ("stdio", MODERN), (HTTP, LEGACY), (HTTP, MODERN), ("sse", LEGACY)]
)
def test_any_recording_replays_on_another_transport(source, transport, revision, tmp_path):
    path = tmp_path / "recorded.jsonl"
    live = record(source, transport, revision, str(path))
    assert {revision, "Hello, Ann!", "Report for Ann ready."} <= {each for each in live if isinstance(each, str)}
    others = ["stdio", HTTP, "sse"] if revision == LEGACY else ["stdio", HTTP]
    others.remove(transport)
    for other in others if source == "client" else others[:1]:
        with MockServer(transport=other, replay=path) as mock:
            assert application(mock.target) == live, other


@contextmanager
def recording(path, revision=None, **options):
    with MockServer(transport=HTTP, revision=revision) as mock, mcpref.Recorder(path, append=True) as recorder:
        client = mcpref.connect(mock.target, trace=recorder, name="notes", **options)
        with client:
            yield client


@contextmanager
def replaying(path, transport=HTTP, revision=None, **options):
    mock = MockServer(transport=transport, revision=revision, replay=path)
    with mock, mcpref.connect(mock.target, **options) as client:
        yield client


@pytest.mark.parametrize("revision", [LEGACY, MODERN])
def test_the_result_follows_the_answer_to_a_question(revision, tmp_path):
    path = tmp_path / "asked.jsonl"
    for name in ("Ann", "Bob"):
        with recording(path, revision, on_elicit=answering(name)) as client:
            client.call_tool("ask")
    with replaying(path, on_elicit=answering("Bob")) as client:
        assert [client.call_tool("ask").text for _ in range(3)] == ["Hello, Bob!"] * 3
    with replaying(path, on_elicit=answering("Annie")) as client, pytest.raises(mcpref.RemoteError, match='"Ann"'):
        client.call_tool("ask")
    other = LEGACY if revision == MODERN else MODERN
    with replaying(path, revision=other) as client, pytest.raises(mcpref.RemoteError, match=f"a client of {revision}"):
        client.call_tool("ask")


@pytest.mark.parametrize("revision", [LEGACY, MODERN])
def test_a_call_that_the_client_gave_up_stays_open(revision, tmp_path):
    path, progress = tmp_path / "slow.jsonl", []
    with recording(path, revision) as client:
        with pytest.raises(ZeroDivisionError):
            client.call_tool("wait", on_progress=lambda each: 1 / 0)
        client.ping()
    with replaying(path, "stdio") as client, pytest.raises(mcpref.Timeout):
        client.list_tools()
        client.call_tool("wait", timeout=0.3, on_progress=progress.append)
    assert [each.message for each in progress] == ["Waiting"]


@pytest.mark.parametrize(
    "recorded, options, spoken",
    [
        (None, {"transport": "sse"}, LEGACY),
        (None, {"protocol_version": "2024-11-05"}, "2024-11-05"),
        ("2025-06-18", {}, "2025-06-18"),
        (LEGACY, {"revision": MODERN}, MODERN),
    ],
)
def test_plain_results_serve_other_revisions(recorded, options, spoken, tmp_path, caplog):
    path = tmp_path / "one.jsonl"
    with recording(path, recorded) as client:
        client.call_tool("add", {"a": 1, "b": 2})
    with replaying(path, **options) as client:
        assert (client.protocol_version, client.server.name) == (spoken, "mock")
        result = client.call_tool("add", {"a": 1, "b": 2})
    assert json.loads(result.text) == {"sum": 3}
    assert ("resultType" in result.raw) == (spoken == MODERN)
    assert ("structuredContent" in result.raw) == (spoken >= "2025-06-18")
    assert not caplog.records  # The client had nothing to forgive.


def test_a_server_of_one_era_still_refuses_the_other(tmp_path):
    for recorded, wanted in [(LEGACY, MODERN), (MODERN, LEGACY)]:
        with recording(tmp_path / recorded, recorded):
            pass
        with pytest.raises(mcpref.Error, match="speak"), replaying(tmp_path / recorded, protocol_version=wanted):
            pass


def test_a_version_1_recording_of_two_servers():
    path = ROOT / "tests" / "teach" / "version-1.jsonl"
    with pytest.raises(ValueError, match="several servers; give one of 'old', 'web'"):
        MockServer(replay=path)
    with pytest.raises(ValueError, match="no server named 'new'"):
        MockServer(replay=path, replay_server="new")
    with mcpref.connect(MockServer(replay=path, replay_server="web").target) as client:
        assert client.call_tool("echo", {"text": "hi"}).text == '{"text": "hi"}'
    with serving("mock", "--replay", path, "--replay-server", "old", "--transport", "http", "--json") as line:
        url = json.loads(line)["url"]
        with mcpref.connect(url) as client:
            assert client.get_prompt("hello").raw["messages"][0]["content"]["text"] == "Say hello."


@pytest.mark.parametrize("revision", [LEGACY, MODERN])
def test_a_list_that_was_not_recorded_does_not_pass_for_an_empty_one(tmp_path, revision):
    path = tmp_path / "r.jsonl"
    with MockServer(transport=HTTP, revision=revision) as real, mcpref.Recorder(path) as recorder:
        mcpref.connect(real.target, trace=recorder).close()
    with MockServer(transport=HTTP, replay=path) as mock, mcpref.connect(mock.target) as client:
        for listing in (client.list_tools, client.list_prompts, client.list_resources, client.list_resource_templates):
            with pytest.raises(mcpref.RemoteError, match=r"The recording has no \S+/list request"):
                listing()
