"""The table of keys in a server's entry, in every host's spelling.

One table serves every host, because people put one host's keys in another's file. Where two spellings of a field meet,
maps are merged and the choice that exposes less wins. A key that is in no table here is warned of, since it may be a
restriction. hosts.py names the source for each host.
"""

from __future__ import annotations

import os
import re
from collections.abc import Callable
from typing import Any

from . import values
from .values import dig, flag, seconds, text, text_map, texts

NEVER_ASKS = "mcpref does not ask before it calls a tool"
NO_SANDBOX = "mcpref has no sandbox, and would run the server unconfined"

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


def read_headers(value: Any) -> dict[str, str]:
    found = {name.strip(): item.replace("\xa0", " ").strip() for name, item in text_map(value).items()}
    for name, item in found.items():
        if re.search(r"[^\t -~\xa1-\xff]", item):
            raise ValueError(f"{name} holds a character that HTTP cannot carry, such as a line break")
    return found


def milliseconds(value: Any) -> float:
    return seconds(value, 0.001)


def _included(value: Any) -> list[str]:
    """Gemini CLI allows a tool that is listed as `name(arguments)`."""
    return [name.partition("(")[0] if name.endswith(")") else name for name in texts(value)]


def _variable_names(value: Any) -> list[str]:
    """Codex lists each as a name, or as a map with `name` and `source`."""
    if not isinstance(value, list):
        return texts(value)
    if any(dig(item, "source") == "remote" for item in value):
        raise ValueError("a variable of a remote machine is unsupported")
    return texts([dig(item, "name") or item for item in value])


def _oauth(value: Any) -> dict[str, Any] | bool:
    if not isinstance(value, dict):
        return flag(value)
    if value.get("enabled") is False:
        return False
    return {key: item for key, item in value.items() if key not in _UNSENT_OAUTH_KEYS}


def _oauth_setting(name: str) -> tuple[str, Callable[[Any], Any]]:
    return "oauth", lambda value: {name: value}


def _refused(reason: str, *, unless: tuple[str, ...] = ()) -> tuple[str, Callable[[Any], Any]]:
    def refuse(value: Any) -> None:
        if str(value).lower() not in unless:
            raise ValueError(f"is unsupported: {reason}")

    return "", refuse


# spelling: (field, reader). A dot reaches into a map. Later rows win, so the exact spellings come last. A reader that
# returns None sets nothing.
SPELLINGS: dict[str, tuple[str, Callable[[Any], Any]]] = {
    **dict.fromkeys(("type", "transportType", "transport_mode", "transport"), ("transport", _transport)),
    **dict.fromkeys(("command", "command.path"), ("command", _command)),
    **dict.fromkeys(("args", "command.args"), ("args", texts)),
    "envFile": ("env_file", _path),
    "env_vars": ("optional_variables", _variable_names),  # Codex
    "env_keys": ("required_variables", texts),  # goose
    **dict.fromkeys(("command.env", "environment", "env"), ("env", text_map)),
    "cwd": ("cwd", _path),
    **dict.fromkeys(("url", "serverUrl", "httpUrl"), ("url", lambda value: text(value).strip())),
    **dict.fromkeys(("requestOptions.headers", "http_headers", "headers"), ("headers", read_headers)),
    "env_http_headers": ("header_variables", text_map),  # Codex
    "bearer_token_env_var": ("token_variable", text),  # Codex
    **dict.fromkeys(("scopes", "auth.scopes"), _oauth_setting("scopes")),  # Codex, Cursor
    "auth.CLIENT_ID": _oauth_setting("client_id"),  # Cursor
    "auth.CLIENT_SECRET": _oauth_setting("client_secret"),
    "oauth": ("oauth", _oauth),
    "protocol_version": ("protocol_version", str),
    "enabled": ("enabled", flag),
    "disabled": ("enabled", lambda value: not flag(value)),
    "required": ("required", flag),
    "available_tools": ("include_tools", lambda value: texts(value) or None),  # In goose, an empty list allows all.
    "includeTools": ("include_tools", _included),
    **dict.fromkeys(("enabledTools", "enabled_tools", "include_tools"), ("include_tools", texts)),
    **dict.fromkeys(("excludeTools", "disabledTools", "disabled_tools", "exclude_tools"), ("exclude_tools", texts)),
    "timeout": ("bare_timeout", lambda value: value),  # Its unit depends on the host.
    **dict.fromkeys(("timeout.execution", "timeout_ms"), ("timeout", milliseconds)),
    "tool_timeout_sec": ("timeout", seconds),
    **dict.fromkeys(
        ("timeout.startup", "initTimeout", "connectionTimeout", "startup_timeout_ms"), ("startup_timeout", milliseconds)
    ),
    **dict.fromkeys(("startup_timeout_sec", "startup_timeout"), ("startup_timeout", seconds)),
    "keep_alive": ("keep_alive", seconds),
    "read_only": ("read_only", lambda value: "strict" if value == "strict" else flag(value)),
    "pin": ("pin", _path),
    "policy": ("policy", values.mapping),
    "tool_policies": ("tool_policies", values.mapping),
    "headersHelper": _refused("nothing is run to find a value; put ${NAME} in headers instead"),  # Claude Code
    "sandboxEnabled": _refused(NO_SANDBOX, unless=("false",)),  # VS Code
    "experimental_environment": _refused("mcpref would run it on this machine", unless=("local",)),  # Codex
}
KEYS = {"name", *(spelling.partition(".")[0] for spelling in SPELLINGS)}
LAUNCH_KEYS = [spelling for spelling, (field, _) in SPELLINGS.items() if field in ("command", "url")]

