"""call, read, prompt and send."""

import base64
import json
import os
import random
import sys
from pathlib import Path

import pytest

from mcpref.cli import main, values
from mcpref.errors import ConfigError
from mcpref.mock import MockServer, Tool

SCHEMA = {
    "type": "object",
    "properties": {
        "text": {"type": "string"},
        "count": {"type": "integer"},
        "ratio": {"type": "number"},
        "flag": {"type": "boolean"},
        "maybe": {"anyOf": [{"type": "integer"}, {"type": "null"}]},
        "either": {"type": ["integer", "string"]},
        "level": {"enum": [1, 2, 3]},
        "sizes": {"type": "array", "items": {"$ref": "#/$defs/size"}},
        "tags": {"type": "array", "items": {"type": "string"}},
        "point": {"$ref": "#/$defs/point"},
        "upload": {"type": "string", "contentEncoding": "base64"},
        "anything": {},
    },
    "$defs": {"size": {"type": "integer"}, "point": {"type": "object"}},
}
BLOB = {"blob": base64.b64encode(b"data").decode(), "mimeType": "application/json"}
TOOLS = [
    Tool("mirror", inputSchema=SCHEMA),
    Tool("bare", inputSchema={"type": "object"}),
    Tool("structured", lambda call: {"content": [], "structuredContent": {"a": 1}}),
    Tool("result", lambda call: dict(call.arguments)),
    Tool("blob", lambda call: {"content": [{"type": "resource", "resource": {**BLOB, **call.arguments}}]}),
    Tool("leak", lambda call: {"content": [{"type": "text", "text": call.headers["x-api-key"]}], "isError": True}),
]


@pytest.fixture(scope="module")
def url():
    with MockServer(transport="streamable_http", tools=TOOLS) as mock:
        yield mock.target


@pytest.mark.parametrize(
    "words, expected",
    [
        (["text=123", "count=123"], {"text": "123", "count": 123}),
        (["text=", "count=-007", "ratio=.5"], {"text": "", "count": -7, "ratio": 0.5}),
        (["text=a=b:=c", "count=12345678901234567890"], {"text": "a=b:=c", "count": 12345678901234567890}),
        (["text=true", "flag=True"], {"text": "true", "flag": True}),
        (["text=null", "flag=no", "maybe=null"], {"text": "null", "flag": False, "maybe": None}),
        (["maybe=4", "either=4", "level=2", "anything=4"], {"maybe": 4, "either": "4", "level": 2, "anything": "4"}),
        (["sizes=1", "sizes=2", "tags=1"], {"sizes": [1, 2], "tags": ["1"]}),
        (["sizes=[1, 2]", "tags=", 'point={"x": 1}'], {"sizes": [1, 2], "tags": [], "point": {"x": 1}}),
        (["either:=4", 'text:="@home"'], {"either": 4, "text": "@home"}),
        (["count=2", '{"count": 1, "text": "a"}'], {"count": 2, "text": "a"}),
    ],
)
def test_arguments_are_typed_by_the_schema(run, url, words, expected):
    code, out, err = run("call", url, "mirror", *words)
    assert (code, err) == (0, "")
    assert json.dumps(json.loads(out), sort_keys=True) == json.dumps(expected, sort_keys=True)  # 1 is not true


@pytest.mark.parametrize(
    "words, message",
    [
        (["count=1.5"], "count: the value is not of type 'integer'; it takes [text=STRING]"),
        (["ratio=nan"], "ratio: "),
        (["ratio=1e999"], "ratio: "),
        (["flag=perhaps"], "flag: "),
        (["sizes=x"], "sizes[0]: "),
        (["count=1", "password:hunter2"], "argument 2 is not key=value, key:=json or key=@file; the keys are text, c"),
        (["text=\udcff"], "text is not UTF-8"),
        (['{"text": "\udcff"}'], "the argument is not UTF-8"),
        (["--text", "hi"], "unknown option --text; an argument is written key=value"),
        (["=1"], "argument 1 is not key=value"),
        (["count=1", "count=2"], "count is given twice"),
        (["count:=NaN"], "the value of count is not JSON"),
        (["point:=" + "[" * 100_000], "the value of point is n"),
        (["text=@nobody"], "cannot read nobody"),
        (["{'text': 1}"], "is not JSON"),
    ],
)
def test_wrong_arguments_are_named(run, url, words, message):
    code, out, err = run("call", url, "mirror", *words)
    assert (code, out, err.count("\n")) == (2, "", 1) and message in err and "hunter2" not in err


