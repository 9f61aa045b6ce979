"""A raw connection over stdio: a new process of the server, with one message on each line (basic/transports)."""

from __future__ import annotations

from ...errors import Error, ProtocolError, with_output
from ...system.process import start_child
from ...wire import evidence
from ..exchange import Exchange
from ..mistakes import why_no_reply
from ..settings import Settings
from .base import Headers, RawConnection
from .decoding import LIMITS


class StdioConnection(RawConnection):
    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        self._new_exchange(None, "")  # This one holds whatever the server prints before it is asked anything.
        self._child = start_child(
            settings.target.address,
            env=settings.target.env,
            cwd=settings.target.cwd,
            limit=LIMITS.message_size,
            tracer=self.tracer,
            on_line=self._on_line,
            on_end=self._on_end,
        )

    def exits_without_input(self, seconds: float) -> bool:
        """Close the server's stdin, and return whether it then exits within `seconds`."""
        self._child.ask_to_exit()
        return self._child.wait(seconds)

    def close(self) -> None:
        unfinished_line = self._child.unfinished_line()  # Once the server has exited, this passes for a whole line.
        self._child.stop()
        super().close()
        for exchange in self.exchanges:
            if exchange.id is not None and exchange.no_reply_reason and not exchange.answered:
                stderr = self._child.stderr_tail()
                exchange.mistake = why_no_reply(exchange, self.exchanges, unfinished_line, stderr)

    def _write(self, exchange: Exchange, data: bytes, headers: Headers) -> None:
        if self.tracer.on:
            evidence.record_sent(self.tracer, data)
        self._child.write(data + b"\n")

    def _on_line(self, line: bytes) -> None:
        self._count_against_limits(line)
        self._take(line)

    def _take(self, line: bytes) -> None:
        if self.tracer.on:
            evidence.record_received(self.tracer, line, LIMITS.nesting)
        self._queue(self._receive, line)

    def _on_end(self, error: Error, unfinished_line: bytes) -> None:
        # A last line without its newline is still judged, unless the checker itself stopped reading at a limit.
        if not isinstance(error, ProtocolError):
            self._take(unfinished_line)
        self._queue(self._mark_lost, with_output(error))
