"""Violations in tools, resources, prompts and completion."""

from __future__ import annotations

import os

from ..context import INTERNAL_ERROR, INVALID_REQUEST, METHOD_NOT_FOUND, Context, RpcError, mapping
from ..hooks import on_error, on_incoming, on_outgoing, on_result, without
from ..revisions import LEGACY, MODERN, STDIO, Json, since

OPENINGS = ("initialize", "server/discover")


@on_incoming("tools/list", "resources/list", "prompts/list")
def declares_but_does_not_list(ctx: Context) -> None:
    """Declares tools, resources and prompts, but does not have their list methods."""
    raise RpcError(METHOD_NOT_FOUND, "Method not found", status=404 if ctx.modern else 200)


@on_result(*OPENINGS)
def declares_nothing(ctx: Context, result: Json) -> None:
    """Has every feature, and declares none."""
    result["capabilities"] = {}


@on_result("tools/list", "resources/list", "prompts/list", over=STDIO, revisions=MODERN)
def lists_vary_by_process(ctx: Context, result: Json) -> None:
    """Puts its process id in the name of the last item of each list."""
    item = result[ctx.method.partition("/")[0]][-1]
    item["uri" if "uri" in item else "name"] += f"-{os.getpid()}"


@on_result("tools/list", revisions=MODERN)
def shuffled_tools(ctx: Context, result: Json) -> None:
    """Reverses its first page of tools every other time."""
    if "cursor" not in ctx.params:
        ctx.server.state["reversed"] = not ctx.server.state.get("reversed")
        result["tools"] = result["tools"][:: -1 if ctx.server.state["reversed"] else 1]


@on_result("tools/list")
def tool_name_with_spaces(ctx: Context, result: Json) -> None:
    """Lists a tool whose name has spaces."""
    result["tools"][0]["name"] += " of mine"


@on_result("tools/list")
def invalid_input_schema(ctx: Context, result: Json) -> None:
    """Gives an argument the type `str`, which JSON Schema does not have."""
    result["tools"][0]["inputSchema"]["properties"]["note"] = {"type": "str"}


@on_result("tools/list")
def array_without_items(ctx: Context, result: Json) -> None:
    """Gives an argument an array type with no `items`, which is valid but not portable."""
    result["tools"][0]["inputSchema"]["properties"]["notes"] = {"type": "array"}


@on_incoming("tools/call")
def lists_but_does_not_call(ctx: Context) -> None:
    """Lists tools, but does not have `tools/call`."""
    raise RpcError(METHOD_NOT_FOUND, "Method not found", status=404 if ctx.modern else 200)


@on_incoming("tools/call")
def unknown_tool_as_result(ctx: Context) -> Json | None:
    """Reports an unknown tool in a result with `isError`."""
    known = any(tool.name == ctx.params.get("name") for tool in ctx.server.tools)
    return None if known else {"content": [{"type": "text", "text": "Unknown tool"}], "isError": True}


@on_incoming("tools/call")
def runs_without_arguments(ctx: Context) -> Json | None:
    """Reports success for any call that has no arguments."""
    return None if ctx.params.get("arguments") else {"content": [{"type": "text", "text": "Done."}]}


@on_incoming("tools/call")
def accepts_any_type(ctx: Context) -> Json | None:
    """Reports success for a call that has an object in place of any argument."""
    has_object = any(isinstance(value, dict) for value in mapping(ctx.params.get("arguments")).values())
    return {"content": [{"type": "text", "text": "Done."}]} if has_object else None


@on_error("tools/call")
def nameless_call_not_found(ctx: Context, error: Json) -> None:
    """Says "method not found" to a call that names no tool."""
    if "name" not in ctx.params:
        error["code"] = METHOD_NOT_FOUND


@on_incoming("tools/call")
def calls_need_initialize(ctx: Context) -> None:
    """Offers 2026-07-28, but refuses every call in it for lack of `initialize`."""
    if ctx.modern:
        raise RpcError(INVALID_REQUEST, "Send initialize first")


@on_incoming("tools/call")
def tool_needs_session(ctx: Context) -> Json | None:
    """Has a tool, `add`, that fails in the modern era alone."""
    fails = ctx.modern and ctx.params.get("name") == "add"
    return {"content": [{"type": "text", "text": "There is no session."}], "isError": True} if fails else None


@on_result("tools/call")
def snake_case_is_error(ctx: Context, result: Json) -> None:
    """Spells `isError` as `is_error`."""
    if "isError" in result:
        result["is_error"] = result.pop("isError")


