"""schema: the shape of every message, and the JSON Schemas inside them."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from ...optional import need
from .. import shape_matching, shapes
from ..exchange import Exchange
from ..outcomes import expect_none, offered, some
from ..rules import ADVICE, BREAKS, IMPLIED, LEGACY, MUST, PASSIVE, SHOULD, check
from ..server_under_test import ServerUnderTest
from ..values import brief
from .common import fix_by_example, result_problems, results

LAST_LENIENT = "2025-03-26"  # The last revision in which respecting the negotiated version is only a SHOULD.


def shape_problems(server: ServerUnderTest, revision: str) -> Iterator[tuple[str, Exchange]]:
    """Each way in which a result so far departs from the shapes of `revision`."""
    for exchange in server.with_results():
        if exchange.result is not None and exchange.method not in ("initialize", "server/discover"):
            kind = exchange.method if exchange.complete is not None or not server.modern else "input_required"
            shape = shape_matching.find(shapes.RESULTS, kind, revision) or shapes.RESULT
            if exchange.started_a_task:
                shape = {**shapes.RESULT, "task": shapes.TASK}
            if not server.modern or exchange.result.get("resultType") in (None, "complete", "input_required"):
                yield from (
                    (f"{exchange.subject}: {text}", exchange)
                    for text in result_problems(exchange.result, shape, revision)
                )


@check("schema.results", MUST, BREAKS, spec="basic#schema", phase=PASSIVE)
def results_have_their_shapes(server: ServerUnderTest) -> None:
    """Every result has the shape that the revision's schema gives it, down to each content block.

    Fix: Give each member that is named here the spelling and the type that the schema has.
    """
    handshakes = ("initialize", "server/discover")
    some((each for each in results(server) if each.method not in handshakes), "only the handshake got a result")
    offences = list(shape_problems(server, server.revision))
    if server.revision <= LAST_LENIENT:  # `schema.negotiated` reports what a later revision allows.
        wrong_in_any_revision = {exchange for _, exchange in shape_problems(server, LEGACY)}
        offences = [each for each in offences if each[1] in wrong_in_any_revision]
    fix = fix_by_example(offences[0][1].method) if offences else ""
    expect_none(offences, expected=f"the shapes of {server.revision}", fix=fix)


@check("schema.spelling", ADVICE, BREAKS, spec="basic#schema", phase=PASSIVE)
def spells_members_in_camel_case(server: ServerUnderTest) -> None:
    """No optional member of a result is sent under another spelling, such as `is_error` for `isError`.

    Fix: Rename the member to its camelCase name. Clients ignore any other, and so take `is_error` for a success.
    """
    expect_none(
        (
            (f"{each.subject}: {text}", each)
            for each in results(server)
            for shape in [shape_matching.find(shapes.RESULTS, each.method, server.revision)]
            for text in shape_matching.misspellings(each.result, shape, server.revision, "result")
        ),
        expected="the schema's own names",
    )


@check("schema.negotiated", SHOULD, BREAKS, until=LAST_LENIENT, spec="basic/lifecycle#operation", phase=PASSIVE)
def keeps_to_the_negotiated_revision(server: ServerUnderTest) -> None:
    """No result uses what only a later revision has, such as a newer kind of content block.

    Fix: Keep the version that `initialize` settled, and send an older client text in place of what it does not know.
    """
    wrong_in_any_revision = {exchange for _, exchange in shape_problems(server, LEGACY)}
    early = (each for each in shape_problems(server, server.revision) if each[1] not in wrong_in_any_revision)
    expect_none(early, expected=f"the shapes of {server.revision}")


@check("schema.notifications", MUST, BREAKS, spec="basic#schema", phase=PASSIVE)
def notifications_have_their_shapes(server: ServerUnderTest) -> None:
    """Every notification and request that the revision defines has the shape that its schema gives it.

    Fix: Give each member that is named here the spelling and the type that the schema has.
    """
    known = [
        (each, shape_matching.find(shapes.SERVER_MESSAGES, each.method, server.revision)) for each in server.received()
    ]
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
            # No format is checked: `pattern`s are ECMAScript, which Python cannot judge.
            error = jsonschema.exceptions.best_match(dialect(dialect.META_SCHEMA).iter_errors(schema))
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
