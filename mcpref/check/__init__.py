"""The conformance checker: `run(target)` gives a `Report` of `Finding`s.

It is strict where the client is forgiving, so it is built on the raw transports and never on the client.
"""

from .report import CheckedServer, Finding, Report
from .runner import run

__all__ = ["CheckedServer", "Finding", "Report", "run"]
