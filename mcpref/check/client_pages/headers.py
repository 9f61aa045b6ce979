"""Streamable HTTP: the headers of a client's requests."""

from __future__ import annotations

import base64
import json
import re
from collections.abc import Iterator
from typing import Any

from ...errors import SchemaError
from ...wire.headers import Mirrors, encode_value, mirrors
from ...wire.jsonrpc import HEADER_MISMATCH
from ...wire.revisions import PROTOCOL_VERSION
from ..outcomes import Offence, expect_none, skip, some
from ..rules import BREAKS, HTTP, IMPLIED, LEGACY, MODERN, MUST, SHOULD, SSE, client_check
from ..shape_matching import is_a
from ..traffic.conversation import Conversation
from ..traffic.model import RecordedExchange
from ..values import brief, dig
from .common import calls_of_listed_tools, handshake, http_requests, in_the_session

SENDING = "basic/transports#sending-messages-to-the-server"
VERSION_SECTION = "basic/transports#protocol-version-header"
VERSION = "MCP-Protocol-Version"

ACCEPTED = {"POST": ("application/json", "text/event-stream"), "GET": ("text/event-stream",)}
NAMED_BY = {"tools/call": "name", "prompts/get": "name", "resources/read": "uri"}


def _media_types(header: str) -> list[str]:
    return [each.partition(";")[0].strip().lower() for each in header.split(",")]


def _what(request: RecordedExchange) -> str:
    return request.method or f"a {request.http_method}"


def _modern_requests(conversation: Conversation) -> list[RecordedExchange]:
    """2026-07-28 prescribes no headers for a notification."""
    posts = (each for each in conversation.once(http_requests) if each.id is not None and not each.in_batch)
    return some(posts, "the client made no request")


def _mirror_problem(conversation: Conversation, request: RecordedExchange, name: str, value: Any) -> str:
    """How a header fails to repeat a value of the body, or nothing. A value of None wants no header."""
    header = request.request_headers.get(name)
    if header is None:
        return "" if value is None else f"{request.subject} has no {name}"
    if value is None:
        return f"{request.subject} has {name}, and no such argument"
    if _says(header.strip(), value) or conversation.is_masked([header, value]):
        return ""
    return f"{request.subject} has the {name} {brief(header)}, not {brief(encode_value(value))}"


def _says(header: str, value: str | float | bool) -> bool:
    """Any value may be in Base64. One with other characters than a header allows has to be."""
    if not re.fullmatch(r"[\t -~]*", header):
        return False
    try:
        if encoded := re.fullmatch(r"=\?base64\?(.*)\?=", header):
            header = base64.b64decode(encoded[1], validate=True).decode()
        if is_a(value, float):
            return header == str(value) or float(header) == value
    except ValueError:
        return False
    return header == (json.dumps(value) if isinstance(value, bool) else value)


@client_check("client.post", MUST, BREAKS, since="2025-03-26", over=HTTP, spec=SENDING)
def posts_its_messages(conversation: Conversation) -> None:
    """A message is sent with POST, and with no other HTTP method.

    Fix: POST every message, also one that only reads, such as `tools/list`.
    """
    wrong = [each for each in conversation.exchanges() if each.has_stray_message]
    expect_none(((f"a {each.http_method} has a message as its body", each) for each in wrong), expected="a POST")
    some((each for each in conversation.sent if each.http_method), "no POST was recorded")


@client_check("client.accept", MUST, BREAKS, since="2025-03-26", over=HTTP, spec=SENDING)
def accepts_both_kinds_of_response(conversation: Conversation) -> None:
    """The `Accept` header of a POST lists `application/json` and `text/event-stream`. That of a GET lists the latter.

    Fix: Send `Accept: application/json, text/event-stream`, and be ready to read either. Many servers refuse `*/*`.
    """

    def offences() -> Iterator[Offence]:
        right = set()
        for each in conversation.once(http_requests):
            accept = each.request_headers.get("Accept")
            if (each.http_method, accept) in right:
                continue
            if all(wanted in _media_types(accept or "") for wanted in ACCEPTED.get(each.http_method, ())):
                right.add((each.http_method, accept))
            else:
                yield f"a {each.http_method} has " + ("none" if accept is None else brief(accept)), each

    expect_none(offences(), expected="an Accept header that lists them")


@client_check("client.content-type", IMPLIED, BREAKS, over=HTTP + SSE, spec="basic/transports")
def labels_its_bodies_as_json(conversation: Conversation) -> None:
    """A POST has the `Content-Type` `application/json`.

    Fix: Send `Content-Type: application/json`. HTTP libraries label a body as a form or as text unless they are told.
    """
    posts = some(
        (each for each in conversation.once(http_requests) if each.http_method == "POST"), "no POST was recorded"
    )
    labels = ((each.request_headers.get("Content-Type", ""), each) for each in posts)
    wrong = [(label, each) for label, each in labels if _media_types(label) != ["application/json"]]
    expect_none(((brief(label) if label else "none", each) for label, each in wrong), expected="application/json")


