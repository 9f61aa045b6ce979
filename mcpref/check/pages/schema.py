"""schema: the shape of every message, and the JSON Schemas inside them."""

from __future__ import annotations

import json
from collections.abc import Iterator
from functools import cache, lru_cache
from typing import Any

from ...optional import need
from .. import shape_matching, shapes
from ..exchange import HANDSHAKES, Exchange
from ..outcomes import expect_none, offered, some
from ..rules import ADVICE, BREAKS, IMPLIED, LEGACY, MUST, PASSIVE, SHOULD, check
from ..server_under_test import ServerUnderTest
from ..shape_matching import Matcher
from ..values import brief
from .common import REPORTED_ELSEWHERE, fix_by_example, results

LAST_LENIENT = "2025-03-26"  # The last revision in which respecting the negotiated version is only a SHOULD.
TASK_HANDLE = {**shapes.RESULT, "task": shapes.TASK}


def shape_problems(server: ServerUnderTest, revision: str) -> Iterator[tuple[str, Exchange]]:
    """Each way in which a result so far departs from the shapes of `revision`."""

    @cache
    def matcher(kind: str) -> Matcher:
        shape = TASK_HANDLE if kind == "task" else shape_matching.find(shapes.RESULTS, kind, revision)
        return shape_matching.matcher(shape or shapes.RESULT, revision)

    for exchange in server.with_results():
        result, kind = exchange.result or {}, exchange.method
        result_type = result.get("resultType") if server.modern else None
        if kind in HANDSHAKES or result_type not in (None, "complete", "input_required"):
            continue
        if result_type == "input_required":
            kind = result_type
        elif "task" in result and exchange.started_a_task:
            kind = "task"
        for text in matcher(kind)(result):
            if not REPORTED_ELSEWHERE.match(f"result{text}"):
                yield f"{exchange.subject}: result{text}", exchange


@check("schema.results", MUST, BREAKS, spec="basic#schema", phase=PASSIVE)
def results_have_their_shapes(server: ServerUnderTest) -> None:
    """Every result has the shape that the revision's schema gives it, down to each content block.

    Fix: Give each member that is named here the spelling and the type that the schema has.
    """
    some((each for each in results(server) if each.method not in HANDSHAKES), "only the handshake got a result")
    offences = list(shape_problems(server, server.revision))
    if offences and server.revision <= LAST_LENIENT:  # `schema.negotiated` reports what a later revision allows.
        wrong_in_any_revision = {exchange for _, exchange in shape_problems(server, LEGACY)}
        offences = [each for each in offences if each[1] in wrong_in_any_revision]
    fix = fix_by_example(offences[0][1].method) if offences else ""
    expect_none(offences, expected=f"the shapes of {server.revision}", fix=fix)


@check("schema.spelling", ADVICE, BREAKS, spec="basic#schema", phase=PASSIVE)
def spells_members_in_camel_case(server: ServerUnderTest) -> None:
    """No optional member of a result is sent under another spelling, such as `is_error` for `isError`.

    Fix: Rename the member to its camelCase name. Clients ignore any other, and so take `is_error` for a success.
    """

    @cache
    def matcher(method: str) -> Matcher:
        shape = shape_matching.find(shapes.RESULTS, method, server.revision)
        return shape_matching.matcher(shape, server.revision, spelling=True)

    found = ((text, each) for each in results(server) for text in matcher(each.method)(each.result))
    expect_none(((f"{each.subject}: result{text}", each) for text, each in found), expected="the schema's own names")


@check("schema.negotiated", SHOULD, BREAKS, until=LAST_LENIENT, spec="basic/lifecycle#operation", phase=PASSIVE)
def keeps_to_the_negotiated_revision(server: ServerUnderTest) -> None:
    """No result uses what only a later revision has, such as a newer kind of content block.

    Fix: Keep the version that `initialize` settled, and send an older client text in place of what it does not know.
    """
    offences = list(shape_problems(server, server.revision))
    wrong_in_any_revision = {exchange for _, exchange in shape_problems(server, LEGACY)} if offences else set()
    early = (each for each in offences if each[1] not in wrong_in_any_revision)
    expect_none(early, expected=f"the shapes of {server.revision}")


@check("schema.notifications", MUST, BREAKS, spec="basic#schema", phase=PASSIVE)
def notifications_have_their_shapes(server: ServerUnderTest) -> None:
    """Every notification and request that the revision defines has the shape that its schema gives it.

    Fix: Give each member that is named here the spelling and the type that the schema has.
    """
    unasked = (each for each in server.received() if "method" in each.message)
    known = [(each, shape_matching.find(shapes.SERVER_MESSAGES, each.method, server.revision)) for each in unasked]
    expect_none(
        (
            (f"{each.method}: {text}", each)
            for each, shape in some((pair for pair in known if pair[1]), "the server sent no notification or request")
            for text in shape_matching.problems(each.message, shape, server.revision, "message")
        ),
        expected=f"the shapes of {server.revision}",
    )


@check("schema.valid", IMPLIED, BREAKS, then={"2025-11-25": MUST}, spec="basic#schema-validation", recorded=True)
def schemas_are_valid(server: ServerUnderTest) -> None:
    """A tool's schemas are valid in the dialect that they declare, or else in JSON Schema 2020-12. Before 2025-11-25,
    which set that default, draft 7 will do too.

    Fix: Correct the schema at the place that is named here. JSON Schema's types are `string`, `integer`, `number`,
    `boolean`, `array`, `object` and `null`.
    """
    jsonschema = need("jsonschema", "checking schemas")
    defaults = [jsonschema.Draft202012Validator] + [jsonschema.Draft7Validator] * (server.revision < "2025-11-25")

    def problem(schema: dict[str, Any], dialect: Any) -> str | None:
        try:
            error = _error_in_schema(json.dumps(schema), dialect)
        except RecursionError:
            return None
        return f"/{'/'.join(map(str, error.absolute_path))} is {brief(error.instance, 40)}" if error else None

    def verdicts() -> Iterator[tuple[str | None, Exchange]]:
        for tool, page in server.sample.listed("tools/list"):
            for name in ("inputSchema", "outputSchema"):
                schema = tool.get(name)
                if isinstance(schema, dict):
                    declared = isinstance(schema.get("$schema"), str)
                    try:
                        dialects = [jsonschema.validators.validator_for(schema, None)] if declared else defaults
                    except ValueError:
                        continue
                    if dialects[0]:  # It is None for a dialect that jsonschema does not know.
                        found = [problem(schema, dialect) for dialect in dialects]
                        yield f"{brief(tool['name'])}: {name}{found[0]}" if all(found) else None, page

    found = offered(verdicts(), "no tool has a schema in a known dialect")
    expect_none(((text, page) for text, page in found if text), expected="a valid JSON Schema")


@lru_cache(maxsize=1000)
def _error_in_schema(text: str, dialect: Any) -> Any:
    """Applying a meta-schema is slow, and the same tools come again in each revision and each recorded conversation."""
    best_match = need("jsonschema", "checking schemas").exceptions.best_match
    # No format is checked: `pattern`s are ECMAScript, which Python cannot judge.
    return best_match(dialect(dialect.META_SCHEMA).iter_errors(json.loads(text)))
