"""The Bearer or DPoP challenge in a WWW-Authenticate header (RFC 9110 section 11.6.1, RFC 6750 section 3).

A header may hold several challenges, and commas separate both those and their parameters: a word that no `=`
follows starts a new challenge. Nothing is refused; what cannot be read is skipped.
"""

from __future__ import annotations

import re

# A scheme's name, or a parameter with a quoted or a bare value.
ITEM = re.compile(r'([^\s,="]+)(?:\s*=\s*(?:"((?:[^"\\]|\\.)*)"?|([^\s,]*)))?')


def parse_bearer(header: str | None) -> dict[str, str]:
    """The parameters of the Bearer challenge, by their lower-case names."""
    return _parameters(header, "bearer")


def parse_challenge(header: str | None, *, dpop: bool) -> dict[str, str]:
    """The parameters of both challenges. Those of the client's own scheme win.

    A server that takes both kinds of token may name its metadata and its scopes in only one of them.
    """
    own, other = ("dpop", "bearer") if dpop else ("bearer", "dpop")
    return {**_parameters(header, other), **_parameters(header, own)}


def _parameters(header: str | None, wanted_scheme: str) -> dict[str, str]:
    found: dict[str, str] = {}
    scheme = ""
    for item in ITEM.finditer(header or ""):
        name, quoted, bare = item.groups()
        if quoted is None and bare is None:
            scheme = name.lower()
        elif scheme == wanted_scheme:
            value = bare if quoted is None else re.sub(r"\\(.)", r"\1", quoted)
            found.setdefault(name.lower(), value)
    return found
