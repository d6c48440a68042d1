"""Changing a ledger's settings."""

from dataclasses import asdict
from typing import Any

from aiobr_graph.model.settings import Settings
from aiobr_graph.rdf.terms import AKU, RDF, json_value, ntriples
from aiobr_graph.rdf.validation.shacl import require_valid
from aiobr_graph.store import graphs
from aiobr_graph.store.journal.transactions import Transaction


def configure(transaction: Transaction, changes: dict[str, Any]) -> None:
    """Record the settings that differ from the defaults, so the others follow later releases."""
    current = transaction.settings()
    settings, defaults = current.changed(changes), asdict(Settings())
    if settings == current:
        return
    base, graph = transaction.head().base, transaction.graph(graphs.LEDGER)
    chosen = {name: value for name, value in asdict(settings).items() if value != defaults[name]}
    wanted = [(f"<{base}>", RDF.type, AKU.Ledger), (f"<{base}>", AKU.settings, json_value(chosen))]
    require_valid(ntriples(wanted))
    stored = transaction.triples(graph)
    transaction.append(
        "configure",
        base,
        graph,
        removed=[triple for triple in stored if triple not in wanted],
        added=[triple for triple in wanted if triple not in stored],
    )
