"""The rules of a replay, on recordings that are written out here."""

import json
import random
from contextlib import contextmanager

import pytest

from mcpref.mock import MockServer, main
from tests.mock.raw import MODERN, initialize, modern, notification, open_session, pipes, post, request

LEGACY = "2025-11-25"
HEADER = '{"format": "mcpref-trace", "version": 1}\n'


def sent(message, **labels):
    return {"time": 1, "server": "s", "kind": "message", "direction": "send", "message": message, **labels}


def got(message, **labels):
    return {**sent(message, **labels), "direction": "receive"}


def reply(text, id=1, **labels):
    return got({"jsonrpc": "2.0", "id": id, "result": {"text": text}}, **labels)


def call(id=1, **arguments):
    return request("tools/call", id, name="t", arguments=arguments)


def lines(records):
    return HEADER + "".join(json.dumps(each) + "\n" for each in records)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "recorded.jsonl"


@pytest.fixture
def replaying(path):
    @contextmanager
    def start(*records, **options):
        path.write_text(lines(records))
        with pipes(MockServer(replay=path, **options).target, LEGACY) as peer:
            yield peer

    return start


def text(peer, message):
    answer = peer.ask(message)
    return answer["result"]["text"] if "result" in answer else answer["error"]["code"]


def test_what_does_not_count(replaying):
    records = [sent(call(a=1, b=[{"x": 1, "y": 2.0}])), reply("full"), sent(call()), reply("empty")]
    with replaying(*records, sent({"jsonrpc": "2.0", "id": 1, "method": "x/list"}), reply("list")) as peer:
        assert peer.ask(call("mine", b=[{"y": 2, "x": 1.0}], a=1)) == reply("full", "mine")["message"]
        assert text(peer, request("tools/call", name="t", _meta={"trace": 1})) == "empty"
        assert text(peer, request("x/list", cursor=None)) == "list"
        assert text(peer, call(a=True, b=[{"x": 1, "y": 2}])) == text(peer, call(_meta=1)) == -32602
        assert peer.ask(request("ping"))["result"] == {}


def test_answers_come_in_order_even_to_pipelined_requests_and_the_last_repeats(replaying):
    with replaying(*(each for number in range(50) for each in (sent(call()), reply(number)))) as peer:
        for number in range(52):
            peer.send(call(number))
        answers = [peer.read() for _ in range(52)]
    assert [(each["id"], each["result"]["text"]) for each in answers] == [(n, min(n, 49)) for n in range(52)]


def test_a_mask_matches_anything_and_an_exact_match_comes_first(replaying):
    masked = call(password="***", url="https://***@host/***/end")
    with replaying(sent(masked), reply("masked"), sent(call(password="a", url="b")), reply("exact")) as peer:
        assert text(peer, call(password={"any": 1}, url="https://me:pw@host/x/y/end")) == "masked"
        assert text(peer, call(password="a", url="b")) == "exact"
        for wrong in (call(password="a", url="https://me@host/end"), call(url="https://me@host/x/end")):
            assert text(peer, wrong) == -32602


def test_an_unrecorded_request_is_shown_the_nearest(replaying):
    other = request("tools/call", name="other", arguments={"city": "Pariss"})
    records = [each for message in (other, call(city="Oslo"), call(city="Paris")) for each in (sent(message), reply(1))]
    with replaying(*records) as peer:
        error = peer.ask(call(city="Pariss"))["error"]
        assert "params.arguments.city" in error["message"] and '{"city": "Paris"}' in error["message"]
        assert error["data"]["nearest"] == {"method": "tools/call", "params": call(city="Paris")["params"]}
        error = peer.ask(request("prompts/list"))["error"]
        assert error["code"] == -32601 and "no prompts/list request. The nearest is: tools/call" in error["message"]


@pytest.mark.parametrize("label", ["connection", "exchange", "server"])
def test_clients_that_use_the_same_id_at_once_are_kept_apart(replaying, label):
    one, two = {label: "s[1]"}, {label: "s[2]"}
    with replaying(sent(call(n=1), **one), sent(call(n=2), **two), reply("1", **one), reply("2", **two)) as peer:
        assert [text(peer, call(n=1)), text(peer, call(n=2))] == ["1", "2"]


def test_progress_goes_with_its_own_request_under_the_new_token(replaying):
    def watched(id, token):
        return request("tools/call", id, name=str(id), _meta={"progressToken": token})

    progress = got(notification("notifications/progress", progressToken="a", progress=1))
    with replaying(sent([watched(1, "a"), watched(2, "b")]), progress, reply("2", 2), reply("1", 1)) as peer:
        assert text(peer, watched(2, "x")) == "2"
        assert peer.ask(watched(1, "x"))["params"] == {"progressToken": "x", "progress": 1}
        assert peer.read()["result"] == {"text": "1"}
        assert text(peer, request("tools/call", name="1")) == "1"


def test_a_change_after_a_reply_is_told_once(replaying):
    changed = notification("notifications/tools/list_changed")
    with replaying(sent(call()), reply("done"), got(changed)) as peer:
        assert text(peer, call()) == "done" and peer.read()["method"] == changed["method"]
        assert [text(peer, call()), text(peer, call())] == ["done", "done"]


