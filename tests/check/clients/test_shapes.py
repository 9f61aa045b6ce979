"""The shapes of what a client sends accept and refuse just what the official schemas do."""

import json
import random

import pytest

from mcpref.check import client_shapes, shape_matching, shapes
from mcpref.wire.revisions import REVISIONS
from tests.check.clients.proofs import MODERN
from tests.check.test_shapes import Official, agree, mutations

ANSWERS = {
    "CreateMessageResult": "sampling/createMessage",
    "ElicitResult": "elicitation/create",
    "ListRootsResult": "roots/list",
}


class OfficialClient(Official):
    def __init__(self, spec_dir, revision):
        super().__init__(spec_dir, revision)
        if "ElicitResult" in self.types:
            # Generating the JSON Schema made an integer of the TypeScript source's `number`.
            value = self.types["ElicitResult"]["properties"]["content"]["additionalProperties"]
            for each in value.get("anyOf", [value]):
                if "integer" in each["type"]:
                    each["type"] = [*each["type"], "number"]
        if "InputResponse" in self.types:
            self.types["InputResponse"] = {"type": "object"}  # Each is compared with the shape for its question.
        if revision < "2025-11-25":
            self.inherit_meta()

    def inherit_meta(self):
        """The older JSON Schemas leave out the `_meta` that each message inherits in the TypeScript source."""
        for name, method in self.calls().items():
            base = "Notification" if method.startswith("notifications/") else "Request"
            meta = self.types[base]["properties"]["params"]["properties"]["_meta"]
            self.types[name]["properties"]["params"].setdefault("properties", {})["_meta"] = meta

    def calls(self):
        unions = [self.types[name] for name in ("ClientRequest", "ClientNotification")]
        names = [each["$ref"].rpartition("/")[2] for union in unions for each in union.get("anyOf", [])]
        names += ["ClientNotification"] * ("anyOf" not in unions[1])
        return {name: self.types[name]["properties"]["method"]["const"] for name in names}

    def pairs(self):
        found = {
            name: shape_matching.find(client_shapes.ANSWERS, method, self.revision)
            for name, method in ANSWERS.items()
            if name in self.types
        }
        for name, method in self.calls().items():
            envelope = {"method": method, "jsonrpc": "2.0", "id": shapes.ID}
            found[name] = {key: envelope[key] for key in envelope if key in self.types[name]["properties"]}
            found[name].update(shape_matching.find(client_shapes.CLIENT_MESSAGES, method, self.revision))
        return found


@pytest.mark.parametrize("revision", REVISIONS)
def test_agreement_on_valid_and_mutated_messages(spec_dir, revision):
    official, rng, verdicts, done = OfficialClient(spec_dir, revision), random.Random(revision), [], {}
    for name, shape in official.pairs().items():
        validator = official.validator(name)
        for _ in range(8 if name in (*ANSWERS, "CompleteRequest") else 1):
            value = official.sample(official.types[name], rng)
            assert agree(official, validator, shape, value), name
            verdicts += [agree(official, validator, shape, each) for each in mutations(value, rng, done)]
    assert verdicts.count(True) > 30 and verdicts.count(False) > 100


@pytest.mark.parametrize("revision", REVISIONS)
def test_agreement_on_what_other_revisions_send(spec_dir, revision):
    official, rng = OfficialClient(spec_dir, revision), random.Random(1)
    for other in (OfficialClient(spec_dir, each) for each in REVISIONS):
        its_names = other.pairs().keys()
        for name, shape in official.pairs().items():
            for _ in range(3 if name in its_names else 0):
                agree(official, official.validator(name), shape, other.sample(other.types[name], rng))


def test_the_official_examples_fit(spec_dir):
    official = OfficialClient(spec_dir, MODERN)
    examples = spec_dir / "schema" / MODERN / "examples"
    found = [(shape, path) for name, shape in official.pairs().items() for path in (examples / name).glob("*.json")]
    assert len(found) > 10
    for shape, path in found:
        assert shape_matching.problems(json.loads(path.read_text(encoding="utf-8")), shape, MODERN, "it") == [], path


@pytest.mark.parametrize("revision", REVISIONS)
def test_each_revision_has_the_official_methods(spec_dir, revision):
    table = client_shapes.CLIENT_MESSAGES
    ours = {name for name in client_shapes.CLIENT_METHODS if shape_matching.find(table, name, revision)}
    assert ours == set(OfficialClient(spec_dir, revision).calls().values())
