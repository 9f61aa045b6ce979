import base64
import json
from pathlib import Path

import pytest

from mcpref.mock import MockServer
from tests.skills.support import SKILL_MD, URI, command, entry, offer


@pytest.fixture
def mock():
    with MockServer(transport="streamable_http", fixtures=True) as mock:
        Path("mcp.json").write_text(json.dumps({"mcpServers": {"docs": {"url": mock.target}}}))
        yield mock


@pytest.fixture
def against(run, tmp_path):
    return lambda answers, *words: run("skills", *words, "--", *command(tmp_path, answers))


def test_listing_and_showing_fetch_no_file(run, mock):
    code, out, _ = run("skills", "docs")
    assert code == 0 and out.splitlines()[1].split()[:4] == ["brew-tea", "skill://brew-tea/SKILL.md", "3", "Brew"]
    tea = json.loads(run("skills", "docs", "--json").out)[0]
    assert json.loads(run("skills", "docs", tea["uri"], "--json").out) == tea
    out = run("skills", "docs", "brew-tea").out
    assert "from docs" in out and '{"version": "1.0"}' in out and tea["resources"][1]["digest"] in out
    assert "It is dynamic" in run("skills", "docs", "plan-today").out
    assert "resources/read" not in [message.get("method") for message in mock.received]


def test_a_printed_file_is_the_saved_one(run, mock):
    directory = Path("out/docs/skill/brew-tea")
    assert run("skills", "docs", "brew-tea", "--save", "out") == (0, f"{directory}\n", "")
    assert run("skills", "docs", "brew-tea", "SKILL.md").out.encode() == (directory / "SKILL.md").read_bytes()
    blob = json.loads(run("skills", "docs", "brew-tea", "assets/cup.png", "--json").out)["blob"]
    assert base64.b64decode(blob) == (directory / "assets/cup.png").read_bytes()
    saved = json.loads(run("skills", "docs", "list-actions", "--save", "out", "--json").out)
    assert Path(saved["directory"]) == Path("out/docs/skill+office+write-minutes/list-actions")


def test_each_refusal_says_what_to_do(run, mock):
    for line, code, said in [
        ("brew-tee", 2, "did you mean 'brew-tea'?"),
        ("brew-tea assets/cup.png", 2, "--save DIR keeps it"),
        ("--save out", 2, "give SKILL"),
        ("brew-tea --allow-dynamic", 2, "goes with PATH"),
        ("plan-today SKILL.md", 1, "--allow-dynamic reads it"),
    ]:
        ran = run("skills", "docs", *line.split())
        assert (ran.code, ran.out) == (code, "") and said in ran.err


def test_the_shell_has_it(run, mock):
    code, out, _ = run("shell", "docs", stdin="skills plan-today SKILL.md --allow-dynamic\n")
    assert code == 0 and "today's appointments" in out


def test_no_extension_is_an_error_and_no_skills_is_not(run, against):
    code, out, err = run("skills", "demo", "--transport", "http", "--json")
    assert (code, out) == (2, "") and "does not declare the extension" in err
    code, out, err = against({"skills/list": {"skills": []}})
    assert (code, out) == (0, "") and "ask for by URI" in err


def test_a_shared_name_chooses_neither_skill(against):
    code, _, err = against({"skills/list": {"skills": [entry(), entry(root="skill://old/tea")]}}, "tea")
    assert code == 2 and f"{URI}, skill://old/tea/SKILL.md" in err


def test_a_mismatch_prints_nothing_of_the_file(against):
    code, out, err = against(offer({"SKILL.md": SKILL_MD.replace(b"Brew", b"Spill")}), "tea", "SKILL.md")
    assert (code, out) == (1, "") and "frontmatter differs" in err and "Steep" not in err


def test_the_servers_text_stays_text(against):
    nasty = "\x1b[2J\nforged"
    fields = {"name": "tea", "description": f"{nasty}\U000e0041", nasty: [nasty]}
    answers = offer({nasty: b""}, f"skill://{nasty}/tea", frontmatter=fields)
    listed, shown = against(answers).out, against(answers, "tea").out
    assert all("forged" in out and "\x1b" not in out and "\nforged" not in out for out in (listed, shown))
    assert "\\U000e0041" in shown
