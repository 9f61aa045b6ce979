"""server/resources."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Any

from ...wire.jsonrpc import INVALID_PARAMS, METHOD_NOT_FOUND, Message
from ..exchange import Exchange
from ..outcomes import answered, expect, expect_none, skip, some
from ..results import content_blocks, names
from ..rules import IMPLIED, LEGACY, MODERN, MUST, PASSIVE, SHOULD, check
from ..sample import NO_SUCH
from ..server_under_test import ServerUnderTest
from ..values import brief, dig, objects
from .common import (
    URI_REFERENCE,
    declares_what_it_lists,
    expect_error,
    lists_alike_on_every_connection,
    lists_what_it_declares,
)

LIST, TEMPLATES = "resources/list", "resources/templates/list"
_VARIABLE = r"(?:\w|%[0-9A-Fa-f]{2})(?:\.?(?:\w|%[0-9A-Fa-f]{2}))*(?:\*|:[1-9]\d{0,3})?"
TEMPLATE = re.compile(rf"""(?:[^\x00-\x20"<>\\^`{{|}}\x7f]|\{{[+#./;?&]?{_VARIABLE}(?:,{_VARIABLE})*\}})*""", re.A)
BASE64 = re.compile(r"[A-Za-z0-9+/]*={0,2}")


def payloads(server: ServerUnderTest) -> Iterator[tuple[Message, Exchange]]:
    """Every resource, content block and embedded resource in any result."""
    for exchange in server.exchanges():
        found = [
            *objects(exchange.result, "resources"),
            *objects(exchange.result, "contents"),
            *content_blocks(exchange),
        ]
        found += [each["resource"] for each in found if isinstance(each.get("resource"), dict)]
        yield from ((each, exchange) for each in found)


def uris(server: ServerUnderTest) -> list[tuple[str, Exchange]]:
    return [(each["uri"], exchange) for each, exchange in payloads(server) if isinstance(each.get("uri"), str)]


def expect_uris(found: list[tuple[str, Exchange]]) -> None:
    valid = re.compile(f"[A-Za-z][A-Za-z0-9+.-]*:{URI_REFERENCE.pattern}").fullmatch
    expect_none(((brief(uri), exchange) for uri, exchange in found if not valid(uri)), expected="RFC 3986 URIs")


@check("resources.list", IMPLIED, then={MODERN: MUST}, spec="server/resources#capabilities")
def lists_resources(server: ServerUnderTest) -> None:
    """A server that declares `resources` answers `resources/list`."""
    lists_what_it_declares(server, LIST)


@check("resources.declared", MUST, spec="server/resources#capabilities")
def declares_resources(server: ServerUnderTest) -> None:
    """A server that has resources declares the `resources` capability."""
    declares_what_it_lists(server, LIST)


@check("resources.same-everywhere", MUST, since=MODERN, spec="server/resources#capabilities")
def lists_the_same_resources(server: ServerUnderTest) -> None:
    """The set of resources does not depend on the connection."""
    lists_alike_on_every_connection(server, LIST)


@check("resources.templates", IMPLIED, spec="server/resources#resource-templates")
def lists_valid_templates(server: ServerUnderTest) -> None:
    """Resource templates can be listed, and are URI templates as RFC 6570 defines them."""
    if server.sample.pages(TEMPLATES)[0].code == METHOD_NOT_FOUND:
        skip("the server has no templates")
    lists_what_it_declares(server, TEMPLATES)
    templates = some(server.sample.listed(TEMPLATES), "the server has no templates")
    wrong = [
        (brief(each["uriTemplate"]), page) for each, page in templates if not TEMPLATE.fullmatch(each["uriTemplate"])
    ]
    expect_none(wrong, expected="RFC 6570 templates")


@check("resources.read", IMPLIED, spec="server/resources#reading-resources")
def reads_what_it_lists(server: ServerUnderTest) -> None:
    """A listed resource can be read."""
    exchanges = [
        answered(each) for each in some(server.sample.reads, "no resource is listed that the server has to serve")
    ]
    expect_none(
        ((f"{each.subject}: {each.summary}", each) for each in exchanges if each.result is None), expected="contents"
    )


@check("resources.not-found", SHOULD, then={MODERN: MUST}, spec="server/resources#error-handling")
def says_not_found(server: ServerUnderTest) -> None:
    """Reading a resource that does not exist gets error -32002; since 2026-07-28, -32602."""
    server.needs("resources")
    if any(template.startswith("{") for template in names(server.sample.pages(TEMPLATES))):
        skip("a template matches any scheme, so no URI is sure not to exist")
    exchange = server.request("resources/read", {"uri": f"{NO_SUCH}://resource/nothing"})
    expect_error(server, exchange, INVALID_PARAMS if server.modern else -32002)


@check("resources.subscribe", IMPLIED, until=LEGACY, spec="server/resources#subscriptions")
def takes_subscriptions(server: ServerUnderTest) -> None:
    """A server that declares `resources.subscribe` lets a client subscribe to a listed resource, and unsubscribe."""
    server.needs("resources", "subscribe")
    resource, _ = some(server.sample.listed(LIST), "no resource is listed")[0]
    for method in ("resources/subscribe", "resources/unsubscribe"):
        exchange = server.request(method, {"uri": resource["uri"]})
        expect(exchange.result is not None, expected=f"a result of {method}", actual=exchange)


@check("resources.uris", IMPLIED, spec="server/resources#common-uri-schemes", phase=PASSIVE)
def uses_valid_uris(server: ServerUnderTest) -> None:
    """A resource's URI has a scheme, and only the characters that RFC 3986 allows."""
    expect_uris(some(uris(server), "no URI was seen"))


@check("resources.custom-uris", MUST, since="2025-06-18", spec="server/resources#custom-uri-schemes", phase=PASSIVE)
def uses_valid_custom_uris(server: ServerUnderTest) -> None:
    """A URI in a scheme of the server's own has only the characters that RFC 3986 allows."""
    custom = [
        (uri, exchange) for uri, exchange in uris(server) if re.match(r"(?i)(?!(https?|file|git):)[^:/]{2,}:", uri)
    ]
    expect_uris(some(custom, "no URI in a custom scheme was seen"))


@check("resources.timestamps", IMPLIED, since="2025-06-18", spec="server/resources#annotations", phase=PASSIVE)
def dates_things_in_iso_8601(server: ServerUnderTest) -> None:
    """A `lastModified` annotation is an ISO 8601 timestamp."""
    stamps = [(dig(each, "annotations", "lastModified"), exchange) for each, exchange in payloads(server)]
    stamps = some((each for each in stamps if isinstance(each[0], str)), "nothing had a lastModified")
    iso = r"\d{4}-?\d\d-?\d\d(T\d\d(:?\d\d){0,2}([.,]\d+)?(Z|[+-]\d\d(:?\d\d)?)?)?"
    wrong = [
        (f"lastModified is {brief(stamp)}", exchange) for stamp, exchange in stamps if not re.fullmatch(iso, stamp)
    ]
    expect_none(wrong, expected="a time such as 2025-01-12T15:00:58Z")


@check("resources.base64", MUST, spec="server/resources#security-considerations", phase=PASSIVE)
def encodes_binary_data(server: ServerUnderTest) -> None:
    """Every blob, image and sound is in standard, padded Base64."""

    def valid(data: Any) -> bool:
        # MIME's Base64 has line breaks, and the specification does not rule that variant out.
        text = data.replace("\r", "").replace("\n", "")
        return len(text) % 4 == 0 and bool(BASE64.fullmatch(text))

    found = [
        (each.get("data" if each.get("type") in ("image", "audio") else "blob"), exchange)
        for each, exchange in payloads(server)
    ]
    found = some((each for each in found if isinstance(each[0], str)), "no binary data was seen")
    wrong = [(f"{exchange.subject} has {brief(data, 40)}", exchange) for data, exchange in found if not valid(data)]
    expect_none(wrong, expected="Base64")
