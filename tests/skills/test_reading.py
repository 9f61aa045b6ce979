import random

import pytest

import mcpref
from mcpref.mock import MockServer
from mcpref.skills import VerificationError, get_skill, list_skills
from mcpref.skills.entry import read_entry
from tests.skills.support import EXTENSION, SKILL_MD, URI, asked, contents, entry, line, offer


def test_the_mocks_skills_through_a_hub():
    with MockServer(transport="streamable_http", fixtures=True, page_size=3) as mock:
        with mcpref.Hub([mcpref.ServerConfig("docs", url=mock.target)]) as hub:
            skills = {skill.name: skill for skill in list_skills(hub.client("docs"))}
            tea = get_skill(hub.client("docs"), "skill://brew-tea/SKILL.md")
            assert list(skills) == ["brew-tea", "write-minutes", "list-actions", "plan-today"]
            assert tea == skills["brew-tea"] and tea.server == "docs"
            assert "80 °C" in tea.read("./references/times.md").decode()
            assert tea.read("assets/cup.png").startswith(b"\x89PNG")
            # To the skill around it, a nested SKILL.md is a file like any other.
            assert skills["write-minutes"].read("list-actions/SKILL.md") == skills["list-actions"].read()
        assert [message.get("method") for message in mock.received].count("resources/read") == 4


def test_a_request_that_is_cut_off_is_sent_again():
    def cut_off_the_first(request):
        if request.message["method"] not in seen:
            seen.add(request.message["method"])
            raise ConnectionResetError

    seen = set()
    with MockServer(transport="streamable_http", fixtures=True) as mock, mcpref.connect(mock.target) as client:
        mock._hooks.add("request", cut_off_the_first, "skills/get", "resources/read")
        assert get_skill(client, "skill://brew-tea/SKILL.md").read().startswith(b"---")
    assert len(seen) == 2


@pytest.mark.parametrize("method", ["skills/get", "resources/read"])
def test_a_result_of_an_unknown_type_is_not_used(method):
    with MockServer(transport="streamable_http", fixtures=True) as mock, mcpref.connect(mock.target) as client:
        mock._hooks.add("result", lambda ctx, result: result.update(resultType="partial"), method)
        with pytest.raises(mcpref.ProtocolError, match=f"{method} skill://brew-tea/SKILL.md: unknown resultType"):
            get_skill(client, "skill://brew-tea/SKILL.md").read()


def test_a_server_without_the_extension_is_not_asked():
    with MockServer(transport="streamable_http") as mock, mcpref.connect(mock.target) as client:
        for ask in (list_skills, lambda client: get_skill(client, URI)):
            with pytest.raises(mcpref.NotFound, match="does not declare the extension"):
                ask(client)
        assert not [message for message in mock.received if message.get("method", "").startswith("skills/")]


def test_a_list_keeps_namesakes_and_leaves_out_only_what_is_malformed(serve, caplog):
    first = {"skills": [entry(), entry(root="skill://old/tea", resources=None)], "nextCursor": ""}
    second = {"skills": [entry(), entry(root="github://o/r/tea")], "nextCursor": ""}
    client = serve({"skills/list": first, "skills/list ": second})
    assert [skill.uri for skill in list_skills(client)] == [URI, "github://o/r/tea/SKILL.md"]
    assert "neither a list nor" in caplog.text and "repeats a cursor" in caplog.text
    assert asked(client) == ["skills/list", "skills/list "]


@pytest.mark.parametrize(
    ("page", "error", "cause"),
    [
        ({"skills": [7]}, mcpref.ProtocolError, "no item of the list could be read"),
        ({"items": [entry()]}, mcpref.ProtocolError, "has no 'skills'"),
        (None, mcpref.RemoteError, "Unknown"),
        ("silence", mcpref.Timeout, "skills/list"),
    ],
)
def test_a_list_that_fails_is_not_an_empty_one(serve, page, error, cause):
    with pytest.raises(error, match=cause):
        list_skills(serve({"skills/list": page}), timeout=0.05 if page == "silence" else None)


