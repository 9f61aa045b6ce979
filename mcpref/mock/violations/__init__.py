"""Faults that each break one requirement of the specification, to show that the check of it can fail."""

from . import apps, base, features, http, skills, tasks, utilities

__all__ = ["apps", "base", "features", "http", "skills", "tasks", "utilities"]
