"""docs/checks.md is up to date, and each link and level agrees with the specification's pages."""

import re

import pytest

from mcpref.check.rules import CHECKS, CLIENT_CHECKS, MUST, SHOULD, SITE
from tests.check import catalogue
from tests.check.unchecked import UNCHECKED, UNCHECKED_OF_CLIENTS

HOME = "https://modelcontextprotocol.io/"
# These bind through the schema, which the section calls the source of truth, and not through a keyword.
BY_SCHEMA = {"schema.results", "schema.notifications", "completion.limit", "client.params", "client.results"}


@pytest.fixture
def section(spec_dir):
    """A function from a place, such as 2025-11-25/basic#requests, to its text."""
    pages = spec_dir / "docs" / "specification"
    if not pages.is_dir():
        pytest.skip("MCP_SPEC_DIR has no docs/specification")

    def section(place):
        name, _, anchor = place.partition("#")
        path = pages / name / "index.mdx" if (pages / name).is_dir() else pages / f"{name}.mdx"
        text = re.sub(r"(?ms)^ *```.*?^ *```", "", path.read_text(encoding="utf-8"))
        for heading in re.finditer(r"(?m)^(#+) (.*)", text):
            if re.sub(r"[^a-z0-9 &-]", "", heading[2].lower()).replace(" ", "-").replace("&", "%26") == anchor:
                return re.split(rf"(?m)^#{{1,{len(heading[1])}}} ", text[heading.end() :])[0]
        assert not anchor, f"there is no {place}"
        return text

    return section


def test_the_page_has_not_drifted():
    assert catalogue.PATH.read_text(encoding="utf-8") == catalogue.page(), "run python -m tests.check.catalogue"


def test_each_check_links_to_a_section_that_has_its_keyword(section):
    for check in [*CHECKS.values(), *CLIENT_CHECKS.values()]:
        if not check.spec_url(max(check.levels)).startswith(HOME):  # Its text is in another repository.
            continue
        for revision, level in check.levels.items():
            text = section(check.spec_url(revision).removeprefix(SITE).replace(HOME, "../"))
            assert level not in (MUST, SHOULD) or level in text or check.id in BY_SCHEMA, (check.id, revision)


def test_each_unchecked_requirement_links_to_a_section(section):
    for requirements in [*UNCHECKED.values(), *UNCHECKED_OF_CLIENTS.values()]:
        for _, place in requirements:
            assert section(place).strip()
