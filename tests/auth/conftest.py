import pytest

from tests.auth.site import Site


@pytest.fixture(autouse=True)
def token_file(tmp_path, monkeypatch):
    path = tmp_path / "store" / "tokens.json"
    monkeypatch.setenv("MCPREF_TOKEN_FILE", str(path))
    return path


@pytest.fixture
def serve():
    sites = []

    def serve(**options):
        sites.append(Site(**options))
        return sites[-1]

    yield serve
    for site in sites:
        site.mock.stop()


@pytest.fixture
def site(serve):
    return serve()
