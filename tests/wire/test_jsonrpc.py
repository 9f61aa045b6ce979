import json
import random
from contextlib import suppress

import pytest

from mcpref import InvalidArguments, ProtocolError
from mcpref.wire import jsonrpc
from mcpref.wire.quirks import ignore, messages
from tests import generate


def decode(data, nesting):
    return messages.decode(data, nesting, ignore)


def test_any_message_survives_the_trip_on_one_line():
    rng = random.Random(1)
    for number in range(500):
        message = jsonrpc.request(number, "m", {"value": generate.json_value(rng)})
        data = jsonrpc.encode(message)
        assert len(data.decode().splitlines()) == 1
        assert decode(data, 10) == [message]
        assert decode(json.dumps(message, ensure_ascii=False).encode(), 10) == [message]


def test_damaged_bytes_give_messages_or_a_protocol_error():
    rng = random.Random(2)
    decoded = 0
    for _ in range(2000):
        data = bytearray(jsonrpc.encode(jsonrpc.response(1, {"value": generate.json_value(rng)})))
        data[rng.randrange(len(data))] = rng.randrange(256)
        with suppress(ProtocolError):
            assert all(isinstance(message, dict) for message in decode(bytes(data), 10))
            decoded += 1
    assert 0 < decoded < 2000


@pytest.mark.parametrize(
    ("data", "ids"),
    [
        (b'\xef\xbb\xbf{"jsonrpc":"2.0","id":1,"result":{}}\r', [1]),
        (b'[{"jsonrpc":"2.0","id":1,"result":{}},{"jsonrpc":"2.0","id":2,"result":{}}]', [1, 2]),
        (b'{"jsonrpc":"2.0","id":1,"result":{}}{"jsonrpc":"2.0","id":2,"result":{}}', [1, 2]),
        (b'{"id":1,"result":{"n":NaN,"s":"raw\ttab \xff"}}', [1]),
        (b"  ", []),
    ],
)
def test_sloppy_framing_is_read(data, ids):
    assert [message["id"] for message in decode(data, 10)] == ids


@pytest.mark.parametrize("data", [b"42", b'{"level":"info","method":"GET"}', b'{"id":1,"error":"x","time":3}', b"{"])
def test_what_is_no_message_is_refused(data):
    with pytest.raises(ProtocolError):
        decode(data, 10)


def test_the_nesting_limit_is_exact():
    def nested(levels):
        return b'{"jsonrpc":"2.0","id":1,"result":' + b"[" * (levels - 1) + b"]" * (levels - 1) + b"}"

    assert decode(nested(50), 50)
    for levels in (51, 1_000_000):
        with pytest.raises(ProtocolError, match=r"Limits\.nesting is 50"):
            decode(nested(levels), 50)


@pytest.mark.parametrize(
    ("sent", "read"), [(7, 7), ("7", 7), (7.0, 7), (True, None), (7.5, None), ("٧", None), ([], None)]
)
def test_an_echoed_id_is_recognised(sent, read):
    assert messages.echoed_id(sent) == read


@pytest.mark.parametrize(
    ("data", "found"),
    [
        (b'{"jsonrpc": "2.0", "id": 4, "result": {"id": 9, "te', 4),
        (b'{"result":{"id":9,"x":nope},"jsonrpc":"2.0","id":4}', 4),
        (b'{"result":{"id":9}', None),
        (b'{"jsonrpc":"2.0","id":4,"method":"ping",', None),
    ],
)
def test_the_id_of_an_unreadable_response(data, found):
    assert messages.id_of_unreadable_response(data) == found


@pytest.mark.parametrize("value", [float("nan"), b"bytes", {1, 2}])
def test_what_json_cannot_hold_is_not_sent(value):
    with pytest.raises(InvalidArguments):
        jsonrpc.encode({"value": value})