@pytest.mark.parametrize("last", [{"skills": []}, {"skills": [7], "nextCursor": "1"}])
def test_a_list_of_several_pages_without_a_readable_entry_is_not_an_empty_one(serve, last):
    with pytest.raises(mcpref.ProtocolError, match="no item of the list could be read"):
        list_skills(serve({"skills/list": {"skills": [7], "nextCursor": "1"}, "skills/list 1": last}))


def test_a_list_without_end_is_refused(serve):
    pages = {f"skills/list {number}": {"skills": [], "nextCursor": str(number + 1)} for number in range(3)}
    with pytest.raises(mcpref.ProtocolError, match="Limits.pages is 3"):
        list_skills(serve({"skills/list": pages["skills/list 0"], **pages}, limits=mcpref.Limits(pages=3)))


def test_get_accepts_only_a_valid_entry_of_the_skill_that_was_asked_for(serve):
    client = serve({"skills/get other": {"skill": entry()}, "skills/get bare": entry()})
    with pytest.raises(mcpref.ProtocolError, match="another skill"):
        get_skill(client, "other")
    with pytest.raises(mcpref.ProtocolError, match=r"^mcp\[docs\]: skills/get bare: .* not valid"):
        get_skill(client, "bare")
    with pytest.raises(mcpref.RemoteError):
        get_skill(client, URI)


OWN = line(URI, SKILL_MD)
OUTSIDE = ["../x", "a/../../x", "%2e%2E/x", "..%2Fx", "..\\x", "a%5Cb", "/etc/x", "%2Fetc", "a//b", "./a", "a/"]


@pytest.mark.parametrize(
    ("raw", "cause"),
    [
        (entry(uri="skill://tea"), "no uri that ends in"),
        (entry(frontmatter={"name": "tea"}), "a name and a description"),
        (entry(root="skill://coffee"), "not that of the directory"),
        (entry(resources="static"), "neither a list nor"),
        (entry(resources=[]), "lack its own SKILL.md"),
        (entry({"a b": b"", "a%20b": b""}), "'a b' twice"),
        (entry(resources=[{**OWN, "digest": OWN["digest"] + "\n"}]), "the digest"),
        (entry(resources=[{**OWN, "size": True}]), "the size"),
        (entry(resources=[{**OWN, "size": -1}]), "the size"),
        (entry(resources=[{**OWN, "size": 2**64}]), "the size"),
        (entry(resources=[OWN, line("skill://teapot/x", b"")]), "not a file within"),
        (entry(resources=[OWN, line("x", b"")]), "not a file within"),
        *((entry({path: b""}), "not a file within") for path in OUTSIDE),
    ],
)
def test_an_invalid_entry_is_refused(raw, cause):
    with pytest.raises(mcpref.ProtocolError, match=cause):
        read_entry(raw)


def test_no_member_of_an_entry_may_have_another_type():
    rng = random.Random(2640)
    for _ in range(200):
        raw = entry({"a": b"x"})
        part = rng.choice([raw, raw["frontmatter"], *raw["resources"]])
        part[rng.choice(list(part))] = rng.choice([None, True, 1.5, [], [[]], {}])
        with pytest.raises(mcpref.ProtocolError):
            read_entry(raw)


def served(content):
    return {**offer({"a.md": b"A"}), f"resources/read {URI}": contents(URI, content)}


@pytest.mark.parametrize(
    ("answers", "cause"),
    [
        (served(SKILL_MD + b"!"), "the size of 'SKILL.md' is 48 bytes, but the entry says 47"),
        (served(SKILL_MD.replace(b"Steep", b"Steal")), "the digest of 'SKILL.md' is sha256:"),
        (offer({"a.md": b"A", "SKILL.md": SKILL_MD.replace(b"Brew", b"Spill")}), "'description' is 'Spill it.'"),
        (offer({"SKILL.md": b"Steep."}), "does not begin with"),
        ({**offer(), f"resources/read {URI}": {"contents": []}}, "one text or blob"),
    ],
)
def test_a_mismatch_gives_nothing_and_fetches_no_more(serve, tmp_path, answers, cause):
    client = serve(answers)
    [skill] = list_skills(client)
    for use in (skill.read, lambda: skill.save(tmp_path / "new")):
        with pytest.raises(VerificationError, match=cause) as caught:
            use()
        assert caught.value.server == "docs" and caught.value.maybe_sent
    assert asked(client) == ["skills/list", *[f"resources/read {URI}"] * 2]
    assert not list(tmp_path.iterdir())


