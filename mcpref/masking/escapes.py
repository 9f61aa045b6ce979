"""Undoing the escapes of JSON, Python, URLs and HTML, and finding the way back to the escaped text.

Encoders differ in which characters they escape and how, so the escaped forms of a secret are too many to list. The
text is unescaped instead. One call undoes one layer, of all four kinds at once.
"""

from __future__ import annotations

import functools
import re
from collections.abc import Iterator

Span = tuple[int, int]  # The start and the end of a piece of text, as in a slice.

_ESCAPE = r"""(?x)
      \\ ["'/\\bfnrt]
    | \\u [dD][89abAB]HEX{2} \\u HEX{4}                 # a surrogate pair
    | \\u HEX{4}
    | \\U 00 (?:0HEX|10) HEX{4}
    | \\x HEX{2} (?: \\x [89abAB]HEX ){,3}              # a byte, with those that continue it in UTF-8
    | %   HEX{2} (?: %   [89abAB]HEX ){,3}
    | & (?: \#[0-9]{1,7} | \#[xX]HEX{1,6} | [A-Za-z][A-Za-z0-9]{1,30} ) ;
""".replace("HEX", "[0-9a-fA-F]")
_CONTROL_CHARACTERS = {"b": "\b", "f": "\f", "n": "\n", "r": "\r", "t": "\t"}


def unescape(text: str) -> str:
    return re.sub(_ESCAPE, lambda escape: _meaning(escape[0]), text)


def spans_before_unescaping(text: str, spans: list[Span]) -> Iterator[Span]:
    """Where these spans of `unescape(text)` are in `text`. They must be in order and must not overlap."""
    escapes = re.finditer(_ESCAPE, text)
    escape = next(escapes, None)
    shift = 0  # How much longer `text` is, up to `escape`.

    def position_in_text(position: int) -> int:
        nonlocal escape, shift
        while escape is not None and escape.start() < position + shift:
            shift += len(escape[0]) - len(_meaning(escape[0]))
            escape = next(escapes, None)
        return position + shift

    return ((position_in_text(start), position_in_text(end)) for start, end in spans)


@functools.lru_cache(maxsize=1024)
def _meaning(escape: str) -> str:
    if escape.startswith("&"):
        import html  # Its table of entities is slow to load, and is seldom needed.

        return html.unescape(escape)
    if escape.startswith(("%", "\\x")):
        data = bytes.fromhex(escape.replace("%", "").replace("\\x", ""))
        try:
            return data.decode("utf-8")
        except UnicodeDecodeError:
            return data.decode("latin-1")  # Python writes é as \xe9 in a string, and as \xc3\xa9 in bytes.
    if escape.startswith("\\u"):
        return bytes.fromhex(escape.replace("\\u", "")).decode("utf-16-be", "surrogatepass")
    if escape.startswith("\\U"):
        return chr(int(escape[2:], 16))
    return _CONTROL_CHARACTERS.get(escape[1], escape[1])
