"""Fetching a whole list. A server may send it in pages, each with a cursor for the next ("Pagination")."""

from __future__ import annotations

import functools
from dataclasses import dataclass
from typing import Any, Callable, Generic, TypeVar

from ..errors import ProtocolError, RemoteError, over_limit
from ..limits import Limits
from ..protocol.operation import Operation
from ..trace import Tracer
from ..wire import jsonrpc, listings
from ..wire.jsonrpc import Message
from ..wire.quirks import Warn
from ..wire.quirks.results import page_items
from .cache import Cache, GetPage
from .supervisor import Supervisor

T = TypeVar("T")


@dataclass(frozen=True)
class ListKind(Generic[T]):
    method: str
    member: str  # The member of a result that holds the items.
    key: str  # The member of an item that tells it from the others.
    read: Callable[[Any, Warn], T]
    is_promised: bool = False  # For an extension's list: the caller has seen the server declare it.


TOOLS = ListKind("tools/list", "tools", "name", listings.tool)
PROMPTS = ListKind("prompts/list", "prompts", "name", lambda raw, warn: listings.prompt(raw))
RESOURCES = ListKind("resources/list", "resources", "uri", lambda raw, warn: listings.resource(raw))
RESOURCE_TEMPLATES = ListKind(
    "resources/templates/list", "resourceTemplates", "uriTemplate", lambda raw, warn: listings.resource_template(raw)
)


class Pager:
    def __init__(self, supervisor: Supervisor, cache: Cache, limits: Limits, tracer: Tracer) -> None:
        self._supervisor, self._cache, self._limits, self._tracer = supervisor, cache, limits, tracer

    def list_all(
        self, operation: Operation, kind: ListKind[T], *, exact: bool = False, cached: bool = False
    ) -> list[T]:
        """Every item of a list, once. With `exact`, a fault that would cost an item is raised and not forgiven."""
        walk = functools.partial(self._walk, operation, kind, exact)
        return self._cache.whole_list(operation, kind.method, walk, cached=cached)

    def _walk(self, operation: Operation, kind: ListKind[T], exact: bool, get_page: GetPage) -> list[T]:
        dialect = self._supervisor.dialect(operation)
        capabilities = dialect.capabilities
        # A server that declares nothing at all may have forgotten to, so it is asked anyway.
        is_declared = kind.is_promised or kind.method.partition("/")[0] in capabilities
        if capabilities and not is_declared:
            return []
        # Templates have no capability of their own, so a server that declares resources has not promised any.
        must_answer = kind.is_promised or (exact and is_declared and kind is not RESOURCE_TEMPLATES)
        items: dict[str, T] = {}
        cursors_seen: set[str] = set()
        params: Message | None = None
        problem = None
        for _ in range(self._limits.pages):
            try:
                page = get_page(params)
            except RemoteError as error:
                # A server that lacks the method has no such items. One that has just lost it has lost the session.
                if error.code == jsonrpc.METHOD_NOT_FOUND and kind.method not in dialect.served and not must_answer:
                    return []
                raise
            problem = self._read_page(kind, page, items, exact) or problem
            cursor = page.get("nextCursor")  # It is opaque, so "" is a cursor like any other.
            if cursor is None:
                break
            if repr(cursor) in cursors_seen:
                self._tracer.forgive(f"{kind.method} repeats a cursor, so the list ends there")
                break
            cursors_seen.add(repr(cursor))
            params = {"cursor": cursor}
        else:
            raise over_limit("the list has too many pages", "pages", self._limits.pages)
        if problem and not items:
            raise ProtocolError(f"no item of the list could be read; {self._tracer.secrets.excerpt(problem)}")
        return list(items.values())

    def _read_page(self, kind: ListKind[T], page: Message, items: dict[str, T], exact: bool) -> str | None:
        """Add a page's items to `items`. Returns why one could not be read, if so."""
        warn, problem = self._tracer.forgive, None
        for raw in page_items(page, kind.member, warn):
            try:
                item = kind.read(raw, warn)
            except ProtocolError as error:
                problem = f"{error.cause}: {raw!r}"
                if exact:
                    raise ProtocolError(f"an item cannot be read; {self._tracer.secrets.excerpt(problem)}") from None
                warn(f"leaving a malformed item out of {kind.method}", problem)
                continue
            first = items.setdefault(raw[kind.key], item)
            if exact and first != item:
                # Hosts differ in which of the two they use, so neither can stand for the other.
                name = self._tracer.secrets.excerpt(raw[kind.key])
                raise ProtocolError(f"two different items have the {kind.key} '{name}'")
            if first is not item:
                warn(f"{kind.method} has the same {kind.key} twice, so the first is kept", raw[kind.key])
        return problem
