"""The checks of skills, on servers that the named faults do not cover: large, changing, malformed and odd ones."""

import base64
import hashlib
import random
from collections import Counter
from contextlib import contextmanager

import pytest

import mcpref
from mcpref.check import judge, run
from mcpref.check.rules import CHECKS
from mcpref.mock import MockServer
from mcpref.mock.context import RpcError, Silence
from tests.check.proofs import MODERN

LIST, GET, READ, DIRECTORY = "skills/list", "skills/get", "resources/read", "resources/directory/read"
HINTS = {"ttlMs": 0, "cacheScope": "private"}


class Shelf:
    """Skills to serve in place of the mock's. A test may edit `entries`, `files` and `directories` at any time."""

    def __init__(self):
        self.entries, self.files, self.directories, self.asked = {}, {}, {}, Counter()

    def add(self, name, text=None, fields=None, files=()):
        root = f"skill://{name}"
        text = f"---\nname: {name}\ndescription: Tests.\n---\n" if text is None else text
        own = {f"{root}/{path}": data for path, data in {"SKILL.md": text.encode(), **dict(files)}.items()}
        self.files.update(own)
        self.directories[root] = [{"uri": uri, "name": "file"} for uri in own]
        entry = self.entries[f"{root}/SKILL.md"] = {
            "uri": f"{root}/SKILL.md",
            "frontmatter": {"name": name, "description": "Tests.", **(fields or {})},
            "resources": [
                {"uri": uri, "digest": f"sha256:{hashlib.sha256(data).hexdigest()}", "size": len(data)}
                for uri, data in own.items()
            ],
        }
        return entry

    def answer(self, ctx):
        self.asked[ctx.method] += 1
        uri = ctx.params.get("uri")
        if ctx.method == LIST:
            return {"skills": list(self.entries.values()), **HINTS}
        if ctx.method == GET and uri in self.entries:
            return {"skill": self.entries[uri], **HINTS}
        if ctx.method == READ and uri in self.files:
            return {"contents": [{"uri": uri, "blob": base64.b64encode(self.files[uri]).decode()}], **HINTS}
        if ctx.method == DIRECTORY and uri in self.directories:
            return {"resources": self.directories[uri]}
        raise RpcError(-32602, "No such thing")

    @contextmanager
    def served(self, first=lambda ctx: None):
        with MockServer(transport="streamable_http", revision=MODERN, fixtures=True, record=False) as mock:
            for hook in (first, self.answer):
                mock._hooks.add("incoming", hook, LIST, GET, READ, DIRECTORY)
            yield mock

    def findings(self, first=lambda ctx: None, only="skills", **options):
        with self.served(first) as mock:
            return by_id(run(mock.target, revision=MODERN, only=only, **options))


def by_id(report):
    return {each.id.removeprefix("skills."): each for each in report.findings}


def problems(findings):
    return {name: each.status for name, each in findings.items() if each.status not in ("pass", "skip")}


def test_a_server_without_the_extension_is_asked_nothing_about_it():
    with MockServer(transport="streamable_http") as mock:
        report = run(mock.target, only="skills", call_read_only=True)
        assert {each["method"] for each in mock.received} <= {"server/discover", "initialize"}
    assert {(each.status, each.applies) for each in report.findings} == {("skip", False)}


def test_a_recording_of_the_clean_mock_passes_each_check_that_can_judge_it(tmp_path):
    with MockServer(fixtures=True) as mock, mcpref.Recorder(tmp_path / "recording") as trace:
        run(mock.target, revision=MODERN, only="skills", trace=trace)
    findings = judge(tmp_path / "recording", only="skills").findings
    assert {each.status for each in findings if CHECKS[each.id].on_recordings} == {"pass"}


