"""The subcommands that look at many servers, or at one over time: ping, status, watch, and tools over all servers.

A server that fails is shown with its cause, once, and never keeps the others from being shown.
"""

from __future__ import annotations

import dataclasses
import itertools
import logging
import queue
import sys
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Any

from ..client.client import Client
from ..client.events import Event
from ..errors import ConfigError, Error
from ..hub import Descriptor, Hub, ServerConfig, ServerView
from ..hub.listing import counts
from ..hub.views import LatencySample, ProbeResult
from ..system.mailbox import SIGNAL_DELAY
from ..system.threads import at_once
from ..trace import log
from . import events, output, servers
from .output import Paint, Piece
from .parser import Args, Parser, seconds
from .values import Json

_SPARKS = 20


def ping(cli: Parser) -> int:
    cli.add_server("any")
    cli.add_examples("", "-c servers.yaml --format json", "-- python server.py")
    args = cli.parse()
    pings = [_ping_in_shell(args)] if args.shell else _ping_all(_start(args))
    if args.format == "json":
        output.say_json(pings)
    else:
        output.table(map(_ping_row, pings))
    return int(not all(each["ok"] for each in pings))


def status(cli: Parser) -> int:
    cli.add_server("any")
    cli.add_argument("--watch", action="store_true", help="keep pinging, and show the latencies as they come")
    cli.add_argument("--interval", type=seconds, default=2, metavar="SECONDS", help="between rounds (default: 2)")
    cli.add_argument("--count", type=int, metavar="N", help="stop watching after N rounds")
    cli.add_examples("", "demo --watch --interval 0.5")
    args = cli.parse()
    if args.count is not None and not args.watch:
        cli.error("--count needs --watch")
    rounds = _rounds(cli, args.count) if args.watch else [0]
    hub = _start(args)
    for number in rounds:
        time.sleep(args.interval if number else 0)
        _probe(hub)
        views = _views(hub)
        if args.format == "json":
            output.say_json([dataclasses.asdict(view) for view in views], indent=None if args.watch else 2)
            continue
        if args.watch and output.is_screen(sys.stdout):
            sys.stdout.write("\x1b[H\x1b[2J")
        elif number:
            output.say()
        header = ["SERVER", "STATE", "TRANSPORT", "TOOLS", "RESOURCES", "PROMPTS", "LATENCY", "ERRORS/MIN", "DETAIL"]
        output.table((_status_row(hub, view, args.watch) for view in views), header=header, clip=args.watch)
    return 0


def watch(cli: Parser) -> int:
    cli.add_server("one")
    cli.add_argument("uri", metavar="URI", help="the resource to follow")
    cli.add_argument("--read", action="store_true", help="read the resource after each change, and show its text")
    cli.add_argument("--count", type=int, metavar="N", help="stop after N changes")
    cli.add_examples("files file:///notes/today.md --read")
    args = cli.parse()
    rounds, server = _rounds(cli, args.count), servers.one(args)
    if args.shell:
        args.shell.watch(args, lambda event: _show_change(args, server, args.shell.client, event, output.note))
        output.note(f"Watching {args.uri}; unwatch stops.")
        return 0

    heard: queue.Queue[Event] = queue.Queue(10_000)
    # Without pings, a dead server would look like a quiet one.
    keep_alive = (server.config and server.config.keep_alive) or 30

    def keep(event: Event) -> None:
        if not heard.full():  # It is full only if nobody reads our output.
            heard.put(event)

    client = server.connect(args, on_event=keep, keep_alive=keep_alive)
    client.subscribe(args.uri)
    output.note(f"Watching {args.uri}; Ctrl-C stops.")
    state = "online"
    for _ in rounds:
        while (event := _next_event(heard)).kind != "mcp.resource_updated":
            if event.kind == "mcp.state":
                state = events.show_state(event, state)
        _show_change(args, server, client, event, output.say)
    return 0


