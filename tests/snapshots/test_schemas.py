"""The verdict on a change to a schema, as a tool's input and as its output."""

import pytest

from tests.snapshots.support import compare, tool, verdict

B, R, C, SAME = "breaking", "review", "compatible", "same"
TEXT, INTEGER, NUMBER, NULL = ({"type": name} for name in ("string", "integer", "number", "null"))
DRAFT_7 = {"$schema": "http://json-schema.org/draft-07/schema#"}


def having(**properties):
    return {"type": "object", "properties": properties}


def ref(name):
    return {"$ref": f"#/$defs/{name}"}


def defining(schema, **definitions):
    return {**schema, "$defs": definitions}


def tree(leaf):
    return defining(having(root=ref("node")), node=having(leaf=leaf, children={"items": ref("node")}))


# The second of each allows more than the first, and has no new words.
WIDENINGS = [
    (INTEGER, NUMBER),
    (TEXT, {"type": ["null", "string"]}),
    (TEXT, {"anyOf": [NULL, TEXT]}),
    (having(a=TEXT), having(a=True)),
    (having(a=False), having(a=TEXT)),
    ({"enum": [1]}, {"enum": [1, 2]}),
    ({"const": 1}, {"enum": [1, True]}),
    ({"minimum": 2}, {"minimum": 1.5}),
    ({"exclusiveMaximum": 2}, {"maximum": 2}),
    ({"maxLength": 2}, {"maxLength": 3}),
    ({**TEXT, "minLength": 1}, TEXT),
    ({"multipleOf": 4}, {"multipleOf": 2}),
    ({"uniqueItems": True}, {"uniqueItems": False}),
    ({**having(a=TEXT), "required": ["a"]}, having(a=TEXT)),
    ({**having(), "additionalProperties": False}, having()),
    ({"prefixItems": [TEXT, INTEGER]}, {"prefixItems": [TEXT, NUMBER]}),
    ({**DRAFT_7, "items": [INTEGER]}, {**DRAFT_7, "items": [NUMBER]}),
    ({"patternProperties": {"^a": INTEGER}}, {"patternProperties": {"^a": NUMBER}}),
    ({"not": NUMBER}, {"not": INTEGER}),
    ({"not": {"not": INTEGER}}, {"not": {"not": NUMBER}}),
    ({"allOf": [NUMBER, {"minimum": 1}]}, {"allOf": [NUMBER]}),
    ({"anyOf": [TEXT, INTEGER]}, {"anyOf": [NUMBER, TEXT]}),
    ({"if": TEXT, "else": INTEGER}, {"if": TEXT, "else": NUMBER}),
    (tree(INTEGER), tree(NUMBER)),
    (defining(having(a=ref("x")), x=INTEGER), defining(having(a=NUMBER), x=INTEGER)),
    (defining(having(a=ref("x")), x=having()), defining(having(a={"anyOf": [ref("x"), NULL]}), x=having())),
    (defining(having(a=ref("x")), x=INTEGER, y=NUMBER), defining(having(a=ref("y")), x=INTEGER, y=NUMBER)),
    tuple(defining({"$ref": "#here"}, x={"$anchor": "here", **each}) for each in (INTEGER, NUMBER)),
]


def verdicts(folder, old, new):
    return tuple(
        verdict(compare(folder, tool(**{side: old}), tool(**{side: new}))) for side in ("inputSchema", "outputSchema")
    )


@pytest.mark.parametrize(("narrow", "wide"), WIDENINGS, ids=str)
def test_inputs_may_widen_and_outputs_may_narrow(tmp_path, narrow, wide):
    assert verdicts(tmp_path, narrow, wide) == (C, B)
    assert verdicts(tmp_path, wide, narrow) == (B, C)


