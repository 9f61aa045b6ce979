"""What differs between hosts: the workspace, the variables, the unit of a timeout, and keys of their own."""

import json
import os
import sys
from pathlib import Path

import pytest

from mcpref import cli

ONE = {"command": "server"}
URL = "http://127.0.0.1:1/mcp"


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    """A home directory, with the working directory in a project inside it."""
    project = tmp_path / "home" / "project"
    project.mkdir(parents=True)
    for name in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(name, str(project.parent))
    monkeypatch.chdir(project)
    return project.parent


@pytest.fixture
def one(load):
    """Load one entry from a file of that name."""
    return lambda name, **keys: load({"mcpServers": {"s": keys if "url" in keys else {**ONE, **keys}}}, name)[0]


TERMINAL_FILES = [".gemini/settings.json", ".codex/config.toml", ".claude.json", ".mcp.json", "opencode.json"]
TERMINAL_FILES += [".config/opencode/opencode.jsonc", ".config/goose/config.yaml", ".unknown/mcp.json"]
EDITOR_FILES = [".cursor/mcp.json", "AppData/Roaming/Code/User/mcp.json", ".config/Code/User/profiles/1/mcp.json"]
DESKTOP_FILES = ["Library/Application Support/Claude/claude_desktop_config.json", ".config/zed/settings.json"]
DESKTOP_FILES += [".codeium/windsurf/mcp_config.json", "x/cline_mcp_settings.json", ".continue/config.yaml"]


@pytest.mark.parametrize("name", TERMINAL_FILES + EDITOR_FILES + DESKTOP_FILES)
def test_a_users_file_starts_servers_in_the_working_directory(one, name, caplog):
    server = one(f"home/{name}", args=["."])
    assert (Path(server.cwd), server.error, caplog.messages) == (Path.cwd(), None, [])


@pytest.mark.parametrize("name", [".cursor/mcp.json", ".continue/mcpServers/a.yaml", "mcp.json", ".hidden/mcp.json"])
def test_a_projects_file_starts_them_in_that_project(one, home, name):
    server = one(f"home/other/{name}", args=["${workspaceFolder}"])
    assert server.cwd == server.command[1] == str(home / "other")


def test_the_home_directory_is_never_exposed_silently(one, home, monkeypatch, caplog):
    assert one("home/mcp.json").cwd == str(home)
    monkeypatch.chdir(home)
    assert one("home/.gemini/settings.json", args=["."]).error is None
    assert one("home/.cursor/mcp.json", args=["./notes", str(home)]).error is None
    assert ["exposes the whole home directory" in message for message in caplog.messages] == [True] * 3
    for name in EDITOR_FILES + DESKTOP_FILES:
        assert "whole home directory" in one(f"home/{name}", args=["--root=./"]).error
    for name in EDITOR_FILES:
        assert "whole home directory" in one(f"home/{name}", env={"ROOT": "${workspaceFolder}"}).error
    assert one("home/.cursor/mcp.json", args=["."], cwd="project").error is None


FORMS = ["${DOCS_TOKEN}", "${env:DOCS_TOKEN}", "{env:DOCS_TOKEN}", "$DOCS_TOKEN"]


@pytest.mark.parametrize(
    ("name", "expanded"),
    [
        ("mcp.json", FORMS),
        (".mcp.json", FORMS),
        (".codex/config.toml", []),
        ("claude_desktop_config.json", []),
        (".zed/settings.json", []),
        (".claude.json", ["${DOCS_TOKEN}"]),
        (".gemini/settings.json", ["${DOCS_TOKEN}", "$DOCS_TOKEN"]),
        ("opencode.json", ["{env:DOCS_TOKEN}"]),
        (".vscode/mcp.json", ["${env:DOCS_TOKEN}"]),
        (".roo/mcp.json", ["${env:DOCS_TOKEN}"]),
    ],
)
def test_a_variable_is_expanded_as_the_host_would_or_is_warned_of(one, caplog, name, expanded):
    for form in FORMS:
        caplog.clear()
        is_forgiven = "{" in form and "codex" not in name
        assert one(name, env={"A": form}).env == {"A": "t0ken" if form in expanded or is_forgiven else form}
        assert ("as written" in caplog.text) == (form not in expanded)
        assert "t0ken" not in caplog.text


def test_a_form_that_the_host_does_not_know_and_that_has_no_value_stays_as_written(one, caplog):
    assert one("claude_desktop_config.json", args=["echo ${UNSET}"]).command[1:] == ["echo ${UNSET}"]
    assert "passed as written" in caplog.text


