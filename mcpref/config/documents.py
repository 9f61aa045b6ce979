"""From a file's bytes to plain maps, lists and scalars, whichever of JSON, YAML and TOML it holds.

Every failure is a ConfigError with the file, the line where there is one, and the cause, and never a quotation of the
file, which holds secrets. A file is read in one of two ways:

- As settings, such as a config file. What pasting leaves behind is forgiven, and a number with a point stays text, so
  that the argument `1.10` does not become `1.1`.
- As data to send to a server, such as a case file. That is JSON, or YAML with JSON's values, and no character of it is
  changed. Stored case files rely on each value that this gives, so a doubtful one gets a warning and no correction.
"""

from __future__ import annotations

import itertools
import json
import re
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from .. import optional
from ..errors import ConfigError
from ..masking import printable
from ..trace import log

MAX_SIZE = 8 * 1024 * 1024
# Each value takes a kilobyte to parse, and aliases let a small file stand for billions of them.
_MAX_YAML_VALUES = 100_000
_MAX_YAML_DATA_VALUES = 200_000

_STRING = r'"[^"\\\n]*(?:\\.[^"\\\n]*)*"?'
_COMMENT = re.compile(rf"({_STRING})|//[^\n]*|/\*.*?(?:\*/|\Z)|[\xa0\u2000-\u200b\u202f\u3000\ufeff]", re.DOTALL)
_TRAILING_COMMA = re.compile(rf"({_STRING})|,(?=\s*[\]}}])", re.DOTALL)
_FENCE = re.compile(r"^```\w* *$", re.MULTILINE)
_LINE_START = re.compile(r"^[ \xa0-]*(?:\w[\w.-]*[ \xa0]*[:=][ \xa0]*)?", re.MULTILINE)
_FIRST_LINE = re.compile(r"^[ \t]*([^\s#].*)", re.MULTILINE)
_TOML_START = re.compile(r"\[\[?[ \t]*\w|[\w.\"'-]+[ \t]*=")
_YAML_WORDS = {"": None, "~": None, "null": None, "true": True, "false": False}
_YAML_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,17}")
_YAML_DATA_NUMBER = re.compile(r"-?(0|[1-9][0-9]*)(\.[0-9]+)?([eE][+-]?[0-9]{1,2})?")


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
        _warn(path, "is not UTF-8; reading it as Windows-1252")
        text = data.decode("cp1252", "replace")
    return re.sub(r"\r\r?\n|\r", "\n", text).lstrip("\ufeff").rstrip("\x1a\0")


def read_document(
    path: Path, max_size: int = MAX_SIZE, *, as_data: bool = False, parse_float: Callable[[str], Any] = str
) -> tuple[Any, str]:
    """What the file holds (None if nothing), and its syntax: "json", "yaml" or "toml".

    `parse_float` is for JSON that is read as settings.
    """
    text = read_text(path, max_size)
    if as_data:
        syntax = "json" if _is_strict_json(text, path) else "yaml"
        parse_float = float
    else:
        # What pasting from a web page leaves: a code fence, and no-break spaces before a line's value.
        text = _FENCE.sub("", text)
        text = _LINE_START.sub(lambda found: found[0].replace("\xa0", " "), text) if "\xa0" in text else text
        syntax = _syntax(text, path.suffix.lower())
    try:
        if syntax == "json":
            return _json(text, path, parse_float), syntax
        return _toml(text) if syntax == "toml" else _Yaml(path, as_data).read(text), syntax
    except _Malformed as error:
        line, cause = error.args
    except RecursionError:
        line, cause = None, "it is nested too deeply"
    except (ValueError, OverflowError) as error:  # An integer has thousands of digits, or an escape is past Unicode.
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


def _is_strict_json(text: str, path: Path) -> bool:
    """Data that begins with a brace may as well be YAML, whose parser would refuse JSON that is indented with tabs."""
    if not text.lstrip().startswith("{"):
        return False
    try:
        json.loads(text, parse_int=str)
    except RecursionError:
        pass  # The reading that follows reports this.
    except json.JSONDecodeError as error:
        if re.match(r'\s*\{\s*"', text):  # It was meant as JSON, and YAML takes `1 // note` and `1 2` for text.
            _warn(path, f"line {error.lineno}: not valid JSON at column {error.colno}, so the file is read as YAML")
        return False
    return True


def _warn(path: Path, problem: str) -> None:
    log.warning("%s", printable(f"{path}: {problem}"))


