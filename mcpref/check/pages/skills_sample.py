"""What the checks of the Skills extension look at: the listing, and a bounded sample of the skills in it.

- The sample is collected once. Each skill's files and directories are read between two sights of its entry, so that a
  skill which changes meanwhile is not taken for a wrong one.
- It asks only for what an entry or a directory names, and for nothing outside that skill's directory.
- A check that saw only a part of the skills does not pass. It is skipped, and says how large the part was.
- A recording has no sample. Its checks judge what the client happened to ask for.
"""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from itertools import islice, zip_longest
from urllib.parse import unquote

from ...skills.entry import EXTENSION, MAX_TOTAL_SIZE, SKILL_MD, is_child
from ...system.deadline import Deadline
from ...wire.jsonrpc import Message, member
from ..exchange import Exchange
from ..extensions import Extension
from ..outcomes import Offence, Skipped, Violation, expect_none, skip, some
from ..server_under_test import ServerUnderTest
from ..values import brief, dig, objects

SKILLS = Extension(
    EXTENSION, "https://github.com/modelcontextprotocol/ext-skills/blob/main/specification/stable/skills.mdx"
)
LIST, GET, READ, DIRECTORY = "skills/list", "skills/get", "resources/read", "resources/directory/read"

MAX_SKILLS = 25
MAX_READS = 100
MAX_BYTES_READ = MAX_TOTAL_SIZE
MAX_DIRECTORIES = 50
MAX_DIRECTORY_PAGES = 5
MAX_DIRECTORY_DEPTH = 16
TIMEOUTS_TO_SPEND = 3  # Once the sample has taken this many times the timeout, it asks for nothing more.
_NOUNS = {READ: "files", DIRECTORY: "directories", GET: "skills", SKILL_MD: "skills"}


@dataclass
class SeenEntry:
    """A skill's entry as it came. What is malformed in it is passed over here, for `skills.entries` to report."""

    raw: Message
    exchange: Exchange

    @property
    def uri(self) -> str:
        return member(self.raw, "uri", str) or ""

    @property
    def root(self) -> str:
        """The URI of the skill's directory."""
        return self.uri.rpartition("/")[0]

    @property
    def frontmatter(self) -> Message:
        return member(self.raw, "frontmatter", dict) or {}

    @property
    def has_manifest(self) -> bool:
        return isinstance(self.raw.get("resources"), list)

    @cached_property
    def files(self) -> dict[str, Message]:
        """The lines of its manifest, by URI."""
        return {each["uri"]: each for each in objects(self.raw, "resources") if isinstance(each.get("uri"), str)}

    @cached_property
    def own_files(self) -> list[str]:
        """The URI of its SKILL.md, and then those of the other files in its directory."""
        return list(dict.fromkeys([self.uri, *filter(self.contains, self.files)]))

    @cached_property
    def directories(self) -> list[str]:
        """Its own, and those below it that have a file."""
        found = {self.root: None}
        for uri in self.own_files[1:]:
            steps = uri.removeprefix(f"{self.root}/").split("/", MAX_DIRECTORY_DEPTH)
            found.update(dict.fromkeys("/".join([self.root, *steps[:depth]]) for depth in range(1, len(steps))))
        return list(found)

    @property
    def meaning(self) -> str:
        """What two entries have in common if they say the same. The order of a manifest means nothing."""
        files = {uri: (each.get("digest"), each.get("size")) for uri, each in self.files.items()}
        return json.dumps([self.frontmatter, self.has_manifest, files], sort_keys=True)

    def contains(self, uri: str) -> bool:
        steps = uri.removeprefix(f"{self.root}/").split("/")
        return uri.startswith(f"{self.root}/") and all(is_child(unquote(step)) for step in steps)

    def offence(self, text: str) -> Offence:
        return f"{brief(self.uri)}: {text}", self.exchange


def entries_in(exchanges: Iterable[Exchange]) -> Iterator[SeenEntry]:
    for exchange in exchanges:
        found = objects(exchange.result, "skills") if exchange.method == LIST else [dig(exchange.result, "skill")]
        yield from (SeenEntry(each, exchange) for each in found if isinstance(each, dict))


