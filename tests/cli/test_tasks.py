"""call of a tool that runs as a task, call --detach, and task."""

import json
from pathlib import Path

import pytest

import mcpref
from mcpref.mock import MockServer
from tests.cli.terminal import Terminal

LONG = "seconds=600"
READY = (0, "Report ready.\n", "")
RESUME = "the task was not cancelled: repeat this command to wait again, or add --cancel\n"


@pytest.fixture(params=["2025-11-25", "2026-07-28"])
def mock(request):
    with MockServer(transport="streamable_http", revision=request.param, tasks=True) as mock:
        yield mock


@pytest.fixture
def detach(run, mock):
    def detach(*arguments):
        code, out, err = run("call", mock.target, "report", *arguments, "--detach")
        assert (code, err, out.count("\n")) == (0, "", 1)
        return out.strip()

    return detach


@pytest.fixture
def asking(mock):
    """The id of a task that will ask for a name."""
    with mcpref.connect(mock.target, on_elicit=pytest.fail) as client:
        return client.start_task("report", {"ask": True}).id


def status(mock, task_id):
    with mcpref.connect(mock.target) as client:
        return client.task(task_id).status()


def answer(mock, *words):
    with Terminal(words[0], mock.target, *words[1:]) as terminal:
        terminal.expect("asks: ")
        terminal.type("Ada\n")
        terminal.expect("Send ")
        terminal.type("\n")
        terminal.expect("Report for Ada ready.")
        return terminal.wait()


def test_a_plain_call_follows_its_task(run, mock):
    assert run("call", mock.target, "report") == READY
    assert answer(mock, "call", "report", "ask=true") == 0


def test_ctrl_c_cancels_the_task_of_a_plain_call(mock):
    with Terminal("call", mock.target, "report", LONG) as terminal:
        task_id = mock.wait_for("tasks/get", timeout=30)["params"]["taskId"]
        terminal.type("\x03")
        assert terminal.wait() == 130
    assert status(mock, task_id) == "cancelled"


def test_a_timeout_cancels_the_task_of_a_plain_call(mock):
    with Terminal("call", mock.target, "report", LONG, "--timeout", "2") as terminal:
        task_id = mock.wait_for("tasks/get", timeout=30)["params"]["taskId"]
        terminal.expect(f"the task's id is {task_id}")
        assert terminal.wait() == 1
    assert status(mock, task_id) == "cancelled"


def test_a_detached_call_is_taken_up_by_its_id(run, mock, detach):
    task_id = detach()
    assert run("task", mock.target, task_id) == READY
    code, out, _ = run("task", mock.target, task_id, "--format", "json")
    assert (code, json.loads(out)["content"][0]["text"]) == (0, "Report ready.")
    assert [message.get("method") for message in mock.received].count("tools/call") == 1


def test_json_and_a_configured_name(run, mock):
    Path("mcp.json").write_text(json.dumps({"mcpServers": {"web": {"url": mock.target}}}))
    started = json.loads(run("call", "web", "report", LONG, "--detach", "--format", "json").out)
    cancelled = json.loads(run("task", "web", started["taskId"], "--cancel", "--format", "json").out)
    assert (started["status"], cancelled["status"], cancelled["taskId"]) == ("working", "cancelled", started["taskId"])


@pytest.mark.parametrize("outcome", ["tool_error", "error", "lost"])
def test_a_failure_is_one_message_and_exit_1(run, mock, detach, outcome):
    code, out, err = run("task", mock.target, detach(f"outcome={outcome}"))
    assert (code, out, err.count("\n")) == (1, "", 1) and "wait for a task: " in err and RESUME not in err


def test_cancel_prints_what_became_of_the_task(run, mock, detach):
    running, finished = detach(LONG), detach()
    assert run("task", mock.target, running, "--cancel") == (0, "cancelled\n", "")
    code, _, err = run("task", mock.target, running)
    assert code == 1 and "the task was cancelled" in err
    assert run("task", mock.target, finished) == READY
    assert run("task", mock.target, finished, "--cancel") == (0, "completed\n", "")
    assert run("task", mock.target, "unknown", "--cancel")[:2] == (1, "")


def test_a_timeout_leaves_the_task_running(run, mock, detach):
    task_id = detach(LONG)
    code, out, err = run("task", mock.target, task_id, "--timeout", "1")
    assert (code, out) == (1, "") and err.endswith(RESUME)
    with Terminal("task", mock.target, task_id, "--timeout", "1") as terminal:
        terminal.expect(RESUME)
        assert terminal.wait() == 1
    assert status(mock, task_id) == "working"


def test_ctrl_c_leaves_the_task_running(mock, detach):
    task_id = detach(LONG)
    with Terminal("task", mock.target, task_id) as terminal:
        mock.wait_for("tasks/get", timeout=30)
        terminal.type("\x03")
        terminal.expect(f"interrupted; {RESUME}")
        assert terminal.wait() == 130
    assert status(mock, task_id) == "working"


def test_ctrl_c_at_a_question_leaves_it_for_the_next_time(mock, asking):
    with Terminal("task", mock.target, asking) as terminal:
        terminal.expect("asks: ")
        terminal.type("\x03")
        assert terminal.wait() == 130
    assert status(mock, asking) == "input_required"
    assert answer(mock, "task", asking) == 0


def test_without_a_terminal_a_question_is_not_answered(run, mock, asking):
    code, out, err = run("task", mock.target, asking)
    assert (code, out) == (1, "") and "elicitation" in err and "on_elicit" not in err
    # A question of 2025-11-25 is a request, which has to be refused. The mock then gives the task up.
    is_modern = "tasks/result" not in [message.get("method") for message in mock.received]
    assert status(mock, asking) == ("input_required" if is_modern else "failed")


@pytest.mark.parametrize("task_id", ["-hJx3_kP0aZq-7LmN2vB9w", "--Jx3_kP0aZq-7LmN2vB9w"])
def test_an_id_may_start_with_a_dash(run, mock, task_id):
    assert run("task", mock.target, task_id).code == 1
    assert mock.wait_for("tasks/get")["params"]["taskId"] == task_id


def test_a_result_that_comes_at_once_is_printed(run):
    with MockServer(transport="streamable_http", revision="2026-07-28", tasks=True) as mock:
        note = "The server gave the result at once, so there is no task.\n"
        assert run("call", mock.target, "echo", "text=hi", "--detach") == (0, "hi\n", note)
        assert run("call", mock.target, "fail", "--detach")[:2] == (1, "")


def test_nothing_runs_where_a_call_cannot_be_detached(run):
    with MockServer(tasks=True) as local, MockServer(transport="streamable_http") as web:
        code, out, err = run("call", "report", "--detach", "--", *local.target)
        assert (code, out, local.pids) == (2, "", []) and "needs an HTTP server" in err
        code, out, err = run("call", web.target, "count", "--detach")
        assert (code, out) == (2, "") and err.endswith("does not offer tasks; leave out --detach\n")
        assert "tools/call" not in [message.get("method") for message in web.received]


def test_task_takes_a_command_too(run):
    with MockServer(tasks=True) as mock:
        assert run("task", "kept-elsewhere", "--", *mock.target).code == 1
        assert mock.wait_for("tasks/get")["params"]["taskId"] == "kept-elsewhere"
