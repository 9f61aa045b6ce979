"""What a mock saw and said, for tests to look at.

A stdio mock is the client's child, not the test's, so it writes its entries to a file that the test's side reads.
"""

from __future__ import annotations

import json
import os
import sys
import threading
import time
from collections import deque
from typing import Any, Callable

KEPT = 10_000  # entries of each kind


def _await_turn(descriptor: int) -> None:
    """Lock the file until it is closed. Windows appends in two steps, so one process could write over another."""
    if sys.platform == "win32":
        import msvcrt

        os.lseek(descriptor, 2**40, os.SEEK_SET)  # A locked byte cannot be read, so it lies far past the end.
        for _ in range(5000):
            try:
                return msvcrt.locking(descriptor, msvcrt.LK_NBLCK, 1)
            except OSError:
                time.sleep(0.001)


class Journal:
    def __init__(self, *, enabled: bool) -> None:
        self.enabled = enabled
        self.path: str | None = None
        self.watch: Callable[[str, Any], object] | None = None
        self._entries: dict[str, deque[Any]] = {}
        self._changed = threading.Condition()
        self._offset = 0
        self._marks: set[str] = set()

    def move_to(self, path: str | None) -> None:
        with self._changed:
            if self.path:
                self._read(self.path)
            self.path, self._offset = path, 0

    def add(self, kind: str, entry: Any) -> None:
        if self.watch and kind in ("received", "sent", "http"):
            self.watch(kind, entry)
        if not self.enabled:
            return
        with self._changed:
            if self.path:
                self._append(self.path, json.dumps([kind, entry]).encode() + b"\n")
            else:
                self._keep(kind, entry)
                self._changed.notify_all()

    def entries(self, kind: str) -> list[Any]:
        with self._changed:
            if self.path:
                self._read(self.path)
            return list(self._entries.get(kind, ()))

    def first_time(self, mark: str) -> bool:
        """True once for each mark, even across the processes that share the file."""
        with self._changed:
            if mark in self._marks or mark in self.entries("mark"):
                return False
            self._marks.add(mark)
            self.add("mark", mark)
            return True

    def wait(self, kind: str, wanted: Callable[[Any], object], count: int, timeout: float) -> Any | None:
        end = time.monotonic() + timeout
        with self._changed:
            while len(found := [entry for entry in self.entries(kind) if wanted(entry)]) < count:
                left = end - time.monotonic()
                if left <= 0:
                    return None
                self._changed.wait(min(left, 0.005) if self.path else left)  # a file cannot wake us
        return found[count - 1]

    def _keep(self, kind: str, entry: Any) -> None:
        self._entries.setdefault(kind, deque(maxlen=KEPT)).append(entry)

    def _append(self, path: str, line: bytes) -> None:
        try:
            with open(path, "ab", buffering=0) as file:
                _await_turn(file.fileno())
                file.write(line)
        except FileNotFoundError:  # the test is over, and has removed the folder
            self.enabled = False

    def _read(self, path: str) -> None:
        try:
            with open(path, "rb") as file:
                file.seek(self._offset)
                data = file.read()
        except FileNotFoundError:
            return
        data = data[: data.rfind(b"\n") + 1]
        self._offset += len(data)
        for line in data.splitlines():
            try:
                self._keep(*json.loads(line))
            except ValueError:  # its writer was killed
                continue
