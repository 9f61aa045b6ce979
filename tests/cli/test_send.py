"""Which of the errors on the wire `send` prints as the reply."""

import json

import pytest

from mcpref.mock import MockServer
from mcpref.mock.web import Response

HTTP, LEGACY = "streamable_http", "2025-11-25"
CALL = ("tools/call", '{"name": "echo", "arguments": {"text": "hi"}}')
OURS = object()


def error(request_id, code=-32000):
    return {"jsonrpc": "2.0", "id": request_id, "error": {"code": code, "message": "no"}}


@pytest.mark.parametrize(
    "status, request_id, code, is_printed",
    [
        (200, None, -32000, True),
        (200, 999, -32000, True),
        (404, OURS, -32000, True),
        (400, None, -32021, True),
        (400, None, -32000, False),
        (400, "invented", -32000, False),
        (401, OURS, -32000, False),
        (403, OURS, -32000, False),
        (429, OURS, -32000, False),
    ],
)
def test_an_error_in_the_response_to_the_post(run, status, request_id, code, is_printed):
    def answer(request):
        if b"tools/call" in request.body:
            reply = error(json.loads(request.body)["id"] if request_id is OURS else request_id, code)
            challenge = {"WWW-Authenticate": 'Bearer error="insufficient_scope"'} if status == 403 else {}
            return Response.json(status, reply, challenge)

    with MockServer(transport=HTTP, oauth=answer) as mock:
        ran = run("send", mock.target, *CALL, "-H", "Authorization: Bearer mine")
    assert ran.code == 1 and ran.err
    assert (ran.out and json.loads(ran.out)) == ({"error": {"code": code, "message": "no"}} if is_printed else "")


def test_the_refusal_of_another_request_is_not_the_reply(run):
    def answer(request):
        if b"tools/call" in request.body:
            ping = b'data: {"jsonrpc": "2.0", "id": "p", "method": "ping"}\n\n'
            return Response(200, {"Content-Type": "text/event-stream"}, until_gone(request, ping))
        if b'"result"' in request.body:
            return Response.json(400, error(None))

    def until_gone(request, event):
        yield event
        request.gone.wait()

    with MockServer(transport=HTTP, revision=LEGACY, oauth=answer) as mock:
        code, out, err = run("send", mock.target, *CALL, "--timeout", "1.5", "--trace")
    assert (code, out) == (1, "") and "HTTP 400" in err and "no answer" in err


@pytest.mark.parametrize("transport", ["stdio", HTTP, "sse"])
@pytest.mark.parametrize("fault", ["string-id", "float-id", "batched-replies"])
def test_an_error_in_a_sloppy_envelope(run, transport, fault):
    with MockServer(transport=transport, faults=[fault]) as mock:
        code, out, _ = run(
            "send", *(["no/such", "--", *mock.target] if transport == "stdio" else [mock.target, "no/such"])
        )
    assert (code, json.loads(out)["error"]["code"]) == (1, -32601)
