"""`python in_turn.py LOCK COMMAND...` runs a command once no other holds the file LOCK.

The suite starts the clients of all its scenarios at once. Together they would starve its one process, which then drops
connections and mistimes its checks.
"""

import fcntl
import os
import sys

lock = os.open(sys.argv[1], os.O_RDWR | os.O_CREAT)
fcntl.flock(lock, fcntl.LOCK_EX)
os.set_inheritable(lock, True)  # so it is held until the command ends
os.execvp(sys.argv[2], sys.argv[2:])
