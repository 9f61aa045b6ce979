"""The marks of tests that cannot run everywhere. Each reason names what the platform lacks."""

import os
import sys

import pytest

WINDOWS = sys.platform == "win32"

windows_only = pytest.mark.skipif(not WINDOWS, reason="needs Windows: `make windows` runs it under Wine")
needs_fork = pytest.mark.skipif(not hasattr(os, "fork"), reason="Windows has no fork")
needs_signals = pytest.mark.skipif(WINDOWS, reason="Windows cannot send a process a POSIX signal")
