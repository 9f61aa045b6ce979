"""What several pages of the specification require in the same words."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from ...wire import revisions
from ...wire.jsonrpc import MISSING_CAPABILITY, URL_ELICITATION_REQUIRED, member
from .. import shape_matching
from ..exchange import Exchange
from ..outcomes import Skipped, Violation, answered, does_not_apply, expect, offered, skip, some
from ..raw_client import CAPABILITY_FOR
from ..results import LISTS, items, names
from ..sample import NO_SUCH
from ..server_under_test import Like, ServerUnderTest
from ..values import brief, dig

_LABEL = r"[A-Za-z](?:[A-Za-z0-9-]*[A-Za-z0-9])?"
META_KEY = re.compile(rf"(?:{_LABEL}(?:\.{_LABEL})*/)?(?:[A-Za-z0-9](?:[A-Za-z0-9._-]*[A-Za-z0-9])?)?")
URI_REFERENCE = re.compile(r"(?:[A-Za-z0-9._~:/?#\[\]@!$&'()*+,;=-]|%[0-9A-Fa-f]{2})*")
TIMESTAMP = re.compile(r"\d{4}-?\d\d-?\d\d(T\d\d(:?\d\d){0,2}([.,]\d+)?(Z|[+-]\d\d(:?\d\d)?)?)?")  # ISO 8601.
MIN_RANDOM_PLACES = 8  # Two ids that differ in fewer places than this are not random.
FOREIGN_ORIGIN = {"Origin": "https://untrusted.example"}
# Other checks report these problems, with a link to a better section.
REPORTED_ELSEWHERE = re.compile(r"result\.(resultType|ttlMs|cacheScope) is|result\.completion\.values has")

EXAMPLES = {
    "initialize": '{"protocolVersion": "...", "capabilities": {"tools": {}}, '
    '"serverInfo": {"name": "...", "version": "..."}}',
    "tools/list": '{"tools": [{"name": "...", "inputSchema": {"type": "object"}}]}',
    "tools/call": '{"content": [{"type": "text", "text": "..."}]}',
    "resources/list": '{"resources": [{"uri": "...", "name": "..."}]}',
    "resources/read": '{"contents": [{"uri": "...", "text": "..."}]}',
    "prompts/list": '{"prompts": [{"name": "..."}]}',
    "prompts/get": '{"messages": [{"role": "user", "content": {"type": "text", "text": "..."}}]}',
}


def fix_by_example(method: str) -> str:
    """A fix for a result of the wrong shape, which shows the right one. It is empty for a method without an example."""
    return f"Spell and nest the result of `{method}` as in `{EXAMPLES[method]}`." if method in EXAMPLES else ""


def result_problems(result: Any, shape: Any, revision: str) -> Iterator[str]:
    return (
        text
        for text in shape_matching.problems(result, shape, revision, "result")
        if not REPORTED_ELSEWHERE.match(text)
    )


def expect_error(server: ServerUnderTest, exchange: Exchange, code: int, *, status: int | None = None) -> None:
    """`status` is expected only of Streamable HTTP."""
    status = status if server.streamable_http else None
    expected = f"HTTP {status}, error {code}" if status else f"error {code}"
    expect(exchange.code == code and status in (None, exchange.status), expected=expected, actual=exchange)


def expect_errors(server: ServerUnderTest, exchanges: list[Exchange], code: int, *, status: int | None = None) -> None:
    for exchange in exchanges:
        expect_error(server, exchange, code, status=status)


def expect_random_ids(one: str, other: str, evidence: Exchange) -> None:
    places = sum(a != b for a, b in zip(one, other)) + abs(len(one) - len(other))
    saying = f"two ids of {len(other)} characters differ in {places}"
    expect(places >= MIN_RANDOM_PLACES, expected="random ids", actual=evidence, saying=saying)


def was_served_or_got(code: int) -> Like:
    """For a recorded request that is wrong. It may be wrong in other ways too, so another error proves nothing."""
    return lambda exchange: exchange.result is not None or exchange.code == code


def refuses_the_origin(exchange: Exchange, *, with_403: bool) -> None:
    if exchange.status >= 500 and not with_403:
        raise Skipped(f"HTTP {exchange.status} does not show that the Origin was the reason", exchange)
    refused = exchange.status >= 400
    expect(
        exchange.status == 403 if with_403 else refused,
        expected="HTTP 403" if with_403 else "an HTTP error",
        actual=exchange,
        saying=f"HTTP {exchange.status} for the Origin {FOREIGN_ORIGIN['Origin']}",
        minor=refused,
    )


def undeclared(server: ServerUnderTest, request: Any, exchange: Exchange) -> str | None:
    """What a server's request uses that the client did not declare."""
    method = str(dig(request, "method"))
    if method not in CAPABILITY_FOR:
        return None
    in_request = member(dig(exchange.params, "_meta"), revisions.CLIENT_CAPABILITIES, dict) if server.modern else None
    capabilities = server.connection_of(exchange).client_capabilities if in_request is None else in_request
    if CAPABILITY_FOR[method] not in capabilities:
        return method
    declared = member(capabilities, CAPABILITY_FOR[method], dict) or {}
    if dig(request, "params", "mode") == "url":
        return None if "url" in declared else f"{method} in URL mode"
    if "url" in declared and "form" not in declared:  # An empty capability stands for forms.
        return f"{method} in form mode"
    return f"{method} with tools" if dig(request, "params", "tools") and "tools" not in declared else None


