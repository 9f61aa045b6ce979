"""One entry of a config file, in any host's spelling, turned into the fields of a ServerConfig.

One table serves every host, because people put one host's keys in another's file. Where two spellings of a field meet,
maps are merged and the choice that exposes less wins.
"""

from __future__ import annotations

import os
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

from ..errors import ConfigError
from . import values
from .env_file import read_env_file
from .values import flag, seconds, text, text_map, texts
from .variables import Variables

_TRANSPORTS = {
    "auto": "auto",
    "remote": "auto",
    "stdio": "stdio",
    "local": "stdio",
    "http": "streamable_http",
    "streamablehttp": "streamable_http",
    "sse": "sse",
}


def _transport(value: Any) -> str:
    if values.fold(text(value)) not in _TRANSPORTS:
        raise ValueError("is not a transport; use stdio, http, sse or auto")
    return _TRANSPORTS[values.fold(text(value))]


def _path(value: Any) -> str:
    if re.search(r"[\0-\x1f]", text(value).strip()):  # "C:\tools\new" is valid JSON, with a tab and a line feed
        raise ValueError("holds a control character; write each backslash twice")
    return os.path.expanduser(text(value).strip())


def _command(value: Any) -> list[str]:
    words = texts(value) if isinstance(value, list) else [text(value)]  # It is not split: a path may hold spaces.
    return [_path(words[0]), *words[1:]] if words and words[0].strip() else []


def _headers(value: Any) -> dict[str, str]:
    found = {name.strip(): item.replace("\xa0", " ").strip() for name, item in text_map(value).items()}
    for name, item in found.items():
        if re.search(r"[^\t -~\xa1-\xff]", item):
            raise ValueError(f"{name} holds a character that HTTP cannot carry, such as a line break")
    return found


def _bare_timeout(value: Any) -> float:
    return seconds(value, 0.001 if seconds(value) > 3600 else 1)


def _milliseconds(value: Any) -> float:
    return seconds(value, 0.001)


def _in_both(old: list[str], new: list[str]) -> list[str]:
    """An allow-list of what both lists allow. Every denial stays, and comes last so that it wins."""
    return [name for name in old if name in new] + [name for name in old + new if name.startswith("!")]


def _unsupported(value: Any) -> None:
    raise ValueError("is unsupported: nothing is run to find a value; put ${NAME} in headers instead")


# spelling: (field, reader). A dot reaches into a map. Later rows win, so the exact spellings come last.
SPELLINGS: dict[str, tuple[str, Callable[[Any], Any]]] = {
    **dict.fromkeys(("type", "transportType", "transport_mode", "transport"), ("transport", _transport)),
    **dict.fromkeys(("command", "command.path"), ("command", _command)),
    **dict.fromkeys(("args", "command.args"), ("args", texts)),
    "envFile": ("env_file", _path),
    **dict.fromkeys(("command.env", "environment", "env"), ("env", text_map)),
    "cwd": ("cwd", _path),
    **dict.fromkeys(("url", "serverUrl", "httpUrl"), ("url", lambda value: text(value).strip())),
    **dict.fromkeys(("requestOptions.headers", "http_headers", "headers"), ("headers", _headers)),
    "env_http_headers": ("header_variables", text_map),
    "bearer_token_env_var": ("token_variable", text),
    "headersHelper": ("headers", _unsupported),
    "oauth": ("oauth", lambda value: value if isinstance(value, dict) else flag(value)),
    "protocol_version": ("protocol_version", str),
    "enabled": ("enabled", flag),
    "disabled": ("enabled", lambda value: not flag(value)),
    "required": ("required", flag),
    **dict.fromkeys(("includeTools", "enabled_tools", "include_tools"), ("include_tools", texts)),
    **dict.fromkeys(("excludeTools", "disabledTools", "disabled_tools", "exclude_tools"), ("exclude_tools", texts)),
    "timeout": ("timeout", _bare_timeout),
    "timeout_ms": ("timeout", _milliseconds),
    "tool_timeout_sec": ("timeout", seconds),
    **dict.fromkeys(("initTimeout", "connectionTimeout", "startup_timeout_ms"), ("startup_timeout", _milliseconds)),
    **dict.fromkeys(("startup_timeout_sec", "startup_timeout"), ("startup_timeout", seconds)),
    "keep_alive": ("keep_alive", seconds),
    "read_only": ("read_only", lambda value: "strict" if value == "strict" else flag(value)),
    "pin": ("pin", _path),
    "policy": ("policy", values.mapping),
    "tool_policies": ("tool_policies", values.mapping),
}
KEYS = {"name", *(spelling.partition(".")[0] for spelling in SPELLINGS)}
LAUNCH_KEYS = [spelling for spelling, (field, _) in SPELLINGS.items() if field in ("command", "url")]

