"""Faults that a client must survive, or must report clearly. Each module registers one kind."""

from . import eras, failures, floods, framing, http, lifetime, paging, sloppy, sse

__all__ = ["eras", "failures", "floods", "framing", "http", "lifetime", "paging", "sloppy", "sse"]