def test_a_near_miss_of_an_argument_warns(run, url):
    assert run("call", url, "mirror", "cuont=1").err == "warning: there is no argument 'cuont'; did you mean 'count'?\n"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_files_and_stdin_as_people_save_them(run, url, encoding):
    Path("note.txt").write_bytes("thé\r\n".encode(encoding))
    Path("point.json").write_bytes('{"x": "é"}\r\n'.encode(encoding))
    Path("count.txt").write_bytes("3\r\n".encode(encoding))
    out = run("call", url, "mirror", "text=@note.txt", "point:=@point.json", "count=@count.txt").out
    assert json.loads(out) == {"text": "thé\r\n", "point": {"x": "é"}, "count": 3}
    for words in ([], ["-"], ["@point.json"]):
        assert json.loads(run("call", url, "mirror", *words, stdin=Path("point.json").read_bytes()).out) == {"x": "é"}
    assert json.loads(run("call", url, "mirror", "text=@-", stdin="é".encode(encoding)).out) == {"text": "é"}


def test_a_binary_file_goes_only_where_base64_is_declared(run, url):
    Path("data.bin").write_bytes(b"\x89\xff")
    assert json.loads(run("call", url, "mirror", "upload=@data.bin").out) == {"upload": "if8="}
    code, _, err = run("call", url, "mirror", "text=@data.bin")
    assert code == 2 and "data.bin is not UTF-8" in err


def test_stdin_must_hold_an_object_or_nothing(run, url):
    assert run("call", url, "mirror", stdin="\n") == (0, "{}\n", "")
    assert run("call", url, "mirror", stdin="[1]") == (2, "", "mcpref: stdin must be a JSON object\n")


def test_a_silent_pipe_on_stdin_neither_hangs_nor_runs_a_tool_without_its_arguments(url, monkeypatch, capsys):
    reader, writer = os.pipe()
    with open(reader) as stdin, open(writer, "w"):
        monkeypatch.setattr(sys, "stdin", stdin)
        assert main(["call", url, "bare"]) == main(["call", url, "mirror", "{}"]) == 0
        assert main(["call", url, "mirror", "--timeout", "2"]) == 2
    out, err = capsys.readouterr()
    assert out == "{}\n{}\n" and "nothing came on stdin" in err


def test_any_words_give_json_or_a_config_error():
    rng = random.Random(1)
    pieces = [*'=:{}[]",.-+e019 é\n', "null", "true", "NaN", "²"]
    loop = {"$ref": "#/properties/loop", "anyOf": 3, "type": [{}], "items": []}
    schema = {**SCHEMA, "properties": {**SCHEMA["properties"], "loop": loop, "odd": True}}
    accepted = 0
    for _ in range(3000):
        key, text = rng.choice(list(schema["properties"])), "".join(rng.choices(pieces, k=rng.randrange(5)))
        try:
            result = values.arguments([key + rng.choice(["=", ":="]) + text], schema)
        except ConfigError:
            continue
        accepted += bool(json.dumps(result, allow_nan=False))
        assert values.arguments([f"text={text}"], schema) == {"text": text}
    assert accepted > 1000


@pytest.mark.parametrize("revision", ["2025-11-25", "2026-07-28"])
def test_every_shape_is_shown_in_order_and_binary_parts_are_saved(run, revision):
    Path("out").mkdir()
    Path("out/show-1.png").write_text("mine")
    code, out, _ = run("call", "demo", "show", "--save", "out", "--revision", revision)
    assert code == 0
    assert out.replace(os.sep, "/").splitlines() == [
        "Some text.",
        "[image: image/png, 69 bytes, saved as out/show-2.png]",
        "[audio: audio/wav, 48 bytes, saved as out/show-1.wav]",
        "[link: mock://readme, text/plain, readme]",
        "[embedded: mock://readme, text/plain]",
        "This is the mock's readme.",
        "[embedded: mock://pixel, image/png, 69 bytes, saved as out/pixel-1.png]",
    ]
    assert Path("out/show-1.png").read_text() == "mine" and Path("out/show-2.png").read_bytes()[:4] == b"\x89PNG"


