"""Finding memories, and their evidence."""

from __future__ import annotations

from typing import Any

from aiobr_graph.lazy import lazy_imports
from aiobr_graph.ledger.core import Core, reach_of
from aiobr_graph.ledger.parts import part
from aiobr_graph.model.errors import UsageError
from aiobr_graph.text.names import scope_name

with lazy_imports():
    from aiobr_graph import _public as api
    from aiobr_graph.recall import search, why


class Recalling(Core):
    def recall(
        self,
        query: str = "",
        *,
        limit: int = 10,
        kind: str | None = None,
        budget: int | None = None,
        as_of: int | None = None,
        all_rules: bool = False,
        scope: str | None = None,
        all_scopes: bool = False,
    ) -> list[api.Recollection]:
        """The Observations, lessons and Skills that best match any text, best first.

        `kind` is that of an Observation, or `skill`; with no query it lists the latest of that
        kind. `budget` bounds the tokens of `as_prompt` of the result. Rules and commitments that
        match take their places first; `all_rules` adds every one, beyond the limit. `as_of`
        gives the Observations and lessons as they stood at that version. With a `scope`, its
        memories are searched beside the unscoped; those of any other scope never are, nor what
        was learned from its runs. `all_scopes` searches them all, and is for the operator.
        """
        own = scope_name(scope)
        if own and all_scopes:
            raise UsageError("give a scope or ask for all scopes, but not both")
        scopes = None if all_scopes else ("", own) if own else ("",)
        embedder = self._embedder or self._journal.settings().embedder
        request = search.Request(query, limit, kind, budget, all_rules, scopes, embedder)
        found = self._search.recall(request, self._version(as_of))
        reach = reach_of(self, own)
        return [m for m in found if all_scopes or m.source != "learned" or reach.has_learned(m.id)]

    @part
    def _search(self) -> search.Search:
        return search.Search(self._journal)

    def why(self, name: Any, *, limit: int | None = 50) -> api.Explanation:
        """The history of a memory, lesson, Skill, Projection, step or run, and what it rests on.

        `limit` bounds the evidence that is followed from each of them; None follows all.
        """
        if limit is not None and (type(limit) is not int or limit < 0):
            raise UsageError(f"the limit is {limit!r}; it must be a whole number from 0")
        iri = self._resolve(name)
        with self._journal.snapshot() as reader:
            return why.Walk(reader, limit).explain(iri)
