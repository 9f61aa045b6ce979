"""Starting threads, and stopping them from anywhere.

Every thread is a daemon named `mcpref-*`, so that a stuck one cannot keep the interpreter from exiting. That is also
why ThreadPoolExecutor is not used: it joins its workers at exit.
"""

from __future__ import annotations

import contextvars
import functools
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from queue import Empty
from typing import TypeVar

from ..errors import NoThread
from ..masking import printable
from .deadline import Deadline
from .mailbox import Mailbox

T = TypeVar("T")

_callback = threading.local()


def start_thread(name: str, work: Callable[[], object], context: contextvars.Context | None = None) -> threading.Thread:
    """Run `work` on a new thread, in a copy of `context` or else in an empty one.

    Raises NoThread if the system has none to spare, or the interpreter is exiting.
    """
    # Some builds of Python 3.14 would hand our own context on, and the new thread may go on to serve other callers.
    context = contextvars.Context() if context is None else context.copy()
    thread = threading.Thread(target=context.run, args=[work], name=printable(f"mcpref-{name}"), daemon=True)
    try:
        thread.start()
    except RuntimeError as error:
        raise NoThread(f"a thread could not be started ({error})") from None
    return thread


def join_all(threads: Iterable[threading.Thread | None], seconds: float) -> None:
    """Wait up to `seconds` in all for the threads to end. A callback may close its client, so our own is skipped."""
    deadline = Deadline(seconds)
    for thread in threads:
        if thread is not None and thread is not threading.current_thread():
            thread.join(deadline.left())


@contextmanager
def lock_for_closing(lock: threading.Lock) -> Iterator[None]:
    """Take a lock that is only ever held briefly, or go on without it.

    `close` may be called from a signal handler. Python runs the handler on the main thread, between any two
    instructions, so the code that it interrupted may hold this lock and cannot release it until `close` returns.
    """
    locked = lock.acquire(timeout=0.2)
    try:
        yield
    finally:
        if locked:
            lock.release()


def never_reentered(callback: Callable[[T], object]) -> Callable[[T], None]:
    """A user's callback that is skipped while this thread is inside any such callback.

    That happens when a signal handler calls `close`. The interrupted callback may hold a lock that it would need.
    """

    def call(argument: T) -> None:
        if not getattr(_callback, "is_running", False):
            try:
                _callback.is_running = True
                callback(argument)
            finally:
                _callback.is_running = False

    return call


def at_once(work: Callable[[T], object], items: list[T], seconds: float = float("inf")) -> None:
    """Do `work` for each item on a thread of its own, and wait up to `seconds` for all of them.

    The first failure is raised without waiting for the rest.
    """
    outcomes: Mailbox[BaseException | None] = Mailbox()

    def run(item: T) -> None:
        try:
            work(item)
        except BaseException as error:
            outcomes.put(error)
        else:
            outcomes.put(None)

    for item in items:
        try:
            start_thread("at-once", functools.partial(run, item), contextvars.copy_context())
        except NoThread:
            run(item)
    deadline = Deadline(seconds)
    for _ in items:
        try:
            failure = outcomes.get(deadline.left())
        except Empty:
            return
        if failure is not None:
            raise failure
