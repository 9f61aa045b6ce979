"""What each revision has. The mock writes everything in the newest form, and `tailor` takes out what came later.

Revisions are dates, so they compare as strings.
"""

from __future__ import annotations

from typing import Any

Json = dict[str, Any]

LEGACY = ("2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25")
MODERN = ("2026-07-28",)
REVISIONS = LEGACY + MODERN

STDIO = ("stdio",)
STREAMABLE = ("streamable_http",)
SSE = ("sse",)
HTTP = STREAMABLE + SSE
TRANSPORTS = STDIO + HTTP

META = "io.modelcontextprotocol/"
LOG_LEVELS = ("debug", "info", "notice", "warning", "error", "critical", "alert", "emergency")

_LABELS = {"title": "2025-06-18", "icons": "2025-11-25"}
_FIELD_SINCE = {
    "server": {**_LABELS, "description": "2025-11-25", "websiteUrl": "2025-11-25"},
    "capabilities": {"completions": "2025-03-26"},
    "tool": {**_LABELS, "annotations": "2025-03-26", "outputSchema": "2025-06-18"},
    "item": _LABELS,  # a resource, template or prompt
    "property": {"x-mcp-header": "2026-07-28"},
    "result": {"structuredContent": "2025-06-18"},
    "annotations": {"lastModified": "2025-06-18"},
    "progress": {"message": "2025-03-26"},
}
_BLOCK_SINCE = {"audio": "2025-03-26", "resource_link": "2025-06-18"}


def since(first: str) -> tuple[str, ...]:
    return REVISIONS[REVISIONS.index(first) :]


def tailor(kind: str, value: Json, revision: str) -> Json:
    """A copy of `value` without the fields that `revision` does not have."""
    arrivals = _FIELD_SINCE[kind]
    return {key: field for key, field in value.items() if arrivals.get(key, "") <= revision}


def tailor_tool(tool: Json, revision: str) -> Json:
    tool = tailor("tool", tool, revision)
    properties = tool["inputSchema"].get("properties")
    if isinstance(properties, dict):
        kept = {k: tailor("property", v, revision) if isinstance(v, dict) else v for k, v in properties.items()}
        tool["inputSchema"] = {**tool["inputSchema"], "properties": kept}
    return tool


def tailor_result(result: Json, revision: str) -> Json:
    """For the result of a tool."""
    blocks = [tailor_block(block, revision) for block in result.get("content", ())]
    return tailor("result", {**result, "content": blocks}, revision)


def tailor_block(block: Json, revision: str) -> Json:
    """A kind of content that `revision` does not have is told of in words."""
    if _BLOCK_SINCE.get(block.get("type", ""), "") > revision:
        return {"type": "text", "text": f"[{block['type']} content needs revision {_BLOCK_SINCE[block['type']]}]"}
    if isinstance(block.get("annotations"), dict):
        return {**block, "annotations": tailor("annotations", block["annotations"], revision)}
    return block
