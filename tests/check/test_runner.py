"""A run as a whole: what it chooses, what it leaves alone, and how it bears servers that are odd or broken."""

import random
import shlex
import sys

import pytest

from mcpref.check import run
from mcpref.mock import MockServer, Tool
from mcpref.mock.web import Response
from mcpref.wire.revisions import REVISIONS
from tests import generate
from tests.check import plain_server
from tests.check.proofs import LEGACY, MODERN

HTTP = "streamable_http"
READ_ONLY = {"annotations": {"readOnlyHint": True}}


def problems(report):
    return {each.id: each.status for each in report.findings if each.status not in ("pass", "skip")}


def statuses(report):
    return {each.id: each.status for each in report.findings}


# What is checked


@pytest.mark.parametrize(
    ("served", "asked", "transport", "checked"),
    [
        (None, None, HTTP, (LEGACY, MODERN)),
        (None, "all", HTTP, REVISIONS),
        (None, "2025-03-26", "stdio", ("2025-03-26",)),
        ("2024-11-05", None, "stdio", ("2024-11-05",)),
        (MODERN, None, "stdio", (MODERN,)),
        (None, None, "sse", (LEGACY,)),
    ],
)
def test_it_finds_the_transport_and_the_revisions(served, asked, transport, checked):
    with MockServer(transport=transport, revision=served) as mock:
        report = run(mock.target, revision=asked, only="tools.list")
    (server,) = report.servers
    assert (server.transport, server.checked, server.implementation) == (transport, tuple(checked), "mock 1.0.0")
    assert [each.revision for each in report.findings] == list(checked) and report.ok


def test_a_revision_that_the_server_lacks_is_one_error():
    with MockServer(transport=HTTP, revision="2025-06-18") as mock:
        report = run(mock.target, revision=MODERN)
    (finding,) = report.findings
    assert (finding.id, finding.status, finding.actual) == ("connect", "error", "it speaks 2025-06-18")
    assert finding.rerun.endswith(f"--revision {MODERN}")


def test_a_modern_server_that_is_slow_only_when_probed_is_not_taken_for_legacy(tmp_path):
    second_start_is_slow = (
        "import os, sys, time; path = sys.argv[1]; open(path, 'a').write('.'); "
        "time.sleep(3 * (os.path.getsize(path) == 2)); os.execv(sys.argv[2], sys.argv[2:])"
    )
    command = [sys.executable, "-c", second_start_is_slow, tmp_path / "starts", *MockServer().target]
    assert run(command, revision=MODERN, only="discover", timeout=2).ok


def test_only_and_skip_take_ids_areas_globs_and_commas():
    with MockServer(transport=HTTP) as mock:
        report = run(mock.target, revision=LEGACY, only=["ping, tools.*", "prompts.get"], skip=["tools.[!l]*"])
    assert statuses(report) == {"ping.empty-result": "pass", "tools.list": "pass", "prompts.get": "pass"}


@pytest.mark.parametrize("options", [{"only": "stdio"}, {"only": "tools.call"}, {"skip": "*"}])
def test_a_run_that_checked_nothing_is_not_ok(options):
    with MockServer(transport=HTTP) as mock:
        report = run(mock.target, **options)
    assert not report.ok and not report.failures and "nothing was checked" in report.render()
    assert 'errors="1"' in report.render("junit")


# Safety


def test_by_default_no_tool_is_called_and_the_requests_are_few_and_small():
    with MockServer(transport=HTTP) as mock:
        assert run(mock.target).ok
    assert "tools/call" not in [request.rpc_method for request in mock.requests]
    assert len(mock.requests) < 300 and max(len(request.body) for request in mock.requests) < 1000


def test_only_tools_marked_read_only_are_called_with_arguments_from_their_schemas():
    called = []

    def tool(name, **fields):
        return Tool(name, lambda call: called.append((name, call.arguments)) or "done", **fields)

    schema = {"type": "object", "properties": {"n": {"type": "integer", "minimum": 7}}, "required": ["n"]}
    hints = {"writes": {"readOnlyHint": False}, "vague": {"readOnlyHint": "true"}, "gentle": {"destructiveHint": False}}
    others = [tool(name, annotations=annotations) for name, annotations in hints.items()]
    tools = [tool("reads", inputSchema=schema, **READ_ONLY), tool("unmarked"), *others]
    with MockServer(transport=HTTP, tools=tools) as mock:
        run(mock.target, call_read_only=True)
    assert called and all(each == ("reads", {"n": 7}) for each in called)


