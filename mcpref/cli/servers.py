"""From SERVER on the command line to something that can be connected to.

- SERVER is a URL, else a name in the config file, else ``demo``. A config file may give that name to its own server.
- Options on the command line win over the config file.
- A header or a variable is often a secret, so it goes to one server and never to all that are configured.
"""

from __future__ import annotations

import os
import re
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

from ..errors import ConfigError
from ..masking import mask_command, mask_url
from .parser import Args, suggestion

if TYPE_CHECKING:
    from ..client import Client
    from ..hub.config import ServerConfig


@dataclass(frozen=True)
class Server:
    """A server that the command line means, with its options applied."""

    name: str | None  # None for a bare URL or command
    target: str | list[str] = field(repr=False)
    options: dict[str, Any] = field(repr=False)  # keywords for Client; only those that someone set
    config: ServerConfig | None = None  # its entry in the config file

    @property
    def label(self) -> str:
        """What to call it in front of a person."""
        return self.name or (mask_url(self.target) if isinstance(self.target, str) else mask_command(self.target))

    def auth(self) -> Any:
        """Its stored login as a requests-style auth; None where OAuth does not apply."""
        settings = self.config.oauth if self.config else None
        has_header = any(name.lower() == "authorization" for name in self.options.get("headers", ()))
        if not isinstance(self.target, str) or has_header or settings is False:
            return None
        from ..auth.oauth import for_server

        return for_server(self.target, settings, name=self.label)

    def connect(self, args: Args, **more: Any) -> Client:
        """A connected client, which is closed when the verb ends."""
        from ..client import Client

        options = {"name": self.name, "auth": self.auth(), "trace": args.tracer, **self.options, **more}
        client = Client(self.target, **options)
        args.cleanup.callback(client.close)
        client.connect()
        return client


def one(args: Args) -> Server:
    """The server that SERVER or ``-- COMMAND`` names."""
    if args.command:
        return _with_options(args, Server(None, args.command, {}))
    word = args.server or ""
    if re.match(r"https?://", word, re.IGNORECASE):
        return _with_options(args, Server(None, word, {}))
    entries = _configured(args) if word != "demo" or _may_have_config(args) else []
    for entry in entries:
        if entry.name == word:
            return _with_options(args, _from_config(entry))
    if word == "demo":
        return _with_options(args, _demo(args))
    names = [entry.name for entry in entries] + ["demo"]
    hint = suggestion(word, names) or f"; give an http(s) URL, one of {', '.join(names)}, or '-- COMMAND ...'"
    raise ConfigError(f"unknown server {mask_url(word)!r}{hint}")


def named(args: Args) -> bool:
    """Whether the command line names a server, instead of meaning all that are configured."""
    return args.server is not None or bool(args.command)


def every(args: Args) -> list[Server]:
    """The named server, or else each configured one that is enabled. Never none."""
    if named(args):
        return [one(args)]
    entries = [entry for entry in _configured(args) if entry.enabled]
    if not entries:
        raise ConfigError("no server is named or configured; give a URL, demo, '-- COMMAND ...' or -c FILE")
    if len(entries) > 1 and (args.headers or args.env):
        raise ConfigError("-H and --env would go to every configured server; name the one that they are for")
    return [_with_options(args, _from_config(entry)) for entry in entries]


def _may_have_config(args: Args) -> bool:
    """Spares `demo` the import of the config reader."""
    return bool(args.config or os.environ.get("MCP_CONFIG_PATH"))


def _configured(args: Args) -> list[ServerConfig]:
    from ..hub.config import load_config

    return load_config(args.config)


def _from_config(entry: ServerConfig) -> Server:
    options = {"transport": entry.transport, "headers": entry.headers, "env": entry.env, "cwd": entry.cwd}
    return Server(entry.name, entry.url or list(entry.command), {k: v for k, v in options.items() if v}, entry)


def _demo(args: Args) -> Server:
    from ..mock import MockServer

    transport = args.transport if args.transport in ("streamable_http", "sse") else "stdio"
    return Server("demo", args.cleanup.enter_context(MockServer(transport=transport)).target, {})


def _with_options(args: Args, server: Server) -> Server:
    options = dict(server.options)
    if args.headers:
        overridden = {name.lower() for name in args.headers}
        kept = {name: value for name, value in options.get("headers", {}).items() if name.lower() not in overridden}
        options["headers"] = {**kept, **args.headers}
    if args.env:
        options["env"] = {**options.get("env", {}), **args.env}
    given = {
        "transport": args.transport,
        "protocol_version": None if args.revision == "all" else args.revision,
        "timeout": args.timeout,
        "startup_timeout": args.timeout,
    }
    options.update({key: value for key, value in given.items() if value is not None})
    return replace(server, options=options)
