"""basic/lifecycle, and basic/versioning of 2026-07-28: the handshake's order, and keeping to one revision."""

from __future__ import annotations

from collections.abc import Iterator

from ...wire import revisions
from ...wire.jsonrpc import UNSUPPORTED_VERSION, member
from ...wire.revisions import PROTOCOL_VERSION
from .. import shape_matching
from ..client_shapes import CLIENT_MESSAGES, CLIENT_METHODS
from ..outcomes import Offence, expect_none, skip, some
from ..pages.lifecycle import is_no_revision
from ..rules import BREAKS, IMPLIED, LEGACY, MINOR, MODERN, MUST, SHOULD, client_check
from ..traffic.conversation import Conversation
from ..traffic.model import RecordedExchange
from ..values import brief, dig
from .common import handshake, requests

INITIALIZATION = "basic/lifecycle#initialization"
NEGOTIATION = "basic/lifecycle#version-negotiation"
INITIALIZED = "notifications/initialized"

# A ping is allowed at any time, and a cancellation may be that of a probe for the other era.
_ALLOWED_AT_ANY_TIME = ("", "initialize", "ping", "notifications/cancelled")


def _operations(conversation: Conversation) -> Iterator[RecordedExchange]:
    """The requests that need a finished handshake."""
    for each in conversation.sent_requests:
        if each.method not in _ALLOWED_AT_ANY_TIME and not each.method.endswith("initialized"):
            yield each


@client_check("client.initialize-first", MUST, BREAKS, until=LEGACY, spec=INITIALIZATION)
def begins_with_initialize(conversation: Conversation) -> None:
    """A client begins with `initialize`, and does not go on if that is refused.

    Fix: Send `initialize`, wait for its result, and send `notifications/initialized`, before anything else. Or speak
    2026-07-28, which has no handshake: put the version and your capabilities in the `_meta` of every request.
    """
    conversation.needs_all_traffic()
    openings = conversation.exchanges("initialize")
    if openings:
        conversation.needs_one_client()

    def offences() -> Iterator[Offence]:
        latest = None
        for each in conversation.exchanges():
            if each.method == "initialize":
                if not each.answered or each.result is not None:
                    return
                latest = each
            elif each.sent is not None and not isinstance(each.sent, dict):
                skip("what could not be read may have been meant as initialize")
            elif each.method in _ALLOWED_AT_ANY_TIME:
                continue
            elif latest is not None:
                if latest.reply_record < each.record:
                    yield f"{each.method} was sent after initialize was refused", each
            elif each.result is not None and "MCP-Protocol-Version" in each.request_headers and not openings:
                skip("the server keeps no sessions, so the handshake may have come before the recording")
            else:
                yield f"{each.method} was sent before any initialize", each

    if not openings:
        some(
            (each for each in conversation.sent if each.method not in _ALLOWED_AT_ANY_TIME), "the client did not begin"
        )
    expect_none(offences(), expected="initialize")


@client_check("client.initialized", MUST, BREAKS, until=LEGACY, spec=INITIALIZATION)
def sends_initialized(conversation: Conversation) -> None:
    """Once `initialize` has its result, the client sends `notifications/initialized`.

    Fix: After the result of `initialize`, send `{"jsonrpc": "2.0", "method": "notifications/initialized"}`. It has no
    id, and gets no response.
    """
    opening = handshake(conversation)
    conversation.needs_one_client()
    if conversation.exchanges(INITIALIZED):
        return
    conversation.needs_all_traffic()
    # Over HTTP a request may overtake the notification, so it has to have had its answer.
    later = (each for each in _operations(conversation) if each.record > opening.record)
    first = next((each for each in later if each.answered or not each.http_method), None)
    if first is None:
        skip("the client did not go on after initialize")
    if misnamed := conversation.exchanges("initialized", "notification/initialized", "notifications/initialize"):
        expect_none([(f"it sent {misnamed[0].method} in its place", misnamed[0])], expected=INITIALIZED)
    expect_none([(f"it went on to {first.method} without it", first)], expected=INITIALIZED)


@client_check("client.initialized-first", IMPLIED, BREAKS, until=LEGACY, spec=INITIALIZATION)
def finishes_the_handshake_first(conversation: Conversation) -> None:
    """`notifications/initialized` comes before the client's ordinary requests.

    Fix: Send the notification as soon as `initialize` has its result. Some servers refuse every request until then.
    """
    opening = handshake(conversation)
    conversation.needs_one_client()
    conversation.needs_all_traffic()
    ready = some(conversation.exchanges(INITIALIZED), f"the client sent no {INITIALIZED}")[0]
    between = [each for each in _operations(conversation) if opening.reply_record < each.record < ready.record]
    # Two POSTs that were under way at once may have been sent in the other order.
    early = [each for each in between if not each.http_method or 0 <= each.reply_record < ready.record]
    expect_none(((f"{each.method} came first", each) for each in early), expected=INITIALIZED)


