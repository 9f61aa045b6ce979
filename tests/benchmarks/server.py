"""A server that costs next to nothing, so that a benchmark measures the client: `python server.py TRANSPORT [TOOLS]`.

It checks nothing, keeps its large answers ready, and reads HTTP with a few lines of its own. It speaks 2026-07-28,
except over the 2024 transport, which that revision does not have.
"""

import functools
import json
import os
import sys

TRANSPORT = sys.argv[1]
TEXT = {"type": "object", "properties": {"text": {"type": "string"}}, "required": ["text"]}
TOOLS = [
    {"name": "echo", "inputSchema": TEXT},
    {"name": "structured", "inputSchema": TEXT, "outputSchema": TEXT},
    {"name": "large", "inputSchema": {"type": "object", "properties": {"megabytes": {"type": "integer"}}}},
]
for number in range(len(TOOLS), int(sys.argv[2]) if sys.argv[2:] else 0):
    # No two schemas are alike, even between servers, so that a client's cache cannot flatter it.
    fields = {"text": {"type": "string"}, f"limit_{os.getpid()}_{number}": {"type": "integer", "minimum": 1}}
    TOOLS.append({"name": f"tool{number}", "description": "A tool.", "inputSchema": {**TEXT, "properties": fields}})

INFO = {"name": "bench", "version": "1"}
COMPLETE = {"resultType": "complete"}
CACHEABLE = {**COMPLETE, "ttlMs": 3_600_000, "cacheScope": "public"}
RESULTS = {"tools/list": {**CACHEABLE, "tools": TOOLS}}
if TRANSPORT == "sse":
    RESULTS["initialize"] = {"protocolVersion": "2024-11-05", "capabilities": {"tools": {}}, "serverInfo": INFO}
else:
    RESULTS["server/discover"] = {
        **CACHEABLE,
        "supportedVersions": ["2026-07-28"],
        "capabilities": {"tools": {}},
        "_meta": {"io.modelcontextprotocol/serverInfo": INFO},
    }


def text_result(text, **more):
    return json.dumps({**COMPLETE, "content": [{"type": "text", "text": text}], **more}).encode()


@functools.cache
def large(megabytes):
    return text_result(("x" * 99 + "\n") * 10_000 * megabytes)


CALLS = {
    "echo": text_result,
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
streams = []  # the 2024 transport replies on the stream that was opened last


def serve_connection(connection):
    with connection, connection.makefile("rb") as requests, connection.makefile("wb") as out:
        while first := requests.readline():
            length = 0
            while (header := requests.readline()).strip():
                if header[:15].lower() == b"content-length:":
                    length = int(header[15:])
            if first.startswith(b"GET"):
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
