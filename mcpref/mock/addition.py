"""What one module adds to a mock that has `--fixtures`.

The module makes an `Addition` named ADDITION, and `additions.py` lists it:

    ADDITION = Addition(
        resources=[Resource("notes://today", "Buy tea.")],
        extensions={"com.example/notes": {}},
        methods={"notes/count": lambda ctx: {"count": 1}},
    )

A method takes a `Context`, and returns its result or raises `RpcError`. `methods.py` has `param`, `page` and
`cacheable` for it. A fault that needs an addition says `fixtures=True` in its decorator.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Callable, NamedTuple

from .call import Resource, Tool
from .context import Context
from .revisions import MODERN, Json


class Addition(NamedTuple):
    # These are listed in every revision: the tools before the mock's other ones, and the resources after them.
    tools: Sequence[Tool] = ()
    resources: Sequence[Resource] = ()
    # The settings of each extension to declare, by its identifier, and the methods to serve, in `revisions` only.
    extensions: Mapping[str, Json] = {}
    methods: Mapping[str, Callable[[Context], Json]] = {}
    revisions: tuple[str, ...] = MODERN
