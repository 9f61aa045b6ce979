import runpy
from pathlib import Path

from mcpref import load_config

EXAMPLES = Path(__file__).parents[2] / "examples"


def test_the_config_loads_quietly_with_its_remote_server_off(caplog, monkeypatch):
    monkeypatch.delenv("DOCS_TOKEN", raising=False)
    servers = load_config(EXAMPLES / "mcp.json")
    assert [(server.name, bool(server.url), server.enabled) for server in servers] == [
        ("local", False, True),
        ("docs", True, False),
    ]
    assert caplog.messages == []


def test_errors_go_back_to_the_model(capsys):
    runpy.run_path(str(EXAMPLES / "tool_loop.py"), run_name="__main__")
    lines = capsys.readouterr().out.splitlines()
    hidden, failed, invalid, result = [line for line in lines if line.strip().startswith("tool:")]
    assert "no tool is named" in hidden and "out of paper" in failed and "not of type" in invalid
    assert result.endswith('{"sum": 5}') and lines[-1] == "assistant: It is 5."


def test_the_demo(capsys, monkeypatch):
    monkeypatch.setattr("logging.basicConfig", lambda **options: None)
    runpy.run_path(str(EXAMPLES / "demo.py"), run_name="__main__")
    rows = [line.split()[:3] for line in capsys.readouterr().out.splitlines()]
    assert rows[1:5] == [
        ["late", "offline", "streamable_http"],
        ["local", "online", "stdio"],
        ["old", "online", "sse"],
        ["web", "online", "streamable_http"],
    ]
    assert ["late", "online", "streamable_http"] in rows
