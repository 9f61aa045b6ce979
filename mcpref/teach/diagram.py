"""Steps as a Mermaid sequence diagram.

An HTTP request or response and the message or body that it carries are one arrow, as in "POST tools/list (id 2)".
A login's authorization server and browser are participants of their own.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

from .step import AUTHORIZATION_SERVER, BROWSER, SERVER, Places, Step

_ARROWS = {"request": "->>", "notification": "-)", "result": "-->>"}
_OTHER_PEERS = {AUTHORIZATION_SERVER: "A", BROWSER: "B"}
_NOT_PLAIN = re.compile(r"[^\w ./(),:=?'-]")


def mermaid(steps: Sequence[Step]) -> str:
    """A sequence diagram of the messages, the HTTP around them, and the notes."""
    places = Places(steps)
    names = {name: f"S{index}" for index, name in enumerate(places.servers, 1)}
    peers = {step.peer for step in steps}
    lines = ["sequenceDiagram", "    participant C as client"]
    lines += [f"    participant {short} as {_label(name)}" for name, short in names.items()]
    lines += [f"    participant {short} as {peer}" for peer, short in _OTHER_PEERS.items() if peer in peers]
    for text, parts in _entries(steps):
        step = parts[-1]
        peer = names[step.server] if step.peer == SERVER else _OTHER_PEERS[step.peer]
        text = _label(f"({step.connection}) {text}" if places.has_many_connections and step.connection else text)
        is_sent = step.direction == "send"
        plain = "->>" if is_sent else "-->>"
        arrow = _ARROWS.get(step.kind, "--x" if any(part.failed for part in parts) else plain)
        if step.direction is None and not step.is_message:
            lines.append(f"    Note over C,{peer}: {text}")
        else:
            lines.append(f"    C{arrow}{peer}: {text}" if is_sent else f"    {peer}{arrow}C: {text}")
        lines += [f"    Note over C,{peer}: {each.status}: {each.id}" for part in parts for each in part.findings]
    return "\n".join(lines)


def _entries(steps: Sequence[Step]) -> Iterator[tuple[str, tuple[Step, ...]]]:
    """For each arrow or note: its text, and the steps that it stands for."""
    shown = [step for step in steps if step.findings or _is_shown(step)]
    index = 0
    while index < len(shown):
        step, following = shown[index], shown[min(index + 1, len(shown) - 1)]
        # A client records a message before the request that carries it. Everyone else records it after.
        http, carried = (step, following) if step.kind == "http" else (following, step)
        if _carries(http, carried):
            start = http.title.partition(" ")[0] if http.direction == "send" else f"{http.title},"
            yield f"{start} {carried.title}", (http, carried)
            index += 2
        else:
            yield step.title, (step,)
            index += 1


def _is_shown(step: Step) -> bool:
    if step.kind == "sse":  # Most events only wrap a message, which has its own arrow.
        return step.title.startswith("SSE event: endpoint")
    if step.kind == "end":  # An orderly ending is left out, but a hang-up may be how a request was cancelled.
        return step.failed or bool(step.exchange and step.sentence)
    return step.is_message or step.kind in ("http", "body", "unparsed", "note")


def _carries(http: Step, carried: Step) -> bool:
    if http.kind != "http" or not (carried.is_message or carried.kind in ("body", "unparsed")):
        return False
    if _route(http) != _route(carried):
        return False
    if http.direction == "send":
        return http.title.startswith("POST")
    return http.number < carried.number and http.title != "HTTP 202"


def _route(step: Step) -> tuple[object, ...]:
    return step.server, step.connection, step.exchange, step.direction


def _label(text: str) -> str:
    """Text that Mermaid cannot take for syntax or HTML: all but plain characters become entities."""
    text = " ".join(text.split())
    text = text if len(text) <= 100 else text[:97] + "..."
    return _NOT_PLAIN.sub(lambda match: f"#{ord(match[0])};" if match[0].isprintable() else "?", text) or "?"
