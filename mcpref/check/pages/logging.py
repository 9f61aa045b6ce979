"""server/utilities/logging."""

from __future__ import annotations

from collections.abc import Iterator

from ...wire.jsonrpc import INVALID_PARAMS, METHOD_NOT_FOUND
from ...wire.revisions import LOG_LEVEL, LOG_LEVELS, SUBSCRIPTION_ID
from ..exchange import Exchange
from ..outcomes import expect, expect_none, skip, some
from ..rules import BREAKS, IMPLIED, LEGACY, MINOR, MODERN, MUST, PASSIVE, PROBE, SHOULD, check
from ..sample import LOG_THRESHOLD
from ..server_under_test import ServerUnderTest
from ..values import brief, dig
from .common import expect_error

MESSAGE, PAGE = "notifications/message", "server/utilities/logging"
NO_LOGS = "the server sent no log message"


@check("logging.set-level", IMPLIED, BREAKS, until=LEGACY, spec=f"{PAGE}#setting-log-level")
def takes_a_level(server: ServerUnderTest) -> None:
    """A server that declares `logging` accepts `logging/setLevel`.

    Fix: Implement `logging/setLevel`, or take `logging` out of your capabilities. Some clients call it as they connect.
    """
    server.needs("logging")
    exchange = server.request("logging/setLevel", {"level": LOG_THRESHOLD})
    expect(exchange.result is not None, expected="a result", actual=exchange)


@check("logging.invalid-level", SHOULD, MINOR, spec=f"{PAGE}#error-handling", phase=PROBE)
def refuses_an_unknown_level(server: ServerUnderTest) -> None:
    """An unknown log level gets error -32602.

    Fix: Compare the level with the eight of RFC 5424, and answer with error -32602 if it is none of them.
    """
    server.needs("logging")
    if server.modern:
        exchange = server.request("server/discover", meta={LOG_LEVEL: "loud"})
    else:
        exchange = server.request("logging/setLevel", {"level": "loud"})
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
        expect_none((("it logs without it", each.exchange) for each in logs), expected="the logging capability")


@check("logging.threshold", IMPLIED, MINOR, spec=f"{PAGE}#log-levels", phase=PASSIVE)
def keeps_to_the_level(server: ServerUnderTest) -> None:
    """No log message is below the level that the client chose.

    Fix: Keep the level that the client chose, and drop the messages below it.
    """

    def chosen(exchange: Exchange) -> bool:
        if server.modern:
            return bool(dig(exchange.params, "_meta", LOG_LEVEL) == LOG_THRESHOLD)
        on_connection = server.connection_of(exchange).exchanges
        earlier = on_connection[: on_connection.index(exchange)]
        if exchange.method == "logging/setLevel" and exchange.is_probe:
            return False
        # A probe may have set a level of its own since, which the server should have refused.
        levels = [each.params["level"] for each in earlier if "level" in each.params and each.result is not None]
        return levels[-1:] == [LOG_THRESHOLD]

    received = some(
        (each for each in server.received(MESSAGE) if chosen(each.exchange)), f"{NO_LOGS} once a level was chosen"
    )
    too_low = LOG_LEVELS[: LOG_LEVELS.index(LOG_THRESHOLD)]
    wrong = [
        (f"a message at {brief(each.params['level'])}", each.exchange)
        for each in received
        if each.params.get("level") in too_low
    ]
    expect_none(wrong, expected=f"nothing below {LOG_THRESHOLD}")


@check("logging.opt-in", MUST, MINOR, since=MODERN, spec=f"{PAGE}#per-request-log-level", phase=PASSIVE)
def logs_only_when_asked(server: ServerUnderTest) -> None:
    """Log messages come only for a request that set a log level, before its response, and never on a subscription.

    Fix: Send a log message only while you serve a request whose `_meta` has a log level.
    """
    with_logs = [each.exchange for each in server.received(MESSAGE)]
    if server.sample.permission.allows_calls and server.declares("tools") and with_logs:
        for exchange in [each for each in server.sample.read_only_calls if each in with_logs][:1]:
            server.try_request(
                server.new_request(exchange.method, exchange.params | {"_meta": {}}),
                server.sample.param_headers(exchange.params),
            )

    def offences() -> Iterator[tuple[str, Exchange]]:
        for each in some(server.received(MESSAGE), NO_LOGS):
            if dig(each.params, "_meta", SUBSCRIPTION_ID) is not None or each.exchange.method == "subscriptions/listen":
                yield "a log message came on a subscription", each.exchange
            elif each.after_reply or not dig(each.exchange.params, "_meta", LOG_LEVEL):
                yield (
                    f"a log message came {'after' if each.after_reply else 'unasked, during'} {each.exchange.subject}",
                    each.exchange,
                )

    expect_none(offences(), expected="no log message")
