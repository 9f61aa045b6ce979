"""What a recorded server said to each request.

- A reply belongs to the request in its HTTP exchange, or else to the newest open request with its id on its connection.
  So a version 1 recording, which has no labels, counts as one connection.
- Progress belongs to the request with its token. Anything else that the server sent belongs to the request that was
  under way, and if none was, it follows the latest one.
- Each record is looked at once.
"""

from __future__ import annotations

from typing import Any

from ..context import HEADER_MISMATCH, INVALID_REQUEST, MISSING_CAPABILITY, UNSUPPORTED_VERSION, key, mapping
from ..revisions import LEGACY, META, MODERN, REVISIONS, Json
from . import records
from .matching import MASK, canonical, difference, essentials

OPENINGS = ("initialize", "server/discover")
LISTEN = "subscriptions/listen"
_QUESTIONS = ("elicitation/create", "sampling/createMessage", "roots/list")
_ABOUT_THE_ENVELOPE = (INVALID_REQUEST, HEADER_MISMATCH, MISSING_CAPABILITY, UNSUPPORTED_VERSION)
_MAY_ASK = ("tools/call", "prompts/get", "resources/read", "tasks/result")


class Turn:
    """One recorded request, and all that the server sent because of it."""

    def __init__(self, request: Json, revision: str) -> None:
        self.method: str = request["method"]
        self.id, self.params, self.revision = request["id"], essentials(request.get("params")), revision
        self.before: list[Json] = []  # The notifications and questions that came before the reply.
        self.answers: dict[int, Json] = {}  # The client's reply to each question, by the question's place in `before`.
        self.reply: Json | None = None
        self.after: list[Json] = []
        self.status = 200
        self.was_cancelled = False

    @property
    def result(self) -> Json | None:
        result = mapping(self.reply).get("result")
        return result if isinstance(result, dict) else None

    @property
    def error(self) -> Json:
        return mapping(mapping(self.reply).get("error"))

    @property
    def is_about_request(self) -> bool:
        """Whether its outcome came from the request itself, and not from its session, headers or connection."""
        if self.reply is not None:
            return self.status < 400 and self.error.get("code") not in _ABOUT_THE_ENVELOPE
        if self.method == LISTEN:
            return bool(self.before)
        # A list or a poll is cancelled because its client is closing, and not because it is slow.
        return self.was_cancelled and self.method in _MAY_ASK


class _Connection:
    """What is known of one connection at some point of the recording. Ids and tokens are kept by their `key`."""

    def __init__(self) -> None:
        self.revision: str | None = None
        self.latest: Turn | None = None
        self.open: dict[str, list[Turn]] = {}
        self.may_ask: list[Turn] = []
        self.by_token: dict[str, Turn] = {}
        self.by_task: dict[str, Turn] = {}  # The latest `tasks/result` for each task.
        self.questions: dict[str, tuple[Turn, int]] = {}

    def under_way(self) -> Turn | None:
        """The newest open request of those during which a server may ask."""
        while self.may_ask and (self.may_ask[-1].reply is not None or self.may_ask[-1].was_cancelled):
            self.may_ask.pop()
        return self.may_ask[-1] if self.may_ask else None


