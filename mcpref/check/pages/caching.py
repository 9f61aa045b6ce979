"""server/utilities/caching."""

from __future__ import annotations

from .. import shapes
from ..probe import Probe
from ..rules import MODERN, MUST, WATCH, check, expect_none, some
from ..tour import LISTS
from ..turn import brief, dig
from .pagination import paged

PAGE = "server/utilities/caching"


@check("caching.hints", MUST, since=MODERN, spec=f"{PAGE}#cacheable-results", phase=WATCH)
def gives_caching_hints(server: Probe) -> None:
    """Discovery, lists and read resources have a `ttlMs` of zero or more, and a `cacheScope`."""
    turns = [turn for turn in server.turns("server/discover", "resources/read", *LISTS) if turn.complete is not None]
    expect_none(
        (
            (f"{turn.method}: {text}", turn)
            for turn in some(turns, "no cacheable result was seen")
            for text in shapes.problems(turn.result, shapes.CACHING, server.revision, "result")
        ),
        expected='an integer ttlMs, and a cacheScope of "public" or "private"',
    )


@check("caching.one-scope", MUST, since=MODERN, spec=f"{PAGE}#interaction-with-pagination")
def keeps_one_scope(server: Probe) -> None:
    """All pages of a list have the same `cacheScope`."""
    expect_none(
        (
            (f"{page.method} went from {brief(scopes[0])} to {brief(scope)}", page)
            for pages in paged(server)
            for scopes in [[dig(page.result, "cacheScope") for page in pages]]
            for page, scope in zip(pages, scopes)
            if page.result and scope != scopes[0]
        ),
        expected="one scope",
    )
