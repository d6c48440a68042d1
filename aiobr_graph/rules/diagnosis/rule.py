"""The Diagnoses, which the derived graph `score` holds."""

from collections.abc import Iterator

from aiobr_graph.rdf.terms import AKU, RDF, Term, Triple, text
from aiobr_graph.rules.compress.effects import Effects
from aiobr_graph.rules.diagnosis.differences import Attempts
from aiobr_graph.rules.graph import Graph, RunRow

QUERIES = ("signs", "tool-arguments", "given-ids", "run-ends", "edits-and-checks")


def derive_diagnoses(graph: Graph, effects: Effects) -> Iterator[Triple]:
    """For each failed run, how it differs from the attempts that succeeded, if that holds up."""
    attempts = Attempts(graph, effects)
    for name, key in attempts.own_keys.items():
        yield f"<{name}>", AKU.ownTaskKey, text(key)
    for run in graph.runs:
        if run.outcome == "failure":
            node = f"<{run.id}/diagnosis>"
            yield f"<{run.id}>", AKU.diagnosis, node
            yield node, RDF.type, AKU.Diagnosis
            yield from ((node, *pair) for pair in _described(attempts, run))


def _described(attempts: Attempts, run: RunRow) -> Iterator[tuple[Term, Term]]:
    precedent = attempts.precedent(run)
    if run.id in attempts.ended_by:
        # What a run that was cut off left undone is no choice of its own.
        yield AKU.difference, text("unknown")
    elif attempts.is_coding(run):
        check = attempts.check_at_fault(run)
        yield AKU.difference, text(check.state if check else "code")
        if check:
            yield AKU.wrongStep, f"<{run.steps[check.at].id}>"
    elif precedent and (found := attempts.difference(run) or precedent.lesser_difference(run)):
        yield AKU.difference, text(found.kind)
        yield AKU.aboutAction, text(found.action)
        if found.at < len(run.steps):
            yield AKU.wrongStep, f"<{run.steps[found.at].id}>"
        if found.kind == "argument":
            had, expected = attempts.values(run, found)
            yield from ((AKU.wrongArgument, text(name)) for name in found.arguments)
            yield AKU.comparedWith, f"<{found.agreeing[-1][0].id}>"
            yield AKU.hadValue, text(had)
            yield AKU.expectedValue, text(expected)
    else:
        is_alike = precedent and precedent.has_effects_of(run)
        yield AKU.difference, text("none" if is_alike else "unknown")
