"""Asking in SPARQL."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache
from typing import Any

from aiobr_graph.lazy import lazy_imports
from aiobr_graph.ledger.core import Core
from aiobr_graph.ledger.parts import part
from aiobr_graph.model.errors import QueryError, UsageError
from aiobr_graph.rdf.terms import iri, literal
from aiobr_graph.text.names import scope_name

with lazy_imports():
    from aiobr_graph import _public as api
    from aiobr_graph.rdf.sparql import decay, evaluation, named, parameters
    from aiobr_graph.store import catalogue
    from aiobr_graph.store.sandbox import pool
    from aiobr_graph.store.views import oxigraph


class Querying(Core):
    def query(
        self, text: str, *, params: Mapping[str, Any] | None = None, as_of: int | None = None
    ) -> Any:
        """Run your own SPARQL, or the named query `@name`, in this process.

        SELECT gives a list of rows by name, as Python values (None if unbound); ASK a bool;
        CONSTRUCT and DESCRIBE an rdflib Graph. The default graph is the union of all graphs.
        `params` gives variables fixed values: text is a literal, unless it is a ledger's IRI;
        pass any other IRI as an `rdflib.URIRef`. `as_of` shows the recorded facts and the
        lessons as they stood at that version. For other people's queries, use `sparql`.
        """
        query = evaluation.prepare(*self._text_and_terms(text, params, as_of))
        view = self._view if as_of is None else self._view_as_of(as_of)
        return view.evaluate(query, evaluation.python_results)

    def sparql(
        self,
        text: str,
        *,
        params: Mapping[str, Any] | None = None,
        as_of: int | None = None,
        scopes: Sequence[str] | None = None,
        results_type: str = "application/sparql-results+json",
        graph_type: str = "text/turtle",
        default_graphs: Sequence[str] | None = None,
        named_graphs: Sequence[str] | None = None,
        timeout: float | None = 30,
        max_rows: int | None = 100_000,
        max_bytes: int | None = 64 * 2**20,
        max_memory: int | None = 2**30,
    ) -> api.QueryAnswer:
        """Run anyone's SPARQL in a process that can be killed, and give the serialised answer.

        The answer has the media type `results_type` for SELECT and ASK, else `graph_type`.
        Past a limit (seconds, rows, bytes of answer, bytes of memory; None for no limit) it
        raises `QueryLimitError`: an answer is never cut. With a list of `scopes`, even an empty
        one, the query sees no memory or run of any other scope.
        """
        if isinstance(scopes, str):
            raise UsageError(f"scopes takes a list, such as [{scopes!r}]")
        answer: api.QueryAnswer = self._sandbox.run(
            pool.Request(
                *self._text_and_terms(text, params, as_of),
                as_of=as_of,
                scopes=None if scopes is None else tuple(filter(None, map(scope_name, scopes))),
                results_type=results_type,
                graph_type=graph_type,
                default_graphs=None if default_graphs is None else tuple(default_graphs),
                named_graphs=None if named_graphs is None else tuple(named_graphs),
                timeout=timeout,
                max_rows=max_rows,
                max_bytes=max_bytes,
                max_memory=max_memory,
            )
        )
        return answer

    @staticmethod
    def queries() -> list[api.NamedQuery]:
        """The named queries."""
        return list(named.named_queries().values())

    def _text_and_terms(
        self, text: str, params: Mapping[str, Any] | None, as_of: int | None
    ) -> tuple[str, dict[str, str]]:
        self._version(as_of)
        if not isinstance(text, str):
            raise QueryError(f"a query is text, not {type(text).__name__}")
        if not params and not text.startswith("@"):
            return text, {}
        given = {name.lstrip("?$"): value for name, value in (params or {}).items()}
        terms = {name: parameters.parameter_term(name, value) for name, value in given.items()}
        if not text.startswith("@"):
            return text, terms
        query = named.named_query(text[1:].strip())
        for name, value in given.items():
            if name not in query.parameters:
                takes = ", ".join(query.parameters) or "none"
                raise QueryError(f"@{query.name} has no parameter {name}; it takes {takes}")
            if name in _NAMES_A_NODE and type(value) is str:
                terms[name] = iri(self._resolve(value))
        if "now" in query.parameters:
            version = self.world_version if as_of is None else as_of
            defaults = decay.decay_parameters(version, self._journal.settings())
            terms = {n: term for n, term in defaults.items() if n in query.parameters} | terms
        if "time" in query.parameters and as_of is not None:
            terms.setdefault("time", literal(catalogue.time_of(self._journal, as_of)))
        return query.text, terms

    @part
    def _view_as_of(self) -> Callable[[int], oxigraph.View]:
        """The latest such view is kept, since an audit asks many things of one moment."""
        journal = self._journal
        return lru_cache(1)(lambda version: oxigraph.View(journal, as_of=version))


# In a named query these parameters take an IRI, so a short id will do for them.
_NAMES_A_NODE = ("node", "run", "step", "skill", "lesson", "guard", "observation", "situation")
