"""A trace kept in a file, as JSON Lines.

- A run starts with a header line that gives the format's version. Each later line is one record of the trace.
- A record is one unbuffered write, so a process that is killed leaves all but its last line whole.
- Reading skips a damaged line and says so. What is unknown, a field or a kind of record, is kept for later versions.
"""

from __future__ import annotations

import codecs
import json
import os
import re
import sys
import threading
import weakref
from collections.abc import Mapping
from contextlib import nullcontext
from typing import Any

from ..errors import ConfigError
from ..trace import log

FORMAT, VERSION = "mcpref-trace", 1
AFTER_GAP = "after_gap"  # A field that only `read` adds.
_HEADER = json.dumps({"format": FORMAT, "version": VERSION}).encode() + b"\n"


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
        try:
            line = json.dumps(record, separators=(",", ":"), default=repr, allow_nan=False)
        except ValueError:  # a peer sent NaN or Infinity, which JSON can hold only as strings
            line = json.dumps(json.loads(json.dumps(record, default=repr), parse_constant=str), separators=(",", ":"))
        self._write(line.encode() + b"\n")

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
                while data:
                    data = data[os.write(self._fd, data) :]
        except OSError as error:
            self.close()
            log.warning("the recording %s ends early: %s", self._path, error.strerror)


def read(path: str) -> list[dict[str, Any]]:
    """The records of a recording, or of a part of one such as `tail` gives, in order. "-" is stdin.

    A record that follows something missing, a damaged line or the start of the file, has AFTER_GAP set.
    """
    after_gap = False
    try:
        with nullcontext(sys.stdin.buffer) if path == "-" else open(path, "rb") as file:
            path = "stdin" if path == "-" else path
            head = file.read(1 << 20)  # enough to tell, so that a wrong file is not read to its end
            encoding = "utf-16" if head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) else "utf-8-sig"
            start = head.decode(encoding, "replace").lstrip()
            if not re.match(rf'{{.*"{FORMAT}"', start[:200]):
                if not re.search(r'(?m)^{"time": ?[\d.]+, ?"server":', start):
                    raise ConfigError(f"{path} is not a recording; make one with --record")
                log.warning("%s lacks its first line, so it is read as version %d", path, VERSION)
                after_gap = True
            lines = (head + file.read()).decode(encoding, "replace").split("\n")
    except OSError as error:
        raise ConfigError(f"cannot read {path}: {error.strerror}") from None

    records, damaged = [], []
    for number, line in enumerate(lines, 1):
        if not line.strip():
            continue
        try:
            record = json.loads(line)
        except (ValueError, RecursionError):
            record = None
        if isinstance(record, dict) and record.get("format") == FORMAT:
            if record.get("version") != VERSION:
                raise ConfigError(f"{path} has format version {record.get('version')}; this mcpref reads {VERSION}")
        elif _is_record(record):
            records.append({**record, AFTER_GAP: True} if after_gap else record)
            after_gap = False
        else:
            after_gap = True
            damaged.append(number)
    if damaged:
        more = f" and {len(damaged) - 1} more" if len(damaged) > 1 else ""
        log.warning("%s: skipped line %d%s: cut off or damaged", path, damaged[0], more)
    return records


def _is_record(value: Any) -> bool:
    if not isinstance(value, dict) or not isinstance(value.get("kind"), str):
        return False
    return isinstance(value.get("time"), (int, float)) and 0 <= value["time"] < 1e12
