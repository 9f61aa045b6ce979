"""What Tab offers in the shell: the server's tools, prompts, resources and skills, and arguments with their choices.

- The server is asked at each Tab, so the names are never stale. A slow server costs the completion and little else.
- A name goes into the line as one word that means only itself. One that cannot do so is not offered.
"""

from __future__ import annotations

import re
from collections.abc import Iterable

from ..masking import visible
from ..skills import list_skills
from ..wire.jsonrpc import member
from . import values
from .listing import prompt_schema
from .shared_connection import SharedConnection
from .values import Json

_TIMEOUT = 2.0


def completions(shared: SharedConnection, words: list[str]) -> list[str]:
    """The words that may follow `words`, as they would be typed. One that is whole ends with a space."""
    subcommand, *given = words
    client = shared.client
    if subcommand == "unwatch":
        return _typed(shared.watched)
    if subcommand in ("read", "watch") and not given:
        # A template is offered up to its first variable.
        starts = [each.uri_template.partition("{")[0] for each in client.list_resource_templates(timeout=_TIMEOUT)]
        return _typed(each.uri for each in client.list_resources(timeout=_TIMEOUT)) + _typed(starts, end="")
    if subcommand == "skills":
        skills = list_skills(client, timeout=_TIMEOUT)
        if not given:
            return _typed(dict.fromkeys(word for skill in skills for word in (skill.name, skill.uri)))
        named = [skill for skill in skills if given in ([skill.name], [skill.uri])]
        return _typed(file.path for skill in named for file in skill.files or ())

    schemas: dict[str, Json] = {}
    if subcommand == "call" or (subcommand == "tools" and not given):
        tools = client.list_tools(timeout=_TIMEOUT)
        schemas = {tool.name: tool.input_schema for tool in tools if not shared.server.hides(tool.raw)}
    elif subcommand == "prompt":
        schemas = {prompt.name: prompt_schema(prompt) for prompt in client.list_prompts(timeout=_TIMEOUT)}
    if not given:
        return _typed(schemas)

    used = {word.partition("=")[0].removesuffix(":") for word in given[1:]}
    found = []
    for key, field in values.properties(schemas.get(given[0], {})).items():
        if key not in used and "=" not in key and not key.endswith(":"):
            choices = ["true", "false"] if member(field, "type", str) == "boolean" else member(field, "enum", list)
            plain = [choice for choice in choices or () if isinstance(choice, str) and _is_plain(choice)]
            found += _typed(f"{key}={choice}" for choice in plain) or _typed([f"{key}="], end="")
    return found


def _typed(words: Iterable[str], end: str = " ") -> list[str]:
    return [re.sub(r"""[ '"\\#]""", r"\\\g<0>", word) + end for word in words if _is_plain(word)]


def _is_plain(word: str) -> bool:
    """Whether the word can be seen whole, and would not be read as an option, a file's name or a JSON object."""
    return bool(word.strip()) and visible(word) == word and not word.lstrip().startswith(("-", "@", "{"))