def test_the_session_is_ended_last_and_none_is_left_open():
    with MockServer(transport=HTTP) as mock:
        run(mock.target, revision=LEGACY)
    assert [each.rpc_method or each.method for each in mock.requests[-2:]] == ["DELETE", "ping"]
    sessions = [(each.method, each.headers.get("mcp-session-id")) for each in mock.requests]
    assert {session for _, session in sessions} - {None} == {session for verb, session in sessions if verb == "DELETE"}


# Lawful servers that are unlike the mock


@pytest.mark.parametrize("tools", [None, [], ["one", "two", "three"]], ids=["no capability", "no tool", "paged"])
def test_no_false_alarm_on_a_plain_server_without_sessions(tools):
    with plain_server.serving(tools) as url:
        report = run(url, strict=True)
    assert report.ok, report.render()
    assert report.servers[0].speaks == (plain_server.REVISION,)
    assert statuses(report)["pagination.stable"] == ("pass" if tools else "skip")
    assert statuses(report)["session.ended"] == statuses(report)["resources.not-found"] == "skip"
    assert all(each.actual for each in report.findings if each.status == "skip")


@pytest.mark.parametrize("header", [("X-Team", "docs"), ("X-Api-Key", "hunter2")])
def test_no_false_alarm_on_a_server_that_needs_a_header(header):
    with plain_server.serving(["one"], needs=header) as url:
        assert problems(run(url)) == {"connect": "error"}
        report = run(url, headers=dict([header]), strict=True)
    assert report.ok, report.render()


def test_no_false_alarm_on_a_plain_stdio_server():
    report = run([sys.executable, plain_server.__file__], strict=True, call_read_only=True)
    assert report.ok and statuses(report)["stdio.exits"] == "pass", report.render()


def test_a_start_may_take_longer_than_an_answer():
    command = [sys.executable, plain_server.__file__, "1.2"]
    assert run(command, revision=plain_server.REVISION, only="lifecycle.initialize", timeout=1).ok


@pytest.mark.parametrize(
    "fault",
    "http-429 http-429-for-an-hour session-expires idle-close sse-polling sse-foreign-events float-id redirect-307"
    " get-no-headers".split(),
)
def test_no_false_alarm_on_lawful_http(fault):
    with MockServer(transport=HTTP, faults=[fault], record=False) as mock:
        options = {"only": ["tools", "http", "jsonrpc", "session"], "call_read_only": True}
        report = run(mock.target, revision=LEGACY, **options)
    assert not problems(report), report.render()


@pytest.mark.parametrize("status", [401, 429])
def test_being_turned_away_is_neither_a_pass_nor_a_failure(status):
    def gate(request):
        usual = request.rpc_method in ("initialize", "notifications/initialized")
        return None if usual else Response.text(status, "Not now", {"Retry-After": "3600"})

    with MockServer(transport=HTTP) as mock:
        mock._hooks.add("request", gate)
        report = run(mock.target, revision=LEGACY)
    assert not problems(report), report.render()
    assert statuses(report)["jsonrpc.unknown-method"] == statuses(report)["http.get"] == "skip"


@pytest.mark.parametrize("revision", [LEGACY, MODERN])
def test_a_slow_tool_is_cancelled_and_not_held_against_the_server(revision):
    tools = [Tool("slow", lambda call: call.wait(), **READ_ONLY), Tool("quick", **READ_ONLY)]
    with MockServer(transport=HTTP, tools=tools) as mock:
        report = run(mock.target, revision=revision, only="tools.call", call_read_only=True, timeout=2)
        mock.wait_for("tools/call", kind="cancelled")
    assert statuses(report) == {"tools.call": "pass"}


def test_a_request_without_the_version_header_need_not_be_primed():
    def as_to_an_older_client(ctx, data):
        return b"" if data.endswith(b"data:\n\n") and "mcp-protocol-version" not in ctx.http.headers else data

    with MockServer(transport=HTTP, reply="sse") as mock:
        mock._hooks.add("frame", as_to_an_older_client)
        report = run(mock.target, revision=LEGACY, only=["http.version-default", "http.priming"])
    assert set(statuses(report).values()) == {"pass"}


def test_a_space_in_a_file_uri_breaks_no_must():
    resource = {"uri": "file:///My Documents/notes.txt", "name": "notes"}
    with MockServer(transport=HTTP) as mock:
        mock._hooks.add("result", lambda ctx, result: result["resources"].append(resource), "resources/list")
        assert problems(run(mock.target, revision=LEGACY, only="resources.*uris")) == {"resources.uris": "warn"}


