"""Comparing two versions of a JSON Schema.

The two are walked side by side, through their `$ref`s, and each pair of parts is compared once. That also ends the walk
of a recursive schema.

- One effect is the `harm`: narrowing for a tool's input, widening for its output. Under `not` it is the other one.
- Under `oneOf` and `if`, a part that matches more can make the whole match less, and the other way round. There the
  harm is unknown, and every change is for review.
- A change is compatible only if it is shown to be. Where that fails, or takes too long, it is for review.
"""

from __future__ import annotations

from collections import defaultdict, deque
from collections.abc import Callable
from typing import Any, NamedTuple

from ..errors import SchemaError
from ..wire.schema import subschemas
from .canonical import Json, spell
from .changes import BREAKING, COMPATIBLE, REVIEW, Change, ChangeKind, below, change, describe, differing, edits
from .constraints import WORDLESS, Effect, compare_constraints, has_words
from .schema_tree import APPLICATORS, DEFINITIONS, IN_PLACE, RULES, SchemaTree

_ANYTHING: Json = {}  # This stands for the schema `true`, and for one that is left out.
_OPPOSITE = {Effect.NARROWS: Effect.WIDENS, Effect.WIDENS: Effect.NARROWS, Effect.UNKNOWN: Effect.UNKNOWN}
_HOLD_NAMED_SCHEMAS = ("patternProperties", "dependentSchemas", "dependencies")
_HOLD_ONLY_SCHEMAS = APPLICATORS - {*_HOLD_NAMED_SCHEMAS, "properties", "$ref"}

# References can pair every part of one schema with every part of the other. So the work is counted, in characters that
# are compared, against an allowance that grows with the schemas. Unlike a clock, that gives one verdict everywhere.
_LEAST_WORK, _WORK_PER_CHARACTER, _MOST_WORK = 10_000, 50, 10_000_000
_WORK_PER_PAIR = 200


def compare_schemas(old: Any, new: Any, path: str, harm: Effect) -> list[Change]:
    if spell(old) == spell(new):
        return []
    try:
        return _Walk(SchemaTree(old), SchemaTree(new)).run(path, harm)
    except SchemaError as error:
        are_objects = isinstance(old, dict) and isinstance(new, dict)
        found = edits(old, new, path) if are_objects else [(path, f"changed from {spell(old)} to {spell(new)}")]
        return [change(REVIEW, where, f"{what} (not judged, because {error.cause[:100]})") for where, what in found]


class _Pair(NamedTuple):
    old: Any
    new: Any
    path: str
    harm: Effect


