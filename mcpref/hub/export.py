"""Tools in the form that each model provider's request takes. `export_providers` adapts their schemas."""

from __future__ import annotations

import json
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from ..masking import printable
from ..wire.for_models import check_api
from ..wire.jsonrpc import member
from .descriptor import Descriptor
from .export_providers import for_anthropic, for_gemini, for_openai
from .export_schema import Json, json_copy
from .listing import Offer
from .names import gemini_name

# A schema that has no more than this tells a model nothing about arguments.
_NO_ARGUMENTS: Json = {"type": "object", "properties": {}, "required": [], "additionalProperties": False}


class Exported(NamedTuple):
    """A tool that a model may see, and what the aliases of its property names stand for."""

    tool: Descriptor
    real_names: Mapping[str, str]


def is_for_models(offer: Offer) -> bool:
    """A server that has a user interface can keep a tool for that alone (MCP Apps, "Visibility")."""
    ui = member(member(offer.item.raw, "_meta", dict), "ui", dict) or {}
    visibility = ui.get("visibility")
    return not isinstance(visibility, (list, str)) or "model" in visibility


def to_openai(tools: Iterable[Exported], api: str, strict: bool) -> list[Json]:
    check_api(api)
    entries = []
    for tool, _ in tools:
        parameters, is_strict = for_openai(tool.input_schema, strict=strict)
        function: Json = {"name": tool.export_name, "description": _description(tool), "parameters": parameters}
        # The Responses API makes a tool strict by itself unless it is told not to.
        if strict or api == "responses":
            function["strict"] = is_strict
        entries.append({"type": "function", **(function if api == "responses" else {"function": function})})
    return entries


def to_anthropic(tools: Iterable[Exported]) -> list[Json]:
    return [
        {
            "name": tool.export_name,
            "description": _description(tool),
            "input_schema": for_anthropic(tool.input_schema, real_names),
        }
        for tool, real_names in tools
    ]


def to_gemini(tools: Iterable[Exported]) -> list[Json]:
    # The older `parameters` field takes only a subset of OpenAPI, which has no references.
    declarations = [
        {
            "name": gemini_name(tool.name),
            "description": _description(tool),
            "parameters_json_schema": for_gemini(tool.input_schema, real_names),
        }
        for tool, real_names in tools
    ]
    return [{"function_declarations": declarations}] if declarations else []


def to_prompt(tools: Iterable[Exported]) -> str:
    """A description and a schema have one line each, so that neither can pass for a heading or for another tool."""
    lines = []
    for tool in sorted((each.tool for each in tools), key=lambda tool: tool.export_name):
        description = printable(" ".join(_description(tool).split()))
        lines.append(f"- {tool.export_name}: {description}" if description else f"- {tool.export_name}")
        schema = json_copy(tool.input_schema)
        schema.pop("$schema", None)
        if not schema.items() <= _NO_ARGUMENTS.items():
            lines.append(f"  Arguments: {_one_line_of_json(schema)}")
    return "\n".join(["Available tools:", *lines]) if lines else ""


def _description(tool: Descriptor) -> str:
    return str(json_copy(tool.description))


def _one_line_of_json(schema: Json) -> str:
    text = json.dumps(schema, ensure_ascii=False, separators=(",", ":"))
    return "".join(character if character.isprintable() else json.dumps(character)[1:-1] for character in text)
