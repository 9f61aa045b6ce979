"""basic: JSON-RPC messages, error codes and `_meta`."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Any

from ...wire import jsonrpc
from ...wire.jsonrpc import INVALID_PARAMS, METHOD_NOT_FOUND, MODERN_ERRORS, member
from ...wire.revisions import CLIENT_CAPABILITIES, CLIENT_INFO, SERVER_INFO
from .. import shape_matching, shapes
from ..exchange import BATCH, NOT_JSON_RPC, NOT_UTF_8, Exchange
from ..outcomes import answered, expect, expect_none, skip, some
from ..results import LISTS
from ..rules import DISRUPTIVE, IMPLIED, LEGACY, MODERN, MUST, PASSIVE, SHOULD, check
from ..sample import NO_SUCH
from ..server_under_test import ServerUnderTest
from ..shape_matching import is_a
from ..values import brief, dig
from .common import META_KEY, expect_error

REVISION_WITH_BATCHES = "2025-03-26"
# Members that hold the server's own data, in which `_meta` and `icons` mean nothing.
OPAQUE = (
    "structuredContent",
    "inputSchema",
    "outputSchema",
    "requestedSchema",
    "data",
    "experimental",
    "extensions",
    "input",
)


def members(server: ServerUnderTest, name: str) -> Iterator[tuple[Any, Exchange]]:
    """The value of each member of this name, wherever the protocol has one."""
    for each in server.received():
        to_visit: list[Any] = [each.message]
        for value in to_visit:
            if isinstance(value, list):
                to_visit += value
            elif isinstance(value, dict):
                to_visit += [inner for key, inner in value.items() if key not in (*OPAQUE, "_meta")]
                to_visit += filter(None, [dig(value, "_meta", SERVER_INFO)])
                yield from [(value[name], each.exchange)] if name in value else ()


def codes(server: ServerUnderTest) -> list[tuple[int, Exchange]]:
    found = [(dig(each.message, "error", "code"), each.exchange) for each in server.received()]
    return some((each for each in found if is_a(each[0], int)), "the server sent no error")


@check("jsonrpc.envelope", MUST, spec="basic#messages", phase=PASSIVE)
def speaks_json_rpc(server: ServerUnderTest) -> None:
    """Every message is a JSON-RPC 2.0 request, notification, result or error, and only one of these. A notification
    has no id, and an error has an integer code and a message."""

    def offences() -> Iterator[tuple[str, Exchange]]:
        for each in server.received():
            kinds = [kind for kind in shapes.ENVELOPES if kind in each.message]
            if len(kinds) != 1:
                yield f"a message has {' and '.join(kinds) or 'no method, result or error'}", each.exchange
            elif str(each.method).startswith("notifications/") and "id" in each.message:
                yield f"{brief(each.method)} has an id", each.exchange
            else:
                problems = shape_matching.problems(each.message, shapes.ENVELOPES[kinds[0]], server.revision, "message")
                yield from ((text, each.exchange) for text in problems)
        for exchange in server.exchanges():
            for flaw, data in exchange.flaws:
                if flaw == BATCH and server.revision != REVISION_WITH_BATCHES:
                    yield "it sent a batch", exchange
                elif flaw == NOT_JSON_RPC and server.transport != "stdio":  # `stdio.stdout` reports it there.
                    yield f"it sent {brief(data)}", exchange

    expect_none(offences(), expected="JSON-RPC 2.0")


@check("jsonrpc.utf-8", MUST, since="2025-03-26", spec="basic/transports", phase=PASSIVE)
def speaks_utf_8(server: ServerUnderTest) -> None:
    """Messages are encoded in UTF-8."""
    wrong = [each for each in server.exchanges() if any(flaw == NOT_UTF_8 for flaw, _ in each.flaws)]
    expect_none(((f"the answer to {each.subject} is not", each) for each in wrong), expected="UTF-8")


@check("jsonrpc.same-id", MUST, spec="basic#responses")
def echoes_any_id(server: ServerUnderTest) -> None:
    """A response has the id of its request, be that a string, a string of digits, zero or a large integer."""
    server.barrier()
    for request_id in ("mcpref-\u00e9", "424242", 0, 2**53 - 1):
        exchange = server.send_maybe_ignored({**server.new_request(server.noop_method), "id": request_id})
        got = [each.message.get("id") for each in exchange.received if jsonrpc.is_response(each.message)]
        expect(got, expected=f"a response with the id {brief(request_id)}", actual=exchange)
        expect(
            got[0] == request_id,
            expected=f"the id {brief(request_id)}",
            actual=exchange,
            saying=f"the id {brief(got[0])}",
        )


@check("jsonrpc.one-response", MUST, spec="basic#responses", phase=PASSIVE)
def responds_once(server: ServerUnderTest) -> None:
    """Each response answers a request that was made, and that has not been answered."""

    def offences() -> Iterator[tuple[str, Exchange]]:
        seen = set()
        for each in server.received():
            named, exchange = each.message.get("id"), each.exchange
            if (
                not jsonrpc.is_response(each.message)
                or exchange.sent is None
                or (named is None and exchange.id is None)
            ):
                continue  # A response to a GET or to a notification has a check of its own.
            if named not in exchange.ids:
                yield f"a response to {exchange.subject} has the id {brief(named)}", exchange
            elif (exchange, str(named)) in seen:
                yield f"{exchange.subject} was answered twice", exchange
            seen.add((exchange, str(named)))

    expect_none(offences(), expected="one response, with the request's id")


@check("jsonrpc.request-ids", MUST, until=LEGACY, spec="basic#requests", phase=PASSIVE)
def never_reuses_an_id(server: ServerUnderTest) -> None:
    """The server's own requests never reuse an id within a session."""
    requests = some(
        (each for each in server.received() if jsonrpc.is_request(each.message)), "the server made no request"
    )
    keys = [(each.exchange.connection_id, repr(each.message["id"])) for each in requests]
    first = {key: index for index, key in reversed(list(enumerate(keys)))}
    again = [each for index, each in enumerate(requests) if first[keys[index]] < index]
    expect_none(((f"it used {brief(each.message['id'])} again", each.exchange) for each in again), expected="a new id")


