"""A host on the official Python SDK, 1.x or 2.x, that uses every feature it can: `python sdk_client.py JOB`.

test_judge.py makes the JOB, which is JSON. sdk_client.mjs is the same host in TypeScript's SDK.
"""

import contextlib
import json
import sys

import anyio
import mcp
from mcp import types
from mcp.client.sse import sse_client
from mcp.client.streamable_http import streamable_http_client

JOB = json.loads(sys.argv[1])
IS_2 = hasattr(mcp, "Client")


async def elicit(context, params):
    return types.ElicitResult(action="accept", content={"name": "Ada"})


async def sample(context, params):
    return types.CreateMessageResult(role="assistant", model="m", content=types.TextContent(type="text", text="Red."))


async def list_roots(context):
    return types.ListRootsResult(roots=[types.Root(uri="file:///work")])


async def ignore(*_):
    pass


def wire(model):
    """2.x spells its fields in snake case, and 1.x as the protocol does."""
    return model.model_dump(mode="json", by_alias=True, exclude_none=True)


@contextlib.asynccontextmanager
async def connect():
    target = JOB["target"]
    if JOB["transport"] == "stdio":
        transport = mcp.stdio_client(mcp.StdioServerParameters(command=target[0], args=target[1:]))
    else:
        transport = (sse_client if JOB["transport"] == "sse" else streamable_http_client)(target)
    handlers = {"elicitation_callback": elicit, "sampling_callback": sample, "list_roots_callback": list_roots}
    if IS_2:
        async with mcp.Client(transport, mode=JOB["mode"], log_level="info", **handlers) as client:
            yield client, client.protocol_version, wire(client.server_capabilities)
    else:
        async with transport as streams, mcp.ClientSession(*streams[:2], **handlers) as session:
            opening = wire(await session.initialize())
            yield session, opening["protocolVersion"], opening["capabilities"]


async def cancel_a_call(client):
    async with anyio.create_task_group() as group:

        async def give_up(*_):
            group.cancel_scope.cancel()

        group.start_soon(lambda: client.call_tool(*JOB["slow"], progress_callback=give_up))


async def use_tasks(tasks):
    task_id = (await tasks.call_tool_as_task(*JOB["task"])).task.taskId
    async for status in tasks.poll_task(task_id):
        if status.status == "input_required":
            break
    with contextlib.suppress(mcp.McpError):  # The mock fails the task for an answer that does not name it.
        await tasks.get_task_result(task_id, types.CallToolResult)


async def main():
    async with connect() as (client, revision, capabilities):
        page = wire(await client.list_tools())
        while "nextCursor" in page:
            page = wire(await client.list_tools(cursor=page["nextCursor"]))
        await client.list_resource_templates()
        uri = (await client.list_resources()).resources[0].uri
        await client.read_resource(uri)
        await client.list_prompts()
        await client.get_prompt(*JOB["prompt"])
        argument = {"name": next(iter(JOB["prompt"][1])), "value": ""}
        await client.complete(types.PromptReference(type="ref/prompt", name=JOB["prompt"][0]), argument)

        async with contextlib.AsyncExitStack() as stack:
            if revision >= "2026-07-28":
                await stack.enter_async_context(client.listen(tools_list_changed=True, resource_subscriptions=[uri]))
            else:
                await client.send_ping()
                await client.send_roots_list_changed()
                if "logging" in capabilities:
                    await client.set_logging_level("info")
                if capabilities["resources"].get("subscribe"):
                    await client.subscribe_resource(uri)
            for name, arguments in JOB["calls"]:
                result = wire(await client.call_tool(name, arguments, progress_callback=ignore))
                assert not result.get("isError"), result
        if JOB["task"] and not IS_2 and "tasks" in capabilities:
            await use_tasks(client.experimental)
        # 1.x does not tell the server when it gives up, and its stdio transport crashes on what comes as it closes.
        if IS_2 or JOB["transport"] != "stdio":
            await cancel_a_call(client)
        await client.list_prompts()


anyio.run(main)
