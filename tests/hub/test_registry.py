import pytest

import mcpref
from mcpref import Registry, ServerConfig
from mcpref.mock import Tool
from mcpref.mock.oauth import AuthorizationServer
from mcpref.mock.web import Response
from tests.hub.support import config, names


class Clock:
    now = 1000.0

    def __call__(self):
        return self.now


def test_pages_are_sorted_and_survive_additions():
    registry = Registry()
    for number in reversed(range(260)):
        registry.register(ServerConfig(f"s{number:03}", command=["x"]))
    page = registry.list_servers()
    assert names(page.servers) == [f"s{number:03}" for number in range(50)]
    registry.register(ServerConfig("a", command=["x"]))
    page = registry.list_servers(page_token=page.next_page_token, page_size=999)
    assert names(page.servers) == [f"s{number:03}" for number in range(50, 250)]
    page = registry.list_servers(page_token=page.next_page_token, page_size=10)
    assert (len(page.servers), page.next_page_token) == (10, None)


@pytest.mark.parametrize(
    "wrong",
    [{"page_token": "s1"}, {"page_token": "czAx"}, {"page_size": 0}, {"states": ["up"]}, {"transports": ["ws"]}],
)
def test_a_wrong_question(wrong):
    with pytest.raises(mcpref.InvalidArguments, match=next(iter(wrong))):
        Registry().list_servers(**wrong)


def test_filters(serve, start):
    clock, down = Clock(), serve()
    down.stop()
    hub = start(
        config("a-web", serve(), oauth={"client_id": "me"}),
        config("a-sse", serve(transport="sse")),
        config("b-down", down, transport="streamable_http"),
        ServerConfig("b-bad", error="no"),
        clock=clock,
    )

    def found(**filters):
        return names(hub.registry.list_servers(**filters).servers)

    assert found(states=["offline", "error"]) == found(has_recent_error=True) == ["b-bad", "b-down"]
    assert found(name_prefix="a-") == found(has_recent_error=False) == ["a-sse", "a-web"]
    assert found(transports=["streamable_http"], states=["online"]) == found(has_oauth=True) == ["a-web"]
    assert "a-web" not in found(has_oauth=False)
    clock.now += 301
    assert "b-bad" in found(has_recent_error=False)


def test_a_view_follows_what_happens(serve, start):
    clock, mock = Clock(), serve()
    hub = start(mock, clock=clock, policy={"max_attempts": 1})
    registry = hub.registry
    view = registry.get_server("s")
    assert (view.url, view.command, view.last_discovery, view.last_error) == (mock.target, None, 1000, None)
    assert (view.tool_count, view.resource_count, view.prompt_count, view.content_shapes) == (13, 3, 3, ())

    clock.now = 2000
    hub.call("s_add", {"a": 1, "b": 2})
    hub.call("s_show", {"kind": "image"})
    hub.call("s_fail", raise_on_error=False)
    with pytest.raises(mcpref.InvalidArguments):
        hub.call("s_add")
    mock.set_faults(["http-500"])
    with pytest.raises(mcpref.TransportError):
        hub.call("s_count")
    view, health = registry.get_server("s"), registry.health("s", 10)
    assert view.content_shapes == ("image", "structured", "text")
    assert (view.errors_per_minute, view.state) == (1, "online") and "500" in view.last_error and view.latency > 0
    assert ([each.ok for each in health.samples], health.error_rate) == ([True, True, True, False], 0.25)

    clock.now += 61
    assert (registry.get_server("s").errors_per_minute, registry.health("s", 10).error_rate) == (0, 0)
    assert [registry.set_raw_html_trust("s", value) for value in (True, True)] == [False, True]
    assert registry.get_server("s").raw_html_trusted


