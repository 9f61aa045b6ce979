"""`mcpref check`. Files and patterns are read first, so that a mistake in them costs no run."""

from __future__ import annotations

from ..check.baseline import read_baseline
from ..check.formats import FORMATS, text
from ..check.plan import Plan
from ..check.report import Report, apply_baseline
from ..check.rerun import RerunCommand, connection_options
from ..check.rules import Check
from ..check.runner import Runner, config_error_report
from ..check.settings import TIMEOUT
from ..errors import ConfigError
from ..wire.revisions import REVISIONS
from . import output, servers
from .output import Paint
from .parser import Args, Parser


def check(cli: Parser) -> int:
    cli.add_server("any", revisions=(*REVISIONS, "all"), timeout=TIMEOUT)
    add = cli.add_argument_group("what to check").add_argument
    add("--call-read-only", action="store_true", help="call the tools that are marked read-only (default: call none)")
    add("--cases", metavar="FILE", help="make the calls, reads and prompts in this YAML file")
    add("--only", action="append", default=[], metavar="GLOB", help="run only these checks, such as 'http.*'")
    add("--skip", action="append", default=[], metavar="GLOB", help="leave these checks out")
    add("--list", action="store_true", help="list the checks, and contact no server")
    add = cli.add_argument_group("the verdict").add_argument
    add("--strict", action="store_true", help="fail on warnings too")
    add("--baseline", metavar="FILE", help="fail only on findings that this file does not have")
    add("--write-baseline", metavar="FILE", help="save this run's findings as the known ones")
    add("-v", "--verbose", action="store_true", help="also show passes, skips and the wire")
    args = cli.parse(formats=tuple(FORMATS))

    plan = Plan(args.call_read_only, args.cases, args.only, args.skip)
    if args.list:
        return _list(cli, args, plan.checks)
    if args.baseline and args.write_baseline:
        cli.error("give --baseline or --write-baseline, not both")
    known = read_baseline(args.baseline) if args.baseline else {}
    reports = [_check(args, server, plan) for server in servers.every(args)]
    output.status()
    report = Report(
        sum((each.servers for each in reports), ()), sum((each.findings for each in reports), ()), args.strict
    )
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
            output.say_content(report.render(args.format))
    return 0 if report.ok else 1


def _check(args: Args, server: servers.Server, plan: Plan) -> Report:
    # A configured server is rerun by its name, so that the command need not repeat what the config file says.
    by_name = [server.name] if server.name else []
    if by_name and args.config:
        by_name += ["-c", args.config]
    try:
        options = server.options
        pinned = options.pop("protocol_version", None)
        runner = Runner(
            server.target,
            plan,
            name=server.name,
            revision=args.revision or pinned,
            auth=server.auth(),
            trace=args.tracer,
            **options,
        )
    except ConfigError as error:
        if servers.named(args):
            raise
        return config_error_report(server.label, error, by_name)  # One bad entry does not stop the other servers.
    if by_name:
        runner.rerun = RerunCommand(by_name + connection_options(args.transport, args.headers, args.env, args.timeout))
    runner.on_progress, runner.hides = output.status, server.hides
    return runner.run()


def _list(cli: Parser, args: Args, checks: list[Check]) -> int:
    if args.revision in REVISIONS:
        checks = [each for each in checks if args.revision in each.levels]
    if args.format == "json":
        rows = [
            {"id": each.id, "requirement": each.requirement, "levels": each.levels, "transports": each.over}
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
