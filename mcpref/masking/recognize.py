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
from urllib.parse import unquote

# The scheme, the login, the host, the path and the rest. People leave a slash in a password unescaped, so a login may
# have one after its colon, unless what follows the colon is a port.
URL_PARTS = r"(?s)(.*?://)(?:([^/?#]*|[^/?#:\[]*:(?!\d*/)[^?#@]*)@)?([^/?#]*)([^?#]*)(.*)"

# Names of headers, variables, flags and query parameters that may hold a secret.
_SENSITIVE_NAME = (
    r"(?i)auth(?!or$)|token|secret|passw|pwd$|credential|cookie|session|signature|key|(^|[^a-z])(pat|pass)$"
)
# These look sensitive and are not: a server's challenge, and the shell's working directories.
_PUBLIC_NAME = r"(?i)(www|proxy)-authenticate|pwd|oldpwd"
# Names that hardly ever hold anything else. `progressToken` and a tool's `key` are not among them.
_CREDENTIAL_NAME = (
    r"(?i)(^|access|refresh|auth|api|id|bearer|[_-])token$|secret$|passw(or)?d$|api.?key$|^authorization$"
)

_TOKEN = r"""(?x)
      (?=[\w=-]*\d) (?=[\w=-]*[A-Za-z]) [\w=-]{24,}         # one long word that mixes letters and digits
    | (sk|pk|rk|gh[pousr]|glpat|xox[a-z]) [_-] [\w-]{8,}    # the prefix of a well-known issuer
    | eyJ [\w.-]{20,}                                       # a JSON Web Token
"""
_PACKAGE_NAME = r"[a-z]+\d*(-[a-z]+\d*){2,}"  # A long one, such as mcp-server-for-s3-buckets, resembles a token.
_PLAIN_WORD = r"[A-Za-z_-]{,15}|[\d.]{,5}"

# `--token=x`, `KEY=x` and `Authorization: Bearer x`, anywhere in a shell line. The lookahead lets matches overlap, as
# they do in `--env=KEY=x`.
_ASSIGNMENT = r"""(?x) (?=
    (?<![\w/-]) ([\w-]+) ["']?
    (?: = | :(?!//)[ ]* )
    ["']? ( (?:(?i:bearer|basic)[ ])? [^\s"'&]+ )
)"""
_FLAG_AND_VALUE = r"(?<!\S)(--[\w-]+) +([^\s-]\S*)"
_COOKIE_HEADER = r"""(?i)\b(cookie): *([^"'\n]+)"""


def looks_like_token(value: str) -> bool:
    return bool(re.fullmatch(_TOKEN, value))


def is_credential_name(name: str) -> bool:
    return bool(re.search(_CREDENTIAL_NAME, name))


def is_secret(name: str, value: str) -> bool:
    """Whether the value of a header, a variable, a flag or a query parameter is a secret."""
    if re.fullmatch(_PUBLIC_NAME, name):
        return False
    has_auth_scheme = value.lower().startswith(("bearer ", "basic "))
    return bool(re.search(_SENSITIVE_NAME, name)) or has_auth_scheme or looks_like_token(value)


def in_setting(name: str, value: str) -> Iterator[str]:
    """The secrets in a header or an environment variable."""
    if is_secret(name, value):
        yield value
        yield from _in_cookies(name, value)
    if name.lower().endswith("_proxy"):
        yield from in_proxy(value)
    yield from _in_structure(value)
    for inner_name, inner_value in _assignments(value):
        yield from _in_field(inner_name, inner_value)


def in_command(command: Sequence[str]) -> Iterator[list[str]]:
    """For each word of a command, the secrets in it."""
    for before, word in zip(["", *command], command):
        follows_flag = re.fullmatch(r"--?[\w-]+", before) and not word.startswith("-")
        flag = before if follows_flag else ""
        candidates = _assignments(word)
        if flag or not re.fullmatch(_PACKAGE_NAME, word):
            candidates.append((flag, word))
        found = list(_in_structure(word))
        for name, value in candidates:
            if value and is_secret(name, value):
                found += [value, *_in_cookies(name, value)]
        yield found


def in_proxy(url: str) -> Iterator[str]:
    """The secrets in the URL of a proxy, which may be written without its scheme."""
    return _in_url(url if "://" in url else f"http://{url}")


def in_auth(auth: Any) -> Iterator[str]:
    """The secrets in the `auth` option: a (user, password) pair, or an object such as requests' HTTPBasicAuth."""
    is_pair = isinstance(auth, (tuple, list))
    attributes = dict(zip(("username", "password"), auth)) if is_pair else getattr(auth, "__dict__", {})
    texts = {
        name: value.decode("latin-1") if isinstance(value, bytes) else str(value)
        for name, value in attributes.items()
        if isinstance(value, (str, bytes, int))
    }
    yield from (value for name, value in texts.items() if is_credential_name(name))
    if "username" in texts and "password" in texts:
        yield from _in_login(texts["username"], texts["password"])
        yield _basic_credentials(texts["username"], texts["password"])


