"""server/utilities/logging."""

from __future__ import annotations

from bisect import bisect
from collections.abc import Iterator
from typing import Any

from ...wire.jsonrpc import INVALID_PARAMS, METHOD_NOT_FOUND
from ...wire.revisions import LOG_LEVEL, LOG_LEVELS, SUBSCRIPTION_ID
from ..exchange import Exchange, Received
from ..outcomes import Offence, answered, expect, expect_none, skip, some
from ..rules import BREAKS, IMPLIED, LEGACY, MINOR, MODERN, MUST, PASSIVE, PROBE, SHOULD, check
from ..sample import LOG_THRESHOLD
from ..server_under_test import ServerUnderTest
from ..values import brief, dig
from .common import expect_error, was_served_or_got

MESSAGE, PAGE = "notifications/message", "server/utilities/logging"
NO_LOGS = "the server sent no log message"


def level_of(request: Exchange) -> Any:
    """The level that a request sets: the connection's in the legacy era, and its own in the modern one."""
    is_legacy = request.method == "logging/setLevel"
    return request.params.get("level") if is_legacy else dig(request.params, "_meta", LOG_LEVEL)


@check("logging.set-level", IMPLIED, BREAKS, until=LEGACY, spec=f"{PAGE}#setting-log-level", recorded=True)
def takes_a_level(server: ServerUnderTest) -> None:
    """A server that declares `logging` accepts `logging/setLevel`.

    Fix: Implement `logging/setLevel`, or take `logging` out of your capabilities. Some clients call it as they connect.
    """
    server.needs("logging")
    exchanges = server.requests("logging/setLevel", {"level": LOG_THRESHOLD})
    for exchange in some((each for each in exchanges if level_of(each) in LOG_LEVELS), "no known level was set"):
        expect(answered(exchange).result is not None, expected="a result", actual=exchange)


@check("logging.invalid-level", SHOULD, MINOR, spec=f"{PAGE}#error-handling", phase=PROBE, recorded=True)
def refuses_an_unknown_level(server: ServerUnderTest) -> None:
    """An unknown log level gets error -32602.

    Fix: Compare the level with the eight of RFC 5424, and answer with error -32602 if it is none of them.
    """
    server.needs("logging")

    def send() -> Exchange:
        if server.modern:
            return server.request("server/discover", meta={LOG_LEVEL: "loud"})
        return server.request("logging/setLevel", {"level": "loud"})

    def is_unknown(exchange: Exchange) -> object:
        return level_of(exchange) not in (None, *LOG_LEVELS) and was_served_or_got(INVALID_PARAMS)(exchange)

    for exchange in server.provoke(send, like=is_unknown):
        if exchange.code == METHOD_NOT_FOUND:
            skip("the server does not have the method")
        expect_error(server, exchange, INVALID_PARAMS)


@check("logging.declared", MUST, MINOR, spec=f"{PAGE}#capabilities", phase=PASSIVE)
def declares_logging(server: ServerUnderTest) -> None:
    """A server that sends log messages declares the `logging` capability.

    Fix: Add `"logging": {}` to your capabilities, or stop sending `notifications/message`.
    """
    logs = some(server.received(MESSAGE), NO_LOGS)
    if not server.declares("logging"):
        expect_none((("it logs without it", each) for each in logs), expected="the logging capability")


@check("logging.threshold", IMPLIED, MINOR, spec=f"{PAGE}#log-levels", phase=PASSIVE)
def keeps_to_the_level(server: ServerUnderTest) -> None:
    """No log message is below the level that the client chose.

    Fix: Keep the level that the client chose, and drop the messages below it.
    """

    if not server.modern:
        server.needs_all_traffic()
        server.needs_one_client()
    changes: dict[int, list[Exchange]] = {}
    for change in server.exchanges("logging/setLevel"):
        if change.error is None:
            changes.setdefault(change.connection_id, []).append(change)
    times = {connection: [each.started for each in found] for connection, found in changes.items()}

    def chosen(log: Received) -> Any:
        """A legacy level binds only what began after the server had confirmed it, and before the next was sent."""
        exchange = log.exchange
        if server.modern:
            return level_of(exchange)
        count = bisect(times.get(exchange.connection_id, []), log.time)
        last = changes[exchange.connection_id][count - 1] if count else None
        is_confirmed = last is not None and last.result is not None and last.started + last.seconds <= exchange.started
        return level_of(last) if last and is_confirmed else None

    logs = ((each, level) for each in server.received(MESSAGE) if (level := chosen(each)) in LOG_LEVELS)
    wrong = [
        (f"a message at {brief(each.params['level'])}, where {level} was chosen", each)
        for each, level in some(logs, f"{NO_LOGS} once a level was chosen")
        if each.params.get("level") in LOG_LEVELS[: LOG_LEVELS.index(level)]
    ]
    expect_none(wrong, expected="nothing below that level")


@check("logging.opt-in", MUST, MINOR, since=MODERN, spec=f"{PAGE}#per-request-log-level", phase=PASSIVE)
def logs_only_when_asked(server: ServerUnderTest) -> None:
    """Log messages come only for a request that set a log level, before its response, and never on a subscription.

    Fix: Send a log message only while you serve a request whose `_meta` has a log level.
    """
    server.needs_all_traffic()
    with_logs = [each.exchange for each in server.received(MESSAGE)]
    if server.sample.permission.allows_calls and server.declares("tools") and with_logs:
        for exchange in [each for each in server.sample.read_only_calls if each in with_logs][:1]:
            server.try_request(
                server.new_request(exchange.method, exchange.params | {"_meta": {}}),
                server.sample.param_headers(exchange.params),
            )

    def offences() -> Iterator[Offence]:
        for each in some(server.received(MESSAGE), NO_LOGS):
            if dig(each.params, "_meta", SUBSCRIPTION_ID) is not None or each.exchange.method == "subscriptions/listen":
                yield "a log message came on a subscription", each
            elif each.after_reply or not dig(each.exchange.params, "_meta", LOG_LEVEL):
                when = "after" if each.after_reply else "unasked, during"
                yield f"a log message came {when} {each.exchange.subject}", each

    expect_none(offences(), expected="no log message")
