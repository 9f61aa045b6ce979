"""server/utilities/pagination."""

from __future__ import annotations

from ...wire.jsonrpc import INVALID_PARAMS, member
from ..exchange import Exchange
from ..outcomes import expect, expect_none, skip, some
from ..results import names
from ..rules import IMPLIED, SHOULD, check
from ..sample import MAX_PAGES, NO_SUCH
from ..server_under_test import ServerUnderTest
from ..values import brief

PAGE = "server/utilities/pagination"


def paged(server: ServerUnderTest) -> list[list[Exchange]]:
    return some((pages for pages in server.sample.lists().values() if len(pages) > 1), "every list fits on one page")


@check("pagination.ends", IMPLIED, spec=f"{PAGE}#response-format")
def pages_end(server: ServerUnderTest) -> None:
    """Following `nextCursor` leads to a last page, not round in a circle."""
    for pages in paged(server):
        cursor = member(pages[-1].result, "nextCursor", str)
        used = [page.params.get("cursor") for page in pages[1:]]
        saying = f"{pages[0].method} gave the cursor {brief(cursor)} again"
        expect(cursor not in used, expected="a new cursor, or none", actual=pages[-1], saying=saying)
        if cursor is not None:
            skip(f"{pages[0].method} has more than {MAX_PAGES} pages")


@check("pagination.stable", SHOULD, spec=f"{PAGE}#implementation-guidelines")
def cursors_are_stable(server: ServerUnderTest) -> None:
    """A cursor gives the same page when it is used again."""
    for pages in paged(server):
        method = pages[0].method
        cursor = {
            "cursor": member(server.request(method).result, "nextCursor", str)
        }  # A cursor need only work on its own connection.
        one, two = server.request(method, cursor), server.request(method, cursor)
        saying = f"{method} then gave {two.summary}"
        expect(names([one]) == names([two]), expected=f"again {brief(names([one]))}", actual=two, saying=saying)


@check("pagination.invalid-cursor", SHOULD, spec=f"{PAGE}#error-handling")
def refuses_an_invalid_cursor(server: ServerUnderTest) -> None:
    """An invalid cursor gets error -32602."""
    exchanges = [
        server.request(method, {"cursor": f"{NO_SUCH}-cursor"})
        for method in some(server.sample.lists(), "there is no list")
    ]
    expect_none(
        (
            (f"{each.method} {'accepted it' if each.result is not None else f'gave {each.summary}'}", each)
            for each in exchanges
            if each.code != INVALID_PARAMS
        ),
        expected="error -32602",
    )
