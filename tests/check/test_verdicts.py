"""A pass means that the thing was seen to work, and the summary says how far the verdict goes."""

import json

import pytest

from mcpref.check import run
from mcpref.mock import MockServer, Tool
from mcpref.mock.context import RpcError
from mcpref.mock.web import Response
from tests.check.proofs import LEGACY, MODERN

HTTP = "streamable_http"
READ_ONLY = {"annotations": {"readOnlyHint": True}}
NEEDS_PATH = {"inputSchema": {"type": "object", "properties": {"path": {"type": "string"}}, "required": ["path"]}}
TAKES_PATH = {"inputSchema": {"type": "object", "properties": {"path": {"type": "string"}}}}
UNSURE = "offered, but too little was seen to call it ready"


def statuses(report):
    return {each.id: each.status for each in report.findings}


def refuse(code, when=lambda ctx: True):
    def hook(ctx):
        if when(ctx):
            raise RpcError(code, "No")

    return hook


def fails(call):
    raise OSError("It did not work.")


@pytest.mark.parametrize(
    ("code", "fields", "status"),
    [
        (-32600, NEEDS_PATH, "warn"),
        (-32603, {}, "warn"),
        (None, {}, "warn"),
        (None, NEEDS_PATH, "skip"),
        (None, TAKES_PATH, "skip"),
    ],
)
def test_a_server_on_which_every_call_fails_does_not_pass(code, fields, status):
    with MockServer(transport=HTTP, tools=[Tool("read", fails, **READ_ONLY, **fields)]) as mock:
        if code:
            mock._hooks.add("incoming", refuse(code), "tools/call")
        report = run(mock.target, revision=LEGACY, only="tools", call_read_only=True)
    assert statuses(report)["tools.call"] == status
    assert statuses(report)["tools.unknown"] == ("skip" if code else "pass")
    assert "1 of 1 tool called, of which 0 worked; --cases" in report.render()


@pytest.mark.parametrize(
    ("check", "method", "when", "status"),
    [
        ("completion.complete", "completion/complete", lambda ctx: True, "skip"),
        ("pagination.ends", "tools/list", lambda ctx: "cursor" in ctx.params, "skip"),
        ("pagination.stable", "tools/list", lambda ctx: "cursor" in ctx.params, "warn"),
        ("caching.one-scope", "tools/list", lambda ctx: "cursor" in ctx.params, "skip"),
        ("headers.base64", "prompts/get", lambda ctx: "base64" in ctx.http.headers["mcp-name"], "fail"),
        ("http.no-session", "server/discover", lambda ctx: "mcp-session-id" in ctx.http.headers, "warn"),
    ],
)
def test_an_error_is_not_a_pass(check, method, when, status):
    with MockServer(transport=HTTP, revision=MODERN) as mock:
        mock._hooks.add("incoming", refuse(-32603, when), method)
        assert statuses(run(mock.target, only=check)) == {check: status}


@pytest.mark.parametrize(
    ("revision", "answer", "status", "impact"),
    [(LEGACY, None, "fail", "security"), (LEGACY, 400, "fail", "minor"), ("2025-06-18", 500, "skip", "security")],
)
def test_only_an_origin_that_is_served_is_a_matter_of_security(revision, answer, status, impact):
    def gate(request):
        return Response.text(answer, "No") if answer and "origin" in request.headers else None

    with MockServer(transport=HTTP, faults=["accepts-any-origin"]) as mock:
        mock._hooks.add("request", gate)
        (finding,) = run(mock.target, revision=revision, only="http.origin").findings
    assert (finding.status, finding.impact) == (status, impact)


@pytest.mark.parametrize(("code", "expected"), [(-32603, ["warn", "skip"]), (-32601, ["skip", "fail"])])
def test_a_refused_subscription_fails_only_if_the_method_is_missing(code, expected):
    with MockServer(transport=HTTP) as mock:
        mock._hooks.add("incoming", refuse(code), "subscriptions/listen")
        report = run(mock.target, only=["subscriptions.accepted", "subscriptions.acknowledged"])
    assert list(statuses(report).values()) == expected


@pytest.mark.parametrize(
    ("structured", "texts", "status"),
    [
        ({"result": 0.5}, ["0.5"], "pass"),
        ({"result": "a word"}, ["a word"], "pass"),
        ({"result": ["a", {"b": 1}]}, ["a", '{"b": 1}'], "pass"),
        ({"result": []}, [], "pass"),
        ({"result": 0.5}, ["about half"], "warn"),
        ({"result": 0.5, "unit": "m"}, ["0.5"], "warn"),
    ],
)
def test_a_wrapped_result_may_be_repeated_unwrapped(structured, texts, status):
    result = {"content": [{"type": "text", "text": text} for text in texts], "structuredContent": structured}
    with MockServer(transport=HTTP, tools=[Tool("t", lambda call: result, **READ_ONLY)]) as mock:
        report = run(mock.target, revision=LEGACY, only="tools.structured-text", call_read_only=True)
    assert statuses(report) == {"tools.structured-text": status}


