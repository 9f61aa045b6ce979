"""The checker as two functions: `run` for a live server, and `judge` for a recording."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace

from ..errors import ConfigError
from ..recording.format import read
from ..trace import TraceOption
from ..transports.target import Auth, Cert, Env, Path, Target
from . import recorded
from .baseline import read_baseline
from .findings import IMPACTS
from .permission import Permission
from .plan import Plan, patterns
from .report import Report, apply_baseline
from .runner import Runner
from .settings import STARTUP_TIMEOUT, TIMEOUT


def run(
    target: Target,
    *,
    name: str | None = None,
    transport: str = "auto",
    revision: str | None = None,
    call_read_only: bool = False,
    call: Sequence[str] = (),
    closed_world: bool = False,
    cases: str | os.PathLike[str] | None = None,
    only: Sequence[str] = (),
    skip: Sequence[str] = (),
    strict: bool = False,
    fail_on: str | None = None,
    baseline: str | os.PathLike[str] | None = None,
    timeout: float = TIMEOUT,
    startup_timeout: float = STARTUP_TIMEOUT,
    env: Env = None,
    cwd: Path | None = None,
    headers: Mapping[str, str] | None = None,
    auth: Auth = None,
    verify: bool | Path | None = True,
    cert: Cert = None,
    proxies: Mapping[str, str] | None = None,
    trace: TraceOption = None,
) -> Report:
    """Check a server, given as a URL or a command, and return the report.

    `revision` is a date or "all"; by default the newest of each era that the server speaks is checked. No tool is
    called unless `call_read_only` is set, `call` has patterns of names, or `cases` names a case file; `closed_world`
    leaves out the tools that may reach the outside. `only` and `skip` are patterns of check ids. With `strict`,
    warnings fail the report; with a `baseline` file, only new findings do; with `fail_on`, only those of that impact
    or a worse one. The other options are those of `Client`. Whatever the server does is a finding; only a wrong option
    or file raises, as ConfigError.
    """
    _check_options(fail_on, cases=cases, baseline=baseline)
    known = read_baseline(baseline) if baseline is not None else {}
    report = Runner(
        target,
        Plan(Permission(call_read_only, patterns("call", call), closed_world), cases, only, skip),
        name=name,
        transport=transport,
        revision=revision,
        timeout=timeout,
        startup_timeout=startup_timeout,
        env=env,
        cwd=cwd,
        headers=headers,
        trace=trace,
        auth=auth,
        verify=verify,
        cert=cert,
        proxies=proxies,
    ).run()
    return apply_baseline(replace(report, strict=strict, fail_on=fail_on), known)


def judge(
    recording: str | os.PathLike[str],
    *,
    only: Sequence[str] = (),
    skip: Sequence[str] = (),
    strict: bool = False,
    fail_on: str | None = None,
    baseline: str | os.PathLike[str] | None = None,
) -> Report:
    """Check the client and the server of a recorded conversation, and return the report.

    The options are those of `run`. A finding's `side` says whose it is, and the ids of the client's checks start with
    "client.". What the recording cannot show is a skip. A file that is not a recording raises ConfigError.
    """
    _check_options(fail_on, recording=recording, baseline=baseline)
    known = read_baseline(baseline) if baseline is not None else {}
    plan, path = Plan(Permission(), only=only, skip=skip, with_client=True), os.fspath(recording)
    return apply_baseline(replace(recorded.report(read(path), path, plan), strict=strict, fail_on=fail_on), known)


def _check_options(fail_on: str | None, **paths: object) -> None:
    for option, path in paths.items():
        if not isinstance(path, (str, os.PathLike, type(None))):
            raise ConfigError(f"{option} must be a path, not {type(path).__name__}")
    if fail_on not in (None, *IMPACTS):
        raise ConfigError(f"fail_on must be one of {', '.join(IMPACTS)}, not {fail_on!r}")
