"""Playing a scene: the test client talks to a mock through a tap."""

import json
from urllib.parse import urlencode, urljoin
from urllib.request import ProxyHandler, build_opener

from mcpref.check import judge
from mcpref.mock import AuthorizationServer, MockServer, Tool, demo
from tests.check.clients.client import Client
from tests.check.clients.proofs import LEGACY
from tests.check.clients.taps import tapped


def choose(call):
    question = {"messages": [{"role": "user", "content": demo.text("Pick one.")}], "maxTokens": 20}
    tools = {"tools": [{"name": "pick", "inputSchema": {"type": "object"}}], "toolChoice": {"mode": "required"}}
    return call.ask("sampling/createMessage", {**question, **tools})["role"]


def survey(call):
    return str(len(call.ask("roots/list", {"_meta": {"progressToken": "survey"}})["roots"]))


def token_for(mock):
    form = {"grant_type": "client_credentials", "client_id": "me", "client_secret": "hush", "resource": mock.target}
    with build_opener(ProxyHandler({})).open(
        urljoin(mock.target, "/oauth/token"), urlencode(form).encode()
    ) as response:
        return json.load(response)["access_token"]


def play(scene, fault, path):
    options = {"faults": [scene.server_fault] if scene.server_fault else [], "tasks": True}
    if scene.transport != "stdio" and scene.revision == LEGACY:
        options["tools"] = [*demo.TOOLS, *(Tool(run.__name__, run, description="Asks.") for run in (choose, survey))]
    if scene.login:
        options["oauth"] = AuthorizationServer(clients={"me": "hush"})
    mock = MockServer(transport=scene.transport, **options)
    with mock, tapped(mock.target, path, has_a_stream=scene.transport == "sse") as target:
        token = token_for(mock) if scene.login else ""
        Client(target, scene.transport, scene.revision, fault, token, scene.has_roots).run(scene.script)
    return judge(path)
