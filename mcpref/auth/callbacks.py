"""Calling the user's functions: for consent, an assertion or a signature."""

from __future__ import annotations

from collections.abc import Callable
from typing import TypeVar

from ..errors import AuthRequired, Error
from ..masking import Secrets

T = TypeVar("T", str, bytes)


def call_user_code(callback: Callable[[T], T], argument: T, what: str, secrets: Secrets) -> T:
    """Its answer, which has the type of its argument. A failure must not pass for a broken connection."""
    try:
        answer = callback(argument)
    except Error:
        raise
    except Exception as error:
        raise AuthRequired(f'{what} failed: {type(error).__name__} "{secrets.excerpt(str(error))}"') from error
    if not isinstance(answer, type(argument)):
        wanted = "a string" if isinstance(argument, str) else "bytes"
        raise AuthRequired(f"{what} gave {type(answer).__name__}, not {wanted}")
    return answer
