"""Config files as users have them. These tests only load: no server that they name is ever contacted."""

import json
import logging
import os
import random
import re
import subprocess
import sys
import tracemalloc
from pathlib import Path

import pytest

from mcpref import ConfigError, ServerConfig, load_config

SAMPLES = sorted((Path(__file__).parent / "samples").iterdir())


@pytest.fixture(autouse=True)
def environment(monkeypatch, tmp_path):
    for name in ("MCP_CONFIG_PATH", "UNSET"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("DOCS_TOKEN", "t0ken")
    monkeypatch.setenv("WIKI_KEY", "k3y")
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def load(tmp_path):
    def load(content, name="mcp.json", **options):
        path = tmp_path / name
        path.parent.mkdir(exist_ok=True)
        if not isinstance(content, (str, bytes)):
            content = json.dumps(content)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return load_config(path, **options)

    return load


@pytest.fixture
def entry(load):
    """Load one entry, a stdio one unless it says otherwise."""

    def entry(**keys):
        launch = {} if "url" in keys else {"command": "server"}
        return load({"mcpServers": {"s": {**launch, **keys}}})[0]

    return entry


HTTP = {"transport": "streamable_http"}
# What each sample says beyond the basics, of "notes" and of "wiki".
PARTICULARS = {
    "editor-settings.json": ({}, {}),
    "exclusions.json": ({"include_tools": ["find", "purge"], "exclude_tools": ["purge"]}, {"timeout": 12}),
    "inputs.json": ({}, HTTP),
    "list.toml": ({}, {}),
    "list.yaml": ({"startup_timeout": 7.5}, HTTP),
    "plain.json": ({}, {"timeout": 12, **HTTP}),
    "service.yaml": (
        {"tool_policies": {"import": {"timeout_ms": 300_000, "retry_on": ()}}},
        {"timeout": 12, "keep_alive": 135, "policy": {"timeout_ms": 12_000, "backoff_mult": 1.5}},
    ),
    "tables.toml": ({"startup_timeout": 7.5, "exclude_tools": ["purge"]}, {"timeout": 12}),
    "under-mcp.jsonc": ({"exclude_tools": ["purge"]}, {"timeout": 12}),
}


@pytest.mark.parametrize("path", SAMPLES, ids=lambda path: path.name)
def test_every_shape_of_file(path, caplog):
    (notes, wiki, *others), (of_notes, of_wiki) = load_config(path), PARTICULARS[path.name]
    command = ["uvx", "notes-server", "--root", "/data/field notes"]
    assert notes == ServerConfig("notes", command=command, env={"NOTES_LANG": "en"}, cwd=path.parent, **of_notes)
    headers = {"Authorization": "Bearer k3y"}
    assert wiki == ServerConfig("wiki", url="https://wiki.example.org/v1/mcp", headers=headers, **of_wiki)
    has_spare = path.name in ("editor-settings.json", "exclusions.json", "plain.json", "tables.toml")
    assert [(each.name, each.enabled, each.error) for each in others] == [("spare", False, None)] * has_spare
    skipped = ["plug-in: skipped" in message for message in caplog.messages]
    assert skipped == [True] * (path.name == "editor-settings.json")


def no_break(found):
    return found[0].replace(" ", "\xa0")


SAVED_AS = {
    "bom": lambda text: text.encode("utf-8-sig"),
    "two boms": lambda text: ("\ufeff" + text).encode("utf-8-sig"),
    "powershell": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "utf-16-be": lambda text: text.encode("utf-16-be"),
    "utf-32": lambda text: text.encode("utf-32"),
    "windows-1252": lambda text: text.encode("cp1252"),
    "cr": lambda text: text.replace("\n", "\r").encode(),
    "cr cr lf": lambda text: text.replace("\n", "\r\r\n").encode(),
    "code fence": lambda text: f"```text\n{text}```\n".encode(),
    "no-break spaces": lambda text: re.sub(r"(?m)^ +|(?<=^editor) =|(?<=Bearer) ", no_break, text).encode(),
    "ctrl-z": lambda text: text.encode() + b"\x1a",
}


@pytest.mark.parametrize("saved_as", SAVED_AS)
@pytest.mark.parametrize("sample", ["editor-settings.json", "tables.toml", "list.yaml"])
def test_encodings_and_line_ends(load, sample, saved_as):
    text = (SAMPLES[0].parent / sample).read_text().replace("field notes", "café €")
    servers = load(SAVED_AS[saved_as](text), sample)
    assert servers[0].command[-1] == "/data/café €"
    assert servers == load(text, sample)


@pytest.mark.parametrize("sample", ["editor-settings.json", "plain.json", "tables.toml", "list.toml", "list.yaml"])
@pytest.mark.parametrize("name", ["config", "mcp.json", "mcp.json.txt"])
def test_the_content_decides_not_the_name(load, sample, name):
    text = (SAMPLES[0].parent / sample).read_text()
    assert load(text, name) == load(text, sample) != []


ONE = {"command": "server"}


@pytest.mark.parametrize(
    "document",
    [
        {"a b/c": ONE, "theme": {"dark": True}, "version": 2},
        [{"name": "a b/c", **ONE}],
        {"mcp.servers": {"a b/c": ONE}},
        {"mcp": {"inputs": [], "servers": {"a b/c": ONE}}},
        {"mcpServers": {"//": "a comment", "a b/c": ONE, "gone": None}},
        {"mcpServers": {"a b/c": {"command": "server", "url": "", "args": None, "env": []}}},
    ],
)
def test_where_servers_may_stand(load, document):
    assert [(server.name, server.command, server.error) for server in load(document)] == [("a b/c", ["server"], None)]


@pytest.mark.parametrize("name", ["servers", "mcp", "command"])
def test_a_server_may_be_named_like_a_key(load, name):
    for document in ({name: ONE}, {"mcpServers": {name: ONE}}):
        assert [server.name for server in load(document)] == [name]


@pytest.mark.parametrize(
    "text", ["", " \n", "// all gone\n", "{}", '{"mcpServers": {/* "a": {} */}}', "servers:\n#a\n"]
)
def test_a_file_without_servers(load, text):
    assert load(text) == []


def test_json_with_comments_keeps_every_string(load):
    rng = random.Random(1)
    for _ in range(200):
        args = ["".join(rng.choices(["//", "/*", "*/", '"', "\\", ",", "]", "}", "\xa0", "\n"], k=5)) for _ in range(3)]
        tokens = ["{", '"s"', ":", "{", '"command"', ":", '"x"', ",", '"args"', ":", "["]
        for arg in args:
            tokens += [json.dumps(arg, ensure_ascii=False), ","]
        gaps = ["", " ", "\xa0", "// it's \"a, ]\n", '/* " // \n, } */']
        text = "".join(token + rng.choice(gaps) for token in [*tokens, "]", ",", "}", ",", "}"])
        assert load(text)[0].command == ["x", *args]


def test_scalars_keep_their_spelling(load):
    text = "s:\n  command: x\n  args: [1.10, 0755, no, 1:30, 2025-01-02, 8080, '7']\n  env: {A: true, 1: 2}\n"
    (server,) = load(text + "  disabled: no\n", "mcp.yaml")
    assert server.command == ["x", "1.10", "0755", "no", "1:30", "2025-01-02", "8080", "7"]
    assert (server.env, server.enabled) == ({"A": "true", "1": "2"}, True)
    assert load('{"s": {"command": "x", "args": [3.10, false]}}')[0].command == ["x", "3.10", "false"]
    assert load('[s]\ncommand = "x"\nargs = [3.10]\ntimeout = 1.5', "a.toml")[0].timeout == 1.5


def test_yaml_anchors_merge_and_foreign_tags_fail_only_their_server(load):
    text = "base: &b {command: x, timeout: 5}\nkey: !secret k\nservers:\n  a: {<<: *b, timeout: 6}\n"
    a, b = load(text + "  b: {command: x, env: {K: !secret k}}\n---\n", "mcp.yaml")
    assert (a.command, a.timeout) == (["x"], 6)
    assert "servers.b.env: K must be text" in b.error


@pytest.mark.parametrize(
    ("name", "text", "expected"),
    [
        ("a.json", '{\n/* a\nb */ "s": {"command": "x"\n"args": []}}', "line 4: not valid JSON: Expecting ','"),
        ("a.json", '{\n"s": {"command": "C:\\Program Files"}}', "line 2: .*backslash twice"),
        ("a.json", "{\n\u201cs\u201d: {}}", "line 2: .*straight double quotes"),
        ("a.json", '"mcpServers": {}', "line 1: .*around the whole file"),
        ("a.json", '{"s": {"headers": {"A": "hunter2\n}}}', "line 1: not valid JSON"),
        ("a.json", "[" * 200_000, "nested too deeply"),
        ("a.json", '{"mcpServers": "x"}', "mcpServers: must be a map"),
        ("a.json", '{"mcp": {"excluded": "s"}, "servers": {"s": {"command": "x"}}}', "mcp.excluded: must be a list"),
        ("a.json", "hello", "expected a map of servers"),
        ("a.yaml", "s:\n  a: hunter2\n\tb: 2", "line 3: not valid YAML: .*indent with spaces"),
        ("a.yaml", "a: 1\nb: \x07", "line 2: not valid YAML"),
        ("a.yaml", "a: &a [*a]", "nested too deeply"),
        ("a.yaml", "a: 1\n---\nb: 2", "more than one document"),
        ("a.toml", '[s]\ncommand = hunter2"', "line 2: not valid TOML"),
        ("a.toml", "[s]\nargs = [", "line 2: not valid TOML"),
    ],
    ids=lambda value: value[:25],
)
def test_a_malformed_file_names_file_line_and_cause(load, caplog, name, text, expected):
    with pytest.raises(ConfigError, match=f"{name}: .*{expected}") as caught:
        load(text, name)
    assert "hunter2" not in str(caught.value)
    assert load(text, name, lenient=True) == []
    assert caplog.messages == [str(caught.value)]


def test_damaged_files_raise_only_config_errors(load):
    rng = random.Random(2)
    outcomes = set()
    for _ in range(400):
        sample = rng.choice(SAMPLES)
        data = bytearray(sample.read_bytes())
        for _ in range(rng.randint(1, 3)):
            at = rng.randrange(len(data))
            data[at : at + rng.randint(0, 9)] = bytes(rng.choices(b'{}[]",:$-\n\0\xff 1', k=rng.randint(0, 2)))
        try:
            outcomes.add(type(load(bytes(data), sample.name)))
        except ConfigError as error:
            outcomes.add(type(error))
    assert outcomes == {list, ConfigError}


def test_any_value_under_any_key_fails_at_most_its_own_server(load):
    from mcpref.config.spellings import KEYS

    odd = [True, -1, 0, 1e400, "", "x", "${", [], [[]], [None], {}, {"a": {"b": []}}, {"path": []}]
    for value in odd:
        servers = {f"s{key}": {"command": "x", key: value} for key in KEYS}
        assert load({"mcpServers": {**servers, "good": ONE}})[-1].error is None


def test_size_limits_refuse_in_bounded_memory(load, tmp_path):
    with open(tmp_path / "huge.json", "wb") as file:
        file.truncate(2**30)
    bomb = "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n},' * 9}]\n" for n in range(12))
    tracemalloc.start()
    try:
        with pytest.raises(ConfigError, match="larger than the limit of 8388608 bytes"):
            load_config(tmp_path / "huge.json")
        assert tracemalloc.get_traced_memory()[1] < 20_000_000
    finally:
        tracemalloc.stop()
    with pytest.raises(ConfigError, match="more than 100000 values"):
        load(bomb, "mcp.yaml")
    with pytest.raises(ConfigError, match="limit of 5 bytes"):
        load({"s": ONE}, max_size=5)