@pytest.mark.parametrize(
    "uri, name",
    [("x:///../../mcp.json", "mcp-1.json"), ("x:..\\..\\.profile", "profile-1.json"), ("x://a/..", "part-1.json")],
)
def test_a_server_does_not_choose_where_a_file_goes(run, url, uri, name):
    code, out, _ = run("call", url, "blob", f"uri={uri}", "--save", "a/b", "--format", "json")
    assert (code, json.loads(out)["content"][0]["resource"]["uri"]) == (0, uri)
    assert [path for path in Path().rglob("*") if path.is_file()] == [Path("a/b", name)]


def test_a_bad_folder_is_found_before_the_tool_runs(run):
    Path("file").touch()
    with MockServer() as mock:
        assert run("call", "count", "--save", "file", "--", *mock.target).code == 2
        assert not mock.received


def test_structured_content_is_printed_when_there_is_no_text(run, url):
    assert json.loads(run("call", url, "structured").out) == {"a": 1}


@pytest.mark.parametrize(
    "text, structured, noted",
    [
        ('{"a":1}', {"a": 1}, False),
        ("5", {"result": 5}, False),
        ("5", {"result": "5"}, False),
        ("Two rows.", {"rows": [1, 2]}, True),
        ("1", {"a": 1, "b": 2}, True),
    ],
)
def test_structured_content_that_the_text_leaves_out_is_pointed_to(run, url, text, structured, noted):
    result = {"content": [{"type": "text", "text": text}], "structuredContent": structured}
    code, out, err = run("call", url, "result", json.dumps(result))
    assert (code, out, "--format json" in err) == (0, text + "\n", noted)


def test_an_empty_result_says_so_on_stderr(run, url):
    assert run("call", url, "result", "content:=[]") == (0, "", "The tool returned nothing.\n")


def test_a_cure_is_given_as_an_option_and_works(run):
    with MockServer(transport="streamable_http", faults=["wrong-structured-content"]) as mock:
        code, _, err = run("call", mock.target, "add", "a=1", "b=2")
    assert code == 1 and err.endswith("; --validate in accepts the result\n")
    with MockServer(transport="streamable_http", faults=["wrong-structured-content"]) as mock:
        assert run("call", mock.target, "add", "a=1", "b=2", "--validate", "in").code == 0


def test_json_output_and_recordings_stay_json_when_a_server_sends_nan(run):
    target = MockServer(faults=["nan-and-infinity"]).target
    out = run("call", "echo", "text=hi", "--format", "json", "--record", "nan.jsonl", "--", *target).out
    for document in (out, *Path("nan.jsonl").read_text().splitlines()):
        json.loads(document, parse_constant=pytest.fail)
    assert json.loads(out)["_meta"]["scores"] == ["NaN", "Infinity", "-Infinity"]


def test_a_tool_that_fails(run, url):
    assert run("call", "demo", "fail", "message=no\nmcpref: forged\n").err.endswith(": no\n  mcpref: forged\n")
    assert run("call", "demo", "fail", "message=no") == (1, "", "mcpref: mcp[demo]: tools/call fail: no\n")
    code, out, _ = run("call", "demo", "fail", "--format", "json")
    assert code == 1 and json.loads(out)["isError"] is True
    assert run("call", url, "leak", "-H", "X-Api-Key: hunter2").err.endswith(": ***\n")


@pytest.mark.parametrize(
    "words, message",
    [
        (["call", "demo", "Ecko"], "did you mean 'echo'?"),
        (["call", "demo", "zzz"], "it has echo, add,"),
        (["prompt", "demo", "reveiw"], "did you mean 'review'?"),
        (["prompt", "demo", "review"], "'code' is required; it takes code=STRING [language=STRING]"),
        (["send", "demo", "notifications/initialized"], "takes only requests"),
        (["send", "demo", "tools/list", "[]"], "must be a JSON object"),
    ],
)
def test_what_cannot_be_asked(run, words, message):
    code, out, err = run(*words)
    assert (code, out) == (2, "") and message in err


def test_without_a_terminal_nothing_is_asked_or_drawn(run):
    code, _, err = run("call", "demo", "ask")
    assert code == 1 and "asked only on a terminal" in err
    assert run("call", "demo", "work", "seconds=0") == (0, "Finished 3 steps.\n", "")


