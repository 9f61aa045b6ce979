"""The Client as the hub uses it: one Operation goes through all the attempts of a call.

Resources and prompts come back as a ToolResult too, so that a model's loop has only one case to handle.
"""

from __future__ import annotations

import copy
import dataclasses
from typing import Any

from ..client import paging
from ..client import params as build
from ..client.client import Client
from ..client.tool_call import ToolCall
from ..errors import Error, InvalidArguments, NotConnected, NotFound
from ..protocol.operation import Operation
from ..system.deadline import Deadline
from ..wire import content
from ..wire.content import Embedded, ToolResult, Unknown
from ..wire.listings import Prompt, Tool
from .background import Running
from .identity import meta_of
from .listing import Offer
from .middleware import HubCall, Waiting, step_of
from .pin_gate import PinGate
from .size_cap import cap


class HubClient(Client):
    # On a client that has been lent to the application, this is the hub's Router, which keeps the hub open.
    lender: object = None

    def __init__(self, *arguments: Any, gate: PinGate | None = None, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self.gate = gate
        self.running = Running()

    def lend(self, lender: object) -> Client:
        """A Client on the same connection, which cannot close it."""
        borrowed = copy.copy(self)
        borrowed.lender = lender
        return borrowed

    def close(self) -> None:
        if self.lender is None:
            super().close()
            self.running.give_up()

    def __del__(self) -> None:
        if self.lender is None:
            super().__del__()

    def left_out_tools(self) -> dict[str, str]:
        return self._tools.left_out()

    def serve_an_identity(self) -> None:
        """From now on, the server's stderr may hold one tenant's data. It stays out of all that others can see."""
        self._supervisor.quotes_output = False

    def reason(self, error: Error) -> str:
        """An error's cause, as the registry and the log may show it."""
        return self._supervisor.reason(error)

    def start_call(self, offer: Offer, call: HubCall, waiting: Waiting) -> Operation:
        operation = self._operation(
            step_of(call.descriptor),
            offer.policy.timeout_ms / 1000 if waiting.timeout is None else waiting.timeout,
            waiting.total,
            waiting.on_progress,
            _meta(call),
            call.headers or None,
            repeatable=offer.kind != "tool",  # For a tool, the definition decides later.
            cancellation=waiting.cancellation,
        )
        operation.replay = offer.policy.replay
        if call.identity is not None:
            operation.quotes_output = False
            self.serve_an_identity()
        return operation

    def attempt_call(self, operation: Operation, offer: Offer, call: HubCall) -> ToolResult:
        name, arguments, warn = offer.remote_name, call.arguments, self._tracer.forgive
        meta = _meta(call)
        if isinstance(offer.item, Tool):
            params = build.call_tool(name, arguments, meta)
            admit = self._admit if self.gate else None
            return ToolCall(self._tools, operation, params, offer.validate, admit=admit).start().result()
        if isinstance(offer.item, Prompt):
            params = build.get_prompt(name, arguments, meta)
            missing = [
                each.name for each in offer.item.arguments if each.required and each.name not in params["arguments"]
            ]
            if missing and offer.policy.validate in ("both", "in"):
                raise InvalidArguments(f"{missing[0]!r} is a required argument")
            prompt = content.prompt_result(self._resender.request(operation, "prompts/get", params), warn)
            # A ToolResult has no place for the messages' roles, so they are only in `raw`.
            return ToolResult([message.content for message in prompt.messages], None, False, prompt.raw)
        resource = self._cache.read_resource(operation, build.read_resource(name, meta))
        blocks = [_as_block(contents) for contents in resource.contents]
        return dataclasses.replace(content.tool_result({"content": blocks}), raw=resource.raw)

    def finish_call(self, result: ToolResult, max_size: int, raise_on_error: bool) -> ToolResult:
        """Cap a result, and only then raise it if it is an error, because a failure can be huge too."""
        return self._accepted(cap(result, max_size), raise_on_error)

    def pause(self, operation: Operation, seconds: float) -> None:
        """Wait between two attempts. A cancellation ends the wait, and so does closing."""
        try:
            self._supervisor.pause(operation, Deadline(seconds))
        except NotConnected:
            raise NotConnected("the server was detached") from None

    def start_harmless(self, step: str) -> Operation:
        operation = self._operation(step, None, repeatable=True)
        operation.context = None  # What it brings is for everyone, whoever has asked for it.
        return operation

    def attempt_list(self, operation: Operation, name: str) -> list[Any]:
        if name == "tools":
            return self._tools.list_all(operation)
        kind: paging.ListKind[Any] = paging.RESOURCES if name == "resources" else paging.PROMPTS
        return self._pager.list_all(operation, kind)

    def attempt_ping(self, operation: Operation) -> float:
        return self._ping(operation)

    def _admit(self, tool: Tool | None) -> None:
        """The catalog follows a change in the background. Until it has, this keeps a call from a changed tool."""
        if tool is None:
            raise NotFound("the tool is withheld: it is pinned, and is not in the server's latest list")
        if reason := self.gate and self.gate.withholds(tool, self.secrets, self.protocol_version):
            raise NotFound(f"the tool is withheld: {reason}")

    def _operation(self, *arguments: Any, **options: Any) -> Operation:
        operation = super()._operation(*arguments, **options)
        operation.quotes_output = self._supervisor.quotes_output
        self.running.calls.add(operation)
        operation.on_exit.append(self.running.end)
        return operation


def _as_block(contents: Embedded | Unknown) -> dict[str, Any]:
    if isinstance(contents, Embedded) and contents.text is not None:
        return {"type": "text", "text": contents.text}
    return {"type": "resource", "resource": contents.raw}


def _meta(call: HubCall) -> dict[str, Any]:
    # The identity comes last, so that `meta` cannot pass a call off as someone else's.
    return {**(call.meta or {}), **(meta_of(call.identity) or {})}
