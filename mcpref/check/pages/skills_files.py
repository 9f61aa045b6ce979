"""The Skills extension: whether the files that are served are those that the entries describe.

A skill may change after its entry was given, and that is no fault. So a file that differs from an entry is reported
only if the entry is known to have stayed the same: see `_compare`.
"""

from __future__ import annotations

import base64
import json
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from typing import Any, NamedTuple

from ...errors import ProtocolError
from ...optional import need
from ...skills import frontmatter
from ...skills.entry import DIGEST, SKILL_MD, digest
from ...wire.jsonrpc import Message, member
from ..exchange import Exchange
from ..outcomes import Offence, Skipped, skip, some
from ..rules import BREAKS, MINOR, MUST, SHOULD
from ..server_under_test import ServerUnderTest
from ..values import brief, masked, objects
from .skills import unlike
from .skills_sample import (
    READ,
    SKILLS,
    SeenEntry,
    conclude,
    entries,
    exchanges,
    manifests,
    sample,
)

MARKDOWN = "text/markdown"
_LONGEST_CAUSE = 300


class Served(NamedTuple):
    data: bytes
    exchange: Exchange


class Claim(NamedTuple):
    """One thing that an entry says of one file."""

    entry: SeenEntry
    uri: str
    value: Any


def _contents(read: Exchange) -> Message:
    """The item that has the file. A server may have written the URI in another way than it was asked."""
    every = objects(read.result, "contents")
    return next((each for each in every if each.get("uri") == read.params.get("uri") or len(every) == 1), {})


def _bytes_of(contents: Message) -> bytes | None:
    text, blob = member(contents, "text", str), member(contents, "blob", str)
    if text is not None:
        return text.encode("utf-8", "surrogatepass")
    with suppress(ValueError):
        return None if blob is None else base64.b64decode(blob)
    return None


def _served(server: ServerUnderTest) -> dict[str, list[Served]]:
    """Each time that a file of a skill was read, by its URI."""
    of_skills = {uri for entry in entries(server) for uri in entry.own_files}
    found: dict[str, list[Served]] = {}
    for read in exchanges(server, READ):
        uri, contents = member(read.params, "uri", str) or "", _contents(read)
        if uri in of_skills and not server.is_masked(contents) and (data := _bytes_of(contents)) is not None:
            found.setdefault(uri, []).append(Served(data, read))
    return found


def _skill_files(server: ServerUnderTest) -> list[Served]:
    """Each read of a SKILL.md. One that has no entry is only a file of another skill, and may be a template."""
    uris = dict.fromkeys(each.uri for each in entries(server))
    return some((each for uri in uris for each in server.once(_served).get(uri, ())), "no SKILL.md was read")


def _compare(
    server: ServerUnderTest,
    kind: str,
    claims: Iterable[Claim],
    measure: Callable[[bytes], Any],
    difference: Callable[[Any, Any], str | None],
    expected: str,
) -> None:
    """Judge what the entries claim by what `measure` finds in the files. It gives None if it cannot tell.

    A live server's sample knows which skills have changed. A recording must have the claim before and after the read.
    """
    served, changed = server.once(_served), server.once(sample).changed if server.is_live else set()
    by_file: dict[str, dict[tuple[str, str], list[Claim]]] = {}
    for claim in claims:
        if claim.uri in served and not server.is_masked(claim.value):
            key = claim.entry.uri, json.dumps(claim.value, sort_keys=True)
            by_file.setdefault(claim.uri, {}).setdefault(key, []).append(claim)
    measured = [(uri, measure(data), read) for uri in by_file for data, read in served[uri]]
    wrong: list[Offence] = []
    doubt = None
    for uri, actual, read in some((each for each in measured if each[1] is not None), "no file could be compared"):
        differences = [(same, difference(actual, same[0].value)) for same in by_file[uri].values()]
        for same, text in differences:
            is_between = same[0].entry.exchange.started <= read.started <= same[-1].entry.exchange.started
            is_steady = same[0].entry.uri not in changed if server.is_live else is_between
            if text and is_steady:
                wrong.append((f"{brief(uri)}: {_cut(text)}", read))
        if all(text for _, text in differences):
            doubt = Skipped(f"{brief(uri)} differs from its entry, but the skill may have changed meanwhile", read)
    if doubt and not wrong:
        raise doubt
    conclude(server, kind, wrong, expected=expected)


def _cut(cause: str) -> str:
    """A sentence that quotes the server at any length."""
    text: str = masked(cause)
    return text if len(text) <= _LONGEST_CAUSE else f"{text[:_LONGEST_CAUSE]}..."


def _lines(server: ServerUnderTest, name: str) -> Iterator[Claim]:
    return (Claim(entry, uri, line.get(name)) for entry in manifests(server) for uri, line in entry.files.items())


@SKILLS.check("skills.read", MUST, BREAKS, section="resources")
def serves_each_file(server: ServerUnderTest) -> None:
    """A skill's SKILL.md, and each file of its manifest, can be read with `resources/read`.

    Fix: Serve each URI of the entry as a resource, as text or a Base64 blob, or take it out of the manifest.
    """
    reads = server.once(sample).answers(READ)
    wrong = list(unlike(server, reads, dict))
    for each in reads:
        if each.complete is not None and _bytes_of(_contents(each)) is None:
            wrong.append((f"{each.subject} has no text and no valid blob for this URI", each))
    conclude(server, READ, wrong, expected="the file's contents")


