"""The command line that a finding gives for repeating its check. A secret is left for the user to fill in."""

from __future__ import annotations

import os
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from ..masking import MASK, mask_headers
from .plan import Plan
from .settings import TIMEOUT
from .values import masked

LONGEST_TIMEOUT = 1e6  # The command line takes no more than this, although `check.run` does.


@dataclass(frozen=True)
class RerunCommand:
    """The words that name a server to `mcpref check`."""

    server: Sequence[str]  # A URL or a configured name, with the options for reaching it.
    command: Sequence[str] = ()  # A stdio server's command, which has to come last.

    def for_checks(self, ids: Sequence[str], revision: str, plan: Plan) -> str:
        words = ["mcpref", "check", *self.server]
        if revision:
            words += ["--revision", revision]
        if ids:
            words += ["--only", ",".join(ids)]
        words += plan.permission.options
        if plan.cases is not None and any(each.startswith("case.") for each in ids):
            words += ["--cases", os.fspath(plan.cases)]
        if self.command:
            words += ["--", *self.command]
        return shlex.join(masked(words))


def connection_options(
    transport: str | None, headers: Mapping[str, str] | None, env: Mapping[str, str] | None, timeout: float | None
) -> list[str]:
    """The command-line options for those of these settings that are not the default."""
    words = []
    if transport and transport != "auto":
        words += ["--transport", transport]
    for name, value in mask_headers(headers or {}).items():
        words += ["-H", f"{name}: {value}"]
    for name, value in mask_headers(env or {}).items():
        words += ["--env", name if value == MASK else f"{name}={value}"]  # A bare name passes on the user's own value.
    if timeout and timeout != TIMEOUT:
        words += ["--timeout", f"{min(timeout, LONGEST_TIMEOUT):g}"]
    return words
