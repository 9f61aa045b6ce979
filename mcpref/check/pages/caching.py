"""server/utilities/caching."""

from __future__ import annotations

from .. import shape_matching, shapes
from ..outcomes import expect_none, some
from ..results import LISTS
from ..rules import BREAKS, MODERN, MUST, PASSIVE, SECURITY, check
from ..server_under_test import ServerUnderTest
from ..values import brief, dig
from .pagination import paged

PAGE = "server/utilities/caching"


@check("caching.hints", MUST, BREAKS, since=MODERN, spec=f"{PAGE}#cacheable-results", phase=PASSIVE)
def gives_caching_hints(server: ServerUnderTest) -> None:
    """Discovery, lists and read resources have a `ttlMs` of zero or more, and a `cacheScope`.

    Fix: Add both to the result. `"ttlMs": 0, "cacheScope": "private"` is always safe.
    """
    # No client asks for a list that is not declared, so nobody caches what the checker got for one.
    lists = [method for method in LISTS if server.may_declare(LISTS[method].capability)]
    exchanges = [
        each for each in server.exchanges("server/discover", "resources/read", *lists) if each.complete is not None
    ]
    expect_none(
        (
            (f"{each.method}: {text}", each)
            for each in some(exchanges, "no cacheable result was seen")
            for text in shape_matching.problems(each.result, shapes.CACHING, server.revision, "result")
        ),
        expected='an integer ttlMs, and a cacheScope of "public" or "private"',
    )


@check("caching.one-scope", MUST, SECURITY, since=MODERN, spec=f"{PAGE}#interaction-with-pagination", recorded=True)
def keeps_one_scope(server: ServerUnderTest) -> None:
    """All pages of a list have the same `cacheScope`.

    Fix: Give every page the same `cacheScope`: `private`, if any of them depends on who asks.
    """
    whole = [pages for pages in paged(server) if pages[1].result is not None]
    expect_none(
        (
            (f"{page.method} went from {brief(scopes[0])} to {brief(scope)}", page)
            for pages in some(whole, "no second page came")
            for scopes in [[dig(page.result, "cacheScope") for page in pages]]
            for page, scope in zip(pages, scopes)
            if page.result and scope != scopes[0]
        ),
        expected="one scope",
    )
