"""The verbs that make one request: call, read, prompt and send.

With ``--format json`` each prints the server's result as it came. A tool that the config file hides is neither run nor
listed, by any of them.
"""

from __future__ import annotations

import json
import re
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import Any, TypeVar

from ..errors import Error, InvalidArguments, NotFound, RemoteError, ToolError
from ..masking import Secrets
from ..wire.content import Block, Embedded, ToolResult
from ..wire.jsonrpc import MISSING_CAPABILITY, URL_ELICITATION_REQUIRED, member
from ..wire.listings import Prompt, Tool
from . import content, output, person, servers, values
from .listing import prompt_schema, usage
from .output import Paint
from .parser import Args, Parser, suggestion
from .values import Json

Named = TypeVar("Named", Tool, Prompt)

_TIMEOUT = 30.0  # the client's default
_ARGUMENTS = "key=value, key:=json, key=@file, a JSON object, or - for one on stdin"


def call(cli: Parser) -> int:
    cli.add_server("one")
    cli.add_argument("tool", metavar="TOOL", help="the tool's name")
    cli.add_argument("words", metavar="ARGUMENT", nargs="*", default=[], help=_ARGUMENTS)
    cli.add_argument(
        "--validate", choices=("both", "in", "out", "none"), help="what to check against the tool's schemas"
    )
    cli.add_examples("demo add a=2 b=3", "demo show kind=image --save pictures", "echo text=hello -- mcpref mock")
    args, shelf = _parse_with_save(cli, "tool")
    visit = _Visit(args)
    tool = visit.find_tool(args.tool)
    arguments = visit.arguments(tool.input_schema)
    config = visit.server.config
    policy = {**config.policy, **config.tool_policies.get(tool.name, {})} if config else {}
    if "timeout_ms" in policy and not args.timeout:
        visit.timeout = policy["timeout_ms"] / 1000

    step = f"tools/call {tool.name}"
    with visit.request(step, tool.input_schema) as options:
        validate = args.validate or policy.get("validate")
        result = visit.client.call_tool(tool.name, arguments, validate=validate, raise_on_error=False, **options)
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
    visit = _Visit(args)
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
    visit = _Visit(args)
    schema = prompt_schema(visit.find("prompt", args.prompt, visit.client.list_prompts()))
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
    visit = _Visit(args, trace=wire, on_elicit=None)
    if args.method == "tools/call" and visit.server.config:
        name = str(params.get("name"))
        visit.refuse_hidden(name, visit.client.list_tools())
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

    The client turns some replies into errors of its own, and `send` is to show those too.
    """

    def __init__(self, method: str, trace: Callable[[Json], None] | None) -> None:
        self._method, self._trace = method, trace
        self._id: Any = None
        self.reply: Json | None = None

    def __call__(self, record: Json) -> None:
        message = member(record, "message", dict) or {}
        if record.get("direction") == "send":
            if message.get("method") == self._method:
                self._id = message.get("id")
        elif message and "method" not in message and str(message.get("id")) in (str(self._id), "None"):
            self.reply = message
        if self._trace:
            self._trace(record)


class _Visit:
    """A connection for one request, with the person at the terminal in attendance if there is one."""

    def __init__(self, args: Args, **more: Any) -> None:
        self._args = args
        self.server = servers.one(args)
        options = self.server.options
        self.timeout: float = options.get("timeout", _TIMEOUT)
        given = {name: options.get(name) for name in ("headers", "env", "auth", "proxies")}
        self.mask: Callable[[Any], Any] = Secrets.of(self.server.target, **given).mask
        self._person = person.Person(self.server.label)
        self.client = self.server.connect(
            args, **{"on_elicit": self._person.elicit if person.is_present() else None, **more}
        )

    def find_tool(self, name: str) -> Tool:
        tools = self.client.list_tools()
        self.refuse_hidden(name, tools)
        return self.find("tool", name, [tool for tool in tools if not self.server.hides(tool.raw)])

    def refuse_hidden(self, name: str, tools: list[Tool]) -> None:
        if reason := self.server.hides(next((tool.raw for tool in tools if tool.name == name), {"name": name})):
            raise NotFound(f"{name!r} is not offered: {reason}").at(self.client.name, "find the tool")

    def find(self, kind: str, name: str, items: list[Named]) -> Named:
        by_name = {item.name: item for item in items}
        if name not in by_name:
            hint = suggestion(name, by_name) or f"; it has {output.shorten(', '.join(by_name), 300) or 'none'}"
            raise NotFound(f"there is no {kind} {name!r}{hint}").at(self.client.name, f"find the {kind}")
        return by_name[name]

    def arguments(self, schema: Json) -> Json:
        if self._args.words:
            return values.arguments(self._args.words, schema)
        if values.properties(schema):
            return values.piped_arguments(self.timeout)
        return {} if schema.get("additionalProperties") is False else values.piped_arguments(0)

    @contextmanager
    def request(self, step: str, schema: Json | None = None) -> Iterator[Json]:
        """Yields the options for the request, and adds to its errors what the person needs next."""
        try:
            with self._person.clock(self.timeout, step) as timeout:
                yield {"timeout": timeout, "on_progress": person.show_progress if sys.stderr.isatty() else None}
        except InvalidArguments as error:
            if schema is not None:
                error.cause += f"; it takes {usage(schema) or 'no arguments'}"
            raise
        except RemoteError as error:
            if error.code == MISSING_CAPABILITY and "elicitation" in str(error.data):
                error.cause += "; a server's questions are asked only on a terminal, by call, read and prompt"
            if error.code == URL_ELICITATION_REQUIRED:
                for asked in member(error.data, "elicitations", list) or ():
                    output.note(f"{self.server.label} asks: {output.one_line(member(asked, 'message', str) or '')}")
                    person.show_url(member(asked, "url", str) or "")
            raise
        except Error as error:
            error.cause = re.sub(r'validate="(\w+)"', r"--validate \1", error.cause)  # a cure, in our spelling
            raise
        finally:
            output.status()


def _parse_with_save(cli: Parser, stem: str) -> tuple[Args, content.Shelf]:
    cli.add_argument("--save", metavar="DIR", help="save images, audio and blobs in this folder")
    args = cli.parse()
    return args, content.Shelf(args.save, getattr(args, stem))


def _say_raw(raw: Json, blocks: Iterable[Block], shelf: content.Shelf) -> None:
    for path in filter(None, map(shelf.save, blocks)):
        output.note(f"saved {path}")
    output.say_json(raw)
