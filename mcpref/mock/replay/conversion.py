"""Giving a recorded result to a client of another revision.

A plain result differs between revisions only in fields that can be added or left out. Questions and tasks have other
messages in each era, so those are replayed only in their own.
"""

from __future__ import annotations

from ..context import INTERNAL_ERROR, Context, RpcError, mapping
from ..revisions import META, MODERN, Json, tailor, tailor_result, tailor_tool
from .script import Script, Turn

_MODERN_FIELDS = ("resultType", "ttlMs", "cacheScope")
_AREAS = {"completion": "completions", **{name: name for name in ("tools", "resources", "prompts", "logging")}}


def require_possible(ctx: Context, turn: Turn) -> None:
    if ctx.modern == (turn.revision in MODERN):
        return
    is_task = turn.method.startswith("tasks/") or "task" in turn.params
    if turn.answers or is_task or mapping(turn.result).get("resultType", "complete") != "complete":
        problem = f"The recorded answer has a question or a task, which only a client of {turn.revision} can follow"
        raise RpcError(INTERNAL_ERROR, f"{problem}; speak that revision, or record again in {ctx.revision}")


def result(ctx: Context, turn: Turn) -> Json:
    recorded = mapping(turn.result)
    if turn.revision == ctx.revision:
        return recorded
    if ctx.modern:
        is_cacheable = ctx.method.endswith(("/list", "/read"))
        return {"ttlMs": 0, "cacheScope": "private", **recorded} if is_cacheable else recorded
    kept = {name: value for name, value in recorded.items() if name not in (*_MODERN_FIELDS, "_meta")}
    if meta := {name: each for name, each in mapping(recorded.get("_meta")).items() if name != META + "serverInfo"}:
        kept["_meta"] = meta
    if ctx.method == "tools/list":
        return {**kept, "tools": [tailor_tool(tool, ctx.revision) for tool in kept["tools"]]}
    return tailor_result(kept, ctx.revision) if ctx.method == "tools/call" and "task" not in kept else kept


def opening(ctx: Context, own: Json, turn: Turn) -> Json:
    """The result of `initialize` or `server/discover`, given the mock's `own` and a recorded one."""
    recorded = mapping(turn.result)
    if turn.method != ctx.method:
        capabilities = {
            name: each for name, each in mapping(recorded["capabilities"]).items() if name in _AREAS.values()
        }
        return _describing(ctx, own, capabilities, recorded.get("instructions"))
    if not ctx.modern:
        return {**recorded, "protocolVersion": own["protocolVersion"]}
    return {**recorded, "supportedVersions": own["supportedVersions"]}


def invented_opening(ctx: Context, own: Json, script: Script) -> Json:
    """A modern client need not ask `server/discover`, and a recording may have lost its start."""
    used = _areas_used(script)
    capabilities: Json = {capability: {} for area, capability in _AREAS.items() if area in used}
    return _describing(ctx, own, capabilities, None)


def is_offered(method: str, script: Script) -> bool:
    """Whether the method belongs to a capability that the recorded server declared, or was seen to use."""
    area = method.partition("/")[0]
    declared = {name for turn in script.openings for name in mapping(mapping(turn.result).get("capabilities"))}
    return _AREAS.get(area) in declared or area in _areas_used(script)


def _areas_used(script: Script) -> set[str]:
    return {method.partition("/")[0] for method, _ in script.requests} & _AREAS.keys()


def _describing(ctx: Context, own: Json, capabilities: Json, instructions: object) -> Json:
    described = {name: value for name, value in own.items() if name not in ("instructions", "_meta")}
    described["capabilities"] = tailor("capabilities", capabilities, ctx.revision)
    if instructions is not None:
        described["instructions"] = instructions
    # In the modern era, every reply gets the server's name anyway.
    return described if ctx.modern else {**described, "serverInfo": tailor("server", ctx.server.info, ctx.revision)}
