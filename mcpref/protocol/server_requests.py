"""Answering the requests that a legacy server sends of its own: a ping, or a question for a handler.

A question is usually caused by one of our calls, but does not say which. It counts as part of a call if

- it names a task that the call is following, or
- it came in the HTTP reply to the call, or
- all messages share one channel, and no other call can be running.

The handler then runs in that caller's `contextvars`, and the answer goes with that caller's headers. Otherwise it gets
neither, because a wrong guess would show one user's question to another.
"""

from __future__ import annotations

import threading
import time
from contextlib import ExitStack
from typing import NamedTuple

from ..errors import NoThread
from ..system.threads import join_all, start_thread
from ..trace import log
from ..wire import jsonrpc
from ..wire.jsonrpc import Message, member
from ..wire.revisions import RELATED_TASK
from .connection import Connection
from .dialect import Context
from .operation import Operation

_MAX_HANDLERS = 32  # That may run at once. Each takes a thread.
_STILL_RUNNING = 60.0  # Seconds for which a call that was given up may yet ask, since a server can ignore that.


class _Question(NamedTuple):
    id: object
    method: str
    params: Message
    version: str
    task_id: str | None
    asked_in: Operation | None  # The call that it is part of, if that is known.
    holds_up: list[Operation]  # The calls that may be waiting for its answer.


class ServerRequests:
    def __init__(self, connection: Connection, context: Context) -> None:
        self._connection, self._handlers, self._tracer = connection, context.handlers, connection.tracer
        self._threads: set[threading.Thread] = set()
        self._unanswered: set[str] = set()  # The `repr` of the id of each request that a handler is working on.

    def answer(self, request: Message, version: str, in_reply_to: int | None) -> None:
        """Answer a request, or start a handler that will. This runs on the transport's thread."""
        question = self._question(request, version, in_reply_to)

        def refuse(code: int, reason: str) -> None:
            self._connection.send_one_way(jsonrpc.error_response(question.id, code, reason), question.asked_in)

        self._threads -= {thread for thread in self._threads.copy() if not thread.is_alive()}
        if type(question.id) not in (int, str) or len(str(question.id)) > 1000:
            self._tracer.forgive("ignoring a request whose id is neither a short string nor an integer")
        elif question.method == "ping":
            self._connection.send_one_way(jsonrpc.response(question.id, {}), question.asked_in)
        elif question.method not in self._handlers.by_method:
            refuse(jsonrpc.METHOD_NOT_FOUND, "Method not found")
        elif what := self._handlers.not_offered(question.method, question.params, version):
            refuse(jsonrpc.INVALID_PARAMS, f"The client does not offer {what}")
        elif fault := self._handlers.fault(question.method, question.params):
            refuse(jsonrpc.INVALID_PARAMS, f"Invalid params: {fault}")
        elif len(self._threads) >= _MAX_HANDLERS or not self._start_handler(question):
            refuse(jsonrpc.INTERNAL_ERROR, "Too many requests at once")

    def cancel(self, request_id: object) -> None:
        self._unanswered.discard(repr(request_id))

    def close(self) -> None:
        join_all(self._threads.copy(), 1)

    def _question(self, request: Message, version: str, in_reply_to: int | None) -> _Question:
        connection, params = self._connection, request.get("params", {})
        task_id = member(member(params.get("_meta"), RELATED_TASK, dict), "taskId", str)
        if task_id is not None:
            follower = connection.task_operations.get(task_id)
            causes, is_certain = [follower] if follower else [], True
        elif in_reply_to is not None:
            call = connection.pending(in_reply_to)
            causes, is_certain = [call.operation] if call else [], True
        else:
            calls = [call for call in connection.awaited() if call.may_ask]
            causes = list({*(call.operation for call in calls), *connection.task_operations.copy().values()})
            has_given_up_a_call = time.monotonic() - connection.gave_up_at < _STILL_RUNNING
            # Where a request has a stream of its own, what comes on another is unrelated to it (transports,
            # "Listening for Messages from the Server").
            is_certain = len(causes) == 1 and not has_given_up_a_call and not connection.transport.has_reply_streams
        asked_in = causes[0] if causes and is_certain else None
        return _Question(request["id"], request["method"], params, version, task_id, asked_in, causes)

    def _start_handler(self, question: _Question) -> bool:
        """A handler may wait for a person, or call the client, so it needs a thread. Returns whether it got one."""
        self._unanswered.add(repr(question.id))
        context = question.asked_in.context if question.asked_in else None
        try:
            self._threads.add(start_thread(f"handler-{self._tracer.server}", lambda: self._run(question), context))
        except NoThread as error:
            self._unanswered.discard(repr(question.id))
            self._tracer.warn(f"refusing the server's {question.method}", error.cause)
            return False
        return True

    def _run(self, question: _Question) -> None:
        try:
            with ExitStack() as turns:
                for operation in question.holds_up:
                    turns.enter_context(operation.deadline.our_turn())
                answer = self._handlers.run(question.method, question.params, question.version)
            if question.task_id is not None:
                # Every message that belongs to a task has to say so (tasks, "Associating Task-Related Messages").
                meta = {**(member(answer, "_meta", dict) or {}), RELATED_TASK: {"taskId": question.task_id}}
                answer = jsonrpc.with_meta(answer, meta)
            reply = jsonrpc.response(question.id, answer)
            jsonrpc.encode(reply)  # An answer that is not JSON fails here, where the server can still be told.
        except Exception:
            # The exception's text is for our user, and not for the server.
            log.exception("mcp[%s]: the handler for %s failed", self._tracer.server, question.method)
            reply = jsonrpc.error_response(question.id, jsonrpc.INTERNAL_ERROR, "The client's handler failed")
        was_cancelled = repr(question.id) not in self._unanswered
        self._unanswered.discard(repr(question.id))
        if not was_cancelled:
            self._connection.send_one_way(reply, question.asked_in)
