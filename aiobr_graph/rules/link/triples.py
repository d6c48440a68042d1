"""The whole content of the derived graph `link`."""

from collections.abc import Sequence
from functools import cache

from aiobr_graph.model.experience import RunOutline
from aiobr_graph.rdf.terms import AKU, PROV, Triple, text


def link_triples(runs: Sequence[RunOutline]) -> list[Triple]:
    triples = []
    spelt = cache(text)
    described = set()
    for run in runs:
        for step in run.steps:
            # Two runs may share a step, and it has one action and tries one step again.
            if step.id in described:
                continue
            described.add(step.id)
            node = f"<{step.id}>"
            triples.append((node, AKU.action, spelt(step.action)))
            if step.error_kind:
                triples.append((node, AKU.errorKind, spelt(step.error_kind)))
            for index in step.informed_by:
                triples.append((node, PROV.wasInformedBy, f"<{run.steps[index].id}>"))
            if step.retries is not None:
                triples.append((node, AKU.retries, f"<{run.steps[step.retries].id}>"))
    return triples
