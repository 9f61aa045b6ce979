"""Third-party packages are imported where first needed: they are slow to load, and a vendored copy may lack them."""

from __future__ import annotations

import importlib.util
from contextlib import suppress
from typing import Any

from .errors import ConfigError


def installed(module: str) -> bool:
    """Whether `module` can be found, without the cost of importing it."""
    with suppress(ImportError, ValueError):
        return importlib.util.find_spec(module) is not None
    return False


def need(module: str, purpose: str) -> Any:
    """Import `module`, or raise a ConfigError that says what to install for `purpose`."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        package = {"yaml": "pyyaml"}.get(module, module)
        raise ConfigError(f"{purpose} needs the {package} package ({error}); run: pip install {package}") from error
