"""The YAML at the top of a SKILL.md, and whether it says the same as the JSON in the skill's entry.

- Parsers disagree on what a value without quotes is: `no`, `010` and `2026-01-05` have other types in YAML 1.1 than
  in 1.2, and the extension names no version. So such a value stays text here, and matches any of its readings.
  That is why this is not `config/documents.py`, which settles each type and forgets the quotes.
- The text is a server's. Its length, depth and number of values are bounded, and no tag is ever acted on.
- Every failure is a ProtocolError. Its cause may quote the server, so whoever shows it masks it first.
"""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import date, datetime, time, timezone
from typing import Any

from .. import optional
from ..errors import ProtocolError

MAX_BYTES = 64 * 1024
MAX_DEPTH = 32
MAX_VALUES = 10_000  # An alias counts for all that it stands for.
_LONGEST_TYPED = 100  # A longer value is only text, because converting digits takes quadratic time.

_OPENING = re.compile(rb"(?:\xef\xbb\xbf)?---[ \t]*\r?\n")
_CLOSING = re.compile(rb"^---[ \t]*\r?$", re.MULTILINE)
_FIELD = re.compile(r"^([\w-]+): +(\S.*(?:\n +\S.*)*)", re.MULTILINE)
_DECIMAL = re.compile(r"[-+]?(\.[0-9]+|[0-9]+(\.[0-9]*)?)([eE][-+]?[0-9]+)?")


class Unquoted(str):
    """A value that was written without quotes, and so may stand for a number, a boolean, null or a date."""


def parse(content: bytes, *, forgiving: bool = False) -> dict[str, Any]:
    """The fields of a SKILL.md, as dicts, lists and strings.

    People write `description: Use when: ...`, which is not YAML. With `forgiving`, such a field is taken as its text.
    """
    yaml, text = _yaml(), _block(content)
    try:
        try:
            fields = _Reader().read(text)
        except yaml.MarkedYAMLError:
            if not forgiving:
                raise
            fields = _Reader().read(_FIELD.sub(_Reader().quoted_if_invalid, text))
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 2  # The parser counts from 0, and has not seen the opening line.
        raise ProtocolError(f"the frontmatter is not valid YAML: line {line}: {error.problem}") from None
    except (yaml.YAMLError, ValueError, OverflowError):
        raise ProtocolError("the frontmatter has a character that YAML does not allow") from None
    if not isinstance(fields, dict):
        raise ProtocolError("the frontmatter is not a map of fields")
    return fields


def difference(written: Any, listed: Any, field: str = "") -> str | None:
    """The first way in which what `parse` gave differs from an entry's `frontmatter`, or None."""
    if isinstance(written, dict) and isinstance(listed, dict):
        prefix = f"{field}." if field else ""
        written = written if "<<" in listed else _merged(written)
        by_json_key = {_json_key(key, listed): value for key, value in written.items()}
        if extra := [key for key in by_json_key if key not in listed]:
            return f"{prefix + extra[0]!r} is in SKILL.md but not in the entry"
        if missing := [key for key in listed if key not in by_json_key]:
            return f"{prefix + missing[0]!r} is in the entry but not in SKILL.md"
        is_alike = len(written) == len(listed)
        members = [(by_json_key[key], listed[key], prefix + key) for key in listed]
    elif isinstance(written, list) and isinstance(listed, list):
        is_alike = len(written) == len(listed)
        members = [(one, other, f"{field}[{index}]") for index, (one, other) in enumerate(zip(written, listed))]
    else:
        is_alike, members = _is_same_scalar(written, listed), []
    if not is_alike:
        return f"{field or 'frontmatter'!r} is {_shown(written)} in SKILL.md but {_shown(listed)} in the entry"
    return next(filter(None, (difference(*member) for member in members)), None)


def _shown(value: Any) -> str:
    # Aliases can make a list or a map far too long to spell out.
    if isinstance(value, (list, dict)):
        return f"a {'list' if isinstance(value, list) else 'map'} of {len(value)}"
    return repr(value) if isinstance(value, str) else json.dumps(value)


def _yaml() -> Any:
    return optional.need("yaml", "verifying a skill's frontmatter")


def raw_block(content: bytes) -> bytes:
    """What stands between the two lines of `---`, however long it is."""
    opening = _OPENING.match(content)
    if not opening:
        raise ProtocolError("SKILL.md does not begin with a line of --- and frontmatter")
    closing = _CLOSING.search(content, opening.end())
    if not closing:
        raise ProtocolError("the frontmatter does not end with a line of ---")
    return content[opening.end() : closing.start()]


def _block(content: bytes) -> str:
    block = raw_block(content)
    if len(block) > MAX_BYTES:
        raise ProtocolError(f"the frontmatter is longer than {MAX_BYTES} bytes")
    try:
        return block.decode()
    except UnicodeDecodeError:
        raise ProtocolError("the frontmatter is not UTF-8") from None


