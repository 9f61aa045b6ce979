"""The file that a server's `envFile` names."""

from __future__ import annotations

import re
from pathlib import Path

from .documents import read_text

_ASSIGNMENT = re.compile(
    r"""^[ \t]* (?:export[ \t]+)? ([\w.]+) [ \t]*=[ \t]* (?: "((?:[^"\\]|\\.)*)" | '([^']*)' | (.*) )""",
    re.VERBOSE | re.MULTILINE,
)


def read_env_file(path: Path) -> dict[str, str]:
    """The `NAME=value` lines of a .env file."""
    found = {}
    for match in _ASSIGNMENT.finditer(read_text(path)):
        name, double, single, plain = match.groups()
        if double is not None:
            found[name] = re.sub(r'\\([n"\\])', lambda escape: escape[1].replace("n", "\n"), double)
        else:
            found[name] = single if single is not None else re.split(r"[ \t]#", plain)[0].rstrip()
    return found
