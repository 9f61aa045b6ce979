"""What a client tells about its wire: trace records for those who ask, and warnings for everyone.

A record is a dict that JSON can hold, with secrets already masked. Callers test `tracer.on` before they build one,
so a trace costs nothing when it is off.
"""

from __future__ import annotations

import copy
import itertools
import json
import logging
import os
import sys
import time
from collections.abc import Mapping
from typing import IO, Any, Callable, Union

from . import layout
from .errors import ConfigError
from .masking import Secrets, mask_headers, mask_url, printable

Record = dict[str, Any]
TraceOption = Union[bool, IO[str], Callable[[Record], object], None]

log = logging.getLogger("mcpref")

# These hold mcpref's own words. A secret that happened to equal one must not hide it.
_NEVER_MASKED = ("direction", "by", "problem")
_RUN = os.urandom(3).hex()
_numbers = itertools.count(1)


def new_label() -> str:
    """A name for a connection or an exchange. Other processes may add to the same recording, and get other names."""
    return f"{_RUN}{os.getpid():x}-{next(_numbers)}"


class Tracer:
    """Speaks for one server: builds its records, and knows its secrets."""

    def __init__(self, server: str, trace: TraceOption = None, secrets: Secrets | None = None) -> None:
        self.server = server
        self.secrets = secrets or Secrets()
        self._sink = _sink(trace)
        self.on = self._sink is not None
        self.labels: Mapping[str, str | bool] = {}  # Added to each record, as they are.
        self._warned: set[str] = set()

    def labelled(self, **labels: str | bool) -> Tracer:
        """A tracer like this one, whose records also say which `connection` or `exchange` they belong to."""
        if not self.on:
            return self
        tracer = copy.copy(self)
        tracer.labels = {**self.labels, **labels}
        return tracer

    def record(self, kind: str, **fields: Any) -> None:
        if self._sink is not None:
            try:
                masked = {
                    name: value if name in _NEVER_MASKED else self.secrets.mask(value) for name, value in fields.items()
                }
                self._sink({"time": time.time(), "server": self.server, "kind": kind, **self.labels, **masked})
            except Exception as error:  # A broken trace must not break the connection that it watches.
                if self._first("trace"):
                    log.warning("mcp[%s]: the trace failed: %r", self.server, error)

    def http(self, direction: str, method: str, url: str, headers: Mapping[str, str], **fields: Any) -> None:
        self.record(
            "http", direction=direction, method=method, url=mask_url(url), headers=mask_headers(headers), **fields
        )

    def note(self, text: str) -> None:
        """Record a decision of the client's own."""
        self.record("note", text=text)

    def warn(self, what: str, detail: str | bytes = "") -> None:
        """Say that something went wrong which does not fail a call. Each `what` is logged once."""
        self._warn(what, detail, advice="")

    def forgive(self, what: str, detail: str | bytes = "") -> None:
        """Like `warn`, for a rule that the server has broken."""
        self._warn(what, detail, advice=" (run `mcpref check` on this server for its faults)")

    def _warn(self, what: str, detail: str | bytes, advice: str) -> None:
        is_first = self._first(what)
        if is_first or self.on:
            text = self.secrets.excerpt(what) + (f": {self.secrets.excerpt(detail)}" if detail else "")
            self.note(text)
            if is_first:
                log.warning("mcp[%s]: %s%s", self.server, text, advice)

    def _first(self, what: str) -> bool:
        if what in self._warned or len(self._warned) > 1000:
            return False
        self._warned.add(what)
        return True


def _sink(trace: TraceOption) -> Callable[[Record], object] | None:
    if trace is None or isinstance(trace, bool):
        return Printer(sys.stderr) if trace else None
    if callable(trace):
        return trace
    if hasattr(trace, "write"):
        return Printer(trace)
    raise ConfigError(f"trace must be True, a text stream or a callable, not {type(trace).__name__}")


def takes_colour(stream: IO[str]) -> bool:
    """A terminal does, and with FORCE_COLOR so does a redirected stdout or stderr. NO_COLOR wins over both."""
    if os.environ.get("NO_COLOR"):
        return False
    # Node's programs are told FORCE_COLOR=0 to turn colour off, so that value must not turn it on.
    if os.environ.get("FORCE_COLOR", "") not in ("", "0") and stream in (sys.stdout, sys.stderr):
        return True
    return is_screen(stream)


