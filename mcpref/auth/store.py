"""What a token store must do, the simplest one, and how mcpref keeps a login in any of them.

Whoever changes a login holds that login's lock from reading it to writing it back. That is what spends a single-use
refresh token once, however many threads and processes share the store.
"""

from __future__ import annotations

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from typing import Protocol, runtime_checkable

from ..errors import AuthUnavailable
from ..system.deadline import Deadline
from .login import Login, damage_error, from_text, to_text

LOCK_STEP = 0.25  # A lock is waited for in steps of this many seconds, since its request may be given up meanwhile.

Lock = Callable[[float], AbstractContextManager[object]]


@runtime_checkable
class TokenStore(Protocol):
    """A place of your own for logins, such as a database table. Any thread may call its methods."""

    def get(self, key: str, /) -> str | None:
        """The text that was last put under `key`, by any process; None if there is none."""

    def put(self, key: str, text: str | None, /) -> None:
        """Replace the text under `key`, which holds secrets. None removes it. The caller holds `lock(key)`."""

    def lock(self, key: str, timeout: float, /) -> AbstractContextManager[object]:
        """Keep out every other holder of this key's lock. Raises TimeoutError if that takes over `timeout` seconds."""
        ...


class MemoryStore:
    """Keeps logins for as long as this object lives. Safe to share between threads. It is a TokenStore."""

    def __init__(self) -> None:
        self._texts: dict[str, str | None] = {}
        self._locks: dict[str, threading.Lock] = {}

    def get(self, key: str, /) -> str | None:
        """The text under `key`, or None."""
        return self._texts.get(key)

    def put(self, key: str, text: str | None, /) -> None:
        """Replace the text under `key`."""
        self._texts[key] = text

    def lock(self, key: str, timeout: float, /) -> AbstractContextManager[object]:
        """Hold this key's lock."""
        return hold(self._locks.setdefault(key, threading.Lock()), timeout)


class LoginsAsText:
    """The logins in a TokenStore. Its failures are AuthUnavailable, since a database that is down may come back."""

    def __init__(self, store: TokenStore) -> None:
        self._store, self._name = store, type(store).__name__

    def get(self, key: str) -> Login | None:
        with self._reporting_errors("get"):
            text = self._store.get(key)
        if text is None:
            return None
        if not isinstance(text, str):
            raise damage_error(self._name, f"its get() gave {type(text).__name__}, not a string or None")
        if login := from_text(text, self._name).get(key):
            return login
        raise damage_error(self._name, "its get() gave what was put under another key")

    def put(self, key: str, login: Login | None) -> None:
        with self._reporting_errors("put"):
            self._store.put(key, to_text({key: login}) if login else None)

    @contextmanager
    def locked(self, key: str, deadline: Deadline) -> Iterator[None]:
        with self._reporting_errors("lock"):
            held = acquire(lambda seconds: self._store.lock(key, seconds), deadline)
        try:
            yield
        finally:
            # The lock is not told of an exception. If it is a transaction, it would undo a `put` of new tokens.
            with self._reporting_errors("lock"):
                held.close()

    @contextmanager
    def _reporting_errors(self, method: str) -> Iterator[None]:
        try:
            yield
        except AuthUnavailable:
            raise
        except Exception as error:
            # A database's error may quote the values of its statement, and those of `put` are secret.
            cause = None if method == "put" else error
            problem = f"the token store failed: {self._name}.{method}() raised {type(error).__name__}"
            raise AuthUnavailable(problem) from cause


@contextmanager
def hold(lock: threading.Lock, timeout: float) -> Iterator[None]:
    if not lock.acquire(timeout=timeout):
        raise TimeoutError
    try:
        yield
    finally:
        lock.release()


def acquire(lock: Lock, deadline: Deadline) -> ExitStack:
    """Take a lock that raises TimeoutError while it is busy. Closing the result releases it."""
    held = ExitStack()
    while True:
        try:
            held.enter_context(lock(LOCK_STEP))
            return held
        except TimeoutError:
            if deadline.expired:
                raise AuthUnavailable("another thread or process is still renewing this login") from None
        time.sleep(0.01)  # A lock that gives up at once would otherwise be asked without a pause.
