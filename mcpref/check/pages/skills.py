"""The Skills extension: listing and getting skills, and what their entries say.

A skill is a directory of instructions for a model. Its entry has the URI of its SKILL.md, that file's frontmatter, and
a manifest with the digest and the size of each file. skills_files.py compares those with what is served.
"""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator
from typing import Any
from urllib.parse import unquote

from ...skills.entry import DIGEST, SKILL_MD, excess
from ...wire.jsonrpc import INVALID_PARAMS, member
from .. import shape_matching, shapes
from ..exchange import Exchange
from ..outcomes import Offence, answered, expect, expect_none, skip, some
from ..rules import BREAKS, IMPLIED, MINOR, MUST, PROBE, SECURITY, SHOULD
from ..server_under_test import ServerUnderTest
from ..shape_matching import Between
from ..values import brief, dig, objects
from .common import expect_error, needs_input
from .skills_sample import (
    GET,
    LIST,
    SKILLS,
    SeenEntry,
    conclude,
    entries,
    entries_in,
    exchanges,
    manifests,
    next_cursor,
    sample,
)

ENTRY = {"uri": str, "frontmatter": {"name": str, "description": str}, "resources": (list, "dynamic")}
ENTRY_WITH_MANIFEST = {**ENTRY, "resources": [{"uri": str, "digest": str, "size": Between(int, 0)}]}
# These two are from the Agent Skills format, to which the extension refers.
LONGEST = {"name": 64, "description": 1024, "compatibility": 500}
OPTIONAL_FIELDS = {"license?": str, "compatibility?": str, "allowed-tools?": str, "metadata?": {"*": str}}
# RFC 3986's reg-name, and then its path segments.
_HOST_CHARACTER = r"[A-Za-z0-9._~!$&'()*+,;=-]|%[0-9A-Fa-f]{2}"
SKILL_URI = re.compile(rf"skill://(?:{_HOST_CHARACTER})+/(?:{_HOST_CHARACTER}|[:@/])*")


def unlike(server: ServerUnderTest, answers: list[Exchange], shape: Any) -> Iterator[Offence]:
    """What is wrong with the answers to requests that have to be served. One that was not answered ends the check."""
    fair = (each for each in answers if not needs_input(answered(each)))
    for each in some(fair, "no request of this kind had an outcome to judge"):
        if each.result is None:
            yield f"{each.subject}: {each.summary}", each
        else:
            for text in shape_matching.problems(each.result, shape, server.revision, "result"):
                yield f"{each.subject}: {text}", each


def circles(pages: list[Exchange]) -> Iterator[Offence]:
    cursor = next_cursor(pages[-1])
    if cursor is not None and cursor in [each.params.get("cursor") for each in pages]:
        yield f"{pages[-1].subject} gave the cursor {brief(cursor)} again", pages[-1]


@SKILLS.check("skills.capability", MUST, BREAKS, section="capability-negotiation", recorded=True)
def declares_what_skills_need(server: ServerUnderTest) -> None:
    """A server with skills also declares `resources`, and its setting `directoryRead` is true or false.

    Fix: Declare `"resources": {}`, through which the files are read. Write `directoryRead` as a JSON boolean.
    """
    opening = server.handshake()
    expect(server.declares("resources"), expected="the resources capability", actual=opening, saying="it is missing")
    settings = dig(opening.result, "capabilities", "extensions", SKILLS.id)
    wrong = shape_matching.problems(settings, {"directoryRead?": bool}, server.revision, SKILLS.id)
    expect_none(((text, opening) for text in wrong), expected="the extension's settings")


@SKILLS.check("skills.list", MUST, BREAKS, section="listing-skills", recorded=True)
def lists_skills(server: ServerUnderTest) -> None:
    """A server that declares skills answers `skills/list`, with pages that come to an end.

    Fix: Answer `skills/list` with `{"skills": [...]}`, which may be empty. Leave `nextCursor` out of the last page.
    """
    if server.is_live:
        pages = server.once(sample).pages
        wrong = list(circles(pages))
    else:
        # A recorded client may have sent a cursor that the server never gave.
        pages = [each for each in server.requests(LIST) if each.result is not None or "cursor" not in each.params]
        wrong = []
    wrong += unlike(server, pages, {"skills": [dict], "nextCursor?": str})
    conclude(server, LIST, wrong, expected="a list of skills")


@SKILLS.check("skills.get", MUST, BREAKS, section="getting-a-skill")
def gets_what_it_lists(server: ServerUnderTest) -> None:
    """`skills/get` gives the entry of a listed skill.

    Fix: Answer `skills/get` with `{"skill": ...}`, the entry whose `uri` was asked for.
    """
    answers = server.once(sample).answers(GET)
    wrong = list(unlike(server, answers, {"skill": dict}))
    for each in entries_in(answers):
        if each.uri != each.exchange.params["uri"]:
            wrong.append((f"{each.exchange.subject} gave the entry of {brief(each.raw.get('uri'))}", each.exchange))
    conclude(server, GET, wrong, expected="the skill's entry")


