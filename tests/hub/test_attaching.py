import json
import logging
import subprocess
import sys
import threading
from pathlib import Path

import pytest

import mcpref
from mcpref import Hub, ServerConfig
from mcpref.mock import MockServer, Tool
from mcpref.mock.web import Response
from tests.hub.support import Events, both_eras, config, names, requests
from tests.platforms import needs_fork
from tests.processes import KILLED, exists, kill


class Refusing:
    """Stands in front of a mock, and while it is `on` refuses one method."""

    def __init__(self, method, status=400):
        self.method, self.status, self.on = method, status, True

    def __call__(self, request):
        if self.on and isinstance(request.message, dict) and request.message.get("method") == self.method:
            error = {"code": -32603, "message": "the index is down"}
            return Response.json(self.status, {"jsonrpc": "2.0", "id": request.message["id"], "error": error})


def test_a_file_of_servers_on_every_transport(serve, tmp_path, caplog):
    caplog.set_level(logging.INFO, "mcpref")
    local, web, old, down = serve(transport="stdio"), serve(), serve(transport="sse"), serve()
    down.stop()
    servers = {
        "local": {"command": local.target},
        "web": {"url": web.target},
        "old": {"url": old.target},
        "down": {"url": down.target},
        "off": {"url": web.target, "enabled": False},
        "unset": {"command": "${NO_SUCH_VARIABLE}"},
        "bad-oauth": {"url": web.target, "oauth": {"grant": "magic"}},
    }
    (tmp_path / "mcp.json").write_text(json.dumps({"mcpServers": servers}))
    with Hub.from_file(tmp_path / "mcp.json") as hub:
        assert names(hub.tools(["*_echo"])) == ["local_echo", "web_echo", "old_echo"]
        assert [hub.call(f"{name}_echo", {"text": name}).text for name in ("local", "web", "old")] == [*servers][:3]
        views = {view.name: view for view in hub.registry.list_servers().servers}
        assert {name: view.state for name, view in views.items()} == {
            **dict.fromkeys(("local", "web", "old"), "online"),
            **{"down": "offline", "unset": "error", "bad-oauth": "error"},
        }
        assert [views[name].transport for name in ("local", "web", "old")] == ["stdio", "streamable_http", "sse"]
        assert "NO_SUCH_VARIABLE is not set" in views["unset"].last_error
        with pytest.raises(mcpref.NotFound, match="down is offline: .*refused"):
            hub.call("down_echo")
    assert not any(map(exists, local.pids))
    assert "mcp[web]: attached over streamable_http (2026-07-28): 13 tools, 3 resources, 3 prompts" in caplog.messages
    assert "mcp: 3 of 6 servers are up, with 39 tools" in caplog.messages
    assert any(message.startswith("mcp[down]: connect: ") for message in caplog.messages)
    assert caplog.text.count("NO_SUCH_VARIABLE") == 1


def test_servers_connect_at_the_same_time(serve, start):
    together = threading.Barrier(4, timeout=30)

    def gate(request):
        if request.message and request.message.get("method") == "tools/list":
            together.wait()

    hub = start(*(config(f"s{n}", serve(oauth=gate, tools=[Tool("t")])) for n in range(4)))
    assert names(hub.tools()) == ["s0_t", "s1_t", "s2_t", "s3_t"]


@pytest.mark.parametrize(("required", "strict"), [(True, False), (False, True)])
def test_a_needed_server_fails_the_start_without_waiting_for_the_others(serve, required, strict):
    broken = serve(transport="stdio", faults=["exit-at-start"])
    mute, good = serve(transport="stdio", faults=["mute"]), serve(transport="stdio")
    servers = [
        config("mute", mute, startup_timeout=600),
        config("good", good),
        config("bad", broken, required=required),
    ]
    hub = Hub(servers, strict=strict)
    with pytest.raises(mcpref.TransportError, match=r"^mcp\[bad\]: connect: .*code 3"):
        hub.start()
    assert not any(map(exists, mute.pids + good.pids))
    with pytest.raises(mcpref.NotConnected, match="closed"):
        hub.tools()


def test_a_failed_attach_leaves_nothing_and_the_old_server_stays(serve, start):
    hub = start(serve(tools=[Tool("t")]))
    events, mute = Events(hub), serve(transport="stdio", faults=["mute"])
    failures = {
        "connect": config("s", mute, startup_timeout=0.5),
        "tools/list": config("new", serve(oauth=Refusing("tools/list"))),
        "config": ServerConfig("new", error="a variable is not set"),
        "attach": config("new", mute, enabled=False),
    }
    for step, failing in failures.items():
        with pytest.raises(mcpref.Error, match=rf"^mcp\[{failing.name}\]: {step}: "):
            hub.attach(failing)
    assert not any(map(exists, mute.pids))
    assert (names(hub.registry.list_servers().servers), hub.call("s_t").text) == (["s"], "{}")
    hub.detach("s")
    assert events.next("mcp.catalog_changed") is events.seen[0]