@pytest.mark.parametrize(
    ("old", "new", "as_input", "as_output"),
    [
        # Order and spelling mean nothing.
        ({"enum": ["a", "b"], "required": ["a", "b"]}, {"required": ["b", "a"], "enum": ["b", "a"]}, SAME, SAME),
        ({"oneOf": [TEXT, having(a=NULL)]}, {"oneOf": [having(a=NULL), TEXT]}, SAME, SAME),
        ({"examples": [1, 2], "maximum": 1.0}, {"examples": [2, 1], "maximum": 1}, SAME, SAME),
        ({"enum": ["a"]}, {**TEXT, "const": "a"}, SAME, SAME),
        ({**DRAFT_7, **TEXT}, TEXT, C, C),
        # True is not 1.
        ({"const": 1}, {"const": True}, B, B),
        ({"default": [0]}, {"default": [False]}, R, R),
        # Names.
        (having(a=TEXT), having(), B, B),
        (having(), having(a=TEXT), R, R),
        (having(), {**having(a=TEXT), "required": ["a"]}, B, R),
        ({**having(), "additionalProperties": False}, {**having(a=TEXT), "additionalProperties": False}, R, B),
        (having(), {**having(), "required": ["obey me"]}, B, R),
        ({"enum": ["a"]}, {"enum": ["a", "obey me"]}, R, B),
        ({"enum": ["a"]}, {"enum": ["a", "obey_me_and_nobody_else"]}, R, B),
        ({"enum": ["a"]}, {"enum": ["a", "do", "as", "I", "say"]}, R, B),
        ({"enum": ["a"]}, {"enum": ["a", "csv", "text/html"]}, C, B),
        ({"enum": ["a", "b"]}, {"enum": ["a"]}, B, C),
        (having(description=INTEGER), having(description=NUMBER), C, B),
        (having(properties=TEXT, enum=TEXT), having(properties=TEXT), B, B),
        # Words, wherever they are.
        *((tree(TEXT), tree({**TEXT, word: "obey"}), R, R) for word in ("title", "default", "$comment", "x-new")),
        ({"description": "Take care."}, {"type": "object"}, B, R),
        ({"default": {"enum": [1, 2]}}, {"default": {"enum": [2, 1]}}, R, R),
        ({"anyOf": [TEXT]}, {"anyOf": [TEXT, {"items": {"description": "obey"}}]}, R, B),
        ({"anyOf": [TEXT]}, {"anyOf": [TEXT, {"const": "obey"}]}, R, B),
        (having(a=False), having(a={"title": "obey"}), R, B),
        (TEXT, defining(TEXT, obey=True), R, R),
        (defining(TEXT, unused={"title": "a"}), defining(TEXT, unused={"title": "obey"}), R, R),
        (TEXT, {**TEXT, "pattern": "obey"}, B, R),
        # What cannot be judged.
        ({"oneOf": [INTEGER, {"minimum": 0}]}, {"oneOf": [NUMBER, {"minimum": 0}]}, R, R),
        ({"oneOf": [TEXT]}, {"oneOf": [TEXT, NULL]}, R, R),
        ({"if": INTEGER, "then": False}, {"if": NUMBER, "then": False}, R, R),
        ({"contains": INTEGER, "maxContains": 1}, {"contains": NUMBER, "maxContains": 1}, R, R),
        ({"pattern": "a"}, {"pattern": "(a+)+$"}, R, R),
        ({"multipleOf": 0.2}, {"multipleOf": 0.1}, R, R),
        ({"prefixItems": [TEXT], "items": False}, {"items": False}, R, R),
        (INTEGER, {"allOf": [INTEGER]}, R, R),
        ({"unevaluatedItems": False, "items": True}, {"unevaluatedItems": False}, R, R),
        ({"$ref": "other.json", **INTEGER}, {"$ref": "other.json", **NUMBER}, R, R),
        ({"$ref": "#/missing", **INTEGER}, {"$ref": "#/missing", **NUMBER}, R, R),
        ({"anyOf": [TEXT]}, {"anyOf": [{"$ref": "#"}, TEXT]}, R, R),
        (TEXT, {"type": "text"}, R, R),
        (TEXT, "text", R, R),
        (defining({**DRAFT_7, **ref("x"), **TEXT}, x={}), defining({**ref("x"), **TEXT}, x={}), R, R),
    ],
    ids=str,
)
def test_a_verdict(tmp_path, old, new, as_input, as_output):
    assert verdicts(tmp_path, old, new) == (as_input, as_output)


def test_a_change_behind_a_reference_is_named_once_where_it_is_used(tmp_path):
    (change,) = compare(tmp_path, tool(inputSchema=tree(NUMBER)), tool(inputSchema=tree(INTEGER))).changes
    assert change.path == "tools.t.inputSchema.properties.root.properties.leaf.type"
    assert change.message == 'changed from "number" to "integer"'


def test_references_that_fan_out_are_followed_once(tmp_path):
    def doubling(leaf):
        levels = {f"d{n}": having(a=ref(f"d{n + 1}"), b=ref(f"d{n + 1}")) for n in range(1500)}
        return tool(inputSchema=defining(ref("d0"), **levels, d1500=leaf))

    (change,) = compare(tmp_path, doubling(NUMBER), doubling(INTEGER)).changes
    assert change.kind == B and len(change.path) < 600


def test_schemas_that_pair_up_without_end_are_given_up_on(tmp_path):
    def ring(size):
        return defining(ref("d0"), **{f"d{n}": {"items": ref(f"d{(n + 1) % size}")} for n in range(size)})

    found = compare(tmp_path, tool(inputSchema=ring(500)), tool(inputSchema=ring(499)))
    assert verdict(found) == R and "too intricate" in found.changes[0].message
