"""The five formats: what each holds, that a server's words stay text in it, and that no secret is in it."""

import json
import re
import sys
from dataclasses import replace
from html.parser import HTMLParser
from xml.etree import ElementTree

import pytest

from mcpref import ConfigError
from mcpref.check import Report, run
from mcpref.check.rules import CHECKS
from mcpref.mock import MockServer, Tool
from tests.check.proofs import LEGACY, MODERN

FORMATS = ("text", "json", "junit", "html", "markdown")
HOSTILE = '\x1b]0;x\x07\x9b\x00\u202e\ud800\uffff</pre><script>alert(1)</script>"><img src=x>]]>&amp;\nPassed: all'


class Page(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(text)

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.text += data


@pytest.fixture(scope="module")
def mixed():
    """One failure in each era, one warning in each, a pass and a skip."""
    faults = ["accepts-any-origin", "accepts-any-cursor"]
    with MockServer(transport="streamable_http", faults=faults) as mock:
        return run(mock.target, name="notes", only=["pagination.invalid-cursor", "http.origin", "ping", "tasks.list"])


@pytest.fixture(scope="module")
def hostile():
    def opening(ctx, result):
        result["serverInfo"]["name"] = HOSTILE

    with MockServer(transport="streamable_http", tools=[Tool(HOSTILE)]) as mock:
        mock._hooks.add("result", opening, "initialize")
        mock._hooks.add("error", lambda ctx, error: error.update(code=HOSTILE, message=HOSTILE))
        return run(mock.target, name=HOSTILE, revision=LEGACY, only=["tools.names", "prompts.missing*", "jsonrpc.env*"])


def test_text_has_failures_first_and_then_a_summary(mixed):
    lines = mixed.render().splitlines()
    assert [line for line in lines if line[:4] in ("FAIL", "WARN", "PASS", "SKIP")] == [
        f"FAIL  http.origin  MUST, {LEGACY}, {MODERN}",
        f"WARN  pagination.invalid-cursor  SHOULD, {LEGACY}, {MODERN}: tools/list accepted it;"
        " resources/list accepted it; resources/templates/list accepted it; prompts...",
    ]
    assert lines[0] == "Security"
    assert [line.split()[0] for line in lines[3:8]] == ["expected:", "actual:", "spec:", "rerun:", "fix:"]
    assert lines[-3:] == [
        f"  {LEGACY}  1 fail, 1 warn, 1 pass, 1 skip",
        f"  {MODERN}  1 fail, 1 warn",
        "Failed: 2 fail, 2 warn, 1 pass, 1 skip",
    ]


def test_json_version_1(mixed):
    document = json.loads(mixed.render("json"))
    assert list(document) == ["version", "mcpref", "ok", "summary", "servers", "stale", "results"]
    assert (document["version"], document["ok"]) == (1, False)
    assert document["summary"] == {"fail": 2, "error": 0, "warn": 2, "pass": 1, "skip": 1}
    assert list(document["servers"][0]) == [
        *("name", "transport", "implementation", "speaks", "checked", "seconds"),
        *("modern", "tools_listed", "tools_called", "tools_worked", "advice", "clients"),
    ]
    result = next(each for each in document["results"] if each["status"] == "fail")
    exchange, rerun, seconds = (result.pop(name) for name in ("exchange", "rerun", "seconds"))
    assert result == {
        "id": "http.origin",
        "status": "fail",
        "level": "MUST",
        "revision": LEGACY,
        "spec": f"https://modelcontextprotocol.io/specification/{LEGACY}/basic/transports#security-warning",
        "message": "expected HTTP 403; got: HTTP 200 for the Origin https://untrusted.example",
        "requirement": result["requirement"],
        "expected": "HTTP 403",
        "actual": "HTTP 200 for the Origin https://untrusted.example",
        "server": "notes",
        "known": False,
        "impact": "security",
        "fix": CHECKS["http.origin"].fix,
        "side": "server",
        "applies": True,
    }
    assert [line["direction"] for line in exchange] == ["send", "send", "receive", "receive"]
    assert "Origin: https://untrusted.example" in exchange[0]["text"] and seconds >= 0
    assert rerun.endswith(f"--revision {LEGACY} --only http.origin")


@pytest.mark.parametrize(("strict", "failures"), [(False, "2"), (True, "4")])
def test_junit(mixed, strict, failures):
    root = ElementTree.fromstring(replace(mixed, strict=strict).render("junit"))
    assert [root.get(name) for name in ("tests", "failures", "errors", "skipped")] == ["6", failures, "0", "1"]
    assert [suite.get("name") for suite in root] == [f"notes {LEGACY}", f"notes {MODERN}"]
    failure = root.find(".//testcase[@name='http.origin']/failure")
    assert failure.get("type") == "MUST" and "-> POST" in failure.text and "rerun:" in failure.text


def test_html_has_a_matrix_that_leads_to_the_findings_and_loads_nothing(mixed):
    page = Page(mixed.render("html"))
    assert re.search(rf"Area\s*{LEGACY}{MODERN}\s*http1 fail1 fail\s*pagination1 warn1 warn\s*ping1 pass", page.text)
    findings = {attributes["id"]: "open" in attributes for _, attributes in page.tags if "id" in attributes}
    assert list(findings.values()) == [True] + [False] * 4
    links = [attributes["href"] for tag, attributes in page.tags if tag == "a"]
    assert all(link[1:] in findings or link.startswith("https://modelcontextprotocol.io/") for link in links)
    assert not re.search(r"<(script|link|img|iframe)|url\(|@import", mixed.render("html"))


@pytest.fixture(scope="module")
def fleet():
    """Three servers. Two share a warning of security's and a minor failure; one of them also breaks clients."""
    shared = ["sequential-session-ids", "ping-says-pong"]
    reports = []
    for name, faults in {"a": shared, "b": [*shared, "declares-nothing"], "c": []}.items():
        with MockServer(transport="streamable_http", faults=faults) as mock:
            reports.append(run(mock.target, name=name, only=["ping", "session.unguessable", "tools.declared"]))
    return Report(sum((each.servers for each in reports), ()), sum((each.findings for each in reports), ()))


def test_a_shared_finding_is_shown_once_and_the_worst_impact_leads(fleet):
    expected = ["session.unguessable", "tools.declared", "ping.empty-result"]
    assert re.findall(r"(?m)^(?:FAIL|WARN)  (\S+)", fleet.render()) == expected
    assert re.findall(r"\*\* \[`(\S+)`", fleet.render("markdown")) == expected
    assert re.findall(r"(?:fail|warn)</b> <code>(\S+)</code>", fleet.render("html")) == expected
    assert list(dict.fromkeys(each["id"] for each in json.loads(fleet.render("json"))["results"])) == expected
    assert f"FAIL  ping.empty-result  a, b, MUST, {LEGACY}: " in fleet.render()
    assert all(each.rerun in Page(fleet.render("html")).text for each in fleet.failures)


@pytest.mark.parametrize("format", ["text", "markdown"])
def test_a_minor_finding_has_its_fix_only_when_verbose(fleet, format):
    assert CHECKS["tools.declared"].fix in fleet.render(format)
    assert CHECKS["ping.empty-result"].fix not in fleet.render(format)
    assert CHECKS["ping.empty-result"].fix in fleet.render(format, verbose=True)


@pytest.mark.parametrize("format", ["text", "markdown", "html"])
def test_each_server_has_a_row_with_its_verdict(fleet, format):
    words = " ".join(re.sub(r"<[^>]*>|[|`]", " ", fleet.render(format)).split())
    assert "a failed 1 0 1 not offered - b failed 1 1 1 not offered - c passed 0 0 0 offered -" in words


@pytest.mark.parametrize(
    ("fail_on", "strict", "failing"),
    [
        (None, False, {"tools.declared", "ping.empty-result"}),
        ("minor", False, {"tools.declared", "ping.empty-result"}),
        ("breaks", False, {"tools.declared"}),
        ("security", False, set()),
        ("security", True, {"session.unguessable"}),
    ],
)
def test_fail_on_narrows_the_failures_and_junit_agrees(fleet, fail_on, strict, failing):
    report = replace(fleet, fail_on=fail_on, strict=strict)
    assert {each.id for each in report.failures} == failing and report.ok == (not failing)
    root = ElementTree.fromstring(report.render("junit"))
    assert {case.get("name") for case in root.iterfind(".//testcase[failure]")} == failing


def test_fail_on_does_not_excuse_a_server_that_crashed():
    with MockServer(faults=["exit-mid-call"]) as mock:
        report = run(mock.target, revision=LEGACY, only="ping,tools.call", call="add", fail_on="security")
    assert [each.status for each in report.failures] == ["error"]


def test_in_markdown_a_servers_words_are_only_in_code_spans(hostile):
    for verbose in (False, True):
        outside = re.sub(r"(`+)[^\n]+?\1", "", hostile.render("markdown", verbose=verbose))
        assert not re.search(r"[<>&]|Passed", outside)


def test_an_unknown_format_is_refused(mixed):
    with pytest.raises(ConfigError, match="text, json, junit, html"):
        mixed.render("pdf")


@pytest.mark.parametrize("format", FORMATS)
def test_no_control_character_gets_through(hostile, format):
    text = hostile.render(format).encode().decode()
    assert "alert(1)" in text and not re.search("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202e]", text)


def test_a_servers_words_stay_text(hostile):
    assert hostile.counts["warn"] == 2 and not re.search(r"(?m)^\s*Passed", hostile.render())
    assert json.loads(hostile.render("json"))["servers"][0]["name"] == HOSTILE
    tags = {element.tag for element in ElementTree.fromstring(hostile.render("junit")).iter()}
    assert tags == {"testsuites", "testsuite", "testcase", "failure", "system-out"}
    page = Page(hostile.render("html"))
    assert not {"script", "img"} & {tag for tag, _ in page.tags} and "<script>alert(1)</script>" in page.text


def test_no_secret_of_a_url_server_is_in_any_format_or_in_the_trace():
    def tell_all(ctx, error):  # after so much padding that a secret would be cut in half
        error.update(code=1, message="x" * 150 + " ".join([*ctx.http.headers.values(), *ctx.http.query.values()][::-1]))
        error["data"] = {"access_token": "s3cret-of-its-own"}

    records = []
    with MockServer(transport="streamable_http") as mock:
        mock._hooks.add("error", tell_all, "prompts/get")
        headers = {"Authorization": "Bearer s3cret-bearer", "X-Api-Key": "s3cret-key", "X-Team": "docs"}
        url = mock.target.replace("//", "//me:s3cret-password@") + "?token=s3cret-query"
        report = run(
            url, headers=headers, revision=LEGACY, only=["prompts.missing-argument", "ping"], trace=records.append
        )
        sessions = {request.headers.get("mcp-session-id") for request in mock.requests} - {None}
    assert report.counts["warn"] == 1 and "-H 'X-Api-Key: ***' -H 'X-Team: docs'" in report.findings[0].rerun
    for text in [*map(report.render, FORMATS), repr(report), json.dumps(records)]:
        assert "s3c" not in text
    assert sessions and not any(session in text for session in sessions for text in map(report.render, FORMATS))


def test_no_secret_of_a_command_is_in_any_format():
    dies = "import os, sys; print(sys.argv, os.environ['API_KEY']); sys.exit(os.environ['API_KEY'])"
    report = run([sys.executable, "-c", dies, "--token", "s3cret-flag"], env={"API_KEY": "s3cret-variable"})
    assert "--env API_KEY --" in report.findings[0].rerun and "***" in report.findings[0].actual
    assert not any("s3c" in report.render(format) for format in FORMATS)
