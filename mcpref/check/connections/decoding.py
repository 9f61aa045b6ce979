"""From the bytes of a line, an event or a body to messages and flaws.

The bytes are read twice. A strict reading finds their flaws. A lenient one, the client's, finds the messages, so that
a flawed reply is reported once as a flaw and not a second time as a hang.
"""

from __future__ import annotations

from ...limits import Limits
from ...wire import evidence
from ...wire.jsonrpc import Message
from ..exchange import BATCH, NOT_JSON_RPC, NOT_UTF_8

LIMITS = Limits()


def decode(data: bytes) -> tuple[list[Message], list[str]]:
    """The messages and the flaws. Raises ProtocolError past one of our limits, which is no flaw of the server's."""
    messages = evidence.read_leniently(data, LIMITS.nesting)
    value, problems = evidence.read_strictly(data)
    flaws = [NOT_UTF_8] if evidence.NOT_UTF_8 in problems else []
    if evidence.NOT_JSON in problems or not messages:
        flaws.append(NOT_JSON_RPC)
    elif isinstance(value, list):
        flaws.append(BATCH)
    return messages, flaws
