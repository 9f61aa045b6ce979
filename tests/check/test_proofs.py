"""Every check passes on a mock that obeys the specification, and is broken by its named fault."""

import functools

import pytest

from mcpref.check import run
from mcpref.check.rules import CHECKS, MUST
from mcpref.mock import MockServer
from mcpref.mock.context import RpcError
from tests.check.proofs import LEGACY, MODERN, PROOFS
from tests.check.runs import CLEAN, clean_run, faulty_run, with_clean_runs, with_its_run


def test_no_check_lacks_its_fault():
    assert list(PROOFS) == list(CHECKS)


@pytest.mark.parametrize("name", [with_its_run(name) for name in PROOFS])
def test_a_check_is_broken_by_its_fault(name):
    proof = PROOFS[name]
    finding = next(each for each in faulty_run(name, proof).report.findings if each.id == name)
    assert finding.status == ("fail" if CHECKS[name].levels[proof.revision] == MUST else "warn"), finding
    assert finding.expected and finding.actual and finding.exchange
    assert f"--only {proof.beside + ',' if proof.beside else ''}{name}" in finding.rerun


def add_what_the_mock_lacks(mock):
    """Tasks, an extension, a trace, a demand for a visit to a URL, and no completions: all lawful."""

    def opening(ctx, result):
        capabilities = {name: value for name, value in result["capabilities"].items() if name != "completions"}
        tasks = {"tasks": {"list": {}, "cancel": {}, "requests": {"tools": {"call": {}}}}}
        result["capabilities"] = {**capabilities, **({"extensions": {"com.example/x": {}}} if ctx.modern else tasks)}
        result.setdefault("_meta", {})["traceparent"] = f"00-{'a' * 32}-{'b' * 16}-01"

    def methods(ctx):
        if ctx.method == "tasks/list" and not ctx.params:
            return {"tasks": []}
        raise RpcError(-32601 if ctx.method == "completion/complete" else -32602, "No such thing")

    def visit_first(ctx):
        if not ctx.modern:
            visit = {"mode": "url", "elicitationId": "1", "url": "https://example.invalid/", "message": "Sign in."}
            raise RpcError(-32042, "Sign in first", {"elicitations": [visit]})

    mock._hooks.add("incoming", visit_first, "resources/read")
    mock._hooks.add("result", opening, "initialize", "server/discover")
    mock._hooks.add(
        "incoming", methods, "completion/complete", *(f"tasks/{verb}" for verb in ("list", "get", "result", "cancel"))
    )
    return mock


@functools.cache
def clean_findings(setup):
    if setup == "extras":
        with add_what_the_mock_lacks(MockServer(transport="streamable_http")) as mock:
            only = ["tasks", "completion", "version", "elicitation", "meta"]
            return run(mock.target, only=only, call_read_only=True).findings
    if setup == "skills":
        with MockServer(transport="streamable_http", fixtures=True, page_size=2) as mock:
            return run(mock.target, only=["skills"], call_read_only=True).findings
    if setup.startswith("oauth"):
        with MockServer(transport=setup.split()[1], oauth=True) as mock:
            reports = [run(mock.target, revision=revision) for revision in ("2025-06-18", LEGACY, MODERN)]
        return [each for report in reports for each in report.findings if each.id != "connect"]
    # This case needs elicitation, which the oldest revisions lack.
    has_old_revisions = setup in ("streams", "sse, oldest")
    findings = clean_run(setup).report.findings
    return [each for each in findings if not (has_old_revisions and each.id == "case.answered")]


SETUPS = [*CLEAN, "extras", "skills", "oauth streamable_http", "oauth sse"]


@with_clean_runs
@pytest.mark.parametrize("setup", SETUPS)
def test_the_clean_mock_breaks_no_check(setup):
    findings = clean_findings(setup)
    assert findings and not [each for each in findings if each.status not in ("pass", "skip")]


@with_clean_runs
def test_every_check_passes_somewhere():
    passed = {each.id for setup in SETUPS for each in clean_findings(setup) if each.status == "pass"}
    assert not CHECKS.keys() - passed
