"""`mcpref vendor`: copy the core of mcpref, and the chosen parts, into another project.

- A part is a folder of the package. All the rest is the core, which every copy has.
- A part brings along each part that it imports, even late or only for one feature. So nothing in a copy is half there.
- The source is the package that is running, whatever its name, in a folder or in a zip. Its files are not rewritten.
- Without ``--with``, an earlier copy keeps its parts.
"""

from __future__ import annotations

import keyword
import os
from collections.abc import Collection, Iterable, Iterator
from importlib import resources
from pathlib import Path
from typing import Any, NamedTuple

from ..errors import ConfigError
from ..version import __version__
from . import output, vendored_copy
from .parser import Parser, suggestion
from .vendored_copy import MANIFEST, Manifest


class Part(NamedTuple):
    summary: str
    imports: tuple[str, ...] = ()  # The other parts that its own files import.


PARTS = {
    "auth": Part("OAuth and the token store"),
    "skills": Part("listing, verifying and saving a server's skills"),
    "config": Part("reading config files", ("auth",)),
    "snapshots": Part("snapshots, their comparison, and pins", ("config",)),
    "hub": Part("many servers behind one catalog", ("config", "snapshots")),
    "recording": Part("the recorder and the taps"),
    "check": Part("the checker", ("auth", "skills", "config", "recording")),
    "mock": Part("mock servers"),
    "teach": Part("the text of explain and tour", ("auth", "check", "mock")),
    "cli": Part(
        "the command line", ("auth", "skills", "config", "snapshots", "hub", "recording", "check", "mock", "teach")
    ),
}
# Each third-party package, and what each part uses it for.
PACKAGES = {
    "requests": {"core": "servers at a URL", "auth": "OAuth"},
    "jsonschema": {"core": "validating arguments and results", "check": "checking schemas"},
    "pyyaml": {"skills": "a skill's frontmatter", "config": "YAML files"},
    "tomli": {"config": "TOML files before Python 3.11"},
}
_PACKAGE = __name__.rsplit(".", 2)[0]


class Report(NamedTuple):
    """What a run has done. Its fields are the members of the JSON output."""

    version: str
    previous_version: str | None
    parts: list[str]
    needed_by: dict[str, list[str]]
    removed_parts: list[str]
    written: list[str]
    removed: list[str]
    module: str
    search_path: str
    packages: dict[str, list[str]]


def vendor(cli: Parser) -> int:
    cli.add_argument("dest", metavar="DEST", help="the folder that becomes the package; its name is what you import")
    meaning = "every part that you want, with commas between (default: those that DEST has, or only the core)"
    cli.add_argument("--with", dest="parts", action="append", metavar="PARTS", help=meaning)
    cli.add_examples("myapp/_vendor/mcpref", "myapp/mcp_client --with hub,mock")
    rows = {"core": "the client, which every copy has", **{name: part.summary for name, part in PARTS.items()}}
    table = "".join(f"  {name:<11}{summary}\n" for name, summary in {**rows, "all": "every part"}.items())
    cli.epilog = f"parts:\n{table}\n{cli.epilog}"
    args = cli.parse()

    folder = _destination(args.dest)
    earlier = vendored_copy.read_manifest(folder)
    if args.parts is None:
        chosen = _chosen(earlier.parts, f"{folder / MANIFEST} has")
    else:
        chosen = _chosen(",".join(args.parts).split(","), "--with has")
    parts = _with_needs(chosen)
    written, removed = vendored_copy.update(folder, earlier, chosen, _source_files(parts))

    module, search_path = _module_name(folder)
    uses = {name: [use for part, use in by.items() if part in ("core", *parts)] for name, by in PACKAGES.items()}
    brought = [part for part in parts if part not in chosen]
    had = set(map(_part_of, earlier.files))
    report = Report(
        version=__version__,
        previous_version=earlier.release,
        parts=parts,
        needed_by={part: [each for each in chosen if part in _with_needs([each])] for part in brought},
        removed_parts=[part for part in PARTS if part in had and part not in parts],
        written=written,
        removed=removed,
        module=module,
        search_path=str(search_path),
        packages={name: purposes for name, purposes in uses.items() if purposes},
    )
    if args.format == "json":
        output.say_json(report._asdict())
    else:
        _say(args.dest, report)
    for part in report.removed_parts:
        if (folder / part).exists():
            output.warn(f"{os.path.join(args.dest, part)} stays, because it has files that vendor did not write")
    return 0


