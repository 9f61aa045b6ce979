"""The tools that `--fixtures` lists for the official conformance suite, under the names that the suite calls.

The suite reads only the first page of `tools/list`, so these come first, and must fit in a page of the default size.
"""

from __future__ import annotations

from .addition import Addition
from .call import Call, Tool, ToolFailure, served
from .context import INTERNAL_ERROR, RpcError, mapping
from .demo import READ_ONLY, form, schema, text, tool_error
from .revisions import Json
from .streams import Stream
from .task import Job, TaskTool
from .validation import problems

_STRING = {"type": "string"}
_NAME = form("What is your name?", name=_STRING)
_RETRY_MS = 100


def _says(words: str) -> Json:
    return {"content": [text(words)]}


def _filled_in(answer: Json) -> Json:
    """What the user entered in a form, which is nothing unless they accepted it."""
    return mapping(answer.get("content")) if answer.get("action") == "accept" else {}


def _slow_compute(arguments: Json) -> Job:
    result = _says(f"Finished {arguments.get('label', 'the computation')}.")
    return Job(lambda answers: result, seconds=arguments.get("seconds", 0))


def _confirm_delete(arguments: Json) -> Job:
    filename = arguments.get("filename")

    def finish(answers: Json) -> Json:
        is_confirmed = _filled_in(answers["confirm"]).get("confirm")
        return _says(f"Pretended to delete {filename}." if is_confirmed else f"Kept {filename}.")

    return Job(finish, questions={"confirm": form(f"Delete {filename}?", confirm={"type": "boolean"})})


def _multi_input(arguments: Json) -> Job:
    def finish(answers: Json) -> Json:
        name = _filled_in(answers["name"]).get("name", "Someone")
        return _says(f"{name} {'agreed' if _filled_in(answers['confirm']).get('confirm') else 'did not agree'}.")

    return Job(finish, questions={"name": _NAME, "confirm": form("Do you agree?", confirm={"type": "boolean"})})


def _greet_later(arguments: Json) -> Job:
    def finish(answers: Json) -> Json:
        return _says(f"Hello, {_filled_in(answers['user_name']).get('name', 'stranger')}!")

    return Job(finish, questions={"user_name": _NAME}, asks_first=True)


_ADDRESS = {"$anchor": "postal", **schema(street=_STRING, city=_STRING)}
_CONTACT = {
    "$schema": "https://json-schema.org/draft/2020-12/schema",
    "$defs": {"address": _ADDRESS},
    **schema(address={"$ref": "#/$defs/address"}, phone=_STRING, email=_STRING, urgent={"type": "boolean"}),
    "additionalProperties": False,
    "allOf": [{"anyOf": [{"required": ["phone"]}, {"required": ["email"]}]}],
    "if": {"properties": {"urgent": {"const": True}}, "required": ["urgent"]},
    "then": {"required": ["phone"]},
    "else": {"required": ["email"]},
}


def _contact(call: Call) -> str:
    """The mock validates only plain keywords at the top level, so this applies the rest of its schema itself."""
    way = "phone" if call.arguments.get("urgent") else "email"
    if way not in call.arguments:
        raise ToolFailure(f"The argument {way} is required; an urgent contact needs a phone, and any other an email")
    address = call.arguments.get("address", {})
    if not isinstance(address, dict) or any(problems(_ADDRESS, address)):
        raise ToolFailure("The argument address must be an object whose street and city are strings")
    return f"Contact by {way}: {call.arguments[way]}"


def _reconnect(call: Call) -> str:
    ctx = served(call).context
    # Only 2025-11-25 lets a server close the connection of a stream that it has not finished.
    if ctx.server.transport == "streamable_http" and ctx.revision == "2025-11-25":
        assert isinstance(ctx.channel, Stream)
        ctx.channel.disconnect(_RETRY_MS)
        return "Answered after closing the connection."
    return "Answered on the same connection."


_TOOLS = [
    Tool(
        "greet",
        lambda call: f"Hello, {call.arguments['name']}!",
        description="Greet someone, never as a task.",
        inputSchema=schema("name", name=_STRING),
        annotations=READ_ONLY,
    ),
    TaskTool(
        "slow_compute",
        _slow_compute,
        "Work for some seconds, as a task if the client allows one.",
        schema(seconds={"type": "number", "minimum": 0, "maximum": 3600, "default": 0}, label=_STRING),
        annotations=READ_ONLY,
    ),
    TaskTool(
        "failing_job",
        lambda arguments: Job(lambda answers: tool_error("The job failed.")),
        "End in a tool error, always as a task.",
        schema(),
        needs_task=True,
    ),
    TaskTool(
        "protocol_error_job",
        lambda arguments: Job(lambda answers: RpcError(INTERNAL_ERROR, "The job broke down.")),
        "End in a JSON-RPC error, as a task if the client allows one.",
        schema(),
    ),
    TaskTool(
        "confirm_delete",
        _confirm_delete,
        "Ask whether to delete a file, and only pretend to.",
        schema("filename", filename=_STRING),
    ),
    TaskTool("multi_input", _multi_input, "Ask two questions at once.", schema()),
    TaskTool("test_tool_with_task", _greet_later, "Ask for a name, then greet in a task.", schema(), needs_task=True),
    Tool(
        "json_schema_2020_12_tool",
        _contact,
        description="Choose how to contact someone. Its schema has references, composition and a condition.",
        inputSchema=_CONTACT,
    ),
    Tool(
        "test_custom_headers",
        description="Return its arguments, which modern HTTP also carries in headers.",
        inputSchema=schema(
            "text",
            text={"type": "string", "x-mcp-header": "Text"},
            number={"type": "integer", "x-mcp-header": "Number"},
            flag={"type": "boolean", "x-mcp-header": "Flag"},
        ),
        annotations=READ_ONLY,
    ),
    Tool(
        "test_reconnection",
        _reconnect,
        description="Close the connection before answering, where a client can resume the stream.",
        inputSchema=schema(),
        annotations=READ_ONLY,
    ),
]
ADDITION = Addition(tools=_TOOLS)
