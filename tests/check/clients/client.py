"""A client that uses every feature of its revision, and is correct unless it is given a fault.

It shares no code with mcpref, and goes on after any error, as a careless client would.
"""

import base64
import copy
import itertools
import json
import time

from tests.check.clients import faults, wires
from tests.check.clients.faults import META, RELATED_TASK

LEGACY, MODERN = "2025-11-25", "2026-07-28"
INFO = {"name": "faulty", "version": "1"}
TRACEPARENT = "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01"


def header_value(text):
    return text if text.isascii() else f"=?base64?{base64.b64encode(text.encode()).decode()}?="


class Client:
    def __init__(self, target, transport, revision, fault="", token="", has_roots=True):
        self.transport, self.revision, self.fault, self.token = transport, revision, fault, token
        self.modern, self.streamable = revision == MODERN, transport == "streamable_http"
        self.capabilities = {"sampling": {"tools": {}} if revision >= LEGACY else {}}
        self.capabilities.update({"roots": {} if self.modern else {"listChanged": True}} if has_roots else {})
        self.capabilities.update({"elicitation": {}} if revision >= "2025-06-18" else {})
        self.capabilities.update({"extensions": {"com.example/nothing": {}}} if self.modern else {})
        self.ids, self.session, self.tools, self.seen = itertools.count(1), {}, [], []
        self.wire = wires.Pipes(target) if transport == "stdio" else wires.Http(target, self.spoil_http)

    # What it does

    def run(self, script):
        try:
            if self.connect():
                getattr(self, script)()
            if self.streamable and "Mcp-Session-Id" in self.session:
                self.wire.fetch("DELETE", dict(self.session))
        finally:
            self.wire.close()

    def connect(self):
        if self.transport == "sse":
            self.wire.listen({})
            endpoint = self.wait_for(lambda message: "endpoint" in message)["endpoint"]
            self.wire.url = self.wire.url if self.fault == "posts-to-the-stream" else endpoint
        if self.modern:
            return "result" in self.request("server/discover") or self.fault in ("ignores-the-version", "no-meta")
        return self.fault == "no-initialize" or self.initialize()

    def initialize(self):
        self.session = self.session if self.fault == "keeps-the-old-session-id" else {}
        params = {"protocolVersion": self.revision, "capabilities": self.capabilities, "clientInfo": INFO}
        message = self.message("initialize", params, next(self.ids))
        ready = self.message("notifications/initialized", {})
        if self.fault == "does-not-wait":
            self.wire.send(f"{json.dumps(message)}\n{json.dumps(ready)}".encode(), {})
        elif (response := self.send(message)) and "Mcp-Session-Id" in response.headers:
            self.session["Mcp-Session-Id"] = response.headers["Mcp-Session-Id"]
        version = self.response_to(message["id"]).get("result", {}).get("protocolVersion")
        if version is None or (version < "2024-11-05" and self.fault != "ignores-the-version"):
            return False
        self.session.update({"MCP-Protocol-Version": version} if self.revision >= "2025-06-18" else {})
        if self.fault == "late-initialized":
            self.request("tools/list")
        if self.fault not in ("no-initialized", "does-not-wait"):
            self.send(ready)
        return True

    def little(self):
        self.list_tools()
        for _ in range(3):
            self.call("echo", text="hi")

    def everything(self):
        if self.fault in faults.EXTRAS:
            self.wire.send(faults.EXTRAS[self.fault], dict(self.session))
        if self.fault == "puts-a-message":
            self.wire.fetch("PUT", dict(self.session), json.dumps(faults.PING).encode())
        if self.streamable and not self.modern:
            self.wire.listen(dict(self.session))
        self.list_tools()
        self.request("resources/read", {"uri": "mock://readme"})
        own_meta = {"traceparent": TRACEPARENT, "com.example/user": "ada"}
        self.request("prompts/get", {"name": "review", "arguments": {"code": "x"}, "_meta": own_meta})
        self.call("route", region="Z\xfcrich")
        for kind in [
            "sampling",
            *["roots"] * ("roots" in self.capabilities),
            *["form"] * (self.revision >= "2025-06-18"),
        ]:
            self.call("ask", kind=kind)
        for name in {"choose", "survey"}.intersection(self.tools):
            self.call(name)
        self.overlap_and_cancel()
        if not self.modern or self.fault == "ping-in-2026":
            self.request("ping")
        if not self.modern:
            self.request("logging/setLevel", {"level": "error"})
        if self.capabilities.get("roots"):
            self.send(self.message("notifications/roots/list_changed", {}))
        if self.revision == LEGACY:
            self.use_tasks()
        if self.fault == "asks-for-undeclared":
            self.request("tasks/list")

    def visit_a_url(self):
        self.call("ask", kind="url")

    def linger(self):
        self.call("echo", text="hi")
        if self.fault == "deaf":
            time.sleep(2.1)  # Only time tells a request that is ignored from one whose answer is on its way.
        self.request("ping")

    def list_tools(self):
        page = {"nextCursor": None}
        while "nextCursor" in page:
            params = {"cursor": page["nextCursor"]} if page["nextCursor"] else {}
            page = self.request("tools/list", params).get("result", {})
            self.tools += [tool["name"] for tool in page.get("tools", ())]

    def overlap_and_cancel(self):
        waiting = self.start("tools/call", {"name": "wait", "_meta": {"progressToken": "first"}})
        first = self.wait_for(
            lambda message: message.get("method") == "notifications/progress" or message.get("id") == waiting
        )
        if "method" not in first:
            return
        token = "first" if self.fault == "one-progress-token" else "second"
        params = {"name": "work", "arguments": {"seconds": 0}, "_meta": {"progressToken": token}}
        self.request("tools/call", params, waiting if self.fault == "reuses-a-pending-id" else None)
        if self.modern and self.streamable:
            self.wire.hang_up(waiting)
        else:
            self.send(self.message("notifications/cancelled", {"requestId": waiting}))

    def use_tasks(self):
        is_hasty = self.fault == "polls-without-pause"
        arguments = {"seconds": 60, "poll_ms": 60_000 if is_hasty else 10}
        created = self.request("tools/call", {"name": "report", "arguments": arguments, "task": {}})
        if "result" not in created:
            return
        task = {"taskId": created["result"]["task"]["taskId"]}
        for _ in range(6 if is_hasty else 2):
            time.sleep(0.01)
            self.request("tasks/get", task)
        if self.fault == "cancels-a-task-by-notification":
            self.send(self.message("notifications/cancelled", {"requestId": created["id"]}))
        self.request("tasks/cancel", task)
        created = self.request("tools/call", {"name": "report", "arguments": {"ask": True}, "task": {}})
        self.request("tasks/result", {"taskId": created["result"]["task"]["taskId"]})

    def call(self, name, **arguments):
        params = {"name": name, "arguments": arguments}
        response = self.request("tools/call", params)
        if response.get("status") == 404 and self.fault != "stays-in-a-lost-session" and self.initialize():
            response = self.request("tools/call", params)
        if questions := response.get("result", {}).get("inputRequests"):
            answers = {key: self.result_for(question) for key, question in questions.items()}
            retry = {**params, "inputResponses": answers, "requestState": response["result"]["requestState"]}
            self.request("tools/call", retry, response["id"] if self.fault == "retries-with-the-same-id" else None)

    # What it answers

    def result_for(self, question):
        method, params, result = question["method"], question.get("params", {}), {}
        if method == "roots/list":
            result = {"roots": [{"uri": "file:///work"}]}
        elif method == "elicitation/create":
            result = {"action": "accept", "content": {"name": "Ada"}}
        elif method == "sampling/createMessage":
            use = {"type": "tool_use", "id": "1", "name": "pick", "input": {}}
            result = {
                "role": "assistant",
                "model": "m",
                "content": use if "tools" in params else {"type": "text", "text": "Red."},
            }
        if RELATED_TASK in params.get("_meta", {}):
            result["_meta"] = {RELATED_TASK: params["_meta"][RELATED_TASK]}
        faults.spoil_message(self.fault, [f"answer to {method}"], result)
        return result

    def answer(self, request):
        method, params = request["method"], request.get("params", {})
        capability = method.partition("/")[0]
        is_served = (
            method == "ping"
            or capability in self.capabilities
            or (self.fault, capability) == ("gives-undeclared-roots", "roots")
        )
        if "progressToken" in params.get("_meta", {}):
            self.send(
                self.message(
                    "notifications/progress", {"progressToken": params["_meta"]["progressToken"], "progress": 1}
                )
            )
        if params.get("mode") == "url" and self.fault != "accepts-any-mode":
            outcome = {"error": {"code": -32602, "message": "No URLs"}}
        elif is_served and (self.fault, capability) != ("declares-but-does-not-sample", "sampling"):
            outcome = {"result": self.result_for(request)}
        else:
            outcome = {"error": {"code": -32600 if self.fault == "odd-refusal" else -32601, "message": "No"}}
        for _ in range({"deaf": 0, "answers-twice": 2}.get(self.fault, 1)):
            self.send({"jsonrpc": "2.0", "id": request["id"], **outcome})

    # How it speaks

    def message(self, method, params, request_id=None):
        message = {"jsonrpc": "2.0", "method": method, "params": params}
        if request_id is not None:
            message["id"] = request_id
            if self.modern:
                facts = {"protocolVersion": MODERN, "clientCapabilities": self.capabilities, "clientInfo": INFO}
                message["params"] = {
                    **params,
                    "_meta": {**params.get("_meta", {}), **{META + k: v for k, v in facts.items()}},
                }
        message = copy.deepcopy(message)
        faults.spoil_message(self.fault, [method, *["request"] * (request_id is not None)], message)
        return message

    def send(self, message):
        headers, params = dict(self.session), message.get("params") or {}
        if self.modern:
            headers.update({"MCP-Protocol-Version": MODERN, "Mcp-Method": message["method"]})
            mirrored = {
                "Mcp-Name": params.get("name", params.get("uri")),
                "Mcp-Param-Region": params.get("arguments", {}).get("region"),
            }
            headers.update({name: header_value(value) for name, value in mirrored.items() if value})
        return self.wire.send(json.dumps(message).encode(), headers, message.get("id") if "method" in message else None)

    def spoil_http(self, method, url, headers):
        if self.token:
            headers["Authorization"] = f"Bearer {self.token}"
        faults.IN_HTTP.get(self.fault, lambda *_: None)(method, headers)
        return f"{url}?access_token={self.token}" if self.fault == "token-in-url" else url

    def start(self, method, params, request_id=None):
        request_id = 1 if self.fault == "one-id" else request_id or next(self.ids)
        self.send(self.message(method, params, request_id))
        return request_id

    def request(self, method, params=None, request_id=None):
        return self.response_to(self.start(method, params or {}, request_id))

    def response_to(self, request_id):
        while "resume" in (
            response := self.wait_for(lambda each: each.get("id") == request_id and "method" not in each)
        ):
            time.sleep(0 if self.fault == "resumes-at-once" else int(response["resume"]["retry"]) / 1000)
            self.wire.listen({**self.session, "Last-Event-ID": response["resume"]["id"]}, request_id)
        return response

    def wait_for(self, is_wanted):
        """The first such message that has not been taken. The server's requests are answered meanwhile."""
        while not (wanted := [each for each in self.seen if is_wanted(each)]):
            message = self.wire.inbox.get(timeout=wires.PATIENCE)
            if "method" in message and "id" in message:
                self.answer(message)
            else:
                self.seen.append(message)
        self.seen.remove(wanted[0])
        return wanted[0]
