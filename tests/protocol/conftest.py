import pytest

from tests.protocol.scripted import Clock


@pytest.fixture(autouse=True)
def clock(monkeypatch):
    """Every test here runs on virtual time."""
    return Clock(monkeypatch)
