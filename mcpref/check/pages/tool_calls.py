"""server/tools: calling them, and their results."""

from __future__ import annotations

import json
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from typing import Any

from ...errors import SchemaError
from ...wire.jsonrpc import HEADER_MISMATCH, INVALID_PARAMS, INVALID_REQUEST, METHOD_NOT_FOUND, member
from ...wire.schema import Schema
from ..exchange import Exchange
from ..outcomes import NOT_SENT, Skipped, Violation, answered, expect, expect_none, some
from ..results import content_blocks
from ..rules import BREAKS, IMPLIED, MINOR, MUST, PASSIVE, PROBE, SECURITY, SHOULD, check
from ..server_under_test import Like, ServerUnderTest
from ..values import brief, dig
from .common import needs_input

ERRORS, SECURITY_SECTION = "server/tools#error-handling", "server/tools#security-considerations"
SCALARS = ("string", "integer", "number", "boolean")
MAX_WRONG_CALLS = 3  # For each check that calls tools wrongly.


def results(server: ServerUnderTest) -> list[Exchange]:
    if not server.may_declare("tools"):
        server.needs("tools")
    advice = "; use --call-read-only, --call or --cases" if server.is_live else ""
    calls = some(server.exchanges("tools/call"), f"no tool was called{advice}")
    return some(
        (each for each in calls if each.complete is not None and not each.started_a_task), "no call got a result"
    )


def skip_if_all_are_refused(server: ServerUnderTest, wrong_call: Exchange) -> None:
    """A refusal proves nothing if the server refuses the right calls in the same way."""
    calls = server.sample.calls if server.is_live else []
    if wrong_call.error and calls and all(each.code == wrong_call.code for each in calls):
        raise Skipped(f"every other call got error {brief(wrong_call.code)} too", wrong_call)


def takes_no_arguments(server: ServerUnderTest, call: Exchange) -> bool:
    return not call.params["arguments"] and not dig(
        server.sample.tool(call.params["name"]), "inputSchema", "properties"
    )


def recorded_calls(server: ServerUnderTest, is_wrong: Like) -> list[Exchange]:
    """A server may take a wrong call as a task, or ask for input, and refuse it later."""
    wrong = filter(is_wrong, server.sample.calls)
    return some((each for each in wrong if each.reply and not (each.started_a_task or needs_input(each))), NOT_SENT)


def expect_refusal(exchange: Exchange, saying: str) -> None:
    expect(not exchange.worked, expected="a refusal", actual=exchange, saying=f"{exchange.subject} succeeded {saying}")


@check("tools.call", IMPLIED, BREAKS, spec="server/tools#calling-tools", recorded=True)
def answers_calls(server: ServerUnderTest) -> None:
    """A call of a listed tool gets a result or a JSON-RPC error other than "method not found", and the server lives
    on. Some call works. A tool that is only slow is cancelled, and not held against it.

    Fix: Implement `tools/call` for each listed tool. Report a tool's own failure in a result with `isError`.
    """

    def is_about_tasks(call: Exchange) -> bool:
        """A recorded call that goes against a tool's `taskSupport` rightly gets that code (basic/utilities/tasks)."""
        support = dig(server.sample.tool(call.params.get("name")), "execution", "taskSupport")
        return not server.is_live and ("task" in call.params or support == "required")

    exchanges = some(server.sample.calls, "no tool may be called and has a schema that arguments could be made for")
    for exchange in exchanges:
        after = server.sample.barrier_after.get(exchange)
        is_only_slow = exchange in server.sample.cancelled and (after is None or after.answered)
        lacks_the_method = exchange.code == METHOD_NOT_FOUND and not is_about_tasks(exchange)
        if not is_only_slow and (not answered(exchange).reply or lacks_the_method):
            raise Violation(exchange.summary, exchange, expected=f"a reply to {exchange.subject}")
        if after:
            answered(after)
    finished = some((each for each in exchanges if each not in server.sample.cancelled), "no tool finished in time")
    if server.is_live and not any(each.worked for each in finished):  # A recorded client may have asked for too much.
        failed = some((each for each in finished if not needs_input(each)), "every tool needs the client's input")
        # Made-up arguments may be why a call failed, but not if it takes none, or if its very form was refused.
        certain = [each for each in failed if takes_no_arguments(server, each) or each.code == INVALID_REQUEST]
        first = (certain or failed)[0]
        saying = f"no call worked; {first.subject} got {first.summary}"
        if certain:
            fix = "Make the call with `mcpref call`, and read its error. The server may lack a key or a program."
            raise Violation(saying, first, expected="a call that works", fix=fix)
        raise Skipped(f"{saying}; --cases can give real arguments", first)


