"""Putting a server's text into a Markdown report, where it must not become a link, an image, a mention or HTML."""

from __future__ import annotations

import re

from .masking import visible


def code(text: str) -> str:
    """`text` as one inline code span on one line, which is also safe in a cell of a GitHub table.

    Line breaks and invisible characters are spelled out. Outside a table, a `|` shows with a backslash before it.
    """
    # A table is split into cells before its code spans are read. Some renderers take a `|` for escaped only after an
    # odd number of backslashes, so those that the text has there are doubled.
    text = re.sub(r"\\+\|?|\|", _escape_pipe, visible(text))
    # Only a run of backticks as long as the opening one ends a span (CommonMark, "Code spans").
    fence = "`" * (1 + max(map(len, re.findall("`+", text)), default=0))
    if not text.strip():
        return f"`{text or ' '}`"  # Markdown has no empty span.
    # A renderer takes one space from each end. It keeps the text's own backticks apart from the fence.
    needs_padding = text[0] in "` " or text[-1] in "` "
    return f"{fence} {text} {fence}" if needs_padding else f"{fence}{text}{fence}"


def _escape_pipe(found: re.Match[str]) -> str:
    return found[0][:-1] * 2 + "\\|" if found[0].endswith("|") else found[0]
