"""The tasks extension of 2026-07-28, on FastMCP: `python fastmcp_task_server.py TRANSPORT`.

It has the same tools as sdk_task_server.py. Over HTTP it listens as peers.listening() expects.
"""

import sys
from datetime import timedelta

import anyio
import fastmcp
import uvicorn
from fastmcp.utilities.tasks import TaskConfig
from fastmcp_tasks import TasksExtension
from mcp import types
from sdk_server import Announcing

fastmcp.settings.check_for_updates = "off"
fastmcp.settings.telemetry_mode = "off"

NAME = {"type": "object", "properties": {"name": {"type": "string"}}, "required": ["name"]}
# FastMCP would suggest a poll every 5 s, which would make each test that long.
POLL_INTERVAL = timedelta(milliseconds=200)
REQUIRED, OPTIONAL = TaskConfig("required", POLL_INTERVAL), TaskConfig("optional", POLL_INTERVAL)

server = fastmcp.FastMCP("fastmcp-task-peer")
server.add_extension(TasksExtension(url="memory://"))


@server.tool(task=REQUIRED)
async def report(seconds: float = 0) -> str:
    """Work for some seconds, always as a task."""
    await anyio.sleep(seconds)
    return "Report ready."


@server.tool(task=OPTIONAL)
async def draft(seconds: float = 0) -> str:
    """Work for some seconds, as a task if the client allows one."""
    await anyio.sleep(seconds)
    return "Report ready."


@server.tool(task=REQUIRED)
async def interview(ctx: fastmcp.Context) -> str | types.InputRequiredResult:
    """Ask the user for a name, as a task."""
    # FastMCP runs the tool again from its start once the answer has come.
    if not ctx.input_responses:
        form = types.ElicitRequestFormParams(message="Whom is the report for?", requested_schema=NAME)
        return types.InputRequiredResult(input_requests={"name": types.ElicitRequest(params=form)})
    answer = ctx.input_responses["name"]
    return f"Report for {answer.content['name']} ready." if answer.action == "accept" else "Report ready."


@server.tool(task=REQUIRED)
async def fail() -> str:
    """Always fail, as a task."""
    raise ValueError("failed on purpose")


if __name__ == "__main__":
    uvicorn.Server = Announcing
    server.run(sys.argv[1].replace("_", "-"), show_banner=False, log_level="WARNING")