@client_check("client.waits-for-initialize", SHOULD, MINOR, until=LEGACY, spec=INITIALIZATION)
def waits_for_the_result(conversation: Conversation) -> None:
    """Until `initialize` has its result, the client sends nothing but pings.

    Fix: Read the result of `initialize` before you send more. It has the version and the capabilities to keep to.
    """
    opening = handshake(conversation)
    conversation.needs_one_client()
    meanwhile = [each for each in conversation.sent if opening.record < each.record < opening.reply_record]
    early = [each for each in meanwhile if each.method not in _ALLOWED_AT_ANY_TIME]
    expect_none(((f"{each.method} was sent before it", each) for each in early), expected="a wait for the result")


@client_check("client.version", IMPLIED, BREAKS, spec=NEGOTIATION)
def asks_for_a_real_version(conversation: Conversation) -> None:
    """The version that a client asks for is the date of a revision. In `initialize`, that revision has a handshake.

    Fix: Send the date of the revision that you implement, such as "2025-11-25" in `initialize` or "2026-07-28" in
    `_meta`. It is not the version of your program, nor of JSON-RPC.
    """
    if conversation.modern:
        named = [(each.meta.get(PROTOCOL_VERSION), each) for each in conversation.sent_requests]
    else:
        named = [(each.params.get("protocolVersion"), each) for each in conversation.exchanges("initialize")]

    def offences() -> Iterator[Offence]:
        for version, each in some((pair for pair in named if isinstance(pair[0], str)), "the client named no version"):
            if is_no_revision(version):
                yield f"{each.method} asks for {brief(version)}", each
            elif each.method == "initialize" and version in revisions.MODERN:
                yield f"initialize asks for {version}, which has no initialize", each

    expect_none(offences(), expected="a revision of the protocol")


@client_check("client.unsupported-version", SHOULD, BREAKS, spec=NEGOTIATION)
def stops_without_a_common_version(conversation: Conversation) -> None:
    """A client does not go on after `initialize` was answered with a version that does not exist, nor in a version
    that `server/discover` was refused for.

    Fix: Compare the server's version, or the `supported` list of its error, with the versions that you implement. If
    there is none in common, disconnect and tell the user.
    """
    conversation.needs_one_client()
    if conversation.modern:
        refusals = (each for each in conversation.exchanges("server/discover") if each.code == UNSUPPORTED_VERSION)
        opening = some(refusals, "server/discover was not refused for its version")[-1]
        version = opening.meta.get(PROTOCOL_VERSION)
        if version in (member(dig(opening.error, "data"), "supported", list) or ()):
            skip("the server lists the version that it refused")
        others = (each for each in conversation.once(requests) if each.method != "server/discover")
        going_on = [each for each in others if each.meta.get(PROTOCOL_VERSION) == version]
    else:
        opening = handshake(conversation)
        version = dig(opening.result, "protocolVersion")
        if not is_no_revision(version) or version == opening.params.get("protocolVersion"):
            skip("the server chose a version that the client may have")
        going_on = [*conversation.exchanges(INITIALIZED), *_operations(conversation)]
    later = [each for each in going_on if each.record > opening.reply_record]
    expect_none(((f"it sent {each.method} in {brief(version)}", each) for each in later), expected="that it stops")


@client_check(
    "client.methods", SHOULD, BREAKS, then={"2025-06-18": MUST, MODERN: IMPLIED}, spec="basic/lifecycle#operation"
)
def keeps_to_its_revision(conversation: Conversation) -> None:
    """The client uses no method that only other revisions have.

    Fix: Keep to the revision that is spoken. 2026-07-28 has no `ping` and no `notifications/initialized`; it has
    `subscriptions/listen` for `resources/subscribe`, and a level in `_meta` for `logging/setLevel`.
    """
    if not conversation.knows_revision or conversation.is_only_a_probe:
        skip("no revision was agreed on")
    some((each for each in conversation.sent if each.method), "the client sent no method")
    revision = conversation.revision
    foreign = [method for method in CLIENT_METHODS if shape_matching.find(CLIENT_MESSAGES, method, revision) is None]
    # An extension of 2026-07-28 has taken over the methods of tasks.
    wrong = conversation.exchanges(*(each for each in foreign if not (conversation.modern and "tasks/" in each)))
    expect_none(((f"it sent {each.method}", each) for each in wrong), expected=f"the methods of {revision}")
