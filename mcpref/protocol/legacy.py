"""The legacy era, 2024-11-05 to 2025-11-25.

A session opens with `initialize` and `notifications/initialized`. The server then remembers our capabilities, log
level and subscriptions. When it needs input, it sends a request of its own.
"""

from __future__ import annotations

import threading
from collections.abc import Mapping

from ..errors import ProtocolError, RemoteError, SessionExpired, TransportError
from ..system.deadline import Deadline
from ..system.mailbox import Mailbox
from ..trace import log
from ..wire import jsonrpc
from ..wire.jsonrpc import Message, member
from ..wire.revisions import LEGACY
from .connection import Call, Connection, OnProgress
from .dialect import CLIENT_INFO, Context, Dialect

_HANDLERS = 32  # that may run at once


class Legacy(Dialect):
    def __init__(self, connection: Connection, context: Context, version: str) -> None:
        super().__init__(connection, context, version)
        self._running: set[threading.Thread] = set()
        self._unanswered: set[str] = set()  # the ids of the server's requests, which may be any JSON, as text

    def begin(self, deadline: Deadline, mailbox: Mailbox[Message | None] | None = None) -> Call:
        """Send `initialize`, offering the version that we would like."""
        self.connection.on_message = self._on_message
        capabilities = self._context.handlers.capabilities(self.version)
        params = {"protocolVersion": self.version, "capabilities": capabilities, "clientInfo": CLIENT_INFO}
        return self.connection.begin(self.connection.new_call(mailbox), "initialize", params, deadline)

    def finish(self, result: Message, deadline: Deadline, pinned: bool) -> Legacy:
        """Take the version that the server chose, and say that we are ready."""
        chosen = result.get("protocolVersion")
        if chosen not in ((self.version,) if pinned else LEGACY):
            shown = self._context.tracer.secrets.excerpt(repr(chosen))
            wanted = f"{self.version} was asked for" if pinned else f"mcpref speaks {', '.join(LEGACY)} in a session"
            raise ProtocolError(f"the server chose protocol version {shown}, but {wanted}")
        self.version = str(chosen)
        self._describe(result, result.get("serverInfo"))
        self.connection.transport.opened(self.version)
        try:
            self.connection.notify("notifications/initialized", deadline)
        except (RemoteError, TransportError) as error:
            if error.status not in (400, 405, 500) or isinstance(error, SessionExpired):
                raise
            self._context.tracer.warn("the server refused notifications/initialized", error.cause)
        if self._context.handlers.by_method:
            self.connection.transport.listen(deadline)
        return self

    def request(
        self,
        method: str,
        params: Message | None,
        deadline: Deadline,
        headers: Mapping[str, str] | None = None,
        on_progress: OnProgress = None,
    ) -> Message:
        for _ in range(self._context.limits.input_rounds + 1):
            try:
                return self.connection.request(method, params, deadline, on_progress=on_progress)
            except RemoteError as error:
                if error.code != jsonrpc.URL_ELICITATION_REQUIRED or not self._visit(error):
                    raise
        raise self._too_many_rounds()

    def ping(self, deadline: Deadline) -> None:
        self.request("ping", None, deadline)

    def set_log_level(self, level: str, deadline: Deadline) -> None:
        if "logging" in self.capabilities:  # else there are no log messages to choose among
            self.request("logging/setLevel", {"level": level}, deadline)

    def watch(self, deadline: Deadline) -> None:
        self.connection.transport.listen(deadline)
        self.settled.add(None)

    def subscribe(self, uri: str, meta: Message, deadline: Deadline) -> None:
        self.connection.transport.listen(deadline)
        self.request("resources/subscribe", {"uri": uri, "_meta": meta} if meta else {"uri": uri}, deadline)
        self.settled.add(uri)

    def unsubscribe(self, uri: str, meta: Message, deadline: Deadline) -> None:
        self.settled.discard(uri)
        self.request("resources/unsubscribe", {"uri": uri, "_meta": meta} if meta else {"uri": uri}, deadline)

    def close(self) -> None:
        deadline = Deadline(1)
        for thread in self._running - {threading.current_thread()}:
            if thread.is_alive():
                thread.join(deadline.left())

    def _visit(self, error: RemoteError) -> bool:
        """In 2025-11-25 an error can list URLs for the user to visit first. Returns whether the user agreed to all."""
        elicit = self._context.handlers.by_method.get("elicitation/create")
        wanted = [item for item in member(error.data, "elicitations", list) or () if isinstance(item, dict)]
        return elicit is not None and bool(wanted) and all(elicit(item)["action"] == "accept" for item in wanted)

    def _on_message(self, message: Message) -> None:
        if jsonrpc.is_request(message):
            self._on_request(message["id"], message["method"], member(message, "params", dict) or {})
        elif message["method"] == "notifications/cancelled":
            self._unanswered.discard(repr((member(message, "params", dict) or {}).get("requestId")))
        else:
            self._context.on_notification(message)

    def _on_request(self, request_id: object, method: str, params: Message) -> None:
        def refuse(code: int, reason: str) -> None:
            self.connection.post(jsonrpc.error_response(request_id, code, reason))

        if type(request_id) not in (int, str) or len(str(request_id)) > 1000:
            self._context.tracer.warn("ignoring a request whose id is neither a short string nor an integer")
        elif method == "ping":
            self.connection.post(jsonrpc.response(request_id, {}))
        elif method not in self._context.handlers.by_method:
            refuse(jsonrpc.METHOD_NOT_FOUND, "Method not found")
        elif what := self._context.handlers.not_offered(method, params, self.version):
            refuse(jsonrpc.INVALID_PARAMS, f"The client does not offer {what}")
        elif len(self._running) >= _HANDLERS:
            refuse(jsonrpc.INTERNAL_ERROR, "Too many requests at once")
        else:
            # On a thread of its own: a handler may wait for a person, or call the client.
            name = f"mcpref-handler-{self._context.tracer.server}"
            thread = threading.Thread(target=self._answer, args=(request_id, method, params), name=name, daemon=True)
            self._unanswered.add(repr(request_id))
            self._running.add(thread)
            thread.start()

    def _answer(self, request_id: object, method: str, params: Message) -> None:
        try:
            reply = jsonrpc.response(request_id, self._context.handlers.by_method[method](params))
            jsonrpc.encode(reply)
        except Exception:  # its text is for our user, not for the server
            log.exception("mcp[%s]: the handler for %s failed", self._context.tracer.server, method)
            reply = jsonrpc.error_response(request_id, jsonrpc.INTERNAL_ERROR, "The client's handler failed")
        if repr(request_id) in self._unanswered:  # else the server has cancelled it
            self._unanswered.discard(repr(request_id))
            self.connection.post(reply)
        self._running.discard(threading.current_thread())
