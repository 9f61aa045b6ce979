"""A case file: the user's own calls, reads and prompts, each with what to expect.

The whole file is checked before anything is sent, and a key that means nothing is refused: a misspelt expectation
would otherwise pass for ever.
"""

from __future__ import annotations

import itertools
import json
import os
import re
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

from ..config.documents import read_text
from ..errors import ConfigError
from ..optional import need
from ..wire.jsonrpc import Message, member
from ..wire.revisions import REVISIONS
from .probe import CAPABILITY_FOR, Probe, lose
from .rules import ASK, CASE, HTTP, SSE, STDIO, Check, expect, expect_none, skip
from .tour import blocks
from .turn import Turn, brief, dig, objects

VERSION = 1
MAX_VALUES = 200_000  # aliases let a small file stand for billions
MAX_ROUNDS = 8
KINDS = {
    "call": ("tools/call", "name", "server/tools#calling-tools"),
    "read": ("resources/read", "uri", "server/resources#reading-resources"),
    "prompt": ("prompts/get", "name", "server/prompts#getting-a-prompt"),
}
KEYS: dict[str, Any] = {**dict.fromkeys(["name", *KINDS], str), "arguments": dict, "answers": dict, "expect": dict}
EXPECTATIONS: dict[str, Any] = {"text": str, "contains": (str, list), "types": list, "structured": object, "error": int}
_WORDS = {
    str: "text",
    dict: "a mapping",
    list: "a list",
    int: "true, false or an error code",
    (str, list): "text or a list",
}


def load_cases(path: str | os.PathLike[str]) -> list[Check]:
    try:
        document = _parse(read_text(Path(path)))
        _only(document, {"version": object, "cases": list}, "the file")
        if document.get("version") != VERSION:
            raise ValueError(f"it needs `version: {VERSION}`, the only one that this mcpref reads")
        checks = [_case(case, f"case {number}") for number, case in enumerate(document.get("cases") or (), 1)]
        ids = [check.id for check in checks]
        if not ids:
            raise ValueError("it has no cases")
        if len(set(ids)) < len(ids):
            raise ValueError(f"two cases have the id {max(ids, key=ids.count)}; give one a `name`")
    except RecursionError:
        raise ConfigError(f"{os.fspath(path)}: it is nested too deeply") from None
    except ValueError as error:
        raise ConfigError(f"{os.fspath(path)}: {error}") from None
    return checks


def _parse(text: str) -> Any:
    """YAML's syntax with JSON's values: `no` and `2025-01-01` stay text, as a server expects them."""
    if text.lstrip().startswith("{"):
        try:
            return json.loads(text)  # which, unlike YAML, may be indented with tabs
        except ValueError:
            pass
    yaml = need("yaml", "reading a case file")
    budget = itertools.count()

    def plain(node: Any) -> Any:
        if next(budget) > MAX_VALUES:
            raise ValueError(f"it holds more than {MAX_VALUES} values")
        if node.id == "sequence":
            return [plain(item) for item in node.value]
        if node.id == "mapping":
            own = {str(key.value): plain(value) for key, value in node.value}
            if len(own) < len(node.value):
                raise ValueError(f"line {node.start_mark.line + 1}: a key is given twice")
            return {**(member(own, "<<", dict) or {}), **{key: value for key, value in own.items() if key != "<<"}}
        literal = r"(?i:true|false|null)|-?(0|[1-9]\d*)(\.\d+)?([eE][+-]?\d{1,2})?"
        if node.style or not re.fullmatch(f"{literal}|~?", node.value):
            return node.value
        return json.loads(node.value.lower().strip("~") or "null")

    try:
        root = yaml.compose(text, yaml.BaseLoader)
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)  # its own message would quote the line, which may hold a secret
        where = f"line {mark.line + 1}: " if mark else ""
        raise ValueError(f"{where}not valid YAML: {getattr(error, 'problem', None) or error.reason}") from None
    return root and plain(root)


def _only(value: Any, keys: dict[str, Any], where: str) -> None:
    if not isinstance(value, dict):
        raise ValueError(f"{where} must be a mapping with keys among {', '.join(keys)}")
    for key, item in value.items():
        if key not in keys:
            raise ValueError(f"{where} has the unknown key {key!r}; the keys are {', '.join(keys)}")
        if not isinstance(item, keys[key]) and not (item is None and keys[key] is dict):
            hint = "; put it in quotes" if keys[key] in (str, (str, list)) else ""
            raise ValueError(f"{where}: {key} must be {_WORDS[keys[key]]}{hint}")


