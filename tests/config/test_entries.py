"""The keys and variables of one entry, in a file of mcpref's own."""

import logging
import os

import pytest

from mcpref import ConfigError

ONE = {"command": "server"}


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
