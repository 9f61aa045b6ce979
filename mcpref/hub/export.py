"""Tools in the form that model providers accept.

A schema is changed only where providers refuse its shape, and only in the exported copy. Calls are still validated
against the original.
"""

from __future__ import annotations

import json
import re
from collections.abc import Iterable
from typing import Any

from ..masking import printable
from ..wire.schema import subschemas
from .descriptor import Descriptor

_BRANCHES = ("allOf", "anyOf", "oneOf")
_REFUSED_AT_ROOT = {"openai": (*_BRANCHES, "not", "enum", "const"), "anthropic": _BRANCHES}
_MAPS = ("properties", "patternProperties", "$defs", "definitions", "dependencies", "dependentSchemas")
_EMPTY: list[tuple[str, Any]] = [("required", {}), ("type", ""), *((key, []) for key in _MAPS)]


def to_openai(tool: Descriptor) -> dict[str, Any]:
    schema = _adapt(tool.input_schema, "openai")
    schema.setdefault("properties", {})
    function = {"name": tool.export_name, "description": tool.description, "parameters": schema}
    return {"type": "function", "function": function}


def to_anthropic(tool: Descriptor) -> dict[str, Any]:
    schema = _adapt(tool.input_schema, "anthropic")
    return {"name": tool.export_name, "description": tool.description, "input_schema": schema}


def to_prompt(tools: Iterable[Descriptor]) -> str:
    """One line a tool, so that no description can pass for a heading or for another tool."""
    entries = sorted((tool.export_name, printable(" ".join(tool.description.split()))) for tool in tools)
    lines = [f"- {name}: {description}" if description else f"- {name}" for name, description in entries]
    return "\n".join(["Available tools:", *lines]) if lines else ""


def _adapt(schema: dict[str, Any], provider: str) -> dict[str, Any]:
    """Move the keywords that the provider refuses at the root into the description, and merge their properties."""
    _remove_empty_keywords(schema)
    refused = {key: schema[key] for key in _REFUSED_AT_ROOT[provider] if key in schema}
    adapted = {key: value for key, value in schema.items() if key not in refused}
    adapted["type"] = "object"
    if not refused:
        return adapted
    choices: dict[str, list[Any]] = {}
    required: list[str] = []
    for branch, always_applies in _branches(schema):
        for name, shape in (branch.get("properties") or {}).items():
            if shape not in choices.setdefault(name, []):
                choices[name].append(shape)
        if always_applies:
            required += branch.get("required") or []
    adapted["properties"] = {name: each[0] if len(each) == 1 else {"anyOf": each} for name, each in choices.items()}
    adapted["properties"].update(schema.get("properties") or {})
    if required:
        adapted["required"] = list(dict.fromkeys(required))
    rule = f"The arguments must also satisfy: {json.dumps(refused, ensure_ascii=False)}"
    adapted["description"] = f"{schema.get('description') or ''} {rule}".lstrip()
    has_refs_into_branches = any(f'"#/{key}/' in json.dumps(schema) for key in refused)
    if has_refs_into_branches:
        adapted["$defs"] = {**(schema.get("$defs") or {}), **_branches_as_defs(refused)}
        pattern = rf'("\$ref": "#/)({"|".join(_BRANCHES)})/'
        adapted = json.loads(re.sub(pattern, r"\1$defs/root-\2-", json.dumps(adapted)))
    return adapted


def _remove_empty_keywords(schema: Any) -> None:
    """Take out, at every depth, what sloppy encoders write for "nothing": providers want valid JSON Schema."""
    if not isinstance(schema, dict):
        return
    for key, value in list(schema.items()):
        unset = value is None and key not in ("const", "default") and not key.startswith("x-")
        if unset or (key, value) in _EMPTY:
            del schema[key]
        elif key == "properties":
            value.update({name: {} for name, child in value.items() if child in (None, [])})
    for _, _, child in subschemas(schema):
        _remove_empty_keywords(child)


def _branches_as_defs(refused: dict[str, Any]) -> dict[str, Any]:
    """The branches under new names, for the references that point into them."""
    return {f"root-{key}-{index}": each for key in _BRANCHES for index, each in enumerate(refused.get(key) or ())}


def _branches(root: dict[str, Any]) -> list[tuple[dict[str, Any], bool]]:
    """The root and each schema that it combines, with whether that one always applies."""
    found, seen = [(root, True)], {id(root)}
    for schema, always_applies in found:  # The list grows while it is read.
        below = [(each, always_applies and key == "allOf") for key in _BRANCHES for each in schema.get(key) or ()]
        local = re.fullmatch(r"#/(\$defs|definitions)/([^/]+)", schema.get("$ref") or "")
        if local:
            below.append(((root.get(local[1]) or {}).get(local[2]), always_applies))
        for each, always in below:
            if isinstance(each, dict) and id(each) not in seen:
                seen.add(id(each))
                found.append((each, always))
    return found
