"""The checker with no thread to spare, and with no limit on time."""

import itertools
import math
import shlex

import pytest

from mcpref.check import run, settings
from mcpref.cli.parser import seconds
from mcpref.mock import MockServer
from tests.check.proofs import LEGACY, MODERN
from tests.check.scarcity import failing_thread

HTTP = "streamable_http"
UNLIMITED = {"timeout": math.inf, "startup_timeout": math.inf}
# One check of each phase, and those that would take a message that never left for one that the server ignored.
FEW = ["ping", "discover", "jsonrpc.unknown-method", "jsonrpc.envelope", "http.get", "session.ended"]


def problems(report):
    return [each for each in report.findings if each.status not in ("pass", "skip")]


@pytest.mark.parametrize(
    ("transport", "revision", "threads", "only"),
    [
        (HTTP, LEGACY, "mcpref-check", FEW),
        (HTTP, MODERN, "mcpref-check", FEW),
        ("sse", LEGACY, "mcpref-check", FEW),
        ("stdio", LEGACY, "mcpref-*", ["jsonrpc.unknown-method", "lifecycle.early-requests"]),
    ],
)
def test_whichever_thread_cannot_start_the_server_is_not_blamed(transport, revision, threads, only):
    errors = set()
    with MockServer(transport=transport, record=False) as mock:
        for nth in itertools.count():
            with failing_thread(threads, nth) as refused:
                report = run(mock.target, revision=revision, only=only)
            if not refused:
                break
            assert len(problems(report)) <= 1, report.render()
            for finding in problems(report):
                assert finding.status == "error" and "not the server: a thread could not be started" in finding.actual
                errors.add(finding.id)
    with_its_own_connection = "lifecycle.early-requests" if transport == "stdio" else "jsonrpc.unknown-method"
    assert report.ok and {"connect", with_its_own_connection} <= errors


@pytest.mark.parametrize(("transport", "threads"), [(HTTP, "mcpref-check"), ("stdio", "mcpref-*")])
def test_no_thread_at_all_is_one_error(transport, threads):
    with MockServer(transport=transport) as mock, failing_thread(threads):
        (finding,) = run(mock.target, **UNLIMITED).findings
    assert (finding.id, finding.status) == ("connect", "error") and "thread" in finding.actual


def test_a_run_that_loses_its_threads_for_good_ends_without_a_failure():
    with MockServer(transport=HTTP) as mock, failing_thread("mcpref-check", *range(30, 10_000)):
        report = run(mock.target, call_read_only=True, **UNLIMITED)
    assert {each.status for each in problems(report)} == {"error"}
    assert all("thread" in each.actual for each in problems(report))


@pytest.mark.parametrize("transport", [HTTP, "sse", "stdio"])
def test_the_timeouts_may_be_infinite(transport):
    with MockServer(transport=transport, record=False) as mock:
        report = run(mock.target, call_read_only=True, strict=True, **UNLIMITED)
    assert report.ok, report.render()
    words = shlex.split(report.findings[0].rerun)
    assert seconds(words[words.index("--timeout") + 1]) == 1e6


@pytest.mark.parametrize(
    ("fault", "only"), [("http-429-for-an-hour", "tools.call"), ("get-no-headers", "http.replay,http.get")]
)
def test_what_a_server_need_not_send_is_not_awaited_for_ever(fault, only, monkeypatch):
    monkeypatch.setattr(settings, "TIMEOUT", 1.0)
    with MockServer(transport=HTTP, faults=[fault], reply="sse") as mock:
        report = run(mock.target, revision=LEGACY, only=only, call_read_only=True, **UNLIMITED)
    assert not problems(report), report.render()


def test_a_stream_that_names_no_endpoint_is_not_awaited_for_ever(monkeypatch):
    monkeypatch.setattr(settings, "TIMEOUT", 1.0)
    with MockServer(transport="sse") as mock:
        mock._hooks.add("frame", lambda ctx, data: b": nothing\n\n")
        (finding,) = run(mock.target, **UNLIMITED).findings
    assert finding.status == "error" and "no endpoint event" in finding.actual
