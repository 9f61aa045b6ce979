"""The trace of one HTTP exchange: its request, its response, and how that ended.

It watches bytes go by and decides nothing, so the trace shows what was on the wire and not what a reader made of it.
A subclass says how a body is recorded. Only the thread that runs the exchange calls these methods.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from typing import Any

from ..errors import Error
from ..trace import Tracer, new_label


def content_type_of(headers: Mapping[str, str]) -> str:
    """The media type alone. The names in `headers` either match in any case, or are in lower case."""
    return headers.get("content-type", "").partition(";")[0].strip().lower()


class HttpTrace:
    """Keeps up to `limit` bytes of a body, until that is over."""

    def __init__(self, tracer: Tracer, limit: int) -> None:
        self.tracer, self._limit = tracer.labelled(exchange=new_label()), limit
        self.hang_up_text = "the client hung up"
        self._under_way = False  # Whether there is a request whose outcome has not been recorded yet.
        self._request: Any = None  # The latest PreparedRequest.
        self._status = 0
        self._headers: Mapping[str, str] = {}
        self._body = bytearray()

    def relabel(self) -> None:
        """What follows is a new request, and not the same one sent again."""
        self.tracer = self.tracer.labelled(exchange=new_label())

    def send(self, request: Any, send: Callable[[], Any]) -> Any:
        """Record a PreparedRequest, and the head of the response that `send` gets for it."""
        if self._under_way and self._status:  # The last response is still open, so an auth hook is answering it.
            self.tracer.secrets.add_headers(request.headers, known=set(self._request.headers.values()))
            self.tracer.note(f"HTTP {self._status} asked for credentials, so the request is sent again with them")
        self._under_way, self._request, self._status, self._headers = True, request, 0, {}
        self._record_request()
        response = send()
        self._status, self._headers = response.status_code, response.headers
        self.tracer.http("receive", request.method, request.url, self._headers, status=self._status)
        return response

    def watch(self, chunks: Iterator[bytes], on_failure: Callable[[Error], object]) -> Iterator[bytes]:
        """Pass a body on. Each part is recorded before its reader can act on it."""
        try:
            for chunk in chunks:
                self._take(chunk)
                yield chunk
        except Error as error:
            on_failure(error)
            raise
        self._finish()

    def fail(self, error: Error) -> None:
        """The response was cut off, or never came."""
        self._end("server", error.cause)

    def hang_up(self) -> None:
        """The client stops waiting and reading. This is no news once the response is over."""
        # The body of a redirect, a refusal or a 202 need not be read, and leaving it is not a hang-up.
        leaves_nothing = self._status not in (0, 200) or self._headers.get("Content-Length") == "0"
        if leaves_nothing and not self._body:
            self._under_way = False
        self._end("client", self.hang_up_text)

    def _end(self, by: str, text: str, *, complete: bool = False, **more: bool) -> None:
        if self._under_way:
            self._under_way = False
            self._flush(is_whole=False)
            self.tracer.record("end", by=by, text=text, complete=complete, **more)

    def _flush(self, *, is_whole: bool) -> None:
        body, self._body = bytes(self._body), bytearray()
        if body.strip():
            self._record_body(body, is_whole=is_whole)

    # A subclass adds to these.

    def _record_request(self) -> None:
        self.tracer.http("send", self._request.method, self._request.url, self._request.headers)

    def _take(self, chunk: bytes) -> None:
        if len(self._body) <= self._limit:
            self._body += chunk

    def _finish(self) -> None:
        """The body has come to its proper end."""
        self._under_way = False
        self._flush(is_whole=True)

    def _record_body(self, body: bytes, *, is_whole: bool) -> None:
        raise NotImplementedError
