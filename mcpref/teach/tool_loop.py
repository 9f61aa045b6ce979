"""The loop at the heart of every host, for the tour: ask the model, run the tool that it wants, and ask it again.

Only `list_tools` and `call_tool` are MCP. How a host talks to its model is up to the model's provider, so the
conversation here has a made-up form. examples/tool_loop.py has the same loop in a provider's real one.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple, Union

from ..client.client import Client
from ..wire.content import ToolResult
from ..wire.listings import Tool


class ToolRequest(NamedTuple):
    name: str
    arguments: dict[str, Any]


Reply = Union[ToolRequest, str]  # A model asks for a tool, or answers in words.
Model = Callable[[str, list[Tool], list[ToolResult]], Reply]


def converse(client: Client, model: Model, question: str, note: Callable[[str], None]) -> None:
    """Let the model call tools until it answers. `note` is told of each step that is not MCP."""
    tools = client.list_tools()
    note(f"the user asks: {question}")
    note(f"the host gives the model that question, and the definitions of the {len(tools)} tools")
    results: list[ToolResult] = []
    while isinstance(reply := model(question, tools, results), ToolRequest):
        arguments = ", ".join(f"{name}={value!r}" for name, value in reply.arguments.items())
        note(f"the scripted model asks for a tool: {reply.name}({arguments})")
        # mcpref would refuse wrong arguments itself. With validation off, the lesson shows how a server does it.
        results.append(client.call_tool(reply.name, reply.arguments, validate="none", raise_on_error=False))
        note("the host adds the result to the conversation, and asks the model again")
    note(f"the scripted model answers the user: {reply}")


def scripted_model(question: str, tools: list[Tool], results: list[ToolResult]) -> Reply:
    """Stands in for a model, and understands nothing. It gets an argument wrong, corrects it, and reports the sum."""
    if not results:
        return ToolRequest("add", {"a": "two", "b": 3})
    if results[-1].is_error:
        return ToolRequest("add", {"a": 2, "b": 3})
    return f"It is {results[-1].structured['sum']}."
