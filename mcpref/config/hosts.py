"""The table of hosts: what one host means by text that another host reads differently.

A key that has one meaning wherever it stands belongs in spellings.py or restrictions.py instead. A file is a host's if
it lies where that host keeps it, or else if it holds a setting that only that host has. Any other file is mcpref's own.
The comment above each row names where its facts were read.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from .globs import matches
from .values import dig_all

DEFAULT_FILES = ("mcp.json", ".mcp.json", "mcp.yaml")

SECONDS, MILLISECONDS = 1.0, 0.001
# The fields whose text reaches a server, and in which a host therefore decides what is expanded.
EVERYWHERE = ("command", "args", "env", "cwd", "url", "headers", "oauth")
_ENV_AND_HEADERS = ("env", "headers")


def _everywhere(*forms: str) -> dict[str, tuple[str, ...]]:
    return dict.fromkeys(forms, EVERYWHERE)


# `${workspaceFolder}` stands for all of an editor's own variables, and `~/` for the start of an argument.
OWN_VARIABLES = {
    **_everywhere("${NAME}", "${env:NAME}", "{env:NAME}", "${{ secrets.NAME }}", "${workspaceFolder}", "$${", "~/"),
    "$NAME": _ENV_AND_HEADERS,
}


@dataclass(frozen=True)
class Host:
    name: str
    # How the path ends, for a file inside a project. The project is the directory in which that ending begins.
    project_files: tuple[str, ...] = ()
    # How the path ends, for a file that serves all of a user's projects.
    user_files: tuple[str, ...] = ()
    # Settings that identify a file which lies elsewhere, as `key` or `key=value`, with `*` as a wildcard.
    marks: tuple[str, ...] = ()
    # The one syntax in which the marks count, if they are too common in others.
    marks_syntax: str | None = None
    # Whether it starts servers in the directory that it is run from. An editor or a desktop program does not.
    in_terminal: bool = False
    # The unit of a bare `timeout`, or None if the size of the number has to tell.
    timeout_unit: float | None = None
    # Each form of variable that it expands, and the fields in which it does.
    variables: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    # People write one host's braces in another's file, and rely on mcpref to expand them. It does so, with a warning,
    # unless this is set.
    only_its_own_variables: bool = False
    # Whether a variable in a header is looked up among the server's own variables only.
    headers_use_server_env: bool = False
    # Keys that are too common to be taken for servers, or for their parts, in anyone else's file.
    wrappers: tuple[str, ...] = ()
    renames: Mapping[str, str] = field(default_factory=dict)
    # Files near this one that restrict its servers: those that are applied, and those that are only warned of. Each is
    # beside this one. An applied one whose name has a directory may also be in the workspace.
    applied_files: tuple[str, ...] = ()
    unread_files: tuple[str, ...] = ()


OWN = Host("mcpref", in_terminal=True, variables=OWN_VARIABLES)
_CLAUDE_SETTINGS = (".claude/settings.json", ".claude/settings.local.json")

HOSTS = (
    # Claude Code's docs, "MCP". This name is one of mcpref's own too, so it keeps mcpref's variables.
    replace(OWN, name="Claude Code", project_files=(".mcp.json",), applied_files=_CLAUDE_SETTINGS),
    Host(
        "Claude Code",
        user_files=(".claude.json",),
        marks=("projects.*.mcpServers",),
        in_terminal=True,
        variables=_everywhere("${NAME}"),
        applied_files=_CLAUDE_SETTINGS,
    ),
    # The MCP debugging guide, which leaves the working directory undefined and describes no variables.
    Host("Claude Desktop", user_files=("claude_desktop_config.json",)),
    # cline/cline: src/services/mcp/schemas.ts and src/utils/envExpansion.ts.
    Host("Cline", user_files=("cline_mcp_settings.json",), timeout_unit=SECONDS, variables=_everywhere("${env:NAME}")),
    # openai/codex: codex-rs/config/src/mcp_types.rs and codex-rs/rmcp-client/src/utils.rs.
    Host(
        "Codex",
        project_files=(".codex/*.toml",),
        user_files=("codex/config.toml",),
        marks=("approval_policy", "sandbox_mode", "model_reasoning_effort", "projects.*.trust_level"),
        in_terminal=True,
        only_its_own_variables=True,
    ),
    # This layout alone may as well be a file that someone wrote for mcpref.
    Host("Codex", marks=("mcp_servers",), marks_syntax="toml", in_terminal=True),
    # continuedev/continue: packages/config-yaml/src/schemas/mcp/index.ts.
    Host("Continue", project_files=(".continue/config.yaml", ".continue/mcpServers/*"), variables=OWN_VARIABLES),
    # Cursor's docs, "Model Context Protocol".
    Host("Cursor", project_files=(".cursor/mcp.json",), variables=_everywhere("${env:NAME}", "${workspaceFolder}")),
    # google-gemini/gemini-cli: envVarResolver.ts, envExpansion.ts and tools/mcp-client.ts.
    Host(
        "Gemini CLI",
        project_files=(".gemini/settings.json",),
        marks=("$schema=*gemini-cli*", "security.folderTrust", "security.auth.selectedType", "selectedAuthType"),
        in_terminal=True,
        timeout_unit=MILLISECONDS,
        variables={**_everywhere("${NAME}", "$NAME"), "%NAME%": _ENV_AND_HEADERS},
        unread_files=("policies", "mcp-server-enablement.json"),
    ),
    # block/goose: crates/goose/src/agents/extension.rs and extension_manager.rs.
    Host(
        "goose",
        user_files=("goose/config.yaml", "goose/config/config.yaml"),
        marks=("extensions.*.cmd", "extensions.*.type=streamable_http", "GOOSE_PROVIDER", "GOOSE_MODE"),
        in_terminal=True,
        timeout_unit=SECONDS,
        variables={"${NAME}": ("headers",), "$NAME": ("headers",)},
        only_its_own_variables=True,
        headers_use_server_env=True,
        wrappers=("extensions",),
        renames={"cmd": "command", "uri": "url", "envs": "env"},
        unread_files=("permission.yaml",),
    ),
    # anomalyco/opencode: packages/opencode/src/config/mcp.ts, variable.ts and v2-compat.ts.
    Host(
        "opencode",
        project_files=(".opencode/opencode.json*", "opencode.json*"),
        user_files=(".config/opencode/*.json*",),
        marks=("$schema=*opencode.ai*",),
        in_terminal=True,
        timeout_unit=MILLISECONDS,
        variables=_everywhere("{env:NAME}"),
    ),
    # RooCodeInc/Roo-Code: src/services/mcp/McpHub.ts.
    Host(
        "Roo Code",
        project_files=(".roo/mcp.json",),
        user_files=("settings/mcp_settings.json",),
        timeout_unit=SECONDS,
        variables=_everywhere("${env:NAME}", "${workspaceFolder}"),
    ),
    # microsoft/vscode: mcpConfiguration.ts and extHostMcpNode.ts; its docs, "MCP configuration reference".
    Host(
        "VS Code",
        project_files=(".vscode/mcp.json", ".vscode/settings.json"),
        user_files=("Code*/User/*.json", "Code*/User/profiles/*/*.json", ".vscode-server/data/*/*.json"),
        variables=_everywhere("${env:NAME}", "${workspaceFolder}", "~/"),
        applied_files=("settings.json",),
    ),
    # Windsurf's docs, "Cascade: MCP".
    Host(
        "Windsurf",
        user_files=(".codeium/mcp_config.json", ".codeium/*/mcp_config.json"),
        variables=_everywhere("${env:NAME}", "${NAME}"),
    ),
    # zed-industries/zed: crates/settings_content/src/project.rs.
    Host(
        "Zed",
        project_files=(".zed/settings.json",),
        user_files=("zed/settings.json", "Zed/settings.json"),
        marks=("context_servers",),
        timeout_unit=SECONDS,
    ),
)


def identify(path: Path, document: Any, syntax: str) -> Host:
    """The host of the file at this absolute path."""
    by_place = [host for host in HOSTS if any(map(path.match, host.user_files + host.project_files))]
    if by_place:
        return by_place[0]
    candidates = [host for host in HOSTS if host.marks_syntax in (None, syntax)]
    host = next((host for host in candidates if any(_holds(document, mark) for mark in host.marks)), OWN)
    if path.name in DEFAULT_FILES:
        # Whoever pastes a host's settings into mcpref's own file may use mcpref's variables in them.
        return replace(host, variables=OWN_VARIABLES, headers_use_server_env=False)
    return host


def _holds(document: Any, mark: str) -> bool:
    key, _, pattern = mark.partition("=")
    return any(not pattern or (isinstance(found, str) and matches(pattern, found)) for found in dig_all(document, key))
