"""Telling the authorization server that a login's tokens are no longer wanted (RFC 7009).

The endpoint is looked up at the issuer that gave the tokens. The MCP server has no say, and need not be running.
"""

from __future__ import annotations

from contextlib import suppress

from ..errors import AuthRequired, Error
from .discovery import provider_of
from .fetch import Fetcher
from .login import Login
from .settings import Settings
from .token_endpoint import client_authentication


def revoke(fetch: Fetcher, url: str, login: Login, settings: Settings) -> tuple[bool, str]:
    """Whether the token that lasts longest was revoked, and a sentence that says so, or why not."""
    kind = "refresh_token" if login.refresh_token else "access_token"
    name = kind.replace("_", " ")
    try:
        provider = provider_of(fetch, url, login.issuer, settings)
        if not provider.metadata.get("revocation_endpoint"):
            raise AuthRequired(f"{login.issuer} offers no revocation")
        endpoint = provider.endpoint(fetch, "revocation_endpoint")
        _revoke_one(fetch, endpoint, login, settings, kind)
    except Error as error:
        return False, f"The {name} was forgotten here, but not revoked: {fetch.secrets.mask(error.cause)}"
    if login.refresh_token and login.usable:
        # A provider only SHOULD end the access token along with the refresh token, and not all of them can.
        with suppress(Error):
            _revoke_one(fetch, endpoint, login, settings, "access_token")
    return True, f"The {name} was revoked at {login.issuer}, and forgotten here."


def _revoke_one(fetch: Fetcher, endpoint: str, login: Login, settings: Settings, kind: str) -> None:
    credentials, headers = client_authentication(fetch, login, settings)
    form = {"token": getattr(login, kind), "token_type_hint": kind, **credentials}
    answer = fetch.post(endpoint, form=form, headers=headers)
    if not answer.ok:
        raise AuthRequired(f"{login.issuer} answered {answer.problem}")
