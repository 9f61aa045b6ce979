"""Making sure that a signal is handled while the main thread waits.

The system gives a signal to any thread that it likes, and to another than the main one if two come together. Python
runs handlers only on the main thread, which does not notice while it is blocked in a read or a wait.
"""

from __future__ import annotations

import os
import signal
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress

from ..errors import NoThread
from ..system.threads import start_thread

_NUDGE_INTERVAL = 0.02  # Seconds.


@contextmanager
def signals_wake_main_thread() -> Iterator[None]:
    """In this block, each signal that has a handler interrupts the main thread, whichever thread got it."""
    main_thread = threading.main_thread()
    if os.name != "posix" or threading.current_thread() is not main_thread:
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

    reading, writing = os.pipe()
    os.set_blocking(writing, False)
    with ExitStack() as undo:
        undo.callback(os.close, reading)
        undo.callback(signal.signal, signal.SIGURG, signal.signal(signal.SIGURG, notice))
        with suppress(NoThread):  # Then there will hardly be another thread to take a signal.
            undo.callback(start_thread("signals", nudge).join, 1)
        undo.callback(os.close, writing)
        undo.callback(signal.set_wakeup_fd, signal.set_wakeup_fd(writing, warn_on_full_buffer=False))
        yield
