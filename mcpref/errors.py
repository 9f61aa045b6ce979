"""Every error that mcpref raises, divided by what the caller does next.

The layer that sees a failure gives its cause. The layer that knows the server and the step adds them with `at`.
"""

from __future__ import annotations

from typing import Any, Callable, TypeVar

E = TypeVar("E", bound="Error")
T = TypeVar("T")


class Error(Exception):
    """The base of every mcpref error. It reads `mcp[<server>]: <step>: <cause>`."""

    _from_callback = False  # if so it says nothing about the request that ran the callback

    def __init__(self, cause: str) -> None:
        super().__init__(cause)
        self.cause = cause
        self.server: str | None = None
        self.step: str | None = None

    def at(self: E, server: str, step: str) -> E:
        """Say which server failed, and in which step. Returns this error."""
        self.server, self.step = server, step
        return self

    def __str__(self) -> str:
        return self.cause if self.server is None else f"mcp[{self.server}]: {self.step}: {self.cause}"

    def __repr__(self) -> str:
        return f"{type(self).__name__}({str(self)!r})"

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.cause,), self.__dict__  # for copy and pickle


class ConfigError(Error):
    """An option, a config file or the installation is wrong. Trying again will not help."""


class TransportError(Error):
    """The server could not be reached, or the connection broke.

    `maybe_sent` says whether the server may have run the request. `status` and `retry_after` (seconds) come from HTTP.
    """

    def __init__(
        self, cause: str, *, maybe_sent: bool = False, status: int | None = None, retry_after: float | None = None
    ) -> None:
        super().__init__(cause)
        self.maybe_sent = maybe_sent
        self.status = status
        self.retry_after = retry_after


class AuthRequired(TransportError):
    """The server wants credentials, or better ones. `challenge` is its `WWW-Authenticate` header."""

    def __init__(self, cause: str, *, status: int | None = 401, challenge: str | None = None) -> None:
        super().__init__(cause, status=status)
        self.challenge = challenge


class AuthUnavailable(TransportError):
    """The authorization server is in trouble. That may pass, and says nothing of the MCP server's transport or era."""


class NoThread(TransportError):
    """The system has no thread to spare. Whatever needed the thread has not happened."""


class SessionExpired(TransportError):
    """The server no longer knows the session or the revision. The client opens anew and sends the request again."""


class Timeout(Error, TimeoutError):
    """The deadline passed, and the request was cancelled. `maybe_sent` says whether the server may have run it."""

    def __init__(self, cause: str, *, maybe_sent: bool = False) -> None:
        super().__init__(cause)
        self.maybe_sent = maybe_sent


class NotConnected(Error):
    """The client is not connected yet, is closed, or belongs to another process."""


class ProtocolError(Error):
    """The server broke the rules, or went past a limit. `result` is the ToolResult that broke its outputSchema."""

    def __init__(self, cause: str, *, result: Any = None) -> None:
        super().__init__(cause)
        self.result = result


class NoSharedVersion(ProtocolError):
    """The server has named its revisions, and none will do. Another transport would not help."""


class RemoteError(Error):
    """The server answered with a JSON-RPC error: its `code`, `message` and `data`, and any HTTP error `status`."""

    def __init__(
        self, cause: str, *, code: int | None = None, message: str = "", data: Any = None, status: int | None = None
    ) -> None:
        super().__init__(cause)
        self.code = code
        self.message = message
        self.data = data
        self.status = status


class ToolError(Error):
    """The tool ran and reported a failure. `result` is its whole ToolResult."""

    def __init__(self, cause: str, *, result: Any = None) -> None:
        super().__init__(cause)
        self.result = result


class SchemaError(Error):
    """A schema from the server is invalid, or uses a dialect or a `$ref` that cannot be supported."""


class NoVerdict(SchemaError):
    """A schema could not be applied to this value, which may well be valid."""


class InvalidArguments(Error):
    """The caller's arguments are wrong. Nothing was sent."""


class NotFound(Error):
    """No server, tool, resource or prompt has that name."""


class IdentityMissing(Error):
    """An identity is required, and none or only part of one was given."""


class CallbackFailed(Exception):
    """Carries an Error from the user's callback past the code that would take it for the request's, and resend."""


def shielded(callback: Callable[[Any], T]) -> Callable[[Any], T]:
    def call(argument: Any) -> T:
        try:
            return callback(argument)
        except Error as error:
            error._from_callback = True
            raise CallbackFailed(error) from error

    return call
