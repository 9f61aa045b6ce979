"""A configured secret is masked however a server repeats it, and other text is left alone."""

import base64
import html
import json
import random
import string
import sys
from pathlib import Path
from urllib.parse import quote, quote_plus

import pytest
from requests.auth import HTTPBasicAuth, HTTPDigestAuth

import mcpref
from mcpref.masking import Secrets
from mcpref.mock import MockServer
from mcpref.mock.web import Response
from tests import generate

TOKEN = "sk-proj-Zx81kQ7pLm20aB9cD4eF6gH9fQ2"
URL = "https://a.example/mcp"

ESCAPES = {
    "json": json.dumps,
    "json of PHP": lambda text: json.dumps(text).replace("/", "\\/"),
    "json of Go": lambda text: json.dumps(text, ensure_ascii=False).replace("&", "\\u0026").replace("<", "\\u003c"),
    "repr": repr,
    "ascii": ascii,
    "bytes": lambda text: repr(text.encode()),
    "url": quote,
    "url component": lambda text: quote(text, safe=""),
    "html": html.escape,
}
ENCODINGS = {
    "form": quote_plus,
    "base64": lambda text: base64.b64encode(text.encode()).decode(),
    "base64url": lambda text: base64.urlsafe_b64encode(text.encode()).decode().rstrip("="),
    "hex": lambda text: text.encode().hex(),
}


def knowing(secret):
    return Secrets.of(["server"], env={"API_KEY": secret})


def random_secret(rng):
    return "MARK" + generate.text(rng, generate.ALPHABET + "+/=&%'<;x2") + "ENDS"


def test_a_secret_is_masked_under_layers_of_escapes():
    rng = random.Random(12)
    for _ in range(1000):
        secret = random_secret(rng)
        text = f"before {generate.text(rng)} {secret} after"
        for name in rng.choices(sorted(ESCAPES), k=rng.randrange(4)):
            text = ESCAPES[name](text)
        shown = knowing(secret).mask(text)
        assert "MARK" not in shown and "ENDS" not in shown, (secret, text)
        assert "before" in shown and "after" in shown, (secret, text)


@pytest.mark.parametrize("encode", ENCODINGS.values(), ids=ENCODINGS)
def test_a_secret_is_masked_inside_something_encoded(encode):
    rng = random.Random(13)
    for _ in range(100):
        secret, before, after = random_secret(rng), "u" * rng.randrange(4), "v" * rng.randrange(4)
        shown = knowing(secret).mask(encode(before + secret + after))
        # What remains is the neighbours, and at each edge a character that holds some of their bits.
        assert len(shown) <= len("***") + 2 * len(before + after) + 4, (secret, shown)


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        (f"bad key {TOKEN[:20]}", "bad key sk-proj-***"),
        (f"bad key {TOKEN[-10:]}.", "bad key ***."),
        (f"bad key {TOKEN[8:12]}...{TOKEN[-4:]}", "bad key ***...***"),
        (f"{TOKEN[:22]}\n{TOKEN[22:]}", "sk-proj-***\n***"),
        ("keys start with sk-proj-", "keys start with sk-proj-"),
    ],
)
def test_a_part_of_a_token_is_masked(text, shown):
    assert knowing(TOKEN).mask(text) == shown


def test_any_16_characters_of_a_secret_are_masked():
    rng = random.Random(14)
    for _ in range(300):
        secret = "".join(rng.choices(rng.choice([string.ascii_lowercase, string.hexdigits, string.digits]), k=40))
        start, padding = rng.randrange(25), " " * rng.randrange(5)
        assert knowing(secret).mask(padding + secret[start : start + 16]) == padding + "***"


@pytest.mark.parametrize(
    "options",
    [
        {"target": "https://ann:hunter%32@a.example/mcp"},
        {"target": "https://hunter2@a.example/mcp"},
        {"target": "https://a.example/mcp?x=1&sig=hunter2"},
        {"target": ["server", "--dsn", "host=db password=hunter2 user=ann"]},
        {"target": ["server", "--header", "Cookie: theme=dark; sid=hunter2"]},
        {"target": ["server", '--config={"db": {"password": "hunter2"}}']},
        {"headers": {"Authorization": "ApiKey hunter2"}},
        {"headers": {"Authorization": "Basic " + base64.b64encode(b"ann:hunter2").decode()}},
        {"headers": {"Authorization": 'Token token="hunter2"'}},
        {"headers": {"Cookie": "theme=dark; sid=hunter2"}},
        {"env": {"DB": "postgres://ann:hunter2@db/app"}},
        {"env": {"DB": "Server=db;Uid=ann;Pwd={hunter2};"}},
        {"env": {"CREDENTIALS": "ann:hunter2"}},
        {"env": {"OPTIONS": "--quiet --token hunter2"}},
        {"env": {"HEADERS": '{"Authorization": "Bearer hunter2"}'}},
        {"env": {"CONFIG": '{"stores": [{"urls": ["redis://:hunter2@db"]}]}'}},
        {"env": {"https_proxy": "ann:hunter2@proxy.example:3128"}},
        {"auth": ("ann", "hunter2")},
        {"auth": (b"hunter2", b"")},
        {"auth": HTTPBasicAuth("ann", "hunter2")},
        {"auth": HTTPDigestAuth("ann", "hunter2")},
        {"proxies": {"https": "http://ann:hunter2@proxy.example"}},
    ],
    ids=range(22),
)
def test_a_secret_is_known_from_wherever_it_was_configured(options):
    assert Secrets.of(**{"target": URL, **options}).mask("ann, dark, db: hunter2") == "ann, dark, db: ***"


