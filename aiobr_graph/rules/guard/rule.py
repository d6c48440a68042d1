"""From the runs to the whole content of the derived graph `guard`."""

from collections import Counter
from collections.abc import Iterator
from itertools import starmap

from aiobr_graph.model.experience import Experience
from aiobr_graph.rdf.terms import AKU, PROV, RDF, Triple, by_subject, first, integer, text
from aiobr_graph.redaction.secrets import for_sharing
from aiobr_graph.rules.compress.effects import Effects
from aiobr_graph.rules.guard.call_shapes import clauses_of, shape_triples
from aiobr_graph.rules.guard.conditions import Case, Clause, Condition
from aiobr_graph.rules.guard.mining import contradicted, error_conditions
from aiobr_graph.rules.guard.outcomes import outcome_conditions
from aiobr_graph.rules.guard.wording import guard_sentence
from aiobr_graph.store import graphs
from aiobr_graph.store.journal.transactions import Reader
from aiobr_graph.store.rulings import approved_nodes
from aiobr_graph.text.names import mint

Approved = dict[Condition, str]
"""The conditions of the Guards that are in force and approved, each with its kind."""


def derive_guards(experience: Experience, effects: Effects, approved: Approved) -> list[Triple]:
    """An approved Guard stays, though its runs be erased, until newer calls contradict it."""
    found = {
        "error": error_conditions(experience.runs),
        "outcome": outcome_conditions(experience.runs, effects),
    }
    triples: list[Triple] = []
    for kind, conditions in found.items():
        # A Guard goes to agents and into files, so it rests on nothing that must stay here.
        shareable = [c for c in conditions if all(for_sharing(f) == f for f, _ in c.clauses)]
        kept = [c for c in approved if approved[c] == kind and c not in shareable]
        for condition in (*shareable, *kept):
            met = _cases(experience, kind, condition)
            if condition in shareable or not (any(c.bad for c in met) and contradicted(met)):
                triples += _guard(experience.base, kind, condition, met)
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


def _cases(experience: Experience, kind: str, condition: Condition) -> list[Case]:
    """Whatever it was found on, it is counted over all runs."""
    calls = [(run, s) for run in experience.runs for s in run.steps if condition.met_by(s)]
    if kind == "error":
        return [Case(run, s, s.failed) for run, s in calls if s.status in ("ok", "error")]
    labelled = ((run, s) for run, s in calls if s.status == "ok" and run.outcome != "unknown")
    return [Case(run, step, run.outcome == "failure") for run, step in labelled]


def _guard(base: str, kind: str, condition: Condition, met: list[Case]) -> Iterator[Triple]:
    counted = met if kind == "error" else list({case.run.id: case for case in met}.values())
    bad = [case for case in counted if case.bad]
    tasks = len({case.run.task for case in bad})
    errors = Counter(case.step.error_kind for case in bad)
    error = next((for_sharing(e) for e in errors if e and 2 * errors[e] > len(bad)), None)
    trigger, clauses = condition
    message = guard_sentence(kind, trigger, clauses, (len(bad), len(counted), tasks), error)
    marks = (("+" if held else "-") + fact for fact, held in clauses)
    name = mint(base, "guard", kind, trigger or "", *marks)
    node = f"<{name}>"
    yield node, RDF.type, AKU.Guard
    yield node, AKU.guardKind, text(kind)
    yield from [(node, AKU.concerns, text(trigger))] if trigger else []
    yield node, AKU.matches, integer(len(counted))
    yield node, AKU.failures, integer(len(bad))
    yield node, AKU.tasks, integer(tasks)
    yield from shape_triples(name, trigger, clauses, message)
    yield from ((node, PROV.wasDerivedFrom, f"<{case.step.id}>") for case in met)
    yield from ((node, AKU.failedStep, f"<{case.step.id}>") for case in met if case.bad)
