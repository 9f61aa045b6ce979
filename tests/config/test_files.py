"""Finding a config file and the servers in it, in every shape, syntax and encoding."""

import json
import random
import re
import subprocess
import sys
import tracemalloc
from pathlib import Path

import pytest

from mcpref import ConfigError, ServerConfig, load_config

SAMPLES = sorted((Path(__file__).parent / "samples").iterdir())
ONE = {"command": "server"}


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
