"""basic: JSON-RPC messages."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any

from ...wire import jsonrpc
from ...wire.jsonrpc import METHOD_NOT_FOUND
from .. import shape_matching, shapes
from ..exchange import BATCH, NOT_JSON_RPC, NOT_UTF_8, Exchange
from ..outcomes import Offence, Skipped, Violation, exchange_of, expect, expect_none, some
from ..rules import BREAKS, IMPLIED, LEGACY, MINOR, MODERN, MUST, PASSIVE, PROBE, check
from ..sample import NO_SUCH
from ..server_under_test import Like, ServerUnderTest
from ..values import brief, dig
from .common import expect_error, fix_by_example, results, unknown_method

REVISION_WITH_BATCHES = "2025-03-26"


@check("jsonrpc.envelope", MUST, BREAKS, spec="basic#messages", phase=PASSIVE)
def speaks_json_rpc(server: ServerUnderTest) -> None:
    """Every message is a JSON-RPC 2.0 request, notification, result or error, and only one of these. A notification
    has no id, and an error has an integer code and a message.

    Fix: Put `"jsonrpc": "2.0"` in every message. Give a response the request's `id`, and either a `result` object or an
    `error`.
    """

    matchers = {kind: shape_matching.matcher(shape, server.revision) for kind, shape in shapes.ENVELOPES.items()}

    def offences() -> Iterator[Offence]:
        for each in server.received():
            message = each.message
            kinds = [kind for kind in matchers if kind in message]
            if len(kinds) != 1:
                yield f"a message has {' and '.join(kinds) or 'no method, result or error'}", each
            elif "method" in message and "id" in message and str(each.method).startswith("notifications/"):
                yield f"{brief(each.method)} has an id", each
            else:
                for text in matchers[kinds[0]](message):
                    yield f"message{text}", each
        for exchange in server.exchanges():
            for flaw, data in exchange.flaws:
                if flaw == BATCH and server.revision != REVISION_WITH_BATCHES:
                    yield "it sent a batch", exchange
                elif flaw == NOT_JSON_RPC and server.transport != "stdio":  # `stdio.stdout` reports it there.
                    yield f"it sent {brief(data)}", exchange

    found = list(offences())
    exchanges = (exchange_of(place) for _, place in found)
    not_objects = [each.method for each in exchanges if each.result is None and dig(each.reply, "result") is not None]
    expect_none(found, expected="JSON-RPC 2.0", fix=fix_by_example(not_objects[0]) if not_objects else "")


@check("jsonrpc.utf-8", MUST, BREAKS, since="2025-03-26", spec="basic/transports", phase=PASSIVE)
def speaks_utf_8(server: ServerUnderTest) -> None:
    """Messages are encoded in UTF-8.

    Fix: Encode your output as UTF-8 whatever the system's locale is, or escape all that is not ASCII.
    """
    wrong = [each for each in server.exchanges() if any(flaw == NOT_UTF_8 for flaw, _ in each.flaws)]
    expect_none(((f"the answer to {each.subject} is not", each) for each in wrong), expected="UTF-8")


def with_odd_ids(server: ServerUnderTest) -> Iterator[Exchange]:
    server.barrier()
    for request_id in ("mcpref-\u00e9", "424242", 0, 2**53 - 1):
        yield server.send_maybe_ignored({**server.new_request(server.noop_method), "id": request_id})


@check("jsonrpc.same-id", MUST, BREAKS, spec="basic#responses", recorded=True)
def echoes_any_id(server: ServerUnderTest) -> None:
    """A response has the id of its request, be that a string, a string of digits, zero or a large integer.

    Fix: Copy the request's `id` into the response as it is, without changing its type. An id of 0 is an id too.
    """
    for exchange in with_odd_ids(server) if server.is_live else some(server.with_results(), "no request got a result"):
        request_id = exchange.id
        responses = [each.message for each in exchange.received if jsonrpc.is_response(each.message)]
        got = [each.get("id") for each in ([exchange.reply] if exchange.reply else responses)]
        if not got:
            raise Violation(exchange.summary, exchange, expected=f"a response with the id {brief(request_id)}")
        if request_id not in got[:1]:
            raise Violation(f"the id {brief(got[0])}", exchange, expected=f"the id {brief(request_id)}")


@check("jsonrpc.one-response", MUST, BREAKS, spec="basic#responses", phase=PASSIVE)
def responds_once(server: ServerUnderTest) -> None:
    """Each response answers a request that was made, and that has not been answered.

    Fix: Send exactly one response to each request, and copy the request's `id` into it as it is.
    """

    server.needs_all_traffic()

    def offences() -> Iterator[Offence]:
        seen = set()
        for each in server.received():
            named, exchange = each.message.get("id"), each.exchange
            if each.message is exchange.reply and len(exchange.received) == 1 and named == exchange.id:
                continue
            if (
                not jsonrpc.is_response(each.message)
                or exchange.sent is None
                or (named is None and exchange.id is None)
            ):
                continue  # A response to a GET or to a notification has a check of its own.
            if named != exchange.id and named not in exchange.ids:
                yield f"a response to {exchange.subject} has the id {brief(named)}", each
            elif (exchange, str(named)) in seen:
                yield f"{exchange.subject} was answered twice", each
            seen.add((exchange, str(named)))

    expect_none(offences(), expected="one response, with the request's id")


@check("jsonrpc.request-ids", MUST, BREAKS, until=LEGACY, spec="basic#requests", phase=PASSIVE)
def never_reuses_an_id(server: ServerUnderTest) -> None:
    """The server's own requests never reuse an id within a session.

    Fix: Take the ids of your own requests from a counter.
    """
    server.needs_one_session()
    requests = some(
        (each for each in server.received() if jsonrpc.is_request(each.message)), "the server made no request"
    )
    keys = [(each.exchange.connection_id, repr(each.message["id"])) for each in requests]
    first = {key: index for index, key in reversed(list(enumerate(keys)))}
    again = [each for index, each in enumerate(requests) if first[keys[index]] < index]
    expect_none(((f"it used {brief(each.message['id'])} again", each) for each in again), expected="a new id")


@check("jsonrpc.notifications", MUST, BREAKS, spec="basic#notifications", phase=PROBE, recorded=True)
def does_not_answer_notifications(server: ServerUnderTest) -> None:
    """A notification gets no response, even one that the server does not know.

    Fix: A message without an `id` is a notification. Send nothing back, and ignore it if you do not know it.
    """

    def notify() -> Exchange:
        server.barrier()
        exchange = server.notify(f"notifications/{NO_SUCH}-thing")
        server.barrier()
        return exchange

    server.needs_all_traffic()
    connection = server.connection_of(notify()) if server.is_live else server.connection
    notifications = (each for each in connection.exchanges if each.method and each.id is None and each.is_well_formed)
    exchanges = [each for each in some(notifications, "no notification was sent") if each.reply and each.status < 400]
    expect_none(((f"{each.method} got {each.summary}", each) for each in exchanges), expected="no response")


@check("jsonrpc.unknown-method", MUST, BREAKS, spec="basic#messages", phase=PROBE)
def refuses_an_unknown_method(server: ServerUnderTest) -> None:
    """A request for a method that the server does not have gets an error.

    Fix: Answer every method that you do not have with error -32601. Clients try newer methods, and wait for the answer.
    """
    exchange = server.once(unknown_method)
    expect(exchange.error or exchange.status >= 400, expected="an error", actual=exchange)


@check("jsonrpc.unknown-method-code", IMPLIED, MINOR, spec="basic#messages", phase=PROBE)
def says_method_not_found(server: ServerUnderTest) -> None:
    """That error has JSON-RPC's code for it, -32601.

    Fix: Use the code -32601 for a method that you do not have.
    """
    exchange = server.once(unknown_method)
    if exchange.error is None:
        raise Skipped("an unknown method got no JSON-RPC error", exchange)
    expect_error(server, exchange, METHOD_NOT_FOUND)


def refuses_garbage(server: ServerUnderTest, garbage: Callable[[], Any], code: int, like: Like) -> None:
    expected = f"error {code}" if server.transport == "stdio" else f"error {code} or HTTP 400"
    for exchange in server.provoke(lambda: server.send_maybe_ignored(garbage()), "", like=like):
        expect(exchange.code == code or 400 <= exchange.status < 500, expected=expected, actual=exchange)
    if not server.is_live:
        return
    after = server.try_request(server.new_request(server.noop_method))
    expect(
        server.shows_service(after),
        expected="that it goes on serving",
        actual=exchange,  # pyright: ignore[reportPossiblyUnboundVariable]
        saying=f"afterwards, {after.summary}",
    )


def is_cut_off_json(exchange: Exchange) -> bool:
    """Other text may be JSON after all, such as a value that is no object, or one that a lenient parser reads."""
    text = exchange.sent.strip() if isinstance(exchange.sent, bytes) else b""
    return text.startswith(b"{") and b"}" not in text


@check("jsonrpc.parse-error", IMPLIED, MINOR, spec="basic#messages", phase=PROBE, recorded=True)
def refuses_what_is_not_json(server: ServerUnderTest) -> None:
    """Text that is not JSON gets error -32700 or an HTTP refusal, and the server goes on.

    Fix: Catch the parser's exception, answer with error -32700, and go on reading.
    """
    server.needs_all_traffic()
    refuses_garbage(server, lambda: b'{"jsonrpc": "2.0", "method": ', -32700, like=is_cut_off_json)


@check("jsonrpc.invalid-request", IMPLIED, MINOR, spec="basic#messages", phase=PROBE, recorded=True)
def refuses_what_is_not_a_request(server: ServerUnderTest) -> None:
    """JSON that is not a valid request gets error -32600 or an HTTP refusal, and the server goes on.

    Fix: Check that `method` is a string. If it is not, answer with error -32600 and go on reading.
    """

    def request() -> Any:
        return {**server.new_request(server.noop_method), "method": 42}

    server.needs_all_traffic()
    refuses_garbage(server, request, -32600, like=lambda each: each.malformed and isinstance(each.sent, dict))


@check(
    "jsonrpc.batch",
    MUST,
    MINOR,
    since=REVISION_WITH_BATCHES,
    until=REVISION_WITH_BATCHES,
    spec="basic#batching",
    phase=PROBE,
)
def receives_batches(server: ServerUnderTest) -> None:
    """Each request in a batch is answered.

    Fix: Answer each request of an array, or stop offering 2025-03-26, the only revision that has batches.
    """
    server.barrier()
    exchange = server.send_maybe_ignored([server.new_request("ping"), server.new_request("ping")], replies=2)
    done = [each.message.get("id") for each in exchange.received if "result" in each.message]
    saying = "only one was answered" if done else ""
    expect(
        all(each in done for each in exchange.ids), expected="a result for both pings", actual=exchange, saying=saying
    )


@check("jsonrpc.result-type", MUST, BREAKS, since=MODERN, spec="basic#resulttype", phase=PASSIVE)
def types_its_results(server: ServerUnderTest) -> None:
    """Every result has a `resultType`: `complete`, `input_required`, or one that a declared extension adds.

    Fix: Add `"resultType": "complete"` to every ordinary result.
    """
    handshake = server.first_handshake
    extended = handshake is None or bool(dig(handshake.result, "capabilities", "extensions"))
    expect_none(
        (
            (f"{each.method} has " + ("none" if kind is None else f"the resultType {brief(kind)}"), each)
            for each in results(server)
            for kind in [dig(each.result, "resultType")]
            if kind not in ("complete", "input_required") and not (extended and isinstance(kind, str))
        ),
        expected='the resultType "complete" or "input_required"',
    )
