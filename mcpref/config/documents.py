"""From a file's bytes to plain maps, lists and scalars, whichever of JSON, YAML and TOML it holds.

Every failure is a ConfigError with the file, the line where there is one, and the cause, and never a quotation of the
file, which holds secrets. A number with a point stays text, so that the argument `1.10` does not become `1.1`.
"""

from __future__ import annotations

import itertools
import json
import re
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from .. import optional
from ..errors import ConfigError
from ..trace import log

MAX_SIZE = 8 * 1024 * 1024
# Each value takes a kilobyte to parse, and aliases let a small file stand for billions of them.
_MAX_YAML_VALUES = 100_000

_STRING = r'"[^"\\\n]*(?:\\.[^"\\\n]*)*"?'
_COMMENT = re.compile(rf"({_STRING})|//[^\n]*|/\*.*?(?:\*/|\Z)|[\xa0\u2000-\u200b\u202f\u3000\ufeff]", re.DOTALL)
_TRAILING_COMMA = re.compile(rf"({_STRING})|,(?=\s*[\]}}])", re.DOTALL)
_FENCE = re.compile(r"^```\w* *$", re.MULTILINE)
_LINE_START = re.compile(r"^[ \xa0-]*(?:\w[\w.-]*[ \xa0]*[:=][ \xa0]*)?", re.MULTILINE)
_FIRST_LINE = re.compile(r"^[ \t]*([^\s#].*)", re.MULTILINE)
_TOML_START = re.compile(r"\[\[?[ \t]*\w|[\w.\"'-]+[ \t]*=")
_YAML_WORDS = {"": None, "~": None, "null": None, "true": True, "false": False}


class _Malformed(Exception):
    """The line (or None) and the cause."""


def read_text(path: Path, max_size: int = MAX_SIZE) -> str:
    """A file's text with `\\n` line ends, in whichever encoding an editor or a shell saved it."""
    try:
        with open(path, "rb") as file:
            data = file.read(max_size + 1)
    except (OSError, ValueError) as error:
        raise ConfigError(f"{path}: cannot be read: {getattr(error, 'strerror', None) or error}") from None
    if len(data) > max_size:
        raise ConfigError(f"{path}: is larger than the limit of {max_size} bytes (max_size)")
    encoding = json.detect_encoding(data)  # This goes by the BOM, or by where the zero bytes are.
    try:
        text = data.decode(encoding)
    except UnicodeDecodeError as error:
        if encoding != "utf-8":
            raise ConfigError(f"{path}: byte {error.start} is not valid {encoding}; save the file as UTF-8") from None
        log.warning("%s: is not UTF-8; reading it as Windows-1252", path)
        text = data.decode("cp1252", "replace")
    return re.sub(r"\r\r?\n|\r", "\n", text).lstrip("\ufeff").rstrip("\x1a\0")


def read_document(path: Path, max_size: int = MAX_SIZE, *, parse_float: Callable[[str], Any] = str) -> tuple[Any, str]:
    """What the file holds (None if nothing), and its syntax: "json", "yaml" or "toml". `parse_float` is for JSON."""
    # What pasting from a web page leaves: a code fence, and no-break spaces before a line's value.
    text = _FENCE.sub("", read_text(path, max_size))
    text = _LINE_START.sub(lambda found: found[0].replace("\xa0", " "), text) if "\xa0" in text else text
    syntax = _syntax(text, path.suffix.lower())
    try:
        if syntax == "json":
            return _json(text, path, parse_float), syntax
        return {"yaml": _yaml, "toml": _toml}[syntax](text, path), syntax
    except _Malformed as error:
        line, cause = error.args
    except RecursionError:
        line, cause = None, "it is nested too deeply"
    except ValueError as error:  # Python refuses an integer of thousands of digits.
        line, cause = None, str(error)
    raise ConfigError(f"{path}: {f'line {line}: ' if line else ''}not valid {syntax.upper()}: {cause}")


