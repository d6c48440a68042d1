"""`Ledger`, the API. Each method checks what it is given and hands on to a part."""

from __future__ import annotations

import io
import os
import re
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from contextlib import closing, nullcontext, suppress
from dataclasses import replace
from datetime import UTC, date, datetime
from pathlib import Path
from typing import IO, Any, Self, overload

import aiobr_graph.model as model
from aiobr_graph.advice.adviser import Adviser
from aiobr_graph.ledger.parts import Parts
from aiobr_graph.ledger.run import Run
from aiobr_graph.model.errors import AiobrError, LedgerError, NotFoundError, UsageError
from aiobr_graph.model.ledgers import Mirrored, Verification, World
from aiobr_graph.model.settings import Settings
from aiobr_graph.project import default_ledger, located
from aiobr_graph.store import catalogue, graphs, scopes
from aiobr_graph.store.journal.transactions import Journal
from aiobr_graph.text.names import is_learned, scope_name
from aiobr_graph.text.phrasing import counted

File = str | os.PathLike[str]
_TIMEOUT = 60.0


class Ledger:
    """One world: its runs, its memories, what was derived from them, and its clock."""

    def __init__(self, journal: Journal, location: str, embedder: str | None) -> None:
        self._journal = journal
        self._location = location
        self._embedder = embedder
        self._parts = Parts(journal, location)

    @classmethod
    def open(
        cls,
        path: str | os.PathLike[str] | None = None,
        *,
        create: bool = True,
        embedder: str | None = None,
    ) -> Self:
        """Open the ledger in a folder, or at a `postgresql://` URL.

        `path` defaults to `AIOBR_LEDGER`, else to the project's ledger, as for a command. The
        ledger is safe to share between threads, and any number of processes may open it.
        `embedder` names an embedding model for `recall`, in place of the ledger's setting.
        """
        path = default_ledger() if path is None else path
        path = located(path) if isinstance(path, str) else Path(located(os.fspath(path)))
        journal = Journal.open(path, create=create)
        remote = isinstance(path, str) and "://" in path
        ledger = cls(journal, str(path if remote else journal.database.folder), embedder)
        # A ledger that is damaged or cannot be written must still open, for `verify` and to read.
        with suppress(LedgerError):
            head = journal.head()
            if head.scrubbed < head.erased:
                from aiobr_graph.store import erasure

                erasure.scrub(journal)
        return ledger

    def close(self) -> None:
        """Release the files and processes. Everything acknowledged is already durable."""
        self._parts.release(closing=True)
        self._journal.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<Ledger {self._journal.database.location}>"

    @property
    def world_version(self) -> int:
        """The world clock."""
        return self._journal.head().clock

    def world(self, *, bump: int = 0) -> World:
        """The clock and the counts. `bump` first moves the clock on, so that memories age."""
        if type(bump) is not int or bump < 0:
            raise UsageError(f"bump is {bump!r}; the clock only moves on, by a whole number")
        if bump:
            self._journal.write(
                lambda tx: tx.append(
                    "bump", tx.head().base, tx.graph("ledger"), clock=tx.clock + bump
                )
            )
        return catalogue.count_world(self._journal)

    def config(self, **changes: Any) -> Settings:
        """The ledger's settings, after making these changes. None restores a default."""
        if changes:
            from aiobr_graph.store import configuration

            self._journal.write(lambda transaction: configuration.configure(transaction, changes))
            if "prices" in changes:
                self.catch_up()
        return self._journal.settings()

    # Runs

    def run(
        self,
        goal: str | None = None,
        *,
        id: str | None = None,
        task: str | None = None,
        agent: str | None = None,
        model: str | None = None,
        tags: Iterable[str] = (),
        parent: Run | str | None = None,
        values: Mapping[str, Any] | None = None,
        scope: str | None = None,
    ) -> Run:
        """Begin a run, or resume the one that has this `id` (your own, its short id or its IRI).

        A resumed run keeps what it has, and gains what it lacked. `task` groups attempts at the
        same problem, `parent` is the run that started this one, and `values` is the state before
        the first step. As a context manager, an exception ends the run as a failure; an
        interrupt, a cancellation or leaving without `finish` leaves its outcome unknown.

        A run with a `scope`, which is by default its parent's, is hidden from readers in other
        scopes and is erased with its own. Its `id` then counts within that scope.
        """
        from aiobr_graph.store.recording import RunWriter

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
        return Run(RunWriter(self._journal, iri, facts))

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
    ) -> list[model.runs.RunSummary]:
        """The runs that fit every filter given, newest first.

        `log` and `project` take a path, or a folder above it. `search` finds its words, in their
        order, anywhere in a run, and `found` then says where.
        """
        from aiobr_graph.store import trajectories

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
            found=self._parts.search.runs(search) if search else {},
            limit=limit,
            offset=offset,
        )

    def replay(self, run: Any) -> model.runs.Trajectory:
        """One run with its steps in order, each with its delta and the state after it."""
        from aiobr_graph.store import trajectories

        return trajectories.load_trajectory(self._journal, self._resolve(run))

    def artifact(self, hash: str) -> str:
        """The whole of a large result, by its IRI, its hash, or the start of its hash."""
        from aiobr_graph.store import artifacts

        return artifacts.read_artifact(self._journal, hash).decode("utf-8", "replace")

    def label(self, run: Any, outcome: str) -> None:
        """Set a run's outcome. It beats the log's, and the earlier one stays in the journal."""
        from aiobr_graph.store import trajectories

        trajectories.label_runs(self._journal, [(self._resolve(run), outcome)])

    def label_from(self, file: str | os.PathLike[str]) -> int:
        """Set outcomes from a CSV or JSON file (`-` is stdin) that names runs by IRI or by task.

        Every row is applied, or none is. Gives the number of runs whose label is new.
        """
        from aiobr_graph.files import sources
        from aiobr_graph.importers import labels
        from aiobr_graph.store import trajectories

        return trajectories.label_runs(
            self._journal, labels.labels_in(sources.one_source(file), self._journal)
        )

    def import_files(
        self,
        *files: File | Iterable[File],
        format: str | None = None,
        agent: str | None = None,
        tags: Iterable[str] = (),
        labels: model.changes.LabelSources | None = None,
        restore: bool = False,
        advance_clock: bool = False,
        contexts: Mapping[str, File] | None = None,
        fetch_contexts: bool = False,
        base: str | None = None,
        graph: str | None = None,
        progress: Callable[[str, int, int | None], None] | None = None,
        on_error: Callable[[AiobrError], None] | None = None,
    ) -> model.changes.ImportReport:
        """Import files, folders or `-`. Each file goes in whole or not at all, and only once.

        The format is detected unless `format` names it. The good files go in even if others are
        bad: then the first error is raised, with the others as notes, unless `on_error` takes
        them. `labels` says where the runs' outcomes and tasks are. `restore` fills an empty ledger
        from an export. `advance_clock` allows linked data to move the clock far ahead. `contexts`
        maps JSON-LD context URLs to files, and `fetch_contexts` allows the network. `progress` is
        told the stage, the count and the total. `base` resolves relative IRIs. RDF of other
        vocabularies replaces the graph that is named for its file, or by `graph`.
        """
        paths = [p for f in files for p in ([f] if isinstance(f, str | os.PathLike) else f)]
        if graph is not None and (len(paths) != 1 or os.path.isdir(paths[0]) or not graph):  # noqa: PTH112
            raise UsageError("a graph needs a name and one file")
        return self._parts.importing.files(
            paths,
            format=format,
            agent=agent,
            tags=[tags] if isinstance(tags, str) else list(tags),
            labels=labels,
            restore=restore,
            progress=progress,
            on_error=on_error,
            advance_clock=advance_clock,
            contexts=contexts,
            fetch_contexts=fetch_contexts,
            base=base,
            graph=graph,
        )

    def import_otlp(
        self, body: bytes, *, format: str = "protobuf", signal: str = "traces"
    ) -> model.changes.ImportReport:
        """Take one OTLP export request, in `protobuf` or `json`, of `traces` or `logs`.

        Its spans are durable on return. A trace may come in any number of requests and any order,
        and a span that is sent again adds nothing. `passed_over` counts the rejected spans.
        """
        return self._parts.importing.otlp(body, format, signal)

    # Queries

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
        return self._parts.queries.answer(text, params, self._version(as_of))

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
    ) -> model.queries.QueryAnswer:
        """Run anyone's SPARQL in a process that can be killed, and give the serialised answer.

        The answer has the media type `results_type` for SELECT and ASK, else `graph_type`.
        Past a limit (seconds, rows, bytes of answer, bytes of memory; None for no limit) it
        raises `QueryLimitError`: an answer is never cut. With a list of `scopes`, even an empty
        one, the query sees no memory or run of any other scope.
        """
        return self._parts.queries.answer_in_sandbox(
            text,
            params,
            scopes,
            as_of=self._version(as_of),
            results_type=results_type,
            graph_type=graph_type,
            default_graphs=None if default_graphs is None else tuple(default_graphs),
            named_graphs=None if named_graphs is None else tuple(named_graphs),
            timeout=timeout,
            max_rows=max_rows,
            max_bytes=max_bytes,
            max_memory=max_memory,
        )

    @staticmethod
    def queries() -> list[model.queries.NamedQuery]:
        """The named queries."""
        from aiobr_graph.rdf.sparql import named

        return list(named.named_queries().values())

    # Memories

    def remember(
        self,
        content: str,
        *,
        kind: str = "environment",
        confidence: float = 1.0,
        half_life: float | None = None,
        decay: str | None = None,
        key: str | None = None,
        scope: str | None = None,
        until: date | str | None = None,
    ) -> model.memories.Observation:
        """Record an Observation. It supersedes the live one with the same `key`, if any.

        The same kind, key and content again reinforces the live one and makes no duplicate.
        `decay` is `exponential` (the default), `linear` or `step`. The kinds `rule`,
        `commitment` and `audit` never decay.

        With a `scope` it is recalled in that scope only, and keys and repeats count within it.
        After `until`, a `datetime`, a `date` (to its end) or either in ISO 8601, it is no longer
        recalled. Without a zone, that is local time.
        """
        from aiobr_graph.store import memories

        return memories.remember(
            self._journal,
            content,
            kind=kind,
            confidence=confidence,
            half_life=half_life,
            decay=decay,
            key=key,
            scope=scope,
            until=until,
        )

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
    ) -> list[model.memories.Recollection]:
        """The Observations, lessons and Skills that best match any text, best first.

        `kind` is that of an Observation, or `skill`; with no query it lists the latest of that
        kind. `budget` bounds the tokens of `as_prompt` of the result. Rules and commitments that
        match take their places first; `all_rules` adds every one, beyond the limit. `as_of`
        gives the Observations and lessons as they stood at that version. With a `scope`, its
        memories are searched beside the unscoped; those of any other scope never are, nor what
        was learned from its runs. `all_scopes` searches them all, and is for the operator.
        """
        from aiobr_graph.recall import search

        own = scope_name(scope)
        if own and all_scopes:
            raise UsageError("give a scope or ask for all scopes, but not both")
        scopes = None if all_scopes else ("", own) if own else ("",)
        embedder = self._embedder or self._journal.settings().embedder
        request = search.Request(query, limit, kind, budget, all_rules, scopes, embedder)
        found = self._parts.search.recall(request, self._version(as_of))
        reach = self.reach(own)
        return [m for m in found if all_scopes or m.source != "learned" or reach.has_learned(m.id)]

    def why(self, name: Any, *, limit: int | None = 50) -> model.reports.Explanation:
        """The history of a memory, lesson, Skill, Projection, step or run, and what it rests on.

        `limit` bounds the evidence that is followed from each of them; None follows all. Given a
        claim of the report, or its lesson, Guard or Skill, it has each figure with its query.
        """
        from aiobr_graph.recall import why

        if limit is not None and (type(limit) is not int or limit < 0):
            raise UsageError(f"the limit is {limit!r}; it must be a whole number from 0")
        given = str(getattr(name, "id", name))
        if isinstance(name, model.reports.Claim) or given.startswith("claim/"):
            return self._why_claim(given, limit)
        try:
            iri = self._resolve(name)
        except NotFoundError:
            if re.fullmatch("[0-9a-f]{16}", given) and self.claim(given):
                return self._why_claim(given, limit)
            raise
        with self._journal.snapshot() as reader:
            explanation = why.Walk(reader, limit).explain(iri)
        if limit != 0 and is_learned(iri):
            claim = self.claim(iri)
            return replace(explanation, figures=claim.figures if claim else ())
        return explanation

    def retract(self, name: Any, *, reason: str | None = None) -> None:
        """Mark an Observation, a lesson or a run as wrong. It stays for audit, and steers no more.

        What was derived from a run forgets it at the next `evolve`.
        """
        from aiobr_graph.store import memories

        memories.retract(self._journal, self._resolve(name), reason)

    def erase(self, name: Any = None, *, scope: str | None = None) -> model.changes.Erasure:
        """Remove an Observation, a run, or an imported node or graph, with what derives from it.

        A run goes with the runs of its sub-agents. With `scope` in place of a name, it removes
        every memory and run of that scope. A tombstone keeps later imports from bringing it back.
        The rules whose output had to go are run again, and approved Guards refuse throughout.
        """
        if (name is None) == (scope is None):
            raise UsageError("name what to erase, or give a scope, but not both")
        if whole := scope_name(scope):
            return self._parts.erasing.scope(whole)
        return self._parts.erasing.node(self._resolve(name))

    def redact(self, *, dry_run: bool = False) -> model.changes.Redaction:
        """Hide the secrets that the ledger already holds, by today's patterns and your own.

        Entries keep their places, versions and hashes, and what was derived is derived again.
        `dry_run` only reports where secrets are.
        """
        return self._parts.erasing.secrets(dry_run=dry_run)

    # Rules

    def evolve(
        self, *, min_support: int | None = None, fit: bool = True
    ) -> model.changes.Evolution:
        """Run every rule: link, compress, score, guard, your own, then observe.

        Twice adds nothing. It also fits what `suggest` and `assess` use; without `fit`, that is
        left to their next call.
        """
        return self._parts.rules.run(min_support=min_support, fit=fit)

    def observe(self) -> model.changes.Evolution:
        """Write each Observation's `currentConfidence` at the present version."""
        return self._parts.rules.run(["observe"])

    def compress(self, *, min_support: int | None = None) -> model.changes.Evolution:
        """Find the Skills that at least `min_support` runs share (by default, the setting's 3)."""
        return self._parts.rules.run(["compress"], min_support=min_support)

    @overload
    def score(self, run: None = ...) -> model.changes.Evolution: ...

    @overload
    def score(
        self,
        run: str | Run | model.runs.RunSummary | model.runs.Trajectory,
        *,
        world_model: str | model.projections.WorldModel = ...,
        endpoint: str | None = ...,
        model: str | None = ...,
        timeout: float = ...,
    ) -> model.projections.RunScore: ...

    def score(
        self,
        run: Any = None,
        *,
        world_model: str | model.projections.WorldModel = "empirical",
        endpoint: str | None = None,
        model: str | None = None,
        timeout: float = _TIMEOUT,
    ) -> model.changes.Evolution | model.projections.RunScore:
        """Run the score rule; or, given a run, weigh its decisions and say where it went wrong.

        `world_model` is `empirical`, `deterministic`, `llm` or a `WorldModel` of your own. `llm`
        sends the run to `model` at the OpenAI-compatible `endpoint`, waits `timeout` seconds for
        each reply, and stores the replies. Otherwise scoring one run writes nothing.
        """
        if run is not None:
            scoring = self._parts.scoring
            return scoring.score(self._resolve(run), world_model, endpoint, model, timeout)
        if (world_model, endpoint, model) != ("empirical", None, None):
            raise UsageError("the score rule is always empirical; name a run for other models")
        return self._parts.rules.run(["score"])

    def compare(
        self,
        run: str | Run | model.runs.RunSummary | model.runs.Trajectory,
        other: str | Run | model.runs.RunSummary | model.runs.Trajectory | None = None,
    ) -> model.projections.Comparison:
        """Two runs aligned step by step. `other` is by default the nearest run that succeeded."""
        theirs = None if other is None else self._resolve(other)
        return self._parts.scoring.compare(self._resolve(run), theirs)

    def branch_at_decision(
        self,
        step: Any,
        *,
        world_model: str | model.projections.WorldModel = "empirical",
        endpoint: str | None = None,
        model: str | None = None,
        timeout: float = _TIMEOUT,
    ) -> list[model.projections.Projection]:
        """The branches not taken at a step, stopping included, best first.

        Given a run, they are those at its end. The options are those of `score`.
        """
        scoring = self._parts.scoring
        return scoring.branches_at(self._resolve(step), world_model, endpoint, model, timeout)

    def lessons(self) -> list[model.projections.LessonSummary]:
        """The lessons that still steer, as `score` or `evolve` last wrote them."""
        from aiobr_graph.rules.lessons import summaries

        rows, branches = self.query("@lessons"), self.query("@lesson-branches")
        return summaries(rows, branches, self.adviser.stored().lessons)

    def report(
        self,
        *,
        learn: bool = True,
        since: date | str | None = None,
        until: date | str | None = None,
        model: str | None = None,
        agent: str | None = None,
        tag: str | None = None,
        project: str | None = None,
    ) -> model.reports.Report:
        """What works, what fails and why, with the runs behind each claim.

        It first runs the rules if any run is new to them. Without `learn` it writes nothing, and
        says how many runs it has not learned from. The other arguments choose the runs that it
        counts: `since` and `until` are the first and last local day on which they began, and
        `project` is their folder or one above it.
        """
        from aiobr_graph.report.kept import kept_report
        from aiobr_graph.report.run_filter import RunFilter

        def assemble() -> Any:
            from aiobr_graph.report import brief, reports

            with self._parts.claims.current(chosen) as claims:
                report = reports.assemble(claims)
                if chosen == RunFilter():
                    # The next session's hook then finds them kept.
                    brief.learned_lines(self._journal, lambda: nullcontext(claims), hurried=False)
                return report

        chosen = RunFilter(
            since=since, until=until, model=model, agent=agent, tag=tag, project=project
        )
        if learn:
            self.catch_up()
        return kept_report(self._journal, chosen, assemble)

    def diff(self, base: str, new: str) -> model.diffs.Diff:
        """Whether the runs `new` do better than `base` at the same tasks, and what changed.

        Each is `model:M`, `agent:A`, `tag:T` or `log:FOLDER`, which is the name of any folder in a
        log's path, the imported one included. It writes nothing.
        """
        return self.diff_without((), base, new)

    # Skills and Guards

    def skills(self, *, approved: bool | None = None) -> list[model.skills.Skill]:
        """The Skills that `compress` last found, weightiest first, then imported ones.

        Last come approved Skills that the rule no longer finds. `approved` keeps only those that
        are approved, or only those that are not.
        """
        return [
            skill
            for skill in self._parts.skills.skills()
            if approved is None or (skill.approval == "approved") == approved
        ]

    def skill(self, name: str | model.skills.Skill) -> model.skills.Skill:
        """One Skill, by its IRI, its short id or the start of that, its slug or its name."""
        return self._parts.skills.find(_name(name))

    @overload
    def approve(self, name: model.skills.Skill) -> model.skills.Skill: ...

    @overload
    def approve(self, name: str | model.guards.Guard | model.projections.LessonSummary) -> Any: ...

    def approve(
        self, name: str | model.skills.Skill | model.guards.Guard | model.projections.LessonSummary
    ) -> Any:
        """Allow a Skill to be exported, published and run, as its `procedure` is now.

        Show that procedure, of the Skill returned, to whoever approves: it is all that goes out.
        Given a Guard, let it refuse calls. Given a lesson, let its fix reach agents though it
        overrides a safeguard. Either is returned as it then stands.
        """
        return self._parts.rulings.rule(_name(name), "approved")

    @overload
    def reject(self, name: model.skills.Skill) -> model.skills.Skill: ...

    @overload
    def reject(self, name: str | model.guards.Guard | model.projections.LessonSummary) -> Any: ...

    def reject(
        self, name: str | model.skills.Skill | model.guards.Guard | model.projections.LessonSummary
    ) -> Any:
        """Mark a Skill, a Guard or a lesson's fix as not to be used, withdrawing any approval."""
        return self._parts.rulings.rule(_name(name), "rejected")

    def export_skills(self, directory: str | os.PathLike[str]) -> list[Path]:
        """Write each approved Skill as an Agent Skills folder in `directory`, and list those.

        What this ledger exported there before, and no longer approves, is removed.
        """
        from aiobr_graph.skills.markdown import write_folders

        place, ruled = Path(directory).expanduser(), self._parts.skills.ever_ruled_on()
        return write_folders(self.skills(approved=True), place, ruled)

    def publish(
        self,
        directory: str | os.PathLike[str],
        *,
        base: str,
        license: str | None = None,
        title: str = "Agent Skills",
    ) -> list[str]:
        """Write the approved Skills as a static linked-data site, and give their public IRIs.

        `base` is the URL that `directory` will be served at, and `license` an SPDX identifier or
        a URL. An earlier site in the folder is replaced, and no other file is touched. The approved
        Guards that those Skills tell of go with them, as SHACL in `guards.ttl`.
        """
        from aiobr_graph.publishing import pages, site, site_folder

        # Path("") would be the current folder.
        if not os.fspath(directory):
            raise UsageError("the folder to publish to has no name")
        plan = site.plan_site(
            self.skills(approved=True),
            self.adviser.stored().guards,
            self._journal.head().base,
            base=base,
            license=license,
            title=title,
        )
        site_folder.write_site(pages.site_files(plan), Path(directory).expanduser())
        return [skill.iri for skill in plan.skills]

    def guards(self) -> list[model.guards.Guard]:
        """The Guards that `evolve` last found, most failures first, then your own."""
        return self.adviser.guards()

    def guard(self, name: str | model.guards.Guard) -> model.guards.Guard:
        """One Guard, by its IRI, its short id or the start of that.

        One of your own is counted over all past calls, which says what it would have stopped.
        """
        guard = self.adviser.guard(_name(name))
        return self._parts.scoring.counted(guard)[0] if guard.file else guard

    def check(
        self,
        step: model.runs.Step,
        *,
        goal: str | None = None,
        steps: Iterable[model.runs.Step] = (),
    ) -> list[model.guards.Objection]:
        """What speaks against a call that is about to run; empty if nothing does.

        `steps` are the run's steps so far, with their results. It writes nothing.
        """
        *before, call = model.runs.checked_steps(steps, step, goal=goal)
        return self.adviser.check(call, goal, before)

    def call_graph(
        self,
        step: model.runs.Step,
        *,
        goal: str | None = None,
        steps: Iterable[model.runs.Step] = (),
    ) -> str:
        """The graph that `check` holds against the Guards' shapes, as N-Triples."""
        *before, call = model.runs.checked_steps(steps, step, goal=goal)
        return self.adviser.checker.call_graph(call, goal, before)

    def lesson_for(self, step: model.runs.Step) -> model.projections.LessonSummary | None:
        """The lesson about the error that this step ended in, if there is one.

        Its `content` may go to an agent: it leaves out a fix that still needs approval.
        """
        from aiobr_graph.advice.in_process import fields_of

        fields = fields_of(*model.runs.checked_steps((), step))
        found = self.adviser.lesson_for(fields) if fields["status"] == "error" else None
        lessons = self.adviser.stored().lessons if found else ()
        return next((each for each in lessons if found and each.id == found["id"]), None)

    def export_guards(self) -> str:
        """The learned Guards that are not rejected, as SHACL shapes in Turtle, without evidence."""
        from aiobr_graph.rules.guard.call_shapes import as_turtle

        return as_turtle(self.adviser.stored().guards)

    # Predictions

    def suggest(
        self,
        goal: str | None,
        *,
        steps: Iterable[model.runs.Step] = (),
        cue: str | None = None,
        limit: int = 5,
    ) -> list[model.advice.Suggestion]:
        """What to do next, best first, from what `evolve` last learned. Empty if that is nothing.

        `steps` are the steps so far, and `cue` is what the user has said since the last of them.
        """
        _require_whole("limit", limit, 0)
        return self._parts.predictions.suggest(goal, steps, cue, limit)

    def assess(
        self, goal: Any, *, steps: Iterable[model.runs.Step] = ()
    ) -> model.advice.Assessment:
        """The chance that a run has succeeded, were it to end after `steps`.

        In place of a goal and steps, give a stored run or its IRI.
        """
        return self._parts.predictions.assess(goal, steps)

    def evaluate(self, *, folds: int = 5) -> list[model.advice.Measurement]:
        """How well `suggest` and `assess` do on tasks they did not learn from, beside baselines.

        It writes nothing and needs no `evolve`. Measures that the runs do not allow are left out.
        """
        _require_whole("folds", folds, 2)
        return self._parts.predictions.evaluate(folds)

    # Keeping the ledger

    def files(self) -> dict[str, bytes]:
        """Your own rules, Guards and claims, by names such as `guards/limits.ttl`."""
        from aiobr_graph.store import own_files

        return own_files.read_files(self._journal)

    def put_file(self, name: str, data: str | bytes) -> None:
        """Add or replace `rules/NAME.rq`, `guards/NAME.ttl` or `claims/NAME.rq`.

        In a folder, that is the file of this name. In PostgreSQL it reaches every host.
        """
        from aiobr_graph.store import own_files

        own_files.put_file(self._journal, name, data.encode() if isinstance(data, str) else data)

    def remove_file(self, name: str) -> None:
        """Take one of `files` out of the ledger."""
        from aiobr_graph.store import own_files

        own_files.remove_file(self._journal, name)

    @overload
    def export(self, *, format: str = "nquads") -> str: ...

    @overload
    def export(self, file: str | os.PathLike[str] | IO[Any], *, format: str = "nquads") -> None: ...

    def export(
        self, file: str | os.PathLike[str] | IO[Any] | None = None, *, format: str = "nquads"
    ) -> str | None:
        """Everything, as `nquads`, `trig` or `jsonld`: to a path or a stream, or else as text.

        `import_files(file, restore=True)` makes the same ledger from it. `copy` also keeps the
        journal's history.
        """
        from aiobr_graph.files import atomic
        from aiobr_graph.rdf import writing
        from aiobr_graph.store import exporting

        if format not in writing.WRITERS:
            raise UsageError(
                f"{format} is not a format of export; there are {', '.join(writing.WRITERS)}"
            )
        with self._journal.snapshot() as reader:
            pieces = writing.WRITERS[format](exporting.exported_graphs(reader))
            if file is None:
                return "".join(pieces)
            if isinstance(file, str | os.PathLike):
                with atomic.replacing(Path(file)) as stream:
                    stream.writelines(piece.encode() for piece in pieces)
            else:
                for piece in pieces:
                    file.write(piece if isinstance(file, io.TextIOBase) else piece.encode())
        return None

    def copy(self, target: str | os.PathLike[str]) -> Verification:
        """Copy the ledger, with its history and your files, to a new folder or `postgresql://` URL.

        The copy is of one moment, so writers may go on. It is kept only if it verifies.
        """
        from aiobr_graph.store import exporting

        return exporting.copy_ledger(self._journal, target)

    def mirror(
        self,
        url: str,
        *,
        query_url: str | None = None,
        follow: bool = False,
        rebuild: bool = False,
        notify: Callable[[str], None] | None = None,
    ) -> Mirrored:
        """Bring the SPARQL 1.1 server whose update endpoint is `url` into step with the ledger.

        `query_url` names its query endpoint, where that does not follow from `url`. `follow`
        goes on for ever. `rebuild` first empties the ledger's graphs there. `notify` is told of
        progress. Credentials come from `AIOBR_MIRROR_USER` and `AIOBR_MIRROR_PASSWORD`.
        """
        from aiobr_graph.publishing import mirror, mirror_endpoint

        with closing(mirror_endpoint.Endpoint(url, query_url)) as endpoint:
            copy = mirror.Mirror(self._journal, endpoint, notify or (lambda message: None))
            if rebuild:
                copy.start_over()
            return copy.follow() if follow else copy.catch_up()

    def upgrade(self) -> bool:
        """Bring the ledger to the present format, and compress it. False if nothing changed.

        Any write raises the format too. Earlier releases then refuse the ledger, so stop their
        processes first. Its hashes stay the same.
        """
        changed = self._journal.upgrade()
        if changed:
            self._journal.database.scrub()
        return changed

    def verify(self, *, head: str | None = None, rebuild: bool = False) -> Verification:
        """Check that no entry was changed, removed or moved.

        `head` is a head hash noted earlier, which a cut tail would have lost. `rebuild` first
        makes the index tables anew from the entries, and deletes the views.
        """
        from aiobr_graph.store.journal import verification
        from aiobr_graph.store.views import checkpoints

        if rebuild:
            verification.rebuild_index(self._journal)
            self._parts.release()
            # A journal too damaged to name its views is reported below.
            with suppress(LedgerError):
                checkpoints.sweep(self._journal, everything=True)
        with self._journal.snapshot() as reader:
            return verification.verify(reader, head)

    # For the package's own front ends

    @classmethod
    def open_briefly(cls, folder: Path, lock_wait: float) -> Self:
        """Internal: wait only so many seconds for a lock, and clear no files after an erasure."""
        journal = Journal.open(folder, create=False, lock_wait=lock_wait)
        return cls(journal, str(folder.absolute()), None)

    @property
    def adviser(self) -> Adviser:
        """Internal: what an agent is told around a call."""
        return self._parts.adviser

    @property
    def revision(self) -> str:
        """Internal: it changes with each write, so an answer can be kept under it."""
        return self._journal.head().hash

    def reach(self, scope: str | None) -> scopes.Reach:
        """Internal: what a reader in this scope may see of the runs and of what they taught."""
        return scopes.Reach(self._journal, scope)

    def validate_in_sandbox(self, file: Path, **options: Any) -> bytes:
        """Internal: the SHACL report for anyone's file. `options` are a `Validation`'s fields."""
        from aiobr_graph.store.sandbox import Validation

        report: bytes = self._parts.sandbox.run(Validation(file, **options))
        return report

    def catch_up(self, progress: model.changes.Progress = lambda stage, done, total: None) -> None:
        """Internal: run the rules as they were last run, if any run is new to them, or they are."""
        from aiobr_graph.rules import pending
        from aiobr_graph.store.derived import is_outdated

        if is_outdated(self._journal) or pending.unread_runs(self._journal):
            support = pending.last_min_support(self._journal)
            self._parts.rules.run(min_support=support, fit=False, progress=progress)
        elif pending.has_other_prices(self._journal):
            self._parts.rules.run([graphs.LINK], progress=progress)

    def is_worth_learning(self) -> bool:
        """Internal: whether the rules have little to read, or a fair part of it is new to them."""
        from aiobr_graph.rules import pending

        return pending.is_worth_running(self._journal)

    def upgrade_rules(self) -> None:
        """Internal: derive anew what an earlier release derived, if the ledger can be written."""
        from aiobr_graph.store.derived import is_outdated

        if is_outdated(self._journal):
            with suppress(LedgerError):
                self.catch_up()

    def report_within(self, reach: scopes.Reach) -> model.reports.Report:
        """Internal: what a reader may see of the report, where some runs are hidden from it."""
        from aiobr_graph.report import reports

        with self._parts.claims.current() as claims:
            return reports.assemble_within(claims, reach)

    def diff_without(self, hidden: Collection[str], base: str, new: str) -> model.diffs.Diff:
        """Internal: `diff`, as if the ledger lacked the `hidden` runs."""
        from aiobr_graph.report import diffs

        with self._parts.graph() as (_, graph):
            return diffs.diff(graph, base, new, hidden)

    def diff_sides(self) -> list[str]:
        """Internal: what `diff` can be given, the largest sets first."""
        from aiobr_graph.report import diffs

        with self._parts.graph() as (_, graph):
            return diffs.choices(graph)

    def claim(self, name: str) -> model.reports.Claim | None:
        """Internal: the claim with this id, or about this IRI, whether or not a report shows it."""
        from aiobr_graph.report import reports

        with self._parts.claims.current() as claims:
            return reports.find(claims, name)

    def brief(
        self,
        budget: int | None = None,
        *,
        hurried: bool = False,
        session: str | None = None,
        notify: Callable[[str], None] = lambda problem: None,
    ) -> str:
        """Internal: the few lines that an agent should know, as Markdown.

        `hurried` runs no claim of the user's, and `notify` hears of each that was left out.
        What it tells is noted for the run whose own id is `session`.
        """
        from aiobr_graph.report import brief
        from aiobr_graph.store import handovers

        self.upgrade_rules()
        kinds = model.memories.BINDING_KINDS
        memories = (m for kind in kinds for m in self.recall(kind=kind, limit=brief.MOST_LINES))
        guards = (each.guard for each in self.adviser.stored().guards)
        learned, problems = brief.learned_lines(
            self._journal, lambda: self._parts.claims.current(), hurried=hurried
        )
        for problem in problems:
            notify(f"A claim was left out. {problem}")
        text = brief.brief(memories, guards, learned, budget or model.reports.BRIEF_BUDGET)
        if session:
            handovers.note(self._journal, session, brief.handed(text, learned))
        return text

    def with_brief(self, document: str, text: str, *, replace: bool) -> str | None:
        """Internal: the document with this brief in its block; None if that is another ledger's."""
        from aiobr_graph.report import brief_block

        return brief_block.rewritten(document, text, self._journal, replace=replace)

    def with_calls(self, guard: model.guards.Guard) -> tuple[model.guards.Guard, list[str]]:
        """Internal: a Guard with its counts, and the past calls that met its condition."""
        if guard.file:
            return self._parts.scoring.counted(guard)
        rows = self.query("@guard-calls", params={"guard": guard.id})
        return guard, [row["step"] for row in rows]

    def diagnose(self, run: str) -> model.projections.Comparison:
        """Internal: `compare` with no other run. Only one that failed has a verdict."""
        return self._parts.scoring.diagnose(self._resolve(run))

    def memories_matching(self, query: str, kind: str | None, *, ended: bool) -> list[str]:
        """Internal: the IRIs of all that `recall` finds in any scope, or would with the `ended`."""
        from aiobr_graph.recall import search

        embedder = self._embedder or self._journal.settings().embedder
        request = search.Request(query, 2**31, kind, None, False, None, embedder)
        return [each.id for each in self._parts.search.recall(request, "ever" if ended else None)]

    def former_lessons(self) -> list[str]:
        """Internal: the IRIs of the lessons that the rules have withdrawn."""
        return catalogue.former_lessons(self._journal)

    def unread_runs(self) -> set[str]:
        """Internal: the runs that are new, or have changed, since the rules last ran."""
        from aiobr_graph.rules.pending import unread_runs

        return unread_runs(self._journal)

    def retraction_notice(self) -> str | None:
        """Internal: what to say beside stored counts that a retraction has outdated."""
        if runs := catalogue.count_newly_retracted(self._journal):
            return (
                f"Skills, Guards and lessons may still count {counted(runs, 'retracted run')}. "
                "`aiobr evolve` counts again."
            )
        return None

    def _resolve(self, name: Any) -> str:
        """The IRI for an IRI, a prefixed name, a short id, or anything that has one as `id`."""
        return catalogue.resolve(self._journal, str(getattr(name, "id", name)))

    def _why_claim(self, name: str, limit: int | None) -> model.reports.Explanation:
        from aiobr_graph.recall import why

        claim = self.claim(name.removeprefix("claim/"))
        if claim is None:
            raise NotFoundError(f"there is no {name!r} now; `aiobr report` names each claim")
        with self._journal.snapshot() as reader:
            return why.Walk(reader, limit).explain_claim(claim)

    def _version(self, as_of: int | None) -> int | None:
        if as_of is not None and not (type(as_of) is int and 0 <= as_of <= self.world_version):
            raise UsageError(
                f"as of {as_of!r}: a version is a whole number from 0 to the present, "
                f"{self.world_version}"
            )
        return as_of


def _name(name: object) -> str:
    return str(getattr(name, "id", name))


def _require_whole(name: str, value: object, least: int) -> None:
    if type(value) is not int or value < least:
        raise UsageError(f"{name} is {value!r}; it must be a whole number from {least}")
