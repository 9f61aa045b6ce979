"""The compact shapes accept and refuse just what the official schemas do."""

import copy
import functools
import json
import random

import jsonschema
import pytest

from mcpref.check import shape_matching, shapes
from mcpref.check.rules import MODERN, REVISIONS

RESULTS = {
    "InitializeResult": "initialize",
    "DiscoverResult": "server/discover",
    "ListToolsResult": "tools/list",
    "CallToolResult": "tools/call",
    "ListResourcesResult": "resources/list",
    "ListResourceTemplatesResult": "resources/templates/list",
    "ReadResourceResult": "resources/read",
    "ListPromptsResult": "prompts/list",
    "GetPromptResult": "prompts/get",
    "CompleteResult": "completion/complete",
    "ListTasksResult": "tasks/list",
    "SubscriptionsListenResult": "subscriptions/listen",
    "InputRequiredResult": "input_required",
}
PARTS = {
    "Tool": shapes.TOOL,
    "Resource": shapes.RESOURCE,
    "ServerCapabilities": shapes.CAPABILITIES,
    "CreateMessageRequestParams": shapes.SAMPLING,
    "ElicitRequestParams": shapes.ELICITATION,
    "ContentBlock": shapes.BLOCK,
    "PrimitiveSchemaDefinition": shapes.FIELD,
}
ODD = [None, True, "odd", 7, -1, 0.5, 2.0, [], ["odd"], [7], {}, {"odd": 7}, ["x"] * 101]


class Official:
    def __init__(self, spec_dir, revision):
        self.revision = revision
        self.root = json.loads((spec_dir / "schema" / revision / "schema.json").read_text(encoding="utf-8"))
        self.types = self.root["$defs" if "$defs" in self.root else "definitions"]
        if "JSONValue" in self.types:
            # Generating the JSON Schema lost null and fractions, which the TypeScript source of truth allows.
            self.types["JSONValue"] = {}
        # A mutation leaves most parts of a value as they were, so the verdict on each part is remembered.
        self._fits = functools.cache(lambda name, text: self.validator(name).is_valid(json.loads(text)))
        dialect = jsonschema.validators.validator_for(self.root)
        remembering = jsonschema.validators.extend(dialect, {"$ref": self._ref})
        self.validator = functools.cache(lambda name: remembering(self.types[name]))

    def _ref(self, validator, reference, value, schema):
        if not self._fits(reference.rpartition("/")[2], json.dumps(value)):
            yield jsonschema.ValidationError(reference)

    def calls(self):
        """The names of all that a server may ask or notify, with their methods."""
        unions = [self.types.get(name, {}) for name in ("ServerRequest", "InputRequest", "ServerNotification")]
        names = [each["$ref"].rpartition("/")[2] for union in unions for each in union.get("anyOf", [])]
        found = {name: self.types[name]["properties"]["method"]["const"] for name in names}
        # Requests about the client's tasks need a capability that the checker never declares.
        return {name: method for name, method in found.items() if not method.startswith("tasks/")}

    def pairs(self):
        """Our shape for each official type."""
        found = {name: shape for name, shape in PARTS.items() if name in self.types}
        for name in RESULTS.keys() & self.types.keys():
            found[name] = shape_matching.find(shapes.RESULTS, RESULTS[name], self.revision)
        for name, method in self.calls().items():
            envelope = {"method": method, "jsonrpc": "2.0", "id": shapes.ID}
            found[name] = {key: envelope[key] for key in envelope if key in self.types[name]["properties"]}
            found[name].update(shape_matching.find(shapes.SERVER_MESSAGES, method, self.revision))
        return dict(sorted(found.items()))

    def sample(self, schema, rng):
        """A valid value with every optional member."""
        if "$ref" in schema:
            return self.sample(self.types[schema["$ref"].rpartition("/")[2]], rng)
        if "const" in schema or "enum" in schema:
            return rng.choice(schema.get("enum") or [schema["const"]])
        if "anyOf" in schema:
            return self.sample(rng.choice(schema["anyOf"]), rng)
        if "allOf" in schema:
            return {key: value for part in schema["allOf"] for key, value in self.sample(part, rng).items()}
        kind = schema.get("type", "string")
        kind = rng.choice(kind) if isinstance(kind, list) else kind
        if kind == "array":
            return [self.sample(schema["items"], rng)]
        if kind == "object":
            members = dict(schema.get("properties", {}))
            if isinstance(schema.get("additionalProperties"), dict):
                members["other"] = schema["additionalProperties"]
            return {key: self.sample(inner, rng) for key, inner in members.items()}
        return {"string": "text", "integer": 1, "number": 0.25, "boolean": False, "null": None}[kind]


def places(value, path=()):
    for key in value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        yield (*path, key)
        yield from places(value[key], (*path, key))