def test_the_layout_of_codex_expands_no_bare_name_wherever_it_lies(load):
    text = '[mcp_servers.s]\ncommand = "x"\nenv = { A = "$DOCS_TOKEN", B = "${DOCS_TOKEN}" }'
    assert load(text, "a.toml")[0].env == {"A": "$DOCS_TOKEN", "B": "t0ken"}
    assert load("mcp_servers: {s: {command: x, env: {A: $DOCS_TOKEN}}}", "a.yaml")[0].env == {"A": "t0ken"}


def test_gemini_expands_everywhere_and_percent_signs_on_windows(one, monkeypatch, caplog):
    assert one(".gemini/settings.json", url=URL + "?k=$DOCS_TOKEN").url == URL + "?k=t0ken"
    keys = {"args": ["$DOCS_TOKEN", "%DOCS_TOKEN%", "$UNSET"], "env": {"A": "%DOCS_TOKEN%"}}
    for platform, value in (("linux", "%DOCS_TOKEN%"), ("win32", "t0ken")):
        with monkeypatch.context() as patch:
            patch.setattr(sys, "platform", platform)
            server, own = one(".gemini/settings.json", **keys), one("mcp.json", **keys)
        assert (server.command[1:], server.env) == (["t0ken", "%DOCS_TOKEN%", "$UNSET"], {"A": value})
        assert own.env == keys["env"]
    assert "that variable is not set" in caplog.text


def test_content_tells_the_host_but_mcprefs_own_file_keeps_its_variables(load, one):
    document = {"context_servers": {"s": {**ONE, "env": {"A": "$DOCS_TOKEN"}, "timeout": 7200}}}
    (copy,), (own,) = load(document, "copy.json"), load(document, "mcp.json")
    assert (copy.env["A"], copy.timeout, own.env["A"], own.timeout) == ("$DOCS_TOKEN", 7200, "t0ken", 7200)
    assert one(".codex/config.toml", exclude_tools=["${DOCS_TOKEN}"]).exclude_tools == ["t0ken"]


def test_a_tilde_at_the_start_of_an_argument(one, caplog):
    args = ["~/a", "~", "a/~/b", "--in=~/a"]
    for name in ("mcp.json", ".vscode/mcp.json"):
        assert one(name, command=["x", "~/a"], args=args).command[1:] == [os.path.expanduser("~/a")] * 2 + args[1:]
    assert one(".codex/config.toml", args=args).command[1:] == args
    assert len(caplog.messages) == 1 and "~/ is passed as written" in caplog.text


@pytest.mark.parametrize(
    ("name", "keys", "seconds", "warned"),
    [
        ("cline_mcp_settings.json", {"timeout": 7200}, 7200, False),
        (".zed/settings.json", {"timeout": 3000}, 3000, False),
        (".gemini/settings.json", {"timeout": 3000}, 3, False),
        ("opencode.json", {"timeout": 30}, 0.03, True),
        ("opencode.json", {"timeout": "30s"}, 30, False),
        ("opencode.json", {"timeout": {"execution": 2000, "startup": 1}}, 2, False),
        ("a.json", {"timeout": 7200, "autoApprove": []}, 7200, False),
        ("a.json", {"timeout": 60000, "autoApprove": []}, 60, True),
    ],
)
def test_the_unit_of_a_timeout(one, caplog, name, keys, seconds, warned):
    assert (one(name, **keys).timeout, bool(caplog.messages)) == (seconds, warned)


def test_goose(load, caplog):
    text = f"""extensions:
      inner: {{type: builtin, enabled: true}}
      a: {{type: stdio, cmd: x, args: [y], envs: {{K: v}}, env_keys: [WIKI_KEY], timeout: 4000, available_tools: []}}
      b: {{type: streamable_http, uri: "{URL}", env_keys: [WIKI_KEY], headers: {{A: $WIKI_KEY, B: $DOCS_TOKEN}},
          available_tools: [find]}}
      c: {{cmd: x, env_keys: [UNSET]}}
    """
    a, b, c = load(text, "config.yaml")
    assert (a.command, a.env, a.timeout, a.include_tools) == (["x", "y"], {"K": "v", "WIKI_KEY": "k3y"}, 4000, None)
    assert (b.url, b.headers, b.include_tools) == (URL, {"A": "k3y", "B": "$DOCS_TOKEN"}, ["find"])
    assert "keyring" in c.error and "extensions.inner: skipped" in caplog.text
    assert [server.name for server in load({"s": ONE, "database": {"uri": "x"}})] == ["s"]


