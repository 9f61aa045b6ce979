"""A system that has no thread to spare at one chosen moment."""

import itertools
import threading
from contextlib import contextmanager
from fnmatch import fnmatchcase
from unittest import mock


@contextmanager
def failing_thread(name, *which):
    """Of the threads whose names match this glob, those with these numbers cannot start; with no numbers, none can.

    It yields the list of those that were refused.
    """
    start, numbers, refused = threading.Thread.start, itertools.count(), []

    def scarce(thread):
        if fnmatchcase(thread.name, name) and (not which or next(numbers) in which):
            refused.append(thread)
            raise RuntimeError("can't start new thread")
        start(thread)

    with mock.patch.object(threading.Thread, "start", scarce):
        yield refused
