"""Everything that the command line prints.

- Any text may have come from a server, so all of it is made harmless first. Colour is applied afterwards, by `Paint`.
- `say*` and `table` write results to stdout. `note`, `warn`, `complain` and `status` write to stderr.
- A character that the terminal's encoding lacks is escaped. It is never an error.
"""

from __future__ import annotations

import errno
import io
import json
import logging
import os
import re
import sys
import textwrap
import threading
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from typing import Any, NamedTuple, TextIO, Union

from ..errors import NoThread
from ..masking import printable
from ..system.threads import start_thread
from ..trace import Printer, log, takes_colour
from ..trace import columns as columns
from ..trace import is_screen as is_screen

EOF_KEY = "Ctrl-Z Enter" if sys.platform == "win32" else "Ctrl-D"
_WIDEST_COLUMN = 200  # A longer cell sticks out. Otherwise one huge name would be paid for on every row.
_STYLES = {"bold": 1, "dim": 2, "red": 31, "green": 32, "yellow": 33, "blue": 34, "magenta": 35, "cyan": 36}
_lock = threading.RLock()  # Events and traces are printed from other threads.
_status_shown = False
_around: Callable[[str], str] | None = None  # See `while_typing`.
_colourless: set[TextIO] = set()


class Paint(NamedTuple):
    """Text in a style such as "bold red". The style shows only where the stream takes colour."""

    text: str
    style: str


Piece = Union[str, Paint]


def say(*pieces: Piece) -> None:
    """Print one line of results."""
    _write(sys.stdout, _render(pieces, sys.stdout) + "\n")


def note(*pieces: Piece, end: str = "\n") -> None:
    """Print one line that is not a result."""
    try:
        _write(sys.stderr, _render(pieces, sys.stderr) + end)
    except OSError:  # A broken stderr must not lose the result, nor end one of the client's threads.
        abandon(sys.stderr)


def complain(message: str) -> None:
    """Print a failure. Its later lines are indented, so that a server's text cannot pass for another message."""
    note(Paint("mcpref: ", "bold red"), message.rstrip().replace("\n", "\n  "))


def warn(message: str) -> None:
    """Print something that is amiss, but does not stop the work."""
    note(Paint("warning: ", "yellow"), message.rstrip().replace("\n", "\n  "))


def say_json(value: Any, *, indent: int | None = 2) -> None:
    _write(sys.stdout, json_text(value, indent=indent) + "\n")


def json_text(value: Any, *, indent: int | None) -> str:
    """JSON that loses nothing, and is harmless on a terminal."""
    try:
        text = json.dumps(value, indent=indent, ensure_ascii=not is_utf8(sys.stdout), allow_nan=False)
    except ValueError:  # A server sent NaN or Infinity, which JSON can hold only as strings.
        return json_text(json.loads(json.dumps(value), parse_constant=str), indent=indent)
    return re.sub(r"[^\n -~]+", lambda run: run[0] if run[0].isprintable() else json.dumps(run[0])[1:-1], text)


def say_content(content: str, *, end: str = "\n") -> None:
    """Print a document: exactly and in UTF-8 to a file or a pipe, adding `end` if it lacks it; safely to a terminal."""
    if sys.stdout.isatty():
        return say(printable(content).removesuffix("\n"))
    data = memoryview((content if content.endswith(end) else content + end).encode("utf-8", "backslashreplace"))
    while data:  # A write that fails halfway only returns a short count. It is the next one that raises.
        data = data[sys.stdout.buffer.write(data) :]
    sys.stdout.buffer.flush()


def say_wrapped(text: str, *, indent: str = "") -> None:
    """Print a paragraph, which on a terminal is broken between words."""
    for line in wrap(text, min(columns(sys.stdout), 120) - len(indent)) if text and sys.stdout.isatty() else [text]:
        say(indent, line)


def table(rows: Iterable[Sequence[Piece]], *, header: Sequence[str] = (), indent: str = "", clip: bool = False) -> None:
    """Print aligned columns, a line for each row. On a terminal the last column wraps, or with `clip` is cut."""
    lines = [[Paint(title, "dim") for title in header]] if header else []
    lines += [[Paint(one_line(text), style) for text, style in map(_painted, row)] for row in rows]
    widths: dict[int, int] = {}
    for line in lines:
        for column, cell in enumerate(line[:-1]):
            widths[column] = max(widths.get(column, 0), min(width(cell.text), _WIDEST_COLUMN))
    for line in lines:
        while len(line) > 1 and not line[-1].text:
            line.pop()
        pieces: list[Piece] = [indent]
        room = columns(sys.stdout) - len(indent)
        for column, cell in enumerate(line[:-1]):
            pieces += [cell, " " * (max(widths[column] - width(cell.text), 0) + 2)]
            room -= widths[column] + 2
        text, style = line[-1]
        if sys.stdout.isatty() and clip:
            text = shorten(text, max(room, 24))
        elif sys.stdout.isatty() and room >= 24:
            text = ("\n" + " " * (columns(sys.stdout) - room)).join(wrap(text, room))
        say(*pieces, Paint(text, style))


