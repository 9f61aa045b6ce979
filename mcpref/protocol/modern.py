"""The modern era, from 2026-07-28.

- There is no handshake and no session. Every request carries the version, our capabilities and the log level in its
  `_meta`.
- The server sends no requests. When it needs input it returns `input_required`, and we send our request again with
  the answers ("Multi Round-Trip Requests").
- Changes arrive on a `subscriptions/listen` request that stays open. We keep one for the lists, and one for each
  resource.
"""

from __future__ import annotations

from collections.abc import Mapping

from ..errors import ProtocolError, RemoteError
from ..system.deadline import Deadline
from ..wire import jsonrpc, revisions
from ..wire.headers import standard_headers
from ..wire.jsonrpc import Message, member
from .connection import Call, Connection
from .dialect import CLIENT_INFO, LISTS, Context, Dialect, Topic
from .operation import Operation

_LIST_NAMES = ("tools", "resources", "prompts")


class Modern(Dialect):
    def __init__(self, connection: Connection, context: Context, version: str) -> None:
        super().__init__(connection, context, version)
        capabilities = context.handlers.capabilities(version)
        self.declares_tasks = revisions.TASKS_EXTENSION in capabilities.get("extensions", ())
        self._meta: Message = {
            revisions.PROTOCOL_VERSION: version,
            revisions.CLIENT_INFO: CLIENT_INFO,
            revisions.CLIENT_CAPABILITIES: capabilities,
        }
        self._listens: dict[Topic, Call] = {}  # The latest `subscriptions/listen` that was granted for each topic.

    def start_discovery(self, operation: Operation) -> Call:
        """Send `server/discover`, which asks for the server's versions and capabilities."""
        params, headers = self._add_envelope(operation, "server/discover", None)
        return self.connection.start(operation, "server/discover", params, headers)

    def finish_discovery(self, result: Message) -> Modern:
        self.connection.on_message = self._on_message
        info = member(result.get("_meta"), revisions.SERVER_INFO, dict) or result.get("serverInfo")
        self._describe_server(result, info)
        return self

    def request(self, operation: Operation, method: str, params: Message | None) -> Message:
        first_params, headers = self._add_envelope(operation, method, params)
        params, rounds = first_params, 0
        while True:
            try:
                result = self.connection.start(operation, method, params, headers).result()
            except RemoteError as error:
                self._raise_if_version_withdrawn(error)
                if error.code == jsonrpc.HEADER_MISMATCH and error.status == 400:
                    error.maybe_sent = False  # A server compares the headers with the body before it runs anything.
                if jsonrpc.demands_extension(error, revisions.TASKS_EXTENSION):
                    error.maybe_sent = False  # The work would have been the task's, and none was made.
                raise
            # A tool may do its work first and ask afterwards, so whatever goes wrong from here on, it may have run.
            operation.maybe_sent = True
            if not self._needs_input(operation, result):
                return result
            operation.needed_input = True
            if rounds == self.context.limits.input_rounds:
                raise self._too_many_rounds()
            if not result.get("inputRequests"):
                # The server only wants to be asked again, so we slow down a little more each time.
                operation.inbox.wait(Deadline(min(0.02 * rounds, 1, operation.deadline.left())), until=lambda: False)
            params, rounds = {**first_params, **self._answers(operation, result)}, rounds + 1

    def ping(self, operation: Operation) -> None:
        self.request(operation, "server/discover", None)  # This era has no `ping`.

    def set_log_level(self, operation: Operation, level: str) -> None:
        self._meta = {**self._meta, revisions.LOG_LEVEL: level}

    def subscribe(self, operation: Operation, topic: Topic, meta: Message) -> None:
        if topic is not LISTS:
            self._listen(operation, topic, {"resourceSubscriptions": [topic]}, meta)
        elif changing := self._lists_that_change():
            has_been_away = LISTS in self._listens
            self._listen(operation, LISTS, {f"{name}ListChanged": True for name in changing}, meta)
            for name in changing if has_been_away else ():  # A change in between would have gone unheard.
                self.context.on_notification(jsonrpc.notification(f"notifications/{name}/list_changed"))

    def unsubscribe(self, operation: Operation, uri: str, meta: Message) -> None:
        if call := self._listens.pop(uri, None):
            call.cancel("unsubscribed")

    def is_subscribed(self, topic: Topic) -> bool:
        if topic is LISTS and not self._lists_that_change():
            return True  # There is nothing to hear.
        call = self._listens.get(topic)
        return call is not None and call.outcome is None

    def _add_envelope(
        self, operation: Operation, method: str, params: Message | None
    ) -> tuple[Message, Mapping[str, str]]:
        """The params and the HTTP headers of a request, with what every request has to carry."""
        meta = self._meta
        if params and "_meta" in params:
            meta = {**meta, **(member(params, "_meta", dict) or {})}
        params = {**(params or {}), "_meta": meta}
        if not self.connection.transport.mirrors_headers:
            return params, {}
        return params, {**standard_headers(self.version, method, params), **operation.param_headers}

    def _needs_input(self, operation: Operation, result: Message) -> bool:
        kind = result.get("resultType")
        if kind is None:
            self.connection.tracer.forgive("the server's results have no resultType, so they are taken as complete")
        elif kind not in ("complete", "input_required") and not operation.takes_any_result:
            raise ProtocolError(f"unknown resultType {self.context.tracer.secrets.excerpt(repr(kind))}")
        return kind == "input_required"

    def _answers(self, operation: Operation, result: Message) -> Message:
        """What to add to a request, after a result that says `input_required`."""
        questions, context = member(result, "inputRequests", dict) or {}, self.context
        answers = {
            key: context.handlers.answer(operation, question, self.version, context.tracer.secrets)
            for key, question in questions.items()
        }
        # `requestState` is the server's memory between the rounds. It goes back untouched.
        added = {"inputResponses": answers or None, "requestState": result.get("requestState")}
        return {name: value for name, value in added.items() if value is not None}

    def _lists_that_change(self) -> list[str]:
        return [name for name in _LIST_NAMES if member(self.capabilities.get(name), "listChanged", bool)]

    def _listen(self, operation: Operation, topic: Topic, wanted: Message, meta: Message) -> None:
        """Open a subscription for the `wanted` notifications, and wait until the server has acknowledged it."""
        subscription = _Subscription(topic, wanted, self._listens, self.context)
        method = "subscriptions/listen"
        params, headers = self._add_envelope(operation, method, {"notifications": wanted, "_meta": meta})
        call = self.connection.start(operation, method, params, headers, listener=subscription)
        call.wait(operation.deadline, until=lambda: subscription.acknowledged)
        if not subscription.acknowledged:
            call.result()  # This raises, unless the server has ended the request politely.
        if not subscription.granted:
            call.cancel("not wanted any more")
            refusal = RemoteError("the server does not offer this subscription")
            refusal.maybe_sent = True
            raise refusal

    def _on_message(self, message: Message, in_reply_to: int | None) -> None:
        method, params = message["method"], message.get("params", {})
        subscription_id = (member(params, "_meta", dict) or {}).get(revisions.SUBSCRIPTION_ID)
        if jsonrpc.is_request(message):
            self.connection.tracer.forgive(f"ignoring a request, which a {self.version} server must not send", method)
        elif method == "notifications/cancelled":  # This is how a server ends a subscription.
            if (call := self.connection.pending(params.get("requestId"))) and call.listener:
                self.connection.resolve(call.id, RemoteError("the server cancelled it"))
        elif subscription_id is None:
            self.context.on_notification(message)
        elif (call := self.connection.pending(subscription_id)) and call.listener:
            call.listener.on_notification(call, message)
        # Otherwise it was on its way when we unsubscribed.


class _Subscription:
    """Follows one `subscriptions/listen`, on the transport's thread."""

    def __init__(self, topic: Topic, wanted: Message, listens: dict[Topic, Call], context: Context) -> None:
        self._topic, self._wanted, self._listens, self._context = topic, wanted, listens, context
        self.acknowledged = self.granted = False

    def on_notification(self, call: Call, message: Message) -> None:
        if message["method"] != "notifications/subscriptions/acknowledged":
            self._context.on_notification(message)
        elif not self.acknowledged:
            # An acknowledgement leaves out whatever the server will not send.
            promised = member(message.get("params"), "notifications", dict) or {}
            self.granted = any(promised.get(kind) for kind in self._wanted)
            if self.granted:
                # It replaces its predecessor here, so that no notification falls between the two or comes twice.
                predecessor, self._listens[self._topic] = self._listens.get(self._topic), call
                if predecessor is not None:
                    predecessor.cancel("replaced")
            self.acknowledged = True
            call.operation.inbox.wake()

    def on_end(self) -> None:
        if self.granted:
            self._context.on_subscription_end(self._topic)
