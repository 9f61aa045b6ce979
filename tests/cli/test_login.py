import json
import re
import shlex
import signal
import socket
import subprocess
import sys
import threading
from pathlib import Path

import pytest

import mcpref
from tests.auth.site import Site, approve, browse
from tests.hub.support import Events

ROOT = Path(mcpref.__file__).parents[1]  # where it need not be installed

# It prints, as real ones do.
BROWSER = """
import sys, urllib.request
print("Opening in existing browser session.", flush=True)
urllib.request.build_opener(urllib.request.ProxyHandler({})).open(sys.argv[1], timeout=60).close()
"""


@pytest.fixture
def site(monkeypatch, tmp_path):
    (tmp_path / "browser.py").write_text(BROWSER)
    monkeypatch.setenv("BROWSER", shlex.join([sys.executable, str(tmp_path / "browser.py"), "%s"]))
    for name in ("DISPLAY", "WAYLAND_DISPLAY", "TERM"):  # so that no real browser is next in line
        monkeypatch.delenv(name, raising=False)
    site = Site(clients={"app": None, "robot": "hunter2"}, tool_scopes={"echo": "write"})
    yield site
    for thread in threading.enumerate():
        if thread.name == "mcpref-browser":
            thread.join(60)
    site.mock.stop()


def configure(site, **entry):
    Path("servers.json").write_text(json.dumps({"mcpServers": {"notes": {"url": site.url, **entry}}}))
    return "-c", "servers.json"


def test_each_refusal_names_the_command_that_cures_it(site, run):
    code, _, err = run("tools", site.url)
    assert code == 1 and f"run `mcpref login {site.url}`" in err
    code, out, err = run("login", site.url)
    assert (code, out) == (0, f"Logged in to {site.url}.\n") and f"{site.issuer}/authorize?" in err
    code, _, err = run("call", site.url, "echo", "text=hi")
    assert code == 1 and f"run `mcpref login {site.url} --scope=write`" in err
    assert run("login", site.url, "--scope=write").code == 0
    assert run("call", site.url, "echo", "text=hi")[:2] == (0, "hi\n")
    assert run("logout", site.url)[:2] == (0, f"Logged out of {site.url}.\n")
    assert run("logout", site.url)[:2] == (0, f"There was no login for {site.url}.\n")
    assert run("tools", site.url).code == 1


def test_what_the_browser_prints_stays_off_stdout(site):
    command = [sys.executable, "-m", "mcpref", "login", site.url, "--format", "json"]
    done = subprocess.run(command, capture_output=True, text=True, timeout=60, cwd=ROOT)
    assert json.loads(done.stdout) == {"server": site.url, "logged_in": True}
    assert "existing browser session" in done.stderr


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux can be without a browser")
def test_without_a_browser_the_printed_url_still_works(site, monkeypatch):
    monkeypatch.delenv("BROWSER")
    command = [sys.executable, "-m", "mcpref", "login", site.url]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, cwd=ROOT) as login:
        _, url, advice = (login.stderr.readline() for _ in range(3))
        browse(url.strip())
        assert "--no-browser" in advice and login.wait(60) == 0


