"""From words on a command line to the arguments of a request.

- ``key=value`` is typed by the schema. Where the schema allows a string, or says nothing, the value stays a string.
- A value that does not fit its type also stays a string: validation then names the field and what it should be.
- ``key:=json`` is taken as it stands. ``@file`` in place of either value is that file's content, and ``@-`` is stdin.
"""

from __future__ import annotations

import base64
import codecs
import json
import math
import os
import re
import select
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

from ..errors import ConfigError
from ..system.deadline import Deadline
from . import output
from .parser import suggestion

Json = dict[str, Any]
_BOOLEANS = {"true": True, "yes": True, "y": True, "1": True, "false": False, "no": False, "n": False, "0": False}
_TYPE_NAMES = {str: "string", bool: "boolean", int: "integer", float: "number", list: "array", dict: "object"}


def arguments(words: Sequence[str], schema: Json) -> Json:
    """The object that the words spell. A word that is a JSON object, or ``-`` for one on stdin, gives many keys."""
    whole: Json = {}
    pairs: Json = {}
    known = properties(schema)
    for number, word in enumerate(words, 1):
        if word == "-" or word.lstrip().startswith(("{", "@")):
            whole.update(json_object(word))
            continue
        key, equals, text = word.partition("=")
        is_json, key = key.endswith(":"), key.removesuffix(":")
        if not equals or not key:  # the word is not repeated, since it may be a secret
            raise ConfigError(f"argument {number} is not key=value, key:=json or key=@file{_keys(known)}")
        if key not in known and (hint := suggestion(key, known)):
            output.warn(f"there is no argument {key!r}{hint}")
        field = known.get(key, {})
        text = _file_value(key, text[1:], field, schema) if text.startswith("@") else _as_text(text, key)
        value = parse_json(text, f"the value of {key}") if is_json else typed(text, field, schema)
        if key in pairs:
            if not (isinstance(value, list) and isinstance(pairs[key], list)):
                raise ConfigError(f"{key} is given twice")
            value = pairs[key] + value
        pairs[key] = value
    return {**whole, **pairs}


def piped_arguments(patience: float) -> Json:
    """The JSON object on stdin, if stdin is not a terminal and not empty.

    An open pipe that stays silent is ambiguous: a slow producer, or just what we inherited. Rather than run a tool
    without the arguments meant for it, this waits `patience` seconds and then fails. With none it does not wait.
    """
    if sys.stdin.isatty():
        return {}
    if not _stdin_is_ready(min(1, patience)):
        if not patience:
            return {}
        output.note("Waiting for a JSON object on stdin. To give no arguments, write '{}'.")
        if not _stdin_is_ready(max(0, patience - 1)):
            raise ConfigError("nothing came on stdin; to give no arguments, write '{}'")
    text = _decode(sys.stdin.buffer.read(), "stdin")
    return _object(text, "stdin") if text.strip() else {}


def json_object(word: str) -> Json:
    """A JSON object that is written out, or is in ``@file``, or for ``-`` on stdin."""
    if word == "-" or word.startswith("@"):
        path = word.removeprefix("@")
        name = "stdin" if path == "-" else path
        return _object(_decode(_read(path), name), name)
    return _object(_as_text(word, "the argument"), "the argument")


def parse_json(text: str, what: str) -> Any:
    try:
        return json.loads(text, parse_constant=_finite, parse_float=_finite)
    except ValueError as error:
        raise ConfigError(f"{what} is not JSON: {error}") from None
    except RecursionError:
        raise ConfigError(f"{what} is nested too deeply") from None


def typed(text: str, field: Any, root: Json) -> Any:
    """The value that `text` means for one property of the schema `root`."""
    allowed = types(field, root)
    value = _scalar(text, allowed)
    if value is text and "array" in allowed and "string" not in allowed and not text.lstrip().startswith("["):
        return [_scalar(text, types(_keyword("items", field, root), root))] if text else []
    return value


def properties(schema: Json) -> Json:
    """Each property of an object's schema, wherever the schema declares it."""
    found: Json = {}
    for branch in _branches(schema, schema):
        if isinstance(branch.get("properties"), dict):
            for name, field in branch["properties"].items():
                found[name] = {"anyOf": [found[name], field]} if name in found else field
    return found