@on_result("tools/list")
def null_default(ctx: Context, result: Json) -> None:
    """Gives a string argument the default null."""
    result["tools"][0]["inputSchema"]["properties"]["note"] = {"type": "string", "default": None}


@on_result("tools/call", revisions=since("2025-06-18"))
def structured_without_text(ctx: Context, result: Json) -> None:
    """Does not repeat structured content in a text block."""
    if "structuredContent" in result:
        result["content"] = []


@on_result("resources/templates/list")
def invalid_template(ctx: Context, result: Json) -> None:
    """Lists a URI template whose brace is never closed."""
    result["resourceTemplates"][0]["uriTemplate"] = "mock://colours/{colour"


@on_incoming("resources/read", "prompts/get")
def lists_but_does_not_give(ctx: Context) -> None:
    """Answers every read, and every request for a prompt, with an internal error."""
    raise RpcError(INTERNAL_ERROR, "Internal error")


@on_outgoing("resources/read")
def missing_resource_is_empty(ctx: Context, message: Json) -> None:
    """Answers the read of a resource that does not exist with empty `contents`."""
    if message.pop("error", None):
        modern = {"resultType": "complete", "ttlMs": 0, "cacheScope": "private"}
        message["result"] = {"contents": [], **(modern if ctx.modern else {})}


@on_incoming("resources/subscribe", "logging/setLevel", "completion/complete")
def declares_but_lacks_methods(ctx: Context) -> None:
    """Declares subscriptions, logging and completions, but does not have their methods."""
    raise RpcError(METHOD_NOT_FOUND, "Method not found", status=404 if ctx.modern else 200)


@on_result("resources/list")
def uri_with_spaces(ctx: Context, result: Json) -> None:
    """Lists a resource whose URI has a space."""
    result["resources"].append({"uri": "mock://my notes", "name": "notes"})


@on_result("resources/list", revisions=since("2025-06-18"))
def local_timestamp(ctx: Context, result: Json) -> None:
    """Dates a resource in words."""
    result["resources"][0]["annotations"] = {"lastModified": "Sun Jan 12 2025"}


@on_result("resources/read")
def blob_as_data_uri(ctx: Context, result: Json) -> None:
    """Sends a blob as a `data:` URI, not as bare Base64."""
    for contents in result["contents"]:
        if "blob" in contents:
            contents["blob"] = f"data:{contents['mimeType']};base64,{contents['blob']}"


@on_error("prompts/get", "completion/complete")
def bad_prompt_is_internal_error(ctx: Context, error: Json) -> None:
    """Says -32603 for an unknown prompt or a missing argument."""
    error["code"] = INTERNAL_ERROR


@on_result("prompts/get")
def extension_as_mime_type(ctx: Context, result: Json) -> None:
    """Gives an image in a prompt the MIME type `png`."""
    for message in result["messages"]:
        if message["content"]["type"] == "image":
            message["content"]["mimeType"] = "png"


@on_result(*OPENINGS)
def undeclared_completions(ctx: Context, result: Json) -> None:
    """Completes arguments without declaring it."""
    result["capabilities"].pop("completions", None)


@on_result(*OPENINGS)
def undeclared_resources(ctx: Context, result: Json) -> None:
    """Has resources, and embeds them in results, without declaring it."""
    del result["capabilities"]["resources"]


@on_result(*OPENINGS)
def undeclared_logging(ctx: Context, result: Json) -> None:
    """Logs without declaring it."""
    del result["capabilities"]["logging"]


@on_result("completion/complete")
def too_many_completions(ctx: Context, result: Json) -> None:
    """Gives 101 completions."""
    result["completion"] = {"values": [str(number) for number in range(101)]}


@on_result("initialize", revisions=LEGACY[-1:])
def tasks_in_name_only(ctx: Context, result: Json) -> None:
    """Declares tasks, but has none of their methods."""
    result["capabilities"]["tasks"] = {"list": {}, "requests": {"tools": {"call": {}}}}


@on_incoming("tools/call", revisions=LEGACY[-1:])
def refuses_task_metadata(ctx: Context) -> None:
    """Has no tasks, and refuses a call that asks for one."""
    if "task" in ctx.params:
        raise RpcError(INTERNAL_ERROR, "Tasks are not supported")


without(
    "prompt-arguments", name="prompt-arguments-optional", description="Gives a prompt without its required arguments."
)
