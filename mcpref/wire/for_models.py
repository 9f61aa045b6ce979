"""A tool's result in the form that each model provider's request takes.

A model pays for every character and can read nothing in base64. So binary data reaches it as an image, where the
provider takes one, and otherwise as a short placeholder. `content` turns a result into the Pieces that are used here.
"""

from __future__ import annotations

import base64
import re
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from ..errors import InvalidArguments

# The formats that both providers take, by their first bytes. A wrong `mimeType` would get the whole request refused.
_SIGNATURES = {
    "image/png": rb"\x89PNG\r\n\x1a\n",
    "image/jpeg": rb"\xff\xd8\xff",
    "image/gif": rb"GIF8[79]a",
    "image/webp": rb"(?s)RIFF....WEBP",
}
# The lowest limit is that of Anthropic's models on Amazon Bedrock: 5 MB of base64. Anthropic's own API takes 10 MB.
_LARGEST_IMAGE = 5 * 1024 * 1024 * 3 // 4
_BASE64 = re.compile(r"[A-Za-z0-9+/]{64,}={0,2}")


class Piece(NamedTuple):
    """Text for a model. If there is `data`, the text is its placeholder."""

    text: str
    data: bytes | None = None


def placeholder(kind: str, *facts: object, data: bytes | None = None) -> Piece:
    """For example, `[image: image/png, 300000 bytes]`. Facts that are not known are left out."""
    size = None if data is None else f"{len(data)} bytes"
    # A data: URI holds a whole file.
    known = [re.sub(r"(?s)^(data:[^,]*,).*", r"\1...", str(fact)) for fact in (*facts, size) if fact]
    return Piece(f"[{kind}: {', '.join(known)}]" if known else f"[{kind}]", data)


def cleaned(pieces: Sequence[Piece]) -> list[Piece]:
    """Servers often repeat an image's base64 in their text. Those copies go, with what UTF-8 cannot encode."""
    copies = {base64.b64encode(piece.data).decode() for piece in pieces if piece.data}

    def clean(text: str) -> str:
        if copies:
            text = _BASE64.sub(lambda run: "[binary data left out]" if run[0] in copies else run[0], text)
        return text.encode("utf-8", "replace").decode()

    return [Piece(clean(piece.text), piece.data) for piece in pieces]


def to_text(pieces: Iterable[Piece]) -> str:
    return "\n".join(piece.text for piece in pieces)


def to_anthropic(pieces: Iterable[Piece], call_id: str, is_error: bool) -> dict[str, Any]:
    _check_call_id(call_id)
    content: list[dict[str, Any]] = []
    for piece in pieces:
        # Anthropic refuses an error that holds an image or is empty, and any text block that is blank.
        if not is_error and (image := _image(piece)):
            source = {"type": "base64", "media_type": image.media_type, "data": image.base64}
            content.append({"type": "image", "source": source})
        elif piece.text.strip():
            content.append({"type": "text", "text": piece.text})
    if is_error and not content:
        content.append({"type": "text", "text": "The tool failed."})
    return {"type": "tool_result", "tool_use_id": call_id, "content": content, "is_error": is_error}


def to_openai(pieces: Sequence[Piece], call_id: str, is_error: bool, api: str) -> dict[str, Any]:
    _check_call_id(call_id)
    check_api(api)
    if is_error:
        pieces = [Piece("The tool failed."), *pieces]  # Neither API has a flag for it.
    if api == "chat":
        return {"role": "tool", "tool_call_id": call_id, "content": to_text(pieces)}
    parts = []
    for piece in pieces:
        if image := _image(piece):
            parts.append({"type": "input_image", "image_url": f"data:{image.media_type};base64,{image.base64}"})
        else:
            parts.append({"type": "input_text", "text": piece.text})
    has_image = any(part["type"] == "input_image" for part in parts)
    return {"type": "function_call_output", "call_id": call_id, "output": parts if has_image else to_text(pieces)}


def check_api(api: object) -> None:
    if api not in ("chat", "responses"):
        raise InvalidArguments(f'api must be "chat" or "responses", not {api!r}')


def _check_call_id(call_id: object) -> None:
    if not isinstance(call_id, str) or not call_id:
        raise InvalidArguments(f"call_id must be the id that the model gave its call, not {call_id!r}")


class _Image(NamedTuple):
    media_type: str
    base64: str


def _image(piece: Piece) -> _Image | None:
    if piece.data and len(piece.data) <= _LARGEST_IMAGE:
        for media_type, signature in _SIGNATURES.items():
            if re.match(signature, piece.data):
                return _Image(media_type, base64.b64encode(piece.data).decode())
    return None
