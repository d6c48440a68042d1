"""Recording runs, and reading them back."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping
from datetime import UTC, datetime
from typing import Any

from aiobr_graph.lazy import lazy_imports
from aiobr_graph.ledger.core import Core
from aiobr_graph.model.errors import UsageError
from aiobr_graph.text.names import scope_name

with lazy_imports():
    from aiobr_graph import _public as api
    from aiobr_graph.ledger import run
    from aiobr_graph.store import recording, scopes, trajectories


class Recording(Core):
    def run(
        self,
        goal: str | None = None,
        *,
        id: str | None = None,
        task: str | None = None,
        agent: str | None = None,
        model: str | None = None,
        tags: Iterable[str] = (),
        parent: api.Run | str | None = None,
        values: Mapping[str, Any] | None = None,
        scope: str | None = None,
    ) -> api.Run:
        """Begin a run, or resume the one that has this `id` (your own, its short id or its IRI).

        A resumed run keeps what it has, and gains what it lacked. `task` groups attempts at the
        same problem, `parent` is the run that started this one, and `values` is the state before
        the first step. As a context manager, an exception ends the run as a failure; an
        interrupt, a cancellation or leaving without `finish` leaves its outcome unknown.

        A run with a `scope`, which is by default its parent's, is hidden from readers in other
        scopes and is erased with its own. Its `id` then counts within that scope.
        """
        scope = scope_name(scope)
        above = None if parent is None else self._run_iri(getattr(parent, "id", parent), scope)
        if above and not scope:
            scope = scopes.scope_of(self._journal, above)
        facts = {
            "goal": goal,
            "task": task,
            "agent": agent,
            "model": model,
            "tags": tags,
            "values": values,
            "parent_run": above,
            "scope": scope,
            "started_at": datetime.now(UTC),
        }
        iri = self._run_iri(os.urandom(16).hex() if id is None else id, scope)
        return run.Run(recording.Recorder(self._journal, iri, facts))

    def _run_iri(self, name: object, scope: str | None) -> str:
        if not str(name):
            raise UsageError("a run's id cannot be empty; leave it out to begin a new run")
        return scopes.run_in_scope(self._journal, str(name), scope)

    def runs(
        self,
        *,
        outcome: str | None = None,
        task: str | None = None,
        agent: str | None = None,
        model: str | None = None,
        tag: str | None = None,
        log: str | None = None,
        project: str | os.PathLike[str] | None = None,
        search: str | None = None,
        limit: int | None = None,
        offset: int = 0,
    ) -> list[api.RunSummary]:
        """The runs that fit every filter given, newest first.

        `log` and `project` take a path, or a folder above it. `search` looks in the goal.
        """
        if offset < 0 or (limit or 0) < 0:
            raise UsageError("limit and offset cannot be negative")
        equal = {"outcome": outcome, "task": task, "agent": agent, "model": model}
        below = {"log": log, "project": None if project is None else os.fspath(project)}
        return trajectories.list_runs(
            self._journal,
            equal=equal,
            below=below,
            tag=tag,
            search=search,
            limit=limit,
            offset=offset,
        )

    def replay(self, run: Any) -> api.Trajectory:
        """One run with its steps in order, each with its delta and the state after it."""
        return trajectories.load_trajectory(self._journal, self._resolve(run))
