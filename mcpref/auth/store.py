"""Where logins are kept: in memory, or in a file that several processes share.

- The file is only ever replaced whole, so a reader needs no lock.
- Whoever changes a login holds that login's lock from reading it to writing it back. That is what spends a single-use
  refresh token once. Each login has a lock of its own, so a slow authorization server delays no other.
- A file that cannot be understood is never written to.

Users hold a `FileStore` or a `MemoryStore`, which only says where. `logins_in` gives the object that reads and writes.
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
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any, TypeVar
from weakref import WeakKeyDictionary

from ..errors import AuthUnavailable, ConfigError
from ..system.deadline import Deadline

VERSION = 1
SIZE_LIMIT = 16 * 2**20
WRITE_TIMEOUT = 10.0
IN_USE_TIMEOUT = 3.0

T = TypeVar("T")


@dataclass(frozen=True)
class Login:
    """A client and its tokens, at one issuer, for one server. It holds all that a refresh needs."""

    issuer: str
    token_endpoint: str
    registration: str = ""  # How the client got its ID: pre_registered, metadata_document or dynamic.
    client_id: str = ""
    auth_method: str = "none"
    client_secret: str = field(default="", repr=False)  # Only from dynamic registration, never from the settings.
    redirect_uri: str = ""  # It is kept only if the user chose it.
    resource: str = field(default="", repr=False)
    scope: str = ""  # What was asked for, which may be more than was granted. A step-up adds to it.
    access_token: str = field(default="", repr=False)
    refresh_token: str = field(default="", repr=False)
    expires_at: float | None = None  # In seconds since the epoch.

    @property
    def usable(self) -> bool:
        return bool(self.access_token) and (self.expires_at is None or time.time() < self.expires_at)

    @property
    def secrets(self) -> list[str]:
        return [value for value in (self.access_token, self.refresh_token, self.client_secret) if value]

    def has_token_other_than(self, token: str) -> bool:
        return self.access_token not in ("", token)

    def without_tokens(self) -> Login:
        return replace(self, access_token="", refresh_token="")


class MemoryStore:
    """Keeps logins for as long as this object lives. Safe to share between threads."""

    def __init__(self) -> None:
        _logins_in_memory[self] = MemoryLogins()


class FileStore:
    """Keeps logins in a JSON file that only its owner can read. Safe to share between threads and processes.

    The default path is $MCPREF_TOKEN_FILE, else mcpref/tokens.json in the user's configuration folder.
    """

    def __init__(self, path: str | os.PathLike[str] | None = None) -> None:
        self.path = Path(os.path.abspath(os.path.expanduser(path or _default_path())))


_logins_in_memory: WeakKeyDictionary[MemoryStore, MemoryLogins] = WeakKeyDictionary()


def logins_in(store: FileStore | MemoryStore) -> FileLogins | MemoryLogins:
    """The logins that a store holds. Both kinds have `get`, `put` (where None removes) and `locked`."""
    return FileLogins(store.path) if isinstance(store, FileStore) else _logins_in_memory[store]


class MemoryLogins:
    def __init__(self) -> None:
        self._logins: dict[str, Login | None] = {}
        self._locks: dict[str, threading.Lock] = {}

    def get(self, key: str) -> Login | None:
        return self._logins.get(key)

    def put(self, key: str, login: Login | None) -> None:
        self._logins[key] = login

    def locked(self, key: str, deadline: Deadline) -> AbstractContextManager[None]:
        return hold_lock(self._locks.setdefault(key, threading.Lock()), deadline)


class FileLogins:
    def __init__(self, path: Path) -> None:
        self.path = path

    def get(self, key: str) -> Login | None:
        return self._read().get(key)

    def put(self, key: str, login: Login | None) -> None:
        # All logins share the file, so rewriting it takes one more lock, whose key is that of no login.
        with self.locked("", Deadline(WRITE_TIMEOUT)), self._reporting_errors("write"):
            logins = {**self._read(), key: login}
            document = {"version": VERSION, "logins": {key: asdict(each) for key, each in logins.items() if each}}
            target = self.path.resolve()  # If the path is a symbolic link, it stays one.
            # mkstemp gives the mode 0600, so nobody else can read the tokens at any moment.
            descriptor, draft = tempfile.mkstemp(dir=target.parent, prefix=f".{target.name}.")
            try:
                with open(descriptor, "w", encoding="utf-8") as file:
                    file.write(json.dumps(document, indent=2) + "\n")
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
                    raise self._damage_error(f"it is larger than {SIZE_LIMIT} bytes")
                data = _once_free(self.path.read_bytes)
            except FileNotFoundError:
                return {}
        if not data.strip():
            return {}  # The file was made by `touch` or `mktemp`, so there is nothing to lose.
        try:
            document = json.loads(data)
        except (ValueError, RecursionError):
            raise self._damage_error("it is not JSON") from None
        version = document.get("version") if isinstance(document, dict) else None
        if type(version) is not int:
            raise self._damage_error("it has no version")
        if version != VERSION:
            raise ConfigError(
                f"the token store {self.path} has version {version}, and this mcpref reads version {VERSION}; "
                "upgrade, or set MCPREF_TOKEN_FILE to another file"
            )
        try:
            return {key: _parse_login(fields) for key, fields in document["logins"].items()}
        except (AttributeError, KeyError, TypeError):
            raise self._damage_error("a login in it is malformed") from None

    def _damage_error(self, how: str) -> ConfigError:
        return ConfigError(
            f"the token store {self.path} is damaged ({how}) and was left as it is; "
            "repair it, or delete it and log in again"
        )

    @contextmanager
    def _reporting_errors(self, verb: str) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise ConfigError(
                f"cannot {verb} the token store {self.path}: {error.strerror}; MCPREF_TOKEN_FILE can name another file"
            ) from error


@contextmanager
def hold_lock(lock: threading.Lock, deadline: Deadline) -> Iterator[None]:
    """The wait is in short steps, because a deadline can also end early, when its request is given up."""
    while not lock.acquire(timeout=0.05):
        if deadline.expired:
            raise AuthUnavailable("another thread is still renewing this login")
    try:
        yield
    finally:
        lock.release()


def _parse_login(fields: dict[str, Any]) -> Login:
    for name, value in fields.items():
        types = (int, float, type(None)) if name == "expires_at" else str
        if not isinstance(value, types):
            raise TypeError(name)
    login = Login(**fields)
    if login.access_token and not is_token(login.access_token):
        raise TypeError("access_token")
    return login


def is_token(value: object) -> bool:
    """Whether this can stand in a header as it is."""
    return isinstance(value, str) and bool(value) and value.isascii() and value.isprintable()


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
