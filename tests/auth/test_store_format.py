"""Users' stores have version 1, so tokens-v1.json must keep opening. Never edit it: add a file for a new version."""

import json
from pathlib import Path

import pytest
import requests

from mcpref.auth import OAuth
from mcpref.mock.web import Response
from tests.auth.site import TOKEN

VERSION_1 = Path(__file__).with_name("tokens-v1.json").read_text()
ROBOT = {"grant": "client_credentials", "client_id": "robot", "client_secret": "hunter2"}


@pytest.fixture(autouse=True)
def saved(token_file):
    token_file.parent.mkdir()
    token_file.write_text(VERSION_1)


@pytest.mark.parametrize(
    ("url", "settings", "token"),
    [
        ("https://notes.example/mcp", {}, "access-notes"),
        ("https://calendar.example/mcp?team=a", {"client_id": "app"}, "access-calendar"),
        ("https://wiki.example/mcp", {}, "access-wiki"),
        ("https://jobs.example/mcp", ROBOT, "access-jobs"),
    ],
)
def test_each_kind_of_login_is_found(url, settings, token):
    unsent = requests.Request("POST", url, auth=OAuth(url, **settings)).prepare()
    assert unsent.headers["Authorization"] == f"Bearer {token}"


def test_an_expired_login_is_refreshed_and_the_others_are_kept(site, token_file):
    moved = VERSION_1.replace("https://notes.example", site.origin).replace("https://login.example", site.origin)
    token_file.write_text(moved)
    site.answer(TOKEN, 200, {"access_token": "renewed", "token_type": "Bearer"})
    site.routes["/mcp"] = lambda request: (
        None if request.headers["authorization"] == "Bearer renewed" else Response(401)
    )
    site.echo(OAuth(site.url))
    client = {"client_id": "client-1", "client_secret": "secret-notes", "resource": site.url}
    assert site.forms() == [{"grant_type": "refresh_token", "refresh_token": "refresh-notes", **client}]
    expected = json.loads(moved)
    expected["logins"][site.url].update(access_token="renewed", expires_at=None)
    assert json.loads(token_file.read_text()) == expected


def test_a_new_login_has_only_the_members_that_the_first_release_reads(site, token_file):
    site.oauth(scope="mcp").login()
    written = json.loads(token_file.read_text())
    assert written["version"] == 1 and written["extras"] == {site.url: {"scope_setting": "mcp"}}
    assert set(written["logins"][site.url]) == set(json.loads(VERSION_1)["logins"]["https://notes.example/mcp"])


def test_a_login_that_does_not_say_what_its_setting_was_keeps_its_scopes(serve, token_file):
    site = serve(tool_scopes={"echo": "write"})
    site.echo(site.oauth(scope="mcp"))
    token_file.write_text(json.dumps({"version": 1, "logins": json.loads(token_file.read_text())["logins"]}))
    site.provider.expire_tokens()
    site.echo(OAuth(site.url, scope="mcp"))
    assert "scope" not in site.forms()[-1]
