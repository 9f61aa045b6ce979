"""Pairing, sentences, links and diagrams."""

import io
import json
import random
import re
import sys
from pathlib import Path

import pytest

from mcpref import layout
from mcpref.cli import main
from mcpref.recording import Recorder
from mcpref.recording.format import read
from mcpref.teach import login, sentences, transport
from mcpref.teach.explain import explain, mermaid
from mcpref.wire.revisions import REVISIONS

VERSION_1 = str(Path(__file__).with_name("version-1.jsonl"))


def said(direction, message, server="s"):
    return {"time": 0, "server": server, "kind": "message", "direction": direction, "message": message}


def test_the_text_form(capsys):
    assert main(["explain", VERSION_1]) == 0
    out, err = capsys.readouterr()
    assert err == ""
    for pattern in (
        r"-> tools/call echo \(id \d+\)  \[web\]  answered by #\d+\n +The client calls the tool echo\.",
        r"<- error -32601 \(id 1\)  \[old\]  answers #\d+, after \d+ ms",
        r"specification/2025-11-25/basic/lifecycle#initialization",
        r"specification/2026-07-28/server/tools#calling-tools",
        r"\* the probe got .*-32601",
        r"Mcp-Name: echo",
    ):
        assert re.search(pattern, out), pattern


def test_the_json_form_has_a_sentence_and_a_link_for_each_message(capsys):
    assert main(["explain", VERSION_1, "--format", "json"]) == 0
    steps = json.loads(capsys.readouterr().out)
    assert len(steps) == len(read(VERSION_1))
    assert list(steps[0])[:10] == "number time server kind direction title sentence spec pair detail".split()
    for step in steps:
        if step["kind"] in ("request", "result", "error"):
            other = steps[step["pair"] - 1]
            assert (other["pair"], other["detail"]["id"]) == (step["number"], step["detail"]["id"])
            assert step["sentence"].endswith(".") and "?" not in step["sentence"] and step["spec"]


def test_a_reply_goes_by_server_direction_and_exact_id():
    steps = explain(
        [
            said("send", {"id": 1, "method": "tools/list"}),
            said("receive", {"id": 1, "method": "ping"}),
            said("receive", {"id": 1, "result": {}}, server="other"),
            said("receive", [{"id": "1", "result": {}}, {"id": True, "result": {}}]),
            said("send", {"id": 1, "result": {}}),
            said("receive", {"id": 1, "result": {"tools": [{}]}}),
            said("receive", {"id": 1, "result": {}}),
        ]
    )
    assert [step.pair for step in steps] == [7, 6, None, None, None, 2, 1, None]
    assert steps[6].sentence == "The server lists 1 tool." and "No request was waiting" in steps[7].sentence


def test_a_cancelled_request_is_told_from_a_forgotten_one(tmp_path, capsys):
    with Recorder(tmp_path / "file") as recorder:
        for number in (1, 2, 3):
            recorder(said("send", {"id": number, "method": "ping"}))
        for number in (1, 2):
            recorder(said("send", {"method": "notifications/cancelled", "params": {"requestId": number}}))
        recorder(said("receive", {"id": 2, "result": {}}))
    assert main(["explain", str(tmp_path / "file")]) == 0
    assert re.findall(r"(?m)^#\d .*?(?:\)|cancelled)  (.*?)(?:, after.*)?$", capsys.readouterr().out) == [
        "cancelled by #4",
        "cancelled by #5  answered by #6",
        "never answered",
        "cancels #1",
        "cancels #2",
        "answers #2",
    ]


def test_a_fact_about_http_is_told_once_for_each_server():
    def http(direction, method, server="s", status=None, **headers):
        headers = {name.replace("_", "-"): value for name, value in headers.items()}
        return {**said(direction, None, server), "kind": "http", "method": method, "status": status, "headers": headers}

    accept = "application/json, text/event-stream"
    steps = explain(
        [
            http("send", "POST", Accept=accept),
            http("receive", "POST", status=200, Mcp_Session_Id="***"),
            http("send", "POST", Accept=accept),
            http("send", "POST", "other", accept=accept),
            http("send", "GET", Accept="application/json"),  # OAuth's metadata is no stream
            http("send", "GET", Accept="text/event-stream"),
            http("receive", "GET", status=405),
        ]
    )
    told = [transport.POST, transport.NEW_SESSION, None, transport.POST, None, transport.GET, transport.NO_SUCH_VERB]
    assert [step.sentence for step in steps] == [fact.says if fact else "" for fact in told]


