"""Answering requests from a script.

- A repeated request gets its recorded answers in order. When they run out, it gets the last one again.
- The mock still does what belongs to the connection: sessions, headers, the choice of revision and subscriptions. That
  is why a recording from one transport replays on any other.
- An answer from the client's own revision is preferred. One from another is put in the client's form.
- Nothing here blocks, so answers are taken in the order in which the requests arrive. After a question, the client's
  reply carries the turn on.
"""

from __future__ import annotations

import json
import threading
from collections import Counter
from typing import Any, NoReturn

from .. import advice, methods
from ..admission import admit_session
from ..call import lacks, wants_log
from ..context import (
    HEADER_MISMATCH,
    INTERNAL_ERROR,
    INVALID_PARAMS,
    METHOD_NOT_FOUND,
    MISSING_CAPABILITY,
    UNSUPPORTED_VERSION,
    Context,
    RpcError,
    Silence,
    key,
    mapping,
)
from ..revisions import LOG_LEVELS, META, MODERN, Json
from . import conversion
from .matching import difference, essentials, nearest
from .script import LISTEN, OPENINGS, Script, Turn

# The statuses that Streamable HTTP gives these errors in the modern era.
_STATUSES = {METHOD_NOT_FOUND: 404, HEADER_MISMATCH: 400, MISSING_CAPABILITY: 400, UNSUPPORTED_VERSION: 400}
_SESSION_SETTINGS = ("resources/subscribe", "resources/unsubscribe", "logging/setLevel")
_SHOWN = 500  # Characters of a recorded value in an error's message.


class Player:
    """One run through a script, which all the clients of a mock share."""

    def __init__(self, script: Script) -> None:
        self.info = script.info
        self._script = script
        self._choices: dict[tuple[object, str], list[Turn]] = {}
        self._played: Counter[tuple[object, str]] = Counter()
        self._lock = threading.Lock()

    def result_for(self, ctx: Context) -> Json:
        if ctx.method in OPENINGS:
            return self._open(ctx)
        admit_session(ctx)
        params = essentials(ctx.params)
        found = self._script.find(ctx.method, params)
        if found is None:
            # A client sends these two of its own accord, whether or not the recorded one did.
            hears_lists = ctx.method == LISTEN and not mapping(params.get("notifications")).get("resourceSubscriptions")
            if ctx.method == "ping" or hears_lists:
                return methods.run(ctx)
            raise self._unrecorded(ctx, params)
        # A server's demand for a capability is repeated to any client that lacks it, and to no other.
        for required, refusal in self._script.demands.get(found, {}).values():
            if ctx.modern and not _declares(ctx.capabilities, required):
                _send_as_recorded(ctx, refusal)
        place = found, ctx.revision
        with self._lock:
            if place not in self._choices:
                self._choices[place] = _best(self._script.requests[found], ctx.revision)
            turns, count = self._choices[place], self._played[place]
            self._played[place] += 1
        return _Performance(ctx, turns, count).go_on()

    def _open(self, ctx: Context) -> Json:
        """Who the client is does not count. The mock negotiates as usual, and the recording says who the server is."""
        result = methods.run(ctx)
        script = self._script
        if turns := [turn for turn in script.openings if "capabilities" in mapping(turn.result)]:
            turn = _best(turns, ctx.revision)[0]
            ctx.finished.then(lambda: _notify_all(ctx, [*turn.before, *turn.after]))
            return conversion.opening(ctx, result, turn)
        failed = [turn for turn in script.openings if turn.method == ctx.method and turn.reply]
        if failed and not script.requests:
            ctx.session.revision = None
            _send_as_recorded(ctx, mapping(failed[0].reply))
        return conversion.invented_opening(ctx, result, script)

    def _unrecorded(self, ctx: Context, params: Json) -> RpcError:
        recorded = [(turns[0].method, turns[0].params) for turns in self._script.requests.values()]
        near = nearest(ctx.method, params, recorded)
        message, data = f"The recording has no {ctx.method} request", None
        if near is None:
            message += ", and nothing else but the handshake or server/discover"
        else:
            data = {"nearest": {"method": near[0], "params": near[1]}}
            if near[0] == ctx.method:
                where = difference(self._script.comparable(near[1]), self._script.comparable(params))
                message += f" with these params. The nearest differs at {_shown(where)}: {near[0]} {_shown(near[1])}"
                return RpcError(INVALID_PARAMS, message, data)
            message += f". The nearest is: {near[0]} {_shown(near[1])}"
        if conversion.is_offered(ctx.method, self._script):
            # A client would take "method not found" to mean that the list is empty, and its test would pass.
            return RpcError(INVALID_PARAMS, message, data)
        return RpcError(METHOD_NOT_FOUND, message, data, status=404 if ctx.modern else 200)


def _declares(capabilities: Json, required: Json) -> bool:
    return all(
        name in capabilities and _declares(mapping(capabilities[name]), mapping(parts))
        for name, parts in required.items()
    )


def _best(turns: list[Turn], revision: str) -> list[Turn]:
    """Those of the turns that are the most use to a client of this revision."""

    def rank(turn: Turn) -> tuple[bool, ...]:
        is_same_era = (turn.revision in MODERN) == (revision in MODERN)
        return (
            turn.is_about_request,
            turn.is_about_request or turn.reply is not None,
            is_same_era,
            turn.revision == revision,
        )

    best = max(map(rank, turns))
    return [turn for turn in turns if rank(turn) == best]


