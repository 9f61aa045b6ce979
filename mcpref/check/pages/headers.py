"""basic/transports/streamable-http: the headers that mirror a modern request's body."""

from __future__ import annotations

import base64
from functools import partial

from ...wire.jsonrpc import HEADER_MISMATCH, Message
from ..connections.base import Headers
from ..outcomes import expect, expect_none, skip, some
from ..rules import HTTP, MODERN, MUST
from ..rules import check as any_check
from ..sample import NO_SUCH
from ..server_under_test import ServerUnderTest
from .common import needs_modern_only

PAGE = "basic/transports/streamable-http"
check = partial(any_check, level=MUST, since=MODERN, over=HTTP)


def expect_mismatch(
    server: ServerUnderTest, method: str, params: Message | None, header: str, *values: str | None
) -> None:
    exchanges = {
        value: server.request(method, params, headers={**mirrored(server, method, params), header: value})
        for value in values
    }
    expect_none(
        (
            (f"{'a wrong' if value else 'a missing'} {header} got {exchange.summary}", exchange)
            for value, exchange in exchanges.items()
            if (exchange.status, exchange.code) != (400, HEADER_MISMATCH)
        ),
        expected=f"HTTP 400, error {HEADER_MISMATCH}",
    )


def mirrored(server: ServerUnderTest, method: str, params: Message | None) -> Headers:
    return server.sample.param_headers(params) if params and method == "tools/call" else {}


def named_request(server: ServerUnderTest) -> tuple[str, Message, str]:
    """A request that has an Mcp-Name, and is harmless even if the server goes through with it."""
    for capability, method, key in (("prompts", "prompts/get", "name"), ("resources", "resources/read", "uri")):
        if server.declares(capability):
            tried = server.sample.prompts if key == "name" else server.sample.reads
            params = next((each.params for each in tried if each.result), {key: f"{NO_SUCH}:thing"})
            return method, {name: value for name, value in params.items() if name != "_meta"}, params[key]
    server.needs("tools")
    call = some((each for each in server.sample.calls if each.result), "no read-only tool could be called")[0]
    return call.method, {key: call.params[key] for key in ("name", "arguments")}, call.params["name"]


@check("headers.version", spec=f"{PAGE}#protocol-version-header")
def compares_the_version_header(server: ServerUnderTest) -> None:
    """An `MCP-Protocol-Version` that differs from the version in `_meta` gets 400 and error -32020."""
    expect_mismatch(server, "server/discover", None, "MCP-Protocol-Version", "2999-01-01")


@check("headers.version-required", spec=f"{PAGE}#protocol-version-header")
def requires_the_version_header(server: ServerUnderTest) -> None:
    """A server that has no legacy revision refuses a request without `MCP-Protocol-Version` in the same way."""
    needs_modern_only(server)
    expect_mismatch(server, "server/discover", None, "MCP-Protocol-Version", None)


@check("headers.method", spec=f"{PAGE}#server-validation")
def compares_the_method_header(server: ServerUnderTest) -> None:
    """An `Mcp-Method` that is missing, or differs from the body, gets 400 and error -32020."""
    expect_mismatch(server, "server/discover", None, "Mcp-Method", "tools/list", None)


@check("headers.name", spec=f"{PAGE}#server-validation")
def compares_the_name_header(server: ServerUnderTest) -> None:
    """An `Mcp-Name` that is missing, or differs from the body, gets 400 and error -32020."""
    method, params, _ = named_request(server)
    expect_mismatch(server, method, params, "Mcp-Name", f"{NO_SUCH}-name", None)


@check("headers.params", spec=f"{PAGE}#server-behavior-for-custom-headers")
def compares_param_headers(server: ServerUnderTest) -> None:
    """An `Mcp-Param-*` header that is missing, or differs from its argument, gets 400 and error -32020."""
    calls = [each for each in server.sample.calls if each.result and server.sample.param_headers(each.params)]
    params = {key: some(calls, "no read-only tool has an x-mcp-header")[0].params[key] for key in ("name", "arguments")}
    expect_mismatch(server, "tools/call", params, next(iter(server.sample.param_headers(params))), "-424242", None)


@check("headers.base64", spec=f"{PAGE}#value-encoding")
def decodes_header_values(server: ServerUnderTest) -> None:
    """An `Mcp-Name` in the Base64 form is decoded before it is compared with the body."""
    method, params, name = named_request(server)
    encoded = f"=?base64?{base64.b64encode(name.encode('utf-8', 'replace')).decode()}?="
    exchange = server.request(method, params, headers={**mirrored(server, method, params), "Mcp-Name": encoded})
    expect(exchange.code != HEADER_MISMATCH, expected="that it is served", actual=exchange)


@check("headers.any-case", spec=f"{PAGE}#case-sensitivity")
def reads_header_names_in_any_case(server: ServerUnderTest) -> None:
    """Header names are recognised in any case."""
    if server.handshake().result is None:
        skip("server/discover gave no result")
    usual = server.headers_for(server.new_request("server/discover"))
    exchange = server.request("server/discover", headers={name.swapcase(): value for name, value in usual.items()})
    expect(exchange.result is not None, expected="a result", actual=exchange)
