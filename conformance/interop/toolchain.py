"""Finds or installs what the tests against real servers need. Standard library only.

- Everything installed lives in the ignored folder .interop/, and is installed once.
- Two runs may start together: a lock lets one install, and a stamp, written last, says that it finished.
- Packages come from whatever registries pip, npm and micromamba are set up to use.

`python -m conformance.interop.toolchain 3.9` prints the path of that Python.
"""

import fcntl
import functools
import os
import shutil
import subprocess
import sys
from pathlib import Path

HOME = Path(__file__).resolve().parents[2] / ".interop"
OLDEST_NODE = 22  # the official suite needs it
NODE_PACKAGES = [
    "@modelcontextprotocol/conformance@0.2.0-alpha.12",
    "@modelcontextprotocol/sdk@1.32.3",  # what the other three are built on
    "@modelcontextprotocol/server-everything@2026.8.31",
    "@modelcontextprotocol/server-filesystem@2026.8.31",
]
NODE_CLIENT_2 = "@modelcontextprotocol/client@2.6.0"  # the first major version to have 2026-07-28
OIDC_PACKAGES = ["oidc-provider@9.16.1", "jose@6.3.1"]
SDK_PACKAGES = {
    "2.4.1": ["mcp==2.4.1"],
    "1.30.0": ["mcp==1.30.0"],
    "1.2.0": ["mcp==1.2.0", "pydantic<2.12"],
}
FASTMCP_PACKAGES = ["fastmcp-tasks==4.2.8", "fastmcp-slim[server,client]==4.2.8"]
SDK_PYTHONS = ["3.13", "3.12", "3.11"]  # those that all three SDKs and FastMCP install on


class Unavailable(Exception):
    """Something that the tests need is missing and could not be installed."""


def run(*command, env=None):
    """Run a step of an installation, quietly unless it fails."""
    command = [str(word) for word in command]
    done = subprocess.run(command, env=env, stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=1200)
    if done.returncode:
        raise Unavailable(f"{' '.join(command)} failed:\n{(done.stdout + done.stderr)[-3000:]}")


def output(*command):
    """What a command prints; nothing if it is missing or fails, as a pyenv shim does for a version not selected."""
    try:
        done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=60)
    except OSError:
        return ""
    return done.stdout.strip() if done.returncode == 0 else ""


def install_once(name, packages, install):
    """The folder .interop/<name>, which `install(folder)` fills unless it already holds these packages."""
    folder = HOME / name
    stamp = folder / "installed.txt"
    wanted = "\n".join([str(folder), *packages])  # an environment does not survive being moved
    HOME.mkdir(exist_ok=True)
    with open(HOME / f"{name}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not stamp.exists() or stamp.read_text() != wanted:
            print(f"installing {' '.join(packages)} into {folder}", file=sys.stderr, flush=True)
            shutil.rmtree(folder, ignore_errors=True)
            install(folder)
            stamp.write_text(wanted)
    return folder


def from_conda_forge(name, package, needed):
    """The bin folder of a conda-forge package."""

    def install(folder):
        if not shutil.which("micromamba"):
            raise Unavailable(f"{needed} is needed: put it on PATH, or install micromamba to have it fetched")
        run("micromamba", "create", "--yes", "--prefix", folder, "--override-channels", "-c", "conda-forge", package)

    return install_once(name, [package], install) / "bin"


@functools.cache
def python(*versions):
    """A Python of one of these versions: this one, one on PATH, one of pyenv's, or else the first from conda-forge."""
    pyenv = output("pyenv", "root")
    candidates = [sys.executable]
    for version in versions:
        candidates.append(f"python{version}")
        candidates += sorted(Path(pyenv).glob(f"versions/{version}.*/bin/python"), reverse=True) if pyenv else []
    ask = "import ensurepip, sys; print('%d.%d' % sys.version_info[:2], sys.executable)"  # venv needs ensurepip
    for candidate in candidates:
        version, _, path = output(candidate, "-c", ask).partition(" ")
        if version in versions:
            return path
    first = versions[0]
    return str(from_conda_forge(f"python-{first}", f"python={first}", f"Python {' or '.join(versions)}") / "python")


@functools.cache
def node():
    """A recent enough Node: the one on PATH, or else conda-forge's."""
    major = output("node", "--version").lstrip("v").partition(".")[0]
    if major.isdigit() and int(major) >= OLDEST_NODE and shutil.which("npm"):
        return shutil.which("node")
    return str(from_conda_forge("node", f"nodejs>={OLDEST_NODE}", f"Node {OLDEST_NODE} or later, with npm,") / "node")


def node_modules(name, packages):
    """The node_modules of a folder that has these packages."""

    def install(folder):
        folder.mkdir()
        path = os.pathsep.join([str(Path(node()).parent), os.environ["PATH"]])
        options = ["--prefix", folder, "--ignore-scripts", "--no-audit", "--no-fund"]
        run("npm", "install", *options, *packages, env={**os.environ, "PATH": path})

    return install_once(name, packages, install) / "node_modules"


def node_package(name):
    """The folder of one of NODE_PACKAGES, named without its scope."""
    return node_modules("npm", NODE_PACKAGES) / "@modelcontextprotocol" / name


def node_client_2():
    """The folder of the TypeScript SDK's client in version 2, which is a package of its own."""
    return node_modules("npm-client-2", [NODE_CLIENT_2]) / "@modelcontextprotocol" / "client"


def oidc_modules():
    """The node_modules that has the OAuth provider."""
    return node_modules("npm-oidc-provider", OIDC_PACKAGES)


def confined_node(script):
    """The command that runs a Node program, confined to loopback."""
    return [node(), "--require", str(Path(__file__).resolve().with_name("loopback.cjs")), str(script)]


def node_command(name):
    """The command that runs one of NODE_PACKAGES."""
    return confined_node(node_package(name) / "dist" / "index.js")


def environment(name, packages):
    """The interpreter of a virtual environment that has these packages."""

    def install(folder):
        run(python(*SDK_PYTHONS), "-m", "venv", folder)
        run(folder / "bin" / "python", "-m", "pip", "install", *packages)

    return str(install_once(name, packages, install) / "bin" / "python")


def sdk_python(version):
    """A Python that has this version of the official SDK."""
    return environment(f"mcp-{version}", SDK_PACKAGES[version])


def fastmcp_python():
    """A Python that has FastMCP and its tasks extension."""
    return environment("fastmcp-tasks-4.2.8", FASTMCP_PACKAGES)


if __name__ == "__main__":
    try:
        print(python(*sys.argv[1:]))
    except Unavailable as error:
        sys.exit(str(error))
