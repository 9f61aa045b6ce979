"""One server's settings, whether they came from a file or from code. Settings that cannot work are refused at once."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from ..errors import ConfigError
from ..masking import mask_command, mask_url
from ..wire.jsonrpc import member
from . import values
from .globs import allows, matches, plain_name
from .policy import read_policy

TRANSPORTS = ("auto", "stdio", "streamable_http", "sse")
READ_ONLY_LEVELS = (False, True, "strict")


def _or_none(read: Callable[[Any], Any]) -> Callable[[Any], Any]:
    return lambda value: None if value is None else read(value)


# Each also copies, so that what the caller goes on to do with a list or a map cannot change a config.
_READERS: dict[str, Callable[[Any], Any]] = {
    **dict.fromkeys(("command", "include_tools"), _or_none(values.texts)),
    **dict.fromkeys(("url", "cwd", "pin"), _or_none(values.text)),
    **dict.fromkeys(("env", "headers"), lambda value: values.text_map(value or {})),
    **dict.fromkeys(("enabled", "required"), values.flag),
    **dict.fromkeys(("timeout", "startup_timeout"), _or_none(values.seconds)),
    "keep_alive": lambda value: values.seconds(value or 0),
    "exclude_tools": values.texts,
    "tool_policies": values.mapping,
}


@dataclass(frozen=True, repr=False)
class ServerConfig:
    """How to reach one server, and what the hub may do with it. Give every field but `name` by keyword.

    Times are seconds. `error` says why an entry of a file is unusable: it is raised when that server is used, so that
    the file's other servers still work. docs/config.md describes the other fields.
    """

    name: str
    command: Sequence[str] | None = None
    url: str | None = None
    transport: str = "auto"
    env: Mapping[str, str] = field(default_factory=dict)
    cwd: str | None = None
    headers: Mapping[str, str] = field(default_factory=dict)
    oauth: Mapping[str, Any] | bool | None = None
    auth: Any = None
    protocol_version: str | None = None
    enabled: bool = True
    required: bool = False
    timeout: float | None = None
    startup_timeout: float | None = None
    keep_alive: float = 0
    include_tools: Sequence[str] | None = None
    exclude_tools: Sequence[str] = ()
    read_only: bool | str = False
    policy: Mapping[str, Any] = field(default_factory=dict)
    tool_policies: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    error: str | None = None
    file: str | None = field(default=None, compare=False)
    pin: str | None = None

    def __post_init__(self) -> None:
        try:
            for key, read in _READERS.items():
                try:
                    self._set(key, read(getattr(self, key)))
                except ValueError as error:
                    raise ValueError(f"{key}: {error}") from None
            self._set("policy", read_policy(self.policy, "policy"))
            self._set("tool_policies", {t: read_policy(p, f"tool_policies.{t}") for t, p in self.tool_policies.items()})
            if self.error is None:
                self._check()
        except ValueError as error:
            raise ConfigError(str(error)).at(self.name, "config") from None
        if "timeout_ms" in self.policy:
            self._set("timeout", self.policy["timeout_ms"] / 1000)
        if self.command and self.transport == "auto":
            self._set("transport", "stdio")

    def _set(self, key: str, value: object) -> None:
        object.__setattr__(self, key, value)

    def _check(self) -> None:
        if not isinstance(self.name, str) or not self.name.strip():
            raise ValueError("a server needs a name")
        if self.transport not in TRANSPORTS:
            raise ValueError(f"transport: use one of {', '.join(TRANSPORTS)}")
        if bool(self.command) == bool(self.url):
            raise ValueError("give either a command or a url" + (", not both" if self.url else ""))
        if self.transport != "auto" and (self.transport == "stdio") != bool(self.command):
            raise ValueError(f"the {self.transport} transport needs a {'url' if self.command else 'command'}")
        if self.url and not self.url.lower().startswith(("http://", "https://")):
            raise ValueError("url: must begin with http:// or https://")
        if not isinstance(self.oauth, (Mapping, bool, type(None))):
            raise ValueError("oauth: must be a map of settings, true or false")
        if self.pin is not None and not self.pin.strip():
            raise ValueError("pin: must name a snapshot's file")
        if self.read_only not in READ_ONLY_LEVELS:
            raise ValueError('read_only: must be true, false or "strict"')
        for key in ("timeout", "startup_timeout"):
            if getattr(self, key) is not None and getattr(self, key) < 0.001:
                raise ValueError(f"{key}: must be more than zero")

    def client_options(self) -> dict[str, Any]:
        """The arguments for one client of this server: `mcpref.connect(**config.client_options())`.

        A URL server gets the stored OAuth login, unless it has `auth` or an Authorization header, or `oauth` is false.
        """
        if self.error is not None:
            raise ConfigError(self.error).at(self.name, "config")
        options: dict[str, Any] = {
            "target": self.url or list(self.command or ()),
            "name": self.name,
            "transport": self.transport,
            "protocol_version": self.protocol_version,
            "timeout": self.timeout,
            "startup_timeout": self.startup_timeout,
            "keep_alive": self.keep_alive,
        }
        if self.url is None:
            options.update(env=dict(self.env), cwd=self.cwd)
        else:
            options["headers"] = dict(self.headers)
            if self.auth is not None:
                options["auth"] = self.auth
            elif self.oauth is not False and "authorization" not in map(str.lower, self.headers):
                # This is imported late, because a hub of stdio servers needs none of it.
                from ..auth.oauth import for_server

                settings = self.oauth if isinstance(self.oauth, Mapping) else None
                options["auth"] = for_server(self.url, settings, name=self.name, config_file=self.file)
        return {key: value for key, value in options.items() if value is not None}

    def hides(self, tool: Mapping[str, Any], *, read_only: bool | str = False) -> str | None:
        """Why a tool, given as `Tool.raw`, is not to be offered; None if it is. The stricter `read_only` counts.

        This reads no file, so it does not apply `pin`.
        """
        name, alias = tool["name"], plain_name(tool["name"])  # A host's denial of `files.delete` says `files_delete`.
        if any(matches(pattern, name) or matches(pattern, alias) for pattern in self.exclude_tools):
            return "excluded by the config"
        if not allows(self.include_tools, name, alias):
            return "not among the tools that the config includes"
        reads_only = member(tool.get("annotations"), "readOnlyHint", bool)
        destroys = member(tool.get("annotations"), "destructiveHint", bool)
        # The specification gives `destructiveHint` a meaning only where `readOnlyHint` is not true.
        if reads_only or not (self.read_only or read_only):
            return None
        if reads_only is False or destroys:
            return "read_only is set, and the tool says that it writes"
        if "strict" in (self.read_only, read_only):
            return "read_only is strict, and the tool does not say that it only reads"
        return None

    def __repr__(self) -> str:
        target = mask_url(self.url) if self.url else mask_command(self.command or [])
        return f"ServerConfig({self.name!r}, {target!r}, transport={self.transport!r}, enabled={self.enabled})"