def _case(case: Any, where: str) -> Check:
    _only(case, KEYS, where)
    _only(case.get("expect") or {}, EXPECTATIONS, f"{where}: expect")
    _only(case.get("answers") or {}, dict.fromkeys(CAPABILITY_FOR, dict), f"{where}: answers")
    kinds = [kind for kind in KINDS if kind in case]
    if len(kinds) != 1:
        raise ValueError(f"{where} needs exactly one of {', '.join(KINDS)}")
    kind, arguments = kinds[0], case.get("arguments") or {}
    method, key, spec = KINDS[kind]
    if kind == "read" and arguments:
        raise ValueError(f"{where}: a read takes no arguments")
    if kind == "prompt":  # whose arguments are all text
        arguments = {name: each if isinstance(each, str) else json.dumps(each) for name, each in arguments.items()}
    params = {key: case[kind], **({} if kind == "read" else {"arguments": arguments})}
    name = re.sub(r"[^\w.]+", "-", case.get("name") or case[kind]).strip("-")
    requirement = f"The case {case.get('name') or case[kind]!r} gives what its file expects."
    run = partial(_run, method, params, case.get("answers") or {}, case.get("expect") or {})
    return Check(f"case.{name}", requirement, dict.fromkeys(REVISIONS, CASE), STDIO + HTTP + SSE, spec, ASK, run)


def _run(method: str, params: Message, answers: Message, wanted: Message, server: Probe) -> None:
    if method == "tools/call":
        tool = server.tour.tool(params["name"])  # lists the tools before a call can change them
        if why := server.tour.hides({**tool, "name": params["name"]}):
            skip(f"the tool is not called: {why}")
    with server.answering(answers):
        turn = _use(server, method, params)
        for _ in range(MAX_ROUNDS):
            if turn.result is None or turn.complete is not None:
                break
            turn = _use(server, method, {**params, **_input(turn, answers)})
    failed = turn.result is None or turn.result.get("isError") is True
    error = wanted.get("error", False)
    expected = {True: "an error", False: "success"}[error] if isinstance(error, bool) else f"error {error}"
    expect(failed is error or (type(error) is int and turn.code == error), expected=expected, actual=turn)
    expect(failed or turn.complete is not None, expected="a complete result", actual=turn)
    for what, problem in _differences(turn, wanted):
        expect_none([(problem, turn)], expected=what)


def _use(server: Probe, method: str, params: Message) -> Turn:
    """A case that is turned away is an error and not a skip, since the user counts on it."""
    turn = server.tour.use(method, params)
    return turn if turn.answered and not turn.barred else lose(turn)


def _input(turn: Turn, answers: Message) -> Message:
    """What to add to the request when it is made again."""
    asked = {
        name: str(dig(each, "method")) for name, each in (member(turn.result, "inputRequests", dict) or {}).items()
    }
    lacking = [(f"it asked for {brief(method)}", turn) for method in asked.values() if method not in answers]
    expect_none(lacking, expected="no question but those in the case's answers")
    retry = {"inputResponses": {name: answers[method] for name, method in asked.items()}}
    state = dig(turn.result, "requestState")
    return {**(retry if asked else {}), **({} if state is None else {"requestState": state})}


def _differences(turn: Turn, wanted: Message) -> Iterator[tuple[str, str]]:
    parts = [*blocks(turn), *objects(turn.result, "contents"), *filter(None, [turn.error])]
    text = "\n".join(each for part in parts if isinstance(each := part.get("text", part.get("message")), str))
    if wanted.get("text", text) != text:
        yield f"the text {brief(wanted['text'])}", f"the text {brief(text, 200)}"
    contains = wanted.get("contains", [])
    for piece in contains if isinstance(contains, list) else [contains]:
        if str(piece) not in text:
            yield f"a text that contains {brief(piece)}", f"the text {brief(text, 200)}"
    types = [part.get("type") or ("blob" if "blob" in part else "text") for part in parts if part is not turn.error]
    if wanted.get("types", types) != types:
        yield f"the types {brief(wanted['types'])}", f"the types {brief(types)}"
    structured = dig(turn.result, "structuredContent")
    if "structured" in wanted and not _includes(structured, wanted["structured"]):
        yield f"structured content with {brief(wanted['structured'])}", brief(structured, 200)


def _includes(value: Any, part: Any) -> bool:
    """Equality, except that an object may have more members than are expected."""
    if isinstance(part, dict):
        return isinstance(value, dict) and all(key in value and _includes(value[key], part[key]) for key in part)
    if isinstance(part, list):
        return isinstance(value, list) and len(value) == len(part) and all(map(_includes, value, part))
    return bool(value == part) and isinstance(value, bool) == isinstance(part, bool)
