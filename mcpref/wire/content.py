"""What tools, resources and prompts return.

Each value keeps its wire object in `raw`. A block that cannot be read becomes `Unknown`, so nothing is lost.
"""

from __future__ import annotations

import json
from dataclasses import dataclass, field
from typing import Any, ClassVar, Literal, Union

from . import for_models
from .for_models import Piece, placeholder
from .jsonrpc import Message, member
from .quirks import Warn, ignore
from .quirks import results as quirks


@dataclass(frozen=True)
class _Block:
    raw: Message = field(repr=False)

    @property
    def annotations(self) -> dict[str, Any]:
        """The server's `audience`, `priority` and `lastModified`, where it gave them."""
        inner = member(member(self.raw, "resource", dict), "annotations", dict)
        return member(self.raw, "annotations", dict) or inner or {}


@dataclass(frozen=True)
class Text(_Block):
    """A block of text."""

    kind: ClassVar[Literal["text"]] = "text"
    text: str


@dataclass(frozen=True)
class Image(_Block):
    """An image, decoded to bytes."""

    kind: ClassVar[Literal["image"]] = "image"
    data: bytes = field(repr=False)
    mime_type: str | None


@dataclass(frozen=True)
class Audio(_Block):
    """A sound, decoded to bytes."""

    kind: ClassVar[Literal["audio"]] = "audio"
    data: bytes = field(repr=False)
    mime_type: str | None


@dataclass(frozen=True)
class Link(_Block):
    """A pointer to a resource, which `read_resource` can fetch."""

    kind: ClassVar[Literal["link"]] = "link"
    uri: str
    name: str | None
    title: str | None
    description: str | None
    mime_type: str | None
    size: int | None


@dataclass(frozen=True)
class Embedded(_Block):
    """The contents of a resource: either `text`, or `data` decoded from its blob."""

    kind: ClassVar[Literal["embedded"]] = "embedded"
    uri: str
    mime_type: str | None
    text: str | None
    data: bytes | None = field(repr=False)


@dataclass(frozen=True)
class Unknown(_Block):
    """A block of a `type` that mcpref does not know, or a malformed one. `raw` has all of it."""

    kind: ClassVar[Literal["unknown"]] = "unknown"
    type: str | None


Block = Union[Text, Image, Audio, Link, Embedded, Unknown]


@dataclass(frozen=True)
class ToolResult:
    """What a tool returned: its blocks in wire order, and its structured content or None."""

    content: list[Block]
    structured: Any
    is_error: bool
    raw: Message = field(repr=False)
    truncated: bool = False  # A hub sets this when it cuts the result to its cap.

    @property
    def text(self) -> str:
        """The Text blocks, joined by newlines."""
        return "\n".join([block.text for block in self.content if isinstance(block, Text)])

    @property
    def parts(self) -> list[Block]:
        """The blocks that are not Text, in order."""
        return [block for block in self.content if not isinstance(block, Text)]

    def to_json(self) -> str:
        """JSON text for a model to read: the structured content or the text, or an object if there are parts."""
        if self.parts:
            whole = {"text": self.text, "parts": [part.raw for part in self.parts]}
            return _dumps(whole if self.structured is None else {**whole, "structured": self.structured})
        if self.structured is not None:
            return _dumps(self.structured)
        return self.text if _is_json(self.text) else _dumps(self.text)

    def to_text(self) -> str:
        """Plain text for a model: the blocks in order, with a short placeholder for binary data.

        The structured content is added as JSON if there is no text.
        """
        return for_models.to_text(self._pieces())

    def to_anthropic(self, call_id: str) -> dict[str, Any]:
        """The `tool_result` block that answers the `tool_use` block with this id. Images stay images."""
        return for_models.to_anthropic(self._pieces(), call_id, self.is_error)

    def to_openai(self, call_id: str, *, api: str = "chat") -> dict[str, Any]:
        """The `tool` message that answers this call, or with `api="responses"` its `function_call_output` item.

        Images stay images only in the Responses API.
        """
        return for_models.to_openai(self._pieces(), call_id, self.is_error, api)

    def _pieces(self) -> list[Piece]:
        pieces = [_piece(block) for block in self.content]
        # The specification asks a server to repeat its structured content as text, so adding it would say it twice.
        if self.structured is not None and not self.text.strip():
            pieces.append(Piece(_dumps(self.structured)))
        if self.truncated:
            pieces.append(placeholder("truncated"))
        return for_models.cleaned(pieces)


@dataclass(frozen=True)
class ResourceResult:
    """What reading a resource returned. A folder, say, may have several contents."""

    contents: list[Embedded | Unknown]
    raw: Message = field(repr=False)

    @property
    def text(self) -> str:
        """The contents that are text, joined by newlines."""
        return "\n".join(item.text for item in self.contents if isinstance(item, Embedded) and item.text is not None)


