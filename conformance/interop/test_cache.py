"""Caching by ttlMs against the official Python SDK, with its hints and its notifications."""

import queue

import mcpref
from conformance.interop import toolchain

SERVER = """
import itertools
from mcp.server.caching import CacheHint
from mcp.server.mcpserver import Context, MCPServer

server = MCPServer("cache-peer", log_level="WARNING", cache_hints={"resources/read": CacheHint(ttl_ms=600_000)})
numbers = itertools.count(1)

@server.resource("peer://number")
def number() -> str:
    return str(next(numbers))

@server.tool()
async def touch(ctx: Context) -> str:
    await ctx.notify_resource_updated("peer://number")
    return "touched"

server.run("stdio")
"""


def test_a_read_is_cached_until_the_resource_is_updated():
    command, events = [toolchain.sdk_python("2.4.1"), "-c", SERVER], queue.SimpleQueue()
    with mcpref.connect(command, protocol_version="2026-07-28", cache=True, on_event=events.put) as client:
        client.subscribe("peer://number")
        assert [client.read_resource("peer://number").text for _ in range(2)] == ["1", "1"]
        client.call_tool("touch")
        while events.get(timeout=30).kind != "mcp.resource_updated":
            pass
        assert [client.read_resource("peer://number").text for _ in range(2)] == ["2", "2"]
