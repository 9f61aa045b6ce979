"""The file that a server's `envFile` names.

- A line is `NAME=value` or `NAME: value`, with an optional `export` before it. Variables are not expanded.
- Outside quotes, a `#` after a space begins a comment.
- A value may be in double quotes, single quotes or backticks, and may then span lines. The only escapes are
  `\\n`, `\\"` and `\\\\`, in double quotes.

VS Code differs in two ways: it ends a word at a `#`, and its only escapes are `\\n` and `\\r`. A value that it would
read otherwise gets a warning.

What is skipped, or is probably not read as it was meant, gets one too. A warning gives line numbers and never a
name, because a stray line of a private key can look like one.
"""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from ..masking import printable
from ..trace import log
from .documents import read_text

_QUOTES = ('"', "'", "`")
_SPACE = r"[^\S\n]"
_LINE = re.compile(r"\S.*")
_NAME = re.compile(rf"(?:export{_SPACE}+)?([\w.()-]+){_SPACE}*(?:=|:(?!\S)){_SPACE}*")  # Windows has ProgramFiles(x86).
_AFTER_VALUE = re.compile(rf"{_SPACE}*(?:#|$)", re.MULTILINE)
_UNESCAPED = {quote: re.compile(rf"(?<!\\){quote}") for quote in _QUOTES}
# Quotes protect a `#` within a value too, as in {"color": "#fff"}. In "C:\temp\" the last quote only looks escaped.
_QUOTED_OR_HASH = re.compile(r"""(?<!\\)(["'`])(?:.*?(?<!\\)\1|.*?\1(?=\s*(?:#|$)))|#""")
_LINES_SHOWN = 5

_SKIPPED = "skipped, because it is not NAME=value"
_REPEATED = "the name is given twice; the last one counts"
_HASH = "the # is kept in the value, but VS Code would begin a comment there; put the value in quotes"
_STRAY_QUOTES = {
    **dict.fromkeys(_QUOTES, "the opening quote is kept in the value, because no closing quote ends it"),
    **dict.fromkeys("\u201c\u2018", "curly quotes are kept in the value; use straight ones"),
}
_BACKSLASH = 'VS Code would read \\", \\\\ and \\r otherwise; write the value without escapes, in single quotes'


def read_env_file(path: Path) -> dict[str, str]:
    """The variables that the file sets. One that cannot be read raises ConfigError."""
    variables: dict[str, str] = {}
    lines_with: dict[str, list[int]] = defaultdict(list)
    for number, name, value, problem in _assignments(read_text(path)):
        if problem:
            lines_with[problem].append(number)
        if name in variables:
            lines_with[_REPEATED].append(number)
        if name:
            variables[name] = value
    for problem, numbers in lines_with.items():
        where = ", ".join(f"line {number}" for number in numbers[:_LINES_SHOWN])
        more = f" and {len(numbers) - _LINES_SHOWN} more" if len(numbers) > _LINES_SHOWN else ""
        log.warning("%s: %s%s: %s", printable(str(path)), where, more, problem)
    return variables


def _assignments(text: str) -> Iterator[tuple[int, str, str, str]]:
    """For each line that is no comment: its number, the name (or ""), the value, and what to warn of (or "")."""
    number, start, end = 1, 0, 0
    while line := _LINE.search(text, end):
        number += text.count("\n", start, line.start())
        start, end = line.span()
        if line[0].startswith("#"):
            continue
        name = _NAME.match(text, start)
        if not name:
            yield number, "", "", _SKIPPED
            continue
        end = _value_end(text, name.end(), end)  # Only a comment can follow, and the next round skips it.
        written = text[name.end() : end].rstrip()
        if _is_quoted(written):
            yield number, name[1], *_unquote(written)
        else:
            has_bare_hash = any(part[0] == "#" for part in _QUOTED_OR_HASH.finditer(written))
            yield number, name[1], written, _HASH if has_bare_hash else _STRAY_QUOTES.get(written[:1], "")


def _value_end(text: str, start: int, line_end: int) -> int:
    """At a comment or the end of the line, or else after a closing quote on a later line."""
    end = line_end
    for part in _QUOTED_OR_HASH.finditer(text, start, line_end):
        before = text[part.start() - 1]
        follows_closing_quote = before in _QUOTES and before == text[start] and part.start() - 1 > start
        if part[0] == "#" and (before.isspace() or follows_closing_quote):
            end = part.start()
            break
    written = text[start:end].rstrip()
    if written.startswith(_QUOTES) and not _is_quoted(written):
        closing = _UNESCAPED[written[0]].search(text, start + 1)
        if closing and _AFTER_VALUE.match(text, closing.end()):
            return closing.end()
    return end


def _is_quoted(written: str) -> bool:
    return len(written) > 1 and written[0] in _QUOTES and written[-1] == written[0]


def _unquote(written: str) -> tuple[str, str]:
    """The value, and what to warn of."""
    inside = written[1:-1]
    if written[0] != '"':
        return inside, ""
    value = re.sub(r'\\([n"\\])', lambda escape: escape[1].replace("n", "\n"), inside)
    return value, _BACKSLASH if re.search(r'\\[r"\\]', inside) else ""
