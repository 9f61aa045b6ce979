"""The subcommands that make one request: call, read, prompt and send; and task, which takes up a detached call.

With ``--format json`` each prints the server's result as it came. A tool that the config file hides is neither run nor
listed, by any of them.
"""

from __future__ import annotations

import json
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Any

from ..errors import ConfigError, Error, InvalidArguments, RemoteError, Timeout, ToolError
from ..wire.content import Block, Embedded, ToolResult
from ..wire.jsonrpc import MODERN_ERRORS, member
from ..wire.quirks.messages import echoed_id
from . import content, output, servers, values
from .listing import prompt_schema
from .output import Paint
from .parser import Args, Parser
from .values import Json
from .visit import Visit

_HOW_TO_RESUME = "the task was not cancelled: repeat this command to wait again, or add --cancel"
_ARGUMENTS = "key=value, key:=json, key=@file, a JSON object, or - for one on stdin"


def call(cli: Parser) -> int:
    cli.add_server("one")
    cli.add_argument("tool", metavar="TOOL", help="the tool's name")
    cli.add_argument("words", metavar="ARGUMENT", nargs="*", default=[], help=_ARGUMENTS)
    cli.add_argument(
        "--validate", choices=("both", "in", "out", "none"), help="what to check against the tool's schemas"
    )
    cli.add_argument("--detach", action="store_true", help="start it as a task, and print the id for 'mcpref task'")
    cli.add_examples("demo add a=2 b=3", "demo show kind=image --save pictures", "echo text=hello -- mcpref mock")
    args, shelf = _parse_with_save(cli, "tool")
    server = servers.one(args)
    if args.detach and not isinstance(server.target, str) and not args.shell:
        # The tool would be stopped halfway, and its id would lead nowhere.
        raise ConfigError("--detach needs an HTTP server, since a stdio server and its tasks end with this command")
    visit = Visit(args, server)
    tool = server.find_tool(visit.client, args.tool)
    arguments = visit.arguments(tool.input_schema)
    config = visit.server.config
    policy = {**config.policy, **config.tool_policies.get(tool.name, {})} if config else {}
    if "timeout_ms" in policy and not args.timeout:
        visit.timeout = policy["timeout_ms"] / 1000

    step = f"tools/call {tool.name}"
    validate = args.validate or policy.get("validate")
    with visit.request(step, tool.input_schema) as options:
        if not args.detach:
            result = visit.client.call_tool(tool.name, arguments, validate=validate, raise_on_error=False, **options)
        else:
            started = visit.client.start_task(tool.name, arguments, validate=validate, timeout=options["timeout"])
            if started.id is not None:
                return _say_task(args, started.raw, started.id)
            output.note("The server gave the result at once, so there is no task.")
            result = started.result(raise_on_error=False)
    return _finish_call(args, visit, step, result, shelf)


def task(cli: Parser) -> int:
    cli.add_server("one")
    cli.add_id("the task's id, as 'mcpref call --detach' printed it")
    cli.add_argument("--cancel", action="store_true", help="ask the server to stop it, and print its status")
    cli.add_examples("docs 786512e2 --timeout 600", "https://example.com/mcp 786512e2 --cancel")
    args, shelf = _parse_with_save(cli, "id")
    visit = Visit(args, servers.one(args))
    handle = visit.client.task(args.id)
    if args.cancel:
        handle.cancel(timeout=visit.timeout)
        status = "unknown"
        with suppress(RemoteError):  # A server may forget a task as soon as it is cancelled.
            status = handle.status(timeout=visit.timeout)
        return _say_task(args, {**handle.raw, "taskId": args.id, "status": status}, status)

    step = "wait for a task"
    try:
        with visit.request(step) as options:
            try:
                result = handle.result(timeout=options["timeout"], raise_on_error=False)
            except BaseException:
                # A question that is open is about to be dismissed. If the server heard that, the task would go on
                # without its answer. The shell has to accept that, since it needs its connection.
                if not args.shell:
                    visit.client.close()
                raise
    except Timeout as error:
        error.cause += f"; {_HOW_TO_RESUME}"
        raise
    except KeyboardInterrupt:
        raise KeyboardInterrupt(_HOW_TO_RESUME) from None
    return _finish_call(args, visit, step, result, shelf)


def _say_task(args: Args, description: Json, text: str) -> int:
    if args.format == "json":
        output.say_json(description)
    else:
        output.say_content(text)
    return 0


def _finish_call(args: Args, visit: Visit, step: str, result: ToolResult, shelf: content.Shelf) -> int:
    """Print a tool's result, and raise if it reports a failure."""
    if args.format == "json":
        _say_raw(result.raw, result.content, shelf)
    else:
        _say_result(result, shelf)
    if result.is_error:
        raise ToolError(visit.mask(result.text) or "the tool failed").at(visit.client.name, step)
    return 0


def _say_result(result: ToolResult, shelf: content.Shelf) -> None:
    content.show(result.parts if result.is_error else result.content, shelf)  # a failure's text is in its message
    if result.structured is None:
        if not result.content and not result.is_error:
            output.note("The tool returned nothing.")
    elif not result.text:
        output.say_json(result.structured)
    elif not _repeats(result.text, result.structured):
        output.note(Paint("There is also structured content; --format json shows it.", "dim"))


def _repeats(text: str, structured: Any) -> bool:
    """Whether the text says all that the structured content does. SDKs wrap a plain value in an object of one key."""
    spellings = [structured, *(structured.values() if isinstance(structured, dict) and len(structured) == 1 else ())]
    with suppress(ValueError, RecursionError):
        if json.loads(text) in spellings:
            return True
    return text in spellings


