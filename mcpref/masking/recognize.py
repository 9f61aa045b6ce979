"""Which of a server's options are secrets.

A value is a secret if its name looks sensitive, if it resembles a token, or if it is the password in a URL. A value may
also have secrets inside it, as JSON, a connection string or a Cookie header does. Those are secrets by themselves,
because a server takes the value apart and may repeat only one of them.
"""

from __future__ import annotations

import base64
import json
import re
from collections.abc import Iterator, Sequence
from typing import Any

# The scheme, the login, the host, the path and the rest. People leave a slash in a password unescaped, so a login may
# have one after its colon, unless what follows the colon is a port.
URL_PARTS = r"(?s)(.*?://)(?:([^/?#]*|[^/?#:\[]*:(?!\d*/)[^?#@]*)@)?([^/?#]*)([^?#]*)(.*)"

# Names of headers, variables, flags and query parameters that may hold a secret.
_SENSITIVE_NAME = (
    r"(?i)auth(?!or$)|token|secret|passw|pwd$|credential|cookie|session|signature|key|(^|[^a-z])(pat|pass|sig)$"
)
# These look sensitive and are not: a server's challenge, the shell's working directories, and the headers that repeat
# a part of a message or an event, whose value may resemble a token.
_PUBLIC_NAME = r"(?i)(www|proxy)-authenticate|pwd|oldpwd|mcp-(method|name|protocol-version)|last-event-id"
# Names that hardly ever hold anything else. `progressToken` and a tool's `key` are not among them.
_CREDENTIAL_NAME = (
    r"(?i)(^|access|refresh|auth|api|id|bearer|[_-])token$|secret$|passw(or)?d$|api.?key$|^authorization$"
)

# These keys of `_meta` look sensitive and are ids: the protocol's own, and the session of a hub's identity.
_PUBLIC_META_KEYS = ("progressToken", "session")
# The prefix of a well-known issuer, or a JSON Web Token.
_ISSUED_TOKEN = r"(sk|pk|rk|gh[pousr]|glpat|xox[a-z])[_-][\w-]{8,}|eyJ[\w.-]{20,}"
# One of those, or one long word that mixes letters and digits.
_TOKEN = rf"{_ISSUED_TOKEN}|(?=[\w=-]*\d)(?=[\w=-]*[A-Za-z])[\w=-]{{24,}}"
_PACKAGE_NAME = r"[a-z]+\d*(-[a-z]+\d*){2,}"  # A long one, such as mcp-server-for-s3-buckets, resembles a token.
_PLAIN_WORD = r"[A-Za-z_-]{,15}|[\d.]{,5}"

# `--token=x`, `KEY=x` and `Authorization: Bearer x`, anywhere in a shell line. The lookahead lets matches overlap, as
# they do in `--env=KEY=x`.
_ASSIGNMENT = r"""(?x) (?=
    (?<![\w/-]) ([\w-]+) ["']?
    (?: = | :(?!//)[ ]* )
    ["']? ( (?:(?i:bearer|basic|dpop)[ ])? [^\s"'&]+ )
)"""
_FLAG_AND_VALUE = r"(?<!\S)(--[\w-]+) +([^\s-]\S*)"

_FIELD_NAME = r"(?<![\w/-])([\w-]+)"
_QUOTED = r"""(?:"[^"]*"|'[^']*'|\{[^{}]*\})"""  # ODBC quotes with braces.
_MAX_NESTING = 3  # For example: a cookie, in a header, in JSON.


def looks_like_token(value: str) -> bool:
    return bool(re.fullmatch(_TOKEN, value))


def is_credential_name(name: str) -> bool:
    return bool(re.search(_CREDENTIAL_NAME, name))


def is_secret(name: str, value: str) -> bool:
    """Whether the value of a header, a variable, a flag or a query parameter is a secret."""
    if re.fullmatch(_PUBLIC_NAME, name):
        return False
    has_auth_scheme = value.lower().startswith(("bearer ", "basic ", "dpop "))
    return bool(re.search(_SENSITIVE_NAME, name)) or has_auth_scheme or looks_like_token(value)


def in_setting(name: str, value: str) -> Iterator[str]:
    """The secrets in a header or an environment variable."""
    if is_secret(name, value):
        yield value
    if name.lower().endswith("_proxy"):
        yield from in_proxy(value)
    yield from _inside(name, value)


def in_meta(value: object, key: str = "", nesting: int = 2 * _MAX_NESTING) -> Iterator[str]:
    """The secrets in a request's `_meta`. It often has ids, so being a long word does not make a value a secret."""
    if isinstance(value, dict) and nesting:
        for its_key, item in value.items():
            yield from in_meta(item, str(its_key), nesting - 1)
    elif isinstance(value, (list, tuple)) and nesting:
        for item in value:
            yield from in_meta(item, key, nesting - 1)
    elif isinstance(value, str) and key not in _PUBLIC_META_KEYS:
        name = key.rpartition("/")[2]  # A key may have a prefix, as in `com.example/token`.
        scheme, _, rest = value.partition(" ")
        has_scheme = scheme.lower() in ("bearer", "basic", "dpop") and " " not in rest and not _is_plain(rest)
        is_named = is_credential_name(name) or (re.search(_SENSITIVE_NAME, name) and not _is_plain(value))
        if is_named or has_scheme or re.fullmatch(_ISSUED_TOKEN, value):
            yield value


