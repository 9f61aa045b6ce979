"""Reading the parts of results that several checks need. What is malformed is passed over, for `schema` to report."""

from __future__ import annotations

from typing import NamedTuple

from ..wire.jsonrpc import Message, member
from .exchange import Exchange
from .values import objects


class ListMethod(NamedTuple):
    capability: str  # A server that declares this must have the method.
    items_key: str  # The member of the result that holds the items.
    name_key: str  # The member of an item that identifies it.


LISTS = {
    "tools/list": ListMethod("tools", "tools", "name"),
    "resources/list": ListMethod("resources", "resources", "uri"),
    "resources/templates/list": ListMethod("resources", "resourceTemplates", "uriTemplate"),
    "prompts/list": ListMethod("prompts", "prompts", "name"),
}


def items(pages: list[Exchange]) -> list[tuple[Message, Exchange]]:
    """The items of a list that have a name, each with the page that it is on."""
    _, items_key, name_key = LISTS[pages[0].method]
    every = ((item, page) for page in pages for item in objects(page.result, items_key))
    return [(item, page) for item, page in every if isinstance(item.get(name_key), str)]


def names(pages: list[Exchange]) -> list[str]:
    return [item[LISTS[page.method].name_key] for item, page in items(pages)]


def required_arguments(prompt: Message) -> list[str]:
    return [str(each.get("name")) for each in objects(prompt, "arguments") if each.get("required") is True]


def content_blocks(exchange: Exchange) -> list[Message]:
    """The content blocks in the result of a tool call or a prompt."""
    if exchange.method == "prompts/get":
        return [each["content"] for each in objects(exchange.result, "messages") if member(each, "content", dict)]
    return objects(exchange.result, "content")
