"""Reading the shell's lines on a terminal, with editing, history and completion where Python has `readline`.

- A line can hold a secret, so the history stays in memory unless the user names a file. A line that starts with a
  space is not remembered at all.
- What other threads print while a line is being typed goes above it. readline is not safe to call from those
  threads, so the line is drawn again here, exactly as readline believes it to be.
"""

from __future__ import annotations

import os
import re
import sys
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from functools import partial
from typing import Any, TextIO

from ..errors import ConfigError
from . import output
from .signals import raise_shortly

_HISTORY_LINES = 1000  # That are read from the file.
_CLEAR_ROW = "\r\x1b[K"


class LineEditor:
    def __init__(self, history_file: str | None) -> None:
        self._cleanup = ExitStack()
        self._readline: Any = None
        self._history: TextIO | None = None
        self._prompt = ""
        self._is_editing = False  # Until readline has begun, its buffer still holds the line before.
        self._matches: list[str] = []
        if sys.platform != "win32" and output.is_screen(sys.stdout):  # readline draws on stdout. Windows has none.
            with suppress(ImportError):
                import readline

                self._readline = readline
                readline.set_auto_history(False)
                # readline swallows whatever a hook raises. A hook with Python code in it could run the handler of a
                # signal, and SIGTERM would then be lost.
                readline.set_startup_hook(partial(setattr, self, "_is_editing", True))
        if history_file is not None:
            self._load_history(history_file)

    def __enter__(self) -> LineEditor:
        return self

    def __exit__(self, *exc_info: object) -> None:
        self._cleanup.close()

    def read(self, prompt: str) -> str:
        """One line. Ctrl-D is an EOFError."""
        try:
            line = self._edit(prompt) if self._readline else self._read_plainly(prompt)
        except EOFError:
            output.note()
            raise
        if line.strip() and not line.startswith(" "):
            self._remember(line)
            if self._history:
                self._history.write(line + "\n")
        return line

    def complete_with(self, completions: Callable[[str], Sequence[str]]) -> None:
        """`completions` is given the line up to the word at the cursor, and returns all that this word may become."""
        readline = self._readline
        if not readline:
            return

        def find_matches(ending: str) -> list[str]:
            line = readline.get_line_buffer()[: readline.get_endidx()]
            word = re.split(r"(?<!\\) ", line)[-1]
            # readline replaces only the `ending`, which follows the last "=" or space, even an escaped one.
            kept = len(word) - len(ending)
            found = [each for each in completions(line.removesuffix(word)) if each.startswith(word)]
            return sorted({_up_to_value(each, kept) for each in found})

        def complete(ending: str, number: int) -> str | None:
            """readline asks for the matches one by one, and takes an exception to mean that there are none."""
            try:
                if number == 0:
                    self._matches = find_matches(ending)
                return self._matches[number] if number < len(self._matches) else None
            except SystemExit as stop:  # SIGTERM came while the server was being asked.
                raise_shortly(stop)
                return None

        readline.set_completer_delims(" =")
        readline.set_completer(complete)
        readline.parse_and_bind("bind ^I rl_complete" if "libedit" in (readline.__doc__ or "") else "tab: complete")

    def _read_plainly(self, prompt: str) -> str:
        with output.prompting(prompt):
            line = sys.stdin.readline()
        if not line:
            raise EOFError
        return line.removesuffix("\n")

    def _edit(self, prompt: str) -> str:
        self._prompt, self._is_editing = prompt, False
        with output.while_typing(self._above_the_line):
            # Another thread may have drawn the prompt already, so the row is cleared first. The marks around that
            # tell readline that it takes no room.
            return input(f"\x01{_CLEAR_ROW}\x02{prompt}")

    def _above_the_line(self, text: str) -> str:
        """What to write so that `text` appears in place of the line, and the line below it with its cursor."""
        line = self._readline.get_line_buffer() if self._is_editing else ""
        columns = output.columns(sys.stdout)
        cursor_row, cursor_column = divmod(output.width(self._prompt + self._before_cursor(line)), columns)
        last_row, last_column = divmod(output.width(self._prompt + line), columns)
        erase = "\r" + _move(cursor_row, "A") + "\x1b[J"
        leave_full_row = "" if last_column else " "  # A terminal starts the next row only for a character.
        place_cursor = "\r" + _move(last_row - cursor_row, "A") + _move(cursor_column, "C")
        return erase + text + self._prompt + line + leave_full_row + place_cursor

    def _before_cursor(self, line: str) -> str:
        """Python does not tell where the cursor is, but the C library's `rl_point` does, in bytes."""
        with suppress(ImportError, OSError, ValueError):
            import ctypes

            point = ctypes.c_int.in_dll(ctypes.CDLL(getattr(self._readline, "__file__", None)), "rl_point").value
            return os.fsdecode(os.fsencode(line)[:point])
        return line

    def _load_history(self, path: str) -> None:
        def private(path: str, flags: int) -> int:
            return os.open(path, flags, 0o600)

        try:
            file = open(path, "a+", buffering=1, encoding="utf-8", errors="replace", opener=private)  # noqa: SIM115
            self._history = self._cleanup.enter_context(file)
            file.seek(0)
            for line in deque(file, _HISTORY_LINES):
                self._remember(line.removesuffix("\n"))
        except OSError as error:
            raise ConfigError(f"cannot keep the history in {path}: {error.strerror or error}") from None

    def _remember(self, line: str) -> None:
        readline = self._readline
        if readline and line != readline.get_history_item(readline.get_current_history_length()):
            readline.add_history(line)


def _up_to_value(match: str, kept: int) -> str:
    """What replaces the word's ending. The choices of ``key=`` are left until that much has been typed."""
    key, equals, _ = match.partition("=")
    return match[kept:] if kept > len(key) else (key + equals)[kept:]


def _move(cells: int, direction: str) -> str:
    return f"\x1b[{cells}{direction}" if cells else ""
