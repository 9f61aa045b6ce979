"""What the checks of tasks and apps may do to a server, and which servers they apply to. proofs.py has their faults."""

import base64
from collections import Counter

import pytest

from mcpref.check import run
from mcpref.check.rules import CHECKS
from mcpref.mock import MockServer, Resource, Tool
from mcpref.mock.context import RpcError, Silence
from tests.check.proofs import LEGACY, MODERN

HTTP = "streamable_http"
TASKS, UI = "io.modelcontextprotocol/tasks", "io.modelcontextprotocol/ui"
OF_TASKS, OF_APPS = ([each.id for each in CHECKS.values() if each.extension == name] for name in (TASKS, UI))
URI, MIME_TYPE, PAGE = "ui://test/page", "text/html;profile=mcp-app", "<!doctype html><title>Page</title>"


@pytest.fixture
def mock():
    """Its tools are `report`, which needs a task, and `draft`, which allows one. Both may write."""
    with MockServer(transport=HTTP, revision=MODERN, tools=[], tasks=True) as server:
        yield server


def sent(mock, method):
    return [each.get("params", {}) for each in mock.received if isinstance(each, dict) and each.get("method") == method]


def statuses(report):
    return {each.id: each.status for each in report.findings}


def problems(report):
    return {each.id: each.actual for each in report.findings if each.status not in ("pass", "skip")}


def with_arguments(mock, **arguments):
    mock._hooks.add("incoming", lambda ctx: ctx.params.update(arguments=arguments), "tools/call")


def task_states(mock):
    states = []
    mock._hooks.add("result", lambda ctx, result: states.append(result["status"]), "tasks/get")
    return states


def cancelled(mock):
    ids = []
    mock._hooks.add("result", lambda ctx, result: ids.append(ctx.params["taskId"]), "tasks/cancel")
    return ids


def test_a_server_without_the_extensions_is_asked_nothing_about_them():
    with MockServer(transport=HTTP) as mock:
        report = run(mock.target, only=[*OF_TASKS, *OF_APPS], call="*")
        assert not [each for each in mock.received if each["method"].startswith(("tasks/", "tools/call"))]
    assert report.findings and not [each for each in report.findings if each.applies]


@pytest.mark.parametrize("options", [{}, {"call_read_only": True}, {"call": "*", "closed_world": True}])
def test_no_task_is_made_without_permission(mock, options):
    report = run(mock.target, only=OF_TASKS, **options)
    assert not sent(mock, "tools/call") and not problems(report)
    assert (statuses(report)["tasks.old-method"], statuses(report)["tasks.handle"]) == ("pass", "skip")


@pytest.mark.parametrize("only", [["tools.call", *OF_TASKS], OF_TASKS, ["tasks.handle", "schema.results"]])
def test_a_tool_that_may_write_runs_once(mock, only):
    ran = Counter()
    mock._hooks.add("result", lambda ctx, result: ran.update([ctx.params["name"]]), "tools/call")
    report = run(mock.target, only=only, call="*")
    assert ran == {"report": 1, "draft": 1} and statuses(report)["tasks.handle"] == "pass" and not problems(report)


def test_the_extensions_call_no_more_tools_than_the_limit(mock, monkeypatch):
    monkeypatch.setattr("mcpref.check.sample.MAX_CALLS", 2)
    mock.set_tools([Tool(name, _meta={"ui": {"resourceUri": URI}}) for name in "abcdef"])
    run(mock.target, only="tools.call,tasks.handle,apps.content", call="*")
    assert [each["name"] for each in sent(mock, "tools/call")] == ["a", "b"]


def test_the_skip_says_how_to_see_the_task_of_a_tool_that_has_had_its_call(mock):
    report = run(mock.target, only="tools.call,tasks.handle", call="draft")
    assert "--only tasks" in report.findings[-1].actual
    assert statuses(run(mock.target, only="tasks", call="draft"))["tasks.handle"] == "pass"


