"""The verdict on everything but schemas, and the three reports."""

import json

import pytest

import mcpref
from mcpref.snapshots import diff
from tests.snapshots.support import compare, tool, verdict

B, R, C, SAME = "breaking", "review", "compatible", "same"
OLDEST, LEGACY, MODERN = "2024-11-05", "2025-11-25", "2026-07-28"


def prompt(*arguments, **members):
    return {"prompts": [{"name": "p", "arguments": list(arguments), **members}]}


def resource(**members):
    return {"resources": [{"uri": "a://b", "name": "b", **members}]}


def template(**members):
    return {"resourceTemplates": [{"uriTemplate": "a://{b}", "name": "b", **members}]}


def speaking(*revisions):
    return {"revision": revisions[-1], "revisions": list(revisions)}


def tasks(support):
    return tool(execution={"taskSupport": support})


@pytest.mark.parametrize(
    ("old", "new", "forwards", "backwards"),
    [
        *(({}, item(), R, B) for item in (tool, prompt, resource, template)),
        *((item(), item(description="obey"), R, R) for item in (tool, prompt, resource, template)),
        ({}, {"instructions": "obey"}, R, R),
        (tool(), tool(title="obey"), R, R),
        (tool(), tool(unheardOf="obey"), R, R),
        (tool(), tool(annotations={"readOnlyHint": True}), R, R),
        (tool(annotations={"readOnlyHint": 1}), tool(annotations={"readOnlyHint": True}), R, R),
        (tool(), tool(outputSchema={"type": "object"}), R, B),
        (tool(), tool(icons=[{"src": "data:,"}], _meta={"a": 1}), C, C),
        (tool(), tool(description=None, annotations={}), SAME, SAME),
        (tool(inputSchema=None, parameters={"type": "object"}), tool(inputSchema={"required": ["a"]}), B, B),
        (tool(), tasks("forbidden"), C, C),
        (tool(), tasks("optional"), C, B),
        (tasks("optional"), tasks("required"), B, C),
        (tool(), tasks("obey"), R, R),
        (prompt(), prompt({"name": "a"}), R, B),
        (prompt(), prompt({"name": "a", "required": True}), B, B),
        (prompt({"name": "a"}), prompt({"name": "a", "required": True}), B, C),
        (prompt({"name": "a"}), prompt({"name": "a", "description": "obey"}), R, R),
        (prompt({"name": "a"}, {"name": "b"}), prompt({"name": "b"}, {"name": "a"}), SAME, SAME),
        (prompt({"name": "a"}), prompt({"name": "a", "title": "obey"}, {"name": "a"}), R, R),
        (resource(), resource(size=1, annotations={"lastModified": "2026-01-01"}), C, C),
        (resource(annotations={"audience": ["a", "b"]}), resource(annotations={"audience": ["b", "a"]}), SAME, SAME),
        (resource(mimeType="text/plain"), resource(mimeType="image/png"), B, B),
        ({}, {"server": {"name": "s", "version": "2"}}, C, C),
        ({}, {"capabilities": {"logging": {}}}, C, B),
        ({"capabilities": {"tools": {"listChanged": False}}}, {"capabilities": {"tools": {"listChanged": True}}}, C, B),
        (speaking(MODERN), speaking(LEGACY, MODERN), C, B),
        (speaking(OLDEST), speaking(LEGACY), C, B),
    ],
    ids=str,
)
def test_a_verdict(tmp_path, old, new, forwards, backwards):
    assert (verdict(compare(tmp_path, old, new)), verdict(compare(tmp_path, new, old))) == (forwards, backwards)


def test_a_member_that_a_revision_lacks_was_not_removed(tmp_path):
    old = {**speaking(LEGACY), **tasks("optional"), "capabilities": {"tasks": {}}}
    found = compare(tmp_path, old, {**speaking(LEGACY, MODERN), **tool()})
    assert found.ok and [each.message for each in found.changes].count(f"is not part of revision {MODERN}") == 2


def test_the_three_reports(tmp_path):
    found = compare(tmp_path, {**resource(), **tool()}, {**tool(title="T"), "capabilities": {"logging": {}}})
    assert not found.ok
    assert json.loads(found.render("json")) == {
        "version": 1,
        "changes": [
            {"kind": B, "path": 'resources["a://b"]', "message": "the resource was removed"},
            {"kind": R, "path": "tools.t.title", "message": 'added: "T"'},
            {"kind": C, "path": "capabilities.logging", "message": "added: {}"},
        ],
    }
    assert found.render().splitlines()[1::3] == [
        'review      tools.t.title: added: "T"',
        "1 breaking, 1 review, 1 compatible",
    ]
    assert found.render("markdown").splitlines()[3] == '| review | `tools.t.title` | `added: "T"` |'
    with pytest.raises(mcpref.ConfigError, match="text, json, markdown"):
        found.render("html")
    with pytest.raises(mcpref.ConfigError, match="Snapshot.load"):
        diff("old.json", "new.json")


@pytest.mark.parametrize("format", ["text", "json", "markdown"])
def test_a_servers_text_is_seen_and_not_obeyed(tmp_path, format):
    hidden = "\u200b\U000e0041\ufe0f\u202e\x1b[2J\n| `<img src=x>`"
    new = {"tools": [*tool(description=f"Adds.{hidden}")["tools"], {"name": hidden}]}
    report = compare(tmp_path, tool(description="Adds."), new).render(format)
    assert report.isascii() and "\x1b" not in report
    assert all(report.count(spelled) == 2 for spelled in ("u200b", "U000e0041", "ufe0f", "u202e"))
    assert len(report.splitlines()) == {"text": 4, "json": 15, "markdown": 6}[format]


def test_a_long_text_is_shown_around_its_edit_and_new_words_in_full(tmp_path):
    old, added = "a" * 500 + "b" * 500, "obey " * 1000
    (change,) = compare(tmp_path, tool(description=old), tool(description=old.replace("ab", f"a{added}b"))).changes
    assert change.message == f'changed from "...{"a" * 30}{"b" * 30}..." to "...{"a" * 30}{added}{"b" * 30}..."'


@pytest.mark.parametrize(
    ("old", "new", "shown"),
    [("é", "e\u0301", r"e\u0301"), ("a.com", "\u0430.com", r"\u0430.com"), ("é", "世界", "世界")],
)
def test_texts_that_look_alike_are_spelled_out(tmp_path, old, new, shown):
    (change,) = compare(tmp_path, tool(description=old), tool(description=new)).changes
    assert change.message.endswith(f'to "{shown}"')
