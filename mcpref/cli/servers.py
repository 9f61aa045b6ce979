"""From SERVER on the command line to something that can be connected to.

- SERVER is a URL, else a name in the config file, else ``demo`` or a loopback URL without its scheme.
- Options on the command line win over the config file.
- A header or a variable is often a secret, so it goes to one server and never to all that are configured.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, TypeVar

from ..client.client import Client
from ..client.events import Event
from ..errors import ConfigError, NotFound
from ..masking import Secrets, mask_command, mask_url
from ..wire.listings import Prompt, Tool
from . import events, output, report_file
from .parser import Args, suggestion

if TYPE_CHECKING:
    from ..config import ServerConfig
    from ..skills import Skill
    from ..snapshots.pin import Pin

Named = TypeVar("Named", Tool, Prompt, "Skill")

_TIMEOUT = 30.0  # The client's default.
_NOT_PASSED_ON = ("target", "name", "keep_alive")
_AFTER_HOST = r"(:[0-9]+)?(/\S*)?"
_LOOPBACK = r"(localhost|127(\.(25[0-5]|2[0-4][0-9]|1?[0-9]?[0-9])){3}|\[::1\])"


class Server:
    """A server that the command line means. An unusable entry of the config file raises only when it is used."""

    def __init__(self, args: Args, name: str | None, source: str | list[str] | ServerConfig) -> None:
        self.name = name  # None for a bare URL or command
        self.config = None if isinstance(source, (str, list)) else source
        self._args, self._source = args, source
        self._client: Client | None = None

    @property
    def label(self) -> str:
        """What to call it in front of a person."""
        if self.name:
            return self.name
        return mask_url(self.target) if isinstance(self.target, str) else " ".join(mask_command(self.target))

    @property
    def target(self) -> str | list[str]:
        target: str | list[str] = self._own_options()["target"]
        return target

    @property
    def options(self) -> dict[str, Any]:
        """Keywords for a Client: those that the config file or the command line sets."""
        args = self._args
        options = {key: value for key, value in self._own_options().items() if key not in _NOT_PASSED_ON}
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
        return {**options, **{key: value for key, value in given.items() if value is not None}}

    @property
    def timeout(self) -> float:
        return float(self.options.get("timeout", _TIMEOUT))

    def for_line(self, line: Args) -> Server:
        """This server with the options of one line of the shell."""
        return Server(line, self.name, self._source)

    def auth(self) -> Any:
        """Its stored login as a requests-style auth; None where OAuth does not apply."""
        settings = self.config.oauth if self.config else None
        has_header = any(name.lower() == "authorization" for name in self.options.get("headers", ()))
        if not isinstance(self.target, str) or has_header or settings is False:
            return None
        from ..auth.oauth import for_server

        return for_server(self.target, settings, name=self.label, config_file=self.config.file if self.config else None)

    def connect(self, args: Args, **more: Any) -> Client:
        """A connected client, which is closed when the subcommand ends. A line of the shell gets the shell's."""
        if args.shell:
            lent: Client = args.shell.lend(args, **more)
            self._client = lent
            return lent
        options = {"name": self.name, "auth": self.auth(), "trace": args.tracer, **self.options, **more}
        _ = self.pin  # A snapshot that cannot be read is reported before the server is started.

        def show_logs_too(event: Event) -> None:
            events.show_log(event, client.secrets)
            if "on_event" in more:
                more["on_event"](event)

        if args.log_level:
            options["on_event"] = show_logs_too
        self._client = client = Client(self.target, **options)
        args.cleanup.callback(client.close)
        with output.if_slow(f"Waiting for {client.name} to start or answer..."):
            client.connect()
            if args.log_level:
                events.ask_for_logs(client, args.log_level)
        return client

    @cached_property
    def pin(self) -> Pin | None:
        if self.config is None or self.config.pin is None:
            return None
        from ..snapshots.pin import read_pin

        return read_pin(self.config)

    def without_pin(self) -> Server:
        return Server(self._args, self.name, replace(self.config, pin=None)) if self.config else self

    @property
    def hides(self) -> Callable[..., str | None]:
        """A function that says why the config file or its pin hides a tool, given as `Tool.raw`; None if neither does.

        Whoever has connections of their own also passes the `revision` that the tool was listed in. This is a property
        so that they hear of a snapshot that cannot be read when they ask for it, and not in the middle of their work.
        """
        config, pin = self.config, self.pin

        def hides(tool: Mapping[str, Any], revision: str | None = None) -> str | None:
            reason = config.hides(tool) if config else None
            if reason or pin is None:
                return reason
            if self._client:
                return pin.withholds(tool, self._client.secrets, self._client.protocol_version)
            return pin.withholds(tool, self.secrets, revision)

        return hides

    def find_tool(self, client: Client, name: str) -> Tool:
        tools = client.list_tools(timeout=self.timeout)
        self.refuse_hidden(client, name, tools)
        return find(client, "tool", name, [tool for tool in tools if not self.hides(tool.raw)])

    def refuse_hidden(self, client: Client, name: str, tools: list[Tool]) -> None:
        if reason := self.hides(next((tool.raw for tool in tools if tool.name == name), {"name": name})):
            raise NotFound(f"{name!r} is not offered: {reason}").at(client.name, "find the tool")

    @cached_property
    def secrets(self) -> Secrets:
        """Those in its target and options."""
        options = self.options
        return Secrets.of(self.target, **{name: options.get(name) for name in ("headers", "env", "auth", "proxies")})

    def _own_options(self) -> dict[str, Any]:
        if self.config is None:
            return {"target": self._source}
        return replace(self.config, oauth=False).client_options()  # `auth` decides, once -H is known