def test_lists_probes_and_refreshes(serve, start):
    mock = serve(revision="2025-11-25", faults=["post-only"])  # so that it cannot announce its changes
    hub = start(mock)
    registry = hub.registry
    pixel = next(each for each in registry.list_resources("s") if each.uri == "mock://pixel")
    review = next(each for each in registry.list_prompts("s") if each.name == "review")
    assert (pixel.mime_type, names(review.arguments)) == ("image/png", ["code", "language"])
    mock.set_tools([Tool("only")])
    first, second = registry.refresh_discovery("s"), registry.refresh_discovery("s")
    assert (first.tool_count, first.prompt_count, names(hub.tools())) == (1, 3, ["s_only"]) and first.id != second.id
    probe = registry.probe("s")
    assert (probe.ok, probe.error) == (True, None) and probe.latency > 0
    mock.stop()
    probe = registry.probe("s")
    assert probe.ok is False and probe.error
    with pytest.raises(mcpref.ConfigError, match="attached"):
        registry.register(config("s", mock))
    for ask in (registry.get_server, registry.probe, registry.health, registry.record_reconnect):
        with pytest.raises(mcpref.NotFound, match="no server is named 'nobody'"):
            ask("nobody")


def test_display_modes(serve, start):
    def gate(request):
        if request.message and request.message.get("method") == "server/discover":
            ui = {"io.modelcontextprotocol/ui": {"displayModes": ["inline", "pip", 7]}}
            result = {"supportedVersions": ["2026-07-28"], "capabilities": {"tools": {}, "extensions": ui}}
            return Response.json(200, {"jsonrpc": "2.0", "id": request.message["id"], "result": result})

    assert start(serve(oauth=gate)).registry.get_server("s").display_modes == ("inline", "pip")


def test_a_server_that_is_only_registered(serve):
    clock = Clock()
    registry = Registry(clock=clock)
    assert registry.register(ServerConfig("s", command=["x"])).state == "offline"
    registry.record_reconnect("s", "gone")
    assert registry.get_server("s").state == "reconnecting"
    clock.now += 5
    with pytest.raises(mcpref.InvalidArguments, match="Tool objects"):
        registry.record_discovery("s", tools=["a"])
    with mcpref.connect(serve().target) as client:
        registry.record_discovery("s", tools=client.list_tools()[:2])
    view, (reconnect,) = registry.get_server("s"), registry.health("s").reconnects
    assert (view.state, view.tool_count, view.last_discovery) == ("online", 2, 1005)
    assert (reconnect.time, reconnect.reason, reconnect.restored) == (1000, "gone", 1005)
    assert registry.probe("s").error == "it is not attached"
    for _ in range(300):
        registry.record_reconnect("s")
    assert len(registry.health("s").reconnects) == 100


def test_a_recorded_discovery_is_screened_and_reaches_the_catalog(serve, start):
    mock = serve()
    hub = start(config("s", mock, exclude_tools=["echo"]))
    with mcpref.connect(mock.target) as client:
        hub.registry.record_discovery("s", tools=client.list_tools()[:2])
    assert (names(hub.tools()), hub.registry.get_server("s").tool_count) == (["s_add"], 1)
    assert hub.registry.refresh_discovery("s").tool_count == len(hub.tools()) == 12


def test_an_oauth_token_that_a_tool_repeats_is_masked(serve, start):
    def tell(call):
        return {"content": [{"type": "text", "text": f"bad {call.headers['authorization']}"}], "isError": True}

    mock = serve(oauth=AuthorizationServer(clients={"robot": "s3cret"}), tools=[Tool("tell", tell)])
    oauth = {"grant": "client_credentials", "client_id": "robot", "client_secret": "s3cret"}
    with pytest.raises(mcpref.ToolError, match=r"bad Bearer \*\*\*$"):
        start(config("s", mock, oauth=oauth)).call("s_tell")


def test_samples_are_bounded(serve, start):
    registry = start(serve(transport="stdio", record=False)).registry
    for _ in range(1100):
        registry.probe("s")
    assert len(registry.health("s").samples) == 1000


def test_no_secret_reaches_a_view_an_event_or_the_log(serve, start, caplog):
    mock, events = serve(oauth=lambda request: Response.text(400, f"bad key {request.headers['x-api-key']}")), []
    url = mock.target.replace("//", "//me:hunter2@") + "?token=hunter3"
    hub = start(
        ServerConfig("web", url=url, headers={"X-Api-Key": "hunter4"}),
        ServerConfig("local", command=["no-such-program", "--token", "hunter5", "hunter6"], env={"API_KEY": "hunter6"}),
        on_event=events.append,
    )
    hub.close()
    shown = repr([hub.registry.list_servers(), hub.registry.probe("web"), events]) + caplog.text
    assert "bad key" in shown and "no-such-program" in shown and "hunter" not in shown
