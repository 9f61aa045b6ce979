"""A client's options: checked before anything is started, and turned into transports."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Union

from ..errors import ConfigError
from ..limits import Limits
from ..masking import mask_command, mask_url, printable
from ..trace import Tracer
from ..transports.base import Transport
from ..wire.headers import TOKEN
from ..wire.revisions import MODERN, REVISIONS

Path = Union[str, "os.PathLike[str]"]
Target = Union[str, Sequence[Path]]

_KINDS: dict[str, tuple[Any, str]] = {
    "limits": (Limits, "a Limits"),
    "env": (Mapping, "a mapping"),
    "headers": (Mapping, "a mapping"),
    "proxies": (Mapping, "a mapping from scheme to URL"),
    "cwd": ((str, os.PathLike), "a path"),
    "verify": ((bool, str, os.PathLike), "True, False or the path of a CA bundle"),
    "cert": ((str, os.PathLike, tuple, list), "a path, or (certificate, key)"),
    "auth": ((Callable, tuple, list), "a requests-style auth object or (user, password); a token goes in headers"),
}


@dataclass(repr=False)  # it holds secrets
class Options:
    target: Any
    transport: str
    protocol_version: str | None
    timeout: float
    startup_timeout: float
    keep_alive: float
    reconnect: bool
    retry: bool
    limits: Limits
    env: Mapping[str, str] | None
    cwd: Any
    headers: Mapping[str, str] | None
    web: dict[str, Any]  # auth, verify, cert and proxies

    def __post_init__(self) -> None:
        self.target = _url(self.target) if isinstance(self.target, str) else _command(self.target)
        self.transports = ["streamable_http", "sse"] if isinstance(self.target, str) else ["stdio"]
        if self.transport not in ("auto", *self.transports):
            kind = "a URL" if isinstance(self.target, str) else "a command"
            raise ConfigError(
                f"transport for {kind} must be auto or {' or '.join(self.transports)}, not {self.transport!r}"
            )
        if self.protocol_version not in (None, *REVISIONS):
            raise ConfigError(f"protocol_version must be one of {', '.join(REVISIONS)}, not {self.protocol_version!r}")
        if self.protocol_version in MODERN and self.transport == "sse":
            raise ConfigError(f"revision {self.protocol_version} has no HTTP+SSE transport; use streamable_http")
        if self.transport != "auto" or self.protocol_version in MODERN:
            self.transports = self.transports[:1] if self.transport == "auto" else [self.transport]
        seconds("timeout", self.timeout)
        seconds("startup_timeout", self.startup_timeout)
        self.keep_alive = self.keep_alive and min(seconds("keep_alive", self.keep_alive), 1e6)
        self.web["verify"] = True if self.web["verify"] is None else self.web["verify"]  # as in requests
        for name, value in {
            "limits": self.limits,
            "env": self.env,
            "headers": self.headers,
            "cwd": self.cwd,
            **self.web,
        }.items():
            kinds, what = _KINDS[name]
            if value is not None and (not isinstance(value, kinds) or (name == "verify" and value == "")):
                raise ConfigError(f"{name} must be {what}, not {type(value).__name__}")
        self.cwd = _plain(self.cwd)
        self.env = {str(name): _text(f"env {name!r}", value) for name, value in (self.env or {}).items()}
        self.headers = {name: _header(name, value) for name, value in (self.headers or {}).items()}
        self.web = {name: _plain(value) for name, value in self.web.items()}
        for name in ("auth", "cert"):
            if isinstance(self.web[name], tuple) and len(self.web[name]) != 2:
                raise ConfigError(f"{name} must be {_KINDS[name][1]}")

    def label(self) -> str:
        """A short name for the server, without secrets."""
        if isinstance(self.target, str):
            return printable(re.split("[?#]", mask_url(self.target).partition("://")[2])[0].rpartition("@")[2])
        # The program and what it runs: "npx server-filesystem", "python server.py". A flag's value may be a secret.
        words = [
            os.path.basename(word)
            for before, word in zip(["", *self.target], mask_command(self.target))
            if word[:1] != "-" and (before[:1] != "-" or before in ("-m", "-y") or word.endswith((".py", ".js")))
        ]
        return printable(" ".join(word for word in words[:2] if re.fullmatch(r"[\w@.+-]{1,60}", word)) or "server")

    def make_transport(self, tracer: Tracer, name: str, session: bool) -> Transport:
        # Imported here, so that a program pays only for the transports that it uses.
        if name == "stdio":
            from ..transports.stdio import Stdio

            return Stdio(self.target, self.env, self.cwd, self.limits, tracer)
        from ..system import http as exchange
        from ..transports import http, http_session, http_sse

        web = exchange.HttpPool(
            self.target, tracer=tracer, limit=self.limits.message_size, headers=self.headers, **self.web
        )
        kind = http_sse.HttpSse if name == "sse" else http_session.HttpSession if session else http.Http
        return kind(web, self.limits, self.retry)


def seconds(name: str, value: Any) -> float:
    if isinstance(value, bool) or not isinstance(value, (int, float)) or not value > 0:
        raise ConfigError(f"{name} must be a number of seconds above zero, not {value!r}")
    return value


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


def _header(name: Any, value: Any) -> str:
    if not isinstance(name, str) or not re.fullmatch(TOKEN, name):
        raise ConfigError(f"{mask_command([str(name)])[0]!r} is not a header name")
    text = _text(f"header {name}", value).strip()  # a token read from a file ends in a newline
    if not re.fullmatch(r"[\t\x20-\x7e\xa0-\xff]*", text):
        raise ConfigError(f"header {name} holds a line break or another character that HTTP cannot carry")
    return text


def _text(what: str, value: Any) -> str:
    if isinstance(value, bool) or not isinstance(value, (str, int, float, os.PathLike)):
        raise ConfigError(f"{what} must be text, not {type(value).__name__}")
    return str(_plain(value))


def _plain(value: Any) -> Any:
    """`value` with its Path objects as strings."""
    if type(value) in (tuple, list):
        return tuple(map(_plain, value))
    return os.fspath(value) if isinstance(value, os.PathLike) else value
