"""Listing and calling tools.

A call needs the tool's definition: to validate, to mirror arguments into headers, and to know whether it may be
repeated. Definitions are remembered from the last listing. One may be out of date without our having heard, so before
a remembered definition is allowed to fail a call, the tools are listed again.
"""

from __future__ import annotations

from contextlib import suppress
from typing import Any

from ..errors import (
    ConfigError,
    Error,
    InvalidArguments,
    NoVerdict,
    ProtocolError,
    RemoteError,
    SchemaError,
    Timeout,
    TransportError,
)
from ..optional import installed, need
from ..protocol.connection import OnProgress
from ..system.deadline import Deadline
from ..trace import Tracer
from ..wire import content, headers, jsonrpc, listings
from ..wire.content import ToolResult
from ..wire.jsonrpc import Message
from ..wire.listings import Tool
from ..wire.schema import Schema
from .link import ServerLink

_VALIDATE = {"both": ("in", "out"), "in": ("in",), "out": ("out",), "none": ()}


class Tools:
    def __init__(self, link: ServerLink, tracer: Tracer, validate: str | None) -> None:
        self._link, self._tracer, self._validate = link, tracer, _checked(validate)
        self._known: dict[str, _Definition] = {}
        self._known_at = -1  # the link's count of changes, when they were listed
        self._directions: dict[str | None, tuple[str, ...]] = {}

    def list_all(self, deadline: Deadline) -> list[Tool]:
        mirrored, changes = self._mirrored(deadline), self._link.tools_changed
        tools = self._link.pages("tools/list", "tools", listings.tool, "name", deadline)
        known = {tool.name: _Definition(tool, mirrored, self._tracer) for tool in tools}
        self._known, self._known_at = known, changes
        return [tool for tool in tools if not known[tool.name].fault]

    def left_out(self) -> dict[str, str]:
        """The tools that the last listing left out, and why."""
        return {name: definition.fault for name, definition in self._known.items() if definition.fault}

    def call(self, params: Message, validate: str | None, deadline: Deadline, on_progress: OnProgress) -> ToolResult:
        name, arguments, checks = params["name"], params["arguments"], self._checks(validate)

        def send(definition: _Definition) -> ToolResult:
            mirrored = headers.param_headers(definition.mirrors, arguments) if definition.mirrors else None
            repeatable = definition.repeatable
            return content.tool_result(
                self._link.request(
                    "tools/call", params, deadline, repeatable=repeatable, headers=mirrored, on_progress=on_progress
                )
            )

        definition = self._known.get(name) if self._known_at == self._link.tools_changed else None
        if definition is None or definition.refusal(arguments, "in" in checks, deadline):
            definition = self._look_up(name, deadline)
            if error := definition.refusal(arguments, "in" in checks, deadline):
                raise error
        try:
            result = send(definition)
        except RemoteError as mismatch:
            # Where no headers are mirrored, this code is a server's own, and says nothing of whether the tool ran.
            if mismatch.code != jsonrpc.HEADER_MISMATCH or not self._mirrored(deadline):
                raise
            self._tracer.note("the server found the headers wrong and ran nothing, so the tools are listed again")
            result = send(definition := self._look_up(name, deadline))
        if "out" in checks and definition.objection(result, deadline):
            with suppress(Error):  # whatever goes wrong now, the caller must hear that the tool ran
                definition = self._look_up(name, deadline)
            if error := definition.objection(result, deadline):
                raise error
        for block in result.content:
            if isinstance(block, content.Unknown):
                self._tracer.warn("a content block is unknown or malformed, and is kept as it came", repr(block.type))
        return result

    def _mirrored(self, deadline: Deadline) -> bool:
        return self._link.supervisor.dialect(deadline).connection.transport.mirrors_headers

    def _look_up(self, name: str, deadline: Deadline) -> _Definition:
        try:
            self.list_all(deadline)
        except (RemoteError, ProtocolError) as error:
            self._tracer.warn("the tools could not be listed, so calls are not validated", error.cause)
            self._known, self._known_at = {}, self._link.tools_changed
        except (TransportError, Timeout) as error:
            error.maybe_sent = False  # that was said of the listing, and the call has not left
            if self._link.supervisor.state == "online":
                error.cause = f"listing the tools first: {error.cause}"
            raise
        if name in self._known:
            return self._known[name]
        # A server may have tools that it does not list, so it gets the last word.
        return _Definition(listings.tool({"name": name or "?"}), False, self._tracer)

    def _checks(self, validate: str | None) -> tuple[str, ...]:
        """Which of "in" and "out" to validate. By default both, if jsonschema is there."""
        validate = self._validate if validate is None else _checked(validate)
        if validate not in self._directions:
            directions = _VALIDATE[validate or "both"]
            try:
                if directions and (validate or not installed("jsonschema")):
                    need("jsonschema", "validation")
            except ConfigError as error:
                if validate is not None:
                    raise
                self._tracer.warn("arguments and results are not validated", error.cause)
                directions = ()
            self._directions[validate] = directions
        return self._directions[validate]


