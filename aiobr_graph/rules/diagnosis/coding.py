"""Work on code. Two attempts at it differ in nearly every call, so only its checks are compared."""

import re
from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

from aiobr_graph.rules.graph import Graph, RunRow
from aiobr_graph.text import programs
from aiobr_graph.text.shell import is_shell

_RUNS_CODE = re.compile(r"python|jupyter|patch|editor", re.IGNORECASE)
_TIDYING = ("rm", "git rm")


class LastCheck(NamedTuple):
    """`state` is `passed`, `check` (it failed) or `unchecked`. `at` is the index of the check or
    else of the last edit, and `subject` its command or its file.
    """

    state: str
    at: int
    subject: str


class Coding:
    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        self._written, self._checks = dict[str, str](), dict[str, tuple[str, str]]()
        for row in graph.select("edits-and-checks"):
            if row["path"]:
                self._written.setdefault(row["step"], row["path"])
            else:
                self._checks[row["step"]] = row["result"], row["command"]

    def is_coding(self, run: RunRow) -> bool:
        """It wrote a file, or a third of its steps ran commands or code."""
        running = sum(bool(is_shell(s.trigger) or _RUNS_CODE.search(s.trigger)) for s in run.steps)
        return 3 * running >= len(run.steps) > 0 or any(s.id in self._written for s in run.steps)

    def fault(self, run: RunRow, solved: Sequence[RunRow]) -> LastCheck | None:
        """A last check that failed or is lacking, where most successes ended on one that passed.

        `solved` are those at its task. If there are none, all successful work on code serves.
        """
        last = self._last_check(run)
        if last is None or last.state == "passed":
            return None
        return last if (self._mostly_pass(solved) if solved else self._all_mostly_pass) else None

    @cached_property
    def _all_mostly_pass(self) -> bool:
        solved = (run for run in self._graph.runs if run.outcome == "success")
        return self._mostly_pass([run for run in solved if self.is_coding(run)])

    def _mostly_pass(self, runs: Sequence[RunRow]) -> bool:
        checks = filter(None, map(self._last_check, runs))
        return 2 * sum(each.state == "passed" for each in checks) > len(runs)

    def _last_check(self, run: RunRow) -> LastCheck | None:
        """None if it ran another program since, which may have been a check of its own making."""
        has_run_more = False
        for at, step in reversed(list(enumerate(run.steps))):
            if step.id in self._checks:
                result, command = self._checks[step.id]
                if result == "passed":
                    return LastCheck("passed", at, command)
                return None if has_run_more else LastCheck("check", at, command)
            is_command = "shell" in step.signs or is_shell(step.trigger)
            is_looking = step.action.startswith("git ") or step.action in _TIDYING
            if is_command and not is_looking and programs.weight(step.action) == programs.OWN_WORK:
                has_run_more = True
            if step.id in self._written and step.action not in _TIDYING:
                return None if has_run_more else LastCheck("unchecked", at, self._written[step.id])
        return None
