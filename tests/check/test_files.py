"""Case files and baselines."""

import codecs
import json
import random

import pytest

from mcpref import ConfigError, Error
from mcpref.check import run
from mcpref.check.case_file import load_cases
from mcpref.mock import MockServer, Tool
from tests import generate
from tests.check.proofs import LEGACY, MODERN

SAVED = {
    "UTF-8": lambda text: text.encode(),
    "BOM, CRLF": lambda text: codecs.BOM_UTF8 + text.replace("\n", "\r\n").encode(),
    "UTF-16": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "UTF-16 BE, no BOM": lambda text: text.encode("utf-16-be"),
    "Windows-1252": lambda text: text.encode("cp1252"),
}
CASES = """\
version: 1
cases:
  - call: echo
    arguments: {text: café}
    expect: {text: café}
"""


@pytest.fixture
def mock():
    with MockServer(transport="streamable_http") as server:
        yield server


@pytest.fixture
def file(tmp_path):
    def write(content, name="file"):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return tmp_path / name

    return write


def one_case(mock, file, case, revision=LEGACY):
    (finding,) = run(mock.target, revision=revision, cases=file(f"version: 1\ncases:\n- {case}"), only="case").findings
    return finding


@pytest.mark.parametrize("save", SAVED.values(), ids=SAVED)
def test_a_case_file_loads_however_it_was_saved(mock, file, save):
    report = run(mock.target, cases=file(save(CASES)), only="case")
    assert [(each.id, each.status, each.level) for each in report.findings] == [("case.echo", "pass", "CASE")] * 2


def test_a_case_file_may_be_json_with_tabs(file):
    text = json.dumps({"version": 1, "cases": [{"read": "mock://readme"}]}, indent="\t")
    assert [each.id for each in load_cases(file(text))] == ["case.mock-readme"]


def test_arguments_are_json_values_as_written(file):
    arguments = "{a: no, b: 2025-01-01, c: 007, d: 1.5, e: true, f: null, g: '1', h: [12:30]}"
    with MockServer(transport="streamable_http", tools=[Tool("t")]) as mock:
        one_case(mock, file, f"{{call: t, arguments: {arguments}}}")
        sent = mock.wait_for("tools/call")["params"]["arguments"]
    assert sent == {"a": "no", "b": "2025-01-01", "c": "007", "d": 1.5, "e": True, "f": None, "g": "1", "h": ["12:30"]}


@pytest.mark.parametrize(
    ("case", "right", "wrong", "actual"),
    [
        ("call: echo, arguments: {text: hi}", "text: hi", "text: h", 'the text "hi"'),
        ("call: echo, arguments: {text: hi}", "contains: [h, i]", "contains: [h, o]", 'the text "hi"'),
        ("call: add, arguments: {a: 1, b: 0}", "structured: {sum: 1}", "structured: {sum: true}", '{"sum": 1}'),
        ("call: show, arguments: {kind: image}", "types: [image]", "types: [text]", 'the types ["image"]'),
        ("call: fail", "error: true", "", "a tool error"),
        ("call: nothing", "error: -32602", "error: -32601", "error -32602"),
        ("read: 'mock://pixel'", "types: [blob]", "error: true", "the result"),
        ("prompt: review, arguments: {code: 42, language: perl}", "contains: '42'", "contains: '43'", "the text"),
    ],
)
def test_each_expectation_can_pass_and_fail(mock, file, case, right, wrong, actual):
    assert one_case(mock, file, f"{{{case}, expect: {{{right}}}}}").status == "pass"
    finding = one_case(mock, file, f"{{{case}, expect: {{{wrong}}}}}")
    assert finding.status == "fail" and actual in finding.actual and "--cases" in finding.rerun


@pytest.mark.parametrize("revision", [LEGACY, MODERN])
def test_a_case_answers_the_servers_question(mock, file, revision):
    answers = "{elicitation/create: {action: accept, content: {name: Ada}}}"
    assert (
        one_case(mock, file, f"{{call: ask, answers: {answers}, expect: {{contains: Ada}}}}", revision).status == "pass"
    )


def test_what_a_case_brings_about_is_checked_too(mock, file):
    mock.set_faults(["wrong-structured-content"])
    cases = file("version: 1\ncases: [{call: add, arguments: {a: 1, b: 2}}]")
    report = run(mock.target, revision=LEGACY, cases=cases, only=["case", "tools.output-schema"])
    (failure,) = report.failures
    assert f"--only case.add,tools.output-schema --cases {cases}" in failure.rerun


def test_a_case_that_is_turned_away_does_not_pass_unseen(mock, file):
    mock.set_faults(["http-429-for-an-hour"])
    assert one_case(mock, file, "{call: echo, expect: {error: true}}").status == "error"


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("", "must be a mapping"),
        ("cases: [{call: a}]", "needs `version: 1`"),
        ("version: 2\ncases: [{call: a}]", "needs `version: 1`"),
        ("version: 1\ncases: []", "has no cases"),
        ("version: 1\ncases:\n\t- call: a", "line 3: not valid YAML"),
        ("version: 1\ncases: [{call: a, expect: {contain: b}}]", "case 1: expect has the unknown key 'contain'"),
        ("version: 1\ncases: [{call: a, expect: {text: 3}}]", "text must be text; put it in quotes"),
        ("version: 1\ncases: [{call: a, read: b}]", "exactly one of call, read, prompt"),
        ("version: 1\ncases: [{call: a}, {call: a}]", "two cases have the id case.a; give one a `name`"),
        ("version: 1\ncases:\n- call: a\n  call: b", "line 3: a key is given twice"),
        ("version: 1\ncases: &self [*self]", "nested too deeply"),
        (
            "a: &a [1, 1]\n"
            + "".join(f"{'a' * (n + 1)}: &{'a' * (n + 1)} [{('*' + 'a' * n + ', ') * 9}]\n" for n in range(1, 9)),
            "more than",
        ),
        ("\x89PNG\x01\x02", "not valid YAML"),
    ],
    ids=lambda value: repr(value[-30:]),
)
def test_a_wrong_case_file_is_refused_before_anything_is_sent(mock, file, text, said):
    with pytest.raises(ConfigError, match="cases.yaml: ") as error:
        run(mock.target, cases=file(text, "cases.yaml"))
    assert said in str(error.value) and not mock.requests


