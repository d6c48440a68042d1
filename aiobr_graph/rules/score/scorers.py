"""Keeping a Scorer from one call to the next, since sorting a ledger's decisions takes a while."""

import threading
from dataclasses import replace

from aiobr_graph.model.experience import Experience, RunOutline
from aiobr_graph.model.runs import Trajectory
from aiobr_graph.rules.link.outline import outline
from aiobr_graph.rules.runs import Runs
from aiobr_graph.rules.score.scoring import Scorer
from aiobr_graph.store.journal.transactions import Head, Journal

# A large ledger that is being written to would otherwise be sorted anew for every call.
_LARGE_LEDGER = 2000
_DRIFT = 0.005


class Scorers:
    def __init__(self, journal: Journal, runs: Runs) -> None:
        self._journal = journal
        self._runs = runs
        self._lock = threading.Lock()
        self._read: tuple[Head, Experience] | None = None
        self._kept: Scorer | None = None

    def for_run(self, name: str) -> tuple[Scorer, Trajectory, Head]:
        """A Scorer that knows the run as it is now, and the state of the journal that it read."""
        with self._lock:
            if self._read is None or self._read[0] != self._journal.head():
                self._read = self._runs.read()
            head, experience = self._read
            run = experience.detail(name)
            if run.retracted_at is not None:
                return Scorer(replace(experience, runs=[*experience.runs, _mute(run)])), run, head
            if self._kept is None or not _serves(self._kept, experience, name):
                self._kept = Scorer(experience)
            return self._kept, run, head


def _serves(scorer: Scorer, experience: Experience, name: str) -> bool:
    """No run has been withdrawn or relabelled, and those that are new or longer are few others."""
    known, index_of = scorer.atlas.runs, scorer.atlas.index_of
    if known is experience.runs:
        return True
    changed = [
        run
        for run in experience.runs
        if run.id not in index_of or known[index_of[run.id]] is not run
    ]
    earlier = [known[index_of[run.id]] for run in changed if run.id in index_of]
    return (
        len(experience.runs) - len(changed) + len(earlier) == len(known)
        and all(run.outcome == "unknown" for run in earlier)
        and all(run.id != name for run in changed)
        and len(changed) <= (_DRIFT * len(known) if len(known) >= _LARGE_LEDGER else 0)
    )


def _mute(run: Trajectory) -> RunOutline:
    """A retracted run can be looked at, but with no outcome it is evidence for nothing."""
    return replace(outline(run), outcome="unknown")
