"""Everything that a ledger holds now, a graph at a time."""

from collections.abc import Iterator

from aiobr_graph.rdf.terms import AKU, RDF, Triple, integer, text
from aiobr_graph.store import graphs
from aiobr_graph.store.artifacts import ARTIFACT_PREFIX, all_artifacts
from aiobr_graph.store.journal.transactions import Reader


def exported_graphs(reader: Reader) -> Iterator[tuple[str, list[Triple]]]:
    """Graphs with their sorted triples, read from the journal so that no literal is rewritten.

    The ledger's own graph comes last and in pieces, an artifact at a time. Its clock ends the
    export, so a file that was cut short is never restored.
    """
    head, own = reader.head(), reader.graph(graphs.LEDGER)
    graph = ""
    while graph := reader.sql.rows("SELECT MIN(graph) FROM entries WHERE graph > ?", (graph,))[0][
        0
    ]:
        if graph != own and (triples := reader.triples(graph)):
            yield graph, sorted(triples)
    for digest, data in all_artifacts(reader):
        node = f"<{ARTIFACT_PREFIX}{digest}>"
        yield own, [(node, RDF.type, AKU.Artifact), (node, AKU.data, text(data.decode()))]
    ledger = f"<{head.base}>"
    described = sorted({(ledger, RDF.type, AKU.Ledger), *reader.triples(own)})
    yield own, [*described, (ledger, AKU.worldVersion, integer(head.clock))]
