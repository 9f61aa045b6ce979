"""What the steps of an OAuth login mean. They are the records with ``"oauth": true``.

A login finds the MCP server's resource metadata, then the metadata of the authorization server that this names. It may
register the client. It sends the user to a browser for a code, and trades that for tokens. A request's URL and
Content-Type show which step it is. Only the body of the response shows whether the step worked.
"""

from __future__ import annotations

from typing import Any, NamedTuple

from . import transport
from .sentences import Malformed, Told, Topic, brief, fill, member, quoted
from .step import AUTHORIZATION_SERVER, BROWSER, SERVER
from .transport import Record


class Stage(NamedTuple):
    name: str
    peer: str
    topic: Topic


def _topic(page: str, legacy_section: str, says: str = "", reply: str = "") -> Topic:
    legacy_page = f"basic/authorization#{legacy_section}"
    return Topic(f"basic/authorization{page}", says, reply, since="2025-06-18", legacy_page=legacy_page)


RESOURCE_METADATA = Stage(
    "resource metadata",
    SERVER,
    _topic(
        "/authorization-server-discovery#authorization-server-location",
        "authorization-server-location",
        "The client asks the MCP server who issues its tokens.",
        "Tokens for {resource} come from the authorization server {authorization_servers:list}.",
    ),
)
SERVER_METADATA = Stage(
    "server metadata",
    AUTHORIZATION_SERVER,
    _topic(
        "/authorization-server-discovery#authorization-server-metadata-discovery",
        "authorization-server-discovery",
        "The client asks the authorization server where its endpoints are, and what it supports.",
        "The issuer {issuer} hands out tokens at {token_endpoint}.",
    ),
)
REGISTRATION = Stage(
    "registration",
    AUTHORIZATION_SERVER,
    _topic(
        "/client-registration#dynamic-client-registration",
        "dynamic-client-registration",
        "The client asks to be registered, since it needs a client id at this authorization server.",
        "The client is registered, and has a client id.",
    ),
)
CONSENT = Stage("consent", BROWSER, _topic("#authorization-flow-steps", "authorization-flow-steps"))
TOKEN = Stage(
    "token",
    AUTHORIZATION_SERVER,
    CONSENT.topic._replace(
        says="The client asks for an access token.",
        reply="The client gets an access token, to send in the Authorization header of each MCP request.",
    ),
)
REVOCATION = Stage(
    "revocation",
    AUTHORIZATION_SERVER,
    _topic(
        "/security-considerations#token-theft",
        "token-theft",
        "The client asks the authorization server to stop accepting a token.",
        "The token is revoked.",
    ),
)
REFRESH = _topic("#refresh-tokens", "authorization-flow-steps")

_GRANTS = {
    "authorization_code": "The client offers the code that the browser brought back.",
    "refresh_token": "The client offers its refresh token for a new access token. The user is not needed.",
    "client_credentials": "The client offers credentials of its own. No user takes part.",
    "jwt-bearer": "The client offers a JWT from a party that the authorization server trusts. No browser is needed.",
    "token-exchange": "The client offers the user's ID token to the identity provider, for a grant for this server.",
}
_ISSUED = {REGISTRATION: "client_id", TOKEN: "access_token"}


def stage_of(request: Record) -> Stage:
    if request.get("method") == "POST":
        if request.get("revocation"):
            return REVOCATION
        is_json = "json" in str(transport.headers_of(request).get("content-type"))
        return REGISTRATION if is_json else TOKEN
    url = str(request.get("url"))
    if "/.well-known/oauth-authorization-server" in url or "/.well-known/openid-configuration" in url:
        return SERVER_METADATA
    return RESOURCE_METADATA  # A server may keep this anywhere, if its 401 says where.


def http(record: Record, stage: Stage) -> Told:
    title, status = transport.http_title(record), transport.status_of(record)
    if record.get("direction") == "send":
        return Told(title, stage.topic.says, stage.topic)
    if status < 300:
        return Told(title)
    if record.get("method") == "GET" and status < 500:
        return Told(title, f"There is no {stage.name} at this URL. The client may try another.", stage.topic)
    if status < 400:
        return Told(title, "No answer yet: the request is redirected.", stage.topic)
    return Told(title, f"The {stage.name} request has failed.", stage.topic, failed=True)


def body(record: Record, stage: Stage, status: int) -> Told:
    """`status` is that of the response, if known."""
    data = record.get("data")
    if record.get("direction") == "send":
        return _request_body(data, stage)
    # Some providers send their errors with a 200.
    if error := member(data, "error"):
        sentence = f"The {stage.peer} refuses with {brief(error)}{quoted(member(data, 'error_description'))}"
        if error == "use_dpop_nonce":
            return Told("error use_dpop_nonce", "The client is to ask again, with a nonce in its DPoP proof.")
        return Told(f"error {brief(error)}", sentence, stage.topic, failed=True)
    if status >= 300:
        return Told("body")
    try:
        sentence = fill(stage.topic.reply, data)
        if stage in _ISSUED and not member(data, _ISSUED[stage]):
            raise Malformed(f"`{_ISSUED[stage]}` is missing")
    except Malformed as lack:
        return Told(f"{stage.name}: malformed", f"This answer is of no use: {lack}.", stage.topic, failed=True)
    if member(data, "issued_token_type"):
        sentence = "The client gets a grant, to offer to the MCP server's authorization server."
    if stage is TOKEN and member(data, "refresh_token"):
        sentence += " With the refresh token it can get the next one without the user."
    return Told(stage.name, sentence, stage.topic)


def browser(record: Record) -> Told:
    """A note about the address that the browser is sent to, or comes back to. Its `data` has the parameters."""
    title, data = str(record.get("text", "")).partition(" with ")[0], record.get("data")
    if record.get("direction") == "send":
        sentence = "The user is to log in at the authorization server, and approve. The client sees no password."
        if member(data, "code_challenge"):
            sentence += " The PKCE challenge is made from a secret that the client will show with the code."
        return Told(title, sentence, CONSENT.topic)
    if member(data, "error") is not None:
        return Told(title, "The browser brings an error: the login was refused, or failed.", CONSENT.topic, failed=True)
    if not member(data, "code"):
        return Told(title, "The browser brings no code, so the login cannot go on.", CONSENT.topic, failed=True)
    sentence = "The browser brings a code, good for one token request. The client must check `state`, and any `iss`."
    return Told(title, sentence, CONSENT.topic)


def _request_body(data: Any, stage: Stage) -> Told:
    if stage is REVOCATION:
        return Told("revocation request", "The client names the token, and proves who it is.", stage.topic)
    if stage is not TOKEN:
        has_redirect = bool(member(data, "redirect_uris"))
        sentence = " It says where the browser is to return after a login." if has_redirect else ""
        return Told(f"{stage.name} request", "The client describes itself." + sentence, stage.topic)
    grant = brief(str(member(data, "grant_type") or "?").removeprefix("urn:ietf:params:oauth:grant-type:"))
    sentence = _GRANTS.get(grant, "The client offers a grant of another kind.")
    if member(data, "code_verifier"):
        sentence += " The PKCE verifier shows that the same client began the login."
    if member(data, "resource"):
        sentence += " `resource` asks for a token that only this MCP server accepts."
    return Told(f"token request: {grant}", sentence, REFRESH if grant == "refresh_token" else stage.topic)