def _with_needs(chosen: Collection[str]) -> list[str]:
    """These parts and all that they need, in the table's order."""
    found = set(chosen)
    for name in reversed(PARTS):  # A part imports only those above it.
        if name in found:
            found.update(PARTS[name].imports)
    return [name for name in PARTS if name in found]


def _chosen(words: Iterable[str], where: str) -> list[str]:
    known = ["core", *PARTS, "all"]
    names = [word.strip() for word in words]
    for name in names:
        if name not in known:
            hint = suggestion(name, known) or f"; --with takes {', '.join(known)}"
            raise ConfigError(f"{where} the unknown part {name!r}{hint}")
    return [name for name in PARTS if name in names or "all" in names]


def _destination(word: str) -> Path:
    """The absolute path of DEST, if a package can be made there."""
    if not word:
        raise ConfigError("DEST is empty; name the folder for the copy, such as myapp/_vendor/mcpref")
    folder = Path(os.path.abspath(word))
    for path in (folder, *folder.parents):
        if os.path.lexists(path) and not os.path.isdir(path):
            raise ConfigError(f"cannot copy into {word}: {path} is not a folder")
    real, source = Path(os.path.realpath(folder)), Path(os.path.realpath(Path(__file__).parent.parent))
    if real.is_relative_to(source) or source.is_relative_to(real):
        raise ConfigError(
            f"cannot copy into {word}: it overlaps {source}, which is being copied; "
            "choose another folder, or run another mcpref to change this one"
        )
    if not _is_importable(folder.name):
        raise ConfigError(
            f"Python cannot import a folder named {folder.name!r}; "
            f"end DEST with the package's name, as in {os.path.join(word, 'mcpref')}"
        )
    return folder


def _is_importable(name: str) -> bool:
    return name.isidentifier() and not keyword.iskeyword(name) and name != "__pycache__"


def _module_name(folder: Path) -> tuple[str, Path]:
    """The copy's dotted name, from the outermost package around it, and the folder in which Python finds that."""
    outermost = folder
    for parent in folder.parents:
        if not _is_importable(parent.name):
            break
        if os.path.isfile(parent / "__init__.py"):
            outermost = parent
    return ".".join(folder.relative_to(outermost.parent).parts), outermost.parent


def _source_files(parts: list[str]) -> dict[str, bytes]:
    root = resources.files(_PACKAGE)
    files = {name: entry.read_bytes() for name, entry in _walk(root, "") if _part_of(name) in ("core", *parts)}
    # In a zip, Python 3.9's `is_file` is true of a name that is not there.
    if any(entry.name == MANIFEST for entry in root.iterdir()):  # The owner of a vendored copy may have added files.
        listed = Manifest.parse(root.joinpath(MANIFEST).read_bytes(), f"{root}/{MANIFEST}").files
        files = {name: content for name, content in files.items() if name in listed}
    for name in ("__init__.py", *(f"{part}/__init__.py" for part in parts)):
        if name not in files:
            raise ConfigError(f"the mcpref that is running lacks {name}; run vendor from a complete one")
    return files


def _walk(folder: Any, prefix: str) -> Iterator[tuple[str, Any]]:
    """The source files below a folder, which may be in a zip. Bytecode and what an editor leaves are passed over."""
    for entry in folder.iterdir():
        if entry.is_dir() and _is_importable(entry.name):
            yield from _walk(entry, f"{prefix}{entry.name}/")
        elif entry.name == "py.typed" or (entry.name.endswith(".py") and _is_importable(entry.name[:-3])):
            yield prefix + entry.name, entry


def _part_of(file: str) -> str:
    first = "cli" if file == "__main__.py" else file.partition("/")[0]
    return first if first in PARTS else "core"


def _say(dest: str, report: Report) -> None:
    was = f" (it was {report.previous_version})" if report.previous_version not in (None, __version__) else ""
    counts = f"files written: {len(report.written)}, removed: {len(report.removed)}"
    output.say(f"{dest} has mcpref {__version__}{was}; {counts}.")
    rows = [("parts", ", ".join(["core", *report.parts]))]
    rows += [("", f"{part} is needed by {', '.join(users)}") for part, users in report.needed_by.items()]
    if report.removed_parts:
        rows.append(("removed", f"{', '.join(report.removed_parts)} (--with names every part to keep)"))
    package, _, name = report.module.rpartition(".")
    rows.append(("import", f"from {package} import {name}" if package else f"import {name}"))
    rows.append(("", f"with {report.search_path} on sys.path"))
    for index, (name, purposes) in enumerate(report.packages.items()):
        rows.append(("" if index else "install", f"{name}, for {', and '.join(purposes)}"))
    output.table(rows)
