"""One entry of a config file turned into the fields of a ServerConfig, by the table in spellings.py.

A key that cannot be read is a problem, which fails this server. A key that is not used is a warning.
"""

from __future__ import annotations

import os
import re
from dataclasses import replace
from typing import Any

from ..errors import ConfigError
from . import values
from .env_file import read_env_file
from .spellings import COMBINE, COSMETIC, HONOURED_VALUES, KEYS, NOT_HONOURED, SPELLINGS, read_headers
from .values import dig, dig_all, seconds
from .variables import HOME_IS_NO_PROJECT, Variables
from .workspace import holds_home

COMMENT_MARKS = ("//", "_", "$", "#")
# The keys whose map holds settings that have rows of their own.
_GROUPS = {spelling.partition(".")[0] for spelling in SPELLINGS if "." in spelling}
_KNOWN = {*SPELLINGS, *COSMETIC, *NOT_HONOURED, "tools"}
# These hold the names of variables. Expanding one would turn a secret into a name, which messages show.
_NAME_FIELDS = ("optional_variables", "required_variables", "header_variables", "token_variable")
_USUAL_NAME = re.compile(r"[A-Z0-9]{0,16}(_[A-Z0-9]{0,16})*")


def _shown(name: str) -> str:
    """A variable's name for a message. People paste the secret itself where its variable's name belongs."""
    return name if _USUAL_NAME.fullmatch(name) else "<not shown, since it may be a value and no name>"


