"""Showing a URL, a command or headers without their secrets, and any text without its control characters."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping, Sequence

from .escapes import Span
from .recognize import URL_PARTS, in_command, is_credential_name, is_secret, looks_like_token
from .search import Index

MASK = "***"

# What a terminal would obey or cannot encode: control characters, changes of writing direction and lone surrogates.
_CONTROL = r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]"
# What takes no ink although Python calls it printable: fillers, variation selectors and the blank Braille pattern.
_BLANK = re.compile(
    r"[\u034f\u115f\u1160\u17b4\u17b5\u180b-\u180f\u2800\u3164\ufe00-\ufe0f\uffa0\U000e0100-\U000e01ef]"
)
# A member whose value is a string, which may lack its closing quote, or else a field of a form.
_MEMBER = r"""(?<![\w-])([\w-]+)(?:["']\s*:\s*["']((?:[^"\\]|\\.)*)|=([^&\s"']+))"""


def printable(text: str) -> str:
    """`text` with its control characters spelled out. Newlines and tabs stay."""
    return re.sub(_CONTROL, lambda found: ascii(found[0])[1:-1], text.replace("\r\n", "\n"))


def visible(text: str) -> str:
    """`text` on one line, with every character that a reader could not see spelled out. A model reads those too."""

    def spell(found: re.Match[str]) -> str:
        character = found[0]
        return character if character.isprintable() and not _BLANK.match(character) else ascii(character)[1:-1]

    return re.sub(r"[^ -~]", spell, text)


def mask_url(url: str) -> str:
    """`url` without its user, password, query values and token-like path segments."""
    parts = re.fullmatch(URL_PARTS, url)
    if parts is None:  # It has no scheme.
        return _mask_query(re.sub(r"^[^/]*@", MASK + "@", url))
    scheme, login, host, path, query = parts.groups()
    path = "/".join(MASK if looks_like_token(segment) else segment for segment in path.split("/"))
    return scheme + (MASK + "@" if login else "") + host + path + _mask_query(query)


def _mask_query(query: str) -> str:
    return re.sub(r"=[^&#]+", "=" + MASK, query)


def mask_command(command: Sequence[str]) -> list[str]:
    """`command` without the secrets among its arguments."""
    # The index finds a secret that the word holds in escaped form, as JSON does.
    return [mask_spans(word, Index(secrets).find(word)) for word, secrets in zip(command, in_command(command))]


def mask_headers(headers: Mapping[str, str]) -> dict[str, str]:
    """`headers` without the values that are credentials."""
    return {name: MASK if is_secret(name, value) else value for name, value in headers.items()}


def mask_members(text: str) -> str:
    """Text that could not be parsed, without the values that are named like credentials."""

    def mask(found: re.Match[str]) -> str:
        value = found[2] or found[3]
        return found[0].removesuffix(value) + MASK if value and is_credential_name(found[1]) else found[0]

    return re.sub(_MEMBER, mask, text)


def mask_spans(text: str, spans: Iterable[Span], mask: str = MASK) -> str:
    """`text` with a mask in place of each span. The spans are in order and do not overlap."""
    kept, position = [], 0
    for start, end in spans:
        kept.append(text[position:start])
        position = end
    return mask.join([*kept, text[position:]])
