"""Users' own rules: each CONSTRUCT file in a ledger's `rules/` folder.

Rules run in the order of their names. Each sees the recorded graphs, what the built-in rules
derived, and the output of the rules before it, so a second `evolve` finds nothing new.
"""

import hashlib
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from urllib.parse import quote

from aiobr_graph.files.sources import text_source
from aiobr_graph.model.errors import AiobrError, InvalidDataError, LedgerError, QueryError
from aiobr_graph.rdf.sparql.query_forms import query_form
from aiobr_graph.rdf.terms import AKU, RDF, Triple, ntriples
from aiobr_graph.store import graphs
from aiobr_graph.store.derived import Change, derived_graphs, plan_graph, provenance
from aiobr_graph.store.journal.transactions import Head, Journal
from aiobr_graph.store.own_files import in_use
from aiobr_graph.store.sandbox import Request, Sandbox
from aiobr_graph.store.views.oxigraph import View
from aiobr_graph.text.names import graph_name, short

_SECONDS = 120
_MEMORY = 2**30
# What happened, and what users ruled, is recorded and never derived.
_RECORDED_CLASSES = (AKU.Trajectory, AKU.Transition, AKU.State, AKU.Ledger, AKU.Artifact)
_RECORDED_PROPERTIES = frozenset(
    getattr(AKU, name)
    for names in (
        "step firstState goal task outcome labelledAt source target trigger status error position",
        "cancelledBy feedback endedBy failedTest testCount",
        "approval approvedProcedure approvedFix ruledAt retractedAt supersededAt erasedAt",
        "currentConfidence currentAt",
    )
    for name in names.split()
)

Plan = Callable[[], tuple[Head, list[Change]]]


class CustomRules:
    """`problems` names each rule that failed, with the cause."""

    def __init__(self, journal: Journal, view: View, sandbox: Sandbox) -> None:
        self._journal = journal
        self._view = view
        self._sandbox = sandbox
        self.problems: list[str] = []

    def plans(self) -> Iterator[Plan]:
        """A plan for each rule. One that fails, or whose file is gone, loses its output."""
        prefix = self._journal.graph(graphs.USER_RULES)
        files = in_use(self._journal, "rules")
        by_graph = {
            prefix + quote(Path(name).stem, safe="", errors="replace"): (name, data)
            for name, data in files.items()
        }
        for graph in derived_graphs(self._journal):
            if graph.startswith(prefix) and graph not in by_graph:
                yield partial(self._emptied, graph)
        order = list(by_graph)
        for place, graph in enumerate(order):
            yield partial(self._plan, *by_graph[graph], order[place:])

    def _emptied(self, graph: str) -> tuple[Head, list[Change]]:
        head = self._journal.head()
        return head, plan_graph(self._journal, head, graph, [])

    def _plan(self, name: str, data: bytes, later: list[str]) -> tuple[Head, list[Change]]:
        """`later` has the rule's own graph, then those of the rules after it."""
        head, graph = self._journal.head(), later[0]
        unseen = (*later, graph_name(head.base, graphs.OBSERVE))
        try:
            text = text_source(name, data).read()
            if query_form(text) in ("select", "ask", "describe"):
                raise QueryError("a rule must be a CONSTRUCT query")
            request = Request(
                text, {}, without=unseen, as_triples=True, timeout=_SECONDS, max_memory=_MEMORY
            )
            triples = self._new_and_valid(self._sandbox.run(request), unseen)
            source = f"{graph.rpartition('/')[2]}:{hashlib.sha256(text.encode()).hexdigest()[:16]}"
            triples += provenance(graph, Path(name).stem, head.clock, queries=[source])
            return head, plan_graph(self._journal, head, graph, triples)
        except LedgerError:
            raise
        except AiobrError as error:
            cause, *others = str(error).splitlines()
            more = f" (and {len(others)} more)" if others else ""
            self.problems.append(f"{name}: {cause}{more}")
            return self._emptied(graph)

    def _new_and_valid(self, made: list[Triple], unseen: tuple[str, ...]) -> list[Triple]:
        """A triple lives in one graph only, and must fit what the others say of its subject."""
        from aiobr_graph.rdf import documents
        from aiobr_graph.rdf.validation import conformance

        source = text_source("its output", ntriples(sorted(made)))
        document = documents.read_document(source, format="ntriples")
        known = set(self._view.describe(document.nodes, without=unseen))
        new = sorted(set(document.triples) - known)
        for _, p, o in new:
            if p in _RECORDED_PROPERTIES or (p == RDF.type and o in _RECORDED_CLASSES):
                term = short((o if p == RDF.type else p)[1:-1])
                raise InvalidDataError(f"it makes {term}, which no rule of a user's may write")
        found = conformance.check_document(document, context=known, may_be_unchecked=True)
        errors = [each for each in found if each.severity == "error"]
        if errors:
            raise InvalidDataError(replace(each, file=None, line=None) for each in errors)
        return new
