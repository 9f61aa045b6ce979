"""Compares mcpref with the official Python and TypeScript SDKs and with a bare loop, and prints a Markdown table.

All sides run against one server, each turn in a new process, and those in Python on one interpreter. They take turns
within every round, in rotating order, so that noise hits them alike; a figure is the median of the rounds.
"""

import argparse
import collections
import contextlib
import json
import os
import platform
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from conformance.interop import peers, toolchain

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]
SIDES = {"mcpref": "mcpref", "sdk": "Python SDK 2.4.1", "typescript": "TypeScript SDK 1.32.3", "bare": "Bare loop"}
MCPREFS = ("mcpref", "against")  # the working tree, and the revision given with --against
PYTHON_CLIENTS = (*MCPREFS, "sdk")
IN_PYTHON = (*PYTHON_CLIENTS, "bare")
EVERY_SIDE = (*IN_PYTHON, "typescript")
TRANSPORTS = {
    "stdio": "stdio",
    "http": "HTTP",
    "http-stream": "HTTP with SSE replies",
    "sse": "2024 HTTP+SSE",
}
# Each figure's unit, and how many of that unit make one of what the worker reports.
UNITS = {"µs": 1e6, "ms": 1e3, "MB": 1, "threads": 1, "% CPU": 100, "times": 1}


class Bench:
    def __init__(self, rounds, sides):
        self.rounds, self.titles = rounds, {side: title for side, title in SIDES.items() if side in sides}
        self.python = toolchain.environment("bench", [*toolchain.SDK_PACKAGES["2.4.1"], "requests", "pyyaml"])
        self.against = None  # the folder that holds the other revision
        if "typescript" in sides:
            self.node = [toolchain.node(), HERE / "worker.mjs", toolchain.node_package("sdk")]
        toolchain.run(self.python, "-m", "compileall", "-q", ROOT / "mcpref")  # as pip has done for the SDK

    def add_revision(self, revision, folder):
        """Make mcpref at a git revision one more side, next to the working tree."""
        archive = folder / "mcpref.tar"
        toolchain.run("git", "-C", ROOT, "archive", f"--output={archive}", "--end-of-options", revision, "mcpref")
        toolchain.run("tar", "-xf", archive, "-C", folder)
        toolchain.run(self.python, "-m", "compileall", "-q", folder / "mcpref")
        self.against, self.titles = folder, {"mcpref": "mcpref", "against": revision, **self.titles}

    def server(self, *arguments):
        return [self.python, "-I", "-S", str(HERE / "server.py"), *arguments]

    @contextlib.contextmanager
    def serving(self, transport, *options):
        if transport == "stdio":
            yield self.server(transport, *options)
        else:
            with peers.listening(self.server(transport, *options)) as port:
                yield f"http://127.0.0.1:{port}/mcp"

    def turn(self, side, work, job):
        if side == "typescript":
            command = self.node
        else:
            command = [self.python, HERE / "worker.py", f"{'mcpref' if side in MCPREFS else side}_{work}"]
        source = self.against if side == "against" else ROOT
        env = {"PATH": os.environ["PATH"], "PYTHONPATH": str(source)}  # and no proxy
        start = time.perf_counter()
        printed = subprocess.check_output([*command, json.dumps(job)], env=env)
        return {**json.loads(printed), "process": time.perf_counter() - start}

    def compare(self, job, **works):
        """Each keyword names a work, and the sides that can do it. All share the same rounds.

        Returns, for each work in order, {side: {figure: its median over the rounds}}.
        """
        order = [(side, work) for work, sides in works.items() for side in self.titles if side in sides]
        turns = {work: collections.defaultdict(list) for work in works}
        for number in range(self.rounds):
            first = number % len(order)
            for side, work in order[first:] + order[:first]:
                turns[work][side].append(self.turn(side, work, job))
        return [{side: medians(taken) for side, taken in turns[work].items()} for work in works]

    def calls(self, transport, sides, *options, **job):
        with self.serving(transport, *options) as target:
            return self.compare(call_job(transport, target, **job), calls=sides)[0]

    def head(self):
        ratios = [f"{self.titles[top]} ÷ {self.titles[bottom]}" for top, bottom in self._ratios()]
        print_cells("Work", *self.titles.values(), *ratios)
        print("|---|" + "--:|" * (len(self.titles) + len(ratios)), flush=True)

    def row(self, title, results, figure, unit):
        values = {side: figures[figure] * UNITS[unit] for side, figures in results.items()}
        cells = [spell(values[side], unit) if side in values else "" for side in self.titles]
        for top, bottom in self._ratios():
            comparable = top in values and values.get(bottom) and unit not in ("% CPU", "times")
            cells.append(f"{values[top] / values[bottom]:.2f}" if comparable else "")
        print_cells(title, *cells)

    def _ratios(self):
        """The columns that divide one side by another. Above 1, the working tree is the better."""
        return [(side, "mcpref") for side in ("against", "sdk") if side in self.titles]


def medians(turns):
    return {name: statistics.median(turn[name] for turn in turns) for name in turns[0]}


def call_job(transport, target, calls, tool="echo", arguments=None, length=5):
    job = {"transport": transport, "target": target, "tool": tool, "arguments": arguments or {"text": "hello"}}
    return {**job, "calls": calls, "length": length}