class _Definition:
    """A listed tool. Its schemas are prepared at its first call."""

    def __init__(self, tool: Tool, mirrored: bool, tracer: Tracer) -> None:
        self._raw = {"inputSchema": tool.input_schema, "outputSchema": tool.output_schema}
        self._schemas: dict[str, Schema] = {}
        self._name, self._warn, self._excerpt = tool.name, tracer.warn, tracer.secrets.excerpt
        self.repeatable = tool.annotations.get("readOnlyHint") is True or tool.annotations.get("idempotentHint") is True
        self.mirrors: headers.Mirrors = {}
        self.fault = ""  # why the tool is left out of the list
        try:
            if not isinstance(tool.input_schema, dict):
                raise SchemaError("its inputSchema is not an object")
            self.mirrors = headers.mirrors(tool.input_schema) if mirrored else {}
        except SchemaError as error:
            self.fault = self._excerpt(error.cause)
            tracer.warn(f"leaving out the tool {tool.name!r}", self.fault)

    def refusal(self, arguments: Message, validate: bool, deadline: Deadline) -> Error | None:
        """Why these arguments cannot be sent."""
        try:
            problem = validate and self._problem("inputSchema", arguments, deadline)
        except SchemaError as error:
            return SchemaError(f'its inputSchema is unusable: {self._excerpt(error.cause)}; validate="none" skips it')
        return SchemaError(self.fault) if self.fault else InvalidArguments(problem) if problem else None

    def objection(self, result: ToolResult, deadline: Deadline) -> Error | None:
        """Why this result cannot be accepted."""
        if self._raw["outputSchema"] is None or result.is_error:
            return None
        try:
            problem = self._problem("outputSchema", result.structured, deadline)
        except SchemaError as error:  # the tool has run, and its result may be fine
            self._warn(f"the outputSchema of {self._name!r} is unusable, so its results are not validated", error.cause)
            return None
        if problem is None:
            return None
        problem = "it has no structured content" if result.structured is None else problem
        cause = f'the tool ran, but its result breaks its outputSchema: {problem}; validate="in" accepts the result'
        return ProtocolError(cause, result=result)

    def _problem(self, which: str, value: Any, deadline: Deadline) -> str | None:
        if which not in self._schemas:
            self._schemas[which] = Schema(self._raw[which])
        try:
            problem = self._schemas[which].problem(value, deadline.left() / 2)
        except (NoVerdict, ConfigError) as error:  # the latter: jsonschema is there, and cannot be imported
            self._warn(f"a value is not checked against the {which} of {self._name!r}", error.cause)
            return None
        return problem and self._excerpt(problem)


def _checked(validate: str | None) -> str | None:
    if validate not in (None, *_VALIDATE):
        raise ConfigError(f"validate must be one of {', '.join(_VALIDATE)}, not {validate!r}")
    return validate
