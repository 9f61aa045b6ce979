"""Making sure that no signal is lost.

- The system gives a signal to any thread that it likes, and to another than the main one if two come together. Python
  runs handlers only on the main thread, which does not notice while it is blocked in a read or a wait.
- A handler raises KeyboardInterrupt or SystemExit in whatever code is running, which may wrap or swallow it.
"""

from __future__ import annotations

import os
import signal
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress

from ..errors import NoThread
from ..system.threads import start_thread

_NUDGE_INTERVAL = 0.02  # Seconds.


def signal_behind(error: BaseException | None) -> KeyboardInterrupt | SystemExit | None:
    """The signal's exception that led to this one, if any did."""
    while error is not None and not isinstance(error, (KeyboardInterrupt, SystemExit)):
        error = error.__context__
    return error


@contextmanager
def signals_unwrapped() -> Iterator[None]:
    """Let a signal's exception leave this block as itself.

    Python makes it a SystemError if another handler runs before `input()` has returned, and can make it a RuntimeError
    if it lands inside `threading`.
    """
    try:
        yield
    except (SystemError, RuntimeError) as error:
        if wrapped := signal_behind(error):
            raise wrapped from None
        raise


def raise_shortly(stop: SystemExit) -> None:
    """Raise it in a moment, for code whose caller would swallow it now."""

    def ring(number: int, frame: object) -> None:
        raise stop

    if sys.platform != "win32":  # Windows has no alarm, and nothing that needs one: neither readline nor `rescue`.
        signal.signal(signal.SIGALRM, ring)
        signal.setitimer(signal.ITIMER_REAL, _NUDGE_INTERVAL)


@contextmanager
def signals_wake_main_thread() -> Iterator[None]:
    """In this block, each signal that has a handler interrupts the main thread, whichever thread got it.

    An order to exit that lands in a finalizer is raised again.
    """
    main_thread = threading.main_thread()
    if sys.platform == "win32" or threading.current_thread() is not main_thread:
        yield
        return

    has_noticed = True

    def notice(number: int, frame: object) -> None:
        nonlocal has_noticed
        has_noticed = True

    def nudge() -> None:
        nonlocal has_noticed
        # Python writes the number of each signal to the pipe. SIGURG is the nudge, since it is otherwise ignored.
        while numbers := os.read(reading, 64):
            has_noticed = set(numbers) == {signal.SIGURG}
            while not has_noticed:  # A signal that comes just before a wait begins does not interrupt it.
                signal.pthread_kill(main_thread.ident or 0, signal.SIGURG)
                time.sleep(_NUDGE_INTERVAL)

    def rescue(unraisable: sys.UnraisableHookArgs) -> None:
        """Python only reports an exception in a finalizer or a weak reference's callback, and goes on."""
        if isinstance(unraisable.exc_value, SystemExit) and threading.current_thread() is main_thread:
            raise_shortly(unraisable.exc_value)
        else:
            report_unraisable(unraisable)

    reading, writing = os.pipe()
    os.set_blocking(writing, False)
    with ExitStack() as undo:
        undo.callback(os.close, reading)
        report_unraisable, sys.unraisablehook = sys.unraisablehook, rescue
        undo.callback(setattr, sys, "unraisablehook", report_unraisable)
        undo.callback(signal.signal, signal.SIGURG, signal.signal(signal.SIGURG, notice))
        with suppress(NoThread):  # Then there will hardly be another thread to take a signal.
            undo.callback(start_thread("signals", nudge).join, 1)
        undo.callback(os.close, writing)
        undo.callback(signal.set_wakeup_fd, signal.set_wakeup_fd(writing, warn_on_full_buffer=False))
        yield
