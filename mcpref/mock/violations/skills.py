"""Violations of the Skills extension. Each one switches the fixtures on, since the skills are among them."""

from __future__ import annotations

import functools
from typing import Callable

from ..context import INTERNAL_ERROR, METHOD_NOT_FOUND, Context, RpcError
from ..hooks import on_error, on_incoming, on_result
from ..revisions import MODERN, Json

LIST, GET, READ, DIRECTORY = "skills/list", "skills/get", "resources/read", "resources/directory/read"
TEA = "skill://brew-tea"  # The directory of the first skill.

_incoming = functools.partial(on_incoming, revisions=MODERN, fixtures=True)
_result = functools.partial(on_result, revisions=MODERN, fixtures=True)
_error = functools.partial(on_error, revisions=MODERN, fixtures=True)


def _in_the_entry(spoil: Callable[[Json], None]) -> None:
    """Make a fault of a function that edits the first skill's entry, whichever method gives it."""

    @_result(LIST, GET)
    @functools.wraps(spoil)
    def hook(ctx: Context, result: Json) -> None:
        for entry in result["skills"] if ctx.method == LIST else [result["skill"]]:
            if entry["uri"] == f"{TEA}/SKILL.md":
                spoil(entry)


@_result("server/discover")
def skills_without_resources(ctx: Context, result: Json) -> None:
    """Declares skills, but not resources."""
    result["capabilities"].pop("resources", None)


@_incoming(LIST)
def no_skills_list(ctx: Context) -> None:
    """Declares skills, but does not have `skills/list`."""
    raise RpcError(METHOD_NOT_FOUND, "Method not found", status=404)


@_incoming(GET)
def no_skills_get(ctx: Context) -> None:
    """Lists skills, but does not have `skills/get`."""
    raise RpcError(METHOD_NOT_FOUND, "Method not found", status=404)


@_result(LIST)
def lists_skill_summaries(ctx: Context, result: Json) -> None:
    """Lists each skill with its SKILL.md alone, and leaves its other files to `skills/get`."""
    for entry in result["skills"]:
        if entry["resources"] != "dynamic":
            del entry["resources"][1:]


@_error(GET)
def unknown_skill_is_internal_error(ctx: Context, error: Json) -> None:
    """Answers an unknown skill with an internal error."""
    error["code"] = INTERNAL_ERROR


@_result(LIST, GET)
def skills_without_cache_hints(ctx: Context, result: Json) -> None:
    """Lists and gets skills without `ttlMs` and `cacheScope`."""
    del result["ttlMs"], result["cacheScope"]


@_in_the_entry
def bare_skill_digest(entry: Json) -> None:
    """Gives a skill's digests without `sha256:` before them."""
    for file in entry["resources"]:
        file["digest"] = file["digest"].removeprefix("sha256:")


@_in_the_entry
def skill_title_as_name(entry: Json) -> None:
    """Puts a title, with a capital and a space, in place of a skill's name."""
    entry["frontmatter"]["name"] = "Brew tea"


@_in_the_entry
def skill_in_own_scheme(entry: Json) -> None:
    """Gives a skill's URIs another scheme than `skill`."""
    for each in [entry, *entry["resources"]]:
        each["uri"] = each["uri"].replace("skill://", "mock://")


@_in_the_entry
def number_in_skill_metadata(entry: Json) -> None:
    """Turns the version in a skill's `metadata` into a number."""
    entry["frontmatter"]["metadata"] = {"version": 1.0}


@_result(LIST)
def skill_listed_twice(ctx: Context, result: Json) -> None:
    """Lists the first skill of each page twice."""
    result["skills"] += result["skills"][:1]


@_in_the_entry
def manifest_without_skill_md(entry: Json) -> None:
    """Leaves SKILL.md out of a skill's manifest."""
    entry["resources"] = [each for each in entry["resources"] if each["uri"] != entry["uri"]]


@_in_the_entry
def skill_file_outside(entry: Json) -> None:
    """Lists a file whose path leads out of its skill's directory."""
    entry["resources"].append({**entry["resources"][0], "uri": f"{TEA}/../outside.md"})


@_in_the_entry
def oversized_skill(entry: Json) -> None:
    """Lists a file of 20 MB in a skill."""
    entry["resources"].append({**entry["resources"][0], "uri": f"{TEA}/assets/film.mp4", "size": 20_000_000})


@_in_the_entry
def missing_skill_file(entry: Json) -> None:
    """Lists a file in a skill, and does not serve it."""
    entry["resources"].append({**entry["resources"][0], "uri": f"{TEA}/references/lost.md"})


@_in_the_entry
def wrong_skill_size(entry: Json) -> None:
    """Gives each file of a skill one byte too few."""
    for file in entry["resources"]:
        file["size"] -= 1


@_in_the_entry
def wrong_skill_digest(entry: Json) -> None:
    """Gives each file of a skill a digest that is well formed, but not its own."""
    for file in entry["resources"]:
        file["digest"] = file["digest"][:-8] + "0" * 8


@_result(READ)
def strips_frontmatter(ctx: Context, result: Json) -> None:
    """Serves each SKILL.md without its frontmatter."""
    for each in result["contents"]:
        if each["uri"].endswith("/SKILL.md"):
            each["text"] = each["text"].rpartition("---\n")[2]


@_in_the_entry
def abridged_frontmatter(entry: Json) -> None:
    """Gives only the name and the description of a skill whose frontmatter has more."""
    entry["frontmatter"].pop("metadata", None)


@_result(READ)
def skill_as_plain_text(ctx: Context, result: Json) -> None:
    """Serves each SKILL.md as `text/plain`."""
    for each in result["contents"]:
        if each["uri"].endswith("/SKILL.md"):
            each["mimeType"] = "text/plain"


@_incoming(DIRECTORY)
def no_directory_read(ctx: Context) -> None:
    """Declares `directoryRead`, but does not have `resources/directory/read`."""
    raise RpcError(METHOD_NOT_FOUND, "Method not found", status=404)


@_result(DIRECTORY)
def unmarked_subdirectories(ctx: Context, result: Json) -> None:
    """Gives the children of a directory no `mimeType`, so that a subdirectory looks like a file."""
    for each in result["resources"]:
        each.pop("mimeType", None)


@_incoming(DIRECTORY)
def file_as_empty_directory(ctx: Context) -> Json | None:
    """Answers with no children when a SKILL.md is read as a directory."""
    return {"resources": []} if str(ctx.params.get("uri")).endswith("/SKILL.md") else None


@_in_the_entry
def incomplete_manifest(entry: Json) -> None:
    """Leaves a skill's image out of its manifest, and still has it in its directory."""
    entry["resources"] = [each for each in entry["resources"] if not each["uri"].endswith("/cup.png")]