def test_which_file_is_read(load, tmp_path, monkeypatch):
    assert load_config() == []
    for name in ("mcp.yaml", ".mcp.json", "mcp.json"):
        load({name: ONE}, name)
        assert load_config()[0].name == name
    monkeypatch.setenv("MCP_CONFIG_PATH", "mcp.yaml")
    assert load_config()[0].name == "mcp.yaml"
    assert load_config(".mcp.json")[0].name == ".mcp.json"
    monkeypatch.setenv("MCP_CONFIG_PATH", "gone.json")
    with pytest.raises(ConfigError, match="gone.json: cannot be read: No such file"):
        load_config()
    with pytest.raises(ConfigError, match="cannot be read"):
        load_config(tmp_path)


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("${DOCS_TOKEN}/${env:DOCS_TOKEN}/{env:DOCS_TOKEN}/${{ secrets.DOCS_TOKEN }}", "t0ken/t0ken/t0ken/t0ken"),
        ("${UNSET:-a b}${EMPTY:-c}${EMPTY}${UNSET:-}", "a bc"),
        ("${UNSET:-${DOCS_TOKEN}}", "t0ken"),
        ("${NESTED}", "${DOCS_TOKEN}"),
        ("$${UNSET} $DOCS_TOKEN {a} $1", "${UNSET} $DOCS_TOKEN {a} $1"),
        ("${userHome}${/}", os.path.expanduser("~") + os.sep),
    ],
)
def test_variables(entry, monkeypatch, text, value):
    monkeypatch.setenv("EMPTY", "")
    monkeypatch.setenv("NESTED", "${DOCS_TOKEN}")
    assert entry(args=[text]).command == ["server", value]


