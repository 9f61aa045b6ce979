"""Where a server is and how to reach it, checked before anything is started. The client and the checker share this."""

from __future__ import annotations

import functools
import os
import re
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, Callable, Optional, Union

from ..errors import ConfigError
from ..masking import Secrets, mask_command, mask_url, printable
from ..trace import Tracer
from ..wire.headers import TOKEN
from ..wire.revisions import MODERN, REVISIONS

if TYPE_CHECKING:
    from ..system.http_cookies import Cookies
    from ..system.http_pool import HttpPool

Path = Union[str, "os.PathLike[str]"]
Target = Union[str, Sequence[Path]]
Env = Optional[Mapping[str, Union[Path, float]]]
Cert = Union[Path, Sequence[Path], None]
Auth = Union[Callable[[Any], object], tuple[Any, ...], list[Any], None]  # An auth object, or (user, password).

# For each option, the types that it may have and how to describe them.
_TYPES: dict[str, tuple[Any, str]] = {
    "env": (Mapping, "a mapping"),
    "headers": (Mapping, "a mapping"),
    "proxies": (Mapping, "a mapping from scheme to URL"),
    "cwd": ((str, os.PathLike), "a path"),
    "verify": ((bool, str, os.PathLike), "True, False or the path of a CA bundle"),
    "cert": ((str, os.PathLike, tuple, list), "a path, or (certificate, key)"),
    "auth": ((Callable, tuple, list), "a requests-style auth object or (user, password); a token goes in headers"),
}


class ServerTarget:
    """A URL or a command, with the options that go with it. A wrong one raises ConfigError."""

    def __init__(
        self,
        target: Target,
        *,
        transport: str = "auto",
        protocol_version: str | None = None,
        env: Env = None,
        cwd: Path | None = None,
        headers: Mapping[str, str] | None = None,
        auth: Auth = None,
        verify: bool | Path | None = True,
        cert: Cert = None,
        proxies: Mapping[str, str] | None = None,
    ) -> None:
        self.address: str | list[str] = _url(target) if isinstance(target, str) else _command(target)
        self.protocol_version = protocol_version  # None leaves the choice to negotiation.
        self.transports = _transports_to_try(self.address, transport, protocol_version)
        self.cwd: str | None = _option("cwd", cwd)
        self.env = {str(name): _text(f"env {name!r}", value) for name, value in (_option("env", env) or {}).items()}
        self.headers = checked_headers(headers)
        self.http_options: dict[str, Any] = {
            "auth": _option("auth", auth),
            "verify": True if verify is None else _option("verify", verify),  # None means the default, as in requests.
            "cert": _option("cert", cert),
            "proxies": _option("proxies", proxies),
        }

    def secrets(self) -> Secrets:
        """The secrets among these options, to be masked wherever the server repeats them."""
        auth, proxies = self.http_options["auth"], self.http_options["proxies"]
        return Secrets.of(self.address, self.headers, self.env, auth=auth, proxies=proxies)

    def label(self) -> str:
        """A short name for the server, without secrets."""
        if isinstance(self.address, str):
            without_scheme = mask_url(self.address).partition("://")[2]
            without_query = re.split("[?#]", without_scheme)[0]
            return printable(without_query.rpartition("@")[2])
        # The program and what it runs, as in "npx server-filesystem" or "python server.py".
        words = []
        for before, word in zip(["", *self.address], mask_command(self.address)):
            names_a_script = before in ("-m", "-y") or word.endswith((".py", ".js"))
            may_be_secret = before.startswith("-") and not names_a_script
            if not word.startswith("-") and not may_be_secret:
                words.append(os.path.basename(word))
        return printable(" ".join(word for word in words[:2] if re.fullmatch(r"[\w@.+-]{1,60}", word)) or "server")

    @functools.cached_property
    def cookies(self) -> Cookies:
        """Those that the server has set so far, for each new connection to start with."""
        from ..system.http_cookies import Cookies

        return Cookies()

    def http_pool(
        self, tracer: Tracer, limit: int, cookies: Cookies | None = None, like: HttpPool | None = None
    ) -> HttpPool:
        """New HTTP connections to a URL, on which a reply may have `limit` bytes."""
        from ..system.http_pool import HttpPool  # It is slow to import, and a stdio server never needs it.

        options = {"headers": self.headers, "cookies": cookies, "like": like, **self.http_options}
        return HttpPool(str(self.address), tracer=tracer, limit=limit, **options)


def checked_headers(headers: Any) -> dict[str, str]:
    return {name: _header(name, value) for name, value in (_option("headers", headers) or {}).items()}


def _transports_to_try(address: str | list[str], transport: str, protocol_version: str | None) -> list[str]:
    kind, possible = ("a URL", ["streamable_http", "sse"]) if isinstance(address, str) else ("a command", ["stdio"])
    if transport not in ("auto", *possible):
        raise ConfigError(f"transport for {kind} must be auto or {' or '.join(possible)}, not {transport!r}")
    if protocol_version not in (None, *REVISIONS):
        raise ConfigError(f"protocol_version must be one of {', '.join(REVISIONS)}, not {protocol_version!r}")
    if protocol_version in MODERN:
        if transport == "sse":
            raise ConfigError(f"revision {protocol_version} has no HTTP+SSE transport; use streamable_http")
        return possible[:1]
    return possible if transport == "auto" else [transport]


def _url(url: str) -> str:
    url = url.strip()
    if not re.match(r"(?i)https?://[^/?#\s]", url):
        shown = mask_command([mask_url(url)])[0]
        raise ConfigError(
            f"{shown!r} is not an http:// or https:// URL; a command is a list, such as ['python', 'server.py']"
        )
    return url


def _command(command: Any) -> list[str]:
    if not isinstance(command, (list, tuple)) or not command or not command[0]:
        raise ConfigError("the server must be a URL, or a command as a list such as ['python', 'server.py']")
    return [_text(f"word {index} of the command", word) for index, word in enumerate(command, 1)]


def _option(name: str, value: Any) -> Any:
    """The value of one of the options in `_TYPES`, with paths as strings and pairs as tuples."""
    types, description = _TYPES[name]
    # requests would take an empty string to mean that certificates are not to be checked.
    disables_tls_by_accident = name == "verify" and value == ""
    if value is not None and (not isinstance(value, types) or disables_tls_by_accident):
        raise ConfigError(f"{name} must be {description}, not {type(value).__name__}")
    if value is None or type(value) not in (tuple, list):
        return _without_path(value)
    if len(value) != 2:
        raise ConfigError(f"{name} must be {description}")
    return tuple(map(_without_path, value))


def _header(name: Any, value: Any) -> str:
    if not isinstance(name, str) or not re.fullmatch(TOKEN, name):
        raise ConfigError(f"{mask_command([str(name)])[0]!r} is not a header name")
    text = _text(f"header {name}", value).strip()  # A token that was read from a file ends in a newline.
    if not re.fullmatch(r"[\t\x20-\x7e\xa0-\xff]*", text):
        raise ConfigError(f"header {name} holds a line break or another character that HTTP cannot carry")
    return text


def _text(what: str, value: Any) -> str:
    if isinstance(value, bool) or not isinstance(value, (str, int, float, os.PathLike)):
        raise ConfigError(f"{what} must be text, not {type(value).__name__}")
    return str(_without_path(value))


def _without_path(value: Any) -> Any:
    return os.fspath(value) if isinstance(value, os.PathLike) else value
