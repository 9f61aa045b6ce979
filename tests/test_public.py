"""docs/reference.md pins the public interface. What a release has listed there may be added to, and never changed."""

import pytest

from tests.reference import PAGE, Reference

pytestmark = pytest.mark.xdist_group("reference")


@pytest.fixture(scope="module")
def reference():
    return Reference()


def test_the_names_and_signatures_are_those_of_the_reference(reference):
    advice = "if every existing program still works, run: python -m tests.reference"
    assert reference.text.splitlines() == PAGE.read_text(encoding="utf-8").splitlines(), advice


def test_each_has_a_docstring(reference):
    assert reference.undocumented == []
