"""The mistakes of a first server that show only as a silence or a crash, and what gives each of them away.

A check can say no more than that a reply did not come. These say why, so that the finding can name the cure.
"""

from __future__ import annotations

from ..wire import jsonrpc, revisions
from . import shape_matching, shapes
from .exchange import Exchange, Mistake
from .values import brief

ONE_LINE = "Write each message as JSON on one line, end it with a newline, and flush stdout."
A_REAL_VERSION = (
    "Answer with the `protocolVersion` that the client asked for if you speak it, or else with one of "
    f"{', '.join(revisions.LEGACY)}."
)


def why_no_reply(exchange: Exchange, others: list[Exchange], unfinished_line: bytes, stderr: str) -> Mistake | None:
    """For a request over stdio. `others` are its connection's exchanges, whose stdout ended in `unfinished_line`."""
    if not any(each.answered for each in others):
        return _wrong_framing(exchange, unfinished_line, stderr) or _wrong_id(exchange)
    return _wrong_id(exchange) or _crash_on_a_notification(exchange, others, stderr)


def _wrong_framing(exchange: Exchange, unfinished_line: bytes, stderr: str) -> Mistake | None:
    lines = [data.strip() for _, data in exchange.flaws]
    if any(line.lower().startswith(b"content-length:") for line in lines):
        return Mistake("it puts a Content-Length header before its reply, as in LSP", f"Send no headers. {ONE_LINE}")
    if b"{" in lines and b"}" in lines:
        return Mistake("its reply is pretty-printed over several lines", f"Do not indent the JSON. {ONE_LINE}")
    if any(line.startswith(b"{'") and b"'result'" in line for line in lines):
        return Mistake("it prints a Python dict, whose single quotes are not JSON", "Print `json.dumps(message)`.")
    if exchange.late_reply is not None and unfinished_line:
        return Mistake("its reply does not end in a newline", ONE_LINE)
    if exchange.late_reply is not None:
        return Mistake(
            "its reply came only once its stdin was closed: it does not flush stdout, or it is that slow",
            "Flush stdout after each message, as `print(..., flush=True)` does. For a slow server, raise --timeout.",
        )
    if '"jsonrpc"' in stderr and '"result"' in stderr:
        return Mistake("it writes its reply to stderr", "Write messages to stdout, and keep stderr for logs.")
    return None


def _wrong_id(exchange: Exchange) -> Mistake | None:
    ids = [each.message.get("id") for each in exchange.received if jsonrpc.is_response(each.message)]
    if not ids or exchange.id in ids:
        return None
    cause = f"a response came with the id {brief(ids[0])}, where the request had {brief(exchange.id)}"
    return Mistake(cause, "Copy each request's `id` into its response.")


def _crash_on_a_notification(exchange: Exchange, others: list[Exchange], stderr: str) -> Mistake | None:
    """The request itself may be the cause as well, so the server's last words have to be about the id."""
    before = others[others.index(exchange) - 1]
    if before.method and before.id is None and stderr.endswith("KeyError: 'id'"):
        return Mistake(
            f"it crashed on {before.method}, a notification, which has no id",
            "A message without an `id` is a notification. Send nothing back, and go on reading.",
        )
    return None


def why_no_revision(initialize: Exchange) -> Mistake | None:
    """For a result of `initialize` that agrees to no revision."""
    if initialize.result is None:
        return None
    shape = shape_matching.find(shapes.RESULTS, "initialize", revisions.LEGACY[-1])
    if isinstance(version := initialize.result.get("protocolVersion"), str):
        return Mistake(f"its protocolVersion, {brief(version)}, is not a revision of MCP", A_REAL_VERSION)
    problems = shape_matching.problems(initialize.result, shape, revisions.LEGACY[-1], "result")
    return Mistake("; ".join(problems), A_REAL_VERSION)