def test_a_damaged_case_file_loads_or_is_refused(file):
    rng, loaded = random.Random(0), 0
    case = {"name": "n", "prompt": "p", "arguments": {"a": 1}, "answers": {"roots/list": {}}, "expect": {"types": []}}
    for _ in range(300):
        text = json.dumps(generate.damaged(rng, {"version": 1, "cases": [case]}, 0.1))
        place = rng.randrange(len(text))
        try:
            loaded += len(
                load_cases(file(rng.choice([text, f"---\n{text[:place]}{generate.text(rng)}{text[place:]}"])))
            )
        except ConfigError as error:
            assert "file: " in str(error)
    assert 0 < loaded < 300


# Baselines

ONLY = {"revision": LEGACY, "only": ["ping", "http.origin", "pagination.invalid-cursor"]}
KNOWN = """\
{
  "version": 1,
  "known": [
    {"server": "", "revision": "2025-11-25", "id": "http.origin", "status": "fail"},
    {"server": "", "revision": "2025-11-25", "id": "pagination.invalid-cursor", "status": "warn"}
  ]
}
"""


def test_a_baseline_excuses_what_is_known_and_nothing_else(mock, tmp_path):
    path = tmp_path / "known.json"
    mock.set_faults(["accepts-any-origin", "accepts-any-cursor"])
    run(mock.target, **ONLY).write_baseline(path)
    assert path.read_text() == KNOWN
    report = run(mock.target, baseline=path, strict=True, **ONLY)
    assert report.ok and not report.stale and report.render().endswith("(2 in the baseline)\n")
    assert 'skipped="2"' in report.render("junit")

    mock.set_faults(["ping-says-pong", "accepts-any-cursor"])
    report = run(mock.target, baseline=path, **ONLY)
    assert [each.id for each in report.failures] == ["ping.empty-result"]
    assert [entry["id"] for entry in report.stale] == ["http.origin"]
    assert all("stale" in report.render(format).lower() for format in ("text", "junit", "html"))


def test_a_known_warning_does_not_excuse_a_failure(mock, file):
    mock.set_faults(["accepts-any-origin"])
    assert not run(mock.target, baseline=file(KNOWN.replace('"fail"', '"warn"')), **ONLY).ok


def test_known_errors_alone_are_not_a_pass(tmp_path):
    options = {"revision": LEGACY, "only": "tools.call", "call_read_only": True}
    for baseline in (None, tmp_path / "known.json"):
        with MockServer(transport="streamable_http", faults=["hang-up"]) as mock:
            report = run(mock.target, baseline=baseline, **options)
        report.write_baseline(tmp_path / "known.json")
    assert report.findings[0].known and not report.ok


@pytest.mark.parametrize("save", [*SAVED.values(), lambda text: text.replace('"warn"}', '"warn"}, // later').encode()])
def test_a_baseline_loads_however_it_was_saved(mock, file, save):
    mock.set_faults(["accepts-any-origin"])
    assert run(mock.target, baseline=file(save(KNOWN)), **ONLY).ok


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("", "is not a baseline"),
        ('{"version": 1, "results": []}', "is not a baseline"),
        ('{"version": 2, "known": []}', "has the version 2"),
        (KNOWN.replace('"fail"},', '"fail"}'), "line 5: not valid JSON"),
        (KNOWN.replace('"warn"', '"warning"'), "entry 2 needs"),
        ('{"version": 1, "known": ["http.origin"]}', "entry 1 needs"),
    ],
    ids=lambda value: repr(value[-30:]),
)
def test_a_wrong_baseline_is_refused_before_anything_is_sent(mock, file, text, said):
    with pytest.raises(ConfigError, match=f"known.json: .*{said}"):
        run(mock.target, baseline=file(text, "known.json"))
    assert not mock.requests


def test_a_server_that_is_down_does_not_empty_its_baseline(file):
    with MockServer(transport="streamable_http") as mock:
        url = mock.target
    path = file(KNOWN)
    with pytest.raises(Error, match="was not written"):
        run(url).write_baseline(path)
    assert path.read_text() == KNOWN


def test_writing_follows_a_link_and_leaves_no_draft(mock, file, tmp_path):
    report = run(mock.target, **ONLY)
    (tmp_path / "link").symlink_to(file(KNOWN))
    report.write_baseline(tmp_path / "link")
    assert json.loads((tmp_path / "file").read_text()) == {"version": 1, "known": []}
    for place in (tmp_path, tmp_path / "missing" / "known.json"):
        with pytest.raises(ConfigError, match="cannot be written"):
            report.write_baseline(place)
    assert sorted(each.name for each in tmp_path.iterdir()) == ["file", "link"]
