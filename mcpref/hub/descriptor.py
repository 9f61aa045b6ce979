"""What an application holds: a callable description of one tool, resource or prompt.

Its holder cannot change it, and cannot use it to get round the catalog, because every call is routed and checked anew.
"""

from __future__ import annotations

import copy
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, TypedDict

from ..client.keywords import Unpack
from ..client.params import Headers, Meta
from ..config.policy import Policy
from ..protocol.callbacks import OnProgress
from ..wire.content import ToolResult
from ..wire.listings import Icon, Prompt, Resource, Tool
from . import names
from .identity import Identity
from .names import Kind


class CallOptions(TypedDict, total=False):
    """The options of `Hub.call`."""

    identity: Identity | None
    timeout: float | None
    total_timeout: float | None
    on_progress: OnProgress
    meta: Meta | None
    headers: Headers | None
    raise_on_error: bool


@dataclass(frozen=True)
class Descriptor:
    """A tool, resource or prompt (`kind`) of one `server`, which knows it as `remote_name`. Call it to run it."""

    name: str
    server: str
    remote_name: str
    kind: Kind
    policy: Policy = field(repr=False)
    _item: Tool | Resource | Prompt = field(repr=False, hash=False)
    _run: Callable[..., ToolResult] = field(repr=False, compare=False)

    def __call__(self, arguments: Mapping[str, Any] | None = None, **options: Unpack[CallOptions]) -> ToolResult:
        """Run it. The options are those of `Hub.call`."""
        return self._run(self, arguments, **options)

    @property
    def export_name(self) -> str:
        """Its name for model providers: at most 64 letters, digits, `_` and `-`. `Hub.call` accepts it too."""
        return names.export_name(self.name)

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
        schema: dict[str, Any] = {"type": "object", "properties": {}}
        for each in arguments:
            schema["properties"][each.name] = {"type": "string"}
            if each.description:
                schema["properties"][each.name]["description"] = each.description
            if each.required:
                schema.setdefault("required", []).append(each.name)
        return schema

    @property
    def output_schema(self) -> dict[str, Any] | None:
        """A copy of the schema of its structured content, if it has one."""
        return copy.deepcopy(getattr(self._item, "output_schema", None))

    @property
    def annotations(self) -> dict[str, Any]:
        """A copy of the server's own claims about it, such as `readOnlyHint`."""
        return copy.deepcopy(getattr(self._item, "annotations", {}))