class _Walk:
    def __init__(self, old: SchemaTree, new: SchemaTree) -> None:
        self._old, self._new = old, new
        size = len(spell(old.root)) + len(spell(new.root))
        self._work_left = min(_LEAST_WORK + _WORK_PER_CHARACTER * size, _MOST_WORK)
        self._pending: deque[_Pair] = deque()
        # The pairs are kept, because the `id` of a schema that was made here could otherwise be used again.
        self._seen: dict[tuple[int, int, Effect], _Pair] = {}
        self._reached: set[int] = set()  # The parts of the new schema that a `$ref` has led to.
        self._changes: dict[Change, None] = {}  # A dict serves as a set that keeps its order.

    def run(self, path: str, harm: Effect) -> list[Change]:
        self._queue(self._old.root, self._new.root, path, harm)
        while self._pending:
            self._compare(self._pending.popleft())
        # A model is shown every definition and its name, whether or not anything refers to it.
        for place, (name, schema) in self._new.definitions.items():
            if place not in self._old.definitions:
                self._add(REVIEW, path + place, f"new definition {spell(name)}: {spell(schema)}")
            elif id(schema) not in self._reached:
                before, after = {"": self._old.definitions[place][1]}, {"": schema}
                if differing(before, after):
                    self._add(REVIEW, path + place, describe(before, after, ""))
        for place in self._old.definitions:
            if place not in self._new.definitions:
                self._add(COMPATIBLE, path + place, "the definition was removed")
        return list(self._changes)

    def _queue(self, old: Any, new: Any, path: str, harm: Effect) -> None:
        pair = _Pair(_ANYTHING if old is True else old, _ANYTHING if new is True else new, path, harm)
        self._spend(_WORK_PER_PAIR)
        key = id(pair.old), id(pair.new), harm
        if pair.old is not pair.new and self._seen.setdefault(key, pair) is pair:
            self._pending.append(pair)

    def _spend(self, characters: int) -> None:
        self._work_left -= characters
        if self._work_left < 0:
            raise SchemaError("it is too intricate")

    def _add(self, kind: ChangeKind, path: str, message: str) -> None:
        self._spend(len(message))
        self._changes[change(kind, path, message)] = None

    def _report(self, pair: _Pair, effect: Effect, message: str, *names: str | int) -> None:
        is_unjudged = Effect.UNKNOWN in effect or (pair.harm is Effect.UNKNOWN and effect is not Effect.REWORDS)
        if is_unjudged:
            kind, message = REVIEW, f"{message} (its effect cannot be judged)"
        elif pair.harm in effect:
            kind = BREAKING
        else:
            kind = REVIEW if Effect.REWORDS in effect else COMPATIBLE
        self._add(kind, below(pair.path, *names), message)

    def _compare(self, pair: _Pair) -> None:
        old, new = pair.old, pair.new
        self._spend(len(spell(old)) + len(spell(new)))
        if old is False or new is False:
            effect = (Effect.WIDENS if old is False else Effect.NARROWS) | _wording(old) | _wording(new)
            self._report(pair, effect, f"changed from {spell(old)} to {spell(True if new is _ANYTHING else new)}")
        elif not self._align(pair):
            self._compare_words(pair)
            for keyword, effect, message in compare_constraints(old, new):
                self._report(pair, effect, message, keyword)
            self._compare_properties(pair)
            self._compare_children(pair)
            for keyword in ("allOf", "anyOf", "oneOf"):
                self._compare_branches(pair, keyword)

    def _align(self, pair: _Pair) -> bool:
        """Deal with two schemas that are built differently, and return whether they were.

        One side is rewritten in the form of the other, so that like is compared with like.
        """
        sides = [pair.old, pair.new]
        trees = [self._old, self._new]
        for this, other in ((0, 1), (1, 0)):
            has_only_choices = RULES & sides[other].keys() == {"anyOf"}
            if has_only_choices and not _has_choices(sides[this], trees[this]) and RULES & sides[this].keys():
                sides[this] = _as_only_choice(sides[this])
            elif "$ref" in sides[this] and "$ref" not in sides[other] and _can_inline(sides[this], trees[this]):
                sides[this] = self._inlined(sides[this], trees[this])
            else:
                continue
            self._queue(sides[0], sides[1], pair.path, pair.harm)
            return True
        lost, gained = (RULES & sides[this].keys() - sides[1 - this].keys() for this in (0, 1))
        if lost and gained and (lost | gained) & IN_PLACE:
            # The same rules may have moved to another place, so one by one they would look more harmful than they are.
            self._report(pair, Effect.UNKNOWN, f"rebuilt from {spell(pair.old)} to {spell(pair.new)}")
            return True
        return False

    def _inlined(self, schema: Json, tree: SchemaTree) -> Json:
        self._reached.add(id(tree.target(schema)))
        return {**tree.target(schema), **{keyword: value for keyword, value in schema.items() if keyword != "$ref"}}

    def _compare_words(self, pair: _Pair) -> None:
        old, new = (_words(schema) for schema in (pair.old, pair.new))
        for keyword in differing(old, new):
            # The drafts that get this far agree. And without its header, an argument only goes to fewer places.
            if keyword == "$schema" or (keyword == "x-mcp-header" and keyword not in new):
                self._add(COMPATIBLE, below(pair.path, keyword), describe(old, new, keyword))
            else:
                self._report(pair, Effect.REWORDS, describe(old, new, keyword), keyword)

    def _compare_properties(self, pair: _Pair) -> None:
        """No change to the names is compatible, so it does not matter here which properties count as additional."""
        old, new = pair.old.get("properties", {}), pair.new.get("properties", {})
        for name in sorted({*old, *new}):
            if name not in new:
                self._report(pair, Effect.NARROWS | Effect.WIDENS, "the property was removed", "properties", name)
            elif name not in old:
                was_refused = pair.old.get("additionalProperties") is False
                effect = Effect.REWORDS | (Effect.WIDENS if was_refused else Effect.NONE)
                self._report(pair, effect, f"new property {spell(name)}: {spell(new[name])}", "properties", name)
            else:
                self._queue(old[name], new[name], below(pair.path, "properties", name), pair.harm)

    def _compare_children(self, pair: _Pair) -> None:
        old, new = pair.old, pair.new
        for keyword in sorted(APPLICATORS & {*old, *new} - {"properties", "allOf", "anyOf", "oneOf"}):
            path, harm = below(pair.path, keyword), _harm_under(keyword, pair)
            before, after = old.get(keyword, True), new.get(keyword, True)
            if keyword in ("$ref", "not", "contains", "if") and not (keyword in old and keyword in new):
                # Unlike the others, these do not mean `true` when they are left out.
                self._report_whole(pair, keyword)
            elif keyword == "$ref":
                self._reached.add(id(self._new.target(new)))
                self._queue(self._old.target(old), self._new.target(new), pair.path, harm)
            elif _layout(keyword, old) != _layout(keyword, new):
                self._report(pair, Effect.UNKNOWN, describe(old, new, keyword), keyword)
            elif _layout(keyword, old) is None:
                self._queue(before, after, path, harm)
            else:
                children = {name: child for _, name, child in subschemas({keyword: before})}
                for _, name, child in subschemas({keyword: after}):
                    self._queue(children[name], child, below(path, name), harm)

    def _compare_branches(self, pair: _Pair, keyword: str) -> None:
        if (keyword in pair.old) != (keyword in pair.new):
            self._report_whole(pair, keyword)
            return
        old, new = pair.old.get(keyword, []), pair.new.get(keyword, [])
        pair = pair._replace(harm=_harm_under(keyword, pair))
        matches = _match(old, new)
        more, fewer = (Effect.NARROWS, Effect.WIDENS) if keyword == "allOf" else (Effect.WIDENS, Effect.NARROWS)
        for index, branch in enumerate(new):
            if index in matches:
                self._queue(old[matches[index]], branch, below(pair.path, keyword, index), pair.harm)
            else:
                self._report(pair, more | _wording(branch), f"gained {spell(branch)}", keyword)
        for index in sorted({*range(len(old))} - {*matches.values()}):
            self._report(pair, fewer | _wording(old[index]), f"lost {spell(old[index])}", keyword)

    def _report_whole(self, pair: _Pair, keyword: str) -> None:
        """A rule that only one side has."""
        effect, schema = (Effect.NARROWS, pair.new) if keyword in pair.new else (Effect.WIDENS, pair.old)
        self._report(
            pair, effect | _wording({keyword: schema[keyword]}), describe(pair.old, pair.new, keyword), keyword
        )


