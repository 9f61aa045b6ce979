import json
import os
import stat
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest

import mcpref
from mcpref.auth import FileStore, MemoryStore, OAuth
from mcpref.mock import MockServer
from tests.auth.site import TOKEN
from tests.platforms import needs_fork, needs_posix_files, needs_symlinks

CALLER = """
import sys, mcpref, mcpref.auth
with mcpref.connect(sys.argv[1], auth=mcpref.auth.OAuth(sys.argv[1])) as client:
    print("connected", flush=True)
    sys.stdin.readline()
    print(client.call_tool("echo", {"text": "hi"}).text)
"""


def age(token_file):
    document = json.loads(token_file.read_text())
    for login in document["logins"].values():
        login["expires_at"] -= 3600
    token_file.write_text(json.dumps(document))


def test_the_file_is_private_versioned_and_holds_absolute_times(site, token_file):
    before, umask = time.time(), os.umask(0)
    try:
        site.oauth().login()
    finally:
        os.umask(umask)
    document = json.loads(token_file.read_text())
    assert document["version"] == 1
    assert before + 3600 <= document["logins"][site.url]["expires_at"] <= time.time() + 3600
    assert sorted(path.name for path in token_file.parent.iterdir()) == ["tokens.json", "tokens.json.locks"]
    if os.name == "posix":
        assert [stat.S_IMODE(path.stat().st_mode) for path in (token_file, token_file.parent)] == [0o600, 0o700]


def test_a_restart_refreshes_without_asking_and_without_being_refused(site, token_file):
    site.oauth().login()
    age(token_file)
    before = len(site.mock.requests)
    site.echo(OAuth(site.url))
    assert site.provider.grants == ["authorization_code", "refresh_token"]
    assert site.mock.requests[before].path == TOKEN


def test_a_refresh_token_that_is_not_rotated_is_kept(site):
    site.oauth().login()
    site.amend(TOKEN, refresh_token=None)
    site.provider.expire_tokens()
    site.echo(OAuth(site.url))
    site.provider.expire_tokens()
    with pytest.raises(mcpref.AuthRequired):  # the mock did rotate it
        site.echo(OAuth(site.url))
    assert site.forms()[1]["refresh_token"] == site.forms()[2]["refresh_token"]


@pytest.mark.parametrize("kind", [FileStore, MemoryStore])
def test_threads_spend_a_refresh_token_once(site, kind):
    store, together = kind(), threading.Barrier(8)
    site.oauth(store=store).login()

    def work():
        with mcpref.connect(site.url, auth=OAuth(site.url, store=store)) as client:
            for _ in range(3):
                if together.wait(30) == 0:
                    site.provider.expire_tokens()
                together.wait(30)
                client.call_tool("echo", {"text": "hi"})

    with ThreadPoolExecutor(8) as pool:
        for each in [pool.submit(work) for _ in range(8)]:
            each.result()
    assert [form["grant_type"] for form in site.forms()[1:]] == ["refresh_token"] * 3


@pytest.mark.parametrize("cause", ["expired", "refused"])
def test_processes_spend_a_refresh_token_once_and_lose_nothing(serve, token_file, cause):
    sites = [serve(), serve()]
    for site in sites:
        site.oauth().login()
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    callers = [subprocess.Popen([sys.executable, "-c", CALLER, site.url], **pipes) for site in sites * 2]
    try:
        assert [caller.stdout.readline() for caller in callers] == ["connected\n"] * 4
        for site in sites:
            site.provider.expire_tokens()
            site.routes[TOKEN] = lambda request, site=site: time.sleep(0.2) or site.provider(request)  # widens the race
        if cause == "expired":
            age(token_file)
        for caller in callers:
            print(file=caller.stdin, flush=True)
        assert [caller.stdout.read() for caller in callers] == ["hi\n"] * 4
    finally:
        for caller in callers:
            caller.kill()
            caller.communicate()
    for site in sites:
        assert len(site.seen(TOKEN)) == 2
        site.routes.clear()
        site.provider.expire_tokens()
        site.echo(OAuth(site.url))