@SKILLS.check("skills.same-entry", IMPLIED, BREAKS, section="skill-entries")
def gets_and_lists_alike(server: ServerUnderTest) -> None:
    """`skills/list` and `skills/get` give the same entry for a skill that has not changed.

    Fix: Build both from one source. A listed entry is no summary: it has all the frontmatter and every file.
    """
    found = server.once(sample)
    unchanged = found.listed.keys() - found.changed
    steady = (each for each in entries_in(found.answers(GET)) if each.uri in unchanged)
    wrong = []
    for each in found.unlike_the_listing(some(steady, "skills/get gave no skill that stayed the same")):
        part = "resources" if each.frontmatter == found.listed[each.uri].frontmatter else "frontmatter"
        wrong.append(each.offence(f"the two methods differ in its {part}"))
    conclude(server, GET, wrong, expected="the listed entry")


@SKILLS.check("skills.unknown", MUST, MINOR, section="getting-a-skill", phase=PROBE)
def refuses_an_unknown_skill(server: ServerUnderTest) -> None:
    """Getting a skill that does not exist gets error -32602.

    Fix: Answer an unknown URI with error -32602, not with another code or an empty result.
    """
    uri = f"skill://{server.made_up('-skill')}/{SKILL_MD}"
    with server.declaring(SKILLS.id):
        exchange = server.request(GET, {"uri": uri})
    if dig(exchange.result, "skill", "uri") == uri:
        skip("the server makes skills on demand, so no URI is sure not to exist")
    expect_error(server, exchange, INVALID_PARAMS)


@SKILLS.check("skills.caching", MUST, BREAKS, section="listing-skills", recorded=True)
def gives_caching_hints(server: ServerUnderTest) -> None:
    """The results of `skills/list` and `skills/get` have a `ttlMs` of zero or more, and a `cacheScope`.

    Fix: Add both to the result. `"ttlMs": 0, "cacheScope": "private"` is always safe.
    """
    wrong = [
        (f"{each.method}: {text}", each)
        for each in some(exchanges(server, LIST, GET), "neither method gave a result")
        for text in shape_matching.problems(each.result, shapes.CACHING, server.revision, "result")
    ]
    conclude(server, LIST, wrong, expected='an integer ttlMs, and a cacheScope of "public" or "private"')


@SKILLS.check("skills.entries", MUST, BREAKS, section="skill-entries", recorded=True)
def entries_have_their_shape(server: ServerUnderTest) -> None:
    """An entry has a `uri`, a `frontmatter` with a name and a description, and `resources`: either `"dynamic"`, or a
    manifest with the `uri`, `digest` and `size` of each file.

    Fix: Add or correct the member that is named here. A digest is `sha256:` and 64 hexadecimal digits in lowercase.
    """

    def problems(entry: SeenEntry) -> Iterator[str]:
        shape = ENTRY_WITH_MANIFEST if entry.has_manifest else ENTRY
        yield from shape_matching.problems(entry.raw, shape, server.revision, "entry")
        for digest in (each.get("digest") for each in entry.files.values()):
            if isinstance(digest, str) and not DIGEST.fullmatch(digest) and not server.is_masked(digest):
                yield f"a digest is {brief(digest)}"

    wrong = [entry.offence(text) for entry in entries(server) for text in problems(entry)]
    conclude(server, LIST, wrong, expected="a whole entry")


@SKILLS.check("skills.uri", MUST, BREAKS, section="resource-mapping", recorded=True)
def names_the_skill_in_its_uri(server: ServerUnderTest) -> None:
    """A skill's URI ends in its name and `/SKILL.md`.

    Fix: Give the skill's directory the `name` that its frontmatter has, and give the entry the URI of its SKILL.md.
    """
    named = [(each, name) for each in entries(server) if each.uri and (name := member(each.frontmatter, "name", str))]
    wrong = [
        each.offence(f"its name is {brief(name)}")
        for each, name in some(named, "no entry has a URI and a name")
        if each.uri != f"{each.root}/{SKILL_MD}" or unquote(each.root.rpartition("/")[2]) != name
    ]
    conclude(server, LIST, wrong, expected="a URI that ends in /NAME/SKILL.md")


@SKILLS.check("skills.scheme", SHOULD, MINOR, section="resource-mapping", recorded=True)
def uses_the_skill_scheme(server: ServerUnderTest) -> None:
    """A skill's URI begins with `skill://`, and has only the characters that RFC 3986 allows in a host and a path.

    Fix: Write it as `skill://PREFIX/NAME/SKILL.md`, where the prefix is optional, and percent-encode other characters.
    """
    uris = some((each for each in entries(server) if each.uri), "no entry has a URI")
    wrong = [(brief(each.uri), each.exchange) for each in uris if not SKILL_URI.fullmatch(each.uri)]
    conclude(server, LIST, wrong, expected="a valid skill:// URI")


