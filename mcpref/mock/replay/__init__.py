"""Standing in for a recorded server. Only a mock that replays imports this.

`records` reads the file, `script` finds what the server said to each request, `matching` says which requests are the
same, and `player` answers.
"""

from .player import Player
from .script import Script

__all__ = ["Player", "Script"]
