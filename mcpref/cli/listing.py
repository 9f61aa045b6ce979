"""The subcommands that describe servers: info, tools, resources and prompts.

Each is a pair: one function asks a client and returns JSON, and one prints that JSON for a person.
"""

from __future__ import annotations

import json
import sys
from collections.abc import Callable
from functools import partial
from typing import Any

from .. import layout
from ..client.client import Client
from ..errors import Error, NoThread
from ..system.mailbox import SIGNAL_DELAY
from ..system.threads import start_thread
from ..wire import listings
from ..wire.jsonrpc import member
from . import output, servers, values
from .output import Paint
from .parser import Args, Parser
from .values import Json

_HINTS = {"readOnlyHint": "read-only", "destructiveHint": "destructive", "idempotentHint": "idempotent"}


def info(cli: Parser) -> int:
    cli.add_server("any")
    return _describe(cli.parse(), _ask_info, _show_info)


def tools(cli: Parser) -> int:
    cli.add_server("any")
    cli.add_argument("name", metavar="NAME", nargs="?", help="show this one tool in full")
    cli.add_argument("--allow", action="append", metavar="GLOB", help="keep SERVER_TOOL names that match; !GLOB drops")
    cli.add_examples(
        "demo", "demo add", "--allow 'docs_*' --allow '!docs_delete*' --format openai", "-- python server.py"
    )
    args = cli.parse(formats=("text", "json", "openai", "openai-responses", "anthropic", "gemini", "prompt"))
    needs_hub = args.allow or args.format not in ("text", "json") or not servers.named(args)
    if args.name is not None:
        if needs_hub:
            cli.error("NAME goes with the formats text and json; for the others, choose tools with --allow alone")
        return _describe(args, lambda server, client: server.find_tool(client, args.name).raw, _show_tool)
    if needs_hub:
        from .hub import all_tools

        return all_tools(args)
    return _describe(args, _ask_tools, _show_tools)


def resources(cli: Parser) -> int:
    cli.add_server("any")
    return _describe(cli.parse(), _ask_resources, _show_resources)


def prompts(cli: Parser) -> int:
    cli.add_server("any")
    return _describe(cli.parse(), _ask_prompts, _show_prompts)


def _describe(args: Args, ask: Callable[[servers.Server, Client], Any], show: Callable[[Any], None]) -> int:
    """Ask the named server, or all configured ones at once. Among many, one that fails does not stop the rest."""
    if servers.named(args):
        server = servers.one(args)
        (output.say_json if args.format == "json" else show)(ask(server, server.connect(args)))
        return 0

    answers: dict[str, Any] = {}

    def work(server: servers.Server) -> None:
        try:
            with server.connect(args) as client:
                answers[server.label] = ask(server, client)
        except Exception as error:
            answers[server.label] = error

    every, threads = servers.every(args), {}
    for server in every:
        try:
            threads[server.label] = start_thread("describe", partial(work, server))
        except NoThread:
            work(server)
    names = [server.label for server in every]
    failed = False
    for name in names:
        while name in threads and threads[name].is_alive():
            threads[name].join(SIGNAL_DELAY)
        answer = answers[name]
        if isinstance(answer, Error):
            failed, answers[name] = True, {"error": str(answer)}
            output.complain(str(answer))
        elif isinstance(answer, Exception):
            raise answer
        elif args.format == "text":
            output.say(Paint(f"== {output.one_line(name)} ==", "bold"))
            show(answer)
    if args.format == "json":
        output.say_json({name: answers[name] for name in names})
    return int(failed)


def _ask_info(server: servers.Server, client: Client) -> Json:
    return {
        "server": client.server.raw,
        "protocol_version": client.protocol_version,
        "transport": client.transport,
        "capabilities": client.capabilities,
        "instructions": client.instructions,
    }


def _show_info(answer: Json) -> None:
    server = listings.server_info(answer["server"])
    offers = []
    for name, settings in answer["capabilities"].items():
        flags = [key for key, on in settings.items() if on is not False] if isinstance(settings, dict) else []
        offers.append(f"{name} ({', '.join(flags)})" if flags else name)
    facts = {
        "name": server.name,
        "title": server.title,
        "version": server.version,
        "description": server.description,
        "website": server.website_url,
        "revision": answer["protocol_version"],
        "transport": answer["transport"],
        "capabilities": ", ".join(offers) or "none",
    }
    output.table((Paint(name, "bold"), text) for name, text in facts.items() if text)
    if answer["instructions"]:
        output.say("\n", answer["instructions"].strip())


