"""Reading a recording ("The file format" in docs/tracing.md), and choosing one server in it.

The mock imports nothing from the rest of mcpref, so it has a reader of its own.
"""

from __future__ import annotations

import json
import re

from ..context import mapping
from ..revisions import META, Json

_FORMAT, _VERSION = "mcpref-trace", 1
_HEAD = 1 << 20  # Bytes enough to know a recording by, so that a wrong file is not read to its end.
# The first line of a recording, or a record, since `tail` and `grep` leave the first line out.
_KNOWN_LINE = re.compile(rf'(?m)^{{(?:.{{,200}}"{_FORMAT}"|"time": ?[\d.]+, ?"server":)')
_PROCESS_ID = re.compile(r"\[\d+\]$")


def read(path: str) -> list[Json]:
    """The records of a file, in order. A damaged line is skipped with a warning."""
    try:
        with open(path, "rb") as file:
            head = file.read(_HEAD)
            encoding = json.detect_encoding(head)
            if not head.strip():
                raise ValueError(f"{path} is empty; make a recording with --record")
            if not _KNOWN_LINE.search(head.decode(encoding, "replace")):
                raise ValueError(f"{path} is not a recording; make one with --record")
            lines = (head + file.read()).decode(encoding, "replace").split("\n")
    except OSError as error:
        raise ValueError(f"cannot read {path}: {error.strerror}") from None

    records, damaged = [], []
    for number, line in enumerate(lines, 1):
        try:
            record = mapping(json.loads(line))
        except (ValueError, RecursionError):
            record = {}
        if record.get("format") == _FORMAT:
            if record.get("version") != _VERSION:
                raise ValueError(f"{path} has format version {record.get('version')!r}; this mock reads {_VERSION}")
        elif "kind" in record:
            records.append(record)
        elif line.strip():
            damaged.append(number)
    if damaged:
        import logging  # A stdio mock starts faster without it.

        more = f" and {len(damaged) - 1} more" if len(damaged) > 1 else ""
        logging.getLogger("mcpref").warning("%s: skipped line %d%s: cut off or damaged", path, damaged[0], more)
    return records


def of_one_server(records: list[Json], wanted: str | None, path: str) -> list[Json]:
    """The records of the server `wanted`, which need not be named if it is the only one."""
    own_names: dict[str, str | None] = {}  # For each `server` that has messages, what it calls itself.
    for record in records:
        if record["kind"] == "message":
            label, info = str(record.get("server")), server_info(mapping(record.get("message")).get("result"))
            own_names[label] = own_names.get(label) or (repr(info.get("name")) if info else None)
    if not own_names:
        raise ValueError(f"{path} holds no messages, so there is nothing to replay")

    # A tap or a mock labels each run with its process id, as in python[4242], and those runs are one server. But
    # `python` may have run different servers, and then they call themselves by different names.
    names_by_program: dict[str, set[str | None]] = {}
    for label, own_name in own_names.items():
        names_by_program.setdefault(_PROCESS_ID.sub("", label), set()).add(own_name)
    mixed = {program for program, names in names_by_program.items() if len(names - {None}) > 1}
    servers: dict[str, set[str]] = {}
    for label in own_names:
        program = _PROCESS_ID.sub("", label)
        servers.setdefault(label if program in mixed else program, set()).add(label)

    if wanted is None and len(servers) == 1:
        labels = set(own_names)
    elif wanted is not None and (wanted in servers or wanted in own_names):
        labels = servers.get(wanted, {wanted})
    else:
        problem = "holds several servers" if wanted is None else f"has no server named {wanted!r}"
        choices = ", ".join(map(repr, servers))
        raise ValueError(f"{path} {problem}; give one of {choices} as --replay-server or replay_server=")
    return [record for record in records if str(record.get("server")) in labels]


def server_info(result: object) -> Json:
    """What a result says of its server, in either era."""
    fields = mapping(result)
    return mapping(mapping(fields.get("_meta")).get(META + "serverInfo") or fields.get("serverInfo"))