def test_attaching_again_replaces_and_detaching_removes(serve, start):
    first, hub = serve(transport="stdio"), start()
    assert hub.attach(config("s", first)).tool_count == 13
    echo, events = hub.tools().get("s_echo"), Events(hub)
    hub.attach(config("s", serve(tools=[Tool("new")])))
    assert (names(hub.tools()), any(map(exists, first.pids))) == (["s_new"], False)
    assert "s_echo" in events.next("mcp.catalog_changed", added=["s_new"]).data["removed"]
    with pytest.raises(mcpref.NotFound, match="no longer offered"):
        echo({"text": "x"})
    hub.detach("s")
    events.state("offline")
    assert (hub.tools(), hub.registry.list_servers().servers) == ([], [])
    with pytest.raises(mcpref.NotFound):
        hub.detach("s")


def test_closing_ends_an_attach_and_a_call_under_way(serve, start):
    busy, mute = serve(), serve(transport="stdio", faults=["mute"])
    hub, errors = start(busy), []

    def run(action, *arguments):
        try:
            action(*arguments)
        except mcpref.Error as error:
            errors.append(type(error))

    jobs = [(hub.attach, config("mute", mute, startup_timeout=600)), (hub.call, "s_wait")]
    threads = [threading.Thread(target=run, args=job) for job in jobs]
    for thread in threads:
        thread.start()
    busy.wait_for("tools/call")
    mute.wait_for("server/discover")
    hub.close()
    for thread in threads:
        thread.join(30)
    assert (errors, any(map(exists, mute.pids))) == ([mcpref.NotConnected] * 2, False)
    assert hub.registry.get_server("s").state == "offline"


@both_eras
def test_a_server_that_was_down_joins(serve, start, revision):
    mock, events = serve(revision=revision), Events()
    mock.stop()
    hub = start(mock, on_event=events)
    view = hub.tools(["*_echo"])
    assert view == []
    mock.start()
    events.state("online")
    assert view.call("s_echo", {"text": "hi"}).text == "hi"
    assert hub.registry.health("s").reconnects == []


@both_eras
def test_a_killed_child_is_restarted_with_its_subscriptions(serve, start, revision):
    mock = serve(transport="stdio", revision=revision)
    hub = start(mock)
    events = Events(hub)
    hub.subscribe("s", "mock://counter")
    hub.call("s_toggle", {"list": "tools"})
    events.next("mcp.catalog_changed", added=["s_extra"])
    kill(mock.pids[-1])
    assert KILLED in events.state("reconnecting").data["error"]
    events.next("mcp.catalog_changed", removed=["s_extra"])
    events.state("online")
    (reconnect,) = hub.registry.health("s").reconnects
    assert KILLED in reconnect.reason and reconnect.restored >= reconnect.time
    hub.call("s_count")
    assert events.next("mcp.resource_updated").uri == "mock://counter"


@both_eras
def test_keep_alive_notices_a_server_that_has_gone(serve, start, revision):
    mock = serve(revision=revision)
    hub = start(config("s", mock, keep_alive=0.1))
    events = Events(hub)
    mock.stop()
    events.state("reconnecting")
    assert hub.registry.get_server("s").state == "reconnecting"
    assert [each.restored for each in hub.registry.health("s").reconnects] == [None]
    assert hub.registry.probe("s").ok is False
    mock.start()
    events.state("online")


def test_a_failed_discovery_is_an_error_until_it_works(serve, start):
    gate = Refusing("tools/list")
    hub = start(serve(oauth=gate))
    view, events = hub.registry.get_server("s"), Events(hub)
    assert view.state == "error" and "the index is down" in view.last_error
    gate.on = False
    events.state("online")
    assert len(hub.tools()) == 13


def test_unlistable_resources_do_not_cost_the_tools(serve, start, caplog):
    view = start(serve(oauth=Refusing("resources/list"))).registry.get_server("s")
    assert (view.state, view.tool_count, view.resource_count, view.prompt_count) == ("online", 13, 0, 3)
    assert "mcp[s]: resources/list: " in caplog.text


def test_a_burst_of_changes_costs_few_discoveries(serve, start):
    mock = serve(tools=[])
    hub = start(mock)
    events = Events(hub)
    for _ in range(200):
        mock.notify("notifications/tools/list_changed")
    mock.set_tools([Tool("last")])
    events.next("mcp.catalog_changed", added=["s_last"])
    assert len(requests(mock, "tools/list")) < 100