def test_a_bare_variable_counts_in_env_and_only_when_set(entry):
    assert entry(env={"A": "$DOCS_TOKEN", "B": "pa$UNSET"}).env == {"A": "t0ken", "B": "pa$UNSET"}


def test_the_workspace_and_env_files(load, tmp_path):
    (tmp_path / ".env").write_text("# c\nexport A=1 # c\nB='x # y'\nC=\"l1\\nl2\"\nD=file\nE=\n", encoding="utf-16")
    keys = {"args": ["${workspaceFolder}"], "envFile": ".env", "env": {"D": "entry"}, "cwd": "sub"}
    a, b = load({"a": {**ONE, **keys}, "b": ONE}, ".vscode/mcp.json")
    assert (a.command[1], a.cwd, b.cwd) == (str(tmp_path), str(tmp_path / "sub"), str(tmp_path))
    assert a.env == {"A": "1", "B": "x # y", "C": "l1\nl2", "D": "entry", "E": ""}


URL = "http://127.0.0.1:1/mcp"


@pytest.mark.parametrize(
    ("keys", "field", "value"),
    [
        ({"command": "C:\\Program Files\\a b.exe"}, "command", ["C:\\Program Files\\a b.exe"]),
        ({"command": {"path": "a", "args": ["b"]}}, "command", ["a", "b"]),
        ({"command": {"path": "a", "env": {"N": 1, "B": False}}}, "env", {"N": "1", "B": "false"}),
        ({"url": URL, "transportType": "Streamable-HTTP"}, "transport", "streamable_http"),
        ({"url": URL, "type": "SSE"}, "transport", "sse"),
        ({"url": URL, "type": "remote"}, "transport", "auto"),
        (
            {"url": URL, "http_headers": {"A": 1}, "env_http_headers": {"B": "DOCS_TOKEN"}},
            "headers",
            {"A": "1", "B": "t0ken"},
        ),
        ({"url": URL, "oauth": {"client_id": "${DOCS_TOKEN}"}}, "oauth", {"client_id": "t0ken"}),
        ({"url": URL, "oauth": False}, "oauth", False),
        ({"enabled": True, "disabled": "true"}, "enabled", False),
        ({"includeTools": ["a", "b"], "enabled_tools": ["b"]}, "include_tools", ["b"]),
        ({"includeTools": ["*", "!rm"], "enabled_tools": ["*"]}, "include_tools", ["*", "!rm"]),
        ({"excludeTools": ["a"], "disabledTools": ["b"], "disabled_tools": ["c"]}, "exclude_tools", ["a", "b", "c"]),
        ({"timeout": 999}, "timeout", 999),
        ({"timeout": 3601}, "timeout", 3.601),
        ({"timeout": "2h"}, "timeout", 7200),
        ({"timeout": 1, "timeout_ms": "250"}, "timeout", 0.25),
        ({"initTimeout": 1500}, "startup_timeout", 1.5),
        ({"keep_alive": "1m30s"}, "keep_alive", 90),
        ({"read_only": "strict"}, "read_only", "strict"),
        ({"policy": {"retry_on": [], "timeout_ms": "2s"}}, "policy", {"retry_on": (), "timeout_ms": 2000}),
    ],
)
def test_spellings(entry, caplog, keys, field, value):
    server = entry(**keys)
    assert (getattr(server, field), server.error, caplog.messages) == (value, None, [])


