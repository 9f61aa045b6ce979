"""Real third-party servers to talk to, each on loopback only.

    with peers.start("everything", "sse") as target:   # a URL, or for stdio a command
        mcpref.connect(target)

`python -m conformance.interop.peers` installs them all ahead of time.
"""

import contextlib
import os
import select
import subprocess
import sys
import tempfile
from pathlib import Path

from conformance.interop import toolchain

ALL_THREE = ("stdio", "streamable_http", "sse")
TRANSPORTS = {
    "everything": ALL_THREE,
    "filesystem": ("stdio",),
    "python-2.4.1": ALL_THREE,
    "python-1.30.0": ALL_THREE,
    "python-1.2.0": ("stdio", "sse"),
}
PEERS = [(server, transport) for server, transports in TRANSPORTS.items() for transport in transports]
# These offer only tools that run as tasks, so the tests that go through PEERS do not suit them.
TASK_TRANSPORTS = {
    "python-tasks": ("stdio", "streamable_http"),  # the tasks of 2025-11-25
    "fastmcp-tasks": ("stdio", "streamable_http"),  # the tasks extension of 2026-07-28
}
TASK_PEERS = [(server, transport) for server, transports in TASK_TRANSPORTS.items() for transport in transports]
SERVERS = {**TRANSPORTS, **TASK_TRANSPORTS}
HERE = Path(__file__).resolve().parent
PATHS = {"streamable_http": "/mcp", "sse": "/sse"}
STARTUP_SECONDS = 90


def command(server, transport="stdio", *arguments):
    """The command that runs a server, installing it first if need be. The filesystem server takes its folders."""
    if transport not in SERVERS[server]:
        raise ValueError(f"{server} has no {transport} transport")
    if server == "everything":
        words = [*toolchain.node_command("server-everything"), transport.replace("_http", "Http")]
    elif server == "filesystem":
        words = toolchain.node_command("server-filesystem")
    elif server == "python-tasks":
        words = [toolchain.sdk_python("1.30.0"), str(HERE / "sdk_task_server.py"), transport]
    elif server == "fastmcp-tasks":
        words = [toolchain.fastmcp_python(), str(HERE / "fastmcp_task_server.py"), transport]
    else:
        words = [toolchain.sdk_python(server.removeprefix("python-")), str(HERE / "sdk_server.py"), transport]
    return [*words, *map(str, arguments)]


@contextlib.contextmanager
def listening(words, port=0):
    """Run a server that takes its port from PORT and, once listening, writes it to the pipe PEER_READY_FD."""
    read_end, write_end = os.pipe()
    env = {"PATH": os.environ["PATH"], "PORT": str(port), "PEER_READY_FD": str(write_end)}  # a tool shows its env
    with open(read_end, "rb") as ready, tempfile.TemporaryFile() as log:
        with open(write_end, "wb"):
            process = subprocess.Popen(
                words, env=env, stdin=subprocess.DEVNULL, stdout=log, stderr=log, pass_fds=[write_end]
            )
        try:
            line = ready.readline() if select.select([ready], [], [], STARTUP_SECONDS)[0] else b""
            if not line:
                log.seek(0)
                raise RuntimeError(f"{words} did not start listening:\n{log.read().decode(errors='replace')}")
            yield int(line)
        finally:
            process.kill()
            process.wait()


@contextlib.contextmanager
def start(server, transport="stdio", *, port=0):
    """Yield what to connect to. The filesystem server gets a temporary folder, its last argument, with hello.txt."""
    if server == "filesystem":
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "hello.txt").write_text("hello")
            yield command(server, transport, Path(folder).resolve())
    elif transport == "stdio":
        yield command(server)
    else:
        with listening(command(server, transport), port) as port:
            yield f"http://127.0.0.1:{port}{PATHS[transport]}"


if __name__ == "__main__":
    try:
        for name in SERVERS:
            command(name)
        toolchain.node_client_2()
        toolchain.oidc_modules()
    except toolchain.Unavailable as error:
        sys.exit(str(error))
