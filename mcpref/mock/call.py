"""Tools, prompts and resources, and what their functions can do while they run.

A function is written once for both eras. Where it asks for input, a legacy mock sends a request and waits; a modern
one answers `input_required` and runs the function again from the start when the client retries.
"""

from __future__ import annotations

import base64
import json
import re
import threading
import time
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Callable

from . import advice
from .context import INVALID_PARAMS, MISSING_CAPABILITY, Context, RpcError, key, mapping
from .revisions import LOG_LEVELS, META, Json, tailor

if TYPE_CHECKING:
    from typing_extensions import Unpack  # pyright: ignore[reportMissingModuleSource]

    from .fields import PromptFields, ResourceFields, ToolFields

# For each request: the capability that it needs, the revision that brought it, and the field that its result must have.
_INPUTS = {
    "elicitation/create": ("elicitation", "2025-06-18", "action"),
    "sampling/createMessage": ("sampling", "", "content"),
    "roots/list": ("roots", "", "roots"),
}
_STATE_SECONDS = 600
URI_VARIABLE = r"\{(\+?)(\w+)\}"


class Tool:
    """A tool for a mock to offer.

    `run` takes a `Call` and returns text, a plain dict for structured content, or a whole result. An exception becomes
    a result with `isError`. Without `run`, the tool returns its arguments as JSON. Other keywords are fields of the
    listing, spelt as on the wire: `description`, `inputSchema`, `annotations` and so on.
    """

    def __init__(
        self, name: str, run: Callable[[Call], str | Json] | None = None, **fields: Unpack[ToolFields]
    ) -> None:
        self.name = name
        self._run = run or (lambda call: json.dumps(call.arguments))
        self._listing: Json = {"name": name, **fields}
        self._listing.setdefault("inputSchema", {"type": "object"})

    def __repr__(self) -> str:
        return f"Tool({self.name!r})"

    @property
    def listing(self) -> Json:
        """Its entry in `tools/list`."""
        return self._listing

    def run(self, call: Call) -> str | Json:
        """Do its work, as the mock does for a `tools/call`."""
        return self._run(call)


class Prompt:
    """A prompt for a mock to offer.

    `run` is text, or takes a `Call` and returns text or a list of messages. In the list, text or a content block
    stands for a message from the user. Other keywords are fields of the listing, such as `description` and `arguments`.
    """

    def __init__(
        self, name: str, run: str | Callable[[Call], str | Sequence[str | Json]], **fields: Unpack[PromptFields]
    ) -> None:
        self.name, self._run = name, run
        self._listing: Json = {"name": name, **fields}
        if not all("name" in mapping(each) for each in fields.get("arguments", ())):
            raise ValueError(f"the arguments of the prompt {name} must be a list of dicts, each with a name")

    def __repr__(self) -> str:
        return f"Prompt({self.name!r})"

    @property
    def listing(self) -> Json:
        """Its entry in `prompts/list`."""
        return self._listing

    def run(self, call: Call) -> str | Sequence[str | Json]:
        """Make its messages, as the mock does for a `prompts/get`."""
        return self._run(call) if callable(self._run) else self._run


class Resource:
    """A resource for a mock to offer, or a template if `uri` has variables: `{name}`, or `{+name}` to allow slashes.

    `run` is text or bytes, or takes a `Call` and returns them; None means that there is no such resource. The call's
    `arguments` are the variables. Other keywords are fields of the listing, such as `name` and `mimeType`.
    """

    def __init__(
        self, uri: str, run: str | bytes | Callable[[Call], str | bytes | None], **fields: Unpack[ResourceFields]
    ) -> None:
        self.uri, self._run = uri, run
        self._listing: Json = {"uriTemplate" if "{" in uri else "uri": uri, "name": uri, **fields}
        if "{" in re.sub(URI_VARIABLE, "", uri):
            raise ValueError(f"the variables of the template {uri} must be written {{name}} or {{+name}}")

    def __repr__(self) -> str:
        return f"Resource({self.uri!r})"

    @property
    def listing(self) -> Json:
        """Its entry in `resources/list` or `resources/templates/list`."""
        return self._listing

    def run(self, call: Call) -> str | bytes | None:
        """Get its content, as the mock does for a `resources/read`."""
        return self._run(call) if callable(self._run) else self._run


class InputRequired(Exception):
    def __init__(self, result: Json) -> None:
        self.result = result


class ToolFailure(Exception):
    """The tool could not do its work, for the reason given."""


