"""basic/versioning: a server of both eras gives the same call the same outcome in each.

Only read-only tools are compared. A call that writes may rightly fail the second time.
"""

from __future__ import annotations

from typing import NamedTuple

from ...wire import revisions
from ...wire.jsonrpc import INVALID_REQUEST, METHOD_NOT_FOUND
from ..exchange import Exchange
from ..outcomes import Inconclusive, Violation, does_not_apply, expect_none, skip, some
from ..permission import is_read_only
from ..rules import BREAKS, FINAL, IMPLIED, MODERN, MUST, check
from ..server_under_test import ServerUnderTest
from .common import needs_input


class Pair(NamedTuple):
    legacy: Exchange
    modern: Exchange


def again(server: ServerUnderTest, call: Exchange) -> Exchange:
    params = {key: call.params[key] for key in ("name", "arguments")}
    with server.outside_any_check():
        return server.try_request(server.new_request("tools/call", params), server.sample.param_headers(params))


def same_calls(server: ServerUnderTest) -> list[Pair]:
    """Each call in both eras. Where they differ it is tried again, since a tool may be flaky or limit its rate."""
    calls = [each for each in server.sample.read_only_calls if each.reply and not (each.denied or needs_input(each))]
    server.disconnect()
    revision = next(filter(server.detector.speaks, reversed(revisions.LEGACY)), None)
    if revision is None:
        does_not_apply("the server has no legacy revision")
    legacy, pairs = ServerUnderTest(server.detector, revision, server.sample.permission), []
    try:
        for call in some(calls, "no read-only tool was called"):
            tool = legacy.sample.tool(call.params["name"])  # The other era may lack it, or say that it writes.
            if is_read_only(tool) and legacy.sample.permission.allows(tool):
                exchange = again(legacy, call)
                pairs.append(Pair(again(legacy, call) if call.worked and not exchange.worked else exchange, call))
    except Inconclusive as outcome:
        skip(f"in {revision}, {outcome.actual}")
    finally:
        legacy.disconnect()
    return [Pair(old, again(server, new) if old.worked != new.worked else new) for old, new in pairs]


def refused_without_initialize(server: ServerUnderTest) -> list[Pair]:
    """The calls that reach their tool after `initialize`, if every one of them is refused without it."""

    def is_refused(pair: Pair) -> bool:
        # Made-up arguments often make a tool fail, which one era may report in a result and the other in an error.
        # These two codes cannot mean that.
        was_not_dispatched = pair.modern.code in (INVALID_REQUEST, METHOD_NOT_FOUND)
        return was_not_dispatched or (pair.legacy.worked and pair.modern.error is not None)

    served = [each for each in server.once(same_calls) if each.legacy.complete is not None]
    return served if all(map(is_refused, served)) else []


@check("eras.no-initialize", MUST, BREAKS, since=MODERN, spec="basic#statelessness", phase=FINAL)
def calls_need_no_initialize(server: ServerUnderTest) -> None:
    """Calls that are served after `initialize` are not all refused in a revision that has no `initialize`.

    Fix: Let no call depend on what `initialize` sets up: each request's `_meta` has the same facts. Until then stop
    offering 2026-07-28, since clients prefer it.
    """
    for legacy, modern in refused_without_initialize(server):
        saying = f"{modern.subject} gets a result after initialize, but here it gets {modern.summary}"
        raise Violation(saying, modern, legacy, expected="a result, as in the legacy era")
    some((each for each in server.once(same_calls) if each.modern.complete is not None), "no call got a result")


@check(
    "eras.same-outcome",
    IMPLIED,
    BREAKS,
    since=MODERN,
    spec="basic/versioning#backward-compatibility-with-initialization-based-versions",
    phase=FINAL,
)
def calls_work_in_both_eras(server: ServerUnderTest) -> None:
    """A call that works in one era works in the other.

    Fix: Look for what the tool takes from the session or from `_meta`, which only one of the eras has.
    """
    pairs = some(
        (each for each in server.once(same_calls) if each.legacy.worked or each.modern.worked), "no call worked"
    )
    if refused_without_initialize(server):
        skip("every call is refused; see eras.no-initialize")
    expect_none(
        (
            (f"{exchange.subject} fails only in the {era} era, with {exchange.summary}", exchange)
            for pair in pairs
            for era, exchange in pair._asdict().items()
            if not exchange.worked and not needs_input(exchange)
        ),
        expected="the same outcome",
    )
