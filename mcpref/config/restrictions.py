"""The table of what the rest of a file says about each server: whether it runs, which tools it offers, its defaults.

Each row is a key outside the servers' entries, and the function that applies it to one server. Where a host's rule
cannot be put exactly, the server gets less. hosts.py names the source for each host.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from ..errors import ConfigError
from .globs import after_prefix, matches, plain_name
from .spellings import NEVER_ASKS, NO_SANDBOX, milliseconds
from .values import dig, flag, items, seconds

_MAX_EXCEPTIONS = 500  # Each denial is compared with each of these.
_MAX_WORK = 500_000  # Each rule is applied to each server.


@dataclass
class _Server:
    name: str
    fields: dict[str, Any]
    warn: Callable[[str], None]
    # Patterns of the server's own tool names, each with whether it allows. The last that matches decides.
    rules: list[tuple[str, bool]] = field(default_factory=list)
    host: str = ""

    def add_rule(self, pattern: str, prefix: str, effect: Any) -> None:
        """`pattern` is for tool names that the host begins with `prefix`, in which `{}` is the server's name."""
        for name in dict.fromkeys((self.name, plain_name(self.name))):
            for rest in after_prefix(pattern, prefix.format(name)):
                if effect in ("ask", "confirm"):
                    self.warn(f"asks for approval, but {NEVER_ASKS}")
                allowed = effect in (True, "allow", "ask", "confirm")
                self.rules.append((rest if allowed else rest.replace("?", "*"), allowed))

    def exclude(self, patterns: list[str]) -> None:
        self.fields.setdefault("exclude_tools", []).extend(patterns)


def _list(server: _Server, value: Any) -> list[str]:
    if not isinstance(value, list):
        raise ValueError("must be a list of names")
    if any(isinstance(name, (dict, list)) for name in value):
        server.warn("has an item that is not a name, which is ignored")
    return [str(name) for name in value if not isinstance(name, (dict, list))]


def _map(value: Any, what: str) -> dict[str, Any]:
    if not isinstance(value, (dict, type(None))):
        raise ValueError(f"{what} must be a map")
    return value or {}


def _only_these(server: _Server, names: Any) -> None:
    if server.name not in _list(server, names):
        server.fields["enabled"] = False


def _only_these_if_any(server: _Server, names: Any) -> None:
    if names != []:
        _only_these(server, names)


def _not_these(server: _Server, names: Any) -> None:
    if server.name in _list(server, names):
        server.fields["enabled"] = False


def _all_off_if(meaning_off: bool) -> Callable[[_Server, Any], None]:
    def apply(server: _Server, value: Any) -> None:
        if flag(value) is meaning_off:
            server.fields["enabled"] = False

    return apply


def _vs_code_access(server: _Server, access: Any) -> None:
    if access in ("none", "registry", False):
        server.fields["enabled"] = False
    elif access not in ("all", True):
        server.warn("is ignored: it must be all, registry or none")


def _default(name: str, read: Callable[[Any], Any]) -> Callable[[_Server, Any], None]:
    def apply(server: _Server, value: Any) -> None:
        try:
            if timeout := read(value):
                server.fields.setdefault(name, timeout)
        except ValueError as error:
            server.warn(f"is ignored: it {error}")

    return apply


def _default_redirect(template: str) -> Callable[[_Server, Any], None]:
    def apply(server: _Server, value: Any) -> None:
        settings = server.fields.get("oauth", {})
        if server.fields.get("url") and isinstance(settings, dict) and "callback_port" not in settings:
            server.fields["oauth"] = {"redirect_uri": template.format(value), **settings}

    return apply


def _not_honoured(reason: str) -> Callable[[_Server, Any], None]:
    return lambda server, value: server.warn(f"is ignored: {reason}") if value else None


def _sandbox(server: _Server, value: Any) -> None:
    is_on = value.get("enabled", True) if isinstance(value, dict) else value
    if is_on and is_on != "false" and server.fields.get("command"):
        raise ValueError(NO_SANDBOX)


def _gemini_exclusions(server: _Server, names: Any) -> None:
    """Gemini CLI hides a tool that is listed by its own name, or with its server's name in front."""
    for name in _list(server, names):
        qualified = after_prefix(name, f"mcp_{plain_name(server.name)}_") + after_prefix(name, f"{server.name}__")
        server.exclude(qualified or [name])


def _claude_rules(effect: str) -> Callable[[_Server, Any], None]:
    def apply(server: _Server, rules: Any) -> None:
        own = _Server(server.name, server.fields, server.warn)  # No other rule, in any file, undoes such a denial.
        for rule in _list(server, rules):
            names_the_server = rule == f"mcp__{plain_name(server.name)}"
            own.add_rule(f"{rule}__*" if names_the_server else rule.partition("(")[0], "mcp__{}__", effect)
        _apply_tool_rules(own)

    return apply


