"""A token store of the application's own."""

import re
import subprocess
import sys
import threading
import traceback
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import pytest

import mcpref
from mcpref.auth import OAuth
from tests.auth.site import TOKEN


class Table(dict):
    """It is empty, and so false, at first. Its lock gives up at once."""

    def __init__(self):
        self._lock, self.contended = threading.Lock(), threading.Event()

    def put(self, key, text):
        assert self._lock.locked()
        self[key] = text

    @contextmanager
    def lock(self, key, timeout):
        if not self._lock.acquire(blocking=False):
            self.contended.set()
            raise TimeoutError
        try:
            yield
        finally:
            self._lock.release()


def test_a_refresh_token_is_spent_once(site, token_file):
    table = Table()
    site.oauth(store=table).login()
    site.provider.expire_tokens()
    site.routes[TOKEN] = lambda request: table.contended.wait(60) and site.provider(request)
    with ThreadPoolExecutor() as pool:
        list(pool.map(site.echo, [OAuth(site.url, store=table) for _ in range(3)]))
    assert site.provider.grants == ["authorization_code", "refresh_token"] and len(site.seen(TOKEN)) == 2
    assert OAuth(site.url, store=table).logout(revoke=False)
    assert table == {site.url: None} and not token_file.exists()


@pytest.mark.parametrize("method", ["get", "put", "lock"])
def test_a_store_that_is_down_costs_no_login_and_shows_no_token(site, method):
    def down(*arguments):
        raise RuntimeError(f"cannot run the statement with {arguments}")

    table = Table()
    site.oauth(store=table).login()
    site.provider.expire_tokens()
    setattr(table, method, down)
    with pytest.raises(mcpref.TransportError, match=rf"Table.{method}\(\) raised RuntimeError") as caught:
        site.echo(OAuth(site.url, store=table))
    error = caught.value
    assert not isinstance(error, mcpref.AuthRequired) and not error.maybe_sent
    assert "mock-refresh" not in "".join(traceback.format_exception(type(error), error, error.__traceback__))
    delattr(table, method)
    site.echo(OAuth(site.url, store=table))


def test_a_put_that_fails_after_a_refresh_is_tried_again(site):
    def down_once(key, text):
        del table.put
        raise RuntimeError

    def token(request):
        table.put = down_once
        return site.provider(request)

    table = Table()
    site.oauth(store=table).login()
    site.routes[TOKEN] = token
    for _ in range(2):
        site.provider.expire_tokens()
        site.echo(OAuth(site.url, store=table))
    assert site.provider.grants == ["authorization_code", "refresh_token", "refresh_token"]


def test_a_reader_of_the_manuals_database_costs_no_refresh_token(site, tmp_path):
    manual = (Path(__file__).parents[2] / "docs" / "auth.md").read_text(encoding="utf-8")
    program = re.search(r"import sqlite3.*?(?=with MockServer)", manual, re.DOTALL)[0]
    program += """
import sys, mcpref, mcpref.auth
from tests.auth.site import approve
auth = mcpref.auth.OAuth(sys.argv[1], store=SqliteStore(sys.argv[2], "ada"), on_authorize=approve)
auth.login()
reader = sqlite3.connect(sys.argv[2])
reader.executescript("BEGIN; SELECT * FROM logins")
mcpref.connect(sys.argv[1], auth=auth).close()
"""

    def token(request):
        site.routes.clear()
        issued = site.provider(request)
        site.provider.expire_tokens()
        return issued

    site.routes[TOKEN] = token
    command = [sys.executable, "-c", program, site.url, str(tmp_path / "logins.db")]
    subprocess.run(command, cwd=Path(__file__).parents[2], check=True, timeout=60)
    assert site.provider.grants == ["authorization_code", "refresh_token"]


def test_a_lock_that_never_comes_ends_with_the_timeout(site):
    table = Table()
    site.oauth(store=table).login()
    with table.lock("", 0), pytest.raises(mcpref.TransportError, match="still renewing"):
        OAuth(site.url, store=table, timeout=0.05).logout()


@pytest.mark.parametrize(
    ("value", "message"),
    [
        ("{", "not JSON"),
        (b"{}", "gave bytes"),
        ('{"version": 1, "logins": {}}', "another key"),
        ('{"version": 9}', "9"),
    ],
)
def test_what_is_not_understood_is_not_overwritten(site, value, message):
    table = Table()
    table[site.url] = value
    with pytest.raises(mcpref.ConfigError, match=f"the token store Table .*{message}"):
        site.echo(site.oauth(store=table))
    assert table == {site.url: value}
