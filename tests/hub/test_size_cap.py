import base64
import json
import random
import re

import pytest

from mcpref.mock import Tool
from mcpref.mock.web import Response

PICTURE = base64.b64encode(random.Random(1).randbytes(3000)).decode()
IMAGE = {"type": "image", "data": PICTURE, "mimeType": "image/png"}
WRAPPED = base64.encodebytes(base64.b64decode(PICTURE)).decode()


def text(value):
    return {"type": "text", "text": value}


def embedded(**contents):
    return {"type": "resource", "resource": {"uri": "a:b", **contents}}


@pytest.fixture
def answer(serve, start):
    """What a hub makes of a server's result, for a tool, a resource or a prompt."""
    results = []

    def gate(request):
        if (request.message or {}).get("method") in ("tools/call", "resources/read", "prompts/get"):
            return Response.json(200, {"jsonrpc": "2.0", "id": request.message["id"], "result": results[-1]})

    hub = start(serve(oauth=gate, tools=[Tool("t")], revision="2025-11-25"), max_result_size=1000)
    return lambda result, name="s_t": results.append(result) or hub.call(name)


def test_binary_data_never_becomes_base64_text(answer):
    repeated = {"result": [IMAGE]}
    tool_results = [
        {"content": [IMAGE], "structuredContent": repeated},
        {"content": [], "structuredContent": repeated},
        {"content": [], "structuredContent": {"picture": WRAPPED}},
        {"content": [], "structuredContent": {"url": f"data:image/png;base64,{PICTURE}"}},
        {"content": [text(json.dumps(repeated)), IMAGE], "structuredContent": repeated},
        {"content": [text(json.dumps(repeated).replace("/", "\\/")), IMAGE]},
        {"content": [text(f"Here it is: {WRAPPED}"), IMAGE]},
        {"content": [{**IMAGE, "type": "audio"}], "structuredContent": repeated},
        {"content": [{**IMAGE, "type": "video"}], "structuredContent": repeated},
        {"content": [{**IMAGE, "type": "video"}, text(f"see {PICTURE}")]},
        {"content": [embedded(blob=PICTURE)], "structuredContent": repeated},
        {"content": [embedded(text="caption", blob=PICTURE + "!")]},
        {"content": [embedded(text=PICTURE, mimeType="image/png")]},
    ]
    contents = [{"blob": PICTURE}, {"blob": PICTURE + "!"}, {"text": WRAPPED}, {"text": f"data:a/b;base64,{PICTURE}"}]
    results = [
        *map(answer, tool_results),
        *(answer({"contents": [{"uri": "a:b", **each}]}, "s__resource.mock://pixel") for each in contents),
        answer({"messages": [{"content": each} for each in (IMAGE, text(PICTURE))]}, "s__prompt.hello"),
    ]
    for number, result in enumerate(results):
        shown = result.to_json() + json.dumps(result.raw)
        assert result.truncated and not re.search(r"[A-Za-z0-9+/]{24}", shown), number


def test_what_stands_beside_binary_data_is_kept(answer):
    small = {**IMAGE, "data": PICTURE[:1200]}
    result = answer({"content": [small], "structuredContent": {"png": small["data"], "width": 3}})
    assert (len(result.parts[0].data), result.structured) == (900, None)
    assert json.loads(result.text) == {"png": "[binary data left out]", "width": 3}
    assert answer({"content": [IMAGE], "structuredContent": {"width": 3}}).structured == {"width": 3}
    digest = "0123456789abcdef" * 4
    assert digest in answer({"content": [], "structuredContent": [digest] * 99}).text


def test_a_result_is_truncated_exactly_when_it_is_too_big(answer):
    rng = random.Random(2)

    def value(depth):
        if depth == 0 or rng.random() < 0.3:
            return rng.choice(
                [None, True, -1.2345678901234567e-300, 10 ** rng.randint(0, 900), "\0😀" * rng.randint(0, 90)]
            )
        items = [value(depth - 1) for _ in range(rng.randint(0, 3))]
        return rng.choice([items, {"\1" * rng.randint(0, 99): item for item in items}])

    for _ in range(150):
        words, structured = "😀" * rng.randint(1, 260), [value(3)]
        size = len((words + json.dumps(structured, ensure_ascii=False, separators=(",", ":"))).encode())
        assert answer({"content": [text(words)], "structuredContent": structured}).truncated == (size > 1000)
