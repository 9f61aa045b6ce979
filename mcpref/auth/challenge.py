"""The Bearer challenge in a WWW-Authenticate header (RFC 9110 section 11.6.1, RFC 6750 section 3).

A header may hold several challenges, and commas separate both those and their parameters: a word that no `=`
follows starts a new challenge. Nothing is refused; what cannot be read is skipped.
"""

from __future__ import annotations

import re

# A scheme's name, or a parameter with a quoted or a bare value.
ITEM = re.compile(r'([^\s,="]+)(?:\s*=\s*(?:"((?:[^"\\]|\\.)*)"?|([^\s,]*)))?')


def parse_bearer(header: str | None) -> dict[str, str]:
    """The parameters of the Bearer challenge, by their lower-case names."""
    found: dict[str, str] = {}
    scheme = ""
    for item in ITEM.finditer(header or ""):
        name, quoted, bare = item.groups()
        if quoted is None and bare is None:
            scheme = name.lower()
        elif scheme == "bearer":
            value = bare if quoted is None else re.sub(r"\\(.)", r"\1", quoted)
            found.setdefault(name.lower(), value)
    return found


def merge_scopes(*scopes: str | None) -> str:
    """Every scope named in these space-separated lists, once, in order of appearance."""
    return " ".join(dict.fromkeys(word for scope in scopes for word in (scope or "").split()))