def _harm_under(keyword: str, pair: _Pair) -> Effect:
    if keyword == "not":
        return _OPPOSITE[pair.harm]
    # With `maxContains`, more matches can be too many. `additionalItems` counts only beside a list of `items`.
    works_both_ways = keyword in ("oneOf", "if", "contains", "additionalItems")
    has_no_condition = keyword in ("then", "else") and not ("if" in pair.old and "if" in pair.new)
    return Effect.UNKNOWN if works_both_ways or has_no_condition else pair.harm


def _layout(keyword: str, schema: Json) -> object:
    """All about a keyword's list or map of schemas except those schemas. None if it holds a single schema."""
    value = schema.get(keyword)
    if keyword in _HOLD_NAMED_SCHEMAS:
        # In draft 7, a dependency may be a list of names in place of a schema.
        return {
            name: sorted(map(spell, each)) if isinstance(each, list) else None for name, each in (value or {}).items()
        }
    return len(value) if isinstance(value, list) else None


def _words(schema: Json) -> Json:
    """The keywords that are only there to be read, such as `description`, `default` and any that is unknown."""
    words = {keyword: value for keyword, value in schema.items() if keyword not in RULES and keyword not in DEFINITIONS}
    if isinstance(words.get("examples"), list):
        words["examples"] = sorted(words["examples"], key=spell)
    return words


def _wording(schema: Any) -> Effect:
    """Whether a schema that comes or goes as a whole has any words. A `$ref` is taken to lead to some."""
    if isinstance(schema, bool):
        return Effect.NONE
    own = schema.keys() - WORDLESS - _HOLD_ONLY_SCHEMAS
    has_own = any(keyword not in RULES or has_words(schema[keyword]) for keyword in own)
    return Effect.REWORDS if has_own or any(_wording(child) for _, _, child in subschemas(schema)) else Effect.NONE


def _has_choices(schema: Json, tree: SchemaTree) -> bool:
    target = tree.target(schema) if "$ref" in schema else None
    return "anyOf" in schema or (isinstance(target, dict) and "anyOf" in target)


def _as_only_choice(schema: Json) -> Json:
    """The same schema as an `anyOf` with one alternative. That is how a value is usually made nullable."""
    rules = {keyword: value for keyword, value in schema.items() if keyword in RULES or keyword == "format"}
    return {**{keyword: schema[keyword] for keyword in schema.keys() - rules.keys()}, "anyOf": [rules]}


def _can_inline(schema: Json, tree: SchemaTree) -> bool:
    """Whether a `$ref` can be replaced by the keywords of its target, with none of them lost or meaning more."""
    target = tree.target(schema)
    if not isinstance(target, dict):
        return False
    beside = schema.keys() - {"$ref"}
    if any(spell(schema[keyword]) != spell(target[keyword]) for keyword in beside & target.keys()):
        return False
    # A rule such as `additionalProperties` would mean something else beside the target's own keywords.
    return beside & RULES <= {"type"} & target.keys()


def _match(old: list[Any], new: list[Any]) -> dict[int, int]:
    """For the index of a new branch, that of the old one that it most likely was.

    A wrong guess is safe. It only makes changes appear that a better one would have spared.
    """
    matches: dict[int, int] = {}
    likenesses: list[Callable[[Any], str]] = [spell, _tag, _type, lambda branch: ""]
    for likeness in likenesses:
        taken, waiting = set(matches.values()), defaultdict[str, deque[int]](deque)
        for index, branch in enumerate(old):
            if index not in taken:
                waiting[likeness(branch)].append(index)
        for index, branch in enumerate(new):
            if index not in matches and (candidates := waiting[likeness(branch)]):
                matches[index] = candidates.popleft()
    return matches


def _tag(branch: Any) -> str:
    """What usually tells the alternatives of a union apart: a `$ref`, a constant, or the names of the properties."""
    if not isinstance(branch, dict):
        return ""
    constants = {
        name: isinstance(each, dict) and each.get("const") for name, each in branch.get("properties", {}).items()
    }
    return spell([branch.get("type"), branch.get("$ref"), branch.get("const"), constants])


def _type(branch: Any) -> str:
    return spell(branch.get("type")) if isinstance(branch, dict) else ""
