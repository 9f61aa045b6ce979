import json

from mcpref.snapshots import Snapshot, diff

EMPTY = {
    "version": 1,
    "server": {"name": "s", "version": "1"},
    "revision": "2025-11-25",
    "revisions": ["2025-11-25"],
    "capabilities": {},
    "instructions": None,
    "tools": [],
    "prompts": [],
    "resources": [],
    "resourceTemplates": [],
}


def write(path, **members):
    path.write_text(json.dumps({**EMPTY, **members}), encoding="utf-8")
    return path


def compare(folder, old, new):
    """The Diff of two files that have these members in place of an empty snapshot's."""
    return diff(Snapshot.load(write(folder / "old.json", **old)), Snapshot.load(write(folder / "new.json", **new)))


def tool(**members):
    return {"tools": [{"name": "t", "inputSchema": {"type": "object"}, **members}]}


def verdict(found):
    """The gravest kind."""
    return found.changes[0].kind if found.changes else "same"
