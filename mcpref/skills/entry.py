"""A skill's entry, as `skills/list` and `skills/get` give it, and the verification of a file against it. No I/O.

- A skill is a directory with a SKILL.md. Its entry has that file's URI and frontmatter, and the size and digest of
  every file. A skill that the server generates has the word "dynamic" in place of its files.
- An entry that breaks a rule on which verification rests is refused whole. The rules for names and the lengths of
  fields are not among those, and are left to the checker.
- A cause may quote the server, so whoever shows it masks it first.
"""

from __future__ import annotations

import hashlib
import re
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import unquote

from ..errors import ProtocolError
from ..wire.jsonrpc import Message, member
from . import frontmatter

EXTENSION = "io.modelcontextprotocol/skills"
SKILL_MD = "SKILL.md"
# Every host must accept a skill up to these limits, and none need accept more ("Limits").
MAX_FILES = 512
MAX_TOTAL_SIZE = 16 * 1024 * 1024
DIGEST = re.compile(r"sha256:[0-9a-f]{64}")


class VerificationError(ProtocolError):
    """A file is not what the skill's entry says, or the entry does not list it. The skill may have changed since."""


@dataclass(frozen=True)
class SkillFile:
    """A file as a skill's entry lists it. `path` starts in the skill's directory, and `size` is in bytes."""

    path: str
    uri: str
    size: int
    digest: str


@dataclass(frozen=True)
class Entry:
    uri: str
    name: str
    description: str
    frontmatter: dict[str, Any] = field(repr=False)
    files: tuple[SkillFile, ...] | None = field(repr=False)  # None for a dynamic skill.
    raw: Message = field(repr=False)


def read_entry(raw: Any) -> Entry:
    """Raises a ProtocolError that says which rule the entry breaks."""
    uri, fields = member(raw, "uri", str), member(raw, "frontmatter", dict)
    if not uri or not uri.endswith(f"/{SKILL_MD}"):
        raise ProtocolError(f"it has no uri that ends in /{SKILL_MD}")
    name, description = member(fields, "name", str), member(fields, "description", str)
    if not fields or not name or description is None:
        raise ProtocolError("it has no frontmatter with a name and a description")
    if unquote(uri.split("/")[-2]) != name:
        raise ProtocolError(f"its name {name!r} is not that of the directory in its uri")
    resources = raw.get("resources")
    if resources == "dynamic":
        return Entry(uri, name, description, fields, None, raw)
    if not isinstance(resources, list):
        raise ProtocolError('its resources are neither a list nor "dynamic"')
    files: dict[str, SkillFile] = {}
    for resource in resources:
        file = _read_file(resource, uri.removesuffix(SKILL_MD))
        if files.setdefault(file.path, file) is not file:
            raise ProtocolError(f"it lists {file.path!r} twice")
    if not any(file.uri == uri for file in files.values()):
        raise ProtocolError(f"its resources lack its own {SKILL_MD}")
    return Entry(uri, name, description, fields, tuple(files.values()), raw)


def _read_file(raw: Any, root: str) -> SkillFile:
    uri, listed_digest = member(raw, "uri", str), member(raw, "digest", str)
    if not uri:
        raise ProtocolError("one of its resources has no uri")
    # The URI is split before it is decoded, so that an encoded slash cannot become a separator.
    names = [unquote(segment) for segment in uri.removeprefix(root).split("/")]
    if not uri.startswith(root) or not all(map(is_child, names)):
        raise ProtocolError(f"{uri!r} is not a file within the skill's directory")
    if not listed_digest or not DIGEST.fullmatch(listed_digest):
        raise ProtocolError(f"the digest of {uri!r} is not sha256: and 64 lowercase hexadecimal digits")
    size = raw.get("size")
    if type(size) is not int or not 0 <= size < 2**64:  # Python refuses to print a sum of thousands of digits.
        raise ProtocolError(f"the size of {uri!r} is not a number of bytes")
    return SkillFile("/".join(names), uri, size, listed_digest)


def is_child(name: str) -> bool:
    """Whether one step of a path leads down into a directory, and no further."""
    return name not in ("", ".", "..") and "/" not in name and "\\" not in name


def excess(count: int, total_size: int) -> str | None:
    """How a skill with so many files and bytes is past the extension's limits, or None."""
    if count > MAX_FILES:
        return f"it has {count} files, and the limit is {MAX_FILES}"
    if total_size > MAX_TOTAL_SIZE:
        return f"its files have {total_size} bytes, and the limit is {MAX_TOTAL_SIZE}"
    return None


def digest(content: bytes) -> str:
    return f"sha256:{hashlib.sha256(content).hexdigest()}"


def verify_content(file: SkillFile, content: bytes) -> None:
    if len(content) != file.size:
        raise VerificationError(f"the size of {file.path!r} is {len(content)} bytes, but the entry says {file.size}")
    if (actual := digest(content)) != file.digest:
        raise VerificationError(f"the digest of {file.path!r} is {actual}, but the entry says {file.digest}")


def verify_frontmatter(entry: Entry, content: bytes) -> None:
    """A user approves a skill by its entry, so the SKILL.md that a model gets must say the same."""
    try:
        written = frontmatter.parse(content, forgiving=True)
    except ProtocolError as error:
        raise VerificationError(error.cause) from None
    if difference := frontmatter.difference(written, entry.frontmatter):
        raise VerificationError(f"the frontmatter differs: {difference}")