# Broken servers


@pytest.mark.parametrize(
    ("transport", "fault", "said"),
    [
        ("stdio", "exit-at-start", "exited with code 3"),
        (HTTP, "mute", "no answer in 1 s"),
        (HTTP, "web-page", "<!doctype html>"),
        (HTTP, "redirect-elsewhere", "only a 307 or 308 within one origin"),
        (HTTP, "unknown-legacy-version", "2023-01-01"),
        ("sse", "foreign-endpoint", "on another origin"),
    ],
)
def test_a_server_that_cannot_be_opened_is_one_error(transport, fault, said):
    times = {"timeout": 1, "startup_timeout": 1} if fault == "mute" else {}
    with MockServer(transport=transport, faults=[fault]) as mock:
        report = run(mock.target, **times)
    (finding,) = report.findings
    assert (finding.id, finding.status, report.ok) == ("connect", "error", False) and said in finding.actual


def test_a_server_that_is_down_or_missing_is_one_error(tmp_path):
    with MockServer(transport=HTTP) as mock:
        url = mock.target
    for target, said in [(url, "cannot reach"), ([tmp_path / "nothing"], "not found")]:
        (finding,) = run(target).findings
        assert finding.status == "error" and said in finding.actual


@pytest.mark.parametrize(
    ("transport", "fault", "said"),
    [
        ("stdio", "exit-mid-call", "exited with code 3"),
        (HTTP, "goes-deaf", "no answer in 2 s"),
        (HTTP, "hang-up", "cut off"),
        (HTTP, "endless-event", "too large"),
        (HTTP, "gzip-bomb", "too large"),
        (HTTP, "deep-nesting", '"add"'),
    ],
)
def test_a_crash_a_hang_or_a_flood_is_one_finding_and_the_run_goes_on(transport, fault, said):
    only = ["tools.call", "prompts.get", "jsonrpc.envelope", "http.stream-response"]
    with MockServer(transport=transport, faults=[fault]) as mock:
        timeout = 2 if fault == "goes-deaf" else 20
        report = run(mock.target, revision=LEGACY, only=only, call_read_only=True, timeout=timeout)
    assert problems(report) == {"tools.call": "error"} and said in report.findings[0].actual
    assert statuses(report)["prompts.get"] == "pass"


def test_a_server_that_stops_answering_is_given_up():
    def deaf(ctx):
        if ctx.is_request and ctx.method != "initialize":
            ctx.wait(None)

    with MockServer(transport=HTTP) as mock:
        mock._hooks.add("incoming", deaf)
        report = run(mock.target, revision=LEGACY, timeout=0.5)
    assert list(problems(report).values()) == ["error"] * 3
    assert "3 requests in a row" in report.findings[-1].actual or report.findings[-1].status == "skip"


@pytest.mark.parametrize("seed", range(6))
def test_no_damaged_message_breaks_a_check_or_a_format(seed):
    rng = random.Random(seed)

    def damage(ctx, message):
        for name in message.keys() & {"result", "error", "params"}:
            if ctx.method not in ("initialize", "server/discover"):
                message[name] = generate.damaged(rng, message[name], 0.04 * (1 + seed // 2))

    with MockServer(transport=HTTP, record=False) as mock:
        mock._hooks.add("outgoing", damage)
        report = run(mock.target, revision=(LEGACY, MODERN)[seed % 2], call_read_only=True, timeout=2)
    assert not [each for each in report.findings if "the check itself broke" in each.actual]
    assert "schema.results" in problems(report)
    assert all(report.render(format).encode() for format in ("text", "json", "junit", "html"))


def test_a_rerun_names_the_check_that_provoked_a_passive_one():
    with MockServer(transport=HTTP, faults=["retired-error-code"]) as mock:
        finding = next(each for each in run(mock.target, call="*").findings if each.id == "errors.reserved-codes")
    only = "resources.not-found,errors.reserved-codes"
    assert shlex.split(finding.rerun)[3:] == ["--revision", MODERN, "--only", only, "--call", "*"]


@pytest.mark.parametrize(
    ("fault", "statuses"), [("link-too-early", ["pass", "warn"]), ("system-role", ["fail", "pass"])]
)
def test_a_later_revisions_content_is_only_a_warning_where_the_pages_say_should(fault, statuses):
    with MockServer(transport=HTTP, faults=[fault]) as mock:
        report = run(mock.target, revision="2025-03-26", only=["schema.results", "schema.negotiated"])
    assert [each.status for each in report.findings] == statuses