def test_only_the_list_that_has_changed_is_fetched_again(serve, start):
    mock = serve(tools=[])
    hub = start(mock)
    events = Events(hub)
    mock.set_tools([Tool("new")])
    events.next("mcp.catalog_changed", added=["s_new"], removed=[], changed=[])
    assert (len(requests(mock, "resources/list")), len(hub.tools(kinds=["resource", "prompt"]))) == (1, 6)


def test_calls_and_views_do_not_wait_for_a_change_to_the_catalog(serve, start):
    changing, release = threading.Event(), threading.Event()

    def clock():
        """The hub reads its clock for a change's event, while it holds its lock."""
        if threading.current_thread().name == "detaching":
            changing.set()
            release.wait(60)
        return 0.0

    mock = serve(tools=[Tool("t")])
    hub = start(config("a", mock), config("b", mock), clock=clock, on_event=Events())
    detaching = threading.Thread(target=hub.detach, args=("b",), name="detaching")
    detaching.start()
    assert changing.wait(30)
    assert (hub.call("a_t").text, hub.tools()[0]().text, hub.dropped) == ("{}", "{}", [])
    assert hub.registry.get_server("a").state == "online" and detaching.is_alive()
    release.set()
    detaching.join()


def test_calls_from_many_threads_while_servers_come_and_go(serve, start):
    mock, wrong = serve(tools=[Tool("t")]), []
    hub = start(config("a", mock), config("b", mock))

    def work(number):
        for turn in range(20):
            arguments = {"n": [number, turn]}
            if json.loads(hub.call("ab"[turn % 2] + "_t", arguments).text) != arguments or len(hub.tools()) < 2:
                wrong.append(arguments)

    threads = [threading.Thread(target=work, args=(number,)) for number in range(8)]
    for thread in threads:
        thread.start()
    for _ in range(5):
        hub.attach(config("c", mock))
        hub.detach("c")
    for thread in threads:
        thread.join()
    assert (wrong, len(requests(mock))) == ([], 160)


@pytest.mark.parametrize(
    "options",
    [{"naming": "short"}, {"read_only": "yes"}, {"policy": {"x": 1}}, {"max_result_size": 0}, {"headers": {}}]
    + [{"on_event": []}, {"default_identity": "acme"}],
)
def test_wrong_options(options):
    with pytest.raises(mcpref.ConfigError, match=next(iter(options))):
        Hub([], **options)


def test_wrong_arguments(serve, start):
    hub = start(serve())
    mistakes = [
        lambda: hub.call(None),
        lambda: hub.tools().call(["s_echo"]),
        lambda: hub.call("s__prompt.review", 5),
        lambda: hub.tools([None]),
        lambda: hub.tools(kinds=["tools"]),
        lambda: hub.subscribe("s", None),
        lambda: hub.events.subscribe("mcp.state"),
    ]
    for mistake in mistakes:
        with pytest.raises(mcpref.InvalidArguments):
            mistake()
    with pytest.raises(mcpref.ConfigError, match="takes a ServerConfig"):
        hub.attach("mcp.json")


def test_wrong_servers_and_use_before_the_start():
    server = ServerConfig("s", command=MockServer().target)
    with pytest.raises(mcpref.ConfigError, match="from_file"):
        Hub("mcp.json")
    with pytest.raises(mcpref.ConfigError, match="same name"):
        Hub([server, server])
    with pytest.raises(mcpref.NotConnected, match="not been started"):
        Hub([server]).call("s_echo")


@needs_fork
def test_with_no_third_party_package_and_after_a_fork():
    program = """if True:
        import os, mcpref, mcpref.mock
        target = mcpref.mock.MockServer().target
        strict = mcpref.ServerConfig("strict", command=target, policy={"validate": "both"})
        with mcpref.Hub([mcpref.ServerConfig("s", command=target), strict]) as hub:
            def attempt(name):
                try:
                    print(hub.call(name).text, flush=True)
                except mcpref.Error as error:
                    print(type(error).__name__, flush=True)
            attempt("s_count")
            if os.fork() == 0:
                attempt("s_count")
                hub.close()
                os._exit(0)
            os.wait()
            attempt("s_count")
            attempt("strict_count")
    """
    done = subprocess.run(
        [sys.executable, "-S", "-c", program], cwd=Path(__file__).parents[2], capture_output=True, text=True
    )
    assert done.stdout.split() == ["1", "NotConnected", "2", "ConfigError"], done.stderr
