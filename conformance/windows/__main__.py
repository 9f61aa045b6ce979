"""`make windows`: runs the tests that touch the operating system, in a Python for Windows under Wine.

The arguments go to pytest. The run fails if a test fails, if none passes, or if it takes longer than LIMIT.
"""

import shutil
import signal
import sys
from collections import Counter
from pathlib import Path
from xml.etree import ElementTree

from conformance.interop.toolchain import Unavailable
from conformance.windows.wine import ROOT, machine, run_program, windows_path, windows_python

TESTS = """
    tests/client tests/hub conformance/test_faults_*.py tests/auth tests/recording tests/cli
    tests/config tests/protocol tests/windows
""".split()
LIMIT = 30 * 60  # Seconds.


def main(arguments):
    if not (shutil.which("wine") and shutil.which("wineserver")):
        raise Unavailable("Wine is needed. On Debian: apt-get install --no-install-recommends wine wine64")
    if missing := [pattern for pattern in TESTS if not any(ROOT.glob(pattern))]:
        raise Unavailable(f"there are no tests at {', '.join(missing)}")  # pytest would pass over them in silence.
    python = windows_python()
    with machine(python) as env:
        report = Path(env["HOME"], "report.xml")
        options = ["-o", f"testpaths={' '.join(TESTS)}", "-p", "no:cacheprovider", "-n", "4", "-rfE"]
        options.append(f"--junitxml={windows_path(report)}")
        code = run_program([python / "python.exe", "-m", "pytest", *options, *arguments], env, LIMIT)
        cases = list(ElementTree.parse(report).iter("testcase")) if report.exists() else []
    skips = Counter(skip.get("message") for case in cases for skip in case.iter("skipped"))
    for reason, count in skips.most_common():
        print(f"{count:4} skipped: {reason}")
    if code == 0 and len(cases) == sum(skips.values()):
        return "no test ran"
    return code


if __name__ == "__main__":
    for number in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda number, frame: sys.exit(128 + number))  # Leaving this way switches Wine off.
    try:
        sys.exit(main(sys.argv[1:]))
    except Unavailable as error:
        sys.exit(str(error))