def test_directories_are_read_only_where_that_is_declared():
    shelf = Shelf()
    shelf.add("one")
    with shelf.served() as mock:
        plain = {"extensions": {"io.modelcontextprotocol/skills": {}}}
        mock._hooks.add("result", lambda ctx, result: result["capabilities"].update(plain), "server/discover")
        found = by_id(run(mock.target, revision=MODERN, only="skills"))
    assert not shelf.asked[DIRECTORY] and not problems(found)
    assert [name for name in found if not found[name].applies] == ["directory", "children", "not-a-directory"]


def test_a_large_catalog_is_sampled_and_the_report_says_so():
    shelf = Shelf()
    for number in range(1000):
        shelf.add(f"s{number}", files={f"{index}.txt": b"x" for index in range(4)})
    shelf.entries["skill://s960/SKILL.md"]["resources"][0]["size"] = 1
    shelf.entries["skill://s999/SKILL.md"]["frontmatter"]["license"] = 1
    found = shelf.findings()
    assert shelf.asked == {LIST: 1, GET: 25, READ: 100, DIRECTORY: 26}
    assert problems(found) == {"size": "fail", "fields": "warn"}
    assert found["size"].actual.endswith("(in a sample: 100 of 5000 files)")
    assert found["digest"].actual == "only a sample was read, and nothing is wrong in it: 100 of 5000 files"
    assert found["get"].actual.endswith("25 of 1000 skills") and found["entries"].status == "pass"
    assert found["frontmatter"].actual.endswith("25 of 1000 skills")


def test_a_file_that_is_too_large_is_not_read():
    shelf = Shelf()
    shelf.add("one", files={"film.mp4": b"", "z.txt": b"z"})["resources"][1]["size"] = 20_000_000
    found = shelf.findings()
    assert problems(found) == {"limits": "warn"} and shelf.asked[READ] == 2
    assert found["digest"].actual.endswith("2 of 3 files") and found["frontmatter"].status == "pass"


def test_pages_and_directories_without_end_are_cut_short():
    shelf = Shelf()
    entry = shelf.add("one")

    def endless(ctx):
        shelf.asked[f"endless {ctx.method}"] += 1
        if ctx.method == LIST:
            return {"skills": [] if "cursor" in ctx.params else [entry], "nextCursor": str(ctx.id), **HINTS}
        if ctx.method == DIRECTORY:
            return {"resources": [{"uri": f"{ctx.params['uri']}/d", "name": "d", "mimeType": "inode/directory"}]}

    found = shelf.findings(endless, only="skills.list,skills.directory")
    assert (shelf.asked[f"endless {LIST}"], shelf.asked[f"endless {DIRECTORY}"]) == (50, 50)
    assert found["list"].status == "skip" and found["directory"].actual.endswith("50 of at least 51 directories")


def test_a_hang_is_one_finding_and_ends_the_sample():
    shelf, reads = Shelf(), []
    shelf.add("one", files={"a.txt": b"a"})

    def hang(ctx):
        if ctx.method == READ:
            reads.append(ctx.params["uri"])
            raise Silence

    assert problems(shelf.findings(hang, timeout=1)) == {"read": "error"}
    assert reads == ["skill://one/SKILL.md"]


@pytest.mark.parametrize("path", ["../x", "%2e%2E/x", "a%2F..%2F..%2Fx", "..\\x", "/x", "a/"])
def test_a_file_outside_its_skill_is_reported_and_not_read(path):
    shelf = Shelf()
    shelf.add("one", files={path: b"x"})
    assert problems(shelf.findings(only="skills.inside,skills.read")) == {"inside": "fail"}
    assert shelf.asked[READ] == 1


