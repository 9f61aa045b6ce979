"""server/utilities/logging."""

from __future__ import annotations

from collections.abc import Iterator

from ...wire.jsonrpc import INVALID_PARAMS, METHOD_NOT_FOUND
from ...wire.revisions import LOG_LEVEL, LOG_LEVELS, SUBSCRIPTION_ID
from ..probe import Probe
from ..rules import DISTURB, IMPLIED, LEGACY, MODERN, MUST, SHOULD, WATCH, check, expect, expect_none, skip, some
from ..tour import LOG_THRESHOLD
from ..turn import Turn, brief, dig
from .common import expect_error

MESSAGE, PAGE = "notifications/message", "server/utilities/logging"
NO_LOGS = "the server sent no log message"


@check("logging.set-level", IMPLIED, until=LEGACY, spec=f"{PAGE}#setting-log-level")
def takes_a_level(server: Probe) -> None:
    """A server that declares `logging` accepts `logging/setLevel`."""
    server.needs("logging")
    turn = server.ask("logging/setLevel", {"level": LOG_THRESHOLD})
    expect(turn.result is not None, expected="a result", actual=turn)


@check("logging.invalid-level", SHOULD, spec=f"{PAGE}#error-handling", phase=DISTURB)
def refuses_an_unknown_level(server: Probe) -> None:
    """An unknown log level gets error -32602."""
    server.needs("logging")
    if server.modern:
        turn = server.ask("server/discover", meta={LOG_LEVEL: "loud"})
    else:
        turn = server.ask("logging/setLevel", {"level": "loud"})
    if turn.code == METHOD_NOT_FOUND:
        skip("the server does not have the method")
    expect_error(server, turn, INVALID_PARAMS)


@check("logging.declared", MUST, spec=f"{PAGE}#capabilities", phase=WATCH)
def declares_logging(server: Probe) -> None:
    """A server that sends log messages declares the `logging` capability."""
    turn = some(server.heard(MESSAGE), NO_LOGS)[0].turn
    expect(server.declares("logging"), expected="the logging capability", actual=turn, saying="it logs without it")


@check("logging.threshold", IMPLIED, spec=f"{PAGE}#log-levels", phase=WATCH)
def keeps_to_the_level(server: Probe) -> None:
    """No log message is below the level that the client chose."""

    def chosen(turn: Turn) -> bool:
        if server.modern:
            return bool(dig(turn.params, "_meta", LOG_LEVEL) == LOG_THRESHOLD)
        earlier = turn.link.turns[: turn.link.turns.index(turn)]
        return any(each.params.get("level") == LOG_THRESHOLD and each.result is not None for each in earlier)

    heard = some((each for each in server.heard(MESSAGE) if chosen(each.turn)), f"{NO_LOGS} once a level was chosen")
    too_low = LOG_LEVELS[: LOG_LEVELS.index(LOG_THRESHOLD)]
    wrong = [
        (f"a message at {brief(each.params['level'])}", each.turn)
        for each in heard
        if each.params.get("level") in too_low
    ]
    expect_none(wrong, expected=f"nothing below {LOG_THRESHOLD}")


@check("logging.opt-in", MUST, since=MODERN, spec=f"{PAGE}#per-request-log-level", phase=WATCH)
def logs_only_when_asked(server: Probe) -> None:
    """Log messages come only for a request that set a log level, before its response, and never on a subscription."""
    talkative = [each.turn for each in server.heard(MESSAGE)]
    if server.tour.call_read_only and talkative:
        for turn in [turn for turn in server.tour.calls if turn in talkative][:1]:
            server.attempt(server.message(turn.method, turn.params | {"_meta": {}}), server.tour.mirrored(turn.params))

    def offences() -> Iterator[tuple[str, Turn]]:
        for each in some(server.heard(MESSAGE), NO_LOGS):
            if dig(each.params, "_meta", SUBSCRIPTION_ID) is not None or each.turn.method == "subscriptions/listen":
                yield "a log message came on a subscription", each.turn
            elif each.late or not dig(each.turn.params, "_meta", LOG_LEVEL):
                yield f"a log message came {'after' if each.late else 'unasked, during'} {each.turn.subject}", each.turn

    expect_none(offences(), expected="no log message")
