"""basic/lifecycle: the handshake of the legacy revisions, and capabilities against behaviour."""

from __future__ import annotations

import re

from ...wire import jsonrpc, revisions
from .. import shape_matching, shapes
from ..detection import NO_VERSION
from ..mistakes import A_REAL_VERSION
from ..outcomes import answered, does_not_apply, expect, expect_none, some
from ..raw_client import CAPABILITY_FOR
from ..rules import BREAKS, FINAL, FRESH, LEGACY, MINOR, MUST, PASSIVE, SHOULD, check
from ..server_under_test import ServerUnderTest
from ..values import brief, dig
from .common import fix_by_example, undeclared

NEGOTIATION = "basic/lifecycle#version-negotiation"
_DRAFT_VERSION = "2024-10-07"  # It came before the first revision, and the official SDKs still speak it.


def is_no_revision(version: object) -> bool:
    """A date after the revisions that are known here may be that of a new one."""
    if not isinstance(version, str) or version in (*revisions.REVISIONS, _DRAFT_VERSION):
        return False
    return not re.fullmatch(r"\d{4}-\d\d-\d\d", version) or version < revisions.MODERN[0]


@check("lifecycle.initialize", MUST, BREAKS, until=LEGACY, spec="basic/lifecycle#initialization", recorded=True)
def answers_initialize(server: ServerUnderTest) -> None:
    """`initialize` is answered with a version, the server's capabilities, and its name and version.

    Fix: Answer with `protocolVersion`, `capabilities` and `serverInfo`, each spelt so and of the right type.
    """
    exchange = server.handshake()
    shape = shape_matching.find(shapes.RESULTS, "initialize", server.revision)
    problems = shape_matching.problems(exchange.result, shape, server.revision, "result")
    expect_none(
        ((text, exchange) for text in problems), expected="an InitializeResult", fix=fix_by_example("initialize")
    )


@check("lifecycle.unknown-version", MUST, BREAKS, until=LEGACY, spec=NEGOTIATION, phase=FINAL, recorded=True)
def does_not_agree_to_an_unknown_version(server: ServerUnderTest) -> None:
    """Asked for a version that it does not support, a server offers one that it does. (The page's own example
    refuses with an error instead, so that passes too.)

    Fix: Do not echo the client's version. Compare it with your own list, and answer with your latest if it is not
    there.
    """
    if not server.is_live:
        return _expect_real_versions(server)
    exchange = answered(server.detector.initialize(NO_VERSION))
    offered = dig(exchange.result, "protocolVersion")
    expect(offered != NO_VERSION, expected="another version", actual=exchange, saying=f"it agreed to {NO_VERSION}")


def _expect_real_versions(server: ServerUnderTest) -> None:
    """Judge the recorded handshakes in which the server could not simply agree."""
    offers = [(dig(each.result, "protocolVersion"), each) for each in server.exchanges("initialize") if each.result]
    wrong = [(f"it answered with {brief(version)}", each) for version, each in offers if is_no_revision(version)]
    expect_none(wrong, expected="a revision of the protocol", fix=A_REAL_VERSION)
    others = (version for version, each in offers if version not in (None, each.params.get("protocolVersion")))
    some(others, "the server offered no other version")


@check("lifecycle.same-version", MUST, BREAKS, until=LEGACY, spec=NEGOTIATION, phase=FINAL)
def agrees_to_a_version_that_it_supports(server: ServerUnderTest) -> None:
    """Asked for a version that it supports, a server answers with that same version.

    Fix: Answer with the client's version whenever it is one that you would offer yourself.
    """
    for asked in revisions.LEGACY:
        offered = dig(server.detector.initialize(asked).result, "protocolVersion")
        if offered in revisions.LEGACY:
            exchange = answered(server.detector.initialize(offered))
            got = dig(exchange.result, "protocolVersion")
            saying = f"it offers {offered} when asked for {asked}, but {brief(got)} when asked for {offered}"
            expect(got == offered, expected=offered, actual=exchange, saying=saying)


@check("lifecycle.latest-version", SHOULD, MINOR, until=LEGACY, spec=NEGOTIATION, phase=FINAL)
def offers_its_latest_version(server: ServerUnderTest) -> None:
    """The version that a server offers in place of an unknown one is the latest that it supports.

    Fix: Fall back to the newest version in your list, not to another.
    """
    exchange = server.detector.initialize(NO_VERSION)
    offered = dig(exchange.result, "protocolVersion")
    if offered in (None, NO_VERSION):
        does_not_apply("the server offered no other version")
    latest = next(filter(server.detector.speaks, reversed(revisions.LEGACY)))
    expect(str(offered) >= latest, expected=latest, actual=exchange, saying=f"it offered {brief(offered)}")


@check(
    "lifecycle.early-requests",
    SHOULD,
    MINOR,
    until=LEGACY,
    spec="basic/lifecycle#initialization",
    phase=FRESH,
    recorded=True,
)
def waits_for_initialized(server: ServerUnderTest) -> None:
    """Until the client sends `notifications/initialized`, a server makes no request but `ping`.

    Fix: Hold back requests such as `roots/list` until `notifications/initialized` has come.
    """
    server.needs_all_traffic()
    server.needs_one_client()
    if server.is_live:
        answered(server.open({"roots": {}}))
        server.send_maybe_ignored(server.new_request("ping"))
        server.notify("notifications/initialized")  # Later checks go on with this connection.
    connection = server.connection
    initialized = (each for each in connection.exchanges if each.method == "notifications/initialized")
    ready = some(initialized, "the client did not send notifications/initialized")[0].started
    requests = (each for each in connection.received if jsonrpc.is_request(each.message) and each.method != "ping")
    early = [each for each in requests if each.time < ready]
    expect_none(((f"it sent {brief(each.method)}", each) for each in early), expected="no request")


@check(
    "capabilities.client",
    SHOULD,
    BREAKS,
    then={"2025-06-18": MUST},
    until=LEGACY,
    spec="basic/lifecycle#operation",
    phase=PASSIVE,
)
def asks_only_what_the_client_offers(server: ServerUnderTest) -> None:
    """A server asks for sampling, elicitation or roots only if the client declared the capability, and the mode or
    the use of tools.

    Fix: Keep the capabilities from `initialize`, and look there before you ask the client for anything.
    """
    server.handshake()  # Without it, what the client declared is not known.
    server.needs_one_client()
    expect_none(
        (
            (f"it sent {what}", each)
            for each in server.received(*CAPABILITY_FOR)
            if (what := undeclared(server, each.message, each.exchange))
        ),
        expected="no request that the client's capabilities do not cover",
    )


@check(
    "capabilities.server",
    SHOULD,
    MINOR,
    then={"2025-06-18": MUST},
    until=LEGACY,
    spec="basic/lifecycle#operation",
    phase=PASSIVE,
)
def notifies_only_as_declared(server: ServerUnderTest) -> None:
    """A server tells of changed lists only if it declared `listChanged`, and of changed resources only if it declared
    `subscribe`.

    Fix: Declare `listChanged` or `subscribe` in that capability, or stop sending the notification.
    """
    needs = {f"notifications/{kind}/list_changed": (kind, "listChanged") for kind in ("tools", "prompts", "resources")}
    needs["notifications/resources/updated"] = ("resources", "subscribe")
    expect_none(
        (
            (f"it sent {method} without declaring {'.'.join(path)}", each)
            for method, path in needs.items()
            for each in server.received(method)
            if not server.declares(*path)
        ),
        expected="no notification that the server's capabilities do not cover",
    )
