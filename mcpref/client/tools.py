"""Listing and calling tools.

A call needs the tool's definition: to validate, to mirror arguments into headers, and to know whether it may be
repeated. So definitions are remembered from the last listing. One may be out of date without our having heard. Before
a remembered definition is allowed to fail a call, the tools are therefore listed again.
"""

from __future__ import annotations

import threading
from contextlib import suppress
from typing import NamedTuple

from ..errors import ConfigError, Error, ProtocolError, RemoteError, Timeout, TransportError
from ..optional import installed, need
from ..protocol.dialect import Dialect
from ..protocol.operation import Operation
from ..system.deadline import Deadline
from ..trace import Tracer
from ..wire import content, headers, jsonrpc
from ..wire.content import ToolResult
from ..wire.jsonrpc import Message
from ..wire.listings import Tool
from .paging import TOOLS, Pager
from .resend import Resender
from .supervisor import Supervisor
from .tool_definition import ToolDefinition

_DIRECTIONS = {"both": ("in", "out"), "in": ("in",), "out": ("out",), "none": ()}

# Seconds for which the definitions are believed, once listing again has shown that they were right. Otherwise a
# caller that keeps sending wrong arguments would cost a whole listing each time.
_CONFIRMED_FOR = 5.0


class _Listing(NamedTuple):
    definitions: dict[str, ToolDefinition]
    tool_changes: int  # The supervisor's count when the listing began. A higher count means that it is out of date.


class Tools:
    def __init__(
        self, supervisor: Supervisor, resender: Resender, pager: Pager, tracer: Tracer, validate: str | None
    ) -> None:
        self._supervisor, self._resender, self._pager, self._tracer = supervisor, resender, pager, tracer
        self._validate = _checked(validate)
        self._directions: dict[str | None, tuple[str, ...]] = {}
        self._listing = _Listing({}, -1)
        self._unlisted = ToolDefinition(None, tracer)
        self._listing_lock = threading.Lock()  # Calls hold this while they list, so that many at once list only once.
        self._confirmed = Deadline(0)

    def list_all(self, operation: Operation) -> list[Tool]:
        mirrors_headers = self._mirrors_headers(operation)
        tool_changes = self._supervisor.tool_changes
        tools = self._pager.list_all(operation, TOOLS)
        definitions = {tool.name: ToolDefinition(tool, self._tracer, mirrors_headers=mirrors_headers) for tool in tools}
        self._listing = _Listing(definitions, tool_changes)
        return [tool for tool in tools if not definitions[tool.name].fault]

    def left_out(self) -> dict[str, str]:
        """The tools that the last listing left out, and why."""
        return {name: each.fault for name, each in self._listing.definitions.items() if each.fault}

    def call(self, operation: Operation, params: Message, validate: str | None) -> ToolResult:
        name, arguments, directions = params["name"], params["arguments"], self._directions_for(validate)
        remembered = self._listing
        definition = self._definition_for(operation, params, remembered, validate="in" in directions)

        def send(dialect: Dialect) -> Message:
            operation.repeatable = definition.repeatable
            operation.headers = headers.param_headers(definition.mirrors, arguments) if definition.mirrors else {}
            return dialect.request(operation, "tools/call", params)

        try:
            raw = self._resender.run(operation, send)
        except RemoteError as error:
            # Where no headers are mirrored, this code is a server's own, and the tool may have run.
            if error.code != jsonrpc.HEADER_MISMATCH or error.maybe_sent or not operation.may_resend():
                raise
            self._tracer.note("the server found the headers wrong and ran nothing, so the tools are listed again")
            definition = self._list_again(operation, self._listing).get(name, self._unlisted)
            raw = self._resender.run(operation, send)

        result = content.tool_result(raw, self._tracer.forgive)
        if "out" in directions and (problem := definition.result_error(result, operation.deadline)):
            with suppress(Error):  # Whatever goes wrong now, the caller must hear that the tool ran.
                if newer := self._newer_definition(operation, name, definition, remembered):
                    problem = newer.result_error(result, operation.deadline)
            if problem:
                raise problem
        return result

    def _definition_for(
        self, operation: Operation, params: Message, remembered: _Listing, *, validate: bool
    ) -> ToolDefinition:
        """The definition to call a tool by. Raises if that rules the call out."""
        name, arguments, definitions = params["name"], params["arguments"], remembered.definitions
        if remembered.tool_changes != self._supervisor.tool_changes:
            definitions = self._list_again(operation, remembered)
        definition = definitions.get(name, self._unlisted)
        error = definition.argument_error(arguments, validate, operation.deadline)
        is_in_doubt = error is not None or definition is self._unlisted
        if is_in_doubt and (newer := self._newer_definition(operation, name, definition, remembered)):
            definition, error = newer, newer.argument_error(arguments, validate, operation.deadline)
        if error is not None:
            raise error
        return definition

    def _newer_definition(
        self, operation: Operation, name: str, definition: ToolDefinition, remembered: _Listing
    ) -> ToolDefinition | None:
        """What has become of a definition that is about to fail a call. None if it still holds."""
        is_due = self._listing is remembered and self._confirmed.expired
        is_outdated = self._listing.tool_changes != self._supervisor.tool_changes
        if is_due or is_outdated:
            self._list_again(operation, self._listing)
        newest = self._listing.definitions.get(name, self._unlisted)
        if newest.tool != definition.tool:
            return newest
        if is_due:
            self._confirmed = Deadline(_CONFIRMED_FOR)
        return None

    def _list_again(self, operation: Operation, outdated: _Listing) -> dict[str, ToolDefinition]:
        """Replace a listing, unless another call does that first."""
        deadline = operation.deadline
        self._supervisor.check_usable()  # After a fork, the lock may be held by a thread that no longer exists.
        if not self._listing_lock.acquire(timeout=deadline.left()):
            raise Timeout(f"listing the tools first: no answer within {deadline.seconds:g} s")
        tool_changes = self._supervisor.tool_changes
        try:
            if self._listing is outdated or self._listing.tool_changes != tool_changes:
                with operation.on_the_side("tools/list") as listing:
                    self.list_all(listing)
        except (RemoteError, ProtocolError) as error:
            self._tracer.forgive("the tools could not be listed, so calls are not validated", error.cause)
            self._listing = _Listing({}, tool_changes)
        except (TransportError, Timeout) as error:
            if self._supervisor.status.state == "online":
                error.cause = f"listing the tools first: {error.cause}"
            raise
        finally:
            self._listing_lock.release()
        return self._listing.definitions

    def _mirrors_headers(self, operation: Operation) -> bool:
        return self._supervisor.dialect(operation.deadline).connection.transport.mirrors_headers

    def _directions_for(self, validate: str | None) -> tuple[str, ...]:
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
                self._tracer.warn("arguments and results are not validated", error.cause)
                directions = ()
            self._directions[validate] = directions
        return self._directions[validate]


def _checked(validate: str | None) -> str | None:
    if validate not in (None, *_DIRECTIONS):
        raise ConfigError(f"validate must be one of {', '.join(_DIRECTIONS)}, not {validate!r}")
    return validate