class _Reader:
    """Builds values from the parser's events, so that it can stop at a limit before the rest is parsed."""

    def __init__(self) -> None:
        self._yaml = _yaml()
        self._count = 0
        self._anchors: dict[str, tuple[Any, int]] = {}  # Each has its value, and how many values that counts for.

    def read(self, text: str) -> Any:
        # Only the parser in C, which PyYAML's wheels have, allows a tab inside or after an unquoted value.
        events = self._yaml.parse(text, getattr(self._yaml, "CBaseLoader", self._yaml.BaseLoader))
        documents = list(self._values(events, 0))
        if len(documents) > 1:
            raise ProtocolError("the frontmatter has more than one YAML document")
        return documents[0] if documents else None

    def quoted_if_invalid(self, field: re.Match[str]) -> str:
        try:
            self.read(field[0])
        except self._yaml.MarkedYAMLError:
            text = " ".join(line.strip() for line in field[2].split("\n"))
            return f"{field[1]}: {json.dumps(text, ensure_ascii=False)}" + "\n" * field[2].count("\n")
        return field[0]

    def _values(self, events: Iterator[Any], depth: int) -> Iterator[Any]:
        """The values up to the end of the list or map that has just begun."""
        _check_depth(depth)
        for event in events:
            if isinstance(event, self._yaml.CollectionEndEvent):
                return
            if isinstance(event, self._yaml.AliasEvent):
                if event.anchor not in self._anchors:
                    raise self._yaml.MarkedYAMLError(problem="an alias has no anchor", problem_mark=event.start_mark)
                value, count = self._anchors[event.anchor]
                self._add(count)
                _check_depth(depth + _depth(value))
                yield value
            elif isinstance(event, self._yaml.NodeEvent):
                before = self._count
                value = self._value(event, events, depth)
                if event.anchor:
                    self._anchors[event.anchor] = value, self._count - before
                yield value

    def _value(self, event: Any, events: Iterator[Any], depth: int) -> Any:
        self._add(1)
        if event.tag not in (None, "tag:yaml.org,2002:str"):
            raise ProtocolError(f"the frontmatter has the YAML tag {event.tag!r}, which JSON cannot express")
        if isinstance(event, self._yaml.ScalarEvent):
            return event.value if event.style or event.tag else Unquoted(event.value)
        items = list(self._values(events, depth + 1))
        return items if isinstance(event, self._yaml.SequenceStartEvent) else _mapping(items[::2], items[1::2])

    def _add(self, count: int) -> None:
        self._count += count
        if self._count > MAX_VALUES:
            raise ProtocolError(f"the frontmatter has more than {MAX_VALUES} values")


def _depth(value: Any) -> int:
    if isinstance(value, str):
        return 0
    return 1 + max(map(_depth, value.values() if isinstance(value, dict) else value), default=0)


def _check_depth(depth: int) -> None:
    if depth > MAX_DEPTH:
        raise ProtocolError(f"the frontmatter is nested more than {MAX_DEPTH} deep")


def _mapping(keys: list[Any], values: list[Any]) -> dict[str, Any]:
    fields: dict[str, Any] = {}
    for key, value in zip(keys, values):
        if not isinstance(key, str):
            raise ProtocolError("the frontmatter has a key that is not text")
        if key in fields:  # Parsers differ in which of the two they keep.
            raise ProtocolError(f"the frontmatter has the key {key!r} twice")
        fields[key] = value
    return fields


def _merged(fields: dict[str, Any]) -> dict[str, Any]:
    """A map with the fields of those that its `<<` names. That is YAML 1.1; to 1.2, `<<` is a key like any other."""
    named = fields.get("<<", [])
    bases = named if isinstance(named, list) else [named]
    if not all(isinstance(base, dict) for base in bases):
        return fields
    merged: dict[str, Any] = {}
    for base in reversed(bases):  # The first has the last word.
        merged.update(_merged(base))
    return {**merged, **{key: value for key, value in fields.items() if key != "<<"}}


def _json_key(key: str, listed: dict[str, Any]) -> str:
    """How the entry spells a key. To YAML 1.1, `on:` is the key true."""
    if key in listed:
        return key
    spellings = (json.dumps(reading, default=str) for reading in _readings(key))
    return next((spelling for spelling in spellings if spelling in listed), key)


def _is_same_scalar(written: Any, listed: Any) -> bool:
    if written == listed:
        return True
    for reading in _readings(written):
        if isinstance(reading, date):
            # JSON has no dates. JavaScript writes one as `2026-01-05T00:00:00.000Z`, which YAML can read again.
            others = _readings(Unquoted(listed)) if isinstance(listed, str) else []
            return _moment(reading) in [_moment(other) for other in others if isinstance(other, date)]
        if reading == listed and isinstance(reading, bool) == isinstance(listed, bool):
            return True
    return False


def _readings(text: Any) -> list[Any]:
    """What else than text a value may be: in YAML 1.1, which is PyYAML's, and in YAML 1.2."""
    if not isinstance(text, Unquoted) or len(text) > _LONGEST_TYPED:
        return []
    yaml, readings = _yaml(), []
    tag = yaml.resolver.Resolver().resolve(yaml.ScalarNode, text, (True, False))
    if tag.rpartition(":")[2] in ("null", "bool", "int", "float", "timestamp"):
        with suppress(ValueError):  # It only looks like one, as the 31st of February does.
            readings.append(yaml.constructor.SafeConstructor().construct_object(yaml.ScalarNode(tag, text)))
    if _DECIMAL.fullmatch(text):
        readings.append(float(text))
    elif re.fullmatch("0o[0-7]+", text):
        readings.append(int(text, 8))
    return readings


def _moment(day: date) -> datetime:
    moment = day if isinstance(day, datetime) else datetime.combine(day, time())
    return moment.replace(tzinfo=moment.tzinfo or timezone.utc)