class _Reader:
    """Gathers records into turns."""

    def __init__(self) -> None:
        self.turns: list[Turn] = []
        self._connections: dict[str, _Connection] = {}
        self._exchanges: dict[str, dict[str, Turn]] = {}  # The requests of each HTTP exchange, by id.
        self._statuses: dict[str, int] = {}
        self._revision = LEGACY[-1]  # That of the latest handshake, for a connection whose own is not on record.

    def take(self, record: Json) -> None:
        # An exchange has its own key even without a label, so that the status in an old recording is the latest one.
        exchange = key([record.get("server"), record.get("exchange")])
        requests = self._exchanges.setdefault(exchange, {}) if "exchange" in record else {}
        if record["kind"] == "http" and isinstance(record.get("status"), int):
            if record.get("method") == "POST":
                self._statuses[exchange] = record["status"]
        elif record["kind"] == "end" and record.get("by") == "client":
            for turn in requests.values():
                turn.was_cancelled |= turn.revision in MODERN  # Only there does hanging up cancel a request.
        elif record["kind"] == "message":
            label = key([record.get("server"), record.get("connection")])
            connection = self._connections.get(label) or self._connections.setdefault(label, _Connection())
            body = record.get("message")
            for message in map(mapping, body if isinstance(body, list) else [body]):
                if record.get("direction") == "send":
                    self._from_client(message, connection, requests)
                elif "method" in message:
                    self._from_server(message, connection, requests)
                elif "result" in message or "error" in message:
                    self._reply(message, connection, requests, self._statuses.get(exchange, 200))

    def _from_client(self, message: Json, connection: _Connection, requests: dict[str, Turn]) -> None:
        method, params = message.get("method"), mapping(message.get("params"))
        if method == "notifications/cancelled":
            for turn in connection.open.get(key(params.get("requestId")), [])[-1:]:
                turn.was_cancelled = True
        elif method is None and (question := connection.questions.pop(key(message.get("id")), None)):
            turn, place = question
            if turn.reply is None:
                turn.answers[place] = message
        elif isinstance(method, str) and "id" in message and key(message["id"]) not in requests:
            meta = mapping(params.get("_meta"))
            is_modern = META + "protocolVersion" in meta
            turn = Turn(message, MODERN[-1] if is_modern else connection.revision or self._revision)
            self.turns.append(turn)
            requests[key(turn.id)] = turn
            if method not in (
                "ping",
                "server/discover",
            ):  # A client sends these by the clock, so a replay may see none.
                connection.latest = turn
            connection.open.setdefault(key(turn.id), []).append(turn)
            if method in _MAY_ASK:
                connection.may_ask.append(turn)
            if method == "tasks/result":
                connection.by_task[key(params.get("taskId"))] = turn
            if "progressToken" in meta:
                connection.by_token[key(meta["progressToken"])] = turn

    def _reply(self, message: Json, connection: _Connection, requests: dict[str, Turn], status: int) -> None:
        turn = requests.get(key(message.get("id")))
        if turn is None and message.get("id") is None:
            turn = _only(requests)  # An error may have no id.
        waiting = connection.open.get(key(message.get("id")), [])
        while turn is None and waiting:
            turn = waiting.pop()
            turn = turn if turn.reply is None else None
        # mcpref's client keeps the exchange when it sends a refused message again, so a better reply may follow.
        if turn is None or (turn.reply is not None and turn.is_about_request):
            return
        turn.reply, turn.status = message, status if "error" in message else 200
        if turn.method == "initialize" and turn.result is not None:
            turn.revision = connection.revision = self._revision = str(turn.result.get("protocolVersion"))

    def _from_server(self, message: Json, connection: _Connection, requests: dict[str, Turn]) -> None:
        method, params = message["method"], mapping(message.get("params"))
        meta, carrier = mapping(params.get("_meta")), _only(requests)
        if "id" in message:
            task_id = mapping(meta.get(META + "related-task")).get("taskId")
            turn = carrier or connection.by_task.get(key(task_id)) or connection.under_way()
            # A ping, or a question between calls, is no part of any answer.
            if method in _QUESTIONS and turn and turn.method in _MAY_ASK and turn.reply is None:
                connection.questions[key(message["id"])] = turn, len(turn.before)
                turn.before.append(message)
            return
        if method == "notifications/cancelled" or not isinstance(method, str):
            return  # Its id would mean nothing in a replay.
        if method == "notifications/progress":
            turn = carrier or connection.by_token.get(key(params.get("progressToken")))
        elif method == "notifications/subscriptions/acknowledged":
            turn = carrier or next(reversed(connection.open.get(key(meta.get(META + "subscriptionId")), [])), None)
        elif carrier and carrier.method != LISTEN:
            turn = carrier
        else:
            turn = connection.under_way() or connection.latest
        if turn:
            (turn.before if turn.reply is None else turn.after).append(message)