def _unique(pairs: list[tuple[str, Any]], path: Path) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for key, value in pairs:
        if key in found and not key.startswith(("//", "_", "#")):  # People use such keys as comments.
            _warn(path, f"{key!r} is given twice; the last one counts")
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


def _toml(text: str) -> Any:
    toml = optional.need("tomllib" if sys.version_info >= (3, 11) else "tomli", "reading a TOML file")
    try:
        return toml.loads(text, parse_float=str)
    except toml.TOMLDecodeError as error:
        cause, _, place = str(error).rpartition(" (at ")
        line = re.search(r"line (\d+)", place)
        raise _Malformed(line[1] if line else len(text.splitlines()), cause) from None


class _Yaml:
    """Builds values from the parser's nodes, because PyYAML's own turn `no` into False and `0755` into 493."""

    def __init__(self, path: Path, as_data: bool) -> None:
        self._path = path
        self._as_data = as_data
        self._limit = _MAX_YAML_DATA_VALUES if as_data else _MAX_YAML_VALUES
        self._built = itertools.count()
        self._problems: dict[str, int] = {}  # Each has the first line where it was seen, since aliases repeat it.

    def read(self, text: str) -> Any:
        yaml = optional.need("yaml", "reading a YAML file")
        # The parser counts keys too, which the limit on data leaves out.
        parsed, max_parsed = itertools.count(), self._limit * 2 if self._as_data else self._limit
        too_many = self._too_many()

        class Loader(yaml.BaseLoader):  # type: ignore[misc, name-defined]
            def get_event(self) -> Any:
                event = super().get_event()
                if isinstance(event, yaml.NodeEvent) and next(parsed) > max_parsed:
                    raise too_many
                return event

        try:
            documents = [found for found in map(self._value, yaml.compose_all(text, Loader)) if found is not None]
        except yaml.MarkedYAMLError as error:
            cause = error.problem + ("; indent with spaces" if "'\\t'" in error.problem else "")
            if cause.startswith("found undefined"):  # The parser would quote the word, which may be a password.
                cause = "found an undefined alias or tag; put text that begins with * or ! in quotes"
            elif ":\xa0" in text:
                cause += "; replace the no-break space after a colon with an ordinary one"
            raise _Malformed(error.problem_mark.line + 1, cause) from None
        except yaml.reader.ReaderError as error:
            raise _Malformed(text.count("\n", 0, error.position) + 1, error.reason) from None
        if len(documents) > 1:
            raise _Malformed(None, "it holds more than one document")
        for problem, line in self._problems.items():
            _warn(self._path, f"line {line}: {problem}")
        return documents[0] if documents else None

    def _too_many(self) -> _Malformed:
        return _Malformed(None, f"it holds more than {self._limit} values")

    def _note(self, node: Any, problem: str) -> None:
        self._problems.setdefault(problem, node.start_mark.line + 1)

    def _value(self, node: Any) -> Any:
        if next(self._built) > self._limit:
            raise self._too_many()
        if node.tag.startswith("!"):
            if not self._as_data:
                # Another program's tag, such as `!secret`, is refused in a server's entry and harmless elsewhere.
                return NotImplemented
            self._note(node, "a tag is ignored; put text that begins with ! in quotes")
        if node.id == "sequence":
            return [self._value(item) for item in node.value]
        if node.id == "mapping":
            return self._mapping(node)
        if node.style:  # It is in quotes, or is a block.
            return node.value
        if (_YAML_DATA_NUMBER if self._as_data else _YAML_INTEGER).fullmatch(node.value):
            return json.loads(node.value)
        return _YAML_WORDS.get(node.value.lower(), node.value)

    def _mapping(self, node: Any) -> dict[str, Any]:
        pairs = []
        for key, value in node.value:
            if key.id != "scalar":
                self._note(key, "a key is not text; put a value such as {{name}} in quotes")
                if not self._as_data:
                    continue
                self._value(key)  # This holds it to the limit before it is spelt out.
            pairs.append((str(key.value), self._value(value)))
        if self._as_data and len(dict(pairs)) < len(pairs):
            raise ConfigError(f"{self._path}: line {node.start_mark.line + 1}: a key is given twice")
        own = _unique(pairs, self._path)
        bases = own.pop("<<", {})
        for base in bases if isinstance(bases, list) else [bases]:
            if isinstance(base, dict):
                own = {**base, **own}
            else:
                self._note(node, "what follows << is ignored, because it is not a map")
        return own