@check("tools.unknown", IMPLIED, MINOR, spec=ERRORS, phase=PROBE, recorded=True)
def refuses_an_unknown_tool(server: ServerUnderTest) -> None:
    """A call of a tool that does not exist gets a JSON-RPC error, not a result.

    Fix: Look the name up first, and answer with error -32602 if you have no such tool.
    """
    server.needs("tools")

    def send() -> Exchange:
        return server.request("tools/call", {"name": server.made_up("-tool"), "arguments": {}})

    for exchange in server.provoke_unlisted(send, "tools/call", "tools/list"):
        skip_if_all_are_refused(server, exchange)
        expect(answered(exchange).error, expected="a JSON-RPC error, such as -32602", actual=exchange)


@check("tools.missing-name", IMPLIED, MINOR, spec=ERRORS, phase=PROBE, recorded=True)
def refuses_a_call_without_a_name(server: ServerUnderTest) -> None:
    """A call that names no tool is malformed, and gets error -32602 or -32600.

    Fix: Check that `params.name` is a string before anything else, and answer with error -32602 if it is not.
    """
    server.needs("tools")
    # Modern HTTP repeats the name in a header, which a server may find missing first.
    codes = (INVALID_PARAMS, INVALID_REQUEST, HEADER_MISMATCH)

    def send() -> Exchange:
        server.made_up("-tool")  # No name at all could run as much as a made-up one.
        return server.try_request(server.new_request("tools/call", {"arguments": {}}))

    for exchange in server.provoke(send, "tools/call", like=lambda each: "name" not in each.params and each.reply):
        skip_if_all_are_refused(server, exchange)
        expect(exchange.code in codes, expected="error -32602", actual=exchange)


@check("tools.validates-input", MUST, SECURITY, spec=SECURITY_SECTION, phase=PROBE, recorded=True)
def validates_input(server: ServerUnderTest) -> None:
    """A call that lacks a required argument is refused, by an error or by a result with `isError`.

    Fix: Validate the arguments against the `inputSchema` before you run the tool, or take the argument out of
    `required`.
    """

    @cache
    def needed(tool: str | None) -> list[str]:
        schema = server.sample.tool(tool).get("inputSchema")
        required = [name for name in member(schema, "required", list) or () if isinstance(name, str)]
        return [name for name in required if "default" not in (member(dig(schema, "properties"), name, dict) or ())]

    def lacking(call: Exchange) -> list[str]:
        given = member(call.params, "arguments", dict) or ()
        return [name for name in needed(member(call.params, "name", str)) if name not in given]

    def wrong_calls() -> Iterator[Exchange]:
        worked = [each for each in server.sample.read_only_calls if each.worked and needed(each.params["name"])]
        for first in some(worked, "no read-only tool with a required argument worked")[:MAX_WRONG_CALLS]:
            yield server.request("tools/call", {"name": first.params["name"], "arguments": {}})

    for exchange in wrong_calls() if server.is_live else recorded_calls(server, lacking):
        expect_refusal(exchange, f"without {brief(lacking(exchange))}")


@check("tools.argument-types", IMPLIED, SECURITY, spec=SECURITY_SECTION, phase=PROBE, recorded=True)
def validates_types(server: ServerUnderTest) -> None:
    """A call with an object in place of a string, a number or a boolean is refused. (A server may convert between
    those three, so that is not tried.)

    Fix: Validate the arguments against the `inputSchema` before you run the tool.
    """

    def mistyped(call: Exchange) -> list[str]:
        given = member(call.params, "arguments", dict) or {}
        return [key for key in given if isinstance(given[key], dict) and declared_type(call, key) in SCALARS]

    def declared_type(call: Exchange, key: str) -> Any:
        return dig(server.sample.tool(call.params.get("name")), "inputSchema", "properties", key, "type")

    for exchange in mistyped_calls(server) if server.is_live else recorded_calls(server, mistyped):
        expect(exchange.answered, expected="a refusal", actual=exchange)
        key = mistyped(exchange)[0]
        expect_refusal(exchange, f"with {brief(exchange.params['arguments'][key])} for {brief(key)}")


