"""basic/lifecycle: the handshake of the legacy revisions, and capabilities against behaviour."""

from __future__ import annotations

from ...wire import jsonrpc, revisions
from .. import shape_matching, shapes
from ..outcomes import answered, expect, expect_none, skip
from ..rules import DISRUPTIVE, LEGACY, MUST, PASSIVE, SHOULD, check
from ..server_under_test import ServerUnderTest
from ..values import brief, dig
from .common import undeclared

NO_VERSION = "1999-01-01"
NEGOTIATION = "basic/lifecycle#version-negotiation"


@check("lifecycle.initialize", MUST, until=LEGACY, spec="basic/lifecycle#initialization")
def answers_initialize(server: ServerUnderTest) -> None:
    """`initialize` is answered with a version, the server's capabilities, and its name and version."""
    exchange = server.handshake()
    shape = shape_matching.find(shapes.RESULTS, "initialize", server.revision)
    problems = shape_matching.problems(exchange.result, shape, server.revision, "result")
    expect_none(((text, exchange) for text in problems), expected="an InitializeResult")


@check("lifecycle.unknown-version", MUST, until=LEGACY, spec=NEGOTIATION, phase=DISRUPTIVE)
def does_not_agree_to_an_unknown_version(server: ServerUnderTest) -> None:
    """Asked for a version that it does not support, a server offers one that it does. (The page's own example
    refuses with an error instead, so that passes too.)"""
    exchange = answered(server.detector.initialize(NO_VERSION))
    offered = dig(exchange.result, "protocolVersion")
    expect(offered != NO_VERSION, expected="another version", actual=exchange, saying=f"it agreed to {NO_VERSION}")


@check("lifecycle.same-version", MUST, until=LEGACY, spec=NEGOTIATION, phase=DISRUPTIVE)
def agrees_to_a_version_that_it_supports(server: ServerUnderTest) -> None:
    """Asked for a version that it supports, a server answers with that same version."""
    for asked in revisions.LEGACY:
        offered = dig(server.detector.initialize(asked).result, "protocolVersion")
        if offered in revisions.LEGACY:
            exchange = answered(server.detector.initialize(offered))
            got = dig(exchange.result, "protocolVersion")
            saying = f"it offers {offered} when asked for {asked}, but {brief(got)} when asked for {offered}"
            expect(got == offered, expected=offered, actual=exchange, saying=saying)


@check("lifecycle.latest-version", SHOULD, until=LEGACY, spec=NEGOTIATION, phase=DISRUPTIVE)
def offers_its_latest_version(server: ServerUnderTest) -> None:
    """The version that a server offers in place of an unknown one is the latest that it supports."""
    exchange = server.detector.initialize(NO_VERSION)
    offered = dig(exchange.result, "protocolVersion")
    if offered in (None, NO_VERSION):
        skip("the server offered no other version")
    latest = next(filter(server.detector.speaks, reversed(revisions.LEGACY)))
    expect(str(offered) >= latest, expected=latest, actual=exchange, saying=f"it offered {brief(offered)}")


@check("lifecycle.early-requests", SHOULD, until=LEGACY, spec="basic/lifecycle#initialization", phase=DISRUPTIVE)
def waits_for_initialized(server: ServerUnderTest) -> None:
    """Until the client sends `notifications/initialized`, a server makes no request but `ping`."""
    connection = server.connect()
    connection.client_capabilities = {"roots": {}}
    answered(server.send_handshake())
    server.send_maybe_ignored(server.new_request("ping"))
    early = [each for each in connection.received if jsonrpc.is_request(each.message) and each.method != "ping"]
    expect_none(((f"it sent {brief(each.method)}", each.exchange) for each in early), expected="no request")


@check(
    "capabilities.client",
    SHOULD,
    then={"2025-06-18": MUST},
    until=LEGACY,
    spec="basic/lifecycle#operation",
    phase=PASSIVE,
)
def asks_only_what_the_client_offers(server: ServerUnderTest) -> None:
    """A server asks for sampling, elicitation or roots only if the client declared the capability, and the mode or
    the use of tools."""
    expect_none(
        (
            (f"it sent {what}", each.exchange)
            for each in server.received()
            if (what := undeclared(server, each.message, each.exchange))
        ),
        expected="no request that the client's capabilities do not cover",
    )


@check(
    "capabilities.server",
    SHOULD,
    then={"2025-06-18": MUST},
    until=LEGACY,
    spec="basic/lifecycle#operation",
    phase=PASSIVE,
)
def notifies_only_as_declared(server: ServerUnderTest) -> None:
    """A server tells of changed lists only if it declared `listChanged`, and of changed resources only if it declared
    `subscribe`."""
    needs = {f"notifications/{kind}/list_changed": (kind, "listChanged") for kind in ("tools", "prompts", "resources")}
    needs["notifications/resources/updated"] = ("resources", "subscribe")
    expect_none(
        (
            (f"it sent {method} without declaring {'.'.join(path)}", each.exchange)
            for method, path in needs.items()
            for each in server.received(method)
            if not server.declares(*path)
        ),
        expected="no notification that the server's capabilities do not cover",
    )
