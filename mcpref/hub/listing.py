"""From what a server lists to what the hub offers. Whatever is left out is reported, and costs its siblings nothing."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from ..config.policy import Policy
from ..errors import SchemaError
from ..wire.content import ToolResult
from ..wire.listings import Prompt, Resource, Tool
from ..wire.schema import Schema
from .descriptor import Descriptor


@dataclass(frozen=True)
class Dropped:
    """Something that a server lists and the hub does not offer. `error` is set if its schema is the reason."""

    server: str
    remote_name: str
    reason: str
    error: SchemaError | None = field(default=None, compare=False)


@dataclass(frozen=True)
class Listing:
    """The outcome of one discovery. `tools` are those that are offered."""

    tools: list[Tool] = field(default_factory=list)
    resources: list[Resource] = field(default_factory=list)
    prompts: list[Prompt] = field(default_factory=list)
    dropped: list[Dropped] = field(default_factory=list)


def counts(tools: int, resources: int, prompts: int) -> str:
    """For people: "1 tool, 0 resources, 3 prompts"."""
    numbers = {"tool": tools, "resource": resources, "prompt": prompts}
    return ", ".join(f"{number} {noun}{'s' * (number != 1)}" for noun, number in numbers.items())


def screen(server: str, tools: Sequence[Tool], hides: Callable[[Tool], str | None]) -> tuple[list[Tool], list[Dropped]]:
    """The tools that can be offered, and the others."""
    kept, dropped = [], []
    for tool in tools:
        try:
            reason = hides(tool)
            if reason is None:
                _check(tool.input_schema)
                kept.append(tool)
            else:
                dropped.append(Dropped(server, tool.name, reason))
        except SchemaError as error:
            dropped.append(invalid(server, tool.name, error))
    return kept, dropped


def invalid(server: str, tool: str, error: SchemaError) -> Dropped:
    return Dropped(server, tool, f"its schema is invalid: {error.cause}", error.at(server, f"inputSchema of {tool!r}"))


def describe(
    server: str, listing: Listing, policy_of: Callable[[str | None], Policy], run: Callable[..., ToolResult]
) -> list[Descriptor]:
    """A descriptor for each tool, resource and prompt, under its full name."""
    policy = policy_of(None)
    return [
        *(Descriptor(f"{server}_{t.name}", server, t.name, "tool", policy_of(t.name), t, run) for t in listing.tools),
        *(
            Descriptor(f"{server}__resource.{r.uri}", server, r.uri, "resource", policy, r, run)
            for r in listing.resources
        ),
        *(Descriptor(f"{server}__prompt.{p.name}", server, p.name, "prompt", policy, p, run) for p in listing.prompts),
    ]


def _check(schema: dict[str, object]) -> None:
    Schema(schema)
    types = schema.get("type") or "object"
    if "object" not in (types if isinstance(types, list) else [types]):
        raise SchemaError("its type must be object, because arguments are one")
