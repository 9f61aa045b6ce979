"""Prints the matrix: a row for each way to connect, a column for each feature."""

from collections import defaultdict

_MARKS = {"failed": "F", "error": "F", "skipped": "s", "passed": "."}


def pytest_terminal_summary(terminalreporter):
    rows = defaultdict(dict)
    for outcome, mark in _MARKS.items():
        for report in terminalreporter.stats.get(outcome, ()):
            if cell := dict(getattr(report, "user_properties", ())).get("matrix"):
                rows[cell[0]].setdefault(cell[1], mark)
    if not rows:
        return
    columns = list(dict.fromkeys(column for row in sorted(rows.values(), key=len, reverse=True) for column in row))
    width = max(map(len, rows)) + 1
    terminalreporter.section("conformance matrix")
    for number, column in enumerate(columns):
        terminalreporter.line(" " * width + " |" * number + f" {column}")
    for name, row in sorted(rows.items()):
        terminalreporter.line(f"{name:{width}}" + "".join(f" {row.get(column, '-')}" for column in columns))
    terminalreporter.line(". passed   F failed   - not in this revision, or not run")
