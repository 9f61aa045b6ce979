"""What a run may make the server do."""

import shlex

import pytest

from mcpref import ConfigError
from mcpref.check import run
from mcpref.mock import MockServer, Tool
from tests.check.proofs import LEGACY, MODERN

HTTP = "streamable_http"
SCHEMA = {"type": "object", "properties": {"n": {"type": "integer"}}, "required": ["n"]}
HINTS = {
    "get_local": {"readOnlyHint": True, "openWorldHint": False},
    "get_web": {"readOnlyHint": True, "openWorldHint": True},
    "peek": {"readOnlyHint": True},
    "get_and_clear": {"openWorldHint": False},
}


@pytest.fixture
def mock():
    tools = [Tool(name, annotations=hints, inputSchema=SCHEMA) for name, hints in HINTS.items()]
    with MockServer(transport=HTTP, tools=tools, tasks=True) as server:
        yield server


def made_up(mock):
    """The methods of the requests that named something which is not listed."""
    names = ("name", "uri", "ref", "taskId")
    return {
        each["method"]
        for each in mock.received
        if "no-such" in str([each.get("params", {}).get(key) for key in names])
        or (each.get("method") == "tools/call" and "name" not in each["params"])
    }


def calls(mock):
    return [each["params"] for each in mock.received if each.get("method") == "tools/call"]


def test_by_default_nothing_is_asked_for_that_is_not_listed(mock):
    report = run(mock.target, revision="all")
    assert not made_up(mock) and not calls(mock)
    assert not any("no-such" in each.headers.get("mcp-name", "") for each in mock.requests)
    assert "--call-read-only" in next(each for each in report.findings if each.id == "prompts.unknown").actual


def test_nor_when_no_listed_prompt_or_resource_works(mock):
    mock.set_faults(["lists-but-does-not-give"])
    report = run(mock.target, revision=MODERN, only=["headers.name", "headers.base64"])
    assert not made_up(mock) and report.counts["skip"] == 2


def test_made_up_names_come_with_call_read_only(mock):
    run(mock.target, call_read_only=True)
    assert made_up(mock) >= {"tools/call", "prompts/get", "resources/read", "completion/complete", "tasks/get"}


@pytest.mark.parametrize(
    ("options", "called"),
    [
        ({"call": "get_*"}, {"get_local", "get_web", "get_and_clear"}),
        ({"call": ["peek,get_*", "!*_clear"]}, {"get_local", "get_web", "peek"}),
        ({"call": "get_*", "call_read_only": True}, {"get_local", "get_web"}),
        ({"call_read_only": True, "closed_world": True}, {"get_local"}),
        ({"call": "get_*", "closed_world": True}, {"get_local", "get_and_clear"}),
        ({"call": "get"}, set()),
    ],
)
def test_each_option_narrows_the_others_and_no_made_up_name_gets_round_them(mock, options, called):
    report = run(mock.target, **options)
    assert {each.get("name") for each in calls(mock)} == called and not made_up(mock)
    assert report.ok and report.servers[0].tools_called == len(called)


@pytest.mark.parametrize(
    ("method", "change", "call"),
    [("initialize", {"capabilities": {"prompts": {}}}, "peek"), ("tools/list", {"nextCursor": "lost"}, "*")],
    ids=["undeclared", "on a page that fails"],
)
def test_no_made_up_name_gets_round_a_tool_that_is_out_of_sight(mock, method, change, call):
    mock._hooks.add("result", lambda ctx, result: result.update(change), method)
    report = run(mock.target, revision=LEGACY, only="prompts.unknown", call=call)
    assert not made_up(mock) and "made-up name" in report.findings[0].actual


def test_the_eras_are_compared_only_for_a_tool_that_both_list_as_read_only(mock):
    def writes_in_the_legacy_era(ctx, result):
        if not ctx.modern:
            result["tools"] = [{**tool, "annotations": {}} for tool in result["tools"] if tool["name"] != "peek"]

    mock._hooks.add("result", writes_in_the_legacy_era, "tools/list")
    report = run(mock.target, revision=MODERN, only="eras", call_read_only=True)
    assert report.counts["skip"] == 2 and len(calls(mock)) == 3


def test_a_tool_that_may_write_gets_one_right_call_in_each_revision(mock):
    run(mock.target, call="get_and_clear")
    assert [(each["name"], each["arguments"]) for each in calls(mock)] == [("get_and_clear", {"n": 1})] * 2


def test_a_rerun_has_the_same_permission(mock):
    report = run(mock.target, revision=LEGACY, only="ping", call=["a*", "b"], call_read_only=True, closed_world=True)
    assert shlex.split(report.findings[0].rerun)[-4:] == ["--call-read-only", "--closed-world", "--call", "a*,b"]


@pytest.mark.parametrize(
    ("options", "said"),
    [({"closed_world": True}, "only narrows"), ({"call": True}, "call must be a list"), ({"fail_on": "all"}, "one of")],
)
def test_a_wrong_option_is_refused_before_anything_is_sent(mock, options, said):
    with pytest.raises(ConfigError, match=said):
        run(mock.target, **options)
    assert not mock.requests