def spell(value, unit):
    if unit == "times":
        return f"{value:.2f}"
    decimals = 1 if value < 100 and unit != "threads" else 0
    return f"{value:,.{decimals}f} {unit}"


def print_cells(*cells):
    print("|", " | ".join(cells), "|", flush=True)


def stdio(bench):
    client, hub = bench.compare(call_job("stdio", bench.server("stdio"), 3000), calls=EVERY_SIDE, hub_calls=MCPREFS)
    bench.row("Small call, stdio", client, "call", "µs")
    bench.row("Small call through a hub, stdio", hub, "call", "µs")
    ratios = {side: {"call": hub[side]["call"] / client[side]["call"]} for side in hub}
    bench.row("Small call: hub ÷ client", ratios, "call", "times")


def structured(bench):
    results = bench.calls("stdio", EVERY_SIDE, calls=3000, tool="structured")
    bench.row("Small call with an output schema, stdio", results, "call", "µs")


def pydantic(bench):
    arguments = {"text": "hello", "limit": 5, "filter": {"tag": "news", "depth": 2}}
    results = bench.calls("stdio", EVERY_SIDE, "schema=pydantic", calls=3000, arguments=arguments)
    bench.row("Small call with a pydantic-style schema, stdio", results, "call", "µs")


def http(bench):
    for transport in ("http", "http-stream"):
        bench.row(f"Small call, {TRANSPORTS[transport]}", bench.calls(transport, EVERY_SIDE, calls=1000), "call", "µs")


def process(bench):
    for transport in ("stdio", "http"):
        results = bench.calls(transport, IN_PYTHON, calls=1)
        bench.row(f"Whole process, {TRANSPORTS[transport]}: time", results, "process", "ms")
        bench.row(f"Whole process, {TRANSPORTS[transport]}: peak memory", results, "peak", "MB")


def large(bench):
    for transport, name in TRANSPORTS.items():
        sides = PYTHON_CLIENTS if transport == "sse" else IN_PYTHON  # no bare loop speaks the 2024 transport
        for megabytes, calls in ((4, 15), (40, 5)):
            job = {"tool": "large", "arguments": {"megabytes": megabytes}, "length": megabytes * 1_000_000}
            bench.row(f"{megabytes} MB result, {name}", bench.calls(transport, sides, calls=calls, **job), "call", "ms")


def listing(bench):
    for kind, count in (("tools", 10_000), ("resources", 100_000)):
        job = {"command": bench.server("stdio", f"{kind}={count}"), "kind": kind, "count": count}
        client, hub = bench.compare(job, listing=IN_PYTHON, hub_listing=MCPREFS)
        for title, results in ((f"{count:,} {kind}", client), (f"{count:,} {kind} through a hub", hub)):
            bench.row(f"{title}: start", results, "start", "ms")
            bench.row(f"{title}: refresh", results, "refresh", "ms")
            bench.row(f"{title}: peak memory", results, "peak", "MB")


def fleet(bench):
    for servers in (10, 100):
        job = {"command": bench.server("stdio", "tools=100"), "servers": servers}
        [results] = bench.compare(job, fleet=PYTHON_CLIENTS)
        assert all(figures["tools"] == 100 * servers for figures in results.values()), results
        bench.row(f"{servers} servers of 100 tools: start", results, "start", "ms")
        bench.row(f"{servers} servers: memory added", results, "growth", "MB")
        bench.row(f"{servers} servers: threads", results, "threads", "threads")
        bench.row(f"{servers} servers: idle", results, "idle", "% CPU")


ROWS = {rows.__name__: rows for rows in (stdio, structured, pydantic, http, process, large, listing, fleet)}


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.benchmarks", description=__doc__)
    parser.add_argument("rows", nargs="*", metavar="ROW", help=f"any of {', '.join(ROWS)}; by default all")
    parser.add_argument("--rounds", type=int, default=7, help="turns that each side takes (default: %(default)s)")
    parser.add_argument("--against", metavar="REVISION", help="add mcpref at this git revision as one more side")
    parser.add_argument(
        "--without", action="append", default=[], choices=list(SIDES)[1:], help="leave out a side; may be repeated"
    )
    options = parser.parse_args()
    if unknown := [name for name in options.rows if name not in ROWS]:
        parser.error(f"no row is called {unknown[0]}; the rows are {', '.join(ROWS)}")
    if options.rounds < 1:
        parser.error("--rounds must be at least 1")
    bench = Bench(options.rounds, SIDES.keys() - options.without)
    with tempfile.TemporaryDirectory() as folder:
        if options.against:
            bench.add_revision(options.against, Path(folder))
        versions = toolchain.output(bench.python, "--version")
        if "typescript" in bench.titles:
            versions += f", Node {toolchain.output(toolchain.node(), '--version')}"
        machine = f"{platform.system()} {platform.machine()}, {os.cpu_count()} cores, load {os.getloadavg()[0]:.1f}"
        print(f"{versions}, {machine}; medians of {options.rounds} rounds.\n")
        bench.head()
        for name in options.rows or ROWS:
            ROWS[name](bench)


if __name__ == "__main__":
    try:
        main()
    except toolchain.Unavailable as error:
        sys.exit(str(error))
