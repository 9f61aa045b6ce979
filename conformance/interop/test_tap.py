"""The official Python SDK as the host, and a real server behind the tap.

A `tee` on each side of the tap copies both directions, so "unchanged" is a comparison of bytes.
"""

import subprocess
import sys
from pathlib import Path

import pytest

from conformance.interop import peers, toolchain
from mcpref.recording.format import read
from mcpref.teach.explain import explain

HOST = """
import anyio, mcp, sys

async def main():
    server = mcp.StdioServerParameters(command=sys.argv[1], args=sys.argv[2:])
    if hasattr(mcp, "Client"):
        async with mcp.Client(server) as client:
            await use(client)
    else:
        async with mcp.stdio_client(server) as pipes, mcp.ClientSession(*pipes) as session:
            await session.initialize()
            await use(session)

async def use(client):
    text = "th\\xe9 \\u2028 \\U0001f375 " * 20_000
    assert "echo" in [tool.name for tool in (await client.list_tools()).tools]
    assert (await client.call_tool("echo", {"text": text})).content[0].text == text

anyio.run(main)
"""
OUTSIDE = 'tee host.sent | { "$@"; echo $? > tap.code; } | tee host.got'
INSIDE = 'tee server.got | "$@" | tee server.sent; exit 7'


@pytest.mark.timeout(600)  # the first run installs the SDKs
@pytest.mark.parametrize("sdk, revision", [("2.4.1", "2026-07-28"), ("1.30.0", "2025-11-25")])
def test_the_sdk_works_through_the_tap(sdk, revision, tmp_path):
    server = ["sh", "-c", INSIDE, "sh", *peers.command("python-2.4.1")]
    ours = ["env", f"PYTHONPATH={Path(__file__).parents[2]}", sys.executable, "-m", "mcpref"]
    tapped = ["sh", "-c", OUTSIDE, "sh", *ours, "tap", "--record", "tap.jsonl", "--", *server]
    host = subprocess.run(
        [toolchain.sdk_python(sdk), "-c", HOST, *tapped], cwd=tmp_path, capture_output=True, text=True
    )
    assert host.returncode == 0, host.stderr[-3000:]

    seen = {path.name: path.read_bytes() for path in tmp_path.iterdir()}
    assert seen["host.sent"] == seen["server.got"] and len(seen["host.sent"]) > 200_000
    assert seen["server.sent"] == seen["host.got"] and len(seen["host.got"]) > 200_000
    assert seen["tap.code"] == b"7\n"

    messages = [step for step in explain(read(tmp_path / "tap.jsonl")) if step.is_message]
    assert len(messages) == (seen["host.sent"] + seen["host.got"]).count(b"\n")
    assert all(step.pair for step in messages if step.kind != "notification")
    assert f"/{revision}/server/tools" in next(step.spec for step in messages if step.title.startswith("tools/call"))
