"""The official clients talk through both taps, and `check --recording` judges both sides without a false alarm.

Every finding here has been compared with the specification. Those that are true are pinned below, with the reason.
"""

import contextlib
import json
import subprocess

import pytest

import mcpref
from conformance.interop import peers, toolchain
from mcpref.check import judge
from mcpref.mock import MockServer
from tests.check.clients.taps import problems, tapped
from tests.check.clients.test_own_client import HANDLERS

pytestmark = pytest.mark.timeout(600)  # The first run installs the SDKs.

LEGACY, MODERN = "2025-11-25", "2026-07-28"
CLIENTS = {
    "python-2.4.1": MODERN,
    "python-1.30.0": LEGACY,
    "typescript-2": MODERN,
    "typescript-1": LEGACY,
    "mcpref": MODERN,
}
# What each server is asked for. `slow` reports progress and then runs on, so that it can be cancelled.
JOBS = {
    "mock": {
        "calls": [
            *(("ask", {"kind": kind}) for kind in ("form", "sampling", "roots")),
            ("route", {"region": " Z\xfcrich"}),
            ("work", {"seconds": 0}),
            *((name, {}) for name in ("log", "count", "toggle", "show")),
        ],
        "slow": ("wait", {}),
        "task": ("report", {"ask": True}),
        "prompt": ("review", {"code": "x"}),
    },
    "python-2.4.1": {
        "calls": [
            ("count", {"to": 3}),
            ("log", {"text": "hi"}),
            *((name, {}) for name in ("elicit", "sample", "roots")),
        ],
        "slow": ("sleep", {"seconds": 30}),
        "task": None,
        "prompt": ("review", {"language": "go"}),
    },
    "everything": {
        "calls": [
            ("trigger-sampling-request", {"prompt": "hi"}),
            ("trigger-elicitation-request", {}),
            ("get-roots-list", {}),
        ],
        "slow": ("trigger-long-running-operation", {"duration": 2, "steps": 20}),
        "task": None,
        "prompt": ("args-prompt", {"city": "Paris"}),
    },
}


def scenes():
    """Each client, with each server, in each era and over each transport that both have."""
    for client, newest in CLIENTS.items():
        for server in JOBS:
            for transport in peers.ALL_THREE:
                yield client, server, transport, LEGACY
                if newest == MODERN and server != "everything" and transport != "sse":
                    yield client, server, transport, MODERN


@contextlib.contextmanager
def start(server, transport, revision):
    if server != "mock":
        with peers.start(server, transport) as target:
            yield target
        return
    with MockServer(transport=transport, revision=revision, tasks=True, record=False) as mock:
        yield mock.target


def run_sdk(client, job):
    language, _, version = client.partition("-")
    if language == "python":
        command = [toolchain.sdk_python(version), str(peers.HERE / "sdk_client.py")]
    else:
        folder = toolchain.node_package("sdk") if version == "1" else toolchain.node_client_2()
        command = [*toolchain.confined_node(peers.HERE / "sdk_client.mjs"), str(folder)]
    host = subprocess.run([*command, json.dumps(job)], capture_output=True, text=True, timeout=120)
    assert host.returncode == 0, host.stderr[-3000:]


def run_mcpref(job):
    version = LEGACY if job["mode"] == "legacy" else None
    with mcpref.connect(job["target"], protocol_version=version, **HANDLERS) as client:
        client.read_resource(client.list_resources()[0].uri)
        client.get_prompt(*job["prompt"])
        for name, arguments in [*job["calls"], *filter(None, [job["task"]])]:
            client.call_tool(name, arguments, on_progress=lambda *_: None)
        with pytest.raises(mcpref.Timeout):
            client.call_tool(*job["slow"], timeout=0.5)
        client.list_prompts()


def true_findings(client, server, transport, revision):
    found = set()
    if server == "mock" and client in ("python-1.30.0", "typescript-1"):
        # Every response that belongs to a task must name it in `_meta` (tasks, "Associating Task-Related Messages").
        # These SDKs send what the elicitation handler returned, and add nothing.
        found.add("client.task-answers")
    if server == "python-2.4.1":
        # A server that logs must declare `logging` (logging, "Capabilities"), and this one's `log` tool does without.
        # In 2026-07-28 it logs only for a request with a level, which only the Python host gives.
        if revision == LEGACY or client == "python-2.4.1":
            found.add("logging.declared")
        # A stream should begin with an event that has an id. The live check finds this too.
        if (transport, revision) == ("streamable_http", LEGACY):
            found.add("http.priming")
    return found


@pytest.mark.parametrize("client, server, transport, revision", list(scenes()))
def test_no_false_alarm(client, server, transport, revision, tmp_path):
    path = tmp_path / "talk.jsonl"
    # Against a server of one era, a client that has both finds out for itself.
    mode = "legacy" if (server, revision) == ("python-2.4.1", LEGACY) else "auto"
    with start(server, transport, revision) as direct, tapped(direct, path) as target:
        job = {**JOBS[server], "transport": transport, "target": target, "mode": mode}
        run_mcpref(job) if client == "mcpref" else run_sdk(client, job)

    report = judge(path)
    assert problems(report).keys() == true_findings(client, server, transport, revision), problems(report)
    passed = {each.id for each in report.findings if each.status == "pass" and each.revision == revision}
    assert {"client.params", "client.results", "client.root-uris", "schema.results"} <= passed
