"""Changing a running hub's servers, and using a hub after a fork."""

import dataclasses
import json
import signal
import subprocess
import sys
import threading

import pytest

import mcpref
from mcpref import Hub, Identity, ServerConfig
from mcpref.mock import MockServer, Tool
from tests.hub.support import Events, both_eras, config, names
from tests.platforms import needs_fork
from tests.processes import exists, signal_main_thread


def saying(word, go_on=None):
    return [Tool("say", lambda call: word), Tool("slow", lambda call: go_on.wait(60) and word)]


def listed(hub):
    return {view.name: view.state for view in hub.registry.list_servers().servers}


def test_unchanged_servers_are_kept_and_the_others_follow_the_file(tmp_path):
    file = tmp_path / "mcp.json"

    def load(**servers):
        file.write_text(json.dumps({"mcpServers": servers}))
        return mcpref.load_config(file)

    with MockServer() as mock:
        entry = {"command": mock.target[0], "args": mock.target[1:]}
        with Hub(load(kept=entry, changed=entry, gone=entry, off=entry)) as hub:
            hub.registry.register(ServerConfig("own", url="http://127.0.0.1:1/mcp"))
            hub.call("kept_count"), hub.call("changed_count")
            changed, off = {**entry, "excludeTools": ["reset"]}, {**entry, "disabled": True}
            hub.reload(load(kept=entry, changed=changed, new=entry, off=off))
            assert [hub.call(f"{name}_count").text for name in ("kept", "changed", "new")] == ["2", "1", "1"]
            assert listed(hub) == {"kept": "online", "changed": "online", "new": "online", "own": "offline"}
            assert names(hub.tools(["*_reset"])) == ["kept_reset", "new_reset"]
            assert (len(mock.pids), sum(map(exists, mock.pids))) == (6, 3)


@both_eras
@pytest.mark.parametrize("is_removed", [False, True], ids=["replaced", "removed"])
def test_a_running_call_finishes_on_the_server_that_it_began_on(serve, start, revision, is_removed):
    go_on = threading.Event()
    old, new = serve(revision=revision, tools=saying("old", go_on)), serve(tools=saying("new"))
    hub = start(old)
    kept, running = hub.tools().get("s_say"), hub.submit("s_slow")
    old.wait_for("tools/call")
    hub.reload([] if is_removed else [config("s", new)], drain=600)
    assert listed(hub) == {} if is_removed else kept().text == "new"
    go_on.set()
    assert running.result(20).text == "old"
    if revision == "2025-11-25":
        old.wait_for("DELETE", kind="http")


@pytest.mark.parametrize("drain", [0, 0.2, 600])
def test_a_call_that_outlasts_the_drain_or_the_hub_is_ended(serve, start, drain):
    mock = serve()
    hub = start(mock)
    running = hub.submit("s_wait", timeout=600)
    mock.wait_for("tools/call")
    hub.reload([], drain=drain)
    if drain == 600:
        hub.close()
    assert isinstance(running.exception(20), mcpref.NotConnected) and running.exception().maybe_sent


def test_no_call_fails_while_its_server_is_replaced_again_and_again(serve, start):
    mocks, done = [serve(tools=saying(word)) for word in "ab"], threading.Event()
    hub, heard = start(mocks[0]), set()

    def call():
        while not done.is_set():
            try:
                heard.add(hub.call("s_say").text)
            except mcpref.Error as error:
                heard.add(str(error))

    threads = [threading.Thread(target=call) for _ in range(3)]
    for thread in threads:
        thread.start()
    for number in range(1, 21):
        hub.reload([config("s", mocks[number % 2])])
    done.set()
    for thread in threads:
        thread.join()
    assert heard == {"a", "b"}


def test_a_call_that_middleware_holds_up_meets_the_new_config(serve, start):
    mock = serve()

    def reload_first(call, proceed):
        hub.reload([config("s", mock, exclude_tools=["count"])])
        return proceed(call)

    hub = start(mock, middleware=[reload_first])
    with pytest.raises(mcpref.NotFound, match="no longer offered"):
        hub.call("s_count")


def test_a_server_that_is_down_is_listed_and_joins_later(serve, start):
    late = serve(tools=saying("late"))
    late.stop()
    hub = start(serve())
    events = Events(hub)
    hub.reload([config("s", late)])
    hub.reload([config("s", late)])
    assert events.state("offline").data["error"] and names(hub.tools()) == []
    late.start()
    events.state("online")
    assert hub.call("s_say").text == "late"