def _ask_tools(server: servers.Server, client: Client) -> list[Json]:
    offered = []
    for tool in client.list_tools(timeout=server.timeout):
        reason = server.hides(tool.raw)
        if reason is None:
            offered.append(tool.raw)
        elif server.config and not server.config.hides(tool.raw):  # Unlike a filter's work, the pin's is unexpected.
            output.warn(client.secrets.excerpt(f"mcp[{client.name}]: leaving out '{tool.name}': {reason}", 2000))
    return offered


def _show_tools(answer: list[Json]) -> None:
    for tool in map(listings.tool, answer):
        _entry(tool.name, usage(tool.input_schema), _hints(tool), tool.description or tool.title)
    if not answer:
        output.note("There are no tools.")


def _show_tool(answer: Json) -> None:
    """How to call it and all of its description. Then every other member as JSON, since a model may read those too."""
    tool = listings.tool(answer)
    _entry(tool.name, usage(tool.input_schema), _hints(tool), None)
    for line in (tool.description or "").strip().splitlines():
        output.say_wrapped(line, indent="    " if line else "")
    room = min(output.columns(sys.stdout), 120) if sys.stdout.isatty() else 100
    for key, value in answer.items():
        if key not in ("name", "description"):
            head = f"{output.one_line(key)}: "
            output.say(Paint(head, "bold"), "\n".join(layout.lines(value, room, head)).removeprefix(head))


def _hints(tool: listings.Tool) -> str:
    return ", ".join(word for hint, word in _HINTS.items() if tool.annotations.get(hint) is True)


def _ask_resources(server: servers.Server, client: Client) -> Json:
    return {
        "resources": [resource.raw for resource in client.list_resources(timeout=server.timeout)],
        "resourceTemplates": [template.raw for template in client.list_resource_templates(timeout=server.timeout)],
    }


def _show_resources(answer: Json) -> None:
    found = [(r.uri, r.mime_type, r) for r in map(listings.resource, answer["resources"])]
    patterns = [(t.uri_template, t.mime_type, t) for t in map(listings.resource_template, answer["resourceTemplates"])]
    rows = [
        (Paint(uri, "bold"), item.name, mime_type or "", item.description or item.title or "")
        for uri, mime_type, item in [*found, *patterns]
    ]
    if rows:
        output.table(rows, header=("URI", "NAME", "TYPE", "DESCRIPTION"), clip=True)
    else:
        output.note("There are no resources.")


def _ask_prompts(server: servers.Server, client: Client) -> list[Json]:
    return [prompt.raw for prompt in client.list_prompts(timeout=server.timeout)]


def _show_prompts(answer: list[Json]) -> None:
    for prompt in map(listings.prompt, answer):
        _entry(prompt.name, usage(prompt_schema(prompt)), "", prompt.description or prompt.title)
    if not answer:
        output.note("There are no prompts.")


def _entry(name: str, arguments: str, hints: str, description: str | None) -> None:
    """A line that shows how to call it, and the first paragraph of its description."""
    tail: list[output.Piece] = [f" {arguments}" if arguments else "", Paint(f"  ({hints})" if hints else "", "dim")]
    output.say(Paint(output.one_line(name), "bold"), *tail)
    if description:
        output.say_wrapped(output.one_line(description.strip().partition("\n\n")[0]), indent="    ")


def prompt_schema(prompt: listings.Prompt) -> Json:
    return {
        "properties": {argument.name: {"type": "string"} for argument in prompt.arguments},
        "required": [argument.name for argument in prompt.arguments if argument.required],
    }


def usage(schema: Json) -> str:
    """A schema's properties as they would be typed, such as ``text=STRING [count=INTEGER]``."""
    words = []
    for name, field in values.properties(schema).items():
        choices = [c if isinstance(c, str) else json.dumps(c) for c in member(field, "enum", list) or ()]
        kinds = [kind.upper() for kind in values.types(field, schema) if kind != "null"]
        word = f"{name}={output.shorten('|'.join(choices or kinds), 60) or 'VALUE'}"
        words.append(word if name in (member(schema, "required", list) or ()) else f"[{word}]")
    return output.one_line(" ".join(words))
