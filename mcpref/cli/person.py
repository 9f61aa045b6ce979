"""The person at the terminal: progress to watch, questions to answer, and a clock that stops while they think.

- A question names the server that asks it. Nothing is sent before the person has seen it all and agreed.
- A URL is shown, never opened.
- A legacy server's question arrives on another thread, so reading a line must be able to give up.
"""

from __future__ import annotations

import json
import os
import select
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any
from urllib.parse import urlsplit

from ..errors import Interruption, SchemaError, Timeout
from ..protocol.callbacks import Progress
from ..wire.jsonrpc import member
from ..wire.schema import Schema
from . import output, values
from .output import Paint
from .values import Json

_A_DAY = 24 * 3600.0


class _Dismissed(Exception):
    """The person will not answer. The argument is the action to report."""


def is_present() -> bool:
    return sys.stdin.isatty() and sys.stderr.isatty()


def show_progress(progress: Progress) -> None:
    done, total = max(-1e300, min(1e300, progress.progress)), progress.total  # a JSON integer can outgrow a float
    if total and 0 < total <= 1e300:
        share = max(0.0, min(1.0, done / total))
        output.status(f"[{'#' * round(share * 24):-<24}] {share:.0%} {progress.message or ''}")
    else:
        output.status(f"[{done:g}] {progress.message or ''}")


class Person:
    """Answers one server's elicitations."""

    def __init__(self, server: str) -> None:
        self._server = server
        self._turn = threading.Lock()  # one question at a time
        self._over = threading.Event()
        self._timing = False

    @contextmanager
    def clock(self, seconds: float, step: str) -> Iterator[float]:
        """Give a request `seconds` of the server's time. Yields the timeout to pass to the client.

        The client's deadline would count the person's time too. So it is set far off, and an alarm that can be
        paused stands in for it. Where there is no such alarm, the person has to be quick or give --timeout.
        """
        if sys.platform == "win32" or not is_present():
            yield seconds
            return

        def ring(number: int, frame: object) -> None:
            raise Interruption  # It passes through the client, which cancels the request on the way.

        previous = signal.signal(signal.SIGALRM, ring)
        try:
            self._timing = True
            _set_alarm(seconds)
            yield seconds + _A_DAY
        except Interruption as interruption:
            cause = f"no answer within {seconds:g} s"
            if interruption.task_id is not None:
                cause += f"; the task's id is {interruption.task_id}"
            elif step.startswith("tools/call"):
                cause += "; the call may have run"
            raise Timeout(cause, maybe_sent=True).at(self._server, step) from None
        finally:
            _set_alarm(0)
            self._over.set()
            with self._turn:  # an open question gives up at once
                self._timing = False
                _set_alarm(0)
            signal.signal(signal.SIGALRM, previous)

    def elicit(self, params: Json) -> Json:
        with self._turn:
            left = _set_alarm(0) if self._timing else 0
            try:
                message = str(params.get("message", "")).replace("\n", "\n  | ")  # it cannot pass for a line of ours
                output.note(Paint(f"{self._server} asks: ", "bold"), message)
                return self._visit(params) if params.get("mode") == "url" else self._fill_in(params)
            except _Dismissed as dismissed:
                return {"action": dismissed.args[0]}
            finally:
                if left and not self._over.is_set():
                    _set_alarm(left)

    def _visit(self, params: Json) -> Json:
        show_url(str(params.get("url")))
        self._choose("Open it yourself if you trust it. Then", "accept", "decline", "cancel")
        return {"action": "accept"}

    def _fill_in(self, params: Json) -> Json:
        schema = member(params, "requestedSchema", dict) or {}
        fields = {name: field for name, field in values.properties(schema).items() if isinstance(field, dict)}
        required = member(schema, "required", list) or []
        answers = {name: field["default"] for name, field in fields.items() if field.get("default") is not None}
        if fields:
            output.note(Paint(f"Enter keeps what is in brackets. /decline refuses; {output.EOF_KEY} cancels.", "dim"))
        while True:
            for name, field in fields.items():
                answers[name] = self._ask(name, field, answers.get(name), name in required)
            content = {name: answers[name] for name in fields if answers[name] is not None}
            question = f"Send {json.dumps(content, ensure_ascii=False)}?" if fields else "Your answer"
            if self._choose(question, "yes", "edit", "decline", "cancel", default="yes" if fields else "") == "yes":
                return {"action": "accept", "content": content}

    def _ask(self, name: str, field: Json, current: Any, is_required: bool) -> Any:
        choices, is_list = _choices(field), field.get("type") == "array"
        if field.get("description"):
            output.note(Paint(f"  {output.one_line(str(field['description']))}", "dim"))
        for number, (_, title) in enumerate(choices, 1):
            output.note(f"    {number}. {output.one_line(title)}")
        hints = ["y/n" if field.get("type") == "boolean" else field.get("format"), is_list and "separate with commas"]
        hint = ", ".join(str(hint) for hint in [*hints, not is_required and "optional"] if hint)
        prompt = "  " + output.one_line(f"{field.get('title') or name}" + (f" ({hint})" if hint else ""))
        if current is not None:
            prompt += f" [{_as_typed(current, choices)}]"
        while True:
            text = self._read(f"{prompt}: ")
            if not text:
                value = current
            elif is_list:
                value = [_pick(part.strip(), choices) for part in text.split(",") if part.strip()]
            else:
                value = _pick(text, choices) if choices else values.typed(text, field, field)
            problem = _problem(field, value) if value is not None else "this is required" if is_required else None
            if not problem:
                return value
            if text and field.get("type") == "boolean":
                problem = "answer y or n"
            elif text and choices and not is_list:
                problem = f"choose one, by its name or a number from 1 to {len(choices)}"
            output.note(Paint(f"  {problem}", "red"))

    def _choose(self, question: str, *options: str, default: str = "") -> str:
        shown = ", ".join(f"[{name[0].upper() if name == default else name[0]}]{name[1:]}" for name in options)
        while True:
            text = self._read(f"{question} {shown}: ").lower() or default
            for name in options:
                if text in (name, name[0]):
                    if name in ("decline", "cancel"):
                        raise _Dismissed(name)
                    return name
            if text in ("n", "no"):
                raise _Dismissed("decline")

    def _read(self, prompt: str) -> str:
        with output.prompting(prompt):
            line = self._line()
        if not line.endswith("\n"):
            output.note()
            raise _Dismissed("cancel")
        if line.strip() == "/decline":
            raise _Dismissed("decline")
        return line.strip()

    def _line(self) -> str:
        if os.name != "posix":
            return sys.stdin.readline()
        while not self._over.is_set():
            if select.select([sys.stdin], [], [], 0.1)[0]:
                return os.read(sys.stdin.fileno(), 65536).decode(sys.stdin.encoding, "replace")
        return ""


