"""Tools in sampling, from 2025-11-25 (client/sampling, "Tools in Sampling").

A server offers tools to the client's model. The model answers with `tool_use` blocks, the *server* runs them, and it
asks again with the conversation so far and a `tool_result` for each. The client runs no tool, and remembers nothing
between two requests. Its part is to refuse a conversation that no model provider would take, and to send no answer
that the request has ruled out.
"""

from __future__ import annotations

from collections import Counter
from typing import Any

from ..errors import InvalidArguments
from ..wire.jsonrpc import Message, member

FIRST_REVISION = "2025-11-25"  # It brought arrays of content, too.
_MODES = ("auto", "required", "none")


def request_fault(params: Message) -> str | None:
    """What makes a `sampling/createMessage` invalid. The text quotes nothing of the request."""
    tools, choice, messages = params.get("tools"), params.get("toolChoice"), params.get("messages")
    if tools is not None and not (isinstance(tools, list) and all(map(_is_tool, tools))):
        return "tools must be an array of tools, each with a name and an inputSchema"
    if choice is not None and not (isinstance(choice, dict) and choice.get("mode") in (None, *_MODES)):
        return f"toolChoice must be an object whose mode is one of {', '.join(_MODES)}"
    if _mode(params) == "required" and not tools:
        return "toolChoice requires a tool, but there are none"
    if not isinstance(messages, list):
        return "messages must be an array"
    # Each tool use is answered exactly once, in the very next message ("Tool Use and Result Balance").
    unanswered: Counter[str] = Counter()
    for number, message in enumerate(messages, 1):
        if fault := _message_fault(message):
            return f"message {number} {fault}"
        answered = Counter(block["toolUseId"] for block in _blocks(message, "tool_result"))
        if unanswered - answered:
            return f"message {number} lacks the tool_result for a tool_use of the message before it"
        if answered - unanswered:
            return f"message {number} has a tool_result too many for the tool uses of the message before it"
        unanswered = Counter(block["id"] for block in _blocks(message, "tool_use"))
    return "the last message has a tool_use, whose tool_result is missing" if unanswered else None


def checked_answer(params: Message, answer: Message, version: str) -> Message:
    """The handler's answer as it is to be sent. Raises InvalidArguments if it must not be."""
    if fault := _message_fault(answer) or _choice_fault(params, answer):
        raise InvalidArguments(f"the answer of on_sample {fault}")
    blocks = _blocks(answer)
    if len(blocks) == 1 and not params.get("tools"):
        # A server that offers no tools may be unable to read an array, and every server can read one block.
        return {**answer, "content": blocks[0]}
    if version < FIRST_REVISION:
        raise InvalidArguments(f"the answer of on_sample must have exactly one content block in {version}")
    if _blocks(answer, "tool_use") and answer.get("stopReason") is None:
        return {**answer, "stopReason": "toolUse"}  # A server goes by this to continue its loop.
    return answer


def _message_fault(message: Any) -> str | None:
    """The rules for one message, whichever side has written it ("Message Content Constraints")."""
    role, blocks = member(message, "role", str), _blocks(message)
    if role not in ("user", "assistant"):
        return 'needs the role "user" or "assistant"'
    if not all(member(block, "type", str) for block in blocks):
        return "needs content: a block that has a type, or an array of those"
    uses, results = _blocks(message, "tool_use"), _blocks(message, "tool_result")
    if uses and role != "assistant":
        return "has a tool_use, which only the assistant may send"
    if results and role != "user":
        return "has a tool_result, which only the user may send"
    if results and len(results) != len(blocks):
        return "mixes tool results with other content"
    if not all(_has(use, id=str, name=str, input=dict) for use in uses):
        return "has a tool_use without an id, a name or an object as its input"
    if not all(_has(result, toolUseId=str, content=list) for result in results):
        return "has a tool_result without a toolUseId or an array as its content"
    if len({use["id"] for use in uses}) != len(uses):
        return "has two tool uses with the same id"
    return None


def _choice_fault(params: Message, answer: Message) -> str | None:
    """How an answer goes against `toolChoice` ("Tool Choice Modes"). A tool's name is for the server to judge."""
    uses_tools, mode = bool(_blocks(answer, "tool_use")), _mode(params)
    if uses_tools and (mode == "none" or not params.get("tools")):
        return "has a tool_use, but the request allows none"
    was_cut_short = answer.get("stopReason") not in (None, "endTurn", "toolUse")
    if mode == "required" and not uses_tools and not was_cut_short:
        return "has no tool_use, but the request's toolChoice requires one"
    return None


def _mode(params: Message) -> str:
    return member(params.get("toolChoice"), "mode", str) or "auto"


def _blocks(message: Any, kind: str | None = None) -> list[Any]:
    """A message's content, which is one block or an array of them. With `kind`, only the blocks of that type."""
    content = member(message, "content", object)
    blocks = content if isinstance(content, (list, tuple)) else [content]
    return [block for block in blocks if kind in (None, member(block, "type", str))]


def _is_tool(tool: object) -> bool:
    return _has(tool, name=str, inputSchema=dict)


def _has(value: object, **members: type[Any]) -> bool:
    return all(member(value, name, kind) is not None for name, kind in members.items())
