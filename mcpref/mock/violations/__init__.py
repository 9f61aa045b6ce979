"""Faults that each break one requirement of the specification, to show that the check of it can fail."""

from . import base, features, http, skills, utilities

__all__ = ["base", "features", "http", "skills", "utilities"]
