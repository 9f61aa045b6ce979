from contextlib import ExitStack

import pytest

import mcpref
from tests.skills.support import command


@pytest.fixture
def serve(tmp_path_factory):
    """Connects to a server that gives these answers, until the test ends."""
    with ExitStack() as stack:

        def serve(answers, name="docs", **options):
            target = command(tmp_path_factory.mktemp("server"), answers)
            return stack.enter_context(mcpref.connect(target, name=name, protocol_version="2025-11-25", **options))

        yield serve
