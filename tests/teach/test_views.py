"""Findings, filters, the one-line view, the page, and following a recording."""

import base64
import hashlib
import json
import os
import re
import signal
import subprocess
import sys
from contextlib import contextmanager
from html.parser import HTMLParser

import pytest

from mcpref.cli import main
from mcpref.teach import findings

HEADER = '{"format": "mcpref-trace", "version": 1}\n'
META = {"io.modelcontextprotocol/protocolVersion": "2026-07-28", "io.modelcontextprotocol/clientCapabilities": {}}
META["io.modelcontextprotocol/clientInfo"] = {"name": "c", "version": "1"}


def call(number, text="fine", connection="a", server="s"):
    """The two records of a tool call. A `text` that is no string breaks the schema."""
    request = {"method": "tools/call", "params": {"name": f"tool{number}", "_meta": META}}
    result = {"resultType": "complete", "content": [{"type": "text", "text": text}]}
    result["_meta"] = {"io.modelcontextprotocol/serverInfo": {"name": "s", "version": "1"}}
    common = {"time": number, "server": server, "kind": "message", "connection": connection}
    return [
        {**common, "direction": direction, "message": {"jsonrpc": "2.0", "id": number, **body}}
        for direction, body in [("send", request), ("receive", {"result": result})]
    ]


def lines(records):
    return "".join(json.dumps(record) + "\n" for record in records)


@pytest.fixture
def explained(tmp_path, capsys):
    def run(records, *options):
        (tmp_path / "r.jsonl").write_text(HEADER + lines(records))
        assert main(["explain", str(tmp_path / "r.jsonl"), *options]) == 0
        return capsys.readouterr().out

    return run


def test_a_finding_stands_at_each_message_and_its_fix_once(explained):
    records = call(1) + call(2, 7) + call(3, 7)
    out = explained(records)
    at = [part.split()[0] for part in re.split(r"(?m)^#", out) if "FAIL schema.results (server)" in part]
    assert at == ["4", "6"] and out.count("Fix:") == 1
    assert re.fullmatch(r"Found 2 failures of the server\. .* --recording \S+r\.jsonl", out.splitlines()[-1])
    unchecked = explained(records, "--no-findings")
    assert "FAIL" not in unchecked and unchecked.endswith("Nothing was checked.\n")
    steps = json.loads(explained(records, "--format", "json"))
    assert [[each["id"] for each in step["findings"]] for step in steps[2:4]] == [[], ["schema.results"]]
    assert explained(records, "--format", "mermaid").count("fail: schema.results") == 2


@pytest.mark.parametrize(
    "options, numbers",
    [
        ([], [1, 2, 3, 4, 5, 6, 7]),
        (["--match", "TOOL2"], [3, 4]),
        (["--match", 'say "é"'], [1, 2]),
        (["--match", "tool1", "--match", "fine"], []),
        (["--connection", "2"], [3, 4]),
        (["--server", "other"], [5, 6]),
        (["--problems"], [3, 4, 7]),
        (["--problems", "--connection", "1"], [7]),
    ],
)
def test_a_filter_keeps_a_request_with_its_reply(explained, options, numbers):
    records = call(1, 'Say "é"\n') + call(2, 7, "b") + call(3, server="other") + call(4)[:1]
    *shown, _ = explained(records, "--oneline", *options).splitlines()
    assert [int(line.split()[0][1:]) for line in shown] == numbers
    assert [step["number"] for step in json.loads(explained(records, "--format", "json", *options))] == numbers


@pytest.mark.parametrize("options", [["--follow", "--format", "html"], ["--oneline", "--format", "json"]])
def test_options_that_do_not_go_together(options, capsys):
    assert main(["explain", "-", *options]) == 2
    assert "only with --format text" in capsys.readouterr().err


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.text += data


HOSTILE = "</script></pre><!--<img src=x onerror=alert(1)>&amp;'"