@pytest.mark.parametrize("moment", [READ, DIRECTORY, GET])
@pytest.mark.parametrize("is_removed", [False, True])
def test_a_skill_that_changes_meanwhile_is_not_blamed(moment, is_removed, tmp_path):
    shelf = Shelf()
    shelf.add("one", files={"old.txt": b"old"})

    def change(ctx):
        if ctx.method == moment and not shelf.asked[moment]:
            shelf.entries, shelf.files, shelf.directories = {}, {}, {}
            if not is_removed:
                shelf.add("one", "---\nname: one\ndescription: New.\n---\n", {"description": "New."}, {"new.txt": b"n"})

    with mcpref.Recorder(tmp_path / "recording") as trace:
        assert problems(shelf.findings(change, trace=trace)) == {}
    assert problems(by_id(judge(tmp_path / "recording", only="skills"))) == {}


def test_a_listing_that_stays_stale_is_blamed_though_get_is_right():
    shelf = Shelf()
    stale = shelf.add("one", files={"a.txt": b"old"})
    shelf.add("one", files={"a.txt": b"new"})
    found = shelf.findings(lambda ctx: {"skills": [stale], **HINTS} if ctx.method == LIST else None)
    assert problems(found) == {"same-entry": "warn", "digest": "fail"}


def test_frontmatter_as_people_write_it_passes():
    shelf = Shelf()
    shelf.add("windows", "\ufeff---\r\nname: windows\r\ndescription: Tests.\r\n---\r\n")
    shelf.add("folded", "---\nname: folded # ?\ndescription: >\n  Two\n  lines.\n---", {"description": "Two lines.\n"})
    shelf.add("thé", "---\nname: 'thé'\ndescription: \"Tests.\"\n---\n\n---\nname: other\n---\n")
    text = "---\nname: {}\ndescription: Tests.\nhidden: no\nsince: 2026-01-05\nversion: 1.10\nicons: [a, b]\n---\n"
    for name, hidden, since, version in [
        ("yaml-1-1", False, "2026-01-05", 1.1),
        ("javascript", "no", "2026-01-05T00:00:00.000Z", 1.1),
        ("all-text", "no", "2026-01-05", "1.10"),
    ]:
        shelf.add(name, text.format(name), {"hidden": hidden, "since": since, "version": version, "icons": ["a", "b"]})
    found = shelf.findings(only="skills.yaml,skills.frontmatter,skills.format,skills.uri,skills.fields,skills.digest")
    assert {each.status for each in found.values()} == {"pass"}


@pytest.mark.parametrize(
    ("line", "value", "verdicts"),
    [
        ("when: Use it: always", "Use it: always", ("fail", "pass")),
        ("when: [never", "never", ("fail", "fail")),
        ("when: !!int '1'", 1, ("skip", "skip")),
        ("when: '1'", 1, ("pass", "fail")),
    ],
)
def test_invalid_yaml_is_told_from_a_difference_and_from_what_mcpref_cannot_read(line, value, verdicts):
    shelf = Shelf()
    shelf.add("one", f"---\nname: one\ndescription: Tests.\n{line}\n---\n", {"when": value})
    found = shelf.findings(only="skills.yaml,skills.frontmatter")
    assert (found["yaml"].status, found["frontmatter"].status) == verdicts


def test_no_malformed_result_breaks_a_check():
    chance = random.Random(2640)

    def spoiled(value):
        if chance.random() < 0.07:
            return chance.choice([None, True, -1, 1.5, "", "/", "dynamic", [], [None], {}, {"uri": []}, "\ud800"])
        if isinstance(value, dict):
            return {key: spoiled(inner) for key, inner in value.items()}
        return list(map(spoiled, value)) if isinstance(value, list) else value

    def spoil(ctx, result):
        result.update({key: spoiled(inner) for key, inner in result.items()})

    with MockServer(transport="streamable_http", revision=MODERN, fixtures=True, record=False) as mock:
        mock._hooks.add("result", spoil, LIST, GET, READ, DIRECTORY)
        findings = [each for _ in range(8) for each in run(mock.target, revision=MODERN, only="skills").findings]
    assert not [each.message for each in findings if each.status == "error"]
    assert len({each.id for each in findings if each.status == "fail"}) > 5
