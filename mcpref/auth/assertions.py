"""The JWT bearer grant (RFC 7523 section 2.1): a token in return for a JWT from someone whom the issuer trusts.

    workload identity                  the JWT is the one that a platform gives to a running program
    enterprise-managed authorization   the user's ID token is first exchanged for the JWT, at the company's identity
                                       provider (RFC 8693), which thereby decides who may use which server

The caller's assertion is fetched anew for each token, since platforms rotate it. It is never stored.
"""

from __future__ import annotations

import re
from dataclasses import replace
from pathlib import Path

from ..errors import AuthRequired
from .callbacks import call_user_code
from .fetch import Fetcher
from .login import Login, is_token
from .settings import Settings
from .token_endpoint import TokenEndpoint

JWT_BEARER = "urn:ietf:params:oauth:grant-type:jwt-bearer"
TOKEN_EXCHANGE = "urn:ietf:params:oauth:grant-type:token-exchange"
ID_TOKEN = "urn:ietf:params:oauth:token-type:id_token"
ID_JAG = "urn:ietf:params:oauth:token-type:id-jag"  # This stands for Identity Assertion JWT Authorization Grant.
FILE_LIMIT = 2**20


def jwt_bearer(fetch: Fetcher, endpoint: TokenEndpoint, login: Login) -> Login:
    settings, scope = endpoint.settings, login.scope
    assertion = _read_jwt(Path(settings.assertion_file)) if settings.assertion_file else settings.assertion
    if callable(assertion):
        assertion = call_user_code(assertion, login.issuer, "assertion", fetch.secrets).strip()
    if not assertion:
        raise AuthRequired("assertion gave an empty string")
    fetch.add_secrets(assertion)
    if settings.idp_token_endpoint:
        assertion, scope = _exchange(fetch, settings, login, assertion)
    login = endpoint.request_token(fetch, login, {"grant_type": JWT_BEARER, "assertion": assertion, "scope": scope})
    # A refresh token would outlast the decision of the platform or the identity provider to cut this client off.
    return replace(login, refresh_token="")


def _exchange(fetch: Fetcher, settings: Settings, login: Login, id_token: str) -> tuple[str, str]:
    """The grant that the identity provider gives for this server, and the scopes that its policy allows."""
    form = {
        "grant_type": TOKEN_EXCHANGE,
        "requested_token_type": ID_JAG,
        "subject_token": id_token,
        "subject_token_type": ID_TOKEN,
        "audience": login.issuer,
        "resource": login.resource,
        "scope": login.scope,
        "client_id": settings.idp_client_id or "",
        "client_secret": settings.idp_client_secret or "",
    }
    answer = fetch.post(str(settings.idp_token_endpoint), form=form)
    if not answer.ok:
        raise AuthRequired(f"the identity provider refused to exchange the ID token: {answer.problem}")
    # The member is named `access_token` whatever it holds. A real access token must not go to another party.
    grant, kind, scope = map(answer.body.get, ("access_token", "issued_token_type", "scope"))
    if kind != ID_JAG or not is_token(grant):
        raise AuthRequired(f"the identity provider gave no ID-JAG; its issued_token_type is {fetch.quote(kind)}")
    return str(grant), scope if isinstance(scope, str) else login.scope


def _read_jwt(path: Path) -> str:
    try:
        size = path.stat().st_size
        if not path.is_file() or size > FILE_LIMIT:  # A pipe would block.
            raise OSError(0, f"it is not a regular file of at most {FILE_LIMIT >> 20} MiB")
        text = path.read_text(encoding="utf-8-sig", errors="replace").strip()
    except OSError as error:
        raise AuthRequired(f"cannot read the assertion_file {path}: {error.strerror}") from error
    # A wrong path must not send some other secret to the authorization server.
    if not re.fullmatch(r"[\w-]+(\.[\w-]*){2,4}", text, re.ASCII):
        raise AuthRequired(f"the assertion_file {path} does not hold a JWT, as UTF-8 text")
    return text
