"""A login, step by step, in the trace. Its records have `"oauth": true`.

The documents of discovery are public. Everything else is shown by a list of what is known to be public, and the rest
is masked. So a secret is hidden even in the response that brings it, and under whatever name a provider gives it.
"""

from __future__ import annotations

import json
from collections.abc import Mapping
from typing import Any
from urllib.parse import parse_qsl

from ..masking import MASK, mask_url
from ..system.http_trace import HttpTrace, content_type_of
from ..trace import Tracer

FORM = "application/x-www-form-urlencoded"

_PUBLIC = """
    response_type client_id redirect_uri code_challenge code_challenge_method resource scope prompt iss
    grant_type client_assertion_type token_type expires_in error error_description error_uri
    client_name application_type redirect_uris grant_types response_types token_endpoint_auth_method
    client_id_issued_at client_secret_expires_at
    dpop_jkt token_type_hint audience subject_token_type requested_token_type issued_token_type
""".split()


def record_browser_step(tracer: Tracer, direction: str, what: str, url: str) -> None:
    """Note an address that the user's browser carries, with its parameters as `data`."""
    if tracer.on:
        address, _, query = url.partition("#")[0].partition("?")
        # A redirect has not been checked yet, and a forged one's error must not be shown.
        shown = _public(dict(parse_qsl(query)))
        data = {name: MASK if name.startswith("error") else value for name, value in shown.items()}
        parameters = ", ".join(f"{name}={value}" for name, value in data.items()) or "no parameters"
        # What a user pastes in place of the address may be anything, such as the bare code.
        where = mask_url(address) if query and address.startswith(("http://", "https://", "/")) else "an address"
        tracer.record("note", direction=direction, text=f"{what} {where} with {parameters}", data=data)


class OAuthTrace(HttpTrace):
    """The trace of one request for a document, a registration, a token or its revocation."""

    def _record_request(self) -> None:
        super()._record_request()
        if self._request.body:
            sent = _parsed(self._request.body, self._request.headers)
            self.tracer.record("body", direction="send", data=_public(sent))

    def _record_body(self, body: bytes, *, is_whole: bool) -> None:
        value = _parsed(body, self._headers) if is_whole else None
        if self._request.method == "GET":
            data = self.tracer.secrets.start_of(body) if value is None else value
        elif isinstance(value, dict):
            # A public member, such as an error's description, may repeat one of the others.
            for name, item in value.items():
                if isinstance(item, str) and name.endswith(("token", "secret")):
                    self.tracer.secrets.add(item)
            data = _public(value)
        else:
            data = MASK  # There is no telling which part of it is a token.
        self.tracer.record("body", direction="receive", data=data)


def _parsed(body: bytes, headers: Mapping[str, str]) -> Any:
    """A form or a JSON text as a JSON value, and anything else as None."""
    try:
        return json.loads(body)
    except (ValueError, RecursionError):
        is_form = content_type_of(headers) == FORM and b"=" in body
        return dict(parse_qsl(body.decode("utf-8", "replace"))) if is_form else None


def _public(members: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value if name in _PUBLIC or value in (None, "") else MASK for name, value in members.items()}
