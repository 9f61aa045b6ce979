"""A process on Windows that takes all its descendants with it.

Windows has no process group to signal. It has Job Objects: what a process in a job starts is in that job too.

- The process starts suspended, and runs only once it is in its job. So nothing that it starts can be outside.
- Only we have a handle of the job, and no child inherits it. However we end, Windows closes it and ends the job.
- Jobs nest, so it does not matter whether we are in one ourselves, or whether the child makes its own.
- If Windows refuses the job, the process runs without one, and a warning says what that means.
"""

from __future__ import annotations

import ctypes
import subprocess
import sys
import time
from contextlib import ExitStack
from ctypes import c_int64, c_size_t, c_uint32, c_void_p
from typing import TYPE_CHECKING, Any

from ..trace import log
from .deadline import Deadline

assert sys.platform == "win32" or not TYPE_CHECKING  # Type checkers skip the rest on other platforms.

_CREATE_SUSPENDED = 0x4
_PROCESS_TERMINATE, _PROCESS_SET_QUOTA, _PROCESS_SUSPEND_RESUME = 0x1, 0x100, 0x800
_JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE = 0x2000
_BASIC_ACCOUNTING_INFORMATION, _EXTENDED_LIMIT_INFORMATION = 1, 9
_LONGEST_END = 1.0  # Seconds that Windows gets to end the processes of a job.

if sys.platform == "win32":
    # These are our own instances, since a result type set on `ctypes.windll` would hold for the whole program.
    _kernel32, _ntdll = ctypes.WinDLL("kernel32", use_last_error=True), ctypes.WinDLL("ntdll")
    _kernel32.CreateJobObjectW.restype = _kernel32.OpenProcess.restype = c_void_p


class _Limits(ctypes.Structure):
    """JOBOBJECT_EXTENDED_LIMIT_INFORMATION, with the fields that we leave at zero in groups."""

    _fields_ = (
        ("time_limits", c_int64 * 2),
        ("LimitFlags", c_uint32),
        ("working_set_process_count_and_affinity", c_size_t * 4),
        ("priority_and_scheduling", c_uint32 * 2),
        ("io_counters", c_int64 * 6),
        ("memory", c_size_t * 4),
    )


class _Accounting(ctypes.Structure):
    """JOBOBJECT_BASIC_ACCOUNTING_INFORMATION."""

    _fields_ = (
        ("times", c_int64 * 4),
        ("TotalPageFaultCount", c_uint32),
        ("TotalProcesses", c_uint32),
        ("ActiveProcesses", c_uint32),
        ("TotalTerminatedProcesses", c_uint32),
    )


class JobProcess(subprocess.Popen[bytes]):
    """A process whose `wait` also ends whatever it has left running."""

    def __init__(self, command_line: str, *, gets_ctrl_c: bool, **options: Any) -> None:
        self._cleanup = ExitStack()
        # A new process group ignores Ctrl-C, which the console gives to all its processes.
        flags = _CREATE_SUSPENDED | (0 if gets_ctrl_c else subprocess.CREATE_NEW_PROCESS_GROUP)
        if not _kernel32.GetConsoleCP():
            # We have no console, as in a GUI program, so the child gets a new one, whose window must not show.
            # CREATE_NO_WINDOW would do too, but under Wine that console keeps the child's pipes from closing.
            hidden = subprocess.STARTUPINFO(dwFlags=subprocess.STARTF_USESHOWWINDOW, wShowWindow=subprocess.SW_HIDE)
            options["startupinfo"] = hidden
        super().__init__(command_line, creationflags=flags, **options)
        try:
            self._enter_job_and_resume()
        except BaseException:
            with self:  # Leaving the block closes the pipes, and waits.
                self.kill()
            raise

    def wait(self, timeout: float | None = None) -> int:
        code = super().wait(timeout)
        self._cleanup.close()
        return code

    def _enter_job_and_resume(self) -> None:
        # Popen holds a handle of the process, so the id cannot have become another's.
        access = _PROCESS_TERMINATE | _PROCESS_SET_QUOTA | _PROCESS_SUSPEND_RESUME
        process = c_void_p(_checked(_kernel32.OpenProcess(access, False, self.pid)))
        try:
            try:
                self._enter_job(process)
            except OSError as error:
                log.warning("no Job Object for process %d (%s), so it and its children may outlive us", self.pid, error)
            # ResumeThread would need the handle of the first thread, which Popen has closed.
            if status := _ntdll.NtResumeProcess(process):
                raise ctypes.WinError(_ntdll.RtlNtStatusToDosError(status))
        finally:
            _kernel32.CloseHandle(process)

    def _enter_job(self, process: c_void_p) -> None:
        job = c_void_p(_checked(_kernel32.CreateJobObjectW(None, None)))
        self._cleanup.callback(_end_job, job)
        limits = _Limits(LimitFlags=_JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE)
        _checked(_kernel32.SetInformationJobObject(job, _EXTENDED_LIMIT_INFORMATION, *_pointer_and_size(limits)))
        _checked(_kernel32.AssignProcessToJobObject(job, process))


def _end_job(job: c_void_p) -> None:
    """End its processes. They hold their files and ports until they are gone, so this waits for that."""
    try:
        _kernel32.TerminateJobObject(job, 1)
        deadline = Deadline(_LONGEST_END)
        while _active_processes(job) and not deadline.expired:
            time.sleep(0.005)  # A job's handle is not signalled when its last process ends.
    finally:
        _kernel32.CloseHandle(job)


def _active_processes(job: c_void_p) -> int:
    accounting = _Accounting()
    _kernel32.QueryInformationJobObject(job, _BASIC_ACCOUNTING_INFORMATION, *_pointer_and_size(accounting), None)
    return int(accounting.ActiveProcesses)


def _pointer_and_size(structure: ctypes.Structure) -> tuple[object, int]:
    return ctypes.byref(structure), ctypes.sizeof(structure)


def _checked(result: int | None) -> int:
    """The result of a function of kernel32, where zero means failure."""
    if not result:
        raise ctypes.WinError(ctypes.get_last_error())
    return result