def _next_event(heard: queue.Queue[Event]) -> Event:
    while True:
        with suppress(queue.Empty):
            return heard.get(timeout=SIGNAL_DELAY)


def _show_change(args: Args, server: servers.Server, client: Client, event: Event, say: Callable[..., None]) -> None:
    change = {"time": event.time, "server": server.label, "uri": str(event.data.get("uri") or args.uri)}
    if args.read:
        try:
            change["text"] = client.read_resource(str(change["uri"]), timeout=server.timeout).text
        except Error as error:  # The change may have been its removal.
            output.complain(str(error))
    if args.format == "json":
        say(output.json_text(change, indent=None))
    else:
        clock = time.strftime("%H:%M:%S  ", time.localtime(event.time))
        say(Paint(clock, "dim"), output.one_line(str(change["uri"])), f"\n{change['text']}" if "text" in change else "")


def all_tools(args: Args) -> int:
    hub = _start(args, unnamed="server")
    tools = hub.tools(args.allow)
    if args.format == "text":
        output.table(((Paint(tool.name, "bold"), tool.description) for tool in tools), clip=True)
        if not tools:
            output.note("No tool matches --allow; '*' matches all." if args.allow else "There are no tools.")
    elif args.format == "prompt":
        if appendix := tools.to_prompt():
            output.say(appendix)
    else:
        exports: dict[str, Callable[[], object]] = {
            "openai": tools.to_openai,
            "openai-responses": lambda: tools.to_openai(api="responses"),
            "anthropic": tools.to_anthropic,
            "gemini": tools.to_gemini,
        }
        output.say_json(exports[args.format]() if args.format in exports else list(map(_tool_json, tools)))
    down = [view for view in _views(hub) if view.state != "online"]
    for view in down:
        output.complain(f"mcp[{view.name}]: {view.state}: {view.last_error}")
    return int(bool(down))


def _start(args: Args, unnamed: str | None = None) -> Hub:
    """A started hub over the servers that the command line means, which is closed when the subcommand ends."""
    configs = [_config(server, server.name or unnamed or server.label) for server in servers.every(args)]
    hub = Hub(configs, trace=args.tracer)
    args.cleanup.callback(hub.close)

    def is_not_shown_anyway(record: logging.LogRecord) -> bool:
        return not hasattr(record, "skipped_server")

    log.addFilter(is_not_shown_anyway)
    args.cleanup.callback(log.removeFilter, is_not_shown_anyway)
    output.status(f"Connecting to {', '.join(config.name for config in configs)} ...")
    try:
        hub.start()
    finally:
        output.status()
    if args.log_level:
        _show_logs(hub, args.log_level)
    return hub


def _show_logs(hub: Hub, level: str) -> None:
    """Show the log messages of the servers that have come up."""
    clients = {view.name: hub.client(view.name) for view in _views(hub) if view.state == "online"}

    def show(event: Event) -> None:
        if event.server in clients:
            events.show_log(event, clients[event.server].secrets)

    hub.events.subscribe(show, kinds=["mcp.log"])
    at_once(lambda client: events.ask_for_logs(client, level), list(clients.values()))


def _config(server: servers.Server, name: str) -> ServerConfig:
    """The server's entry with the command line applied. None is required here: its failure is what is to be shown."""
    if server.config is not None and server.config.error:
        return dataclasses.replace(server.config, required=False)
    target, options = server.target, server.options
    fields: dict[str, Any] = {"url" if isinstance(target, str) else "command": target, **options, "required": False}
    if server.config is None:
        return ServerConfig(name, **fields, auth=server.auth())
    # The timeout is in `options` by now, where the command line may have overridden it.
    policy = {key: value for key, value in server.config.policy.items() if key != "timeout_ms"}
    try:
        return dataclasses.replace(server.config, **fields, policy=policy)
    except ConfigError as error:  # For example, --transport sse does not fit a server that is a command.
        return dataclasses.replace(server.config, required=False, error=error.cause)


