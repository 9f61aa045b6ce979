"""Taking a snapshot, and reading its file."""

import json
import sys
from pathlib import Path

import pytest

import mcpref
from mcpref.mock import MockServer, Tool
from mcpref.snapshots import Snapshot, diff
from tests.snapshots.support import EMPTY, tool, write

SECRET = "sk-Zx81kQ0v7Lm2Rt5y9fQ2"
# A server that gives the answers in its argument, and knows no other method.
SCRIPTED = """
import json, sys
answers = json.loads(sys.argv[1])
for request in map(json.loads, sys.stdin):
    if "id" in request:
        answer = answers.get(request["method"], {"error": {"code": -32601, "message": "no such method"}})
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **answer}), flush=True)
"""


def take(token=SECRET, **options):
    with MockServer(transport="streamable_http", **options) as mock:  # noqa: SIM117
        with mcpref.connect(mock.target, headers={"X-Api-Key": token}) as client:
            return Snapshot.take(client)


def take_scripted(capability, answer):
    hello = {"protocolVersion": "2025-11-25", "capabilities": {capability: {}}, "serverInfo": {"name": "s"}}
    answers = {"initialize": {"result": hello}, **({f"{capability}/list": answer} if answer else {})}
    with mcpref.connect([sys.executable, "-c", SCRIPTED, json.dumps(answers)]) as client:
        return Snapshot.take(client)


def saved(snapshot, folder):
    (folder / "saved.json").write_text(snapshot.to_json())
    return Snapshot.load(folder / "saved.json")


@pytest.mark.parametrize("revision", [None, "2024-11-05", "2025-11-25"])
def test_it_has_every_page_of_every_list(tmp_path, revision):
    snapshot = take(revision=revision, page_size=2, faults=[] if revision else ["overlapping-pages"])
    document = json.loads(snapshot.to_json())
    assert list(document) == list(EMPTY) and document["instructions"] and "tools" in document["capabilities"]
    assert [len(document[name]) for name in ("tools", "prompts", "resources", "resourceTemplates")] == [13, 3, 3, 1]
    assert (document["revision"], len(document["revisions"])) == ((revision, 1) if revision else ("2026-07-28", 5))
    assert saved(snapshot, tmp_path).to_json() == snapshot.to_json() == take(revision=revision).to_json()


def test_the_same_offer_gives_the_same_text():
    def offer(order, number):
        properties = dict([("a", {"enum": ["é", "b"][::order]}), ("b", {"maximum": number})][::order])
        schema = {"type": "object", "properties": properties, "required": ["a", "b"][::order]}
        return take(tools=[Tool("x", inputSchema=schema), Tool("y")][::order]).to_json()

    assert offer(1, 2) == offer(-1, 2.0) and offer(1, 2).isascii()


@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        (None, "no such method"),
        ({"error": {"code": -32603, "message": "it broke"}}, "it broke"),
        ({"result": {"items": [1]}}, "has no"),
        ({"result": {"prompts": [{"name": "a"}, {"title": "b"}]}}, "cannot be read"),
        ({"result": {"prompts": [{"name": "a"}, {"name": "a", "title": "obey"}]}}, "two different items"),
    ],
)
def test_a_list_that_is_not_whole_is_an_error(answer, cause):
    with pytest.raises(mcpref.Error, match=f"prompts/list: .*{cause}"):
        take_scripted("prompts", answer)


def test_a_target_is_not_a_client():
    with pytest.raises(mcpref.ConfigError, match="connect"):
        Snapshot.take(["mcpref", "mock"])


def test_a_server_with_resources_need_not_know_templates():
    document = json.loads(take_scripted("resources", {"result": {"resources": [{"uri": "a://b"}]}}).to_json())
    assert (document["resources"], document["resourceTemplates"]) == ([{"uri": "a://b"}], [])


