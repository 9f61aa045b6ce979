"""Finding a config file, and the servers in it.

Servers are found by a file's content, never by its name. A file that cannot be read raises; an entry that cannot be
used fails only its own server, by coming back with `error` set.
"""

from __future__ import annotations

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ..errors import ConfigError
from ..masking import printable
from ..trace import log
from . import values
from .documents import MAX_SIZE, read_document
from .server_config import ServerConfig
from .spellings import LAUNCH_KEYS, dig, read_entry
from .variables import Variables

DEFAULT_FILES = ("mcp.json", ".mcp.json", "mcp.yaml")
WRAPPERS = ("mcpServers", "servers", "mcp_servers", "context_servers", "mcp.servers", "tools.mcp_servers")
_PARTS = ("args", "env", "headers", "type", "transport", "required")
_OWN_KEYS = ("keep_alive", "tool_policies", "read_only", "policy", "pin")


def load_config(
    path: str | os.PathLike[str] | None = None, *, lenient: bool = False, max_size: int = MAX_SIZE
) -> list[ServerConfig]:
    """The servers of a JSON, YAML or TOML file, in its order, including those that are switched off or unusable.

    Without `path`: the file that MCP_CONFIG_PATH names, else mcp.json, .mcp.json or mcp.yaml in the current folder,
    else no servers. A file that is missing, malformed or over `max_size` bytes raises ConfigError; with `lenient`
    that is logged and there are no servers.
    """
    path = path or os.environ.get("MCP_CONFIG_PATH") or next(filter(os.path.isfile, DEFAULT_FILES), None)
    if path is None:
        return []
    try:
        return _File(Path(os.path.expanduser(path)), max_size).servers()
    except ConfigError as error:
        if not lenient:
            raise
        log.warning("%s", printable(str(error)))
        return []


def _launches(entry: Any) -> bool:
    return any(isinstance(dig(entry, key), (str, list)) for key in LAUNCH_KEYS)


class _File:
    def __init__(self, path: Path, max_size: int) -> None:
        self.path = path
        self.document, self.syntax = read_document(path, max_size)
        if not isinstance(self.document, (dict, list, type(None))):
            raise ConfigError(f'{path}: line 1: expected a map of servers, such as {{"mcpServers": {{...}}}}')
        self.folder = folder = Path(os.path.abspath(path)).parent
        self.workspace = folder.parent if folder.name.startswith(".") else folder
        inputs = dig(self.document, "inputs") or dig(self.document, "mcp.inputs")
        self.variables = Variables(self.workspace, inputs, os.environ)

    def warn(self, text: str) -> None:
        log.warning("%s", printable(f"{self.path}: {text}"))

    def servers(self) -> list[ServerConfig]:
        found: dict[str, ServerConfig] = {}
        for where, name, entry in self.entries():
            config = self.server(where, name, entry)
            if config is None:
                continue
            if name in found:
                self.warn(f"the server {name!r} is given twice; the last one counts")
            found[name] = config
        if self.document is None:
            self.warn("is empty, so there are no servers")
        return list(found.values())

    def entries(self) -> Iterator[tuple[str, str, Any]]:
        """Each entry's path in the file, its name, and the entry."""
        wrapped = False
        for wrapper in WRAPPERS:
            servers = dig(self.document, wrapper)
            if servers is None or _launches(servers):  # A server may itself be called "servers".
                continue
            if not isinstance(servers, (dict, list)):
                raise ConfigError(f"{self.path}: {wrapper}: must be a map of servers, or a list of servers with names")
            wrapped = True
            yield from _named(f"{wrapper}.", servers)
        # These places hold other settings too, so only what can be launched is a server.
        yield from (item for item in _named("mcp.", dig(self.document, "mcp")) if _launches(item[2]))
        if not wrapped:
            yield from (item for item in _named("", self.document) if _launches(item[2]))
        for key in self.document if isinstance(self.document, dict) else ():
            meant = None if wrapped or _launches(self.document[key]) else values.near_miss(key, WRAPPERS[:4])
            if meant and meant != key and key != "server":
                self.warn(f"{key!r} is ignored; did you mean {meant!r}?")
            elif key in _OWN_KEYS and wrapped:
                self.warn(f"{key!r} is ignored here; it belongs inside a server's entry")

    def server(self, where: str, name: str, entry: Any) -> ServerConfig | None:
        if not isinstance(entry, dict):
            if entry is None or name.startswith(("//", "_", "$", "#")):
                return None  # The entry is all commented out, or is itself a comment.
            return self.unusable(name, f"{where}: must be a map with a command or a url")
        try:
            fields, problems = read_entry(
                entry, self.variables, self.workspace, lambda text: self.warn(f"{where}: {text}")
            )
        except RecursionError:
            fields, problems = {}, ["is nested too deeply"]
        # An editor's extension supplies its own command. An entry with other parts of a server has lost its own.
        if not problems and all(dig(entry, key) is None for key in (*LAUNCH_KEYS, *_PARTS)):
            self.warn(f"{where}: skipped, because it has no command and no url")
            return None
        self.apply_outer_settings(where, name, fields)
        if fields.get("pin"):
            fields["pin"] = str(self.folder / fields["pin"])
        if not name:
            name, problems = where, ["name: is missing"]
        if not problems:
            try:
                return ServerConfig(name, **fields, file=str(self.path))
            except ConfigError as error:
                problems = [error.cause]
        kept = {key: fields[key] for key in ("command", "url", "transport", "enabled", "required") if key in fields}
        keyed = problems[0].split()[0].endswith(":") and os.sep not in problems[0].split()[0]
        return self.unusable(name, f"{where}{'.' if keyed else ': '}{'; '.join(problems)}", **kept)

    def unusable(self, name: str, problem: str, **fields: Any) -> ServerConfig:
        return ServerConfig(name, **fields, error=printable(f"{self.path}: {problem}"), file=str(self.path))

    def apply_outer_settings(self, where: str, name: str, fields: dict[str, Any]) -> None:
        """What the rest of the file says about one server."""
        allowed, excluded = dig(self.document, "mcp.allowed"), dig(self.document, "mcp.excluded")
        for key, names in (("allowed", allowed), ("excluded", excluded)):
            if names is not None and not isinstance(names, list):
                raise ConfigError(f"{self.path}: mcp.{key}: must be a list of server names")
        if name in map(str, excluded or ()) or (allowed is not None and name not in map(str, allowed)):
            fields["enabled"] = False
        switches = dig(self.document, "tools")  # opencode: {"tools": {"<server>_<tool>": false}}
        for pattern, on in switches.items() if isinstance(switches, dict) else ():
            if on is False and pattern.startswith((f"{name}_", f"{name}*")):
                fields.setdefault("exclude_tools", []).append(pattern[len(name) :].removeprefix("_"))
        listed = self.syntax == "toml" and isinstance(dig(self.document, "mcp.servers"), list)
        if listed and where.startswith("mcp.servers.") and fields.get("transport") == "sse":
            fields["transport"] = "auto"  # In that format, `sse` only says that replies may be event streams.


def _named(prefix: str, servers: Any) -> Iterator[tuple[str, str, Any]]:
    if isinstance(servers, dict):
        yield from ((prefix + name, name, entry) for name, entry in servers.items())
    elif isinstance(servers, list):
        for index, entry in enumerate(servers):
            name = dig(entry, "name")
            name = str(name) if isinstance(name, (str, int)) else ""
            yield prefix + (name or str(index)), name, entry
