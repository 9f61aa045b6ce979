"""Takes a hub's tools through one round of tool calling, with a provider's SDK or an agent framework.

Usage: model_clients.py CLIENT PROVIDER_URL MCP_URL. It runs in the environment that test_models.py installs, and prints
what mcpref made, so that the test can compare that with what the SDK sent.
"""

import json
import re
import sys
from pathlib import Path

import pydantic

import mcpref

PAGE = Path(__file__).resolve().parents[2] / "docs" / "models.md"
QUESTION = {"role": "user", "content": "Draw it."}


def conforming(value, declared_type):
    """`value`, which must be of the SDK's type. Validation drops unknown keys, so a misspelt one shows too."""

    def consumed(item):  # pydantic validates an Iterable only as it is read.
        if isinstance(item, dict):
            return {key: consumed(each) for key, each in item.items()}
        return list(map(consumed, item)) if hasattr(item, "__iter__") and not isinstance(item, str) else item

    adapter = pydantic.TypeAdapter(declared_type)
    assert consumed(adapter.validate_python(value)) == value
    return value


def openai_chat(url, tools):
    import openai
    from openai.types.chat import ChatCompletionFunctionToolParam, ChatCompletionToolMessageParam

    create = openai.OpenAI(base_url=url, api_key="none").chat.completions.create
    offered = conforming(tools.to_openai(strict=True), list[ChatCompletionFunctionToolParam])
    reply = create(model="m", messages=[QUESTION], tools=offered).choices[0].message
    [call] = reply.tool_calls
    result = tools.call(call.function.name, json.loads(call.function.arguments))
    answer = conforming(result.to_openai(call.id), ChatCompletionToolMessageParam)
    create(model="m", messages=[QUESTION, reply, answer], tools=offered)
    return offered, answer


def openai_responses(url, tools):
    import openai
    from openai.lib._pydantic import _ensure_strict_json_schema
    from openai.types.responses import FunctionToolParam
    from openai.types.responses.response_input_param import FunctionCallOutput

    create = openai.OpenAI(base_url=url, api_key="none").responses.create
    offered = conforming(tools.to_openai(api="responses", strict=True), list[FunctionToolParam])
    assert [tool["strict"] for tool in offered] == [False, True]
    # The SDK's own conversion to strict mode finds nothing left to do.
    copy = json.loads(json.dumps(offered[1]["parameters"]))
    assert _ensure_strict_json_schema(copy, path=(), root=copy) == offered[1]["parameters"]

    [call] = create(model="m", input=[QUESTION], tools=offered).output
    result = tools.call(call.name, json.loads(call.arguments))
    answer = conforming(result.to_openai(call.call_id, api="responses"), FunctionCallOutput)
    create(model="m", input=[QUESTION, call, answer], tools=offered)
    return offered, answer


def anthropic_messages(url, tools):
    import anthropic
    from anthropic.types import ToolParam, ToolResultBlockParam

    create = anthropic.Anthropic(base_url=url, api_key="none").messages.create
    offered = conforming(tools.to_anthropic(), list[ToolParam])
    [call] = create(model="m", max_tokens=9, messages=[QUESTION], tools=offered).content
    answer = conforming(tools.call(call.name, call.input).to_anthropic(call.id), ToolResultBlockParam)
    messages = [QUESTION, {"role": "assistant", "content": [call]}, {"role": "user", "content": [answer]}]
    create(model="m", max_tokens=9, messages=messages, tools=offered)
    return offered, answer


def gemini(url, tools):
    from google import genai

    client = genai.Client(api_key="none", http_options={"base_url": url})
    config = genai.types.GenerateContentConfig(tools=tools.to_gemini())  # It refuses a key that it does not know.
    reply = client.models.generate_content(model="m", contents="Draw it.", config=config)
    [call] = reply.function_calls
    answer = {"output": tools.call(call.name, call.args).to_text()}
    part = genai.types.Part.from_function_response(name=call.name, response=answer)
    client.models.generate_content(model="m", contents=["Draw it.", reply.candidates[0].content, part], config=config)
    return [each["parameters_json_schema"] for each in tools.to_gemini()[0]["function_declarations"]], answer


def recipe(package, tools):
    """Run the documentation's own lines."""
    [code] = re.findall(rf"(?s)```py\n(from {package}.*?)```", PAGE.read_text(encoding="utf-8"))
    namespace = {"tools": tools}
    exec(code, namespace)
    return namespace["agent_tools"]


def langchain(url, tools):
    from langchain.agents import create_agent
    from langchain_openai import ChatOpenAI

    agent = create_agent(ChatOpenAI(model="m", base_url=url, api_key="none"), recipe("langchain", tools))
    return agent.invoke({"messages": [QUESTION]})["messages"][-1].content


def pydantic_ai(url, tools):
    from pydantic_ai import Agent
    from pydantic_ai.models.openai import OpenAIChatModel
    from pydantic_ai.providers.openai import OpenAIProvider

    model = OpenAIChatModel("m", provider=OpenAIProvider(base_url=url, api_key="none"))
    return Agent(model, tools=recipe("pydantic_ai", tools)).run_sync("Draw it.").output


if __name__ == "__main__":
    name, provider_url, mcp_url = sys.argv[1:]
    with mcpref.Hub([mcpref.ServerConfig("3d", url=mcp_url)], strict=True) as hub:
        print(json.dumps(globals()[name](provider_url, hub.tools())))
