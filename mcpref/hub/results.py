"""One shape and one bound for whatever the hub returns.

Resources and prompts come back as a ToolResult too, so that a model's loop has one case. Text is cut between
characters. Binary data and structured content are useless in part, so they are kept whole or left out.
"""

from __future__ import annotations

import dataclasses
import json
from collections.abc import Mapping
from typing import Any

from ..client.client import Client
from ..errors import InvalidArguments, ToolError
from ..wire.content import Block, Embedded, Text, ToolResult, tool_result
from .descriptor import Descriptor

MAX_RESULT_SIZE = 5 * 1024 * 1024


def fetch(
    client: Client, descriptor: Descriptor, arguments: Mapping[str, Any] | None, validate: str | None, **options: Any
) -> ToolResult:
    """Make the one request that a descriptor stands for."""
    name = descriptor.remote_name
    if descriptor.kind == "tool":
        return client.call_tool(name, arguments, validate=validate, raise_on_error=False, **options)
    if descriptor.kind == "resource":
        read = client.read_resource(name, **options)
        texts = [item.text if isinstance(item, Embedded) else None for item in read.contents]
        blocks = [_embedded(item.raw) if text is None else _text(text) for item, text in zip(read.contents, texts)]
        return dataclasses.replace(tool_result({"content": blocks}), raw=read.raw)
    if arguments is not None and not isinstance(arguments, Mapping):
        raise InvalidArguments("arguments must be a mapping").at(client.name, f"prompts/get {name!r}")
    missing = [key for key in descriptor.input_schema.get("required", ()) if key not in (arguments or {})]
    if missing and descriptor.policy.validate in ("both", "in"):
        raise InvalidArguments(f"{missing[0]!r} is a required argument").at(client.name, f"prompts/get {name!r}")
    prompt = client.get_prompt(name, arguments, **options)
    return ToolResult([message.content for message in prompt.messages], None, False, prompt.raw)  # roles are in `raw`


def finish(client: Client, descriptor: Descriptor, result: ToolResult, size: int, raise_on_error: bool) -> ToolResult:
    """Cap a result, and only then raise it if it is an error: a failure can be huge too."""
    result = cap(result, size)
    if result.is_error and raise_on_error:
        excerpt = client._tracer.secrets.excerpt  # only the client knows the tokens that it has been given since
        error = ToolError(excerpt(result.text, 2000) or "the tool failed, with no text to say why", result=result)
        raise error.at(descriptor.server, excerpt(f"tools/call {descriptor.remote_name}"))
    return result


def shapes(result: ToolResult) -> set[str]:
    return {block.kind for block in result.content} | ({"structured"} if result.structured is not None else set())


def cap(result: ToolResult, size: int) -> ToolResult:
    """`result` if its content takes at most `size` bytes; else as much of it as does, flagged as truncated."""
    structured = b"" if result.structured is None else _json(result.structured)
    sizes = [_size(block) for block in result.content]
    if sum(sizes) + len(structured) <= size:
        return result
    kept, room = [], size
    for block, needed in zip(result.content, sizes):
        if needed <= room:
            kept.append(block.raw)
            room -= needed
        elif isinstance(block, (Text, Embedded)) and block.text is not None:
            head = _cut(_utf8(block.text), room)
            kept += [_with_text(block, head)] if head else []
            room = 0
    raw: dict[str, Any] = {"content": kept, "isError": result.is_error}
    if structured and len(structured) <= room:
        raw["structuredContent"] = result.structured
    elif structured and not result.text:
        kept.append(_text(_cut(structured, room)))  # its beginning says more than nothing at all
    return dataclasses.replace(tool_result(raw), truncated=True)


def _size(block: Block) -> int:
    text, data = getattr(block, "text", None), getattr(block, "data", None)
    return len(_utf8(text) if text is not None else data if data is not None else _json(block.raw))


def _with_text(block: Text | Embedded, text: str) -> dict[str, Any]:
    if isinstance(block, Text):
        return {**block.raw, "text": text}
    return {**block.raw, "resource": {**block.raw["resource"], "text": text}}


def _cut(data: bytes, size: int) -> str:
    while 0 < size < len(data) and data[size] & 0xC0 == 0x80:  # a continuation byte
        size -= 1
    return data[:size].decode("utf-8", "surrogatepass")


def _utf8(text: str) -> bytes:
    return text.encode("utf-8", "surrogatepass")


def _json(value: Any) -> bytes:
    return _utf8(json.dumps(value, ensure_ascii=False, separators=(",", ":")))


def _text(text: str) -> dict[str, Any]:
    return {"type": "text", "text": text}


def _embedded(contents: dict[str, Any]) -> dict[str, Any]:
    return {"type": "resource", "resource": contents}
