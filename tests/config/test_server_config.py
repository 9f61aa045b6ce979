"""A server that is configured in code."""

import pytest

from mcpref import ConfigError, ServerConfig

URL = "http://127.0.0.1:1/mcp"


def test_a_config_made_in_code_is_checked_and_keeps_its_secrets():
    wrong = [{"policy": {"retries": 1}}, {"exclude_tools": "a"}, {"tool_policies": []}, {"oauth": "x"}, {"env": "A=1"}]
    for fields in ({}, {"command": "a b"}, {"url": 5}, *({"url": URL, **each} for each in wrong)):
        with pytest.raises(ConfigError, match=r"mcp\[s\]: config"):
            ServerConfig("s", **fields)
    shown = repr(
        [
            ServerConfig("a", url="http://me:hunter2@127.0.0.1/?api_key=hunter2", headers={"X": "hunter2"}),
            ServerConfig("b", command=["x", "--token", "hunter2"], env={"X": "hunter2"}),
        ]
    )
    assert "127.0.0.1" in shown and "hunter2" not in shown


def test_a_config_made_in_code_takes_paths_and_numbers_and_keeps_its_own_copy(tmp_path):
    command, env = [tmp_path / "server", "--port", 80], {"DEBUG": 1}
    server = ServerConfig("s", command=command, env=env, cwd=tmp_path, timeout="1m")
    command.clear()
    env.clear()
    assert server.command == [str(tmp_path / "server"), "--port", "80"]
    assert (server.env, server.cwd, server.timeout) == ({"DEBUG": "1"}, str(tmp_path), 60)
