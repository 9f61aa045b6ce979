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
from .fetch import Fetcher
from .settings import Settings
from .store import Login, is_token
from .trace import record_browser_step

JWT_ASSERTION = "urn:ietf:params:oauth:client-assertion-type:jwt-bearer"


class Refused(AuthRequired):
    """The authorization server said no. `error` is its OAuth error code."""

    error = ""


def require_pkce(provider: Provider) -> None:
    """A client must refuse to go on without it (basic/authorization, "Authorization Code Protection")."""
    if "S256" not in provider.supported("code_challenge_methods"):
        raise AuthRequired(f"{provider.issuer} does not declare PKCE with S256, without which a login is not safe")


def get_consent(
    fetch: Fetcher, provider: Provider, login: Login, redirect_uri: str, visit: Callable[[str], str]
) -> dict[str, str]:
    """Have the user approve, and return the form that exchanges the approval for tokens."""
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
        # Without this prompt, an OpenID provider ignores the scope offline_access.
        "prompt": "consent" if "offline_access" in login.scope.split() else "",
    }
    endpoint = provider.endpoint(fetch, "authorization_endpoint")
    separator = "&" if "?" in endpoint else "?"
    url = endpoint + separator + _form_encoded(query)
    record_browser_step(fetch.tracer, "send", "the user's browser is sent to", url)
    redirect = _call_user_code(fetch, visit, url, "asking for consent")
    record_browser_step(fetch.tracer, "receive", "the browser comes back to", redirect.strip())
    code = _code_in_redirect(fetch, provider, login, redirect, state)
    return {"grant_type": "authorization_code", "code": code, "code_verifier": verifier, "redirect_uri": redirect_uri}


def _code_in_redirect(fetch: Fetcher, provider: Provider, login: Login, redirect: str, state: str) -> str:
    without_fragment = redirect.strip().partition("#")[0]
    answer = parse_qs(without_fragment.partition("?")[2], keep_blank_values=True)
    if answer.get("state") != [state]:
        raise AuthRequired("the redirect does not carry this login's `state`; it must be the whole, latest address")
    # `iss` keeps one authorization server from passing off another's code as its own (RFC 9207).
    iss_promised = provider.metadata.get("authorization_response_iss_parameter_supported") is True
    if (iss_promised or "iss" in answer) and answer.get("iss") != [provider.issuer]:
        given = fetch.quote(" ".join(answer["iss"])) if "iss" in answer else "missing"
        raise AuthRequired(f"the redirect's `iss` is {given}, but this login was begun at {provider.issuer}")
    if "error" in answer:
        error = answer["error"][0]
        problem = fetch.quote(" ".join([error, *answer.get("error_description", [])]))
        fetch.tracer.note(f"the login is refused with {problem}")
        raise _refused(fetch, login, "the login", error, problem)
    if len(answer.get("code", [])) != 1:
        raise AuthRequired("the redirect does not carry one `code`")
    return answer["code"][0]


def refresh(fetch: Fetcher, login: Login, settings: Settings) -> Login:
    return request_token(fetch, login, settings, {"grant_type": "refresh_token", "refresh_token": login.refresh_token})


def client_credentials(fetch: Fetcher, login: Login, settings: Settings) -> Login:
    return request_token(fetch, login, settings, {"grant_type": "client_credentials", "scope": login.scope})


def request_token(fetch: Fetcher, login: Login, settings: Settings, grant: dict[str, str]) -> Login:
    """One request to the token endpoint."""
    credentials, headers = _client_authentication(fetch, login, settings)
    form = {**grant, "resource": login.resource if settings.send_resource else "", **credentials}
    # The secrets of the settings and of the stored login are known already. These are made for this request.
    fetch.add_secrets(*headers.values(), *map(form.get, ("code", "code_verifier", "client_assertion")))

    began = time.time()
    answer = fetch.post(login.token_endpoint, form=_form_encoded(form), headers=headers)
    if not answer.ok:
        error = str(answer.body.get("error", ""))
        raise _refused(fetch, login, f"the {grant['grant_type']} grant", error, answer.problem)
    access_token, token_type = answer.body.get("access_token"), answer.body.get("token_type", "Bearer")
    if not is_token(access_token):
        raise AuthRequired(f"the token endpoint of {login.issuer} gave no access token that a header can carry")
    if str(token_type).lower() != "bearer":
        raise AuthRequired(f"{login.issuer} gave a token of type {fetch.quote(token_type)}; only Bearer is supported")
    # If no new refresh token is issued, the old one stays valid (RFC 6749 section 6).
    new_refresh_token, lifetime = answer.body.get("refresh_token"), _lifetime(answer.body.get("expires_in"))
    return replace(
        login,
        access_token=str(access_token),
        refresh_token=str(new_refresh_token) if is_token(new_refresh_token) else login.refresh_token,
        expires_at=began + lifetime if lifetime else None,
    )


def _client_authentication(fetch: Fetcher, login: Login, settings: Settings) -> tuple[dict[str, str], dict[str, str]]:
    """The form fields and the headers by which the client proves who it is."""
    is_configured_client = login.client_id == settings.client_id
    secret = (settings.client_secret if is_configured_client else login.client_secret) or ""
    fields = {"client_id": login.client_id}
    if is_configured_client and (assertion := settings.client_assertion):
        if callable(assertion):
            assertion = _call_user_code(fetch, assertion, login.issuer, "client_assertion")
        return {**fields, "client_assertion_type": JWT_ASSERTION, "client_assertion": assertion}, {}
    if login.auth_method == "client_secret_post":
        return {**fields, "client_secret": secret}, {}
    if login.auth_method == "client_secret_basic":
        pair = f"{quote(login.client_id, safe='')}:{quote(secret, safe='')}"  # RFC 6749 section 2.3.1
        return {}, {"Authorization": "Basic " + base64.b64encode(pair.encode()).decode()}
    return fields, {}


def _lifetime(expires_in: object) -> int:
    """Whole seconds, or 0 if unknown. Some providers send the number as text, or with a fraction."""
    digits = str(expires_in).partition(".")[0]
    return int(digits) if digits.isdecimal() and len(digits) < 12 else 0


def _call_user_code(fetch: Fetcher, callback: Callable[[str], str], argument: str, what: str) -> str:
    """Its failure must not pass for a broken connection, which would be tried again."""
    try:
        answer = callback(argument)
    except Error:
        raise
    except Exception as error:
        raise AuthRequired(f"{what} failed: {type(error).__name__} {fetch.quote(str(error))}") from error
    if not isinstance(answer, str):
        raise AuthRequired(f"{what} gave {type(answer).__name__}, not a string")
    return answer


def _refused(fetch: Fetcher, login: Login, what: str, error: str, problem: str) -> Refused:
    """The error for a provider's refusal, with advice where a setting may help."""
    message = f"{login.issuer} refused {what}: {problem}"
    # RFC 8707 has the code invalid_target, but some providers only name the parameter in their description.
    mentions_resource = "resource" in problem.lower().replace("resource owner", "")
    if login.resource and (error == "invalid_target" or mentions_resource):
        message += "; if it does not take `resource`, set `send_resource: false` in this server's oauth settings"
    elif error == "invalid_scope":
        message += f"; it was asked for {fetch.quote(login.scope)}; to ask for less, log out, or set `scope`"
    refusal = Refused(message)
    refusal.error = error
    return refusal


def _form_encoded(parameters: dict[str, str]) -> str:
    """Empty parameters are left out."""
    return urlencode({name: value for name, value in parameters.items() if value}, quote_via=quote, errors="replace")
