"""The Skills extension: reading directories, which is optional, and the files that they show a manifest to lack."""

from __future__ import annotations

from ...skills.entry import SKILL_MD
from ...wire.jsonrpc import INVALID_PARAMS
from .. import shapes
from ..outcomes import does_not_apply, skip, some
from ..rules import BREAKS, IMPLIED, MINOR, MUST, PROBE
from ..server_under_test import ServerUnderTest
from ..values import brief
from .common import expect_error
from .skills import circles, unlike
from .skills_sample import (
    DIRECTORY,
    GET,
    SKILLS,
    SeenEntry,
    children,
    conclude,
    entries,
    next_cursor,
    reads_directories,
    sample,
)

DIRECTORY_PAGE = {"resources": [shapes.RESOURCE], "nextCursor?": str}


def _needs_directories(server: ServerUnderTest) -> None:
    if not reads_directories(server):
        does_not_apply("the server does not declare directoryRead")


def _steady_manifests(server: ServerUnderTest) -> list[SeenEntry]:
    found = server.once(sample)
    return [each for each in found.chosen if each.has_manifest and each.uri not in found.changed]


@SKILLS.check("skills.complete", MUST, BREAKS, section="resources")
def leaves_no_file_out(server: ServerUnderTest) -> None:
    """A manifest has every file that the skill's directories show, and those of the skills inside it.

    Fix: List every file below the skill's directory, at any depth, or stop serving it. A host may read no other.
    """
    found = server.once(sample)
    shown = {
        uri: each.exchange for each in found.listed.values() if each.uri not in found.changed for uri in each.own_files
    }
    for pages in found.asked[DIRECTORY].values():
        shown.update({uri: page for uri, is_directory, page in children(pages) if not is_directory})
    steady = some(_steady_manifests(server), "no skill has a manifest")
    has_nested = any(each.contains(uri) and uri != each.uri for each in steady for uri in found.listed)
    if not has_nested and not any(each.result for each in found.answers(DIRECTORY)):
        skip("only a directory or a nested skill could show a file that is left out")
    wrong = []
    for entry in steady:
        # `skills.manifest` reports a missing SKILL.md, and `skills.children` a directory that is not marked as one.
        known = {*entry.own_files, *entry.directories}
        missing = (uri for uri in shown if uri not in known and entry.contains(uri))
        wrong += [(f"the manifest of {brief(entry.uri)} lacks {brief(uri)}", shown[uri]) for uri in missing]
    conclude(server, DIRECTORY if reads_directories(server) else GET, wrong, expected="every file")


@SKILLS.check("skills.directory", MUST, BREAKS, section="reading-directories")
def reads_each_directory(server: ServerUnderTest) -> None:
    """A server that declares `directoryRead` answers `resources/directory/read` for each directory of a skill.

    Fix: Answer with `{"resources": [...]}` for the skill's own directory and each one in it, or drop `directoryRead`.
    """
    _needs_directories(server)
    found = server.once(sample)
    wrong = list(unlike(server, found.answers(DIRECTORY), DIRECTORY_PAGE))
    wrong += [offence for pages in found.asked[DIRECTORY].values() for offence in circles(pages)]
    conclude(server, DIRECTORY, wrong, expected="the directory's children")


@SKILLS.check("skills.children", IMPLIED, BREAKS, section="reading-directories")
def gives_the_direct_children(server: ServerUnderTest) -> None:
    """Reading a directory gives all of its direct children and nothing else. A subdirectory has the `mimeType`
    `inode/directory`, and no slash at the end of its URI.

    Fix: List the files and the subdirectories that are one level down, and mark the subdirectories.
    """
    _needs_directories(server)
    whole = {
        uri: pages
        for uri, pages in server.once(sample).asked[DIRECTORY].items()
        if pages[-1].complete is not None and next_cursor(pages[-1]) is None
    }
    is_directory: dict[str, bool] = {}
    for entry in _steady_manifests(server):
        is_directory.update({**dict.fromkeys(entry.own_files, False), **dict.fromkeys(entry.directories[1:], True)})
    wrong = []
    for directory, pages in some(whole.items(), "no directory was read to its end"):
        subject = pages[0].subject
        for uri, is_marked, page in children(pages):
            parent, _, name = uri.rpartition("/")
            if parent != directory or not name:
                wrong.append((f"{subject} has {brief(uri)}, which is not a direct child", page))
            elif is_marked != is_directory.get(uri, is_marked):
                wrong.append((f"{subject} has {brief(uri)} as a {'directory' if is_marked else 'file'}", page))
        given = {uri.removesuffix("/") for uri, _, _ in children(pages)}
        lacking = (uri for uri in is_directory if uri.rpartition("/")[0] == directory and uri not in given)
        wrong += [(f"{subject} lacks {brief(uri)}", pages[-1]) for uri in lacking]
    conclude(server, DIRECTORY, wrong, expected="the direct children")


@SKILLS.check("skills.not-a-directory", MUST, MINOR, section="reading-directories", phase=PROBE)
def refuses_a_file_as_a_directory(server: ServerUnderTest) -> None:
    """Reading a file as a directory gets error -32602.

    Fix: Answer with error -32602 unless the URI is that of a directory, not with another code or an empty list.
    """
    _needs_directories(server)
    files = some((each.uri for each in entries(server) if each.uri.endswith(f"/{SKILL_MD}")), "no SKILL.md is listed")
    with server.declaring(SKILLS.id):
        expect_error(server, server.request(DIRECTORY, {"uri": files[0]}), INVALID_PARAMS)
