"""basic: error codes, `_meta` and icons."""

from __future__ import annotations

import re
from typing import Any

from ...wire.jsonrpc import INVALID_PARAMS, MODERN_ERRORS, member
from ...wire.revisions import CLIENT_CAPABILITIES, CLIENT_INFO, PROTOCOL_VERSION, SERVER_INFO
from ..exchange import Exchange
from ..outcomes import answered, expect, expect_none, offered, skip, some
from ..rules import BREAKS, FRESH, IMPLIED, MINOR, MODERN, MUST, PASSIVE, PROBE, SHOULD, check
from ..server_under_test import ServerUnderTest
from ..shape_matching import is_a
from ..values import brief, dig
from .common import META_KEY, expect_errors, results, second_visit, was_served_or_got

TRACEPARENT = re.compile(r"[0-9a-f]{2}-[0-9a-f]{32}-[0-9a-f]{16}-[0-9a-f]{2}(-.*)?")

# Members that hold the server's own data, in which `_meta` and `icons` mean nothing.
OPAQUE = (
    "structuredContent",
    "inputSchema",
    "outputSchema",
    "requestedSchema",
    "data",
    "experimental",
    "extensions",
    "input",
    "frontmatter",
)


def members(server: ServerUnderTest) -> dict[str, list[tuple[Any, Exchange]]]:
    """The values of the members `_meta` and `icons`, wherever the protocol has them."""
    found: dict[str, list[tuple[Any, Exchange]]] = {"_meta": [], "icons": []}
    for each in server.received():
        to_visit: list[Any] = [each.message]
        for value in to_visit:
            if isinstance(value, list):
                to_visit += value
            elif isinstance(value, dict):
                for key, inner in value.items():
                    if key in found:
                        found[key].append((inner, each.exchange))
                    if key == "_meta":
                        to_visit.append(dig(inner, SERVER_INFO))
                    elif key not in OPAQUE and not isinstance(inner, str):
                        to_visit.append(inner)
    return found


def is_modern_without(request: Exchange, key: str) -> bool:
    """One that names no version may be meant for a legacy revision, which a server of both eras would serve."""
    meta = member(request.params, "_meta", dict) or {}
    return request.id is not None and PROTOCOL_VERSION in meta and key not in meta


def codes(server: ServerUnderTest) -> list[tuple[int, Exchange]]:
    errors = (each for each in server.received() if "error" in each.message)
    found = [(dig(each.message, "error", "code"), each.exchange) for each in errors]
    return some((each for each in found if is_a(each[0], int)), "the server sent no error")


@check("errors.reserved-codes", MUST, MINOR, since=MODERN, spec="basic#error-codes", phase=PASSIVE)
def uses_no_reserved_code(server: ServerUnderTest) -> None:
    """No error has a code from -32020 to -32099 that the specification does not define, nor the retired -32002.

    Fix: Use -32602 for a resource that does not exist, and codes outside -32768 to -32000 for errors of your own.
    """
    wrong = [
        (code, exchange)
        for code, exchange in codes(server)
        if code == -32002 or (-32099 <= code <= -32020 and code not in MODERN_ERRORS)
    ]
    expect_none(((f"{exchange.subject} got {code}", exchange) for code, exchange in wrong), expected="another code")


@check("errors.own-codes", SHOULD, MINOR, since=MODERN, spec="basic#error-codes", phase=PASSIVE)
def keeps_its_own_codes_apart(server: ServerUnderTest) -> None:
    """A server's own error codes lie outside the range from -32768 to -32000.

    Fix: Use one of JSON-RPC's standard codes, or one outside -32768 to -32000.
    """
    defined_or_reserved = {-32002, -32700, *range(-32603, -32599), *range(-32099, -32019)}
    wrong = [
        (code, exchange)
        for code, exchange in codes(server)
        if -32768 <= code <= -32000 and code not in defined_or_reserved
    ]
    expect_none(
        ((f"{exchange.subject} got {code}", exchange) for code, exchange in wrong), expected="a code outside that range"
    )


