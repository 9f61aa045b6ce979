"""basic/transports: stdio."""

from __future__ import annotations

from ..connections.stdio import StdioConnection
from ..exchange import NOT_JSON_RPC
from ..outcomes import expect, expect_none
from ..rules import DISRUPTIVE, IMPLIED, MODERN, MUST, PASSIVE, SHOULD, STDIO, check
from ..server_under_test import ServerUnderTest
from ..values import brief


@check("stdio.stdout", MUST, over=STDIO, spec="basic/transports#stdio", phase=PASSIVE)
def writes_only_messages(server: ServerUnderTest) -> None:
    """Each line on stdout is one whole message. Anything else belongs on stderr."""
    lines = [(data, each) for each in server.exchanges() for flaw, data in each.flaws if flaw == NOT_JSON_RPC]
    expect_none(((f"it wrote {brief(data)}", exchange) for data, exchange in lines), expected="nothing but messages")


@check("stdio.exits", IMPLIED, then={MODERN: SHOULD}, over=STDIO, spec="basic/lifecycle#stdio", phase=DISRUPTIVE)
def exits_at_the_end_of_input(server: ServerUnderTest) -> None:
    """The server exits promptly when its stdin is closed."""
    connection, seconds = server.connection, min(5.0, server.settings.timeout / 2)
    assert isinstance(connection, StdioConnection)
    exited = connection.exits_without_input(seconds)
    saying = f"it still ran after {seconds:g} s"
    expect(exited, expected="an exit", actual=connection.exchanges[-1], saying=saying)
