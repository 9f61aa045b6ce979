"""Writing a skill's files below the folder that the user names, and nowhere else.

- A skill goes into FOLDER/SERVER/PLACE/NAME. The extension requires that the path tells the server and the URI
  ("Skill URIs"), so that one skill cannot take the place of another with the same name.
- A name must mean one ordinary file on Linux, macOS and Windows alike, since a saved folder gets copied between them.
- The skill's directory must be new, and appears whole or not at all. No link below FOLDER is followed.
"""

from __future__ import annotations

import os
import re
import tempfile
import unicodedata
from collections.abc import Iterable, Mapping
from contextlib import ExitStack, suppress
from pathlib import Path
from urllib.parse import quote

from ..errors import ConfigError, ProtocolError
from ..masking import printable
from .entry import Entry, is_child

MAX_DEPTH = 32
_MAX_NAME_BYTES = 255
# From Microsoft's "Naming Files, Paths, and Namespaces". A colon would name a drive or an alternate data stream.
_RESERVED_CHARACTER = re.compile(r'[<>:"|?*\t\n]')
_DEVICE = re.compile(r"(con|conin\$|conout\$|prn|aux|nul|(com|lpt)[0-9¹²³]) *(\..*)?", re.IGNORECASE)


def check_paths(paths: Iterable[str]) -> None:
    """Raises ProtocolError unless each of these paths is a file of its own on every system."""
    # For each path as a system that ignores case would see it: how it was spelt, and whether it is a file.
    seen: dict[str, tuple[str, bool]] = {}
    for path in paths:
        names = path.split("/")
        if len(names) > MAX_DEPTH:
            raise ProtocolError(f"a path has more than {MAX_DEPTH} parts: {path!r}")
        for count, name in enumerate(names, 1):
            if problem := _name_problem(name):
                raise ProtocolError(f"the name {name!r} {problem}, in {path!r}")
            start = "/".join(names[:count])
            use = start, count == len(names)
            earlier = seen.setdefault(unicodedata.normalize("NFD", start.upper()).casefold(), use)
            if earlier != use:
                raise ProtocolError(f"{path!r} collides with {earlier[0]!r} on some file systems")


def _name_problem(name: str) -> str | None:
    if not is_child(name):
        return "leads out of its directory"
    if printable(name) != name:
        return "has a control character"
    if len(name.encode()) > _MAX_NAME_BYTES:
        return f"is longer than {_MAX_NAME_BYTES} bytes"
    if _RESERVED_CHARACTER.search(name) or name.endswith((".", " ")) or _DEVICE.fullmatch(name):
        return "is not an ordinary file's name on Windows"
    if name.lower() == ".git":
        return "would let the server configure git, which can run commands"
    return None


class Destination:
    """A skill's new directory. What is in its way is reported at once, before any file is fetched."""

    def __init__(self, folder: str | os.PathLike[str], server: str, entry: Entry) -> None:
        if not isinstance(folder, (str, os.PathLike)) or not os.fspath(folder) or "\0" in os.fspath(folder):
            raise ConfigError(f"the folder must be a path, not {folder!r}")
        # skill://acme/billing/refunds/SKILL.md has the place skill+acme+billing. It is one name, so that a nested
        # skill does not land inside the one around it.
        segments = entry.uri.replace("://", "/", 1).split("/")[:-2]
        self._names = [_encoded(server), "+".join(map(_encoded, segments)), entry.name]
        for name in self._names:
            if problem := _name_problem(name):
                raise ProtocolError(f"its directory would have the name {name!r}, which {problem}")
        self._folder = Path(folder)
        self._path = self._folder.joinpath(*self._names)
        self._check_free()

    def write(self, files: Mapping[str, bytes]) -> Path:
        """`check_paths` must have passed these paths."""
        self._check_free()  # The fetching has taken time.
        try:
            with ExitStack() as undo:
                for parent in reversed(self._path.parents):
                    if not parent.is_dir():
                        parent.mkdir(exist_ok=True)
                        undo.callback(_remove_if_empty, parent)
                with tempfile.TemporaryDirectory(prefix=".saving-", dir=self._path.parent) as scratch:
                    # The scratch directory itself is for its owner alone, so the skill is one step further down.
                    staged = Path(scratch, "skill")
                    for path, content in files.items():
                        (staged / path).parent.mkdir(parents=True, exist_ok=True)
                        with open(staged / path, "xb") as file:
                            file.write(content)
                    staged.rename(self._path)
                undo.pop_all()
        except (OSError, UnicodeError) as error:
            raise ConfigError(f"cannot write {self._path}: {getattr(error, 'strerror', None) or error}") from None
        return self._path

    def _check_free(self) -> None:
        real = Path(os.path.realpath(self._folder))
        for count in range(1, len(self._names)):
            # Unlike `is_symlink`, this also sees a junction on Windows.
            inner = real.joinpath(*self._names[:count])
            if Path(os.path.realpath(inner)) != inner:
                raise ConfigError(f"{self._folder.joinpath(*self._names[:count])} is a link, and is not followed")
        for parent in self._path.parents:
            if os.path.lexists(parent) and not os.path.isdir(parent):
                raise ConfigError(f"{parent} is not a directory")
        if os.path.lexists(self._path):
            raise ConfigError(f"{self._path} exists already; remove it, or name another folder")


def _encoded(text: str) -> str:
    return quote(text, safe="", errors="backslashreplace")


def _remove_if_empty(directory: Path) -> None:
    with suppress(OSError):
        directory.rmdir()
