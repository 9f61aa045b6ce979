"""The faults of the test client that change one message or one HTTP request. client.py has those of behaviour."""

import json

META = "io.modelcontextprotocol/"
RELATED_TASK = META + "related-task"
IN_MESSAGES, IN_HTTP = {}, {}


def fault(name, kind, change):
    """`kind` is a method, "request" for any request, or "answer to" and the method of a question."""
    IN_MESSAGES[name] = kind, change


def spoil_message(name, kinds, message):
    kind, change = IN_MESSAGES.get(name, (None, None))
    if kind in kinds:
        change(message)


def meta(message):
    return message["params"].setdefault("_meta", {})


def rename(container, old, new):
    if old in container:
        container[new] = container.pop(old)


def when_retrying(change):
    return lambda message: "requestState" in message["params"] and change(message["params"])


fault("no-jsonrpc", "prompts/get", lambda message: message.pop("jsonrpc"))
fault("null-params", "ping", lambda message: message.update(params=None))
fault("notification-with-id", "notifications/initialized", lambda message: message.update(id=1000))
fault("misnamed-initialized", "notifications/initialized", lambda message: message.update(method="initialized"))
fault("own-version-number", "initialize", lambda message: message["params"].update(protocolVersion="1.0"))
fault("no-client-info", "initialize", lambda message: message["params"].pop("clientInfo"))
fault("number-as-argument", "prompts/get", lambda message: message["params"].update(arguments={"code": 7}))
fault("snake-case", "prompts/get", lambda message: meta(message).update(progress_token="p"))
fault("no-capabilities-in-meta", "request", lambda message: meta(message).pop(META + "clientCapabilities"))
fault("no-meta", "request", lambda message: message["params"].pop("_meta"))
fault("nameless", "request", lambda message: meta(message).pop(META + "clientInfo"))
fault("odd-meta-key", "prompts/get", lambda message: meta(message).update({"_my key": 1}))
fault("odd-traceparent", "prompts/get", lambda message: meta(message).update(traceparent="request 7"))
fault(
    "unprefixed-extension",
    "request",
    lambda message: meta(message)[META + "clientCapabilities"].update(extensions={"tasks": {}}),
)
fault("silent-about-root-changes", "initialize", lambda message: message["params"]["capabilities"].update(roots={}))
fault(
    "alters-cursor",
    "tools/list",
    lambda message: "cursor" in message["params"] and message["params"].update(cursor="2"),
)
fault(
    "cancels-by-string",
    "notifications/cancelled",
    lambda m: m["params"].update(requestId=str(m["params"]["requestId"])),
)
fault("cancels-unknown", "notifications/cancelled", lambda message: message["params"].update(requestId=1000))
fault("own-progress-token", "notifications/progress", lambda message: message["params"].update(progressToken="mine"))
fault(
    "alters-state", "tools/call", when_retrying(lambda params: params.update(requestState=params["requestState"][:-1]))
)
fault("drops-state", "tools/call", when_retrying(lambda params: params.pop("requestState")))
fault("drops-arguments", "tools/call", when_retrying(lambda params: params.pop("arguments")))
fault("own-answer-keys", "tools/call", when_retrying(lambda params: rename(params["inputResponses"], "input-1", "x")))
fault("always-a-task", "tools/call", lambda message: message["params"].setdefault("task", {}))
fault("never-a-task", "tools/call", lambda message: message["params"].pop("task", None))
fault("task-in-meta", "tasks/get", lambda m: meta(m).update({RELATED_TASK: {"taskId": m["params"]["taskId"]}}))

fault("pong", "answer to ping", lambda result: result.update(pong=True))
fault("no-model", "answer to sampling/createMessage", lambda result: result.pop("model"))
fault("wrong-form", "answer to elicitation/create", lambda result: result["content"].update(name=7))
fault("path-as-root", "answer to roots/list", lambda result: result.update(roots=[{"uri": "/work"}]))
fault("forgets-task", "answer to elicitation/create", lambda result: result.pop("_meta", None))
fault(
    "ignores-tool-choice",
    "answer to sampling/createMessage",
    lambda result: result.update(content={"type": "text", "text": "Blue."}, stopReason="endTurn"),
)

fault("args-for-arguments", "tools/call", lambda message: rename(message["params"], "arguments", "args"))
fault("misspelt-method", "tools/list", lambda message: message.update(method="listTools"))

# Each of these is sent besides the usual messages, and nothing waits for its response.
PING = {"jsonrpc": "2.0", "id": "extra", "method": "ping"}
EXTRAS = {
    "indented-json": json.dumps(PING, indent=2).encode(),
    "latin-1": json.dumps({**PING, "id": "caf\xe9"}, ensure_ascii=False).encode("latin-1"),
    "null-id": json.dumps({**PING, "id": None}).encode(),
    "request-without-id": b'{"jsonrpc": "2.0", "method": "tools/list"}',
    "method-of-a-server": json.dumps({**PING, "method": "roots/list"}).encode(),
    "batch": json.dumps([PING]).encode(),
    "answers-a-notification": b'{"jsonrpc": "2.0", "id": null, "result": {}}',
    "unasked-response": b'{"jsonrpc": "2.0", "id": "input-1", "result": {"action": "decline"}}',
    "cancels-initialize": b'{"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": 1}}',
}


def replace(name, value):
    return lambda method, headers: name in headers and headers.update({name: value})


def drop(name, *methods):
    return lambda method, headers: (not methods or method in methods) and headers.pop(name, None)


IN_HTTP.update(
    {
        "accepts-only-json": replace("Accept", "application/json"),
        "posts-a-form": replace("Content-Type", "application/x-www-form-urlencoded"),
        "no-version-header": drop("MCP-Protocol-Version"),
        "other-version-header": replace("MCP-Protocol-Version", "2025-06-18"),
        "no-method-header": drop("Mcp-Method"),
        "other-name-header": replace("Mcp-Name", "other"),
        "no-param-header": drop("Mcp-Param-Region"),
        "unencoded-param-header": replace("Mcp-Param-Region", "Z\xfcrich"),
        "no-session-id": drop("Mcp-Session-Id"),
        "made-up-event-id": replace("Last-Event-ID", "3"),
        "delete-without-token": drop("Authorization", "DELETE"),
    }
)
