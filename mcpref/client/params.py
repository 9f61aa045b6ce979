"""The `params` and headers of each request, from what the caller gave. A wrong argument raises InvalidArguments."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from ..errors import ConfigError, InvalidArguments
from ..transports.target import checked_headers
from ..wire.headers import is_protocol_header
from ..wire.jsonrpc import Message, with_meta

Meta = Mapping[str, Any]
Headers = Mapping[str, str]


def call_tool(name: object, arguments: object, meta: object) -> Message:
    params = {"name": string("name", name), "arguments": mapping("arguments", arguments)}
    return _with_meta(params, meta)


def read_resource(uri: object, meta: object) -> Message:
    return _with_meta({"uri": string("uri", uri)}, meta)


def get_prompt(name: object, arguments: object, meta: object) -> Message:
    return _with_meta({"name": string("name", name), "arguments": _strings("arguments", arguments)}, meta)


def complete(argument: str, value: object, prompt: str | None, template: str | None, context: object) -> Message:
    if (prompt is None) == (template is None):
        raise InvalidArguments("give either prompt= (a name) or template= (a URI template)")
    reference = (
        {"type": "ref/prompt", "name": prompt} if template is None else {"type": "ref/resource", "uri": template}
    )
    params: Message = {"ref": reference, "argument": {"name": argument, "value": string("value", value)}}
    if context:
        params["context"] = {"arguments": _strings("context", context)}
    return params


def any_request(given: object, meta: object) -> Message | None:
    params = mapping("params", given)
    if meta:
        params["_meta"] = {**mapping("_meta", params.get("_meta")), **mapping("meta", meta)}
    return params or None


def headers(given: object, *, over_http: bool) -> dict[str, str]:
    try:
        checked = checked_headers(given)
    except ConfigError as error:
        raise InvalidArguments(error.cause) from None
    if checked and not over_http:
        raise InvalidArguments("headers cannot be sent over stdio; use meta, or the server's env")
    for name in filter(is_protocol_header, checked):
        raise InvalidArguments(f"the header {name} is the protocol's own, and cannot be replaced")
    return checked


def string(what: str, value: object) -> str:
    if not isinstance(value, str):
        raise InvalidArguments(f"{what} must be a string, not {type(value).__name__}")
    return value


def mapping(what: str, value: object) -> Message:
    """A copy of a mapping. None stands for an empty one."""
    if value is not None and not isinstance(value, (dict, Mapping)):  # `dict` is first because it is quick to test.
        raise InvalidArguments(f"{what} must be a mapping, not {type(value).__name__}")
    return dict(value or {})


def _strings(what: str, value: object) -> Message:
    return {name: string(f"{what}[{name!r}]", item) for name, item in mapping(what, value).items()}


def _with_meta(params: Message, meta: object) -> Message:
    return with_meta(params, mapping("meta", meta)) if meta else params