def mistyped_calls(server: ServerUnderTest) -> Iterator[Exchange]:
    wrong_calls = []
    for call in server.sample.read_only_calls:
        name, arguments = call.params["name"], call.params["arguments"]
        properties = dig(server.sample.tool(name), "inputSchema", "properties")
        for key in arguments if call.worked else ():
            # An argument that is mirrored in a header would be refused for its header.
            if dig(properties, key, "type") in SCALARS and not dig(properties, key, "x-mcp-header"):
                wrong_calls.append((call, {"name": name, "arguments": {**arguments, key: {}}}))
                break
    for call, params in some(wrong_calls, "no read-only tool with such an argument worked")[:MAX_WRONG_CALLS]:
        yield server.try_request(server.new_request("tools/call", params), server.sample.param_headers(call.params))


@check("tools.output-schema", MUST, BREAKS, since="2025-06-18", spec="server/tools#output-schema", phase=PASSIVE)
def keeps_to_the_output_schema(server: ServerUnderTest) -> None:
    """When a tool with an `outputSchema` succeeds, its `structuredContent` is there and conforms.

    Fix: Return `structuredContent` that fits the `outputSchema`, or correct that schema. Clients refuse the result
    otherwise.
    """

    @cache
    def output_schema(name: str | None) -> Schema | None:
        with suppress(SchemaError):  # `schema.valid` reports that.
            schema = server.sample.tool(name).get("outputSchema")
            return None if schema is None else Schema(schema)
        return None

    verdicts = []
    for exchange in server.once(results):
        schema, result = output_schema(member(exchange.params, "name", str)), exchange.result or {}
        if schema is not None and not result.get("isError"):
            with suppress(SchemaError):
                missing = "structuredContent" not in result
                problem = "structuredContent is missing" if missing else schema.problem(result["structuredContent"])
                if not (problem and server.is_masked(result.get("structuredContent"))):
                    verdicts.append((problem, exchange))
    some(verdicts, "no tool with a usable outputSchema succeeded")
    wrong = [(f"{exchange.subject}: {problem}", exchange) for problem, exchange in verdicts if problem]
    expect_none(wrong, expected="structuredContent that conforms to the outputSchema")


@check(
    "tools.structured-text", SHOULD, MINOR, since="2025-06-18", spec="server/tools#structured-content", phase=PASSIVE
)
def repeats_structured_content_as_text(server: ServerUnderTest) -> None:
    """A result with `structuredContent` also has that JSON in a text block. For `{"result": x}`, which is how SDKs
    wrap a value that is no object, the text of x will do.

    Fix: Add a text block that holds the same JSON, for clients that read only text.
    """

    def says(text: Any, value: Any) -> bool:
        with suppress(TypeError, ValueError, RecursionError):
            return bool(text == value or json.loads(text) == value)
        return False

    def repeats(exchange: Exchange) -> bool:
        value = dig(exchange.result, "structuredContent")
        texts = [block.get("text") for block in content_blocks(exchange)]
        if any(says(text, value) for text in texts):
            return True
        if not isinstance(value, dict) or list(value) != ["result"]:
            return False
        inner = value["result"]
        each_item_has_a_block = isinstance(inner, list) and len(inner) == len(texts) and all(map(says, texts, inner))
        return each_item_has_a_block or any(says(text, inner) for text in texts) or (inner is None and not texts)

    structured = [each for each in server.once(results) if dig(each.result, "structuredContent") is not None]
    expect_none(
        (
            (f"{each.subject} has no such block", each)
            for each in some(structured, "no result had structuredContent")
            if not repeats(each) and not server.is_masked(each.result)
        ),
        expected="a text block with the same JSON",
    )


@check(
    "tools.embedded-resources", SHOULD, MINOR, since="2025-06-18", spec="server/tools#embedded-resources", phase=PASSIVE
)
def declares_resources_if_it_embeds_them(server: ServerUnderTest) -> None:
    """A server whose tools return embedded resources has the `resources` capability.

    Fix: Declare `resources` and implement its methods, or return the content as text.
    """
    embedding = [
        each for each in server.once(results) if any(block.get("type") == "resource" for block in content_blocks(each))
    ]
    exchange = some(embedding, "no result had an embedded resource")[0]
    saying = f"{exchange.subject} embeds a resource without it"
    expect(server.declares("resources"), expected="the resources capability", actual=exchange, saying=saying)
