"""Calling the user's code in the middle of an operation: a progress callback, or a handler."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, Callable, Optional, TypeVar

from ..errors import Error
from ..wire.jsonrpc import Message

T = TypeVar("T")


@dataclass(frozen=True)
class Progress:
    """How far a request has come. `total` is None when the server does not know."""

    progress: float
    total: float | None
    message: str | None
    raw: Message = field(repr=False)


OnProgress = Optional[Callable[[Progress], object]]


class CallbackFailed(Exception):
    """Carries an Error from the user's callback out to the Operation.

    The callback may have called another server. Unwrapped, its error could be taken for this request's, and get the
    request sent again.
    """

    def __init__(self, error: Error) -> None:
        super().__init__(error)
        self.error = error


def run_callback(callback: Callable[[Any], T], argument: Any) -> T:
    try:
        return callback(argument)
    except Error as error:
        raise CallbackFailed(error) from error
