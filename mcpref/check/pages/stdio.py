"""basic/transports: stdio."""

from __future__ import annotations

from ..connections.stdio import StdioConnection
from ..exchange import NOT_JSON_RPC
from ..outcomes import expect, expect_none
from ..rules import BREAKS, CLOSING, IMPLIED, MINOR, MODERN, MUST, PASSIVE, SHOULD, STDIO, check
from ..server_under_test import ServerUnderTest
from ..traffic.model import RecordedConnection
from ..values import brief

PROMPTLY = 5.0  # Seconds.


@check("stdio.stdout", MUST, BREAKS, over=STDIO, spec="basic/transports#stdio", phase=PASSIVE)
def writes_only_messages(server: ServerUnderTest) -> None:
    """Each line on stdout is one whole message. Anything else belongs on stderr.

    Fix: Send banners, logs and `print` output to stderr, and keep stdout for messages.
    """
    lines = [(data, each) for each in server.exchanges() for flaw, data in each.flaws if flaw == NOT_JSON_RPC]
    expect_none(((f"it wrote {brief(data)}", exchange) for data, exchange in lines), expected="nothing but messages")


@check(
    "stdio.exits",
    IMPLIED,
    MINOR,
    then={MODERN: SHOULD},
    over=STDIO,
    spec="basic/lifecycle#stdio",
    phase=CLOSING,
    recorded=True,
)
def exits_at_the_end_of_input(server: ServerUnderTest) -> None:
    """The server exits promptly when its stdin is closed.

    Fix: Leave the read loop at the end of stdin, and stop the timers and threads that keep the process alive.
    """
    connection = server.connection
    if isinstance(connection, RecordedConnection):
        exited, seconds = connection.exited_within(PROMPTLY), PROMPTLY
    else:
        assert isinstance(connection, StdioConnection)
        seconds = min(PROMPTLY, server.settings.timeout / 2)
        exited = connection.exits_without_input(seconds)
    saying = f"it still ran after {seconds:g} s"
    expect(exited, expected="an exit", actual=connection.exchanges[-1], saying=saying)
