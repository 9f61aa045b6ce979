"""Making text safe to show: no secrets in it, and nothing that a terminal would obey.

A secret is recognised by its place (a password in a URL, the value of `--token`) or by its look. Once known, it is
also masked wherever a server repeats it.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any
from urllib.parse import unquote

MASK = "***"
_LEARNED = 200  # secrets that are remembered; an auth object may sign every request anew

_CONTROL = r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]"
# Names of headers, variables, flags and query parameters.
_SECRET_NAME = r"(?i)auth(?!or$)|token|secret|passw|pwd$|credential|cookie|session|signature|key|(^|[^a-z])(pat|pass)$"
# Names of JSON members. Narrower, because `progressToken` and a tool's `key` are worth seeing.
_SECRET_MEMBER = r"(?i)(^|access|refresh|auth|api|id|bearer|[_-])token$|secret$|passw(or)?d$|api.?key$|^authorization$"
# One long word that mixes letters and digits, or has the prefix of a well-known issuer.
_TOKEN = r"(?=[\w=-]*\d)(?=[\w=-]*[A-Za-z])[\w=-]{24,}|(sk|pk|rk|gh[pousr]|glpat|xox[a-z])[_-][\w-]{8,}|eyJ[\w.-]{20,}"
# Scheme, login, host, path and the rest. People leave a slash in a password unescaped.
_URL = r"(?s)(.*?://)(?:([^/?#]*|[^/?#:\[]*:(?!\d*/)[^?#@]*)@)?([^/?#]*)([^?#]*)(.*)"
_PUBLIC_HEADERS = r"(?i)(www|proxy)-authenticate"


def printable(text: str) -> str:
    """`text` with its control characters spelled out. Newlines and tabs stay."""
    return re.sub(_CONTROL, lambda found: ascii(found[0])[1:-1], text.replace("\r\n", "\n"))


def mask_url(url: str) -> str:
    """`url` without its user, password, query values and token-like path segments."""
    parts = re.fullmatch(_URL, url)
    if parts is None:
        return re.sub(r"=[^&#]+", "=" + MASK, re.sub(r"^[^/]*@", MASK + "@", url))
    scheme, user, host, path, query = parts.groups()
    path = "/".join(MASK if re.fullmatch(_TOKEN, segment) else segment for segment in path.split("/"))
    return scheme + (MASK + "@" if user else "") + host + path + re.sub(r"=[^&#]+", "=" + MASK, query)


def mask_command(command: Sequence[str]) -> list[str]:
    """`command` without the secrets among its arguments."""
    masked = []
    for word, found in zip(command, _in_command(command)):
        for secret in found:
            word = word.replace(secret, MASK)
        masked.append(word)
    return masked


def mask_headers(headers: Mapping[str, str]) -> dict[str, str]:
    """`headers` without the values that are credentials."""
    return {name: MASK if _is_secret(name, value) else value for name, value in headers.items()}


class Secrets:
    """The secret values that one server was given, to be masked in whatever comes back from it."""

    def __init__(self) -> None:
        self._values: tuple[str, ...] = ()  # longest first
        self._known: list[str] = []  # oldest first
        self._given = 0  # how many of those came with the options, and are never forgotten

    @classmethod
    def of(
        cls, target: str | Sequence[str], headers: Mapping[str, str] | None = None, env: Mapping[str, str] | None = None
    ) -> Secrets:
        secrets = cls()
        for found in _in_command([target] if isinstance(target, str) else target):
            for value in found:
                secrets.add(value)
        for name, value in [*(headers or {}).items(), *(env or {}).items()]:
            for secret in [value] if _is_secret(name, value) else _in_url(value):
                secrets.add(secret)
        secrets._given = len(secrets._known)
        return secrets

    def add(self, value: str) -> None:
        value = re.sub(r"(?i)^(bearer|basic|token) +", "", value.strip())
        # Masking a short or a plain value would garble ordinary words.
        if len(value) >= 4 and value not in self._known and value.lower() not in ("true", "false", "none", "null"):
            self._known.append(value)
            del self._known[self._given : -_LEARNED]
            self._values = tuple(sorted({*self._known, *map(unquote, self._known)}, key=len, reverse=True))

    def mask(self, value: Any) -> Any:
        """A copy of a text or a JSON value, without known secrets and without members named like secrets."""
        if isinstance(value, str):
            for secret in self._values:
                value = value.replace(secret, MASK)
        elif isinstance(value, dict):
            return {
                self.mask(key): MASK
                if isinstance(item, str) and re.search(_SECRET_MEMBER, str(key))
                else self.mask(item)
                for key, item in value.items()
            }
        elif isinstance(value, (list, tuple)):
            return [self.mask(item) for item in value]
        return value

    def excerpt(self, text: str | bytes, size: int = 300) -> str:
        """The start of a server's text, as one line fit for an error message."""
        head = text[: size + 4096]  # masked before it is cut, so that no cut leaves half a secret
        line = " ".join(self.mask(head if isinstance(head, str) else head.decode("utf-8", "replace")).split())
        return printable(line if len(line) <= size else line[:size] + "...")


def _is_secret(name: str, value: str) -> bool:
    if re.fullmatch(_PUBLIC_HEADERS, name) or name.lower() in ("pwd", "oldpwd"):
        return False
    return bool(re.search(_SECRET_NAME, name) or re.fullmatch(rf"(?i:bearer|basic) .*|{_TOKEN}", value))


def _in_url(url: str) -> Iterator[str]:
    parts = re.fullmatch(_URL, url)
    if parts is not None:
        _, user, _, path, query = parts.groups()
        if user:
            yield user.partition(":")[2] or user
        yield from (segment for segment in path.split("/") if re.fullmatch(_TOKEN, segment))
        yield from (value for name, value in re.findall(r"([^?&#=]+)=([^&#]+)", query) if _is_secret(name, value))


def _in_command(command: Sequence[str]) -> Iterator[list[str]]:
    """For each word, the secrets in it."""
    for before, word in zip(["", *command], command):
        flag = before if re.fullmatch(r"--?[\w-]+", before) and not word.startswith("-") else ""
        if _is_secret(flag, word) and word and not re.fullmatch(r"[a-z]+\d*(-[a-z]+\d*){2,}", "" if flag else word):
            yield [word]  # the last test spares long package names
            continue
        # `--token=x`, `KEY=x`, `Authorization: Bearer x`, and the same inside JSON or a shell line.
        pairs = re.findall(
            r"""(?=(?<![\w/-])([\w-]+)["']?(?:=|:(?!//) *)["']?((?:(?i:bearer|basic) )?[^\s"'&]+))""", word
        )
        pairs += re.findall(r"(?<!\S)(--[\w-]+) +([^\s-]\S*)", word)
        found = [value for name, value in pairs if _is_secret(name, value)]
        yield sorted([*found, *(secret for part in word.split() for secret in _in_url(part))], key=len, reverse=True)
