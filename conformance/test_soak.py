"""A short form of the soak. It is too short to show growth, but not what is left after closing."""

import sys

import pytest

from conformance.soak import ANSWERED, ANSWERS, MAYBE_SENT, NOT_SENT, Soak, audit, growth


@pytest.mark.skipif(sys.platform != "linux", reason="the soak reads /proc")
@pytest.mark.timeout(300)
def test_servers_are_killed_under_load():
    soak = Soak(calls=2000, threads=32, kill_every=100, seed=1)
    assert soak.run() == []
    assert soak.kills >= 10
    answers = {f"{answer} answers, {era}" for answer in ANSWERS for era in ("legacy", "modern")}
    assert soak.seen.keys() == {*answers, "servers replaced", "servers detached", "calls failed by a change"}


@pytest.mark.parametrize(("outcome", "runs"), [(ANSWERED, 0), (ANSWERED, 2), (NOT_SENT, 1), (MAYBE_SENT, 2)])
def test_the_audit_finds_a_dishonest_outcome(outcome, runs):
    [problem] = audit([MAYBE_SENT, outcome], [True, True], [0] + [1] * runs)
    assert problem.startswith("call 1 ")


def test_a_call_that_only_reads_may_be_repeated_but_not_denied():
    assert audit([ANSWERED, NOT_SENT], [False, False], [0, 0, 1]) == ["call 1 (failed, not sent) ran 1 times"]


def test_growth_is_a_problem():
    assert growth({"threads": (100, 110), "megabytes": (50, 60)}) == ["megabytes grew from 50 to 60"]
