"""Tools in sampling against the official Python SDK, in both eras and in both forms of task."""

import pytest

import mcpref
from conformance.interop import peers, toolchain

SERVER = str(peers.HERE / "sdk_sampling_server.py")
LEGACY, MODERN = "2025-11-25", "2026-07-28"
FORECAST = "Rain in Oslo. Rain in Rome."


def model(params):
    if params["toolChoice"] == {"mode": "none"}:
        text = " ".join(result["content"][0]["text"] for result in params["messages"][-1]["content"])
        return {"model": "scripted", "content": {"type": "text", "text": text}}
    name = params["tools"][0]["name"]
    uses = [{"type": "tool_use", "id": city, "name": name, "input": {"city": city}} for city in ("Oslo", "Rome")]
    return {"model": "scripted", "content": uses}


@pytest.mark.parametrize("sdk, revision", [("1.30.0", LEGACY), ("2.4.1", LEGACY), ("2.4.1", MODERN)])
def test_the_server_runs_its_loop_only_for_a_client_that_opts_in(sdk, revision):
    command, options = [toolchain.sdk_python(sdk), SERVER, sdk[0]], {"protocol_version": revision, "on_sample": model}
    with mcpref.connect(command, sampling_tools=True, **options) as client:
        assert client.call_tool("forecast").text == FORECAST
    with mcpref.connect(command, **options) as client, pytest.raises(mcpref.Error, match="(?i)sampling.tools"):
        client.call_tool("forecast")


@pytest.mark.parametrize("revision", [LEGACY, MODERN])
def test_inside_a_task(revision):
    if revision == LEGACY:
        command = [toolchain.sdk_python("1.30.0"), SERVER, "1"]
    else:
        command = [toolchain.fastmcp_python(), SERVER, "fastmcp"]
    with mcpref.connect(command, protocol_version=revision, on_sample=model, sampling_tools=True) as client:
        task = client.start_task("forecast")
        assert task.id and task.result().text == FORECAST