def _views(hub: Hub) -> list[ServerView]:
    page = hub.registry.list_servers()
    views = page.servers
    while page.next_page_token:
        page = hub.registry.list_servers(page_token=page.next_page_token)
        views += page.servers
    return views


def _probe(hub: Hub) -> dict[str, ProbeResult]:
    """Ping the servers that are online. The others are being tried already."""
    probes: dict[str, ProbeResult] = {}
    online = [view.name for view in _views(hub) if view.state == "online"]
    at_once(lambda name: probes.setdefault(name, hub.registry.probe(name)), online)
    return probes


def _rounds(cli: Parser, count: int | None) -> Iterable[int]:
    if count is not None and count < 1:
        cli.error("--count must be 1 or more")
    return itertools.count() if count is None else range(count)


def _ping_all(hub: Hub) -> list[Json]:
    probes, pings = _probe(hub), []
    keys = ("name", "transport", "protocol_version", "tool_count", "resource_count", "prompt_count")
    for view in _views(hub):
        probe = probes.get(view.name) or ProbeResult(False, 0, view.last_error or view.state)
        outcome = {"ok": probe.ok, "latency": probe.latency if probe.ok else None, "error": probe.error}
        pings.append({**{key: getattr(view, key) for key in keys}, **outcome})
    return pings


def _ping_in_shell(args: Args) -> Json:
    """The same facts over the shell's connection, which no hub holds."""
    server = servers.one(args)
    client, timeout = server.connect(args), server.timeout
    latency = client.ping(timeout=timeout)
    return {
        "name": server.label,
        "transport": client.transport,
        "protocol_version": client.protocol_version,
        "tool_count": sum(not server.hides(tool.raw) for tool in client.list_tools(timeout=timeout)),
        "resource_count": len(client.list_resources(timeout=timeout)),
        "prompt_count": len(client.list_prompts(timeout=timeout)),
        "ok": True,
        "latency": latency,
        "error": None,
    }


def _ping_row(ping: Json) -> list[Piece]:
    name = Paint(ping["name"], "bold")
    if not ping["ok"]:
        return [name, Paint("failed", "red"), ping["error"] or ""]
    offered = counts(ping["tool_count"], ping["resource_count"], ping["prompt_count"])
    speaks = [ping["transport"], ping["protocol_version"] or ""]
    return [name, Paint("ok", "green"), *speaks, _milliseconds(ping["latency"]), offered]


def _status_row(hub: Hub, view: ServerView, watching: bool) -> list[Piece]:
    latency = _milliseconds(view.latency)
    if watching:
        latency = f"{latency:>8} {_sparkline(hub.registry.health(view.name, 3600).samples[-_SPARKS:]):<{_SPARKS}}"
    failing = view.state != "online" or view.errors_per_minute
    detail = (failing and view.last_error) or view.url or " ".join(view.command or ())
    numbers = map(str, (view.tool_count, view.resource_count, view.prompt_count))
    state = Paint(view.state, events.STATE_STYLES[view.state])
    return [Paint(view.name, "bold"), state, view.transport, *numbers, latency, str(view.errors_per_minute), detail]


def _sparkline(samples: list[LatencySample]) -> str:
    """Scaled from zero to the slowest, with an x for each failure."""
    bars = "▁▂▃▄▅▆▇█" if output.is_utf8(sys.stdout) else "_.-=+*%#"
    slowest = max((each.latency for each in samples if each.ok), default=0) or 1
    return "".join(bars[round(each.latency / slowest * 7)] if each.ok else "x" for each in samples)


def _milliseconds(latency: float | None) -> str:
    return "-" if latency is None else f"{latency * 1000:.1f} ms"


def _tool_json(tool: Descriptor) -> dict[str, Any]:
    keys = (
        "name",
        "export_name",
        "server",
        "remote_name",
        "description",
        "input_schema",
        "output_schema",
        "annotations",
    )
    return {key: getattr(tool, key) for key in keys}
