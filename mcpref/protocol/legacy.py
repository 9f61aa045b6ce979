"""The legacy era, 2024-11-05 to 2025-11-25.

- A session opens with a handshake: the request `initialize`, then `notifications/initialized` ("Lifecycle").
- The server then remembers our capabilities, log level and subscriptions.
- When the server needs input, it sends a request of its own.
"""

from __future__ import annotations

import threading

from ..errors import NoThread, ProtocolError, RemoteError, SessionExpired, TransportError
from ..system.threads import join_all, start_thread
from ..trace import log
from ..wire import jsonrpc
from ..wire.jsonrpc import Message, member
from ..wire.revisions import LEGACY
from .connection import Call, Connection
from .dialect import CLIENT_INFO, LISTS, Context, Dialect, Topic
from .operation import Operation

_MAX_HANDLERS = 32  # That may run at once. Each takes a thread.


class Legacy(Dialect):
    def __init__(self, connection: Connection, context: Context, version: str) -> None:
        super().__init__(connection, context, version)
        self._subscribed: set[Topic] = set()
        self._handler_threads: set[threading.Thread] = set()
        self._unanswered: set[str] = set()  # The `repr` of the id of each request that a handler is working on.

    def start_handshake(self, operation: Operation) -> Call:
        """Send `initialize`, offering the version that we would like."""
        self.connection.on_message = self._on_message
        capabilities = self._context.handlers.capabilities(self.version)
        params = {"protocolVersion": self.version, "capabilities": capabilities, "clientInfo": CLIENT_INFO}
        return self.connection.start(operation, "initialize", params)

    def finish_handshake(self, operation: Operation, result: Message, *, pinned: bool) -> Legacy:
        """Take the version that the server chose, and say that we are ready. A `pinned` version must not change."""
        chosen = result.get("protocolVersion")
        if chosen not in ((self.version,) if pinned else LEGACY):
            shown = self._context.tracer.secrets.excerpt(repr(chosen))
            wanted = f"{self.version} was asked for" if pinned else f"mcpref speaks {', '.join(LEGACY)} in a session"
            raise ProtocolError(f"the server chose protocol version {shown}, but {wanted}")
        self.version = str(chosen)
        self._describe_server(result, result.get("serverInfo"))
        self.connection.transport.set_protocol_version(self.version)
        try:
            self.connection.notify("notifications/initialized", operation.deadline)
        except (RemoteError, TransportError) as error:
            # Some servers cannot take a notification at all, and serve requests all the same.
            if error.status not in (400, 405, 500) or isinstance(error, SessionExpired):
                raise
            self._context.tracer.forgive("the server refused notifications/initialized", error.cause)
        if self._context.handlers.by_method:
            self.connection.transport.listen(operation.deadline)
        return self

    def request(self, operation: Operation, method: str, params: Message | None) -> Message:
        for _ in range(self._context.limits.input_rounds + 1):
            try:
                return self.connection.start(operation, method, params).result()
            except RemoteError as error:
                if error.code == jsonrpc.UNSUPPORTED_VERSION and error.status == 400:
                    # Without that status, a legacy server may be using the code for something of its own.
                    raise self._version_withdrawn(error) from None
                if error.code != jsonrpc.URL_ELICITATION_REQUIRED:
                    raise
                operation.maybe_sent = True
                if not self._user_visits_urls(error):
                    raise
        raise self._too_many_rounds()

    def ping(self, operation: Operation) -> None:
        self.request(operation, "ping", None)

    def set_log_level(self, operation: Operation, level: str) -> None:
        if "logging" in self.capabilities:  # Otherwise there are no log messages to choose among.
            self.request(operation, "logging/setLevel", {"level": level})

    def subscribe(self, operation: Operation, topic: Topic, meta: Message) -> None:
        self.connection.transport.listen(operation.deadline)
        if topic is not LISTS:  # A legacy server announces changes to its lists without being asked.
            self.request(operation, "resources/subscribe", jsonrpc.with_meta({"uri": topic}, meta))
        self._subscribed.add(topic)

    def unsubscribe(self, operation: Operation, uri: str, meta: Message) -> None:
        self._subscribed.discard(uri)
        self.request(operation, "resources/unsubscribe", jsonrpc.with_meta({"uri": uri}, meta))

    def is_subscribed(self, topic: Topic) -> bool:
        return topic in self._subscribed

    def close(self) -> None:
        join_all(self._handler_threads.copy(), 1)

    def _user_visits_urls(self, error: RemoteError) -> bool:
        """In 2025-11-25 an error can list URLs for the user to visit first. Returns whether the user agreed to all."""
        elicit = self._context.handlers.by_method.get("elicitation/create")
        wanted = [item for item in member(error.data, "elicitations", list) or () if isinstance(item, dict)]
        return elicit is not None and bool(wanted) and all(elicit(item)["action"] == "accept" for item in wanted)

    # The rest is for what the server sends of its own accord.

    def _on_message(self, message: Message) -> None:
        params = message.get("params", {})
        if jsonrpc.is_request(message):
            self._on_request(message["id"], message["method"], params)
        elif message["method"] == "notifications/cancelled":
            self._unanswered.discard(repr(params.get("requestId")))
        else:
            self._context.on_notification(message)

    def _on_request(self, request_id: object, method: str, params: Message) -> None:
        def refuse(code: int, reason: str) -> None:
            self.connection.send_one_way(jsonrpc.error_response(request_id, code, reason))

        self._handler_threads -= {thread for thread in self._handler_threads.copy() if not thread.is_alive()}
        if type(request_id) not in (int, str) or len(str(request_id)) > 1000:
            self._context.tracer.forgive("ignoring a request whose id is neither a short string nor an integer")
        elif method == "ping":
            self.connection.send_one_way(jsonrpc.response(request_id, {}))
        elif method not in self._context.handlers.by_method:
            refuse(jsonrpc.METHOD_NOT_FOUND, "Method not found")
        elif what := self._context.handlers.not_offered(method, params, self.version):
            refuse(jsonrpc.INVALID_PARAMS, f"The client does not offer {what}")
        elif len(self._handler_threads) >= _MAX_HANDLERS or not self._start_handler(request_id, method, params):
            refuse(jsonrpc.INTERNAL_ERROR, "Too many requests at once")

    def _start_handler(self, request_id: object, method: str, params: Message) -> bool:
        """A handler may wait for a person, or call the client, so it needs a thread. Returns whether it got one."""
        self._unanswered.add(repr(request_id))
        try:
            name = f"handler-{self._context.tracer.server}"
            self._handler_threads.add(start_thread(name, lambda: self._answer(request_id, method, params)))
        except NoThread as error:
            self._unanswered.discard(repr(request_id))
            self._context.tracer.warn(f"refusing the server's {method}", error.cause)
            return False
        return True

    def _answer(self, request_id: object, method: str, params: Message) -> None:
        try:
            reply = jsonrpc.response(request_id, self._context.handlers.by_method[method](params))
            jsonrpc.encode(reply)  # An answer that is not JSON fails here, where the server can still be told.
        except Exception:
            # The exception's text is for our user, and not for the server.
            log.exception("mcp[%s]: the handler for %s failed", self._context.tracer.server, method)
            reply = jsonrpc.error_response(request_id, jsonrpc.INTERNAL_ERROR, "The client's handler failed")
        was_cancelled = repr(request_id) not in self._unanswered
        self._unanswered.discard(repr(request_id))
        if not was_cancelled:
            self.connection.send_one_way(reply)
