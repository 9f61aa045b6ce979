"""What several pages of the specification require in the same words."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Any

from ...wire import revisions
from .. import shapes
from ..probe import CAPABILITY_FOR, Probe, answered
from ..rules import expect, skip
from ..tour import LISTS, items, names
from ..turn import Turn, brief, dig

_LABEL = r"[A-Za-z](?:[A-Za-z0-9-]*[A-Za-z0-9])?"
META_KEY = re.compile(rf"(?:{_LABEL}(?:\.{_LABEL})*/)?(?:[A-Za-z0-9](?:[A-Za-z0-9._-]*[A-Za-z0-9])?)?")
URI_REFERENCE = re.compile(r"(?:[A-Za-z0-9._~:/?#\[\]@!$&'()*+,;=-]|%[0-9A-Fa-f]{2})*")
FOREIGN_ORIGIN = {"Origin": "https://untrusted.example"}
# What other checks report, with a better reference.
ELSEWHERE = re.compile(r"result\.(resultType|ttlMs|cacheScope) is|result\.completion\.values has")


def result_problems(result: Any, shape: Any, revision: str) -> Iterator[str]:
    return (text for text in shapes.problems(result, shape, revision, "result") if not ELSEWHERE.match(text))


def expect_error(server: Probe, turn: Turn, code: int, *, status: int | None = None) -> None:
    """`status` is expected only of Streamable HTTP."""
    status = status if server.http else None
    expected = f"HTTP {status}, error {code}" if status else f"error {code}"
    expect(turn.code == code and status in (None, turn.status), expected=expected, actual=turn)


def undeclared(request: Any, turn: Turn) -> str | None:
    """What a server's request uses that the checker did not declare. It never declares URLs or tools."""
    method = str(dig(request, "method"))
    if method not in CAPABILITY_FOR:
        return None
    if CAPABILITY_FOR[method] not in turn.link.capabilities:
        return method
    if dig(request, "params", "mode") == "url":
        return f"{method} in URL mode"
    return f"{method} with tools" if dig(request, "params", "tools") else None


def needs_modern_only(server: Probe) -> None:
    if any(map(server.survey.speaks, reversed(revisions.LEGACY))):
        skip("the server also speaks a legacy revision")


def lists_what_it_declares(server: Probe, method: str) -> None:
    for page in server.tour.pages(method):
        expect(answered(page).result is not None, expected="a result", actual=page)


def declares_what_it_lists(server: Probe, method: str) -> None:
    capability = LISTS[method][0]
    if not server.declares(capability):
        turn = server.venture(server.message(method))
        if not items([turn]):
            skip(f"the server neither declares nor lists {capability}")
        expect(False, expected=f"the {capability} capability", actual=turn, saying=f"it lists {capability} without it")


def lists_alike_on_every_connection(server: Probe, method: str) -> None:
    """A list may change with time. It is taken to vary by connection only if it does so twice, and not within one."""
    before = sorted(name[LISTS[method][2]] for name, _ in server.tour.listed(method))
    for _ in range(2):
        server.disconnect()
        pages = server.tour.walk(method)
        answered(pages[-1])
        now = sorted(names(pages))
        if now == before:
            return
        if now != sorted(names(server.tour.walk(method))):
            skip("the list keeps changing")
        difference, before = sorted(set(now) ^ set(before)), now
    expect(False, expected="the same list", actual=pages[0], saying=f"connections differ in {brief(difference)}")
