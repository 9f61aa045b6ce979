"""From the bytes of a line, an event or a body to messages and flaws.

The bytes are read twice. A strict reading finds their flaws. A lenient one, the client's, finds the messages, so that
a flawed reply is reported once as a flaw and not a second time as a hang.
"""

from __future__ import annotations

import json
from typing import NoReturn

from ...errors import ProtocolError
from ...limits import Limits
from ...wire import quirks
from ...wire.jsonrpc import Message
from ...wire.quirks.messages import decode as decode_leniently
from ..exchange import BATCH, NOT_JSON_RPC, NOT_UTF_8

LIMITS = Limits()


def decode(data: bytes) -> tuple[list[Message], list[str]]:
    """The messages and the flaws. Raises ProtocolError past one of our limits, which is no flaw of the server's."""
    try:
        messages = decode_leniently(data, LIMITS.nesting, quirks.ignore)
    except ProtocolError as error:
        if error.limit:
            raise
        messages = []
    return messages, _flaws(data, has_messages=bool(messages))


def _flaws(data: bytes, has_messages: bool) -> list[str]:
    flaws = []
    try:
        data.decode("utf-8")
    except UnicodeDecodeError:
        flaws.append(NOT_UTF_8)
    try:
        value = json.loads(data.decode("utf-8", "replace"), parse_constant=_refuse_constant)
    except (ValueError, RecursionError):
        return [*flaws, NOT_JSON_RPC]
    if not has_messages:
        flaws.append(NOT_JSON_RPC)
    elif isinstance(value, list):
        flaws.append(BATCH)
    return flaws


def _refuse_constant(name: str) -> NoReturn:
    """Python reads NaN and Infinity, which JSON does not have."""
    raise ValueError(name)