def _opencode_needs(server: _Server, is_met: bool, shape: str) -> None:
    """A denial in the wrong shape must not pass for none. Other programs have their own uses for these keys."""
    if server.host == "opencode" and not is_met:
        raise ValueError(f"must be {shape}")


def _opencode_tools(server: _Server, switches: Any) -> None:
    all_are_flags = isinstance(switches, dict) and all(isinstance(on, bool) for on in switches.values())
    _opencode_needs(server, all_are_flags, "a map of names to true or false")
    for pattern, on in items(switches):
        if isinstance(on, bool):
            server.add_rule(pattern, "{}_", on)


def _opencode_permission(server: _Server, permission: Any) -> None:
    _opencode_needs(server, isinstance(permission, (str, dict)), "allow, ask or deny, or a map of names to those")
    for pattern, effect in [("*", permission)] if isinstance(permission, str) else items(permission):
        # A map tells a built-in tool's arguments apart. To a server's tool only its `*` applies.
        effect = effect.get("*") if isinstance(effect, dict) else effect
        if effect is not None:
            server.add_rule(pattern, "{}_", effect)


def _opencode_rule_list(server: _Server, rules: Any) -> None:
    are_rules = isinstance(rules, list) and all(isinstance(dig(rule, "action"), str) for rule in rules)
    _opencode_needs(server, are_rules, "a list of rules with an action; a map belongs under permission")
    for rule in rules if isinstance(rules, list) else ():
        if isinstance(dig(rule, "action"), str) and rule.get("resource", "*") == "*":
            server.add_rule(rule["action"], "{}_", rule.get("effect"))


def _zed_profile(server: _Server, agent: Any) -> None:
    """Of the built-in profiles, only `write` has the servers' tools."""
    name = str(_map(agent, "it").get("default_profile") or "write")
    profile = _map(_map(agent.get("profiles"), "profiles").get(name), "a profile")
    if profile.get("enable_all_context_servers", name == "write") is not True:
        server.rules.append(("*", False))
    preset = _map(_map(profile.get("context_servers"), "context_servers").get(server.name), "a server in a profile")
    server.rules += [(tool, on is True) for tool, on in _map(preset.get("tools"), "tools").items()]


def _zed_permissions(server: _Server, permissions: Any) -> None:
    """These apply on top of the profile, so they cannot allow what that hides."""
    own = _Server(server.name, server.fields, server.warn)
    if _map(permissions, "it").get("default") == "deny":
        own.rules.append(("*", False))
    for tool, settings in _map(permissions.get("tools"), "tools").items():
        if _map(settings, "a tool's entry").get("default") is not None:
            own.add_rule(tool, "mcp:{}:", settings["default"])
    _apply_tool_rules(own)


