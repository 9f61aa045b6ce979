"""jsonschema is the judge: no change that is called compatible may refuse an old input, or allow a new output."""

import copy
import random
from collections import Counter

import jsonschema

from tests.snapshots.support import compare

NAMES = ["a", "b"]
TYPES = ["null", "boolean", "integer", "number", "string", "array", "object"]
SCALARS = [None, True, False, -1, 0, 1, 2, 4, 1.5, "", "a", "ab"]
OTHER_BOUND = {"minimum": "exclusiveMinimum", "exclusiveMaximum": "maximum"}
DRAFT_7 = "http://json-schema.org/draft-07/schema#"


def value(rng, depth=2):
    kind = rng.randrange(4 if depth else 2)
    if kind == 2:
        return [value(rng, depth - 1) for _ in range(rng.randrange(4))]
    if kind == 3:
        return {name: value(rng, depth - 1) for name in rng.sample([*NAMES, "c"], rng.randrange(4))}
    return rng.choice(SCALARS)


def keyword(rng, depth):
    """A keyword and a value for it."""

    def one():
        return schema(rng, depth - 1)

    def several():
        return [one() for _ in range(rng.randint(1, 3))]

    plain = {
        "type": lambda: rng.sample(TYPES, rng.randint(1, 5)),
        "enum": lambda: rng.sample(SCALARS, rng.randint(1, 7)),
        "const": lambda: rng.choice(SCALARS),
        "required": lambda: rng.sample(NAMES, rng.randint(1, 2)),
        "dependentRequired": lambda: {"a": rng.sample(NAMES, 1)},
        "multipleOf": lambda: rng.choice([1, 2, 4, 0.5]),
        "uniqueItems": lambda: rng.random() < 0.7,
        "pattern": lambda: rng.choice(["a", "b"]),
        "minimum maximum exclusiveMinimum exclusiveMaximum": lambda: rng.choice([0, 1, 1.5, 2]),
        "minLength maxLength minItems maxItems minProperties maxProperties": lambda: rng.randrange(3),
        "minContains maxContains": lambda: rng.randrange(3),
        "$ref": lambda: rng.choice(["#/$defs/x", "#/$defs/y"]),
    }
    nested = {
        "properties": lambda: {name: one() for name in rng.sample(NAMES, rng.randint(1, 2))},
        "patternProperties dependentSchemas": lambda: {"a": one()},
        "additionalProperties items": one,
        **dict.fromkeys(["not", "then", "else"], one),
        "contains propertyNames": one,
        **dict.fromkeys(["anyOf", "allOf", "oneOf", "prefixItems"], several),
    }
    names, make = rng.choice(list((nested if depth > 0 and rng.random() < 0.6 else plain).items()))
    return rng.choice(names.split()), make()


def schema(rng, depth):
    return rng.random() < 0.5 if rng.random() < 0.1 else keywords(rng, depth, rng.randint(1, 3))


def keywords(rng, depth, count):
    made = dict(keyword(rng, depth) for _ in range(count))
    if "then" in made or "else" in made:
        made["if"] = keywords(rng, 0, 1)
    return made


def definition(rng, depth):
    """One without a `$ref`, which could send jsonschema round in a circle."""
    made = keywords(rng, depth, 1)
    return definition(rng, depth) if "$ref" in str(made) else made


def parts(node):
    if isinstance(node, dict):
        yield node
        for name, child in node.items():
            is_map = name in ("properties", "patternProperties", "dependentSchemas", "$defs")
            if name != "dependentRequired":
                yield from parts(list(child.values()) if is_map else child)
    elif isinstance(node, list):
        for child in node:
            yield from parts(child)


def edit(rng, root):
    in_use = {name: each for name, each in root["$defs"].items() if f"#/$defs/{name}" in str({**root, "$defs": {}})}
    part = rng.choice([root, *list(parts({**root, "$defs": in_use}))[1:]])
    names = [name for name in part if name not in ("$defs", "$schema")]
    lists = [name for name in names if isinstance(part[name], list) and len(part[name]) > 1]
    bounds = [name for name in names if name in OTHER_BOUND]
    way = rng.randrange(7)
    if way > 3 and bounds:
        part[OTHER_BOUND[bounds[0]]] = part.pop(bounds[0])
    elif way == 0 and names:
        del part[rng.choice(names)]
    elif way in (1, 4) and lists:
        items = part[rng.choice(lists)]
        rng.shuffle(items)
        items.pop()
    elif way == 2:
        part["anyOf"] = [{name: part.pop(name) for name in names}, {"type": "null"}]
    elif way == 3 and "$ref" in part:
        part.update(copy.deepcopy(root["$defs"][part.pop("$ref")[-1]]))
    else:
        # Mostly, a keyword that is already there gets another value.
        drawn = (keyword(rng, 0) for _ in range(30))
        part.update([next((each for each in drawn if each[0] in part), keyword(rng, 1))])


def pair(rng):
    recursive = {"properties": {"a": {"$ref": "#/$defs/y"}}, **definition(rng, 0)}
    # In a small schema, no other keyword covers up the effect of an edit.
    size = rng.choice([1, 1, 2])
    old = {**keywords(rng, size, size), "$defs": {"x": definition(rng, 1), "y": recursive}}
    new = copy.deepcopy(old)
    while new == old or rng.random() < 0.2:
        edit(rng, new)
    for each in (old, new):
        if rng.random() < 0.05:
            each["$schema"] = DRAFT_7
    return (old, new) if rng.random() < 0.5 else (new, old)


def accepted(schema, values):
    validator = jsonschema.validators.validator_for(schema, jsonschema.Draft202012Validator)(schema)
    return {index for index, each in enumerate(values) if validator.is_valid(each)}


def judge(folder, seed, count):
    """Asserts the property for `count` pairs of schemas, and counts what it has met."""
    rng, met = random.Random(seed), Counter()
    pairs = [pair(rng) for _ in range(count)]
    for side in ("inputSchema", "outputSchema"):
        old, new = ({"tools": [{"name": f"t{n}", side: each[at]} for n, each in enumerate(pairs)]} for at in (0, 1))
        kinds = {}
        for change in compare(folder, old, new).changes:
            kinds.setdefault(change.path.split(".")[1], change.kind)
        for number, (before, after) in enumerate(pairs):
            kind = kinds.get(f"t{number}", "same")
            met[side, kind] += 1
            if kind in ("compatible", "same"):
                values = [*SCALARS, *(value(rng) for _ in range(30))]
                smaller, larger = accepted(before, values), accepted(after, values)
                if side == "outputSchema":
                    smaller, larger = larger, smaller
                assert smaller <= larger, (side, before, after, [values[index] for index in smaller - larger])
                met[side, "accepted"] += len(smaller)
                met[side, "made a difference"] += smaller != larger
    return met


def test_a_compatible_change_does_no_harm(tmp_path):
    met = judge(tmp_path, seed=1, count=1000)
    for side in ("inputSchema", "outputSchema"):
        assert met[side, "compatible"] > 120 and met[side, "breaking"] > 250
        assert met[side, "accepted"] > 3000 and met[side, "made a difference"] > 40