@check("jsonrpc.notifications", MUST, spec="basic#notifications", phase=DISRUPTIVE)
def does_not_answer_notifications(server: ServerUnderTest) -> None:
    """A notification gets no response, even one that the server does not know."""
    server.barrier()
    connection = server.connection_of(server.notify(f"notifications/{NO_SUCH}-thing"))
    server.barrier()
    exchanges = [
        each for each in connection.exchanges if each.method and each.id is None and each.reply and each.status < 400
    ]
    expect_none(((f"{each.method} got {each.summary}", each) for each in exchanges), expected="no response")


@check("jsonrpc.unknown-method", MUST, spec="basic#messages", phase=DISRUPTIVE)
def refuses_an_unknown_method(server: ServerUnderTest) -> None:
    """A request for a method that the server does not have gets an error."""
    exchange = server.unknown_method
    expect(exchange.error or exchange.status >= 400, expected="an error", actual=exchange)


@check("jsonrpc.unknown-method-code", IMPLIED, spec="basic#messages", phase=DISRUPTIVE)
def says_method_not_found(server: ServerUnderTest) -> None:
    """That error has JSON-RPC's code for it, -32601."""
    exchange = server.unknown_method
    if exchange.error is None:
        skip("an unknown method got no JSON-RPC error")
    expect_error(server, exchange, METHOD_NOT_FOUND)


