"""The modern era, from 2026-07-28.

There is no session. Every request carries the version, our capabilities and the log level in its `_meta`. A server
that needs input returns `input_required`, and we send the request again with the answers. Changes arrive on a
`subscriptions/listen` request that stays open: we keep one for the lists, and one for each resource.
"""

from __future__ import annotations

import time
from collections.abc import Mapping
from dataclasses import dataclass

from ..errors import ProtocolError, RemoteError, SessionExpired
from ..system.deadline import Deadline
from ..wire import jsonrpc, revisions
from ..wire.headers import standard_headers
from ..wire.jsonrpc import Message, member
from .connection import Call, Connection, OnProgress
from .dialect import CLIENT_INFO, Context, Dialect

_LISTS = ("tools", "resources", "prompts")


@dataclass
class _Subscription:
    key: str | None  # a resource's URI, or None for the lists
    params: Message
    call: Call
    acknowledged: bool = False
    granted: bool = False  # an acknowledgement leaves out what the server will not send


class Modern(Dialect):
    def __init__(self, connection: Connection, context: Context, version: str) -> None:
        super().__init__(connection, context, version)
        self._meta: Message = {
            revisions.PROTOCOL_VERSION: version,
            revisions.CLIENT_INFO: CLIENT_INFO,
            revisions.CLIENT_CAPABILITIES: context.handlers.capabilities(version),
        }
        self._subscriptions: dict[str | None, _Subscription] = {}
        self._opening: dict[int | None, _Subscription] = {}  # by request id

    def begin(self, deadline: Deadline) -> Call:
        """Send `server/discover`."""
        params, headers = self._dress("server/discover", None, None)
        return self.connection.begin(self.connection.new_call(), "server/discover", params, deadline, headers)

    def finish(self, result: Message) -> Modern:
        self.connection.on_message = self._on_message
        self._describe(result, member(result.get("_meta"), revisions.SERVER_INFO, dict) or result.get("serverInfo"))
        return self

    def request(
        self,
        method: str,
        params: Message | None,
        deadline: Deadline,
        headers: Mapping[str, str] | None = None,
        on_progress: OnProgress = None,
    ) -> Message:
        params, headers = self._dress(method, params, headers)
        sent = params
        for turn in range(self._context.limits.input_rounds + 1):
            try:
                result = self.connection.request(method, sent, deadline, headers, on_progress)
            except RemoteError as error:
                if error.code == jsonrpc.UNSUPPORTED_VERSION:
                    raise SessionExpired(f"the server no longer speaks {self.version}: {error.cause}") from None
                raise
            kind = result.get("resultType")
            if kind is None:
                self._context.tracer.warn("the server's results have no resultType, so they are taken as complete")
            if kind in (None, "complete"):
                return result
            if kind != "input_required":
                raise ProtocolError(f"unknown resultType {self._context.tracer.secrets.excerpt(repr(kind))}")
            if turn < self._context.limits.input_rounds:
                sent = {**params, **self._answers(result, pause=min(0.02 * turn, 1, deadline.left()))}
        raise self._too_many_rounds()

    def ping(self, deadline: Deadline) -> None:
        self.request("server/discover", None, deadline)

    def set_log_level(self, level: str, deadline: Deadline) -> None:
        self._meta = {**self._meta, revisions.LOG_LEVEL: level}

    def watch(self, deadline: Deadline) -> None:
        changing = [name for name in _LISTS if member(self.capabilities.get(name), "listChanged", bool)]
        if not changing:
            self.settled.add(None)
            return
        again = None in self._subscriptions
        self._listen(None, {"notifications": {f"{name}ListChanged": True for name in changing}}, deadline)
        for name in changing if again else ():  # a change in between would have gone unheard
            self._context.on_notification(jsonrpc.notification(f"notifications/{name}/list_changed"))

    def subscribe(self, uri: str, meta: Message, deadline: Deadline) -> None:
        params = {"notifications": {"resourceSubscriptions": [uri]}, "_meta": meta}
        self._listen(uri, params, deadline)

    def unsubscribe(self, uri: str, meta: Message, deadline: Deadline) -> None:
        self.settled.discard(uri)
        if subscription := self._subscriptions.pop(uri, None):
            self.connection.cancel(subscription.call, "unsubscribed")

    def needs_opening(self, key: str | None) -> bool:
        subscription = self._subscriptions.get(key)
        return super().needs_opening(key) and (subscription is None or subscription.call.outcome is not None)

    def _dress(
        self, method: str, params: Message | None, headers: Mapping[str, str] | None
    ) -> tuple[Message, Mapping[str, str]]:
        """Add what every request carries."""
        params = {**(params or {}), "_meta": {**self._meta, **(member(params, "_meta", dict) or {})}}
        if not self.connection.transport.mirrors_headers:
            return params, {}
        return params, {**standard_headers(self.version, method, params), **(headers or {})}

    def _answers(self, result: Message, pause: float) -> Message:
        """What to add to a request, after a result that says `input_required`."""
        questions, answers = member(result, "inputRequests", dict) or {}, {}
        for key, question in questions.items():
            method, params = member(question, "method", str) or "", member(question, "params", dict) or {}
            if method not in self._context.handlers.by_method:
                shown = self._context.tracer.secrets.excerpt(repr(method))
                raise ProtocolError(
                    f"the server asks for {shown}, which was not offered; give on_elicit, on_sample or roots"
                )
            if what := self._context.handlers.not_offered(method, params, self.version):
                raise ProtocolError(f"the server asks for {what}, which was not offered")
            answers[key] = self._context.handlers.by_method[method](params)
        if not questions:
            time.sleep(pause)  # the server only wants to be asked again
        added = {"inputResponses": answers or None, "requestState": result.get("requestState")}
        return {name: value for name, value in added.items() if value is not None}

    def _listen(self, key: str | None, params: Message, deadline: Deadline) -> None:
        """Open a subscription, and once the server has acknowledged it let it replace any other under `key`."""
        call = self.connection.new_call()
        call.on_end = self._context.on_trouble
        self._opening[call.id] = new = _Subscription(key, params, call)
        try:
            dressed, headers = self._dress("subscriptions/listen", params, None)
            self.connection.begin(call, "subscriptions/listen", dressed, deadline, headers)
            call.wait(deadline, until=lambda: new.acknowledged)
            if not new.acknowledged:
                self.connection.result(call, deadline)  # raises, unless the server ended it politely
            if not new.granted:
                raise RemoteError("the server does not offer this subscription")
        except BaseException:
            self.connection.cancel(call, "not wanted any more")
            raise
        finally:
            del self._opening[call.id]

    def _acknowledged(self, new: _Subscription, granted: Message) -> None:
        # On the reader's thread, so that no notification falls between the old subscription and the new.
        new.granted = any(granted.get(kind) for kind in new.params["notifications"])
        if new.granted:
            old, self._subscriptions[new.key] = self._subscriptions.get(new.key), new
            if old is not None and old is not new:
                self.connection.cancel(old.call, "replaced")
        new.acknowledged = True
        new.call.mailbox.put(None)

    def _on_message(self, message: Message) -> None:
        method, params = message["method"], member(message, "params", dict) or {}
        tag = jsonrpc.own_id((member(params, "_meta", dict) or {}).get(revisions.SUBSCRIPTION_ID))
        if jsonrpc.is_request(message):
            self._context.tracer.warn(f"ignoring a request, which a {self.version} server must not send", method)
        elif method == "notifications/subscriptions/acknowledged":
            if subscription := self._opening.get(tag):
                self._acknowledged(subscription, member(params, "notifications", dict) or {})
        elif method == "notifications/cancelled":  # the server ends a subscription
            self.connection.end(jsonrpc.own_id(params.get("requestId")) or 0, RemoteError("the server cancelled it"))
        elif tag is None or self.connection.is_pending(tag):  # else we have unsubscribed
            self._context.on_notification(message)