@pytest.mark.parametrize(
    "bad, error",
    [
        (ServerConfig("s", error="url: must be text"), mcpref.ConfigError),
        (ServerConfig("x", command=["/no/such/program"], required=True), mcpref.Error),
        (ServerConfig("new", url="http://127.0.0.1:1/mcp"), mcpref.ConfigError),  # a second of this name
        ("mcp.json", mcpref.ConfigError),
    ],
)
def test_a_bad_config_changes_nothing(serve, start, bad, error):
    hub = start(serve())
    hub.call("s_count")
    heard = []
    hub.events.subscribe(heard.append)
    with MockServer() as mock:
        with pytest.raises(error):
            hub.reload([config("new", mock), bad])
        assert not any(map(exists, mock.pids))
    assert (listed(hub), hub.call("s_count").text, heard) == ({"s": "online"}, "2", [])


def test_an_entry_that_was_unusable_before_does_not_stop_a_reload(serve, start):
    broken = ServerConfig("broken", error="url: must be text")
    hub = start(broken)
    hub.reload([dataclasses.replace(broken), config("s", serve())])
    assert listed(hub) == {"broken": "error", "s": "online"}
    hub.reload([config("broken", serve())])
    assert listed(hub) == {"broken": "online"}


def test_names_follow_the_new_order(serve, start):
    a, b = (config(word, serve(tools=saying(word)[:1])) for word in "ab")
    hub = start(a, b, naming="clash")
    events = Events(hub)
    hub.reload([b, a])
    assert (names(hub.tools()), hub.call("say").text) == (["say", "a::say"], "b")
    events.next("mcp.catalog_changed", added=["a::say"], removed=["say"])


@both_eras
def test_subscriptions_move_to_the_replacement(serve, start, revision):
    new, acme = serve(revision=revision), Identity("acme", "u", "s")
    hub = start(serve())
    hub.subscribe("s", "mock://counter", identity=acme)
    events = Events(hub)
    hub.reload([config("s", new)])
    if revision == "2025-11-25":
        new.wait_for("resources/subscribe")
    else:
        new.wait_for("notifications/subscriptions/acknowledged", kind="sent", count=2)
    hub.subscribe("s", "mock://readme")  # After this round trip, the server has surely acted on the one before.
    hub.call("s_count")
    assert events.next("mcp.resource_updated", uri="mock://counter").identity == acme


def test_a_signal_handler_that_reloads_during_a_reload_gets_an_error_and_no_hang(serve, start):
    def handler(*arguments):
        with pytest.raises(mcpref.ConfigError, match="start a thread"):
            hub.reload([])
        handled.set()

    def gate(request):
        if not handled.is_set():
            signal_main_thread(signal.SIGTERM)
            handled.wait(20)

    hub, handled, usual = start(serve()), threading.Event(), signal.signal(signal.SIGTERM, handler)
    try:
        hub.reload([config("new", serve(oauth=gate))])
    finally:
        signal.signal(signal.SIGTERM, usual)
    assert handled.is_set() and listed(hub) == {"new": "online"}


def test_before_the_start_a_reload_does_no_io(serve):
    first, second = serve(), serve()
    hub = Hub([config("a", first)])
    hub.reload([config("b", second)])
    assert first.requests == second.requests == []
    with hub:
        assert listed(hub) == {"b": "online"}
    with pytest.raises(mcpref.NotConnected):
        hub.reload([])


FORKING = """
import os, sys, mcpref
from mcpref.mock import MockServer

configs = [mcpref.ServerConfig("s", command=MockServer().target)]
idle, started = mcpref.Hub(configs, on_event=lambda event: None), mcpref.Hub(configs).start()
client = started.client("s")
for _ in range(2):
    if os.fork() == 0:
        with idle:
            print(idle.call("s_count").text, idle.submit("s_count").result().text, idle.registry.get_server("s").state)
        online = started.registry.list_servers(states=["online"]).servers
        print(started.registry.get_server("s").state, client.state, online)
        try:
            started.call("s_count")
        except mcpref.NotConnected as error:
            print("fork" in str(error))
        started.close()
        sys.exit()
    os.wait()
with idle, started:
    print(idle.call("s_count").text, started.call("s_count").text, started.registry.get_server("s").state)
"""


@needs_fork
def test_after_a_fork_a_hub_works_if_it_was_never_started_and_is_offline_if_it_was():
    run = subprocess.run([sys.executable, "-c", FORKING], capture_output=True, text=True, timeout=120)
    child = ["1 2 online", "offline offline []", "True"]
    assert run.stdout.splitlines() == [*child, *child, "1 1 online"], run.stderr
