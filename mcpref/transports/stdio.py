"""The stdio transport: one message a line, on the pipes of a child process.

Servers print banners and logs to stdout although they must not. Such noise is skipped, with a warning.
"""

from __future__ import annotations

import json
from collections import deque
from collections.abc import Mapping, Sequence
from contextlib import suppress

from ..errors import Error, NotConnected, ProtocolError, TransportError
from ..limits import Limits
from ..system.deadline import Deadline
from ..system.lines import too_large
from ..system.process import Child
from ..trace import Tracer
from ..wire import jsonrpc
from ..wire.jsonrpc import Message
from .base import Done, Receiver, Transport, Withdraw


class Stdio(Transport):
    name = "stdio"

    def __init__(
        self, command: Sequence[str], env: Mapping[str, str] | None, cwd: str | None, limits: Limits, tracer: Tracer
    ) -> None:
        self._command, self._env, self._cwd, self._limits, self._tracer = command, env, cwd, limits, tracer
        self._child: Child | None = None
        self._closed = False
        self._indented = bytearray()  # a pretty-printed message, while its lines come in
        self._noise = b""
        self._said: deque[Message] = deque(maxlen=32)  # our latest notifications and responses
        self._cut_off = False  # by the end of the output

    def start(self, receiver: Receiver, deadline: Deadline) -> None:
        self._receiver = receiver
        self._child = Child(
            self._command,
            env=self._env,
            cwd=self._cwd,
            limit=self._limits.message_size,
            tracer=self._tracer,
            on_line=self._line,
            on_end=self._ended,
        )
        if self._closed:  # by another thread, while the child was starting
            self._child.stop()

    def send(self, message: Message, headers: Mapping[str, str], deadline: Deadline, done: Done) -> Withdraw:
        if self._child is None:
            raise NotConnected("the server is still starting")
        line = jsonrpc.encode(message) + b"\n"
        if not jsonrpc.is_request(message):
            self._said.append(json.loads(line))
            done(None)  # a pipe keeps the order, so there is nothing to wait for
        return self._child.write(line).withdraw

    def clue(self) -> str:
        noise = self._noise and f"; the last line of its stdout was: {self._tracer.secrets.excerpt(self._noise)}"
        tail = self._child and self._child.stderr_tail()
        return (noise or "") + (f"; its stderr ended with:\n{tail}" if tail else "")

    def close(self, grace: float) -> None:
        self._closed = True
        if self._child is not None:
            self._child.stop(grace)

    def _ended(self, error: Error) -> None:
        if self._cut_off:
            error.cause = f"a reply was cut off: {error.cause}"
        self._receiver.lose(error)

    def _line(self, line: bytes) -> None:
        if self._indented or (len(line) < 3 and line.rstrip() == b"{"):
            line = self._gather(line)
        try:
            messages = jsonrpc.decode(line, self._limits.nesting)
        except ProtocolError as error:
            messages = self._salvage(line, error)
        else:
            self._noise = b""
        for message in messages:
            self._receiver.receive(message)

    def _gather(self, line: bytes) -> bytes:
        """Join the lines from a lone `{` to a lone `}`. Any other line that is not indented shows they were noise."""
        bare = line.rstrip()
        if bare == b"{":
            self._indented = bytearray(bare)
            return b""
        self._indented += line
        if len(self._indented) > self._limits.message_size:
            raise too_large(self._limits.message_size)
        if line[:1] in (b" ", b"\t", b'"'):
            return b""
        whole, self._indented = bytes(self._indented), bytearray()
        self._tracer.warn("the server spreads JSON over several lines")
        return whole if bare == b"}" else line

    def _salvage(self, line: bytes, error: ProtocolError) -> list[Message]:
        request_id = jsonrpc.response_id(line)
        if request_id is not None:
            cut_off = "invalid JSON" in error.cause and line.count(b"{") > line.count(b"}")
            if cut_off and self._child and self._child.output_ended:
                self._cut_off = True  # how the child ended will say more
            else:
                failure = TransportError("the reply was cut off", maybe_sent=True) if cut_off else error
                self._receiver.end(request_id, failure)
            return []
        self._noise = line[:8192]
        self._tracer.warn("ignoring what the server wrote to stdout that is not JSON-RPC", line)
        # A banner with no newline runs into the next message. But it may be a log that quotes one of ours.
        with suppress(ProtocolError):
            messages = jsonrpc.decode(line[max(0, line.find(b'{"')) :], self._limits.nesting)
            return [m for m in messages if not jsonrpc.is_request(m) and m not in self._said.copy()]
        return []