@pytest.mark.parametrize(("default", "status"), [("red", "pass"), ("loud", "warn")])
def test_a_default_is_judged_through_its_reference(default, status):
    colour = {"$ref": "#/$defs/Colour", "default": default}
    schema = {"type": "object", "properties": {"default": colour}, "$defs": {"Colour": {"enum": ["red"]}}}
    with MockServer(transport=HTTP, tools=[Tool("t", inputSchema=schema)]) as mock:
        assert statuses(run(mock.target, revision=LEGACY, only="*.defaults")) == {"portability.defaults": status}


def test_a_default_behind_another_reference_is_not_judged():
    schema = {"type": "object", "properties": {"a": {"type": "string"}, "b": {"$ref": "#/properties/a", "default": 5}}}
    with MockServer(transport=HTTP, tools=[Tool("t", inputSchema=schema)]) as mock:
        assert statuses(run(mock.target, revision=LEGACY, only="*.defaults")) == {"portability.defaults": "skip"}


def test_a_server_that_always_refuses_ping_has_that_one_finding():
    with MockServer(transport=HTTP) as mock:
        mock._hooks.add("incoming", refuse(-32603), "ping")
        report = run(mock.target, revision=LEGACY, strict=True)
    assert [each.id for each in report.failures] == ["ping.empty-result"]


# The two eras


def test_a_call_that_only_reaches_its_tool_after_initialize_fails_even_if_the_tool_does():
    tools = [Tool("read", fails, **READ_ONLY, **NEEDS_PATH)]
    with MockServer(transport=HTTP, tools=tools, faults=["calls-need-initialize"]) as mock:
        report = run(mock.target, call_read_only=True)
    assert [each.id for each in report.failures] == ["eras.no-initialize"]


@pytest.mark.parametrize(
    ("fails_when", "status"),
    [
        (lambda call, count: call.revision == LEGACY, "warn"),
        (lambda call, count: count == 1, "pass"),
        (lambda call, count: count == 2, "pass"),
        (lambda call, count: count >= 2, "skip"),
    ],
    ids=["always in the legacy era", "once in the modern era", "once in the legacy era", "at a rate limit"],
)
def test_the_eras_differ_only_if_they_do_so_twice(fails_when, status):
    seen = []

    def flaky(call):
        seen.append(call)
        return fails(call) if fails_when(call, len(seen)) else "done"

    with MockServer(transport=HTTP, tools=[Tool("t", flaky, **READ_ONLY)]) as mock:
        report = run(mock.target, revision=MODERN, only="eras.same-outcome", call_read_only=True)
    assert statuses(report) == {"eras.same-outcome": status}


@pytest.mark.parametrize(
    ("served", "options", "modern", "line"),
    [
        ({}, {"call_read_only": True}, "ready", "ready"),
        ({"faults": ["accepts-any-cursor"]}, {}, "ready", "ready, but no tool was called"),
        ({"revision": LEGACY}, {"only": "ping"}, "not offered", "not offered"),
        ({"faults": ["no-result-type"]}, {}, "offered and broken", "offered and broken"),
        ({}, {"only": "discover"}, "offered", UNSURE),
        ({}, {"skip": "eras"}, "offered", UNSURE),
        ({"faults": ["tool-needs-session"], "tools": [Tool("add", **NEEDS_PATH)]}, {"call": "add"}, "offered", UNSURE),
        ({}, {"revision": LEGACY, "only": "ping"}, "not checked", None),
    ],
)
def test_a_server_has_a_line_on_the_modern_era(served, options, modern, line):
    with MockServer(transport=HTTP, **served) as mock:
        report = run(mock.target, **options)
    lines = [each for each in report.render().splitlines() if each.startswith("  revision")]
    assert report.servers[0].modern == modern and lines == ([f"  revision {MODERN}: {line}"] if line else [])


# Coverage


@pytest.mark.parametrize(
    ("tools", "options", "line"),
    [
        (None, {}, "0 of 13 tools called; --call-read-only would call 7"),
        ([Tool("t")], {}, "0 of 1 tool called; to call more, use --call GLOB, or --cases FILE"),
        ([Tool("t")], {"call": "t"}, "1 of 1 tool called"),
        ([], {}, "--call-read-only would also try made-up names"),
    ],
)
def test_the_summary_counts_the_calls_and_names_the_option_that_covers_more(tools, options, line):
    with MockServer(transport=HTTP, tools=tools) as mock:
        report = run(mock.target, revision=LEGACY, only=["tools.list", "tools.call", "prompts.unknown"], **options)
    assert f"  {line}" in report.render().splitlines()


def test_a_skip_says_whether_the_check_applies():
    with MockServer(transport=HTTP) as mock:
        report = run(mock.target, revision=LEGACY, only=["ping", "tasks.list", "tools.call", "progress.token"])
    skips = {each["id"]: each["applies"] for each in json.loads(report.render("json"))["results"] if each["actual"]}
    assert skips == {"tasks.list": False, "tools.call": True, "progress.token": True}
    assert "skipped checks: 1 do not apply, 2 not exercised" in report.render()
    assert "tasks.list  MUST, 2025-11-25: does not apply: " in report.render(verbose=True)