# key: (the one host in whose file it counts, or None for any file; what it does). Rules for tools add up in this order.
# `<agent>` is the one that opencode starts with.
RESTRICTIONS: dict[str, tuple[str | None, Callable[[_Server, Any], Any]]] = {
    # Gemini CLI: docs/reference/configuration.md and tools/tool-registry.ts; config/settings.ts has the older keys.
    "mcp.allowed": (None, _only_these),
    "allowMCPServers": (None, _only_these_if_any),
    **dict.fromkeys(("mcp.excluded", "excludeMCPServers"), (None, _not_these)),
    **dict.fromkeys(("tools.exclude", "excludeTools"), (None, _gemini_exclusions)),
    "tools.sandbox": (None, _sandbox),
    "sandbox": ("Gemini CLI", _sandbox),
    "admin.mcp.enabled": (None, _all_off_if(False)),
    **dict.fromkeys(("policyPaths", "adminPolicyPaths"), (None, _not_honoured("policy files are not read"))),
    **dict.fromkeys(("mcp.serverCommand", "mcpServerCommand"), (None, _not_honoured("give that server an entry"))),
    # Claude Code. `disabledMcpjsonServers` is for .mcp.json only, but a server that it names is off in any file.
    **dict.fromkeys(("disabledMcpServers", "disabledMcpjsonServers"), (None, _not_these)),
    "permissions.ask": (None, _claude_rules("ask")),
    "permissions.deny": (None, _claude_rules("deny")),
    **dict.fromkeys(("allowedMcpServers", "deniedMcpServers"), (None, _not_honoured("disable the server's entry"))),
    # opencode: packages/opencode/src/permission/index.ts. The lists and `mcp.timeout` are those of its version 2.
    "tools": (None, _opencode_tools),
    "permission": (None, _opencode_permission),
    "permissions": (None, _opencode_rule_list),
    "agent.<agent>.tools": (None, _opencode_tools),
    "agent.<agent>.permission": (None, _opencode_permission),
    "agents.<agent>.permissions": (None, _opencode_rule_list),
    **dict.fromkeys(("mcp.timeout.execution", "experimental.mcp_timeout"), (None, _default("timeout", milliseconds))),
    "mcp.timeout.startup": (None, _default("startup_timeout", milliseconds)),
    # Zed: crates/agent_settings/src/agent_profile.rs and docs/src/ai/tool-permissions.md.
    "disable_ai": ("Zed", _all_off_if(True)),
    "agent": ("Zed", _zed_profile),
    "agent.tool_permissions": ("Zed", _zed_permissions),
    "context_server_timeout": (None, _default("timeout", seconds)),
    # VS Code: mcpManagement.ts.
    "chat.mcp.access": (None, _vs_code_access),
    "chat.mcp.enabled": (None, _all_off_if(False)),
    # Codex: codex-rs/rmcp-client/src/perform_oauth_login.rs.
    "mcp_oauth_callback_url": (None, _default_redirect("{}")),
    "mcp_oauth_callback_port": (None, _default_redirect("http://127.0.0.1:{}/callback")),
}
# A mistake in one of these fails the file, and in any other only the servers that it might have restricted.
_FAIL_THE_FILE = ("mcp.allowed", "mcp.excluded")
# How the keys begin that also count in a nearby file, or under a project. The rest there are the host's other settings.
_COUNT_NEARBY = ("disabledMcp", "allowedMcpServers", "deniedMcpServers", "permissions.", "chat.mcp.")


class Restrictions:
    """The keys of the table that one file and the settings near it have."""

    def __init__(self, host: str, document: Any, nearby: list[Any]) -> None:
        self._host = host
        agent = str(dig(document, "default_agent") or "build")
        keys = [key for key, (only_for, _) in RESTRICTIONS.items() if only_for in (None, host)]
        given = [(key, dig(document, key.replace("<agent>", agent))) for key in keys]
        given += [(key, dig(other, key)) for other in nearby for key in keys if key.startswith(_COUNT_NEARBY)]
        self._given = [(key, value) for key, value in given if value is not None]
        self._size = _count_members([value for _, value in self._given])
        self._work = 0

    def apply(self, name: str, fields: dict[str, Any], warn: Callable[[str], None]) -> list[str]:
        """Apply them to one server's fields. Returns the reasons why it must not start."""
        self._work += self._size
        if self._work > _MAX_WORK:
            return [f"the file's servers times its rules are more than the limit of {_MAX_WORK}; split the file"]
        problems = []
        rules: list[tuple[str, bool]] = []
        for key, value in self._given:
            warnings: list[str] = []
            try:
                RESTRICTIONS[key][1](_Server(name, fields, warnings.append, rules, self._host), value)
            except ValueError as error:
                if key in _FAIL_THE_FILE:
                    raise ConfigError(f"{key}: {error}") from None
                problems.append(f"the file's {key} cannot be honoured: {error}")
            for text in warnings:
                warn(f"{key} {text}")
        _apply_tool_rules(_Server(name, fields, warn, rules))
        return problems


def _count_members(values: list[Any]) -> int:
    """How many members the maps and lists among these have, at any depth."""
    count = 0
    while values:
        containers = [each for each in values if isinstance(each, (dict, list))]
        values = [member for each in containers for member in (each.values() if isinstance(each, dict) else each)]
        count += len(values)
    return count


def _apply_tool_rules(server: _Server) -> None:
    """A denial goes into exclude_tools. One with exceptions needs the allow-list, where the last match decides too."""
    allow_list = ["*"]
    allowed_later = [pattern for pattern, allowed in server.rules if allowed]
    if len(allowed_later) > _MAX_EXCEPTIONS:
        server.warn(f"only the first {_MAX_EXCEPTIONS} rules that allow a tool of {server.name} are applied")
        del allowed_later[_MAX_EXCEPTIONS:]
    for pattern, allowed in server.rules:
        if allowed:
            allow_list += allowed_later[:1]
            del allowed_later[:1]
            continue
        has_exceptions = any(matches(pattern, later) or matches(later, pattern) for later in allowed_later)
        if has_exceptions and "include_tools" not in server.fields:
            allow_list.append(f"!{pattern}")
        else:
            server.exclude([pattern])
    if any(pattern.startswith("!") for pattern in allow_list):
        server.fields["include_tools"] = allow_list
