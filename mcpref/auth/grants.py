"""The three ways to a token: a user's consent (authorization code with PKCE), a refresh token, client credentials.

- A redirect is checked for `state`, then for `iss`, before anything else in it is used or shown.
- Each grant takes a login and returns it with tokens. Nothing here touches the store.
"""

from __future__ import annotations

import base64
import hashlib
import secrets
import time
from collections.abc import Callable
from dataclasses import replace
from urllib.parse import parse_qs, quote, urlencode

from ..errors import AuthRequired, Error
from .discovery import Provider
from .fetch import Fetcher, shown
from .settings import Settings
from .store import Login, is_token

JWT_ASSERTION = "urn:ietf:params:oauth:client-assertion-type:jwt-bearer"


class Refused(AuthRequired):
    """The authorization server said no. `error` is its OAuth error code."""

    error = ""


def require_pkce(provider: Provider) -> None:
    if "S256" not in provider.supported("code_challenge_methods"):
        raise AuthRequired(f"{provider.issuer} does not declare PKCE with S256, without which a login is not safe")


def consent(provider: Provider, login: Login, redirect_uri: str, visit: Callable[[str], str]) -> dict[str, str]:
    """Have the user approve, and return the form that redeems the approval."""
    state, verifier = secrets.token_urlsafe(32), secrets.token_urlsafe(64)
    query = {
        "response_type": "code",
        "client_id": login.client_id,
        "redirect_uri": redirect_uri,
        "state": state,
        "code_challenge": base64.urlsafe_b64encode(hashlib.sha256(verifier.encode()).digest()).decode().rstrip("="),
        "code_challenge_method": "S256",
        "resource": login.resource,
        "scope": login.scope,
        "prompt": "consent" if "offline_access" in login.scope.split() else "",  # OpenID ignores that scope otherwise
    }
    endpoint = provider.endpoint("authorization_endpoint")
    landed = _ask(visit, endpoint + ("&" if "?" in endpoint else "?") + _encoded(query), "asking for consent")

    answer = parse_qs(landed.strip().partition("#")[0].partition("?")[2], keep_blank_values=True)
    if answer.get("state") != [state]:
        raise AuthRequired("the redirect does not carry this login's `state`; it must be the whole, latest address")
    promised = provider.metadata.get("authorization_response_iss_parameter_supported") is True
    if (promised or "iss" in answer) and answer.get("iss") != [provider.issuer]:
        given = shown(" ".join(answer["iss"])) if "iss" in answer else "missing"
        raise AuthRequired(f"the redirect's `iss` is {given}, but this login was begun at {provider.issuer}")
    if "error" in answer:
        error = answer["error"][0]
        raise _refused(login, "the login", error, shown(" ".join([error, *answer.get("error_description", [])])))
    if len(answer.get("code", [])) != 1:
        raise AuthRequired("the redirect does not carry one `code`")
    code = answer["code"][0]
    return {"grant_type": "authorization_code", "code": code, "code_verifier": verifier, "redirect_uri": redirect_uri}


def refresh(fetch: Fetcher, login: Login, settings: Settings) -> Login:
    return redeem(fetch, login, settings, {"grant_type": "refresh_token", "refresh_token": login.refresh_token})


def client_credentials(fetch: Fetcher, login: Login, settings: Settings) -> Login:
    return redeem(fetch, login, settings, {"grant_type": "client_credentials", "scope": login.scope})


def redeem(fetch: Fetcher, login: Login, settings: Settings, grant: dict[str, str]) -> Login:
    """One request to the token endpoint."""
    form = {**grant, "resource": login.resource if settings.send_resource else "", "client_id": login.client_id}
    headers = {}
    configured = login.client_id == settings.client_id
    secret = (settings.client_secret if configured else login.client_secret) or ""
    if configured and (assertion := settings.client_assertion):
        form["client_assertion_type"] = JWT_ASSERTION
        form["client_assertion"] = (
            _ask(assertion, login.issuer, "client_assertion") if callable(assertion) else assertion
        )
    elif login.auth_method == "client_secret_post":
        form["client_secret"] = secret
    elif login.auth_method == "client_secret_basic":
        pair = f"{quote(form.pop('client_id'), safe='')}:{quote(secret, safe='')}"  # RFC 6749 section 2.3.1
        headers["Authorization"] = "Basic " + base64.b64encode(pair.encode()).decode()
    fetch.hide(
        secret, *headers.values(), *map(form.get, ("code", "code_verifier", "refresh_token", "client_assertion"))
    )

    began = time.time()
    answer = fetch.post(login.token_endpoint, form=_encoded(form), headers=headers)
    if not answer.ok:
        raise _refused(login, f"the {grant['grant_type']} grant", str(answer.body.get("error", "")), answer.problem)
    token, kind = answer.body.get("access_token"), answer.body.get("token_type", "Bearer")
    if not is_token(token):
        raise AuthRequired(f"the token endpoint of {login.issuer} gave no access token that a header can carry")
    if str(kind).lower() != "bearer":
        raise AuthRequired(f"{login.issuer} gave a token of type {shown(kind)}; only Bearer is supported")
    rotated, lifetime = answer.body.get("refresh_token"), str(answer.body.get("expires_in")).partition(".")[0]
    fetch.hide(str(token))
    return replace(
        login,
        access_token=str(token),
        refresh_token=str(rotated) if is_token(rotated) else login.refresh_token,
        expires_at=began + int(lifetime) if lifetime.isdecimal() and len(lifetime) < 12 and int(lifetime) else None,
    )


def _ask(callback: Callable[[str], str], argument: str, what: str) -> str:
    """Run the user's code. Its failure must not pass for a broken connection, which would be tried again."""
    try:
        answer = callback(argument)
    except Error:
        raise
    except Exception as error:
        raise AuthRequired(f"{what} failed: {type(error).__name__} {shown(str(error))}") from error
    if not isinstance(answer, str):
        raise AuthRequired(f"{what} gave {type(answer).__name__}, not a string")
    return answer


def _refused(login: Login, what: str, error: str, problem: str) -> Refused:
    message = f"{login.issuer} refused {what}: {problem}"
    if login.resource and (error == "invalid_target" or "resource" in problem.lower().replace("resource owner", "")):
        message += "; if it does not take `resource`, set `send_resource: false` in this server's oauth settings"
    elif error == "invalid_scope":
        message += f"; it was asked for {shown(login.scope)}; to ask for less, log out, or set `scope`"
    refusal = Refused(message)
    refusal.error = error
    return refusal


def _encoded(parameters: dict[str, str]) -> str:
    return urlencode({name: value for name, value in parameters.items() if value}, quote_via=quote, errors="replace")
