import random
import unicodedata

import pytest

from mcpref.masking import Secrets, mask_command, mask_headers, mask_url, printable
from tests import generate


def test_printable_text_has_no_control_characters():
    rng = random.Random(9)
    for _ in range(300):
        shown = printable(generate.text(rng, generate.ALPHABET + "\x9b\u202e\ud800\x7f"))
        assert not [c for c in shown if unicodedata.category(c) in ("Cc", "Cs", "Cf", "Zl") and c not in "\n\t"]
    assert printable("\x1b[31mé\r\n") == "\\x1b[31mé\n"


@pytest.mark.parametrize(
    ("url", "shown"),
    [
        ("https://ann:p@ss@a.example/mcp?key=1&x=2", "https://***@a.example/mcp?key=***&x=***"),
        ("https://a.example/s/Zm9vYmFyMTIzNDU2Nzg5MGFiY2RlZg/mcp", "https://a.example/s/***/mcp"),
        ("https://a.example/@scope/server/mcp", "https://a.example/@scope/server/mcp"),
        ("file:///home/ann@work/notes.txt", "file:///home/ann@work/notes.txt"),
        ("https://ann:a/b@a.example:80/@x", "https://***@a.example:80/@x"),
        ("https://a.example:80/@x", "https://a.example:80/@x"),
        ("ann:pass@a.example/mcp", "***@a.example/mcp"),
    ],
)
def test_urls(url, shown):
    assert mask_url(url) == shown


@pytest.mark.parametrize(
    "words",
    [
        ["--token", "hunter2"],
        ["--api-key=hunter2"],
        ["-e", "DB_PASSWORD=hunter2"],
        ["--header", "Authorization: Bearer hunter2"],
        ["postgres://ann:hunter2@db/app"],
        ["--config", '{"apiKey": "hunter2"}'],
        ["-c", "server --secret hunter2 --quiet"],
        ["https://a.example/mcp?access_token=hunter2"],
    ],
)
def test_secrets_in_a_command_are_masked_there_and_where_a_server_repeats_them(words):
    assert "hunter2" not in " ".join(mask_command(["server", *words]))
    assert Secrets.of(["server", *words]).mask("bad login hunter2") == "bad login ***"


def test_an_ordinary_command_is_shown_whole():
    command = [
        "npx",
        "-y",
        "@modelcontextprotocol/server-filesystem",
        "mcp-server-for-s3-buckets",
        "--port",
        "80",
        "/my docs",
    ]
    assert mask_command(command) == command


def test_headers_env_and_members():
    headers = {"Authorization": "Bearer t0ken", "X-Api-Key": "k3y-k3y", "Accept": "text/plain"}
    assert mask_headers(headers) == {"Authorization": "***", "X-Api-Key": "***", "Accept": "text/plain"}
    secrets = Secrets.of("https://a.example", headers, {"GITHUB_TOKEN": "abcd", "LOG_LEVEL": "debug"})
    value = {"log": ["t0ken k3y-k3y abcd debug"], "password": "x", "progressToken": "p"}
    assert secrets.mask(value) == {"log": ["*** *** *** debug"], "password": "***", "progressToken": "p"}
    assert secrets.excerpt("ab\nk3y-k3y and more", 5) == "ab **..."


def test_given_secrets_outlast_any_number_of_learned_ones():
    secrets = Secrets.of(["server"], env={"TOKEN": "hunter2", "AUTH_ENABLED": "true"})
    for number in range(1000):
        secrets.add(f"signature-{number}.")
    assert secrets.mask("hunter2 true signature-0. signature-999.") == "*** true signature-0. ***"
