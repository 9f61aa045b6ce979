"""Compares mcpref with the official Python SDK and with a bare loop, and prints a Markdown table.

All sides run on one interpreter against one server, each turn in a new process. They take turns within every round,
in rotating order, so that noise hits them alike; a figure is the median of the rounds.
"""

import argparse
import contextlib
import json
import os
import platform
import statistics
import subprocess
import sys
import time
from pathlib import Path

from conformance.interop import peers, toolchain

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]
SIDES = ("mcpref", "sdk", "bare")
TRANSPORTS = {
    "stdio": "stdio",
    "http": "HTTP",
    "http-stream": "HTTP with SSE replies",
    "sse": "2024 HTTP+SSE",
}
# Each figure's unit, and how many of that unit make one of what the worker reports.
UNITS = {"µs": 1e6, "ms": 1e3, "MB": 1, "threads": 1, "% CPU": 100}


class Bench:
    def __init__(self, rounds):
        self.rounds = rounds
        self.python = toolchain.environment("bench", [*toolchain.SDK_PACKAGES["2.4.1"], "requests", "pyyaml"])
        toolchain.run(self.python, "-m", "compileall", "-q", ROOT / "mcpref")  # as pip has done for the SDK

    def server(self, *arguments):
        return [self.python, "-I", "-S", str(HERE / "server.py"), *arguments]

    @contextlib.contextmanager
    def serving(self, transport):
        if transport == "stdio":
            yield self.server(transport)
        else:
            with peers.listening(self.server(transport)) as port:
                yield f"http://127.0.0.1:{port}/mcp"

    def turn(self, function, job):
        env = {"PATH": os.environ["PATH"], "PYTHONPATH": str(ROOT)}  # and no proxy
        start = time.perf_counter()
        printed = subprocess.check_output([self.python, HERE / "worker.py", function, json.dumps(job)], env=env)
        return {**json.loads(printed), "process": time.perf_counter() - start}

    def compare(self, sides, work, job):
        """{side: {figure: its median over the rounds}}"""
        turns = {side: [] for side in sides}
        for number in range(self.rounds):
            first = number % len(sides)
            for side in sides[first:] + sides[:first]:
                turns[side].append(self.turn(f"{side}_{work}", job))
        return {
            side: {name: statistics.median(turn[name] for turn in taken) for name in taken[0]}
            for side, taken in turns.items()
        }

    def calls(self, transport, calls, tool="echo", arguments=None, length=5):
        with self.serving(transport) as target:
            job = {"transport": transport, "target": target, "tool": tool, "arguments": arguments or {"text": "hello"}}
            sides = SIDES[:2] if transport == "sse" else SIDES  # no bare loop speaks the 2024 transport
            return self.compare(sides, "calls", {**job, "calls": calls, "length": length})


def row(title, results, figure, unit):
    values = {side: figures[figure] * UNITS[unit] for side, figures in results.items()}
    cells = [f"{values[side]:,.{int(values[side] < 100 and unit != 'threads')}f} {unit}" for side in values]
    cells += [""] * (len(SIDES) - len(cells))
    ratio = f"{values['sdk'] / values['mcpref']:.2f}" if unit != "% CPU" else ""
    print("|", " | ".join([title, *cells, ratio]), "|", flush=True)


def stdio(bench):
    row("Small call, stdio", bench.calls("stdio", 3000), "call", "µs")


def structured(bench):
    row("Small call with an output schema, stdio", bench.calls("stdio", 3000, "structured"), "call", "µs")


def http(bench):
    for transport in ("http", "http-stream"):
        row(f"Small call, {TRANSPORTS[transport]}", bench.calls(transport, 1000), "call", "µs")


def process(bench):
    for transport in ("stdio", "http"):
        results = bench.calls(transport, 1)
        row(f"Whole process, {TRANSPORTS[transport]}: time", results, "process", "ms")
        row(f"Whole process, {TRANSPORTS[transport]}: peak memory", results, "peak", "MB")


def large(bench):
    for transport, name in TRANSPORTS.items():
        for megabytes, calls in ((4, 15), (40, 5)):
            results = bench.calls(transport, calls, "large", {"megabytes": megabytes}, megabytes * 1_000_000)
            row(f"{megabytes} MB result, {name}", results, "call", "ms")


def fleet(bench):
    for servers in (10, 100):
        results = bench.compare(SIDES[:2], "fleet", {"command": bench.server("stdio", "100"), "servers": servers})
        assert all(figures["tools"] == 100 * servers for figures in results.values()), results
        row(f"{servers} servers of 100 tools: start", results, "start", "ms")
        row(f"{servers} servers: memory added", results, "growth", "MB")
        row(f"{servers} servers: threads", results, "threads", "threads")
        row(f"{servers} servers: idle", results, "idle", "% CPU")


ROWS = {rows.__name__: rows for rows in (stdio, structured, http, process, large, fleet)}


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.benchmarks", description=__doc__)
    parser.add_argument("rows", nargs="*", metavar="ROW", help=f"any of {', '.join(ROWS)}; by default all")
    parser.add_argument("--rounds", type=int, default=7, help="turns that each side takes (default: %(default)s)")
    options = parser.parse_args()
    if unknown := [name for name in options.rows if name not in ROWS]:
        parser.error(f"no row is called {unknown[0]}; the rows are {', '.join(ROWS)}")
    if options.rounds < 1:
        parser.error("--rounds must be at least 1")
    bench = Bench(options.rounds)
    machine = f"{platform.system()} {platform.machine()}, {os.cpu_count()} cores, load {os.getloadavg()[0]:.1f}"
    print(f"{toolchain.output(bench.python, '--version')}, {machine}; medians of {options.rounds} rounds.\n")
    print("| Work | mcpref | SDK 2.4.1 | Bare loop | SDK ÷ mcpref |\n|---|--:|--:|--:|--:|", flush=True)
    for name in options.rows or ROWS:
        ROWS[name](bench)


if __name__ == "__main__":
    try:
        main()
    except toolchain.Unavailable as error:
        sys.exit(str(error))
