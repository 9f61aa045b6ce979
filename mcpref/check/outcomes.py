"""How a check ends, and the functions with which it says so.

- A check passes by returning. Any other ending is an Outcome, which carries the exchanges that are its evidence.
- A check passes only if it saw the thing work. If it saw nothing, or only an error, it is skipped with the reason.
- A skip is of two kinds: the server lacks the feature, or it has it and this run did not exercise it.
"""

from __future__ import annotations

from collections.abc import Iterable
from typing import NoReturn, TypeVar, Union

from .exchange import Exchange, Received
from .findings import MINOR

T = TypeVar("T")
Offence = tuple[str, Union[Exchange, Received]]  # A sentence, and the exchange or the very message that shows it.

NOT_SENT = "the client sent nothing of this kind"
MAX_OFFENCES_NAMED = 5
MAX_EXCHANGES_SHOWN = 2


class Outcome(Exception):
    """How a check ends when it does not pass. A `fix` or an `impact` replaces the check's usual one."""

    def __init__(self, actual: str, *exchanges: Exchange, expected: str = "", fix: str = "", impact: str = "") -> None:
        super().__init__(actual)
        self.expected, self.actual, self.exchanges = expected, actual, exchanges
        self.fix, self.impact = fix, impact
        self.offences: list[Offence] = [(actual, each) for each in exchanges[:1]]  # Also those that it does not name.


class Violation(Outcome):
    """The requirement was broken."""


class Skipped(Outcome):
    """The requirement could not be exercised."""


class DoesNotApply(Skipped):
    """The requirement is about something that this server does not have."""


class Inconclusive(Outcome):
    """There is nothing to judge: the server crashed, hung or could not be reached, or the checker itself failed."""


def skip(reason: str) -> NoReturn:
    raise Skipped(reason)


def does_not_apply(reason: str) -> NoReturn:
    raise DoesNotApply(reason)


def some(things: Iterable[T], otherwise: str) -> list[T]:
    """The things to be judged. If none was seen, the check is skipped, with `otherwise` as the reason."""
    return list(things) or skip(otherwise)


def offered(things: Iterable[T], otherwise: str) -> list[T]:
    """Like `some`, for things that the server has or lacks however it is used. Without any, a check does not apply."""
    return list(things) or does_not_apply(otherwise)


def expect(holds: object, *, expected: str, actual: Exchange, saying: str = "", minor: bool = False) -> None:
    """Report a violation unless the condition holds.

    `saying` replaces the exchange's own summary. `minor` says that this way of breaking the requirement does no harm,
    as when a request is rightly refused but with the wrong status.
    """
    if not holds:
        raise Violation(saying or actual.summary, actual, expected=expected, impact=MINOR if minor else "")


def expect_none(offences: Iterable[Offence], *, expected: str, fix: str = "", minor: bool = False) -> None:
    """Report the first few of any offences."""
    offences = list(offences)
    every = [(text, exchange_of(place)) for text, place in offences]
    # What ordinary clients meet matters more than what a probe provoked, and the finding must not mix the two.
    ordinary = [(text, exchange) for text, exchange in every if not exchange.is_probe]
    found: dict[str, Exchange] = {}
    for text, exchange in ordinary or every:
        found.setdefault(text, exchange)
    if found:
        named = list(found)[:MAX_OFFENCES_NAMED]
        more = f"; and {len(found) - len(named)} more" if len(found) > len(named) else ""
        evidence = dict.fromkeys(found[text] for text in named[:MAX_EXCHANGES_SHOWN])
        impact = MINOR if minor else ""
        violation = Violation("; ".join(named) + more, *evidence, expected=expected, fix=fix, impact=impact)
        violation.offences = offences
        raise violation


def exchange_of(place: Exchange | Received) -> Exchange:
    return place.exchange if isinstance(place, Received) else place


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
