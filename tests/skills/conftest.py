from contextlib import ExitStack

import pytest

import mcpref
from tests.skills.support import command


@pytest.fixture
def serve(tmp_path_factory):
    """Connects to a server that gives these answers, until the test ends."""
    with ExitStack() as stack:

        def serve(answers, **options):
            target = command(tmp_path_factory.mktemp("server"), answers)
            options = {"name": "docs", "protocol_version": "2025-11-25", **options}
            return stack.enter_context(mcpref.connect(target, **options))

        yield serve
