"""Pairing, sentences, links and diagrams."""

import json
import random
import re
from pathlib import Path

import pytest

from mcpref.cli import main
from mcpref.teach import Recorder, sentences
from mcpref.teach.explain import explain, mermaid
from mcpref.teach.recording import read
from mcpref.wire.revisions import REVISIONS

VERSION_1 = str(Path(__file__).with_name("version-1.jsonl"))


def said(direction, message, server="s"):
    return {"time": 0, "server": server, "kind": "message", "direction": direction, "message": message}


def test_the_text_form(capsys):
    assert main(["explain", VERSION_1]) == 0
    out, err = capsys.readouterr()
    assert err == ""
    for pattern in (
        r"-> tools/call echo \(id \d+\)  \[web\]  answered in \d+\n +The client calls the tool echo\.",
        r"<- error -32601 \(id 1\)  \[old\]  answers \d+, after \d+ ms",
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
        recorder({"time": 0, "kind": "from the future"})
    with open(tmp_path / "file", "a") as file:
        for depth in (400, 900, 100_000):
            print('{"time": 0, "kind": "message", "message": {"id": ' + "[" * depth + "]" * depth + "}}", file=file)
    for form in ("text", "json", "mermaid"):
        assert main(["explain", str(tmp_path / "file"), "--format", form, "--trace"]) == 0, capsys.readouterr().err[
            -200:
        ]
        out, err = capsys.readouterr()
        assert len(out) > 5000 and "\x1b" not in out + err


@pytest.mark.parametrize("revision", REVISIONS)
def test_every_method_has_a_sentence(spec_dir, revision):
    schema = (spec_dir / "schema" / revision / "schema.json").read_text("utf-8")
    methods = set(re.findall(r'"method": {\s*"const": "([^"]+)"', schema))
    assert methods == {name for name, topic in sentences.TOPICS.items() if topic.since <= revision <= topic.until}


@pytest.mark.parametrize("revision", REVISIONS)
def test_every_link_leads_somewhere(spec_dir, revision):
    if not (spec_dir / "docs").is_dir():
        pytest.skip("MCP_SPEC_DIR has only the schemas")
    for topic in [*sentences.TOPICS.values(), sentences.UNKNOWN, sentences.INPUT_REQUIRED, sentences.TOOL_ERROR]:
        page, _, anchor = sentences.link(topic, revision).partition(".io/")[2].partition("#")
        paths = [spec_dir / "docs" / (page + ending) for ending in (".mdx", "/index.mdx")]
        headings = re.findall(r"(?m)^#+ (.*)", next(path for path in paths if path.exists()).read_text("utf-8"))
        assert not anchor or anchor in [heading.lower().replace(" ", "-") for heading in headings], (page, anchor)
