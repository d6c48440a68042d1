"""Users' SPARQL, with its parameters filled in: answered in this process, or in the sandbox."""

from collections.abc import Mapping, Sequence
from functools import lru_cache, partial
from typing import Any

from aiobr_graph.model.errors import QueryError, UsageError
from aiobr_graph.model.queries import QueryAnswer
from aiobr_graph.rdf.sparql import decay, evaluation, named, parameters, query_forms
from aiobr_graph.rdf.terms import iri, literal
from aiobr_graph.rules.link.views import lacks_facts, view_for
from aiobr_graph.store import catalogue
from aiobr_graph.store.journal.transactions import Journal
from aiobr_graph.store.sandbox import Request, Sandbox
from aiobr_graph.store.views.oxigraph import View
from aiobr_graph.text.names import scope_name

# In a named query these parameters take an IRI, so a short id will do for them.
_NAMES_A_NODE = ("node", "run", "step", "skill", "lesson", "guard", "observation", "situation")

Params = Mapping[str, Any] | None


class Queries:
    def __init__(self, journal: Journal, view: View, sandbox: Sandbox) -> None:
        self._journal, self._view, self._sandbox = journal, view, sandbox
        # The latest such view is kept, since an audit asks many things of one moment.
        self._other_view = lru_cache(1)(partial(view_for, journal))

    def answer(self, text: str, params: Params, as_of: int | None) -> Any:
        query = evaluation.prepare(*self._text_and_terms(text, params, as_of))
        links = lacks_facts(self._journal, query.text, as_of)
        ontology = not text.startswith("@") and query_forms.asks_about_terms(query.text)
        view = (
            self._other_view(as_of, links=links, ontology=ontology)
            if links or ontology
            else self._view
        )
        return view.evaluate(query, evaluation.python_results)

    def answer_in_sandbox(
        self, text: str, params: Params, scopes: Sequence[str] | None, **options: Any
    ) -> QueryAnswer:
        """`options` are the other fields of a `Request`."""
        if isinstance(scopes, str):
            raise UsageError(f"scopes takes a list, such as [{scopes!r}]")
        own = None if scopes is None else tuple(filter(None, map(scope_name, scopes)))
        query = self._text_and_terms(text, params, options["as_of"])
        request = Request(*query, scopes=own, typed=not text.startswith("@"), **options)
        answer: QueryAnswer = self._sandbox.run(request)
        return answer

    def _text_and_terms(
        self, text: str, params: Params, as_of: int | None
    ) -> tuple[str, dict[str, str]]:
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
                terms[name] = iri(catalogue.resolve(self._journal, value))
        if "now" in query.parameters:
            version = self._journal.head().clock if as_of is None else as_of
            defaults = decay.decay_parameters(version, self._journal.settings())
            terms = {n: term for n, term in defaults.items() if n in query.parameters} | terms
        if "time" in query.parameters and as_of is not None:
            terms.setdefault("time", literal(catalogue.time_of(self._journal, as_of)))
        return query.text, terms
