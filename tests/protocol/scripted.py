"""A server that is a script, on a clock that jumps. There is no process, socket or thread, and nothing really waits.

A script maps a method to what the server does about it, or to a list of those, used in turn with the last one kept:

    {"tools": []}            a result
    refusal(-32601)          an error response
    an mcpref.Error          the transport fails this message
    SILENCE, CRASH           no answer; the connection breaks after the message has arrived
    DEAD                     the connection is found broken, and the message never leaves
    Late(2, ...)             any of these, after 2 s
    a function               is given the message and the transport, and returns any of these
"""

import copy
import heapq
import itertools
import json
import queue
import time
from types import SimpleNamespace
from typing import NamedTuple

import mcpref
from mcpref.client.refusals import Refusals
from mcpref.client.resend import Resender
from mcpref.client.tasks import TaskFollower
from mcpref.protocol.dialect import Context
from mcpref.protocol.handlers import Handlers
from mcpref.protocol.negotiate import Negotiator
from mcpref.protocol.operation import Operation
from mcpref.protocol.tasks import TaskState
from mcpref.system.deadline import Deadline, SilenceDeadline
from mcpref.system.mailbox import Mailbox
from mcpref.trace import Tracer
from mcpref.transports.base import Transport
from mcpref.wire import jsonrpc

SILENCE, CRASH, DEAD = "silence", "crash", "dead"
LEGACY, MODERN = "2025-11-25", "2026-07-28"
CAPABILITIES = {"tools": {}}
DISCOVERED = {"resultType": "complete", "supportedVersions": [MODERN], "capabilities": CAPABILITIES}
INITIALIZED = {"protocolVersion": LEGACY, "capabilities": CAPABILITIES}
DONE = {"resultType": "complete", "content": []}


class Late(NamedTuple):
    seconds: float
    action: object


class Refusal(NamedTuple):
    error: dict


def refusal(code, **data):
    return Refusal({"code": code, "message": "No", "data": data})


def http(status, body="No", maybe_sent=True):
    return mcpref.TransportError(f"HTTP {status}: {body}", status=status, maybe_sent=maybe_sent)


MODERN_SERVER = {"server/discover": DISCOVERED, "tools/list": DONE, "tools/call": DONE}
LEGACY_SERVER = {"initialize": INITIALIZED, "ping": {}, "tools/list": DONE, "tools/call": DONE}


class Clock:
    """A wait on a mailbox runs the timers that fall within it, and moves the time on."""

    def __init__(self, monkeypatch):
        self.now, self._timers, self._order = 0.0, [], itertools.count()
        monkeypatch.setattr(time, "monotonic", lambda: self.now)
        monkeypatch.setattr(time, "sleep", self.sleep)
        monkeypatch.setattr(Mailbox, "get", lambda mailbox, timeout: self._get(mailbox, timeout))

    def later(self, seconds, action):
        heapq.heappush(self._timers, (self.now + seconds, next(self._order), action))

    def sleep(self, seconds, until=lambda: False):
        end = self.now + seconds
        while not until() and self._timers and self._timers[0][0] <= end:
            self.now, _, action = heapq.heappop(self._timers)
            action()
        if not until():
            self.now = end

    def _get(self, mailbox, timeout):
        self.sleep(timeout, until=lambda: mailbox.items)
        if not mailbox.items:
            raise queue.Empty
        return mailbox.items.popleft()


class ScriptedTransport(Transport):
    def __init__(self, server, name, legacy):
        self._server, self.name, self.closed = server, name, False
        self.hangs_up_to_cancel = self.mirrors_headers = name == "streamable_http" and not legacy

    def start(self, receiver, deadline):
        self.receiver = receiver

    def send(self, message, headers, deadline, on_sent, identity=""):
        message = json.loads(jsonrpc.encode(message))
        action = self._server.action_for(message, self) if "id" in message else None
        if action != DEAD:
            self._server.received.append(message)
        if action is None:
            on_sent(None)
        else:
            self._act(message, action, on_sent)
        return lambda: action != DEAD

    def close(self, grace):
        self.closed = True

    def _act(self, message, action, on_sent):
        if isinstance(action, Late):
            self._server.clock.later(action.seconds, lambda: self._act(message, action.action, on_sent))
        elif action in (CRASH, DEAD):
            self.receiver.mark_lost(mcpref.TransportError("the server exited"))
        elif isinstance(action, mcpref.Error):
            on_sent(copy.copy(action))
        elif isinstance(action, Refusal):
            self.receiver.receive({"jsonrpc": "2.0", "id": message["id"], "error": action.error})
        elif action != SILENCE:
            self.receiver.receive({"jsonrpc": "2.0", "id": message["id"], "result": action})


class Scripted:
    """A scripted server, and the client's layers up to the resender. It stands in for the supervisor and its thread."""

    def __init__(self, clock, script, *, transports=("stdio",), pinned=None, on_elicit=None, retry=True):
        self.clock, self.script = clock, copy.deepcopy(script)
        self.received, self.transports, self.refusals, self._dialect = [], [], Refusals(True), None
        self._tracer, handlers = Tracer("s"), Handlers(on_elicit, None, None)
        context = Context(handlers, self._tracer, mcpref.Limits(), lambda message: 0, lambda topic: 0, lambda: 0)
        self._negotiator = Negotiator(self._make_transport, list(transports), pinned, context)
        self._resender = Resender(self, SimpleNamespace(retry=retry, reconnect=True), self._tracer)

    @property
    def methods(self):
        return [message["method"] for message in self.received]

    def dialect(self, caller=None):
        if self._dialect is None or self._dialect.connection.lost:
            deadline = caller and caller.deadline.total
            with Operation(self._tracer, "connect", deadline or Deadline(60)) as operation:
                self._dialect = self._negotiator.open(operation)
        return self._dialect

    def pause(self, operation, end, until):
        operation.inbox.wait(end, until)

    def call(self, seconds=30, on_progress=None, *, total=None, repeatable=False, method="tools/call", params=None):
        with self._operation(seconds, total, on_progress, repeatable=repeatable) as operation:
            return self._resender.request(operation, method, params or {"name": "t"})

    def follow(self, seconds=30, *, total=None):
        """Wait for the result of the task "t1"."""
        with self._operation(seconds, total) as operation:
            return TaskFollower(self, self._resender).result(operation, TaskState("t1", {}))

    def action_for(self, message, transport):
        action = self.script.get(message["method"], refusal(-32601))
        if isinstance(action, list):
            action = action.pop(0) if len(action) > 1 else action[0]
        return action(message, transport) if callable(action) else action

    def _operation(self, seconds, total, *arguments, **options):
        self.dialect()
        deadline = Deadline(seconds) if total is None else SilenceDeadline(seconds, Deadline(total))
        return Operation(self._tracer, "tools/call t", deadline, *arguments, **options)

    def _make_transport(self, tracer, name, legacy):
        self.transports.append(ScriptedTransport(self, name, legacy))
        return self.transports[-1]
