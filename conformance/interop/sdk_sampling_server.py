"""Tools in sampling on the official Python SDK, over stdio: `python sdk_sampling_server.py 1|2|fastmcp`.

The tool `forecast` offers the client's model a tool, runs what the model asks for, and returns the model's last words.
On version 1 it can be a task of 2025-11-25, and on FastMCP it is a task of 2026-07-28.

Within a task, both of those fail on an answer that has a `tool_use`. So there the model's first turn is made up here.
"""

import sys
from datetime import timedelta
from typing import Annotated

import anyio
from mcp import types

TOOLS = [types.Tool(name="weather", inputSchema={"type": "object"})]
QUESTION = [types.SamplingMessage(role="user", content=types.TextContent(type="text", text="Oslo and Rome?"))]
FIRST = {"max_tokens": 99, "tools": TOOLS, "tool_choice": types.ToolChoice(mode="required")}
LAST = {**FIRST, "tool_choice": types.ToolChoice(mode="none")}
USES = [{"type": "tool_use", "id": city, "name": "weather", "input": {"city": city}} for city in ("Oslo", "Rome")]
MADE_UP = types.CreateMessageResultWithTools(role="assistant", model="none", content=USES, stopReason="toolUse")


def continued(answer):
    """The conversation, with the model's tool uses and their results."""
    assert answer.model_dump(by_alias=True)["stopReason"] == "toolUse"
    results = [
        types.ToolResultContent(
            type="tool_result",
            toolUseId=use.id,
            content=[types.TextContent(type="text", text=f"Rain in {use.input['city']}.")],
        )
        for use in answer.content
    ]
    said = types.SamplingMessage(role="assistant", content=answer.content)
    return [*QUESTION, said, types.SamplingMessage(role="user", content=results)]


def version_1():
    from mcp.server.lowlevel import Server
    from mcp.server.stdio import stdio_server

    server = Server("sdk-sampling-peer")
    server.experimental.enable_tasks()

    @server.list_tools()
    async def list_tools():
        return [types.Tool(name="forecast", inputSchema={"type": "object"}, execution={"taskSupport": "optional"})]

    @server.call_tool()
    async def call_tool(name, arguments):
        async def finish(asker, first=MADE_UP):
            last = await asker.create_message(continued(first), **LAST)
            return types.CallToolResult(content=[last.content])

        context = server.request_context
        if context.experimental.is_task:
            return await context.experimental.run_task(finish)
        return await finish(context.session, await context.session.create_message(QUESTION, **FIRST))

    async def serve():
        async with stdio_server() as (incoming, outgoing):
            await server.run(incoming, outgoing, server.create_initialization_options())

    anyio.run(serve)


def version_2():
    from mcp.server.mcpserver import MCPServer, Resolve, Sample

    server = MCPServer("sdk-sampling-peer", log_level="WARNING")

    def ask():
        return Sample(QUESTION, **FIRST)

    def ask_again(first: Annotated[types.CreateMessageResultWithTools, Resolve(ask)]):
        return Sample(continued(first), **LAST)

    @server.tool()
    def forecast(last: Annotated[types.CreateMessageResultWithTools, Resolve(ask_again)]) -> str:
        return last.content.text

    server.run("stdio")


def on_fastmcp():
    import fastmcp
    from fastmcp.utilities.tasks import TaskConfig
    from fastmcp_tasks import TasksExtension

    fastmcp.settings.check_for_updates = fastmcp.settings.telemetry_mode = "off"
    server = fastmcp.FastMCP("fastmcp-sampling-peer")
    server.add_extension(TasksExtension(url="memory://"))

    @server.tool(task=TaskConfig("required", timedelta(milliseconds=200)))
    async def forecast(ctx: fastmcp.Context) -> str | types.InputRequiredResult:
        if ctx.input_responses:
            return ctx.input_responses["last"].content.text
        params = types.CreateMessageRequestParams(messages=continued(MADE_UP), **LAST)
        return types.InputRequiredResult(input_requests={"last": types.CreateMessageRequest(params=params)})

    server.run("stdio", show_banner=False, log_level="WARNING")


if __name__ == "__main__":
    {"1": version_1, "2": version_2, "fastmcp": on_fastmcp}[sys.argv[1]]()
