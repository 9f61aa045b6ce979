"""One function for each method of the protocol."""

from __future__ import annotations

import base64
import json
import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, Callable

from . import advice, demo, task_methods
from .admission import admit_arguments, admit_log_level, admit_session
from .call import URI_VARIABLE, InputRequired, Prompt, Resource, ServedCall, Tool
from .context import INVALID_PARAMS, INVALID_REQUEST, METHOD_NOT_FOUND, Context, RpcError, Silence, key
from .revisions import LEGACY, META, Json, tailor, tailor_block, tailor_result, tailor_tool
from .validation import problems

CAPABILITIES: Json = {
    "tools": {"listChanged": True},
    "resources": {"subscribe": True, "listChanged": True},
    "prompts": {"listChanged": True},
    "completions": {},
    "logging": {},
}


def run(ctx: Context) -> Json:
    added = ctx.server.added_methods(ctx.revision)
    table = {**_BOTH, **(_MODERN if ctx.modern else _LEGACY), **task_methods.methods(ctx), **added}
    if not ctx.server.guards("removed-methods"):
        table = {**_LEGACY, **table}
    if ctx.method not in table:
        raise RpcError(METHOD_NOT_FOUND, advice.unknown_method(ctx, table), status=404 if ctx.modern else 200)
    admit_session(ctx)
    return table[ctx.method](ctx)


def notified(ctx: Context) -> None:
    if ctx.method == "notifications/cancelled":
        request = ctx.session.open.get(key(ctx.params.get("requestId")))
        if request:
            request.cancel()
    elif ctx.method == "notifications/initialized" and ctx.session.revision:
        ctx.server.sessions.add(ctx.session)


def param(ctx: Context, name: str, kind: type, default: Any = None) -> Any:
    value = ctx.params.get(name, default)
    if not isinstance(value, kind):
        raise RpcError(INVALID_PARAMS, advice.bad_param(ctx, name, kind))
    return value


def cacheable(ctx: Context, result: Json, ttl: int = 60_000) -> Json:
    return {**result, "ttlMs": ttl, "cacheScope": "private"} if ctx.modern else result


def _capabilities(ctx: Context) -> Json:
    capabilities = {**tailor("capabilities", CAPABILITIES, ctx.revision), **task_methods.capabilities(ctx)}
    if added := ctx.server.added_extensions(ctx.revision):
        capabilities["extensions"] = {**capabilities.get("extensions", {}), **added}
    return capabilities


def _initialize(ctx: Context) -> Json:
    wanted, capabilities = param(ctx, "protocolVersion", str), param(ctx, "capabilities", dict)
    param(ctx, "clientInfo", dict)
    if ctx.session.revision:
        raise RpcError(INVALID_REQUEST, "Already initialized; send initialize only once on a connection")
    if wanted in LEGACY and wanted in ctx.server.revisions:
        ctx.revision = wanted
    ctx.session.revision, ctx.session.capabilities = ctx.revision, capabilities
    return {
        "protocolVersion": ctx.revision,
        "capabilities": _capabilities(ctx),
        "serverInfo": tailor("server", demo.FULL_INFO, ctx.revision),
        "instructions": demo.INSTRUCTIONS,
    }


def _discover(ctx: Context) -> Json:
    versions = list(reversed(ctx.server.revisions))
    result = {"supportedVersions": versions, "capabilities": _capabilities(ctx), "instructions": demo.INSTRUCTIONS}
    return cacheable(ctx, {**result, "_meta": {META + "serverInfo": demo.FULL_INFO}})


def page(ctx: Context, field: str, items: list[Json]) -> Json:
    size = ctx.server.page_size
    starts = {f"{field}-{start}": start for start in range(size, len(items), size)}
    cursor = ctx.params.get("cursor")
    refusal = "Invalid cursor; leave it out for the first page, then send each nextCursor back unchanged"
    ctx.require("cursor", cursor is None or str(cursor) in starts, INVALID_PARAMS, refusal)
    start = starts.get(str(cursor), 0)
    more = {"nextCursor": f"{field}-{start + size}"} if start + size < len(items) else {}
    return cacheable(ctx, {field: items[start : start + size], **more})


def _list_tools(ctx: Context) -> Json:
    result = page(ctx, "tools", [task_methods.listing(ctx, tool.listing) for tool in ctx.server.tools])
    return {**result, "tools": [tailor_tool(tool, ctx.revision) for tool in result["tools"]]}


