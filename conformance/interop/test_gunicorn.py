"""The recipe in examples/gunicorn_app.py, under the real gunicorn."""

import json
import os
import socket
import subprocess
from contextlib import contextmanager
from http.client import HTTPResponse
from pathlib import Path

import pytest

from conformance.interop import toolchain

PACKAGES = ["gunicorn==27.0.1", "jsonschema==4.25.1"]
ROOT = Path(__file__).resolve().parents[2]

pytestmark = [pytest.mark.timeout(300), pytest.mark.skipif(not Path("/proc/self/stat").exists(), reason="needs /proc")]


@contextmanager
def gunicorn(*options):
    """Yields the master and its address. The socket is made here, so connections wait until a worker is ready."""
    python = toolchain.environment("gunicorn", PACKAGES)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        words = ["--config", "gunicorn_config.py", "--bind", f"fd://{listener.fileno()}", "--no-control-socket"]
        master = subprocess.Popen(
            [python, "-m", "gunicorn", *words, *options, "gunicorn_app:app"],
            cwd=ROOT / "examples",
            env={"PATH": os.environ["PATH"], "PYTHONPATH": str(ROOT)},
            pass_fds=[listener.fileno()],
        )
        address = listener.getsockname()
    try:
        yield master, address
    finally:
        master.terminate()
        master.wait(60)


def get(connection):
    connection.sendall(b"GET / HTTP/1.0\r\n\r\n")
    with HTTPResponse(connection) as response:
        response.begin()
        assert response.status == 200
        return json.load(response)


def children(pid):
    return [int(child) for path in Path(f"/proc/{pid}/task").glob("*/children") for child in path.read_text().split()]


@pytest.mark.parametrize("options", [[], ["--preload"]], ids=["plain", "preload"])
def test_each_worker_has_a_server_of_its_own_and_stops_it(options, capfd):
    with gunicorn(*options) as (master, address):
        # One worker accepts the first connection and waits for its request, so the second must go to the other.
        with socket.create_connection(address, 60) as first, socket.create_connection(address, 60) as second:
            answers = [get(second), get(first)]
        workers = children(master.pid)
        assert sorted(answer["worker"] for answer in answers) == sorted(workers)
        assert [answer["count"] for answer in answers] == ["1", "1"]
        [one], [other] = map(children, workers)

    assert master.returncode == 0 and "Traceback" not in capfd.readouterr().err
    assert not [pid for pid in (*workers, one, other) if Path(f"/proc/{pid}").exists()]