def test_settings_from_elsewhere_in_the_file(load):
    a, b = load({"mcp": {"allowed": ["b"]}, "servers": {"a": ONE, "b": ONE}, "tools": {"b_rm*": False, "b_x": True}})
    assert (a.enabled, b.enabled, b.exclude_tools) == (False, True, ["rm*"])
    body = f'name = "s"\ntransport = "sse"\nurl = "{URL}"'
    assert load("[[mcp.servers]]\n" + body, "a.toml")[0].transport == "auto"
    assert load("[mcp_servers.s]\n" + body, "a.toml")[0].transport == "sse"


@pytest.mark.parametrize(
    ("keys", "expected"),
    [
        ({"args": ["${UNSET}"]}, "bad.args: the environment variable UNSET is not set"),
        ({"bearer_token_env_var": "UNSET"}, "UNSET is not set"),
        ({"args": ["${input:key}"]}, "has no default"),
        ({"env": {"A": "${file:/secret}"}}, "unsupported"),
        ({"env": {"A": "{file:/secret}"}}, "unsupported"),
        ({"headersHelper": "get-token"}, "bad.headersHelper: is unsupported"),
        ({"headers": {"A": "a\nb"}}, "bad.headers: A holds a character that HTTP cannot carry"),
        ({"envFile": "gone.env"}, "gone.env: cannot be read"),
        ({"args": "-y thing"}, "bad.args: must be a list"),
        ({"command": "C:\tools\new.exe"}, "backslash twice"),
        ({"type": "websocket"}, "bad.type: is not a transport"),
        ({"type": "http"}, "needs a url"),
        ({"url": URL}, "not both"),
        ({"command": None, "args": ["a"]}, "bad: give either a command or a url"),
        ({"command": None, "url": "localhost:1"}, "bad.url: must begin with http"),
        ({"timeout": 0}, "bad.timeout: must be more than zero"),
        ({"timeout": "soon"}, "bad.timeout: must be a number"),
        ({"excludeTools": "rm"}, "bad.excludeTools: must be a list"),
        ({"policy": {"max_atempts": 1}}, "bad.policy.max_atempts: is not a policy key; did you mean 'max_attempts'"),
        ({"policy": {"max_attempts": 0}}, "bad.policy.max_attempts: must be a number, 1 or more"),
        ({"tool_policies": {"t": {"retry_on": ["4xx"]}}}, "bad.tool_policies.t.retry_on: '4xx' is not a retry class"),
    ],
)
def test_a_bad_entry_fails_only_its_own_server(load, keys, expected):
    bad, good = load({"mcpServers": {"bad": {**ONE, "required": True, **keys}, "good": ONE}})
    assert (good.error, bad.required) == (None, True)
    assert expected in bad.error
    with pytest.raises(ConfigError, match=r"^mcp\[bad\]: config: .*mcp.json: mcpServers.bad"):
        bad.client_options()


