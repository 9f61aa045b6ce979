"""The workspace of a config file: where its servers start, and what `.` and `${workspaceFolder}` mean.

A project's file has that project. A user's own file has none: a host applies it to whichever project is open, and here
the working directory stands for that.
"""

from __future__ import annotations

import os
from dataclasses import dataclass
from pathlib import Path

from .hosts import Host


@dataclass(frozen=True)
class Workspace:
    path: Path
    # It holds the whole home directory, although the file does not say so.
    exposes_home: bool
    # The host would never have chosen this directory, so a server that is pointed at it is refused.
    forbidden: bool


def find_workspace(file: Path, host: Host) -> Workspace:
    """The workspace of the file at this absolute path."""
    project = file.parent.parent if file.parent.name.startswith(".") else file.parent
    if ending := next(filter(file.match, host.project_files), None):
        project = min(project, file.parents[ending.count("/")], key=lambda each: len(each.parts))
    in_home = Path(os.path.realpath(project)) == _home()
    is_hidden = file.relative_to(project).parts[0].startswith(".")
    # A project's file in the home directory is the user's. Only a plain name, such as ~/mcp.json, stays a project's.
    is_users = in_home and (is_hidden or ending is not None)
    if not is_users and not any(map(file.match, host.user_files)):
        return Workspace(project, exposes_home=in_home, forbidden=False)
    current = Path.cwd()
    at_home = holds_home(current)
    return Workspace(current, exposes_home=at_home, forbidden=at_home and not host.in_terminal)


def holds_home(directory: str | Path) -> bool:
    """Whether this is the home directory, or one above it."""
    return _home().is_relative_to(os.path.realpath(directory))


def _home() -> Path:
    return Path(os.path.realpath(os.path.expanduser("~")))


def is_current_project(directory: str) -> bool:
    """Whether Claude Code, run from here, files its settings under this: the working directory or its git root."""
    current = Path.cwd()
    git_root = next((each for each in (current, *current.parents) if os.path.exists(each / ".git")), current)
    return Path(directory) in (current, git_root)
