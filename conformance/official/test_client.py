"""mcpref's client before the official suite. There is no list of expected failures, and a warning fails too."""

import re
import sys
from pathlib import Path

import pytest

from conformance.official import suite

COMMAND = [sys.executable, Path(__file__).with_name("client.py")]
UNTOLD = ["env", "-u", "MCP_CONFORMANCE_PROTOCOL_VERSION", *COMMAND]  # so the client must find the era itself

# Here the client must give up, and for the right reason. Everywhere else it must finish its work.
REFUSALS = {
    "auth/scope-retry-limit": "AuthRequired: .*asked for but not granted",
    "auth/resource-mismatch": "AuthRequired: .*which is not this server",
    "auth/iss-supported-missing": "AuthRequired: .*`iss` is missing",
    "auth/iss-wrong-issuer": "AuthRequired: .*the redirect's `iss`",
    "auth/iss-unexpected": "AuthRequired: .*the redirect's `iss`",
    "auth/iss-normalized": "AuthRequired: .*the redirect's `iss`",
    "auth/metadata-issuer-mismatch": "AuthRequired: .*gives its issuer as",
    "sep-2640-client-verify-digest": "VerificationError: .*the digest of",
    "sep-2640-client-verify-size": "VerificationError: .*the size of",
    "sep-2640-client-verify-frontmatter": "VerificationError: .*the frontmatter differs",
}


def run(revision, scenario=None):
    """The modern run is told its revision. On a busy machine, a late probe would be followed by `initialize`."""
    return suite.client(COMMAND if revision == "2026-07-28" else UNTOLD, revision, scenario=scenario)


def faultless(scenario):
    ending = REFUSALS.get(scenario.name, "finished")
    return scenario.verdict == "passed" and re.search(f"^{ending}", scenario.output, re.M)


@pytest.mark.timeout(1500)
def test_every_scenario():
    results = suite.every_scenario("client", run)
    failed = [f"{revision} {each.explain()}" for (_, revision), each in results.items() if not faultless(each)]
    assert not failed, "\n\n".join(failed)
    suite.expect_as_documented("client", results)
