"""Starting child processes, and making sure that none outlives the interpreter."""

from __future__ import annotations

import atexit
import os
import subprocess
import sys
import threading
import weakref
from collections.abc import Mapping, Sequence
from typing import Any, Callable

from ..errors import ConfigError, Error, NotConnected, TransportError
from ..masking import mask_command
from ..trace import Tracer
from .child import GRACE, Child, stop_children
from .environment import child_environment

if sys.platform == "win32":
    from .child_windows import WindowsChild as PlatformChild
    from .windows_command import command_line
    from .windows_job import JobProcess
else:
    from .child_posix import PosixChild as PlatformChild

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
        process = _spawn_server(command, env, cwd)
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


def spawn(
    command: Sequence[str], env: Mapping[str, str], cwd: str | None, *, gets_ctrl_c: bool
) -> subprocess.Popen[bytes]:
    """Run a command with just this environment, and with unbuffered pipes for its stdin, stdout and stderr.

    Raises ConfigError for an argument that cannot be passed on, and OSError if the command cannot start.
    """
    pipe = subprocess.PIPE
    options: dict[str, Any] = {"stdin": pipe, "stdout": pipe, "stderr": pipe, "bufsize": 0, "cwd": cwd}
    if sys.platform == "win32":
        return JobProcess(command_line(command, env, cwd), env=env, gets_ctrl_c=gets_ctrl_c, **options)
    # Pyright takes options that it cannot see to mean text.
    return subprocess.Popen(command, env=env, start_new_session=not gets_ctrl_c, **options)  # pyright: ignore


def kill_all() -> None:
    """Kill every child at once, without waiting. This is safe in a signal handler."""
    for child in _known_children():
        child.terminate(kill=True)


def _known_children() -> list[Child]:
    return [child for reference in _children.copy() if (child := reference()) is not None]


def _spawn_server(command: Sequence[str], env: Mapping[str, str] | None, cwd: str | None) -> subprocess.Popen[bytes]:
    if _exiting.is_set():
        raise NotConnected("the interpreter is exiting")
    if cwd is not None and not os.path.isdir(cwd):
        raise ConfigError(f"the working directory (cwd) {cwd!r} does not exist")
    shown = mask_command(command[:1])[0]
    try:
        return spawn(command, child_environment(env or {}), cwd, gets_ctrl_c=False)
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


if sys.platform != "win32":
    os.register_at_fork(after_in_child=_disown_all)
