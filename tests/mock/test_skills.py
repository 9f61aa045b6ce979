"""The mock's skills."""

import base64
import hashlib

import pytest
import yaml

from mcpref.mock import MockServer
from tests.mock.raw import META, headers_for, initialize, modern, post

DIRECTORY = "resources/directory/read"


@pytest.fixture
def mock():
    with MockServer(transport="streamable_http", fixtures=True, page_size=2) as mock:
        yield mock


def ask(mock, method, **params):
    message = modern(method, **params)
    return post(mock.target, message, headers_for(message))[1]


def every(mock, method, key, **params):
    result = ask(mock, method, **params)["result"]
    more = every(mock, method, key, **{**params, "cursor": result["nextCursor"]}) if "nextCursor" in result else []
    return result[key] + more


def read(mock, uri):
    (contents,) = ask(mock, "resources/read", uri=uri)["result"]["contents"]
    return contents["text"].encode() if "text" in contents else base64.b64decode(contents["blob"])


def walk(mock, uri):
    for child in every(mock, DIRECTORY, "resources", uri=uri):
        yield from walk(mock, child["uri"]) if child["mimeType"] == "inode/directory" else [child["uri"]]


def test_each_entry_describes_what_is_served(mock):
    entries = every(mock, "skills/list", "skills")
    assert [each["frontmatter"]["name"] for each in entries] == "brew-tea write-minutes list-actions plan-today".split()
    assert entries[-1]["resources"] == "dynamic"
    for entry in entries:
        assert ask(mock, "skills/get", uri=entry["uri"])["result"]["skill"] == entry
        assert yaml.safe_load(read(mock, entry["uri"]).split(b"---\n")[1]) == entry["frontmatter"]
    for entry in entries[:-1]:
        files = {uri: read(mock, uri) for uri in walk(mock, entry["uri"].removesuffix("/SKILL.md"))}
        assert entry["resources"] == [
            {"uri": uri, "digest": f"sha256:{hashlib.sha256(data).hexdigest()}", "size": len(data)}
            for uri, data in files.items()
        ]


def test_what_is_no_skill_or_no_directory_is_refused(mock):
    for uri in ["skill://brew-tea", "skill://brew-tea/references/times.md", "skill://other/SKILL.md", None]:
        assert ask(mock, "skills/get", uri=uri)["error"]["code"] == -32602
    for uri in ["skill://brew-tea/SKILL.md", "skill://brew-tea/", "skill://brew", "skill:", "skill:/", None]:
        assert ask(mock, DIRECTORY, uri=uri)["error"]["code"] == -32602


def test_skills_need_the_fixtures_and_the_modern_era(mock):
    assert ask(mock, "server/discover")["result"]["capabilities"]["extensions"][META + "skills"]["directoryRead"]
    legacy = post(mock.target, initialize("2025-11-25"))[1]["result"]
    assert META + "skills" not in legacy["capabilities"].get("extensions", {})
    with MockServer(transport="streamable_http") as plain:
        assert ask(plain, "skills/list")["error"]["code"] == -32601
