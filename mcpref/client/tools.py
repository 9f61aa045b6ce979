"""Listing tools, and remembering their definitions.

A call needs the tool's definition: to validate, to repeat some arguments as HTTP headers, and to know whether it may be
resent. So definitions are remembered from the last listing. One may be out of date without our having heard. Before
a remembered definition is allowed to fail a call, the tools are therefore listed again.
"""

from __future__ import annotations

import threading
from typing import NamedTuple

from ..errors import AuthRequired, ConfigError, ProtocolError, RemoteError, Timeout, TransportError
from ..optional import installed, need
from ..protocol.operation import Operation
from ..system.deadline import Deadline
from ..trace import Tracer
from ..wire import headers, jsonrpc
from ..wire.jsonrpc import Message, member
from ..wire.listings import Tool
from .paging import TOOLS, Pager
from .resend import Resender
from .supervisor import Supervisor
from .tasks import TaskFollower
from .tool_definition import ToolDefinition

_DIRECTIONS = {"both": ("in", "out"), "in": ("in",), "out": ("out",), "none": ()}

# Seconds for which a definition is believed, once listing again has shown that it was right. Otherwise a caller that
# keeps sending wrong arguments would cost a whole listing each time.
_CONFIRMED_FOR = 5.0
_WAIT_FOR_LISTING = 5.0  # Seconds that a call waits for another call's listing, which may never be answered.


class Listing(NamedTuple):
    definitions: dict[str, ToolDefinition]
    tool_changes: int  # The supervisor's count when the listing began. A higher count means that it is out of date.
    is_for_callers_only: bool = False  # Whether the client's own credentials were not enough to get it.


