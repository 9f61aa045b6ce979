"""The folder that `mcpref vendor` writes, and the manifest by which it knows its own files there.

- A file is replaced or removed only if the manifest has its name and its digest. CRLF counts as LF, since git may
  change line ends. Anything else in the way is refused before the first change.
- Nothing outside the folder is touched: a name in the manifest is a plain relative path, and no link is followed.
- A run may stop anywhere. The manifest first gains the new digests beside the old, then each file is replaced in one
  step, and only then does the manifest lose the old ones.
"""

from __future__ import annotations

import hashlib
import json
import os
import re
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from ..errors import ConfigError, Error
from ..version import __version__
from ..wire.jsonrpc import member

MANIFEST = "mcpref-vendor.json"
_FORMAT = 1
_DRAFT = ".mcpref-vendor-{}.tmp"
# No step of a path begins or ends with a dot, and none has a backslash or a colon. So it stays inside on Windows too.
_STEP = r"\w+(?:\.\w+)*"
_ENTRY = re.compile(rf"([0-9a-f]{{64}})  ({_STEP}(?:/{_STEP})*)")
_MOST_NAMED = 20
_JUNCTION = 0xA0000003  # IO_REPARSE_TAG_MOUNT_POINT: a link to a folder on Windows, which `is_symlink` does not see.


class Manifest(NamedTuple):
    release: str | None  # None until a run has finished.
    parts: list[str]  # Those that the user chose. What they need may change with the release.
    files: dict[str, set[str]]  # A file has several digests only while a run is unfinished.

    @classmethod
    def parse(cls, data: bytes, shown: str) -> Manifest:
        def damaged(problem: str) -> ConfigError:
            return ConfigError(f"cannot use {shown}: {problem}; restore it, or delete the copy and vendor it anew")

        try:
            document = json.loads(data)
        except (ValueError, RecursionError) as error:
            raise damaged(f"it is not JSON ({error})") from None
        version = member(document, "version", int)
        if version is not None and version > _FORMAT:
            raise ConfigError(f"{shown} has format version {version}; use the newer mcpref that wrote it")
        parts, entries = member(document, "parts", list), member(document, "files", list)
        if version != _FORMAT or parts is None or entries is None:
            raise damaged("it lacks its version, parts or files")
        files: dict[str, set[str]] = {}
        for entry in entries:
            match = _ENTRY.fullmatch(str(entry))
            if not match:
                raise damaged(f"{str(entry)[:200]!r} is not a digest and a path inside the folder")
            files.setdefault(match[2], set()).add(match[1])
        return cls(member(document, "mcpref", str), list(map(str, parts)), files)

    def to_bytes(self) -> bytes:
        entries = [f"{digest}  {name}" for name in sorted(self.files) for digest in sorted(self.files[name])]
        document = {"version": _FORMAT, "mcpref": self.release, "parts": self.parts, "files": entries}
        return json.dumps(document, indent=2).encode() + b"\n"


def read_manifest(folder: Path) -> Manifest:
    """The manifest in `folder`, or an empty one if there is none."""
    root = Path(os.path.realpath(folder))
    if obstacle := _obstacle(root, MANIFEST):
        raise ConfigError(f"cannot use {folder}: {obstacle}")
    if not (root / MANIFEST).exists():
        return Manifest(None, [], {})
    return Manifest.parse((root / MANIFEST).read_bytes(), str(folder / MANIFEST))


def update(
    folder: Path, earlier: Manifest, parts: list[str], files: Mapping[str, bytes]
) -> tuple[list[str], list[str]]:
    """Make `folder` hold `files`, and no other file of the `earlier` copy. Returns the names written and removed."""
    root = Path(os.path.realpath(folder))  # DEST itself may be a link, since the user named it.
    wanted = {name: {_digest(content)} for name, content in files.items()}
    ours = {name: earlier.files.get(name, set()) | wanted.get(name, set()) for name in {*earlier.files, *wanted}}
    present = _inspect(root, earlier, ours)
    to_write = sorted(name for name in wanted if present.get(name) not in wanted[name])
    unwanted = sorted(ours.keys() - wanted.keys())
    finished = Manifest(__version__, parts, wanted)
    try:
        for draft in root.glob(_DRAFT.format("[0-9a-f]" * 12)):  # A run that was killed may have left one.
            draft.unlink()
        if to_write or finished != earlier:
            _write(root, MANIFEST, Manifest(None, parts, ours).to_bytes())
            for name in unwanted:
                _remove(root, name)
            for name in to_write:
                # Python would take old bytecode for current, if the size and the second of writing were the same.
                _remove_bytecode(root, name)
                _write(root, name, _with_lf(files[name]))
            _write(root, MANIFEST, finished.to_bytes())
    except OSError as error:
        raise Error(f"the copy in {folder} is unfinished: {error}; put that right, and run the command again") from None
    return to_write, [name for name in unwanted if name in present]


