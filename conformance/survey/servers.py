"""Ten published servers, each pinned, and how to run one on loopback with a scratch home and no telemetry."""

import contextlib
import os
import socket
import subprocess
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

from conformance.interop import peers, toolchain

THINKING = "@modelcontextprotocol/server-sequential-thinking@2026.8.31"
QUIET = {"FASTMCP_CHECK_FOR_UPDATES": "off", "GRADIO_ANALYTICS_ENABLED": "False", "HF_HUB_OFFLINE": "1"}


class Server(NamedTuple):
    packages: str  # With `==` they are PyPI's, and otherwise npm's. The first is the one that is surveyed.
    command: str  # {port}, {folder}, {here} and {bin} are filled in.
    url: str = ""  # A stdio server has none.


URL = "http://127.0.0.1:{port}/mcp"
SERVERS = {
    "git": Server("mcp-server-git==2026.10.19", "mcp-server-git -r {folder}"),
    "markitdown": Server("markitdown-mcp==0.0.1a8", "markitdown-mcp --http --host 127.0.0.1 --port {port}", URL),
    "excel": Server("excel-mcp-server==2.2.2", "excel-mcp-server streamable-http --host 127.0.0.1 --port {port}", URL),
    "motherduck": Server(
        "mcp-server-motherduck==1.1.0",
        "mcp-server-motherduck --transport http --host 127.0.0.1 --port {port} --db-path :memory: --read-write",
        URL,
    ),
    "gradio": Server(
        "gradio[mcp]==6.34.0", "python {here}/gradio_app.py {port}", "http://127.0.0.1:{port}/gradio_api/mcp/"
    ),
    "kglite": Server("kglite==0.21.2", "kglite-mcp-server --vault {folder} --vault-cache none"),
    "sequential-thinking": Server(THINKING, "mcp-server-sequential-thinking"),
    "supergateway": Server(
        f"supergateway@4.0.0 {THINKING}",
        "supergateway --stdio {bin}/mcp-server-sequential-thinking --port {port}",
        "http://127.0.0.1:{port}/sse",
    ),
    "dbhub": Server("@bytebase/dbhub@2.1.0", "dbhub --transport http --host 127.0.0.1 --port {port} --demo", URL),
    "playwright": Server(
        "@playwright/mcp@0.0.86",
        "playwright-mcp --headless --isolated --host localhost --port {port}",
        "http://localhost:{port}/mcp",
    ),
}


def install(name):
    """The folder with the server's programs, installing it first if need be."""
    packages = SERVERS[name].packages.split()
    if "==" in packages[0]:
        return Path(toolchain.environment(f"survey-{name}", packages)).parent
    return toolchain.node_modules(f"survey-{name}", packages) / ".bin"


class Running(NamedTuple):
    target: object
    options: dict  # What else `mcpref.check.run` needs to reach it.
    home: Path  # A stdio server adds a line to the file `starts` here, each time that it starts.


@contextlib.contextmanager
def start(name):
    server, programs = SERVERS[name], install(name)
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "note.md").write_text("# A note\n")
        toolchain.run("git", "init", folder)
        blanks = {"port": free_port(), "folder": folder, "here": Path(__file__).parent, "bin": programs}
        program, *arguments = (word.format(**blanks) for word in server.command.split())
        is_node = programs.name == ".bin"
        words = [*(toolchain.confined_node(programs / program) if is_node else [str(programs / program)]), *arguments]
        path = os.pathsep.join([str(Path(toolchain.node()).parent), os.environ["PATH"]])
        env = {**QUIET, "PATH": path, "HOME": folder, "EXCEL_FILES_PATH": folder}
        if server.url:
            with listening(words, env, blanks["port"]):
                yield Running(server.url.format(**blanks), {}, Path(folder))
        else:
            counted = ["sh", "-c", 'echo >> starts; exec "$@"', "sh", *words]
            yield Running(counted, {"env": env, "cwd": folder}, Path(folder))


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@contextlib.contextmanager
def listening(words, env, port):
    """These programs have no common way to say that they listen, so the port is tried until it answers."""
    with tempfile.TemporaryFile() as log:
        streams = {"stdin": subprocess.PIPE, "stdout": log, "stderr": log}  # Some exit at the end of their stdin.
        with subprocess.Popen(words, env=env, cwd=env["HOME"], **streams) as process:
            try:
                deadline = time.monotonic() + peers.STARTUP_SECONDS
                while not accepts_connections(port):
                    if process.poll() is not None or time.monotonic() > deadline:
                        log.seek(0)
                        raise toolchain.Unavailable(f"{words} did not listen:\n{log.read().decode(errors='replace')}")
                    time.sleep(0.1)
                yield
            finally:
                process.kill()


def accepts_connections(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0
