"""The command line, for ``python -m``."""

import sys

from .cli import main

sys.exit(main())
