"""Servers that die, go deaf, or will not die. Whatever lingers here gives up after a minute."""

from __future__ import annotations

import os
import signal
import sys
import time
from typing import NoReturn

from ..context import INTERNAL_ERROR, Context, Host, RpcError, Silence, mapping
from ..hooks import on_eof, on_incoming, on_start, once
from ..revisions import META, MODERN, STDIO
from ..server import Server
from ..stdio import exit_at_once, note_end, write

CALL = "tools/call"
_LINGER = 60


def crash() -> NoReturn:
    write(2, b"Starting the engines\nFatal: the warp core is missing\n")
    exit_at_once(3)


def _start_grandchild(server: Host) -> None:
    """It inherits the pipes, and ignores SIGTERM."""
    import subprocess

    code = f"import signal, time; signal.signal(signal.SIGTERM, signal.SIG_IGN); time.sleep({_LINGER})"
    server.state["grandchild"] = grandchild = subprocess.Popen([sys.executable, "-I", "-S", "-c", code])
    server.journal.add("started", grandchild.pid)


@on_start(over=STDIO)
def exit_at_start(server: Server) -> None:
    """Writes to stderr and exits with code 3 before reading anything."""
    crash()


@on_incoming(CALL, over=STDIO)
@once
def exit_mid_call(ctx: Context) -> None:
    """Writes to stderr and exits with code 3 during the first call."""
    crash()


@on_incoming(CALL, over=STDIO)
@once
def killed_mid_call(ctx: Context) -> None:
    """Is killed by a signal during the first call."""
    note_end("the server was ended by a signal")
    os.kill(os.getpid(), getattr(signal, "SIGKILL", signal.SIGTERM))


@on_incoming(CALL, over=STDIO)
@once
def exit_leaving_grandchild(ctx: Context) -> None:
    """Exits with code 3 during the first call, while a child of its own holds the pipes open."""
    _start_grandchild(ctx.server)
    crash()


@on_incoming(CALL, over=STDIO)
@once
def closes_stdout(ctx: Context) -> None:
    """Closes stdout during the first call, and lives on."""
    note_end("the server closed its stdout")
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
    raise Silence


@on_incoming(CALL, over=STDIO)
@once
def exit_after_call(ctx: Context) -> None:
    """Answers the first call, then exits with code 0."""
    ctx.reply(ctx.server.result_for(ctx))
    exit_at_once(0)


@on_incoming("ping", "server/discover")
def goes_deaf(ctx: Context) -> None:
    """Leaves the first ping after the first call unanswered, like a peer that has silently gone."""
    if ctx.server.state.get("called") and ctx.server.once("goes_deaf"):
        raise Silence


@on_incoming(CALL, name="goes-deaf")
def _note_the_call(ctx: Context) -> None:
    ctx.server.state["called"] = True


@on_incoming("subscriptions/listen", revisions=MODERN)
def subscription_ends(ctx: Context) -> None:
    """Ends the first subscription to a resource as soon as it has acknowledged it."""
    wanted = ctx.params.get("notifications")
    if mapping(wanted).get("resourceSubscriptions") and ctx.server.once("subscription_ends"):
        meta = {"_meta": {META + "subscriptionId": ctx.id}}
        ctx.notify("notifications/subscriptions/acknowledged", {"notifications": wanted, **meta})
        ctx.reply(meta)
        raise Silence


@on_eof()
def ignores_eof(server: Server) -> None:
    """Lives on when stdin ends."""
    time.sleep(_LINGER)


@on_start(over=STDIO)
def ignores_eof_and_sigterm(server: Server) -> None:
    """Lives on when stdin ends, and ignores SIGTERM."""
    signal.signal(signal.SIGTERM, signal.SIG_IGN)


on_eof(name="ignores-eof-and-sigterm")(ignores_eof)


@on_start(over=STDIO)
def leaves_grandchild(server: Server) -> None:
    """Starts a child of its own, which outlives it and ignores SIGTERM."""
    _start_grandchild(server)


@on_incoming("subscriptions/listen", "resources/subscribe", over=STDIO)
def refuses_to_resubscribe(ctx: Context) -> None:
    """Refuses the second subscription to a resource, as a server may that has only just been restarted."""
    wanted = ctx.params.get("uri") or mapping(ctx.params.get("notifications")).get("resourceSubscriptions")
    if wanted and not ctx.server.once("first_subscription") and ctx.server.once("second_subscription"):
        raise RpcError(INTERNAL_ERROR, "Not ready")


@on_incoming(CALL, over=STDIO)
@once
def freezes(ctx: Context) -> None:
    """Stops dead during the first call."""
    if sys.platform == "win32":
        import ctypes

        ctypes.PyDLL("kernel32").Sleep(int(_LINGER * 1000))  # A call through PyDLL keeps the GIL, so no thread runs.
    else:
        os.kill(os.getpid(), signal.SIGSTOP)