def mutations(value, rng, done):
    """The value without each of its members in turn, and with something odd in the place of each."""
    for path in places(value):
        for odd in ["remove", *rng.sample(ODD, 3)]:
            mutated = parent = copy.copy(value)
            for key in path[:-1]:
                parent[key] = copy.copy(parent[key])
                parent = parent[key]
            kind = (path, odd == "remove", str(sorted(map(str, parent)))[:200])
            if done.setdefault(kind, value) is not value:
                continue  # an earlier sample had this very place
            if odd == "remove":
                del parent[path[-1]]
            else:
                parent[path[-1]] = odd
            yield mutated


def agree(official, validator, shape, value):
    ours = list(shape_matching.problems(value, shape, official.revision, "it"))
    assert validator.is_valid(value) == (not ours), (official.revision, value, ours)
    return not ours


@pytest.mark.parametrize("revision", REVISIONS)
def test_agreement_on_valid_and_mutated_messages(spec_dir, revision):
    official, rng, verdicts = Official(spec_dir, revision), random.Random(revision), []
    for name, shape in official.pairs().items():
        validator, done = official.validator(name), {}
        for _ in range(12 if "anyOf" in official.types[name] else 2):
            value = official.sample(official.types[name], rng)
            assert agree(official, validator, shape, value), name
            verdicts += [agree(official, validator, shape, each) for each in mutations(value, rng, done)]
    assert verdicts.count(True) > 100 and verdicts.count(False) > 300


@pytest.mark.parametrize("revision", REVISIONS)
def test_agreement_on_the_official_examples(spec_dir, revision):
    """The examples are of the newest revision, so in the others they also try what each has and lacks."""
    official, tried = Official(spec_dir, revision), 0
    for name, shape in official.pairs().items():
        kinds = [name] + [each["$ref"].rpartition("/")[2] for each in official.types[name].get("anyOf", [])]
        for path in (p for kind in kinds for p in (spec_dir / "schema" / MODERN / "examples" / kind).glob("*.json")):
            valid = agree(official, official.validator(name), shape, json.loads(path.read_text(encoding="utf-8")))
            assert valid or revision != MODERN, path
            tried += 1
    assert tried > 30


@pytest.mark.parametrize("revision", REVISIONS)
def test_agreement_on_what_other_revisions_send(spec_dir, revision):
    official, rng = Official(spec_dir, revision), random.Random(1)
    for other in (Official(spec_dir, each) for each in REVISIONS):
        for name, shape in official.pairs().items():
            for _ in range(3 if name in other.types else 0):
                agree(official, official.validator(name), shape, other.sample(other.types[name], rng))


@pytest.mark.parametrize("revision", REVISIONS)
def test_each_revision_has_the_official_methods(spec_dir, revision):
    official = Official(spec_dir, revision)
    names = {key.split()[0] for key in shapes.SERVER_MESSAGES}
    assert {name for name in names if shape_matching.find(shapes.SERVER_MESSAGES, name, revision)} == set(
        official.calls().values()
    )
    for name, method in RESULTS.items():
        assert bool(shape_matching.find(shapes.RESULTS, method, revision)) == (name in official.types)


@pytest.mark.parametrize("revision", REVISIONS)
def test_agreement_on_envelopes(spec_dir, revision):
    official, rng = Official(spec_dir, revision), random.Random(2)
    newer = "JSONRPCErrorResponse" in official.types
    result = {"resultType": "complete"}
    for member, name, message in [
        ("method", "JSONRPCRequest", {"id": 1, "method": "m", "params": {"a": 1}}),
        ("result", "JSONRPCResultResponse" if newer else "JSONRPCResponse", {"id": "a", "result": result}),
        ("error", "JSONRPCErrorResponse" if newer else "JSONRPCError", {"id": 1, "error": {"code": 1, "message": "m"}}),
    ]:
        shape = {**shapes.ENVELOPES[member], **({"result": shapes.RESULT} if member == "result" else {})}
        for each in mutations({"jsonrpc": "2.0", **message}, rng, {}):
            if member == "result" or each.get("id") is not None:  # see ENVELOPES on an error without an id
                agree(official, official.validator(name), shape, each)


@pytest.mark.parametrize(
    "revision, block, said",
    [
        (MODERN, {"type": "image", "data": "AA=="}, "it.mimeType is missing"),
        (MODERN, {"type": "text", "text": 7}, "it.text is 7, not a string"),
        (MODERN, {"type": "resource", "resource": {"uri": "a:b"}}, "it.resource.text is missing"),
        (MODERN, "text", 'it is "text", not an object'),
        ("2024-11-05", {"type": "audio"}, 'it.type is "audio", which 2024-11-05 does not have here'),
    ],
)
def test_a_problem_speaks_of_the_alternative_that_was_meant(revision, block, said):
    assert list(shape_matching.problems(block, shapes.BLOCK, revision, "it")) == [said]
