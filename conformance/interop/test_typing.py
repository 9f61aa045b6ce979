"""mypy and pyright, run as a user would: on the programs in typed_programs/, and on a vendored copy.

The package is installed into an environment that has only requests besides, and so no typing_extensions.
"""

import json
import os
import shutil
import subprocess
import venv
from pathlib import Path

import pytest

from conformance.interop import toolchain

pytestmark = pytest.mark.timeout(600)

ROOT = Path(__file__).resolve().parents[2]
PROGRAMS = Path(__file__).with_name("typed_programs")
MYPY, PYRIGHT = "mypy==2.5.0", "pyright@1.1.414"
REQUESTS = "requests==2.34.2"  # It has type hints of its own.


def run(folder, *command):
    # With PYTHONPATH, a checker would read the checkout in place of what is installed.
    env = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    done = subprocess.run(command, cwd=folder, env=env, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    assert done.returncode in (0, 1) and not done.stderr, done.stdout + done.stderr
    return done.stdout


def mypy(folder, python):
    """What it reports, as {(file name, line): message}."""
    command = [toolchain.environment("mypy", [MYPY]), "-m", "mypy", "--strict", "--output=json"]
    found = map(json.loads, filter(None, run(folder, *command, "--python-executable", python, ".").splitlines()))
    return {(Path(each["file"]).name, each["line"]): each["message"] for each in found}


def pyright(folder, python):
    # Its strict mode has the first rule, which corresponds to one of mypy's. The second objects to every `import *`.
    rules = {"reportUnnecessaryComparison": True, "reportWildcardImportFromLibrary": False}
    (folder / "pyrightconfig.json").write_text(json.dumps({**rules, "pythonVersion": "3.9"}))
    program = toolchain.node_modules("npm-pyright", [PYRIGHT]) / "pyright" / "index.js"
    report = run(folder, *toolchain.confined_node(program), "--outputjson", "--pythonpath", python)
    found = json.loads(report)["generalDiagnostics"]
    return {(Path(each["file"]).name, each["range"]["start"]["line"] + 1): each["message"] for each in found}


@pytest.fixture(scope="module")
def python(tmp_path_factory):
    """An interpreter for which mcpref is installed. The build is given a copy, because it writes into its source."""
    source, environment = tmp_path_factory.mktemp("source"), tmp_path_factory.mktemp("environment")
    shutil.copytree(ROOT / "mcpref", source / "mcpref")
    for name in ("setup.cfg", "pyproject.toml", "README.md"):
        shutil.copy(ROOT / name, source)
    venv.create(environment, with_pip=True)
    python = environment / "bin" / "python"
    toolchain.run(python, "-I", "-m", "pip", "install", "--no-deps", "--no-compile", source)
    toolchain.run(python, "-I", "-m", "pip", "install", "--no-compile", REQUESTS)
    return python


@pytest.mark.parametrize("checker", [mypy, pyright])
def test_each_mistake_is_reported_and_nothing_else(checker, python, tmp_path):
    shutil.copytree(PROGRAMS, tmp_path, dirs_exist_ok=True)
    lines = (PROGRAMS / "mistakes.py").read_text().splitlines()
    wrong = {("mistakes.py", number): line for number, line in enumerate(lines, 1) if line.endswith("# wrong")}
    found = checker(tmp_path, python)
    assert wrong and [line for place, line in wrong.items() if place not in found] == []
    assert {place: message for place, message in found.items() if place not in wrong} == {}


@pytest.mark.parametrize("checker", [mypy, pyright])
@pytest.mark.parametrize("parts", [[], ["--with", "hub,auth,recording,mock"]], ids=["core", "library"])
def test_a_vendored_copy_has_no_errors_of_its_own_and_catches_its_users(checker, parts, python, tmp_path):
    toolchain.run(python, "-I", "-m", "mcpref", "vendor", tmp_path / "vendored", *parts)
    (tmp_path / "program.py").write_text('from vendored import *\nconnect("url").ping()\nconnect("url", timout=1)\n')
    found = checker(tmp_path, python)
    assert found.pop(("program.py", 3)) and found == {}
