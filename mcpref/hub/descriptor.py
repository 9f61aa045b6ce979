"""What an application holds: a callable description of one tool, and a live, filtered view of many.

Neither can be changed by its holder, and neither is a way round the catalog: every call is routed and checked anew.
"""

from __future__ import annotations

import copy
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, overload

from ..config import values
from ..config.globs import allows, word_list
from ..config.policy import Policy
from ..errors import InvalidArguments, NotFound
from ..wire.content import ToolResult
from ..wire.listings import Icon, Prompt, Resource, Tool
from . import export

KINDS = ("tool", "resource", "prompt")


@dataclass(frozen=True)
class Descriptor:
    """A tool, resource or prompt (`kind`) of one `server`, which knows it as `remote_name`. Call it to run it."""

    name: str
    server: str
    remote_name: str
    kind: str
    policy: Policy = field(repr=False)
    _item: Tool | Resource | Prompt = field(repr=False, hash=False)
    _run: Callable[..., ToolResult] = field(repr=False, compare=False)

    def __call__(self, arguments: Mapping[str, Any] | None = None, **options: Any) -> ToolResult:
        """Run it. The options are those of `Hub.call`."""
        return self._run(self, arguments, **options)

    @property
    def export_name(self) -> str:
        """Its name for model providers: at most 64 letters, digits, `_` and `-`. `Hub.call` accepts it too."""
        return export.safe_name(self.name)

    @property
    def title(self) -> str | None:
        """Its name for people."""
        return self._item.title

    @property
    def description(self) -> str:
        """The server's description, else the title, else nothing."""
        return self._item.description or self._item.title or ""

    @property
    def icons(self) -> tuple[Icon, ...]:
        """The icons that the server gave it."""
        return self._item.icons

    @property
    def input_schema(self) -> dict[str, Any]:
        """A copy of the schema of its arguments. A prompt takes strings, and a resource nothing."""
        if isinstance(self._item, Tool):
            return copy.deepcopy(self._item.input_schema)
        arguments = self._item.arguments if isinstance(self._item, Prompt) else ()
        properties = {
            each.name: {"type": "string", **({"description": each.description} if each.description else {})}
            for each in arguments
        }
        required = [each.name for each in arguments if each.required]
        return {"type": "object", "properties": properties, **({"required": required} if required else {})}

    @property
    def output_schema(self) -> dict[str, Any] | None:
        """A copy of the schema of its structured content, if it has one."""
        return copy.deepcopy(getattr(self._item, "output_schema", None))

    @property
    def annotations(self) -> dict[str, Any]:
        """A copy of the server's own claims about it, such as `readOnlyHint`."""
        return copy.deepcopy(getattr(self._item, "annotations", {}))


class ToolView(Sequence[Descriptor]):
    """The descriptors that an allow-list lets through, as they are at each use. `Hub.tools` makes one."""

    def __init__(
        self,
        listed: Callable[[], list[Descriptor]],
        find: Callable[[str], Descriptor | None],
        allow: Iterable[str] | None,
        kinds: Iterable[str],
    ) -> None:
        self._listed, self._find = listed, find
        self._allow, self._kinds = word_list("allow", allow), word_list("kinds", kinds) or []
        if not set(self._kinds) <= set(KINDS):
            raise InvalidArguments(f"kinds must be among {', '.join(KINDS)}")

    def get(self, name: str) -> Descriptor:
        """The descriptor with this name or export name. One that the view hides raises NotFound, as if it were not."""
        found = self._find(name)
        if found is None or not self._shows(found):
            known = [each.name for each in self if each.name[:1] == name[:1]]
            raise NotFound(f"no tool is named {name!r}{values.suggestion(name, known)}")
        return found

    def call(self, name: str, arguments: Mapping[str, Any] | None = None, **options: Any) -> ToolResult:
        """Like `Hub.call`, but only for what this view shows."""
        return self.get(name)(arguments, **options)

    def to_openai(self) -> list[dict[str, Any]]:
        """The `tools` of an OpenAI chat completion."""
        return [export.to_openai(each) for each in self]

    def to_anthropic(self) -> list[dict[str, Any]]:
        """The `tools` of an Anthropic message."""
        return [export.to_anthropic(each) for each in self]

    def to_prompt(self) -> str:
        """An appendix for a system prompt: the tools sorted by name, or "" if there are none."""
        return export.to_prompt(self)

    def _shows(self, descriptor: Descriptor) -> bool:
        return descriptor.kind in self._kinds and allows(self._allow, descriptor.name)

    def __iter__(self) -> Iterator[Descriptor]:
        return filter(self._shows, self._listed())

    def __reversed__(self) -> Iterator[Descriptor]:
        return reversed([*iter(self)])

    def __len__(self) -> int:
        return sum(1 for _ in self)

    @overload
    def __getitem__(self, index: int) -> Descriptor: ...
    @overload
    def __getitem__(self, index: slice) -> list[Descriptor]: ...
    def __getitem__(self, index: int | slice) -> Descriptor | list[Descriptor]:
        return [*iter(self)][index]

    def __eq__(self, other: object) -> bool:
        return list(self) == list(other) if isinstance(other, (list, ToolView)) else NotImplemented

    def __repr__(self) -> str:
        return f"ToolView({[each.name for each in self]})"
