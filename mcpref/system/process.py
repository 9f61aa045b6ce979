"""Starting child processes, and making sure that none outlives the interpreter."""

from __future__ import annotations

import atexit
import os
import shutil
import subprocess
import threading
import weakref
from collections.abc import Mapping, Sequence
from typing import Callable

from ..errors import ConfigError, Error, NotConnected, TransportError
from ..masking import mask_command
from ..trace import Tracer
from .child import GRACE, Child, stop_children

POSIX = os.name == "posix"

if POSIX:
    from .child_posix import PosixChild as PlatformChild
else:
    from .child_windows import WindowsChild as PlatformChild  # type: ignore[assignment]

# A child inherits these and no more, so that one server's secrets do not reach the next.
_INHERITED = """
    PATH HOME USER LOGNAME SHELL TERM LANG LANGUAGE TZ TMPDIR TEMP TMP
    HTTP_PROXY HTTPS_PROXY ALL_PROXY NO_PROXY SSL_CERT_FILE SSL_CERT_DIR REQUESTS_CA_BUNDLE CURL_CA_BUNDLE
    NODE_EXTRA_CA_CERTS APPDATA COMSPEC HOMEDRIVE HOMEPATH LOCALAPPDATA PATHEXT PROCESSOR_ARCHITECTURE PROGRAMDATA
    PROGRAMFILES SYSTEMDRIVE SYSTEMROOT USERNAME USERPROFILE WINDIR
""".split()

# A child's thread keeps it alive for as long as its process runs, so a weak reference is enough to find it.
_children: set[weakref.ref[Child]] = set()
_exiting = threading.Event()


def start_child(
    command: Sequence[str],
    *,
    env: Mapping[str, str] | None,
    cwd: str | None,
    limit: int,
    tracer: Tracer,
    on_line: Callable[[bytes], None],
    on_end: Callable[[Error, bytes], None],
) -> Child:
    """Run a command, whose lines of stdout may have `limit` bytes. A failure leaves no process behind."""
    try:
        process = _spawn(command, env, cwd)
    except Error as error:
        tracer.record("end", by="server", started=False, text=error.cause)
        raise
    child = PlatformChild(process, limit, tracer, on_line, on_end)
    _children.add(weakref.ref(child, _children.discard))
    try:
        if _exiting.is_set():
            raise NotConnected("the interpreter is exiting")
        child.start()
    except BaseException:
        child.terminate(kill=True)
        process.wait()
        child.join()
        child.close_pipes()
        raise
    return child


def kill_all() -> None:
    """Kill every child at once, without waiting. This is safe in a signal handler."""
    for child in _known_children():
        child.terminate(kill=True)


def _known_children() -> list[Child]:
    return [child for reference in _children.copy() if (child := reference()) is not None]


def _spawn(command: Sequence[str], env: Mapping[str, str] | None, cwd: str | None) -> subprocess.Popen[bytes]:
    if _exiting.is_set():
        raise NotConnected("the interpreter is exiting")
    if cwd is not None and not os.path.isdir(cwd):
        raise ConfigError(f"the working directory (cwd) {cwd!r} does not exist")
    inherited = {name: value for name, value in os.environ.items() if name.upper() in _INHERITED or name[:3] == "LC_"}
    environment = {**inherited, **(env or {})}
    # On Windows only `which` knows that `npx` is `npx.cmd`.
    program = command[0] if POSIX else shutil.which(command[0], path=environment.get("PATH")) or command[0]
    shown = mask_command(command[:1])[0]
    try:
        return subprocess.Popen(
            [program, *command[1:]],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            bufsize=0,
            env=environment,
            cwd=cwd,
            start_new_session=True,
        )
    except FileNotFoundError:
        first, *rest = shown.split() or [""]
        hint = f"; no shell splits it, so give it as command {first!r} with args {rest!r}" if rest else ""
        raise TransportError(f"the command {shown!r} was not found{hint}") from None
    except (OSError, ValueError) as error:
        raise TransportError(f"the command {shown!r} could not start: {getattr(error, 'strerror', error)}") from None


@atexit.register
def _stop_all() -> None:
    _exiting.set()
    stop_children(_known_children(), GRACE)


def _disown_all() -> None:
    """After a fork, the children are the parent's. Our copy of their stdin would keep them from seeing its end."""
    for child in _known_children():
        child.close_pipes()
    _children.clear()


if POSIX:
    os.register_at_fork(after_in_child=_disown_all)
