"""The tasks of 2025-11-25, on version 1 of the official Python SDK: `python sdk_task_server.py TRANSPORT`.

It has the same tools as fastmcp_task_server.py. Over HTTP it listens as peers.listening() expects.

Two defects of the SDK limit what a test can do here:

- When the work of a cancelled task ends, the session crashes. Cancel only a task whose `seconds` outlast the test.
- Over HTTP, the end of one session stops the others that are open from creating tasks.
"""

import sys

import anyio
import uvicorn
from mcp import types
from mcp.server.lowlevel import Server
from mcp.server.stdio import stdio_server
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from sdk_server import Announcing

SECONDS = {"type": "object", "properties": {"seconds": {"type": "number"}}}
NAME = {"type": "object", "properties": {"name": {"type": "string"}}, "required": ["name"]}
TOOLS = {
    name: types.Tool(name=name, description=description, inputSchema=SECONDS, execution={"taskSupport": support})
    for name, description, support in [
        ("report", "Work for some seconds, always as a task.", "required"),
        ("draft", "Work for some seconds, as a task if the client allows one.", "optional"),
        ("interview", "Ask the user for a name, as a task.", "required"),
        ("fail", "Always fail, as a task.", "required"),
    ]
}

server = Server("sdk-task-peer")
server.experimental.enable_tasks()


@server.list_tools()
async def list_tools():
    return list(TOOLS.values())


@server.call_tool()
async def call_tool(name, arguments):
    async def work(task):
        await anyio.sleep(arguments.get("seconds", 0))
        if name == "fail":
            raise ValueError("failed on purpose")
        text = "Report ready."
        if name == "interview":
            answer = await task.elicit("Whom is the report for?", NAME)
            if answer.action == "accept":
                text = f"Report for {answer.content['name']} ready."
        return types.CallToolResult(content=[types.TextContent(type="text", text=text)])

    request = server.request_context.experimental
    request.validate_for_tool(TOOLS[name])
    return await (request.run_task(work) if request.is_task else work(None))


async def serve_stdio():
    async with stdio_server() as (incoming, outgoing):
        await server.run(incoming, outgoing, server.create_initialization_options())


async def serve_http():
    sessions = StreamableHTTPSessionManager(server)
    config = uvicorn.Config(sessions.handle_request, interface="asgi3", lifespan="off", log_level="warning")
    async with sessions.run():
        await Announcing(config).serve()


if __name__ == "__main__":
    anyio.run(serve_stdio if sys.argv[1] == "stdio" else serve_http)
