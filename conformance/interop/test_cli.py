"""The command line against every real server, as a process of its own, with no hint about transport or revision."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from conformance.interop import peers

PNG = b"\x89PNG\r\n\x1a\n"


def sdk(run):
    assert run("call", "add", "a=2", "b=3") == "5\n"
    assert run("call", "echo", "text=two words") == "two words\n"
    assert "did you mean" in run("call", "ecko", "text=hi", code=2)
    assert "fail" in run("call", "fail", code=1)
    run("call", "picture", "--save", "saved")
    assert [path.read_bytes() for path in Path("saved").iterdir()] == [PNG]
    assert "peer://blob" in run("resources")
    assert run("read", "peer://greeting/Ada") == "Hello, Ada"
    assert "review" in run("prompts")
    assert "Review this C code." in run("prompt", "review", "language=C")


def everything(run):
    assert run("call", "get-sum", "a=2", "b=3.5") == "The sum of 2 and 3.5 is 5.5.\n"
    weather = json.loads(run("call", "get-structured-content", "location=Chicago", "--format", "json"))
    assert "temperature" in weather["structuredContent"]
    assert "location" in run("call", "get-structured-content", "location=Nowhere", code=2)
    run("call", "get-tiny-image", "--save", "saved")
    assert [path.read_bytes()[: len(PNG)] for path in Path("saved").iterdir()] == [PNG]
    assert "demo://resource/dynamic/text/{resourceId}" in run("resources")
    assert run("read", "demo://resource/dynamic/text/1").startswith("Resource 1")
    assert "args-prompt" in run("prompts")
    assert "Oslo" in run("prompt", "args-prompt", "city=Oslo")


def filesystem(run):
    folder = run("call", "list_allowed_directories").splitlines()[-1]
    Path("note.txt").write_text("a note\n")
    run("call", "write_file", f"path={folder}/copy.txt", "content=@note.txt")
    run("call", "edit_file", f"path={folder}/copy.txt", 'edits:=[{"oldText": "note", "newText": "copy"}]')
    assert Path(folder, "copy.txt").read_text() == "a copy\n"
    assert run("call", "read_text_file", f"path={folder}/hello.txt") == "hello\n"
    assert "ENOENT" in run("call", "read_text_file", f"path={folder}/absent.txt", code=1)


# For each kind of server: part of its name, one of its tools, and what else to try.
KINDS = {
    "python": ("sdk-peer", "picture", sdk),
    "everything": ("everything", "get-tiny-image", everything),
    "filesystem": ("filesystem", "read_text_file", filesystem),
}


@pytest.mark.timeout(300)
@pytest.mark.parametrize("peer", peers.PEERS, ids="-".join)
def test_the_verbs(peer, tmp_path, monkeypatch):
    def run(verb, *words, code=0):
        """Its stdout; or for a failure, its stderr."""
        words = [target, *words] if isinstance(target, str) else [*words, "--", *target]
        env = {"PATH": os.environ["PATH"], "HOME": str(tmp_path), "PYTHONPATH": str(Path(__file__).parents[2])}
        command = [sys.executable, "-m", "mcpref", verb, *words]
        done = subprocess.run(command, env=env, stdin=subprocess.DEVNULL, capture_output=True, text=True)
        assert done.returncode == code and "Traceback" not in done.stderr, done.stderr
        return done.stderr if code else done.stdout

    monkeypatch.chdir(tmp_path)
    name, tool, the_rest = KINDS[peer[0].partition("-")[0]]
    with peers.start(*peer) as target:
        info = run("info")
        assert name in info and peer[1] in info
        assert tool in run("tools")
        the_rest(run)