def test_only_listed_files_are_asked_for_and_by_their_listed_uri(serve):
    uri = "skill://tea/a%20b.md"
    several = {"contents": [{"uri": "skill://tea/other", "text": "no"}, {"uri": uri, "text": "é\r\n"}]}
    client = serve({**offer({"a%20b.md": "é\r\n".encode()}), f"resources/read {uri}": several})
    skill = get_skill(client, URI)
    assert skill.read("a b.md") == skill.read("x/../a%20b.md") == "é\r\n".encode()
    for path in ("new.md", "../other/SKILL.md", "/SKILL.md", ""):
        with pytest.raises(VerificationError, match="does not list"):
            skill.read(path)
    assert asked(client) == [f"skills/get {URI}", *[f"resources/read {uri}"] * 2]


def test_a_file_never_comes_from_the_clients_cache(serve):
    discovery = {"supportedVersions": ["2026-07-28"], "capabilities": {"resources": {}, "extensions": {EXTENSION: {}}}}
    answers = {**offer(), "server/discover": discovery}
    answers[f"resources/read {URI}"].update(ttlMs=60_000, cacheScope="public")
    client = serve(answers, protocol_version="2026-07-28", cache=True)
    assert client.read_resource(URI) == client.read_resource(URI)
    assert get_skill(client, URI).read() == SKILL_MD
    assert asked(client) == [f"resources/read {URI}", f"skills/get {URI}", f"resources/read {URI}"]


def test_an_error_quotes_no_secret_and_no_control_character(serve):
    changed = offer(frontmatter={"name": "tea", "description": "hunter2hunter2 \x1b[2J"})
    with pytest.raises(VerificationError, match=r"\*\*\* \\x1b") as caught:
        get_skill(serve(changed, env={"API_TOKEN": "hunter2hunter2"}), URI).read()
    assert "hunter2" not in repr([caught.value, caught.value.args])


def test_a_dynamic_skill_is_read_only_when_allowed_and_its_frontmatter_is_still_compared(serve, tmp_path):
    files = {"a%20b+c.md": b"A", "SKILL.md": SKILL_MD.replace(b"Brew", b"Spill")}
    client = serve(offer(files, resources="dynamic"))
    skill = get_skill(client, URI)
    for use in (skill.read, lambda: skill.save(tmp_path)):
        with pytest.raises(VerificationError, match="it is dynamic"):
            use()
    for path in ("../x", "%2e%2e/x", "/x", "other://x/../../../y"):
        with pytest.raises(mcpref.InvalidArguments, match="not a file within"):
            skill.read(path, allow_dynamic=True)
    assert skill.files is None and asked(client) == [f"skills/get {URI}"]
    assert skill.read("a b+c.md", allow_dynamic=True) == b"A"
    with pytest.raises(VerificationError, match="frontmatter differs"):
        skill.read(allow_dynamic=True)


@pytest.mark.parametrize(("count", "size"), [(512, 2**24), (513, 1000), (2, 2**24 + 1)])
def test_the_limits_are_judged_by_the_entry(serve, tmp_path, count, size):
    others = [line(f"skill://tea/{number}", b"") for number in range(count - 1)]
    others[0]["size"] = size - len(SKILL_MD)
    client = serve(offer(resources=[OWN, *others]))
    [skill] = list_skills(client)
    if count == 512:
        assert skill.read() == SKILL_MD
        return
    for use in (skill.read, lambda: skill.save(tmp_path)):
        with pytest.raises(mcpref.ProtocolError, match="too large: .* the limit is (512|16777216)"):
            use()
    assert asked(client) == ["skills/list"]


def test_the_limit_on_a_dynamic_skill_counts_each_fetched_file_once(serve, monkeypatch):
    monkeypatch.setattr("mcpref.skills.entry.MAX_TOTAL_SIZE", 10)
    skill = get_skill(serve(offer({"a": b"123456", "b": b"123456"}, resources="dynamic")), URI)
    assert skill.read("a", allow_dynamic=True) == skill.read("a", allow_dynamic=True) == b"123456"
    with pytest.raises(mcpref.ProtocolError, match="have 12 bytes"):
        skill.read("b", allow_dynamic=True)
