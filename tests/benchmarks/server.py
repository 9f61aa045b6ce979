"""A server that costs next to nothing, so that a benchmark measures the client.

    python server.py TRANSPORT [tools=N] [resources=N] [schema=pydantic]

It checks nothing, keeps its large answers ready, and reads HTTP with a few lines of its own. It speaks 2026-07-28, and
2025-11-25 for the TypeScript SDK, which knows nothing later. Over the 2024 transport it speaks only 2024-11-05.
"""

import functools
import itertools
import json
import os
import sys

TRANSPORT = sys.argv[1]
OPTIONS = dict(word.split("=") for word in sys.argv[2:])
TEXT = {"type": "object", "properties": {"text": {"type": "string"}}, "required": ["text"]}
# The kind of schema that pydantic writes for a function with a bounded number and an optional model.
PYDANTIC = {
    "type": "object",
    "title": "echoArguments",
    "properties": {
        "text": {"type": "string", "title": "Text"},
        "limit": {"type": "integer", "title": "Limit", "minimum": 1, "default": 10},
        "filter": {"anyOf": [{"$ref": "#/$defs/Filter"}, {"type": "null"}], "default": None},
    },
    "required": ["text"],
    "$defs": {
        "Filter": {
            "type": "object",
            "title": "Filter",
            "properties": {
                "tag": {"type": "string", "title": "Tag"},
                "depth": {"anyOf": [{"type": "integer", "minimum": 0}, {"type": "null"}], "title": "Depth"},
            },
            "required": ["tag"],
        }
    },
}
TOOLS = [
    {"name": "echo", "inputSchema": PYDANTIC if OPTIONS.get("schema") == "pydantic" else TEXT},
    {"name": "structured", "inputSchema": TEXT, "outputSchema": TEXT},
    {"name": "large", "inputSchema": {"type": "object", "properties": {"megabytes": {"type": "integer"}}}},
]
# An item of a long list, as JSON in which NUMBER is yet to be filled in. No two schemas are alike, even between
# servers, so that a client's cache cannot flatter it.
FIELDS = {"text": {"type": "string"}, f"limit_{os.getpid()}_NUMBER": {"type": "integer", "minimum": 1}}
ITEMS = {
    "tools": json.dumps(
        {"name": "toolNUMBER", "description": "A tool.", "inputSchema": {**TEXT, "properties": FIELDS}}
    ),
    "resources": json.dumps({"uri": "bench://fileNUMBER", "name": "fileNUMBER", "description": "A file."}),
}
PAGE_SIZE = 1000
listings = itertools.count(1)

INFO = {"name": "bench", "version": "1"}
CAPABILITIES = {"tools": {}, "resources": {}} if "resources" in OPTIONS else {"tools": {}}
COMPLETE = {"resultType": "complete"}
CACHEABLE = {**COMPLETE, "ttlMs": 3_600_000, "cacheScope": "public"}
LEGACY_REVISION = "2024-11-05" if TRANSPORT == "sse" else "2025-11-25"
RESULTS = {
    "tools/list": {**CACHEABLE, "tools": TOOLS},
    "initialize": {"protocolVersion": LEGACY_REVISION, "capabilities": CAPABILITIES, "serverInfo": INFO},
}
if TRANSPORT != "sse":
    RESULTS["server/discover"] = {
        **CACHEABLE,
        "supportedVersions": ["2026-07-28"],
        "capabilities": CAPABILITIES,
        "_meta": {"io.modelcontextprotocol/serverInfo": INFO},
    }


def page(kind, cursor):
    """A page of a long list. The first item's title changes with each listing, as a refresh would find a change."""
    start, total = int(cursor or 0), int(OPTIONS[kind])
    end = min(start + PAGE_SIZE, total)
    items = [ITEMS[kind].replace("NUMBER", str(number)) for number in range(start, end)]
    if start == 0:
        items[0] = json.dumps({**json.loads(items[0]), "title": f"Listing {next(listings)}"})
    rest = {**CACHEABLE, "ttlMs": 0, **({"nextCursor": str(end)} if end < total else {})}
    return f'{{"{kind}":[{",".join(items)}],{json.dumps(rest)[1:]}'.encode()