def _syntax(text: str, suffix: str) -> str:
    """By how the text begins. Trying each in turn would let YAML misread a JSON file that lacks a comma."""
    found = _FIRST_LINE.search(text)
    if not found:
        return "json" if not text.strip() else "yaml"
    if _TOML_START.match(found[1]):
        return "toml"
    if found[1].startswith(("//", "/*")):
        return "json"
    if suffix in (".yaml", ".yml", ".toml"):
        return "toml" if suffix == ".toml" and not found[1].startswith("{") else "yaml"
    return "json" if found[1].startswith(("{", "[", '"')) else "yaml"


def _unique(pairs: list[tuple[str, Any]], path: Path) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for key, value in pairs:
        if key in found and not key.startswith(("//", "_", "#")):  # People use such keys as comments.
            log.warning("%s: %r is given twice; the last one counts", path, key)
        found[key] = value
    return found


def _json(text: str, path: Path, parse_float: Callable[[str], Any]) -> Any:
    for extra in (_COMMENT, _TRAILING_COMMA):  # These are blanked, not removed, to keep the line numbers.
        text = extra.sub(lambda found: found[1] or re.sub(".", " ", found[0]), text)
    if not text.strip():
        return None
    try:
        return json.loads(text, parse_float=parse_float, object_pairs_hook=lambda pairs: _unique(pairs, path))
    except json.JSONDecodeError as error:
        cure = ""
        if "escape" in error.msg:
            cure = "; write each backslash twice"
        elif text[error.pos : error.pos + 1] in ("'", "\u201c", "\u201d", "\u2018"):
            cure = '; use straight double quotes (")'
        elif text.lstrip().startswith('"'):
            cure = "; put { and } around the whole file"
        raise _Malformed(error.lineno, f"{error.msg.removesuffix(' at')} at column {error.colno}{cure}") from None


def _toml(text: str, path: Path) -> Any:
    toml = optional.need("tomllib" if sys.version_info >= (3, 11) else "tomli", "reading a TOML file")
    try:
        return toml.loads(text, parse_float=str)
    except toml.TOMLDecodeError as error:
        cause, _, place = str(error).rpartition(" (at ")
        line = re.search(r"line (\d+)", place)
        raise _Malformed(line[1] if line else len(text.splitlines()), cause) from None


def _yaml(text: str, path: Path) -> Any:
    """Built from the parser's nodes, because PyYAML's own values turn `no` into False and `0755` into 493."""
    yaml = optional.need("yaml", "reading a YAML file")
    parsed, built = itertools.count(), itertools.count()

    def spend(counter: Iterator[int]) -> None:
        if next(counter) > _MAX_YAML_VALUES:
            raise _Malformed(None, f"it holds more than {_MAX_YAML_VALUES} values")

    class Loader(yaml.BaseLoader):  # type: ignore[misc, name-defined]
        def compose_node(self, *where: Any) -> Any:
            spend(parsed)
            return super().compose_node(*where)

    def plain(node: Any) -> Any:
        spend(built)
        if node.tag.startswith("!"):
            # Another program's tag, such as `!secret`, is refused in a server's entry and harmless elsewhere.
            return NotImplemented
        if node.id == "scalar":
            if node.style:
                return node.value
            if re.fullmatch(r"0|-?[1-9][0-9]{0,17}", node.value):
                return int(node.value)
            return _YAML_WORDS.get(node.value.lower(), node.value)
        if node.id == "sequence":
            return [plain(item) for item in node.value]
        own = _unique([(key.value, plain(value)) for key, value in node.value if key.id == "scalar"], path)
        bases = own.pop("<<", [])
        for base in bases if isinstance(bases, list) else [bases]:
            own = {**base, **own} if isinstance(base, dict) else own
        return own

    try:
        documents = [found for found in map(plain, yaml.compose_all(text, Loader)) if found is not None]
    except yaml.MarkedYAMLError as error:
        cure = "; indent with spaces" if "'\\t'" in error.problem else ""
        raise _Malformed(error.problem_mark.line + 1, error.problem + cure) from None
    except yaml.reader.ReaderError as error:
        raise _Malformed(text.count("\n", 0, error.position) + 1, error.reason) from None
    if len(documents) > 1:
        raise _Malformed(None, "it holds more than one document")
    return documents[0] if documents else None
