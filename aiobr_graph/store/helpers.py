"""Sharing long work among processes, one for each core.

A helper only saves time. A job that it fails at, for whatever cause, is left to the caller, who
then meets any error itself.
"""

import os
import pickle
import signal
import subprocess
import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from itertools import islice
from queue import SimpleQueue
from typing import Any, TypeVar

from aiobr_graph.collector import collect_seldom
from aiobr_graph.processes import start_module
from aiobr_graph.store.journal.transactions import Journal

Job = TypeVar("Job")
Result = TypeVar("Result")

# A job is about a tenth of a second's work, and a helper takes three times that to start.
_JOBS_A_HELPER = 4
_STEPS_A_JOB = 200
# What reading a run costs, apart from its steps.
_STEPS_A_RUN = 3
_MOST_HELPERS = 8
_JOBS_AHEAD = 24
# A thread waits for the interpreter's lock at each piece that it reads.
_PIPE_BYTES = 2**20


def in_jobs(items: Iterable[Job], weight: Callable[[Job], float]) -> list[list[Job]]:
    """The items in order, in lists that each weigh about 1."""
    jobs: list[list[Job]] = []
    room = 0.0
    for item in items:
        if (own := weight(item)) > room or not jobs:
            jobs.append([])
            room = 1.0
        jobs[-1].append(item)
        room -= own
    return jobs


def jobs_of_runs(lengths: Iterable[tuple[str, int]]) -> list[list[str]]:
    """From each run with its number of steps."""
    jobs = in_jobs(lengths, lambda row: (row[1] + _STEPS_A_RUN) / _STEPS_A_JOB)
    return [[run for run, _ in job] for job in jobs]


@contextmanager
def helping(
    journal: Journal, work: Callable[[Journal, Job], Result], jobs: Sequence[Job | None]
) -> Iterator[Iterator[Result | None]]:
    """What `work` gives for each job, in order, or None for one that the caller must do.

    That is every job, where they are too few to be worth a helper.
    """
    count = min(_cores(), _MOST_HELPERS, sum(job is not None for job in jobs) // _JOBS_A_HELPER)
    if count < 2:
        yield (None for _ in jobs)
        return
    from concurrent.futures import ThreadPoolExecutor

    idle: SimpleQueue[subprocess.Popen[bytes] | None] = SimpleQueue()

    def ask(job: Job | None) -> Result | None:
        helper, result = idle.get(), None
        with suppress(Exception):
            if job is not None and helper and helper.stdin and helper.stdout:
                helper.stdin.write(pickle.dumps((journal.address, work, job)))
                helper.stdin.flush()
                result = pickle.load(helper.stdout)
        idle.put(helper)
        return result

    with ExitStack() as started:
        threads = ThreadPoolExecutor(count, "aiobr-helper")
        helpers = [_started(started) for _ in range(count)]
        started.callback(threads.shutdown, cancel_futures=True)
        for helper in helpers:
            idle.put(helper)
            if helper:
                started.callback(helper.kill)
        waiting = iter(jobs)
        asked = deque(threads.submit(ask, job) for job in islice(waiting, _JOBS_AHEAD))

        def results() -> Iterator[Result | None]:
            while asked:
                asked.extend(threads.submit(ask, job) for job in islice(waiting, 1))
                yield asked.popleft().result()

        yield results()


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _started(stack: ExitStack) -> "subprocess.Popen[bytes] | None":
    pipes: dict[str, Any] = dict.fromkeys(("stdin", "stdout"), subprocess.PIPE)
    stack.enter_context(suppress(BrokenPipeError))
    with suppress(OSError):
        return stack.enter_context(start_module(__name__, pipesize=_PIPE_BYTES, **pipes))
    return None


def _serve() -> None:
    """It ends at its next read or write once the process that started it is gone."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    collect_seldom()
    # What a plug-in prints must not get among the results.
    results = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    while True:
        address, work, job = pickle.load(sys.stdin.buffer)
        result = pickle.dumps(None)
        with suppress(Exception), closing(Journal.open(address, create=False)) as journal:
            result = pickle.dumps(work(journal, job))
        results.write(result)
        results.flush()


if __name__ == "__main__":
    _serve()
