"""`run` refuses a wrong option before it starts anything, and in the client's words where the client has it too."""

import math

import pytest

from mcpref import Client, ConfigError
from mcpref.check import run
from mcpref.mock import MockServer
from tests.check.proofs import LEGACY, MODERN

URL, COMMAND = object(), object()


@pytest.fixture
def mock():
    with MockServer(transport="streamable_http") as server:
        yield server


@pytest.mark.parametrize(
    ("target", "options"),
    [
        ("python server.py", {}),
        ([], {}),
        (None, {}),
        (["server", None], {}),
        (COMMAND, {"transport": "sse"}),
        (COMMAND, {"env": ["A=1"]}),
        (COMMAND, {"env": {"A": None}}),
        (COMMAND, {"cwd": 5}),
        (URL, {"transport": "stdio"}),
        (URL, {"headers": ["A: 1"]}),
        (URL, {"headers": {"A": "one\r\nB: two"}}),
        (URL, {"headers": {"Not a name": "1"}}),
        (URL, {"auth": "token"}),
        (URL, {"verify": ""}),
        (URL, {"cert": ("only one",)}),
        (URL, {"proxies": "not a mapping"}),
        (URL, {"trace": 5}),
        *((URL, {name: value}) for name in ("timeout", "startup_timeout") for value in (0, "5", None, True, math.nan)),
    ],
)
def test_what_the_client_refuses_is_refused_in_the_same_words(mock, target, options):
    if target is URL or target is COMMAND:
        target = mock.target if target is URL else MockServer().target
    with pytest.raises(ConfigError) as by_client:
        Client(target, **options)
    with pytest.raises(ConfigError) as by_checker:
        run(target, **options)
    assert by_checker.value.cause == by_client.value.cause and not mock.requests


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ({"revision": "2025"}, "must be one of"),
        ({"revision": MODERN, "transport": "sse"}, "has no HTTP.SSE transport"),
        ({"only": ["tool"]}, "no check matches 'tool'"),
        ({"only": None}, "only must be a list"),
        ({"skip": [1]}, "skip must be a list"),
        ({"cases": 0}, "cases must be a path"),
        ({"baseline": {}}, "baseline must be a path"),
    ],
)
def test_a_wrong_option_of_the_checker_s_own_is_refused(mock, options, said):
    with pytest.raises(ConfigError, match=said):
        run(mock.target, **options)
    assert not mock.requests


def test_what_the_client_tidies_is_tidied(mock, tmp_path):
    few = {"revision": LEGACY, "only": "ping"}
    assert run(f" {mock.target}\n", headers={"X-Team": "docs\n", "X-Shard": 7}, verify=None, **few).ok
    assert {(each.headers["x-team"], each.headers["x-shard"]) for each in mock.requests} == {("docs", "7")}
    assert run(tuple(MockServer().target), env={"PORT": 80, "DATA": tmp_path}, cwd=tmp_path, **few).ok
