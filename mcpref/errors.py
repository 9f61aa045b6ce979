"""Every error that mcpref raises, divided by what the caller does next.

The layer that sees a failure gives its cause and its facts, such as a status or a code. Code decides by those facts
and never by the message. On its way out, the Operation adds the server, the step and the final `maybe_sent`.
"""

from __future__ import annotations

from typing import Any, TypeVar

E = TypeVar("E", bound="Error")


class Error(Exception):
    """The base of every mcpref error. It reads `mcp[<server>]: <step>: <cause>`.

    `maybe_sent=False` is a promise that the server ran nothing. `stderr` is the end of a stdio server's stderr, or "".
    `task_id` is the id of the task that the call had become, or None.
    """

    # Quotations from the server that help to explain the failure, such as its stderr. They are kept apart from the
    # cause because they may hold another caller's data. `with_output` puts the two together.
    output = ""

    def __init__(self, cause: str) -> None:
        super().__init__(cause)
        self.cause = cause
        self.server: str | None = None
        self.step: str | None = None
        self.maybe_sent = False
        self.stderr = ""
        self.task_id: str | None = None

    def at(self: E, server: str, step: str) -> E:
        """Say which server failed, and in which step. Returns this error."""
        self.server, self.step = server, step
        return self

    def __str__(self) -> str:
        return self.cause if self.server is None else f"mcp[{self.server}]: {self.step}: {self.cause}"

    def __repr__(self) -> str:
        return f"{type(self).__name__}({str(self)!r})"

    def __reduce__(self) -> tuple[Any, ...]:
        # Without this, `copy` and `pickle` would lose the attributes of an error that is also a TimeoutError.
        return type(self), (self.cause,), self.__dict__


class ConfigError(Error):
    """An option, a config file or the installation is wrong. Trying again will not help."""


class TransportError(Error):
    """The server could not be reached, or the connection broke.

    `status` and `retry_after` (seconds) come from HTTP.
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
    """The system, or a limit of ours, has no thread to spare. Whatever needed the thread has not happened."""


class SessionExpired(TransportError):
    """The server no longer knows the session or the revision, so the client has to connect and negotiate again."""


class Timeout(Error, TimeoutError):
    """The deadline passed, and the request was cancelled. `maybe_sent` says whether the server may have run it."""

    def __init__(self, cause: str, *, maybe_sent: bool = False) -> None:
        super().__init__(cause)
        self.maybe_sent = maybe_sent


class NotConnected(Error):
    """The client is not connected yet, is closed, or belongs to another process."""


class ProtocolError(Error):
    """The server broke the rules, or went past a limit. `result` is the ToolResult that broke its outputSchema."""

    limit: str | None = None  # The field of Limits that the server went past, if that is the cause.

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
    """The caller's arguments, or a handler's answer, are wrong. They were not sent."""


class NoTasks(InvalidArguments):
    """A task was asked of a server, or a tool, that does not offer one. `obstacle` says so without any advice."""

    obstacle = ""


class NotFound(Error):
    """No server, tool, resource or prompt has that name."""


class IdentityMissing(Error):
    """An identity is required, and none or only part of one was given."""


class Interruption(BaseException):
    """Raised into a call from outside, as Ctrl-C is. On its way out, it learns the masked id of the call's task."""

    task_id: str | None = None


def over_limit(what: str, limit: str, value: object) -> ProtocolError:
    """The error for a server that went past the field `limit` of Limits."""
    error = ProtocolError(f"{what} (Limits.{limit} is {value})")
    error.limit = limit
    return error


def with_output(error: Error) -> str:
    """The cause of an error, followed by whatever it quotes of the server's output."""
    return error.cause + error.output
