import json
import sys

import pytest

import mcpref

URL = "https://example.test/mcp"  # never connected to: a Client does no I/O


@pytest.mark.parametrize(
    ("target", "options", "cause"),
    [
        ("python server.py", {}, "a command is a list"),
        ([], {}, "must be a URL, or a command"),
        (["server", None], {}, "word 2"),
        (["server"], {"transport": "sse"}, "auto or stdio"),
        (URL, {"protocol_version": "2025-01-01"}, "2026-07-28"),
        (URL, {"transport": "sse", "protocol_version": "2026-07-28"}, r"no HTTP\+SSE"),
        (URL, {"timeout": 0}, "timeout must be"),
        (URL, {"startup_timeout": float("nan")}, "startup_timeout must be"),
        (URL, {"keep_alive": -1}, "keep_alive must be"),
        (URL, {"headers": {"X-Key": "hunter2\r\nHost: other"}}, "line break"),
        (URL, {"headers": {"Authorization: Bearer hunter2": ""}}, "not a header name"),
        (URL, {"validate": "yes"}, "validate must be"),
        (URL, {"roots": ["https://a.example"]}, "file://"),
        (URL, {"trace": "trace.log"}, "trace must be"),
        (URL, {"auth": "hunter2"}, "auth must be"),
        (URL, {"proxies": "http://me:hunter2@proxy.test"}, "proxies must be"),
        (URL, {"verify": ""}, "verify must be"),
        (URL, {"cert": ("a", "b", "c")}, "cert must be"),
        (URL, {"headers": [("a", "b")]}, "headers must be"),
        (URL, {"limits": {"pages": 3}}, "limits must be"),
        (URL, {"on_elicit": "yes"}, "on_elicit must be"),
        (URL, {"roots": 5}, "root must be"),
        (["server"], {"env": ["KEY=hunter2"]}, "env must be"),
        (["server"], {"cwd": ["a"]}, "cwd must be"),
    ],
)
def test_a_wrong_option_is_named(target, options, cause):
    with pytest.raises(mcpref.ConfigError, match=cause) as caught:
        mcpref.Client(target, **options)
    assert "hunter2" not in str(caught.value)


@pytest.mark.parametrize(
    ("target", "name"),
    [
        (["/bin/server", "-p", "hunter2"], "server"),
        (["npx", "-y", "@scope/files", "/data"], "npx files"),
        (["python", "-u", "src/server.py"], "python server.py"),
        ("https://me:hunter2@example.test/mcp#hunter2", "example.test/mcp"),
    ],
)
def test_the_default_name_holds_no_secret(target, name):
    assert mcpref.Client(target).name == name


def test_a_wrong_limit_is_named():
    with pytest.raises(mcpref.ConfigError, match=r"Limits\.pages"):
        mcpref.Limits(pages=0)


def test_a_child_gets_its_env_and_cwd_and_none_of_our_secrets(monkeypatch, tmp_path):
    monkeypatch.setenv("OTHER_SERVERS_KEY", "hunter2")
    script = "import json, os, sys; json.dump([dict(os.environ), sys.argv[1:]], open('seen', 'w'))"
    with pytest.raises(mcpref.TransportError, match="exited with code 0"):
        mcpref.connect([sys.executable, "-c", script, "$HOME; *"], env={"MINE": "1"}, cwd=tmp_path)
    env, arguments = json.loads((tmp_path / "seen").read_text())
    assert env["MINE"] == "1" and "PATH" in env and "OTHER_SERVERS_KEY" not in env
    assert arguments == ["$HOME; *"]


@pytest.mark.parametrize("transport", ["streamable_http", "sse"])
def test_headers_go_on_every_request_and_netrc_on_none(transport, serve, events, monkeypatch, tmp_path):
    (tmp_path / "netrc").write_text("machine 127.0.0.1 login ann password hunter2\n")
    monkeypatch.setenv("NETRC", str(tmp_path / "netrc"))
    mock = serve(transport=transport, revision="2025-11-25")
    with mcpref.connect(mock.target, headers={"X-Team": "blue\n"}, on_event=events) as client:
        client.ping()
    assert {request.method for request in mock.requests} == {"GET", "POST"} | (
        {"DELETE"} if transport != "sse" else set()
    )
    assert {(r.headers.get("x-team"), r.headers.get("authorization")) for r in mock.requests} == {("blue", None)}


def test_a_login_in_the_url_is_sent_and_never_shown(serve):
    mock = serve(transport="streamable_http")
    with mcpref.connect(mock.target.replace("://", "://ann:hunter2@")) as client:
        assert "hunter2" not in repr(client)
    assert mock.requests[0].headers["authorization"] == "Basic YW5uOmh1bnRlcjI="


@pytest.mark.parametrize(
    ("served", "options", "cause"),
    [
        ({"transport": "sse"}, {"transport": "streamable_http"}, "HTTP 40"),
        ({"transport": "streamable_http"}, {"transport": "sse"}, "HTTP 40"),
        ({"revision": "2025-11-25"}, {"protocol_version": "2026-07-28"}, "does not speak 2026-07-28"),
        ({"revision": "2025-03-26"}, {"protocol_version": "2025-06-18"}, "chose protocol version '2025-03-26'"),
        ({"revision": "2026-07-28"}, {"protocol_version": "2025-11-25"}, "2026-07-28"),
    ],
)
def test_an_explicit_choice_never_falls_back(served, options, cause, serve):
    with pytest.raises(mcpref.Error, match=cause):
        mcpref.connect(serve(**served).target, **options)


@pytest.mark.parametrize(
    ("options", "advertised"),
    [
        ({}, {}),
        ({"on_elicit": print}, {"elicitation": {"form": {}, "url": {}}}),
        ({"on_elicit": print, "protocol_version": "2025-03-26"}, {}),
        ({"on_sample": print, "roots": []}, {"sampling": {}, "roots": {}}),
    ],
)
def test_a_capability_is_advertised_only_with_its_handler(options, advertised, serve):
    mock = serve(transport="streamable_http")
    mcpref.connect(mock.target, **options).close()
    params = mock.received[0]["params"]
    assert (
        params.get("capabilities", params.get("_meta", {}).get("io.modelcontextprotocol/clientCapabilities"))
        == advertised
    )
