"""How much of a server a run has seen, and whether it is ready for the modern era."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from ..wire.jsonrpc import Message
from .arguments import arguments_to_call
from .exchange import Exchange
from .findings import BREAKS, BROKEN, OFFERED, PROBLEMS, READY, CheckedServer, Finding
from .permission import is_read_only
from .rules import ADVICE, CASE, CHECKS, MODERN
from .sample import MAX_CALLS
from .server_under_test import ServerUnderTest
from .values import dig


def readiness(run: ServerUnderTest, findings: Sequence[Finding]) -> str:
    """How a server stands to 2026-07-28, from its run in that revision. Extensions are no part of it."""
    of_extensions = {each.id for each in CHECKS.values() if each.extension}
    modern = {each.id: each for each in findings if each.revision == MODERN and each.id not in of_extensions}
    problems = [each for each in modern.values() if each.status in PROBLEMS and each.level not in (ADVICE, CASE)]
    if any(each.impact == BREAKS for each in problems):
        return BROKEN
    needed = {each.id for each in CHECKS.values() if each.impact == BREAKS and each.applies_to(run)} - of_extensions
    calls = [each for each in run.exchanges("tools/call") if not each.is_probe]
    every_call_failed = calls and not any(_worked(each, [run]) for each in calls)
    return READY if needed <= modern.keys() and not every_call_failed else OFFERED


def with_tools(checked: CheckedServer, runs: Sequence[ServerUnderTest]) -> CheckedServer:
    """Add how many tools were listed and called in any revision, and which option would cover more."""
    lists = [tools for run in runs if (tools := run.sample.tools_seen()) is not None]
    listed = {tool["name"]: tool for tools in lists for tool in tools}
    calls = [each for run in runs for each in run.exchanges("tools/call") if not each.is_probe]
    called = listed.keys() & {each.params["name"] for each in calls}
    worked = called & {each.params["name"] for each in calls if _worked(each, runs)}
    uncalled = [tool for name, tool in listed.items() if name not in called]
    advice = _advice(runs, uncalled) if runs else ""
    if called and not worked:
        advice = "--cases FILE can give them real arguments"
    count = len(listed) if lists else None
    return replace(checked, tools_listed=count, tools_called=len(called), tools_worked=len(worked), advice=advice)


def _worked(call: Exchange, runs: Sequence[ServerUnderTest]) -> bool:
    """A call that became a task has worked only if the task was seen to."""
    if not (call.started_a_task or call.task_id):
        return call.worked
    states = (
        each.result for run in runs for each in run.exchanges("tasks/get") if each.params["taskId"] == call.task_id
    )
    return any(dig(each, "status") == "completed" and not dig(each, "result", "isError") for each in states)


def _advice(runs: Sequence[ServerUnderTest], uncalled: list[Message]) -> str:
    permission = runs[-1].sample.permission
    uncalled = [tool for tool in uncalled if not permission.why_hidden(tool)]
    with_arguments = [tool for tool in uncalled if arguments_to_call(tool) is not None]
    read_only = list(filter(is_read_only, with_arguments))
    if read_only and not permission.allows_calls:
        return f"--call-read-only would call {min(len(read_only), MAX_CALLS)}"
    if not all(map(permission.allows, with_arguments)):
        narrowing = " and ".join(permission.flags)
        return f"to call more, use --call GLOB{' without ' if narrowing else ''}{narrowing}, or --cases FILE"
    if len(with_arguments) < len(uncalled):
        return "to call more, give their arguments in --cases FILE"
    if any(run.withheld_a_name for run in runs) and not permission.allows_calls:
        return "--call-read-only would also try made-up names"
    return ""