@dataclass(frozen=True)
class PromptMessage:
    """One turn of a prompt. `role` is "user" or "assistant"."""

    role: str
    content: Block
    raw: Message = field(repr=False)


@dataclass(frozen=True)
class PromptResult:
    """A prompt with its arguments filled in."""

    description: str | None
    messages: list[PromptMessage]
    raw: Message = field(repr=False)

    @property
    def text(self) -> str:
        """The messages that are Text, joined by newlines."""
        return "\n".join(message.content.text for message in self.messages if isinstance(message.content, Text))


@dataclass(frozen=True)
class Completion:
    """Suggested values for an argument. The server may have more than it sent."""

    values: list[str]
    total: int | None
    has_more: bool
    raw: Message = field(repr=False)


def block(raw: Any, warn: Warn = ignore) -> Block:
    kind = member(raw, "type", str)
    if kind == "text" and isinstance(raw.get("text"), str):
        return Text(raw, raw["text"])
    mime_type = member(raw, "mimeType", str)
    if kind in ("image", "audio") and (data := quirks.binary(raw.get("data"), warn)) is not None:
        return Image(raw, data, mime_type) if kind == "image" else Audio(raw, data, mime_type)
    if kind == "resource_link" and isinstance(raw.get("uri"), str):
        name, title, description = (member(raw, key, str) for key in ("name", "title", "description"))
        return Link(raw, raw["uri"], name, title, description, mime_type, member(raw, "size", int))
    if kind == "resource":
        return _resource_contents(raw.get("resource"), raw, warn)
    return _unknown(raw, warn)


# Each of the next four raises ProtocolError for a result that is not of its kind at all.


def tool_result(raw: Message, warn: Warn = ignore) -> ToolResult:
    content = [block(item, warn) for item in quirks.tool_content(raw, warn)]
    return ToolResult(content, raw.get("structuredContent"), quirks.is_error(raw, warn), raw)


def resource_result(raw: Message, warn: Warn = ignore) -> ResourceResult:
    contents = [_resource_contents(item, item, warn) for item in quirks.required_payload(raw, "contents", warn)]
    return ResourceResult(contents, raw)


def prompt_result(raw: Message, warn: Warn = ignore) -> PromptResult:
    messages = [
        PromptMessage(member(message, "role", str) or "user", block(content, warn), message)
        for message in quirks.required_payload(raw, "messages", warn)
        for content in quirks.prompt_content(message, warn)
    ]
    return PromptResult(member(raw, "description", str), messages, raw)


def completion(raw: Message, warn: Warn = ignore) -> Completion:
    body = member(raw, "completion", dict)
    values = [str(value) for value in quirks.completion_values(raw, warn)]
    return Completion(values, member(body, "total", int), bool(member(body, "hasMore", bool)), raw)


def _resource_contents(contents: Any, raw: Any, warn: Warn) -> Embedded | Unknown:
    uri, mime_type = member(contents, "uri", str) or "", member(contents, "mimeType", str)
    text, data = member(contents, "text", str), quirks.binary(member(contents, "blob", str), warn)
    # Some servers send both members, with the unused one empty.
    if text is not None and not data:
        return Embedded(raw, uri, mime_type, text, None)
    if data is not None:
        return Embedded(raw, uri, mime_type, None, data)
    return _unknown(raw, warn)


def _unknown(raw: Any, warn: Warn) -> Unknown:
    kind = member(raw, "type", str)
    warn("a content block is unknown or malformed, and is kept as it came", repr(kind))
    return Unknown(raw if isinstance(raw, dict) else {"value": raw}, kind)


def _piece(item: Block) -> Piece:
    if isinstance(item, Text):
        return Piece(item.text)
    if isinstance(item, (Image, Audio)):
        return placeholder(item.kind, item.mime_type, data=item.data)
    if isinstance(item, Link):
        return placeholder("link", item.uri, item.title or item.name, item.mime_type, item.description)
    if isinstance(item, Embedded):
        heading = placeholder("resource", item.uri, item.mime_type, data=item.data)
        return heading if item.text is None else Piece(f"{heading.text}\n{item.text}")
    return placeholder("unreadable content", item.type)


def _dumps(value: Any) -> str:
    try:
        text = json.dumps(value, ensure_ascii=False, allow_nan=False)
    except ValueError:  # The server sent NaN, which JSON does not have.
        text = json.dumps(json.loads(json.dumps(value), parse_constant=lambda _: None), ensure_ascii=False)
    return text.encode("utf-8", "backslashreplace").decode()  # A lone surrogate becomes its JSON escape.


def _is_json(text: str) -> bool:
    try:
        json.loads(text, parse_constant=int, parse_int=str)  # `int` refuses NaN and Infinity.
    except (ValueError, RecursionError):
        return False
    return True
