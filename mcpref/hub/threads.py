"""Doing one thing to many servers. Plain daemon threads: a stuck ThreadPoolExecutor delays the interpreter's exit."""

from __future__ import annotations

import queue
import threading
from collections.abc import Callable
from typing import Any


def at_once(work: Callable[[Any], object], items: list[Any]) -> None:
    """Do `work` for each item on a thread of its own. The first failure is raised without waiting for the rest."""
    outcomes: queue.SimpleQueue[BaseException | None] = queue.SimpleQueue()

    def run(item: Any) -> None:
        try:
            work(item)
        except BaseException as error:
            outcomes.put(error)
        else:
            outcomes.put(None)

    for item in items:
        try:
            threading.Thread(target=run, args=(item,), name="mcpref-hub", daemon=True).start()
        except RuntimeError:  # the interpreter is exiting, and starts no more threads
            run(item)
    for _ in items:
        failure = outcomes.get()
        if failure is not None:
            raise failure
