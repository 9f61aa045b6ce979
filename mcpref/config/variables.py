"""Variables in a config file, in the forms that its host expands.

A value is never run or read from elsewhere, and what a variable holds is not expanded again. An unset variable is an
error, except in the bare forms `$NAME` and `%NAME%`, which may as well be part of a password. A bare form that the host
does not expand stays as written: it could hand the server a secret by accident. Braces are no accident, so where the
table of hosts allows, they are expanded with a warning.
"""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from .hosts import EVERYWHERE, OWN_VARIABLES, Host
from .workspace import Workspace

_REFERENCE = re.compile(
    r"""(?P<escape>\$\$(?=\{))
      | \$\{\{ \s* (?:secrets|env)\.(?P<secret>\w+) \s* \}\}
      | \$\{ (?P<braced> (?: [^{}] | \{[^{}]*\} )+ ) \}
      | \{ (?P<prefixed> (?:env|file): [^{}]+ ) \}
      | \$ (?P<bare> [A-Za-z_]\w* )
      | % (?P<percent> \w+ ) %""",
    re.VERBOSE,
)
_NAME = re.compile(r"(?:env:)?([A-Za-z_][\w()]*)(?::-(.*))?", re.DOTALL)  # Windows has ProgramFiles(x86)
# How the table of hosts writes each group of _REFERENCE.
_FORMS = {
    "escape": "$${",
    "secret": "${{ secrets.NAME }}",
    "braced": "${NAME}",
    "prefixed": "{env:NAME}",
    "bare": "$NAME",
    "percent": "%NAME%",
}
HOME_IS_NO_PROJECT = "would expose the whole home directory; run from a project's directory, or write the path in full"


def editor_variables(workspace: Workspace, inputs: Any) -> dict[str, str]:
    """The variables that are not the environment's. `inputs` is the file's list of that name."""
    named = {
        "workspaceFolder": str(workspace.path),
        "workspaceFolderBasename": workspace.path.name,
        "userHome": os.path.expanduser("~"),
        "pathSeparator": os.sep,
        "/": os.sep,
    }
    for item in inputs if isinstance(inputs, list) else []:
        if isinstance(item, dict) and isinstance(item.get("default"), (str, int)):
            named[f"input:{item.get('id')}"] = str(item["default"])
    return named


@dataclass(frozen=True)
class Variables:
    """What the references in one file stand for."""

    host: Host
    workspace: Workspace
    named: Mapping[str, str]
    environ: Mapping[str, str]

    def expand(self, value: Any, field: str, warn: Callable[[str], None]) -> Any:
        """`value`, which is meant for that field of a server, with every reference replaced, however deep it lies."""
        if isinstance(value, dict):
            return {key: self.expand(item, field, warn) for key, item in value.items()}
        if isinstance(value, list):
            return [self.expand(item, field, warn) for item in value]
        if not isinstance(value, str):
            return value
        return _REFERENCE.sub(lambda found: self._replace(found, field, warn), value)

    def expand_home(self, argument: str, warn: Callable[[str], None]) -> str:
        """An argument with its leading `~/` replaced."""
        if not argument.startswith(("~/", "~" + os.sep)):
            return argument
        if "~/" in self.host.variables:
            return os.path.expanduser(argument)
        warn(self._not_expanded("~/"))
        return argument

    def _replace(self, found: re.Match[str], field: str, warn: Callable[[str], None]) -> str:
        kind = str(found.lastgroup)
        reference = found[kind]
        form = self._braced_form(reference) if kind == "braced" else _FORMS[kind]
        if field in EVERYWHERE:
            expands = field in self.host.variables.get(form, ())
        else:  # The rest are settings of mcpref's, which no server sees.
            expands = OWN_VARIABLES.get(form) == EVERYWHERE
        if kind == "percent":
            return self.environ.get(reference, found[0]) if expands and sys.platform == "win32" else found[0]
        if kind == "escape" and (expands or not self.host.only_its_own_variables):
            return "$"
        if not expands and kind != "bare" and not self.host.only_its_own_variables:
            with suppress(ValueError):  # What has no value here may be meant for the server or for a shell.
                value = self._look_up(reference, field, warn)
                warn(f"the form {form} is expanded, although {self.host.name} would pass it as written")
                return value
        if not expands:
            # A bare name is most often meant for a shell, or is no variable at all.
            if kind != "bare" or (field in OWN_VARIABLES[form] and reference in self.environ):
                warn(self._not_expanded(form))
            return found[0]
        if kind == "bare":
            if reference not in self.environ and self.host.variables is not OWN_VARIABLES:
                warn("a $NAME is passed as written, because that variable is not set")
            return self.environ.get(reference, found[0])
        return self._look_up(reference, field, warn)

    def _braced_form(self, reference: str) -> str:
        if reference.startswith("env:"):
            return "${env:NAME}"
        if reference in self.named or reference.startswith(("input:", "command:", "config:", "workspaceFolder:")):
            return "${workspaceFolder}"
        return "${NAME}"

    def _look_up(self, reference: str, field: str, warn: Callable[[str], None]) -> str:
        """The value of what stands between the braces."""
        if reference == "workspaceFolder" and self.workspace.forbidden:
            raise ValueError(f"${{workspaceFolder}} {HOME_IS_NO_PROJECT}")
        if reference in self.named:
            return self.named[reference]
        if reference.startswith("input:"):
            raise ValueError(f"${{{reference}}} has no default and cannot be asked for; use ${{env:NAME}} instead")
        found = _NAME.fullmatch(reference)
        if not found:
            kind = re.split("[:.]", reference)[0][:20]
            raise ValueError(f"${{{kind}...}} is unsupported: nothing is run or read to find a value; use a variable")
        name, default = found.groups()
        if default is not None:
            return self.environ.get(name) or str(self.expand(default, field, warn))
        if name not in self.environ:
            raise ValueError(f"the environment variable {name} is not set")
        return self.environ[name]

    def _not_expanded(self, form: str) -> str:
        known = [each for each, fields in self.host.variables.items() if fields == EVERYWHERE and "NAME" in each]
        cure = f"; a variable is written {known[0]}" if known and "NAME" in form else ""
        return f"the form {form} is passed as written, because {self.host.name} does not expand it here{cure}"
