"""The file that `envFile` names. These tests only load: no server is started."""

import json
import random

import pytest

from mcpref import load_config
from tests import generate


@pytest.fixture
def read(tmp_path, caplog):
    """From an env file's text to the server's variables, and the warnings without the file's name."""
    config, path = tmp_path / "mcp.json", tmp_path / "server.env"
    config.write_text(json.dumps({"servers": {"s": {"command": "server", "envFile": str(path)}}}))

    def read(text):
        caplog.clear()
        path.write_bytes(text.encode())
        (server,) = load_config(config)
        assert server.error is None
        return dict(server.env), [message.removeprefix(f"{path}: ") for message in caplog.messages]

    return read


@pytest.mark.parametrize(
    ("line", "value"),
    [
        ("A= # comment", ""),
        ("A=", ""),
        ('A="" # comment', ""),
        ("  export  A = two  words \t# it's a comment", "two  words"),
        ("\xa0A\xa0=\xa01\xa0", "1"),
        ("A: b:c", "b:c"),
        ("A=b=c==", "b=c=="),
        ("A=$HOME ${HOME}", "$HOME ${HOME}"),
        (r"A=C:\new\\dir", r"C:\new\\dir"),
        ("A=it's # comment", "it's"),
        ('A={"color": "#fff"} # comment', '{"color": "#fff"}'),
        ('A=" a # b "# "comment"', " a # b "),
        ("A=`'a' \"b\" #`", "'a' \"b\" #"),
        ("A='it's'", "it's"),
        (r'A="a\nb\td"', "a\nb\\td"),
        (r"A='a\nb\\'", r"a\nb\\"),
        (r'A="C:\dir\" # comment', "C:\\dir\\"),
        ('A="one\n\n# two\nB=three" # comment', "one\n\n# two\nB=three"),
        ("A='\none\n'", "\none\n"),
    ],
)
def test_a_value_is_read_as_its_host_reads_it(read, line, value):
    assert read(f'# comment\n{line}\n\nZ="#"') == ({"A": value, "Z": "#"}, [])


def test_names(read):
    names = ["a.b-c", "ProgramFiles(x86)", "export", "exported", "1st"]
    assert read("".join(f"{name} =1\n" for name in names)) == (dict.fromkeys(names, "1"), [])


@pytest.mark.parametrize(
    ("line", "value", "said"),
    [
        ("A=hunter#2", "hunter#2", "the # is kept"),
        ("A=#hunter2", "#hunter2", "the # is kept"),
        ('A="hunter2', '"hunter2', "no closing quote"),
        ("A='hunter' 2", "'hunter' 2", "no closing quote"),
        ("A=\u201chunter2\u201d", "\u201chunter2\u201d", "curly quotes"),
        (r'A="hunter\"#2"', 'hunter"#2', "would read"),
        (r'A="\\hunter2"', r"\hunter2", "would read"),
        (r'A="C:\repo\hunter2"', r"C:\repo\hunter2", "would read"),
        ("hunter2", None, "not NAME=value"),
        ("=hunter2", None, "not NAME=value"),
        ("export hunter2", None, "not NAME=value"),
        ("set A=hunter2", None, "not NAME=value"),
        ('$env:A = "hunter2"', None, "not NAME=value"),
        ("postgres://me:hunter2@db/app?x=1", None, "not NAME=value"),
    ],
)
def test_a_doubtful_line_is_reported_and_spoils_no_other(read, line, value, said):
    env, (warning,) = read(f'Y="1\n2"\n{line}\nZ="3"\n')
    assert (env.pop("A", None), env) == (value, {"Y": "1\n2", "Z": "3"})
    assert warning.startswith("line 3: ") and said in warning and "hunter" not in warning


def test_the_last_of_two_counts(read):
    assert read("hunter2=\nhunter2=b") == ({"hunter2": "b"}, ["line 2: the name is given twice; the last one counts"])


def test_a_file_of_another_kind_gets_one_warning(read):
    env, (warning,) = read("some prose\n" * 1000)
    assert not env and "line 5 and 995 more: skipped" in warning


def test_what_is_written_is_read_back_and_each_stray_line_is_reported(read):
    rng = random.Random(0)
    for _ in range(150):
        written, lines = {}, []
        for name in rng.sample(["A", "b_2", "c.d", "E-F"], rng.randrange(5)):
            quote = rng.choice(["", '"', "'", "`"])
            alphabet = "an =:$é世" + ("#\n\"'`".replace(quote, "") if quote else "\\")
            value = generate.text(rng, alphabet)
            written[name] = value if quote else value.strip()
            before, between = rng.choice(["", "\t", "export "]), rng.choice(["=", " = ", ": "])
            after = rng.choice(["", " ", " # c", " #'c\"=`"])
            lines += [f"{before}{name}{between}{quote}{value}{quote}{after}", rng.choice(["", "# A='"])]
        place = rng.randrange(len(lines) + 1)
        number = 1 + sum(line.count("\n") + 1 for line in lines[:place])
        lines.insert(place, "stray" + generate.text(rng, "ab \"'`#\\"))
        text = "\n".join(lines).replace("\n", rng.choice(["\n", "\r\n", "\r"]))
        assert read(text) == (written, [f"line {number}: skipped, because it is not NAME=value"]), text


def test_any_text_loads_and_none_of_it_is_quoted(read):
    rng, warned = random.Random(0), 0
    for _ in range(150):
        text = generate.text(rng, [*generate.ALPHABET, *"==#'`\n", "hunter2", "\nhunter2="], 30)
        _, warnings = read(f"# A zero byte at the start would mean UTF-16.\n{text}")
        assert "hunter2" not in str(warnings)
        warned += bool(warnings)
    assert warned > 50
