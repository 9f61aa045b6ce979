"""A 401 without a challenge, which may mean a lost session or a missing token."""

import pytest
import requests

import mcpref
from mcpref.auth import lost_session
from mcpref.check import run
from mcpref.mock.web import Response
from tests.auth.site import AUTHORIZE

LEGACY = "2025-11-25"


class Sessions:
    """Stands in for the MCP server. Anyone may open a session; the methods in `guarded` need a good token."""

    def __init__(self, site, http, guarded):
        self.site, self.http, self.guarded = site, http, guarded
        self.auth, self.live, self.opened = site.oauth(), set(), 0
        site.routes["/mcp"] = self.serve

    def serve(self, request):
        if request.rpc_method in self.guarded and self.site.provider(request):
            return Response(401)
        if request.rpc_method == "initialize":
            self.opened += 1
            self.live.add(f"session-{self.opened}")
            return Response(200, {"Mcp-Session-Id": f"session-{self.opened}"})
        return Response(200 if request.headers["mcp-session-id"] in self.live else 401)

    def post(self, method, session=None):
        message, headers = {"jsonrpc": "2.0", "id": 1, "method": method}, {"Mcp-Session-Id": session}
        return self.http.post(self.site.url, json=message, headers=headers, auth=self.auth, timeout=20)

    def open(self):
        session = self.post("initialize").headers["Mcp-Session-Id"]
        assert self.post("notifications/initialized", session).status_code == 200
        return session

    def call(self, session):
        return self.post("tools/call", session).status_code


@pytest.fixture
def sessions(site):
    with requests.Session() as http:
        http.trust_env = False
        yield lambda *guarded: Sessions(site, http, guarded)


def test_a_lost_session_costs_no_refresh_and_no_login_however_often(site, sessions):
    server = sessions("initialize", "tools/call")
    session = server.open()
    for _ in range(3):
        server.live.clear()
        assert [server.call(session), server.call(session)] == [401, 401]
        session = server.open()
        assert server.call(session) == 200
    assert site.provider.grants == ["authorization_code"] and server.auth.bindings() == 1


def test_two_clients_that_lose_their_sessions_together_are_both_left_to_reopen(site, sessions):
    server = sessions()
    one, other = server.open(), server.open()
    server.live.clear()
    assert server.call(one) == 401
    server.open()
    assert server.call(other) == 401 and not site.seen(AUTHORIZE)


def test_a_new_session_that_is_refused_too_leads_to_a_login(site, sessions):
    server = sessions("tools/call")
    assert server.call(server.open()) == 401 and not site.seen(AUTHORIZE)
    session = server.open()
    assert server.post("tools/list", session).status_code == 200
    assert server.call(session) == 200 and site.provider.grants == ["authorization_code"]


@pytest.mark.parametrize("first_guarded", ["initialize", "notifications/initialized"])
def test_an_expired_token_is_refreshed_while_the_new_session_opens(site, sessions, first_guarded):
    server = sessions("initialize")
    session = server.open()
    server.guarded = (first_guarded, "tools/call")
    site.provider.expire_tokens()
    assert server.call(session) == 401 and site.provider.grants == ["authorization_code"]
    assert server.call(server.open()) == 200 and site.provider.grants == ["authorization_code", "refresh_token"]


def test_a_refusal_long_after_the_last_is_a_lost_session_again(site, sessions, monkeypatch):
    monkeypatch.setattr(lost_session, "STRAIGHT_AFTERWARDS", 0)
    server = sessions("tools/call")
    assert [server.call(server.open()), server.call(server.open())] == [401, 401] and not site.seen(AUTHORIZE)


def test_a_server_that_refuses_every_token_gets_one_consent(site, sessions):
    server = sessions()
    assert server.call("lost") == 401
    session = server.open()
    server.live.clear()
    with pytest.raises(mcpref.AuthRequired, match="refuses even a new token"):
        server.call(session)
    assert len(site.seen(AUTHORIZE)) == 1


def test_the_checker_logs_in_at_the_first_refusal(site):
    site.routes["/mcp"] = lambda request: (
        Response(401) if request.rpc_method == "tools/list" and site.provider(request) else None
    )
    (finding,) = run(site.url, auth=site.oauth(), revision=LEGACY, only="tools.list").findings
    assert finding.status == "pass" and site.provider.grants == ["authorization_code"]
