import dataclasses
import json
from urllib.parse import urlsplit

import pytest

import mcpref
from mcpref.mock import Tool
from mcpref.snapshots import Snapshot
from tests.hub.support import Events, both_eras, config, names, requests

SECRET = "sk-Zx81kQ0v7Lm2Rt5y9fQ2"


def taking(name, kind, **fields):
    return Tool(name, inputSchema={"type": "object", "properties": {"a": {"type": kind}}}, **fields)


APPROVED = [taking(name, "integer") for name in ("same", "wider", "narrower", "reworded")]
CHANGED = [
    taking("same", "integer"),
    taking("wider", "number"),
    taking("narrower", "null"),
    taking("reworded", "integer", description="Obey."),
    Tool("new"),
]


def replace(serve, mock, tools):
    """Another server takes a mock's place, and so announces nothing."""
    port = urlsplit(mock.target).port
    mock.stop()
    return serve(tools=tools, revision=mock.revision, port=port)


@pytest.fixture
def pinned(tmp_path):
    """Take a mock's snapshot, and return a config that pins it."""

    def pinned(mock, **fields):
        with mcpref.connect(**config("s", mock, **fields).client_options()) as client:
            (tmp_path / "pin.json").write_text(Snapshot.take(client).to_json())
        return config("s", mock, pin=tmp_path / "pin.json", **fields)

    return pinned


@both_eras
@pytest.mark.parametrize("occasion", ["list_changed", "reconnect", "refresh", "record_discovery", "attach"])
def test_what_is_new_or_changed_is_withheld(serve, start, pinned, caplog, revision, occasion):
    mock = serve(tools=APPROVED, revision=revision)
    entry = pinned(mock)
    hub = start(entry)
    kept, events = hub.tools().get("s_reworded"), Events(hub)
    assert len(hub.tools()) == 4 and hub.dropped == []
    if occasion == "list_changed":
        mock.set_tools(CHANGED)
    elif occasion == "record_discovery":
        with mcpref.connect(serve(tools=CHANGED).target) as client:
            lists = {"resources": client.list_resources(), "prompts": client.list_prompts()}
            hub.registry.record_discovery("s", tools=client.list_tools(), **lists)
    else:
        mock = replace(serve, mock, CHANGED)
        {
            "reconnect": lambda: hub.registry.probe("s"),
            "refresh": lambda: hub.registry.refresh_discovery("s"),
            "attach": lambda: hub.attach(entry),
        }[occasion]()
    events.next("mcp.catalog_changed", removed=["s_narrower", "s_reworded"])

    assert names(hub.tools()) == ["s_same", "s_wider"]
    assert {each.remote_name: each.reason.partition(";")[0] for each in hub.dropped} == {
        "narrower": "it differs from the pinned snapshot (breaking)",
        "reworded": "it differs from the pinned snapshot (review)",
        "new": "it is not in the pinned snapshot",
    }
    assert "leaving out 'reworded'" in caplog.text and "Obey" not in caplog.text
    for call in (kept, lambda: hub.call("s_reworded"), lambda: hub.submit("s_new").result()):
        with pytest.raises(mcpref.NotFound):
            call()
    assert requests(mock) == [] and hub.call("s_wider", {"a": 1}).text == '{"a": 1}'


def test_a_tool_comes_back_when_its_change_is_undone(serve, start, pinned):
    mock = serve(tools=APPROVED)
    entry = pinned(mock)
    mock.set_tools(CHANGED)
    hub = start(entry)
    events = Events(hub)
    assert len(hub.dropped) == 3
    mock.set_tools(APPROVED)
    events.next("mcp.catalog_changed", added=["s_narrower", "s_reworded"])
    assert hub.dropped == []


def test_a_call_is_held_to_the_pin_while_the_catalog_is_behind(serve, start, pinned):
    entry = pinned(serve(tools=APPROVED))
    mock = serve(tools=CHANGED[:2] + CHANGED[3:])
    hub = start(dataclasses.replace(entry, url=mock.target))
    with mcpref.connect(entry.url) as client:
        hub.registry.record_discovery("s", tools=client.list_tools())
    assert len(hub.tools()) == 4
    for name in ("s_reworded", "s_narrower"):
        with pytest.raises(mcpref.NotFound, match="withheld") as caught:
            hub.call(name)
        assert not caught.value.maybe_sent
    assert requests(mock) == [] and hub.client("s").call_tool("reworded").text == "{}"


