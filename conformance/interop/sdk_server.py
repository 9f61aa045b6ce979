"""A small server on whichever version of the official Python SDK is installed: `python sdk_server.py TRANSPORT`.

It shows every feature that the version has. Over HTTP it listens as peers.listening() expects.
"""

import os
import socket
import sys
from importlib.metadata import version
from typing import Annotated

import anyio
import uvicorn
from mcp import types
from pydantic import BaseModel

SDK = tuple(int(number) for number in version("mcp").split(".")[:2])
if SDK >= (2, 0):
    from mcp.server.mcpserver import Context, Elicit, Image, ListRoots, Resolve, Sample
    from mcp.server.mcpserver import MCPServer as Server
else:
    from mcp.server.fastmcp import Context, Image
    from mcp.server.fastmcp import FastMCP as Server

PICTURE = b"\x89PNG\r\n\x1a\n"
server = Server("sdk-peer", log_level="WARNING")
sleepers = []


@server.tool()
def echo(text: str) -> str:
    """Return the text."""
    return text


@server.tool()
def add(a: int, b: int) -> int:
    """Add two integers."""
    return a + b


@server.tool()
def fail() -> str:
    """Always fail."""
    raise ValueError("failed on purpose")


@server.tool()
def picture() -> Image:
    """Return an image."""
    return Image(data=PICTURE, format="png")


@server.tool()
async def count(to: int, ctx: Context) -> str:
    """Report progress for each number."""
    for number in range(1, to + 1):
        await ctx.report_progress(number, to)
    return f"counted to {to}"


@server.tool()
async def log(text: str, ctx: Context) -> str:
    """Send the text as a log message at the level error."""
    if SDK >= (1, 30):
        await ctx.error(text)
    else:
        await ctx.session.send_log_message("error", text)  # ctx.error() of 1.2 forgets to await this
    return "logged"


@server.tool()
async def sleep(seconds: float, ctx: Context) -> str:
    """Report progress once, then wait."""
    sleepers.append(awake := anyio.Event())
    try:
        await ctx.report_progress(0)
        await anyio.sleep(seconds)
    finally:
        awake.set()
    return "slept"


@server.tool()
async def wait_until_awake() -> str:
    """Return when every call of sleep has ended."""
    for awake in sleepers:
        await awake.wait()
    return "awake"


@server.tool()
async def grow(name: str, ctx: Context) -> str:
    """Add a copy of echo under a new name, and announce that the list of tools has changed."""
    server.add_tool(echo, name=name)
    modern = SDK >= (2, 0) and ctx.protocol_version >= "2026-07-28"
    await (ctx.notify_tools_changed() if modern else ctx.session.send_tool_list_changed())
    return "grown"


@server.resource("peer://text", mime_type="text/plain")
def text() -> str:
    """A text resource."""
    return "some text"


@server.resource("peer://blob", mime_type="image/png")
def blob() -> bytes:
    """A binary resource."""
    return PICTURE


@server.resource("peer://greeting/{name}")
def greeting(name: str) -> str:
    """A resource template."""
    return f"Hello, {name}"


@server.prompt()
def review(language: str) -> str:
    """A prompt with an argument."""
    return f"Review this {language} code."


class Person(BaseModel):
    name: str
    age: int = 30


QUESTION = [types.SamplingMessage(role="user", content=types.TextContent(type="text", text="Say something."))]

if SDK >= (1, 30):

    @server.tool()
    def person(name: str) -> Person:
        """Return structured content."""
        return Person(name=name)

    @server.completion()
    async def complete(ref, argument, context):
        return types.Completion(values=[word for word in ("perl", "python", "rust") if word.startswith(argument.value)])


if SDK >= (2, 0):  # a resolver asks by `input_required` or by a request of the server's, as the revision demands

    def ask_user():
        return Elicit("Who are you?", Person)

    def ask_model():
        return Sample(QUESTION, max_tokens=10)

    def ask_roots():
        return ListRoots()

    @server.tool()
    def elicit(who: Annotated[Person, Resolve(ask_user)]) -> str:
        """Ask the user."""
        return f"{who.name} is {who.age}"

    @server.tool()
    def sample(answer: Annotated[types.CreateMessageResult, Resolve(ask_model)]) -> str:
        """Ask the client's model."""
        return answer.content.text

    @server.tool()
    def roots(answer: Annotated[types.ListRootsResult, Resolve(ask_roots)]) -> str:
        """Ask for the client's roots."""
        return " ".join(str(root.uri) for root in answer.roots)

    @server.tool()
    async def touch(uri: str, ctx: Context) -> str:
        """Announce that a resource has changed."""
        await ctx.notify_resource_updated(uri)
        return "touched"

elif SDK >= (1, 30):  # 1.2 handles one message at a time, so it would never read the answer to its own request

    @server.tool()
    async def elicit(ctx: Context) -> str:
        """Ask the user."""
        who = (await ctx.elicit("Who are you?", Person)).data
        return f"{who.name} is {who.age}"

    @server.tool()
    async def sample(ctx: Context) -> str:
        """Ask the client's model."""
        return (await ctx.session.create_message(QUESTION, max_tokens=10)).content.text

    @server.tool()
    async def roots(ctx: Context) -> str:
        """Ask for the client's roots."""
        return " ".join(str(root.uri) for root in (await ctx.session.list_roots()).roots)


class Announcing(uvicorn.Server):
    """No version of the SDK tells which free port it took, so this takes the place of the server that it starts."""

    async def startup(self, sockets=None):
        listener = socket.create_server(("127.0.0.1", int(os.environ["PORT"])))
        await super().startup([listener])
        os.write(int(os.environ["PEER_READY_FD"]), b"%d\n" % listener.getsockname()[1])


if __name__ == "__main__":
    uvicorn.Server = Announcing
    server.run(sys.argv[1].replace("_", "-"))