_COMBINE: dict[str, Callable[[Any, Any], Any]] = {
    "env": lambda old, new: {**old, **new},
    "headers": lambda old, new: {**old, **new},
    "enabled": lambda old, new: old and new,
    "include_tools": _in_both,
    "exclude_tools": lambda old, new: old + new,
}


def dig(document: Any, dotted: str) -> Any:
    """What stands at `a.b`, whether the maps are nested or the key holds the dot; None if nothing does."""
    if not isinstance(document, dict):
        return None
    first, _, rest = dotted.partition(".")
    return document.get(dotted) if dotted in document or not rest else dig(document.get(first), rest)


def read_entry(
    entry: dict[str, Any], variables: Variables, workspace: Path, warn: Callable[[str], None]
) -> tuple[dict[str, Any], list[str]]:
    """The fields that could be read, and what is wrong with the others."""
    fields: dict[str, Any] = {}
    problems = []
    for key in entry:
        meant = None if key in KEYS else values.near_miss(key, KEYS)
        if meant:
            warn(f"{key!r} is ignored; did you mean {meant!r}?")
    if "pin" in entry and entry["pin"] is None:
        fields["pin"] = ""  # Any other key counts as unset when it is left empty. This guard must not fail open.
    for spelling, (field, read) in SPELLINGS.items():
        given = dig(entry, spelling)
        if given is None or (spelling == "command" and isinstance(given, dict)):
            continue
        try:
            given = variables.expand(given, bare=field in ("env", "headers"))
            value = read(given)
        except ValueError as error:
            problems.append(f"{spelling}: {error}")
            continue
        fields[field] = _COMBINE[field](fields[field], value) if field in fields and field in _COMBINE else value
        if spelling == "timeout" and not values.has_units(given) and 1000 <= seconds(given) <= 3600:
            warn(f"timeout {value:g} is read as seconds; if it means milliseconds, write timeout_ms")
    try:
        _assemble(fields, variables, workspace)
    except (ValueError, ConfigError) as error:
        problems.append(str(error))
    return fields, problems


def _assemble(fields: dict[str, Any], variables: Variables, workspace: Path) -> None:
    """Fold the fields that are only parts of others into those."""
    args, env_file = fields.pop("args", []), fields.pop("env_file", None)
    header_variables, token_variable = fields.pop("header_variables", {}), fields.pop("token_variable", None)
    fields["url"] = fields.get("url") or None  # A host's settings form saves an unused field as "".
    fields["command"] = fields["command"] + args if fields.get("command") else None
    if fields["command"]:
        fields["cwd"] = str(workspace / fields.get("cwd", ""))
    if env_file:
        fields["env"] = {**read_env_file(workspace / env_file), **fields.get("env", {})}
    headers = fields.setdefault("headers", {})
    headers.update(_headers({header: variables.lookup(name) for header, name in header_variables.items()}))
    if token_variable:
        headers.update(_headers({"Authorization": f"Bearer {variables.lookup(token_variable)}"}))
