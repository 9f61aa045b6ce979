"""A hub over mock servers on all three transports and in both eras. One is down at first, and joins later."""

import logging
import threading

import mcpref
from mcpref.mock import MockServer


def show_servers(hub):
    for view in hub.registry.list_servers().servers:
        detail = f"{view.protocol_version}  {view.tool_count} tools" if view.state == "online" else view.last_error
        print(f"  {view.name:<6} {view.state:<8} {view.transport:<16} {detail}")


def main():
    logging.basicConfig(level=logging.ERROR)  # the table says what the warning would
    web = MockServer(transport="streamable_http")
    old = MockServer(transport="sse", revision="2024-11-05")
    late = MockServer(transport="streamable_http", revision="2025-11-25")
    with web, old, late:
        servers = [
            mcpref.ServerConfig("local", command=MockServer().target),
            mcpref.ServerConfig("web", url=web.target, read_only="strict"),
            mcpref.ServerConfig("old", url=old.target),
            mcpref.ServerConfig("late", url=late.target, transport="streamable_http"),
        ]
        late.stop()
        with mcpref.Hub(servers) as hub:
            print("Four servers, one of them down:")
            show_servers(hub)

            print("\nThe tools that match *_echo or *_add:")
            print(" ", ", ".join(tool.name for tool in hub.tools(["*_echo", "*_add"])))

            print("\nCalls, routed by name:")
            calls = [
                ("local_echo", {"text": "hello"}),
                ("web_add", {"a": 2, "b": 3}),
                ("old_add", {"a": "two", "b": 3}),
            ]
            for name, arguments in calls:
                try:
                    outcome = hub.call(name, arguments).to_json()
                except mcpref.Error as error:
                    outcome = f"{type(error).__name__}: {error}"
                print(f"  {name} {arguments} -> {outcome}")

            print("\nThe server that was down starts, and joins by itself:")
            joined = threading.Event()
            hub.events.subscribe(
                lambda event: event.server == "late" and event.data["state"] == "online" and joined.set(),
                kinds=["mcp.state"],
            )
            late.start()
            joined.wait(40)
            show_servers(hub)
            print("  late_echo ->", hub.call("late_echo", {"text": "here I am"}).to_json())


if __name__ == "__main__":
    main()