def test_a_lost_or_refused_attempt_gives_way_to_a_real_answer(replaying):
    def error(code):
        return got({"jsonrpc": "2.0", "id": 1, "error": {"code": code, "message": "No"}})

    def status(number):
        return {"time": 1, "server": "s", "kind": "http", "direction": "receive", "method": "POST", "status": number}

    records = [sent(call()), sent(call()), status(404), error(-32001), sent(call()), status(200), error(-32000)]
    with replaying(*records, sent(call()), reply("at last"), sent(call(n=1))) as peer:
        assert [text(peer, call()), text(peer, call())] == [-32000, "at last"]
        assert "no answer to it" in peer.ask(call(n=1))["error"]["message"]


def test_a_refused_handshake_is_replayed(path):
    refusal = {"jsonrpc": "2.0", "id": 1, "error": {"code": -32603, "message": "No database"}}
    path.write_text(lines([sent(initialize(LEGACY)), got(refusal)]))
    with pipes(MockServer(replay=path).target) as peer:
        assert peer.ask(initialize(LEGACY)) == refusal


def test_a_recording_without_an_opening_is_given_one(path):
    path.write_text(lines([sent(modern("tools/list")), got({"id": 1, "result": {"resultType": "complete"}})]))
    with pipes(MockServer(replay=path).target) as peer:
        result = peer.ask(modern("server/discover"))["result"]
    assert (result["supportedVersions"], result["capabilities"]) == ([MODERN], {"tools": {}})


def test_runs_of_one_program_are_different_servers_if_they_say_so(path):
    def run(label, name):
        result = {"protocolVersion": LEGACY, "capabilities": {}, "serverInfo": {"name": name}}
        return [sent(initialize(LEGACY), server=label), got({"id": 1, "result": result}, server=label)]

    path.write_text(lines([*run("python[1]", "a"), *run("python[2]", "b"), *run("npx[3]", "c"), *run("npx[4]", "c")]))
    with pytest.raises(ValueError, match=r"'python\[1\]', 'python\[2\]', 'npx' as"):
        MockServer(replay=path)
    with pipes(MockServer(replay=path, replay_server="python[2]").target) as peer:
        assert peer.ask(initialize(LEGACY))["result"]["serverInfo"] == {"name": "b"}


def test_faults_act_on_a_replay_and_a_restart_rewinds_it(path):
    path.write_text(lines([sent(call()), reply("1"), sent(call()), reply("2")]))
    mock = MockServer(transport="streamable_http", replay=path, faults=["string-id"])
    for _ in range(2):
        with mock:
            assert post(mock.target, call(), open_session(mock.target, LEGACY))[1] == reply("1", "1")["message"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_that_has_been_through_other_tools_opens(path, encoding, caplog):
    whole = lines([sent(call()), reply("é")]).replace("\\u00e9", "é").removeprefix(HEADER)
    path.write_bytes((whole + '{"time": 1, "ser').replace("\n", "\r\n").encode(encoding))
    with pipes(MockServer(replay=path).target, LEGACY) as peer:
        assert text(peer, call()) == "é"
    assert "skipped line 3" in caplog.text


@pytest.mark.parametrize(
    "content, words",
    [
        (None, "cannot read"),
        ("", "is empty"),
        ('{"mcpServers": {}}', "is not a recording"),
        (HEADER, "holds no messages"),
        (HEADER.replace("1", "2"), "format version 2"),
        (lines([sent(call())]), "no answered request"),
        (lines([sent(initialize("1")), got({"id": 1, "result": {"protocolVersion": "1"}})]), "speaks '1'"),
    ],
)
def test_a_file_that_cannot_be_replayed_is_refused(path, content, words, capsys):
    if content is not None:
        path.write_text(content)
    with pytest.raises(ValueError, match=words):
        MockServer(replay=path)
    assert main(["--replay", str(path)]) == 2 and words in capsys.readouterr().err


def test_options_that_do_not_fit_a_replay(path):
    with pytest.raises(ValueError, match="takes no tools"):
        MockServer(transport="streamable_http", replay=path, tools=[])
    with pytest.raises(ValueError, match="no recording to choose"):
        MockServer(replay_server="notes")


def test_a_mangled_recording_loads_or_is_refused_in_words(path):
    rng = random.Random(13)
    opened = got({"id": 1, "result": {"protocolVersion": LEGACY, "serverInfo": {"name": "s"}, "requestState": "a"}})
    question, answer = got(request("roots/list", 7)), sent({"id": 7, "result": {}})
    cancel, log = sent(notification("notifications/cancelled", requestId=1)), got(notification("notifications/message"))
    records = [sent(initialize(LEGACY)), opened, sent(call(), exchange="1"), question, answer, log, cancel, reply("")]

    def mangled(value):
        if rng.random() < 0.06:
            return rng.choice([None, [], {}, [[]], 1, "***", True])
        return {name: mangled(each) for name, each in value.items()} if isinstance(value, dict) else value

    outcomes = set()
    for _ in range(300):
        path.write_text(lines(map(mangled, records)))
        try:
            outcomes.add(type(MockServer(replay=path)))
        except ValueError as error:
            assert str(path) in str(error)
            outcomes.add(ValueError)
    assert outcomes == {MockServer, ValueError}