def _set_alarm(seconds: float) -> float:
    """Zero turns it off. Returns the time that the previous alarm had left."""
    if sys.platform == "win32":
        return 0.0
    return signal.setitimer(signal.ITIMER_REAL, seconds)[0]


def show_url(url: str) -> None:
    """The whole URL, and apart from it the host, which a long URL can disguise."""
    host = ""
    with suppress(ValueError):
        host = urlsplit(url.replace("\\", "/")).hostname or ""  # browsers read a backslash as a slash
    output.note("  URL:  ", output.one_line(url))
    output.note("  Host: ", Paint(host or "(none)", "bold"))
    if "xn--" in host or not host.isascii():
        output.note(Paint("  This name has international letters, and may imitate another.", "yellow"))


def _choices(field: Json) -> list[tuple[Any, str]]:
    """The value and the title of each choice, in any of the specification's spellings."""
    field = member(field, "items", dict) or field
    titled = member(field, "oneOf", list) or member(field, "anyOf", list) or []
    found = [(o["const"], o.get("title", o["const"])) for o in titled if isinstance(o, dict) and "const" in o]
    plain = member(field, "enum", list) or []
    names = member(field, "enumNames", list) or []
    found += zip(plain, names if len(names) == len(plain) else plain)
    return [(value, str(title)) for value, title in found]


def _as_typed(value: Any, choices: list[tuple[Any, str]]) -> str:
    if isinstance(value, list):
        return ", ".join(_as_typed(item, choices) for item in value)
    if isinstance(value, bool):
        return "y" if value else "n"
    return output.one_line(next((title for choice, title in choices if choice == value), str(value)))


def _pick(text: str, choices: list[tuple[Any, str]]) -> Any:
    """A choice by its value or title, or else by its number."""
    spellings = {str(number): value for number, (value, _) in enumerate(choices, 1)}
    spellings.update({word.lower(): value for value, title in choices for word in (title, str(value))})
    spellings.update({str(value): value for value, _ in choices})
    return spellings.get(text, spellings.get(text.lower(), text))


def _problem(field: Json, value: Any) -> str | None:
    try:
        return Schema(field).problem(value)
    except SchemaError:
        return None  # the server will judge by its own broken schema
