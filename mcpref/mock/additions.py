"""Everything that `--fixtures` adds. A mock without that option never imports this, and so starts faster."""

from __future__ import annotations

from . import apps, skills, suite_tools
from .addition import Addition

ADDITIONS: list[Addition] = [suite_tools.ADDITION, skills.ADDITION, apps.ADDITION]
