"""The words of the refusals that take some working out.

The mock is often the first server that a hand-written client meets, so each refusal names the mistake and the cure.
It may repeat a name that the client sent, but not an argument or a credential.
"""

from __future__ import annotations

import json
from collections.abc import Iterable

from .context import Context
from .revisions import LEGACY, META, MODERN, Json

_HANDSHAKE = "send initialize, wait for its result, then send notifications/initialized"
_SESSION_HEADER = "copy the Mcp-Session-Id header of the response to initialize into every later request"
NO_SESSION = f"Bad Request: no Mcp-Session-Id. If the client skipped initialize, POST that first; {_SESSION_HEADER}"
_MODERN_META = json.dumps({META + "protocolVersion": MODERN[-1], META + "clientCapabilities": {}})
_TYPE_NAMES: dict[type, str] = {str: "a string", dict: "an object", list: "an array"}
_REMOVED = {
    "initialize": f"leave {META}protocolVersion out of a handshake, or send server/discover",
    "ping": "send server/discover",
    "logging/setLevel": f"put {META}logLevel in the _meta of each request",
    "resources/subscribe": "send subscriptions/listen",
    "resources/unsubscribe": "cancel the subscriptions/listen request",
}


def skipped_initialize(ctx: Context) -> str:
    advice = f"The client skipped initialize: {_HANDSHAKE}"
    if ctx.server.transport == "streamable_http":
        advice += f", and {_SESSION_HEADER}"
    if ctx.server.revisions[-1] in MODERN:
        return f"{advice}. Or speak {MODERN[-1]}, which has no handshake: set params._meta to {_MODERN_META}"
    if META + "protocolVersion" in ctx.meta:
        return f"{advice}. A version in _meta does not replace that in {ctx.revision}"
    return advice


def missing_meta(ctx: Context, field: str, kind: type) -> str:
    """A request that shows no sign of the modern era is far more likely a legacy one without its handshake."""
    header = ctx.http.headers.get("mcp-protocol-version") if ctx.http else None
    meant_modern = ctx.method == "server/discover" or header in MODERN or "_meta" in ctx.message
    meant_modern |= any(name.endswith(("protocolVersion", "clientCapabilities")) for name in ctx.meta)
    if not meant_modern and ctx.server.revisions[0] in LEGACY:
        return skipped_initialize(ctx)
    problem = f"_meta lacks {META}{field}"
    if META + field in ctx.meta:
        problem = f"{META}{field} in _meta must be {_TYPE_NAMES[kind]}"
    return f"{problem}. In {ctx.revision} every request needs a params._meta such as {_MODERN_META}"


def bad_envelope(message: Json) -> str | None:
    """What keeps a request from being JSON-RPC as MCP has it, or None."""
    if message.get("jsonrpc") != "2.0":
        return 'every message needs "jsonrpc": "2.0"'
    if type(message["id"]) not in (str, int):
        return "id must be a string or an integer; for a notification, leave it out"
    if not isinstance(message.get("params", {}), dict):
        return "params must be an object; if there are none, leave it out"
    return None


def not_a_message(ctx: Context) -> str:
    if isinstance(ctx.message, list):
        if ctx.revision == "2025-03-26":
            return "a batch must hold one or more messages, and each must be an object"
        return "an array is a batch, which only a 2025-03-26 session allows; send each message by itself"
    if isinstance(ctx.message, str):
        return "this is a JSON string; send the object itself, encoded once"
    return "a message is a JSON object with a method, which is a string, or with a result or an error"


def not_json(ctx: Context, data: bytes) -> str:
    cure = "send one JSON object as the body" if ctx.http else "write each message as JSON on one line of its own"
    if not data.strip():
        return f"the body is empty; {cure}"
    if data.lower().startswith(b"content-length:"):
        return f"MCP has no Content-Length framing; {cure}"
    try:
        json.loads(data.decode())
    except UnicodeDecodeError as error:
        return f"byte {error.start} is not UTF-8; encode each message as UTF-8"
    except ValueError as error:
        return f"this is not JSON ({error}); {cure}"
    except RecursionError:
        pass
    return "the JSON is nested too deeply; send something flatter"


def unknown_method(ctx: Context, served: Iterable[str]) -> str:
    if ctx.modern and ctx.method in _REMOVED:
        cure = f"{ctx.revision} removed it, so {_REMOVED[ctx.method]}"
    elif ctx.method == "server/discover":
        cure = "this server needs initialize"
    elif ctx.method == "subscriptions/listen":
        cure = f"in {ctx.revision}, send resources/subscribe"
    elif ctx.method.startswith("notifications/"):
        cure = "this is a notification, so send it without an id"
    elif ctx.method.startswith("tasks/") and not ctx.server.serves_tasks:
        cure = "this server declares no tasks; start the mock with --tasks"
    else:
        cure = f"in {ctx.revision} this server has {', '.join(sorted(served))}"
    versions = f"; this server speaks {', '.join(ctx.server.revisions)}" if ctx.method == "initialize" else ""
    return f"Method not found: {ctx.method}; {cure}{versions}"


def bad_param(ctx: Context, name: str, kind: type) -> str:
    if name in ctx.params:
        return f"Invalid params: params.{name} must be {_TYPE_NAMES[kind]}"
    return f"Invalid params: {ctx.method} needs params.{name}, which is {_TYPE_NAMES[kind]}"


def missing_capability(ctx: Context, lacking: Json) -> str:
    if ctx.modern:
        cure = f"declare it in {META}clientCapabilities, in the request's _meta"
    else:
        cure = "declare it in the capabilities of initialize, with a revision that has it"
    return f"This needs a client with the capability {json.dumps(lacking)}; {cure}"
