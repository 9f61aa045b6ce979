"""The soak's server: `python soak_server.py FOLDER [options of mcpref mock]`.

It is the mock with three tools. Each start of one is a line in a file of FOLDER, which outlives the process. A modern
server starts a tool again when its question is answered; those starts go to `resumed`, and all others to `ledger`.
"""

import importlib
import os
import sys
from pathlib import Path

SCHEMA = {"type": "object", "properties": {"number": {"type": "integer"}, "pause": {"type": "number"}}}


def main(folder, options):
    sys.path.append(str(Path(__file__).resolve().parents[1] / "mcpref"))
    mock = importlib.import_module("mock")  # by itself, without the client: this process is started hundreds of times

    def work(call):
        file = resumed if "inputResponses" in call.context.params else ledger
        os.write(file, b"%d\n" % call.arguments["number"])
        call.progress(call.arguments["number"])
        call.wait(call.arguments["pause"])
        return f"{folder.name} {call.arguments['number']}"

    def work_then_ask(call):
        work(call)
        # Of the kinds of input, sampling is the one that every revision has and that carries text both ways.
        question = {"role": "user", "content": {"type": "text", "text": str(call.arguments["number"])}}
        answer = call.ask("sampling/createMessage", {"messages": [question], "maxTokens": 10})
        return f"{folder.name} {answer['content']['text']}"

    flags = os.O_WRONLY | os.O_CREAT | os.O_APPEND
    ledger, resumed = (os.open(folder / name, flags, 0o600) for name in ("ledger", "resumed"))
    mock.demo.TOOLS = [  # a mock in a process of its own has no option for other tools
        mock.Tool("look", work, inputSchema=SCHEMA, annotations={"readOnlyHint": True}),
        mock.Tool("record", work, inputSchema=SCHEMA),
        mock.Tool("ask", work_then_ask, inputSchema=SCHEMA),
    ]
    (folder / "pid").write_text(str(os.getpid()))
    return mock.main(options)


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]), sys.argv[2:]))
