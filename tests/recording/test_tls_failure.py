"""A recording of a certificate that was not trusted names that cause, and blames no message."""

import contextlib
import json

import pytest
import trustme

import mcpref
from mcpref.cli import main
from mcpref.mock import MockServer
from tests.network.support import Relay, plain_environment, server_context  # noqa: F401
from tests.recording.test_http_tap import Tapped


@pytest.mark.parametrize("source", ["client", "tap"])
def test_an_untrusted_certificate(source, tmp_path, capsys):
    path = str(tmp_path / "tls.jsonl")
    with contextlib.ExitStack() as stack:
        mock = stack.enter_context(MockServer(transport="streamable_http"))
        url = stack.enter_context(contextlib.closing(Relay(mock.target, server_context(trustme.CA())))).url
        recorder = stack.enter_context(mcpref.Recorder(path))
        tap = stack.enter_context(contextlib.closing(Tapped(url)))
        with pytest.raises(mcpref.TransportError, match="CERTIFICATE_VERIFY_FAILED"):
            mcpref.connect(url, trace=recorder) if source == "client" else mcpref.connect(tap.url)
        for record in tap.records:
            recorder(record)
        assert not mock.requests

    assert main(["explain", path]) == 0
    told = capsys.readouterr().out
    assert "cannot reach https://" in told and "CERTIFICATE_VERIFY_FAILED" in told
    assert " <- " not in told  # The server said nothing, and the tap's own 502 is not put into its mouth.

    assert main(["check", "--recording", path, "--format", "json"]) == 1
    results = json.loads(capsys.readouterr().out)["results"]
    (failure,) = [each for each in results if each["status"] not in ("pass", "skip")]
    assert (failure["id"], failure["status"]) == ("connect", "error")
    assert "CERTIFICATE_VERIFY_FAILED" in failure["actual"]
    assert not [each for each in results if each["side"] == "server" and each["status"] == "pass"]
