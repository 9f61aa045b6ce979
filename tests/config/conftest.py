"""These tests only load: no server that a file names is ever started or contacted."""

import json

import pytest

from mcpref import load_config


@pytest.fixture(autouse=True)
def environment(monkeypatch, tmp_path):
    for name in ("MCP_CONFIG_PATH", "UNSET"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("DOCS_TOKEN", "t0ken")
    monkeypatch.setenv("WIKI_KEY", "k3y")
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def load(tmp_path):
    def load(content, name="mcp.json", **options):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if not isinstance(content, (str, bytes)):
            content = json.dumps(content)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return load_config(path, **options)

    return load


@pytest.fixture
def entry(load):
    """Load one entry, a stdio one unless it says otherwise."""

    def entry(**keys):
        launch = {} if "url" in keys else {"command": "server"}
        return load({"mcpServers": {"s": {**launch, **keys}}})[0]

    return entry
