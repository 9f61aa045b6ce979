"""`make survey`: check ten published servers, and print the table that docs/checking.md shows.

Each gets two runs. One with the default options gives the time and the starts. One with
`--call-read-only --closed-world` gives the findings, whose reports go to .interop/survey.html and survey.json.
"""

import argparse
import sys

from conformance.interop import toolchain
from conformance.survey import servers
from mcpref.check import Report, run
from mcpref.check.findings import BREAKS, MINOR, PROBLEMS, SECURITY

COLUMNS = ["Server", "Transport", "2026-07-28", "Tools called", "Security", "Breaks", "Minor", "Default run"]


def survey(name):
    """The server's report, and its row of the table."""
    with servers.start(name) as running:
        seconds = run(running.target, **running.options).servers[0].seconds
        if (running.home / "tool-ran").exists():
            sys.exit(f"a default run made {name} run a tool")
        starts = running.home / "starts"
        cost = f"{seconds:.0f} s" + (f", {len(starts.read_text())} starts" if starts.exists() else "")
        report = run(running.target, name=name, call_read_only=True, closed_world=True, **running.options)

    def found(impact):
        return sorted({f"`{each.id}`" for each in report.findings if each.status in PROBLEMS and each.impact == impact})

    (server,) = report.servers
    package = servers.SERVERS[name].packages.split()[0]
    called = f"{server.tools_called} of {server.tools_listed}"
    problems = [", ".join(found(SECURITY)), ", ".join(found(BREAKS)), str(len(found(MINOR)))]
    return report, [f"`{package}`", server.transport, server.modern, called, *problems, cost]


def main():
    parser = argparse.ArgumentParser(prog="make survey ARGS=", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="SERVER", help=f"any of {', '.join(servers.SERVERS)}")
    names = parser.parse_args().names or list(servers.SERVERS)
    if unknown := set(names) - set(servers.SERVERS):
        parser.error(f"there is no server {unknown.pop()!r}")
    for name in names:
        servers.install(name)  # First, so that no installation is timed or splits the table.
    print(f"| {' | '.join(COLUMNS)} |\n{'|---' * len(COLUMNS)}|")
    checked, findings = [], []
    for name in names:
        report, row = survey(name)
        checked += report.servers
        findings += report.findings
        print(f"| {' | '.join(row)} |", flush=True)
    for format in ("html", "json"):
        page = Report(tuple(checked), tuple(findings)).render(format)
        (toolchain.HOME / f"survey.{format}").write_text(page, encoding="utf-8")


if __name__ == "__main__":
    try:
        main()
    except toolchain.Unavailable as error:
        sys.exit(str(error))
