"""The client's side of the Skills extension: instructions for a model, which a server offers as directories of files.

`list_skills` and `get_skill` bring only entries. A `Skill` then reads or saves its files, and verifies each.
"""

from .entry import VerificationError
from .finding import get_skill, list_skills
from .skill import Skill

__all__ = ["Skill", "VerificationError", "get_skill", "list_skills"]
