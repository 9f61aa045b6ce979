"""Faults that a client must survive, or must report clearly. Each module registers one kind."""

from . import eras, failures, first_attempts, floods, framing, http, lifetime, lost_sessions, paging, sloppy, sse

__all__ = [
    "eras",
    "failures",
    "first_attempts",
    "floods",
    "framing",
    "http",
    "lifetime",
    "lost_sessions",
    "paging",
    "sloppy",
    "sse",
]