def test_an_item_of_a_list_needs_a_name(load):
    assert "0.name: is missing" in load([ONE])[0].error


def test_a_server_that_is_off_needs_no_variables(entry, caplog):
    assert entry(enabled=False, args=["${UNSET}"]).enabled is False
    assert caplog.messages == []


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ('{"s": {"command": "x", "agrs": []}}', "s: 'agrs' is ignored; did you mean 'args'?"),
        ('{"s": {"command": "x", "readOnly": true}}', "did you mean 'read_only'?"),
        ('{"s": {"command": "x", "timeout": 3000}}', "s: timeout 3000 is read as seconds; if it means milliseconds"),
        ('{"mcpservers": {"s": {"command": "x"}}}', "did you mean 'mcpServers'?"),
        ('{"s": {"command": "x"}, "s": {"command": "y"}}', "'s' is given twice"),
        ('[{"name": "s", "command": "x"}, {"name": "s", "command": "y"}]', "'s' is given twice"),
        ('{"servers": {}, "read_only": true}', "belongs inside a server's entry"),
        ("", "is empty"),
    ],
)
def test_warnings(load, caplog, text, expected):
    load(text)
    assert [(record.levelno, expected in record.message) for record in caplog.records] == [(logging.WARNING, True)]


def test_a_config_made_in_code_is_checked_and_keeps_its_secrets():
    wrong = [{"policy": {"retries": 1}}, {"exclude_tools": "a"}, {"tool_policies": []}, {"oauth": "x"}, {"env": "A=1"}]
    for fields in ({}, {"command": "a b"}, {"url": 5}, *({"url": URL, **each} for each in wrong)):
        with pytest.raises(ConfigError, match=r"mcp\[s\]: config"):
            ServerConfig("s", **fields)
    shown = repr(
        [
            ServerConfig("a", url="http://me:hunter2@127.0.0.1/?api_key=hunter2", headers={"X": "hunter2"}),
            ServerConfig("b", command=["x", "--token", "hunter2"], env={"X": "hunter2"}),
        ]
    )
    assert "127.0.0.1" in shown and "hunter2" not in shown


def test_a_config_made_in_code_takes_paths_and_numbers_and_keeps_its_own_copy(tmp_path):
    command, env = [tmp_path / "server", "--port", 80], {"DEBUG": 1}
    server = ServerConfig("s", command=command, env=env, cwd=tmp_path, timeout="1m")
    command.clear()
    env.clear()
    assert server.command == [str(tmp_path / "server"), "--port", "80"]
    assert (server.env, server.cwd, server.timeout) == ({"DEBUG": "1"}, str(tmp_path), 60)


def test_json_needs_no_third_party_package(tmp_path):
    program = """if True:
        import sys
        from mcpref import ConfigError, load_config
        print(load_config(sys.argv[1])[0].name)
        try:
            load_config(sys.argv[2])
        except ConfigError as error:
            print(error)
    """
    paths = [SAMPLES[0].parent / "inputs.json", SAMPLES[0].parent / "list.yaml"]
    done = subprocess.run(
        [sys.executable, "-S", "-c", program, *paths], cwd=Path(__file__).parents[2], capture_output=True, text=True
    )
    name, complaint = done.stdout.splitlines()
    assert name == "notes" and "yaml" in complaint.lower()