def test_laid_out_json_is_the_same_json_and_fits():
    rng = random.Random(5)

    def value(depth):
        if depth == 0 or rng.random() < 0.3:
            return rng.choice([None, True, 7, "", "a b", '"{[,', "é\n", [], {}])
        items = [value(depth - 1) for _ in range(rng.randrange(1, 5))]
        return items if rng.random() < 0.4 else {f"key{number}": item for number, item in enumerate(items)}

    for _ in range(500):
        message, room = value(5), rng.randrange(40, 100)
        alike = json.loads(json.dumps(message).replace("7", "8").replace("key", "KEY"))  # It reuses the first's layout.
        for each in (message, alike):
            lines = layout.lines(each, room)
            assert json.loads("\n".join(lines)) == each and max(map(len, lines)) <= room


def test_a_part_of_a_recording_on_stdin(monkeypatch, capsys):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(Path(VERSION_1).read_bytes()[-3000:])))
    assert main(["explain", "-", "--format", "json"]) == 0
    out, err = capsys.readouterr()
    assert len(json.loads(out)) == Path(VERSION_1).read_bytes()[-3000:].count(b"\n") - 1
    assert "stdin lacks its first line" in err and "skipped line 1" in err


def test_the_diagram_keeps_a_servers_text_as_text():
    hostile = 'x\nend; %%{init}%% <script>"`#\x1b'
    diagram = mermaid(
        explain(
            [
                said("send", {"id": 1, "method": "ping"}, hostile),
                said("receive", {"method": hostile}, hostile),
                said("receive", {"id": 1, "error": {"code": 7}}, hostile),
            ]
        )
    )
    label = "x end#59; #37;#37;#123;init#125;#37;#37; #60;script#62;#34;#96;#35;?"
    assert diagram.splitlines() == [
        "sequenceDiagram",
        "    participant C as client",
        f"    participant S1 as {label}",
        "    C->>S1: ping (id 1)",
        f"    S1-)C: {label}",
        "    S1--xC: error 7 (id 1)",
    ]


def test_any_recording_can_be_explained(tmp_path, capsys):
    rng = random.Random(7)
    junk = [None, True, -1, 1.5, "", "\x1b[2J\ud800", [], [[]], [{"type": {}}], {}, {"a": [None]}]

    def mutate(value):
        if rng.random() < 0.08:
            return rng.choice(junk)
        if isinstance(value, dict):
            return {key: mutate(item) for key, item in value.items() if rng.random() > 0.05}
        return value

    with Recorder(tmp_path / "file") as recorder:
        for record in read(VERSION_1) * 25:
            recorder(mutate(record))
            fields = "connection exchange oauth data status method code complete problem text headers".split()
            kind = rng.choice(["http", "body", "unparsed", "end", "note", "message"])
            recorder({**record, "kind": kind, **{name: rng.choice(junk) for name in rng.sample(fields, 5)}})
        recorder({"time": 0, "kind": "from the future"})
    with open(tmp_path / "file", "a") as file:
        for depth in (400, 900, 100_000):
            print('{"time": 0, "kind": "message", "message": {"id": ' + "[" * depth + "]" * depth + "}}", file=file)
    for options in ("--trace", "--json", "--format mermaid", "--format html", "--oneline --match e --problems"):
        assert main(["explain", str(tmp_path / "file"), *options.split()]) == 0, capsys.readouterr().err[-200:]
        out, err = capsys.readouterr()
        assert len(out) > 5000 and "\x1b" not in out + err


@pytest.mark.parametrize("revision", REVISIONS)
def test_every_method_has_a_sentence(spec_dir, revision):
    schema = (spec_dir / "schema" / revision / "schema.json").read_text("utf-8")
    methods = set(re.findall(r'"method": {\s*"const": "([^"]+)"', schema))
    links = {name: sentences.link(topic, revision) for name, topic in sentences.TOPICS.items()}
    assert methods == {name for name, link in links.items() if f"/specification/{revision}/" in link}


@pytest.mark.parametrize("revision", REVISIONS)
def test_every_link_leads_somewhere(spec_dir, revision):
    if not (spec_dir / "docs").is_dir():
        pytest.skip("MCP_SPEC_DIR has only the schemas")
    named = [value for module in (sentences, transport, login) for value in vars(module).values()]
    topics = [*sentences.TOPICS.values(), *transport.REQUEST_HEADERS.values()]
    topics += [value.topic for value in named if isinstance(value, login.Stage)]
    for topic in [*topics, *(value for value in named if isinstance(value, sentences.Topic))]:
        page, _, anchor = sentences.link(topic, revision).partition(".io/")[2].partition("#")
        paths = [spec_dir / "docs" / (page + ending) for ending in (".mdx", "/index.mdx")]
        headings = re.findall(r"(?m)^#+ (.*)", next(path for path in paths if path.exists()).read_text("utf-8"))
        assert not anchor or anchor in [heading.lower().replace(" ", "-") for heading in headings], (page, anchor)
