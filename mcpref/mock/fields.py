"""The fields that the specification gives to the items of a list, so that a type checker finds a misspelt one.

Their values are not checked, because a test may want a mock to send a wrong one.
"""

from __future__ import annotations

from typing import Any, TypedDict


class _Fields(TypedDict, total=False):
    title: Any
    description: Any
    icons: Any
    _meta: Any


class ToolFields(_Fields, total=False):
    """The fields of an entry in `tools/list`."""

    inputSchema: Any
    outputSchema: Any
    annotations: Any
    execution: Any


class PromptFields(_Fields, total=False):
    """The fields of an entry in `prompts/list`."""

    arguments: Any


class ResourceFields(_Fields, total=False):
    """The fields of an entry in `resources/list` or `resources/templates/list`."""

    name: Any
    mimeType: Any
    size: Any
    annotations: Any
