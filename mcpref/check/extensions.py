"""Checks of an extension: a feature that has a text of its own, outside the specification.

- Such a check does not apply to a server that does not declare the extension, and then sends nothing.
- Its level and its link come from the extension's text.
- The checker declares no extension, except inside `server.declaring`. So the other checks see what any client gets.
"""

from __future__ import annotations

import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from .rules import MODERN, CheckFunction, check
from .server_under_test import ServerUnderTest


@dataclass(frozen=True)
class Extension:
    id: str  # Its key in `capabilities.extensions`.
    text: str  # The address of its text.
    since: str = MODERN  # The first revision with which it is used.

    def require(self, server: ServerUnderTest) -> None:
        """End the check unless the server has this extension."""
        server.needs("extensions", self.id)

    def check(
        self, id: str, level: str, impact: str, *, section: str, **options: Any
    ) -> Callable[[CheckFunction], CheckFunction]:
        """Register a check, with the options of `rules.check`. `section` is the anchor of a heading in the text."""
        options = {"since": self.since, "spec": f"{self.text}#{section}", "extension": self.id, **options}

        def register(run: CheckFunction) -> CheckFunction:
            @functools.wraps(run)
            def run_if_declared(server: ServerUnderTest) -> None:
                self.require(server)
                run(server)

            return check(id, level, impact, **options)(run_if_declared)

        return register
