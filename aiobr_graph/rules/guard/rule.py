"""From the runs to the whole content of the derived graph `guard`."""

from collections import Counter
from collections.abc import Iterator
from itertools import starmap

from aiobr_graph.rdf.terms import AKU, PROV, RDF, Triple, by_subject, first, integer, text
from aiobr_graph.redaction.secrets import for_sharing
from aiobr_graph.rules.compress.effects import Effects
from aiobr_graph.rules.graph import Graph
from aiobr_graph.rules.guard.call_shapes import clauses_of, shape_triples
from aiobr_graph.rules.guard.mining import (
    Case,
    Clause,
    Condition,
    contradicted,
    error_cases,
    error_conditions,
)
from aiobr_graph.rules.guard.outcomes import outcome_cases, outcome_conditions
from aiobr_graph.rules.guard.wording import condition_in_words, guard_sentence
from aiobr_graph.store import graphs
from aiobr_graph.store.journal.transactions import Reader
from aiobr_graph.store.rulings import approved_nodes
from aiobr_graph.text.names import mint

QUERIES = ("call-facts", "signs")

Approved = dict[Condition, str]
"""The conditions of the Guards that are in force and approved, each with its kind."""


def derive_guards(graph: Graph, effects: Effects, approved: Approved) -> list[Triple]:
    """An approved Guard stays, though its runs be erased, until newer calls contradict it."""
    cases = {"error": error_cases(graph), "outcome": outcome_cases(graph)}
    found = {
        "error": error_conditions(cases["error"]),
        "outcome": outcome_conditions(graph, cases["outcome"], effects),
    }
    triples: list[Triple] = []
    for kind, conditions in found.items():
        # A Guard goes to agents and into files, so it rests on nothing that must stay here.
        shareable = [c for c in conditions if all(for_sharing(f) == f for f, _ in c.clauses)]
        kept = [c for c in approved if approved[c] == kind and c not in shareable]
        for condition in (*shareable, *kept):
            met = list(filter(condition.met_by, cases[kind]))
            if condition in shareable or not (any(c.bad for c in met) and contradicted(met)):
                triples += _guard(graph.base, kind, condition, met)
    return triples


def approved_conditions(reader: Reader) -> Approved:
    names = approved_nodes(reader)
    if not any("/guard/" in name for name in names):
        return {}
    nodes = by_subject(reader.triples(reader.graph(graphs.GUARD)))
    return {
        Condition(
            first(nodes[name], AKU.concerns),
            tuple(starmap(Clause, clauses_of(name[1:-1], nodes))),
        ): first(nodes[name], AKU.guardKind)
        for name in sorted(names & nodes.keys())
    }


def approved_guards(reader: Reader) -> list[Triple]:
    """The approved Guards as they would be with no run at all."""
    base, approved = reader.head().base, approved_conditions(reader)
    return [t for condition, kind in approved.items() for t in _guard(base, kind, condition, [])]


def tally(kind: str, met: list[Case]) -> tuple[int, int, int]:
    """The failures, the matches, and the failures' tasks. A Guard about outcomes counts runs."""
    counted = met if kind == "error" else list({case.run.id: case for case in met}.values())
    bad = [case for case in counted if case.bad]
    return len(bad), len(counted), len({case.run.task for case in bad})


def _guard(base: str, kind: str, condition: Condition, met: list[Case]) -> Iterator[Triple]:
    failures, matches, tasks = counts = tally(kind, met)
    errors = Counter(case.step.error_kind for case in met if case.bad)
    error = next((for_sharing(e) for e in errors if e and 2 * errors[e] > failures), None)
    trigger, clauses = condition
    call = condition_in_words(trigger, clauses)
    message = guard_sentence(kind, call, counts, error)
    marks = (("+" if held else "-") + fact for fact, held in clauses)
    name = mint(base, "guard", kind, trigger or "", *marks)
    node = f"<{name}>"
    yield node, RDF.type, AKU.Guard
    yield node, AKU.guardKind, text(kind)
    yield node, AKU.condition, text(call)
    if trigger:
        yield node, AKU.concerns, text(trigger)
    if error:
        yield node, AKU.usualError, text(error)
    yield node, AKU.matches, integer(matches)
    yield node, AKU.failures, integer(failures)
    yield node, AKU.tasks, integer(tasks)
    yield from shape_triples(name, trigger, clauses, message)
    yield from ((node, PROV.wasInfluencedBy, f"<{case.step.id}>") for case in met)
    yield from ((node, AKU.failedStep, f"<{case.step.id}>") for case in met if case.bad)
