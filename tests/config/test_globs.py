import random
import re

import pytest

from mcpref.config.globs import allows


@pytest.mark.parametrize(
    ("patterns", "allowed"),
    [
        (None, ["docs_get", "docs_delete", "Docs_x", "a?[b]"]),
        ([], []),
        (["docs"], []),
        (["docs_*"], ["docs_get", "docs_delete"]),
        (["docs_*", "!docs_del*"], ["docs_get"]),
        (["!docs_del*", "docs_*"], ["docs_get", "docs_delete"]),
        (["!docs_del*"], []),
        (["a?[b]", "docs_ge?"], ["a?[b]"]),
    ],
)
def test_the_rules(patterns, allowed):
    assert [name for name in ["docs_get", "docs_delete", "Docs_x", "a?[b]"] if allows(patterns, name)] == allowed


def test_agrees_with_a_regular_expression():
    rng = random.Random(1)
    for _ in range(5000):
        pattern = "".join(rng.choices("ab*.", k=rng.randint(0, 5)))
        name = "".join(rng.choices("ab.\n", k=rng.randint(0, 5)))
        expected = re.fullmatch(".*".join(map(re.escape, pattern.split("*"))), name, re.DOTALL)
        assert allows([pattern], name) == bool(expected), (pattern, name)


def test_a_long_name_does_not_backtrack():
    assert not allows(["*a" * 30 + "*b*"], "a" * 100_000)
