"""`make windows`: runs the tests that touch the operating system, in a Python for Windows.

On Windows that is this Python, and elsewhere it runs under Wine. The arguments go to pytest. The run fails if a test
fails, or if none passes.
"""

import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path
from xml.etree import ElementTree

ROOT = Path(__file__).resolve().parents[2]
TESTS = """
    tests/client tests/hub conformance/test_faults_*.py tests/auth tests/recording tests/cli
    tests/skills tests/config tests/protocol tests/network tests/windows
""".split()
WORKERS = 4  # Much of a test's time is spent waiting, so this suits two cores as well.
TEST_LIMIT = 400  # Seconds. Some tests start hundreds of processes, which is slow under Wine.


def run_python(arguments):
    if sys.platform == "win32":
        return subprocess.run([sys.executable, *arguments], cwd=ROOT).returncode
    from conformance.windows import wine  # This needs POSIX.

    return wine.run_python(arguments)


def main(arguments):
    if missing := [pattern for pattern in TESTS if not any(ROOT.glob(pattern))]:
        return f"there are no tests at {', '.join(missing)}"  # pytest would pass over them in silence.
    with tempfile.TemporaryDirectory() as scratch:
        report = Path(scratch, "report.xml")
        options = ["-o", f"testpaths={' '.join(TESTS)}", "-p", "no:cacheprovider", "-rfE"]
        options += ["--numprocesses", str(WORKERS), "--dist", "loadgroup", "--timeout", str(TEST_LIMIT)]
        options.append("--max-worker-restart=0")  # A timeout ends its worker, and a new one would try the test again.
        if code := run_python(["-m", "pytest", *options, f"--junitxml={report}", *arguments]):
            return code
        cases = list(ElementTree.parse(report).iter("testcase"))
    skips = Counter(skip.get("message") for case in cases for skip in case.iter("skipped"))
    for reason, count in skips.most_common():
        print(f"{count:4} skipped: {reason}")
    return 0 if len(cases) > sum(skips.values()) else "no test ran"


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
