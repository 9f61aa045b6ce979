import base64
import random

import pytest

from mcpref import SchemaError
from mcpref.wire import headers
from tests import generate


def test_any_text_is_safe_in_a_header_and_can_be_read_back():
    rng = random.Random(5)
    for text in [generate.text(rng) for _ in range(500)] + ["=?base64?eA==?=", " x"]:
        value = headers.encode_value(text)
        assert value.isascii() and value.isprintable() and value == value.strip()
        assert (base64.b64decode(value[9:-2]).decode() if value.startswith("=?base64?") else value) == text


def mirrored(kind="string", name="A"):
    return {"type": kind, "x-mcp-header": name}


def test_arguments_are_mirrored_from_their_paths():
    inner = {"properties": {"flag": mirrored("boolean", "Flag"), "n": mirrored("integer", "N")}}
    wanted = headers.mirrors({"properties": {"inner": inner, "absent": mirrored(), "null": mirrored(name="B")}})
    found = headers.param_headers(wanted, {"inner": {"flag": False, "n": 42.0}, "null": None})
    assert found == {"Mcp-Param-Flag": "false", "Mcp-Param-N": "42"}


@pytest.mark.parametrize(
    "properties",
    [
        {"a": mirrored(name="")},
        {"a": mirrored(name="A\r\nB")},
        {"a": mirrored(name="Region"), "b": mirrored(name="REGION")},
        {"a": mirrored("number")},
        {"a": {"type": "array", "items": mirrored()}},
        {"a": {"anyOf": [{"properties": {"b": mirrored()}}]}},
    ],
)
def test_a_bad_annotation_is_refused(properties):
    with pytest.raises(SchemaError, match="x-mcp-header"):
        headers.mirrors({"properties": properties})
