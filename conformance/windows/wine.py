"""A Python for Windows, and a Wine of its own to run it in. Standard library only.

- Python and its packages are installed once, into .interop/, and import this checkout as if it were installed in place.
- Each run gets a new Wine prefix, which is Wine's word for a whole machine: drive C, registry and processes. So runs
  do not disturb each other, and switching that machine off ends whatever a run has left behind, and nothing else.
"""

import contextlib
import glob
import io
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path

from conformance.interop import toolchain
from conformance.interop.toolchain import HOME, Unavailable, install_once, run

ROOT = HOME.parent
LIMIT = 30 * 60  # Seconds for a run.
PYTHON = "3.11.16"
# The list is complete, because pip would choose dependencies for this platform and not for Windows.
PACKAGES = """
    requests==2.34.2 certifi==2026.10.19.post1 charset-normalizer==3.5.3 idna==3.22 urllib3==2.8.1 pyyaml==6.0.5
    pytest==9.2.0 colorama==0.4.6 iniconfig==2.3.1 packaging==26.4 pluggy==1.7.0 pygments==2.21.1
    pytest-timeout==2.4.0 pytest-xdist==3.9.0 execnet==2.1.2 responses==0.26.3
    opentelemetry-sdk==1.41.1 opentelemetry-api==1.41.1 opentelemetry-semantic-conventions==0.62b1
    importlib-metadata==8.7.1 typing-extensions==4.16.0 zipp==4.1.2
""".split()
# The Rust code that comes with recent versions of jsonschema and cryptography does not load under Wine 8.
PACKAGES += ["jsonschema==4.17.3", "attrs==26.1.0", "pyrsistent==0.20.0"]
PACKAGES += ["trustme==1.2.1", "cryptography==42.0.5", "cffi==2.1.1", "pycparser==3.12"]


def run_python(arguments):
    """Run python.exe in this checkout. Returns what `sys.exit` takes: its exit code, or why there is none."""
    if not (shutil.which("wine") and shutil.which("wineserver")):
        return "Wine is needed. On Debian: apt-get install --no-install-recommends wine wine64"
    for number in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda number, frame: sys.exit(128 + number))  # Leaving this way switches Wine off.
    try:
        python = windows_python()
        with machine(python) as env:
            return run_program([python / "python.exe", *arguments], env, LIMIT, sys.stdout.buffer)
    except Unavailable as error:
        return str(error)


def windows_path(path):
    """Wine shows the whole file system as drive Z."""
    return "Z:" + str(Path(path).resolve()).replace("/", "\\")


def windows_python():
    """The folder of python.exe."""

    def install(folder):
        if not shutil.which("micromamba"):
            raise Unavailable("micromamba is needed, to fetch a Python for Windows from conda-forge: put it on PATH")
        source = ["--override-channels", "-c", "conda-forge", "--platform", "win-64"]
        run("micromamba", "create", "--yes", "--prefix", folder, *source, f"python={PYTHON}")
        # micromamba puts pip where Linux would have it. To Windows, `lib` and `Lib` are one name.
        site = folder / "Lib" / "site-packages"
        for package in folder.glob("lib/python*/site-packages/pip*"):
            shutil.move(package, site)
        shutil.rmtree(folder / "lib", ignore_errors=True)
        wheels = ["--platform", "win_amd64", "--python-version", PYTHON, "--only-binary", ":all:"]
        run(sys.executable, "-m", "pip", "install", "--target", site, "--no-deps", "--no-compile", *wheels, *PACKAGES)
        (site / "mcpref.pth").write_text(windows_path(ROOT) + "\n", encoding="utf-8")

    return install_once("windows-python", [f"python={PYTHON}", *PACKAGES], install)


@contextlib.contextmanager
def machine(python):
    """The environment of a new Wine prefix, which is switched off and deleted at the end of the block."""
    with tempfile.TemporaryDirectory(prefix="mcpref-wine-") as scratch:
        env = {name: value for name, value in os.environ.items() if not name.startswith(("PYTHON", "WINE", "XDG_"))}
        env.pop("DISPLAY", None)
        env.update(
            HOME=scratch,
            TMPDIR=scratch,
            LC_ALL="C.UTF-8",  # This is for the names of files. Windows' own code page is 1252.
            WINEPREFIX=os.path.join(scratch, "prefix"),
            WINEDEBUG="-all",
            # Without the first two, Wine would download .NET and a browser. The mount manager only supplies the serial
            # numbers of drives, and asking it at every `stat` nearly doubles the time that Python takes to start.
            WINEDLLOVERRIDES="mscoree,mshtml,winemenubuilder.exe,mountmgr.sys=",
            WINEPATH=";".join(map(windows_path, [python, python / "Library" / "bin"])),
            PYTHONPYCACHEPREFIX=windows_path(python / "cache"),  # pytest's compiled files hold paths.
        )
        if env.get("MCP_SPEC_DIR"):
            env["MCP_SPEC_DIR"] = windows_path(env["MCP_SPEC_DIR"])
        os.mkdir(env["WINEPREFIX"])
        try:
            wineserver("--persistent=30", env).wait(60)
            if run_program(["winecfg", "-v", "win10"], env, 300, output := io.BytesIO()):
                raise Unavailable(f"Wine could not set up a prefix:\n{output.getvalue().decode(errors='replace')}")
            yield env
        finally:
            switch_off(env)


def launcher():
    """The command that starts a Windows program.

    Linux puts each heap at a random address. Once in some thousand starts, that is one which Debian's Wine needs, and
    the start fails. `setarch` fixes the address for the program and its children, where the system allows that.
    """
    return ["setarch", "-R", "wine"] if toolchain.output("setarch", "-R", "echo", "allowed") else ["wine"]


def wineserver(option, env):
    """Start, await or end the server of this prefix, which stands in for Windows' kernel."""
    return subprocess.Popen(["wineserver", option], env=env, stdin=subprocess.DEVNULL, start_new_session=True)


def switch_off(env):
    wineserver("--kill", env).wait(60)
    wineserver("--wait", env).wait(60)
    # If the server has crashed, its processes wait for it for ever. Each names our prefix in its environment.
    mark = os.fsencode(f"WINEPREFIX={env['WINEPREFIX']}")
    for thread in glob.glob("/proc/[0-9]*/task/[0-9]*/environ"):
        with contextlib.suppress(OSError):
            if mark in Path(thread).read_bytes().split(b"\0"):
                os.kill(int(Path(thread).parts[2]), signal.SIGKILL)


def run_program(command, env, seconds, output):
    """Run a Windows program in this checkout, and return its exit code."""
    # Wine would take over a terminal, so the output goes through a pipe. That may stay open until the machine is off.
    streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    process = subprocess.Popen([*launcher(), *command], env=env, cwd=ROOT, start_new_session=True, **streams)
    server_end = wineserver("--wait", env)

    def relay():
        with process.stdout, contextlib.suppress(BrokenPipeError):
            while chunk := process.stdout.read1():
                output.write(chunk)
                output.flush()

    thread = threading.Thread(target=relay, daemon=True)
    thread.start()
    end = time.monotonic() + seconds
    try:
        while process.poll() is None:
            if server_end.poll() is not None:
                raise Unavailable("Wine's server has crashed")
            if time.monotonic() > end:
                raise Unavailable(f"{Path(command[0]).name} was stopped after {seconds} s")
            time.sleep(0.1)
        return process.returncode
    finally:
        for each in (process, server_end):
            each.kill()
            each.wait()
        thread.join(1)