@SKILLS.check("skills.format", MUST, BREAKS, section="skill-format", recorded=True)
def follows_the_format(server: ServerUnderTest) -> None:
    """A name has 1 to 64 lowercase letters, digits and single inner hyphens. A description has 1 to 1024 characters,
    and `compatibility` 1 to 500.

    Fix: Name the skill and its directory as in `fill-forms`. Move long text from the frontmatter into the body.
    """

    def problems(entry: SeenEntry) -> Iterator[str]:
        for field, longest in LONGEST.items():
            # A block of YAML ends in a line break that its author does not count.
            text = member(entry.frontmatter, field, str)
            if text is not None and not 1 <= len(text.strip()) <= longest and not server.is_masked(text):
                yield f"its {field} has {len(text.strip())} characters"
        # The format's own validator takes the letters of any alphabet.
        name = member(entry.frontmatter, "name", str)
        if name and not (name == name.lower() and all(word.isalnum() for word in name.split("-"))):
            yield f"its name is {brief(name)}"

    wrong = [entry.offence(text) for entry in entries(server) for text in problems(entry)]
    conclude(server, LIST, wrong, expected="what the Agent Skills format allows")


@SKILLS.check("skills.fields", IMPLIED, MINOR, section="frontmatter", recorded=True)
def types_the_optional_fields(server: ServerUnderTest) -> None:
    """In frontmatter, `license`, `compatibility`, `allowed-tools` and each value of `metadata` are strings, and no key
    of `metadata` begins with the reserved `io.modelcontextprotocol/`.

    Fix: Put numbers and booleans in quotes, separate the allowed tools by spaces, and use a prefix of your own.
    """
    wrong: list[Offence] = []
    for entry in entries(server):
        texts = shape_matching.problems(entry.frontmatter, OPTIONAL_FIELDS, server.revision, "frontmatter")
        keys = member(entry.frontmatter, "metadata", dict) or {}
        texts += [f"its metadata has {brief(key)}" for key in keys if key.startswith("io.modelcontextprotocol/")]
        wrong += map(entry.offence, texts)
    conclude(server, LIST, wrong, expected="strings, under keys that are not reserved")


@SKILLS.check("skills.unique", SHOULD, MINOR, section="names")
def names_are_unique(server: ServerUnderTest) -> None:
    """No two entries of the listing have the same name.

    Fix: List each skill once, with all of its files, and rename a skill whose name another has.
    """
    pages = server.once(sample).pages
    if any(circles(pages)):
        skip("the pages go round in a circle")
    named = [(name, each) for each in entries_in(pages) if (name := member(each.frontmatter, "name", str))]
    first_with: dict[str, SeenEntry] = {}
    wrong = [
        each.offence(f"its name is also that of {brief(first_with[name].uri)}")
        for name, each in some(named, "no skill is listed")
        if first_with.setdefault(name, each) is not each
    ]
    conclude(server, LIST, wrong, expected="unique names")


@SKILLS.check("skills.manifest", MUST, BREAKS, section="resources", recorded=True)
def lists_each_file_once(server: ServerUnderTest) -> None:
    """A manifest has the skill's own SKILL.md, and no file twice.

    Fix: Put every file into `resources` exactly once, with SKILL.md under the same URI that the entry has.
    """
    wrong = []
    for entry in manifests(server):
        counts = Counter(member(each, "uri", str) for each in objects(entry.raw, "resources"))
        wrong += [entry.offence(f"it has {brief(uri)} {counts[uri]} times") for uri in entry.files if counts[uri] > 1]
        if entry.uri not in entry.files:
            wrong.append(entry.offence("its resources lack this URI"))
    conclude(server, LIST, wrong, expected="each file once")


@SKILLS.check("skills.inside", MUST, SECURITY, section="resources", recorded=True)
def keeps_files_inside(server: ServerUnderTest) -> None:
    """Every file of a manifest is within the skill's directory.

    Fix: Begin each file's URI with that of the skill's directory, and let no `..` follow. Copy a shared file into it.
    """
    # Without a SKILL.md in the URI, it is not known which directory is the skill's.
    rooted = some((each for each in manifests(server) if each.uri.endswith(f"/{SKILL_MD}")), "no URI ends in SKILL.md")
    wrong = [each.offence(f"it has {brief(uri)}") for each in rooted for uri in each.files if not each.contains(uri)]
    conclude(server, LIST, wrong, expected="files within the skill's directory")


@SKILLS.check("skills.limits", SHOULD, BREAKS, section="limits", recorded=True)
def stays_within_the_limits(server: ServerUnderTest) -> None:
    """A skill has at most 512 files, and 16 MiB in all.

    Fix: Split the skill, or serve its large files as resources outside it. No host has to load a larger one.
    """
    wrong = []
    for entry in manifests(server):
        size = sum(member(each, "size", int) or 0 for each in entry.files.values())
        if text := excess(len(entry.files), size):
            wrong.append(entry.offence(text))
    conclude(server, LIST, wrong, expected="a skill that every host accepts")
