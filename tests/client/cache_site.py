"""A server that numbers its answers, so that a result shows which request it came from."""

import itertools

import mcpref
from mcpref.mock import Resource

URI, ABSENT = "x://doc/1", object()
LISTS = {
    "list_tools": "tools/list",
    "list_prompts": "prompts/list",
    "list_resources": "resources/list",
    "list_resource_templates": "resources/templates/list",
}


def start_site(serve, **options):
    """Starts a mock whose resources say "<number> <credentials>". Its `hints` go into each read's result."""
    numbers = itertools.count(1)

    def text(call):
        return f"{next(numbers)} {call.headers.get('authorization', '')}{call.headers.get('cookie', '')}".strip()

    def add_hints(ctx, result):
        result.update(mock.hints)
        for name in [name for name, value in result.items() if value is ABSENT]:
            del result[name]

    resources = [Resource(URI, text, name="doc"), Resource("x://{+path}", text)]
    mock = serve(transport="streamable_http", **{"resources": resources, **options})
    mock.hints = {"ttlMs": 60_000, "cacheScope": "private"}
    mock._hooks.add("result", add_hints, "resources/read")
    return mock


def connect(mock, **options):
    return mcpref.connect(mock.target, cache=True, **options)


def read(client, uri=URI, **options):
    return client.read_resource(uri, **options).text


def sent(mock, method):
    return [message.get("params", {}).get("cursor") for message in mock.received if message.get("method") == method]
