"""The soak: many threads call ten servers on loopback while the servers are killed at random. Linux only.

Every call has a number. Replies, progress and questions carry it back, and a server writes it to a ledger whenever it
starts a tool. So a crossed reply shows at once, and at the end the ledgers tell whether each outcome was honest: an
error with `maybe_sent=False` means that the server ran nothing, and no side effect happens twice.

Half of the servers are reached through a Client and half through a Hub, because each has its own rules for retrying.
The hub's servers are also replaced, or detached and attached again, while calls to them run. One tool has its side
effect and then asks for input, and the handler's answer is sometimes late or malformed.

The seed fixes what each call does and which server each kill or change hits; the timing is left to the machine.
"""

import argparse
import collections
import contextlib
import functools
import gc
import itertools
import logging
import os
import queue
import random
import signal
import socket
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path
from typing import NamedTuple

import mcpref

KINDS = [
    ("stdio", "2026-07-28", "json"),
    ("stdio", "2025-11-25", "json"),
    ("streamable_http", "2026-07-28", "json"),
    ("streamable_http", "2025-11-25", "sse"),
    ("sse", "2024-11-05", "json"),
]
# Each tool's share of the calls. `look` says that it only reads, so it may be sent twice.
TOOLS = {"look": 30, "record": 55, "ask": 15}
ANSWERS = {"prompt": 80, "late": 10, "malformed": 10}  # how the handler answers `ask`, and how often
MALFORMED = [None, {"role": "assistant"}, {"role": "assistant", "model": "soak", "content": {"a set is not JSON"}}]
TIMEOUT = 60  # no ordinary call should come near this, so one that reaches it has hung
HASTY = 0.02  # the timeout of the few calls that are meant to be given up
LATE = 0.5  # the timeout of a call whose handler is late, and also how long that handler takes
ANSWERED, NOT_SENT, MAYBE_SENT = 1, 2, 3
RUNS = {ANSWERED: (1,), NOT_SENT: (0,), MAYBE_SENT: (0, 1)}  # how often each outcome allows a call to have run
OUTCOMES = {ANSWERED: "answered", NOT_SENT: "failed, not sent", MAYBE_SENT: "failed, maybe sent"}
# How far the median of the last quarter may lie above that of the second. Pools grow and shrink with the load.
SLACK = {"threads": 32, "descriptors": 32, "megabytes": 5}


def usage():
    pages = int(Path("/proc/self/statm").read_text().split()[1])
    return {
        "threads": threading.active_count(),
        "descriptors": len(os.listdir("/proc/self/fd")),
        "megabytes": pages * os.sysconf("SC_PAGE_SIZE") / 1e6,
    }


class Plan(NamedTuple):
    """What one call does."""

    server: "Server"
    tool: str
    answer: str  # one of ANSWERS, or "" if the tool asks nothing
    pause: float
    timeout: float
    wants_progress: bool


class Server:
    """One server, across its deaths. The client restarts a stdio server; `kill` restarts one that speaks HTTP."""

    def __init__(self, folder, transport, revision, reply, cleanup):
        self.name, self.folder, self.process, self.tools = folder.name, folder, None, {}
        self.era = "modern" if revision >= "2026-07-28" else "legacy"
        self.lock = threading.Lock()  # held while it is killed or attached, since an attach that is cut off just fails
        self.changes = 0  # goes up before and after the hub replaces or detaches it, so it is odd in between
        folder.mkdir()
        script = Path(__file__).resolve().with_name("soak_server.py")
        self.command = [sys.executable, "-I", "-S", str(script), str(folder), f"--revision={revision}"]
        self.config = mcpref.ServerConfig(self.name, command=self.command)
        if transport != "stdio":
            # Bound but not listening: while the server is down, connections are refused and nobody else gets its port.
            holder = cleanup.enter_context(socket.socket())
            holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            holder.bind(("127.0.0.1", 0))
            self.command += [f"--transport={transport}", f"--reply={reply}", f"--port={holder.getsockname()[1]}"]
            cleanup.callback(self._stop)
            self.config = mcpref.ServerConfig(self.name, url=self._start(), oauth=False)

    def kill(self):
        """Returns whether there was a process to kill."""
        if not self.lock.acquire(blocking=False):
            return False
        try:
            return self._kill()
        finally:
            self.lock.release()

    def _kill(self):
        if self.process:
            self._stop()
            self._start()
            return True
        with contextlib.suppress(ValueError, ChildProcessError, ProcessLookupError):  # it is between two lives
            pid = int((self.folder / "pid").read_text())
            if os.waitid(os.P_PID, pid, os.WEXITED | os.WNOHANG | os.WNOWAIT) is None:  # our child, and alive
                os.kill(pid, signal.SIGKILL)
                return True
        return False

    def _start(self):
        self.process = subprocess.Popen(self.command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, text=True)
        with self.process.stdout:
            url = self.process.stdout.readline().strip()
        if not url:
            raise RuntimeError(f"{self.name} did not start")
        return url

    def _stop(self):
        if self.process:
            self.process.kill()
            self.process.wait()


