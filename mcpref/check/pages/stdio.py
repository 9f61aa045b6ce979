"""basic/transports: stdio."""

from __future__ import annotations

from ..links import StdioLink
from ..probe import Probe
from ..rules import DISTURB, IMPLIED, MODERN, MUST, SHOULD, STDIO, WATCH, check, expect, expect_none
from ..turn import brief


@check("stdio.stdout", MUST, over=STDIO, spec="basic/transports#stdio", phase=WATCH)
def writes_only_messages(server: Probe) -> None:
    """Each line on stdout is one whole message. Anything else belongs on stderr."""
    lines = [(data, turn) for turn in server.turns() for flaw, data in turn.flaws if flaw == "JSON-RPC"]
    expect_none(((f"it wrote {brief(data)}", turn) for data, turn in lines), expected="nothing but messages")


@check("stdio.exits", IMPLIED, then={MODERN: SHOULD}, over=STDIO, spec="basic/lifecycle#stdio", phase=DISTURB)
def exits_at_the_end_of_input(server: Probe) -> None:
    """The server exits promptly when its stdin is closed."""
    link, seconds = server.link, min(5.0, server.target.timeout / 2)
    assert isinstance(link, StdioLink)
    link.child.end_input()
    saying = f"it still ran after {seconds:g} s"
    expect(link.child.wait(seconds), expected="an exit", actual=link.turns[-1], saying=saying)
