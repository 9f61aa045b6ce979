"""What the mock offers by default: one short list that reaches every feature and content shape."""

from __future__ import annotations

import base64
import json
from typing import Any, Callable

from .call import Call, Prompt, Resource, Tool, ToolFailure, served
from .revisions import LOG_LEVELS, Json

PNG = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAIAAACQd1PeAAAADElEQVR4nGNgaPgPAAIDAYAkYfWXAAAAAElFTkSuQmCC"  # one blue pixel
WAV = "UklGRigAAABXQVZFZm10IBAAAAABAAEAQB8AAEAfAAABAAgAZGF0YQQAAACAgICA"  # four samples of silence

INFO: Json = {"name": "mock", "version": "1.0.0"}
ICONS = [
    {"src": f"data:image/png;base64,{PNG}", "mimeType": "image/png", "sizes": ["1x1"], "theme": theme}
    for theme in ("light", "dark")
]
# A modern server names itself in every result, so the rest is kept for the opening one.
FULL_INFO: Json = {**INFO, "title": "Mock server", "websiteUrl": "https://example.com/mock", "icons": ICONS}
INSTRUCTIONS = "A server for trying things out. Nothing that it does leaves its own memory."
README = "This is the mock's readme."
COLOURS = {"black": "#000000", "blue": "#0000ff", "green": "#008000", "red": "#ff0000"}
COMPLETIONS = {"colour": tuple(COLOURS), "language": ("go", "python", "ruby", "rust")}

READ_ONLY = {"readOnlyHint": True, "openWorldHint": False}
TOOLS: list[Tool] = []


def text(words: str) -> Json:
    return {"type": "text", "text": words}


def tool_error(message: str) -> Json:
    return {"content": [text(message)], "isError": True}


def embedded(uri: str, mime_type: str, **body: str) -> Json:
    return {"type": "resource", "resource": {"uri": uri, "mimeType": mime_type, **body}}


def schema(*required: str, **properties: Json) -> Json:
    return {"type": "object", "properties": properties, **({"required": list(required)} if required else {})}


def form(message: str, **properties: Json) -> Json:
    """A request for elicitation. Each field without a default is required."""
    required = [name for name, each in properties.items() if "default" not in each]
    params = {"message": message, "requestedSchema": schema(*required, **properties)}
    return {"method": "elicitation/create", "params": params}


_NOTES = {"audience": ["user"], "priority": 0.5, "lastModified": "2025-01-01T00:00:00Z"}
BLOCKS: dict[str, Json] = {
    "text": {**text("Some text."), "annotations": _NOTES},
    "image": {"type": "image", "data": PNG, "mimeType": "image/png"},
    "audio": {"type": "audio", "data": WAV, "mimeType": "audio/wav"},
    "link": {"type": "resource_link", "uri": "mock://readme", "name": "readme", "mimeType": "text/plain"},
    "embedded_text": embedded("mock://readme", "text/plain", text=README),
    "embedded_blob": embedded("mock://pixel", "image/png", blob=PNG),
}


def _tool(description: str, inputs: Json | None = None, **fields: Any) -> Callable[[Callable[[Call], Any]], None]:
    def add(run: Callable[[Call], Any]) -> None:
        arguments = {**(inputs or schema()), "additionalProperties": False}
        TOOLS.append(Tool(run.__name__, run, description=description, inputSchema=arguments, **fields))

    return add


@_tool("Return the text that it is given.", schema("text", text={"type": "string"}), title="Echo")
def echo(call: Call) -> str:
    return str(call.arguments["text"])


@_tool(
    "Add two numbers, with a structured result.",
    schema("a", "b", a={"type": "number"}, b={"type": "number"}),
    title="Add",
    outputSchema=schema("sum", sum={"type": "number"}),
    annotations=READ_ONLY,
    icons=ICONS,
)
def add(call: Call) -> Json:
    result = {"sum": call.arguments["a"] + call.arguments["b"]}
    return {"content": [text(json.dumps(result, allow_nan=False))], "structuredContent": result}


@_tool(
    "Return one kind of content, or every kind.",
    schema(kind={"type": "string", "enum": [*BLOCKS, "all"], "default": "all"}),
    annotations=READ_ONLY,
)
def show(call: Call) -> Json:
    kind = call.arguments.get("kind", "all")
    return {"content": list(BLOCKS.values()) if kind == "all" else [BLOCKS[kind]]}


@_tool("Fail, as a tool does when its work goes wrong.", schema(message={"type": "string"}), annotations=READ_ONLY)
def fail(call: Call) -> str:
    raise ToolFailure(call.arguments.get("message", "This tool always fails."))


@_tool(
    "Work in steps, and report progress.",
    schema(
        steps={"type": "integer", "minimum": 1, "maximum": 100_000, "default": 3},
        seconds={"type": "number", "minimum": 0, "maximum": 3600, "default": 0.1, "description": "for each step"},
    ),
    annotations=READ_ONLY,
)
def work(call: Call) -> str:
    steps = int(call.arguments.get("steps", 3))
    for step in range(1, steps + 1):
        call.wait(call.arguments.get("seconds", 0.1))
        call.progress(step, steps, f"Step {step} of {steps}")
    return f"Finished {steps} steps."


@_tool("Wait for some seconds, or until cancelled.", schema(seconds={"type": "number", "minimum": 0, "maximum": 3600}))
def wait(call: Call) -> str:
    call.progress(0, message="Waiting")
    call.wait(call.arguments.get("seconds"))
    return "Finished waiting."


@_tool("Send a log message at every level.", annotations=READ_ONLY)
def log(call: Call) -> str:
    for level in LOG_LEVELS:
        call.log(level, f"A message at level {level}.")
    return "Logged."


