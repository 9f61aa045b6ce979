"""The Client as the hub uses it: one Operation goes through all the attempts of a call.

Resources and prompts come back as a ToolResult too, so that a model's loop has only one case to handle.
"""

from __future__ import annotations

import dataclasses
from collections.abc import Mapping
from typing import Any

from ..client import paging
from ..client import params as build
from ..client.client import Client
from ..errors import Error, InvalidArguments
from ..masking import Secrets, mask_url
from ..protocol.operation import OnProgress, Operation
from ..wire import content
from ..wire.content import Embedded, ToolResult, Unknown
from ..wire.listings import Prompt, Tool
from .listing import Offer
from .size_cap import cap

Arguments = Mapping[str, Any]


class HubClient(Client):
    @property
    def secrets(self) -> Secrets:
        """Only the client knows the tokens that a login has brought."""
        return self._tracer.secrets

    def left_out_tools(self) -> dict[str, str]:
        return self._tools.left_out()

    def serve_an_identity(self) -> None:
        """From now on, the server's stderr may hold one tenant's data. It stays out of all that others can see."""
        self._supervisor.quotes_output = False

    def reason(self, error: Error) -> str:
        """An error's cause, as the registry and the log may show it."""
        return self._supervisor.reason(error)

    def start_call(
        self, offer: Offer, timeout: float | None, on_progress: OnProgress, *, has_identity: bool
    ) -> Operation:
        if isinstance(offer.item, Tool):
            step = f"tools/call {offer.remote_name}"
        elif isinstance(offer.item, Prompt):
            step = f"prompts/get {offer.remote_name}"
        else:
            step = f"resources/read {mask_url(offer.remote_name)}"
        # For a tool, the definition decides later whether it is repeatable.
        operation = super()._operation(step, timeout, on_progress, repeatable=offer.kind != "tool")
        operation.replay = offer.policy.replay
        if has_identity:
            operation.quotes_output = False
            self.serve_an_identity()
        return operation

    def attempt_call(
        self, operation: Operation, offer: Offer, arguments: Arguments | None, meta: Arguments | None
    ) -> ToolResult:
        name, warn = offer.remote_name, self._tracer.forgive
        if isinstance(offer.item, Tool):
            return self._tools.call(operation, build.call_tool(name, arguments, meta), offer.validate)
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
        raw = self._resender.request(operation, "resources/read", build.read_resource(name, meta))
        blocks = [_as_block(contents) for contents in content.resource_result(raw, warn).contents]
        return dataclasses.replace(content.tool_result({"content": blocks}), raw=raw)

    def finish_call(self, result: ToolResult, max_size: int, raise_on_error: bool) -> ToolResult:
        """Cap a result, and only then raise it if it is an error, because a failure can be huge too."""
        result = cap(result, max_size)
        if result.is_error and raise_on_error:
            raise self._tool_error(result)
        return result

    def start_harmless(self, step: str) -> Operation:
        return self._operation(step, None, repeatable=True)

    def attempt_list(self, operation: Operation, name: str) -> list[Any]:
        if name == "tools":
            return self._tools.list_all(operation)
        kind: paging.ListKind[Any] = paging.RESOURCES if name == "resources" else paging.PROMPTS
        return self._pager.list_all(operation, kind)

    def attempt_ping(self, operation: Operation) -> float:
        return self._ping(operation)

    def _operation(
        self, step: str, timeout: float | None, on_progress: OnProgress = None, *, repeatable: bool = False
    ) -> Operation:
        operation = super()._operation(step, timeout, on_progress, repeatable=repeatable)
        operation.quotes_output = self._supervisor.quotes_output
        return operation


def _as_block(contents: Embedded | Unknown) -> dict[str, Any]:
    if isinstance(contents, Embedded) and contents.text is not None:
        return {"type": "text", "text": contents.text}
    return {"type": "resource", "resource": contents.raw}
