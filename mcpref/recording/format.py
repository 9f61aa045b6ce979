"""A trace kept in a file, as JSON Lines.

- A run starts with a header line that gives the format's version. Each later line is one record of the trace.
- A record is one unbuffered write, so a process that is killed leaves all but its last line whole.
- Reading skips a damaged line and says so. What is unknown, a field or a kind of record, is kept for later versions.
"""

from __future__ import annotations

import codecs
import errno
import json
import os
import re
import stat
import sys
import threading
import time
import weakref
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, nullcontext, suppress
from typing import Any, BinaryIO

from ..errors import ConfigError
from ..system.deadline import Deadline
from ..trace import log

FORMAT, VERSION = "mcpref-trace", 1
AFTER_GAP = "after_gap"  # A field that only reading adds.
_HEADER = json.dumps({"format": FORMAT, "version": VERSION}).encode() + b"\n"
_CHUNK = 1 << 20  # Bytes read at once. One is enough to tell a wrong file, which is then not read to its end.
_POLL_INTERVAL = 0.2
_encode = json.JSONEncoder(separators=(",", ":"), default=repr, allow_nan=False).encode


class Recorder:
    """Saves a trace for ``mcpref explain``: pass it as ``trace=``. Safe to share between clients and threads.

    The first record replaces an earlier recording at `path`, or follows it if `append` is set. Any other file that is
    not empty is refused with `ConfigError`. A new file is readable by its owner alone.
    """

    def __init__(self, path: str | os.PathLike[str], *, append: bool = False) -> None:
        self._path = os.fspath(path)
        try:
            self._is_used = os.path.isfile(path) and os.path.getsize(path) > 0
            if self._is_used:
                with open(path, "rb") as file:
                    if FORMAT.encode() not in file.readline(200):
                        raise ConfigError(f"will not record over {self._path}, which is not a recording")
            self._fd = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_APPEND | getattr(os, "O_BINARY", 0), 0o600)
        except OSError as error:
            raise ConfigError(f"cannot record to {self._path}: {error.strerror}") from None
        self._close = weakref.finalize(self, os.close, self._fd)
        self._lock = threading.Lock()
        self._append = append
        if not self._is_used:
            self._write(_HEADER)

    def __call__(self, record: Mapping[str, Any]) -> None:
        """Save one record. If the disk fails, that is logged and the recording ends; the traced work goes on."""
        self._write(as_line(record).encode() + b"\n")

    def close(self) -> None:
        """End the recording. Nothing is lost without this: each record is already in the file."""
        with self._lock:
            self._close()

    def __enter__(self) -> Recorder:
        return self

    def __exit__(self, *exc_info: object) -> None:
        self.close()

    def _write(self, data: bytes) -> None:
        try:
            with self._lock:
                if not self._close.alive:
                    return
                if self._is_used:  # left until now, so that a mistyped command does not cost the earlier recording
                    self._is_used = False
                    if not self._append:
                        os.ftruncate(self._fd, 0)
                    data = (b"\n" if self._append else b"") + _HEADER + data  # its last line may have been cut off
                with _turn_to_append(self._fd):
                    while data:
                        data = data[os.write(self._fd, data) :]
        except OSError as error:
            self.close()
            log.warning("the recording %s ends early: %s", self._path, error.strerror)


@contextmanager
def _turn_to_append(descriptor: int) -> Iterator[None]:
    """Several taps may share a file. Windows appends in two steps, so one could write over another's record."""
    if sys.platform != "win32" or not stat.S_ISREG(os.fstat(descriptor).st_mode):
        yield
        return
    import msvcrt

    def set_lock(mode: int) -> bool:
        try:
            os.lseek(descriptor, 2**40, os.SEEK_SET)  # A locked byte cannot be read, so it lies far past the end.
            msvcrt.locking(descriptor, mode, 1)
        except OSError as error:
            return error.errno == errno.EINVAL  # That file has no locks, so there is nothing to wait for.
        return True

    deadline = Deadline(5)  # A writer that is stuck does not get to stop the traffic.
    while not set_lock(msvcrt.LK_NBLCK) and not deadline.expired:
        time.sleep(0.001)
    try:
        yield
    finally:
        set_lock(msvcrt.LK_UNLCK)


def as_line(value: Any) -> str:
    """A value as one line of JSON, all in printable ASCII."""
    try:
        return _encode(value)
    except ValueError:  # A peer sent NaN or Infinity, which JSON can hold only as strings.
        return _encode(json.loads(json.dumps(value, default=repr), parse_constant=str))


def read(path: str) -> list[dict[str, Any]]:
    """The records of a recording, or of a part of one such as `tail` gives, in order. "-" is stdin.

    A record that follows something missing, a damaged line or the start of the file, has AFTER_GAP set.
    """
    parser, records = _Parser(path), []
    with _opened(path) as file:
        while data := file.read(_CHUNK):
            records += parser.feed(data)
    records += parser.feed(b"", is_last=True)
    parser.warn()
    return records