class Entry:
    """The `fields` that could be read, the `problems` with the others, and the `warnings`."""

    def __init__(self, given: dict[str, Any], variables: Variables) -> None:
        self.fields: dict[str, Any] = {}
        self.problems: list[str] = []
        self.warnings: list[str] = []
        self._given, self._variables = given, variables
        self._warn_of_unused_keys()
        if "pin" in given and given["pin"] is None:
            # Any other key counts as unset when it is left empty. This guard must not fail open.
            self.fields["pin"] = ""
        for spelling in SPELLINGS:
            try:
                self._read(spelling)
            except ValueError as error:
                self.problems.append(f"{spelling}: {error}")
            except RecursionError:
                self.problems.append(f"{spelling}: is nested too deeply")
        self._read_tools()
        # Each step folds fields that are only parts of another into that one.
        for step in (self._assemble_command, self._assemble_env, self._assemble_headers):
            try:
                step()
            except (ValueError, ConfigError) as error:
                self.problems.append(str(error))

    def _warn_of_unused_keys(self) -> None:
        for key, value in self._given.items():
            is_group = key in _GROUPS and isinstance(value, dict)
            for spelling in [f"{key}.{inner}" for inner in value] if is_group else [key]:
                is_blank = dig(self._given, spelling) in (None, "", [], {})
                if spelling in _KNOWN or spelling.startswith(COMMENT_MARKS):
                    continue
                hint = "" if key in KEYS else values.suggestion(key, KEYS)
                if hint or not is_blank:
                    self.warnings.append(f"{spelling!r} is ignored{hint or ', because mcpref has no such setting'}")
        for spelling, reason in NOT_HONOURED.items():
            if any(value not in HONOURED_VALUES for value in dig_all(self._given, spelling)):
                self.warnings.append(f"{spelling!r} is ignored: {reason}")

    def _read(self, spelling: str) -> None:
        field, read = SPELLINGS[spelling]
        given = dig(self._given, spelling)
        if given is None or (spelling in _GROUPS and isinstance(given, dict)):
            return
        if spelling in ("env_vars", "env_keys") and not isinstance(given, list):
            # Another program may mean something else by these, and without them the server only gets less.
            self.warnings.append(f"{spelling!r} is ignored, because it is not a list of names; values go in env")
            return
        variables = self._variables
        if field == "headers" and variables.host.headers_use_server_env:
            passed = self._set_variables(self.fields.get("required_variables", []))
            variables = replace(variables, environ={**passed, **self.fields.get("env", {})})
        if field not in _NAME_FIELDS:
            given = variables.expand(given, field, lambda text: self.warnings.append(f"{spelling}: {text}"))
        value = read(given)
        if field == "bare_timeout":
            field, value = "timeout", self._bare_timeout(value)
        self._set(field, value)

    def _set(self, field: str, value: Any) -> None:
        if field in self.fields and field in COMBINE and value is not None:
            value = COMBINE[field](self.fields[field], value)
        if value is not None:
            self.fields[field] = value

    def _read_tools(self) -> None:
        """`tools` is a map of approval modes in Codex, and elsewhere a list that may restrict or merely describe."""
        tools = self._given.get("tools")
        if isinstance(tools, list) and all(isinstance(name, str) for name in tools):
            if "*" not in tools:
                self._set("include_tools", tools)
                self.warnings.append("'tools' is read as the only tools to offer; write include_tools to say so")
            return
        only_approvals = isinstance(tools, dict) and all(
            isinstance(settings, dict) and set(settings) <= {"approval_mode"} for settings in tools.values()
        )
        if tools is not None and not only_approvals:
            self.warnings.append("'tools' is ignored; include_tools and exclude_tools choose the tools to offer")

    def _bare_timeout(self, given: Any) -> float:
        number, host = seconds(given), self._variables.host
        if values.has_units(given):
            return number
        if host.timeout_unit:
            if number * host.timeout_unit < 1:
                self.warnings.append(f"timeout {number:g} is less than a second in the unit that {host.name} uses")
            return seconds(given, host.timeout_unit)
        # Cline writes `autoApprove` and counts seconds. Other hosts have copied the key, and count milliseconds.
        may_be_cline = "autoApprove" in self._given
        if may_be_cline and number % 1000:
            return number
        if number > 3600:
            if may_be_cline:
                self.warnings.append(f"timeout {number:g} is read as milliseconds; if it means seconds, add an s")
            return seconds(given, 0.001)
        if number >= 1000:
            self.warnings.append(f"timeout {number:g} is read as seconds; if it means milliseconds, write timeout_ms")
        return number

    def _set_variables(self, names: list[str]) -> dict[str, str]:
        return {name: self._variables.environ[name] for name in names if name in self._variables.environ}

    def _assemble_command(self) -> None:
        fields, workspace = self.fields, self._variables.workspace
        args = fields.pop("args", [])
        fields["url"] = fields.get("url") or None  # A host's settings form saves an unused field as "".
        if not fields.get("command"):
            fields["command"] = None
            return
        program, *args = fields["command"] + args
        args = [self._variables.expand_home(argument, self.warnings.append) for argument in args]
        cwd = fields.get("cwd", "")
        fields["command"], fields["cwd"] = [program, *args], str(workspace.path / cwd)
        if workspace.forbidden and not os.path.isabs(cwd):
            paths = [argument.rpartition("=")[2] for argument in args]
            only_dots = [path for path in paths if path.startswith(".") and not path.strip("./\\")]
            if any(holds_home(workspace.path / cwd / path) for path in only_dots):
                raise ValueError(f"args: a relative path {HOME_IS_NO_PROJECT}")

    def _assemble_env(self) -> None:
        fields, env = self.fields, self.fields.get("env", {})
        env_file = fields.pop("env_file", None)
        optional, required = fields.pop("optional_variables", []), fields.pop("required_variables", [])
        env = {**self._set_variables(optional + required), **env}
        for name in optional:
            if name not in env:
                self.warnings.append(f"env_vars: {_shown(name)} is not set, so it is not passed on")
        if missing := [_shown(name) for name in required if name not in env]:
            raise ValueError(f"env_keys: {', '.join(missing)} must be in the environment; goose's keyring is not read")
        fields["env"] = {**read_env_file(self._variables.workspace.path / env_file), **env} if env_file else env

    def _assemble_headers(self) -> None:
        headers = self.fields.setdefault("headers", {})
        environ, token_variable = self._variables.environ, self.fields.pop("token_variable", "")
        for header, name in self.fields.pop("header_variables", {}).items():
            if environ.get(name, "").strip():
                headers.update(read_headers({header: environ[name]}))
            else:
                self.warnings.append(f"the header {header} is not sent, because {_shown(name)} is not set or is empty")
        if token_variable:
            if token_variable not in environ:
                raise ValueError(f"bearer_token_env_var: the environment variable {_shown(token_variable)} is not set")
            headers.update(read_headers({"Authorization": f"Bearer {environ[token_variable]}"}))
        for header, value in list(headers.items()):
            # An optional key leaves this behind, and any Authorization header switches the stored OAuth login off.
            if header.lower() == "authorization" and value.lower() in ("", "bearer", "basic", "token"):
                del headers[header]
                self.warnings.append(f"the header {header} is not sent, because it holds no credential")
