"""From what a server lists to what the hub offers.

A tool that is left out is reported as a Dropped, and does not affect the server's other tools. A Dropped is meant to be
shown to people, so all of its text is masked and escaped.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from types import MappingProxyType
from typing import NamedTuple

from ..config.policy import Policy
from ..errors import SchemaError
from ..masking import printable
from ..wire.listings import Prompt, Resource, Tool
from ..wire.schema import Schema
from .names import Kind

Mask = Callable[[str], str]  # Returns a text without one server's secrets.

_LONGEST_REASON = 2000


@dataclass(frozen=True)
class Dropped:
    """Something that a server lists and the hub does not offer. `error` is set if its schema is the reason."""

    server: str
    remote_name: str
    reason: str
    error: SchemaError | None = field(default=None, compare=False)


@dataclass(frozen=True)
class Listing:
    """What is known of a server's three lists. `tools` holds only those that are offered."""

    tools: list[Tool] = field(default_factory=list)
    resources: list[Resource] = field(default_factory=list)
    prompts: list[Prompt] = field(default_factory=list)
    dropped: list[Dropped] = field(default_factory=list)


class Offer(NamedTuple):
    """One tool, resource or prompt, with all that a call needs to know about it."""

    server: str
    kind: Kind
    remote_name: str
    item: Tool | Resource | Prompt
    policy: Policy
    # The policy's `validate` if someone set it, else None. Only a setting that was asked for may insist on jsonschema.
    validate: str | None = None
    # What each alias stands for that an export may have given to a property. For most tools there is none.
    real_names: Mapping[str, str] = MappingProxyType({})


def counts(tools: int, resources: int, prompts: int) -> str:
    """For people: "1 tool, 0 resources, 3 prompts"."""
    numbers = {"tool": tools, "resource": resources, "prompt": prompts}
    return ", ".join(f"{number} {noun}{'' if number == 1 else 's'}" for noun, number in numbers.items())


def filter_tools(
    server: str, tools: Sequence[Tool], reason_to_hide: Callable[[Tool], str | None], mask: Mask
) -> tuple[list[Tool], list[Dropped]]:
    """The tools that can be offered, and a Dropped for each of the others."""
    kept, dropped = [], []
    for tool in tools:
        if reason := reason_to_hide(tool):
            dropped.append(drop(server, tool.name, reason, mask))
            continue
        try:
            _check_input_schema(tool.input_schema)
        except SchemaError as error:
            dropped.append(drop_for_schema(server, tool.name, error.cause, mask))
        else:
            kept.append(tool)
    return kept, dropped


def drop(server: str, remote_name: str, reason: str, mask: Mask) -> Dropped:
    return Dropped(_escaped(server), _escaped(mask(remote_name)), _shortened(mask(reason)))


def drop_for_schema(server: str, tool: str, cause: str, mask: Mask) -> Dropped:
    server, tool, cause = _escaped(server), mask(tool), _shortened(mask(cause))
    # This is a new error, because the traceback and the context of the original hold the unmasked text.
    error = SchemaError(cause).at(server, f"inputSchema of {tool!r}")
    return Dropped(server, _escaped(tool), f"its schema is invalid: {cause}", error)


def log_line(dropped: Dropped) -> str:
    return _shortened(f"mcp[{dropped.server}]: leaving out '{dropped.remote_name}': {dropped.reason}")


def _escaped(text: str) -> str:
    """One line, in which a terminal finds nothing to obey."""
    return printable(text).replace("\n", "\\n").replace("\t", "\\t")


def _shortened(text: str) -> str:
    return _escaped(text if len(text) <= _LONGEST_REASON else text[:_LONGEST_REASON] + "...")


def _check_input_schema(schema: dict[str, object]) -> None:
    Schema(schema)
    types = schema.get("type") or "object"
    if "object" not in (types if isinstance(types, list) else [types]):
        raise SchemaError("its type must be object, because arguments are one")
