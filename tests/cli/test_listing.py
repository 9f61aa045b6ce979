"""info, tools, resources and prompts."""

import json
from pathlib import Path

import pytest

from mcpref.mock import MockServer, Resource, Tool


def entry(**options):
    command, *args = MockServer(**options).target
    return {"command": command, "args": args}


@pytest.mark.parametrize(
    "subcommand, lines",
    [
        ("info", ["name          mock", "revision      2026-07-28", "transport     stdio"]),
        ("tools", ["echo text=STRING", "add a=NUMBER b=NUMBER  (read-only)", "route region=STRING  (read-only)"]),
        ("resources", ["mock://colours/{colour}  colours  text/plain  The code of a colour."]),
        ("prompts", ["review code=STRING [language=STRING]", "    Ask for a review of some code."]),
    ],
)
def test_text(run, subcommand, lines):
    code, out, err = run(subcommand, "demo")
    assert (code, err) == (0, "") and set(lines) <= set(out.splitlines())


def test_json_is_what_the_server_sent(run):
    with MockServer(transport="streamable_http", page_size=2) as mock:
        tools, resources, prompts = (
            json.loads(run(subcommand, mock.target, "--format", "json").out)
            for subcommand in ("tools", "resources", "prompts")
        )
        for key, printed in {"tools": tools, "prompts": prompts, **resources}.items():
            pages = [message["result"].get(key) for message in mock.sent]
            assert printed and printed == [item for page in pages if isinstance(page, list) for item in page]


@pytest.mark.parametrize("subcommand", ["info", "resources", "prompts"])
def test_without_a_name_every_enabled_server_is_covered(run, subcommand):
    entries = {
        "old": entry(revision="2024-11-05"),
        "down": entry(faults=["exit-at-start"]),
        "unset": {"command": "${MCPREF_TEST_UNSET}"},
        "off": {**entry(), "disabled": True},
        "new": entry(),
    }
    Path("mcp.json").write_text(json.dumps({"mcpServers": entries}))
    code, out, err = run(subcommand)
    assert (code, [line for line in out.splitlines() if line.startswith("==")]) == (1, ["== old ==", "== new =="])
    assert (err.count("mcp[down]"), err.count("mcp[unset]")) == (1, 1)

    answers = json.loads(run(subcommand, "--format", "json").out)
    assert list(answers) == ["old", "down", "unset", "new"]
    assert answers["new"] == json.loads(run(subcommand, "new", "--format", "json").out)
    assert "MCPREF_TEST_UNSET" in answers["unset"]["error"]


def test_a_server_cannot_forge_lines_or_escapes(run):
    schema = {"type": "object", "properties": {"a\nb\x1b[2J": {"enum": ["\x9b1m", 1]}}}
    tool = Tool("evil\nfake", description="\x1b]0;title\x07one\rtwo\u202e", inputSchema=schema)
    with MockServer(transport="streamable_http", tools=[tool]) as mock:
        text = run("tools", mock.target).out
        as_json = run("tools", mock.target, "--format", "json").out
    assert text.count("\n") == 2 and (text + as_json).replace("\n", "").isprintable()
    assert json.loads(as_json)[0]["inputSchema"] == schema


def test_an_empty_list_says_so_on_stderr(run):
    with MockServer(transport="streamable_http", tools=[]) as mock:
        assert run("tools", mock.target) == (0, "", "There are no tools.\n")


def test_one_long_cell_does_not_widen_every_row(run):
    resources = [Resource("x://" + "a" * 5000, "", name="long"), Resource("x://b", "", name="short")]
    with MockServer(transport="streamable_http", resources=resources) as mock:
        lines = run("resources", mock.target).out.splitlines()
    assert [len(line) > 300 for line in lines if "x://" in line] == [True, False]
