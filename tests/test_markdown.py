"""A server's text stays text in a Markdown report."""

import random
import re

import pytest

from mcpref.markdown import code


@pytest.mark.parametrize(
    ("text", "span"),
    [
        ("plain é 日本", "`plain é 日本`"),
        ("<img src=x> [a](b) @all", "`<img src=x> [a](b) @all`"),
        ("", "` `"),
        ("  ", "`  `"),
        (" a ", "`  a  `"),
        ("a`b``c", "```a`b``c```"),
        ("`a", "`` `a ``"),
        ("a|b", r"`a\|b`"),
        (r"a\|b\c", r"`a\\\|b\c`"),
        ("a\r\n\n# b\t", r"`a\r\n\n# b\t`"),
        ("\x1b[2J\u202e\u2028\ud800", r"`\x1b[2J\u202e\u2028\ud800`"),
        ("a\u200b\xa0\U000e0041\ufe0f\u3164", r"`a\u200b\xa0\U000e0041\ufe0f\u3164`"),
    ],
)
def test_a_span(text, span):
    assert code(text) == span


def test_no_text_ends_its_span_its_cell_or_its_line():
    chance = random.Random(1)
    for _ in range(3000):
        span = code("".join(chance.choices("``||\\\\ a\n\r<", k=chance.randrange(9))))
        fence, *inner, closing = re.findall("`+", span)
        assert span.startswith(fence) and span.endswith(fence) and closing == fence and fence not in inner
        assert all(len(backslashes) % 2 for backslashes in re.findall(r"(\\*)\|", span))
        assert span.isprintable()
