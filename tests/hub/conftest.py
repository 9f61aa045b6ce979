from contextlib import ExitStack

import pytest

from mcpref import Hub, ServerConfig
from mcpref.mock import MockServer
from tests.hub.support import config


@pytest.fixture(autouse=True)
def token_file(tmp_path, monkeypatch):
    monkeypatch.setenv("MCPREF_TOKEN_FILE", str(tmp_path / "tokens.json"))


@pytest.fixture
def serve():
    """Start a mock, over Streamable HTTP unless told otherwise."""
    with ExitStack() as stack:
        yield lambda **options: stack.enter_context(MockServer(**{"transport": "streamable_http", **options}))


@pytest.fixture
def start(serve):
    """Start a hub over ServerConfigs, or over one mock that is then called "s". It is closed before the mocks stop."""
    with ExitStack() as stack:

        def start(*servers, **options):
            configs = [each if isinstance(each, ServerConfig) else config("s", each) for each in servers]
            return stack.enter_context(Hub(configs, **options))

        yield start
