import random

import pytest

from mcpref import ProtocolError
from mcpref.system.lines import Lines
from mcpref.wire.sse import Parser
from tests import generate


def test_lines_do_not_depend_on_where_the_chunks_end():
    rng = random.Random(3)
    for _ in range(500):
        data, lines = generate.text(rng, longest=60).encode(), Lines(1000)
        found = [line for chunk in generate.chunks(rng, data) for line in lines.feed(chunk)]
        assert [*found, lines.rest()] == data.split(b"\n")


def test_a_long_line_is_refused_before_it_ends():
    lines = Lines(10)
    assert lines.feed(b"0123456789\n0123456789") == [b"0123456789"]
    with pytest.raises(ProtocolError, match="message_size"):
        lines.feed(b"!")


def test_events_do_not_depend_on_line_ends_comments_or_chunks():
    rng = random.Random(4)
    for _ in range(500):
        end, lines, expected = rng.choice(["\n", "\r", "\r\n"]), [], []
        for number in range(rng.randrange(1, 4)):
            data = [generate.text(rng, "a :\u2028\x85世") for _ in range(rng.randrange(1, 4))]
            kind = rng.choice(["", "endpoint"])
            lines += [f"id:{number}", ": a comment", f"event: {kind}", "unknown: x", *(f"data: {d}" for d in data), ""]
            expected.append((kind or "message", "\n".join(data).encode(), str(number), None))
        stream, parser = (rng.choice(["", "\ufeff"]) + end.join(lines) + end).encode(), Parser(1000)
        assert [event for chunk in generate.chunks(rng, stream) for event in parser.feed(chunk)] == expected


def test_a_priming_event_carries_its_id_and_retry():
    events = Parser(100).feed(b"id: 1\nretry: 250\ndata:\n\nretry: soon\nid: a\0b\ndata\n\n: only a comment\n\n")
    assert events == [("message", b"", "1", 250), ("message", b"", None, None)]


def test_the_limit_counts_all_the_lines_of_an_event():
    with pytest.raises(ProtocolError, match="message_size"):
        Parser(100).feed(b"data: 0123456789\n" * 20)
