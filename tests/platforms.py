"""The marks of tests that cannot run everywhere. Each reason names what the platform lacks."""

import ctypes
import os
import sys

import pytest

WINDOWS = sys.platform == "win32"
WINE = WINDOWS and hasattr(ctypes.windll.ntdll, "wine_get_version")

windows_only = pytest.mark.skipif(not WINDOWS, reason="needs Windows: `make windows` runs it under Wine")
needs_fork = pytest.mark.skipif(not hasattr(os, "fork"), reason="Windows has no fork")
needs_posix_files = pytest.mark.skipif(WINDOWS, reason="Windows has no FIFOs and no POSIX file modes")
needs_symlinks = pytest.mark.skipif(WINDOWS, reason="Windows needs a privilege for symbolic links, and Wine makes none")
needs_tcp_reset = pytest.mark.skipif(WINE, reason="Wine 8 cannot close a TCP connection with a reset")
needs_full_disk = pytest.mark.skipif(sys.platform != "linux", reason="only Linux has /dev/full")
needs_signals = pytest.mark.skipif(WINDOWS, reason="Windows cannot send a POSIX signal to a process or a thread")
