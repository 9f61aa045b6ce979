"""The client's own HTTP tests, run where urllib3-future has replaced urllib3."""

import subprocess
from pathlib import Path

import pytest

from conformance.interop import toolchain

PACKAGES = ["urllib3-future==2.25.912", "requests", "jsonschema", "pyyaml", "pytest", "pytest-timeout", "trustme"]
ROOT = Path(__file__).resolve().parents[2]
TESTS = [
    "tests/network",
    "tests/client/test_cookies.py::test_callers_share_the_balancers_cookie_in_a_session_and_never_a_login",
    "tests/client/test_lifecycle.py::test_closing_leaves_no_thread_behind_at_once",
    "tests/client/test_lifecycle.py::test_closing_ends_a_call_under_way",
    "tests/recording/test_http_tap.py",
    "conformance/test_faults_fail.py::test_a_cut_off_call_may_have_run_and_is_not_repeated",
    "conformance/test_faults_fail.py::test_no_answer_is_a_timeout_and_the_call_is_cancelled",
    "conformance/test_faults_work.py::test_ordinary_use_is_unharmed",
]
# These depend on what urllib3-future does in its own way: how it spells a repeated header, that it reads a reset as
# the end of a body, and its words for a missing chunk.
ITS_OWN_WAY = "only_what_names_the_tap or ends_by_closing or cut-off-stream"
FRAMING = "sse-left-open or sse-unchunked or gzip or chunked-json or redirect or connection-close or interim"
CHOICE = f"not (stdio or {ITS_OWN_WAY}) and (not ordinary_use or {FRAMING})"


@pytest.mark.timeout(600)
def test_the_http_tests_pass():
    python = toolchain.environment("urllib3-future", PACKAGES)
    assert toolchain.output(python, "-c", "import urllib3; print(urllib3.__version__)") == "2.25.912"
    words = [python, "-m", "pytest", "-q", "-p", "no:cacheprovider", "-k", CHOICE, *TESTS]
    done = subprocess.run(words, cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout[-5000:] + done.stderr
