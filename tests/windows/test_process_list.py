"""The leak guard, and every test that a server has ended, would pass in vain if they could not see processes."""

import subprocess
import sys

from tests.processes import child_processes, exists, is_running, kill


def test_a_child_is_seen_until_it_has_ended():
    before = child_processes()
    with subprocess.Popen([sys.executable, "-I", "-S", "-c", "input()"], stdin=subprocess.PIPE) as child:
        assert exists(child.pid)
        assert is_running(child.pid) and child.pid in child_processes() - before
        kill(child.pid)
    assert not exists(child.pid) and not is_running(child.pid) and child.pid not in child_processes()
