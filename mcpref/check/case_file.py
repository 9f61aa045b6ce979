"""Reading a case file: the user's own calls, reads and prompts, each with what to expect.

The whole file is checked before anything is sent, and a key that means nothing is refused: a misspelt expectation
would otherwise pass for ever.
"""

from __future__ import annotations

import json
import os
import re
from functools import partial
from pathlib import Path
from typing import Any

from ..config.documents import read_document
from ..errors import ConfigError
from ..wire.revisions import REVISIONS
from .cases import run_case
from .raw_client import CAPABILITY_FOR
from .rules import BREAKS, CASE, HTTP, ORDINARY, SSE, STDIO, Check

VERSION = 1
# For each kind of case: its method, the param that names what it uses, and its section of the specification.
KINDS = {
    "call": ("tools/call", "name", "server/tools#calling-tools"),
    "read": ("resources/read", "uri", "server/resources#reading-resources"),
    "prompt": ("prompts/get", "name", "server/prompts#getting-a-prompt"),
}
KEYS: dict[str, Any] = {**dict.fromkeys(["name", *KINDS], str), "arguments": dict, "answers": dict, "expect": dict}
EXPECTATIONS: dict[str, Any] = {"text": str, "contains": (str, list), "types": list, "structured": object, "error": int}
_TYPE_NAMES = {
    str: "text",
    dict: "a mapping",
    list: "a list",
    int: "true, false or an error code",
    (str, list): "text or a list",
}


def load_cases(path: str | os.PathLike[str]) -> list[Check]:
    document, _ = read_document(Path(path), as_data=True)
    try:
        _validate_keys(document, {"version": object, "cases": list}, "the file")
        if document.get("version") != VERSION:
            raise ValueError(f"it needs `version: {VERSION}` without quotes, the only one that this mcpref reads")
        checks = [_check_for(case, f"case {number}") for number, case in enumerate(document.get("cases") or (), 1)]
        ids = [check.id for check in checks]
        if not ids:
            raise ValueError("it has no cases")
        if len(set(ids)) < len(ids):
            raise ValueError(f"two cases have the id {max(ids, key=ids.count)}; give one a `name`")
    except RecursionError:
        raise ConfigError(f"{os.fspath(path)}: it is nested too deeply") from None
    except ValueError as error:
        raise ConfigError(f"{os.fspath(path)}: {error}") from None
    return checks


def _validate_keys(value: Any, keys: dict[str, Any], where: str) -> None:
    if not isinstance(value, dict):
        raise ValueError(f"{where} must be a mapping with keys among {', '.join(keys)}")
    for key, item in value.items():
        if key not in keys:
            raise ValueError(f"{where} has the unknown key {key!r}; the keys are {', '.join(keys)}")
        if not isinstance(item, keys[key]) and not (item is None and keys[key] is dict):
            hint = "; put it in quotes" if keys[key] in (str, (str, list)) else ""
            raise ValueError(f"{where}: {key} must be {_TYPE_NAMES[keys[key]]}{hint}")


def _check_for(case: Any, where: str) -> Check:
    _validate_keys(case, KEYS, where)
    _validate_keys(case.get("expect") or {}, EXPECTATIONS, f"{where}: expect")
    _validate_keys(case.get("answers") or {}, dict.fromkeys(CAPABILITY_FOR, dict), f"{where}: answers")
    kinds = [kind for kind in KINDS if kind in case]
    if len(kinds) != 1:
        raise ValueError(f"{where} needs exactly one of {', '.join(KINDS)}")
    kind, arguments = kinds[0], case.get("arguments") or {}
    method, key, spec = KINDS[kind]
    if kind == "read" and arguments:
        raise ValueError(f"{where}: a read takes no arguments")
    if kind == "prompt":  # A prompt's arguments are all text.
        arguments = {name: each if isinstance(each, str) else json.dumps(each) for name, each in arguments.items()}
    params = {key: case[kind], **({} if kind == "read" else {"arguments": arguments})}
    name = re.sub(r"[^\w.]+", "-", case.get("name") or case[kind]).strip("-")
    requirement = f"The case {case.get('name') or case[kind]!r} gives what its file expects."
    run = partial(run_case, method, params, case.get("answers") or {}, case.get("expect") or {})
    fix = "Correct the server, or the case if it is the expectation that is out of date."
    levels: dict[str, str] = dict.fromkeys(REVISIONS, CASE)
    return Check(f"case.{name}", requirement, fix, BREAKS, levels, STDIO + HTTP + SSE, spec, ORDINARY, run)
