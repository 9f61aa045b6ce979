"""How a check ends, and the functions with which it says so.

- A check passes by returning. Any other ending is an Outcome, which carries the exchanges that are its evidence.
- A check that had nothing to look at is skipped, with the reason. It never passes for that.
"""

from __future__ import annotations

from collections.abc import Iterable
from typing import NoReturn, TypeVar

from .exchange import Exchange

T = TypeVar("T")

MAX_OFFENCES_NAMED = 5
MAX_EXCHANGES_SHOWN = 2


class Outcome(Exception):
    """How a check ends when it does not pass."""

    def __init__(self, actual: str, *exchanges: Exchange, expected: str = "") -> None:
        super().__init__(actual)
        self.expected, self.actual, self.exchanges = expected, actual, exchanges


class Violation(Outcome):
    """The server broke the requirement."""


class Skipped(Outcome):
    """The requirement could not be exercised."""


class Inconclusive(Outcome):
    """There is nothing to judge: the server crashed, hung or could not be reached, or the checker itself failed."""


def skip(reason: str) -> NoReturn:
    raise Skipped(reason)


def some(things: Iterable[T], otherwise: str) -> list[T]:
    """The things to be judged. If there are none, the check is skipped, with `otherwise` as the reason."""
    return list(things) or skip(otherwise)


def expect(holds: object, *, expected: str, actual: Exchange, saying: str = "") -> None:
    """Report a violation unless the condition holds. `saying` replaces the exchange's own summary."""
    if not holds:
        raise Violation(saying or actual.summary, actual, expected=expected)


def expect_none(offences: Iterable[tuple[str, Exchange]], *, expected: str) -> None:
    """Report the first few of any offences, each of which is a sentence and the exchange that shows it."""
    found: dict[str, Exchange] = {}
    for text, exchange in offences:
        found.setdefault(text, exchange)
    if found:
        named = list(found)[:MAX_OFFENCES_NAMED]
        more = f"; and {len(found) - len(named)} more" if len(found) > len(named) else ""
        evidence = dict.fromkeys(found[text] for text in named[:MAX_EXCHANGES_SHOWN])
        raise Violation("; ".join(named) + more, *evidence, expected=expected)


def answered(exchange: Exchange) -> Exchange:
    """The exchange, if there is something in it to judge. Otherwise the check ends."""
    if not exchange.answered:
        raise no_answer(exchange)
    if exchange.denied:
        raise access_denied(exchange)
    return exchange


def no_answer(exchange: Exchange) -> Inconclusive:
    return Inconclusive(f"{exchange.subject}: {exchange.summary}", exchange, expected="an answer")


def access_denied(exchange: Exchange) -> Skipped:
    return Skipped(f"{exchange.subject} was turned away: {exchange.summary}", exchange)