class Soak:
    def __init__(self, *, calls, threads, kill_every, seed):
        self.calls, self.threads, self.kill_every, self.seed = calls, threads, kill_every, seed
        self.change_every = 2 * kill_every
        self.outcomes = bytearray(calls)  # not a growing list, which would look like a leak
        self.recorded = bytearray(calls)  # whether the call was one with a side effect
        self.resumes = bytearray(calls)  # whether the answer to its question starts its tool again
        self.seen = collections.Counter()  # how often each kind of answer and of change has happened
        self.problems, self.samples = [], []
        self.kills, self.slowest = 0, 0.0
        self._lock = threading.Lock()  # guards `seen`
        self._over = threading.Event()  # frees late handlers, whose threads would otherwise look like a leak
        self._numbers = itertools.count()
        self._ticks = queue.Queue(1)  # callers wait for the killer, so that the kills are spread over the whole run

    def run(self):
        """Returns the problems found."""
        gc.collect()
        before = usage()
        with tempfile.TemporaryDirectory() as folder:
            with contextlib.ExitStack() as cleanup:
                self.servers = [
                    Server(Path(folder, f"{route}{number}"), *kind, cleanup)
                    for route in ("client", "hub")
                    for number, kind in enumerate(KINDS)
                ]
                self._connect(cleanup)
                self._load()
                self._over.set()
                self._check_recovery()
            started, resumed = (read_ledgers(Path(folder), name) for name in ("ledger", "resumed"))
        self.problems += audit(self.outcomes, self.recorded, started)
        self.problems += [f"{each} with its answer" for each in audit(self.outcomes, self.resumes, resumed)]
        answerable = self.calls - self.outcomes.count(0) - self.seen["calls failed by a change"]
        if self.outcomes.count(ANSWERED) < 0.8 * answerable:  # failing every call would be honest, too
            self.problems.append(f"only {self.outcomes.count(ANSWERED):,} of {answerable:,} calls were answered")
        after = usage()
        for name in ("threads", "descriptors"):
            if after[name] > before[name]:
                self.problems.append(f"{name}: {before[name]} before connecting, {after[name]} after closing")
        return self.problems

    def _connect(self, cleanup):
        direct, self.routed = self.servers[: len(KINDS)], self.servers[len(KINDS) :]
        configs = [server.config for server in self.routed]
        self.hub = cleanup.enter_context(mcpref.Hub(configs, strict=True, on_sample=self._answer))
        for server in self.routed:
            server.tools = {tool: functools.partial(self.hub.call, f"{server.name}_{tool}") for tool in TOOLS}
        for server in direct:
            client = cleanup.enter_context(mcpref.Client(**server.config.client_options(), on_sample=self._answer))
            server.tools = {tool: functools.partial(client.call_tool, tool) for tool in TOOLS}

    def _load(self):
        """Start the callers, and kill a server at each of their ticks until each has said that it is done."""
        callers = [threading.Thread(target=self._keep_calling, daemon=True) for _ in range(self.threads)]
        for caller in callers:
            caller.start()
        choices, running = random.Random(self.seed), len(callers)
        while running:
            try:
                tick = self._ticks.get(timeout=2 * TIMEOUT)
            except queue.Empty:
                self.problems.append(f"{running} threads have hung")
                return
            if tick == "done":
                running -= 1
            else:
                self.samples.append(usage())
                self.kills += choices.choice(self.servers).kill()
        for caller in callers:
            caller.join()

    def _keep_calling(self):
        while (number := next(self._numbers)) < self.calls and len(self.problems) < 20:
            if number % self.kill_every == self.kill_every // 2:
                self._ticks.put("kill")
            try:
                if number % self.change_every == 0:
                    self._change(number // self.change_every)
                self._call(number)
            except Exception as error:
                self.problems.append(f"call {number}: {error!r}")
        self._ticks.put("done")

    def _count(self, what):
        with self._lock:
            self.seen[what] += 1

    def _change(self, turn):
        """Replace one of the hub's servers, or on every other turn detach it and attach it again."""
        server = random.Random(f"{self.seed} change {turn}").choice(self.routed)
        with server.lock:
            server.changes += 1
            if turn % 2:
                self.hub.detach(server.name)
            self.hub.attach(server.config)
            server.changes += 1
        self._count("servers detached" if turn % 2 else "servers replaced")

    def _plan(self, number):
        choices = random.Random(f"{self.seed} {number}")
        server, hasty = choices.choice(self.servers), choices.random() < 0.01
        [tool] = choices.choices(list(TOOLS), TOOLS.values())
        [answer] = choices.choices(list(ANSWERS), ANSWERS.values()) if tool == "ask" else [""]
        pause = choices.uniform(0, 2 * HASTY) if hasty or choices.random() < 0.1 else 0  # so replies overtake others
        timeout = LATE if answer == "late" else TIMEOUT
        return Plan(server, tool, answer, pause, HASTY if hasty else timeout, choices.random() < 0.2)

    def _answer(self, params):
        """The handler of every client. The question is the call's number, and so is a good answer."""
        question = params["messages"][0]["content"]
        number = int(question["text"])
        plan = self._plan(number)
        self._count(f"{plan.answer} answers, {plan.server.era}")
        if plan.answer == "malformed":
            return MALFORMED[number % len(MALFORMED)]
        if plan.answer == "late":
            self._over.wait(LATE)
        return {"role": "assistant", "model": "soak", "content": question}

    def _call(self, number):
        plan = self._plan(number)
        server = plan.server
        self.recorded[number] = plan.tool != "look"
        self.resumes[number] = plan.tool == "ask" and server.era == "modern"
        progress, changes, start = [], server.changes, time.monotonic()
        try:
            result = server.tools[plan.tool](
                {"number": number, "pause": plan.pause},
                timeout=plan.timeout,
                on_progress=progress.append if plan.wants_progress else None,
            )
        except mcpref.Error as error:
            self.outcomes[number] = MAYBE_SENT if error.maybe_sent else NOT_SENT
            met_a_change = changes % 2 == 1 or changes != server.changes
            if met_a_change and isinstance(error, (mcpref.NotConnected, mcpref.NotFound)):
                self._count("calls failed by a change")
            elif plan.answer != "malformed" and not isinstance(error, (mcpref.TransportError, mcpref.Timeout)):
                self.problems.append(f"call {number} to {server.name}: {error!r}")
        else:
            self.outcomes[number] = ANSWERED
            if result.text != f"{server.name} {number}" or plan.answer == "malformed":
                self.problems.append(f"call {number} to {server.name} got the reply {result.text!r}")
        if any(step.progress != number for step in progress):
            self.problems.append(f"call {number} to {server.name} got the progress {progress}")
        seconds = time.monotonic() - start
        self.slowest = max(self.slowest, seconds)
        if seconds >= TIMEOUT:
            self.problems.append(f"call {number} to {server.name} hung for {seconds:.0f} s")

    def _check_recovery(self):
        for server in self.servers:
            try:
                server.tools["look"]({"number": self.calls, "pause": 0}, timeout=TIMEOUT)
            except mcpref.Error as error:
                self.problems.append(f"{server.name} did not recover: {error}")

    def levels(self):
        """{resource: its medians over the second and the last quarter of the run}. The first fills the pools."""
        quarter = len(self.samples) // 4
        parts = self.samples[quarter : 2 * quarter], self.samples[-quarter:]
        return {name: [statistics.median(sample[name] for sample in part) for part in parts] for name in SLACK}


def read_ledgers(folder, name):
    return [int(line) for path in folder.glob(f"*/{name}") for line in path.read_text().split()]


def audit(outcomes, recorded, ledgers):
    """The calls that ran more or less often than their outcome said.

    A call that is not `recorded` may be repeated, but it too must not have run if its error says so.
    """
    runs = collections.Counter(ledgers)
    return [
        f"call {number} ({OUTCOMES[outcome]}) ran {runs[number]} times"
        for number, outcome in enumerate(outcomes)
        if outcome and (recorded[number] or outcome == NOT_SENT) and runs[number] not in RUNS[outcome]
    ]


def growth(levels):
    return [
        f"{name} grew from {early:.0f} to {late:.0f}"
        for name, (early, late) in levels.items()
        if late > early + SLACK[name]
    ]


def main():
    parser = argparse.ArgumentParser(prog="python -m conformance.soak", description=__doc__.partition("\n")[0])
    for option, default in {"calls": 100_000, "threads": 32, "kill-every": 250, "seed": 1}.items():
        parser.add_argument(f"--{option}", type=int, default=default, metavar="N", help="default: %(default)s")
    options = parser.parse_args()
    if min(options.threads, options.kill_every) < 1 or options.calls < 4 * options.kill_every:
        parser.error("the soak needs a thread, and calls enough for four kills")
    logging.disable(logging.ERROR)  # each kill would log a warning, and each malformed answer an error
    soak, start = Soak(**vars(options)), time.monotonic()
    problems = soak.run()
    print(f"{soak.calls:,} calls, {soak.threads} threads, {soak.kills} kills, {time.monotonic() - start:.0f} s")
    print("; ".join(f"{name}: {soak.outcomes.count(outcome):,}" for outcome, name in OUTCOMES.items()))
    print("; ".join(f"{what}: {count:,}" for what, count in sorted(soak.seen.items())))
    print(f"slowest call: {soak.slowest:.1f} s")
    if not problems:  # else the run may have been cut short
        for name, (early, late) in soak.levels().items():
            print(f"{name}: {early:.0f} in the second quarter, {late:.0f} in the last")
        problems = growth(soak.levels())
    print("\n".join(problems) or "no problems")
    return int(bool(problems))


if __name__ == "__main__":
    sys.exit(main())