def _lister(field: str, source: str, having: str) -> Callable[[Context], Json]:
    def list_items(ctx: Context) -> Json:
        listings = [item.listing for item in getattr(ctx.server, source) if having in item.listing]
        return page(ctx, field, [tailor("item", listing, ctx.revision) for listing in listings])

    return list_items


def _offered(ctx: Context, kind: str) -> Iterator[Any]:
    """What is listed, then the official suite's fixtures, which are imported only if it comes to that."""
    yield from getattr(ctx.server, kind)
    from . import fixtures

    yield from getattr(fixtures, kind.upper())


def _call_tool(ctx: Context) -> Json:
    name, arguments = param(ctx, "name", str), param(ctx, "arguments", dict, {})
    tool: Tool | None = next((each for each in _offered(ctx, "tools") if each.name == name), None)
    if tool is None:
        raise RpcError(INVALID_PARAMS, f"Unknown tool: {name}; use a name from tools/list")
    schema = tool.listing["inputSchema"]
    admit_arguments(ctx, schema, arguments)
    problem = next(problems(schema, arguments), None) if ctx.server.guards("tool-arguments") else None
    if problem and ctx.revision < "2025-11-25":  # since then it is the tool's error, for the model to correct
        raise RpcError(INVALID_PARAMS, problem)
    if task_tool := task_methods.as_task(ctx, tool):
        return task_methods.create(ctx, task_tool, arguments, problem)
    try:
        result = demo.tool_error(problem) if problem else _as_result(tool.run(ServedCall(ctx, arguments)))
    except (RpcError, Silence, InputRequired):
        raise
    except Exception as error:
        result = demo.tool_error(str(error))
    return tailor_result(result, ctx.revision)


def _as_result(returned: object) -> Json:
    """A dict is a whole result if it is empty or has a field of one. Any other dict is structured content."""
    if isinstance(returned, str):
        return {"content": [demo.text(returned)]}
    if not isinstance(returned, Mapping):
        raise TypeError(f"A tool of the mock must return text or a dict, not {type(returned).__name__}")
    fields, content = dict(returned), returned.get("content")
    has_blocks = isinstance(content, (list, tuple)) and all(isinstance(block, dict) for block in content)
    if not fields or has_blocks or fields.keys() & {"structuredContent", "isError", "resultType", "_meta"}:
        return fields
    # The text is for clients that do not read structured content, and is all that the older revisions get.
    return {"content": [demo.text(json.dumps(fields, allow_nan=False))], "structuredContent": fields}


def _find_prompt(ctx: Context, name: object) -> Prompt:
    prompt: Prompt | None = next((each for each in _offered(ctx, "prompts") if each.name == name), None)
    if prompt is None:
        raise RpcError(INVALID_PARAMS, f"Unknown prompt: {name}; use a name from prompts/list")
    return prompt


def _get_prompt(ctx: Context) -> Json:
    prompt, arguments = _find_prompt(ctx, param(ctx, "name", str)), param(ctx, "arguments", dict, {})
    for each in prompt.listing.get("arguments", ()):
        fine = isinstance(arguments.get(each["name"], None if each.get("required") else ""), str)
        refusal = f"The argument {each['name']} is missing or is not text; put it in params.arguments as a string"
        ctx.require("prompt-arguments", fine, INVALID_PARAMS, refusal)
    returned = prompt.run(ServedCall(ctx, arguments))
    if not isinstance(returned, (str, list, tuple)):
        raise TypeError(f"A prompt of the mock must return text or a list, not {type(returned).__name__}")
    messages = [_as_message(each, ctx.revision) for each in ([returned] if isinstance(returned, str) else returned)]
    return {**_only(prompt.listing, "description"), "messages": messages}


def _as_message(item: str | Json, revision: str) -> Json:
    message = item if isinstance(item, dict) and "role" in item else {"role": "user", "content": item}
    content = message["content"]
    return {**message, "content": tailor_block(demo.text(content) if isinstance(content, str) else content, revision)}


def _only(listing: Json, field: str) -> Json:
    return {field: listing[field]} if field in listing else {}


def _match(resource: Resource, uri: str) -> Json | None:
    """The values of the resource's variables, or None if `uri` is not one of its URIs."""
    from urllib.parse import unquote  # A stdio mock starts faster without it.

    start, *rest = re.split(URI_VARIABLE, resource.uri)
    pattern = re.escape(start)
    for allows_slashes, literal in zip(rest[::3], rest[2::3]):
        pattern += ("(.+)" if allows_slashes else "([^/]+)") + re.escape(literal)
    found = re.fullmatch(pattern, uri)
    return dict(zip(rest[1::3], map(unquote, found.groups()))) if found else None


