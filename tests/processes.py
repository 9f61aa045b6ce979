"""Which processes a test has started, whether they still run, and how to end one, on Linux and on Windows."""

import ctypes
import functools
import os
import signal
import sys
import threading
from pathlib import Path

from tests.platforms import WINDOWS

KILLED = "exited with code 9" if WINDOWS else "killed by signal 9"  # What mcpref says of a server after `kill`.


def kill(pid):
    """End a process at once. On POSIX 9 is SIGKILL, and on Windows it becomes the exit code."""
    os.kill(pid, 9)


def signal_main_thread(number):
    """Signal this process from another thread. Windows always does so, on a thread that it starts for Ctrl-C."""
    if WINDOWS:
        signal.raise_signal(number)
    else:
        signal.pthread_kill(threading.main_thread().ident, number)


def exists(pid):
    """Whether a process that the test started is still there. On POSIX it is until its parent has waited for it."""
    if WINDOWS:
        return pid in _descendants_on_windows()  # Ids are soon used again there, so any other process is not it.
    try:
        os.kill(pid, 0)
    except ProcessLookupError:
        return False
    return True


def is_running(pid):
    """False for a zombie too: a container may have nobody to reap orphans."""
    if WINDOWS:
        return exists(pid)
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] not in "ZX"
    except OSError:
        return False


def child_processes():
    """The ids of this process's children, zombies included; on Windows, of all its descendants. Elsewhere empty."""
    if WINDOWS:
        return _descendants_on_windows()
    if sys.platform != "linux":
        return set()
    try:
        os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOHANG | os.WNOWAIT)
    except ChildProcessError:
        return set()  # Usually there are none, and this is far quicker than reading /proc.
    found = set()
    for pid in filter(str.isdigit, os.listdir("/proc")):
        try:
            with open(f"/proc/{pid}/stat", "rb", buffering=0) as stat:
                parent = int(stat.read().rpartition(b")")[2].split()[1])
        except (OSError, IndexError):
            continue  # It ended while we looked.
        if parent == os.getpid():
            found.add(int(pid))
    return found


class _ProcessIdList(ctypes.Structure):
    """JOBOBJECT_BASIC_PROCESS_ID_LIST."""

    KIND = 3
    _fields_ = [("assigned", ctypes.c_uint32), ("listed", ctypes.c_uint32), ("ids", ctypes.c_size_t * 1024)]


@functools.cache
def _own_job():
    """A Job Object that holds this process, and so every process that it starts from now on."""
    kernel32 = ctypes.WinDLL("kernel32")
    kernel32.CreateJobObjectW.restype = kernel32.GetCurrentProcess.restype = ctypes.c_void_p
    job = ctypes.c_void_p(kernel32.CreateJobObjectW(None, None))
    if not kernel32.AssignProcessToJobObject(job, ctypes.c_void_p(kernel32.GetCurrentProcess())):
        raise ctypes.WinError()
    return job


def _descendants_on_windows():
    found = _ProcessIdList()
    query = ctypes.windll.kernel32.QueryInformationJobObject
    if not query(_own_job(), found.KIND, ctypes.byref(found), ctypes.sizeof(found), None):
        raise ctypes.WinError()
    return set(found.ids[: found.listed]) - {os.getpid()}
