"""What a request must satisfy before its method runs, in the order in which it is checked."""

from __future__ import annotations

import base64
from collections.abc import Iterator
from typing import Any

from . import advice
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
    flaw = advice.bad_envelope(ctx.message)
    ctx.require("envelope", flaw is None, INVALID_REQUEST, f"Invalid Request: {flaw}", status=400)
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
        if not isinstance(ctx.meta.get(META + field), kind) and ctx.server.guards(guard):
            raise RpcError(INVALID_PARAMS, advice.missing_meta(ctx, field, kind), status=400)
    if version is not None:
        _mirrored(ctx, "version-header", "MCP-Protocol-Version", version, "the protocol version in _meta")
        if version != ctx.revision and ctx.server.guards("version"):
            raise _unsupported(ctx, version)
    _mirrored(ctx, "method-header", "Mcp-Method", ctx.method, "the method")
    if ctx.method in _NAMED_BY:
        admit_name(ctx, _NAMED_BY[ctx.method])
    admit_log_level(ctx, ctx.meta.get(META + "logLevel", "debug"))


def admit_session(ctx: Context) -> None:
    is_ready = ctx.modern or ctx.session.revision or ctx.method in ("initialize", "ping")
    if not is_ready and ctx.server.guards("initialized"):
        raise RpcError(INVALID_REQUEST, advice.skipped_initialize(ctx))


def admit_log_level(ctx: Context, level: object) -> None:
    ctx.require(
        "log-level", level in LOG_LEVELS, INVALID_PARAMS, f"Unknown log level; use one of {', '.join(LOG_LEVELS)}"
    )


def admit_arguments(ctx: Context, schema: Json, arguments: Json) -> None:
    if ctx.modern:
        for header, name, value in _header_parameters(schema, arguments):
            _mirrored(ctx, "param-headers", f"Mcp-Param-{header}", value, f"the argument {name}", encodable=True)


def admit_name(ctx: Context, param: str) -> None:
    _mirrored(ctx, "name-header", "Mcp-Name", ctx.params.get(param), f"params.{param}", encodable=True)


def _unsupported(ctx: Context, requested: object) -> RpcError:
    supported = list(reversed(ctx.server.revisions))
    message = f"Unsupported protocol version; this server speaks {', '.join(supported)}"
    if ctx.method == "initialize" or requested not in supported:
        message += f". For {ctx.revision}, send no initialize, and name that version in the _meta of each request"
    else:
        message += f". For {requested}, leave the version out of _meta, and send initialize first"
    return RpcError(UNSUPPORTED_VERSION, message, {"supported": supported, "requested": requested}, status=400)


def _header_parameters(schema: Json, arguments: Any) -> Iterator[tuple[str, str, Any]]:
    for name, part in mapping(schema.get("properties")).items():
        value = mapping(arguments).get(name)
        if "x-mcp-header" in mapping(part):
            yield part["x-mcp-header"], name, value
        yield from _header_parameters(mapping(part), value)


def _mirrored(ctx: Context, guard: str, header: str, value: Any, source: str, *, encodable: bool = False) -> None:
    if ctx.http:
        text = ctx.http.headers.get(header.lower())
        same = _says(text, value, decode=encodable and ctx.server.guards("header-decoding"))
        problem = "is missing" if text is None else "does not match the body"
        cure = f"set this HTTP header to {source}"
        if value is None:
            cure = f"send this HTTP header only together with {source}"
        elif encodable and not str(value).isascii():
            cure += ", written as =?base64?...?= because it is not ASCII"
        ctx.require(guard, same, HEADER_MISMATCH, f"Header mismatch: {header} {problem}; {cure}", status=400)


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
