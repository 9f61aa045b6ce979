"""Printing content blocks, and saving the binary ones.

- Text is printed. Binary data is described, and goes only to files in the folder that the user chose.
- A file's name is plain and numbered whatever the server calls it, and no file is ever overwritten.
"""

from __future__ import annotations

import itertools
import json
import os
import re
from collections.abc import Iterable

from ..errors import ConfigError
from ..trace import shorten
from ..wire.content import Block, Embedded, Link, Text, Unknown
from . import output
from .output import Paint


class Shelf:
    """Where binary parts go. Made before the request, so that a bad folder does not cost its result."""

    def __init__(self, folder: str | None, stem: str) -> None:
        self._folder, self._stem = folder, stem
        self.missed = False  # whether binary data came that there was no folder for
        if folder is not None:
            try:
                os.makedirs(folder, exist_ok=True)
            except OSError as error:
                reason = "it is not a directory" if isinstance(error, FileExistsError) else error.strerror
                raise ConfigError(f"cannot save in {folder}: {reason}") from None
            if not os.access(folder, os.W_OK | os.X_OK):
                raise ConfigError(f"cannot save in {folder}: it is not writable")

    def save(self, block: Block) -> str | None:
        """The path of the block's new file; None if it is not binary, or there is no folder."""
        data = getattr(block, "data", None)
        if data is None or self._folder is None:
            self.missed |= data is not None
            return None
        import mimetypes

        last_word = re.split(r"[/\\]", getattr(block, "uri", "").partition("?")[0] or self._stem)[-1]
        stem, suffix = os.path.splitext(re.sub(r"[^A-Za-z0-9_.-]", "_", last_word).lstrip(".-")[-80:])
        mime_type = (getattr(block, "mime_type", None) or "").partition(";")[0].strip()
        suffix = suffix if isinstance(block, Embedded) else ""
        suffix = suffix or mimetypes.guess_extension(mime_type.replace("audio/wav", "audio/x-wav")) or ".bin"
        names = (os.path.join(self._folder, f"{stem or 'part'}-{number}{suffix}") for number in itertools.count(1))
        path = next(name for name in names if not os.path.lexists(name))
        with open(path, "xb") as file:
            file.write(data)
        return path


def show(blocks: Iterable[Block], shelf: Shelf, labels: Iterable[str] = ()) -> None:
    """Print blocks in their order, each under its label if there are any."""
    for block, label in itertools.zip_longest(blocks, labels):
        if label is not None:
            output.say(Paint(f"{output.one_line(label)}:", "bold"))
        _show(block, shelf)
    if shelf.missed:  # on stderr, where it is seen even after `> picture.png`
        output.note(Paint("Binary data is not printed; --save DIR keeps it.", "dim"))


def _show(block: Block, shelf: Shelf) -> None:
    if isinstance(block, Text):
        return output.say_content(block.text)
    if isinstance(block, Unknown):
        facts = [json.dumps(shorten(block.raw), ensure_ascii=False)]
    else:
        facts = [getattr(block, "uri", ""), block.mime_type or ""]
        if isinstance(block, Link):
            facts.append(block.title or block.name or "")
        elif block.data is not None:
            path = shelf.save(block)
            facts += [f"{len(block.data)} bytes", f"saved as {path}" if path else ""]
    output.say(Paint(output.one_line(f"[{block.kind}: {', '.join(filter(None, facts))}]"), "cyan"))
    if isinstance(block, Embedded) and block.text is not None:
        output.say_content(block.text)