def refuses_garbage(server: ServerUnderTest, garbage: Any, codes: tuple[int, ...]) -> None:
    exchange = server.send_maybe_ignored(garbage)
    expected = f"error {codes[0]}" if server.transport == "stdio" else f"error {codes[0]} or HTTP 400"
    expect(exchange.code in codes or 400 <= exchange.status < 500, expected=expected, actual=exchange)
    after = server.try_request(server.new_request(server.noop_method))
    expect(after.answered, expected="that it goes on serving", actual=exchange, saying=f"afterwards, {after.summary}")


@check("jsonrpc.parse-error", IMPLIED, spec="basic#messages", phase=DISRUPTIVE)
def refuses_what_is_not_json(server: ServerUnderTest) -> None:
    """Text that is not JSON gets error -32700 or an HTTP refusal, and the server goes on."""
    refuses_garbage(server, b'{"jsonrpc": "2.0", "method": ', (-32700,))


@check("jsonrpc.invalid-request", IMPLIED, spec="basic#messages", phase=DISRUPTIVE)
def refuses_what_is_not_a_request(server: ServerUnderTest) -> None:
    """JSON that is not a valid request gets error -32600 or an HTTP refusal, and the server goes on."""
    refuses_garbage(server, {**server.new_request(server.noop_method), "method": 42}, (-32600,))


@check(
    "jsonrpc.batch",
    MUST,
    since=REVISION_WITH_BATCHES,
    until=REVISION_WITH_BATCHES,
    spec="basic#batching",
    phase=DISRUPTIVE,
)
def receives_batches(server: ServerUnderTest) -> None:
    """Each request in a batch is answered."""
    server.barrier()
    exchange = server.send_maybe_ignored([server.new_request("ping"), server.new_request("ping")], replies=2)
    done = [each.message.get("id") for each in exchange.received if "result" in each.message]
    saying = "only one was answered" if done else ""
    expect(
        all(each in done for each in exchange.ids), expected="a result for both pings", actual=exchange, saying=saying
    )


@check("jsonrpc.result-type", MUST, since=MODERN, spec="basic#resulttype", phase=PASSIVE)
def types_its_results(server: ServerUnderTest) -> None:
    """Every result has a `resultType`: `complete`, `input_required`, or one that a declared extension adds."""
    extended = bool(dig(server.handshake().result, "capabilities", "extensions"))
    expect_none(
        (
            (f"{each.method} has " + ("none" if kind is None else f"the resultType {brief(kind)}"), each)
            for each in server.exchanges()
            if each.result is not None
            for kind in [each.result.get("resultType")]
            if kind not in ("complete", "input_required") and not (extended and isinstance(kind, str))
        ),
        expected='the resultType "complete" or "input_required"',
    )


@check("errors.reserved-codes", MUST, since=MODERN, spec="basic#error-codes", phase=PASSIVE)
def uses_no_reserved_code(server: ServerUnderTest) -> None:
    """No error has a code from -32020 to -32099 that the specification does not define, nor the retired -32002."""
    wrong = [
        (code, exchange)
        for code, exchange in codes(server)
        if code == -32002 or (-32099 <= code <= -32020 and code not in MODERN_ERRORS)
    ]
    expect_none(((f"{exchange.subject} got {code}", exchange) for code, exchange in wrong), expected="another code")


@check("errors.own-codes", SHOULD, since=MODERN, spec="basic#error-codes", phase=PASSIVE)
def keeps_its_own_codes_apart(server: ServerUnderTest) -> None:
    """A server's own error codes lie outside the range from -32768 to -32000."""
    defined_or_reserved = {-32002, -32700, *range(-32603, -32599), *range(-32099, -32019)}
    wrong = [
        (code, exchange)
        for code, exchange in codes(server)
        if -32768 <= code <= -32000 and code not in defined_or_reserved
    ]
    expect_none(
        ((f"{exchange.subject} got {code}", exchange) for code, exchange in wrong), expected="a code outside that range"
    )


