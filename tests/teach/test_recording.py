"""The file format, and the promise that it loses nothing."""

import json
import os
import stat
import threading
from pathlib import Path

import pytest

import mcpref
from mcpref.mock import MockServer
from mcpref.recording.format import read

VERSION_1 = Path(__file__).with_name("version-1.jsonl")


def note(text):
    return {"time": 1.0, "server": "s", "kind": "note", "text": text}


def record(path, *texts, **options):
    with mcpref.Recorder(path, **options) as recorder:
        for text in texts:
            recorder(note(text))


def test_a_recording_is_a_header_and_the_trace(tmp_path):
    path, seen = tmp_path / "trace.jsonl", []
    recorder = mcpref.Recorder(path)
    with mcpref.connect(MockServer().target, trace=lambda r: (seen.append(r), recorder(r))) as client:
        client.call_tool("echo", {"text": "line\u2028break \ud83d"}, validate="none")
    header, *lines = path.read_text("ascii").splitlines()  # whole without a close
    assert json.loads(header) == {"format": "mcpref-trace", "version": 1}
    assert len(seen) > 4 and sorted(map(json.dumps, read(path))) == sorted(map(json.dumps, seen))
    assert len(lines) == len(seen)
    assert os.name != "posix" or stat.S_IMODE(path.stat().st_mode) == 0o600


def test_version_1_still_opens():
    records = read(VERSION_1)
    assert len(records) == len(VERSION_1.read_text().splitlines()) - 1
    assert {record["kind"] for record in records} == {"message", "http", "sse", "stderr", "note"}


def test_a_recording_cut_off_anywhere_keeps_its_whole_lines(tmp_path, caplog):
    data, path, records = VERSION_1.read_bytes(), tmp_path / "cut.jsonl", read(VERSION_1)
    for size in range(data.index(b"\n"), len(data), 97):
        path.write_bytes(data[:size])
        assert read(path) == records[: data[: size + 1].count(b"\n") - 1]
    assert "cut off or damaged" in caplog.text


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_recording_that_an_editor_saved(tmp_path, encoding):
    (tmp_path / "copy").write_bytes(VERSION_1.read_text().replace("\n", "\r\n").encode(encoding))
    assert read(tmp_path / "copy") == read(VERSION_1)


@pytest.mark.parametrize(
    "content, message",
    [
        (b"", "is not a recording"),
        (b'{"mcpServers": {}}', "is not a recording"),
        (b"\xff\xfe\x00", "is not a recording"),
        (b'{"format": "mcpref-trace", "version": 2}\n', "format version 2"),
    ],
)
def test_what_cannot_be_read_is_named(tmp_path, content, message):
    (tmp_path / "file").write_bytes(content)
    with pytest.raises(mcpref.ConfigError, match=message):
        read(tmp_path / "file")


def test_only_a_recording_is_replaced_and_only_by_a_record(tmp_path):
    path = tmp_path / "file"
    path.write_text("my notes")
    with pytest.raises(mcpref.ConfigError, match="not a recording"):
        mcpref.Recorder(path)
    assert path.read_text() == "my notes"
    path.write_text("")
    record(path, "first")
    record(path)
    assert read(path) == [note("first")]
    record(path, "second")
    assert read(path) == [note("second")]


def test_appending_after_a_line_that_was_cut_off(tmp_path):
    path = tmp_path / "file"
    record(path, "kept", "cut")
    path.write_bytes(path.read_bytes()[:-5])
    record(path, "added", append=True)
    assert read(path) == [note("kept"), {**note("added"), "after_gap": True}]


def test_lines_are_not_run_together_nor_cut_where_a_read_ends(tmp_path):
    path, long = tmp_path / "file", note("é" * 1_500_000)
    record(path, "first")
    with path.open("a", encoding="utf-8") as file:
        whole = [json.dumps(each, ensure_ascii=False) for each in (note("last"), long, note("two"))]
        print(
            '{"time": 1, "kind": "note", "list": [1', "2]}", *whole[:2], f"{whole[2]},{whole[2]}", sep="\n", file=file
        )
    assert read(path) == [note("first"), {**note("last"), "after_gap": True}, long]


def test_threads_do_not_mix_their_lines(tmp_path):
    texts = [letter * 200_000 for letter in "abcdefgh"]
    with mcpref.Recorder(tmp_path / "file") as recorder:
        threads = [threading.Thread(target=recorder, args=(note(text),)) for text in texts]
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()
    recorder(note("too late"))
    assert sorted(record["text"] for record in read(tmp_path / "file")) == texts


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs /dev/full")
def test_a_full_disk_warns_once_and_the_work_goes_on(caplog):
    with mcpref.connect(MockServer().target, trace=mcpref.Recorder("/dev/full")) as client:
        assert client.ping() > 0
    assert caplog.text.count("ends early") == 1
