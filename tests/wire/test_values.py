import json
import random
from contextlib import suppress

import pytest

import mcpref
from mcpref.wire import content, listings
from tests import generate

IMAGE = {"type": "image", "data": "+/8=", "mimeType": "image/png", "annotations": {"priority": 1}}
ICONS = [
    {"src": "https://a.example/l.png", "theme": "light"},
    {"src": "data:,d", "theme": "dark", "sizes": "16x16 any"},
]


def text(value):
    return {"type": "text", "text": value}


@pytest.mark.parametrize(
    ("raw", "expected"),
    [
        ({"content": [text("5")], "structuredContent": {"sum": 5}}, '{"sum": 5}'),
        ({"content": [text("no")], "structuredContent": False}, "false"),
        ({"content": [text('{"a":  1}')]}, '{"a":  1}'),
        ({"content": [text('{"a": 1'), text("é")]}, '"{\\"a\\": 1\\né"'),
        ({"content": [text("NaN")]}, '"NaN"'),
        ({"content": [text("\ud800")]}, '"\\ud800"'),
        ({"structuredContent": [float("nan")]}, "[null]"),
        ({"content": []}, '""'),
        (
            {"content": [IMAGE, text("a")], "structuredContent": 1},
            json.dumps({"text": "a", "parts": [IMAGE], "structured": 1}),
        ),
    ],
)
def test_to_json(raw, expected):
    assert content.tool_result(raw).to_json() == expected


@pytest.mark.parametrize("data", ["+/8=", "+/8", "-_8=", "+/\r\n8=\n", "data:image/png;base64,+/8="])
def test_base64_as_encoders_write_it(data):
    block = content.block({**IMAGE, "data": data})
    assert (block.kind, block.data, block.annotations) == ("image", b"\xfb\xff", {"priority": 1})


@pytest.mark.parametrize("raw", [{**IMAGE, "data": "not base64!"}, {"type": "video", "x": 1}, {"type": "text"}])
def test_an_unreadable_block_loses_nothing(raw):
    block = content.block(raw)
    assert isinstance(block, mcpref.Unknown) and block.raw == raw


def test_an_icon_is_picked_by_theme_and_unsafe_ones_are_rejected():
    info = listings.server_info({"name": "s", "icons": [{"src": "javascript:alert(1)"}, *ICONS]})
    assert info.icon("dark").sizes == ("16x16", "any")
    assert info.icon().theme == info.icon("sepia").theme == "light"
    assert listings.server_info(None).icon() is None


def test_damaged_values_never_raise_anything_but_a_protocol_error():
    rng = random.Random(8)
    blocks = [
        IMAGE,
        text("a"),
        {"type": "resource", "resource": {"uri": "a:b", "blob": "eA=="}},
        {"type": "resource_link", "uri": "a:b"},
    ]
    result = {
        "content": blocks,
        "contents": [blocks[2]["resource"]],
        "messages": [{"role": "user", "content": IMAGE}],
        "completion": {"values": ["a"]},
    }
    item = {
        "name": "n",
        "uri": "a:b",
        "uriTemplate": "a:{b}",
        "icons": ICONS,
        "annotations": {"title": "t"},
        "arguments": [{"name": "a"}],
        "inputSchema": {},
    }
    for _ in range(1000):
        raw = {key: {key: generate.damaged(rng, value)} for key, value in result.items()}
        with suppress(mcpref.ProtocolError):
            json.loads(content.tool_result(raw["content"]).to_json())
        with suppress(mcpref.ProtocolError):
            assert isinstance(content.resource_result(raw["contents"]).text, str)
        with suppress(mcpref.ProtocolError):
            assert isinstance(content.prompt_result(raw["messages"]).text, str)
        with suppress(mcpref.ProtocolError):
            assert all(isinstance(value, str) for value in content.completion(raw["completion"]).values)
        for read in (
            listings.tool,
            listings.resource,
            listings.resource_template,
            listings.prompt,
            listings.server_info,
        ):
            with suppress(mcpref.ProtocolError):
                assert isinstance(read(generate.damaged(rng, item)).name, str)
