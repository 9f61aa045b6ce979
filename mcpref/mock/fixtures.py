"""The tools, resources and prompts that the official conformance suite calls by name.

They answer when called but are in no list, which keeps the lists short for everyone else.
"""

from __future__ import annotations

import base64
import json
from typing import Any, Callable

from .call import Call, Prompt, Tool, ToolFailure, lacks, served
from .demo import BLOCKS, PNG, embedded, form, resource, text, toggle_extra
from .revisions import Json

_STRING = {"type": "string"}
_ROOTS: Json = {"method": "roots/list", "params": {}}


def _sampling(prompt: str) -> Json:
    params = {"messages": [{"role": "user", "content": text(prompt)}], "maxTokens": 100}
    return {"method": "sampling/createMessage", "params": params}


def _asks(*rounds: dict[str, Json], saying: str = "Answers") -> Callable[[Call], str]:
    """A tool that asks each round of questions in turn, and repeats the answers."""
    return lambda call: f"{saying}: {json.dumps([served(call).ask_all(requests) for requests in rounds])}"


def _returns(*blocks: Json) -> Callable[[Call], Json]:
    return lambda call: {"content": list(blocks)}


def _fail(call: Call) -> str:
    raise ToolFailure("This tool fails on purpose.")


def _log(call: Call) -> str:
    for words in ("Tool execution started", "Tool processing data", "Tool execution completed"):
        call.log("info", words)
        call.wait(0.05)
    return "Logged."


def _progress(call: Call) -> str:
    for done in (0, 50, 100):
        call.progress(done, 100)
        call.wait(0.05)
    return "Finished."


def _ask_what_is_declared(call: Call) -> str:
    return _asks({name: each for name, each in _EVERY_KIND.items() if not lacks(served(call).context, each)})(call)


def _titled(*values: str) -> list[Json]:
    return [{"const": value, "title": value.title()} for value in values]


_NAME = form("What is your name?", name=_STRING)
_CONFIRM = {"confirm": form("Go on?", ok={"type": "boolean"})}
_EVERY_KIND = {"user_name": _NAME, "greeting": _sampling("Write a greeting."), "client_roots": _ROOTS}
_DEFAULTS = form(
    "Every field has a default.",
    name={"type": "string", "default": "John Doe"},
    age={"type": "integer", "default": 30},
    score={"type": "number", "default": 95.5},
    status={"type": "string", "enum": ["active", "inactive", "pending"], "default": "active"},
    verified={"type": "boolean", "default": True},
)
_OPTIONS = {"type": "string", "enum": ["option1", "option2", "option3"]}
_ENUMS = form(
    "Every field is a choice.",
    untitledSingle=_OPTIONS,
    titledSingle={"type": "string", "oneOf": _titled("value1", "value2", "value3")},
    legacyEnum={"type": "string", "enum": ["opt1", "opt2", "opt3"], "enumNames": ["One", "Two", "Three"]},
    untitledMulti={"type": "array", "items": _OPTIONS},
    titledMulti={"type": "array", "items": {"anyOf": _titled("value1", "value2", "value3")}},
)
_EMBEDDED = embedded("test://embedded-resource", "text/plain", text="Embedded text.")

_RUN: dict[str, Callable[[Call], Any]] = {
    "simple_text": _returns(BLOCKS["text"]),
    "image_content": _returns(BLOCKS["image"]),
    "audio_content": _returns(BLOCKS["audio"]),
    "embedded_resource": _returns(_EMBEDDED),
    "multiple_content_types": _returns(BLOCKS["text"], BLOCKS["image"], _EMBEDDED),
    "error_handling": _fail,
    "tool_with_logging": _log,
    "logging_tool": _log,
    "tool_with_progress": _progress,
    "sampling": lambda call: _asks({"model": _sampling(call.arguments["prompt"])})(call),
    "elicitation": lambda call: _asks({"user": form(call.arguments["message"], username=_STRING, email=_STRING)})(call),
    "elicitation_sep1034_defaults": _asks({"defaults": _DEFAULTS}),
    "elicitation_sep1330_enums": _asks({"enums": _ENUMS}),
    "missing_capability": _asks({"model": _sampling("Say anything.")}),
    "streaming_elicitation": _asks({"user_name": _NAME}),
    "trigger_tool_change": lambda call: toggle_extra(call, "tools"),
    "trigger_prompt_change": lambda call: toggle_extra(call, "prompts"),
    "input_required_result_elicitation": _asks({"user_name": _NAME}),
    "input_required_result_sampling": _asks({"capital_question": _sampling("What is the capital of France?")}),
    "input_required_result_list_roots": _asks({"client_roots": _ROOTS}),
    "input_required_result_request_state": _asks(_CONFIRM, saying="state-ok"),
    "input_required_result_tampered_state": _asks(_CONFIRM),
    "input_required_result_multiple_inputs": _asks(_EVERY_KIND),
    "input_required_result_multi_round": _asks({"step1": _NAME}, {"step2": form("Which colour?", color=_STRING)}),
    "input_required_result_capabilities": _ask_what_is_declared,
}
TOOLS = [Tool(f"test_{name}", run) for name, run in _RUN.items()]

RESOURCES = [
    resource("test://static-text", "text", "Text.", "text/plain", lambda call: "Static text."),
    resource("test://static-binary", "binary", "An image.", "image/png", lambda call: base64.b64decode(PNG)),
    resource("test://watched-resource", "watched", "Text to subscribe to.", "text/plain", lambda call: "Watched."),
    resource(
        "test://template/{id}/data", "data", "Its id.", "application/json", lambda call: json.dumps(call.arguments)
    ),
]


def _prompt(name: str, run: Callable[[Call], list[Json]], *arguments: str) -> Prompt:
    listed = [{"name": each, "required": True} for each in arguments]
    return Prompt(f"test_{name}", run, description="For the official suite.", arguments=listed)


def _embed_argument(call: Call) -> list[Json]:
    return [embedded(call.arguments["resourceUri"], "text/plain", text="Embedded text."), text("Read the above.")]


def _ask_for_context(call: Call) -> list[Json]:
    return [text(_asks({"user_context": form("In what context?", context=_STRING)})(call))]


PROMPTS = [
    _prompt("simple_prompt", lambda call: [text("A simple prompt.")]),
    _prompt("prompt_with_arguments", lambda call: [text(json.dumps(call.arguments))], "arg1", "arg2"),
    _prompt("prompt_with_embedded_resource", _embed_argument, "resourceUri"),
    _prompt("prompt_with_image", lambda call: [BLOCKS["image"], text("Describe the above.")]),
    _prompt("input_required_result_prompt", _ask_for_context),
]
