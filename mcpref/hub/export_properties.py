"""Aliases for the property names that a provider refuses, such as `$filter`, and the way back from them.

A name has one alias throughout a tool's schema, whichever provider it is for. An alias ends in a digest and is no name
in that schema, so a call's arguments can be mapped back key by key, without following the schema.
"""

from __future__ import annotations

import contextlib
import json
import re
from collections.abc import Mapping
from typing import Any

from ..errors import InvalidArguments
from .export_schema import Json, add_note, json_copy, walk
from .names import digest

ANTHROPIC_NAME = re.compile(r"[A-Za-z0-9_.-]{1,64}")
GEMINI_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_]{0,63}")  # Anthropic accepts all of these too.


def real_names(schema: Json) -> dict[str, str]:
    """For each alias that an export of the server's `schema` may use, the name that it stands for."""
    names = _property_names(schema)
    found: dict[str, str] = {}
    for name in sorted(name for name in names if not GEMINI_NAME.fullmatch(name)):
        stem = re.sub(r"^(?=[0-9])|[^A-Za-z0-9_]+", "_", name)[:53]
        alias = f"{stem}_{digest(name)}"
        while alias in names or alias in found:
            alias = f"{stem}_{digest(alias + name)}"
        found[alias] = name
    return found


def respell(root: Json, real: Mapping[str, str], accepted: re.Pattern[str]) -> None:
    """Put aliases in place of the names that are not `accepted`, throughout a normalized schema."""
    aliases = {json_copy(name): alias for alias, name in real.items() if not accepted.fullmatch(name)}
    if not aliases:
        return

    def respelled(names: list[str]) -> list[str]:
        return [aliases.get(name, name) for name in names]

    for node in walk(root):
        for name, child in node.get("properties", {}).items():
            if name in aliases and isinstance(child, dict):
                # Little may be left of the name, and the tool's description still uses it.
                add_note(child, f"Stands for {json.dumps(name, ensure_ascii=False)}.")
                node.pop("propertyNames", None)  # It could forbid the alias.
        for keyword in node.keys() & {"properties", "dependentSchemas"}:
            node[keyword] = dict(zip(respelled(node[keyword]), node[keyword].values()))
        if "dependentRequired" in node:
            rules = node["dependentRequired"]
            node["dependentRequired"] = dict(zip(respelled(rules), map(respelled, rules.values())))
        if "required" in node:
            node["required"] = respelled(node["required"])
        for keyword in node.keys() & {"const", "default", "enum", "examples"}:
            with contextlib.suppress(InvalidArguments):  # A value that has both spellings stays as it is.
                node[keyword] = _with_keys(node[keyword], aliases)


def restore(arguments: Any, real: Mapping[str, str]) -> Any:
    """A model's arguments under the names that the server knows."""
    try:
        return _with_keys(arguments, real)
    except RecursionError:
        raise InvalidArguments("the arguments are nested too deeply, or contain themselves") from None


def _property_names(schema: Json) -> set[str]:
    """All of the JSON is searched, because a `$ref` can make a schema of any part of it."""
    names: set[str] = set()
    values: list[Any] = [schema]
    for value in values:  # The list grows while it is read.
        if isinstance(value, list):
            values += value
        elif isinstance(value, dict):
            values += value.values()
            if isinstance(value.get("properties"), dict):
                names.update(value["properties"])
            if isinstance(value.get("required"), list):
                names.update(name for name in value["required"] if isinstance(name, str))
    return names


def _with_keys(value: Any, new_keys: Mapping[str, str]) -> Any:
    if isinstance(value, (list, tuple)):
        return [_with_keys(item, new_keys) for item in value]
    if not isinstance(value, Mapping):
        return value
    for key in value:
        if key in new_keys and new_keys[key] in value:
            raise InvalidArguments(f"{key!r} stands for {new_keys[key]!r}, so give only one of them")
    return {new_keys.get(key, key): _with_keys(item, new_keys) for key, item in value.items()}
