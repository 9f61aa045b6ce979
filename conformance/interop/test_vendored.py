"""Each part alone, and all of them, vendored from an installed mcpref into a user's package: it runs and type-checks.

Every copy has the same files, so the checkers go through those once, in the copy that has them all. The other copies
are in an installed package, where a checker reads only what their programs use.
"""

import subprocess
from pathlib import Path

import pytest

from conformance.interop import toolchain
from conformance.interop.test_typing import mypy, pyright, python  # noqa: F401 (the last is a fixture)
from mcpref.cli.vendor import PARTS
from mcpref.mock import MockServer

pytestmark = pytest.mark.timeout(600)

# An expression that uses the part, and its value. Each is a string, which a checker knows only if the part is typed.
USES = {
    "core": ("client.transport", "streamable_http"),
    "auth": ("connect(url, auth=copy.auth.OAuth(url, store=copy.auth.MemoryStore())).transport", "streamable_http"),
    "skills": ("copy.skills.list_skills(client)[0].name", "brew-tea"),
    "config": ("ServerConfig('web', url=url).name", "web"),
    "snapshots": ("copy.snapshots.Snapshot.take(client).to_json()[0]", "{"),
    "hub": ("Hub([ServerConfig('web', url=url)]).start().call('web_echo', {'text': 'hub'}).text", "hub"),
    "recording": ("connect(url, trace=Recorder('trace.jsonl')).transport", "streamable_http"),
    "check": ("copy.check.run(url, revision='2026-07-28', only=['tools.*']).render('json')[0]", "{"),
    "mock": ("connect(copy.mock.MockServer().target).transport", "stdio"),
    "teach": ("lessons.LESSONS['tasks'].name", "tasks"),
    "cli": ("[str(cli.main(['call', url, 'echo', 'text=cli']))][0]", "cli\n0"),
}
MORE_IMPORTS = {"teach": "from {}.teach import lessons", "cli": "from {} import cli"}
PROGRAM = """\
import sys
from {package} import with_{part} as copy
from {package}.with_{part} import *
{more}
url = sys.argv[1]
with connect(url) as client:
    assert copy.__version__ and client.call_tool("echo", {{"text": "hi"}}).text == "hi"
    value = {expression}
print(value)
def mistake() -> int:
    return value
"""
IMPORT_EVERY_MODULE = """
import importlib, pkgutil, runpy, sys
sys.path.append(".")
copy = runpy.run_path(sys.argv[2])["copy"]
for module in pkgutil.walk_packages(copy.__path__, copy.__name__ + "."):
    if not module.name.endswith(("__main__", "_windows")):
        importlib.import_module(module.name)
assert "mcpref" not in sys.modules
"""


@pytest.fixture(scope="module")
def project(python, tmp_path_factory):  # noqa: F811
    folder = tmp_path_factory.mktemp("project")
    installed = Path(toolchain.output(python, "-c", "import sysconfig; print(sysconfig.get_path('purelib'))"))
    for part in ("core", *PARTS):
        top = folder / "app" if part == "cli" else installed / "library"  # The command line needs every other part.
        toolchain.run(python, "-I", "-m", "mcpref", "vendor", top / "_vendor" / f"with_{part}", "--with", part)
        for name in ("__init__.py", "_vendor/__init__.py", "py.typed"):
            (top / name).touch()
        package = f"{top.name}._vendor"
        more = MORE_IMPORTS.get(part, "").format(f"{package}.with_{part}")
        program = PROGRAM.format(package=package, part=part, more=more, expression=USES[part][0])
        (folder / f"use_{part}.py").write_text(program)
    return folder


@pytest.mark.parametrize("part", USES)
def test_a_copy_works_and_every_module_of_it_imports(python, project, part):  # noqa: F811
    with MockServer(transport="streamable_http", fixtures=part == "skills") as web:
        command = [python, "-I", "-c", IMPORT_EVERY_MODULE, web.target, f"use_{part}.py"]
        done = subprocess.run(command, cwd=project, env={"HOME": str(project)}, capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (0, USES[part][1] + "\n"), done.stderr


@pytest.mark.parametrize("checker", [mypy, pyright])
def test_a_checker_reports_each_programs_mistake_and_nothing_else(python, project, checker):  # noqa: F811
    found = checker(project, python)
    for part in USES:
        assert '"str"' in found.pop((f"use_{part}.py", PROGRAM.count("\n")))
    assert found == {}
