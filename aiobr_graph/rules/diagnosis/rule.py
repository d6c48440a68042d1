"""The Diagnoses, which the derived graph `score` holds."""

from collections.abc import Iterator

from aiobr_graph.rdf.terms import AKU, RDF, Triple, text
from aiobr_graph.rules.compress.effects import Effects
from aiobr_graph.rules.diagnosis.differences import Attempts
from aiobr_graph.rules.graph import Graph

QUERIES = ("signs", "tool-arguments")


def derive_diagnoses(graph: Graph, effects: Effects) -> Iterator[Triple]:
    """For each failed run whose task was solved, how it differs from the attempts that did so."""
    attempts = Attempts(graph, effects)
    for run in graph.runs:
        if run.outcome != "failure" or not (precedent := attempts.precedent(run)):
            continue
        node = f"<{run.id}/diagnosis>"
        difference = attempts.difference(run) or precedent.lesser_difference(run)
        yield f"<{run.id}>", AKU.diagnosis, node
        yield node, RDF.type, AKU.Diagnosis
        yield node, AKU.difference, text(difference.kind if difference else "none")
        if difference is None:
            continue
        yield node, AKU.aboutAction, text(difference.action)
        if difference.at < len(run.steps):
            yield node, AKU.wrongStep, f"<{run.steps[difference.at].id}>"
        if difference.kind == "argument":
            had, expected = attempts.values(run, difference)
            yield from ((node, AKU.wrongArgument, text(name)) for name in difference.arguments)
            yield node, AKU.comparedWith, f"<{difference.agreeing[-1][0].id}>"
            yield node, AKU.hadValue, text(had)
            yield node, AKU.expectedValue, text(expected)