def test_no_browser_takes_the_pasted_redirect(run):
    mock = [sys.executable, "-m", "mcpref", "mock", "--transport", "streamable_http", "--oauth"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    pipes["cwd"] = ROOT
    with subprocess.Popen(mock, **pipes) as server:
        try:
            url = server.stdout.readline().strip()
            with subprocess.Popen([*mock[:3], "login", url, "--no-browser", "--format", "json"], **pipes) as login:
                visit = next(line for line in login.stderr if line.startswith("http"))
                out, _ = login.communicate(f"\n  {approve(visit.strip())} \n", timeout=60)
            assert (login.returncode, json.loads(out)) == (0, {"server": url, "logged_in": True})
            assert run("tools", url).code == 0
        finally:
            server.terminate()


def test_a_terminal_takes_a_long_paste(site):
    pytest.importorskip("readline", reason="this Python has no readline")
    from tests.cli.terminal import Terminal  # which skips where there is no terminal

    with Terminal("login", site.url, "--no-browser") as terminal:
        terminal.expect("> ")
        address = approve(re.search(r"http\S+/authorize\S+", terminal.screen)[0])
        terminal.type(address.replace("?", f"?padding={'x' * 5000}&") + "\n")
        terminal.expect("Logged in")


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_at_the_prompt_gives_its_exit_code_although_another_comes_with_it(site, number):
    from tests.cli.terminal import Terminal

    with Terminal("login", site.url, "--no-browser") as terminal:
        terminal.expect("> ")
        terminal.signal_together(number, signal.SIGURG)
        assert terminal.wait() == 128 + number, terminal.screen


@pytest.mark.parametrize(("pasted", "message"), [("", "no address was pasted"), ("abc123\n", "whole, latest address")])
def test_a_wrong_paste_is_explained(site, run, pasted, message):
    code, _, err = run("login", site.url, "--no-browser", stdin=pasted)
    assert code == 1 and message in err


def test_a_client_id_from_the_command_line_lasts_through_refreshes(site, run):
    assert run("login", site.url, "--client-id", "app").code == 0
    site.provider.expire_tokens()
    assert run("tools", site.url).code == 0
    assert [form["client_id"] for form in site.forms()] == ["app", "app"]


def test_the_command_for_a_step_up_keeps_the_client(site, run):
    with socket.create_server(("127.0.0.1", 0)) as free:
        uri = f"http://127.0.0.1:{free.getsockname()[1]}/back"
    assert run("login", site.url, "--client-id", "app", "--redirect-uri", uri).code == 0
    command = re.search("run `mcpref (.*)`", run("call", site.url, "echo", "text=hi").err)[1]
    assert run(*shlex.split(command)).code == 0
    assert run("call", site.url, "echo", "text=hi")[:2] == (0, "hi\n")
    assert [(form["client_id"], form["redirect_uri"]) for form in site.forms()] == [("app", uri)] * 2


def test_a_machine_in_the_config_needs_no_login(site, run, monkeypatch):
    monkeypatch.setenv("ROBOT", "hunter2")
    config = configure(site, oauth={"grant": "client_credentials", "client_id": "robot", "client_secret": "${ROBOT}"})
    assert run("call", "notes", "echo", "text=hi", *config)[:2] == (0, "hi\n")
    assert run("login", "notes", *config).code == 0
    removed = json.loads(run("logout", "notes", "--format", "json", *config).out)
    assert removed == {"server": "notes", "logged_in": False, "removed": True}


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ({"oauth": False}, "would not be used"),
        ({"headers": {"Authorization": "Bearer x"}}, "would not be used"),
        ({"oauth": {"isuer": "x"}}, "'isuer' is not a setting"),
    ],
)
def test_a_login_that_cannot_work_is_wrong_usage(site, run, entry, message):
    code, _, err = run("login", "notes", *configure(site, **entry))
    assert code == 2 and message in err and not site.mock.requests


def test_a_stdio_server_has_no_login(run):
    code, _, err = run("login", "demo")
    assert code == 2 and "--env" in err


def test_the_hub_comes_online_after_a_login(site, run):
    config = configure(site, oauth={"client_id": "app"})
    with mcpref.Hub.from_file("servers.json") as hub:
        view = hub.registry.get_server("notes")
        assert (view.state, view.oauth_bindings) == ("auth_pending", 0)
        events = Events(hub)
        assert run("login", "notes", *config).code == 0
        events.state("online")
        view = hub.registry.get_server("notes")
        assert (view.state, view.oauth_bindings) == ("online", 1)
        assert "notes_echo" in [tool.name for tool in hub.tools()]


def test_check_uses_the_stored_login(site, run):
    assert run("login", site.url, "--scope", "write").code == 0
    code, out, err = run("check", site.url, "--revision", "2026-07-28")
    assert code == 0, out + err
    assert "server/discover" in [message.get("method") for message in site.mock.received]


def test_logout_says_whether_it_has_revoked(site, run, tmp_path):
    site.oauth().login()
    assert "not revoked" in run("logout", site.url).err
    site.offer_revocation()
    site.oauth().login()
    assert run("logout", site.url, "--no-revoke").code == 0 and not site.seen("/oauth/revoke")
    site.oauth().login()
    code, out, err = run("logout", site.url, "--format", "json", "--record", str(tmp_path / "out.jsonl"))
    assert (code, json.loads(out)["revoked"]) == (0, True) and "was revoked" in err
    assert "The token is revoked" in " ".join(run("explain", str(tmp_path / "out.jsonl")).out.split())
