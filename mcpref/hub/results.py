"""One type for whatever the hub returns.

Resources and prompts come back as a ToolResult too, so that a model's loop has only one case to handle.
"""

from __future__ import annotations

import dataclasses
from collections.abc import Mapping
from typing import Any

from ..client.client import Client
from ..errors import InvalidArguments, ToolError
from ..protocol.connection import OnProgress
from ..wire.content import Embedded, ToolResult, Unknown, tool_result
from ..wire.listings import Prompt, Tool
from .listing import Offer
from .size_cap import cap


def fetch(
    client: Client,
    offer: Offer,
    arguments: Mapping[str, Any] | None,
    meta: Mapping[str, Any] | None,
    timeout: float | None,
    on_progress: OnProgress,
) -> ToolResult:
    """Make the one request that an offer stands for."""
    name = offer.remote_name
    if isinstance(offer.item, Tool):
        return client.call_tool(
            name,
            arguments,
            meta=meta,
            timeout=timeout,
            on_progress=on_progress,
            validate=offer.validate,
            raise_on_error=False,
        )
    if isinstance(offer.item, Prompt):
        if problem := _argument_problem(offer.item, arguments, offer.policy.validate):
            raise InvalidArguments(problem).at(client.name, f"prompts/get {name!r}")
        prompt = client.get_prompt(name, arguments, meta=meta, timeout=timeout, on_progress=on_progress)
        # A ToolResult has no place for the messages' roles, so they are only in `raw`.
        return ToolResult([message.content for message in prompt.messages], None, False, prompt.raw)
    read = client.read_resource(name, meta=meta, timeout=timeout, on_progress=on_progress)
    return dataclasses.replace(tool_result({"content": list(map(_as_block, read.contents))}), raw=read.raw)


def finish(client: Client, offer: Offer, result: ToolResult, size: int, raise_on_error: bool) -> ToolResult:
    """Cap a result, and only then raise it if it is an error, because a failure can be huge too."""
    result = cap(result, size)
    if result.is_error and raise_on_error:
        excerpt = client._tracer.secrets.excerpt  # Only the client knows the tokens that a login has brought.
        error = ToolError(excerpt(result.text, 2000) or "the tool failed, with no text to say why", result=result)
        raise error.at(offer.server, excerpt(f"tools/call {offer.remote_name}"))
    return result


def _argument_problem(prompt: Prompt, arguments: object, validate: str) -> str | None:
    if arguments is None:
        arguments = {}
    if not isinstance(arguments, Mapping):
        return "arguments must be a mapping"
    missing = [each.name for each in prompt.arguments if each.required and each.name not in arguments]
    if missing and validate in ("both", "in"):
        return f"{missing[0]!r} is a required argument"
    return None


def _as_block(contents: Embedded | Unknown) -> dict[str, Any]:
    if isinstance(contents, Embedded) and contents.text is not None:
        return {"type": "text", "text": contents.text}
    return {"type": "resource", "resource": contents.raw}
