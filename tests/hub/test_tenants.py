"""A server's stderr may hold any tenant's data, so it stays out of what another tenant is shown."""

import pytest

import mcpref
from mcpref import Hub, Identity, ServerConfig
from mcpref.mock import MockServer
from tests.hub.support import Events

ACME, SECRET = Identity("acme", "u", "s"), "the warp core is missing"


def crashing():
    return MockServer(faults=["exit-mid-call"])


def test_stderr_stays_out_of_a_tenants_error_and_of_all_that_the_hub_shows(caplog):
    caplog.set_level("INFO", "mcpref")
    heard = []
    with crashing() as mock, Hub([ServerConfig("s", command=mock.target)], on_event=heard.append) as hub:
        events = Events(hub)
        with pytest.raises(mcpref.TransportError, match="code 3") as failure:
            hub.call("s_count", identity=ACME)
        events.state("online")
        shown = [failure.value, hub.registry.get_server("s"), hub.registry.health("s"), heard, caplog.text]
    assert "code 3" in repr(heard) and SECRET not in repr(shown)
    assert SECRET in failure.value.stderr


def test_a_call_without_an_identity_still_has_stderr_in_its_message():
    with crashing() as mock, Hub([ServerConfig("s", command=mock.target)]) as hub:
        with pytest.raises(mcpref.TransportError, match=SECRET) as failure:
            hub.call("s_count")
        assert SECRET in failure.value.stderr and SECRET in hub.registry.get_server("s").last_error


def test_the_loaders_keep_it_out_too():
    with crashing() as mock:
        tools = {tool.name: tool for tool in mcpref.load_mcp_tools_stdio(mock.target[0], mock.target[1:]).tools}
        with pytest.raises(mcpref.TransportError) as failure:
            tools["count"](identity=ACME)
    assert SECRET not in str(failure.value) and SECRET in failure.value.stderr
