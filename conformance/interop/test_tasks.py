"""Both forms of tasks against real servers: from the client, through the hub and from the command line."""

import subprocess
import sys
from contextlib import contextmanager

import pytest

import mcpref
from conformance.interop import peers

# The work of a cancelled task must outlast the tests, or its end would crash the session of mcp 1.30.0.
LONG = {"seconds": 3600}
RESEARCH = "simulate-research-query"


def answering(**content):
    return lambda params: {"action": "accept", "content": content}


@contextmanager
def hub_over(peer, **answer):
    with peers.start(*peer) as target:
        where = {"url": target, "oauth": False} if isinstance(target, str) else {"command": target}
        with mcpref.Hub([mcpref.ServerConfig("s", **where)], strict=True, on_elicit=answering(**answer)) as hub:
            yield hub


@pytest.mark.parametrize("peer", peers.TASK_PEERS, ids="-".join)
def test_tasks_on_one_connection(peer):
    """The steps share a connection, because these servers are slow to start and mcp 1.30.0 bears only one session."""
    with hub_over(peer, name="Ada") as hub:
        client = hub.client("s")
        assert client.call_tool("report", {"seconds": 0.1}).text == "Report ready."
        assert client.call_tool("draft").text == hub.call("s_report").text == "Report ready."
        assert hub.call("s_interview").text == client.start_task("interview").result().text == "Report for Ada ready."
        start_and_take_up(client, "report")
        start_and_take_up(client, "draft")
        time_out_and_cancel(client)
        fail(client)
        ask_about_an_unknown_id(client)


def start_and_take_up(client, tool):
    task = client.start_task(tool)
    assert client.task(task.id).result().text == "Report ready."
    task.cancel()  # It is too late, which is no error.
    assert task.status() == "completed"


def time_out_and_cancel(client):
    task = client.start_task("report", LONG)
    with pytest.raises(mcpref.Timeout) as caught:
        task.result(timeout=0.2)
    assert (caught.value.task_id, task.status()) == (task.id, "working")
    task.cancel()
    with pytest.raises(mcpref.RemoteError, match="the task was cancelled"):
        task.result()


def fail(client):
    # mcp 1.30.0 fails the task itself, where FastMCP completes it with the tool's error.
    kind = mcpref.RemoteError if client.protocol_version == "2025-11-25" else mcpref.ToolError
    with pytest.raises(kind, match="failed on purpose") as caught:
        client.call_tool("fail")
    assert caught.value.task_id and caught.value.maybe_sent


def ask_about_an_unknown_id(client):
    task = client.task("unknown")
    for method in (task.status, task.result, task.cancel):
        with pytest.raises(mcpref.RemoteError) as caught:
            method()
        assert caught.value.task_id == "unknown"


def test_a_task_outlives_its_connection_on_fastmcp():
    def run(verb, *words, code=0):
        command = [sys.executable, "-m", "mcpref", verb, url, *words]
        done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True)
        assert done.returncode == code, done.stderr
        return done.stdout.strip()

    with peers.start("fastmcp-tasks", "streamable_http") as url:
        with mcpref.connect(url, on_elicit=answering(name="nobody")) as first:
            task_id = first.start_task("interview").id
        with mcpref.connect(url, on_elicit=answering(name="Ada")) as second:
            assert second.task(task_id).result().text == "Report for Ada ready."

        assert run("task", run("call", "report", "--detach")) == "Report ready."
        task_id = run("call", "report", "seconds=3600", "--detach")
        assert run("task", task_id, "--cancel") == "cancelled"
        run("task", task_id, code=1)


@pytest.mark.parametrize("transport", peers.TRANSPORTS["everything"])
def test_the_research_of_server_everything(transport):
    with hub_over(("everything", transport), interpretation="snake") as hub:
        # Each task takes four seconds, so they all run at once.
        client = hub.client("s")
        plain = client.submit(RESEARCH, {"topic": "tides"})
        asking = hub.submit(f"s_{RESEARCH}", {"topic": "python", "ambiguous": True})
        started, cancelled = (client.start_task(RESEARCH, {"topic": topic}) for topic in ("bees", "ants"))
        cancelled.cancel()
        assert cancelled.status() == "cancelled"
        assert "bees" in started.result().text and "tides" in plain.result().text
        assert "snake" in asking.result().text
        ask_about_an_unknown_id(client)