def read(cli: Parser) -> int:
    cli.add_server("one")
    cli.add_argument("uri", metavar="URI", help="the resource's URI")
    cli.add_examples("demo mock://readme", "demo mock://pixel --save pictures")
    args, shelf = _parse_with_save(cli, "uri")
    visit = Visit(args, servers.one(args))
    with visit.request("resources/read") as options:
        result = visit.client.read_resource(args.uri, **options)
    first = result.contents[0] if len(result.contents) == 1 else None
    if args.format == "json":
        _say_raw(result.raw, result.contents, shelf)
    elif isinstance(first, Embedded) and first.text is not None:
        output.say_content(first.text, end="")  # so that `> file` is an exact copy
    else:
        content.show(result.contents, shelf)
    return 0


def prompt(cli: Parser) -> int:
    cli.add_server("one")
    cli.add_argument("prompt", metavar="PROMPT", help="the prompt's name")
    cli.add_argument("words", metavar="ARGUMENT", nargs="*", default=[], help=_ARGUMENTS)
    cli.add_examples("demo review code='x = 1' language=go")
    args, shelf = _parse_with_save(cli, "prompt")
    visit = Visit(args, servers.one(args))
    prompts = visit.client.list_prompts(timeout=visit.timeout)
    schema = prompt_schema(servers.find(visit.client, "prompt", args.prompt, prompts))
    arguments = visit.arguments(schema)
    step = f"prompts/get {args.prompt}"
    with visit.request(step, schema) as options:
        for name in schema["required"]:
            if name not in arguments:
                raise InvalidArguments(f"{name!r} is required").at(visit.client.name, step)
        result = visit.client.get_prompt(args.prompt, arguments, **options)
    blocks = [message.content for message in result.messages]
    if args.format == "json":
        _say_raw(result.raw, blocks, shelf)
    else:
        content.show(blocks, shelf, [message.role for message in result.messages])
    return 0


def send(cli: Parser) -> int:
    cli.add_server("one")
    cli.add_argument("method", metavar="METHOD", help="such as tools/list")
    cli.add_argument("params", metavar="JSON", nargs="?", help="the params: a JSON object, @file, or - for stdin")
    cli.add_examples("demo tools/list", """demo resources/read '{"uri": "mock://readme"}'""")
    args = cli.parse()
    if args.method.startswith("notifications/"):
        cli.error("a notification gets no reply, and send takes only requests")
    params = values.json_object(args.params) if args.params else {}
    wire = _Wire(args.method, args.tracer)
    visit = Visit(args, servers.one(args), trace=wire, on_elicit=None)
    if args.method == "tools/call" and visit.server.config:
        name = str(params.get("name"))
        visit.server.refuse_hidden(visit.client, name, visit.client.list_tools())
    wire.reply = None
    try:
        with visit.request(args.method) as options:
            result = visit.client.request(args.method, params, **options)
    except Error:
        if wire.reply and wire.reply.get("error") is not None:
            output.say_json({"error": wire.reply["error"]})
        result = member(wire.reply, "result", dict) or {}
        if result.get("resultType") != "input_required":
            raise
    if args.method == "tools/list" and (listed := member(result, "tools", list)):
        result["tools"] = [tool for tool in listed if not (member(tool, "name", str) and visit.server.hides(tool))]
    output.say_json(result)
    return 0


class _Wire:
    """A trace that keeps the reply to the latest request of one method, with its secrets masked.

    The client turns some replies into errors of its own, and `send` is to show those too. A trace has all that was on
    the wire, so what the client would not take for the reply has to be passed over here as well.
    """

    def __init__(self, method: str, trace: Callable[[Json], None] | None) -> None:
        self._method, self._trace = method, trace
        self._id: Any = None
        self._exchange: str | None = None  # The label of the request's own POST.
        self._heads: dict[str, Json] = {}  # The `http` record of each exchange's latest response.
        self.reply: Json | None = None

    def __call__(self, record: Json) -> None:
        message = member(record, "message", dict) or {}
        if record.get("direction") == "send":
            if message.get("method") == self._method:
                self._id, self._exchange = message.get("id"), record.get("exchange")
        elif record["kind"] == "http":
            self._heads[record["exchange"]] = record
        elif message and "method" not in message and self._is_reply(message, record.get("exchange", "")):
            self.reply = message
        if self._trace:
            self._trace(record)

    def _is_reply(self, response: Json, exchange: str) -> bool:
        has_our_id, is_our_exchange = echoed_id(response.get("id")) == self._id, exchange == self._exchange
        head = self._heads.get(exchange, {})
        status = head.get("status", 200)
        if status >= 300:
            # These are the rules of `status_error`. Any other body only describes the HTTP error.
            wants_login = status == 401 or (status == 403 and "insufficient_scope" in str(head["headers"]))
            is_an_answer = has_our_id or member(response.get("error"), "code", int) in MODERN_ERRORS
            return is_our_exchange and is_an_answer and not wants_login and status != 429
        if is_our_exchange:
            return has_our_id or response.get("error") is not None  # The exchange shows what an error is about.
        return has_our_id or response.get("id") is None


def _parse_with_save(cli: Parser, stem: str) -> tuple[Args, content.Shelf]:
    cli.add_argument("--save", metavar="DIR", help="save images, audio and blobs in this directory")
    args = cli.parse()
    return args, content.Shelf(args.save, getattr(args, stem))


def _say_raw(raw: Json, blocks: Iterable[Block], shelf: content.Shelf) -> None:
    for path in filter(None, map(shelf.save, blocks)):
        output.note(f"saved {path}")
    output.say_json(raw)
