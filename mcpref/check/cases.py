"""Running one of the user's own cases, which case_file.py has read.

- A case that is refused for its credentials or its rate is an error and not a skip, since the user counts on it.
- The server's requests for input get the case's `answers`, in either era.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from ..wire.jsonrpc import Message, member
from .exchange import Exchange
from .outcomes import Violation, expect, expect_none, no_answer, skip
from .results import content_blocks
from .server_under_test import ServerUnderTest
from .values import brief, dig, objects

MAX_INPUT_ROUNDS = 8


def run_case(method: str, params: Message, answers: Message, wanted: Message, server: ServerUnderTest) -> None:
    if method == "tools/call":
        tool = server.sample.tool(params["name"])  # This also lists the tools before a call can change them.
        if reason := server.sample.permission.why_hidden({**tool, "name": params["name"]}):
            skip(f"the tool is not called: {reason}")
    with server.answering(answers):
        exchange = _request(server, method, params)
        for _ in range(MAX_INPUT_ROUNDS):
            needs_input = exchange.result is not None and exchange.complete is None
            if not needs_input:
                break
            exchange = _request(server, method, {**params, **_input_responses(exchange, answers)})

    failed = exchange.result is None or exchange.result.get("isError") is True
    error = wanted.get("error", False)
    if isinstance(error, bool):
        expect(failed == error, expected="an error" if error else "success", actual=exchange)
    else:
        expect(exchange.code == error, expected=f"error {error}", actual=exchange)
    expect(failed or exchange.complete is not None, expected="a complete result", actual=exchange)
    for expected, actual in _differences(exchange, wanted):
        raise Violation(actual, exchange, expected=expected)


def _request(server: ServerUnderTest, method: str, params: Message) -> Exchange:
    exchange = server.sample.observe(method, params)
    if not exchange.answered or exchange.denied:
        raise no_answer(exchange)
    return exchange


def _input_responses(exchange: Exchange, answers: Message) -> Message:
    """The params to add when a request is made again after `input_required` (basic/patterns/mrtr)."""
    requests = member(exchange.result, "inputRequests", dict) or {}
    methods = {name: str(dig(request, "method")) for name, request in requests.items()}
    unanswerable = [(f"it asked for {brief(method)}", exchange) for method in methods.values() if method not in answers]
    expect_none(unanswerable, expected="no question but those in the case's answers")
    params: Message = {}
    if methods:
        params["inputResponses"] = {name: answers[method] for name, method in methods.items()}
    if (state := dig(exchange.result, "requestState")) is not None:
        params["requestState"] = state
    return params


def _differences(exchange: Exchange, wanted: Message) -> Iterator[tuple[str, str]]:
    """What was expected and what came instead, for each expectation that is not met."""
    parts = [*content_blocks(exchange), *objects(exchange.result, "contents"), *filter(None, [exchange.error])]
    text = "\n".join(each for part in parts if isinstance(each := part.get("text", part.get("message")), str))
    if wanted.get("text", text) != text:
        yield f"the text {brief(wanted['text'])}", f"the text {brief(text, 200)}"
    contains = wanted.get("contains", [])
    for piece in contains if isinstance(contains, list) else [contains]:
        if str(piece) not in text:
            yield f"a text that contains {brief(piece)}", f"the text {brief(text, 200)}"
    types = [part.get("type") or ("blob" if "blob" in part else "text") for part in parts if part is not exchange.error]
    if wanted.get("types", types) != types:
        yield f"the types {brief(wanted['types'])}", f"the types {brief(types)}"
    structured = dig(exchange.result, "structuredContent")
    if "structured" in wanted and not _includes(structured, wanted["structured"]):
        yield f"structured content with {brief(wanted['structured'])}", brief(structured, 200)


def _includes(value: Any, part: Any) -> bool:
    """Equality, except that an object may have more members than are expected."""
    if isinstance(part, dict):
        return isinstance(value, dict) and all(key in value and _includes(value[key], part[key]) for key in part)
    if isinstance(part, list):
        return isinstance(value, list) and len(value) == len(part) and all(map(_includes, value, part))
    return bool(value == part) and isinstance(value, bool) == isinstance(part, bool)