class Tools:
    def __init__(
        self, supervisor: Supervisor, resender: Resender, pager: Pager, tracer: Tracer, validate: str | None
    ) -> None:
        self._supervisor, self.resender, self._pager, self.tracer = supervisor, resender, pager, tracer
        self.follower = TaskFollower(supervisor, resender)
        self._validate = _checked(validate)
        self._directions: dict[str | None, tuple[str, ...]] = {}
        self.listing = Listing({}, -1)
        self._unlisted = ToolDefinition(None, tracer)
        self._listing_lock = threading.Lock()  # Calls hold this while they list, so that many at once list only once.
        self._confirmed: dict[str | None, Deadline] = {}  # By the tool's name. None stands for all unlisted tools.

    def list_all(self, operation: Operation, *, cached: bool = False) -> list[Tool]:
        listing = self._fetch(operation, cached)
        if not operation.used_cache:  # Calls and pins go only by what has just come from the server.
            self.listing = listing
        return [each.tool for each in listing.definitions.values() if each.tool and not each.fault]

    def left_out(self) -> dict[str, str]:
        """The tools that the last listing left out, and why."""
        return {name: each.fault for name, each in self.listing.definitions.items() if each.fault}

    def call_raw(self, operation: Operation, params: Message) -> Message:
        """Send a `tools/call` whose params the user has written. The tools are listed only if it lacks a header."""
        name, arguments = member(params, "name", str) or "", member(params, "arguments", dict) or {}

        def send(definition: ToolDefinition) -> Message:
            operation.param_headers = headers.param_headers(definition.mirrors, arguments)
            return self.resender.request(operation, "tools/call", params)

        try:
            return send(self.listing.definitions.get(name, self._unlisted))
        except RemoteError as error:
            if error.code != jsonrpc.HEADER_MISMATCH or not operation.may_resend():
                raise
        return send(self.fresh_definition(operation, name))

    def fresh_definition(self, operation: Operation, name: str) -> ToolDefinition:
        return self._list_again(operation, self.listing).get(name, self._unlisted)

    def current_definition(self, operation: Operation, name: str) -> ToolDefinition:
        """The remembered definition, unless the server has announced a change or was reconnected since."""
        if self.listing.tool_changes != self._supervisor.tool_changes:
            return self.fresh_definition(operation, name)
        return self.listing.definitions.get(name, self._unlisted)

    def definition_for(
        self, operation: Operation, params: Message, remembered: Listing, *, validate: bool
    ) -> ToolDefinition:
        """The definition to call a tool by. Raises if that rules the call out."""
        name, arguments, definitions = params["name"], params["arguments"], remembered.definitions
        if remembered.tool_changes != self._supervisor.tool_changes:
            definitions = self._list_again(operation, remembered)
        is_private = self.listing.is_for_callers_only and operation.has_own_credentials
        if is_private:
            definitions = self._list_as_caller(operation)
        definition = definitions.get(name, self._unlisted)
        error = definition.argument_error(arguments, validate, operation.deadline)
        is_in_doubt = (error is not None or definition is self._unlisted) and not is_private
        if is_in_doubt and (newer := self.newer_definition(operation, name, definition, remembered)):
            definition, error = newer, newer.argument_error(arguments, validate, operation.deadline)
        if error is not None:
            raise error
        return definition

    def newer_definition(
        self, operation: Operation, name: str, definition: ToolDefinition, remembered: Listing
    ) -> ToolDefinition | None:
        """What has become of a definition that is about to fail a call. None if it still holds."""
        key = name if definition.tool else None
        is_confirmed = key in self._confirmed and not self._confirmed[key].expired
        is_due = self.listing is remembered and not is_confirmed
        is_outdated = self.listing.tool_changes != self._supervisor.tool_changes
        if is_due or is_outdated:
            self._list_again(operation, self.listing)
        newest = self.listing.definitions.get(name, self._unlisted)
        if newest.tool != definition.tool:
            return newest
        if is_due:
            self._confirmed[key] = Deadline(_CONFIRMED_FOR)
        return None

    def _list_again(self, operation: Operation, outdated: Listing) -> dict[str, ToolDefinition]:
        """Replace a listing, unless another call does that first."""
        self._supervisor.check_usable()  # After a fork, the lock may be held by a thread that no longer exists.
        has_lock = self._listing_lock.acquire(timeout=min(_WAIT_FOR_LISTING, operation.deadline.left() / 2))
        tool_changes = self._supervisor.tool_changes
        try:
            if self.listing is outdated or self.listing.tool_changes != tool_changes:
                with operation.helper("tools/list") as listing:
                    self.list_all(listing)
        except (RemoteError, ProtocolError) as error:
            self.tracer.forgive("the tools could not be listed, so calls are not validated", error.cause)
            self.listing = Listing({}, tool_changes)
        except (TransportError, Timeout) as error:
            if operation.has_own_credentials and getattr(error, "status", None) in (401, 403):
                self.listing = Listing({}, tool_changes, is_for_callers_only=True)
                return {}
            if self._supervisor.status.state == "online":
                error.cause = f"listing the tools first: {error.cause}"
            raise
        finally:
            if has_lock:
                self._listing_lock.release()
        return self.listing.definitions

    def _list_as_caller(self, operation: Operation) -> dict[str, ToolDefinition]:
        """A listing for one call, with its credentials. It may differ from caller to caller, so it is not kept."""
        try:
            with operation.helper("tools/list") as listing:
                listing.headers, listing.context = operation.headers, operation.context
                return self._fetch(listing).definitions
        except (RemoteError, ProtocolError, AuthRequired):
            return {}  # The call goes unchecked, and the server has the last word.

    def _fetch(self, operation: Operation, cached: bool = False) -> Listing:
        mirrors_headers, tool_changes = self.mirrors_headers(operation), self._supervisor.tool_changes
        tools = self._pager.list_all(operation, TOOLS, cached=cached)
        definitions = {tool.name: ToolDefinition(tool, self.tracer, mirrors_headers=mirrors_headers) for tool in tools}
        return Listing(definitions, tool_changes)

    def mirrors_headers(self, operation: Operation) -> bool:
        return self._supervisor.dialect(operation).connection.transport.mirrors_headers

    def directions_for(self, validate: str | None) -> tuple[str, ...]:
        """Which of "in" and "out" to validate. By default that is both, if jsonschema is installed."""
        validate = self._validate if validate is None else _checked(validate)
        if validate not in self._directions:
            directions = _DIRECTIONS[validate or "both"]
            try:
                # By default the slow import is put off, since plain schemas never need it.
                if directions and (validate or not installed("jsonschema")):
                    need("jsonschema", "validation")
            except ConfigError as error:
                if validate is not None:
                    raise
                self.tracer.warn("arguments and results are not validated", error.cause)
                directions = ()
            self._directions[validate] = directions
        return self._directions[validate]


def _checked(validate: str | None) -> str | None:
    if validate not in (None, *_DIRECTIONS):
        raise ConfigError(f"validate must be one of {', '.join(_DIRECTIONS)}, not {validate!r}")
    return validate