def _only(requests: dict[str, Turn]) -> Turn | None:
    return next(iter(requests.values())) if len(requests) == 1 else None


class Script:
    """One server's part of a recording, ready to be looked up. It never changes, so any thread may read it."""

    def __init__(self, path: str, server: str | None) -> None:
        reader = _Reader()
        self.openings: list[Turn] = []
        self.requests: dict[tuple[str, str], list[Turn]] = {}  # By method and canonical params.
        # The capabilities that the server demanded for a request, each with its refusal.
        self.demands: dict[tuple[str, str], dict[str, tuple[Json, Json]]] = {}
        self._masked: dict[str, list[tuple[Json, tuple[str, str]]]] = {}  # Those with a secret, by method.
        self._origins: dict[str, int] = {}  # For each `requestState`, a number for the request that it answered.
        try:
            for record in records.of_one_server(records.read(path), server, path):
                reader.take(record)
            self._index(reader.turns)
        except RecursionError:
            raise ValueError(f"{path} holds a message that is nested too deeply") from None
        self.revisions = _revisions(reader.turns, path)
        self.info: Json = next(filter(None, (records.server_info(turn.result) for turn in reader.turns)), {})

    def find(self, method: str, params: Json) -> tuple[str, str] | None:
        """The key in `requests` of the recorded request that these essentials match."""
        params = self.comparable(params)
        exact = method, canonical(params)
        if exact in self.requests:
            return exact
        return next((found for masked, found in self._masked.get(method, ()) if not difference(masked, params)), None)

    def comparable(self, params: Json) -> Json:
        """A server may give the same request a new `requestState` each time. They all stand for that request."""
        origin = self._origins.get(key(params["requestState"])) if "requestState" in params else None
        return params if origin is None else {**params, "requestState": [origin]}

    def _index(self, turns: list[Turn]) -> None:
        numbers: dict[tuple[str, str], int] = {}
        for turn in turns:
            if turn.method in OPENINGS:
                self.openings.append(turn)
                continue
            params = self.comparable(turn.params)
            found = turn.method, canonical(params)
            if found not in numbers and MASK in found[1]:
                self._masked.setdefault(turn.method, []).append((params, found))
            number = numbers.setdefault(found, len(numbers))
            self.requests.setdefault(found, []).append(turn)
            if turn.reply and turn.error.get("code") == MISSING_CAPABILITY:
                required = mapping(mapping(turn.error.get("data")).get("requiredCapabilities"))
                self.demands.setdefault(found, {})[canonical(required)] = required, turn.reply
            if turn.result and "requestState" in turn.result:
                self._origins.setdefault(key(turn.result["requestState"]), number)


def _revisions(turns: list[Turn], path: str) -> tuple[str, ...]:
    """The revisions that the server was seen to speak, or said that it speaks."""
    spoken: list[Any] = []
    for turn in turns:
        if turn.method == "server/discover":
            # Some legacy servers answer the probe with an empty result.
            versions = mapping(turn.result).get("supportedVersions")
            spoken += versions if isinstance(versions, list) else []
        elif turn.result is not None and (turn.revision not in MODERN or "resultType" in turn.result):
            spoken.append(turn.revision)
    # A recording in which everything failed is replayed too.
    spoken = spoken or [turn.revision for turn in turns if turn.reply and turn.method != "server/discover"]
    if not spoken:
        raise ValueError(f"{path} holds no answered request, so there is nothing to replay")
    known = tuple(revision for revision in REVISIONS if revision in spoken)
    if not known:
        raise ValueError(f"the server in {path} speaks {spoken[0]!r}, and the mock only {', '.join(REVISIONS)}")
    return known
