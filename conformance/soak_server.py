"""The soak's server: `python soak_server.py FOLDER [options of mcpref mock]`.

It is the mock with two tools. `record` has a side effect: a line in FOLDER/ledger, which outlives the process.
"""

import importlib
import os
import sys
from pathlib import Path

SCHEMA = {"type": "object", "properties": {"number": {"type": "integer"}, "pause": {"type": "number"}}}


def main(folder, options):
    sys.path.append(str(Path(__file__).resolve().parents[1] / "mcpref"))
    mock = importlib.import_module("mock")  # by itself, without the client: this process is started hundreds of times

    def look(call):
        call.progress(call.arguments["number"])
        call.wait(call.arguments["pause"])
        return f"{folder.name} {call.arguments['number']}"

    def record(call):
        os.write(ledger, b"%d\n" % call.arguments["number"])
        return look(call)

    ledger = os.open(folder / "ledger", os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600)
    mock.demo.TOOLS = [  # a mock in a process of its own has no option for other tools
        mock.Tool("look", look, inputSchema=SCHEMA, annotations={"readOnlyHint": True}),
        mock.Tool("record", record, inputSchema=SCHEMA),
    ]
    (folder / "pid").write_text(str(os.getpid()))
    return mock.main(options)


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]), sys.argv[2:]))
