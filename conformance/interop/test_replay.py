"""The official Python SDK on both sides of a replay: its server is recorded, and its clients use the stand-in."""

import subprocess

import pytest

import mcpref
from conformance.interop import peers, toolchain
from conformance.interop.test_tap import HOST
from mcpref.mock import MockServer


@pytest.mark.timeout(600)  # The first run installs the SDKs.
@pytest.mark.parametrize("revision", ["2026-07-28", "2025-11-25"])
def test_the_sdks_clients_accept_a_replay_of_its_server(revision, tmp_path):
    path, server = tmp_path / "recorded.jsonl", peers.command("python-2.4.1")
    with mcpref.Recorder(path) as recorder, mcpref.connect(server, protocol_version=revision, trace=recorder) as client:
        client.list_tools()
        client.call_tool("echo", {"text": "th\xe9 \u2028 \U0001f375 " * 20_000})  # This is the call that HOST makes.

    # The first client probes, and the second speaks only the legacy era.
    for sdk, served in [("2.4.1", None), ("1.30.0", "2025-11-25")]:
        replay = MockServer(replay=path, revision=served).target
        host = subprocess.run([toolchain.sdk_python(sdk), "-c", HOST, *replay], capture_output=True, text=True)
        assert host.returncode == 0, host.stderr[-3000:]
