"""`judge` and `mcpref check --recording`: whose fault it is, and what a recording cannot show."""

import contextlib
import copy
import json
import random
from pathlib import Path

import pytest

import mcpref
from mcpref.check import judge
from mcpref.check.recorded import remarks
from mcpref.cli import main
from mcpref.mock import MockServer
from tests.check.proofs import LEGACY, MODERN

HEADER = {"format": "mcpref-trace", "version": 1}
SETUPS = [
    ("stdio", LEGACY),
    ("stdio", MODERN),
    ("streamable_http", LEGACY),
    ("streamable_http", MODERN),
    ("sse", "2024-11-05"),
]


def use_everything(client):
    client.list_tools()
    client.call_tool("add", {"a": 1, "b": 2})
    client.call_tool("work", {"steps": 3, "seconds": 0}, on_progress=lambda *progress: None)
    client.read_resource(client.list_resources()[0].uri)
    client.get_prompt(client.list_prompts()[0].name)
    client.ping()


def session(transport="stdio", revision=LEGACY, faults=()):
    records = []
    mock = MockServer(transport=transport, revision=revision, faults=faults, reply="sse", record=False)
    with mock, contextlib.suppress(mcpref.Error), mcpref.connect(mock.target, trace=records.append) as client:
        use_everything(client)
    return records


def on_one_worker(setup):
    return pytest.param(setup, id=" ".join(setup), marks=pytest.mark.xdist_group("-".join(setup)))


@pytest.fixture(scope="module", params=[on_one_worker(setup) for setup in SETUPS])
def clean(request):
    return session(*request.param)


@pytest.fixture
def saved(tmp_path):
    def saved(records, header=True):
        path = tmp_path / "recording.jsonl"
        lines = [json.dumps(each, separators=(",", ":")) for each in [*([HEADER] if header else []), *records]]
        path.write_text("\n".join(lines) + "\n")
        return path

    return saved


def problems(path):
    return {each.id: each for each in judge(path).findings if each.status not in ("pass", "skip")}


def status(path, name):
    return [each.status for each in judge(path, only=[name]).findings][-1]


def written(*steps):
    """The records of a legacy session over stdio, and then these: each a direction and a message, or a whole record."""
    opening = {"protocolVersion": LEGACY, "capabilities": {}, "clientInfo": {"name": "c", "version": "1"}}
    answer = {"protocolVersion": LEGACY, "capabilities": {"tools": {}}, "serverInfo": {"name": "s", "version": "1"}}
    handshake = [
        ("send", {"id": 0, "method": "initialize", "params": opening}),
        ("receive", {"id": 0, "result": answer}),
        ("send", {"method": "notifications/initialized"}),
    ]

    def record(step):
        if isinstance(step, dict):
            return step
        return {"kind": "message", "direction": step[0], "message": {"jsonrpc": "2.0", **step[1]}}

    return [{"time": 1.0, "server": "s[7]", "connection": "1", **record(step)} for step in [*handshake, *steps]]


def test_a_correct_conversation_passes_on_both_sides(clean, saved):
    report = judge(saved(clean), strict=True)
    assert report.ok, report.render()
    passed = {each.id for each in report.findings if each.status == "pass"}
    assert {"schema.results", "tools.call", "resources.read", "progress.increases", "client.envelope"} <= passed
    assert {each.side for each in report.findings if each.id.startswith("client.")} == {"client"}
    assert report.servers[0].clients == (f"mcpref {mcpref.__version__}",)