def _by_uri(pages: list[Exchange]) -> dict[str, SeenEntry]:
    return {each.uri: each for each in entries_in(pages) if each.uri}


def next_cursor(page: Exchange) -> str | None:
    return member(page.result, "nextCursor", str)


def children(pages: list[Exchange]) -> Iterator[tuple[str, bool, Exchange]]:
    """Each child's URI, whether it is marked as a directory, and its page."""
    for page in pages:
        for child in objects(page.result, "resources"):
            if isinstance(child.get("uri"), str):
                yield child["uri"], child.get("mimeType") == "inode/directory", page


@dataclass
class SkillSample:
    pages: list[Exchange]
    listed: dict[str, SeenEntry]
    chosen: list[SeenEntry] = field(default_factory=list)
    # For each method and each URI that it was sent with, the pages of the answer. Only a directory has more than one.
    asked: dict[str, dict[str, list[Exchange]]] = field(default_factory=lambda: {READ: {}, DIRECTORY: {}, GET: {}})
    subdirectories: set[str] = field(default_factory=set)  # Those that were seen by reading their parent.
    changed: set[str] = field(default_factory=set)  # The skills whose entry in the listing did not stay the same.

    def answers(self, method: str) -> list[Exchange]:
        """A skill that has changed may have lost what was asked for, so a refusal about it is left out."""
        may_be_gone = {uri for skill in self.changed for uri in _targets(self.listed[skill], method)}
        every = (page for pages in self.asked[method].values() for page in pages)
        return [each for each in every if each.error is None or each.params["uri"] not in may_be_gone]

    def unlike_the_listing(self, entries: Iterable[SeenEntry]) -> list[SeenEntry]:
        return [each for each in entries if each.uri in self.listed and each.meaning != self.listed[each.uri].meaning]

    def part_seen(self, kind: str) -> str:
        """In words, how much was asked of one kind, which is a method or SKILL_MD. It is empty if that was all."""
        is_cut_short = all(next_cursor(each) is not None for each in self.pages if each.result is not None)
        if kind == LIST:
            return f"the first {len(self.listed)} skills of the listing" if is_cut_short and self.listed else ""
        known = {uri for entry in self.listed.values() for uri in _targets(entry, kind)}
        seen = set(self.asked[READ if kind == SKILL_MD else kind])
        if kind == DIRECTORY:
            known |= self.subdirectories
            seen = {uri for uri in seen if next_cursor(self.asked[DIRECTORY][uri][-1]) is None}
        if known <= seen and not is_cut_short:
            return ""
        return f"{len(known & seen)} of {'at least ' if is_cut_short else ''}{len(known)} {_NOUNS[kind]}"


def _targets(entry: SeenEntry, kind: str) -> list[str]:
    """The URIs of this kind that an entry gives to ask for."""
    if kind in (GET, SKILL_MD):
        return [entry.uri]
    if kind == READ:
        return entry.own_files
    return entry.directories if entry.uri.endswith(f"/{SKILL_MD}") else []


def reads_directories(server: ServerUnderTest) -> bool:
    return dig(server.handshake().result, "capabilities", "extensions", SKILLS.id, "directoryRead") is True