def text_result(text, **more):
    return json.dumps({**COMPLETE, "content": [{"type": "text", "text": text}], **more}).encode()


@functools.cache
def large(megabytes):
    return text_result(("x" * 99 + "\n") * 10_000 * megabytes)


CALLS = {
    "echo": lambda text, **others: text_result(text),
    "structured": lambda text: text_result(text, structuredContent={"text": text}),
    "large": large,
}


def answer(line):
    """The pieces of the reply, left unjoined because one may be large. A notification gets none."""
    request = json.loads(line)
    if "id" not in request:
        return []
    head = b'{"jsonrpc":"2.0","id":%s,' % json.dumps(request["id"]).encode()
    if request["method"] == "tools/call":
        return [head + b'"result":', CALLS[request["params"]["name"]](**request["params"]["arguments"]), b"}"]
    kind = request["method"].removesuffix("/list")
    if kind in OPTIONS:
        return [head + b'"result":', page(kind, request.get("params", {}).get("cursor")), b"}"]
    if request["method"] in RESULTS:
        return [head + b'"result":', json.dumps(RESULTS[request["method"]]).encode(), b"}"]
    return [head + b'"error":{"code":-32601,"message":"Method not found"}}']


def write(stream, *pieces):
    stream.writelines(pieces)
    stream.flush()


def chunk(*pieces):
    return [b"%x\r\n" % sum(map(len, pieces)), *pieces, b"\r\n"]


def event(reply):
    return chunk(b"event: message\ndata: ", *reply, b"\n\n")


JSON_HEAD = b"HTTP/1.1 200 OK\r\nContent-Type: application/json\r\nContent-Length: %d\r\n\r\n"
STREAM_HEAD = b"HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\nTransfer-Encoding: chunked\r\n\r\n"
ACCEPTED = b"HTTP/1.1 202 Accepted\r\nContent-Length: 0\r\n\r\n"
NOT_ALLOWED = b"HTTP/1.1 405 Method Not Allowed\r\nContent-Length: 0\r\n\r\n"
streams = []  # the 2024 transport replies on the stream that was opened last


def serve_connection(connection):
    with connection, connection.makefile("rb") as requests, connection.makefile("wb") as out:
        while first := requests.readline():
            length = 0
            while (header := requests.readline()).strip():
                if header[:15].lower() == b"content-length:":
                    length = int(header[15:])
            if first.startswith(b"GET") and TRANSPORT != "sse":
                write(out, NOT_ALLOWED)  # a legacy client asks for a stream of notifications, and there are none
            elif first.startswith(b"GET"):
                streams.append(out)
                write(out, STREAM_HEAD, *chunk(b"event: endpoint\ndata: /messages\n\n"))
            elif not (reply := answer(requests.read(length))):
                write(out, ACCEPTED)
            elif TRANSPORT == "sse":
                write(out, ACCEPTED)
                write(streams[-1], *event(reply))
            elif TRANSPORT == "http-stream":
                write(out, STREAM_HEAD, *event(reply), *chunk())
            else:
                write(out, JSON_HEAD % sum(map(len, reply)), *reply)


def serve_http():
    import socket
    import threading

    listener = socket.create_server(("127.0.0.1", 0))
    os.write(int(os.environ["PEER_READY_FD"]), b"%d\n" % listener.getsockname()[1])
    while True:
        connection, _ = listener.accept()
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        threading.Thread(target=serve_connection, args=[connection], daemon=True).start()


def serve_stdio():
    with open(sys.stdout.fileno(), "wb") as out:
        for line in sys.stdin.buffer:
            if reply := answer(line):
                write(out, *reply, b"\n")


if __name__ == "__main__":
    serve_stdio() if TRANSPORT == "stdio" else serve_http()
