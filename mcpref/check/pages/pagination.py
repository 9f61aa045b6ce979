"""server/utilities/pagination."""

from __future__ import annotations

from ...wire.jsonrpc import INVALID_PARAMS, member
from ..exchange import Exchange
from ..outcomes import expect, expect_none, offered, skip
from ..results import names
from ..rules import BREAKS, IMPLIED, MINOR, PROBE, SHOULD, check
from ..sample import NO_SUCH
from ..server_under_test import ServerUnderTest
from ..values import brief

PAGE = "server/utilities/pagination"


def paged(server: ServerUnderTest) -> list[list[Exchange]]:
    return offered((pages for pages in server.sample.lists().values() if len(pages) > 1), "every list fits on one page")


@check("pagination.ends", IMPLIED, BREAKS, spec=f"{PAGE}#response-format", recorded=True)
def pages_end(server: ServerUnderTest) -> None:
    """Following `nextCursor` leads to a last page, not round in a circle.

    Fix: Leave `nextCursor` out of the last page.
    """
    for pages in paged(server):
        cursor = member(pages[-1].result, "nextCursor", str)
        used = [page.params.get("cursor") for page in pages[1:]]
        saying = f"{pages[0].method} gave the cursor {brief(cursor)} again"
        expect(cursor not in used, expected="a new cursor, or none", actual=pages[-1], saying=saying)
        if pages[-1].result is None:
            skip(f"a later page of {pages[0].method} gave {pages[-1].summary}")
        if cursor is not None:
            skip(f"{pages[0].method} has more than {len(pages)} pages")


@check("pagination.stable", SHOULD, MINOR, spec=f"{PAGE}#implementation-guidelines")
def cursors_are_stable(server: ServerUnderTest) -> None:
    """A cursor gives the same page when it is used again.

    Fix: Put the position in the cursor itself, so that using it does not use it up.
    """
    for pages in paged(server):
        method = pages[0].method
        cursor = {
            "cursor": member(server.request(method).result, "nextCursor", str)
        }  # A cursor need only work on its own connection.
        one, two = server.request(method, cursor), server.request(method, cursor)
        expect(one.result is not None, expected="the second page", actual=one)
        saying = f"{method} then gave {two.summary}"
        expect(names([one]) == names([two]), expected=f"again {brief(names([one]))}", actual=two, saying=saying)


@check("pagination.invalid-cursor", SHOULD, MINOR, spec=f"{PAGE}#error-handling", phase=PROBE)
def refuses_an_invalid_cursor(server: ServerUnderTest) -> None:
    """An invalid cursor gets error -32602.

    Fix: Answer with error -32602 to a cursor that you did not give. If you have no pages, that is every cursor.
    """
    exchanges = [
        server.request(method, {"cursor": f"{NO_SUCH}-cursor"})
        for method in offered(server.sample.lists(), "there is no list")
    ]
    expect_none(
        (
            (f"{each.method} {'accepted it' if each.result is not None else f'gave {each.summary}'}", each)
            for each in exchanges
            if each.code != INVALID_PARAMS
        ),
        expected="error -32602",
    )
