"""The checked replies of language models, in a derived graph that no rule reads."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress

from aiobr_graph.model.projections import Forecast
from aiobr_graph.rdf.terms import AKU, Triple, by_subject, first
from aiobr_graph.rules.score.llm import Endpoint, LlmModel
from aiobr_graph.store.derived import StaleError, commit, derivation_iri, plan_graph, provenance
from aiobr_graph.store.journal.transactions import Head, Journal
from aiobr_graph.text.names import graph_name

GRAPH = "score/llm"
_ATTEMPTS = 20


@contextmanager
def remembering_model(
    journal: Journal, endpoint: Endpoint, triggers: Sequence[str], read: Head
) -> Iterator[LlmModel]:
    """A model that is not asked twice. What it said is kept even if a later request fails."""
    stored = {
        name[1:-1]: Forecast(
            expected_success=first(node, AKU.expectedSuccess),
            path=tuple(first(node, AKU.projectedPath)),
        )
        for name, node in by_subject(journal.triples(graph_name(read.base, GRAPH))).items()
        if AKU.projectedPath in node
    }
    with LlmModel(endpoint, read.base, triggers, stored) as model:
        try:
            yield model
        finally:
            _store(journal, model.fresh, read)


def _store(journal: Journal, fresh: list[Triple], read: Head) -> None:
    graph = graph_name(read.base, GRAPH)
    own = (f"<{graph}>", f"<{derivation_iri(graph)}>")
    for _ in range(_ATTEMPTS if fresh else 0):
        head = journal.head()
        if head.erased != read.erased:
            return
        earlier = [triple for triple in journal.triples(graph) if triple[0] not in own]
        # Another process may have asked the same question meanwhile, and had another answer.
        known = {subject for subject, _, _ in earlier}
        triples = earlier + [triple for triple in fresh if triple[0] not in known]
        with suppress(StaleError):
            changes = plan_graph(journal, graph, triples + provenance(graph, GRAPH, head.clock))
            commit(journal, head, changes)
            return
