"""The Skills extension (SEP-2640), with four small skills. A skill is a directory of instructions for a model.

- Each file is an ordinary resource. A skill is known by the URI of its SKILL.md, which opens with YAML frontmatter.
- A skill's entry repeats that frontmatter as JSON, and has a manifest: the digest and the size of every file below it.
- A skill whose content is generated has the word "dynamic" in place of a manifest.
- A directory has no content, so only `resources/directory/read` answers for it.
"""

from __future__ import annotations

import base64
import hashlib
import json
from typing import NamedTuple

from .addition import Addition
from .call import Resource
from .context import INVALID_PARAMS, Context, RpcError
from .demo import PNG
from .methods import cacheable, page, param
from .revisions import Json

EXTENSION = "io.modelcontextprotocol/skills"
_MIME_TYPES = {"md": "text/markdown", "txt": "text/plain", "png": "image/png"}


class _Skill(NamedTuple):
    root: str  # The URI of its directory, whose last segment is its name.
    fields: Json  # Its frontmatter, apart from the name.
    instructions: str
    files: dict[str, str | bytes] = {}  # Its other files, by their path in the directory.
    is_dynamic: bool = False

    @property
    def uri(self) -> str:
        return f"{self.root}/SKILL.md"

    @property
    def frontmatter(self) -> Json:
        return {"name": self.root.rpartition("/")[2], **self.fields}

    @property
    def text(self) -> str:
        # JSON is also YAML, and the mock has no library for that.
        lines = "".join(f"{name}: {json.dumps(value)}\n" for name, value in self.frontmatter.items())
        return f"---\n{lines}---\n\n{self.instructions}\n"


_SKILLS = [
    # The official suite looks for a subdirectory in the first skill.
    _Skill(
        "skill://brew-tea",
        {"description": "Brew a pot of tea. Use when someone asks for tea.", "metadata": {"version": "1.0"}},
        "Look the tea up in references/times.md. Steep it for that long, and serve it as in assets/cup.png.",
        {
            # The degree sign takes two bytes, so this file's size is not its number of characters.
            "references/times.md": "- Green: 2 minutes at 80 °C\n- Black: 4 minutes at 95 °C\n",
            "assets/cup.png": base64.b64decode(PNG),
        },
    ),
    # Before its name, a skill's path may have any segments that the server likes.
    _Skill(
        "skill://office/write-minutes",
        {"description": "Write the minutes of a meeting. Use when given notes from one."},
        "Fill in template.txt. Give each decision one line.",
        {"template.txt": "Date:\nPresent:\nDecided:\n"},
    ),
    # This one lies inside the one above, whose manifest therefore has its file too.
    _Skill(
        "skill://office/write-minutes/list-actions",
        {"description": "List who has to do what. Use after a meeting."},
        "Give each action one line, with a name and a date.",
    ),
    _Skill(
        "skill://plan-today",
        {"description": "Plan the day. Use in the morning."},
        "A real server would put today's appointments here. Do the shortest one first.",
        is_dynamic=True,
    ),
]
_BY_URI = {skill.uri: skill for skill in _SKILLS}
_FILES = {
    f"{skill.root}/{path}": content
    for skill in _SKILLS
    for path, content in {"SKILL.md": skill.text, **skill.files}.items()
}


def describe_file(uri: str, content: str | bytes) -> Json:
    """A file's line in a manifest."""
    data = content.encode() if isinstance(content, str) else content
    return {"uri": uri, "digest": f"sha256:{hashlib.sha256(data).hexdigest()}", "size": len(data)}


def _entry(skill: _Skill) -> Json:
    manifest = [describe_file(uri, content) for uri, content in _FILES.items() if uri.startswith(f"{skill.root}/")]
    return {
        "uri": skill.uri,
        "frontmatter": skill.frontmatter,
        "resources": "dynamic" if skill.is_dynamic else manifest,
    }


def _resource(uri: str) -> Resource:
    content, mime_type = _FILES[uri], _MIME_TYPES[uri.rpartition(".")[2]]
    if uri not in _BY_URI:
        return Resource(uri, content, name=uri.rpartition("/")[2], mimeType=mime_type)
    frontmatter = _BY_URI[uri].frontmatter
    return Resource(uri, content, name=frontmatter["name"], description=frontmatter["description"], mimeType=mime_type)


def _list_skills(ctx: Context) -> Json:
    return page(ctx, "skills", [_entry(skill) for skill in _SKILLS])


def _get_skill(ctx: Context) -> Json:
    uri = param(ctx, "uri", str)
    if uri not in _BY_URI:
        raise RpcError(INVALID_PARAMS, "Unknown skill; use the uri of an entry in skills/list", {"uri": uri})
    return cacheable(ctx, {"skill": _entry(_BY_URI[uri])})


def _read_directory(ctx: Context) -> Json:
    uri = param(ctx, "uri", str)
    below = [file.removeprefix(f"{uri}/") for file in _FILES if file.startswith(f"{uri}/")]
    if not below or "://" not in uri:
        refusal = "Not a directory; use the URI of a skill's file, up to a slash and without it"
        raise RpcError(INVALID_PARAMS, refusal, {"uri": uri})
    names = dict.fromkeys(path.partition("/")[0] for path in below)
    return page(ctx, "resources", [_child(f"{uri}/{name}", name) for name in names])


def _child(uri: str, name: str) -> Json:
    return _resource(uri).listing if uri in _FILES else {"uri": uri, "name": name, "mimeType": "inode/directory"}


ADDITION = Addition(
    resources=[_resource(uri) for uri in _FILES],
    extensions={EXTENSION: {"directoryRead": True}},
    methods={"skills/list": _list_skills, "skills/get": _get_skill, "resources/directory/read": _read_directory},
)
