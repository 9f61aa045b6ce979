"""What the mock needs of those who record its traffic. `mcpref mock --record` supplies them.

They are shown the bytes themselves, after the faults have acted and before the bytes are sent, so a recording has what
the client got, in the order in which things happened. Directions are the client's: "send" is towards the mock.
"""

from __future__ import annotations

from typing import Any, Protocol


class StdioObserver(Protocol):
    def data(self, direction: str, chunk: bytes) -> None: ...
    def end(self, by: str, text: str, **fields: Any) -> None: ...


class ObservedExchange(Protocol):
    def response(self, status: int, headers: dict[str, str]) -> None: ...
    def data(self, chunk: bytes) -> None: ...
    def end(self, by: str, complete: bool) -> None: ...


class HttpObserver(Protocol):
    def request(self, method: str, url: str, headers: dict[str, str], body: bytes) -> ObservedExchange: ...


class Unobserved:
    """Stands in for each of the three while nobody records."""

    def request(self, *what: object, **more: object) -> Unobserved:
        return self

    def _ignore(self, *what: object, **more: object) -> None:
        pass

    data = response = end = _ignore
