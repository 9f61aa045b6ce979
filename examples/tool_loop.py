"""A complete tool-calling loop, in OpenAI's message format.

The model here follows a script, so this runs offline. For a real one, replace `scripted_model` with a function that
sends `messages` and `tools` to your provider and returns the assistant's message.
"""

import json

import mcpref
from mcpref.mock import MockServer


def converse(model, tools, question, max_turns=10):
    """Let the model call tools until it answers. Returns the whole conversation."""
    messages = [{"role": "system", "content": "Answer briefly."}, {"role": "user", "content": question}]
    for _ in range(max_turns):
        # A view is live: asking it on every turn picks up the tools that have come and gone.
        reply = model(messages, tools.to_openai())
        messages.append(reply)
        if not reply.get("tool_calls"):
            return messages
        for call in reply["tool_calls"]:
            messages.append(run(tools, call))
    raise RuntimeError(f"the model gave no answer in {max_turns} turns")


def run(tools, call):
    """The message that answers a call. A failure goes back to the model too, so that it can correct itself."""
    function = call["function"]
    try:
        result = tools.call(function["name"], json.loads(function["arguments"] or "{}"), raise_on_error=False)
    except (mcpref.Error, json.JSONDecodeError) as error:
        return {"role": "tool", "tool_call_id": call["id"], "content": str(error)}
    return result.to_openai(call["id"])


def scripted_model(messages, tools):
    """Makes three mistakes, then adds the numbers and reports what the tool said."""
    script = [
        ("calc_reset", {}),  # hidden by the allow-list
        ("calc_fail", {"message": "out of paper"}),  # the tool reports an error
        ("calc_add", {"a": "two", "b": 3}),  # refused by the tool's schema
        ("calc_add", {"a": 2, "b": 3}),
    ]
    turn = sum(message["role"] == "tool" for message in messages)
    if turn == len(script):
        return {"role": "assistant", "content": f"It is {json.loads(messages[-1]['content'])['sum']}."}
    name, arguments = script[turn]
    call = {"id": f"call_{turn}", "type": "function", "function": {"name": name, "arguments": json.dumps(arguments)}}
    return {"role": "assistant", "content": None, "tool_calls": [call]}


def main():
    with mcpref.Hub([mcpref.ServerConfig("calc", command=MockServer().target)]) as hub:
        messages = converse(scripted_model, hub.tools(["calc_*", "!calc_reset"]), "What is 2 + 3?")
    for message in messages[1:]:
        calls = [
            f"{call['function']['name']} {call['function']['arguments']}" for call in message.get("tool_calls", ())
        ]
        print(f"{message['role']:>9}:", *(message["content"] or ", ".join(calls)).splitlines())


if __name__ == "__main__":
    main()
