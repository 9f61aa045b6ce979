"""A type checker must report each line that ends in `# wrong`, and no other. This is never run."""

import mcpref
from mcpref import Hubb  # wrong
from mcpref.mock import MockServer, Prompt, Resource, Tool

URL = "http://127.0.0.1/mcp"


def names() -> None:
    print(Hubb)
    mcpref.conect(URL)  # wrong
    mcpref.auth.OAuht(URL)  # wrong
    mcpref.check.rnu(URL)  # wrong
    mcpref.mock.MockSever()  # wrong
    mcpref.snapshots.Snapshot.lod("old.json")  # wrong


def client_options(client: mcpref.Client) -> None:
    mcpref.connect(URL, timout=1)  # wrong
    mcpref.connect(URL, timeout="1")  # wrong
    mcpref.connect(URL, auth="a token")  # wrong
    mcpref.Client(URL, timout=1)  # wrong
    client.submit("echo", {}, timout=1)  # wrong
    mcpref.auth.OAuth(URL, clientid="me")  # wrong
    mcpref.auth.OAuth(URL).login(verfy=False)  # wrong
    mcpref.check.run(URL, stric=True)  # wrong
    mcpref.check.run(URL, auth="a token")  # wrong


def hub_options(hub: mcpref.Hub) -> None:
    mcpref.Hub(on_elict=None)  # wrong
    mcpref.Hub(timeout=1)  # wrong
    mcpref.Hub.from_file("mcp.json", stric=True)  # wrong
    mcpref.Hub.from_file("mcp.json", strict="yes")  # wrong
    mcpref.ServerConfig("docs", ulr=URL)  # wrong
    mcpref.load_config("mcp.json", lenent=True)  # wrong
    mcpref.load_mcp_tools_http(URL, timout=1)  # wrong
    mcpref.load_mcp_tools_stdio("server", []).tools[0]({}, timout=1)  # wrong
    hub.submit("echo", {}, timout=1)  # wrong
    hub.read_resource("docs", "file:///a", identity="me")  # wrong
    hub.tools().call("echo", {}, timout=1)  # wrong
    hub.tools()[0]({}, validate="both")  # wrong


def mock_options() -> None:
    MockServer(fault=["slow"])  # wrong
    mcpref.mock.AuthorizationServer(lifetme=1)  # wrong
    Tool("echo", input_schema={})  # wrong
    Prompt("review", "text", argumnets=[])  # wrong
    Resource("mock://a", "text", mime_type="text/plain")  # wrong
    print(MockServer().wait_for("POST", kind="http").heders)  # wrong


def callbacks(client: mcpref.Client, hub: mcpref.Hub) -> None:
    def forgets_to_answer(params: dict[str, object]) -> None: ...

    def forgets_to_proceed(call: mcpref.HubCall) -> None: ...

    mcpref.connect(URL, on_elicit=forgets_to_answer)  # wrong
    mcpref.connect(URL, on_event=lambda event: event.knd)  # wrong
    mcpref.Hub(on_sample=forgets_to_answer)  # wrong
    mcpref.Hub.from_file(middleware=[forgets_to_proceed])  # wrong
    client.call_tool("work", on_progress=lambda progress: progress.totl)  # wrong
    hub.submit("work", on_progress=lambda progress: progress.totl)  # wrong


def results(client: mcpref.Client) -> None:
    try:
        block = client.call_tool("show").content[0]
    except mcpref.ToolError as error:
        print(error.result.txt)  # wrong
    except mcpref.ProtocolError as error:
        print(error.result.text)  # wrong
    else:
        print(block.data)  # wrong
        if block.kind == "image":
            print(block.text)  # wrong


def kinds(block: mcpref.Image, event: mcpref.HubEvent, tool: mcpref.Descriptor, diff: mcpref.snapshots.Diff) -> None:
    print(block.kind == "img")  # wrong
    print(event.kind == "mcp.logs")  # wrong
    print(tool.kind == "tools")  # wrong
    print(diff.changes[0].kind == "broken")  # wrong
