"""What a recording cannot show about a client is never held against it: cuts, masks, races and odd values."""

import copy
import json
import random

import pytest

from mcpref.check import judge
from mcpref.recording.format import read
from tests.check.clients.proofs import LEGACY, MODERN, Scene
from tests.check.clients.stage import play
from tests.check.clients.taps import problems
from tests.check.test_shapes import ODD, places

HEADER = {"format": "mcpref-trace", "version": 1}
SCENES = [Scene(), Scene(MODERN), Scene(MODERN, "stdio"), Scene(LEGACY, "sse")]

pytestmark = pytest.mark.xdist_group("recorded scenes")


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    recordings = {}

    def recorded(scene, fault=""):
        if (scene, fault) not in recordings:
            path = tmp_path_factory.mktemp("scene") / "talk.jsonl"
            play(scene, fault, path)
            recordings[scene, fault] = read(path)
        return copy.deepcopy(recordings[scene, fault])

    return recorded


@pytest.fixture
def judged(tmp_path):
    def judged(records, header=HEADER):
        path = tmp_path / "edited.jsonl"
        path.write_text("".join(json.dumps(each) + "\n" for each in [header, *records] if each))
        return judge(path, only=["client"])

    return judged


def name_of(scene):
    return f"{scene.revision} {scene.transport}"


def status(report, check):
    return [each.status for each in report.findings if each.id == check][-1]


def sent(records, method):
    return [
        each for each in records if each.get("direction") == "send" and each.get("message", {}).get("method") == method
    ]


@pytest.mark.parametrize("scene", SCENES, ids=name_of)
def test_a_recording_that_lacks_its_start_or_its_end(scene, recorded, judged):
    records = recorded(scene)
    for cut in [*range(4, 14), *range(14, len(records) - 4, 7)]:
        assert problems(judged(records[:cut])) == {}, cut
        assert problems(judged(records[cut:], header=None), "client") == {}, cut


@pytest.mark.parametrize("scene", SCENES, ids=name_of)
def test_no_value_in_any_place_breaks_a_check(scene, recorded, judged):
    original, rng = recorded(scene), random.Random(7)
    for _ in range(30):
        records = json.loads(json.dumps(original))
        for record in rng.sample([each for each in records if each["kind"] == "message"], 15):
            *path, last = rng.choice(list(places(record["message"])))
            parent = record["message"]
            for key in path:
                parent = parent[key]
            parent[last] = rng.choice(ODD)
        assert [
            each.message for each in judged(records).findings if each.status == "error" and each.side == "client"
        ] == []


def test_a_masked_state_or_header_is_not_judged(recorded, judged):
    records = recorded(Scene(MODERN))
    for record in records:
        record.get("headers", {}).update(
            {name: "***" for name in ("Mcp-Name", "Mcp-Param-Region") if name in record.get("headers", ())}
        )
        if "requestState" in record.get("message", {}).get("params", ()):
            record["message"]["params"]["requestState"] = "***"
    assert problems(judged(records)) == {}


@pytest.mark.parametrize("seconds, expected", [(0.5, "pass"), (5, "fail")])
def test_a_cancellation_may_cross_the_response(seconds, expected, recorded, judged):
    records = recorded(Scene(MODERN, "stdio"))
    cancellation = sent(records, "notifications/cancelled")[0]
    cancellation["message"]["params"]["requestId"] = sent(records, "tools/call")[-1]["message"]["id"]
    cancellation["time"] = records[records.index(cancellation) - 1]["time"] + seconds
    assert status(judged(records), "client.cancellation") == expected


def test_an_answer_from_during_the_handshake_may_arrive_after_it(recorded, judged):
    """It has neither the session id nor the version, since the client had not read them."""
    records = recorded(Scene(script="little", server_fault="asks-before-initialized"))
    answer = next(each for each in sent(records, None) if each["kind"] == "message")
    late = [each for each in records if each.get("exchange") == answer["exchange"]]
    late[0]["headers"].pop("Mcp-Session-Id", None)
    assert problems(judged([*(each for each in records if each not in late), *late])) == {}


def test_progress_has_to_increase(recorded, judged):
    records = recorded(Scene(LEGACY, "stdio"))
    question = next(each for each in records if each.get("message", {}).get("method") == "roots/list")
    question["message"]["params"] = {"_meta": {"progressToken": 7}}
    report = {"jsonrpc": "2.0", "method": "notifications/progress", "params": {"progressToken": 7, "progress": 1}}
    at, record = records.index(question) + 1, {**question, "direction": "send", "message": report}
    assert status(judged([*records[:at], record, *records[at:]]), "client.progress") == "pass"
    assert status(judged([*records[:at], record, record, *records[at:]]), "client.progress") == "fail"


def test_a_modern_client_may_use_an_id_again_once_it_has_its_response(tmp_path):
    report = play(Scene(MODERN, "stdio", "little"), "one-id", tmp_path / "talk.jsonl")
    assert problems(report) == {} and status(report, "client.pending-ids") == "pass"


def test_only_2025_03_26_has_batches(tmp_path):
    assert problems(play(Scene("2025-03-26"), "batch", tmp_path / "talk.jsonl")) == {}


def test_going_on_in_a_refused_version(tmp_path):
    scene = Scene(MODERN, "stdio", "little", "future-version-only")
    assert status(play(scene, "", tmp_path / "a.jsonl"), "client.unsupported-version") == "pass"
    assert list(problems(play(scene, "ignores-the-version", tmp_path / "b.jsonl"), "client")) == [
        "client.unsupported-version"
    ]


def test_a_browser_at_the_same_address_is_not_the_client(recorded, judged):
    records = recorded(Scene())
    common = {"time": records[-1]["time"], "server": records[-1]["server"], "kind": "http", "exchange": "browser"}
    visit = {**common, "method": "GET", "url": "http://127.0.0.1/favicon.ico", "headers": {"Accept": "image/*"}}
    records += [{**visit, "direction": "send"}, {**visit, "direction": "receive", "status": 400}]
    assert problems(judged(records)) == {}
