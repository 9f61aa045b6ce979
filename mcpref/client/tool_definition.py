"""What a tool's listing says about calling it: its schemas, its headers, and whether it may be repeated."""

from __future__ import annotations

from typing import Any

from ..errors import ConfigError, Error, InvalidArguments, NoVerdict, ProtocolError, SchemaError
from ..protocol import tasks
from ..system.deadline import Deadline
from ..trace import Tracer
from ..wire import headers
from ..wire.content import ToolResult
from ..wire.jsonrpc import Message
from ..wire.listings import Tool
from ..wire.schema import Schema


class ToolDefinition:
    """`tool` is None for a tool that is not listed. A server may have those, so they are sent unchecked."""

    def __init__(self, tool: Tool | None, tracer: Tracer, *, mirrors_headers: bool = False) -> None:
        self.tool, self._tracer = tool, tracer
        self._schemas: dict[str, Schema] = {}  # Each is prepared when it is first needed.
        hints = tool.annotations if tool else {}
        self.repeatable = hints.get("readOnlyHint") is True or hints.get("idempotentHint") is True
        self.requires_task = tasks.support(tool) == "required"
        self.mirrors: headers.Mirrors = {}  # The arguments that are also sent as HTTP headers.
        self.fault = ""  # Why the tool cannot be called, and is left out of the list.
        try:
            if tool and not isinstance(tool.input_schema, dict):
                raise SchemaError("its inputSchema is not an object")
            if tool and mirrors_headers:
                self.mirrors = headers.mirrors(tool.input_schema)
        except SchemaError as error:
            self.fault = tracer.secrets.excerpt(error.cause)
            tracer.forgive(f"leaving out the tool {self._name!r}", self.fault)

    def argument_error(self, arguments: Message, validate: bool, deadline: Deadline) -> Error | None:
        """Why these arguments cannot be sent."""
        if self.fault:
            return SchemaError(self.fault)
        if self.tool is None or not validate:
            return None
        try:
            problem = self._problem("inputSchema", self.tool.input_schema, arguments, deadline)
        except SchemaError as error:
            reason = self._tracer.secrets.excerpt(error.cause)
            return SchemaError(f'its inputSchema is unusable: {reason}; validate="none" skips it')
        return InvalidArguments(problem) if problem else None

    def result_error(self, result: ToolResult, deadline: Deadline) -> Error | None:
        """Why this result cannot be accepted."""
        if self.tool is None or self.tool.output_schema is None or result.is_error:
            return None
        try:
            problem = self._problem("outputSchema", self.tool.output_schema, result.structured, deadline)
        except SchemaError as error:
            # The tool has run and its result may be fine, so this is only a warning.
            what = f"the outputSchema of {self._name!r} is unusable, so its results are not validated"
            self._tracer.forgive(what, error.cause)
            return None
        if problem is None:
            return None
        if result.structured is None:
            problem = "it has no structured content"
        cause = f'the tool ran, but its result breaks its outputSchema: {problem}; validate="in" accepts the result'
        return ProtocolError(cause, result=result)

    @property
    def _name(self) -> str | None:
        return self.tool.name if self.tool else None

    def _problem(self, which: str, schema: Any, value: Any, deadline: Deadline) -> str | None:
        if which not in self._schemas:
            self._schemas[which] = Schema(schema)
        try:
            problem = self._schemas[which].problem(value, deadline.left() / 2)
        except (NoVerdict, ConfigError) as error:  # ConfigError means that jsonschema is installed but broken.
            self._tracer.warn(f"a value is not checked against the {which} of {self._name!r}", error.cause)
            return None
        return problem and self._tracer.secrets.excerpt(problem)