def is_screen(stream: IO[str]) -> bool:
    """Whether the stream is a terminal that understands escape sequences. A Windows console does once it is told to."""
    if not _is_terminal(stream) or os.environ.get("TERM") == "dumb":
        return False
    if sys.platform == "win32":
        import ctypes
        import msvcrt

        try:
            console = ctypes.c_void_p(msvcrt.get_osfhandle(stream.fileno()))
        except (AttributeError, OSError, ValueError):
            return True  # It is no console but an object that says it is a terminal, as in an editor.
        kernel32, mode, virtual_terminal_processing = ctypes.WinDLL("kernel32"), ctypes.c_uint32(), 0x4
        kernel32.GetConsoleMode(console, ctypes.byref(mode))
        return bool(kernel32.SetConsoleMode(console, mode.value | virtual_terminal_processing))
    return True


def columns(stream: IO[str]) -> int:
    try:
        return os.get_terminal_size(stream.fileno()).columns or 80
    except (AttributeError, OSError, ValueError):
        return 80


def _is_terminal(stream: IO[str]) -> bool:
    return hasattr(stream, "isatty") and stream.isatty()


class Printer:
    """Writes records for a person to read. A terminal gets wrapped JSON, and a pipe one line for each message."""

    _ARROWS = {"send": "->", "receive": "<-", "stderr": " !", "note": " *", "end": " *"}
    _COLOURS = {
        **{"send": "36", "receive": "32", "stderr": "35", "note": "33", "end": "33", "unparsed": "31"},
        **dict.fromkeys(("http", "sse", "body"), "2"),
    }
    _LEAST_ROOM = 50  # Columns. Where a long name leaves fewer, the JSON starts on the next line.

    def __init__(self, stream: IO[str]) -> None:
        self._stream = stream
        self._colour = takes_colour(stream)
        self._start: float | None = None

    def __call__(self, record: Record) -> None:
        self._stream.write(self.render(record))
        self._stream.flush()

    def render(self, record: Record) -> str:
        """The record's lines, each with its newline."""
        self._start = self._start or record["time"]
        kind, direction = record["kind"], record.get("direction", "receive")
        arrow = self._ARROWS.get(kind) or self._ARROWS[direction]
        head = f"{max(0, record['time'] - self._start):7.3f} {record['server']} {arrow} "
        lines, margin = describe(record).split("\n"), len(head)
        if _is_terminal(self._stream):
            width = columns(self._stream)
            is_too_wide = margin + max(map(len, lines)) > width
            if is_too_wide and width - margin < self._LEAST_ROOM:
                head, margin = head.rstrip() + "\n" + " " * 8, 8
            if is_too_wide and kind in ("message", "body"):
                lines = describe(record, width - margin).split("\n")
        text = printable(head + ("\n" + " " * margin).join(lines))
        if self._colour:
            text = f"\x1b[{self._COLOURS.get(kind) or self._COLOURS[direction]}m{text}\x1b[0m"
        return text + "\n"


def describe(record: Record, room: int | None = None) -> str:
    """What a record says, without its time and direction. Not yet `printable`. JSON is wrapped to `room` columns."""
    if record["kind"] == "message":
        return _json(record["message"], room)
    if record["kind"] == "http":
        first = f"HTTP {record['status']}" if "status" in record else f"{record['method']} {record['url']}"
        return "\n  ".join([first, *(f"{name}: {shorten(value)}" for name, value in record["headers"].items())])
    if record["kind"] == "sse":
        fields = (f"{key}: {shorten(record[key])}" for key in ("event", "id", "retry", "data") if key in record)
        return "SSE " + ", ".join(fields)
    if record["kind"] == "body":
        return _json(record["data"], room, head="body: ")
    if record["kind"] == "unparsed":
        return _json(record["data"], None, head=f"{record['problem']}: ")  # The quotes show where it begins and ends.
    return str(shorten(record["text"], 2000))


def _json(value: Any, room: int | None, head: str = "") -> str:
    if room is None:
        return head + json.dumps(shorten(value), ensure_ascii=False)
    return "\n".join(layout.lines(shorten(value), room, head))


def shorten(value: Any, size: int = 200) -> Any:
    """A copy of a JSON value with its long strings and lists cut."""
    if isinstance(value, str) and len(value) > size:
        return f"{value[: size // 2]}... ({len(value)} characters)"
    if isinstance(value, dict):
        return {key: shorten(item, size) for key, item in value.items()}
    if isinstance(value, list):
        return [shorten(item, size) for item in value[:50]] + [f"... ({len(value)} items)"] * (len(value) > 50)
    return value