@pytest.mark.parametrize(
    "arguments", [{"seconds": 3600}, {"seconds": 3600, "poll_ms": 10**400}, {"ask": True}], ids=["slow", "rare", "asks"]
)
def test_a_task_that_does_not_end_is_cancelled(mock, arguments):
    with_arguments(mock, **arguments)
    mock._hooks.add("incoming", lambda ctx: ctx.capabilities.update(elicitation={}), "tools/call")
    states = task_states(mock)
    report = run(mock.target, only="tasks.get,tasks.cancel", call="report", timeout=1)
    assert statuses(report) == {"tasks.get": "pass", "tasks.cancel": "pass"}
    assert states[-1] == "cancelled" and report.servers[0].tools_worked == 0
    assert arguments.get("poll_ms") is None or len(states) == 2  # It is not polled faster than it asks.


def test_a_poll_that_hangs_is_one_finding_and_the_task_is_cancelled(mock):
    def hang(ctx):
        raise Silence

    mock._hooks.add("incoming", hang, "tasks/get")
    ids = cancelled(mock)
    report = run(mock.target, only=OF_TASKS, skip="tasks.capability,tasks.name-header", call="report", timeout=1)
    assert list(problems(report)) == ["tasks.get"] and ids == [sent(mock, "tasks/get")[0]["taskId"]]


def test_a_task_that_nobody_asked_for_is_cancelled(mock):
    mock._hooks.add("incoming", lambda ctx: ctx.capabilities.update(extensions={TASKS: {}}), "tools/call")
    ids = cancelled(mock)
    run(mock.target, only="tools.call", call="draft")
    assert len(ids) == 1


def test_a_handle_with_the_wrong_type_is_reported_and_cancelled(mock):
    mock._hooks.add("result", lambda ctx, result: result.update(resultType="complete"), "tools/call")
    ids = cancelled(mock)
    assert "resultType" in problems(run(mock.target, only="tasks.handle", call="report"))["tasks.handle"] and ids


@pytest.mark.parametrize(
    ("method", "code", "ttl", "found"),
    [
        ("tasks/get", -32602, None, ["tasks.durable", "tasks.get"]),
        ("tasks/get", -32602, 0, []),
        ("tasks/get", -32603, None, ["tasks.get"]),
        ("tasks/cancel", -32603, None, ["tasks.cancel"]),
    ],
)
def test_a_refusal_about_a_live_task(mock, method, code, ttl, found):
    def refuse(ctx):
        raise RpcError(code, "No")

    with_arguments(mock, seconds=3600, poll_ms=10**6 if method == "tasks/cancel" else 0)
    mock._hooks.add("incoming", refuse, method)
    mock._hooks.add("result", lambda ctx, result: result.update(ttlMs=ttl), "tools/call")
    assert list(problems(run(mock.target, only="tasks.durable,tasks.get,tasks.cancel", call="report"))) == found


def app_server(page=PAGE, mime_type=MIME_TYPE, uri=URI, **options):
    tool = Tool("show", _meta={"ui": {"resourceUri": uri}})
    return MockServer(transport=HTTP, tools=[tool], resources=[Resource(uri, page, mimeType=mime_type)], **options)


@pytest.mark.parametrize("revision", [LEGACY, MODERN])
def test_an_unlisted_app_that_only_a_host_is_told_of_is_checked(revision):
    def hide(ctx, result):
        if not is_a_host(ctx):
            result["tools"] = [Tool("show").listing]

    with app_server(mime_type="text/plain") as mock:
        mock._hooks.add("result", hide, "tools/list")
        mock._hooks.add("result", lambda ctx, result: result.update(resources=[]), "resources/list")
        assert list(problems(run(mock.target, revision=revision, only="apps"))) == ["apps.mime-type"]
        assert not sent(mock, "tools/call")


def test_a_server_that_refuses_the_extension_is_not_blamed():
    def refuse(ctx):
        if "extensions" in ctx.params["capabilities"]:
            raise RpcError(-32602, "Unknown field")

    with MockServer(transport=HTTP, revision=LEGACY) as mock:
        mock._hooks.add("incoming", refuse, "initialize")
        report = run(mock.target, only="apps,errors,jsonrpc,session.ended")
        assert sum("extensions" in each["capabilities"] for each in sent(mock, "initialize")) == 1
    assert not problems(report) and statuses(report)["session.ended"] == "pass"


