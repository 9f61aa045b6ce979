"""The client that the official conformance suite runs: `python client.py URL`.

The suite names its scenario and revision in the environment. This file plays the user of mcpref's public interface:
it chooses tools, answers questions and stands in for a browser. It knows nothing of the protocol.
"""

import base64
import json
import os
import sys
import time
import uuid

import requests

import mcpref
from mcpref.auth import MemoryStore, OAuth
from mcpref.skills import list_skills

SCENARIO = os.environ.get("MCP_CONFORMANCE_SCENARIO", "")
CONTEXT = json.loads(os.environ.get("MCP_CONFORMANCE_CONTEXT", "{}"))
SAMPLES = {"string": "text", "number": 2, "integer": 2, "boolean": True}


def use_everything(client):
    if "tools" in client.capabilities:
        for tool in client.list_tools():
            schema = tool.input_schema
            arguments = {name: SAMPLES[schema["properties"][name]["type"]] for name in schema.get("required", [])}
            client.call_tool(tool.name, arguments)
    if "resources" in client.capabilities:
        for resource in client.list_resources():
            client.read_resource(resource.uri)
    if "prompts" in client.capabilities:
        for prompt in client.list_prompts():
            client.get_prompt(prompt.name)


def make_the_given_calls(client):
    for call in CONTEXT["toolCalls"]:
        # One of them passes null for a boolean on purpose.
        client.call_tool(call["name"], call["arguments"], validate="none")


def echo_the_schema(client):
    tools = {tool.name: tool for tool in client.list_tools()}
    client.call_tool("json_schema_echo", {"schema": tools["json_schema_2020_12_tool"].input_schema})


def call_despite_a_remote_ref(client):
    """Listing would be enough for the suite, but it is validation that might fetch a `$ref`."""
    for tool in client.list_tools():
        try:
            client.call_tool(tool.name, {"id": "someone", "profile": {}})
        except (mcpref.SchemaError, mcpref.RemoteError) as error:
            print(error)


def load_the_skills(client):
    for skill in list_skills(client):
        skill.read()
        for file in skill.files:
            skill.read(file.path)


STEPS = {
    "http-custom-headers": make_the_given_calls,
    "json-schema-2020-12-preservation": echo_the_schema,
    "json-schema-ref-no-deref": call_despite_a_remote_ref,
    "sep-2640-client-no-prefetch": list_skills,
    "sep-2640-client-verify-digest": load_the_skills,
    "sep-2640-client-verify-size": load_the_skills,
    "sep-2640-client-verify-frontmatter": load_the_skills,
}


def approve(url):
    """The suite's authorization server asks nothing, and redirects at once."""
    return requests.get(url, allow_redirects=False, timeout=30).headers["Location"]


def key_signer(pem=None):
    """mcpref signs nothing itself. These are imported late, since most scenarios need no key."""
    from cryptography.hazmat.primitives.serialization import load_pem_private_key
    from signing import new_signer

    return new_signer(pem and load_pem_private_key(pem.encode(), password=None))


def client_assertion(audience):
    def encode(data):
        return base64.urlsafe_b64encode(data).rstrip(b"=")

    me, now = CONTEXT["client_id"], int(time.time())
    claims = {"iss": me, "sub": me, "aud": audience, "iat": now, "exp": now + 300, "jti": str(uuid.uuid4())}
    signed = b".".join(encode(json.dumps(part).encode()) for part in ({"alg": "ES256", "typ": "JWT"}, claims))
    return (signed + b"." + encode(key_signer(CONTEXT["private_key_pem"]).sign(signed))).decode()


def oauth(url):
    given = ("client_id", "client_secret", "issuer", "idp_client_id", "idp_token_endpoint")
    settings = {name: CONTEXT[name] for name in given if name in CONTEXT}
    if "private_key_pem" in CONTEXT:
        settings["client_assertion"] = client_assertion
    if assertion := CONTEXT.get("valid_jwt") or CONTEXT.get("idp_id_token"):
        settings.update(grant="jwt_bearer", assertion=lambda audience: assertion)
    if SCENARIO.startswith("auth/dpop"):
        settings["dpop"] = key_signer()
    if SCENARIO.startswith("auth/client-credentials"):
        settings["grant"] = "client_credentials"
    if SCENARIO == "auth/basic-cimd":  # only here, because another scenario's server would try to fetch it
        settings["client_metadata_url"] = "https://conformance-test.local/client-metadata.json"
    return OAuth(url, store=MemoryStore(), on_authorize=approve, **settings)


def main(url):
    with mcpref.connect(
        url,
        protocol_version=os.environ.get("MCP_CONFORMANCE_PROTOCOL_VERSION"),
        auth=oauth(url),
        on_elicit=lambda params: {"action": "accept", "content": {}},
        on_sample=lambda params: {"role": "assistant", "content": {"type": "text", "text": "Yes."}, "model": "none"},
        roots=[os.getcwd()],
    ) as client:
        STEPS.get(SCENARIO, use_everything)(client)
    print("finished")


if __name__ == "__main__":
    try:
        main(sys.argv[1])
    except mcpref.Error as error:
        sys.exit(f"{type(error).__name__}: {error}")
