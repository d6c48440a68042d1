"""From the runs to the whole content of the derived graph `guard`."""

from collections import Counter
from collections.abc import Iterator

from aiobr_graph.model.experience import Experience
from aiobr_graph.rdf.terms import AKU, PROV, RDF, Triple, integer, text
from aiobr_graph.rules.compress.effects import Effects
from aiobr_graph.rules.guard.call_shapes import shape_triples
from aiobr_graph.rules.guard.conditions import Case, Condition
from aiobr_graph.rules.guard.mining import error_conditions
from aiobr_graph.rules.guard.outcomes import outcome_conditions
from aiobr_graph.text.guard_text import guard_sentence
from aiobr_graph.text.names import mint
from aiobr_graph.text.secrets import for_sharing


def derive_guards(experience: Experience, effects: Effects) -> list[Triple]:
    found = {
        "error": error_conditions(experience.runs),
        "outcome": outcome_conditions(experience.runs, effects),
    }
    return [
        triple
        for kind, conditions in found.items()
        for condition in conditions
        # A Guard goes to agents and into files, so it rests on nothing that must stay here.
        if all(for_sharing(fact) == fact for fact, _ in condition.clauses)
        for triple in _guard(experience, kind, condition)
    ]


def _guard(experience: Experience, kind: str, condition: Condition) -> Iterator[Triple]:
    """Whatever it was found on, it is counted over all runs."""
    calls = [(run, s) for run in experience.runs for s in run.steps if condition.met_by(s)]
    if kind == "error":
        met = [Case(run, s, s.failed) for run, s in calls if s.status in ("ok", "error")]
        counted = met
    else:
        labelled = ((run, s) for run, s in calls if s.status == "ok" and run.outcome != "unknown")
        met = [Case(run, step, run.outcome == "failure") for run, step in labelled]
        counted = list({case.run.id: case for case in met}.values())
    bad = [case for case in counted if case.bad]
    tasks = len({case.run.task for case in bad})
    [(error, count)] = Counter(case.step.error_kind for case in bad).most_common(1)
    error = for_sharing(error) if error and 2 * count > len(bad) else None
    trigger, clauses = condition
    message = guard_sentence(kind, trigger, clauses, (len(bad), len(counted), tasks), error)
    marks = (("+" if held else "-") + fact for fact, held in clauses)
    name = mint(experience.base, "guard", kind, trigger or "", *marks)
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
