"""What a server says without being asked. It is no result, so it goes to stderr."""

from __future__ import annotations

import json

from ..client.client import Client
from ..client.events import Event
from ..errors import Error
from ..masking import Secrets
from . import output
from .output import Paint

STATE_STYLES = {"online": "green", "reconnecting": "yellow", "auth_pending": "yellow", "offline": "red", "error": "red"}
_LEVEL_STYLES = {"debug": "dim", "info": "dim", "notice": "cyan", "warning": "yellow"}  # The higher ones are red.


def ask_for_logs(client: Client, level: str) -> None:
    """A legacy server is sent `logging/setLevel`. A modern one finds the level in each later request's `_meta`."""
    try:
        client.set_log_level(level)
    except Error as error:  # The work itself does not depend on it.
        output.warn(str(error))


def show_state(event: Event, shown: str) -> str:
    """Print the connection's state if it is not the one last `shown`, and return it."""
    state, error = str(event.data["state"]), event.data["error"]
    if state != shown:
        output.note(Paint(state, STATE_STYLES[state]), f": {error}".replace("\n", "\n  ") if error else "")
    return state


def show_log(event: Event, secrets: Secrets) -> None:
    """Print the event if it is a log message."""
    if event.kind != "mcp.log":
        return
    fields = secrets.mask(event.data)
    level, logger, data = str(fields.get("level")), fields.get("logger"), fields.get("data")
    text = data if isinstance(data, str) else json.dumps(data, ensure_ascii=False)
    head = output.one_line(f"[{event.server}] {level}" + (f" {logger}" if logger else ""))
    # Later lines are indented, so that they cannot pass for ours.
    output.note(Paint(f"{head}: ", _LEVEL_STYLES.get(level, "red")), text.rstrip().replace("\n", "\n  "))
