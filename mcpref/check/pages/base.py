"""basic: JSON-RPC messages, error codes and `_meta`."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Any

from ...wire import jsonrpc
from ...wire.jsonrpc import INVALID_PARAMS, METHOD_NOT_FOUND, MODERN_ERRORS, member
from ...wire.revisions import CLIENT_CAPABILITIES, CLIENT_INFO, SERVER_INFO
from .. import shapes
from ..probe import Probe, answered
from ..rules import DISTURB, IMPLIED, LEGACY, MODERN, MUST, SHOULD, WATCH, check, expect, expect_none, skip, some
from ..tour import LISTS, NO_SUCH
from ..turn import Turn, brief, dig
from .common import META_KEY, expect_error

BATCHES = "2025-03-26"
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


def members(server: Probe, name: str) -> Iterator[tuple[Any, Turn]]:
    """The value of each member of this name, wherever the protocol has one."""
    for each in server.heard():
        todo: list[Any] = [each.message]
        for value in todo:
            if isinstance(value, list):
                todo += value
            elif isinstance(value, dict):
                todo += [inner for key, inner in value.items() if key not in (*OPAQUE, "_meta")]
                todo += filter(None, [dig(value, "_meta", SERVER_INFO)])
                yield from [(value[name], each.turn)] if name in value else ()


def codes(server: Probe) -> list[tuple[int, Turn]]:
    found = [(dig(each.message, "error", "code"), each.turn) for each in server.heard()]
    return some((each for each in found if shapes.is_a(each[0], int)), "the server sent no error")


@check("jsonrpc.envelope", MUST, spec="basic#messages", phase=WATCH)
def speaks_json_rpc(server: Probe) -> None:
    """Every message is a JSON-RPC 2.0 request, notification, result or error, and only one of these. A notification
    has no id, and an error has an integer code and a message."""

    def offences() -> Iterator[tuple[str, Turn]]:
        for each in server.heard():
            kinds = [kind for kind in shapes.ENVELOPES if kind in each.message]
            if len(kinds) != 1:
                yield f"a message has {' and '.join(kinds) or 'no method, result or error'}", each.turn
            elif str(each.method).startswith("notifications/") and "id" in each.message:
                yield f"{brief(each.method)} has an id", each.turn
            else:
                problems = shapes.problems(each.message, shapes.ENVELOPES[kinds[0]], server.revision, "message")
                yield from ((text, each.turn) for text in problems)
        for turn in server.turns():
            for flaw, data in turn.flaws:
                if flaw == "batch" and server.revision != BATCHES:
                    yield "it sent a batch", turn
                elif flaw == "JSON-RPC" and server.transport != "stdio":  # which has a check of its own
                    yield f"it sent {brief(data)}", turn

    expect_none(offences(), expected="JSON-RPC 2.0")


@check("jsonrpc.utf-8", MUST, since="2025-03-26", spec="basic/transports", phase=WATCH)
def speaks_utf_8(server: Probe) -> None:
    """Messages are encoded in UTF-8."""
    wrong = [turn for turn in server.turns() if any(flaw == "UTF-8" for flaw, _ in turn.flaws)]
    expect_none(((f"the answer to {turn.subject} is not", turn) for turn in wrong), expected="UTF-8")


@check("jsonrpc.same-id", MUST, spec="basic#responses")
def echoes_any_id(server: Probe) -> None:
    """A response has the id of its request, be that a string, a string of digits, zero or a large integer."""
    server.fence()
    for request_id in ("mcpref-\u00e9", "424242", 0, 2**53 - 1):
        turn = server.venture({**server.message(server.harmless), "id": request_id})
        got = [each.message.get("id") for each in turn.heard if jsonrpc.is_response(each.message)]
        expect(got, expected=f"a response with the id {brief(request_id)}", actual=turn)
        expect(
            got[0] == request_id, expected=f"the id {brief(request_id)}", actual=turn, saying=f"the id {brief(got[0])}"
        )


@check("jsonrpc.one-response", MUST, spec="basic#responses", phase=WATCH)
def responds_once(server: Probe) -> None:
    """Each response answers a request that was made, and that has not been answered."""

    def offences() -> Iterator[tuple[str, Turn]]:
        seen = set()
        for each in server.heard():
            named, turn = each.message.get("id"), each.turn
            if not jsonrpc.is_response(each.message) or turn.sent is None or (named is None and turn.id is None):
                continue  # what answers a GET or a notification has a check of its own
            if named not in turn.ids:
                yield f"a response to {turn.subject} has the id {brief(named)}", turn
            elif (turn, str(named)) in seen:
                yield f"{turn.subject} was answered twice", turn
            seen.add((turn, str(named)))

    expect_none(offences(), expected="one response, with the request's id")


@check("jsonrpc.request-ids", MUST, until=LEGACY, spec="basic#requests", phase=WATCH)
def never_reuses_an_id(server: Probe) -> None:
    """The server's own requests never reuse an id within a session."""
    requests = some((each for each in server.heard() if jsonrpc.is_request(each.message)), "the server made no request")
    keys = [(each.turn.link, repr(each.message["id"])) for each in requests]
    first = {key: index for index, key in reversed(list(enumerate(keys)))}
    again = [each for index, each in enumerate(requests) if first[keys[index]] < index]
    expect_none(((f"it used {brief(each.message['id'])} again", each.turn) for each in again), expected="a new id")


