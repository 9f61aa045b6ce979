"""The stdio transport: the server is a child process, and each message is one line on its stdin or stdout.

Its stderr is for logs, and closing its stdin asks it to exit.
"""

from __future__ import annotations

from collections.abc import Mapping

from ..errors import Error, NotConnected
from ..limits import Limits
from ..system.child import Child
from ..system.deadline import Deadline
from ..system.process import start_child
from ..trace import Tracer
from ..wire import evidence, jsonrpc
from ..wire.jsonrpc import Message
from ..wire.quirks.stdout import StdoutReader
from .base import OnSent, Receiver, Transport, Withdraw
from .target import ServerTarget


class Stdio(Transport):
    name = "stdio"

    def __init__(self, target: ServerTarget, limits: Limits, tracer: Tracer) -> None:
        self._target, self._limits, self._tracer = target, limits, tracer
        self._child: Child | None = None
        self._closed = False

    def start(self, receiver: Receiver, deadline: Deadline) -> None:
        self._stdout = stdout = StdoutReader(self._limits, self._tracer, on_unreadable=receiver.resolve)

        def deliver(line: bytes, messages: list[Message]) -> None:
            if self._tracer.on:
                evidence.record_received(self._tracer, line, self._limits.nesting, messages)
            for message in messages:
                receiver.receive(message)

        def on_line(line: bytes) -> None:
            deliver(line, stdout.messages(line))

        def on_end(error: Error, rest: bytes) -> None:
            deliver(rest, stdout.last_messages(rest, error))
            receiver.mark_lost(error)

        self._child = start_child(
            self._target.address,
            env=self._target.env,
            cwd=self._target.cwd,
            limit=self._limits.message_size,
            tracer=self._tracer,
            on_line=on_line,
            on_end=on_end,
        )
        if self._closed:  # Another thread closed us while the child was starting.
            self._child.stop()

    def send(
        self, message: Message, headers: Mapping[str, str], deadline: Deadline, on_sent: OnSent, identity: str = ""
    ) -> Withdraw:
        if self._child is None:
            raise NotConnected("the server is still starting")
        line = jsonrpc.encode(message) + b"\n"
        if self._tracer.on:
            evidence.record_sent(self._tracer, line)
        if not jsonrpc.is_request(message):
            self._stdout.remember_own(line)
            on_sent(None)  # A pipe keeps the order, so there is no delivery to wait for.
        return self._child.write(line)

    def close(self, grace: float) -> None:
        self._closed = True
        if self._child is not None:
            self._child.stop(grace)

    def explain_silence(self, error: Error) -> None:
        if self._child is not None:
            self._stdout.explain_silence(error, self._child.unfinished_line())
            self._child.quote_stderr(error)

    def has_exited(self) -> bool:
        return self._child is not None and self._child.returncode is not None

    def stderr(self) -> str:
        return self._child.stderr_tail() if self._child else ""
