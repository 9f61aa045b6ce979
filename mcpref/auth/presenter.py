"""Presenting a token to the MCP server, and answering a refusal with a better one.

- A request is sent again only after a 401, or a 403 for insufficient scope, and only a few times. A request that was
  refused in this way has not run.
- A 401 that may only mean a lost session is left to the client; see lost_session.py.
- A refused DPoP proof gets a new proof. The token is not to blame, so it is kept.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from ..errors import AuthRequired
from ..masking import Secrets
from . import dpop
from .challenge import parse_challenge
from .fetch import Fetcher
from .login import Login
from .lost_session import LostSessionDetector, is_bare_401
from .tokens import TokenManager

MAX_RENEWALS = 3  # How many other tokens are tried for one request.
MCP_SERVER = "the MCP server"  # Its nonce is kept under this name, and that of an issuer under its URL.


class Presenter:
    def __init__(self, tokens: TokenManager) -> None:
        self._tokens, self._proofs = tokens, tokens.proofs
        self._lost_sessions = LostSessionDetector()

    def put_token(self, request: Any, token: str, secrets: Secrets, nonce: str = "") -> None:
        request.headers["Authorization"] = f"{'DPoP' if self._proofs else 'Bearer'} {token}"
        if self._proofs:
            proof = self._proofs.make(MCP_SERVER, request.method, request.url, secrets, token=token, nonce=nonce)
            request.headers["DPoP"] = proof

    def resend_while_refused(
        self, fetch: Fetcher, response: Any, send_options: Mapping[str, Any], reopens_session: bool
    ) -> Any:
        """The first response that is not a demand for a better token."""
        renewals, just_authorized, session_ruled_out = 0, False, False
        has_callers_headers = getattr(response.request, "has_callers_headers", False)
        while True:
            response = self._resend_while_proof_is_refused(fetch, response, send_options)
            if response.request.method == "DELETE":
                return response  # It ends a session, which is no reason to bother the user.
            may_be_lost_session = reopens_session and self._lost_sessions.observe(response)
            if (may_be_lost_session and not session_ruled_out) or not self._demands_token(response):
                return response
            if has_callers_headers and renewals and response.status_code == 401:
                return response  # A new token has not helped, so it is the caller's own key that is refused.
            # Once a bare 401 has been taken for a demand, so is the next, however long the user took to consent.
            session_ruled_out = session_ruled_out or is_bare_401(response)
            response.close()
            try:
                login, just_authorized = self._renew(fetch, response, renewals, just_authorized)
            except AuthRequired as error:
                cause, header = fetch.secrets.mask(error.cause), response.headers.get("WWW-Authenticate")
                raise AuthRequired(cause, status=response.status_code, challenge=header) from error.__cause__
            renewals += 1
            response = self._resend(fetch, response, send_options, login.access_token)

    def _resend_while_proof_is_refused(self, fetch: Fetcher, response: Any, send_options: Mapping[str, Any]) -> Any:
        """The server may want its nonce in the proof (RFC 9449 section 9), or have been sent a redirected one."""
        resends = 0
        while self._proofs:
            self._proofs.remember_nonce(MCP_SERVER, response.headers)
            challenge, token = self._challenge(response), _token_of(response.request)
            blames_proof = challenge.get("error") in (dpop.USE_NONCE, "invalid_dpop_proof")
            if not (response.status_code == 401 and blames_proof and token):
                break
            response.close()
            if resends == dpop.MAX_RESENDS:
                cause = f"HTTP 401: the server refuses every DPoP proof: {_reason(fetch, challenge)}"
                raise AuthRequired(cause, challenge=response.headers["WWW-Authenticate"])
            resends += 1
            # Other requests may have brought other nonces meanwhile, and this one is meant for this request.
            response = self._resend(fetch, response, send_options, token, response.headers.get(dpop.NONCE_HEADER, ""))
        return response

    def _resend(
        self, fetch: Fetcher, refusal: Any, send_options: Mapping[str, Any], token: str, nonce: str = ""
    ) -> Any:
        request = refusal.request.copy()
        self.put_token(request, token, fetch.secrets, nonce)
        return refusal.connection.send(request, **send_options)

    def _renew(self, fetch: Fetcher, refusal: Any, renewals: int, just_authorized: bool) -> tuple[Login, bool]:
        """The login to try after a refusal, and whether it comes from a new authorization."""
        status, challenge = refusal.status_code, self._challenge(refusal)
        refused_token = _token_of(refusal.request)
        fetch.add_secrets(refused_token)
        new_login_refused = just_authorized and status == 401
        if new_login_refused or renewals == MAX_RENEWALS:
            reason = _reason(fetch, challenge)
            cause = f"HTTP {status}: the server refuses even a new token: {reason}".rstrip(": ")
            if new_login_refused:
                self._tokens.stop_asking(cause)
            raise AuthRequired(cause)
        may_refresh = renewals < MAX_RENEWALS - 1  # The last try is kept for a new authorization.
        return self._tokens.renew(fetch, refused_token, challenge, step_up=status == 403, may_refresh=may_refresh)

    def _demands_token(self, response: Any) -> bool:
        """A 401 does, and so does a 403 for a missing scope (basic/authorization, "Error Handling")."""
        if response.status_code == 403:
            return self._challenge(response).get("error") == "insufficient_scope"
        return bool(response.status_code == 401)

    def _challenge(self, response: Any) -> dict[str, str]:
        return parse_challenge(response.headers.get("WWW-Authenticate"), dpop=bool(self._proofs))


def _token_of(request: Any) -> str:
    return str(request.headers.get("Authorization", "")).partition(" ")[2]


def _reason(fetch: Fetcher, challenge: dict[str, str]) -> str:
    return fetch.secrets.excerpt(challenge.get("error_description") or challenge.get("error", ""))