@check("jsonrpc.notifications", MUST, spec="basic#notifications", phase=DISTURB)
def does_not_answer_notifications(server: Probe) -> None:
    """A notification gets no response, even one that the server does not know."""
    server.fence()
    link = server.notify(f"notifications/{NO_SUCH}-thing").link
    server.fence()
    turns = [turn for turn in link.turns if turn.method and turn.id is None and turn.reply and turn.status < 400]
    expect_none(((f"{turn.method} got {turn.summary}", turn) for turn in turns), expected="no response")


@check("jsonrpc.unknown-method", MUST, spec="basic#messages", phase=DISTURB)
def refuses_an_unknown_method(server: Probe) -> None:
    """A request for a method that the server does not have gets an error."""
    turn = server.tour.unknown_method
    expect(turn.error or turn.status >= 400, expected="an error", actual=turn)


@check("jsonrpc.unknown-method-code", IMPLIED, spec="basic#messages", phase=DISTURB)
def says_method_not_found(server: Probe) -> None:
    """That error has JSON-RPC's code for it, -32601."""
    turn = server.tour.unknown_method
    if turn.error is None:
        skip("an unknown method got no JSON-RPC error")
    expect_error(server, turn, METHOD_NOT_FOUND)


def refuses_garbage(server: Probe, garbage: Any, codes: tuple[int, ...]) -> None:
    turn = server.venture(garbage)
    expected = f"error {codes[0]}" + " or HTTP 400" * (server.transport != "stdio")
    expect(turn.code in codes or 400 <= turn.status < 500, expected=expected, actual=turn)
    after = server.attempt(server.message(server.harmless))
    expect(after.answered, expected="that it goes on serving", actual=turn, saying=f"afterwards, {after.summary}")


@check("jsonrpc.parse-error", IMPLIED, spec="basic#messages", phase=DISTURB)
def refuses_what_is_not_json(server: Probe) -> None:
    """Text that is not JSON gets error -32700 or an HTTP refusal, and the server goes on."""
    refuses_garbage(server, b'{"jsonrpc": "2.0", "method": ', (-32700,))


@check("jsonrpc.invalid-request", IMPLIED, spec="basic#messages", phase=DISTURB)
def refuses_what_is_not_a_request(server: Probe) -> None:
    """JSON that is not a valid request gets error -32600 or an HTTP refusal, and the server goes on."""
    refuses_garbage(server, {**server.message(server.harmless), "method": 42}, (-32600,))


@check("jsonrpc.batch", MUST, since=BATCHES, until=BATCHES, spec="basic#batching", phase=DISTURB)
def receives_batches(server: Probe) -> None:
    """Each request in a batch is answered."""
    server.fence()
    turn = server.venture([server.message("ping"), server.message("ping")], replies=2)
    done = [each.message.get("id") for each in turn.heard if "result" in each.message]
    saying = "only one was answered" if done else ""
    expect(all(each in done for each in turn.ids), expected="a result for both pings", actual=turn, saying=saying)


@check("jsonrpc.result-type", MUST, since=MODERN, spec="basic#resulttype", phase=WATCH)
def types_its_results(server: Probe) -> None:
    """Every result has a `resultType`: `complete`, `input_required`, or one that a declared extension adds."""
    extended = bool(dig(server.opened().result, "capabilities", "extensions"))
    expect_none(
        (
            (f"{turn.method} has " + ("none" if kind is None else f"the resultType {brief(kind)}"), turn)
            for turn in server.turns()
            if turn.result is not None
            for kind in [turn.result.get("resultType")]
            if kind not in ("complete", "input_required") and not (extended and isinstance(kind, str))
        ),
        expected='the resultType "complete" or "input_required"',
    )


