"""The runs that a run started, such as its sub-agents'. A fork of a session is none of them."""

import re
from collections import defaultdict
from collections.abc import Iterable
from pathlib import PurePosixPath

from aiobr_graph.rdf.terms import AKU
from aiobr_graph.store.catalogue import is_run
from aiobr_graph.store.journal.transactions import Reader
from aiobr_graph.store.trajectories import load_trajectory

_LINK = re.compile(f"{AKU.parentRun} <([^>]+)>".encode())
# The first version of the readers that marks a fork.
_MARKING = 3


def with_sub_runs(reader: Reader, runs: Iterable[str]) -> list[str]:
    """These runs, then those that they started, however deep."""
    started = defaultdict(set)
    for entry in reader.entries():
        if entry.payload and entry.subject == entry.graph:
            for parent in _LINK.findall(entry.payload):
                started[parent.decode()].add(entry.subject)
    found = list(runs)
    for parent in found:
        children = sorted(started.pop(parent, set()).difference(found))
        found += [child for child in children if _was_started_by(reader, child, parent)]
    return found


def _was_started_by(reader: Reader, run: str, parent: str) -> bool:
    if not is_run(reader, run):
        return False
    child = load_trajectory(reader, run)
    if child.parent_run != parent or child.forked:
        return False
    if (child.reader_version or _MARKING) >= _MARKING or not is_run(reader, parent):
        return True
    if child.agent == "claude-code" and child.log:
        inside = child.log == load_trajectory(reader, parent).log
        return inside or PurePosixPath(child.log).name.startswith("agent-")
    if child.agent == "codex":
        return any("spawn" in step.trigger for step in load_trajectory(reader, parent).steps)
    return True
