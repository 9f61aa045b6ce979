"""What the hub calls a server's tools, resources and prompts.

An exported name depends on the hub's name alone, so it is the same in every run.
"""

from __future__ import annotations

import hashlib
import re
from typing import Literal, get_args

Kind = Literal["tool", "resource", "prompt"]
KINDS: tuple[Kind, ...] = get_args(Kind)
NAMINGS = ("prefix", "clash")

_EXPORTABLE = re.compile(r"[A-Za-z0-9_-]{1,64}")
_NOT_EXPORTABLE = re.compile(r"[^A-Za-z0-9_-]+")


def candidate_names(naming: str, server: str, kind: str, remote_name: str) -> tuple[str, ...]:
    """The names that an item could have, best first. It gets the first that no earlier item claims."""
    if kind != "tool":
        return (f"{server}__{kind}.{remote_name}",)
    if naming == "clash":
        return remote_name, f"{server}::{remote_name}"
    return (f"{server}_{remote_name}",)


def export_name(name: str) -> str:
    """`name` if model providers accept it. Otherwise a respelling, with a digest that keeps `a.b` apart from `a/b`."""
    if _EXPORTABLE.fullmatch(name):
        return name
    return _NOT_EXPORTABLE.sub("_", name)[:53] + "_" + digest(name)


def gemini_name(name: str) -> str:
    """The export name, unless it starts with a digit or `-`, which Gemini alone refuses."""
    return _for_gemini(name, export_name(name))


def _for_gemini(name: str, exported: str) -> str:
    if exported[0].isalpha() or exported[0] == "_":
        return exported
    return f"_{exported[:52]}_{digest(name)}"


def spellings(name: str) -> tuple[str, ...]:
    """Every name under which a model may call what the hub calls `name`, that one first."""
    exported = export_name(name)
    return tuple(dict.fromkeys((name, exported, _for_gemini(name, exported))))


def digest(name: str) -> str:
    return hashlib.sha256(name.encode("utf-8", "surrogatepass")).hexdigest()[:10]
