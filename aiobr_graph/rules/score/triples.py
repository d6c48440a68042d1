"""Situations, Projections and diagnoses as triples. None holds any text of a goal."""

from collections.abc import Iterator
from functools import lru_cache

from aiobr_graph.model.projections import STOP, Forecast
from aiobr_graph.rdf.terms import AKU, RDF, Term, Triple, double, integer, iri, literal, text
from aiobr_graph.rules.score.differences import Attempts
from aiobr_graph.rules.score.situations import Atlas, Situation, decisions
from aiobr_graph.rules.score.tallies import Choice, estimate, in_order

# Past this many runs, a Situation gets stored Projections once a second run has been in it.
# Otherwise a large ledger of unlike goals would double in size to restate each run's outcome.
_EARLY_RUNS = 1000
_TRUE = literal(True)

_Values = tuple[tuple[Term, Term], ...]


def score_triples(atlas: Atlas) -> list[Triple]:
    triples: list[Triple] = []
    for group, situations in atlas.situations.items():
        terms = {after: f"<{situation.id}>" for after, situation in situations.items()}
        for situation in situations.values():
            triples += _situation_triples(atlas, situation)
            triples += _branch_triples(atlas, situation)
        for index in group.runs:
            run = atlas.runs[index]
            triples += [
                (f"<{run.id}>", AKU.finalSituation, terms[after])
                if choice is None
                else (f"<{run.steps[step].id}>", AKU.situation, terms[after])
                for step, after, choice in decisions(run)
            ]
    return triples


def _situation_triples(atlas: Atlas, situation: Situation) -> Iterator[Triple]:
    node = f"<{situation.id}>"
    yield node, RDF.type, AKU.Situation
    yield node, AKU.goalGroup, f"<{situation.group.id}>"
    if situation.after is not None:
        action, trigger = situation.after[0], atlas.trigger_of(situation.after[0])
        yield node, AKU.lastTrigger, text(trigger or action)
        yield from [(node, AKU.lastAction, text(action))] * (action != trigger)
        yield node, AKU.lastStatus, text(situation.after[1])


def _branch_triples(atlas: Atlas, situation: Situation) -> list[Triple]:
    earliest = min([runs[0] for runs in situation.taken.values()])
    if earliest >= _EARLY_RUNS and all(runs[-1] == earliest for runs in situation.taken.values()):
        return []
    triples = []
    base, place, evidence = atlas.experience.base, f"<{situation.id}>", atlas.evidence(situation)
    for choice in in_order(list({None, *situation.taken})):
        node = f"<{situation.projection_id(base, choice)}>"
        runs = evidence.get(choice, ())
        rates = estimate([atlas.runs[run] for run in runs]) if runs else (None, None, None)
        trigger = atlas.trigger_of(choice)
        triples += _projection(node, place, trigger, _figures("empirical", len(runs), *rates))
        triples += [(node, AKU.aboutAction, text(choice))] if choice and choice != trigger else []
    return triples


def diagnosis_triples(attempts: Attempts) -> Iterator[Triple]:
    """For each failed run whose task was solved, how it differs from the attempts that did so."""
    for run in attempts.runs:
        if run.outcome == "failure" and (precedent := attempts.precedent(run)):
            node, difference = f"<{run.id}/diagnosis>", attempts.difference(run)
            difference = difference or precedent.lesser_difference(run)
            yield f"<{run.id}>", AKU.diagnosis, node
            yield node, RDF.type, AKU.Diagnosis
            yield node, AKU.difference, text(difference.kind if difference else "none")
            if difference:
                yield node, AKU.aboutAction, text(difference.action)
                yield from ((node, AKU.wrongArgument, text(name)) for name in difference.arguments)
                if difference.at < len(run.steps):
                    yield node, AKU.wrongStep, f"<{run.steps[difference.at].id}>"


def projection_triples(
    name: str, situation: str, choice: Choice, world_model: str, forecast: Forecast
) -> list[Triple]:
    rates = forecast.expected_success, forecast.low, forecast.high
    figures = _figures(world_model, forecast.support, *rates)
    return _projection(iri(name), iri(situation), choice, figures)


def _projection(node: Term, situation: Term, choice: Choice, figures: _Values) -> list[Triple]:
    triples = [
        (node, RDF.type, AKU.Projection),
        (node, AKU.branchesAt, situation),
        (node, AKU.alternative, text(STOP if choice is None else choice)),
    ]
    if choice is None:
        triples.append((node, AKU.stopping, _TRUE))
    return triples + [(node, predicate, value) for predicate, value in figures]


@lru_cache(maxsize=4096)
def _figures(world_model: str, support: int, *rates: float | None) -> _Values:
    """Most branches have few runs, and so the same figures as many others."""
    named = zip((AKU.expectedSuccess, AKU.low, AKU.high), rates, strict=True)
    return (
        (AKU.worldModel, text(world_model)),
        (AKU.support, integer(support)),
        *((predicate, double(rate)) for predicate, rate in named if rate is not None),
    )
