"""`mcpref check`. Files and patterns are read first, so that a mistake in them costs no run."""

from __future__ import annotations

import threading
from collections.abc import Callable
from concurrent.futures import CancelledError
from dataclasses import replace
from functools import partial

from ..check import recorded
from ..check.baseline import read_baseline
from ..check.findings import IMPACTS
from ..check.formats import FORMATS, text
from ..check.permission import Permission
from ..check.plan import Plan, patterns
from ..check.report import Report, apply_baseline
from ..check.rerun import RerunCommand, connection_options
from ..check.rules import Check
from ..check.runner import Runner, config_error_report
from ..check.settings import TIMEOUT
from ..errors import ConfigError
from ..recording.format import read
from ..system.threads import at_once
from ..wire.revisions import REVISIONS
from . import output, servers
from .output import Paint
from .parser import Args, Parser


def check(cli: Parser) -> int:
    cli.add_server("any", revisions=(*REVISIONS, "all"), timeout=TIMEOUT)
    add = cli.add_argument_group("what to check").add_argument
    add("--recording", metavar="FILE", help="judge both sides of this recording, and contact no server")
    add("--call-read-only", action="store_true", help="call the tools that are marked read-only (default: call none)")
    add("--call", action="append", default=[], metavar="GLOB", help="call these tools, even if they write")
    add("--closed-world", action="store_true", help="of those, call only the ones that say they reach nothing outside")
    add("--cases", metavar="FILE", help="make the calls, reads and prompts in this YAML file")
    add("--only", action="append", default=[], metavar="GLOB", help="run only these checks, such as 'http.*'")
    add("--skip", action="append", default=[], metavar="GLOB", help="leave these checks out")
    add("--list", action="store_true", help="list the checks, and contact no server")
    add("--jobs", type=int, default=1, metavar="N", help="check this many servers at once (default: 1)")
    add = cli.add_argument_group("the verdict").add_argument
    add("--strict", action="store_true", help="fail on warnings too")
    add("--fail-on", choices=IMPACTS, help="fail only on findings of this impact or a worse one, and on errors")
    add("--baseline", metavar="FILE", help="fail only on findings that this file does not have")
    add("--write-baseline", metavar="FILE", help="save this run's findings as the known ones")
    add("-v", "--verbose", action="store_true", help="unfold minor findings, and show passes, skips and the wire")
    args = cli.parse(formats=tuple(FORMATS))

    if args.jobs < 1:
        cli.error("--jobs must be 1 or more")
    permission = Permission(args.call_read_only, patterns("call", args.call), args.closed_world)
    plan = Plan(permission, args.cases, args.only, args.skip, with_client=args.list or args.recording is not None)
    if args.list:
        return _list(cli, args, plan.checks)
    if args.baseline and args.write_baseline:
        cli.error("give --baseline or --write-baseline, not both")
    known = read_baseline(args.baseline) if args.baseline else {}
    reports = _check_all(args, servers.every(args), plan) if args.recording is None else [_judge(cli, args, plan)]
    checked, findings = sum((each.servers for each in reports), ()), sum((each.findings for each in reports), ())
    report = Report(checked, findings, args.strict, fail_on=args.fail_on)
    try:
        if args.write_baseline:
            report.write_baseline(args.write_baseline)
            known = read_baseline(args.write_baseline)
            output.note(f"wrote {len(known)} known findings to {args.write_baseline}")
    finally:  # The report is printed even if the baseline cannot be written.
        report = apply_baseline(report, known)
        if args.format == "text":
            for line in text.lines(report, verbose=args.verbose):
                output.say(*(Paint(*piece) for piece in line))
        else:
            output.say_content(report.render(args.format, verbose=args.verbose))
    return 0 if report.ok else 1


def _judge(cli: Parser, args: Args, plan: Plan) -> Report:
    for_a_live_server = {
        "SERVER": args.server or args.command,
        "--call, --call-read-only or --cases": plan.permission.allows_calls or args.cases,
        "option for reaching a server": args.headers or args.env or args.transport or args.timeout or args.config,
        "--record or --trace": args.tracer,
    }
    for words, is_given in for_a_live_server.items():
        if is_given:
            cli.error(f"--recording contacts no server, so it takes no {words}")
    report = recorded.report(read(args.recording), args.recording, plan)
    if args.revision not in REVISIONS:
        return report
    chosen = tuple(each for each in report.findings if each.revision in (args.revision, ""))
    checked = [replace(each, checked=tuple({args.revision} & set(each.checked))) for each in report.servers]
    return Report(tuple(checked), chosen)


def _check_all(args: Args, every: list[servers.Server], plan: Plan) -> list[Report]:
    """The reports in the order of the servers, whichever finishes first."""
    waiting = iter(every)  # The threads share this, so each server goes to one of them.
    reports: dict[servers.Server, Report] = {}
    stopped = threading.Event()

    def show_progress(server: servers.Server, text: str) -> None:
        if stopped.is_set():
            raise CancelledError  # Only the main thread hears of Ctrl-C. This makes the others stop their servers.
        done = f"{len(reports)} of {len(every)} servers done; " if len(every) > 1 else ""
        output.status(f"{done}{server.label}: {text}")

    def work(_: int) -> None:
        for server in waiting:
            reports[server] = _check(args, server, plan, partial(show_progress, server))

    try:
        jobs = min(args.jobs, len(every))
        if jobs == 1:
            work(0)
        else:
            at_once(work, list(range(jobs)))
    finally:
        stopped.set()
        output.status()
    return [reports[server] for server in every]


def _check(args: Args, server: servers.Server, plan: Plan, on_progress: Callable[[str], None]) -> Report:
    # A configured server is rerun by its name, so that the command need not repeat what the config file says.
    by_name = [server.name] if server.name else []
    if by_name and args.config:
        by_name += ["-c", args.config]
    try:
        options = server.options
        pinned = options.pop("protocol_version", None)
        runner = Runner(
            server.target,
            plan.hiding(server.hides),
            name=server.name,
            revision=args.revision or pinned,
            auth=server.auth(),
            trace=args.tracer,
            **options,
        )
        if by_name:
            reaching = connection_options(args.transport, args.headers, args.env, args.timeout)
            runner.rerun = RerunCommand(by_name + reaching)
        runner.on_progress = on_progress
        return runner.run()
    except ConfigError as error:
        lacks_a_package = isinstance(error.__cause__, ImportError)
        if servers.named(args) or lacks_a_package:
            raise
        return config_error_report(server.label, error, by_name)  # One bad entry does not stop the other servers.


def _list(cli: Parser, args: Args, checks: list[Check]) -> int:
    if args.revision in REVISIONS:
        checks = [each for each in checks if args.revision in each.levels]
    if args.format == "json":
        rows = [
            {
                "id": each.id,
                "requirement": each.requirement,
                "levels": each.levels,
                "transports": each.over,
                "impact": each.impact,
                "fix": each.fix,
                "side": each.side,
                "on_recordings": each.on_recordings,
            }
            for each in checks
        ]
        output.say_json({"version": 1, "checks": rows})
    elif args.format == "text":
        level = [
            each.levels.get(args.revision or "") or "/".join(dict.fromkeys(each.levels.values())) for each in checks
        ]
        output.table(((each.id, word, each.requirement) for each, word in zip(checks, level)), clip=True)
    else:
        cli.error("--list has the formats text and json")
    return 0
