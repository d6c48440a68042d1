"""Keeping the graph `link` in step with the runs. Only those that have changed are read again."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from itertools import count, takewhile
from typing import Any, NamedTuple

from pyoxigraph import NamedNode, Store

from aiobr_graph.model.changes import Progress
from aiobr_graph.model.errors import NotFoundError
from aiobr_graph.model.runs import Trajectory
from aiobr_graph.rdf.sparql.evaluation import stored_triples
from aiobr_graph.rdf.terms import Triple, ntriples
from aiobr_graph.rdf.trajectories import step_iri, usage_iri
from aiobr_graph.rdf.validation.shacl import require_valid, require_valid_links
from aiobr_graph.rules.link.prices import prices_in_use
from aiobr_graph.rules.link.rule import link_triples
from aiobr_graph.rules.pending import linked_until, note_linked
from aiobr_graph.store import graphs
from aiobr_graph.store.artifacts import whole_result
from aiobr_graph.store.cancellations import amend_refusals
from aiobr_graph.store.catalogue import holder
from aiobr_graph.store.derived import commit, plan_difference, provenance
from aiobr_graph.store.helpers import helping, jobs_of_runs
from aiobr_graph.store.journal.transactions import Journal
from aiobr_graph.store.trajectories import load_trajectory, lone_steps
from aiobr_graph.store.views.loading import apply_triples
from aiobr_graph.store.views.oxigraph import View
from aiobr_graph.text.refusals import refusal_in

_TRIPLES_AT_ONCE = 60_000


class _Batch:
    """All that the graph should say of some runs."""

    def __init__(self) -> None:
        self.triples: list[Triple] = []
        self.subjects: list[str] = []
        self.lengths: dict[tuple[str, Callable[[str, int], str]], int] = {}

    def extend(self, other: "_Batch") -> None:
        self.triples += other.triples
        self.subjects += other.subjects
        self.lengths |= other.lengths

    def difference(self, graph: str, store: Store) -> tuple[list[Triple], list[Triple]]:
        """What the store must lose, and what it must gain."""
        name = NamedNode(graph)

        def said_of(subject: str) -> list[Triple]:
            return stored_triples(store.quads_for_pattern(NamedNode(subject), None, None, name))

        held = [triple for subject in dict.fromkeys(self.subjects) for triple in said_of(subject)]
        # A log that was imported again may have left its run with fewer steps.
        for (run, part_iri), length in self.lengths.items():
            beyond = (said_of(part_iri(run, number)) for number in count(length + 1))
            held += [triple for triples in takewhile(bool, beyond) for triple in triples]
        wanted, known = set(self.triples), set(held)
        return sorted(known - wanted), [triple for triple in self.triples if triple not in known]


class _Job(NamedTuple):
    """Runs, as of the entry `until`. Only a job whose facts are to be written `amends` them."""

    runs: list[str]
    until: int
    amends: bool


def update(journal: Journal, view: View, progress: Progress) -> Iterator[tuple[int, int]]:
    """Write what has changed, and give how many triples each write has added and removed."""
    with journal.snapshot() as reader:
        start, graph = reader.head(), reader.graph(graphs.LINK)
        after = reader.last_seq(graph)
        [(runs,)] = reader.sql.rows("SELECT COUNT(*) FROM runs WHERE retracted = 0")
        held = "SELECT 1 FROM entries WHERE graph = ? AND LENGTH(payload) > 0 LIMIT 1"
        is_empty = not reader.sql.rows(held, (graph,))

    origin = _Batch()
    origin.triples = provenance(graph, graphs.LINK, start.clock, runs=runs)
    origin.subjects = [subject[1:-1] for subject, _, _ in origin.triples]
    if not runs:
        origin.triples = []
    require_valid(ntriples(origin.triples))
    prices = prices_in_use(journal.settings().prices)
    since = 0 if is_empty else linked_until(journal, start.seq, prices)
    with _batches(journal, since, start.seq, progress) as batches:
        # The view is loaded while the helpers link.
        view.load()
        for batch in batches:
            batch.extend(origin)
            origin, difference = _Batch(), partial(batch.difference, graph)
            removed, added = ([], batch.triples) if is_empty else view.read(difference)
            after = commit(journal, start, plan_difference(graph, after, removed, added)) or after
            view.load()
            yield len(added), len(removed)
    note_linked(journal, start, prices)


def linking_view(journal: Journal, **options: Any) -> View:
    """A view that links for itself the runs that the journal has not linked, and writes nothing."""
    graph = journal.graph(graphs.LINK)

    def link(store: Store, since: int, until: int) -> bool:
        if options.get("as_of") is None and (not since or journal.last_seq(graph) > since):
            since = linked_until(journal, until)
        has_changed = False
        with _batches(journal, since, until, None) as batches:
            for batch in batches:
                removed, added = batch.difference(graph, store)
                apply_triples(store, graph, removed, added)
                has_changed |= bool(removed or added)
        return has_changed

    return View(journal, derive=link, **options)


@contextmanager
def _batches(
    journal: Journal, since: int, until: int, progress: Progress | None
) -> Iterator[Iterator[_Batch]]:
    """The facts of the runs that have changed. With `progress`, they are to be written."""
    changed = journal.sql.rows("SELECT iri, steps FROM runs WHERE seq > ? ORDER BY seq", (since,))
    jobs = [_Job(runs, until, amends=bool(progress)) for runs in jobs_of_runs(changed)]

    def joined(results: Iterator[_Batch | None]) -> Iterator[_Batch]:
        batch, done = _Batch(), 0
        # A Transition that came outside any run counts as a run of one step.
        if journal.last_seq(journal.graph(graphs.NODES)) > since:
            batch = _linked(journal, lone_steps(journal, until).values())
        for job, result in zip(jobs, results, strict=True):
            if len(batch.triples) >= _TRIPLES_AT_ONCE:
                yield batch
                batch = _Batch()
            batch.extend(result or _link(journal, job))
            done += len(job.runs)
            if progress:
                progress("Learning from runs", done, len(changed))
        yield batch

    with helping(journal, _link, jobs) as results:
        yield joined(results)


def _link(journal: Journal, job: _Job) -> _Batch:
    return _linked(journal, _loaded(journal, job))


def _loaded(journal: Journal, job: _Job) -> Iterator[Trajectory]:
    for name in job.runs:
        # A run may be erased meanwhile, or have its steps before it is itself described.
        with suppress(NotFoundError):
            run = load_trajectory(journal, name, until=job.until)
            # No rule may learn from a refusal that an earlier release took for an error.
            if job.amends and any(s.status == "error" and refusal_in(s.error) for s in run.steps):
                amend_refusals(journal, [name])
                run = load_trajectory(journal, name)
            yield run


def _linked(journal: Journal, runs: Iterable[Trajectory]) -> _Batch:
    batch, prices = _Batch(), journal.settings().prices
    for run in runs:
        # A step that two runs share is linked in the one that holds it.
        steps = [step.id for step in run.steps if _is_own(journal, run.id, step.id)]
        parts = [*steps, *(usage_iri(run.id, n + 1) for n in range(len(run.other_usage)))]
        batch.subjects += [run.id, *parts]
        batch.lengths[run.id, step_iri] = len(run.steps)
        batch.lengths[run.id, usage_iri] = len(run.other_usage)
        if run.retracted_at is None:
            # One string for each subject, which a batch would otherwise hold twenty times.
            own = {term: term for term in (f"<{name}>" for name in (run.id, *parts))}
            triples = link_triples(run, partial(whole_result, journal), prices)
            batch.triples += [(own[s], p, o) for s, p, o in triples if s in own]
    require_valid_links(batch.triples)
    return batch


def _is_own(journal: Journal, run: str, step: str) -> bool:
    return step == run or step.startswith(f"{run}/") or holder(journal, step) in (None, (run, run))