def test_a_page_keeps_a_servers_text_as_text(explained):
    records = call(1, HOSTILE, HOSTILE, HOSTILE) + call(2, {HOSTILE: "x" * 5000})
    records += [{**records[1], "kind": kind, "text": HOSTILE, "data": HOSTILE} for kind in ("stderr", "body", HOSTILE)]
    page = Page(explained(records, "--format", "html"))
    assert not {"script", "img"} & {tag for tag, _ in page.tags} and page.text.count(HOSTILE) > 5
    assert "x" * 5000 in page.text and "The client calls the tool tool1." in page.text
    ids = {f"#{attributes.get('id')}" for _, attributes in page.tags}
    links = {attributes["href"] for _, attributes in page.tags if "href" in attributes}
    assert {link for link in links if not link.startswith("https://modelcontextprotocol.io/")} <= ids
    assert {"#s4", "#schema.results"} <= links


def test_a_long_page_holds_back_its_later_parts(explained):
    html = explained([record for number in range(600) for record in call(number, HOSTILE)], "--format", "html")
    tags = Page(html).tags
    assert sum("id" in attributes for _, attributes in tags) == 500 and html.count('<details id="s') == 1200
    assert [attributes for tag, attributes in tags if tag == "script"] == [{"type": "text/html"}] * 2 + [{}]
    digest = base64.b64encode(hashlib.sha256(re.search(r"(?s)<script>(.*)</script>", html)[1].encode()).digest())
    (policy,) = [attributes["content"] for _, attributes in tags if "http-equiv" in attributes]
    assert policy.startswith("default-src 'none';") and policy.endswith(f"script-src 'sha256-{digest.decode()}'")


@contextmanager
def following(path, *options):
    """The process, and a function that reads its output up to a line with some text."""
    command = [sys.executable, "-m", "mcpref", "explain", str(path), "--follow", "--oneline", *options]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    with subprocess.Popen(command, text=True, **pipes) as process:

        def until(text):
            seen = ""
            while text not in seen:
                line = process.stdout.readline()
                assert line, seen
                seen += line
            return seen

        try:
            yield process, until
        finally:
            process.kill()


@pytest.mark.skipif(os.name != "posix", reason="sends SIGINT")
def test_following_a_file_that_appears_grows_and_is_replaced(tmp_path):
    path, second = tmp_path / "r.jsonl", lines(call(2, 7))
    with following(path) as (process, until):
        until("Waiting for")
        path.write_text(HEADER + lines(call(1)) + second[:50])
        seen = until("answers #1")
        with path.open("a") as file:
            file.write(second[50:])
        seen += until("FAIL schema.results")
        assert "answers #3" in seen and "skipped" not in seen
        path.write_text(HEADER + lines(call(7) + call(8) + call(9)))  # The same file, and longer than before.
        assert re.search(r"(?s)Found 1 failure.*was replaced.* #1 .* tool7", until("answers #5"))
        process.send_signal(signal.SIGINT)
        assert process.stdout.read().startswith("Found no broken rule") and process.wait() == 0


def test_following_stdin_through_a_filter():
    request, reply = call(2, 7)
    with following("-", "--problems") as (process, until):
        for records, awaited in [(call(1, 7) + [request] + call(3), "answers #1"), ([reply], "answers #3")]:
            process.stdin.write(HEADER + lines(records))
            process.stdin.flush()
            seen = until(awaited)
        assert "tool2" in seen and "tool3" not in seen
        process.stdin.write(lines(call(4)[:1]))
        process.stdin.close()
        assert re.search(r"tool4 .* never answered.*\nFound 2 failures", process.stdout.read()) and process.wait() == 0


def test_a_growing_recording_is_judged_in_linear_time_and_misses_nothing(monkeypatch):
    sizes, remarks = [], findings.remarks
    monkeypatch.setattr(findings, "remarks", lambda records: sizes.append(len(records)) or remarks(records))
    monkeypatch.setattr(findings, "_SHORT", 100)
    judge, found = findings.Judge(), []
    judge.add(record for number in range(300) for record in call(number))
    for number in range(300, 600):
        judge.add(call(number, 7))
        found += judge.judge(is_over=number == 599)
    assert [step.number for step, _ in found] == list(range(602, 1201, 2)) and sum(sizes) < 6 * 1200


def test_a_long_url_is_not_broken(explained):
    url = "https://example.com/" + "/".join(["segment"] * 10)
    headers = {"WWW-Authenticate": f'Bearer resource_metadata="{url}"'}
    record = {"time": 1, "server": "s", "kind": "http", "method": "POST", "url": url, "headers": {}}
    out = explained(
        [{**record, "direction": "send"}, {**record, "direction": "receive", "status": 401, "headers": headers}]
    )
    assert out.count(url) == 2
