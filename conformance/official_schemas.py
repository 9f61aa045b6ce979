"""Validates what passed between a client and a mock against the specification's own JSON schemas."""

import functools
import json
import os
from collections import defaultdict, deque
from pathlib import Path

import jsonschema

RESULTS = {
    "initialize": "InitializeResult",
    "server/discover": "DiscoverResult",
    "tools/list": "ListToolsResult",
    "tools/call": "CallToolResult",
    "resources/list": "ListResourcesResult",
    "resources/templates/list": "ListResourceTemplatesResult",
    "resources/read": "ReadResourceResult",
    "prompts/list": "ListPromptsResult",
    "prompts/get": "GetPromptResult",
    "completion/complete": "CompleteResult",
    "subscriptions/listen": "SubscriptionsListenResult",
    "elicitation/create": "ElicitResult",
    "sampling/createMessage": "CreateMessageResult",
    "roots/list": "ListRootsResult",
}
_OPEN = {"inputSchema", "outputSchema", "ServerCapabilities", "_meta"}  # meant to hold more than they list


def available():
    return bool(os.environ.get("MCP_SPEC_DIR"))


def _closed(node, name=""):
    """The official schemas allow unlisted fields. This forbids them, to catch a field of a later revision."""
    if isinstance(node, list):
        return [_closed(each) for each in node]
    if not isinstance(node, dict) or name in _OPEN or name.endswith("MetaObject"):
        return node
    node = {key: _closed(value, key) for key, value in node.items()}
    return {"additionalProperties": False, **node} if node.get("type") == "object" and node.get("properties") else node


@functools.cache
def _validator(revision, name, closed):
    schema = json.loads(Path(os.environ["MCP_SPEC_DIR"], "schema", revision, "schema.json").read_bytes())
    section = "$defs" if "$defs" in schema else "definitions"
    schema = {**(_closed(schema) if closed else schema), "$ref": f"#/{section}/{name}"}
    return jsonschema.validators.validator_for(schema)(schema)


def problem(revision, name, value, closed=False):
    return _problem(revision, name, json.dumps(value), closed)


@functools.lru_cache(maxsize=4096)
def _problem(revision, name, text, closed):
    """Most messages, such as those of an opening, are the same in many tests."""
    value = json.loads(text)
    error = jsonschema.exceptions.best_match(_validator(revision, name, closed).iter_errors(value))
    return error and f"not a {name} of {revision}: {error.message[:300]} in {text[:500]}"


def problems(mock):
    """What is wrong with all that a mock of one revision has received and sent."""
    posted = [request.message for request in mock.requests if request.method == "POST"]  # with those that it refused
    yield from _one_way("Client", posted or mock.received, mock.sent, mock.revision)
    yield from _one_way("Server", mock.sent, mock.received, mock.revision)


def _one_way(sender, messages, heard, revision):
    asked = defaultdict(deque)
    for message in heard:
        if message.keys() >= {"id", "method"}:
            asked[message["id"]].append(message["method"])
    for message in messages:
        params = message.get("params", {})
        # An opening is written in the revision that it proposes.
        own = params.get("_meta", {}).get("io.modelcontextprotocol/protocolVersion") or params.get("protocolVersion")
        found = [problem(own or revision, "JSONRPCMessage", message)]
        if "method" in message:
            kind = "Request" if "id" in message else "Notification"
            found.append(problem(own or revision, sender + kind, message))
        else:
            name = RESULTS.get(asked[message["id"]].popleft(), "EmptyResult")
            if "result" in message:
                name = "InputRequiredResult" if message["result"].get("resultType") == "input_required" else name
                found.append(problem(revision, name, message["result"], closed=True))
        yield from filter(None, found)
