"""Cutting a result down to `max_result_size`.

Text is cut between characters. Binary data and structured content are useless in part, so they are kept whole or left
out. A cut must never leave base64 text in place of binary data, because a model would pay for it and learn nothing.
Servers often repeat an image in their structured content, and that again in a text block, so both are searched.
"""

from __future__ import annotations

import base64
import json
import re
from collections.abc import Iterator
from typing import Any

from ..wire.content import Audio, Block, Embedded, Image, Text, ToolResult, Unknown, block

MAX_RESULT_SIZE = 5 * 1024 * 1024

_LEFT_OUT = "[binary data left out]"
# A run of base64 in either alphabet, perhaps wrapped into lines. The backslash is for JSON's `\n` and `\/`.
_BASE64 = re.compile(r"[\w+/\\-]{16}[\w+/\\-]*(?:(?<=[\w+/\\-]{16})\r?\n[\w+/\\-]+)*={0,2}", re.ASCII)
# What stands before binary data: the head of a data: URI, or the name of the member that MCP keeps it in.
_BINARY_LABELS = (";base64,", '"data":"', '"blob":"')
_FEW_VALUES = 50  # With more than this, the JSON encoder measures structured content faster than Python can estimate.


def cap(result: ToolResult, size: int) -> ToolResult:
    """`result` if its content takes at most `size` bytes. Otherwise as much as fits, flagged as truncated."""
    if _size_at_most(result) <= size:
        return result
    structured = "" if result.structured is None else _json(result.structured)
    if sum(map(_size, result.content)) + len(_utf8(structured)) <= size:
        return result

    fingerprints = {each for item in result.content for each in _fingerprints(item)}
    kept, room = [], size
    for item in result.content:
        text = _text_of(item)
        if text is not None:
            item = _with_text(item, text := _without_copies(text, fingerprints))
        if (needed := _size(item)) <= room:
            kept.append(item)
            room -= needed
        elif text is not None and not _is_binary_as_text(item, text):
            if head := _cut(text, room):
                kept.append(_with_text(item, head))
            room = 0

    raw: dict[str, Any] = {"isError": result.is_error}
    if structured:
        repeats_a_block = _without_copies(structured, fingerprints) != structured
        if len(_utf8(structured)) <= room and not repeats_a_block:
            raw["structuredContent"] = result.structured
        elif not result.text and (head := _cut(_without_binary(structured, fingerprints), room)):
            # There is no text, and the start of the structured content says more than nothing at all.
            kept.append(block({"type": "text", "text": head}))
    raw["content"] = [item.raw for item in kept]
    return ToolResult(kept, raw.get("structuredContent"), result.is_error, raw, truncated=True)


def _size_at_most(result: ToolResult) -> float:
    """An upper bound that needs no encoding. Nearly every result is small, and this is all that it costs."""
    total = 0
    for item in result.content:
        total += 4 * len(item.text) if isinstance(item, Text) else _size(item)
    values = [] if result.structured is None else [result.structured]
    for value in values:  # The list grows while it is read.
        total += 32  # This covers any float or constant, and the punctuation around a value.
        if isinstance(value, str):
            total += 6 * len(value)  # The longest spelling of a character is `\u0000`.
        elif isinstance(value, int):
            total += value.bit_length()
        elif isinstance(value, (list, dict)):
            if len(values) + len(value) > _FEW_VALUES:
                return float("inf")
            values += value
            if isinstance(value, dict):
                values += value.values()
    return total


def _size(item: Block) -> int:
    if isinstance(item, Text):
        return len(_utf8(item.text))
    if isinstance(item, (Image, Audio)):
        return len(item.data)
    if isinstance(item, Embedded):
        if item.data is not None:
            return len(item.data)
        # A blob that cannot be decoded is still in `raw`, where `to_json` would show it.
        return len(_utf8(item.text or "")) + len(str(item.raw["resource"].get("blob") or ""))
    return len(_utf8(_json(item.raw)))


def _text_of(item: Block) -> str | None:
    return item.text if isinstance(item, (Text, Embedded)) else None


def _with_text(item: Block, text: str) -> Block:
    if isinstance(item, Text):
        return block({**item.raw, "text": text})
    resource = {key: value for key, value in item.raw["resource"].items() if key != "blob"}
    return block({**item.raw, "resource": {**resource, "text": text}})


def _fingerprints(item: Block) -> Iterator[str]:
    """The first characters of a block's base64, by which a copy of it is recognized."""
    if isinstance(item, Unknown):
        yield from (_fingerprint(run) for run in _BASE64.findall(_json(item.raw)) if len(run) >= 60)
    elif isinstance(item, (Image, Audio, Embedded)) and item.data:
        yield base64.b64encode(item.data[:12]).decode()


def _fingerprint(run: str) -> str:
    return run[:32].replace("\\", "").replace("-", "+").replace("_", "/")[:16]


def _looks_encoded(run: str) -> bool:
    """Words and identifiers are shorter than this, and hexadecimal digests have only one case."""
    return len(run) >= 60 and run != run.lower() and run != run.upper()


def _is_binary_as_text(item: Block, text: str) -> bool:
    """Whether the server has put nothing but binary data where text belongs, bare or as a data: URI."""
    data_uri = re.match(r"data:[^,]{0,200};base64,", text)
    run = _BASE64.fullmatch(text.rstrip())
    labelled = isinstance(item, Embedded) and (item.mime_type or "").startswith(("image/", "audio/", "video/"))
    return bool(data_uri or (run and (labelled or _looks_encoded(run[0]))))


def _without_copies(text: str, fingerprints: set[str]) -> str:
    """`text` without the base64 that repeats one of the result's blocks."""
    if not fingerprints:
        return text
    return _BASE64.sub(lambda run: _LEFT_OUT if _fingerprint(run[0]) in fingerprints else run[0], text)


def _without_binary(structured: str, fingerprints: set[str]) -> str:
    """The JSON of structured content without anything that may be binary data, whether or not a block has it too."""

    def replace(run: re.Match[str]) -> str:
        labelled = structured.endswith(_BINARY_LABELS, 0, run.start()) and not run[0].islower()
        binary = labelled or _looks_encoded(run[0]) or _fingerprint(run[0]) in fingerprints
        return _LEFT_OUT if binary else run[0]

    return _BASE64.sub(replace, structured)


def _cut(text: str, size: int) -> str:
    data = _utf8(text[:size])
    while 0 < size < len(data) and data[size] & 0xC0 == 0x80:  # This byte continues a character.
        size -= 1
    return data[:size].decode("utf-8", "surrogatepass")


def _utf8(text: str) -> bytes:
    return text.encode("utf-8", "surrogatepass")


def _json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))
