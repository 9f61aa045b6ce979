"""DPoP (RFC 9449): tokens that are bound to a key, and so are of no use to a thief.

Each request, to the token endpoint and to the MCP server, carries a new proof: a JWT that names the request and is
signed with that key. A server may demand that the proof also holds a nonce of its choosing.

The caller has the key and does the signing. Nothing here is cryptography beyond SHA-256.
"""

from __future__ import annotations

import base64
import hashlib
import json
import secrets
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import urlsplit

from ..errors import AuthRequired, ConfigError
from ..masking import Secrets
from . import urls
from .callbacks import call_user_code

NONCE_HEADER = "DPoP-Nonce"
USE_NONCE = "use_dpop_nonce"
MAX_RESENDS = 3  # How often one request is sent again with a new proof.

# The members that identify each type of public key (RFC 7638 section 3.2, RFC 8037 section 2).
_PUBLIC_MEMBERS = {"EC": ("crv", "kty", "x", "y"), "RSA": ("e", "kty", "n"), "OKP": ("crv", "kty", "x")}
_ECDSA_BYTES = {"ES256": 64, "ES384": 96, "ES512": 132}  # RFC 7518 section 3.4


@dataclass(frozen=True)
class Signer:
    """Your key for DPoP. `sign` returns the JWS signature of its argument, by an `algorithm` such as "ES256"."""

    algorithm: str
    public_jwk: Mapping[str, Any] = field(repr=False)
    sign: Callable[[bytes], bytes] = field(repr=False)

    def __post_init__(self) -> None:
        if not isinstance(self.algorithm, str) or self.algorithm.upper().startswith(("NONE", "HS")):
            raise ConfigError("a Signer's algorithm must be an asymmetric one, such as ES256")
        _public_key(self.public_jwk)
        if not callable(self.sign):
            raise ConfigError("a Signer's sign must be a function")


class Proofs:
    """Makes the proofs of one key, and remembers the latest nonce of each server. Safe to share between threads."""

    def __init__(self, signer: Signer) -> None:
        self._signer = signer
        public_key = _public_key(signer.public_jwk)
        self._header = _json_part({"typ": "dpop+jwt", "alg": signer.algorithm, "jwk": public_key})
        self.thumbprint = sha256_base64url(json.dumps(public_key, separators=(",", ":")))  # RFC 7638
        # The nonce of an authorization server is no good at the MCP server, even on one origin (RFC 9449 section 9).
        self._nonces: dict[str, str] = {}

    def remember_nonce(self, server: str, headers: Mapping[str, str]) -> None:
        """Any response may bring a new nonce, also a successful one (RFC 9449 section 8.2)."""
        if nonce := headers.get(NONCE_HEADER):
            self._nonces[server] = nonce

    def make(self, server: str, method: str, url: str, known: Secrets, *, token: str = "", nonce: str = "") -> str:
        """The value of the DPoP header for one request. Without a `nonce`, it has the server's latest."""
        claims = {
            "jti": secrets.token_urlsafe(16),
            "htm": method,
            "htu": urls.origin(url) + (urlsplit(url).path or "/"),
            "iat": int(time.time()),
            "ath": token and sha256_base64url(token),
            "nonce": nonce or self._nonces.get(server),
        }
        signed = f"{self._header}.{_json_part({name: value for name, value in claims.items() if value})}"
        signature = call_user_code(self._signer.sign, signed.encode(), "the DPoP signer", known)
        size = _ECDSA_BYTES.get(self._signer.algorithm, len(signature))
        if len(signature) != size:
            # Most libraries give DER, and a server would only say that the proof is invalid.
            raise AuthRequired(f"the DPoP signer gave {len(signature)} bytes; JWS takes r and s in {size}, not DER")
        proof = f"{signed}.{_base64url(signature)}"
        known.add(proof)
        return proof


def sha256_base64url(text: str) -> str:
    """The form of hash that DPoP and PKCE share."""
    return _base64url(hashlib.sha256(text.encode()).digest())


def _public_key(jwk: Mapping[str, Any]) -> dict[str, str]:
    """Only the members that identify the key, in alphabetical order. So no private one is ever sent."""
    members = _PUBLIC_MEMBERS.get(str(jwk.get("kty")), ()) if isinstance(jwk, Mapping) else ()
    if not members or not all(isinstance(jwk.get(name), str) for name in members):
        raise ConfigError("a Signer's public_jwk must be a whole public key as a JWK, of type EC, RSA or OKP")
    return {name: jwk[name] for name in members}


def _json_part(value: Mapping[str, Any]) -> str:
    return _base64url(json.dumps(value, separators=(",", ":")).encode())


def _base64url(data: bytes) -> str:
    return base64.urlsafe_b64encode(data).decode().rstrip("=")
