"""Times `mcpref explain` on a long recording: `python -m tests.benchmarks.explain [RECORDS]`."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import mcpref
from mcpref.mock import MockServer

FORMS = ["", "--no-findings", "--oneline", "--format json", "--format mermaid", "--format html"]


def record(path, count):
    """A loop of calls, with half of the records from each transport and era."""
    written = 0
    with mcpref.Recorder(path) as recorder:

        def trace(record):
            nonlocal written
            written += 1
            recorder(record)

        for transport, revision, until in [
            ("stdio", "2026-07-28", count / 2),
            ("streamable_http", "2025-11-25", count),
        ]:
            mock = MockServer(transport=transport, revision=revision, record=False)
            with mock, mcpref.connect(mock.target, name=transport, trace=trace) as client:
                while written < until:
                    client.call_tool("echo", {"text": f"hello {written}"})


def main(count=160_000):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "long.jsonl")
        record(path, int(count))
        print(f"{count} records, {path.stat().st_size >> 20} MB")
        for form in FORMS:
            with open(Path(folder, "output"), "w") as output:
                process = subprocess.Popen(
                    [sys.executable, "-m", "mcpref", "explain", path, *form.split()], stdout=output
                )
                _, status, usage = os.wait4(process.pid, 0)
            process.returncode = os.waitstatus_to_exitcode(status)
            assert process.returncode == 0
            print(f"{form or 'text':18} {usage.ru_utime + usage.ru_stime:5.1f} s of CPU  {usage.ru_maxrss >> 10} MB")


if __name__ == "__main__":
    main(*sys.argv[1:])