@client_check("client.version-header", MUST, BREAKS, since="2025-06-18", over=HTTP, spec=VERSION_SECTION)
def sends_the_version_header(conversation: Conversation) -> None:
    """Every HTTP request after `initialize` has an `MCP-Protocol-Version` header. In 2026-07-28 every request has it,
    with the version that is in its `_meta`.

    Fix: Send `MCP-Protocol-Version` with the version from the result of `initialize`, or with the one in `_meta`.
    """
    if not conversation.modern:
        conversation.needs_one_client()

    def offences() -> Iterator[Offence]:
        for each in _modern_requests(conversation) if conversation.modern else conversation.once(in_the_session):
            header, in_body = each.request_headers.get(VERSION), each.meta.get(PROTOCOL_VERSION)
            if header is None:
                yield f"{_what(each)} has none", each
            elif isinstance(in_body, str) and header.strip() != in_body:
                yield f"{_what(each)} has {brief(header)}, and {brief(in_body)} in its _meta", each

    expect_none(offences(), expected=VERSION)


@client_check(
    "client.negotiated-header", SHOULD, BREAKS, since="2025-06-18", until=LEGACY, over=HTTP, spec=VERSION_SECTION
)
def repeats_the_negotiated_version(conversation: Conversation) -> None:
    """`MCP-Protocol-Version` is the version that `initialize` settled.

    Fix: Take the version from the result of `initialize`. It may differ from the one that you asked for.
    """
    conversation.needs_one_client()
    settled = dig(handshake(conversation).result, "protocolVersion")
    if not isinstance(settled, str):
        skip("the server named no version")
    having = some(
        (each for each in conversation.once(in_the_session) if VERSION in each.request_headers), "none was sent"
    )
    wrong = [each for each in having if each.request_headers[VERSION].strip() != settled]
    expect_none(((brief(each.request_headers[VERSION]), each) for each in wrong), expected=brief(settled))


@client_check(
    "client.standard-headers",
    MUST,
    BREAKS,
    since=MODERN,
    over=HTTP,
    spec="basic/transports/streamable-http#standard-request-headers",
)
def repeats_the_method_and_the_name(conversation: Conversation) -> None:
    """Every request repeats its method in `Mcp-Method`. A call, a read and a request for a prompt also repeat their
    name or URI in `Mcp-Name`.

    Fix: Copy them from the body into the headers. Send a name that is not plain ASCII as `=?base64?...?=`.
    """

    def offences() -> Iterator[Offence]:
        for each in _modern_requests(conversation):
            if text := _mirror_problem(conversation, each, "Mcp-Method", each.method):
                yield text, each
            name = each.params.get(NAMED_BY.get(each.method, ""))
            if isinstance(name, str) and (text := _mirror_problem(conversation, each, "Mcp-Name", name)):
                yield text, each

    expect_none(offences(), expected="headers that repeat the body")


@client_check(
    "client.param-headers",
    MUST,
    BREAKS,
    since=MODERN,
    over=HTTP,
    spec="basic/transports/streamable-http#custom-headers-from-tool-parameters",
)
def repeats_marked_arguments(conversation: Conversation) -> None:
    """A call repeats each argument that the listed tool marks with `x-mcp-header` in an `Mcp-Param-*` header, and has
    no such header for an argument that is missing or null.

    Fix: For each property of the input schema with `"x-mcp-header": "Name"`, send its value as `Mcp-Param-Name`. Send
    one that is not plain ASCII, or has space around it, as `=?base64?...?=`.
    """
    wanted: dict[str, Mirrors] = {}
    judged: list[tuple[list[str], RecordedExchange]] = []
    for call, tool in conversation.once(calls_of_listed_tools):
        if tool["name"] not in wanted:
            try:
                wanted[tool["name"]] = mirrors(tool.get("inputSchema"))
            except SchemaError:
                wanted[tool["name"]] = {}  # That is the server's fault.
        if wanted[tool["name"]] and call.request_headers:
            values = {name: dig(call.params, "arguments", *path) for name, path in wanted[tool["name"]].items()}
            simple = {name: value for name, value in values.items() if not isinstance(value, (dict, list))}
            texts = [_mirror_problem(conversation, call, f"Mcp-Param-{name}", value) for name, value in simple.items()]
            judged.append(([text for text in texts if text], call))
    some(judged, "the client called no listed tool that has an x-mcp-header")

    def key(call: RecordedExchange) -> str:
        return json.dumps([call.params["name"], call.params.get("arguments")], sort_keys=True)

    # A client that did not have the definition is refused, lists the tools, and calls again. That is the right way.
    was_any_refused = any(texts and call.code == HEADER_MISMATCH for texts, call in judged)
    mended = {key(call): call.record for texts, call in judged if was_any_refused and not texts}
    wrong = [(texts, call) for texts, call in judged if texts and mended.get(key(call), -1) < call.record]
    expect_none(((text, call) for texts, call in wrong for text in texts), expected="headers that repeat the arguments")
