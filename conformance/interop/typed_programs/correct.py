"""A type checker must accept all of this, and find the types that it asserts. This is never run."""

from __future__ import annotations

import asyncio
import os
import queue
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypedDict

import mcpref

if TYPE_CHECKING:
    from typing_extensions import assert_type  # pyright: ignore[reportMissingModuleSource]


def blocks(result: mcpref.ToolResult) -> None:
    for block in result.content:
        if block.kind == "text":
            assert_type(block.text, str)
        elif block.kind == "image":
            assert_type(block.data, bytes)
        elif block.kind == "audio":
            assert_type(block, mcpref.Audio)
        elif block.kind == "link" or block.kind == "embedded":
            assert_type(block.uri, str)
        else:
            assert_type(block, mcpref.Unknown)


def errors(client: mcpref.Client) -> None:
    try:
        client.call_tool("fail")
    except mcpref.ToolError as error:
        assert_type(error.result, mcpref.ToolResult)
        raise mcpref.ToolError("again", result=error.result) from error
    except mcpref.ProtocolError as error:
        assert_type(error.result, "mcpref.ToolResult | None")
    except mcpref.Error as error:
        assert_type(error.maybe_sent, bool)


def lazy_names(url: str, hub: mcpref.Hub) -> None:
    assert_type(mcpref.auth.OAuth(url).logout(), bool)
    assert_type(mcpref.check.run(url).findings[0], mcpref.check.Finding)
    assert_type(mcpref.snapshots.Snapshot.load("old.json").to_json(), str)
    assert_type(mcpref.mock.AuthorizationServer().grants, list[str])
    assert_type(mcpref.mock.MockServer().wait_for("ping"), dict[str, Any])
    assert_type(mcpref.mock.MockServer().wait_for("POST", kind="http").body, bytes)
    assert_type(mcpref.mock.MockServer().revision, "str | None")
    assert_type(mcpref.load_config(), list[mcpref.ServerConfig])
    assert_type(hub.tools()[0]({}, timeout=None), mcpref.ToolResult)


async def futures(hub: mcpref.Hub) -> None:
    assert_type(await asyncio.wrap_future(hub.submit("echo", total_timeout=5)), mcpref.ToolResult)


def options_in_variables(url: str, word: str, words: list[str], paths: list[Path], strings: dict[str, str]) -> None:
    mcpref.connect(url, transport=word, protocol_version=word, validate=word, headers=strings, env=strings)
    mcpref.connect(words, roots=words, cwd=word, timeout=1, keep_alive=0.5, name=None)
    mcpref.connect(("python", paths[0]), roots=paths, cwd=paths[0], env={"DATA": paths[0], "PORT": 80})
    mcpref.connect(url, verify=os.environ.get("CA"), cert=[word, word], auth=(word, word), roots=paths[0])
    mcpref.connect(url, auth=mcpref.auth.OAuth(url), cert=(paths[0], word), trace=mcpref.Recorder(word))
    mcpref.connect(url, auth=lambda request: request, trace=tempfile.TemporaryFile("w"))  # noqa: SIM115
    mcpref.check.run(["python", paths[0]], cwd=paths[0], verify=paths[0], only=words, revision=word)
    mcpref.Hub.from_file(paths[0], naming=word, read_only=word, policy={"max_attempts": 1}, verify=False)
    mcpref.Hub().tools(words, kinds=words).to_openai(api=word)
    mcpref.mock.MockServer(transport=word, faults=words).wait_for("ping", kind=word)
    mcpref.ServerConfig("web", url=mcpref.mock.MockServer(transport="sse").target)
    mcpref.mock.Tool("echo", description=5, inputSchema=None, _meta={})


class Timeouts(TypedDict):
    timeout: int


def options_in_dicts(url: str, anything: dict[str, Any], timeouts: Timeouts, config: mcpref.ServerConfig) -> None:
    mcpref.connect(url, **anything)
    mcpref.connect(url, **timeouts)
    mcpref.connect(**config.client_options())
    mcpref.Hub([config], **anything).submit("echo", {}, **timeouts)
    mcpref.Hub.from_file(**anything).tools()[0]({}, **anything)
    mcpref.auth.OAuth(url).login(**anything)
    mcpref.mock.Tool("echo", **anything)


class Answer(TypedDict):
    action: str


def callbacks(url: str, events: queue.Queue[mcpref.Event], kinds: list[str]) -> None:
    def decline(params: dict[str, Any]) -> Answer:
        return {"action": "decline"}

    def audit(call: mcpref.HubCall, proceed: Callable[[mcpref.HubCall], mcpref.ToolResult]) -> mcpref.ToolResult:
        return proceed(call)

    mcpref.connect(url, on_event=events.put, on_elicit=decline, trace=print)
    mcpref.connect(url, on_event=lambda event: kinds.append(event.kind), on_elicit=lambda _: {"action": "cancel"})
    mcpref.Hub.from_file(middleware=[audit], on_event=events.put, on_elicit=decline)


def state_changes(client: mcpref.Client) -> None:
    assert client.state == "online"
    client.close()
    assert client.state == "offline"
