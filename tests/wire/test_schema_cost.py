"""What a schema may cost in time, memory and imports. Time is counted on a clock of the test's own."""

import itertools
import json
import subprocess
import sys
import time
import tracemalloc

import pytest

from mcpref.errors import NoVerdict
from mcpref.wire.schema import Schema

MANY = 1000
NUMBERS = list(range(MANY))


@pytest.mark.parametrize(
    ("raw", "value"),
    [
        ({"items": {"type": "integer"}}, NUMBERS),
        ({"contains": {"enum": [MANY - 1]}}, NUMBERS),
        ({"contains": {}, "minContains": MANY}, NUMBERS),
        ({"enum": NUMBERS}, -1),
        ({"const": NUMBERS}, NUMBERS),
        ({"uniqueItems": True}, NUMBERS),
        ({"propertyNames": {}}, dict.fromkeys(map(str, NUMBERS))),
        ({"not": {"allOf": [{}] * MANY}}, 1),
        ({"if": {"allOf": [{}] * MANY}}, 1),
        ({"oneOf": [{}] * MANY}, 1),
    ],
    ids=lambda each: "-".join(each)[:30] if isinstance(each, dict) else "",
)
def test_every_loop_watches_the_deadline(raw, value, monkeypatch):
    schema = Schema(raw)
    schema.problem(value)
    # Each look at this clock takes a second's hundredth, so a loop that never looks would finish in time.
    ticks = itertools.count(time.monotonic(), 0.01)
    with monkeypatch.context() as patch, pytest.raises(NoVerdict, match="takes more than 1 s"):
        patch.setattr(time, "monotonic", lambda: next(ticks))
        schema.problem(value, 1)


def named(schema_for, count):
    return {str(number): schema_for(number) for number in range(count)}


# Each makes a schema and a value of a given size, in which something long meets something that comes many times.
GROWING = {
    "anchors": lambda n: ({"$id": "urn:" + "a" * 100 * n, "$defs": named(lambda i: {"$anchor": f"a{i}"}, n)}, 1),
    "ids": lambda n: ({"$id": f"https://{'a' * 100 * n}/", "$defs": named(lambda i: {"$id": f"a{i}"}, n)}, 1),
    "references": lambda n: ({"$id": "urn:" + "a" * 100 * n, "$defs": named(lambda i: {"$ref": "#"}, n)}, 1),
    "paths": lambda n: ({"properties": {"a" * 100 * n: {"$defs": named(lambda i: {}, n)}}}, 1),
    "messages": lambda n: ({"anyOf": [{"type": "null"}] * n}, "a" * 100 * n),
    "names": lambda n: ({"anyOf": [{"additionalProperties": False}] * n}, {"a" * 100 * n: 1}),
    "copies": lambda n: ({"anyOf": [{"items": {"type": "null"}}] * n}, ["a" * 100 * n]),
    "errors": lambda n: ({"anyOf": [{"items": {"type": "null"}}] * n}, [1] * n),
}


@pytest.mark.parametrize("make", GROWING.values(), ids=GROWING)
def test_memory_grows_with_the_size_and_not_with_its_square(make):
    def peak(size):
        raw, value = json.loads(json.dumps(make(size)))
        tracemalloc.start()
        try:
            Schema(raw).problem(value)
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    peak(1)  # This pays for the imports.
    assert peak(240) < 6 * peak(60)


def test_a_deep_schema_can_be_prepared():
    raw = {"type": "null"}
    for _ in range(5000):
        raw = {"items": raw}
    assert Schema(raw).problem([]) is None


def printed_by(program):
    """The output of a new interpreter, which has not imported jsonschema."""
    command = [sys.executable, "-c", "import sys, time\nfrom mcpref.wire.schema import Schema\n" + program]
    return subprocess.run(command, capture_output=True, text=True, check=True, timeout=60).stdout.strip()


def test_a_slow_import_does_not_let_a_wrong_value_pass():
    program = """
class SlowDisk:
    def find_spec(self, name, *_):
        if name == "jsonschema":
            time.monotonic = lambda clock=time.monotonic: clock() + 60
sys.meta_path.insert(0, SlowDisk())
print(Schema({"type": "number"}).problem("three"))
"""
    assert printed_by(program) == "the value is not of type 'number'"


def test_a_good_value_for_a_pydantic_schema_does_not_need_jsonschema():
    address = {"type": "object", "title": "Address", "properties": {"city": {"type": "string", "minLength": 1}}}
    properties = {
        "age": {"anyOf": [{"type": "integer", "minimum": 0}, {"type": "null"}], "default": None},
        "home": {"anyOf": [{"$ref": "#/$defs/Address"}, {"type": "null"}]},
    }
    raw = {"type": "object", "properties": properties, "required": ["home"], "$defs": {"Address": address}}
    value = {"age": 3, "home": {"city": "Oslo"}}
    assert printed_by(f"print(Schema({raw}).problem({value}), 'jsonschema' in sys.modules)") == "None False"