@check("errors.reserved-codes", MUST, since=MODERN, spec="basic#error-codes", phase=WATCH)
def uses_no_reserved_code(server: Probe) -> None:
    """No error has a code from -32020 to -32099 that the specification does not define, nor the retired -32002."""
    wrong = [
        (c, turn) for c, turn in codes(server) if c == -32002 or (-32099 <= c <= -32020 and c not in MODERN_ERRORS)
    ]
    expect_none(((f"{turn.subject} got {code}", turn) for code, turn in wrong), expected="another code")


@check("errors.own-codes", SHOULD, since=MODERN, spec="basic#error-codes", phase=WATCH)
def keeps_its_own_codes_apart(server: Probe) -> None:
    """A server's own error codes lie outside the range from -32768 to -32000."""
    spoken_for = {-32002, -32700, *range(-32603, -32599), *range(-32099, -32019)}
    wrong = [(code, turn) for code, turn in codes(server) if -32768 <= code <= -32000 and code not in spoken_for]
    expect_none(((f"{turn.subject} got {code}", turn) for code, turn in wrong), expected="a code outside that range")


@check("meta.keys", MUST, since="2025-06-18", spec="basic#meta", phase=WATCH)
def names_meta_keys_validly(server: Probe) -> None:
    """A key in `_meta` is an optional prefix of dotted labels and a slash, then a name that begins and ends with a
    letter or digit."""
    keys = [(key, turn) for meta, turn in members(server, "_meta") if isinstance(meta, dict) for key in meta]
    wrong = [(key, turn) for key, turn in some(keys, "the server sent no _meta") if not META_KEY.fullmatch(key)]
    expect_none(((f"it used {brief(key)}", turn) for key, turn in wrong), expected="a key such as com.example/name")


@check("meta.trace-context", MUST, since=MODERN, spec="basic#meta", phase=WATCH)
def traces_in_the_w3c_format(server: Probe) -> None:
    """A `traceparent` in `_meta` has the format of W3C Trace Context."""
    found = [(meta["traceparent"], turn) for meta, turn in members(server, "_meta") if dig(meta, "traceparent")]
    valid = re.compile(r"[0-9a-f]{2}-[0-9a-f]{32}-[0-9a-f]{16}-[0-9a-f]{2}(-.*)?").fullmatch
    wrong = [(brief(text), turn) for text, turn in some(found, "no traceparent was seen") if not valid(str(text))]
    expect_none(wrong, expected="a version, a trace id, a parent id and flags, in hexadecimal")


@check("meta.required", MUST, since=MODERN, spec="basic#meta", phase=DISTURB)
def requires_capabilities(server: Probe) -> None:
    """A request without the client's capabilities in `_meta` gets error -32602, even after one that had them; over
    HTTP, with status 400."""
    expect_error(server, server.ask("server/discover", meta={CLIENT_CAPABILITIES: None}), INVALID_PARAMS, status=400)


@check("meta.client-info", MUST, since=MODERN, spec="basic#meta")
def does_without_client_info(server: Probe) -> None:
    """A request without `clientInfo`, which is optional, is served."""
    if server.opened().result is None:
        skip("server/discover gave no result")
    turn = server.ask("server/discover", meta={CLIENT_INFO: None})
    expect(turn.result is not None, expected="a result", actual=turn)


@check("meta.server-info", SHOULD, since=MODERN, spec="basic#meta", phase=WATCH)
def names_itself(server: Probe) -> None:
    """Every result names the server in `_meta`."""
    nameless = [
        turn for turn in server.turns() if turn.result is not None and not dig(turn.result, "_meta", SERVER_INFO)
    ]
    expect_none(((f"{turn.method} does not", turn) for turn in nameless), expected=f"_meta with {SERVER_INFO}")


@check("meta.stateless", MUST, since=MODERN, spec="basic#statelessness", phase=DISTURB)
def needs_no_earlier_request(server: Probe) -> None:
    """A request is served as the first on a new connection, with no `server/discover` before it."""
    method = some((each for each in LISTS if each in server.tour.lists()), "there is no list to ask for")[0]
    server.connect()
    turn = answered(server.wait(server.send(server.message(method)), server.target.startup_timeout))
    expect(turn.result is not None, expected="a result", actual=turn)


@check("icons.sources", IMPLIED, since="2025-11-25", spec="basic#icons", phase=WATCH)
def serves_icons_safely(server: Probe) -> None:
    """An icon's `src` is a web or `data:` URI, since clients must refuse any other."""
    icons = [(icon, turn) for found, turn in members(server, "icons") if isinstance(found, list) for icon in found]
    sources = [(member(icon, "src", str) or "", turn) for icon, turn in some(icons, "the server has no icons")]
    wrong = [
        (f"an icon is at {brief(src)}", turn) for src, turn in sources if not re.match(r"(?i)https?://|data:", src)
    ]
    expect_none(wrong, expected="https: or data:")