def _ask_form(call: Call) -> str:
    name: Json = {"type": "string", "title": "Name"}
    if call.revision >= "2025-11-25":
        name["default"] = "world"
    fields = schema("name", name=name, shout={"type": "boolean", "title": "Shout", "default": False})
    answer = call.ask("elicitation/create", {"message": "Whom shall I greet?", "requestedSchema": fields})
    if answer["action"] != "accept":
        return f"The user chose to {answer['action']}."
    greeting = f"Hello, {answer['content']['name']}!"
    return greeting.upper() if answer["content"].get("shout") else greeting


def _ask_url(call: Call) -> str:
    ctx = served(call).context
    params = {"mode": "url", "message": "Please agree to the terms.", "url": "https://example.com/terms"}
    if not ctx.modern:
        params["elicitationId"] = f"terms-{next(ctx.server.serial)}"
    return f"The user chose to {call.ask('elicitation/create', params)['action']}."


def _ask_sampling(call: Call) -> str:
    params = {"messages": [{"role": "user", "content": text("Name a colour.")}], "maxTokens": 20}
    content = call.ask("sampling/createMessage", params)["content"]
    blocks = content if isinstance(content, list) else [content]
    return "The model said: " + " ".join(block.get("text", f"[{block['type']}]") for block in blocks)


def _ask_roots(call: Call) -> str:
    return "The roots are: " + ", ".join(root["uri"] for root in call.ask("roots/list")["roots"])


_ASKS = {"form": _ask_form, "url": _ask_url, "sampling": _ask_sampling, "roots": _ask_roots}


@_tool(
    "Ask the client for a form, a visit to a URL, sampling or roots.",
    schema(kind={"type": "string", "enum": list(_ASKS), "default": "form"}),
)
def ask(call: Call) -> str:
    return _ASKS[call.arguments.get("kind", "form")](call)


@_tool("Add one to a counter, and return it.", annotations={"destructiveHint": False, "openWorldHint": False})
def count(call: Call) -> str:
    server = served(call).context.server
    with server.lock:
        server.state["counter"] = value = server.state.get("counter", 0) + 1
    server.broadcast("notifications/resources/updated", {"uri": "mock://counter"})
    return str(value)


@_tool(
    "Set the counter to zero.", annotations={"destructiveHint": True, "idempotentHint": True, "openWorldHint": False}
)
def reset(call: Call) -> str:
    server = served(call).context.server
    with server.lock:
        server.state["counter"] = 0
    server.broadcast("notifications/resources/updated", {"uri": "mock://counter"})
    return "0"


EXTRAS: dict[str, Any] = {
    "tools": Tool("extra", lambda call: "Extra.", description="A tool that comes and goes."),
    "prompts": Prompt("extra", "Extra.", description="A prompt that comes and goes."),
    "resources": Resource(
        "mock://extra", "Extra.", name="extra", description="It comes and goes.", mimeType="text/plain"
    ),
}


def toggle_extra(call: Call, kind: str) -> str:
    server, extra = served(call).context.server, EXTRAS[kind]
    with server.lock:
        items = getattr(server, kind)
        adding = extra not in items
        setattr(server, kind, [*items, extra] if adding else [each for each in items if each is not extra])
    server.broadcast(f"notifications/{kind}/list_changed")
    return f"{'Added extra to' if adding else 'Removed extra from'} the {kind}."


@_tool(
    "Add an item named extra to a list, or take it away again.",
    schema(list={"type": "string", "enum": list(EXTRAS), "default": "tools"}),
)
def toggle(call: Call) -> str:
    return toggle_extra(call, call.arguments.get("list", "tools"))


@_tool(
    "Return text of a given length.",
    schema("size", size={"type": "integer", "minimum": 0, "maximum": 2**28}),
    annotations=READ_ONLY,
)
def fill(call: Call) -> str:
    return "x" * int(call.arguments["size"])


@_tool(
    "Name a region, which modern HTTP also carries in a header.",
    schema("region", region={"type": "string", "x-mcp-header": "Region"}),
    annotations=READ_ONLY,
)
def route(call: Call) -> str:
    return f"Routed to {call.arguments['region']}."


def resource(uri: str, name: str, description: str, mime_type: str, run: Callable[[Call], Any]) -> Resource:
    return Resource(uri, run, name=name, description=description, mimeType=mime_type)


def _counter(call: Call) -> str:
    return str(served(call).context.server.state.get("counter", 0))


def _colour(call: Call) -> str | None:
    return COLOURS.get(call.arguments["colour"])


RESOURCES = [
    resource("mock://readme", "readme", "Some text.", "text/plain", lambda call: README),
    resource("mock://pixel", "pixel", "An image of one pixel.", "image/png", lambda call: base64.b64decode(PNG)),
    resource("mock://counter", "counter", "What the count tool has reached.", "text/plain", _counter),
    resource("mock://colours/{colour}", "colours", "The code of a colour.", "text/plain", _colour),
]


def _review(call: Call) -> list[Json]:
    language = call.arguments.get("language", "python")
    return [text(f"Review this {language} code:\n{call.arguments.get('code', '')}")]


PROMPTS = [
    Prompt("hello", "Say hello.", description="A prompt without arguments."),
    Prompt(
        "review",
        _review,
        title="Code review",
        description="Ask for a review of some code.",
        arguments=[
            {"name": "code", "description": "The code to review.", "required": True},
            {"name": "language", "description": "Its language; python by default."},
        ],
    ),
    Prompt("gallery", lambda call: [*BLOCKS.values()], description="One message of each kind of content."),
]