def with_parts(secret: str) -> Iterator[str]:
    """`secret`, and each part of it that is a secret by itself."""
    secret = secret.strip()
    scheme, _, credentials = secret.partition(" ")
    if scheme.lower() in ("bearer", "basic", "token") and credentials:
        secret = credentials.strip()  # The name of the scheme is public.
    elif re.fullmatch(r"[\w-]+ \S+", secret) and not _is_plain(credentials):
        yield credentials  # The first word may be a scheme, as in `ApiKey x`, or a part of the secret.
    yield secret

    if scheme.lower() == "basic":
        yield from _in_basic_credentials(secret)
    if login := re.fullmatch(r"([\w.@-]+):(?![/\\])(\S{6,})", secret):
        yield from _in_login(*login.groups())
    lines = [line.strip() for line in secret.splitlines()]
    if len(lines) > 1 and not secret.startswith(("{", "[")):
        # The BEGIN and END lines of a PEM key are public.
        yield from (line for line in lines if not line.startswith("-----") and not _is_plain(line))
    yield from _in_structure(secret)


def _is_plain(value: str) -> bool:
    return bool(re.fullmatch(_PLAIN_WORD, value))


def _assignments(text: str) -> list[tuple[str, str]]:
    return [pair for pattern in (_ASSIGNMENT, _FLAG_AND_VALUE, _COOKIE_HEADER) for pair in re.findall(pattern, text)]


def _in_structure(text: str) -> Iterator[str]:
    """The secrets in JSON, in URLs and in a list of fields, such as a connection string."""
    if text.lstrip().startswith(("{", "[")):
        try:
            yield from _in_json("", json.loads(text))
            return
        except (ValueError, RecursionError):
            pass  # It only looked like JSON.
    for word in text.split():
        yield from _in_url(word)
    for name, value in _fields(text):
        yield from _in_field(name, value)


def _in_json(name: str, value: Any) -> Iterator[str]:
    if isinstance(value, dict):
        for key, item in value.items():
            yield from _in_json(key, item)
    elif isinstance(value, list):
        for item in value:
            yield from _in_json(name, item)
    elif isinstance(value, str):
        yield from _in_field(name, value)
        yield from _in_structure(value)


def _fields(text: str) -> Iterator[tuple[str, str]]:
    """The names and values in `a=1; b="2"`, `a=1, b='2'` or `a=1 b={2}`."""
    # Where semicolons separate the fields, a value may have spaces and commas.
    unquoted = r"[^;]*" if ";" in text else r"[^\s,&]*"
    field = rf"""(?<![\w-])([\w-]+) ?= ?(?:"([^"]*)"|'([^']*)'|\{{([^{{}}]*)\}}|({unquoted}))"""
    for name, *alternatives in re.findall(field, text):
        yield name, "".join(alternatives).strip()


def _in_field(name: str, value: str) -> Iterator[str]:
    """The secrets in one field of a larger value."""
    surely_secret = is_credential_name(name) or name in ("Pwd", "pwd", "pass", "passphrase")
    # Fields such as `auth=basic` and `token_uri=https://...` are settings, and masking those would garble other text.
    is_setting = _is_plain(value) or re.match(r"https?://", value)
    if value and (surely_secret or (is_secret(name, value) and not is_setting)):
        yield value
        yield from _in_cookies(name, value)


def _in_cookies(name: str, header: str) -> Iterator[str]:
    if "cookie" in name.lower():
        for cookie, value in _fields(header + ";"):
            # Any cookie may be the session's, but one such as `theme=dark` is not.
            if value and (is_secret(cookie, value) or not _is_plain(value)):
                yield value


def _in_url(url: str) -> Iterator[str]:
    parts = re.fullmatch(URL_PARTS, url)
    if parts is None:
        return
    _, login, _, path, query = parts.groups()
    if login:
        user, _, password = login.partition(":")
        yield from _in_login(user, password)
        yield _basic_credentials(unquote(user), unquote(password))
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


def _basic_credentials(user: str, password: str) -> str:
    """A login as HTTP Basic authentication sends it (RFC 7617). requests encodes it in Latin-1."""
    return base64.b64encode(f"{user}:{password}".encode("latin-1", "replace")).decode()


def _in_basic_credentials(credentials: str) -> Iterator[str]:
    try:
        login = base64.b64decode(credentials, validate=True)
    except ValueError:
        return
    for encoding in ("utf-8", "latin-1"):
        user, _, password = login.decode(encoding, "replace").partition(":")
        yield from _in_login(user, password)
