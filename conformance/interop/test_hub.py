"""One hub over real servers: both eras, all three transports, two languages."""

import json
import os
import re
from contextlib import ExitStack

import pytest

import mcpref
from conformance.interop import peers
from tests.hub.support import Events, names

SERVERS = {
    "everything": ("everything", "streamable_http"),
    "files": ("filesystem", "stdio"),
    "modern": ("python-2.4.1", "streamable_http"),
    "modern-local": ("python-2.4.1", "stdio"),
    "legacy": ("python-1.30.0", "sse"),
    "oldest": ("python-1.2.0", "stdio"),
}


@pytest.fixture(scope="module")
def targets():
    with ExitStack() as stack:
        yield {name: stack.enter_context(peers.start(*peer)) for name, peer in SERVERS.items()}


@pytest.fixture
def hub(targets, tmp_path):
    servers = {
        name: {"url": target, "oauth": False} if isinstance(target, str) else {"command": target}
        for name, target in targets.items()
    }
    servers["files"]["read_only"] = True
    (tmp_path / "mcp.json").write_text(json.dumps({"mcpServers": servers}))
    with mcpref.Hub.from_file(tmp_path / "mcp.json", strict=True) as hub:
        yield hub


def test_one_catalog_over_all(hub, targets):
    views = {view.name: view for view in hub.registry.list_servers().servers}
    assert {name: view.transport for name, view in views.items()} == {name: peer[1] for name, peer in SERVERS.items()}
    assert {name for name, view in views.items() if view.protocol_version == "2026-07-28"} == {"modern", "modern-local"}
    assert all(hub.registry.probe(name).ok for name in SERVERS)

    identity = mcpref.Identity("acme", "u1", "s1")
    for name in ("modern", "modern-local", "legacy", "oldest"):
        assert hub.call(f"{name}_echo", {"text": name}, identity=identity).text == name
        assert hub.call(f"{name}__resource.peer://text", identity=identity).text
        assert "Rust" in hub.call(f"{name}__prompt.review", {"language": "Rust"}, identity=identity).text
        with pytest.raises(mcpref.ToolError):
            hub.call(f"{name}_fail")
    assert "hi" in hub.call("everything_echo", {"message": "hi"}, identity=identity).text
    assert hub.call("files_read_text_file", {"path": os.path.join(targets["files"][-1], "hello.txt")}).text

    # No real schema is rejected, and the guard drops only what writes.
    assert {(each.server, each.error) for each in hub.dropped} == {("files", None)}
    assert "write_file" in [each.remote_name for each in hub.dropped]
    everything = hub.tools(kinds=["tool", "resource", "prompt"])
    for tool, exported in zip(everything, everything.to_anthropic()):
        assert re.fullmatch(r"[\w-]{1,64}", exported["name"]) and everything.get(exported["name"]) == tool
        assert exported["input_schema"] == tool.input_schema


def test_changes_arrive_in_both_eras(hub):
    events = Events(hub)
    for name in ("modern", "modern-local", "legacy"):
        hub.call(f"{name}_grow", {"name": "sprout"})
        events.next("mcp.catalog_changed", added=[f"{name}_sprout"])

    tenants = [mcpref.Identity(tenant, "u", "s") for tenant in ("acme", "beta")]
    for tenant in tenants:
        hub.subscribe("modern", "peer://text", identity=tenant)
    hub.call("modern_touch", {"uri": "peer://text"})
    assert [events.next("mcp.resource_updated").identity for _ in tenants] == tenants

    uri = hub.registry.list_resources("everything")[0].uri
    for tenant in tenants:
        hub.subscribe("everything", uri, identity=tenant)
    hub.unsubscribe("everything", uri, identity=tenants[0])
    hub.call("everything_toggle-subscriber-updates")
    assert events.next("mcp.resource_updated", uri=uri).identity == tenants[1]


@pytest.mark.parametrize("server", ["python-2.4.1", "python-1.30.0"])
def test_a_restarted_server_comes_back(server):
    with ExitStack() as first:
        url = first.enter_context(peers.start(server, "streamable_http"))
        with mcpref.Hub([mcpref.ServerConfig("s", url=url, oauth=False, keep_alive=0.5)], strict=True) as hub:
            events = Events(hub)
            first.close()
            events.state("reconnecting")
            with peers.start(server, "streamable_http", port=int(re.search(r":(\d+)", url)[1])):
                events.state("online")
                assert hub.call("s_echo", {"text": "again"}).text == "again"
                assert all(each.restored for each in hub.registry.health("s").reconnects)


def test_the_one_shot_loaders(targets):
    found = mcpref.load_mcp_tools_http(targets["legacy"])
    assert found.tools[names(found.tools).index("echo")]({"text": "hi"}).text == "hi"
    found = mcpref.load_mcp_tools_stdio(targets["files"][0], targets["files"][1:])
    assert "hello.txt" in found.tools[names(found.tools).index("list_directory")]({"path": targets["files"][-1]}).text
