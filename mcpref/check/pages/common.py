"""What several pages of the specification require in the same words."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Any

from ...wire import revisions
from .. import shape_matching
from ..exchange import Exchange
from ..outcomes import answered, expect, skip
from ..raw_client import CAPABILITY_FOR
from ..results import LISTS, items, names
from ..server_under_test import ServerUnderTest
from ..values import brief, dig

_LABEL = r"[A-Za-z](?:[A-Za-z0-9-]*[A-Za-z0-9])?"
META_KEY = re.compile(rf"(?:{_LABEL}(?:\.{_LABEL})*/)?(?:[A-Za-z0-9](?:[A-Za-z0-9._-]*[A-Za-z0-9])?)?")
URI_REFERENCE = re.compile(r"(?:[A-Za-z0-9._~:/?#\[\]@!$&'()*+,;=-]|%[0-9A-Fa-f]{2})*")
FOREIGN_ORIGIN = {"Origin": "https://untrusted.example"}
# Other checks report these problems, with a link to a better section.
REPORTED_ELSEWHERE = re.compile(r"result\.(resultType|ttlMs|cacheScope) is|result\.completion\.values has")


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


def undeclared(server: ServerUnderTest, request: Any, exchange: Exchange) -> str | None:
    """What a server's request uses that the checker did not declare. It never declares URLs or tools."""
    method = str(dig(request, "method"))
    if method not in CAPABILITY_FOR:
        return None
    if CAPABILITY_FOR[method] not in server.connection_of(exchange).client_capabilities:
        return method
    if dig(request, "params", "mode") == "url":
        return f"{method} in URL mode"
    return f"{method} with tools" if dig(request, "params", "tools") else None


def needs_modern_only(server: ServerUnderTest) -> None:
    if any(map(server.detector.speaks, reversed(revisions.LEGACY))):
        skip("the server also speaks a legacy revision")


def lists_what_it_declares(server: ServerUnderTest, method: str) -> None:
    for page in server.sample.pages(method):
        expect(answered(page).result is not None, expected="a result", actual=page)


def declares_what_it_lists(server: ServerUnderTest, method: str) -> None:
    capability = LISTS[method].capability
    if not server.declares(capability):
        exchange = server.send_maybe_ignored(server.new_request(method))
        if not items([exchange]):
            skip(f"the server neither declares nor lists {capability}")
        expect(
            False, expected=f"the {capability} capability", actual=exchange, saying=f"it lists {capability} without it"
        )


def lists_alike_on_every_connection(server: ServerUnderTest, method: str) -> None:
    """A list may change with time. It is taken to vary by connection only if it does so twice, and not within one."""
    before = sorted(name[LISTS[method].name_key] for name, _ in server.sample.listed(method))
    for _ in range(2):
        server.disconnect()
        pages = server.sample.fetch_pages(method)
        answered(pages[-1])
        now = sorted(names(pages))
        if now == before:
            return
        if now != sorted(names(server.sample.fetch_pages(method))):
            skip("the list keeps changing")
        difference, before = sorted(set(now) ^ set(before)), now
    expect(False, expected="the same list", actual=pages[0], saying=f"connections differ in {brief(difference)}")