class Call:
    """One call of a tool: its `arguments`, its `meta`, its HTTP `headers` (in lower case) and its `revision`."""

    def __init__(self, ctx: Context, arguments: Json) -> None:
        self.arguments, self.meta, self.revision = arguments, ctx.meta, ctx.revision
        self.headers: dict[str, str] = ctx.http.headers if ctx.http else {}
        self._ctx = ctx
        self._answers = {**mapping(ctx.params.get("inputResponses")), **_open_state(ctx)} if ctx.modern else {}
        self._used: Json = {}

    def wait(self, seconds: float | None = None) -> None:
        """Sleep, by default for ever. If the call is cancelled or the mock stops, the tool ends here."""
        self._ctx.wait(seconds)

    def progress(self, progress: float, total: float | None = None, message: str | None = None) -> None:
        """Report progress, if the client asked for it."""
        if "progressToken" in self.meta:
            fields = {"progressToken": self.meta["progressToken"], "progress": progress, "total": total}
            params = {name: value for name, value in {**fields, "message": message}.items() if value is not None}
            self._ctx.notify("notifications/progress", tailor("progress", params, self.revision))

    def log(self, level: str, data: Any) -> None:
        """Send a log message, if the client wants that level."""
        if wants_log(self._ctx, level):
            self._ctx.notify("notifications/message", {"level": level, "logger": "mock", "data": data})

    def ask(self, method: str, params: Json | None = None) -> Json:
        """Ask the client for elicitation, sampling or roots, and return its result.

        In the modern era the tool is run again from its start for each answer, so ask before any side effect.
        """
        name = f"input-{len(self._used) + 1}"
        return self._ask_all({name: {"method": method, "params": params or {}}})[name]

    def _ask_all(self, requests: dict[str, Json]) -> dict[str, Json]:
        """Ask several questions in one round, and return the results under the same names."""
        ctx = self._ctx
        lacking = {name: needs for request in requests.values() for name, needs in lacks(ctx, request).items()}
        if lacking and ctx.server.guards("client-capability"):
            message = advice.missing_capability(ctx, lacking)
            if ctx.modern:
                raise RpcError(MISSING_CAPABILITY, message, {"requiredCapabilities": lacking}, status=400)
            raise ToolFailure(message)
        if not ctx.modern:
            return {name: _ask_now(ctx, request) for name, request in requests.items()}
        for name in requests.keys() & self._answers.keys():
            field = _INPUTS[requests[name]["method"]][2]
            if field not in mapping(self._answers[name]):
                cure = f"send the result object itself, which has {field}"
                raise RpcError(INVALID_PARAMS, f"The input response {name} is not a result of its request; {cure}")
            self._used[name] = self._answers[name]
        missing = {name: request for name, request in requests.items() if name not in self._used}
        if missing:
            state = _seal_state(ctx, self._used)
            raise InputRequired({"resultType": "input_required", "inputRequests": missing, "requestState": state})
        return {name: self._used[name] for name in requests}


class ServedCall(Call):
    """Every Call is one of these. It has what the mock's own tools need, and is not public."""

    @property
    def context(self) -> Context:
        return self._ctx

    def ask_all(self, requests: dict[str, Json]) -> dict[str, Json]:
        return self._ask_all(requests)


def served(call: Call) -> ServedCall:
    assert isinstance(call, ServedCall)
    return call


def wants_log(ctx: Context, level: str) -> bool:
    least = ctx.meta.get(META + "logLevel") if ctx.modern else ctx.session.log_level
    if least is None and ctx.server.guards("log-opt-in"):
        return False
    return least not in LOG_LEVELS[LOG_LEVELS.index(level) + 1 :] or not ctx.server.guards("log-filter")


def lacks(ctx: Context, request: Json) -> Json:
    """The capability that `request` needs and this client does not have; empty if there is none."""
    name, first, _ = _INPUTS[request["method"]]
    declared = ctx.capabilities.get(name) if ctx.revision >= first else None
    if mapping(request.get("params")).get("mode") == "url":
        return {} if "url" in mapping(declared) and ctx.revision >= "2025-11-25" else {name: {"url": {}}}
    if name == "elicitation" and "url" in mapping(declared) and "form" not in mapping(declared):
        return {name: {"form": {}}}
    return {name: {}} if declared is None else {}


def _ask_now(ctx: Context, request: Json) -> Json:
    request_id = f"mock-{next(ctx.session.ids)}"
    reply: Json = {}
    over = threading.Event()

    def answered(message: Json) -> None:
        reply.update(message)
        over.set()

    ctx.session.asked[key(request_id)] = answered
    ctx.finished.then(over.set)
    ctx.send({"jsonrpc": "2.0", "id": request_id, **request})
    over.wait()
    ctx.session.asked.pop(key(request_id), None)
    ctx.wait(0)
    if "error" in reply:
        raise ToolFailure(f"The client refused {request['method']}: {mapping(reply['error']).get('message')}")
    return mapping(reply.get("result"))


def _signature(ctx: Context, payload: str) -> str:
    """Binds state to its request. The key is no secret: the state holds only the client's own answers, and any
    process of the mock must be able to take the retry."""
    import hmac

    subject = ctx.params.get("name", ctx.params.get("uri"))
    signed = json.dumps([ctx.method, subject, ctx.params.get("arguments") or {}, payload], sort_keys=True)
    return hmac.new(b"mock request state", signed.encode(), "sha256").hexdigest()[:16]


def _seal_state(ctx: Context, answers: Json) -> str:
    payload = base64.urlsafe_b64encode(json.dumps([int(time.time()) + _STATE_SECONDS, answers]).encode()).decode()
    return f"{payload}.{_signature(ctx, payload)}"


def _open_state(ctx: Context) -> Json:
    """The answers of earlier rounds."""
    if "requestState" not in ctx.params:
        return {}
    payload, _, signature = str(ctx.params["requestState"]).partition(".")
    expiry, answers = 0, {}
    if signature == _signature(ctx, payload):
        expiry, answers = json.loads(base64.urlsafe_b64decode(payload))
    cure = "send it back unchanged with the same name and arguments, or start again without it"
    ctx.require(
        "request-state", expiry > time.time(), INVALID_PARAMS, f"requestState is altered or has expired; {cure}"
    )
    return answers
