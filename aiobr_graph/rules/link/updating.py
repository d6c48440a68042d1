"""Keeping the graph `link` in step with the runs. Only those that have changed are read again."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from itertools import count, takewhile
from typing import Any

from pyoxigraph import NamedNode, Store

from aiobr_graph.model.errors import NotFoundError
from aiobr_graph.model.runs import Trajectory
from aiobr_graph.rdf.sparql.evaluation import stored_triples
from aiobr_graph.rdf.terms import Triple
from aiobr_graph.rdf.trajectories import step_iri, usage_iri
from aiobr_graph.rules.link.prices import prices_in_use
from aiobr_graph.rules.link.rule import link_triples
from aiobr_graph.store import graphs
from aiobr_graph.store.artifacts import whole_result
from aiobr_graph.store.cancellations import amend_refusals
from aiobr_graph.store.catalogue import holder
from aiobr_graph.store.derived import VERSION, Change, commit, plan_difference, provenance
from aiobr_graph.store.journal.transactions import Journal
from aiobr_graph.store.trajectories import load_trajectory, lone_steps
from aiobr_graph.store.views.caches import read_cache, write_cache
from aiobr_graph.store.views.loading import apply_triples
from aiobr_graph.store.views.oxigraph import View
from aiobr_graph.text.refusals import refusal_in

# The position in the journal up to which the runs are linked. Without it, all are read again.
_MARK = f"linked-{VERSION}"
_TRIPLES_AT_ONCE = 200_000


class _Batch:
    """All that the graph should say of some runs."""

    def __init__(self) -> None:
        self.triples: list[Triple] = []
        self.subjects: list[str] = []
        self.lengths: dict[tuple[str, Callable[[str, int], str]], int] = {}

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


def update(journal: Journal, view: View) -> Iterator[list[Change]]:
    """Write what has changed, and give each change once it is written."""
    with journal.snapshot() as reader:
        start, graph = reader.head(), reader.graph(graphs.LINK)
        after = reader.last_seq(graph)
        [(runs,)] = reader.sql.rows("SELECT COUNT(*) FROM runs WHERE retracted = 0")
        held = "SELECT 1 FROM entries WHERE graph = ? AND LENGTH(payload) > 0 LIMIT 1"
        is_empty = not reader.sql.rows(held, (graph,))

    def amended(run: Trajectory) -> Trajectory:
        """No rule may learn from a refusal that an earlier release took for an error."""
        if not any(step.status == "error" and refusal_in(step.error) for step in run.steps):
            return run
        amend_refusals(journal, [run.id])
        return load_trajectory(journal, run.id)

    origin = _Batch()
    origin.triples = provenance(graph, graphs.LINK, start.clock, runs=runs)
    origin.subjects = [subject[1:-1] for subject, _, _ in origin.triples]
    if not runs:
        origin.triples = []
    prices = prices_in_use(journal.settings().prices)
    since = 0 if is_empty else _linked_until(journal, start.seq, prices)
    for batch in _batches(journal, since, start.seq, origin, amended):
        difference = partial(batch.difference, graph)
        removed, added = ([], batch.triples) if is_empty else view.read(difference)
        changes = plan_difference(graph, after, removed, added, batch.triples)
        after = commit(journal, start, changes) or after
        yield changes
    head = journal.head()
    if head.generation == start.generation:
        write_cache(journal, _MARK, head, f"{start.seq} {prices}".encode())


def linking_view(journal: Journal, **options: Any) -> View:
    """A view that links for itself the runs that the journal has not linked, and writes nothing."""
    graph = journal.graph(graphs.LINK)

    def link(store: Store, since: int, until: int) -> bool:
        if options.get("as_of") is None and (not since or journal.last_seq(graph) > since):
            since = _linked_until(journal, until)
        has_changed = False
        for batch in _batches(journal, since, until, _Batch()):
            removed, added = batch.difference(graph, store)
            apply_triples(store, graph, removed, added)
            has_changed |= bool(removed or added)
        return has_changed

    return View(journal, derive=link, **options)


def has_other_prices(journal: Journal) -> bool:
    """Whether the runs may have been priced otherwise than they would be now."""
    prices = prices_in_use(journal.settings().prices)
    is_linked = journal.last_seq(journal.graph(graphs.LINK)) > 0
    return is_linked and not _linked_until(journal, journal.head().seq, prices)


def _linked_until(journal: Journal, seq: int, prices: str = "") -> int:
    """0 if the runs were linked under other `prices`."""
    mark = read_cache(journal, _MARK)
    if not mark or mark[0] > seq:
        return 0
    position, _, priced_by = mark[1].decode().partition(" ")
    return int(position) if prices in ("", priced_by) else 0


def _batches(
    journal: Journal,
    since: int,
    until: int,
    batch: _Batch,
    amended: Callable[[Trajectory], Trajectory] = lambda run: run,
) -> Iterator[_Batch]:
    prices = journal.settings().prices
    for stored in _changed(journal, since, until):
        run = amended(stored)
        # A step that two runs share is linked in the one that holds it.
        steps = [step.id for step in run.steps if _is_own(journal, run.id, step.id)]
        parts = [*steps, *(usage_iri(run.id, n + 1) for n in range(len(run.other_usage)))]
        batch.subjects += [run.id, *parts]
        batch.lengths[run.id, step_iri] = len(run.steps)
        batch.lengths[run.id, usage_iri] = len(run.other_usage)
        if run.retracted_at is None:
            own = {f"<{name}>" for name in (run.id, *parts)}
            triples = link_triples(run, partial(whole_result, journal), prices)
            batch.triples += [triple for triple in triples if triple[0] in own]
        if len(batch.triples) >= _TRIPLES_AT_ONCE:
            yield batch
            batch = _Batch()
    yield batch


def _changed(journal: Journal, since: int, until: int) -> Iterator[Trajectory]:
    """A Transition that came outside any run counts as a run of one step."""
    if journal.last_seq(journal.graph(graphs.NODES)) > since:
        yield from lone_steps(journal, until).values()
    for (run,) in journal.sql.rows("SELECT iri FROM runs WHERE seq > ? ORDER BY seq", (since,)):
        # A run may be erased meanwhile, or have its steps before it is itself described.
        with suppress(NotFoundError):
            yield load_trajectory(journal, run, until=until)


def _is_own(journal: Journal, run: str, step: str) -> bool:
    return step == run or step.startswith(f"{run}/") or holder(journal, step) in (None, (run, run))