def find(client: Client, kind: str, name: str, items: list[Named]) -> Named:
    """The tool, prompt or skill of that name, or else an error that says which there are."""
    by_name = {item.name: item for item in items}
    if name not in by_name:
        hint = suggestion(name, by_name) or f"; it has {output.shorten(', '.join(by_name), 300) or 'none'}"
        raise NotFound(f"there is no {kind} {name!r}{hint}").at(client.name, f"find the {kind}")
    return by_name[name]


def one(args: Args) -> Server:
    """The server that SERVER or ``-- COMMAND`` names."""
    if args.shell:
        shells: Server = args.shell.server
        return shells.for_line(args)
    server = _named(args)
    if args.headers and not isinstance(server.target, str):
        output.warn("-H is ignored, since a stdio server has no headers; --env sets a variable")
    if args.env and isinstance(server.target, str):
        output.warn("--env is ignored, since a URL has no variables; -H sets a header")
    return server


def _named(args: Args) -> Server:
    word = args.server or ""
    if args.command or is_url(word):
        return Server(args, None, args.command or word)
    entries = {entry.name: entry for entry in _configured(args)}
    if word in entries:
        if not entries[word].enabled:
            raise ConfigError(f"the server {word!r} is switched off in the config file")
        return Server(args, word, entries[word])
    if word == "demo":
        from ..mock import MockServer

        transport = args.transport if args.transport in ("streamable_http", "sse") else "stdio"
        return Server(args, word, args.cleanup.enter_context(MockServer(transport=transport, record=False)).target)
    if is_url(url := with_scheme(word)):
        return Server(args, None, url)
    names = dict.fromkeys([*entries, "demo"])
    hint = f"; give an http(s) URL, {', '.join(names)}, or '-- COMMAND ...'"
    if re.match(r"[\w.-]+:[0-9]|[\w-]+(\.[\w-]+)+/", word):
        hint = "; if it is a URL, write https:// or http:// in front"
    hint = suggestion(word, names) or hint
    raise ConfigError(f"unknown server {mask_url(word)!r}{hint}")


def is_url(word: str) -> bool:
    return bool(re.match(r"https?://", word, re.IGNORECASE))


def with_scheme(word: str) -> str:
    """``localhost:8000/mcp`` as an http URL. Any word that does not start with a loopback host comes back as it is.

    Other hosts get no scheme. A configured name can look like a URL, as ``io.example/docs`` does, and a slip in
    typing it would send the request and its headers to a stranger.
    """
    return f"http://{word}" if re.fullmatch(_LOOPBACK + _AFTER_HOST, word, re.IGNORECASE) else word


def is_name(args: Args, word: str) -> bool:
    """Whether the word means a server, although it has no scheme."""
    return word == "demo" or with_scheme(word) != word or any(entry.name == word for entry in _configured(args))


def named(args: Args) -> bool:
    """Whether the command line names a server, instead of meaning all that are configured."""
    return args.server is not None or bool(args.command or args.shell)


def every(args: Args) -> list[Server]:
    """The named server, or else each configured one that is enabled. Never none."""
    if named(args):
        return [one(args)]
    entries = [entry for entry in _configured(args) if entry.enabled]
    if not entries:
        raise ConfigError("no server is named or configured; give a URL, demo, '-- COMMAND ...' or -c FILE")
    if len(entries) > 1 and (args.headers or args.env):
        raise ConfigError("-H and --env would go to every configured server; name the one that they are for")
    return [Server(args, entry.name, entry) for entry in entries]


def _configured(args: Args) -> list[ServerConfig]:
    from ..config import load_config

    entries = load_config(args.config)
    if args.output is not None:  # The config file may have been found without being named.
        report_file.refuse_overwriting(args.output, {str(entry.file) for entry in entries if entry.file})
    return entries
