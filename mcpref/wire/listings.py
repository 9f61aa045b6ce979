"""What a server says about itself and lists. Each value keeps its wire object in `raw`.

Optional members that are null or of the wrong type count as absent. Only an item without its name is refused.
Schemas are kept as they came.
"""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

from ..errors import ProtocolError
from .jsonrpc import Message, member
from .quirks import Warn, ignore
from .quirks import results as quirks


@dataclass(frozen=True)
class Icon:
    """An image for a server or an item. mcpref never fetches `src`; `theme` is "light", "dark" or None."""

    src: str
    mime_type: str | None
    sizes: tuple[str, ...]
    theme: str | None
    raw: Message = field(repr=False)


@dataclass(frozen=True)
class _Described:
    name: str
    title: str | None
    description: str | None
    icons: tuple[Icon, ...]
    raw: Message = field(repr=False)

    def icon(self, theme: str | None = None) -> Icon | None:
        """The icon made for `theme`, else the first, else None."""
        return next((icon for icon in self.icons if theme and icon.theme == theme), next(iter(self.icons), None))


@dataclass(frozen=True)
class ServerInfo(_Described):
    """How a server describes itself."""

    version: str
    website_url: str | None


@dataclass(frozen=True)
class Tool(_Described):
    """A tool. Its `annotations`, such as `readOnlyHint`, are the server's own claims."""

    input_schema: dict[str, Any]
    output_schema: dict[str, Any] | None
    annotations: dict[str, Any]


@dataclass(frozen=True)
class Resource(_Described):
    """Something to read at `uri`. `size` is in bytes."""

    uri: str
    mime_type: str | None
    size: int | None
    annotations: dict[str, Any]


@dataclass(frozen=True)
class ResourceTemplate(_Described):
    """A family of resources, named by an RFC 6570 template."""

    uri_template: str
    mime_type: str | None
    annotations: dict[str, Any]


@dataclass(frozen=True)
class PromptArgument:
    """A string that a prompt takes."""

    name: str
    title: str | None
    description: str | None
    required: bool
    raw: Message = field(repr=False)


@dataclass(frozen=True)
class Prompt(_Described):
    """A template for messages."""

    arguments: tuple[PromptArgument, ...]


def server_info(raw: Any) -> ServerInfo:
    raw = raw if isinstance(raw, dict) else {}
    return ServerInfo(*_described(raw), str(raw.get("version") or ""), member(raw, "websiteUrl", str))


def tool(raw: Any, warn: Warn = ignore) -> Tool:
    _required(raw, "name")
    schema = quirks.input_schema(raw, warn)
    annotations = member(raw, "annotations", dict) or {}
    return Tool(*_described(raw), schema, member(raw, "outputSchema", dict) or None, annotations)


def resource(raw: Any) -> Resource:
    uri, annotations = _required(raw, "uri"), member(raw, "annotations", dict) or {}
    return Resource(*_described(raw), uri, member(raw, "mimeType", str), member(raw, "size", int), annotations)


def resource_template(raw: Any) -> ResourceTemplate:
    template, annotations = _required(raw, "uriTemplate"), member(raw, "annotations", dict) or {}
    return ResourceTemplate(*_described(raw), template, member(raw, "mimeType", str), annotations)


def prompt(raw: Any) -> Prompt:
    _required(raw, "name")
    arguments = tuple(
        PromptArgument(*_described(item)[:3], item.get("required") is True, item)
        for item in member(raw, "arguments", list) or ()
        if member(item, "name", str)
    )
    return Prompt(*_described(raw), arguments)


def _required(raw: Any, name: str) -> str:
    value = member(raw, name, str)
    if not value:
        raise ProtocolError(f"it has no {name}")
    return value


def _described(raw: Message) -> tuple[str, str | None, str | None, tuple[Icon, ...], Message]:
    # Before 2025-06-18 a tool's title was among its annotations.
    title = member(raw, "title", str) or member(raw.get("annotations"), "title", str)
    icons = tuple(
        Icon(icon["src"], member(icon, "mimeType", str), _sizes(icon.get("sizes")), member(icon, "theme", str), icon)
        for icon in member(raw, "icons", list) or ()
        # Clients must reject `javascript:`, `file:` and the like.
        if (member(icon, "src", str) or "").lower().startswith(("https://", "http://", "data:"))
    )
    return member(raw, "name", str) or "", title, member(raw, "description", str), icons, raw


def _sizes(sizes: Any) -> tuple[str, ...]:
    if isinstance(sizes, str):  # An early draft of icons had one string, as HTML does.
        return tuple(sizes.split())
    return tuple(map(str, sizes)) if isinstance(sizes, list) else ()