def types(field: Any, root: Json) -> list[str]:
    """The JSON types that a schema names; empty if it names none."""
    found: list[Any] = []
    for branch in _branches(field, root):
        declared = branch.get("type", [])
        members = [branch["const"]] if "const" in branch else branch.get("enum")
        if isinstance(members, list):
            declared = [_TYPE_NAMES.get(type(member), "null") for member in members]
        found += declared if isinstance(declared, list) else [declared]
    return list(dict.fromkeys(name for name in found if isinstance(name, str)))


def _keys(known: Json) -> str:
    return f"; the keys are {output.shorten(output.one_line(', '.join(known)), 200)}" if known else ""


def _scalar(text: str, allowed: list[str]) -> Any:
    word = text.strip()
    if "string" in allowed:
        return text
    with suppress(ValueError):
        if {"integer", "number"} & set(allowed) and re.fullmatch(r"[-+]?[\d.]+([eE][-+]?\d+)?", word):
            return int(word) if word.lstrip("+-").isdigit() else _finite(word)
    if "boolean" in allowed and word.lower() in _BOOLEANS:
        return _BOOLEANS[word.lower()]
    with suppress(ConfigError):
        value = parse_json(text, "the value")
        if _TYPE_NAMES.get(type(value), "null") in allowed:
            return value
    return text


def _branches(schema: Any, root: Json) -> Iterator[Json]:
    """A schema and all that it combines or refers to within `root`, each once."""
    waiting, seen = [schema], set()
    while waiting:
        branch = waiting.pop(0)
        if not isinstance(branch, dict) or id(branch) in seen:
            continue
        seen.add(id(branch))
        yield branch
        for keyword in ("anyOf", "oneOf", "allOf"):
            if isinstance(branch.get(keyword), list):
                waiting += branch[keyword]
        if str(branch.get("$ref")).startswith("#"):
            target: Any = root
            for step in branch["$ref"].split("/")[1:]:
                target = target.get(step.replace("~1", "/").replace("~0", "~")) if isinstance(target, dict) else None
            waiting.append(target)


def _keyword(name: str, field: Any, root: Json) -> Any:
    return next((branch[name] for branch in _branches(field, root) if name in branch), None)


def _file_value(key: str, path: str, field: Any, root: Json) -> str:
    try:
        data = _read(path)
    except ConfigError as error:
        raise ConfigError(f"{error}; for text that starts with @, write {key}:='\"@...\"'") from None
    if _keyword("contentEncoding", field, root) == "base64" or _keyword("format", field, root) in ("byte", "base64"):
        return base64.b64encode(data).decode()
    return _decode(data, path)


def _read(path: str) -> bytes:
    if path == "-":
        if sys.stdin.isatty():
            output.note(f"Reading from the terminal; {output.EOF_KEY} ends it.")
        return sys.stdin.buffer.read()
    try:
        with open(path, "rb") as file:
            return file.read()
    except OSError as error:
        raise ConfigError(f"cannot read {path}: {error.strerror}") from None


def _as_text(word: str, name: str) -> str:
    """Python keeps the bytes of a word that the locale cannot decode as surrogates, which no server should be sent."""
    return _decode(os.fsencode(word), name) if re.search("[\udc80-\udcff]", word) else word


def _decode(data: bytes, name: str) -> str:
    is_wide = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))  # as PowerShell's ">" writes
    try:
        return data.decode("utf-16" if is_wide else "utf-8-sig")
    except UnicodeDecodeError as error:
        raise ConfigError(f"{name} is not UTF-8 or UTF-16 text (at byte {error.start})") from None


def _object(text: str, what: str) -> Json:
    value = parse_json(text, what)
    if not isinstance(value, dict):
        raise ConfigError(f"{what} must be a JSON object")
    return value


def _finite(text: str) -> float:
    if not math.isfinite(float(text)):
        raise ValueError(f"{text} is not a number that JSON can carry")
    return float(text)


def _stdin_is_ready(wait: float) -> bool:
    try:
        descriptor = sys.stdin.fileno()
    except ValueError:  # It is an object in memory, which a program has put there.
        return wait > 0
    if sys.platform != "win32":
        return bool(select.select([descriptor], [], [], wait)[0])
    import _winapi
    import msvcrt

    # On Windows `select` takes only sockets. The peek fails for a file and for a closed pipe, and neither blocks.
    deadline = Deadline(wait)
    with suppress(OSError):
        while not _winapi.PeekNamedPipe(msvcrt.get_osfhandle(descriptor))[0]:
            if deadline.expired:
                return False
            time.sleep(0.01)
    return True
