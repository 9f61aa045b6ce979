"""A stdio server's stdout, which must hold one message on each line and nothing else, and seldom does."""

from __future__ import annotations

import json
from collections import deque
from contextlib import suppress
from typing import Callable

from ...errors import Error, ProtocolError, TransportError
from ...limits import Limits
from ...system.lines import too_large
from ...trace import Tracer
from .. import jsonrpc
from ..jsonrpc import Message
from .messages import decode, id_of_unreadable_response, is_cut_off


class StdoutReader:
    """Finds the messages among the lines. `on_unreadable` is told the id of each response that cannot be decoded."""

    def __init__(self, limits: Limits, tracer: Tracer, on_unreadable: Callable[[int, Error], object]) -> None:
        self._limits, self._on_unreadable = limits, on_unreadable
        self._warn, self._excerpt = tracer.forgive, tracer.secrets.excerpt
        self._pretty = bytearray()  # A pretty-printed message, while its lines come in.
        self._own_messages: deque[Message] = deque(maxlen=32)
        self._has_written = self._framed_like_lsp = False
        self._noise = b""  # The last line, if it was not a message.

    def messages(self, line: bytes) -> list[Message]:
        """The messages that a line holds or completes.

        Faults: `banner`, `stdout-logs`, `crlf`.
        """
        self._has_written = True
        if self._pretty or (len(line) < 3 and line.rstrip() == b"{"):
            line = self._join_pretty(line)
        try:
            messages = decode(line, self._limits.nesting, self._warn)
        except ProtocolError as error:
            return self._salvage(line, error)
        self._noise = b""
        return messages

    def remember_own(self, line: bytes) -> None:
        """Note a response or notification that we sent, in case the server logs it to stdout.

        Faults: `logs-what-it-receives`.
        """
        self._own_messages.append(json.loads(line))

    def explain_silence(self, error: Error, unfinished_line: bytes) -> None:
        """Add to a timeout what stdout shows of its cause.

        Faults: `never-flushes`, `no-newline`, `lsp-framing`.
        """
        if self._framed_like_lsp and unfinished_line:
            error.cause += "; the server puts Content-Length before its messages, as in LSP, but MCP ends each with \\n"
        elif unfinished_line:
            error.cause += "; the server has written to stdout without ending the line, and a message needs its newline"
            error.output += f"; that line began: {self._excerpt(unfinished_line)}"
        elif not self._has_written:
            error.cause += "; the server has written nothing to stdout: it may be slow, or not flush after each message"
        if self._noise:
            error.output += f"; the last line of its stdout was: {self._excerpt(self._noise)}"

    def last_messages(self, rest: bytes, exit_error: Error) -> list[Message]:
        """The messages in what stdout ended with after its last newline. If a reply was cut off, the error says so.

        Faults: `cut-off-reply`, `no-newline`.
        """
        if id_of_unreadable_response(rest) is not None and is_cut_off(rest):
            exit_error.cause = f"a reply was cut off: {exit_error.cause}"
            return []
        with suppress(ProtocolError):
            return self.messages(rest)
        return []

    def _join_pretty(self, line: bytes) -> bytes:
        """Join the lines from a lone `{` to a lone `}`. Any other line that is not indented shows they were noise.

        Faults: `pretty-json`.
        """
        bare = line.rstrip()
        if bare == b"{":
            self._pretty = bytearray(bare)
            return b""
        self._pretty += line
        if len(self._pretty) > self._limits.message_size:
            raise too_large(self._limits.message_size)
        if line[:1] in (b" ", b"\t", b'"'):
            return b""
        whole, self._pretty = bytes(self._pretty), bytearray()
        self._warn("the server spreads JSON over several lines")
        return whole if bare == b"}" else line

    def _salvage(self, line: bytes, error: ProtocolError) -> list[Message]:
        """Make what can be made of a line that is not JSON-RPC.

        Faults: `unterminated-noise`, `invalid-json`.
        """
        request_id = id_of_unreadable_response(line)
        if request_id is not None:
            cut_off = not error.limit and is_cut_off(line)
            self._on_unreadable(request_id, TransportError("the reply was cut off") if cut_off else error)
            return []
        self._noise = line[:8192]
        self._framed_like_lsp |= line[:15].lower() == b"content-length:"
        self._warn("ignoring what the server wrote to stdout that is not JSON-RPC", line)
        # A banner with no newline runs into the next message. But the line may also be a log that quotes one of ours.
        with suppress(ProtocolError):
            found = decode(line[max(0, line.find(b'{"')) :], self._limits.nesting, self._warn)
            return [each for each in found if not jsonrpc.is_request(each) and each not in self._own_messages.copy()]
        return []
