"""Where logins are kept: in memory, or in a file that several processes share.

- The file is only ever replaced whole, so a reader needs no lock.
- Whoever changes a login holds that login's lock from reading it to writing it back. That is what spends a single-use
  refresh token once. Each login has a lock of its own, so a slow authorization server delays no other.
- A file that cannot be understood is never written to.
"""

from __future__ import annotations

import hashlib
import json
import os
import stat
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from ..errors import AuthUnavailable, ConfigError
from ..system.deadline import Deadline

VERSION = 1
SIZE_LIMIT = 16 * 2**20
WRITE_TIMEOUT = 10.0


@dataclass(frozen=True)
class Login:
    """A client and its tokens, at one issuer, for one server. It holds all that a refresh needs."""

    issuer: str
    token_endpoint: str
    registration: str = ""  # how the client came by its ID: pre_registered, metadata_document or dynamic
    client_id: str = ""
    auth_method: str = "none"
    client_secret: str = field(default="", repr=False)  # only one that dynamic registration gave
    redirect_uri: str = ""  # only one that the user chose
    resource: str = field(default="", repr=False)
    scope: str = ""  # as requested, which is what a step-up adds to
    access_token: str = field(default="", repr=False)
    refresh_token: str = field(default="", repr=False)
    expires_at: float | None = None  # seconds since the epoch

    @property
    def usable(self) -> bool:
        return bool(self.access_token) and (self.expires_at is None or time.time() < self.expires_at)


class MemoryStore:
    """Keeps logins for as long as this object lives. Safe to share between threads."""

    def __init__(self) -> None:
        self._logins: dict[str, Login | None] = {}
        self._locks: dict[str, threading.Lock] = {}

    def _get(self, key: str) -> Login | None:
        return self._logins.get(key)

    def _put(self, key: str, login: Login | None) -> None:
        self._logins[key] = login

    def _locked(self, key: str, deadline: Deadline) -> AbstractContextManager[None]:
        return holding(self._locks.setdefault(key, threading.Lock()), deadline)


class FileStore:
    """Keeps logins in a JSON file that only its owner can read. Safe to share between threads and processes.

    The default path is $MCPREF_TOKEN_FILE, else mcpref/tokens.json in the user's configuration folder.
    """

    def __init__(self, path: str | os.PathLike[str] | None = None) -> None:
        self.path = Path(os.path.abspath(os.path.expanduser(path or _default_path())))

    def _get(self, key: str) -> Login | None:
        return self._read().get(key)

    def _put(self, key: str, login: Login | None) -> None:
        with self._locked("", Deadline(WRITE_TIMEOUT)), self._explained("write"):
            logins = {**self._read(), key: login}
            document = {"version": VERSION, "logins": {key: asdict(each) for key, each in logins.items() if each}}
            target = self.path.resolve()  # a link stays a link
            descriptor, draft = tempfile.mkstemp(dir=target.parent, prefix=f".{target.name}.")  # mode 0600
            try:
                with open(descriptor, "w", encoding="utf-8") as file:
                    file.write(json.dumps(document, indent=2) + "\n")
                    file.flush()
                    os.fsync(descriptor)
                os.replace(draft, target)
            finally:
                with suppress(FileNotFoundError):
                    os.unlink(draft)

    @contextmanager
    def _locked(self, key: str, deadline: Deadline) -> Iterator[None]:
        """The system's own file lock: it also holds between threads, and ends with the process that took it."""
        with self._explained("lock"):
            folder = Path(f"{self.path.resolve()}.locks")
            folder.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            folder.mkdir(mode=0o700, exist_ok=True)
            name = hashlib.sha256(ascii(key).encode()).hexdigest()[:16]
            descriptor = os.open(folder / name, os.O_RDWR | os.O_CREAT, 0o600)
        try:
            with self._explained("lock"):
                while not _set_lock(descriptor, held=True):
                    if deadline.expired:
                        raise AuthUnavailable(f"another thread or process still holds the token store {self.path}")
                    time.sleep(0.01)
            yield
        finally:
            with suppress(OSError):
                _set_lock(descriptor, held=False)  # closing is not enough: a child forked meanwhile has a copy
            os.close(descriptor)

    def _read(self) -> dict[str, Login]:
        with self._explained("read"):
            try:
                found = self.path.stat()
                if not stat.S_ISREG(found.st_mode):  # a pipe would block, and a device would be replaced
                    raise OSError(0, "it is not a regular file")
                if found.st_size > SIZE_LIMIT:
                    raise self._damaged(f"it is larger than {SIZE_LIMIT} bytes")
                data = self.path.read_bytes()
            except FileNotFoundError:
                return {}
        if not data.strip():
            return {}  # made by `touch` or `mktemp`: there is nothing to lose
        try:
            document = json.loads(data)
        except (ValueError, RecursionError):
            raise self._damaged("it is not JSON") from None
        version = document.get("version") if isinstance(document, dict) else None
        if type(version) is not int:
            raise self._damaged("it has no version")
        if version != VERSION:
            raise ConfigError(
                f"the token store {self.path} has version {version}, and this mcpref reads version {VERSION}; "
                "upgrade, or set MCPREF_TOKEN_FILE to another file"
            )
        try:
            return {key: _login(fields) for key, fields in document["logins"].items()}
        except (AttributeError, KeyError, TypeError):
            raise self._damaged("a login in it is malformed") from None

    def _damaged(self, how: str) -> ConfigError:
        return ConfigError(
            f"the token store {self.path} is damaged ({how}) and was left as it is; "
            "repair it, or delete it and log in again"
        )

    @contextmanager
    def _explained(self, verb: str) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise ConfigError(
                f"cannot {verb} the token store {self.path}: {error.strerror}; MCPREF_TOKEN_FILE can name another file"
            ) from error


@contextmanager
def holding(lock: threading.Lock, deadline: Deadline) -> Iterator[None]:
    while not lock.acquire(timeout=0.05):
        if deadline.expired:
            raise AuthUnavailable("another thread is still renewing this login")
    try:
        yield
    finally:
        lock.release()


def _login(fields: dict[str, Any]) -> Login:
    for name, value in fields.items():
        if not isinstance(value, (int, float, type(None)) if name == "expires_at" else str):
            raise TypeError(name)
    login = Login(**fields)
    if not is_token(login.access_token or "none"):
        raise TypeError("access_token")
    return login


def is_token(value: object) -> bool:
    """Whether this can stand in a header as it is."""
    return isinstance(value, str) and bool(value) and value.isascii() and value.isprintable()


def _default_path() -> str:
    folder = os.environ.get("APPDATA" if sys.platform == "win32" else "XDG_CONFIG_HOME") or "~/.config"
    return os.environ.get("MCPREF_TOKEN_FILE") or os.path.join(folder, "mcpref", "tokens.json")


def _set_lock(descriptor: int, *, held: bool) -> bool:
    """Never waits. False if someone else has the lock."""
    try:
        if sys.platform == "win32":
            import msvcrt

            msvcrt.locking(descriptor, msvcrt.LK_NBLCK if held else msvcrt.LK_UNLCK, 1)
        else:
            import fcntl

            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB if held else fcntl.LOCK_UN)
    except (BlockingIOError, PermissionError):
        return False
    return True
