"""From the records of a trace to steps that a person can follow.

- A reply is paired with the request that has its id, on the same server, and that went the other way.
- Links go to the revision that was in use at that point.
- A fact about HTTP is told once for each server, where it first shows.
- Nothing is assumed of a message: explaining a broken exchange is half the use of this.
"""

from __future__ import annotations

import json
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from . import sentences
from .sentences import TOPICS, UNKNOWN, Topic


@dataclass
class Step:
    number: int
    time: float  # seconds since the first record
    server: str
    kind: str  # "request", "notification", "result", "error" or "invalid"; else the kind of the record
    direction: str | None  # "send" is from client to server
    title: str
    sentence: str = ""
    spec: str | None = None
    pair: int | None = None  # the number of a request's reply; or of the request that this answers or cancels
    detail: Any = None  # the message, or the HTTP headers

    @property
    def is_message(self) -> bool:
        return self.kind in ("request", "notification", "result", "error", "invalid")


def explain(records: Iterable[Mapping[str, Any]]) -> list[Step]:
    """A step for each record, and for each message of a batch."""
    steps: list[Step] = []
    servers: dict[str, _Conversation] = {}
    start = None
    for record in records:
        start = record["time"] if start is None else start
        server, message = str(record.get("server") or "server"), record.get("message")
        direction = record.get("direction", "receive" if record["kind"] == "sse" else None)
        for item in message if isinstance(message, list) and message else [message]:
            step = Step(len(steps) + 1, round(record["time"] - start, 6), server, record["kind"], None, "")
            step.direction = direction if direction in ("send", "receive") else None
            conversation = servers.setdefault(server, _Conversation())
            if step.kind == "message":
                conversation.follow(step, item)
            else:
                _describe(step, record)
                step.sentence = conversation.news(_facts(step, record))
            steps.append(step)
    return steps


def mermaid(steps: Sequence[Step]) -> str:
    """A sequence diagram of the messages and the client's notes."""
    names = {name: f"S{index}" for index, name in enumerate(dict.fromkeys(step.server for step in steps), 1)}
    lines = ["sequenceDiagram", "    participant C as client"]
    lines += [f"    participant {short} as {_label(name)}" for name, short in names.items()]
    for step in steps:
        server = names[step.server]
        if step.is_message:
            arrow = {"request": "->>", "notification": "-)", "result": "-->>"}.get(step.kind, "--x")
            ends = ("C", server) if step.direction == "send" else (server, "C")
            lines.append(f"    {arrow.join(ends)}: {_label(step.title)}")
        elif step.kind == "note":
            lines.append(f"    Note over C,{server}: {_label(step.title)}")
    return "\n".join(lines)


