"""basic/versioning: a version in every request."""

from __future__ import annotations

import json

from ...wire.jsonrpc import UNSUPPORTED_VERSION, member
from ...wire.revisions import PROTOCOL_VERSION
from ..probe import Probe
from ..rules import DISTURB, LEGACY, MODERN, MUST, SHOULD, check, expect, expect_none, skip, some
from ..turn import brief, dig
from .common import META_KEY, expect_error, needs_modern_only

NO_VERSION = "2999-01-01"


@check("version.unsupported", MUST, since=MODERN, spec="basic/versioning#protocol-version-negotiation", phase=DISTURB)
def refuses_an_unknown_version(server: Probe) -> None:
    """A request in a version that the server does not implement gets error -32022, which lists the supported versions
    and repeats the requested one; over HTTP, with status 400."""
    turn = server.ask("server/discover", meta={PROTOCOL_VERSION: NO_VERSION})
    expect_error(server, turn, UNSUPPORTED_VERSION, status=400)
    data = dig(turn.error, "data")
    fine = server.revision in (member(data, "supported", list) or ()) and dig(data, "requested") == NO_VERSION
    expect(fine, expected="data with `supported` and `requested`", actual=turn, saying=f"data is {brief(data)}")


@check("version.extensions", MUST, since=MODERN, spec="basic/versioning#extension-negotiation")
def names_extensions_with_a_prefix(server: Probe) -> None:
    """An extension's identifier is a valid `_meta` key that has a prefix."""
    turn = server.opened()
    names = some(member(dig(turn.result, "capabilities"), "extensions", dict) or (), "the server declares no extension")
    wrong = [name for name in names if "/" not in name or not META_KEY.fullmatch(name)]
    expect_none(((f"it declares {brief(name)}", turn) for name in wrong), expected="a name such as com.example/feature")


@check(
    "version.initialize-error",
    SHOULD,
    since=MODERN,
    spec="basic/versioning#backward-compatibility-with-initialization-based-versions",
    phase=DISTURB,
)
def tells_a_legacy_client_its_versions(server: Probe) -> None:
    """A server that has no legacy revision names its versions in the error with which it refuses `initialize`."""
    needs_modern_only(server)
    turn = server.survey.offer(LEGACY)
    if turn.error is None:
        skip(f"initialize got no error, but {turn.summary}")
    expect(server.revision in json.dumps(turn.error), expected=f"an error that names {server.revision}", actual=turn)
