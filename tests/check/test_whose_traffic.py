"""Traffic is judged as that of the client, the session and the revision that it belongs to, or not at all."""

import itertools
import json

import pytest

from mcpref.check import judge
from tests.check.proofs import LEGACY, MODERN

META = "io.modelcontextprotocol/"
INFO = {"name": "n", "version": "1"}
MODERN_META = {META + "protocolVersion": MODERN, META + "clientCapabilities": {}, META + "clientInfo": INFO}
SESSION = {"Mcp-Session-Id": "***"}
LINK = {"content": [{"type": "resource_link", "uri": "file:///a", "name": "a"}]}
labels = itertools.count()


def message(direction, **members):
    return {"kind": "message", "direction": direction, "message": {"jsonrpc": "2.0", **members}}


def ask(number, method, params, **outcome):
    return [message("send", id=number, method=method, params=params), message("receive", id=number, **outcome)]


def initialize(version=LEGACY, answer=None):
    result = {"protocolVersion": answer or version, "capabilities": {"tools": {}}, "serverInfo": INFO}
    return ask(1, "initialize", {"protocolVersion": version, "capabilities": {}, "clientInfo": INFO}, result=result)


READY = [message("send", method="notifications/initialized")]
LIST = ask(2, "tools/list", {}, result={"tools": []})


def post(messages, headers=(), *, status=None, back=(), **fields):
    """The records of a tap for one POST. `back` has the headers of the response."""
    sent, *received = messages
    usual = {"Accept": "application/json, text/event-stream", "Content-Type": "application/json"}
    http = {"kind": "http", "method": "POST", "url": "http://127.0.0.1/mcp"}
    request = {**http, "direction": "send", "headers": {**usual, **dict(headers)}}
    response = {**http, "direction": "receive", "headers": {"Content-Type": "application/json", **dict(back)}}
    response["status"] = status or (200 if received else 202)
    label = str(next(labels))
    return [{**each, "exchange": label, **fields} for each in [request, sent, response, *received]]


def version(name=LEGACY):
    return {"MCP-Protocol-Version": name}


@pytest.fixture
def judged(tmp_path):
    def judged(*parts):
        records = [{"time": 1.0, "server": "s", **each} for part in parts for each in part]
        path = tmp_path / "talk.jsonl"
        path.write_text(
            "".join(json.dumps(each) + "\n" for each in [{"format": "mcpref-trace", "version": 1}, *records])
        )
        return judge(path)

    return judged


def problems(report):
    return sorted({each.id for each in report.findings if each.status not in ("pass", "skip")})


@pytest.mark.parametrize(("has_result_type", "expected"), [(False, False), (True, True)])
def test_a_legacy_server_that_ignores_meta_is_not_judged_as_a_modern_one(has_result_type, expected, judged):
    result = {"tools": [], **({"resultType": "complete"} if has_result_type else {})}
    probe = ask(1, "server/discover", {"_meta": MODERN_META}, error={"code": -32601, "message": "no"})
    report = judged(probe, ask(2, "tools/list", {"_meta": MODERN_META}, result=result))
    assert ("discover.result" in problems(report)) == bool(problems(report)) == expected
    assert ("which the server does not speak" in report.render()) != expected


def test_a_modern_version_in_a_session_is_a_wrong_header(judged):
    later = [post(each, {**SESSION, **version(MODERN)}, connection="a") for each in (READY, LIST)]
    report = judged(post(initialize(), back=SESSION, connection="a"), *later)
    assert problems(report) == ["client.negotiated-header"]


def test_the_first_client_of_a_server_without_sessions_is_judged(judged):
    def run(label):
        return [*post(initialize(), connection=label), *post(LIST, version())]

    assert problems(judged(run("a"), run("b"))) == ["client.initialized"]


def test_clients_of_two_revisions_without_sessions(judged):
    first = [*post(initialize(), connection="a"), *post(READY, version())]
    second = [*post(initialize("2025-03-26"), connection="b"), *post(READY)]
    call_of_the_first = post(ask(2, "tools/call", {"name": "t"}, result=LINK), version())
    assert problems(judged(first, second, call_of_the_first)) == []


def test_a_second_session_on_one_connection_has_ids_of_its_own(judged):
    pinged = [message("receive", id=1, method="ping"), message("send", id=1, result={})]
    once = [{**each, "connection": "a"} for each in [*initialize(), *READY, *pinged]]
    assert problems(judged(once, once)) == []


def test_two_clients_at_once_without_labels(judged):
    """That is what the first release's mock recorded."""
    sent, reply = ask(2, "tools/call", {"name": "t", "_meta": {"progressToken": 1}}, result={"content": []})
    progress = message("receive", method="notifications/progress", params={"progressToken": 1, "progress": 1})
    legacy = [*initialize(), *READY, sent, progress, reply]
    discovered = {"supportedVersions": [MODERN], "capabilities": {"tools": {}}, "ttlMs": 0, "cacheScope": "public"}
    complete = {"resultType": "complete", "_meta": {META + "serverInfo": INFO}}
    modern = ask(1, "server/discover", {"_meta": MODERN_META}, result={**discovered, **complete})
    modern += ask(2, "tools/call", {"name": "t", "_meta": MODERN_META}, result={"content": [], **complete})
    for other in (legacy, modern):
        for lead, step in itertools.product(range(len(legacy)), (1, 2)):
            order = [*enumerate(legacy), *((lead + at / step, each) for at, each in enumerate(other))]
            mixed = [each for _, each in sorted(order, key=lambda pair: pair[0])]
            assert problems(judged(mixed)) == [], (lead, step)


@pytest.mark.parametrize(("seconds", "expected"), [(0.1, ["client.session-id"]), (60, [])])
def test_a_session_id_that_nobody_was_given(seconds, expected, judged):
    """After a pause, it may be that of a session from before the server was restarted."""
    refused = post(READY, {**SESSION, **version()}, status=404, connection="b", time=1 + seconds)
    assert problems(judged(post(initialize(), back=SESSION, connection="a"), refused)) == expected


@pytest.mark.parametrize(("answer", "expected"), [("1.0", ["lifecycle.unknown-version"]), ("2025-06-18", [])])
def test_a_version_that_is_no_revision_is_the_servers_fault(answer, expected, judged):
    assert problems(judged(initialize(answer=answer))) == expected


@pytest.mark.parametrize(("closed", "answered", "expected"), [(10, 10.1, ["connect"]), (0, 0.1, []), (10, 12, [])])
def test_a_reply_that_comes_only_when_stdin_is_closed(closed, answered, expected, judged):
    sent, reply = initialize()
    steps = [(0, sent), (closed, {"kind": "end", "by": "client"}), (answered, reply)]
    assert problems(judged([{**each, "time": time, "connection": "a"} for time, each in steps])) == expected