class _Conversation:
    """What has to be remembered about one server."""

    def __init__(self) -> None:
        self.revision: str | None = None
        self.waiting: dict[tuple[bool, str], Step] = {}  # by (sent by the client, id as JSON): 1 is not "1"
        self.told: set[str] = set()

    def news(self, facts: Iterable[str]) -> str:
        fresh = [fact for fact in facts if fact not in self.told]
        self.told.update(fresh)
        return " ".join(fresh)

    def follow(self, step: Step, message: Any) -> None:
        step.detail = message
        if isinstance(_member(message, "method"), str):
            topic = self._request(step, message)
        elif isinstance(message, dict) and ("result" in message or "error" in message):
            topic = self._reply(step, message)
        else:
            step.kind, step.title, topic = "invalid", "not JSON-RPC", UNKNOWN
            step.sentence = "This has no method, result or error, so it is not a message."
        step.spec = sentences.link(topic, self.revision)

    def _request(self, step: Step, message: dict[str, Any]) -> Topic:
        method, params = message["method"], message.get("params")
        self._adopt(_member(params, "_meta", "io.modelcontextprotocol/protocolVersion"))
        if method == "initialize":
            self._adopt(_member(params, "protocolVersion"))
        topic = TOPICS.get(method, UNKNOWN)
        step.kind, step.title, step.sentence = "notification", method, sentences.fill(topic.says, params)
        if method in ("tools/call", "prompts/get", "resources/read"):
            step.title += sentences.fill(" {uri}" if method == "resources/read" else " {name}", params)
        if "id" in message:
            step.kind, step.title = "request", f"{step.title} (id {json.dumps(message['id'])})"
            self.waiting[step.direction == "send", json.dumps(message["id"])] = step
        if method == "notifications/cancelled":
            withdrawn = json.dumps(_member(params, "requestId"))
            request = self.waiting.get((step.direction == "send", withdrawn))
            step.pair = request.number if request else None
        if _member(params, "cursor") is not None:
            step.sentence = "The client hands the cursor back, to get the next page."
            return Topic("server/utilities/pagination", "")
        if _member(params, "inputResponses") is not None or _member(params, "requestState") is not None:
            step.sentence = "The client repeats the request under a new id, with what the server asked for."
            return sentences.INPUT_REQUIRED
        return topic

    def _reply(self, step: Step, message: dict[str, Any]) -> Topic:
        id_text, result = json.dumps(message.get("id")), message.get("result")
        request = self.waiting.pop((step.direction != "send", id_text), None)
        method = request.detail["method"] if request else None
        topic = TOPICS.get(method or "", UNKNOWN)
        if request:
            step.pair, request.pair = request.number, step.number
        if message.get("error") is not None:
            code = _member(message, "error", "code")
            meaning = sentences.ERRORS.get(code) if isinstance(code, int) else None
            sender = "client" if step.direction == "send" else "server"
            step.kind, step.title = "error", sentences.fill("error {error.code}", message)
            step.sentence = f"The {sender} refuses: {meaning or sentences.fill('{error.message}', message)}."
        else:
            step.kind = step.title = "result"
            if method == "initialize":
                self._adopt(_member(result, "protocolVersion"))
            if _member(result, "resultType") == "input_required":
                step.title, topic = "result: input_required", sentences.INPUT_REQUIRED
            elif _member(result, "isError") is True:
                step.title, topic = "result: isError", sentences.TOOL_ERROR
            step.sentence = sentences.fill(topic.reply, result)
            if _member(result, "structuredContent") is not None:
                step.sentence += " The structured content is for programs."
            if _member(result, "nextCursor") is not None:
                step.sentence += " The cursor means that more follow."
        step.title += f" (id {id_text})"
        if not request:
            step.sentence += " No request was waiting under this id."
        return topic

    def _adopt(self, revision: Any) -> None:
        if isinstance(revision, str):
            self.revision = revision


def _describe(step: Step, record: Mapping[str, Any]) -> None:
    if step.kind == "http":
        step.title = sentences.fill("{method} {url}" if step.direction == "send" else "HTTP {status}", dict(record))
        step.detail = record.get("headers")
    elif step.kind == "sse":
        fields = [f"{key}: {record[key]}" for key in ("event", "id", "retry", "data") if record.get(key) is not None]
        step.title = "SSE " + ", ".join(fields)
    else:
        step.title = str(record.get("text", ""))


def _facts(step: Step, record: Mapping[str, Any]) -> list[str]:
    """What a record of HTTP or SSE shows about the transport."""
    headers = {name.lower(): str(value) for name, value in step.detail.items()} if isinstance(step.detail, dict) else {}
    method, status = record.get("method"), record.get("status")
    if step.kind == "sse":
        shown = {sentences.ENDPOINT: record.get("event") == "endpoint", sentences.EVENT_ID: bool(record.get("id"))}
    elif step.kind != "http":
        return []
    elif step.direction == "send":
        shown = {
            sentences.POST: method == "POST" and "text/event-stream" in headers.get("accept", ""),
            sentences.GET: method == "GET" and headers.get("accept") == "text/event-stream",
            sentences.DELETE: method == "DELETE",
            **{fact: name in headers for name, fact in sentences.REQUEST_HEADERS.items()},
        }
    else:
        body = headers.get("content-type", "") if status == 200 else ""
        shown = {
            **{fact: status == code for code, fact in sentences.STATUSES.items()},
            sentences.JSON_REPLY: method == "POST" and body.startswith("application/json"),
            sentences.STREAM: body.startswith("text/event-stream"),
            sentences.NEW_SESSION: status == 200 and "mcp-session-id" in headers,
        }
    return [fact for fact, is_shown in shown.items() if is_shown]


def _member(value: Any, *path: str) -> Any:
    for key in path:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def _label(text: str) -> str:
    """Text that Mermaid cannot take for syntax or HTML: all but plain characters become entities."""
    text = " ".join(text.split())
    text = text if len(text) <= 100 else text[:97] + "..."
    plain = re.sub(r"[^\w ./(),:=?'-]", lambda match: f"#{ord(match[0])};" if match[0].isprintable() else "?", text)
    return plain or "?"
