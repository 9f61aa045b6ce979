"""A real tap in front of any server, for a client to connect to."""

import contextlib
import sys
import threading
from pathlib import Path

import mcpref
from mcpref.recording.http_tap import HttpTap
from mcpref.transports.target import ServerTarget


@contextlib.contextmanager
def tapped(target, path, *, has_a_stream=False):
    """Yield a command or a URL that leads to `target` and records to `path`."""
    if not isinstance(target, str):
        here = ["env", f"PYTHONPATH={Path(mcpref.__file__).parents[1]}", sys.executable, "-m", "mcpref"]
        yield [*here, "tap", "--record", str(path), "--", *target]
        return
    ended = threading.Event()

    def record(each):
        recorder(each)
        if each["kind"] == "end":
            ended.set()

    with mcpref.Recorder(path) as recorder, HttpTap(ServerTarget(target), record) as tap:
        thread = threading.Thread(target=tap.serve_forever, args=[0.01])
        thread.start()
        try:
            yield tap.url
            assert not has_a_stream or ended.wait(30)  # The tap notices a hang-up a moment after it.
        finally:
            tap.shutdown()
            thread.join()


def problems(report, side=None):
    """The ids of what failed, warned or could not be judged, with what was seen."""
    found = (each for each in report.findings if each.status not in ("pass", "skip") and side in (None, each.side))
    return {each.id: each.message for each in found}
