"""mcpref's own client, with all of its features, draws no finding: neither in its own trace nor through a tap."""

import contextlib
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

import mcpref
from mcpref.auth import OAuth
from mcpref.check import judge
from mcpref.mock import AuthorizationServer, MockServer
from mcpref.wire.revisions import REVISIONS
from tests.check.clients.proofs import LEGACY, MODERN
from tests.check.clients.taps import problems, tapped

TRANSPORTS = ("stdio", "streamable_http", "sse")
HANDLERS = {
    "on_elicit": lambda params: {
        "action": "accept",
        **({"content": {"name": "Ada"}} if params["mode"] == "form" else {}),
    },
    "on_sample": lambda params: {"role": "assistant", "model": "m", "content": {"type": "text", "text": "Red."}},
    "roots": ["."],
}


def use_everything(client, revision):
    assert len(client.list_tools()) > 10
    assert client.read_resource(client.list_resources()[0].uri) and client.list_resource_templates()
    assert client.get_prompt(client.list_prompts()[0].name)
    client.complete("language", "p", prompt="review")
    client.set_log_level("error")
    client.ping()
    client.subscribe("mock://counter")
    for name, arguments in [("count", {}), ("log", {}), ("route", {"region": " Z\xfcrich"})]:
        client.call_tool(name, arguments)
    client.unsubscribe("mock://counter")
    for kind in ["sampling", "roots", *["form"] * (revision >= "2025-06-18"), *["url"] * (revision >= LEGACY)]:
        client.call_tool("ask", {"kind": kind})

    is_waiting = threading.Event()
    waiting = client.submit("wait", on_progress=lambda *_: is_waiting.set())
    assert is_waiting.wait(30)
    client.call_tool("work", {"seconds": 0}, on_progress=lambda *_: None)
    assert waiting.cancel()
    if revision >= LEGACY:
        assert "Ada" in client.call_tool("report", {"ask": True, "poll_ms": 10}).text
        client.start_task("report", {"seconds": 60}).cancel()


def judge_both_views(mock, tmp_path, use):
    own, tap = tmp_path / "own.jsonl", tmp_path / "tap.jsonl"
    recorder = mcpref.Recorder(own)
    with recorder, tapped(mock.target, tap) as target, mcpref.connect(target, trace=recorder, **HANDLERS) as client:
        use(client)
    return judge(own), judge(tap)


@pytest.mark.parametrize(
    "revision, transport", [(r, t) for r in REVISIONS for t in TRANSPORTS if (r, t) != (MODERN, "sse")]
)
def test_every_feature(revision, transport, tmp_path):
    with MockServer(transport=transport, revision=revision, tasks=True) as mock:
        reports = judge_both_views(mock, tmp_path, lambda client: use_everything(client, revision))
    for report in reports:
        assert problems(report) == {}
        passed = {each.id for each in report.findings if each.status == "pass" and each.revision == revision}
        assert {"client.params", "client.cursors", "client.results", "client.root-uris"} <= passed


@pytest.mark.parametrize(
    "fault",
    [
        *("session-expires", "lost-session-400", "get-404", "error-with-404", "sessionless", "http-429"),
        *("sse-polling", "sse-breaks-resumably", "forgets-event-ids", "server-requests", "asks-before-initialized"),
    ],
)
def test_recovering_from_a_server_is_no_fault_of_the_client(fault, tmp_path):
    def call_from_threads(client):
        with ThreadPoolExecutor(4) as pool:
            for call in [pool.submit(client.call_tool, "add", {"a": 1, "b": n}) for n in range(4)]:
                assert call.exception() is None or fault == "error-with-404"

    with MockServer(transport="streamable_http", revision=LEGACY, faults=[fault]) as mock:
        reports = judge_both_views(mock, tmp_path, call_from_threads)
    assert [problems(report, "client") for report in reports] == [{}, {}]


@pytest.mark.parametrize(
    "fault, transport, revision",
    [("unterminated-noise", "stdio", LEGACY), ("list-needs-input", "streamable_http", MODERN)],
)
def test_putting_up_with_a_server_is_no_fault_of_the_client(fault, transport, revision, tmp_path):
    def list_all(client):
        assert len(client.list_tools()) > 10
        with contextlib.suppress(mcpref.Error):
            client.list_prompts()

    with MockServer(transport=transport, revision=revision, faults=[fault]) as mock:
        reports = judge_both_views(mock, tmp_path, list_all)
    assert [problems(report, "client") for report in reports] == [{}, {}]


def test_it_asks_a_server_for_what_that_has_not_declared(tmp_path):
    """The finding is true, and docs/departures.md gives the reason."""
    with MockServer(transport="streamable_http", revision=LEGACY, faults=["declares-nothing"]) as mock:
        reports = judge_both_views(mock, tmp_path, lambda client: client.list_tools())
    assert [list(problems(report, "client")) for report in reports] == [["client.server-capabilities"]] * 2


@pytest.mark.parametrize("revision", [LEGACY, MODERN])
def test_logging_in_again_is_no_fault(revision, tmp_path):
    server = AuthorizationServer(clients={"me": "hush"})
    path = tmp_path / "own.jsonl"
    with MockServer(transport="streamable_http", revision=revision, oauth=server) as mock:
        login = OAuth(mock.target, grant="client_credentials", client_id="me", client_secret="hush")
        with mcpref.Recorder(path) as recorder, mcpref.connect(mock.target, auth=login, trace=recorder) as client:
            client.list_tools()
            server.expire_tokens()
            client.ping()
    report = judge(path)
    assert problems(report, "client") == {} and len(server.grants) == 2
    assert "pass" in [each.status for each in report.findings if each.id == "client.token-every-time"]


@pytest.mark.parametrize(
    "transport, faults, revisions",
    [
        ("streamable_http", [], REVISIONS[1:] * 2),
        ("streamable_http", ["sessionless"], REVISIONS[1:-1] * 2),
        ("sse", [], REVISIONS[:-1]),
    ],
    ids=["sessions", "sessionless", "sse"],
)
def test_several_clients_behind_one_tap(transport, faults, revisions, tmp_path):
    """They all count their ids from the same number."""

    def visit(target, revision):
        with mcpref.connect(target, protocol_version=revision, **HANDLERS) as client:
            client.call_tool("work", {"seconds": 0.01}, on_progress=lambda *_: None)
            if not faults:
                client.call_tool("ask", {"kind": "sampling"})

    path, pool = tmp_path / "tap.jsonl", ThreadPoolExecutor(len(revisions))
    with MockServer(transport=transport, faults=faults) as mock, tapped(mock.target, path) as target, pool:
        list(pool.map(lambda revision: visit(target, revision), revisions))
    assert problems(judge(path), "client") == {}
