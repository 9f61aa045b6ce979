import os
from urllib.parse import quote

import pytest

import mcpref
from mcpref.skills import VerificationError, get_skill, list_skills
from tests.platforms import needs_posix_files, needs_symlinks
from tests.skills.support import SKILL_MD, URI, asked, contents, entry, offer


def files_in(folder):
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_every_file_is_saved_exactly(serve, tmp_path):
    files = {"a/b c/é.bin": b"\0\xff\r\n", "a/empty": b"", ".hidden": b"h", "%2e%2e/x": b"x", "console.md": b"c"}
    skill = get_skill(serve(offer({quote(path): content for path, content in files.items()})), URI)
    directory = skill.save(str(tmp_path / "new" / "folder"))
    assert directory == tmp_path / "new/folder/docs/skill/tea"
    assert files_in(directory) == {**files, "SKILL.md": SKILL_MD}
    assert os.listdir(directory.parent) == ["tea"]


def test_namesakes_and_nested_skills_get_directories_of_their_own(serve, tmp_path):
    offers = [offer(root=root) for root in ("skill://tea", "skill://tea/tea", "git://tea", "skill://../../tea")]
    answers = {key: answer for each in offers for key, answer in each.items()}
    answers["skills/list"] = {"skills": [each["skills/list"]["skills"][0] for each in offers[:3]]}
    for skill in list_skills(serve(answers)):
        skill.save(tmp_path)
    other = serve(answers, name="localhost:80/../mcp")
    get_skill(other, URI).save(tmp_path)
    with pytest.raises(mcpref.ProtocolError, match="its directory would have the name"):
        get_skill(other, "skill://../../tea/SKILL.md").save(tmp_path)
    places = ["docs/skill", "docs/skill+tea", "docs/git", "localhost%3A80%2F..%2Fmcp/skill"]
    assert set(files_in(tmp_path)) == {f"{place}/tea/SKILL.md" for place in places}


UNSAFE = {
    "on Windows": [
        "C:/x",
        "C%3Ax",
        "a.md:stream",
        "NUL",
        "a/con.txt",
        "COM¹",
        "aux .md",
        "a.",
        "..%20/x",
        "a%0Ab",
        "a?",
    ],
    "control character": ["a%00b", "a%1B[2J", "a\u202egnp.exe", "\ud800"],
    "longer than 255": ["é" * 128],
    "more than 32": ["a/" * 32 + "b"],
    "configure git": ["a/.GIT/config"],
    "collides": ["skill.md", "a|A", "d/a|D/b", "a|a/b", "a/b|a", "é|e\u0301"],
}


def test_a_path_that_is_unsafe_anywhere_is_refused_before_any_file_is_fetched(serve, tmp_path):
    cases = [(cause, paths) for cause, all_paths in UNSAFE.items() for paths in all_paths]
    entries = [entry(dict.fromkeys(paths.split("|"), b""), f"skill://{n}/tea") for n, (_, paths) in enumerate(cases)]
    for name, cause in {"..": "leads out", "../x": "leads out", "a\\b": "leads out", "C:": "on Windows"}.items():
        cases.append((cause, name))
        entries.append(entry(root=f"skill://{quote(name, safe='')}", frontmatter={"name": name, "description": ""}))
    client = serve({"skills/list": {"skills": entries}})
    skills = list_skills(client)
    assert len(skills) == len(cases)
    for skill, (cause, _) in zip(skills, cases):
        with pytest.raises(mcpref.ProtocolError, match=cause):
            skill.save(tmp_path / "new")
    assert asked(client) == ["skills/list"] and not os.listdir(tmp_path)


def test_a_mismatch_in_the_last_file_leaves_nothing(serve, tmp_path):
    answers = {**offer({"a": b"A", "b": b"B"}), "resources/read skill://tea/b": contents("skill://tea/b", b"X")}
    with pytest.raises(VerificationError, match="the digest of 'b'"):
        get_skill(serve(answers), URI).save(tmp_path / "new")
    assert not os.listdir(tmp_path)


def test_a_file_that_the_server_lacks_is_named_and_leaves_nothing(serve, tmp_path):
    answers = {**offer({"a": b"A", "b": b"B"}), "resources/read skill://tea/b": None}
    with pytest.raises(mcpref.RemoteError, match="resources/read skill://tea/b: "):
        get_skill(serve(answers), URI).save(tmp_path / "new")
    assert not os.listdir(tmp_path)


@needs_posix_files
def test_a_failure_to_write_leaves_nothing(serve, tmp_path):
    too_long = "/".join(["x" * 250] * 20)
    with pytest.raises(mcpref.ConfigError, match="cannot write .*too long"):
        get_skill(serve(offer({"a": b"A", too_long: b"B"})), URI).save(tmp_path / "new")
    assert not os.listdir(tmp_path)


def test_what_is_there_already_stays(serve, tmp_path):
    client = serve(offer())
    skill = get_skill(client, URI)
    mine = skill.save(tmp_path) / "SKILL.md"
    mine.write_bytes(b"Mine")
    for folder, cause in {tmp_path: "exists already", mine: "is not a directory", "": "a path", None: "a path"}.items():
        with pytest.raises(mcpref.ConfigError, match=cause):
            skill.save(folder)
    assert files_in(tmp_path) == {"docs/skill/tea/SKILL.md": b"Mine"} and len(asked(client)) == 2


@needs_symlinks
def test_only_the_folder_itself_may_be_a_link(serve, tmp_path):
    skill, outside = get_skill(serve(offer()), URI), tmp_path / "outside"
    outside.mkdir()
    links = [(link, to) for link in ("docs", "docs/skill", "docs/skill/tea") for to in (outside, outside / "missing")]
    for number, (link, to) in enumerate(links):
        folder = tmp_path / str(number)
        (folder / link).parent.mkdir(parents=True)
        (folder / link).symlink_to(to)
        with pytest.raises(mcpref.ConfigError, match="is a link|exists already"):
            skill.save(folder)
    assert not os.listdir(outside)
    (tmp_path / "link").symlink_to(outside)
    skill.save(tmp_path / "link")
    assert files_in(outside) == {"docs/skill/tea/SKILL.md": SKILL_MD}
