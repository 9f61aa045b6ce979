"""server/resources."""

from __future__ import annotations

import re
from typing import Any

from ...wire.jsonrpc import INVALID_PARAMS, METHOD_NOT_FOUND, Message
from ..exchange import Exchange
from ..outcomes import answered, does_not_apply, expect, expect_none, offered, skip, some
from ..results import content_blocks, names
from ..rules import BREAKS, FRESH, IMPLIED, LEGACY, MINOR, MODERN, MUST, PASSIVE, PROBE, SHOULD, check
from ..server_under_test import ServerUnderTest
from ..values import brief, dig, objects
from .common import (
    TIMESTAMP,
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


def payloads(server: ServerUnderTest) -> list[tuple[Message, Exchange]]:
    """Every resource, content block and embedded resource in any result, except for plain text."""
    every = []
    for exchange in server.exchanges(LIST, "resources/read", "tools/call", "prompts/get", "tasks/result"):
        found = content_blocks(exchange)
        if exchange.method.startswith("resources/"):
            found += objects(exchange.result, "resources") + objects(exchange.result, "contents")
        for each in found:
            if each.keys() != {"type", "text"}:
                every.append((each, exchange))
                every += [(each["resource"], exchange)] if isinstance(each.get("resource"), dict) else []
    return every


def uris(server: ServerUnderTest) -> list[tuple[str, Exchange]]:
    return [(each["uri"], exchange) for each, exchange in server.once(payloads) if isinstance(each.get("uri"), str)]


def expect_uris(found: list[tuple[str, Exchange]]) -> None:
    valid = re.compile(f"[A-Za-z][A-Za-z0-9+.-]*:{URI_REFERENCE.pattern}").fullmatch
    expect_none(((brief(uri), exchange) for uri, exchange in found if not valid(uri)), expected="RFC 3986 URIs")


@check("resources.list", IMPLIED, BREAKS, then={MODERN: MUST}, spec="server/resources#capabilities", recorded=True)
def lists_resources(server: ServerUnderTest) -> None:
    """A server that declares `resources` answers `resources/list`.

    Fix: Implement `resources/list`, or take `resources` out of your capabilities.
    """
    lists_what_it_declares(server, LIST)


@check("resources.declared", MUST, BREAKS, spec="server/resources#capabilities", recorded=True)
def declares_resources(server: ServerUnderTest) -> None:
    """A server that has resources declares the `resources` capability.

    Fix: Add `"resources": {}` to your capabilities. Without it, clients do not ask for the list.
    """
    declares_what_it_lists(server, LIST)


@check("resources.same-everywhere", MUST, BREAKS, since=MODERN, spec="server/resources#capabilities", phase=FRESH)
def lists_the_same_resources(server: ServerUnderTest) -> None:
    """The set of resources does not depend on the connection.

    Fix: Derive the list from the request and its credentials alone, never from the connection or the process.
    """
    lists_alike_on_every_connection(server, LIST)


@check("resources.templates", IMPLIED, BREAKS, spec="server/resources#resource-templates", recorded=True)
def lists_valid_templates(server: ServerUnderTest) -> None:
    """Resource templates can be listed, and are URI templates as RFC 6570 defines them.

    Fix: Answer `resources/templates/list` with templates such as `notes://{name}`, or with an empty list.
    """
    if server.sample.pages(TEMPLATES)[0].code == METHOD_NOT_FOUND:
        does_not_apply("the server has no templates")
    lists_what_it_declares(server, TEMPLATES)
    templates = offered(server.sample.listed(TEMPLATES), "the server has no templates")
    wrong = [
        (brief(each["uriTemplate"]), page) for each, page in templates if not TEMPLATE.fullmatch(each["uriTemplate"])
    ]
    expect_none(wrong, expected="RFC 6570 templates")


@check("resources.read", IMPLIED, BREAKS, spec="server/resources#reading-resources", recorded=True)
def reads_what_it_lists(server: ServerUnderTest) -> None:
    """A listed resource can be read.

    Fix: Serve each URI that you list, or stop listing it.
    """
    exchanges = [
        answered(each) for each in offered(server.sample.reads, "no resource is listed that the server has to serve")
    ]
    expect_none(
        ((f"{each.subject}: {each.summary}", each) for each in exchanges if each.result is None), expected="contents"
    )


@check("resources.not-found", SHOULD, MINOR, then={MODERN: MUST}, spec="server/resources#error-handling", phase=PROBE)
def says_not_found(server: ServerUnderTest) -> None:
    """Reading a resource that does not exist gets error -32002; since 2026-07-28, -32602.

    Fix: Answer an unknown URI with the code that the revision gives, not with another code or an empty result.
    """
    server.needs("resources")
    if any(template.startswith("{") for template in names(server.sample.pages(TEMPLATES))):
        skip("a template matches any scheme, so no URI is sure not to exist")
    exchange = server.request("resources/read", {"uri": server.made_up("://resource/nothing")})
    expect_error(server, exchange, INVALID_PARAMS if server.modern else -32002)


@check("resources.subscribe", IMPLIED, BREAKS, until=LEGACY, spec="server/resources#subscriptions", recorded=True)
def takes_subscriptions(server: ServerUnderTest) -> None:
    """A server that declares `resources.subscribe` lets a client subscribe to a listed resource, and unsubscribe.

    Fix: Implement both methods, or take `subscribe` out of the `resources` capability.
    """
    server.needs("resources", "subscribe")
    listed = [each["uri"] for each, _ in offered(server.sample.listed(LIST), "no resource is listed")]
    for method in ("resources/subscribe", "resources/unsubscribe"):
        # A recorded client may never unsubscribe, and may name a resource that is not listed.
        if server.is_live or method == "resources/subscribe" or server.exchanges(method):
            exchanges = (
                each for each in server.requests(method, {"uri": listed[0]}) if each.params.get("uri") in listed
            )
            for exchange in some(exchanges, f"no {method} named a listed resource"):
                expect(answered(exchange).result is not None, expected=f"a result of {method}", actual=exchange)


@check("resources.uris", IMPLIED, MINOR, spec="server/resources#common-uri-schemes", phase=PASSIVE)
def uses_valid_uris(server: ServerUnderTest) -> None:
    """A resource's URI has a scheme, and only the characters that RFC 3986 allows.

    Fix: Give the URI a scheme, and percent-encode spaces and other such characters.
    """
    expect_uris(some(uris(server), "no URI was seen"))


@check(
    "resources.custom-uris", MUST, MINOR, since="2025-06-18", spec="server/resources#custom-uri-schemes", phase=PASSIVE
)
def uses_valid_custom_uris(server: ServerUnderTest) -> None:
    """A URI in a scheme of the server's own has only the characters that RFC 3986 allows.

    Fix: Percent-encode spaces and other such characters in the URI.
    """
    custom = [
        (uri, exchange) for uri, exchange in uris(server) if re.match(r"(?i)(?!(https?|file|git):)[^:/]{2,}:", uri)
    ]
    expect_uris(some(custom, "no URI in a custom scheme was seen"))


@check("resources.timestamps", IMPLIED, MINOR, since="2025-06-18", spec="server/resources#annotations", phase=PASSIVE)
def dates_things_in_iso_8601(server: ServerUnderTest) -> None:
    """A `lastModified` annotation is an ISO 8601 timestamp.

    Fix: Write the time as in `2025-01-12T15:00:58Z`.
    """
    stamps = [(dig(each, "annotations", "lastModified"), exchange) for each, exchange in server.once(payloads)]
    stamps = some((each for each in stamps if isinstance(each[0], str)), "nothing had a lastModified")
    wrong = [
        (f"lastModified is {brief(stamp)}", exchange) for stamp, exchange in stamps if not TIMESTAMP.fullmatch(stamp)
    ]
    expect_none(wrong, expected="a time such as 2025-01-12T15:00:58Z")


@check("resources.base64", MUST, BREAKS, spec="server/resources#security-considerations", phase=PASSIVE)
def encodes_binary_data(server: ServerUnderTest) -> None:
    """Every blob, image and sound is in standard, padded Base64.

    Fix: Send bare Base64 with its padding: no `data:` prefix, and not the URL-safe alphabet.
    """

    def valid(data: Any) -> bool:
        # MIME's Base64 has line breaks, and the specification does not rule that variant out.
        text = data.replace("\r", "").replace("\n", "")
        return len(text) % 4 == 0 and bool(BASE64.fullmatch(text))

    found = [
        (each.get("data" if each.get("type") in ("image", "audio") else "blob"), exchange)
        for each, exchange in server.once(payloads)
    ]
    found = some(
        (each for each in found if isinstance(each[0], str) and not server.is_masked(each[0])),
        "no binary data was seen",
    )
    wrong = [(f"{exchange.subject} has {brief(data, 40)}", exchange) for data, exchange in found if not valid(data)]
    expect_none(wrong, expected="Base64")