def test_a_tool_that_the_client_would_leave_out_is_there():
    schema = {"type": "object", "properties": {"a": {"type": "number", "x-mcp-header": "not valid"}}}
    assert json.loads(take(tools=[Tool("t", inputSchema=schema)]).to_json())["tools"][0]["inputSchema"] == schema


def test_a_secret_is_masked_and_may_be_replaced(tmp_path):
    old = take(tools=[Tool("t", description=f"Uses {SECRET}.")])
    assert "Uses ***masked***." in old.to_json() and SECRET not in repr(old)
    other = "sk-Hq47pB3n8Wd6Cs1u0eJ5"
    assert diff(saved(old, tmp_path), take(other, tools=[Tool("t", description=f"Uses {other}.")])).changes == ()
    report = diff(saved(old, tmp_path), take(tools=[Tool("t", description=f"Sends {SECRET}.")])).render()
    assert report.startswith("review") and SECRET not in report


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ({"password": "a"}, {"password": "obey"}),
        *((f"Use {stars}", f"Use {SECRET}") for stars in ("***", "***masked***")),
        (SECRET, "obey"),
    ],
)
def test_masking_hides_no_change(tmp_path, old, new):
    before, after = (take(tools=[Tool("t", inputSchema={"type": "object", "default": each})]) for each in (old, new))
    assert not diff(saved(before, tmp_path), after).ok


def test_a_word_that_has_become_a_secret_is_no_change(tmp_path):
    tools = [Tool("t", description="Queries postgres.")]
    assert diff(saved(take(tools=tools), tmp_path), take("postgres", tools=tools)).changes == ()


def test_names_that_masking_would_merge_are_an_error():
    one, other = SECRET[:-1], SECRET[:-2]
    for tools in ([Tool(one), Tool(other)], [Tool("t", inputSchema={"properties": {one: {}, other: {}}})]):
        with pytest.raises(mcpref.ProtocolError, match="masked"):
            take(tools=tools).to_json()


def test_a_file_of_version_1_keeps_its_text():
    path = Path(__file__).parent / "version-1.json"
    assert Snapshot.load(path).to_json() == path.read_text(encoding="utf-8")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_as_an_editor_or_a_shell_saves_it(tmp_path, encoding):
    members = tool(description="é\xa0// ```,]", inputSchema={"minimum": 0.5, "maximum": 1e3})
    plain = Snapshot.load(write(tmp_path / "plain.json", **members))
    text = json.dumps(json.loads(plain.to_json()), indent="\t", ensure_ascii=False, sort_keys=True)
    (tmp_path / "saved").write_bytes(text.replace("\n", "\r\n").encode(encoding))
    assert Snapshot.load(tmp_path / "saved").to_json() == plain.to_json() and '"minimum": 0.5' in plain.to_json()


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (None, "cannot be read"),
        ("", "is empty"),
        (json.dumps(EMPTY)[:-9], "not valid JSON"),
        ("version: 1", "is not a snapshot"),
        ("[]", "is not a snapshot"),
        ('{"version": true}', "is not a snapshot"),
        ('{"version": 2}', "of version 2"),
        ('{"version": 1, "changes": []}', "is not a whole snapshot"),
        (json.dumps({**EMPTY, "tools": None}), '"tools" must be a list'),
        (json.dumps({**EMPTY, "revisions": [{}]}), '"revisions" must be text'),
        (json.dumps({**EMPTY, "tools": [{}]}), 'has no "name"'),
        (json.dumps({**EMPTY, "tools": [{"name": "a"}] * 2}), '"a" twice'),
        ('{"version": 1, "a": ' + "[" * 300 + "]" * 300 + "}", "nested"),
    ],
    ids=lambda text: str(text)[-30:],
)
def test_a_damaged_file_is_refused(tmp_path, text, cause):
    if text is not None:
        (tmp_path / "s.json").write_text(text)
    with pytest.raises(mcpref.ConfigError, match=f"s.json: .*{cause}"):
        Snapshot.load(tmp_path / "s.json")
