"""A lawful legacy server that does as little as it may, and shares nothing with the mock.

`python plain_server.py [SECONDS]` serves stdio, after a pause. `serving()` serves Streamable HTTP without sessions.
"""

import contextlib
import json
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

REVISION = "2025-06-18"


def failure(request_id, code):
    return {"jsonrpc": "2.0", "id": request_id, "error": {"code": code, "message": "No"}}


def answer(data, tools=None):
    """The response to a message, or None. Without `tools` the server has no capability; with them, one to a page."""
    try:
        message = json.loads(data)
    except ValueError:
        return failure(None, -32700)
    if not isinstance(message, dict) or not isinstance(message.get("method"), str):
        return failure(None, -32600)
    if "id" not in message:
        return None
    if message["method"] == "initialize":
        capabilities = {} if tools is None else {"tools": {}}
        result = {"protocolVersion": REVISION, "capabilities": capabilities, "serverInfo": {"name": "p", "version": ""}}
    elif message["method"] == "ping":
        result = {}
    elif message["method"] == "tools/list" and tools is not None:
        cursor = message.get("params", {}).get("cursor", "0")
        if not cursor.isdigit():
            return failure(message["id"], -32602)
        start = int(cursor)
        result = {"tools": [{"name": name, "inputSchema": {"type": "object"}} for name in tools[start : start + 1]]}
        result.update({"nextCursor": str(start + 1)} if start + 1 < len(tools) else {})
    else:
        return failure(message["id"], -32601)
    return {"jsonrpc": "2.0", "id": message["id"], "result": result}


@contextlib.contextmanager
def serving(tools=None, needs=None):
    """Yield the URL. `needs` is a header and its value, without which every request gets 403."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            data = self.rfile.read(int(self.headers["Content-Length"]))
            if self.headers["Origin"] or (needs and self.headers[needs[0]] != needs[1]):
                self.reply(403)
            elif self.headers["MCP-Protocol-Version"] not in (None, REVISION):
                self.reply(400)
            else:
                response = answer(data, tools)
                self.reply(202 if response is None else 400 if response["id"] is None else 200, response)

        def do_GET(self):
            self.reply(405)

        def reply(self, status, message=None):
            body = json.dumps(message).encode() if message else b""
            self.send_response(status)
            self.send_header("Content-Type", "application/json; charset=utf-8")
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *arguments):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        thread = threading.Thread(target=server.serve_forever, args=[0.05])
        thread.start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/"
        finally:
            server.shutdown()
            thread.join()


if __name__ == "__main__":
    time.sleep(float(sys.argv[1]) if sys.argv[1:] else 0)
    for line in sys.stdin:
        if response := answer(line):
            print(json.dumps(response), flush=True)
