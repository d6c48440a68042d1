"""The one reading of the runs that every rule shares. Only those that changed are read again."""

import json
import sys
import threading
import zlib
from contextlib import suppress
from dataclasses import replace
from functools import partial

from aiobr_graph.model.errors import NotFoundError
from aiobr_graph.model.experience import Experience, Row, RunOutline, StepOutline
from aiobr_graph.model.runs import Trajectory
from aiobr_graph.rdf.sparql.evaluation import prepare, python_results
from aiobr_graph.rdf.sparql.named import named_query
from aiobr_graph.rdf.terms import AKU, RDF, by_subject
from aiobr_graph.rdf.trajectories import read_trajectory
from aiobr_graph.rules.link.outline import outline
from aiobr_graph.store import graphs
from aiobr_graph.store.artifacts import whole_result
from aiobr_graph.store.journal.entries import replay
from aiobr_graph.store.journal.transactions import Head, Journal
from aiobr_graph.store.trajectories import load_trajectory
from aiobr_graph.store.views.caches import read_cache, write_cache
from aiobr_graph.store.views.oxigraph import View
from aiobr_graph.text.names import graph_name

# Raise the number with any change to what an outline holds.
_CACHE = "outlines-10.jsonl.z"
# The cache on disk is rewritten once this share of the runs has changed since it was written.
_CACHE_DRIFT = 0.02
_STEPS_KEPT = 30_000


class Runs:
    """Keeps the outlines of the runs between rules, in memory and as a view on disk."""

    def __init__(self, journal: Journal, view: View) -> None:
        self._journal = journal
        self._view = view
        self._lock = threading.RLock()
        self._head: Head | None = None
        self._runs: dict[str, RunOutline] = {}
        self._uncached = 0
        self._details: dict[tuple[str, int], Trajectory] = {}
        self._steps_kept = 0

    def read(self) -> tuple[Head, Experience]:
        """The runs that teach, and the state of the journal that they were read from."""
        with self._lock:
            head = self._journal.head()
            self._refresh(head)
            known = dict(self._runs)

        def detail(run: str) -> Trajectory:
            return self._detail(run, known[run].revision if run in known else head.seq)

        runs = sorted(known.values(), key=lambda run: (run.version, run.id))
        return head, Experience(head.base, runs, detail, self.select)

    def select(self, name: str) -> list[Row]:
        rows: list[Row] = self._view.evaluate(prepare(named_query(name).text), python_results)
        return rows

    def _detail(self, run: str, revision: int) -> Trajectory:
        """The rules sample much the same runs each time, so the latest read are kept."""
        with self._lock:
            whole = self._details.pop((run, revision), None)
            if whole is None:
                whole = load_trajectory(self._journal, run, until=revision)
                self._steps_kept += len(whole.steps) + 1
            self._details[run, revision] = whole
            while self._steps_kept > _STEPS_KEPT:
                self._steps_kept -= len(self._details.pop(next(iter(self._details))).steps) + 1
            return whole

    def _refresh(self, head: Head) -> None:
        known, self._head = self._head, None
        seq = known.seq if known and known.generation == head.generation else self._load(head)
        for run, revision in self._journal.sql.rows(
            """SELECT graph, MAX(entries.seq) FROM entries JOIN runs ON iri = graph
               WHERE entries.seq > ? AND entries.seq <= ? GROUP BY graph""",
            (seq, head.seq),
        ):
            self._runs.pop(run, None)
            self._uncached += 1
            # A run may be erased meanwhile, or have its steps before it is itself described.
            with suppress(NotFoundError):
                whole = self._detail(run, revision)
                if whole.retracted_at is None:
                    self._runs[run] = outline(whole, revision, partial(whole_result, self._journal))
        self._head = head
        if self._uncached > _CACHE_DRIFT * len(self._runs):
            lines = b"\n".join(map(_encode, self._runs.values()))
            write_cache(self._journal, _CACHE, head, zlib.compress(lines, 1))
            self._uncached = 0

    def _load(self, head: Head) -> int:
        self._runs, self._details, self._steps_kept = {}, {}, 0
        cached = read_cache(self._journal, _CACHE)
        if cached is None or cached[0] > head.seq:
            return 0
        self._runs = {run.id: run for run in map(_decode, zlib.decompress(cached[1]).splitlines())}
        return cached[0]


def with_lone_steps(journal: Journal, head: Head, experience: Experience) -> Experience:
    """With each Transition that came outside any run, as a run of one step."""
    graph = graph_name(head.base, graphs.NODES)
    nodes = by_subject(replay(journal.entries(graph=graph, until=head.seq)))
    lone: dict[str, Trajectory] = {}
    for term, node in sorted(nodes.items()):
        if AKU.Transition in node.get(RDF.type, ()):
            triples = [(term, p, o) for p, objects in node.items() for o in objects]
            lone[term[1:-1]] = read_trajectory(term[1:-1], [*triples, (term, AKU.step, term)])
    return replace(
        experience,
        runs=[*map(outline, lone.values()), *experience.runs],
        detail=lambda name: lone.get(name) or experience.detail(name),
    )


def _encode(run: RunOutline) -> bytes:
    facts = [run.id, run.goal, run.task, run.outcome, run.version]
    return json.dumps([*facts, run.steps, run.revision]).encode()


def _decode(line: bytes) -> RunOutline:
    run, goal, task, outcome, version, rows, revision = json.loads(line)
    steps = []
    for row in rows:
        row[1:5] = map(sys.intern, row[1:5])
        row[7:] = (
            tuple(row[7]),
            row[8],
            tuple(row[9]),
            tuple(map(tuple, row[10])),
            *(tuple(map(sys.intern, texts)) for texts in row[11:]),
        )
        steps.append(StepOutline(*row))
    return RunOutline(run, goal, task, outcome, version, tuple(steps), revision)