def _inspect(root: Path, earlier: Manifest, ours: Mapping[str, set[str]]) -> dict[str, str]:
    """The digest of each of our files that is there. Raises if one of them must not be touched."""
    present, problems = {}, set()
    for name in ours:
        if obstacle := _obstacle(root, name):
            problems.add(obstacle)
        elif name not in earlier.files and name.endswith(".py") and os.path.lexists(root / f"{name}c"):
            problems.add(f"{name}c was not written by vendor")  # It would later pass for our file's bytecode.
        elif not (root / name).exists():
            continue
        elif name not in earlier.files:
            problems.add(f"{name} was not written by vendor")
        else:
            present[name] = _digest((root / name).read_bytes())
            if present[name] not in ours[name]:
                problems.add(f"{name} has been edited")
    if not problems:
        return present

    lines = sorted(problems)[:_MOST_NAMED]
    if len(problems) > _MOST_NAMED:
        lines.append(f"and {len(problems) - _MOST_NAMED} more")
    advice = "Keep what you need from them elsewhere, delete them, and run the command again."
    if not earlier.files:
        advice = f"Move them away, or give the copy a folder of its own, such as {root / 'mcpref'}"
    raise ConfigError("\n".join([f"nothing was changed, because these are in the way in {root}:", *lines, advice]))


def _obstacle(root: Path, name: str) -> str | None:
    """What keeps `name` from being an ordinary file in ordinary folders below `root`, if anything."""
    path = root
    for step in name.split("/"):
        path = path / step
        if not os.path.lexists(path):
            break
        shown = path.relative_to(root).as_posix()
        if _is_link(path):
            return f"{shown} is a link"
        if shown == name and not path.is_file():
            return f"{shown} is not a file"
        if shown != name and not path.is_dir():
            return f"{shown} is not a folder"
    return None


def _is_link(path: Path) -> bool:
    return path.is_symlink() or getattr(path.lstat(), "st_reparse_tag", None) == _JUNCTION


def _with_lf(content: bytes) -> bytes:
    return content.replace(b"\r\n", b"\n")


def _digest(content: bytes) -> str:
    return hashlib.sha256(_with_lf(content)).hexdigest()


def _write(root: Path, name: str, content: bytes) -> None:
    (root / name).parent.mkdir(parents=True, exist_ok=True)
    draft = root / _DRAFT.format(os.urandom(6).hex())
    try:
        draft.write_bytes(content)
        os.replace(draft, root / name)
    finally:
        draft.unlink(missing_ok=True)


def _remove(root: Path, name: str) -> None:
    """Remove a file, and the folders that this leaves empty, which Python would import as namespace packages."""
    _remove_bytecode(root, name)
    (root / name).unlink(missing_ok=True)
    for parent in list(PurePosixPath(name).parents)[:-1]:
        with suppress(OSError):  # It is not empty, or is already gone.
            (root / parent).rmdir()


def _remove_bytecode(root: Path, name: str) -> None:
    source = root / name
    if source.suffix != ".py":
        return
    source.with_suffix(".pyc").unlink(missing_ok=True)  # `compileall -b` puts it here, where it needs no source.
    cache = source.parent / "__pycache__"
    if cache.is_dir() and not _is_link(cache):
        for bytecode in cache.glob(f"{source.stem}.*.pyc"):
            bytecode.unlink()
        with suppress(OSError):  # It is not empty.
            cache.rmdir()