def unknown_method(server: ServerUnderTest) -> Exchange:
    """A request for a method that no server has. Some crash on it, so the checks that need it share one."""
    return server.send_maybe_ignored(server.new_request(f"{NO_SUCH}/method"))


def results(server: ServerUnderTest) -> list[Exchange]:
    return some(server.with_results(), "no request got a result")


def needs_input(exchange: Exchange) -> bool:
    """Whether the server asked for something that the checker does not give, which is no failure of the server's."""
    asks = exchange.result is not None and exchange.complete is None
    return asks or exchange.code in (MISSING_CAPABILITY, URL_ELICITATION_REQUIRED)


def needs_modern_only(server: ServerUnderTest) -> None:
    if any(map(server.detector.speaks, reversed(revisions.LEGACY))):
        does_not_apply("the server also speaks a legacy revision")


def lists_what_it_declares(server: ServerUnderTest, method: str) -> None:
    for page in server.sample.pages(method):
        if "result" in (answered(page).reply or ()) and page.result is None:
            saying = f"its result is not an object, but {brief(dig(page.reply, 'result'))}"
            raise Violation(saying, page, expected="an object", fix=fix_by_example(method))
        expect(page.result is not None, expected="a result", actual=page)


def declares_what_it_lists(server: ServerUnderTest, method: str) -> None:
    capability = LISTS[method].capability
    if not server.declares(capability):
        exchanges = server.provoke(lambda: server.send_maybe_ignored(server.new_request(method)), method)
        listing = (each for each in exchanges if items([each]))
        exchange = offered(listing, f"the server neither declares nor lists {capability}")[0]
        expect(
            False, expected=f"the {capability} capability", actual=exchange, saying=f"it lists {capability} without it"
        )


class Visit(NamedTuple):
    """The lists on a new connection of the modern era."""

    first: Exchange  # The very first request on it.
    lists: dict[str, list[Exchange]]
    changing: set[str]  # The lists that differed from one fetch to the next.


def second_visit(server: ServerUnderTest) -> Visit:
    known = server.sample.lists()
    method = offered(known, "there is no list to ask for")[0]
    with server.outside_any_check():
        server.connect()
        first = server.wait_for_reply(server.send(server.new_request(method)), server.settings.startup_timeout)
        if first.answered:
            server.send_handshake()  # From here on it is an ordinary connection, which later checks can use.
        else:
            server.disconnect()
        lists = {method: server.sample.fetch_pages(method) for method in known}
        differing = [method for method in known if set(names(lists[method])) != set(names(known[method]))]
        again = {method: server.sample.fetch_pages(method) for method in differing if lists[method][-1].answered}
    return Visit(first, lists, {method for method in again if set(names(again[method])) != set(names(lists[method]))})


def third_visit(server: ServerUnderTest) -> Visit:
    return second_visit(server)


def lists_alike_on_every_connection(server: ServerUnderTest, method: str) -> None:
    """A list may change with time. It is taken to vary by connection only if it does so twice, and not within one."""
    before = {item[LISTS[method].name_key] for item, _ in server.sample.listed(method)}
    for make_visit in (second_visit, third_visit):
        visit = server.once(make_visit)
        pages = visit.lists[method]
        expect(answered(pages[0]).result is not None, expected="the same list", actual=pages[0])
        answered(pages[-1])
        now = set(names(pages))
        if now == before:
            return
        if method in visit.changing:
            skip("the list keeps changing")
        difference, before = sorted(now ^ before), now
    expect(False, expected="the same list", actual=pages[0], saying=f"connections differ in {brief(difference)}")
