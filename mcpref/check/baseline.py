"""The baseline file: the findings that the user knows of, so that only new ones fail a run.

It is meant to be committed, so it is sorted and has one entry on each line. It is replaced whole or not at all.
"""

from __future__ import annotations

import json
import os
from contextlib import suppress
from pathlib import Path

from ..config.documents import read_document
from ..errors import ConfigError
from ..wire.jsonrpc import member
from .findings import PROBLEMS

VERSION = 1
Key = tuple[str, str, str]  # A server's name, a revision and a check's id.
Baseline = dict[Key, str]  # The status of each known finding.


def read_baseline(path: str | os.PathLike[str]) -> Baseline:
    """People edit the file, so it is read as leniently as a config file."""
    name, document = os.fspath(path), read_document(Path(path))[0]
    entries, version = member(document, "known", list), member(document, "version", object)
    if version is not None and version != VERSION:
        raise ConfigError(f"{name}: has the version {version!r}; this mcpref reads baselines of version {VERSION}")
    if entries is None or version is None:
        raise ConfigError(f"{name}: is not a baseline, which has `version` and `known`; use --write-baseline")
    known = {}
    for number, entry in enumerate(entries, 1):
        given = {"server": "", "status": "fail", **entry} if isinstance(entry, dict) else {}
        server, revision, id = (member(given, key, str) for key in ("server", "revision", "id"))
        if server is None or not revision or not id or given["status"] not in PROBLEMS:
            raise ConfigError(
                f"{name}: entry {number} needs an `id`, a `revision` and a `status` of fail, error or warn"
            )
        known[server, revision, id] = given["status"]
    return known


def save_baseline(path: str | os.PathLike[str], known: Baseline) -> None:
    entries = [
        {"server": server, "revision": revision, "id": id, "status": status}
        for (server, revision, id), status in sorted(known.items())
    ]
    lines = ",".join(f"\n    {json.dumps(entry)}" for entry in entries)
    name, target = os.fspath(path), Path(os.path.realpath(path))
    if target.exists() and not target.is_file():
        raise ConfigError(f"{name}: cannot be written: it is not a regular file")
    draft = target.with_name(f".{target.name}.{os.getpid()}")
    try:
        draft.write_text(f'{{\n  "version": {VERSION},\n  "known": [{lines}\n  ]\n}}\n', encoding="utf-8")
        os.replace(draft, target)
    except OSError as error:
        with suppress(OSError):
            draft.unlink()
        raise ConfigError(f"{name}: cannot be written: {error.strerror}") from None
