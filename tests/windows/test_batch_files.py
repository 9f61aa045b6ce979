"""Arguments reach a batch file exactly or are refused, and the program is found as the child would find it."""

import os
import random
import subprocess
import sys

import pytest

import mcpref
from tests.platforms import windows_only
from tests.windows.kit import ROOT, TAP, batch_file, connect, facts

pytestmark = windows_only

URL = "postgres://db/app?sslmode=off&x=1"
AWKWARD = [
    URL,
    "a|b",
    "<in",
    ">out",
    "(x)",
    "",
    " ",
    "pkg@^1.2",
    "!PATH!",
    "C:\\a b\\",
    "\\",
    '"',
    '\\"',
    "é漢😀",
    "/?",
]
AWKWARD += ['{"a": "b & c"}', '" & echo cut & "', "a,b;c=d", "\t"]


def test_awkward_arguments(tmp_path):
    assert facts([batch_file(tmp_path), *AWKWARD])["args"] == AWKWARD


@pytest.mark.parametrize("seed", range(5))
def test_random_arguments(tmp_path, seed):
    chance = random.Random(seed)
    words = ["".join(chance.choices('&|<>^!""\\\\() \t,;=@*?:/~`\'ab1é漢', k=chance.randrange(9))) for _ in range(200)]
    assert facts([batch_file(tmp_path), *words])["args"] == words


@pytest.mark.parametrize(
    "folder, name, ending", [("a b&c (x86)", "s.cmd", ""), ("é!漢", "S.BAT", ""), ("d", "s.CMD", ". .")]
)
def test_awkward_paths(tmp_path, folder, name, ending):
    assert facts([batch_file(tmp_path / folder, name) + ending, URL])["args"] == [URL]


@pytest.mark.parametrize(
    "character, lines",
    [
        *((character, {}) for character in "%\n\r\x1a"),
        ("!", {"first": "SETLOCAL EnableDelayedExpansion"}),
        ("^", {"call": "CALL "}),
    ],
)
def test_what_would_be_changed_is_refused_without_showing_it(tmp_path, character, lines):
    with pytest.raises(mcpref.ConfigError) as refusal:
        connect([batch_file(tmp_path, **lines), "fine", f"hunter{character}two"])
    assert f"argument 2 of the batch file 'server.cmd' has {character!r}" in str(refusal.value)
    assert "hunter" not in str(refusal.value) and not refusal.value.maybe_sent


def test_places_that_cmd_cannot_work_in_are_refused(tmp_path):
    with pytest.raises(mcpref.ConfigError, match="path of the batch file .* has '%'"):
        connect([batch_file(tmp_path / "%OS%")])
    with pytest.raises(mcpref.ConfigError, match="network path"):
        connect([batch_file(tmp_path)], cwd=f"\\\\?\\{tmp_path}")


def test_the_longest_line(tmp_path):
    server = batch_file(tmp_path)
    assert facts([server, "x" * 7400])["args"] == ["x" * 7400]
    with pytest.raises(mcpref.ConfigError, match="the limit with cmd.exe is 7671"):
        connect([server, "😀" * 3900])


def test_a_program_takes_what_a_batch_file_cannot(tmp_path):
    batch_file(tmp_path)
    words = [*AWKWARD, "%OS%", "a\nb", "x" * 9000]
    assert facts([sys.executable, str(tmp_path / "server.py"), *words])["args"] == words


def test_cmd_c_cuts_no_argument_and_stays_a_shell(tmp_path):
    server, words = batch_file(tmp_path / "a b"), [URL, "c d", "", '{"a": "b & c"}']
    assert facts(["cmd", "/c", server, *words, "%WHO%", "2>nul"], env={"WHO": "me"})["args"] == [*words, "me"]
    assert facts(["cmd.exe", "/C", "cd", "a b", "&&", "server", "x"], cwd=str(tmp_path))["args"] == ["x"]
    assert facts(["cmd", "/c", "set WHO=you&& server"], cwd=str(tmp_path / "a b"))["env"]["WHO"] == "you"


def test_the_tap_passes_arguments_on_or_refuses_them(tmp_path):
    server = batch_file(tmp_path)
    assert facts([*TAP, server, *AWKWARD], cwd=str(ROOT))["args"] == AWKWARD
    done = subprocess.run([*TAP, server, "100%"], cwd=ROOT, input="", capture_output=True, text=True)
    assert done.returncode == 2 and "argument 1 of the batch file" in done.stderr


def test_the_program_is_found_with_the_childs_variables(tmp_path):
    for folder, name in [("bin", "npx.cmd"), ("bin", "npx.bat"), ("bin", "npx"), ("project", "npx.cmd")]:
        batch_file(tmp_path / folder, name, first=f"set FOUND={folder}/{name}")

    def found(program, **env):
        return facts([program], env=env, cwd=str(tmp_path / "project"))["env"]["FOUND"]

    path = f'"{tmp_path / "bin"}";{os.environ["PATH"]}'
    assert found("npx", Path=path, PathExt=".JS;.CMD;.BAT") == "bin/npx.cmd"
    assert found("npx", path=path) == "bin/npx.bat"
    assert found("./npx", PATH=path) == found("npx", PATH="") == "project/npx.cmd"


def test_our_own_path_and_directory_are_not_searched(tmp_path, monkeypatch):
    batch_file(tmp_path)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.chdir(tmp_path)
    with pytest.raises(mcpref.TransportError, match="'server.cmd' was not found"):
        connect(["server.cmd"], env={"Path": ""}, cwd=str(ROOT))


def test_a_variable_replaces_the_inherited_one_in_any_case(tmp_path, monkeypatch):
    monkeypatch.setenv("TZ", "inherited")
    monkeypatch.setenv("DOCKER_HOST", "inherited")
    env = facts([batch_file(tmp_path)], env={"tz": "given", "Docker_Host": "given"})["env"]
    assert (env["TZ"], env["DOCKER_HOST"]) == ("given", "given")
