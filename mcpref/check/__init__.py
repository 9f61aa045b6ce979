"""The conformance checker: `run(target)` and `judge(recording)` give a `Report` of `Finding`s.

It is strict where the client is forgiving, and must send malformed bytes, so it never uses the client. To read it:

- `pages/` has the checks. Each is given a `ServerUnderTest`, and judges the `Exchange`s that it gets from it.
- `rules` and `outcomes` have the few functions that checks are written with.
- `runner` has `detection` find the server's transport and revisions, and `schedule` run the checks in each.
- `raw_client` speaks MCP over the `connections`, and `sample` uses it to give the checks something to look at.
- `recorded` gives the same checks, and the `client_pages/`, the conversations that `traffic/` reads from a recording.
- `permission` says which tools may run.
- `judgement`, `findings`, `mistakes`, `coverage`, `baseline`, `report` and `formats/` present the result.
"""

from .api import judge, run
from .findings import CheckedServer, Finding
from .report import Report

__all__ = ["CheckedServer", "Finding", "Report", "judge", "run"]