@pytest.mark.parametrize("hiding", [{"exclude_tools": ["cou*"]}, {"include_tools": ["add"]}, {"read_only": "strict"}])
def test_hidden_tools_stay_hidden(run, hiding):
    with MockServer(transport="streamable_http") as mock:
        Path("mcp.json").write_text(json.dumps({"mcpServers": {"web": {"url": mock.target, **hiding}}}))
        for words in (["call", "web", "count"], ["send", "web", "tools/call", '{"name": "count"}']):
            code, _, err = run(*words)
            assert code == 2 and "is not offered" in err
        assert "tools/call" not in [message.get("method") for message in mock.received]
        assert "'count'" not in run("call", "web", "cont").err
        for words in (["tools", "web", "--format", "json"], ["send", "web", "tools/list"]):
            out = run(*words).out
            assert '"add"' in out and '"count"' not in out
        assert run("call", "web", "add", "a=1", "b=2").code == 0


def test_a_configured_tool_policy_counts_and_the_command_line_wins(run, url):
    with MockServer(transport="streamable_http") as mock:
        policies = {"wait": {"timeout_ms": 50}, "echo": {"validate": "none"}}
        Path("mcp.json").write_text(
            json.dumps({"mcpServers": {"web": {"url": mock.target, "tool_policies": policies}}})
        )
        code, _, err = run("call", "web", "wait")
        assert code == 1 and "0.05 s" in err
        assert run("call", "web", "wait", "seconds=0.1", "--timeout", "30").code == 0
        assert run("call", "web", "echo").code == 1  # the server's refusal, not ours
        assert run("call", "web", "echo", "--validate", "in").code == 2


def test_read(run):
    assert run("read", "demo", "mock://readme") == (0, "This is the mock's readme.", "")
    code, out, err = run("read", "demo", "mock://pixel")
    assert (code, out) == (0, "[embedded: mock://pixel, image/png, 69 bytes]\n") and "--save" in err
    code, out, _ = run("read", "demo", "mock://pixel", "--save", ".", "--format", "json")
    assert (code, Path("pixel-1.png").read_bytes()) == (0, base64.b64decode(json.loads(out)["contents"][0]["blob"]))
    assert run("read", "demo", "mock://missing")[:2] == (1, "")


def test_prompt(run):
    assert run("prompt", "demo", "review", "code=1", "language=go") == (0, "user:\nReview this go code:\n1\n", "")
    assert len(json.loads(run("prompt", "demo", "gallery", "--format", "json").out)["messages"]) == 6


def test_send(run):
    params = '{"name": "echo", "arguments": {"text": "hi"}}'
    code, out, _ = run("send", "demo", "tools/call", params, "--revision", "2025-11-25")
    assert (code, json.loads(out)) == (0, {"content": [{"type": "text", "text": "hi"}]})
    assert json.loads(run("send", "demo", "tools/call", "-", stdin=params).out)["resultType"] == "complete"
    code, out, err = run("send", "demo", "no/such")
    assert (code, json.loads(out)["error"]["code"], err.count("\n")) == (1, -32601, 1)


@pytest.mark.parametrize("transport", ["stdio", "streamable_http"])
def test_send_shows_the_replies_that_the_client_would_handle_itself(run, transport):
    with MockServer(transport=transport) as mock:

        def send(method, **params):
            words = [method, json.dumps(params)]
            line = [mock.target, *words] if transport != "stdio" else [*words, "--", *mock.target]
            code, out, _ = run("send", *line)
            return code, json.loads(out)

        code, reply = send("tools/list", _meta={"io.modelcontextprotocol/protocolVersion": "1999-01-01"})
        assert code == 1 and reply["error"]["code"] in (-32022, -32020)  # over HTTP the header disagrees first

        call = {"name": "ask", "_meta": {"io.modelcontextprotocol/clientCapabilities": {"elicitation": {}}}}
        code, asked = send("tools/call", **call)
        assert (code, asked["resultType"]) == (0, "input_required")
        if transport != "stdio":  # a mock signs its state, and each stdio run is a new one
            answers = {key: {"action": "accept", "content": {"name": "Ada"}} for key in asked["inputRequests"]}
            _, reply = send("tools/call", **call, inputResponses=answers, requestState=asked["requestState"])
            assert reply["content"][0]["text"] == "Hello, Ada!"


def test_send_prints_no_earlier_reply_when_none_comes(run):
    code, out, err = run("send", "tools/call", '{"name": "count"}', "--", *MockServer(faults=["exit-mid-call"]).target)
    assert (code, out) == (1, "") and "code 3" in err
