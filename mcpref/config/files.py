"""Finding a config file, and the servers in it.

A server never gets more than the file's own host would give it, and nothing is dropped without a warning. A file that
cannot be read raises; an entry that cannot be used fails only its own server, by coming back with `error` set.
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
from .entry import COMMENT_MARKS, Entry
from .hosts import DEFAULT_FILES, identify
from .restrictions import Restrictions
from .server_config import ServerConfig
from .spellings import LAUNCH_KEYS
from .values import dig, items
from .variables import Variables, editor_variables
from .workspace import find_workspace, is_current_project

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
        self.path, self.max_size = path, max_size
        self.document, self.syntax = read_document(path, max_size)
        if not isinstance(self.document, (dict, list, type(None))):
            raise ConfigError(f'{path}: line 1: expected a map of servers, such as {{"mcpServers": {{...}}}}')
        self.warnings: list[str] = []
        absolute = Path(os.path.abspath(path))
        self.folder, self.host = absolute.parent, identify(absolute, self.document, self.syntax)
        try:
            self.workspace = find_workspace(absolute, self.host)
            self.project = self.current_project()
        except OSError as error:
            raise ConfigError(f"{path}: needs the working directory, which cannot be found: {error.strerror}") from None
        inputs = dig(self.document, "inputs") or dig(self.document, "mcp.inputs")
        self.variables = Variables(self.host, self.workspace, editor_variables(self.workspace, inputs), os.environ)
        self.restrictions = Restrictions(self.host.name, self.document, [self.project, *self.nearby_settings()])

    def current_project(self) -> Any:
        """Claude Code keeps each project's private servers and settings in the user's file, under its directory."""
        projects = {name: each for name, each in items(dig(self.document, "projects")) if isinstance(each, dict)}
        current = max(filter(is_current_project, projects), key=len, default="")
        others = [name for name, project in projects.items() if project.get("mcpServers") and name != current]
        if others:
            named = ", ".join(others[:3]) + (f" and {len(others) - 3} more" if len(others) > 3 else "")
            self.warnings.append(f"the servers of other projects are skipped; to use them, run from there: {named}")
        return projects.get(current)

    def nearby_settings(self) -> Iterator[Any]:
        """The other files in which the host restricts this file's servers."""
        for name in self.host.unread_files:
            if os.path.exists(self.folder / name):
                self.warnings.append(f"{self.host.name} also applies {name}, which mcpref does not read")
        paths = [self.folder / name for name in self.host.applied_files if name != self.path.name]
        paths += [self.workspace.path / name for name in self.host.applied_files if "/" in name]
        for path in filter(os.path.isfile, dict.fromkeys(paths)):
            try:
                yield read_document(path, self.max_size)[0]
            except ConfigError as error:
                self.warnings.append(f"any restrictions in another file are not applied: {error}")

    def servers(self) -> list[ServerConfig]:
        found: dict[str, ServerConfig] = {}
        for where, name, entry in self.entries():
            config = self.server(where, name, entry)
            if config is None:
                continue
            # A project's server is meant to replace the user's.
            if name in found and not where.startswith("projects."):
                self.warnings.append(f"the server {name!r} is given twice; the last one counts")
            found[name] = config
        started_in = [each.cwd for each in found.values() if each.enabled and each.error is None]
        if self.workspace.exposes_home and str(self.workspace.path) in started_in:
            self.warnings.append(f"servers start in {self.workspace.path}, so `.` exposes the whole home directory")
        if not found:
            cause = self.warnings.pop() if self.warnings else "has no entry with a command or a url"
            self.warnings.append(f"{'is empty' if self.document is None else cause} (so there are no servers)")
        for text in dict.fromkeys(self.warnings):
            log.warning("%s", printable(f"{self.path}: {text}"))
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
        yield from _named("projects.<this one>.mcpServers.", dig(self.project, "mcpServers"))
        # These places hold other settings too, so only what can be launched is a server.
        for wrapper in ("mcp", *self.host.wrappers):
            yield from self.launchable(f"{wrapper}.", dig(self.document, wrapper))
        if not wrapped:
            yield from self.launchable("", self.document)
        for key, value in items(self.document):
            meant = None if wrapped or _launches(value) else values.near_miss(key, WRAPPERS[:4])
            if meant and meant != key and key != "server":
                self.warnings.append(f"{key!r} is ignored; did you mean {meant!r}?")
            elif key in _OWN_KEYS and wrapped:
                self.warnings.append(f"{key!r} is ignored here; it belongs inside a server's entry")
            elif wrapped and key not in WRAPPERS and _launches(value) and "args" in value:
                self.warnings.append(f"{key!r} is ignored here; if it is a server, it belongs among the others")

    def launchable(self, prefix: str, settings: Any) -> Iterator[tuple[str, str, Any]]:
        skipped = []
        for where, name, entry in _named(prefix, settings):
            entry = {self.host.renames.get(key, key): value for key, value in items(entry)}
            if _launches(entry):
                yield where, name, entry
            elif "args" in entry or (prefix and "type" in entry and entry.get("enabled") is not False):
                skipped.append(where)
        if skipped:
            self.warnings.append(f"{', '.join(skipped)}: skipped, because there is no command and no url")

    def server(self, where: str, name: str, given: Any) -> ServerConfig | None:
        if not isinstance(given, dict):
            if given is None or name.startswith(COMMENT_MARKS):
                return None  # The entry is all commented out, or is itself a comment.
            return self.unusable(name, f"{where}: must be a map with a command or a url")
        entry = Entry(given, self.variables)
        fields, problems = entry.fields, entry.problems
        # An editor's extension supplies its own command. An entry with other parts of a server has lost its own.
        if not problems and all(dig(given, key) is None for key in (*LAUNCH_KEYS, *_PARTS)):
            self.warnings += [f"{where}: {text}" for text in entry.warnings]
            self.warnings.append(f"{where}: skipped, because it has no command and no url")
            return None
        try:
            problems += self.restrictions.apply(name, fields, self.warnings.append)
        except ConfigError as error:
            raise ConfigError(f"{self.path}: {error}") from None
        if fields.get("enabled", True):
            self.warnings += [f"{where}: {text}" for text in entry.warnings]
        listed = self.syntax == "toml" and isinstance(dig(self.document, "mcp.servers"), list)
        if listed and where.startswith("mcp.servers.") and fields.get("transport") == "sse":
            fields["transport"] = "auto"  # In that format, `sse` only says that replies may be event streams.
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


def _named(prefix: str, servers: Any) -> Iterator[tuple[str, str, Any]]:
    if isinstance(servers, dict):
        yield from ((prefix + name, name, entry) for name, entry in servers.items())
    elif isinstance(servers, list):
        for index, entry in enumerate(servers):
            name = dig(entry, "name")
            name = str(name) if isinstance(name, (str, int)) else ""
            yield prefix + (name or str(index)), name, entry
