"""The legacy era, 2024-11-05 to 2025-11-25.

- A session opens with a handshake: the request `initialize`, then `notifications/initialized` ("Lifecycle").
- The server then remembers our capabilities, log level and subscriptions.
- When the server needs input, it sends a request of its own. `server_requests.py` answers those.
"""

from __future__ import annotations

from ..errors import ProtocolError, RemoteError, SessionExpired, TransportError
from ..wire import jsonrpc
from ..wire.jsonrpc import Message, member
from ..wire.revisions import LEGACY
from .connection import Call, Connection
from .dialect import CLIENT_INFO, LISTS, Context, Dialect, Topic
from .handlers import run_handler
from .operation import Operation
from .server_requests import ServerRequests


class Legacy(Dialect):
    def __init__(self, connection: Connection, context: Context, version: str) -> None:
        super().__init__(connection, context, version)
        self._subscribed: set[Topic] = set()
        self._server_requests = ServerRequests(connection, context)

    def start_handshake(self, operation: Operation) -> Call:
        """Send `initialize`, offering the version that we would like."""
        self.connection.on_message = self._on_message
        capabilities = self.context.handlers.capabilities(self.version)
        params = {"protocolVersion": self.version, "capabilities": capabilities, "clientInfo": CLIENT_INFO}
        return self.connection.start(operation, "initialize", params)

    def finish_handshake(self, operation: Operation, result: Message, *, pinned: bool) -> Legacy:
        """Take the version that the server chose, and say that we are ready. A `pinned` version must not change."""
        chosen = result.get("protocolVersion")
        if chosen not in ((self.version,) if pinned else LEGACY):
            shown = self.context.tracer.secrets.excerpt(repr(chosen))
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
            self.connection.tracer.forgive("the server refused notifications/initialized", error.cause)
        if self.context.handlers.by_method:
            self.connection.transport.listen(operation.deadline)
        return self

    def request(self, operation: Operation, method: str, params: Message | None) -> Message:
        for _ in range(self.context.limits.input_rounds + 1):
            try:
                return self.connection.start(operation, method, params).result()
            except RemoteError as error:
                self._raise_if_version_withdrawn(error)
                if error.code != jsonrpc.URL_ELICITATION_REQUIRED:
                    raise
                operation.maybe_sent = True
                if not self._user_visits_urls(operation, error):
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
        self._server_requests.close()

    def _user_visits_urls(self, operation: Operation, error: RemoteError) -> bool:
        """In 2025-11-25 an error can list URLs for the user to visit first. Returns whether the user agreed to all."""
        elicit = self.context.handlers.by_method.get("elicitation/create")
        wanted = [item for item in member(error.data, "elicitations", list) or () if isinstance(item, dict)]
        if elicit is None or not wanted:
            return False
        return all(run_handler(operation, elicit, item)["action"] == "accept" for item in wanted)

    def _on_message(self, message: Message, in_reply_to: int | None) -> None:
        """Take what the server sends of its own accord."""
        if jsonrpc.is_request(message):
            self._server_requests.answer(message, self.version, in_reply_to)
        elif message["method"] == "notifications/cancelled":
            self._server_requests.cancel(message.get("params", {}).get("requestId"))
        else:
            self.context.on_notification(message)
