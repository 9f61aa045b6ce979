import json
import random

import pytest
import yaml

from mcpref import ProtocolError
from mcpref.skills.frontmatter import difference, parse


def compare(text, listed):
    return difference(parse(f"---\n{text}\n---\nBody\n".encode(), forgiving=True), listed)


@pytest.mark.parametrize(
    ("text", "readings"),
    [
        ("2026-01-05", ["2026-01-05", "2026-01-05T00:00:00.000Z", "2026-01-05T00:00:00Z"]),
        ("2026-01-05 10:00:00 +01:00", ["2026-01-05T09:00:00.000Z", "2026-01-05T10:00:00+01:00"]),
        ("2026-02-31", ["2026-02-31"]),
        ("no", ["no", False]),
        ("True", [True]),
        ("1.10", [1.1, "1.10"]),
        ("1.0", [1, 1.0]),
        ("010", [8, 10, "010"]),
        ("0o17", [15]),
        ("0x1F", [31]),
        ("1e3", [1000]),
        ("1:30", [90, "1:30"]),
        ("", [None, ""]),
        ("~", [None]),
        ("=", ["="]),
        ("!!str 5", ["5"]),
        ("C# and F# # a comment", ["C# and F#"]),
        (">-\n  folded\n  text", ["folded text"]),
        ("|\n  one\n  ---\n  two", ["one\n---\ntwo\n"]),
        ("goes\n  on", ["goes on"]),
        ("'it''s 日本語 🎉'", ["it's 日本語 🎉"]),
        ("[Read, 'Bash(git:*)']", [["Read", "Bash(git:*)"]]),
        ("\n  on: push\n  1: x", [{"on": "push", "1": "x"}, {"true": "push", "1": "x"}]),
        ("[&x {b: 1, c: 1}, {<<: *x, c: 2}]", [[{"b": 1, "c": 1}, {"b": 1, "c": 2}]]),
        ("{<<: {b: 1}}", [{"b": 1}, {"<<": {"b": 1}}]),
    ],
)
def test_each_way_that_a_parser_reads_a_value_matches(text, readings):
    assert [compare(f"a: {text}", {"a": reading}) for reading in readings] == [None] * len(readings)


@pytest.mark.parametrize("text", ["Use when: asked 🎉", "[file] [options]", "**/*.ts", "*bold* text", '"Quoted" start'])
def test_a_field_that_is_not_yaml_is_its_text_only_when_forgiving(text):
    assert compare(f"a: {text}\r\nb: [1]", {"a": text, "b": [1]}) is None
    assert compare(f"a: {text}", {"a": "other"})
    with pytest.raises(ProtocolError, match="not valid YAML: line 2"):
        parse(f"---\na: {text}\n---\n".encode())


@pytest.mark.parametrize(
    ("text", "listed", "said"),
    [
        ("a: x\nallowed-tools: Bash", {"a": "x"}, "'allowed-tools' is in SKILL.md but not in the entry"),
        ("a: {}", {"a": {"b": None}}, "'a.b' is in the entry but not in SKILL.md"),
        ("a: [x, y]", {"a": ["x", "z"]}, "'a[1]' is 'y' in SKILL.md but 'z' in the entry"),
        ("a: [x, y]", {"a": ["x"]}, "'a' is a list of 2 in SKILL.md but a list of 1 in the entry"),
        ("a: '1'", {"a": 1}, "'a' is '1' in SKILL.md but 1 in"),
        ("a: 1", {"a": True}, "but true in"),
        ("a: true", {"a": 1}, "but 1 in"),
        ("a: 2026-01-05", {"a": "2026-01-06T00:00:00Z"}, "but '2026-01-06"),
        ("on: x\nyes: y", {"true": "y"}, "a map of 2"),
        ("<<: {allowed-tools: Bash}", {}, "'allowed-tools' is in SKILL.md"),
    ],
)
def test_a_difference_names_its_field(text, listed, said):
    assert said in compare(text, listed)


@pytest.mark.parametrize("content", [b"\xef\xbb\xbf--- \r\na: b\r\n---\t\r\n\xff", b"---\n# note\n\na: b\n---"])
def test_what_editors_leave_is_read(content):
    assert parse(content) == {"a": "b"}


def chain(item):
    return "a0: &a0 x\n" + "".join(f"a{n + 1}: &a{n + 1} [{item.format(n)}]\n" for n in range(50))


REFUSED = {
    "does not begin": "# Title\n---\na: b\n---\n",
    "does not end": "---\na: b\n----\n",
    "not a map": "---\n---\n",
    "longer than 65536 bytes": f"---\na: {'x' * 70_000}\n---\n",
    "more than 10000 values": f"---\n{chain('*a{0}, *a{0}')}---\n",
    "nested more than 32": f"---\na: {'[' * 100}\n---\n",
    "more than 32 deep": f"---\n{chain('*a{0}')}---\n",
    "alias has no anchor": "---\na:\n- &a [*a]\n---\n",
    "YAML tag": "---\na: !!python/name:builtins.print\n---\n",
    "'a' twice": "---\na: 1\n'a': 2\n---\n",
    "not text": "---\n[a]: 1\n---\n",
    "more than one": "---\na: 1\n--- {b: 2}\n---\n",
    "does not allow": "---\na: \x1b\n---\n",
    "not UTF-8": "---\na: \xe9\n---\n",
}


@pytest.mark.parametrize("cause", REFUSED)
def test_bad_frontmatter_is_refused_with_its_cause(cause):
    with pytest.raises(ProtocolError, match=cause):
        parse(REFUSED[cause].encode("latin-1"), forgiving=True)


def test_random_text_is_refused_or_matches_what_pyyaml_reads():
    rng, compared = random.Random(2640), 0
    words = ["a", "no", "1", "0", ".", "e", "_", "-", ":", ": ", " ", "\n  ", "\nb: ", "[", "]", ",", "'", "&x ", "*x"]
    for _ in range(600):
        text = "a: " + "".join(rng.choices(words, k=rng.randint(0, 6)))
        try:
            written = parse(f"---\n{text}\n---\n".encode())
            listed = json.loads(json.dumps(yaml.safe_load(text + "\n")))
        except (ProtocolError, yaml.YAMLError):
            continue
        compared += 1
        assert difference(written, listed) is None, text
    assert compared > 200
