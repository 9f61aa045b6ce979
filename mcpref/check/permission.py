"""What the user lets the checker run on the server. By default that is no tool.

- Each option only ever narrows what another allows, so a tool is called only if all of them agree.
- A name that the server does not list may run a tool too. Some servers never look at the name, and others fall through
  to the last function that they looked at, even from a prompt to a tool. So made-up names need the same permission.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from ..config.globs import allows
from ..errors import ConfigError
from ..wire.jsonrpc import Message
from .values import dig

Hides = Callable[[Message, str], object]  # Why the config file keeps a tool from being called in a revision, or None.

NEEDS_CALLS = "it needs --call-read-only or --call"


def is_read_only(tool: Message) -> bool:
    return dig(tool, "annotations", "readOnlyHint") is True


@dataclass(frozen=True)
class Permission:
    read_only: bool = False
    patterns: Sequence[str] = ()  # An allow-list of the names of tools.
    closed_world: bool = False
    hides: Hides = lambda tool, revision: None
    revision: str = ""  # The one in which the tools are listed. A pin allows for what an older revision lacks.

    def __post_init__(self) -> None:
        if self.closed_world and not self.allows_calls:
            raise ConfigError("--closed-world only narrows --call-read-only or --call, so give one of those too")

    @property
    def allows_calls(self) -> bool:
        return self.read_only or bool(self.patterns)

    def allows(self, tool: Message) -> bool:
        may_write = not is_read_only(tool)
        return self.allows_calls and not (self.read_only and may_write) and not self.leaves_out(tool)

    def why_hidden(self, tool: Message) -> object:
        return self.hides(tool, self.revision)

    def leaves_out(self, tool: Message) -> bool:
        """Whether the user has singled this tool out as one that must not run."""
        # A tool that does not say is open-world (schema, ToolAnnotations).
        is_open_world = dig(tool, "annotations", "openWorldHint") is not False
        is_named = allows(self.patterns or None, tool["name"])
        return not is_named or (self.closed_world and is_open_world) or bool(self.why_hidden(tool))

    @property
    def flags(self) -> list[str]:
        flags = {"--call-read-only": self.read_only, "--closed-world": self.closed_world}
        return [flag for flag, given in flags.items() if given]

    @property
    def options(self) -> list[str]:
        """The same permission in the words of the command line."""
        return self.flags + (["--call", ",".join(self.patterns)] if self.patterns else [])