@SKILLS.check("skills.size", MUST, BREAKS, section="resources", recorded=True)
def gives_true_sizes(server: ServerUnderTest) -> None:
    """A file has the `size` that the manifest gives it.

    Fix: Count the bytes that you serve: those of the text in UTF-8, or of the blob before Base64. Not characters.
    """

    def difference(actual: int, listed: int) -> str | None:
        return None if actual == listed else f"{actual} bytes were served, and its size is given as {listed}"

    claims = (each for each in _lines(server, "size") if type(each.value) in (int, float))
    _compare(server, READ, claims, len, difference, expected="the size in the manifest")


@SKILLS.check("skills.digest", MUST, BREAKS, section="integrity-and-verification", recorded=True)
def gives_true_digests(server: ServerUnderTest) -> None:
    """A file has the `digest` that the manifest gives it.

    Fix: Hash the very bytes that you serve. Reading a file as text can change its line ends, or drop its BOM.
    """

    def difference(actual: str, listed: str) -> str | None:
        return None if actual == listed else f"what was served has {actual}, and the manifest has {listed}"

    claims = (each for each in _lines(server, "digest") if DIGEST.fullmatch(str(each.value)))
    _compare(server, READ, claims, digest, difference, expected="the digest in the manifest")


def _may_be_valid(data: bytes) -> bool:
    """Whether frontmatter that mcpref refuses may only be past its limits, or use a part of YAML that it lacks."""
    yaml = need("yaml", "checking a skill's frontmatter")
    try:
        block = frontmatter.raw_block(data)
        return len(block) > frontmatter.MAX_BYTES or isinstance(yaml.load(block, yaml.BaseLoader), dict)
    except RecursionError:
        return True
    except (ProtocolError, yaml.YAMLError, ValueError, OverflowError):
        return False


@SKILLS.check("skills.yaml", MUST, BREAKS, section="skill-format", recorded=True)
def begins_with_frontmatter(server: ServerUnderTest) -> None:
    """A SKILL.md begins with frontmatter: a map in valid YAML, between two lines of `---`.

    Fix: Serve the file whole, with its frontmatter. Put quotes around a value that has a colon and a space in it.
    """
    wrong: list[Offence] = []
    unread: list[Offence] = []
    for data, read in _skill_files(server):
        try:
            frontmatter.parse(data)
        except ProtocolError as error:
            (unread if _may_be_valid(data) else wrong).append((f"{read.subject}: {_cut(error.cause)}", read))
    if unread and not wrong:
        skip(f"mcpref cannot read it: {unread[0][0]}")
    conclude(server, SKILL_MD, wrong, expected="YAML frontmatter")


@SKILLS.check("skills.frontmatter", MUST, BREAKS, section="frontmatter", recorded=True)
def repeats_the_frontmatter(server: ServerUnderTest) -> None:
    """An entry's `frontmatter` has the same fields and values as that of the SKILL.md. A value without quotes may be
    read as text, as YAML 1.1 or as YAML 1.2.

    Fix: Parse the SKILL.md that you serve, and put all of its frontmatter into the entry, with nothing added.
    """

    def fields(data: bytes) -> Message | None:
        with suppress(ProtocolError):  # `skills.yaml` reports that.
            return frontmatter.parse(data, forgiving=True)
        return None

    claims = (Claim(each, each.uri, each.frontmatter) for each in entries(server) if each.frontmatter)
    _compare(server, SKILL_MD, claims, fields, frontmatter.difference, expected="the frontmatter of SKILL.md")


@SKILLS.check("skills.resource", SHOULD, MINOR, section="resource-metadata")
def describes_skill_md(server: ServerUnderTest) -> None:
    """As a resource, a SKILL.md has the type `text/markdown`, and the name and the description of its frontmatter.

    Fix: Set `mimeType` when the file is read or listed, and copy `name` and `description` into `resources/list`.
    """
    found = server.once(sample)
    # A read that gives no type leaves it to the list, where the file need not be.
    described = [(read.params["uri"], _contents(read), read) for _, read in _skill_files(server)]
    wrong = []
    with suppress(Skipped):
        for resource, page in server.sample.listed("resources/list"):
            uri = resource["uri"]
            if uri in found.listed and uri not in found.changed:
                described.append((uri, {"mimeType": None, **resource}, page))
                for field in ("name", "description"):
                    if resource.get(field) != found.listed[uri].frontmatter.get(field):
                        wrong.append((f"{brief(uri)} is listed with the {field} {brief(resource.get(field))}", page))
    for uri, resource, exchange in described:
        mime_type = resource.get("mimeType", MARKDOWN)
        if str(mime_type).partition(";")[0].strip().lower() != MARKDOWN:
            wrong.append((f"{brief(uri)} has the mimeType {brief(mime_type)}", exchange))
    conclude(server, SKILL_MD, wrong, expected="text/markdown, and the frontmatter's name and description")