def follow(path: str) -> Iterator[Iterator[list[dict[str, Any]]]]:
    """Each recording that `path` comes to hold, as lists of the records that it gains.

    A file may be missing at first, and may be replaced, so it is followed for ever. A pipe holds one recording.
    """
    while True:
        while path != "-" and not os.path.exists(path):
            time.sleep(_POLL_INTERVAL)
        is_file = path != "-" and os.path.isfile(path)
        yield _parsed(path, _growth(path) if is_file else _arrivals(path))
        if not is_file:
            return


def _parsed(path: str, chunks: Iterator[bytes]) -> Iterator[list[dict[str, Any]]]:
    parser = _Parser(path)
    for data in chunks:
        yield parser.feed(data, is_last=not data)
        parser.warn()


def _arrivals(path: str) -> Iterator[bytes]:
    with _opened(path) as file:
        while data := os.read(file.fileno(), _CHUNK):
            yield data
    yield b""


def _growth(path: str) -> Iterator[bytes]:
    """What is added to a file, until the file is replaced."""
    start, position = b"", 0
    while os.path.exists(path):
        with _opened(path) as file:
            # A recorder empties the file in place, and may fill it again before we look. The first time gives it away.
            now = file.read(200)
            if not now.startswith(start) or os.fstat(file.fileno()).st_size < position:
                return
            file.seek(position)
            data = file.read(_CHUNK if position == 0 else -1)
        start, position = now, position + len(data)
        if data:
            yield data
        else:
            time.sleep(_POLL_INTERVAL)


@contextmanager
def _opened(path: str) -> Iterator[BinaryIO]:
    try:
        with nullcontext(sys.stdin.buffer) if path == "-" else open(path, "rb") as file:
            yield file
    except OSError as error:
        raise ConfigError(f"cannot read {path}: {error.strerror}") from None


class _Parser:
    """Turns bytes into records as they come. A line counts once its newline has come, or the end of the input."""

    def __init__(self, path: str) -> None:
        self._name = "stdin" if path == "-" else path
        self._head = b""
        self._decoder: codecs.IncrementalDecoder | None = None  # It is set once the head shows a recording.
        self._unfinished: list[str] = []
        self._lines = 0
        self._after_gap = False
        self._damaged: list[int] = []

    def feed(self, data: bytes, *, is_last: bool = False) -> list[dict[str, Any]]:
        if self._decoder is None:
            data = self._head = self._head + data
            self._decoder = self._recognize(data, is_last)
            if self._decoder is None:
                return []
        *lines, rest = (self._decoder.decode(data, is_last) + "\n" * is_last).split("\n")
        if lines:
            lines[0], self._unfinished = "".join([*self._unfinished, lines[0]]), []
        self._unfinished.append(rest)
        numbered = {number: line for number, line in enumerate(lines, self._lines + 1) if line.strip()}
        self._lines += len(lines)
        records = []
        for number, value in zip(numbered, _values(list(numbered.values()))):
            if isinstance(value, dict) and value.get("format") == FORMAT:
                if (version := value.get("version")) != VERSION:
                    raise ConfigError(f"{self._name} has format version {version}; this mcpref reads {VERSION}")
            elif _is_record(value):
                records.append({**value, AFTER_GAP: True} if self._after_gap else value)
                self._after_gap = False
            else:
                self._after_gap = True
                self._damaged.append(number)
        return records

    def warn(self) -> None:
        """Say which lines were skipped since the last warning."""
        if self._damaged:
            more = f" and {len(self._damaged) - 1} more" if len(self._damaged) > 1 else ""
            log.warning("%s: skipped line %d%s: cut off or damaged", self._name, self._damaged[0], more)
            self._damaged.clear()

    def _recognize(self, head: bytes, is_last: bool) -> codecs.IncrementalDecoder | None:
        """The decoder for a recording that starts so, or None if it is too early to tell."""
        encoding = "utf-16" if head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) else "utf-8-sig"
        start = head.decode(encoding, "replace").lstrip()
        if not re.match(rf'{{.*"{FORMAT}"', start[:200]):
            if not re.search(r'(?m)^{"time": ?[\d.]+, ?"server":', start):
                # The first line may be the end of a record that `tail` cut, but the second must be whole.
                if is_last or len(head) >= _CHUNK or start.count("\n") > 1:
                    raise ConfigError(f"{self._name} is not a recording; make one with --record")
                return None
            log.warning("%s lacks its first line, so it is read as version %d", self._name, VERSION)
            self._after_gap = True
        return codecs.getincrementaldecoder(encoding)("replace")


def _values(lines: list[str]) -> list[Any]:
    """The JSON value of each line, with None for a damaged one."""
    # Values that are parsed together share the strings of their keys, which saves much of a long recording's memory.
    with suppress(ValueError, RecursionError):
        values: list[Any] = json.loads("[" + ",\n".join(lines) + "]")
        if len(values) == len(lines):
            return values
    return [None] if len(lines) == 1 else [_values([line])[0] for line in lines]


def _is_record(value: Any) -> bool:
    if not isinstance(value, dict) or not isinstance(value.get("kind"), str):
        return False
    return isinstance(value.get("time"), (int, float)) and 0 <= value["time"] < 1e12
