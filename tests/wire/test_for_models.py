import base64
import json
import random

import pytest

import mcpref
from mcpref.mock import MockServer, Tool

PNG = base64.b64encode(b"\x89PNG\r\n\x1a\n" + random.Random(1).randbytes(299_992)).decode()
IMAGE = {"type": "image", "data": PNG, "mimeType": "image/png"}
PLACEHOLDER = "[image: image/png, 300000 bytes]"


def text(value):
    return {"type": "text", "text": value}


@pytest.fixture
def result():
    """What a client gets from a tool that returns these blocks and fields."""
    mirror = MockServer(transport="streamable_http", tools=[Tool("t", lambda call: json.loads(call.arguments["a"]))])
    with mirror, mcpref.connect(mirror.target) as client:
        yield lambda *blocks, **fields: client.call_tool(
            "t", {"a": json.dumps({"content": blocks, **fields})}, raise_on_error=False
        )


def test_every_kind_of_block_as_text(result):
    found = result(
        text("one"),
        IMAGE,
        {"type": "audio", "data": "AAAA", "mimeType": "audio/wav"},
        {"type": "resource_link", "uri": "a:b", "name": "B", "description": "the second"},
        {"type": "resource_link", "uri": f"data:image/png;base64,{PNG}", "name": "C"},
        {"type": "resource", "resource": {"uri": "a:c", "text": "two"}},
        {"type": "resource", "resource": {"uri": "a:d", "blob": "AAAA", "mimeType": "application/pdf"}},
        {"type": "video", "data": PNG},
    )
    assert found.to_text().splitlines() == [
        "one",
        PLACEHOLDER,
        "[audio: audio/wav, 3 bytes]",
        "[link: a:b, B, the second]",
        "[link: data:image/png;base64,..., C]",
        "[resource: a:c]",
        "two",
        "[resource: a:d, application/pdf, 3 bytes]",
        "[unreadable content: video]",
    ]


def test_structured_content_stands_in_for_missing_text(result):
    assert result(structuredContent={"é": 1}).to_text() == '{"é": 1}'
    assert result(text("1"), structuredContent={"result": 1}).to_text() == "1"


def test_a_copy_of_an_image_is_left_out(result):
    repeated = result(IMAGE, structuredContent={"data": PNG})
    assert repeated.to_text() == PLACEHOLDER + '\n{"data": "[binary data left out]"}'
    assert len(repeated.to_json()) > 800_000
    assert result(text(f"({PNG})"), IMAGE).to_text() == f"([binary data left out])\n{PLACEHOLDER}"
    assert result(text(PNG[:100]), IMAGE).to_text().startswith(PNG[:100])


def test_an_image_stays_one_where_the_provider_takes_it(result):
    found = result(text("see"), {**IMAGE, "mimeType": "image/jpg"})
    image = {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": PNG}}
    assert found.to_anthropic("c") == {
        "type": "tool_result",
        "tool_use_id": "c",
        "content": [text("see"), image],
        "is_error": False,
    }
    parts = [
        {"type": "input_text", "text": "see"},
        {"type": "input_image", "image_url": f"data:image/png;base64,{PNG}"},
    ]
    assert found.to_openai("c", api="responses") == {"type": "function_call_output", "call_id": "c", "output": parts}
    assert found.to_openai("c") == {"role": "tool", "tool_call_id": "c", "content": found.to_text()}
    assert result({"type": "resource", "resource": {"uri": "a:b", "blob": PNG}}).to_anthropic("c")["content"] == [image]


@pytest.mark.parametrize("data", ["PHN2Zy8+", PNG * 14], ids=["svg", "too large"])
def test_an_image_that_would_be_refused_is_a_placeholder(result, data):
    found = result({**IMAGE, "data": data})
    assert found.to_anthropic("c")["content"] == [text(found.to_text())]
    assert found.to_openai("c", api="responses")["output"] == found.to_text()


def test_an_error_is_marked(result):
    failed = result(text("no"), IMAGE, isError=True)
    assert failed.to_anthropic("c")["is_error"] and failed.to_anthropic("c")["content"][1] == text(PLACEHOLDER)
    assert failed.to_openai("c")["content"] == f"The tool failed.\nno\n{PLACEHOLDER}"
    assert failed.to_openai("c", api="responses")["output"][0]["text"] == "The tool failed."
    assert result(text(" "), isError=True).to_anthropic("c")["content"] == [text("The tool failed.")]


def test_a_cut_is_marked():
    with mcpref.Hub([mcpref.ServerConfig("s", command=MockServer().target)], max_result_size=2) as hub:
        assert hub.call("s_echo", {"text": "abc"}).to_text() == "ab\n[truncated]"


def test_wrong_arguments(result):
    with pytest.raises(mcpref.InvalidArguments, match="api must be"):
        result().to_openai("c", api="completions")
    for convert in (result().to_openai, result().to_anthropic):
        with pytest.raises(mcpref.InvalidArguments, match="call_id must be"):
            convert(None)


def test_any_result_can_be_sent(result):
    rng = random.Random(2)
    values = ["", " ", "AAAA", "\ud800é", None, 1, {}, {"uri": "a:\ud800", "text": ""}, {"blob": "R0lGODlh"}]
    for _ in range(100):
        kinds = rng.choices(["text", "image", "audio", "resource", "resource_link", "other"], k=rng.randint(0, 4))
        keys = ("text", "data", "mimeType", "uri", "resource")
        blocks = [{"type": kind, **{key: rng.choice(values) for key in keys}} for kind in kinds]
        found = result(*blocks, isError=rng.random() < 0.3, structuredContent=rng.choice(values))
        forms = [found.to_anthropic("c"), found.to_openai("c"), found.to_openai("c", api="responses")]
        assert json.loads(json.dumps(forms, ensure_ascii=False).encode()) == forms
        assert all(block["type"] == "image" or block["text"].strip() for block in forms[0]["content"])