def _read_resource(ctx: Context) -> Json:
    uri = param(ctx, "uri", str)
    for resource in _offered(ctx, "resources"):
        variables = _match(resource, uri)
        data = None if variables is None else resource.run(ServedCall(ctx, variables))
        if data is not None:
            if not isinstance(data, (str, bytes)):
                raise TypeError(f"A resource of the mock must return text or bytes, not {type(data).__name__}")
            body = {"text": data} if isinstance(data, str) else {"blob": base64.b64encode(data).decode()}
            return cacheable(ctx, {"contents": [{"uri": uri, **_only(resource.listing, "mimeType"), **body}]}, 0)
    refusal = "Resource not found; use a URI from resources/list, or fill in one from resources/templates/list"
    raise RpcError(INVALID_PARAMS if ctx.modern else -32002, refusal, {"uri": uri})


def _complete(ctx: Context) -> Json:
    ref, argument = param(ctx, "ref", dict), param(ctx, "argument", dict)
    if ref.get("type") == "ref/prompt":
        _find_prompt(ctx, ref.get("name"))
    elif ref.get("type") != "ref/resource" or not any(
        each.uri == ref.get("uri") for each in _offered(ctx, "resources")
    ):
        cure = "ref needs the type ref/prompt and a listed name, or ref/resource and a listed template as its uri"
        raise RpcError(INVALID_PARAMS, f"Unknown reference; {cure}")
    if not all(isinstance(argument.get(field), str) for field in ("name", "value")):
        raise RpcError(INVALID_PARAMS, "Invalid params: params.argument needs a name and a value, both strings")
    values = [each for each in demo.COMPLETIONS.get(argument["name"], ()) if each.startswith(argument["value"])]
    return {"completion": {"values": values, "total": len(values), "hasMore": False}}


def _subscribe(ctx: Context) -> Json:
    ctx.session.subscriptions.add(param(ctx, "uri", str))
    return {}


def _unsubscribe(ctx: Context) -> Json:
    ctx.session.subscriptions.discard(param(ctx, "uri", str))
    return {}


def _set_level(ctx: Context) -> Json:
    admit_log_level(ctx, ctx.params.get("level"))
    ctx.session.log_level = str(ctx.params.get("level"))
    return {}


def _listen(ctx: Context) -> Json:
    open_subscription(ctx, ("toolsListChanged", "promptsListChanged", "resourcesListChanged", "resourceSubscriptions"))
    raise Silence


def open_subscription(ctx: Context, offered: Iterable[str]) -> None:
    """Acknowledge a `subscriptions/listen`, for those of its kinds of notification that are `offered`."""
    wanted = param(ctx, "notifications", dict)
    uris = wanted.get("resourceSubscriptions", [])
    if not isinstance(uris, list) or not all(isinstance(uri, str) for uri in uris):
        raise RpcError(INVALID_PARAMS, "Invalid params: resourceSubscriptions must be an array of URIs, as strings")
    if ctx.server.serves_tasks and "taskIds" in wanted:
        task_methods.require_extension(ctx)
    agreed = {name: wanted[name] for name in offered if wanted.get(name)}
    # Under the lock, no change can fall between the acknowledgment and the subscription, or come before either.
    with ctx.server.subscribing:
        params = {"notifications": agreed, "_meta": {META + "subscriptionId": ctx.id}}
        ctx.notify("notifications/subscriptions/acknowledged", params)
        ctx.server.listeners.add(ctx)
    ctx.finished.then(lambda: ctx.server.listeners.discard(ctx))


_Methods = dict[str, Callable[[Context], Json]]
_BOTH: _Methods = {
    "tools/list": _list_tools,
    "tools/call": _call_tool,
    "resources/list": _lister("resources", "resources", "uri"),
    "resources/templates/list": _lister("resourceTemplates", "resources", "uriTemplate"),
    "resources/read": _read_resource,
    "prompts/list": _lister("prompts", "prompts", "name"),
    "prompts/get": _get_prompt,
    "completion/complete": _complete,
}
_LEGACY: _Methods = {
    "initialize": _initialize,
    "ping": lambda ctx: {},
    "resources/subscribe": _subscribe,
    "resources/unsubscribe": _unsubscribe,
    "logging/setLevel": _set_level,
}
_MODERN: _Methods = {"server/discover": _discover, "subscriptions/listen": _listen}
