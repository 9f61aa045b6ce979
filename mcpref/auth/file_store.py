"""Logins in a file that several processes share.

- The file is only ever replaced whole, so a reader needs no lock.
- Each login has a lock of its own, so a slow authorization server delays no other.
- A file that cannot be understood is never written to.
"""

from __future__ import annotations

import hashlib
import os
import stat
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TypeVar

from ..errors import AuthUnavailable, ConfigError
from ..system.deadline import Deadline
from .login import Login, damage_error, from_text, to_text

SIZE_LIMIT = 16 * 2**20
WRITE_TIMEOUT = 10.0
IN_USE_TIMEOUT = 3.0

T = TypeVar("T")


class FileStore:
    """Keeps logins in a JSON file that only its owner can read. Safe to share between threads and processes.

    The default path is $MCPREF_TOKEN_FILE, else mcpref/tokens.json in the user's configuration folder.
    """

    def __init__(self, path: str | os.PathLike[str] | None = None) -> None:
        self.path = Path(os.path.abspath(os.path.expanduser(path or _default_path())))


class FileLogins:
    """The logins in a FileStore. It has the methods of `store.LoginsAsText`."""

    def __init__(self, path: Path) -> None:
        self.path = path

    def get(self, key: str) -> Login | None:
        return self._read().get(key)

    def put(self, key: str, login: Login | None) -> None:
        # All logins share the file, so rewriting it takes one more lock, whose key is that of no login.
        with self.locked("", Deadline(WRITE_TIMEOUT)), self._reporting_errors("write"):
            logins = {**self._read(), key: login}
            text = to_text({key: each for key, each in logins.items() if each})
            target = self.path.resolve()  # If the path is a symbolic link, it stays one.
            # mkstemp gives the mode 0600, so nobody else can read the tokens at any moment.
            descriptor, draft = tempfile.mkstemp(dir=target.parent, prefix=f".{target.name}.")
            try:
                with open(descriptor, "w", encoding="utf-8") as file:
                    file.write(text)
                    file.flush()
                    os.fsync(descriptor)
                _once_free(lambda: os.replace(draft, target))
            finally:
                with suppress(FileNotFoundError):
                    os.unlink(draft)

    @contextmanager
    def locked(self, key: str, deadline: Deadline) -> Iterator[None]:
        """The system's own file lock: it also holds between threads, and ends with the process that took it."""
        with self._reporting_errors("lock"):
            folder = Path(f"{self.path.resolve()}.locks")
            folder.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            folder.mkdir(mode=0o700, exist_ok=True)
            name = hashlib.sha256(ascii(key).encode()).hexdigest()[:16]
            descriptor = os.open(folder / name, os.O_RDWR | os.O_CREAT, 0o600)
        try:
            with self._reporting_errors("lock"):
                while not _set_lock(descriptor, held=True):
                    if deadline.expired:
                        raise AuthUnavailable(f"another thread or process still holds the token store {self.path}")
                    time.sleep(0.01)
            yield
        finally:
            with suppress(OSError):
                _set_lock(descriptor, held=False)  # Closing is not enough: a child forked meanwhile has a copy.
            os.close(descriptor)

    def _read(self) -> dict[str, Login]:
        with self._reporting_errors("read"):
            try:
                found = _once_free(self.path.stat)
                if not stat.S_ISREG(found.st_mode):  # A pipe would block, and a device would be replaced.
                    raise OSError(0, "it is not a regular file")
                if found.st_size > SIZE_LIMIT:
                    raise damage_error(str(self.path), f"it is larger than {SIZE_LIMIT} bytes")
                data = _once_free(self.path.read_bytes)
            except FileNotFoundError:
                return {}
        if not data.strip():
            return {}  # The file was made by `touch` or `mktemp`, so there is nothing to lose.
        return from_text(data, str(self.path))

    @contextmanager
    def _reporting_errors(self, verb: str) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise ConfigError(
                f"cannot {verb} the token store {self.path}: {error.strerror}; MCPREF_TOKEN_FILE can name another file"
            ) from error


def _default_path() -> str:
    folder = os.environ.get("APPDATA" if sys.platform == "win32" else "XDG_CONFIG_HOME") or "~/.config"
    return os.environ.get("MCPREF_TOKEN_FILE") or os.path.join(folder, "mcpref", "tokens.json")


def _once_free(action: Callable[[], T]) -> T:
    """Windows refuses to replace a file while anyone reads it, and to open one while it is being replaced."""
    deadline = Deadline(IN_USE_TIMEOUT)
    while True:
        try:
            return action()
        except PermissionError:
            if sys.platform != "win32" or deadline.expired:
                raise
        time.sleep(0.01)


def _set_lock(descriptor: int, *, held: bool) -> bool:
    """Take or release a file's lock without waiting. Returns False if someone else has it."""
    try:
        if sys.platform == "win32":
            import msvcrt

            msvcrt.locking(descriptor, msvcrt.LK_NBLCK if held else msvcrt.LK_UNLCK, 1)
        else:
            import fcntl

            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB if held else fcntl.LOCK_UN)
    except OSError as error:
        # Windows reports a lock that is taken as a PermissionError, but Wine sets no error number at all.
        if sys.platform == "win32" or isinstance(error, (BlockingIOError, PermissionError)):
            return False
        raise
    return True
