import io
import json

import mcpref


def test_a_trace_shows_messages_http_events_and_decisions(serve):
    mock, records = serve(transport="streamable_http", revision="2025-11-25", reply="sse"), []
    with mcpref.connect(mock.target, name="s", headers={"X-Api-Key": "hunter2"}, trace=records.append) as client:
        client.call_tool("echo", {"text": "my key is hunter2"})
    assert {record["kind"] for record in records} == {"message", "http", "sse", "note", "end"}
    sent = [r["message"]["method"] for r in records if r["kind"] == "message" and r["direction"] == "send"]
    assert sent[:3] == ["server/discover", "initialize", "notifications/initialized"]
    assert any("so this is a legacy server" in record.get("text", "") for record in records)
    text = json.dumps(records)
    assert "my key is ***" in text and "hunter2" not in text
    assert mock.requests[-1].headers["mcp-session-id"] not in text


def test_a_printed_trace_is_short_plain_text(serve):
    stream = io.StringIO()
    with mcpref.connect(serve().target, name="s", trace=stream) as client:
        client.call_tool("echo", {"text": "\x1b[2J\x9b" + "x" * 5000})
    text = stream.getvalue()
    assert "s -> " in text and "s <- " in text and "(5005 characters)" in text
    assert "\x1b" not in text and "\x9b" not in text


def test_a_broken_trace_breaks_nothing_else(serve, caplog):
    with mcpref.connect(serve().target, trace=lambda record: 1 / 0) as client:
        assert client.call_tool("echo", {"text": "on"}).text == "on"
    assert caplog.text.count("the trace failed") == 1
