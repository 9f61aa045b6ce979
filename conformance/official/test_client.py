"""mcpref's client before the official suite. There is no list of expected failures, and a warning fails too."""

import re
import sys
from pathlib import Path

import pytest

from conformance.official import suite

COMMAND = [sys.executable, Path(__file__).with_name("client.py")]
UNTOLD = ["env", "-u", "MCP_CONFORMANCE_PROTOCOL_VERSION", *COMMAND]  # so the client must find the era itself
REQUIRED = {"2025-11-25": 18, "2026-07-28": 32}
EXTRAS = ["json-schema-2020-12-preservation", "auth/client-credentials-basic", "auth/client-credentials-jwt"]

# Here the client must give up, and for the right reason. Everywhere else it must finish its work.
REFUSALS = {
    "auth/scope-retry-limit": "asked for but not granted",
    "auth/resource-mismatch": "which is not this server",
    "auth/iss-supported-missing": "`iss` is missing",
    "auth/iss-wrong-issuer": "the redirect's `iss`",
    "auth/iss-unexpected": "the redirect's `iss`",
    "auth/iss-normalized": "the redirect's `iss`",
    "auth/metadata-issuer-mismatch": "gives its issuer as",
}


def faultless(scenario):
    ending = rf"AuthRequired: .*{REFUSALS[scenario.name]}" if scenario.name in REFUSALS else "finished"
    return scenario.passed and not scenario.having("WARNING") and re.search(f"^{ending}", scenario.output, re.M)


@pytest.mark.timeout(900)
@pytest.mark.parametrize(("revision", "command"), [("2025-11-25", UNTOLD), ("2026-07-28", COMMAND)], ids=list(REQUIRED))
def test_every_required_scenario_and_the_extras(revision, command):
    """The modern run is told its revision. On a busy machine, a late probe would be followed by `initialize`."""
    scenarios = suite.client(command, revision)
    required = [scenario for scenario in scenarios.values() if scenario.required]
    failed = [each.explain() for each in [*required, *map(scenarios.get, EXTRAS)] if not faultless(each)]
    assert not failed, "\n\n".join(failed)
    assert len(required) == REQUIRED[revision]


@pytest.mark.timeout(900)
@pytest.mark.parametrize(
    "name", ["auth/2025-03-26-oauth-metadata-backcompat", "auth/2025-03-26-oauth-endpoint-fallback"]
)
def test_the_2025_03_26_fallback(name):
    scenario = suite.client(COMMAND, "2025-11-25", scenario=name)[name]
    assert faultless(scenario), scenario.explain()