_UNSENT_OAUTH_KEYS = ("audiences", "tokenParamName")
# Keys of Codex, Gemini CLI and Claude Code that mcpref cannot honour, with the reason that the warning gives.
NOT_HONOURED = {
    **dict.fromkeys(("default_tools_approval_mode", "tools.*.approval_mode"), NEVER_ASKS),
    **dict.fromkeys(("oauth_resource", "oauth.audiences"), "a token is requested for the server's own URL"),
    "oauth.tokenParamName": "a token is sent only in the Authorization header",
    **dict.fromkeys(
        ("oauth.authorizationUrl", "oauth.tokenUrl", "oauth.registrationUrl", "oauth.authServerMetadataUrl"),
        "the endpoints are found by discovery; `issuer` allows only one authorization server",
    ),
    **dict.fromkeys(
        ("authProviderType", "targetAudience", "targetServiceAccount"), "Google's credentials are not used"
    ),
}
# The values of those keys that ask for what mcpref does anyway.
HONOURED_VALUES = ("auto", "approve", "dynamic_discovery")

# These change nothing that a server gets. They label it, steer the host's own interface, or spare the user a prompt.
COSMETIC = {
    *("name", "description", "displayName", "display_name", "title", "icon", "faviconUrl", "comment", "note", "notes"),
    *("version", "gallery", "source", "bundled", "settings", "remote", "dev", "watchPaths", "alwaysLoad", "codemode"),
    *("autoApprove", "alwaysAllow", "trust", "supports_parallel_tool_calls"),
}


def _in_both(old: list[str], new: list[str]) -> list[str]:
    """An allow-list of what both lists allow. Every denial stays, and comes last so that it wins."""
    in_new = set(new)
    return [name for name in old if name in in_new] + [name for name in old + new if name.startswith("!")]


def _both_oauth(old: dict[str, Any], new: dict[str, Any] | bool) -> dict[str, Any] | bool:
    if isinstance(new, dict):
        return {**old, **new}
    return old if new else False


COMBINE: dict[str, Callable[[Any, Any], Any]] = {
    "env": lambda old, new: {**old, **new},
    "headers": lambda old, new: {**old, **new},
    "oauth": _both_oauth,
    "enabled": lambda old, new: old and new,
    "include_tools": _in_both,
    "exclude_tools": lambda old, new: old + new,
}
