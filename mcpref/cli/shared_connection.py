"""The shell's one connection, which is lent to each line in turn.

- A subcommand asks its `Server` to connect, as it does on the command line, and gets the client that is already open.
- A client's callbacks are fixed when it is made. So they lead here, and on to the line that is running, if any is.
- The client reconnects by itself, and restores the subscriptions and the log level.
"""

from __future__ import annotations

import json
import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from ..client.client import Client
from ..client.events import Event
from ..errors import Error, NotFound, ProtocolError, Timeout
from ..masking import mask_url
from ..system.deadline import Deadline
from ..system.mailbox import SIGNAL_DELAY
from ..trace import Record, shorten
from ..wire.revisions import LEGACY
from . import events, output, person, report_file, servers
from .output import Paint
from .parser import Args
from .values import Json


@dataclass
class _Watch:
    show: Callable[[Event], None]
    left: int | None  # The changes still to be shown, if --count limits them.
    is_over: threading.Event = field(default_factory=threading.Event)


class SharedConnection:
    """Connects when it is made, and closes when the shell's `args.cleanup` unwinds."""

    def __init__(self, args: Args) -> None:
        self.args, self.server = args, servers.one(args)
        self.shows_trace = args.trace
        self._print_record = output.trace_printer()
        self._line: Json = {}  # The running line's `trace` and `on_elicit`, and whether it `shows_trace` itself.
        self._watches: dict[str, _Watch] = {}
        self._state = "online"  # As last shown.
        self._is_open = False  # The changes of state at its opening and closing are no news.
        self._log_level = args.log_level = args.log_level or "info"  # Unasked, a modern server sends none.
        self._secrets = self.server.secrets
        on_elicit = self._elicit if person.is_present() else None
        self.client = self.server.connect(args, trace=self._trace, on_event=self._show, on_elicit=on_elicit)
        self._secrets, self._is_open = self.client.secrets, True  # The client also knows a login's tokens.
        args.cleanup.callback(self._begin_closing)

    def adopt(self, line: Args) -> None:
        """Make a line's arguments mean the shell's server."""
        for name in ("headers", "env", "transport", "revision"):
            setattr(line, name, getattr(self.args, name))
        line.timeout = line.timeout or self.args.timeout
        line.shell = self
        config_file = self.server.config.file if self.server.config else None
        in_use = ["-", config_file, self.args.record, self.args.history, *self.args.command]  # Stdin may be a script.
        for what, path in (("report", line.output), ("recording", line.record)):
            if path is not None:
                report_file.refuse_overwriting(path, [str(each) for each in in_use if each], what)

    def set_log_level(self, level: str) -> None:
        self.client.set_log_level(level)
        self._log_level = self.args.log_level = level

    def watch(self, line: Args, show: Callable[[Event], None]) -> None:
        """Subscribe to `line.uri`, and return at once. `show` is given each change, on the client's thread."""
        self._watches[line.uri] = _Watch(show, line.count)  # A change may come before `subscribe` returns.
        try:
            self.lend(line).subscribe(line.uri, timeout=line.timeout)
        except BaseException:
            self._watches.pop(line.uri, None)
            raise

    def unwatch(self, uri: str | None = None) -> None:
        if uri is not None and uri not in self._watches:
            raise NotFound(f"{mask_url(uri)} is not being watched")
        for each in self.watched if uri is None else [uri]:
            if watch := self._watches.pop(each, None):
                try:
                    self.client.unsubscribe(each)
                finally:
                    watch.is_over.set()

    @property
    def watched(self) -> list[str]:
        return list(self._watches)

    def await_counted_watches(self) -> None:
        """Wait for the changes that `watch --count` was to show."""
        deadline = Deadline(self.server.timeout)
        for uri, watch in self._watches.copy().items():
            while watch.left is not None and not watch.is_over.wait(min(SIGNAL_DELAY, deadline.left())):
                if deadline.expired:
                    cause = f"{watch.left} of the changes did not come within {deadline}"
                    raise Timeout(cause).at(self.client.name, f"watch {mask_url(uri)}")

    def lend(self, line: Args, **options: Any) -> Client:
        """The client, with the `trace` and `on_elicit` of this line until it ends."""
        self._line = {"trace": line.tracer, "shows_trace": line.trace, **options}
        line.cleanup.callback(self._line.clear)
        # A line's --log-level is undone only here, so that nothing has to be sent after a failure or Ctrl-C.
        level = line.log_level or self.args.log_level
        if level and level != self._log_level:
            self._log_level = level
            events.ask_for_logs(self.client, level)
        return self.client

    def _begin_closing(self) -> None:
        self._is_open = False

    def _trace(self, record: Record) -> None:
        line = self._line
        for sink in (self.args.recorder, line.get("trace")):
            if sink:
                sink(record)
        if self.shows_trace and not line.get("shows_trace"):
            self._print_record(record)

    def _elicit(self, params: Json) -> Json:
        ask: Callable[[Json], Json] | None = self._line.get("on_elicit")
        if ask:
            return ask(params)
        cause = "the server has a question, but only call, task, read and prompt answer one"
        if self.client.protocol_version not in LEGACY:
            raise ProtocolError(cause)  # The question is a request's result, which `send` goes on to print.
        output.warn(cause)
        return {"action": "cancel"}

    def _show(self, event: Event) -> None:
        """Print an event. `Server.connect` has seen to the log messages."""
        if event.kind == "mcp.log":
            return
        if event.kind == "mcp.state":
            if self._is_open:
                self._state = events.show_state(event, self._state)
        elif event.kind == "mcp.list_changed":
            output.note(Paint(f"[{event.server}] ", "dim"), f"the list of {event.data['list']} has changed")
        elif not (event.kind == "mcp.resource_updated" and self._show_change(event)):
            params = json.dumps(shorten(self._secrets.mask(event.data)), ensure_ascii=False)
            method = output.one_line(str((event.raw or {}).get("method")))
            output.note(Paint(f"[{event.server}] ", "dim"), f"{method} {params}")

    def _show_change(self, event: Event) -> bool:
        """Returns whether a watch took it. The resource that changed may lie below the one that is watched."""
        watches = self._watches.copy()
        uri = max(filter(str(event.data.get("uri")).startswith, watches), key=len, default=None)
        if uri is None:
            return False
        watch = watches[uri]
        watch.show(event)
        if watch.left is not None:
            watch.left -= 1
            if watch.left == 0:
                try:
                    self.unwatch(uri)
                except Error as error:
                    output.warn(str(error))
        return True