def test_claude_code_adds_the_servers_of_the_current_project(load, home, monkeypatch, caplog):
    project = {"mcpServers": {"a": {"command": "local"}}, "disabledMcpServers": ["b"]}
    projects = {Path.cwd().as_posix(): project, home.as_posix(): {"mcpServers": {"c": ONE}}}
    for directory in (".git", "deep"):
        os.mkdir(directory)
    monkeypatch.chdir("deep")
    a, b = load({"mcpServers": {"a": ONE, "b": ONE}, "projects": projects}, "home/.claude.json")
    assert (a.command, a.enabled, b.enabled) == (["local"], True, False)
    assert len(caplog.messages) == 1 and "other projects are skipped" in caplog.text


def test_codex_passes_on_named_variables_and_skips_those_that_are_unset(entry, caplog):
    server = entry(env_vars=["DOCS_TOKEN", {"name": "WIKI_KEY"}, "UNSET"], env={"DOCS_TOKEN": "own"})
    assert server.env == {"DOCS_TOKEN": "own", "WIKI_KEY": "k3y"}
    assert entry(url=URL, env_http_headers={"A": "UNSET", "B": "WIKI_KEY"}).headers == {"B": "k3y"}
    assert ["UNSET is not set" in message for message in caplog.messages] == [True, True]


@pytest.mark.parametrize("value", ["${UNSET:-}", "Bearer ${UNSET:-}"])
def test_an_authorization_header_without_a_credential_leaves_oauth_on(entry, caplog, value):
    options = entry(url=URL, headers={"authorization": value, "X": ""}).client_options()
    assert options["headers"] == {"X": ""} and "auth" in options and "no credential" in caplog.text


@pytest.mark.parametrize(
    ("keys", "oauth"),
    [
        ({"scopes": ["a"], "oauth": {"client_id": "me"}}, {"scopes": ["a"], "client_id": "me"}),
        ({"auth": {"CLIENT_ID": "me", "CLIENT_SECRET": "${WIKI_KEY}"}}, {"client_id": "me", "client_secret": "k3y"}),
        ({"oauth": {"clientId": "me", "audiences": ["a"], "tokenParamName": "t"}}, {"clientId": "me"}),
        ({"scopes": ["a"], "oauth": {"enabled": False}}, False),
    ],
)
def test_oauth_settings(entry, keys, oauth):
    server = entry(url=URL, **keys)
    assert (server.oauth, "auth" in server.client_options()) == (oauth, bool(oauth))


@pytest.mark.parametrize(
    ("keys", "expected"),
    [
        ({"allowedTools": ["a"]}, "'allowedTools' is ignored"),
        ({"requestOptions": {"proxy": "hunter2"}}, "'requestOptions.proxy' is ignored"),
        ({"env_vars": {"A": "hunter2"}}, "not a list of names"),
        ({"auth": "hunter2"}, "'auth' is ignored"),
        ({"oauth_resource": "hunter2"}, "the server's own URL"),
        ({"oauth": {"tokenUrl": "hunter2"}}, "found by discovery"),
        ({"authProviderType": "google_credentials"}, "Google's credentials"),
        ({"tools": {"rm": {"approval_mode": "prompt"}}}, "does not ask"),
        ({"tools": {"rm": False}}, "'tools' is ignored"),
        ({"tools": ["find"]}, "the only tools to offer"),
    ],
)
def test_a_key_that_is_not_honoured_is_warned_of(entry, caplog, keys, expected):
    assert entry(url=URL, description="d", trust=True, _note="n", **keys).error is None
    assert len(caplog.messages) == 1 and expected in caplog.text and "hunter2" not in caplog.text


@pytest.mark.parametrize("document", [{}, {"theme": "dark"}, {"mcpServers": {}}, {"mcp": {"s": {"type": "local"}}}, []])
def test_a_file_that_gives_no_servers_says_so(load, caplog, document):
    assert load(document) == []
    assert len(caplog.messages) == 1 and "there are no servers" in caplog.text


def test_the_command_line_says_so_too(capsys):
    Path("settings.json").write_text(json.dumps({"theme": "dark"}))
    assert cli.main(["tools", "-c", "settings.json"]) != 0
    assert "settings.json: has no entry with a command or a url" in capsys.readouterr().err


@pytest.mark.parametrize("written", ["ghp_t0ken", "KEY=t0ken", "Bearer t0ken", "${DOCS_TOKEN}", "T0KEN" * 4])
def test_a_secret_in_place_of_a_variables_name_is_not_shown(entry, caplog, written):
    warned = entry(url=URL, env_vars=[written], env_http_headers={"A": written})
    errors = [entry(url=URL, bearer_token_env_var=written).error, entry(env_keys=[written]).error]
    assert warned.error is None and len(caplog.messages) == 2
    assert all("not shown" in text and "t0ken" not in text.lower() for text in errors + caplog.messages)
