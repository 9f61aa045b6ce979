"""A report as text, JSON, JUnit XML, HTML or Markdown. A server's words may be hostile, so each format escapes them."""

from __future__ import annotations

import json
from collections.abc import Callable
from dataclasses import asdict

from ...version import __version__
from ..findings import ReportData
from .html import as_html
from .junit import as_junit
from .markdown import as_markdown
from .summary import ranked
from .text import as_text

JSON_VERSION = 1


def as_json(report: ReportData, verbose: bool) -> str:
    document = {
        "version": JSON_VERSION,
        "mcpref": __version__,
        "ok": report.ok,
        "summary": report.counts,
        "servers": [asdict(each) for each in report.servers],
        "stale": report.stale,
        "results": [asdict(each) for each in ranked(report.findings)],
    }
    # DEL is the one control character that `json` does not escape.
    return json.dumps(document, indent=2).replace("\x7f", "\\u007f") + "\n"


# The second argument is `verbose`. The formats for programs have everything without it.
FORMATS: dict[str, Callable[[ReportData, bool], str]] = {
    "text": as_text,
    "json": as_json,
    "junit": as_junit,
    "html": as_html,
    "markdown": as_markdown,
}
