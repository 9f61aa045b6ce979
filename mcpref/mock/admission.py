"""What a request must satisfy before its method runs, in the order in which it is checked."""

from __future__ import annotations

import base64
from collections.abc import Iterator
from typing import Any

from .context import (
    HEADER_MISMATCH,
    INVALID_PARAMS,
    INVALID_REQUEST,
    UNSUPPORTED_VERSION,
    Context,
    RpcError,
    mapping,
)
from .revisions import LOG_LEVELS, META, Json

_NAMED_BY = {"tools/call": "name", "prompts/get": "name", "resources/read": "uri"}


def admit(ctx: Context) -> None:
    well_formed = (
        ctx.message.get("jsonrpc") == "2.0"
        and type(ctx.id) in (str, int)
        and isinstance(ctx.message.get("params", {}), dict)
    )
    ctx.require("envelope", well_formed, INVALID_REQUEST, "Invalid Request", status=400)
    if not ctx.modern:
        return
    version = ctx.meta.get(META + "protocolVersion")
    if ctx.method == "initialize" and version is None:
        # A legacy client can only show the message, so that names the versions too.
        raise _unsupported(ctx, str(ctx.params.get("protocolVersion")))
    for guard, field, kind in (
        ("meta-version", "protocolVersion", str),
        ("meta-capabilities", "clientCapabilities", dict),
    ):
        present = isinstance(ctx.meta.get(META + field), kind)
        ctx.require(guard, present, INVALID_PARAMS, f"_meta lacks {META}{field}", status=400)
    if version is not None:
        _mirrored(ctx, "version-header", "MCP-Protocol-Version", version)
        if version != ctx.revision and ctx.server.guards("version"):
            raise _unsupported(ctx, version)
    _mirrored(ctx, "method-header", "Mcp-Method", ctx.method)
    if ctx.method in _NAMED_BY:
        _mirrored(ctx, "name-header", "Mcp-Name", ctx.params.get(_NAMED_BY[ctx.method]), encodable=True)
    level = ctx.meta.get(META + "logLevel", "debug")
    ctx.require("log-level", level in LOG_LEVELS, INVALID_PARAMS, "Unknown log level")


def admit_arguments(ctx: Context, schema: Json, arguments: Json) -> None:
    if ctx.modern:
        for name, value in _header_parameters(schema, arguments):
            _mirrored(ctx, "param-headers", f"Mcp-Param-{name}", value, encodable=True)


def admit_task_id(ctx: Context) -> None:
    _mirrored(ctx, "name-header", "Mcp-Name", ctx.params.get("taskId"), encodable=True)


def _unsupported(ctx: Context, requested: object) -> RpcError:
    supported = list(reversed(ctx.server.revisions))
    message = f"Unsupported protocol version; this server speaks {', '.join(supported)}"
    return RpcError(UNSUPPORTED_VERSION, message, {"supported": supported, "requested": requested}, status=400)


def _header_parameters(schema: Json, arguments: Any) -> Iterator[tuple[str, Any]]:
    for name, part in mapping(schema.get("properties")).items():
        value = mapping(arguments).get(name)
        if "x-mcp-header" in mapping(part):
            yield part["x-mcp-header"], value
        yield from _header_parameters(mapping(part), value)


def _mirrored(ctx: Context, guard: str, header: str, value: Any, *, encodable: bool = False) -> None:
    if ctx.http:
        text = ctx.http.headers.get(header.lower())
        same = _says(text, value, decode=encodable and ctx.server.guards("header-decoding"))
        problem = "is missing" if text is None else "does not match the body"
        ctx.require(guard, same, HEADER_MISMATCH, f"Header mismatch: {header} {problem}", status=400)


def _says(text: str | None, value: Any, *, decode: bool) -> bool:
    if text is None or value is None:
        return text is value
    if not all(" " <= each <= "~" or each == "\t" for each in text):
        return False
    try:
        if decode and text.startswith("=?base64?") and text.endswith("?="):
            text = base64.b64decode(text[len("=?base64?") : -len("?=")], validate=True).decode()
        if isinstance(value, bool):
            return text == str(value).lower()
        return bool(float(text) == value if isinstance(value, (int, float)) else text == value)
    except ValueError:
        return False
