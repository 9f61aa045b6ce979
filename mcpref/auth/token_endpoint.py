"""Asking for a token, whatever the grant: how the client proves itself, and which answers are usable.

A request takes a login and returns it with tokens. Nothing here touches the store.
"""

from __future__ import annotations

import base64
import time
from dataclasses import replace
from urllib.parse import quote

from ..errors import AuthRequired
from . import dpop
from .callbacks import call_user_code
from .fetch import Answer, Fetcher
from .login import Login, is_token
from .settings import Settings

JWT_ASSERTION = "urn:ietf:params:oauth:client-assertion-type:jwt-bearer"


class Refused(AuthRequired):
    """The authorization server said no. `error` is its OAuth error code."""

    error = ""


class TokenEndpoint:
    """The token endpoint of whichever issuer a login names, as one client with its settings talks to it."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.proofs = dpop.Proofs(settings.dpop) if settings.dpop else None

    def request_token(self, fetch: Fetcher, login: Login, grant: dict[str, str]) -> Login:
        form = {**grant, "resource": login.resource if self.settings.send_resource else ""}
        fetch.add_secrets(*map(form.get, ("code", "code_verifier")))
        began = time.time()
        answer = self._post(fetch, login, form)
        if not answer.ok:
            asked = replace(login, scope=grant.get("scope") or login.scope)
            raise refused(fetch, asked, f"the {grant['grant_type']} grant", answer.error, answer.problem)
        access_token = answer.body.get("access_token")
        if not is_token(access_token):
            raise AuthRequired(f"the token endpoint of {login.issuer} gave no access token that a header can carry")
        self._require_token_type(fetch, login, answer.body.get("token_type", "Bearer"))
        granted, is_refresh = answer.body.get("scope"), grant["grant_type"] == "refresh_token"
        if isinstance(granted, str) and granted != login.scope and not is_refresh:
            login = replace(login, granted=granted)  # RFC 6749 section 3.3
        # If no new refresh token is issued, the old one stays valid (RFC 6749 section 6).
        new_refresh_token, lifetime = answer.body.get("refresh_token"), _lifetime(answer.body.get("expires_in"))
        return replace(
            login,
            access_token=str(access_token),
            refresh_token=str(new_refresh_token) if is_token(new_refresh_token) else login.refresh_token,
            expires_at=began + lifetime if lifetime else None,
        )

    def _post(self, fetch: Fetcher, login: Login, form: dict[str, str], nonce: str = "", resends: int = 0) -> Answer:
        """With DPoP, a demand for a nonce is met by sending the same grant again (RFC 9449 section 8)."""
        url = login.token_endpoint
        credentials, headers = client_authentication(fetch, login, self.settings)
        if self.proofs:
            headers["DPoP"] = self.proofs.make(login.issuer, "POST", url, fetch.secrets, nonce=nonce)
        answer = fetch.post(url, form={**form, **credentials}, headers=headers)
        if self.proofs:
            self.proofs.remember_nonce(login.issuer, answer.headers)
            nonce = answer.headers.get(dpop.NONCE_HEADER, "")
            if answer.error == dpop.USE_NONCE and nonce and resends < dpop.MAX_RESENDS:
                return self._post(fetch, login, form, nonce, resends + 1)
        return answer

    def _require_token_type(self, fetch: Fetcher, login: Login, token_type: object) -> None:
        if str(token_type).lower() == ("dpop" if self.proofs else "bearer"):
            return
        problem = f"{login.issuer} gave a token of type {fetch.quote(token_type)}"
        if self.proofs:
            # Whoever gives a signer relies on the binding, so it is not dropped in silence (RFC 9449 section 5).
            raise AuthRequired(f"{problem}, which is not bound to the key; to accept that, leave out `dpop`")
        raise AuthRequired(f"{problem}; without a `dpop` signer, only Bearer is supported")


def client_authentication(fetch: Fetcher, login: Login, settings: Settings) -> tuple[dict[str, str], dict[str, str]]:
    """The form fields and the headers by which the client proves who it is."""
    is_configured_client = login.client_id == settings.client_id and settings.issuer in (None, login.issuer)
    secret = (settings.client_secret if is_configured_client else login.client_secret) or ""
    fields = {"client_id": login.client_id}
    if is_configured_client and (assertion := settings.client_assertion):
        if callable(assertion):
            assertion = call_user_code(assertion, login.issuer, "client_assertion", fetch.secrets)
        fetch.add_secrets(assertion)
        return {**fields, "client_assertion_type": JWT_ASSERTION, "client_assertion": assertion}, {}
    if login.auth_method == "client_secret_post":
        return {**fields, "client_secret": secret}, {}
    if login.auth_method == "client_secret_basic":
        pair = f"{quote(login.client_id, safe='')}:{quote(secret, safe='')}"  # RFC 6749 section 2.3.1
        basic = "Basic " + base64.b64encode(pair.encode()).decode()
        fetch.add_secrets(basic)
        return {}, {"Authorization": basic}
    return fields, {}


def refused(fetch: Fetcher, login: Login, what: str, error: str, problem: str) -> Refused:
    """The error for a provider's refusal, with advice where a setting may help."""
    message = f"{login.issuer} refused {what}: {problem}"
    # RFC 8707 has the code invalid_target, but some providers only name the parameter in their description.
    mentions_resource = "resource" in problem.lower().replace("resource owner", "")
    if login.resource and (error == "invalid_target" or mentions_resource):
        message += "; if it does not take `resource`, set `send_resource: false` in this server's oauth settings"
    elif error == "invalid_scope":
        message += f"; it was asked for {fetch.quote(login.scope)}; to ask for less, log out, or set `scope`"
    elif error == "invalid_dpop_proof":
        message += "; check this machine's clock, and the `dpop` signer"
    refusal = Refused(message)
    refusal.error = error
    return refusal


def _lifetime(expires_in: object) -> int:
    """Whole seconds, or 0 if unknown. Some providers send the number as text, or with a fraction."""
    digits = str(expires_in).partition(".")[0]
    return int(digits) if digits.isdecimal() and len(digits) < 12 else 0