@check("meta.keys", MUST, since="2025-06-18", spec="basic#meta", phase=PASSIVE)
def names_meta_keys_validly(server: ServerUnderTest) -> None:
    """A key in `_meta` is an optional prefix of dotted labels and a slash, then a name that begins and ends with a
    letter or digit."""
    keys = [(key, exchange) for meta, exchange in members(server, "_meta") if isinstance(meta, dict) for key in meta]
    wrong = [(key, exchange) for key, exchange in some(keys, "the server sent no _meta") if not META_KEY.fullmatch(key)]
    expect_none(
        ((f"it used {brief(key)}", exchange) for key, exchange in wrong), expected="a key such as com.example/name"
    )


@check("meta.trace-context", MUST, since=MODERN, spec="basic#meta", phase=PASSIVE)
def traces_in_the_w3c_format(server: ServerUnderTest) -> None:
    """A `traceparent` in `_meta` has the format of W3C Trace Context."""
    found = [(meta["traceparent"], exchange) for meta, exchange in members(server, "_meta") if dig(meta, "traceparent")]
    valid = re.compile(r"[0-9a-f]{2}-[0-9a-f]{32}-[0-9a-f]{16}-[0-9a-f]{2}(-.*)?").fullmatch
    wrong = [
        (brief(text), exchange) for text, exchange in some(found, "no traceparent was seen") if not valid(str(text))
    ]
    expect_none(wrong, expected="a version, a trace id, a parent id and flags, in hexadecimal")


@check("meta.required", MUST, since=MODERN, spec="basic#meta", phase=DISRUPTIVE)
def requires_capabilities(server: ServerUnderTest) -> None:
    """A request without the client's capabilities in `_meta` gets error -32602, even after one that had them; over
    HTTP, with status 400."""
    expect_error(
        server, server.request("server/discover", meta={CLIENT_CAPABILITIES: None}), INVALID_PARAMS, status=400
    )


@check("meta.client-info", MUST, since=MODERN, spec="basic#meta")
def does_without_client_info(server: ServerUnderTest) -> None:
    """A request without `clientInfo`, which is optional, is served."""
    if server.handshake().result is None:
        skip("server/discover gave no result")
    exchange = server.request("server/discover", meta={CLIENT_INFO: None})
    expect(exchange.result is not None, expected="a result", actual=exchange)


@check("meta.server-info", SHOULD, since=MODERN, spec="basic#meta", phase=PASSIVE)
def names_itself(server: ServerUnderTest) -> None:
    """Every result names the server in `_meta`."""
    nameless = [
        each for each in server.exchanges() if each.result is not None and not dig(each.result, "_meta", SERVER_INFO)
    ]
    expect_none(((f"{each.method} does not", each) for each in nameless), expected=f"_meta with {SERVER_INFO}")


@check("meta.stateless", MUST, since=MODERN, spec="basic#statelessness", phase=DISRUPTIVE)
def needs_no_earlier_request(server: ServerUnderTest) -> None:
    """A request is served as the first on a new connection, with no `server/discover` before it."""
    method = some((each for each in LISTS if each in server.sample.lists()), "there is no list to ask for")[0]
    server.connect()
    exchange = answered(server.wait_for_reply(server.send(server.new_request(method)), server.settings.startup_timeout))
    expect(exchange.result is not None, expected="a result", actual=exchange)


@check("icons.sources", IMPLIED, since="2025-11-25", spec="basic#icons", phase=PASSIVE)
def serves_icons_safely(server: ServerUnderTest) -> None:
    """An icon's `src` is a web or `data:` URI, since clients must refuse any other."""
    icons = [
        (icon, exchange) for found, exchange in members(server, "icons") if isinstance(found, list) for icon in found
    ]
    sources = [(member(icon, "src", str) or "", exchange) for icon, exchange in some(icons, "the server has no icons")]
    wrong = [
        (f"an icon is at {brief(src)}", exchange)
        for src, exchange in sources
        if not re.match(r"(?i)https?://|data:", src)
    ]
    expect_none(wrong, expected="https: or data:")
