"""The fixtures of the tests against a real OAuth provider."""

from contextlib import ExitStack

import pytest

from conformance.interop import peers, toolchain
from conformance.interop.oauth_site import Site


@pytest.fixture(scope="module")
def oauth_peers():
    """The port of oauth_provider.mjs, and the URL of the unprotected MCP server for each transport."""
    provider = [*toolchain.confined_node(peers.HERE / "oauth_provider.mjs"), str(toolchain.oidc_modules())]
    with ExitStack() as stack:
        upstreams = {each: stack.enter_context(peers.start("python-2.4.1", each)) for each in peers.PATHS}
        yield stack.enter_context(peers.listening(provider)), upstreams


@pytest.fixture
def new_site(oauth_peers, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("PYTHONPATH", str(peers.HERE.parents[1]))
    port, upstreams = oauth_peers
    with ExitStack() as stack:

        def new_site(transport="streamable_http", **options):
            site = Site(port, upstreams[transport], **options)
            stack.callback(site.command, "stop")
            return site

        yield new_site
