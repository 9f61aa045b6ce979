"""A stdio server that gives the answers that a test has prepared, right or wrong."""

import base64
import hashlib
import json
import sys

EXTENSION = "io.modelcontextprotocol/skills"
SKILL_MD = b"---\nname: tea\ndescription: Brew it.\n---\nSteep.\n"
URI = "skill://tea/SKILL.md"
SERVER = """
import json, sys
answers, asked = json.load(open(sys.argv[1])), []
for request in map(json.loads, sys.stdin):
    if "id" in request:
        params = request.get("params") or {}
        asked.append(" ".join([request["method"], *(params[key] for key in ("uri", "cursor") if key in params)]))
        result = {**answers, "asked": {"asked": asked[1:-1]}}.get(asked[-1])
        answer = {"error": {"code": -32602, "message": "Unknown"}} if result is None else {"result": result}
        if result != "silence":
            print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **answer}), flush=True)
"""


def line(uri, content):
    return {"uri": uri, "digest": "sha256:" + hashlib.sha256(content).hexdigest(), "size": len(content)}


def contents(uri, content):
    return {"contents": [{"uri": uri, "blob": base64.b64encode(content).decode()}]}


def offer(files=None, root="skill://tea", **changes):
    """The answers of a server with one skill. `files` are by their path as the URI spells it."""
    files = dict(files or {})
    files.setdefault("SKILL.md", SKILL_MD)
    by_uri = {f"{root}/{path}": content for path, content in files.items()}
    entry = {
        "uri": f"{root}/SKILL.md",
        "frontmatter": {"name": "tea", "description": "Brew it."},
        "resources": [line(*file) for file in by_uri.items()],
        **changes,
    }
    reads = {f"resources/read {uri}": contents(uri, content) for uri, content in by_uri.items()}
    return {"skills/list": {"skills": [entry]}, f"skills/get {root}/SKILL.md": {"skill": entry}, **reads}


def entry(*arguments, **changes):
    return offer(*arguments, **changes)["skills/list"]["skills"][0]


def command(folder, answers):
    greeting = {
        "protocolVersion": "2025-11-25",
        "capabilities": {"resources": {}, "extensions": {EXTENSION: {}}},
        "serverInfo": {"name": "claims-to-be-another", "version": "1"},
    }
    (folder / "answers.json").write_text(json.dumps({"initialize": greeting, **answers}))
    return [sys.executable, "-I", "-S", "-c", SERVER, str(folder / "answers.json")]


def asked(client):
    """The requests since the handshake."""
    return client.request("asked")["asked"]
