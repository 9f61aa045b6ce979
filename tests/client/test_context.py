"""Whose `contextvars` an auth object and a handler get."""

import contextvars
import threading

import pytest

import mcpref
from mcpref.mock.web import Response
from tests.client.conftest import LEGACY
from tests.client.test_credentials import WHO

tenant = contextvars.ContextVar("tenant", default="nobody")


def as_tenant(name, work):
    def run():
        tenant.set(name)
        return work()

    return contextvars.copy_context().run(run)


def answer_with_tenant(params):
    return {"action": "accept", "content": {"name": tenant.get()}}


def test_an_auth_object_runs_in_the_callers_context(http):
    def auth(request):
        request.headers["Authorization"] = tenant.get()
        tenant.set("changed by auth")
        return request

    mock = http(tools=[WHO])
    with as_tenant("opener", lambda: mcpref.connect(mock.target, auth=auth)) as client:
        futures = [as_tenant(f"t{number}", lambda: client.submit("who")) for number in range(20)]
        assert [future.result(20).text for future in futures] == [f"t{number}" for number in range(20)]
        assert (client.call_tool("who").text, tenant.get()) == ("nobody", "nobody")
    assert {each.headers["authorization"] for each in mock.requests if each.rpc_method != "tools/call"} == {"opener"}


def test_a_subscription_keeps_its_callers_context_and_the_session_keeps_its_own(serve):
    def auth(request):
        request.headers["Authorization"] = tenant.get()
        return request

    mock = serve(transport="streamable_http", revision=LEGACY)
    with as_tenant("opener", lambda: mcpref.connect(mock.target, auth=auth)) as client:
        as_tenant("acme", lambda: client.subscribe("mock://counter"))
        mock.end_sessions()
        mock.wait_for("resources/subscribe", count=2)
    sent = {(each.rpc_method == "resources/subscribe", each.headers["authorization"]) for each in mock.requests}
    assert sent == {(True, "acme"), (False, "opener")}


def test_a_handler_runs_in_a_copy_of_the_callers_context(mock):
    def on_elicit(params):
        answer = answer_with_tenant(params)
        tenant.set("changed by the handler")
        return answer

    with mcpref.connect(mock.target, on_elicit=on_elicit) as client:
        assert as_tenant("acme", lambda: (client.call_tool("ask").text, tenant.get())) == ("Hello, acme!", "acme")
        assert client.call_tool("ask").text == "Hello, nobody!"


@pytest.mark.parametrize("given_up", [False, True], ids=["running", "given-up"])
def test_with_another_call_about_a_question_is_tied_to_its_call_or_to_none(mock, given_up):
    running = threading.Event()
    with mcpref.connect(mock.target, on_elicit=answer_with_tenant) as client:
        other = as_tenant("other", lambda: client.submit("wait", on_progress=lambda _: running.set()))
        assert running.wait(20)
        if given_up:
            other.cancel()
        shares_a_channel = client.protocol_version == LEGACY and client.transport != "streamable_http"
        expected = "nobody" if shares_a_channel else "acme"
        assert as_tenant("acme", lambda: client.call_tool("ask").text) == f"Hello, {expected}!"


def test_a_call_that_a_gateway_has_cut_off_may_still_be_the_one_that_asks(serve):
    gate = lambda request: Response.text(504, "Too slow") if b'"count"' in request.body else None  # noqa: E731
    with mcpref.connect(serve(transport="sse", oauth=gate).target, on_elicit=answer_with_tenant) as client:
        with pytest.raises(mcpref.TransportError, match="504"):
            client.call_tool("count")
        assert as_tenant("acme", lambda: client.call_tool("ask").text) == "Hello, nobody!"
