"""The checker against every real server. Each expected finding was compared with the specification and the wire."""

import re
from pathlib import Path

import pytest

from conformance.interop import peers
from mcpref.check import run
from mcpref.wire.revisions import LEGACY, REVISIONS

FIRST, BATCHING, _, LAST_LEGACY, MODERN = REVISIONS
PAGE = Path(__file__).parents[2] / "docs" / "checking.md"
SPEAKS = {"python-2.4.1": REVISIONS, "python-1.2.0": (FIRST,)}
NODE = ("everything", "filesystem")
SDK_1 = ("python-1.30.0", "python-1.2.0")
RECENT_SDKS = ("python-2.4.1", "python-1.30.0")
EVERY = tuple(peers.TRANSPORTS)
STDIO, HTTP, SSE = ("stdio",), ("streamable_http",), ("sse",)
ANY = peers.ALL_THREE

# The check, its status, where it is found (servers, transports, revisions), and a piece of what the server does.
EXPECTED = [
    ("http.origin", "fail", ["everything"], HTTP, LEGACY[1:], "HTTP 200"),
    ("sse.origin", "fail", ["everything", "python-1.2.0"], SSE, LEGACY, "HTTP 200"),
    ("session.ended", "fail", ["everything"], HTTP, LEGACY[1:], "HTTP 400"),
    ("jsonrpc.batch", "fail", EVERY, STDIO, [BATCHING], "no answer"),
    ("jsonrpc.batch", "fail", EVERY, SSE, [BATCHING], "HTTP 400"),
    ("jsonrpc.batch", "fail", RECENT_SDKS, HTTP, [BATCHING], "HTTP 400"),
    ("tasks.ignored", "fail", ["filesystem"], STDIO, [LAST_LEGACY], "does not support task creation"),
    # It answers a line that it cannot parse with a log message.
    ("logging.declared", "fail", ["python-1.30.0"], STDIO, LEGACY, "logs without it"),
    # This version ends the connection at any method that it does not know, and that includes a cancellation.
    ("jsonrpc.unknown-method", "fail", ["python-1.2.0"], ANY, [FIRST], "the server"),
    ("jsonrpc.notifications", "error", ["python-1.2.0"], ANY, [FIRST], "the server"),
    ("cancellation.invalid", "warn", ["python-1.2.0"], ANY, [FIRST], "the server"),
    ("jsonrpc.unknown-method-code", "warn", ["python-1.30.0"], ANY, LEGACY, "-32602"),
    ("jsonrpc.parse-error", "warn", EVERY, STDIO, REVISIONS, "no answer"),
    ("jsonrpc.parse-error", "warn", ["python-1.2.0"], SSE, [FIRST], "HTTP 500"),
    ("jsonrpc.invalid-request", "warn", NODE + SDK_1, STDIO, LEGACY, "no answer"),
    ("errors.own-codes", "warn", ["python-2.4.1"], STDIO, [MODERN], "-32000"),
    ("http.priming", "warn", RECENT_SDKS, HTTP, [LAST_LEGACY], "without one"),
    ("pagination.invalid-cursor", "warn", EVERY, ANY, REVISIONS, "accepted it"),
    ("schema.negotiated", "warn", ["everything"], ANY, LEGACY[:2], "resource_link"),
    ("tools.unknown", "warn", EVERY, ANY, REVISIONS, "a tool error"),
    ("tools.missing-name", "warn", NODE, ANY, LEGACY, "-32603"),
    (
        "tools.missing-name",
        "warn",
        ["python-1.2.0"],
        ANY,
        [FIRST],
        "",
    ),  # It hangs or exits, as for any invalid request.
    ("tools.structured-text", "warn", ["filesystem"], STDIO, LEGACY[2:], "no such block"),
    ("resources.not-found", "warn", ["everything", "python-2.4.1"], ANY, LEGACY, "error -32602"),
    ("resources.not-found", "warn", SDK_1, ANY, LEGACY, "error 0"),
    ("prompts.unknown", "warn", SDK_1, ANY, LEGACY, "error 0"),
    ("prompts.missing-argument", "warn", SDK_1, ANY, LEGACY, "error 0"),
    ("logging.invalid-level", "warn", ["everything"], ANY, LEGACY, "-32603"),
    ("completion.missing-argument", "warn", ["everything"], ANY, LEGACY[1:], "-32603"),
    # The SDK leaves this to the handler, and that of sdk_server.py does not look at the name.
    ("completion.unknown-prompt", "warn", RECENT_SDKS, ANY, REVISIONS[1:], "the result"),
]


@pytest.mark.timeout(600)
@pytest.mark.parametrize("peer", peers.PEERS, ids="-".join)
def test_it_finds_what_is_expected_and_nothing_else(peer):
    server, transport = peer
    with peers.start(*peer) as target:
        report = run(target, revision="all", call_read_only=True)
    speaks = tuple(each for each in SPEAKS.get(server, LEGACY) if (each, transport) != (MODERN, "sse"))
    assert (report.servers[0].transport, report.servers[0].checked) == (transport, speaks)
    expected = {
        (name, status, revision): evidence
        for name, status, servers, transports, revisions, evidence in EXPECTED
        if server in servers and transport in transports
        for revision in {*revisions} & {*speaks}
    }
    found = {(each.id, each.status, each.revision): each for each in report.findings}
    found = {key: each for key, each in found.items() if each.status not in ("pass", "skip")}
    assert sorted(found) == sorted(expected), report.render()
    for key, finding in found.items():
        assert expected[key] in finding.actual and finding.exchange, finding

    failed = sorted({each.id for each in found.values() if each.status != "warn"})
    warned = len({each.id for each in found.values() if each.status == "warn"})
    row = rf"(?m)^\| {server} \| {transport} \| .* \| {warned} \| {', '.join(f'`{name}`' for name in failed)} \|$"
    assert re.search(row, PAGE.read_text(encoding="utf-8")), f"{PAGE.name} should list {warned} warnings and {failed}"
