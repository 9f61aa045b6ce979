"""basic/versioning: a version in every request."""

from __future__ import annotations

import json

from ...wire.jsonrpc import UNSUPPORTED_VERSION, member
from ...wire.revisions import PROTOCOL_VERSION
from ..exchange import Exchange
from ..outcomes import expect, expect_none, offered, skip
from ..rules import BREAKS, FINAL, LEGACY, MINOR, MODERN, MUST, PROBE, SHOULD, check
from ..server_under_test import ServerUnderTest
from ..values import brief, dig
from .common import META_KEY, expect_error, needs_modern_only

NO_VERSION = "2999-01-01"


@check(
    "version.unsupported",
    MUST,
    BREAKS,
    since=MODERN,
    spec="basic/versioning#protocol-version-negotiation",
    phase=PROBE,
    recorded=True,
)
def refuses_an_unknown_version(server: ServerUnderTest) -> None:
    """A request in a version that the server does not implement gets error -32022, which lists the supported versions
    and repeats the requested one; over HTTP, with status 400.

    Fix: Compare the version in `_meta` with your own list. Refuse any other with -32022, and with `supported` and
    `requested` in its `data`.
    """
    versions = member(server.first_handshake and server.first_handshake.result, "supportedVersions", list)

    def is_unsupported(exchange: Exchange) -> bool:
        """A request that is wrong in other ways too may be refused for those."""
        asked = dig(exchange.params, "_meta", PROTOCOL_VERSION)
        was_served = exchange.result is not None and isinstance(asked, str) and versions and asked not in versions
        return exchange.code == UNSUPPORTED_VERSION or bool(was_served)

    def send() -> Exchange:
        return server.request("server/discover", meta={PROTOCOL_VERSION: NO_VERSION})

    for exchange in server.provoke(send, like=is_unsupported):
        expect_error(server, exchange, UNSUPPORTED_VERSION, status=400)
        data, asked = dig(exchange.error, "data"), dig(exchange.params, "_meta", PROTOCOL_VERSION)
        supported = member(data, "supported", list) or []
        # A recorded client may have asked for this very revision, of a server that has only others.
        names_others = server.revision in supported or (bool(supported) and not server.is_live)
        fine = names_others and asked in (dig(data, "requested"), None)
        expect(fine, expected="data with `supported` and `requested`", actual=exchange, saying=f"data is {brief(data)}")


@check("version.extensions", MUST, MINOR, since=MODERN, spec="basic/versioning#extension-negotiation", recorded=True)
def names_extensions_with_a_prefix(server: ServerUnderTest) -> None:
    """An extension's identifier is a valid `_meta` key that has a prefix.

    Fix: Put your reversed domain and a slash before the name, as in `com.example/feature`.
    """
    exchange = server.handshake()
    names = offered(
        member(dig(exchange.result, "capabilities"), "extensions", dict) or (), "the server declares no extension"
    )
    wrong = [name for name in names if "/" not in name or not META_KEY.fullmatch(name)]
    expect_none(
        ((f"it declares {brief(name)}", exchange) for name in wrong), expected="a name such as com.example/feature"
    )


@check(
    "version.initialize-error",
    SHOULD,
    MINOR,
    since=MODERN,
    spec="basic/versioning#backward-compatibility-with-initialization-based-versions",
    phase=FINAL,
)
def tells_a_legacy_client_its_versions(server: ServerUnderTest) -> None:
    """A server that has no legacy revision names its versions in the error with which it refuses `initialize`.

    Fix: List the versions that you speak in the error, so that an older client can tell its user why it failed.
    """
    needs_modern_only(server)
    exchange = server.detector.initialize(LEGACY)
    if exchange.error is None:
        skip(f"initialize got no error, but {exchange.summary}")
    expect(
        server.revision in json.dumps(exchange.error),
        expected=f"an error that names {server.revision}",
        actual=exchange,
    )
