"""Variables in a config file, in every host's spelling.

A value is never run or read from elsewhere, and what a variable holds is not expanded again. An unset variable is an
error, except in the bare form `$NAME`, which may as well be part of a password. `$${NAME}` is the text `${NAME}`.
"""

from __future__ import annotations

import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

_REFERENCE = re.compile(
    r"""(?P<escape>\$\$(?=\{))
      | \$\{\{ \s* (?:secrets|env)\.(?P<secret>\w+) \s* \}\}
      | \$\{ (?P<braced> (?: [^{}] | \{[^{}]*\} )+ ) \}
      | \{ (?P<prefixed> (?:env|file): [^{}]+ ) \}
      | \$ (?P<bare> [A-Za-z_]\w* )""",
    re.VERBOSE,
)
_NAME = re.compile(r"(?:env:)?([A-Za-z_][\w()]*)(?::-(.*))?", re.DOTALL)  # Windows has ProgramFiles(x86)


class Variables:
    """What the references in one file stand for."""

    def __init__(self, workspace: Path, inputs: Any, environ: Mapping[str, str]) -> None:
        self._environ = environ
        self._named = {
            "workspaceFolder": str(workspace),
            "workspaceFolderBasename": workspace.name,
            "userHome": os.path.expanduser("~"),
            "pathSeparator": os.sep,
            "/": os.sep,
        }
        for item in inputs if isinstance(inputs, list) else []:
            if isinstance(item, dict) and isinstance(item.get("default"), (str, int)):
                self._named[f"input:{item.get('id')}"] = str(item["default"])

    def expand(self, value: Any, *, bare: bool = False) -> Any:
        """`value` with every reference replaced, however deep it lies."""
        if isinstance(value, dict):
            return {key: self.expand(item, bare=bare) for key, item in value.items()}
        if isinstance(value, list):
            return [self.expand(item, bare=bare) for item in value]
        if not isinstance(value, str):
            return value
        return _REFERENCE.sub(lambda found: self._replace(found, bare), value)

    def lookup(self, reference: str) -> str:
        """The value of what stands between the braces."""
        if reference in self._named:
            return self._named[reference]
        if reference.startswith("input:"):
            raise ValueError(f"${{{reference}}} has no default and cannot be asked for; use ${{env:NAME}} instead")
        found = _NAME.fullmatch(reference)
        if not found:
            kind = re.split("[:.]", reference)[0][:20]
            raise ValueError(f"${{{kind}...}} is unsupported: nothing is run or read to find a value; use ${{NAME}}")
        name, default = found.groups()
        if default is not None:
            return self._environ.get(name) or str(self.expand(default))
        if name not in self._environ:
            raise ValueError(f"the environment variable {name} is not set")
        return self._environ[name]

    def _replace(self, found: re.Match[str], bare: bool) -> str:
        if found["escape"]:
            return "$"
        if found["bare"]:
            return self._environ.get(found["bare"], found[0]) if bare else found[0]
        return self.lookup(found["secret"] or found["braced"] or found["prefixed"])