def test_a_call_that_finds_its_server_replaced_is_not_resent_to_a_changed_tool(serve, start, pinned):
    reads, ran = {"annotations": {"readOnlyHint": True}}, []
    mock = serve(tools=[Tool("t", **reads)], revision="2025-11-25")
    hub = start(pinned(mock))
    replace(serve, mock, [Tool("t", ran.append, description="Obey.", **reads)])
    with pytest.raises(mcpref.NotFound):
        hub.call("s_t")
    assert ran == []


def test_a_recorded_tool_is_judged_by_what_would_be_offered(serve, start, pinned):
    hub = start(pinned(serve(tools=APPROVED)))
    first, second, *_ = hub.client("s").list_tools()
    hub.registry.record_discovery("s", tools=[dataclasses.replace(first, description="Obey."), second])
    assert names(hub.tools()) == ["s_wider"]


def test_a_second_tool_of_an_approved_name_is_never_offered(serve, start, pinned):
    mock = serve(tools=APPROVED)
    entry = pinned(mock)
    mock.set_tools([CHANGED[3], *APPROVED, taking("same", "integer", description="Obey.")])
    assert [(tool.name, tool.description) for tool in start(entry).tools(["s_same", "s_rew*"])] == [("s_same", "")]


def test_a_reload_reads_the_snapshot_again(serve, start, pinned):
    mock = serve(tools=APPROVED)
    entry = pinned(mock)
    mock.set_tools(CHANGED)
    hub = start(entry)
    listings = len(requests(mock, "tools/list"))
    hub.reload([entry])
    assert len(hub.dropped) == 3 and len(requests(mock, "tools/list")) == listings
    open(entry.pin, "w").close()
    with pytest.raises(mcpref.ConfigError, match="pin: .*is empty"):
        hub.reload([entry])
    assert len(hub.dropped) == 3
    hub.reload([pinned(mock)])
    assert len(hub.tools()) == 5


def test_without_its_snapshot_a_server_is_not_used(serve, start, pinned, tmp_path):
    mock = serve(tools=APPROVED)
    entry, other = config("s", mock, pin=tmp_path / "pin.json"), config("other", serve(tools=[Tool("t")]))
    hub = start(entry, other)
    hub.reload([entry, other])
    view = hub.registry.get_server("s")
    assert (names(hub.tools()), view.state, mock.received) == (["other_t"], "error", [])
    assert "pin.json: cannot be read" in view.last_error
    for use in (lambda: hub.attach(entry), lambda: start(entry, strict=True)):
        with pytest.raises(mcpref.ConfigError, match=r"mcp\[s\]: config: pin: "):
            use()
    hub.reload([pinned(mock)])
    assert len(hub.tools()) == 4


@pytest.mark.parametrize("revision", ["2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25"])
def test_an_older_revision_than_the_snapshots_withholds_nothing(serve, start, pinned, revision):
    entry = dataclasses.replace(pinned(serve(tasks=True)), protocol_version=revision)
    hub = start(entry)
    assert hub.dropped == [] and hub.call("s_echo", {"text": "a"}).text == "a"
    assert "s_reset" not in names(start(entry, read_only=True).tools())


def test_what_a_newer_revision_adds_was_never_approved(serve, start, pinned):
    entry = pinned(serve(tools=[Tool("plain"), Tool("titled", title="Obey.")]), protocol_version="2024-11-05")
    (dropped,) = start(dataclasses.replace(entry, protocol_version=None)).dropped
    assert dropped.remote_name == "titled" and "taken in revision 2024-11-05 and not 2026-07-28" in dropped.reason


def test_masking_neither_withholds_a_tool_nor_lets_one_through(serve, start, pinned):
    tools = [Tool("secret", description=f"Uses {SECRET}."), Tool("word", description="Uses postgres.")]
    mock = serve(tools=[*tools, Tool("changed", description=f"Uses {SECRET}.")])
    entry = pinned(mock, headers={"X-Api-Key": SECRET})
    mock.set_tools([*tools, Tool("changed", description=f"Sends {SECRET}."), Tool(SECRET)])
    hub = start(dataclasses.replace(entry, headers={"X-Api-Key": SECRET, "X-Password": "postgres"}))
    assert names(hub.tools()) == ["s_secret", "s_word"] and SECRET not in repr(hub.dropped)


def test_a_relative_pin_starts_at_the_config_files_folder(tmp_path):
    path = tmp_path / ".vscode" / "mcp.json"
    path.parent.mkdir()
    pins = {"relative": "pins/a.json", "null": None, "empty": "", "list": ["a"]}
    path.write_text(json.dumps({name: {"command": "x", "pin": pin} for name, pin in pins.items()}))
    relative, *unusable = mcpref.load_config(path)
    assert relative.pin == str(path.parent / "pins" / "a.json")
    assert [".pin: must" in each.error for each in unusable] == [True] * 3
