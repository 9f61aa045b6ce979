"""Runs the pinned official conformance suite, with its listeners confined to loopback.

The suite's own exit code says too little: it passes a scenario in which nothing was checked, and adds a check of the
schema even to one that it skips. So the verdicts here are read from the checks that it saves. A scenario passes only if
one of its own checks succeeded, and none failed or warned.
"""

import contextlib
import functools
import json
import os
import re
import shlex
import signal
import subprocess
import sys
import tempfile
from dataclasses import dataclass, field
from pathlib import Path

from conformance.interop import toolchain

REVISIONS = ("2025-11-25", "2026-07-28")  # those that the suite has requirements for
RUN_SECONDS = 600
SIDES = {"client": "Client", "server": "Mock"}
GENERIC_CHECK = "wire-schema-valid"


@dataclass(frozen=True)
class Scenario:
    name: str
    required: bool
    checks: list = field(repr=False)  # the suite's: id, status (SUCCESS, FAILURE, WARNING, INFO, ...), errorMessage
    output: str = field(repr=False)  # what the client under test printed

    def having(self, status):
        return [check for check in self.checks if check["status"] == status]

    @property
    def verdict(self):
        if self.having("FAILURE") or self.having("WARNING"):
            return "failed"
        if any(check["id"] != GENERIC_CHECK for check in self.having("SUCCESS")):
            return "passed"
        return "skipped" if self.having("SKIPPED") else "failed"

    def explain(self):
        """The failures and warnings, for an assertion's message."""
        lines = [f"{self.name}: {len(self.having('SUCCESS'))} checks succeeded"]
        for check in self.having("FAILURE") + self.having("WARNING"):
            lines.append(f"{check['status']} {check['id']}: {check.get('errorMessage') or check.get('description')}")
        return "\n".join([*lines, self.output[-3000:]])


@functools.cache
def names(role):
    """Every scenario that the suite has for a "client" or a "server"."""
    listing = _output([*toolchain.node_command("conformance"), "list", f"--{role}"])
    return re.findall(r"(?m)^  - (\S+) \[", listing)


def every_scenario(role, run):
    """{(name, revision): Scenario}. `run(revision, scenario=None)` is `client` or `server` with its target.

    The requirements of the two revisions name most scenarios. Each of the others runs alone.
    """
    results = {(name, revision): each for revision in REVISIONS for name, each in run(revision).items()}
    for name in names(role):
        if not any((name, revision) in results for revision in REVISIONS):
            # The scenarios for 2025-03-26 are about OAuth, and their MCP server can have any legacy revision.
            revision = REVISIONS[0] if "2025-03-26" in name else REVISIONS[1]
            results[name, revision] = run(revision, scenario=name)[name]
    return results


def expect_as_documented(role, results):
    """Fail unless the table in docs/conformance.md has exactly these results."""

    def cell(scenario):
        if scenario is None:
            return ""
        return f"**{scenario.verdict}**" if scenario.required else scenario.verdict

    rows = [
        f"| {SIDES[role]} | `{name}` | {' | '.join(cell(results.get((name, each))) for each in REVISIONS)} |"
        for name in sorted(names(role))
    ]
    page = Path(__file__).resolve().parents[2] / "docs" / "conformance.md"
    documented = re.findall(rf"(?m)^\| {SIDES[role]} \| `.*", page.read_text(encoding="utf-8"))
    assert documented == rows, "\n".join([f"the rows in {page.name} should be:", *rows])


def client(command, revision, *, scenario=None, timeout=RUN_SECONDS - 60):
    """Test a client: a command, to which the suite adds a URL. Its `timeout` includes the wait for its turn."""
    with tempfile.NamedTemporaryFile() as lock:
        in_turn = [sys.executable, "-I", "-S", Path(__file__).with_name("in_turn.py"), lock.name, *command]
        return _run("client", ["--command", shlex.join(map(str, in_turn))], revision, scenario, timeout)


def server(url, revision, *, scenario=None, timeout=30):
    """Test the server at a loopback URL."""
    return _run("server", ["--url", url], revision, scenario, timeout)


def _run(role, target, revision, scenario, timeout):
    """{name: Scenario} for one scenario, or for all that the revision's requirements list, scored or not."""
    import yaml

    listed = yaml.safe_load((toolchain.node_package("conformance") / "requirements" / f"{revision}.yaml").read_text())
    extra = [entry["scenario"] for entry in listed.get("not_scored", []) if entry["leg"] == role]
    choice = (
        ["--scenario", scenario, "--spec-version", revision, "--force"] if scenario else ["--requirements", revision]
    )
    with tempfile.TemporaryDirectory() as folder:
        options = [*target, *choice, "--timeout", str(int(timeout * 1000)), "--output-dir", folder]
        log = _output([*toolchain.node_command("conformance"), role, *options])
        saved = {}
        for path in Path(folder).rglob("checks.json"):
            name = re.sub(r"-\d{4}-\d\d-\d\dT[\d-]+Z$", "", path.parent.relative_to(folder).as_posix())
            printed = "".join(text.read_text(errors="replace") for text in sorted(path.parent.glob("std*.txt")))
            saved[name.removeprefix("server-") if role == "server" else name] = json.loads(path.read_text()), printed
    if not saved:
        raise RuntimeError(f"the official suite saved no results:\n{log[-3000:]}")
    # A scenario that crashed saves nothing, and must still count as failed.
    ran = [scenario] if scenario else listed[role] + extra
    return {name: Scenario(name, name in listed[role], *saved.get(name, ([], log))) for name in ran}


def _output(command):
    """Run the suite, then end its process group: it leaves behind a client that timed out."""
    with tempfile.TemporaryFile() as log:
        process = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=log, stderr=log, start_new_session=True)
        try:
            process.wait(RUN_SECONDS)
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()
        log.seek(0)
        return log.read().decode(errors="replace")