def is_a_host(ctx):
    return UI in ctx.capabilities.get("extensions", {})


@pytest.mark.parametrize("refusal", [RpcError(-32001, "Unknown extension"), Silence()], ids=["error", "hang"])
def test_a_modern_server_that_refuses_the_extension_is_not_blamed(refusal):
    refused = []

    def refuse(ctx):
        if is_a_host(ctx):
            refused.append(ctx.method)
            raise refusal

    with MockServer(transport=HTTP, revision=MODERN) as mock:
        mock._hooks.add("incoming", refuse)
        report = run(mock.target, only="apps,errors.own-codes,tools.unknown", call_read_only=True, timeout=1)
    assert refused == ["tools/list", "resources/list"]
    assert not problems(report) and statuses(report)["tools.unknown"] == "pass"


def test_a_tool_may_have_another_output_for_a_host():
    def show(call):
        return {"page" if is_a_host(call.context) else "words": "Hello"}

    def tool(output, **fields):
        schema = {"type": "object", "required": [output]}
        return Tool("show", show, outputSchema=schema, annotations={"readOnlyHint": True}, **fields)

    def vary(ctx, result):
        if is_a_host(ctx):
            result["tools"] = [tool("page", _meta={"ui": {"resourceUri": URI}}).listing]

    with MockServer(transport=HTTP, revision=MODERN, tools=[tool("words")]) as mock:
        mock._hooks.add("result", vary, "tools/list")
        report = run(mock.target, only="apps.content,tools.output-schema", call_read_only=True)
    assert statuses(report) == {"tools.output-schema": "pass", "apps.content": "pass"}


@pytest.mark.parametrize(
    ("ui", "applies"),
    [({"visibility": "hidden"}, False), ({"visibility": [{}, "admin"]}, False), ({"visibility": "app"}, True)],
)
def test_only_the_extensions_own_visibility_is_a_sign_of_it(ui, applies):
    with MockServer(transport=HTTP, revision=MODERN, tools=[Tool("show", _meta={"ui": ui})]) as mock:
        assert [each.applies for each in run(mock.target, only="apps.tool-meta").findings] == [applies]


def test_a_page_of_another_convention_beside_an_app_is_not_judged():
    resources = [Resource(URI, PAGE, mimeType=MIME_TYPE), Resource("ui://test/other", "<p>", mimeType="text/html")]
    with MockServer(transport=HTTP, revision=MODERN, resources=resources) as mock:
        report = run(mock.target, only="apps")
    assert not problems(report) and statuses(report)["apps.html"] == "pass"


@pytest.mark.parametrize("mime_type", ["text/html", "text/html+skybridge"])
def test_a_ui_resource_of_another_convention_is_no_sign_of_the_extension(mime_type):
    with MockServer(transport=HTTP, resources=[Resource(URI, "<p>", mimeType=mime_type)]) as mock:
        assert not [each for each in run(mock.target, only="apps").findings if each.applies]


def test_an_app_outside_the_scheme_is_not_read():
    with app_server(uri="file:///page.html") as mock:
        assert list(problems(run(mock.target, only="apps"))) == ["apps.scheme"] and not sent(mock, "resources/read")


def test_a_tool_with_an_app_that_may_write_runs_once():
    with app_server(revision=LEGACY) as mock:
        report = run(mock.target, only="tools.call,apps", call="show")
        assert len(sent(mock, "tools/call")) == 1 and statuses(report)["apps.content"] == "pass"


@pytest.mark.parametrize(
    ("page", "status", "impact"),
    [
        (f"\ufeff <!-- a > b -->\n{PAGE}".encode(), "pass", "breaks"),
        ("<!-- -->" * 5000 + "<p>", "fail", "minor"),
        (base64.b64encode(PAGE.encode()).decode(), "fail", "breaks"),
        ("", "fail", "breaks"),
    ],
    ids=["blob", "fragment", "encoded text", "empty"],
)
def test_what_counts_as_html(page, status, impact):
    with app_server(page, revision=MODERN) as mock:
        (finding,) = run(mock.target, only="apps.html").findings
    assert (finding.status, finding.impact) == (status, impact)