def test_the_password_of_a_proxy_in_the_environment_is_known(monkeypatch):
    monkeypatch.setenv("HTTPS_PROXY", "http://ann:hunter2@proxy.example")
    assert Secrets.of(URL).mask("hunter2") == "***"


@pytest.mark.parametrize(
    ("secret", "text"),
    [
        ("correct-password-for-database", "The password for the database is not correct..."),
        ("Server=orders.example.com;Password=hunter2;Database=orders", "Server=orders.example.com;Database=orders"),
        ("postgres://ann:hunter2@orders.example.com/orders", "cannot reach orders.example.com/orders"),
        ("/home/ann/projects/server/key.json", "no file /home/ann/projects/server/main.py"),
        ('{"type": "service_account", "private_key": "hunter2"}', '{"type": "service_account"}'),
        ("-----BEGIN PRIVATE KEY-----\nMIIEvQIBADANBgkq\n-----END PRIVATE KEY-----", "no -----BEGIN PRIVATE KEY-----"),
        (TOKEN, r"100%25 of C:\new\table &amp; \u00e9 \ud800 \x %zz &#99999999; stay as they are"),
    ],
)
def test_what_a_secret_shares_with_ordinary_text_is_shown(secret, text):
    assert knowing(secret).mask(text) == text


def test_a_page_of_the_manual_is_not_garbled_by_many_tokens():
    rng, secrets = random.Random(15), knowing(TOKEN)
    for _ in range(200):
        secrets.add("Bearer " + "".join(rng.choices(string.ascii_letters + string.digits, k=40)))
    page = (Path(__file__).parent.parent / "docs" / "protocol.md").read_text(encoding="utf-8")
    assert secrets.mask(page) == page


def test_any_options_and_any_text_can_be_masked():
    rng = random.Random(16)
    pieces = [*"\\%&#;:=@/?\"'{}[] ", "\\u", "\\ud83d", "\\x", "%c3", "&#x", "41", "a9", "://", "key", "\ud800"]
    for _ in range(1000):
        first, second, text = (generate.text(rng, pieces, 20) for _ in range(3))
        secrets = Secrets.of([first, second], {"Cookie": first}, {"KEY": second}, auth=(first, second))
        assert isinstance(secrets.excerpt(text + first + text), str)


def test_an_excerpt_never_ends_in_half_a_secret():
    secrets = knowing("MARK hunter2")
    for padding in range(4380, 4400):
        text = " " * padding + quote("MARK hunter2")
        assert "M" not in secrets.excerpt(text) + secrets.excerpt(text.encode())


SERVER = """
import json, os, sys, urllib.parse
key = os.environ["API_KEY"]
for line in sys.stdin:
    error = {"code": 1, "message": f"{json.dumps(key)} at /?k={urllib.parse.quote(key)}, or {key[:-3]}"}
    print(json.dumps({"jsonrpc": "2.0", "id": json.loads(line).get("id"), "error": error}), flush=True)
"""


def test_a_repeated_secret_reaches_neither_an_error_nor_a_trace():
    records = []
    with pytest.raises(mcpref.Error) as raised:
        mcpref.connect([sys.executable, "-c", SERVER], env={"API_KEY": 'MARK+a"b/12Zx81kQ7p=='}, trace=records.append)
    assert '"***" at /?k=***, or ***' in str(raised.value)
    assert records and "MARK" not in f"{raised.value}{records}"


def sign(request):
    request.headers["X-Api-Key"] = "plain-words-here"
    return request


@pytest.mark.parametrize("auth, secret", [(sign, "plain-words-here"), (("me", "plain-password"), "plain-password")])
@pytest.mark.parametrize("through_hub", [False, True])
def test_a_secret_of_the_auth_option_is_masked_in_a_servers_error(auth, secret, through_hub):
    def refuse(request):
        return Response.text(403, f"{secret} is not valid")

    with MockServer(transport="streamable_http", oauth=refuse) as mock, pytest.raises(mcpref.Error) as failure:
        if through_hub:
            mcpref.Hub([mcpref.ServerConfig("s", url=mock.target, auth=auth)], strict=True).start()
        else:
            mcpref.connect(mock.target, auth=auth)
    assert "*** is not valid" in str(failure.value) and secret not in str(failure.value)