def status(text: str = "") -> None:
    """Show a line that the next output replaces, such as progress; no text removes it. Only on a terminal."""
    global _status_shown
    if is_screen(sys.stderr) and not _around:
        with _lock:
            _write(sys.stderr, shorten(one_line(text), columns(sys.stderr) - 1))
            _status_shown = bool(text)


@contextmanager
def if_slow(text: str) -> Iterator[None]:
    """Show `text` as the status if the block takes more than a second."""
    done = threading.Event()

    def show_later() -> None:
        if not done.wait(1):
            status(text)

    timer = None
    with suppress(NoThread):  # The work can go on without its status line.
        timer = start_thread("status", show_later)
    try:
        yield
    finally:
        done.set()
        if timer:
            timer.join()
        status()


@contextmanager
def without_colour(stream: TextIO) -> Iterator[None]:
    """Write no colour to this stream, whatever FORCE_COLOR says."""
    _colourless.add(stream)
    try:
        yield
    finally:
        _colourless.discard(stream)


def wrap(text: str, room: int) -> list[str]:
    """Lines that are broken only between words, so that a URL or a name can be copied."""
    return textwrap.wrap(text, max(room, 20), break_long_words=False, break_on_hyphens=False)


def one_line(text: str) -> str:
    return printable(" ".join(text.split()))


def width(text: str) -> int:
    """How many cells of a terminal the text takes."""
    return len(text) if text.isascii() else sum(map(_cells, text))


def _cells(character: str) -> int:
    if unicodedata.combining(character):
        return 0
    return 2 if unicodedata.east_asian_width(character) in "WF" else 1


def shorten(text: str, room: int) -> str:
    if width(text) <= room:
        return text
    text = text[:room]
    while text and width(text) > room - 3:
        text = text[:-1]
    return text + "..."


def is_utf8(stream: TextIO) -> bool:
    return (stream.encoding or "").lower().replace("-", "") == "utf8"


def prepare_streams() -> None:
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        stream = getattr(sys, name)
        if stream is None:  # The program was started with this stream closed.
            setattr(sys, name, open(os.devnull, mode))  # noqa: SIM115
        elif mode == "w" and isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")


def is_broken_pipe(error: BaseException) -> bool:
    """Whether a write failed because its reader has gone. Windows calls that an invalid argument."""
    is_invalid_write = isinstance(error, OSError) and error.errno == errno.EINVAL and error.filename is None
    return isinstance(error, BrokenPipeError) or (sys.platform == "win32" and is_invalid_write)


def abandon(stream: TextIO) -> None:
    """Silence a stream if it is broken. Python flushes it once more as it exits, and would fail again."""
    try:
        stream.flush()
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


def trace_printer() -> Callable[[dict[str, Any]], None]:
    """The core's printer, kept from writing into the status line."""
    printer = Printer(sys.stderr)

    def show(record: dict[str, Any]) -> None:
        with _lock:
            _write(sys.stderr, printer.render(record))

    return show


class _Warnings(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        warn(record.getMessage())


@contextmanager
def showing_warnings() -> Iterator[None]:
    """Print what the libraries log as warnings, without tracebacks."""
    handler = _Warnings(logging.WARNING)
    if not any(isinstance(each, _Warnings) for each in log.handlers):  # The shell has one already for its lines.
        log.addHandler(handler)
    try:
        yield
    finally:
        status()
        log.removeHandler(handler)


@contextmanager
def while_typing(around: Callable[[str], str]) -> Iterator[None]:
    """A line is being typed. What is printed meanwhile passes through `around`, which adds what keeps that line."""
    global _around
    try:
        with _lock:
            _around = around
        yield
    finally:
        with _lock:
            _around = None


@contextmanager
def prompting(prompt: str) -> Iterator[None]:
    """Show a prompt, and show it again below whatever is printed while the block waits for the answer."""
    with ExitStack() as typing:
        with _lock:
            note(prompt, end="")
            typing.enter_context(while_typing(lambda text: f"\n{text}{printable(prompt)}"))
        yield


def _painted(piece: Piece) -> Paint:
    return piece if isinstance(piece, Paint) else Paint(piece, "")


def _render(pieces: Iterable[Piece], stream: TextIO) -> str:
    colour = takes_colour(stream) and stream not in _colourless
    rendered = ""
    for text, style in map(_painted, pieces):
        text = printable(text)
        codes = ";".join(str(_STYLES[name]) for name in style.split())
        rendered += f"\x1b[{codes}m{text}\x1b[0m" if colour and codes and text else text
    return rendered


def _write(stream: TextIO, text: str) -> None:
    global _status_shown
    with _lock:
        if _status_shown:
            _status_shown = False
            sys.stderr.write("\r\x1b[K")
            sys.stderr.flush()
        stream.write(_around(text) if _around and text and stream.isatty() else text)
        stream.flush()
