"""Runs every example in the README and in docs/.

A page runs from top to bottom in a folder of its own, which holds a copy of examples/:

- a `python` block runs in the page's one namespace; a comment after `print(...)` is a line that it must print;
- in a `console` block, each `$ ` line runs in a shell and must print the lines below it, where `...` is a wildcard;
- a block whose fence has `title=NAME` is saved as that file.
"""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]
FENCE = re.compile(r"^```(\w*)(?: title=(\S+))?\n(.*?)^```$", re.MULTILINE | re.DOTALL)


def examples(page):
    return [
        block
        for block in FENCE.findall(page.read_text(encoding="utf-8"))
        if block[0] in ("python", "console") or block[1]
    ]


def matches(expected, actual):
    def tidy(text):
        return "\n".join(line.rstrip() for line in text.strip().splitlines())

    pieces = re.split(r"(?m)^ *\.\.\.$\n?|\.\.\.", tidy(expected))
    # Each inner piece takes its first occurrence and keeps it. With plain `.*`, a mismatch in a transcript that has
    # many wildcards would take exponential time.
    first, *rest = map(re.escape, pieces)
    inner = "".join(f"(?=(?P<p{n}>.*?{piece}))(?P=p{n})" for n, piece in enumerate(rest[:-1]))
    last = "".join(f".*{piece}" for piece in rest[-1:])
    return re.fullmatch(first + inner + last, tidy(actual), re.DOTALL) is not None


def run_console(block):
    for command, expected in re.findall(r"(?m)^\$ ((?:.*\\\n)*.*)\n((?:(?!\$ ).*\n)*)", block):
        options = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        actual = subprocess.run(command, shell=True, encoding="utf-8", timeout=100, **options).stdout
        assert matches(expected, actual), f"$ {command}\n{actual}"


@pytest.fixture
def readers_folder(tmp_path, monkeypatch):
    """An empty folder but for examples/, where `mcpref` and `python` are the ones under test."""
    folder, programs = tmp_path / "work", tmp_path / "bin"
    shutil.copytree(ROOT / "examples", folder / "examples")
    programs.mkdir()
    for name, arguments in [("python", ""), ("mcpref", "-m mcpref")]:
        (programs / name).write_text(f'#!/bin/sh\nPYTHONPATH="{ROOT}" exec "{sys.executable}" {arguments} "$@"\n')
        (programs / name).chmod(0o755)
    monkeypatch.setenv("PATH", f"{programs}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setenv("PYTHONUNBUFFERED", "1")
    for name in ("MCP_CONFIG_PATH", "COLUMNS"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.chdir(folder)
    return folder


@pytest.mark.long
@pytest.mark.parametrize("page", list(filter(examples, PAGES)), ids=lambda page: page.name)
def test_examples(page, readers_folder, capsys):
    namespace = {"__name__": "__main__"}
    for language, title, block in examples(page):
        if title:
            (readers_folder / title).write_text(block, encoding="utf-8")
        elif language == "console":
            run_console(block)
        else:
            exec(compile(block, page.name, "exec"), namespace)
            printed = capsys.readouterr().out.splitlines()
            for expected in re.findall(r"(?m)^ *print\(.*\)  +# (.*)$", block):
                assert any(matches(expected, line) for line in printed), f"{expected!r} is not in {printed}"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    prose = FENCE.sub("", page.read_text(encoding="utf-8"))
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", target.read_text(encoding="utf-8"))
            assert anchor in [re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-") for text in headings], anchor
    assert page.name == "README.md" or f"({page.relative_to(ROOT).as_posix()})" in PAGES[0].read_text(encoding="utf-8")
