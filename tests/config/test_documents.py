"""The one reader of config files and case files. Stored files rely on each value here."""

import json
import random

import pytest

from mcpref import ConfigError
from mcpref.config.documents import read_document
from tests import generate

BOTH_WAYS = pytest.mark.parametrize("as_data", [False, True], ids=["settings", "data"])
TEXT = "no on 0755 0x1F 1_000 +1 1. .5 1e100 .inf NaN 12:30 2025-01-01".split()


@pytest.fixture
def read(tmp_path):
    def read(text, as_data):
        (tmp_path / "file").write_bytes(text.encode())
        return read_document(tmp_path / "file", as_data=as_data)[0]

    return read


@pytest.mark.parametrize(
    ("written", "setting", "data"),
    [
        (f"[{', '.join(TEXT)}]", TEXT, TEXT),
        ("[TRUE, false, Null, ~, -7, '1']", [True, False, None, None, -7, "1"], [True, False, None, None, -7, "1"]),
        ("[1.10, 1e3, -0]", ["1.10", "1e3", "-0"], [1.1, 1000.0, 0]),
        ("1234567890123456789", "1234567890123456789", 1234567890123456789),
        ("{1: a, no: b, c: }", {"1": "a", "no": "b", "c": None}, {"1": "a", "no": "b", "c": None}),
        ("{x: 1, <<: {x: 2, y: 3}}", {"x": 1, "y": 3}, {"x": 1, "y": 3}),
        ("{<<: [{x: 1}, {x: 2}]}", {"x": 1}, {"x": 1}),
        ("!secret b", NotImplemented, "b"),
        ("|\n  \xa0b", "b", "\xa0b"),
        ('"b\n```\n c"', "b\nc", "b ``` c"),
        ("1\n---\n", 1, 1),
    ],
)
def test_yaml_values(read, written, setting, data):
    # Comparing the text tells 1 from 1.0 and from True.
    assert repr(read(f"a: {written}", as_data=False)) == repr({"a": setting})
    assert repr(read(f"a: {written}", as_data=True)) == repr({"a": data})


def test_json_values(read):
    text = '{\n\t"a": [1.10, 1e300, "\\ud83d\\ude00 // ,]"], "b": 1, "b": 2}'
    assert read(text, as_data=False) == {"a": ["1.10", "1e300", "\U0001f600 // ,]"], "b": 2}
    assert read(text, as_data=True) == {"a": [1.1, 1e300, "\U0001f600 // ,]"], "b": 2}


def test_data_in_braces_may_be_yaml(read, caplog):
    assert read("{a: [1.5, no]}", as_data=True) == {"a": [1.5, "no"]} and not caplog.messages


@pytest.mark.parametrize(
    ("text", "as_data", "said"),
    [
        ('{"a":\n1 // hunter2\n}', True, "not valid JSON at column 3, so the file is read as YAML"),
        ("a: 1\nb: !hunter2", True, "a tag is ignored"),
        ("a: 1\nb: {<<: [hunter2]}", True, "what follows << is ignored"),
        ("a: 1\nb: {<<: hunter2}", False, "what follows << is ignored"),
        ("a: 1\nb: {{hunter2}}", True, "a key is not text"),
        ("a: 1\nb: &b {{hunter2}}\nc: *b", False, "a key is not text"),
    ],
)
def test_what_is_not_read_as_it_was_meant_is_reported_once(read, caplog, text, as_data, said):
    read(text, as_data)
    (warning,) = caplog.messages
    assert f"file: line 2: {said}" in warning and "hunter2" not in warning


@BOTH_WAYS
@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("a: *hunter2", "line 1: .* in quotes"),
        ("a: !hunter2!x", "line 1: .* in quotes"),
        ('a: "hunter2\\UFFFFFFFF"', "not valid YAML"),
        ("a: 1\n---\na: hunter2", "more than one document"),
        ('{"a":' * 100_000, "nested too deeply"),
    ],
    ids=lambda value: value[:20],
)
def test_a_malformed_file_is_refused_and_not_quoted(read, as_data, text, said):
    with pytest.raises(ConfigError, match=said) as error:
        read(text, as_data)
    assert "hunter2" not in error.value.cause.partition("file: ")[2]


def test_a_no_break_space_that_spoils_data_is_named(read):
    with pytest.raises(ConfigError, match=r"line 2: .*no-break space"):
        read("a:\xa01\nb: 2", as_data=True)


def test_data_may_hold_twice_as_many_values(read):
    def holding(thousands):
        return f"a: &a [{'[],' * 99}]\nb: &b [{'*a,' * 10}]\nc: [{'*b,' * (thousands - 1)}]"

    assert len(read(holding(199), as_data=True)["c"]) == 198
    with pytest.raises(ConfigError, match="more than 200000 values"):
        read(holding(200), as_data=True)
    with pytest.raises(ConfigError, match="more than 100000 values"):
        read(holding(100), as_data=False)


def test_a_json_value_is_the_same_data_in_either_syntax(read):
    rng = random.Random(0)
    for _ in range(40):
        value = {"a": generate.json_value(rng)}
        text = json.dumps(value, indent=rng.choice([None, 2]))
        as_yaml = "---\n" + text.replace("\\ud83d\\ude00", "\U0001f600")
        assert repr(read(text, as_data=True)) == repr(read(as_yaml, as_data=True)) == repr(value)
