"""server/utilities/pagination."""

from __future__ import annotations

from ...wire.jsonrpc import INVALID_PARAMS, member
from ..probe import Probe
from ..rules import IMPLIED, SHOULD, check, expect, expect_none, skip, some
from ..tour import MAX_PAGES, NO_SUCH, names
from ..turn import Turn, brief

PAGE = "server/utilities/pagination"


def paged(server: Probe) -> list[list[Turn]]:
    return some((pages for pages in server.tour.lists().values() if len(pages) > 1), "every list fits on one page")


@check("pagination.ends", IMPLIED, spec=f"{PAGE}#response-format")
def pages_end(server: Probe) -> None:
    """Following `nextCursor` leads to a last page, not round in a circle."""
    for pages in paged(server):
        cursor = member(pages[-1].result, "nextCursor", str)
        used = [page.params.get("cursor") for page in pages[1:]]
        saying = f"{pages[0].method} gave the cursor {brief(cursor)} again"
        expect(cursor not in used, expected="a new cursor, or none", actual=pages[-1], saying=saying)
        if cursor is not None:
            skip(f"{pages[0].method} has more than {MAX_PAGES} pages")


@check("pagination.stable", SHOULD, spec=f"{PAGE}#implementation-guidelines")
def cursors_are_stable(server: Probe) -> None:
    """A cursor gives the same page when it is used again."""
    for pages in paged(server):
        method = pages[0].method
        cursor = {"cursor": member(server.ask(method).result, "nextCursor", str)}  # of this connection
        one, two = server.ask(method, cursor), server.ask(method, cursor)
        saying = f"{method} then gave {two.summary}"
        expect(names([one]) == names([two]), expected=f"again {brief(names([one]))}", actual=two, saying=saying)


@check("pagination.invalid-cursor", SHOULD, spec=f"{PAGE}#error-handling")
def refuses_an_invalid_cursor(server: Probe) -> None:
    """An invalid cursor gets error -32602."""
    turns = [
        server.ask(method, {"cursor": f"{NO_SUCH}-cursor"}) for method in some(server.tour.lists(), "there is no list")
    ]
    expect_none(
        (
            (f"{turn.method} {'accepted it' if turn.result is not None else f'gave {turn.summary}'}", turn)
            for turn in turns
            if turn.code != INVALID_PARAMS
        ),
        expected="error -32602",
    )
