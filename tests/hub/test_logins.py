import json
from pathlib import Path

import pytest
import requests

import mcpref
from mcpref.auth import OAuth
from mcpref.mock.oauth import AuthorizationServer
from tests.hub.support import Events, both_eras, config


def approve(url):
    return requests.get(url, allow_redirects=False, timeout=10).headers["Location"]


@both_eras
def test_auth_pending_until_a_login(serve, start, revision):
    mock = serve(oauth=True, revision=revision)
    hub = start(config("s", mock), config("no-oauth", mock, oauth=False))
    view, events = hub.registry.get_server("s"), Events(hub)
    assert (view.state, view.oauth_bindings) == ("auth_pending", 0) and "mcpref login s" in view.last_error
    assert hub.registry.list_servers(has_oauth=True).servers == []
    OAuth(mock.target, on_authorize=approve).login()
    assert events.state("online").server == "s"
    assert hub.call("s_echo", {"text": "in"}).text == "in"
    assert [(view.name, view.oauth_bindings) for view in hub.registry.list_servers(has_oauth=True).servers] == [
        ("s", 1)
    ]
    assert hub.registry.get_server("no-oauth").state == "auth_pending"


def test_the_login_command_names_the_config_file(serve, start, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("team.json").write_text(json.dumps({"wiki": {"url": serve(oauth=True).target}}))
    hub = start(*mcpref.load_config("team.json"))
    assert "mcpref login wiki -c team.json" in hub.registry.get_server("wiki").last_error


def test_the_oauth_block_reaches_the_login(serve, start):
    mock = serve(oauth=AuthorizationServer(clients={"robot": "s3cret"}))
    hub = start(
        config("s", mock, oauth={"grant": "client_credentials", "client_id": "robot", "client_secret": "s3cret"})
    )
    assert (hub.registry.get_server("s").state, hub.registry.get_server("s").oauth_bindings) == ("online", 1)


@both_eras
def test_a_401_later_on_is_auth_pending_until_it_stops(serve, start, revision):
    mock = serve(revision=revision)
    hub = start(mock)
    events = Events(hub)
    mock.set_faults(["http-401"])
    with pytest.raises(mcpref.AuthRequired):
        hub.call("s_add", {"a": 1, "b": 2})
    events.state("auth_pending")
    mock.set_faults([])
    events.state("online")
