"""A user's consent: the first half of the authorization code grant, with PKCE.

A redirect is checked for `state`, then for `iss`, before anything else in it is used or shown.
"""

from __future__ import annotations

import secrets
from collections.abc import Callable
from typing import NamedTuple
from urllib.parse import parse_qs

from ..errors import AuthRequired
from .callbacks import call_user_code
from .discovery import Provider
from .dpop import Proofs, sha256_base64url
from .fetch import Fetcher, form_encoded
from .login import Login
from .settings import Settings
from .token_endpoint import refused
from .trace import record_browser_step


class UserAgent(NamedTuple):
    """The way to a user's consent: `visit` takes a URL, and returns the address to which it was redirected."""

    redirect_uri: str
    visit: Callable[[str], str]


def require_pkce(provider: Provider, settings: Settings) -> None:
    """A client must refuse to go on without it (basic/authorization, "Authorization Code Protection")."""
    declared = provider.supported("code_challenge_methods")
    if "S256" in declared or (settings.assume_pkce and not declared):
        return
    problem = f"{provider.issuer} does not declare PKCE with S256, without which a login is not safe"
    if not declared:
        problem += "; if its documentation says that it does PKCE, set `assume_pkce: true` in the oauth settings"
    raise AuthRequired(problem)


def get_consent(
    fetch: Fetcher, provider: Provider, login: Login, agent: UserAgent, proofs: Proofs | None
) -> dict[str, str]:
    """Have the user approve, and return the form that exchanges the approval for tokens."""
    redirect_uri = agent.redirect_uri
    state, verifier = secrets.token_urlsafe(32), secrets.token_urlsafe(64)
    query = {
        "response_type": "code",
        "client_id": login.client_id,
        "redirect_uri": redirect_uri,
        "state": state,
        "code_challenge": sha256_base64url(verifier),
        "code_challenge_method": "S256",
        "resource": login.resource,
        "scope": login.scope,
        # Without this prompt, an OpenID provider ignores the scope offline_access.
        "prompt": "consent" if "offline_access" in login.scope.split() else "",
        "dpop_jkt": proofs.thumbprint if proofs else "",  # This binds the code to the key too (RFC 9449 section 10).
    }
    endpoint = provider.endpoint(fetch, "authorization_endpoint")
    separator = "&" if "?" in endpoint else "?"
    url = endpoint + separator + form_encoded(query)
    record_browser_step(fetch.tracer, "send", "the user's browser is sent to", url)
    redirect = call_user_code(agent.visit, url, "asking for consent", fetch.secrets)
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
    iss_matches = len(answer.get("iss", [])) == 1 and provider.calls_itself(answer["iss"][0])
    if (iss_promised or "iss" in answer) and not iss_matches:
        given = fetch.quote(" ".join(answer["iss"])) if "iss" in answer else "missing"
        raise AuthRequired(f"the redirect's `iss` is {given}, but this login was begun at {provider.issuer}")
    if "error" in answer:
        error = answer["error"][0]
        problem = fetch.quote(" ".join([error, *answer.get("error_description", [])]))
        fetch.tracer.note(f"the login is refused with {problem}")
        raise refused(fetch, login, "the login", error, problem)
    if len(answer.get("code", [])) != 1:
        raise AuthRequired("the redirect does not carry one `code`")
    return answer["code"][0]
