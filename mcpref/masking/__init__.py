"""Making text safe to show: with no secrets in it, and nothing that a terminal would obey.

`recognize` tells which of a server's options are secrets, and `display` shows those options without them. `Secrets`
remembers them, because a server may repeat one in an error or a log line. `search` finds such a repetition even if it
is encoded or cut short, and `escapes` lets it see through escaping.

Masking changes only what is shown. It guards against accidents: a server that wants to can always disguise a secret.
"""

from .display import MASK, mask_command, mask_headers, mask_url, printable, visible
from .secrets import Secrets

__all__ = ["MASK", "Secrets", "mask_command", "mask_headers", "mask_url", "printable", "visible"]
