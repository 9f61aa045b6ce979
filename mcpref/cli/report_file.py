"""``-o FILE``: what a subcommand would print on stdout goes to a file.

- The report is written to a draft beside the file, which replaces it only when the subcommand has run to its end.
  So a mistake, an error or Ctrl-C leaves an earlier file as it was.
- The draft is made before the work starts, so that a path that cannot be written costs no run.
- A file that the same run reads or records to is never the output.
"""

from __future__ import annotations

import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, redirect_stdout, suppress
from typing import Literal, TextIO

from ..errors import ConfigError, Error
from . import output


def refuse_overwriting(path: str, others: Iterable[str], what: str = "report") -> None:
    """Raise if `path` is one of the `others`, under whatever name. Among those, "-" is stdin."""
    if os.path.exists(path) and not os.path.isfile(path):  # A terminal or a pipe has nothing to lose.
        return
    for other in others:
        is_same = os.path.realpath(other) == os.path.realpath(path)
        with suppress(OSError, ValueError):  # One of the two does not exist.
            is_same |= os.path.samestat(os.stat(0 if other == "-" else other), os.stat(path))
        if is_same:
            raise ConfigError(f"will not write the {what} over {path}, which this command also uses")


@contextmanager
def as_stdout(path: str) -> Iterator[None]:
    """Send the block's results to `path`."""
    if os.path.exists(path) and not os.path.isfile(path):  # A device or a pipe must stay what it is.
        with _open(path, "w", path) as device, redirect_stdout(device), output.without_colour(device):
            yield
        return

    target = os.path.realpath(path)  # A symbolic link stays, and the file behind it is replaced.
    if not os.path.basename(path):
        raise ConfigError(f"-o takes the name of a file, not {path!r}")
    if os.path.exists(target) and not os.access(target, os.W_OK):
        raise ConfigError(f"cannot write {path}: it is read-only")
    draft = os.path.join(os.path.dirname(target), f".mcpref-{os.urandom(6).hex()}")
    file = _open(draft, "x", path)
    try:
        with file, redirect_stdout(file), output.without_colour(file):
            with suppress(FileNotFoundError):
                shutil.copymode(target, draft)
            yield
        os.replace(draft, target)
    except Error:
        # Whatever was reported before the error may have taken long to find out, so it is printed after all.
        with open(draft, encoding="utf-8") as unfinished:
            if text := unfinished.read():
                output.say_content(text)
        raise
    finally:
        with suppress(FileNotFoundError):
            os.unlink(draft)


def _open(path: str, mode: Literal["w", "x"], shown: str) -> TextIO:
    try:
        return open(path, mode, encoding="utf-8", errors="backslashreplace")
    except OSError as error:
        raise ConfigError(f"cannot write {shown}: {error.strerror}") from None