@check("meta.keys", MUST, MINOR, since="2025-06-18", spec="basic#meta", phase=PASSIVE)
def names_meta_keys_validly(server: ServerUnderTest) -> None:
    """A key in `_meta` is an optional prefix of dotted labels and a slash, then a name that begins and ends with a
    letter or digit.

    Fix: Rename the key, as in `com.example/name`.
    """
    keys = [
        (key, exchange) for meta, exchange in server.once(members)["_meta"] if isinstance(meta, dict) for key in meta
    ]
    invalid = {key for key in dict(some(keys, "the server sent no _meta")) if not META_KEY.fullmatch(key)}
    wrong = [(key, exchange) for key, exchange in keys if key in invalid]
    expect_none(
        ((f"it used {brief(key)}", exchange) for key, exchange in wrong), expected="a key such as com.example/name"
    )


@check("meta.trace-context", MUST, MINOR, since=MODERN, spec="basic#meta", phase=PASSIVE)
def traces_in_the_w3c_format(server: ServerUnderTest) -> None:
    """A `traceparent` in `_meta` has the format of W3C Trace Context.

    Fix: Let a tracing library write `traceparent`, or put your value under a key of your own.
    """
    found = [
        (meta["traceparent"], exchange) for meta, exchange in server.once(members)["_meta"] if dig(meta, "traceparent")
    ]
    wrong = [
        (brief(text), exchange)
        for text, exchange in some(found, "no traceparent was seen")
        if not TRACEPARENT.fullmatch(str(text))
    ]
    expect_none(wrong, expected="a version, a trace id, a parent id and flags, in hexadecimal")


@check("meta.required", MUST, MINOR, since=MODERN, spec="basic#meta", phase=PROBE, recorded=True)
def requires_capabilities(server: ServerUnderTest) -> None:
    """A request without the client's capabilities in `_meta` gets error -32602, even after one that had them; over
    HTTP, with status 400.

    Fix: Check the `_meta` of every request for the client's capabilities, and do not remember those of an earlier one.
    """
    exchanges = server.provoke(
        lambda: server.request("server/discover", meta={CLIENT_CAPABILITIES: None}),
        like=lambda each: is_modern_without(each, CLIENT_CAPABILITIES) and was_served_or_got(INVALID_PARAMS)(each),
    )
    expect_errors(server, exchanges, INVALID_PARAMS, status=400)


@check("meta.client-info", MUST, BREAKS, since=MODERN, spec="basic#meta")
def does_without_client_info(server: ServerUnderTest) -> None:
    """A request without `clientInfo`, which is optional, is served.

    Fix: Treat `clientInfo` as optional.
    """
    if server.handshake().result is None:
        skip("server/discover gave no result")
    exchange = server.request("server/discover", meta={CLIENT_INFO: None})
    expect(exchange.result is not None, expected="a result", actual=exchange)


@check("meta.server-info", SHOULD, MINOR, since=MODERN, spec="basic#meta", phase=PASSIVE)
def names_itself(server: ServerUnderTest) -> None:
    """Every result names the server in `_meta`.

    Fix: Add `io.modelcontextprotocol/serverInfo` to the `_meta` of every result.
    """
    nameless = [each for each in results(server) if not dig(each.result, "_meta", SERVER_INFO)]
    expect_none(((f"{each.method} does not", each) for each in nameless), expected=f"_meta with {SERVER_INFO}")


@check("meta.stateless", MUST, BREAKS, since=MODERN, spec="basic#statelessness", phase=FRESH)
def needs_no_earlier_request(server: ServerUnderTest) -> None:
    """A request is served as the first on a new connection, with no `server/discover` before it.

    Fix: Take the version and the capabilities from each request's `_meta`, and require nothing before it.
    """
    exchange = answered(server.once(second_visit).first)
    expect(exchange.result is not None, expected="a result", actual=exchange)


@check("icons.sources", IMPLIED, MINOR, since="2025-11-25", spec="basic#icons", phase=PASSIVE)
def serves_icons_safely(server: ServerUnderTest) -> None:
    """An icon's `src` is a web or `data:` URI, since clients must refuse any other.

    Fix: Serve the icon over HTTPS, or embed it as a `data:` URI.
    """
    icons = [
        (icon, exchange)
        for found, exchange in server.once(members)["icons"]
        if isinstance(found, list)
        for icon in found
    ]
    sources = [
        (member(icon, "src", str) or "", exchange) for icon, exchange in offered(icons, "the server has no icons")
    ]
    wrong = [
        (f"an icon is at {brief(src)}", exchange)
        for src, exchange in sources
        if not re.match(r"(?i)https?://|data:", src)
    ]
    expect_none(wrong, expected="https: or data:")
