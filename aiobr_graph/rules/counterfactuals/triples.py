"""Situations and Projections as triples. None holds any text of a goal."""

from collections.abc import Collection, Iterator
from functools import lru_cache

from aiobr_graph.model.projections import STOP, Forecast
from aiobr_graph.rdf.terms import AKU, RDF, Term, Triple, double, integer, iri, literal, text
from aiobr_graph.rules.counterfactuals.situations import (
    Choice,
    Situation,
    Survey,
    decisions,
    estimate,
    in_order,
)

# A branch of one run would only restate that run's outcome. `score RUN` projects it when asked.
_LEAST_RUNS = 2
_TRUE = literal(True)

_Values = tuple[tuple[Term, Term], ...]


def branch_triples(survey: Survey, cited: Collection[str]) -> list[Triple]:
    """What several runs support, and the Projections that lessons have `cited`."""
    triples: list[Triple] = []
    for group, situations in survey.by_group.items():
        terms = {}
        for after, situation in situations.items():
            projections = _projections(survey, situation, cited)
            if projections or len(set().union(*situation.taken.values())) >= _LEAST_RUNS:
                terms[after] = f"<{situation.id}>"
                triples += [*_situation_triples(survey, situation), *projections]
        for index in group.runs:
            run = survey.runs[index]
            triples += [
                (f"<{run.id}>", AKU.finalSituation, terms[after])
                if choice is None
                else (f"<{run.steps[step].id}>", AKU.situation, terms[after])
                for step, after, choice in decisions(run)
                if after in terms
            ]
    return triples


def _situation_triples(survey: Survey, situation: Situation) -> Iterator[Triple]:
    node = f"<{situation.id}>"
    yield node, RDF.type, AKU.Situation
    yield node, AKU.goalGroup, f"<{situation.group.id}>"
    if situation.after is not None:
        action, trigger = situation.after[0], survey.trigger_of(situation.after[0])
        yield node, AKU.lastTrigger, text(trigger or action)
        if action != trigger:
            yield node, AKU.lastAction, text(action)
        yield node, AKU.lastStatus, text(situation.after[1])


def _projections(survey: Survey, situation: Situation, cited: Collection[str]) -> list[Triple]:
    triples = []
    evidence = survey.evidence(situation)
    for choice in in_order([choice for choice in evidence if evidence[choice]]):
        name, runs = situation.projection_id(survey.graph.base, choice), evidence[choice]
        if len(runs) >= _LEAST_RUNS or name in cited:
            figures = _figures("empirical", len(runs), *estimate([survey.runs[n] for n in runs]))
            trigger = survey.trigger_of(choice)
            triples += _projection(f"<{name}>", f"<{situation.id}>", trigger, figures)
            if choice and choice != trigger:
                triples.append((f"<{name}>", AKU.aboutAction, text(choice)))
    return triples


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
