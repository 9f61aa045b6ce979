"""Finding the credentials in another program's traffic, so that they are masked wherever they turn up again.

A client is told its secrets, but a tap has to pick them up in passing. It is choosier than the client about values that
only look like tokens: traffic is full of ids, and masking those would destroy the evidence.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from typing import Any
from urllib.parse import parse_qsl

from ..masking import Secrets
from ..masking.recognize import in_meta, in_setting, is_credential_name, is_secret
from ..wire.jsonrpc import member

# The credentials of OAuth whose names do not give them away (RFC 6749, 7523, 7636 and 8628).
_OAUTH_FIELDS = ("code", "code_verifier", "device_code", "assertion", "client_assertion", "subject_token")
_MIXED = r"(?=.*\d)(?=.*[A-Za-z])\S{8,}"


def in_headers(headers: Iterable[tuple[str, str]]) -> Iterator[str]:
    for name, value in headers:
        name = name.lower()
        if name == "location":
            yield from in_url(value)
        elif name == "set-cookie":
            yield from in_setting(name, value.partition(";")[0])  # The rest is public, such as the domain.
        elif name.startswith("mcp-param-"):  # It repeats an argument, and a tool's `key` is no credential.
            yield from [value] if is_credential_name(name.removeprefix("mcp-param-")) else []
        elif name == "dpop" or is_secret(name, "") or value.lower().startswith("bearer "):
            yield from in_setting(name, value)


def in_url(url: str) -> Iterator[str]:
    yield from in_setting("", url)
    yield from in_oauth(dict(_query(url)))


def in_endpoint(url: str) -> Iterator[str]:
    """The URL in an `endpoint` event is all that guards an HTTP+SSE session, whatever its parameters are called."""
    yield from in_url(url)
    yield from (value for _, value in _query(url) if re.fullmatch(_MIXED, value))


def in_oauth(fields: Any, *, is_request: bool = True) -> Iterator[str]:
    """The credentials in a form, a query or a JSON document of a login. In a response, a `code` names an error."""
    for name, value in fields.items() if isinstance(fields, dict) else ():
        if isinstance(value, str) and (is_credential_name(name) or (is_request and name in _OAUTH_FIELDS)):
            yield value


def learn_from_message(secrets: Secrets, message: dict[str, Any]) -> None:
    for secret in in_meta(member(message.get("params"), "_meta", dict)):
        secrets.add(secret)


def _query(url: str) -> list[tuple[str, str]]:
    return parse_qsl(url.partition("?")[2].replace("#", "&"))
