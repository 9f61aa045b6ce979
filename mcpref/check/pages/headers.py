"""basic/transports/streamable-http: the headers that mirror a modern request's body."""

from __future__ import annotations

import base64
import re
from contextlib import suppress
from functools import partial

from ...wire.headers import standard_headers
from ...wire.jsonrpc import HEADER_MISMATCH, Message
from ...wire.revisions import PROTOCOL_VERSION
from ..connections.base import Headers
from ..exchange import Exchange
from ..outcomes import NOT_SENT, Skipped, expect, expect_none, skip, some
from ..rules import BREAKS, HTTP, MINOR, MODERN, MUST, SECURITY
from ..rules import check as any_check
from ..server_under_test import ServerUnderTest
from ..values import dig
from .common import expect_errors, needs_modern_only, was_served_or_got

PAGE = "basic/transports/streamable-http"
check = partial(any_check, since=MODERN, over=HTTP)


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
        minor=all(each.result is None for each in exchanges.values()),  # It was refused, though in other words.
    )


def expect_recorded_mismatch(server: ServerUnderTest, header: str) -> None:
    """Judge the recorded requests that had the header wrong."""

    def is_wrong(request: Exchange) -> bool:
        version = dig(request.params, "_meta", PROTOCOL_VERSION)
        if not (request.request_line and isinstance(version, str)) or request.method.startswith("tasks/"):
            return False
        right = standard_headers(version, request.method, request.params).get(header)
        given = request.request_headers.get(header, "")
        # A server that has a legacy revision may do without the version, and any name may come in Base64.
        is_allowed = given.startswith("=?base64?") or (header == "MCP-Protocol-Version" and not given)
        return right is not None and given != right and not is_allowed and not server.is_masked([given, right])

    decided = filter(was_served_or_got(HEADER_MISMATCH), (each for each in server.exchanges() if each.id is not None))
    expect_errors(server, some(filter(is_wrong, decided), NOT_SENT), HEADER_MISMATCH, status=400)


def mirrored(server: ServerUnderTest, method: str, params: Message | None) -> Headers:
    return server.sample.param_headers(params) if params and method == "tools/call" else {}


def named_requests(server: ServerUnderTest) -> list[tuple[str, Message, str]]:
    """Requests of one method that have an Mcp-Name, got a result before, and are harmless if they are served again."""
    exchanges: list[Exchange] = []
    for part in ("prompts", "reads", "read_only_calls"):
        with suppress(Skipped):
            exchanges = exchanges or [each for each in getattr(server.sample, part) if each.result is not None]
    return [
        (each.method, params, str(params.get("name", params.get("uri"))))
        for each in some(exchanges, "no prompt, resource or read-only tool gave a result")
        for params in [{key: value for key, value in each.params.items() if key != "_meta"}]
    ]


@check("headers.version", MUST, MINOR, spec=f"{PAGE}#protocol-version-header", recorded=True)
def compares_the_version_header(server: ServerUnderTest) -> None:
    """An `MCP-Protocol-Version` that differs from the version in `_meta` gets 400 and error -32020.

    Fix: Compare the header with the version in `_meta`, and answer with 400 and error -32020 if they differ.
    """
    if not server.is_live:
        return expect_recorded_mismatch(server, "MCP-Protocol-Version")
    expect_mismatch(server, "server/discover", None, "MCP-Protocol-Version", "2999-01-01")


@check("headers.version-required", MUST, MINOR, spec=f"{PAGE}#protocol-version-header")
def requires_the_version_header(server: ServerUnderTest) -> None:
    """A server that has no legacy revision refuses a request without `MCP-Protocol-Version` in the same way.

    Fix: Answer with 400 and error -32020 when the header is missing.
    """
    needs_modern_only(server)
    expect_mismatch(server, "server/discover", None, "MCP-Protocol-Version", None)


@check("headers.method", MUST, SECURITY, spec=f"{PAGE}#server-validation", recorded=True)
def compares_the_method_header(server: ServerUnderTest) -> None:
    """An `Mcp-Method` that is missing, or differs from the body, gets 400 and error -32020.

    Fix: Compare the header with the body, and answer with 400 and error -32020 unless they agree. A gateway may have
    allowed the request by its header.
    """
    if not server.is_live:
        return expect_recorded_mismatch(server, "Mcp-Method")
    expect_mismatch(server, "server/discover", None, "Mcp-Method", "tools/list", None)


@check("headers.name", MUST, SECURITY, spec=f"{PAGE}#server-validation", recorded=True)
def compares_the_name_header(server: ServerUnderTest) -> None:
    """An `Mcp-Name` that is missing, or differs from the body, gets 400 and error -32020.

    Fix: Compare the header with the body, and answer with 400 and error -32020 unless they agree. A gateway may have
    allowed the request by its header.
    """
    if not server.is_live:
        return expect_recorded_mismatch(server, "Mcp-Name")
    (method, params, _), *others = named_requests(server)
    # A server may act on the header, so it names something else that is listed, where that is possible.
    wrong = [name for _, _, name in others if re.fullmatch("[!-~]+", name)][:1]
    expect_mismatch(server, method, params, "Mcp-Name", *wrong, None)
    if not wrong:
        expect_mismatch(server, method, params, "Mcp-Name", server.made_up("-name"))


@check("headers.params", MUST, SECURITY, spec=f"{PAGE}#server-behavior-for-custom-headers")
def compares_param_headers(server: ServerUnderTest) -> None:
    """An `Mcp-Param-*` header that is missing, or differs from its argument, gets 400 and error -32020.

    Fix: Compare each such header with its argument, and answer with 400 and error -32020 unless they agree. A gateway
    may have allowed the call by its headers.
    """
    calls = [each for each in server.sample.read_only_calls if each.result and server.sample.param_headers(each.params)]
    params = {key: some(calls, "no read-only tool has an x-mcp-header")[0].params[key] for key in ("name", "arguments")}
    expect_mismatch(server, "tools/call", params, next(iter(server.sample.param_headers(params))), "-424242", None)


@check("headers.base64", MUST, BREAKS, spec=f"{PAGE}#value-encoding")
def decodes_header_values(server: ServerUnderTest) -> None:
    """An `Mcp-Name` in the Base64 form is decoded before it is compared with the body.

    Fix: Decode a value of the form `=?base64?...?=` before you compare it.
    """
    method, params, name = named_requests(server)[0]
    encoded = f"=?base64?{base64.b64encode(name.encode('utf-8', 'replace')).decode()}?="
    exchange = server.request(method, params, headers={**mirrored(server, method, params), "Mcp-Name": encoded})
    expect(exchange.result is not None, expected="that it is served", actual=exchange)


@check("headers.any-case", MUST, BREAKS, spec=f"{PAGE}#case-sensitivity")
def reads_header_names_in_any_case(server: ServerUnderTest) -> None:
    """Header names are recognised in any case.

    Fix: Look headers up without regard to case. Proxies and HTTP/2 change it.
    """
    if server.handshake().result is None:
        skip("server/discover gave no result")
    usual = server.headers_for(server.new_request("server/discover"))
    exchange = server.request("server/discover", headers={name.swapcase(): value for name, value in usual.items()})
    expect(exchange.result is not None, expected="a result", actual=exchange)
