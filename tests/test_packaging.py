"""What users install works outside the checkout: a wheel, a git URL, and the zipapp. Needs a package index."""

import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

import mcpref
from mcpref.mock import MockServer

ROOT = Path(__file__).resolve().parents[1]
PIP = [sys.executable, "-m", "pip", "--disable-pip-version-check"]

pytestmark = [pytest.mark.timeout(600), pytest.mark.long]


def run(*command, cwd, code=0):
    """What the command prints on stdout, then on stderr."""
    env = {name: value for name, value in os.environ.items() if not name.startswith(("PYTHONPATH", "MAKE", "GIT_DIR"))}
    done = subprocess.run(command, cwd=cwd, env=env, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    assert done.returncode == code, done.stdout + done.stderr
    return done.stdout + done.stderr


def needs(program):
    return pytest.mark.skipif(not shutil.which(program), reason=f"{program} is not installed")


@pytest.fixture
def project(tmp_path):
    """A copy of the project, because building leaves files behind."""
    hidden = shutil.ignore_patterns(".*", "__pycache__", "*.egg-info", "build", "dist")
    return Path(shutil.copytree(ROOT, tmp_path / "project", ignore=hidden))


def install(project, *requirement):
    """Install into a new environment, delete the source, and return the environment's bin folder."""
    run(sys.executable, "-m", "venv", "--without-pip", "env", cwd=project.parent)
    folder = project.parent / "env" / "bin"
    run(*PIP, "--python", folder / "python", "install", "--no-compile", *requirement, cwd=project.parent)
    shutil.rmtree(project)
    return folder


def test_a_wheel(project, tmp_path):
    run(*PIP, "wheel", "--no-deps", "--wheel-dir", tmp_path, project, cwd=tmp_path)
    wheel = tmp_path / f"mcpref-{mcpref.__version__}-py3-none-any.whl"
    with zipfile.ZipFile(wheel) as archive:
        packed = {name for name in archive.namelist() if ".dist-info/" not in name}
    modules = {path.relative_to(project).as_posix() for path in (project / "mcpref").rglob("*.py")}
    assert packed == {*modules, "mcpref/py.typed"}

    folder = install(project, wheel)
    with MockServer(transport="streamable_http") as web:  # between them, the calls need all three dependencies
        (tmp_path / "servers.yaml").write_text(f"mcpServers:\n  web:\n    url: {web.target}\n")
        call = [folder / "mcpref", "call", "-c", "servers.yaml", "web", "echo"]
        assert run(*call, "text=hello", cwd=tmp_path) == "hello\n"
        assert "string" in run(*call, "text:=1", cwd=tmp_path, code=2)


@needs("git")
def test_a_git_url(project, tmp_path):
    shutil.copy(ROOT / ".gitignore", project)
    git = ["git", "-c", "user.name=test", "-c", "user.email=test@example.test", "-c", "commit.gpgsign=false"]
    for words in (["init"], ["add", "."], ["commit", "--no-verify", "--message=Copy"]):
        run(*git, *words, cwd=project)
    folder = install(project, "--no-deps", f"git+{project.as_uri()}")
    assert run(folder / "mcpref", "--version", cwd=tmp_path) == f"mcpref {mcpref.__version__}\n"
    assert run(folder / "python", "-m", "mcpref", "call", "demo", "echo", "text=hi", cwd=tmp_path).startswith("hi\n")


@needs("make")
def test_the_zipapp(project, tmp_path):
    run("make", "zipapp", f"PYTHON={sys.executable}", cwd=project)
    app = shutil.move(project / "dist" / "mcpref.pyz", tmp_path / "one file")
    shutil.rmtree(project)
    assert os.access(app, os.X_OK) and app.read_bytes().startswith(b"#!/usr/bin/env python3\n")
    bare = [sys.executable, "-I", "-S", app]
    assert run(*bare, "call", "demo", "echo", "text=hi", cwd=tmp_path).startswith("hi\n")
    assert "failed on purpose" in run(*bare, "call", "demo", "fail", "message=failed on purpose", cwd=tmp_path, code=1)
    with MockServer(transport="streamable_http") as web:
        assert "pip install requests" in run(*bare, "tools", web.target, cwd=tmp_path, code=2)
        assert run(sys.executable, app, "call", web.target, "echo", "text=hi", cwd=tmp_path) == "hi\n"