def test_a_refresh_that_outlasts_its_call_is_kept_and_delays_no_other_server(site, serve):
    other, arrived, release = serve(), threading.Event(), threading.Event()
    site.oauth().login()
    with mcpref.connect(site.url, auth=OAuth(site.url)) as client:
        site.provider.expire_tokens()
        site.routes[TOKEN] = lambda request: arrived.set() or release.wait(30) and site.provider(request)
        try:
            while not arrived.is_set():  # on a busy machine, a ping may be given up before the refresh begins
                with pytest.raises(mcpref.Timeout):
                    client.ping(timeout=1)
            other.echo(other.oauth())
            with pytest.raises(mcpref.TransportError, match="still holds the token store"):
                site.echo(OAuth(site.url, timeout=0.2))
        finally:
            release.set()
        client.ping()
    assert site.provider.grants == ["authorization_code", "refresh_token"]


@pytest.mark.parametrize(("status", "error"), [(503, "temporarily_unavailable"), (429, ""), (400, "invalid_request")])
def test_a_failed_refresh_loses_nothing(site, token_file, status, error):
    site.oauth().login()
    saved = token_file.read_bytes()
    site.provider.expire_tokens()
    site.answer(TOKEN, status, {"error": error})
    with pytest.raises(mcpref.TransportError, match=f"HTTP {status}") as caught:
        site.echo(OAuth(site.url))
    assert isinstance(caught.value, mcpref.AuthRequired) == (status == 400)
    assert token_file.read_bytes() == saved
    site.routes.clear()
    site.echo(OAuth(site.url))


def test_a_dead_refresh_token_is_tried_once(site):
    site.oauth().login()
    site.provider.expire_tokens()
    site.answer(TOKEN, 400, {"error": "invalid_grant"})
    for _ in range(2):
        with pytest.raises(mcpref.AuthRequired, match=f"new login; run `mcpref login {site.url}`"):
            site.echo(site.oauth(on_authorize=None))
    assert len(site.seen(TOKEN)) == 2 and site.oauth().bindings() == 0


def test_a_full_disk_is_found_before_the_refresh_token_is_spent(site, token_file, monkeypatch):
    def full(descriptor):
        raise OSError(28, "No space left on device")

    site.oauth().login()
    site.provider.expire_tokens()
    with monkeypatch.context() as patch, pytest.raises(mcpref.ConfigError, match="cannot write .* No space left"):
        patch.setattr(os, "fsync", full)
        site.echo(OAuth(site.url))
    assert len(list(token_file.parent.iterdir())) == 2
    site.echo(OAuth(site.url))


def test_a_failed_login_leaves_the_last_one(site):
    site.oauth().login()
    with pytest.raises(mcpref.AuthRequired, match=r"mcp\[site\]: login: .*invalid_scope"):
        site.oauth().login(scope="unheard-of")
    site.echo(OAuth(site.url))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('{"version": 1, "logins": {"x": {"access_token": "hunter2', "not JSON"),
        ("[" * 100_000, "not JSON"),
        ("[]", "no version"),
        ('{"version": 2}', "has version 2"),
        ('{"version": 1}', "malformed"),
        ('{"version": 1, "logins": {"x": []}}', "malformed"),
        ('{"version": 1, "logins": {"x": {"issuer": "a", "token_endpoint": "b", "expires_at": "soon"}}}', "malformed"),
        (" " * (2**24 + 1), "larger than"),
    ],
    ids=lambda value: value[:12],
)
def test_a_damaged_store_is_reported_and_left_alone(site, token_file, content, message):
    token_file.parent.mkdir()
    token_file.write_text(content)
    auth = site.oauth(on_authorize=pytest.fail)
    for action in (lambda: site.echo(auth), auth.login, auth.logout):
        with pytest.raises(mcpref.ConfigError, match=message) as caught:
            action()
        assert str(token_file) in str(caught.value) and "hunter2" not in str(caught.value)
    assert auth.bindings() == 0 and token_file.read_text() == content


def test_a_damaged_store_does_not_stop_a_server_that_needs_no_login(token_file):
    token_file.parent.mkdir()
    token_file.write_text("{")
    with (
        MockServer(transport="streamable_http") as mock,
        mcpref.connect(mock.target, auth=OAuth(mock.target)) as client,
    ):
        assert client.list_tools()


@pytest.mark.parametrize("make", [pytest.param("mkfifo", marks=needs_posix_files), "mkdir"])
def test_a_store_that_is_no_file_is_neither_waited_for_nor_replaced(site, tmp_path, make):
    getattr(os, make)(tmp_path / "odd")
    with pytest.raises(mcpref.ConfigError, match="odd: it is not a regular file"):
        site.oauth(store=FileStore(tmp_path / "odd")).login()


