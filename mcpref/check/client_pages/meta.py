"""basic: the `_meta` of a client's messages."""

from __future__ import annotations

from collections.abc import Iterator

from ...wire.jsonrpc import member
from ...wire.revisions import CLIENT_CAPABILITIES, CLIENT_INFO, PROTOCOL_VERSION
from ..outcomes import Offence, expect_none, some
from ..pages.common import META_KEY
from ..pages.meta import TRACEPARENT
from ..rules import BREAKS, MINOR, MODERN, MUST, SHOULD, client_check
from ..traffic.conversation import Conversation
from ..values import brief
from .common import requests

REQUIRED = (PROTOCOL_VERSION, CLIENT_CAPABILITIES)


@client_check("client.meta-required", MUST, BREAKS, since=MODERN, spec="basic#meta")
def describes_itself_in_every_request(conversation: Conversation) -> None:
    """Every request has the protocol version and the client's capabilities in its `_meta`.

    Fix: Put this in the `params` of every request: `"_meta": {"io.modelcontextprotocol/protocolVersion": "2026-07-28",
    "io.modelcontextprotocol/clientCapabilities": {}}`. The server remembers nothing from earlier requests.
    """

    def offences() -> Iterator[Offence]:
        for each in conversation.once(requests):
            if "_meta" in each.sent and not each.meta:
                yield f"{each.method} has its _meta beside params, and not in them", each
            elif missing := [key for key in REQUIRED if key not in each.meta]:
                yield f"{each.method} lacks {' and '.join(missing)}", each

    expect_none(offences(), expected="the version and the capabilities in params._meta")


@client_check("client.meta-info", SHOULD, MINOR, since=MODERN, spec="basic#meta")
def names_itself(conversation: Conversation) -> None:
    """Every request names the client in `_meta`.

    Fix: Add `"io.modelcontextprotocol/clientInfo": {"name": "...", "version": "..."}` to the `_meta` of every request.
    """
    described = (each for each in conversation.once(requests) if PROTOCOL_VERSION in each.meta)
    nameless = [each for each in some(described, "no request has its _meta") if CLIENT_INFO not in each.meta]
    expect_none(((f"{each.method} has none", each) for each in nameless), expected=f"_meta with {CLIENT_INFO}")


@client_check("client.meta-keys", MUST, MINOR, since="2025-06-18", spec="basic#meta")
def names_meta_keys_validly(conversation: Conversation) -> None:
    """A key in `_meta` is an optional prefix of dotted labels and a slash, then a name that begins and ends with a
    letter or digit.

    Fix: Rename the key, as in `com.example/name`.
    """
    metas = [(each.meta or member(each.sent.get("result"), "_meta", dict), each) for each in conversation.sent]
    keys = some({key for meta, _ in metas for key in meta or ()}, "the client sent no _meta")
    invalid = {key for key in keys if not META_KEY.fullmatch(key)}
    expect_none(
        ((f"it used {brief(key)}", each) for meta, each in metas if invalid for key in meta or () if key in invalid),
        expected="a key such as com.example/name",
    )


@client_check("client.trace-context", MUST, MINOR, since=MODERN, spec="basic#meta")
def traces_in_the_w3c_format(conversation: Conversation) -> None:
    """A `traceparent` in `_meta` has the format of W3C Trace Context.

    Fix: Let a tracing library write `traceparent`, or put your value under a key of your own.
    """
    traced = some((each for each in conversation.sent if "traceparent" in each.meta), "no traceparent was seen")
    wrong = [each for each in traced if not TRACEPARENT.fullmatch(str(each.meta["traceparent"]))]
    expect_none(
        ((brief(each.meta["traceparent"]), each) for each in wrong),
        expected="a version, a trace id, a parent id and flags, in hexadecimal",
    )


@client_check("client.extension-names", MUST, MINOR, since=MODERN, spec="basic/versioning#extension-negotiation")
def names_extensions_validly(conversation: Conversation) -> None:
    """An extension in the client's capabilities is named like a key of `_meta`, and has a prefix.

    Fix: Use the extension's whole identifier, such as `io.modelcontextprotocol/tasks`.
    """
    declared = (
        (name, each)
        for each in conversation.sent_requests
        for name in member(each.meta.get(CLIENT_CAPABILITIES), "extensions", dict) or ()
    )
    wrong = [
        (f"it declares {brief(name)}", each)
        for name, each in some(declared, "the client declares no extension")
        if "/" not in name or not META_KEY.fullmatch(name)
    ]
    expect_none(wrong, expected="a name such as com.example/name")
