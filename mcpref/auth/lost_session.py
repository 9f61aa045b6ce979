"""Telling a lost session from a demand for login, where a server answers both with a bare 401.

A server that wants a token says so in `WWW-Authenticate` (RFC 9110 section 15.5.2), and one that has lost a session
answers 404 (basic/transports, "Session Management"). Some answer 401 without that header in either case. So:

- A bare 401 to a request in a session is first taken for a lost session. The client opens a new one and resends.
- If a session that was opened straight afterwards is refused in the same way, it is a token that is missing.
- The new session is trusted once it has served the method that was refused. Other successes prove nothing, since a
  server may let anyone finish the handshake and list its tools.
"""

from __future__ import annotations

import json
import threading
from typing import Any

from ..system.deadline import Deadline

SESSION_HEADER = "Mcp-Session-Id"
STRAIGHT_AFTERWARDS = 60.0  # seconds


def is_bare_401(response: Any) -> bool:
    return response.status_code == 401 and not response.headers.get("WWW-Authenticate")


class LostSessionDetector:
    """Watches the responses of one server, to any number of clients."""

    def __init__(self) -> None:
        self._lock = threading.Lock()  # It guards the rest, since responses arrive on many threads.
        self._recent_refusal = Deadline(0)
        self._refused_method = ""
        self._new_sessions: set[str] = set()  # Those opened since the refusal, and not trusted yet.

    def observe(self, response: Any) -> bool:
        """Take note of a response, and return whether it is a 401 that may only mean a lost session."""
        session = response.request.headers.get(SESSION_HEADER)
        with self._lock:
            if self._recent_refusal.expired:
                self._new_sessions.clear()
            elif not session and SESSION_HEADER in response.headers:
                self._new_sessions.add(response.headers[SESSION_HEADER])

            if session in self._new_sessions:
                if response.status_code != 401 and _method(response.request) == self._refused_method:
                    self._new_sessions.remove(session)
                return False
            if session and is_bare_401(response):
                self._recent_refusal = Deadline(STRAIGHT_AFTERWARDS)
                self._refused_method = _method(response.request)
                return True
            return False


def _method(request: Any) -> str:
    """The JSON-RPC method of a request, or its HTTP method if it has none."""
    try:
        return str(json.loads(request.body)["method"])
    except (ValueError, TypeError, KeyError):
        return str(request.method)