class _Performance:
    """One request being answered. `count` is how often it has been made before."""

    def __init__(self, ctx: Context, turns: list[Turn], count: int) -> None:
        self._ctx, self._turns = ctx, turns
        self._turn = turns[min(count, len(turns) - 1)]
        self._is_rerun = count >= len(turns)
        self._position = 0  # In the turn's `before`.
        self._answers: list[Json] = []  # What the client has said so far.

    def go_on(self) -> Json:
        """Return the result, or raise Silence if the request has to wait or has been answered otherwise."""
        ctx, turn = self._ctx, self._turn
        conversion.require_possible(ctx, turn)
        if turn.method == LISTEN and turn.is_about_request and "error" not in mapping(turn.reply):
            self._listen()
        while self._position < len(turn.before):
            message = turn.before[self._position]
            self._position += 1
            if "id" in message:
                self._ask(message)
            else:
                self._notify([message])
        if turn.reply is None:
            if turn.is_about_request:
                raise Silence  # The recorded client gave up, and so must this one.
            raise RpcError(INTERNAL_ERROR, f"The recording has this {turn.method} request, but no answer to it")
        ctx.finished.then(lambda: self._notify(turn.after))
        if turn.result is None:
            _send_as_recorded(ctx, turn.reply)
        if ctx.method in _SESSION_SETTINGS:
            methods.run(ctx)
        return conversion.result(ctx, turn)

    def _notify(self, messages: list[Json]) -> None:
        # A change is told once. A client that reads again after each one would otherwise never stop.
        _notify_all(self._ctx, [message for message in messages if not (self._is_rerun and _is_change(message))])

    def _listen(self) -> NoReturn:
        """The subscription stays open even if the recorded one ended, since later turns tell their changes on it."""
        ctx, turn = self._ctx, self._turn
        acknowledgments = (each for each in turn.before if each["method"].endswith("/acknowledged"))
        granted = mapping(mapping(next(acknowledgments, {}).get("params")).get("notifications"))
        methods.open_subscription(ctx, [name for name, value in granted.items() if value])
        self._notify([message for message in turn.before if _is_change(message)])
        raise Silence

    def _ask(self, question: Json) -> None:
        ctx = self._ctx
        if self._position - 1 not in self._turn.answers:
            return  # The recorded server went on without an answer, so the question is no part of its result.
        if lacking := lacks(ctx, question):
            raise RpcError(INVALID_PARAMS, advice.missing_capability(ctx, lacking))
        request_id = f"mock-{next(ctx.session.ids)}"
        ctx.session.asked[key(request_id)] = self._answered
        ctx.finished.then(lambda: ctx.session.asked.pop(key(request_id), None))
        ctx.send({**question, "id": request_id})
        raise Silence

    def _answered(self, reply: Json) -> None:
        self._answers.append(reply)
        self._ctx.server.settle(self._ctx, self._follow_answers)

    def _follow_answers(self) -> Json:
        """Go on with a turn in which the recorded client said the same, since the result may depend on it."""
        for turn in (self._turn, *self._turns):
            places = sorted(turn.answers)[: len(self._answers)]
            said = zip(places, self._answers)
            if len(places) == len(self._answers) and all(_agrees(turn, place, reply) for place, reply in said):
                self._turn, self._position = turn, places[-1] + 1
                return self.go_on()
        place = self._position - 1
        method, answer = self._turn.before[place]["method"], _gist(self._turn.answers[place])
        message = f"The recording has no such answer to {method}. The nearest is: {_shown(answer)}"
        raise RpcError(INVALID_PARAMS, message, {"nearest": {"method": method, "result": answer}})


def _agrees(turn: Turn, place: int, reply: Json) -> bool:
    return difference(_gist(turn.answers[place]), _gist(reply)) is None


def _gist(reply: Json) -> Json | str:
    """Any refusal of a question is as good as another."""
    return "an error" if "error" in reply else essentials(reply.get("result"))


def _is_change(message: Json) -> bool:
    return bool(message["method"].endswith(("/list_changed", "/resources/updated")))


def _notify_all(ctx: Context, messages: list[Json]) -> None:
    for message in messages:
        _notify(ctx, message)


def _notify(ctx: Context, message: Json) -> None:
    """Send a recorded notification, if this client has asked for its kind."""
    method, params = message["method"], dict(mapping(message.get("params")))
    if meta := {
        name: each for name, each in mapping(params.pop("_meta", {})).items() if name != META + "subscriptionId"
    }:
        params["_meta"] = meta
    if _is_change(message):
        ctx.server.broadcast(method, params)
        return
    if method == "notifications/progress":
        if "progressToken" not in ctx.meta:
            return
        params["progressToken"] = ctx.meta["progressToken"]
    is_log = method == "notifications/message" and params.get("level") in LOG_LEVELS
    if is_log and not wants_log(ctx, params["level"]):
        return
    if not ctx.finished.is_set():
        ctx.notify(method, params)
    elif not ctx.modern:  # Only a session has a place for what follows a reply.
        Context(ctx.server, ctx.session, ctx.session.channel, {}).notify(method, params)


def _send_as_recorded(ctx: Context, reply: Json) -> NoReturn:
    """For an error, or a result that is not even an object."""
    code = mapping(reply.get("error")).get("code")
    ctx.status = _STATUSES.get(code, 200) if ctx.modern and isinstance(code, int) else 200
    ctx.send({**reply, "id": ctx.id})
    ctx.finish()
    raise Silence


def _shown(value: Any) -> str:
    text = json.dumps(value)
    return text if len(text) <= _SHOWN else text[:_SHOWN] + "..."
