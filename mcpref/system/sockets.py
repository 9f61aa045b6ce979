"""Ending another thread's wait on a socket.

Closing the socket is no way to do that: the wait may go on, and its number may pass to another file. Shutting it down
is enough on POSIX. On Windows that only fails later reads and writes, so those under way are cancelled too.
"""

from __future__ import annotations

import socket
import sys
from contextlib import suppress


def hang_up(sock: socket.socket, how: int = socket.SHUT_RDWR) -> None:
    """Shut a socket down, and wake the threads that wait on it. Whoever owns it still has to close it."""
    # The owner may close it as soon as it wakes. A file puts that off, so that its number stays valid.
    with socket.socket.makefile(sock, "rb", 0):
        with suppress(OSError):
            # Not SSLSocket.shutdown, which takes the TLS state from under the reader.
            socket.socket.shutdown(sock, how)
        if sys.platform == "win32":
            import ctypes

            ctypes.WinDLL("kernel32").CancelIoEx(ctypes.c_void_p(sock.fileno()), None)
