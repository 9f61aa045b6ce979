"""Real signatures, for the peers that verify them. `cryptography` is needed only by the tests."""

import base64

from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec, utils

from mcpref.auth import Signer


def base64url(data):
    return base64.urlsafe_b64encode(data).decode().rstrip("=")


def new_signer(key=None):
    """An ES256 signer for this private key, or for a new one."""
    key = key or ec.generate_private_key(ec.SECP256R1())
    point = key.public_key().public_numbers()
    x, y = (base64url(number.to_bytes(32, "big")) for number in (point.x, point.y))

    def sign(data):
        numbers = utils.decode_dss_signature(key.sign(data, ec.ECDSA(hashes.SHA256())))
        return b"".join(number.to_bytes(32, "big") for number in numbers)

    return Signer("ES256", {"kty": "EC", "crv": "P-256", "x": x, "y": y}, sign)
