"""schema: the shape of every message, and the JSON Schemas inside them."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from ...optional import need
from .. import shapes
from ..probe import Probe
from ..rules import IMPLIED, LEGACY, MUST, SHOULD, WATCH, check, expect_none, some
from ..turn import Turn, brief
from .common import result_problems

LAX = "2025-03-26"  # the last revision in which respecting the negotiated version is only a SHOULD


def misshapen(server: Probe, revision: str) -> Iterator[tuple[str, Turn]]:
    """Each way in which a result so far departs from the shapes of `revision`."""
    for turn in server.turns():
        if turn.result is not None and turn.method not in ("initialize", "server/discover"):
            kind = turn.method if turn.complete is not None or not server.modern else "input_required"
            shape = shapes.find(shapes.RESULTS, kind, revision) or shapes.RESULT
            if not server.modern or turn.result.get("resultType") in (None, "complete", "input_required"):
                yield from ((f"{turn.subject}: {text}", turn) for text in result_problems(turn.result, shape, revision))


@check("schema.results", MUST, spec="basic#schema", phase=WATCH)
def results_have_their_shapes(server: Probe) -> None:
    """Every result has the shape that the revision's schema gives it, down to each content block."""
    offences = misshapen(server, server.revision)
    if server.revision <= LAX:  # what a later revision allows is for the next check
        hopeless = {turn for _, turn in misshapen(server, LEGACY)}
        offences = (each for each in offences if each[1] in hopeless)
    expect_none(offences, expected=f"the shapes of {server.revision}")


@check("schema.negotiated", SHOULD, until=LAX, spec="basic/lifecycle#operation", phase=WATCH)
def keeps_to_the_negotiated_revision(server: Probe) -> None:
    """No result uses what only a later revision has, such as a newer kind of content block."""
    hopeless = {turn for _, turn in misshapen(server, LEGACY)}
    early = (each for each in misshapen(server, server.revision) if each[1] not in hopeless)
    expect_none(early, expected=f"the shapes of {server.revision}")


@check("schema.notifications", MUST, spec="basic#schema", phase=WATCH)
def notifications_have_their_shapes(server: Probe) -> None:
    """Every notification and request that the revision defines has the shape that its schema gives it."""
    known = [(each, shapes.find(shapes.CALLS, each.method, server.revision)) for each in server.heard()]
    expect_none(
        (
            (f"{each.method}: {text}", each.turn)
            for each, shape in some((pair for pair in known if pair[1]), "the server sent no notification or request")
            for text in shapes.problems(each.message, shape, server.revision, "message")
        ),
        expected=f"the shapes of {server.revision}",
    )


@check("schema.valid", IMPLIED, then={"2025-11-25": MUST}, spec="basic#schema-validation")
def schemas_are_valid(server: Probe) -> None:
    """A tool's schemas are valid in the dialect that they declare, or else in JSON Schema 2020-12. Before 2025-11-25,
    which set that default, draft 7 will do too."""
    jsonschema = need("jsonschema", "checking schemas")
    defaults = [jsonschema.Draft202012Validator] + [jsonschema.Draft7Validator] * (server.revision < "2025-11-25")

    def problem(schema: dict[str, Any], dialect: Any) -> str | None:
        try:
            # No format is checked: `pattern`s are ECMAScript, which Python cannot judge.
            error = jsonschema.exceptions.best_match(dialect(dialect.META_SCHEMA).iter_errors(schema))
        except RecursionError:
            return None
        return f"/{'/'.join(map(str, error.absolute_path))} is {brief(error.instance, 40)}" if error else None

    def verdicts() -> Iterator[tuple[str | None, Turn]]:
        for tool, page in server.tour.listed("tools/list"):
            for name in ("inputSchema", "outputSchema"):
                schema = tool.get(name)
                if isinstance(schema, dict):
                    declared = isinstance(schema.get("$schema"), str)
                    try:
                        dialects = [jsonschema.validators.validator_for(schema, None)] if declared else defaults
                    except ValueError:
                        continue
                    if dialects[0]:  # else it is a dialect that we do not know
                        found = [problem(schema, dialect) for dialect in dialects]
                        yield f"{brief(tool['name'])}: {name}{found[0]}" if all(found) else None, page

    found = some(verdicts(), "no tool has a schema in a known dialect")
    expect_none(((text, page) for text, page in found if text), expected="a valid JSON Schema")
