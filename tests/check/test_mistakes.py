"""A finding says what really went wrong, and what to do about it."""

import re
import sys
from pathlib import Path

import pytest

from mcpref.check import run
from mcpref.check.findings import IMPACTS
from mcpref.check.rules import CHECKS
from mcpref.mock import MockServer
from tests.check.proofs import LEGACY, MODERN

# For each mistake, words that the first finding has in `actual` and in `fix`.
MISTAKES = {
    "no-flush": ("does not flush", "flush=True"),
    "no-newline": ("does not end in a newline", "end it with a newline"),
    "pretty": ("pretty-printed", "Do not indent"),
    "headers": ("Content-Length", "Send no headers"),
    "repr": ("Python dict", "json.dumps"),
    "stderr": ("reply to stderr", "Write messages to stdout"),
    "banner": ("Listening...", "to stderr"),
    "no-jsonrpc": ("jsonrpc is missing", '"jsonrpc": "2.0"'),
    "needs-id": ("crashed on notifications/initialized", "is a notification"),
    "answers-notifications": ("notifications/", "Send nothing back"),
    "fixed-id": ("came with the id 1", "Copy each request's `id`"),
    "text-id": ('the id "0"', "without changing its type"),
    "silent": ("no answer", "-32601"),
    "own-version": ('"0.1", is not a revision', LEGACY),
    "snake-version": ('"protocol_version" stands in its place', "`protocolVersion`"),
    "no-capability": ("lists tools without", '"tools": {}'),
    "true-capability": ("tools is true", '"tools": {}'),
    "python-type": ('"str"', "`string`"),
    "snake-schema": ('"input_schema" stands in its place', '"inputSchema"'),
    "parameters": ('"parameters" stands in its place', '"inputSchema"'),
    "bare-list": ("not an object", '{"tools": ['),
    "number-as-text": ("text is 7, not a string", '"text": "..."'),
    "text-as-content": ("not an array", '{"content": ['),
    "bare-result": ("content is missing", '{"content": ['),
    "snake-error": ('"is_error" stands in its place', "camelCase"),
}
NEVER_ANSWERS = ("no-flush", "no-newline", "pretty", "headers", "repr", "stderr")


def check(mistake, **options):
    command = [sys.executable, "-I", "-S", Path(__file__).with_name("first_attempt.py"), mistake]
    # Past the first handshake, these give no reply that the checker could take, however long it waited.
    is_futile = mistake in (*NEVER_ANSWERS, "fixed-id")
    times = {"timeout": 0.1, "startup_timeout": 2} if is_futile else {"timeout": 3}
    return run(command, **times, **options)


@pytest.mark.parametrize("name", CHECKS)
def test_each_check_has_an_impact_and_a_fix_of_a_sentence_or_two(name):
    check = CHECKS[name]
    assert check.impact in IMPACTS and "Fix:" not in check.requirement
    assert check.fix.endswith(".") and len(check.fix) > 20 and len(re.findall(r"\. [A-Z`]", check.fix)) < 2


@pytest.mark.parametrize("mistake", MISTAKES)
def test_the_first_finding_names_the_mistake_and_its_cure(mistake):
    first = check(mistake, call="count").render().split("\n\n")[0]
    actual, fix = re.search(r"(?s)actual:(.*)spec:.*fix:(.*)", first).groups()
    assert MISTAKES[mistake][0] in actual and MISTAKES[mistake][1] in fix, first


def test_without_a_mistake_there_are_only_minor_findings():
    assert {each.impact for each in check("none", call="count").findings if each.status in ("warn", "fail")} == {
        "minor"
    }


def test_a_reply_that_came_too_late_is_not_shown_as_what_happened():
    (finding,) = check("no-flush").findings
    assert "no answer in 2 s" in finding.actual and "protocolVersion" not in finding.actual
    assert [line["direction"] for line in finding.exchange] == ["send", "note", "note", "receive"]


def test_what_only_a_malformed_probe_provokes_says_so_and_is_minor():
    (finding,) = check("prints-parse-errors", revision=LEGACY).failures
    assert (finding.id, finding.impact) == ("stdio.stdout", "minor")
    assert finding.actual.endswith("(provoked by a malformed message that jsonrpc.parse-error sent on purpose)")


def test_what_an_ordinary_client_meets_too_is_not_put_down_to_a_probe():
    with MockServer(transport="streamable_http", faults=["result-and-error"]) as mock:
        report = run(mock.target, revision=MODERN, only=["pagination.invalid-cursor", "jsonrpc.envelope"])
    (finding,) = report.failures
    assert finding.impact == "breaks" and "provoked" not in finding.actual