def test_a_recording_that_stops_anywhere_blames_nobody(clean, saved):
    for end in range(1, len(clean), max(1, len(clean) // 25)):
        assert problems(saved(clean[:end])) == {}, end


def test_a_recording_that_lacks_its_start_blames_nobody(clean, saved):
    for start in range(1, len(clean) - 3, max(1, len(clean) // 25)):
        assert problems(saved(clean[start:], header=False)) == {}, start


def test_a_damaged_line_blames_nobody(clean, saved):
    for line in random.Random(1).sample(range(len(clean)), min(25, len(clean))):
        assert problems(saved([*clean[:line], "damaged", *clean[line + 1 :]])) == {}, clean[line]


def test_no_value_in_any_place_breaks_a_check(clean, saved):
    chance = random.Random(2)
    values = [None, True, 0, -1.5, "", "x", [], [1], [{}], {}, {"a": []}, "***"]

    def places(value):
        inner = value.items() if isinstance(value, dict) else enumerate(value if isinstance(value, list) else ())
        for key, item in inner:
            yield value, key
            yield from places(item)

    for _ in range(40):
        records = json.loads(json.dumps(clean))
        for container, key in chance.sample(list(places(records))[1:], 30):
            container[key] = copy.deepcopy(chance.choice(values))
        broken = [each for each in judge(saved(records)).findings if "the check itself broke" in each.actual]
        assert not broken


@pytest.mark.parametrize(
    ("transport", "fault", "name"),
    [
        ("stdio", "banner", "stdio.stdout"),
        ("stdio", "wrong-structured-content", "tools.output-schema"),
        ("stdio", "exit-mid-call", "tools.call"),
        ("stdio", "duplicate-reply", "jsonrpc.one-response"),
        ("streamable_http", "lists-but-does-not-give", "resources.read"),
        ("streamable_http", "progress-stands-still", "progress.increases"),
        ("streamable_http", "empty-reply", "tools.call"),
        ("sse", "latin-1", "jsonrpc.utf-8"),
    ],
)
def test_an_ordinary_session_shows_the_servers_fault(transport, fault, name, saved):
    found = problems(saved(session(transport, faults=[fault])))
    assert name in found and {each.side for each in found.values()} == {"server"}


@pytest.mark.parametrize(
    ("command", "said"),
    [(["/no/such/program"], "/no/such/program"), (MockServer(faults=["exit-at-start"]).target, "code 3")],
)
def test_a_failed_start_is_an_error(command, said, saved):
    records = []
    with pytest.raises(mcpref.Error):
        mcpref.connect(command, trace=records.append)
    found = problems(saved(records))
    assert list(found) == ["connect"] and said in found["connect"].actual
    assert [(each.id, records[each.record]["kind"]) for each in remarks(records)] == [("connect", "end")]


def test_a_refusal_is_the_servers_fault_only_if_the_client_was_right(saved):
    refused = [
        ("send", {"id": 1, "method": "tools/list"}),
        ("receive", {"id": 1, "error": {"code": 1, "message": "no"}}),
    ]
    records = written(*refused)
    assert list(problems(saved(records))) == ["tools.list"]
    assert list(problems(saved(records[:2] + records[3:]))) == ["client.initialized"]


def test_replies_under_one_id_are_not_guessed_at(saved):
    requests = [("send", {"id": 1, "method": method}) for method in ("tools/list", "ping")]
    replies = [("receive", {"id": 1, "result": result}) for result in ({}, {"tools": []})]
    assert list(problems(saved(written(*requests, *replies)))) == ["client.request-ids"]


def test_a_masked_value_is_not_judged(saved):
    def with_image(data):
        content = [{"type": "image", "mimeType": "image/png", "data": "A" * 100 + data}]
        call = {"id": 1, "method": "tools/call", "params": {"name": "t"}}
        return saved(written(("send", call), ("receive", {"id": 1, "result": {"content": content}})))

    assert [status(with_image(data), "resources.base64") for data in ("", "???", "***")] == ["pass", "fail", "skip"]


@pytest.mark.parametrize(("seconds", "code", "expected"), [(1, 0, "pass"), (9, 0, "warn"), (1, -15, "skip")])
def test_how_long_a_server_outlives_its_stdin(seconds, code, expected, saved):
    ends = [{"kind": "end", "by": "client"}, {"kind": "end", "by": "server", "code": code, "time": 1.0 + seconds}]
    assert status(saved(written(*ends)), "stdio.exits") == expected


@pytest.mark.parametrize(
    ("seconds", "by", "expected"), [(0, "server", "pass"), (9, "client", "warn"), (0, "client", "skip")]
)
def test_how_long_a_stream_outlives_its_response(seconds, by, expected, saved):
    records = session("streamable_http", MODERN)
    for record in records:
        if record["kind"] == "end" and "exchange" in record:
            record.update(by=by, time=record["time"] + seconds)
    assert status(saved(records), "http.stream-ends") == expected


@pytest.mark.parametrize(("code", "parsing", "form"), [(-32700, "pass", "warn"), (-32600, "warn", "pass")])
def test_the_refusal_of_what_is_no_request(code, parsing, form, saved):
    cut_off = {"kind": "unparsed", "direction": "send", "problem": "not JSON", "data": '{"id": 1, "meth'}
    refusal = ("receive", {"id": None, "error": {"code": code, "message": "no"}})
    path = saved(written(cut_off, refusal, ("send", {"id": 2, "method": 42}), refusal))
    assert (status(path, "jsonrpc.parse-error"), status(path, "jsonrpc.invalid-request")) == (parsing, form)


def test_an_id_that_comes_back_as_a_float_is_the_same_number(saved):
    assert problems(saved(session(faults=["float-id"]))) == {}


def test_a_pass_says_so_if_the_server_served_nothing(saved):
    assert "no request got a result" in judge(saved(session("streamable_http", faults=["bare-401"]))).render()


def test_each_offence_is_remarked_at_its_own_record():
    report = ("receive", {"method": "notifications/progress", "params": {"progressToken": 5, "progress": 1}})
    call = ("send", {"id": 0, "method": "tools/call", "params": {"name": "t", "_meta": {"progressToken": 5}}})
    found = remarks(written(call, report, report, report, ("receive", {"id": 0, "result": {}})))
    assert [(each.record, each.id) for each in found] == [
        (3, "client.request-ids"),
        (5, "progress.increases"),
        (6, "progress.increases"),
        (7, "schema.results"),
    ]


def test_a_malformed_stray_is_remarked_at_itself():
    records = written(("receive", {"id": "x", "result": "bad"}))
    assert {each.record for each in remarks(records)} == {3}


def test_a_log_message_is_not_taken_for_that_of_a_subscription(saved):
    records, level = [], "io.modelcontextprotocol/logLevel"
    with mcpref.connect(MockServer(revision=MODERN).target, trace=records.append) as client:
        client.subscribe("mock://counter")
        client.call_tool("log", meta={level: "alert"})
    for record in records:
        if record.get("message", {}).get("method") == "subscriptions/listen":
            record["message"]["params"]["_meta"][level] = "info"
    assert status(saved(records), "logging.opt-in") == "pass"


def test_a_recording_of_the_first_release_is_judged():
    report = judge(Path(__file__).parents[1] / "teach" / "version-1.jsonl", strict=True)
    assert report.ok and [each.speaks for each in report.servers] == [(LEGACY,), (MODERN,)]
    assert {each.status for each in report.findings if each.id == "stdio.stdout"} == {"skip"}


def check(*words):
    return main(["check", *map(str, words)])


def test_the_command_has_the_reports_and_baselines_of_a_live_check(saved, tmp_path, capsys):
    path = saved(written(("send", {"id": 0, "method": "ping"}), ("receive", {"id": 0, "result": {"pong": 1}})))
    assert check("--recording", path, "--format", "json") == 1
    failed = {each["id"]: each for each in json.loads(capsys.readouterr().out)["results"] if each["status"] == "fail"}
    assert {name: each["side"] for name, each in failed.items()} == {
        "client.request-ids": "client",
        "ping.empty-result": "server",
    }
    assert failed["ping.empty-result"]["rerun"] == f"mcpref check --recording {path} --only ping.empty-result"
    assert check("--recording", path, "--skip", "client", "--fail-on", "breaks") == 0
    assert check("--recording", path, "--write-baseline", tmp_path / "known.json") == 0
    assert judge(path, baseline=tmp_path / "known.json").ok


@pytest.mark.parametrize(
    ("words", "said"),
    [
        (["--recording", Path(__file__).parents[2] / "README.md"], "is not a recording"),
        (["--recording", "EMPTY"], "has no traffic to judge"),
        (["--recording", "EMPTY", "demo"], "takes no SERVER"),
        (["--recording", "EMPTY", "--call-read-only"], "takes no --call"),
        (["demo", "--only", "client"], "a client is judged with --recording"),
    ],
)
def test_a_mistake_is_named(words, said, saved, capsys):
    code = check(*(saved([]) if word == "EMPTY" else word for word in words))
    assert code == 2 and said in capsys.readouterr().err
