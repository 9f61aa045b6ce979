"""A stdio server as a beginner writes one, with the one mistake that is named: `python first_attempt.py MISTAKE`."""

import json
import sys

MISTAKE = sys.argv[1]
SCHEMA = {"type": "object", "properties": {"word": {"type": "string"}}, "required": ["word"]}
PYTHON_SCHEMA = {**SCHEMA, "properties": {"word": {"type": "str"}}}
OPENING = {"capabilities": {"tools": {}}, "serverInfo": {"name": "first", "version": "0"}}
RESULTS = {
    "initialize": {**OPENING, "protocolVersion": "2025-11-25"},
    "ping": {},
    "tools/list": {"tools": [{"name": "count", "inputSchema": SCHEMA}]},
    "tools/call": {"content": [{"type": "text", "text": "7"}]},
}
WRONG_RESULTS = {
    "own-version": ("initialize", {**OPENING, "protocolVersion": "0.1"}),
    "snake-version": ("initialize", {**OPENING, "protocol_version": "2025-11-25"}),
    "no-capability": ("initialize", {**RESULTS["initialize"], "capabilities": {}}),
    "true-capability": ("initialize", {**RESULTS["initialize"], "capabilities": {"tools": True}}),
    "python-type": ("tools/list", {"tools": [{"name": "count", "inputSchema": PYTHON_SCHEMA}]}),
    "snake-schema": ("tools/list", {"tools": [{"name": "count", "input_schema": SCHEMA}]}),
    "parameters": ("tools/list", {"tools": [{"name": "count", "parameters": SCHEMA}]}),
    "bare-list": ("tools/list", RESULTS["tools/list"]["tools"]),
    "number-as-text": ("tools/call", {"content": [{"type": "text", "text": 7}]}),
    "text-as-content": ("tools/call", {"content": "7"}),
    "bare-result": ("tools/call", {"letters": 7}),
    "snake-error": ("tools/call", {"content": [], "is_error": True}),
}
FRAMINGS = {
    "repr": lambda message: f"{message}\n",
    "pretty": lambda message: json.dumps(message, indent=4) + "\n",
    "headers": lambda message: f"Content-Length: {len(json.dumps(message))}\r\n\r\n{json.dumps(message)}",
    "no-newline": json.dumps,
}
RESULTS.update(filter(None, [WRONG_RESULTS.get(MISTAKE)]))


def respond(request_id, **members):
    request_id = {"fixed-id": 1, "text-id": str(request_id)}.get(MISTAKE, request_id)
    message = {"id": request_id, **members} | ({} if MISTAKE == "no-jsonrpc" else {"jsonrpc": "2.0"})
    stream = sys.stderr if MISTAKE == "stderr" else sys.stdout
    stream.write(FRAMINGS.get(MISTAKE, lambda message: json.dumps(message) + "\n")(message))
    if MISTAKE != "no-flush":
        stream.flush()


if MISTAKE == "banner":
    print("Listening...", flush=True)
for line in sys.stdin:
    try:
        request = json.loads(line)
    except ValueError:
        if MISTAKE == "prints-parse-errors":
            print("That is not JSON.", flush=True)
        continue
    if "id" not in request and MISTAKE not in ("needs-id", "answers-notifications"):
        continue
    request_id = request["id"] if MISTAKE == "needs-id" else request.get("id")
    if request["method"] in RESULTS:
        respond(request_id, result=RESULTS[request["method"]])
    elif MISTAKE != "silent":
        respond(request_id, error={"code": -32601, "message": "Unknown method"})
