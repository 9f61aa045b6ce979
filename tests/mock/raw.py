"""Bare-handed clients for the mock's own tests, which must not lean on mcpref's client."""

import http.client
import json
import subprocess
from contextlib import closing, contextmanager
from urllib.parse import urlsplit

META = "io.modelcontextprotocol/"
MODERN = "2026-07-28"
POST = {"Content-Type": "application/json", "Accept": "application/json, text/event-stream"}


def request(method, id=1, **params):
    return {"jsonrpc": "2.0", "id": id, "method": method, "params": params}


def notification(method, **params):
    return {"jsonrpc": "2.0", "method": method, "params": params}


def modern(method, id=1, capabilities=None, meta=None, **params):
    fields = {META + "protocolVersion": MODERN, META + "clientCapabilities": capabilities or {}}
    return request(method, id, _meta={**fields, **(meta or {})}, **params)


def initialize(revision):
    return request("initialize", protocolVersion=revision, capabilities={}, clientInfo={"name": "raw", "version": "1"})


def headers_for(message):
    name = message["params"].get("name") or message["params"].get("uri")
    return {"MCP-Protocol-Version": MODERN, "Mcp-Method": message["method"], **({"Mcp-Name": name} if name else {})}


class Pipes:
    def __init__(self, process):
        self.process = process

    def send(self, message):
        self.process.stdin.write((message if isinstance(message, bytes) else json.dumps(message).encode()) + b"\n")
        self.process.stdin.flush()

    def read(self):
        return json.loads(self.process.stdout.readline())

    def ask(self, message):
        self.send(message)
        return self.read()


@contextmanager
def pipes(command, revision=None):
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        try:
            peer = Pipes(process)
            if revision:
                assert peer.ask(initialize(revision))["result"]["protocolVersion"] == revision
                peer.send(notification("notifications/initialized"))
            yield peer
        finally:
            process.kill()


@contextmanager
def exchange(url, method="POST", message=None, headers=None):
    """One request on a connection of its own; a header given as None is left out."""
    parts = urlsplit(url)
    with closing(http.client.HTTPConnection(parts.netloc, timeout=10)) as connection:
        body = message if message is None or isinstance(message, bytes) else json.dumps(message)
        sent = {name: value for name, value in {**POST, **(headers or {})}.items() if value is not None}
        connection.request(method, f"{parts.path}?{parts.query}".rstrip("?"), body, sent)
        with connection.getresponse() as response:
            yield response


def post(url, message, headers=None):
    with exchange(url, "POST", message, headers) as response:
        body = response.read()
        return response.status, json.loads(body) if body else None


def open_session(url, revision):
    with exchange(url, "POST", initialize(revision)) as response:
        response.read()
        headers = {"Mcp-Session-Id": response.headers["Mcp-Session-Id"]}
    assert post(url, notification("notifications/initialized"), headers) == (202, None)
    return headers


def event(response):
    """The fields of the next event, or {} at the end of the stream."""
    lines = iter(lambda: response.readline().decode().rstrip("\n"), "")
    return {name: value.strip() for name, _, value in (line.partition(":") for line in lines)}