@needs_fork
def test_a_child_forked_during_a_refresh_does_not_keep_the_lock(site):
    forker = """
import os, sys, threading, mcpref, mcpref.auth
client = mcpref.Client(sys.argv[1], auth=mcpref.auth.OAuth(sys.argv[1]))
connecting = threading.Thread(target=client.connect)
connecting.start()
sys.stdin.readline()
if os.fork() == 0:
    os.read(0, 1)  # lives until the test ends
    os._exit(0)
print("forked", flush=True)
connecting.join()
print("refreshed", flush=True)
os.wait()
"""
    site.oauth().login()
    site.provider.expire_tokens()
    arrived, forked = threading.Event(), threading.Event()
    site.routes[TOKEN] = lambda request: arrived.set() or forked.wait(60) and site.provider(request)
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", forker, site.url], **pipes) as program:
        assert arrived.wait(60)
        print(file=program.stdin, flush=True)
        assert program.stdout.readline() == "forked\n"
        forked.set()
        assert program.stdout.readline() == "refreshed\n"
        assert OAuth(site.url, timeout=1).logout()


@needs_symlinks
def test_an_empty_file_behind_a_link_is_a_store(site, tmp_path):
    (tmp_path / "real").touch()
    (tmp_path / "link").symlink_to("real")
    site.oauth(store=FileStore(tmp_path / "link")).login()
    assert (tmp_path / "link").is_symlink()
    site.echo(OAuth(site.url, store=FileStore(tmp_path / "real")))


def test_a_reader_of_the_file_does_not_fail_a_write(site, token_file):
    site.oauth().login()
    with open(token_file) as reader:  # Windows lets nobody replace the file meanwhile.
        threading.Timer(0.2, reader.close).start()
        assert OAuth(site.url).logout()
    assert json.loads(token_file.read_text())["logins"] == {}


def test_logout_forgets_one_server_and_running_clients_notice(site, serve, token_file):
    other = serve()
    site.oauth().login()
    other.oauth().login()
    with mcpref.connect(site.url, auth=OAuth(site.url)) as client:
        assert [OAuth(site.url).logout(), OAuth(site.url).logout()] == [True, False]
        with pytest.raises(mcpref.AuthRequired):
            client.ping()
    assert list(json.loads(token_file.read_text())["logins"]) == [other.url]


def test_a_login_for_another_client_is_not_used(site):
    site.oauth().login()
    assert OAuth(site.url, client_id="another").bindings() == OAuth(site.url, issuer=site.origin).bindings() == 0


def test_the_default_place(monkeypatch, tmp_path):
    monkeypatch.delenv("MCPREF_TOKEN_FILE")
    monkeypatch.setenv("APPDATA" if os.name == "nt" else "XDG_CONFIG_HOME", str(tmp_path))
    assert FileStore().path == tmp_path / "mcpref" / "tokens.json"


@pytest.mark.parametrize("store", ["None", "Transaction()"])
def test_a_program_that_exits_during_a_refresh_keeps_the_login(site, token_file, store):
    quitter = f"""
import contextlib, pathlib, sys, time, mcpref, mcpref.auth, threading

class Transaction:
    file = pathlib.Path(sys.argv[2])
    def get(self, key):
        return self.file.read_text()
    def put(self, key, text):
        self.text = text
    @contextlib.contextmanager
    def lock(self, key, timeout):
        yield
        time.sleep(0.2)  # A commit takes a while.
        self.file.write_text(self.text)

client = mcpref.Client(sys.argv[1], auth=mcpref.auth.OAuth(sys.argv[1], store={store}))
threading.Thread(target=client.connect, daemon=True).start()
sys.stdin.readline()
"""
    site.oauth().login()
    site.provider.expire_tokens()
    with subprocess.Popen([sys.executable, "-c", quitter, site.url, str(token_file)], stdin=subprocess.PIPE) as program:

        def late(request):
            program.stdin.close()
            with suppress(subprocess.TimeoutExpired):
                program.wait(0.5)
            return site.provider(request)

        site.routes[TOKEN] = late
        program.wait(60)
    site.routes.clear()
    site.echo(OAuth(site.url))
    assert site.provider.grants == ["authorization_code", "refresh_token"] and len(site.seen(TOKEN)) == 2
