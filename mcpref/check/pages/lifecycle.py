"""basic/lifecycle: the handshake of the legacy revisions, and capabilities against behaviour."""

from __future__ import annotations

from ...wire import jsonrpc, revisions
from .. import shapes
from ..probe import Probe, answered
from ..rules import DISTURB, LEGACY, MUST, SHOULD, WATCH, check, expect, expect_none, skip
from ..turn import brief, dig
from .common import undeclared

NO_VERSION = "1999-01-01"
NEGOTIATION = "basic/lifecycle#version-negotiation"


@check("lifecycle.initialize", MUST, until=LEGACY, spec="basic/lifecycle#initialization")
def answers_initialize(server: Probe) -> None:
    """`initialize` is answered with a version, the server's capabilities, and its name and version."""
    turn = server.opened()
    shape = shapes.find(shapes.RESULTS, "initialize", server.revision)
    problems = shapes.problems(turn.result, shape, server.revision, "result")
    expect_none(((text, turn) for text in problems), expected="an InitializeResult")


@check("lifecycle.unknown-version", MUST, until=LEGACY, spec=NEGOTIATION, phase=DISTURB)
def does_not_agree_to_an_unknown_version(server: Probe) -> None:
    """Asked for a version that it does not support, a server offers one that it does. (The page's own example
    refuses with an error instead, so that passes too.)"""
    turn = answered(server.survey.offer(NO_VERSION))
    offered = dig(turn.result, "protocolVersion")
    expect(offered != NO_VERSION, expected="another version", actual=turn, saying=f"it agreed to {NO_VERSION}")


@check("lifecycle.same-version", MUST, until=LEGACY, spec=NEGOTIATION, phase=DISTURB)
def agrees_to_a_version_that_it_supports(server: Probe) -> None:
    """Asked for a version that it supports, a server answers with that same version."""
    for asked in revisions.LEGACY:
        offered = dig(server.survey.offer(asked).result, "protocolVersion")
        if offered in revisions.LEGACY:
            turn = answered(server.survey.offer(offered))
            got = dig(turn.result, "protocolVersion")
            saying = f"it offers {offered} when asked for {asked}, but {brief(got)} when asked for {offered}"
            expect(got == offered, expected=offered, actual=turn, saying=saying)


@check("lifecycle.latest-version", SHOULD, until=LEGACY, spec=NEGOTIATION, phase=DISTURB)
def offers_its_latest_version(server: Probe) -> None:
    """The version that a server offers in place of an unknown one is the latest that it supports."""
    turn = server.survey.offer(NO_VERSION)
    offered = dig(turn.result, "protocolVersion")
    if offered in (None, NO_VERSION):
        skip("the server offered no other version")
    latest = next(filter(server.survey.speaks, reversed(revisions.LEGACY)))
    expect(str(offered) >= latest, expected=latest, actual=turn, saying=f"it offered {brief(offered)}")


@check("lifecycle.early-requests", SHOULD, until=LEGACY, spec="basic/lifecycle#initialization", phase=DISTURB)
def waits_for_initialized(server: Probe) -> None:
    """Until the client sends `notifications/initialized`, a server makes no request but `ping`."""
    link = server.connect()
    link.capabilities = {"roots": {}}
    answered(server.greet())
    server.venture(server.message("ping"))
    early = [each for each in link.heard if jsonrpc.is_request(each.message) and each.method != "ping"]
    expect_none(((f"it sent {brief(each.method)}", each.turn) for each in early), expected="no request")


@check(
    "capabilities.client",
    SHOULD,
    then={"2025-06-18": MUST},
    until=LEGACY,
    spec="basic/lifecycle#operation",
    phase=WATCH,
)
def asks_only_what_the_client_offers(server: Probe) -> None:
    """A server asks for sampling, elicitation or roots only if the client declared the capability, and the mode or
    the use of tools."""
    expect_none(
        ((f"it sent {what}", each.turn) for each in server.heard() if (what := undeclared(each.message, each.turn))),
        expected="no request that the client's capabilities do not cover",
    )


@check(
    "capabilities.server",
    SHOULD,
    then={"2025-06-18": MUST},
    until=LEGACY,
    spec="basic/lifecycle#operation",
    phase=WATCH,
)
def notifies_only_as_declared(server: Probe) -> None:
    """A server tells of changed lists only if it declared `listChanged`, and of changed resources only if it declared
    `subscribe`."""
    needs = {f"notifications/{kind}/list_changed": (kind, "listChanged") for kind in ("tools", "prompts", "resources")}
    needs["notifications/resources/updated"] = ("resources", "subscribe")
    expect_none(
        (
            (f"it sent {method} without declaring {'.'.join(path)}", each.turn)
            for method, path in needs.items()
            for each in server.heard(method)
            if not server.declares(*path)
        ),
        expected="no notification that the server's capabilities do not cover",
    )
