"""A live, filtered view of a hub's catalog. It refuses calls to whatever it hides."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, overload

from ..client.keywords import Unpack
from ..config import values
from ..config.globs import allows, word_list
from ..errors import InvalidArguments, NotFound
from ..wire.content import ToolResult
from . import export
from .catalog import Route, Snapshot
from .descriptor import CallOptions, Descriptor
from .names import KINDS
from .router import Router


class ToolView(Sequence[Descriptor]):
    """The descriptors that an allow-list lets through, as they are at each use. `Hub.tools` makes one."""

    def __init__(self, router: Router, allow: Iterable[str] | None, kinds: Iterable[str]) -> None:
        self._router = router
        self._allow, self._kinds = word_list("allow", allow), word_list("kinds", kinds) or []
        if not set(self._kinds) <= set(KINDS):
            raise InvalidArguments(f"kinds must be among {', '.join(KINDS)}")
        # The routes that passed the filter in one snapshot. Without this, a loop over indexes would be quadratic.
        self._cache: tuple[Snapshot | None, list[Route]] = (None, [])

    def get(self, name: str) -> Descriptor:
        """The descriptor with this name or export name. One that the view hides raises NotFound, as if it were not."""
        route = self._router.find(name)
        if route is None or route.offer.kind not in self._kinds or not allows(self._allow, route.name):
            # The message often goes back to a model, so it suggests only what a model may see.
            known = [each.name for each in self._for_models() if each.name[:1] == name[:1]]
            raise NotFound(f"no tool is named {name!r}{values.suggestion(name, known)}")
        return self._router.describe(route)

    def call(self, name: str, arguments: Mapping[str, Any] | None = None, **options: Unpack[CallOptions]) -> ToolResult:
        """Like `Hub.call`, but only for what this view shows."""
        return self.get(name)(arguments, **options)

    def to_openai(self, *, api: str = "chat", strict: bool = False) -> list[dict[str, Any]]:
        """The `tools` of an OpenAI chat completion, or with `api="responses"` of a response.

        `strict` turns strict mode on for each tool whose meaning that does not change.
        """
        return export.to_openai(self._exported(), api, strict)

    def to_anthropic(self) -> list[dict[str, Any]]:
        """The `tools` of an Anthropic message."""
        return export.to_anthropic(self._exported())

    def to_gemini(self) -> list[dict[str, Any]]:
        """The `tools` of a Gemini request: one entry with all the function declarations, or none."""
        return export.to_gemini(self._exported())

    def to_prompt(self) -> str:
        """An appendix for a system prompt: the tools and their arguments, sorted by name, or "" if there are none."""
        return export.to_prompt(self._exported())

    def _exported(self) -> list[export.Exported]:
        return [export.Exported(self._router.describe(each), each.offer.real_names) for each in self._for_models()]

    def _for_models(self) -> list[Route]:
        return [route for route in self._routes() if export.is_for_models(route.offer)]

    def _routes(self) -> list[Route]:
        snapshot = self._router.snapshot()
        cached_snapshot, routes = self._cache
        if cached_snapshot is not snapshot:
            namings = [naming for naming in snapshot.values() if naming.section.kind in self._kinds]
            routes = [route for naming in namings for route in naming.named if allows(self._allow, route.name)]
            self._cache = snapshot, routes
        return routes

    def __iter__(self) -> Iterator[Descriptor]:
        return map(self._router.describe, self._routes())

    def __reversed__(self) -> Iterator[Descriptor]:
        return map(self._router.describe, reversed(self._routes()))

    def __len__(self) -> int:
        return len(self._routes())

    @overload
    def __getitem__(self, index: int) -> Descriptor: ...
    @overload
    def __getitem__(self, index: slice) -> list[Descriptor]: ...
    def __getitem__(self, index: int | slice) -> Descriptor | list[Descriptor]:
        if isinstance(index, slice):
            return [self._router.describe(route) for route in self._routes()[index]]
        return self._router.describe(self._routes()[index])

    def __eq__(self, other: object) -> bool:
        return list(self) == list(other) if isinstance(other, (list, ToolView)) else NotImplemented

    def __repr__(self) -> str:
        return f"ToolView({[route.name for route in self._routes()]})"