def sample(server: ServerUnderTest) -> SkillSample:
    """Checks get this through `server.once`."""
    with server.outside_any_check(), server.declaring(SKILLS.id):
        pages = server.sample.fetch_pages(LIST)
        found = SkillSample(pages, _by_uri(pages))
        # The skills are spread over the listing, since its first ones may all be of one kind.
        every = list(found.listed.values())
        count = min(len(every), MAX_SKILLS)
        found.chosen = [every[index * len(every) // count] for index in range(count)]
        with suppress(Skipped):
            _ask_about_the_chosen(server, found)
        gotten = _by_uri(found.answers(GET))
        doubtful = found.asked[GET].keys() - gotten.keys()
        doubtful |= {each.uri for each in found.unlike_the_listing(gotten.values())}
        if doubtful and all(each.answered for each in found.answers(GET)):
            # Either those skills have changed or the two methods disagree. A second listing tells which.
            again = _by_uri(server.sample.fetch_pages(LIST))
            found.changed = {each.uri for each in found.unlike_the_listing(again.values())} | (doubtful - again.keys())
    return found


def _ask_about_the_chosen(server: ServerUnderTest, found: SkillSample) -> None:
    """It stops at the first request that is not answered, so that one hang costs one timeout."""
    deadline = Deadline(TIMEOUTS_TO_SPEND * server.settings.timeout)
    for method, uri in _plan(found, MAX_DIRECTORIES if reads_directories(server) else 0):
        pages = found.asked[method][uri] = [server.try_request(server.new_request(method, {"uri": uri}))]
        while method == DIRECTORY and next_cursor(pages[-1]) is not None and len(pages) < MAX_DIRECTORY_PAGES:
            if deadline.expired:
                return
            pages.append(server.try_request(server.new_request(method, {"uri": uri, "cursor": next_cursor(pages[-1])})))
        if deadline.expired or not pages[-1].answered:
            return


def _plan(found: SkillSample, max_directories: int) -> Iterator[tuple[str, str]]:
    """The method and the URI of each request. The answer to one must be in `found.asked` before the next is taken."""
    files = _some_of_each(found.chosen, READ, MAX_READS)
    directories = _some_of_each(found.chosen, DIRECTORY, max_directories)
    bytes_left = MAX_BYTES_READ
    for entry in found.chosen:
        for uri in entry.own_files:
            size = member(entry.files.get(uri), "size", int) or 0
            if uri in files and uri not in found.asked[READ] and max(size, 0) <= bytes_left:
                yield READ, uri
                # This goes by what came, since the manifest may be wrong.
                contents = objects(found.asked[READ][uri][0].result, "contents")
                bytes_left -= sum(len(str(each.get("text") or each.get("blob"))) for each in contents)
        to_visit = list(_targets(entry, DIRECTORY))
        for uri in to_visit:
            if uri in directories and uri not in found.asked[DIRECTORY]:
                yield DIRECTORY, uri
                # A subdirectory is read even if no manifest has it, as far as the limit allows.
                marked = (child for child, is_directory, _ in children(found.asked[DIRECTORY][uri]) if is_directory)
                below = list(filter(entry.contains, marked))
                found.subdirectories.update(below)
                unplanned = [each for each in below if each not in directories]
                directories.update(unplanned[: max_directories - len(directories)])
                to_visit += below
        yield GET, entry.uri


def _some_of_each(entries: list[SeenEntry], method: str, limit: int) -> set[str]:
    """The first URI of each skill, then the second of each, and so on."""
    in_turn = (uri for row in zip_longest(*(_targets(each, method) for each in entries)) for uri in row if uri)
    return set(islice(dict.fromkeys(in_turn), limit))


def exchanges(server: ServerUnderTest, *methods: str) -> list[Exchange]:
    """The requests with these methods that got a complete result: in the sample, or else in the recording."""
    every = server.exchanges(*methods)
    if server.is_live:
        found = server.once(sample)
        every = [each for method in methods for each in (found.pages if method == LIST else found.answers(method))]
    return [each for each in every if each.complete is not None]


def _every_entry(server: ServerUnderTest) -> list[SeenEntry]:
    return list(entries_in(exchanges(server, LIST, GET)))


def entries(server: ServerUnderTest) -> list[SeenEntry]:
    """Every entry that the server has given. If there is none, the check is skipped."""
    return some(server.once(_every_entry), "no skill's entry was seen")


def manifests(server: ServerUnderTest) -> list[SeenEntry]:
    return some((each for each in entries(server) if each.has_manifest), "no skill has a manifest")


def conclude(server: ServerUnderTest, kind: str, offences: Iterable[Offence], *, expected: str) -> None:
    """End a check as `expect_none` does, but say so if only a part of this kind was seen: see `part_seen`."""
    part = server.once(sample).part_seen(kind) if server.is_live else ""
    try:
        expect_none(offences, expected=expected)
    except Violation as violation:
        violation.actual += f" (in a sample: {part})" if part else ""
        raise
    if part:
        skip(f"only a sample was read, and nothing is wrong in it: {part}")
