"""A skill, tied to the server that offers it and to the entry that it had when it was found.

- A file is fetched only when it is asked for ("Lazy Retrieval"), and is verified before anyone gets a byte of it.
- The entry is never refreshed behind the caller's back, since a user may have approved this very set of files.
- The entry lists every file, so a directory is never read. The files of a nested skill are plain files here.
"""

from __future__ import annotations

import os
import posixpath
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import quote, unquote

from ..client.client import Client
from ..client.params import string
from ..errors import Error, InvalidArguments, ProtocolError
from ..masking import mask_url
from ..wire.content import Embedded, resource_result
from . import saving
from .entry import SKILL_MD, Entry, SkillFile, VerificationError, excess, is_child, verify_content, verify_frontmatter


@dataclass(frozen=True)
class Skill(Entry):
    """A skill of the client named `server`. `files` is None if it is dynamic: generated, and so without digests."""

    server: str
    _client: Client = field(repr=False, compare=False)
    # A dynamic skill has no sizes to add up, so the limits apply to what has been fetched of it.
    _fetched_sizes: dict[str, int] = field(default_factory=dict, repr=False, compare=False)

    def read(self, path: str = SKILL_MD, *, allow_dynamic: bool = False, timeout: float | None = None) -> bytes:
        """Fetch one file and verify it. `path` starts in the skill's directory, as the links in SKILL.md do."""
        with step(self._client, f"read the skill {mask_url(self.uri)}"):
            path = posixpath.normpath(string("path", path))
            if self.files is not None:
                _check_limits(len(self.files), sum(file.size for file in self.files))
                return self._read_listed(_find(self.files, path), timeout)
            if not allow_dynamic:
                raise VerificationError("it is dynamic, so it has no digests; allow_dynamic=True reads it unverified")
            return self._read_dynamic(path, timeout)

    def save(self, folder: str | os.PathLike[str], *, timeout: float | None = None) -> Path:
        """Fetch and verify every file, then write all or none into a new directory below `folder`, and return that."""
        with step(self._client, f"save the skill {mask_url(self.uri)}"):
            if self.files is None:
                raise VerificationError("it is dynamic, so it has no list of files to save")
            _check_limits(len(self.files), sum(file.size for file in self.files))
            saving.check_paths(file.path for file in self.files)
            destination = saving.Destination(folder, self.server, self)
            # If SKILL.md fails, none of the other files is needed.
            in_order = sorted(self.files, key=lambda file: file.path != SKILL_MD)
            return destination.write({file.path: self._read_listed(file, timeout) for file in in_order})

    def _read_listed(self, file: SkillFile, timeout: float | None) -> bytes:
        content = self._fetch(file.uri, timeout)
        verify_content(file, content)
        if file.path == SKILL_MD:
            verify_frontmatter(self, content)
        return content

    def _read_dynamic(self, path: str, timeout: float | None) -> bytes:
        names = [unquote(segment) for segment in path.split("/")]
        if not all(map(is_child, names)):
            raise InvalidArguments(f"{path!r} is not a file within the skill's directory")
        # RFC 3986 allows these characters in a path, and a server that compares text would not know them encoded.
        uri = self.uri.removesuffix(SKILL_MD) + quote("/".join(names), safe="/!$&'()*+,;=:@", errors="replace")
        content = self._fetch(uri, timeout)
        sizes = {**self._fetched_sizes, uri: len(content)}
        _check_limits(len(sizes), sum(sizes.values()))
        self._fetched_sizes[uri] = len(content)
        if uri == self.uri:
            verify_frontmatter(self, content)
        return content

    def _fetch(self, uri: str, timeout: float | None) -> bytes:
        # `read_resource` might answer from the client's cache, with a file that is older than the entry.
        contents = resource_result(self._client.read_afresh("resources/read", uri, timeout)).contents
        if len(contents) > 1:  # A lone one is taken whatever its URI, which the server may have encoded anew.
            contents = [item for item in contents if isinstance(item, Embedded) and item.uri == uri]
        if len(contents) != 1 or not isinstance(item := contents[0], Embedded):
            raise VerificationError(f"the server did not answer {uri!r} with one text or blob")
        # A lone surrogate has no UTF-8. Its stand-in then fails the digest.
        return item.data or (item.text or "").encode("utf-8", "replace")


def _find(files: tuple[SkillFile, ...], path: str) -> SkillFile:
    by_path = {file.path: file for file in files}
    # A link in Markdown has %20 where the file's name has a space.
    file = by_path.get(path) or by_path.get(unquote(path))
    if file is None:
        raise VerificationError(f"the entry does not list {path!r}")
    return file


def _check_limits(count: int, total_size: int) -> None:
    if problem := excess(count, total_size):
        raise ProtocolError(f"the skill is too large: {problem}")


@contextmanager
def step(client: Client, name: str) -> Iterator[None]:
    """Completes an error of this package as the client does its own: with the server and the step, and masked."""
    try:
        yield
    except Error as error:
        if error.server is None:
            error.cause = client.secrets.excerpt(error.cause, 1000)
            error.args = (error.cause,)
            error.at(client.name, client.secrets.excerpt(name))
            error.maybe_sent = not isinstance(error, InvalidArguments)  # False would promise that nothing was asked.
        raise