def in_command(command: Sequence[str]) -> Iterator[list[str]]:
    """For each word of a command, the secrets in it."""
    for before, word in zip(["", *command], command):
        follows_flag = re.fullmatch(r"--?[\w-]+", before) and not word.startswith("-")
        flag = before if follows_flag else ""
        options = re.findall(_ASSIGNMENT, word) + re.findall(_FLAG_AND_VALUE, word)
        if flag or not re.fullmatch(_PACKAGE_NAME, word):
            options.append((flag, word))
        yield [*(value for name, value in options if is_secret(name, value)), *_inside(flag, word)]


def in_proxy(url: str) -> Iterator[str]:
    """The secrets in the URL of a proxy, which may be written without its scheme."""
    return _in_url(url if "://" in url else f"http://{url}")


def in_auth(auth: Any) -> Iterator[str]:
    """The secrets in the `auth` option: a (user, password) pair, or an object such as requests' HTTPBasicAuth."""
    is_pair = isinstance(auth, (tuple, list))
    attributes = dict(zip(("username", "password"), auth)) if is_pair else getattr(auth, "__dict__", {})
    texts = {
        name: value.decode("latin-1") if isinstance(value, bytes) else value
        for name, value in attributes.items()
        if isinstance(value, (str, bytes))
    }
    yield from _in_login(texts.get("username", ""), texts.get("password", ""))
    yield from (value for name, value in texts.items() if _is_secret_field(name, value))


def with_parts(secret: str) -> Iterator[str]:
    """`secret`, and each part of it that is a secret by itself."""
    secret = secret.strip()
    scheme, _, credentials = secret.partition(" ")
    if scheme.lower() in ("bearer", "basic", "dpop", "token") and credentials:
        secret = credentials.strip()  # The name of the scheme is public.
    elif re.fullmatch(r"[\w-]+ \S+", secret) and not _is_plain(credentials):
        yield credentials  # The first word may be a scheme, as in `ApiKey x`, or a part of the secret.
    yield secret

    if scheme.lower() == "basic":
        yield from _in_basic_credentials(secret)
    if login := re.fullmatch(r"([\w.@-]+):(?![/\\])(\S{6,})", secret):
        yield from _in_login(*login.groups())
    yield from _inside("", secret)


def _is_plain(value: str) -> bool:
    return bool(re.fullmatch(_PLAIN_WORD, value))


def _inside(name: str, text: str, nesting: int = _MAX_NESTING) -> Iterator[str]:
    """The secrets that are parts of the value `text`: in its URLs, in its fields, and inside those fields."""
    fields = _json_members(text)
    if not fields:
        for word in text.split():
            yield from _in_url(word)
        fields = _text_fields(text)
    for field, value in fields if nesting else ():
        # Any cookie may be the session's, but one such as `theme=dark` is not.
        may_be_session = "cookie" in name.lower() and not _is_plain(value)
        if may_be_session or _is_secret_field(field, value):
            yield value
        yield from _inside(field, value, nesting - 1)


def _is_secret_field(name: str, value: str) -> bool:
    if is_credential_name(name) or name in ("Pwd", "pwd", "pass", "passphrase"):
        return True
    # Fields such as `auth=basic` and `token_uri=https://...` are settings, and masking those would garble other text.
    is_setting = _is_plain(value) or value.startswith(("http://", "https://"))
    return is_secret(name, value) and not is_setting


def _json_members(text: str) -> list[tuple[str, str]]:
    """The members at any depth whose values are strings, if `text` is JSON."""
    members: list[tuple[str, str]] = []

    def collect(pairs: list[tuple[str, Any]]) -> None:
        for name, value in pairs:
            items = value if isinstance(value, list) else [value]
            members.extend((name, item) for item in items if isinstance(item, str))

    try:
        json.loads(text, object_pairs_hook=collect)
    except (ValueError, RecursionError):
        return []
    return members


def _text_fields(text: str) -> list[tuple[str, str]]:
    """The names and values in `a=1; b="2"`, in `Name: value` and in `--flag value`."""
    # Where semicolons separate the fields, a value may have spaces and commas.
    unquoted = r"[^;]+" if ";" in text else r"[^\s,&]+"
    assignment = rf"{_FIELD_NAME} ?= ?({_QUOTED}|{unquoted})"
    header = rf"""{_FIELD_NAME}["']?: +({_QUOTED}|[^"'\n]+)"""
    fields = [field for pattern in (assignment, header, _FLAG_AND_VALUE) for field in re.findall(pattern, text)]
    return [(name, value[1:-1] if re.fullmatch(_QUOTED, value) else value.strip()) for name, value in fields]


def _in_url(url: str) -> Iterator[str]:
    parts = re.fullmatch(URL_PARTS, url)
    if parts is None:
        return
    _, login, _, path, query = parts.groups()
    user, _, password = (login or "").partition(":")
    yield from _in_login(user, password)
    yield from filter(looks_like_token, path.split("/"))
    for parameter in re.split(r"[?&#]", query):
        name, _, value = parameter.partition("=")
        if value and is_secret(name, value):
            yield from {value, value.replace("+", " ")}  # In a query, a plus sign may stand for a space.


def _in_login(user: str, password: str) -> Iterator[str]:
    if password:
        yield password
    # Some services take an API key as the user, with no password or with a fixed one.
    if user and (not password or looks_like_token(user)):
        yield user


def _in_basic_credentials(credentials: str) -> Iterator[str]:
    """The secrets in a login as HTTP Basic authentication sends it (RFC 7617). requests encodes it in Latin-1."""
    try:
        login = base64.b64decode(credentials, validate=True)
    except ValueError:
        return
    for encoding in ("utf-8", "latin-1"):
        user, _, password = login.decode(encoding, "replace").partition(":")
        yield from _in_login(user, password)
