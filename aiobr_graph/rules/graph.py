"""What the rules after `link` know of the runs: the rows of named queries over the graph."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import cache, cached_property
from operator import itemgetter
from typing import Any, NamedTuple

from aiobr_graph.model.queries import Row
from aiobr_graph.model.runs import Step, Trajectory
from aiobr_graph.rdf.sparql.evaluation import Query, prepare, python_results, python_value
from aiobr_graph.rdf.sparql.named import named_query
from aiobr_graph.rdf.terms import Term, iri, text
from aiobr_graph.rules.link.call import Call, Digests
from aiobr_graph.store.journal.transactions import Head, Journal
from aiobr_graph.store.trajectories import load_trajectory, lone_steps
from aiobr_graph.store.views.oxigraph import View


class StepRow(NamedTuple):
    """`error` is cut to its first 300 characters."""

    id: str
    trigger: str
    action: str
    transition_type: str
    status: str
    error: str | None = None
    error_kind: str | None = None
    signs: Sequence[str] = ()

    @property
    def failed(self) -> bool:
        return self.status == "error"

    @property
    def complained(self) -> bool:
        """It failed, and not as a command that only answers no, or names no cause."""
        return bool(self.error_kind) or (self.failed and "shell" not in self.signs)

    @property
    def done(self) -> bool:
        """A cancelled step did not fail, but neither was it done."""
        return self.status not in ("error", "cancelled")


class RunRow(NamedTuple):
    """`task` is its `aku:taskKey`, and `version` that of its last State."""

    id: str
    goal: str
    task: str
    outcome: str
    version: int
    steps: tuple[StepRow, ...]


class Retry(NamedTuple):
    """The step that tried a failed one again, with its `aku:retryResult` and `aku:retryChange`s."""

    step: str
    result: str
    changes: Sequence[str]


def _rows_sharing_text(results: Any) -> Any:
    """Many rows name the same step or fact. On some Pythons, `sys.intern` would never free them."""
    texts: dict[str, str] = {}

    def shared(term: Any) -> Any:
        value = python_value(term)
        return texts.setdefault(value, value) if type(value) is str else value

    return python_results(results, shared)


class Graph:
    """One state of a ledger's graph. `trajectory` reads a run whole, so it is only for samples."""

    def __init__(
        self,
        base: str,
        answer: Callable[[Query], list[Row]],
        trajectory: Callable[[str], Trajectory],
    ) -> None:
        self.base, self._answer, self.trajectory = base, answer, trajectory
        self._arguments: dict[str, dict[str, Digests]] = {}

    @classmethod
    def of(cls, journal: Journal, view: View, head: Head) -> "Graph":
        lone = cache(lambda: lone_steps(journal, head.seq))
        return cls(
            head.base,
            lambda query: view.evaluate(query, _rows_sharing_text),
            lambda run: lone().get(run) or load_trajectory(journal, run, until=head.seq),
        )

    def select(self, name: str, **parameters: Term) -> list[Row]:
        return self._answer(prepare(named_query(name).text, parameters))

    @cached_property
    def runs(self) -> list[RunRow]:
        """Those that are not retracted, oldest first."""
        return [run for run, is_lone_step in self._linked if not is_lone_step]

    @property
    def lone_steps(self) -> list[RunRow]:
        """Each Transition that came outside any run, as a run of one step."""
        return [run for run, is_lone_step in self._linked if is_lone_step]

    @cached_property
    def _linked(self) -> list[tuple[RunRow, bool]]:
        steps = defaultdict(list)
        for run, step in self._steps():
            steps[run].append(step)
        linked = []
        for row in {row["run"]: row for row in self.select("linked-runs")}.values():
            facts = (row[name] for name in ("run", "goal", "task", "outcome", "version"))
            linked.append((RunRow._make([*facts, tuple(steps[row["run"]])]), row["isLoneStep"]))
        return linked

    def _steps(self) -> Iterator[tuple[str, StepRow]]:
        errors, kinds, signs = {}, {}, defaultdict(list)
        for row in self.select("step-errors"):
            if row["errorKind"]:
                kinds[row["step"]] = row["errorKind"]
            else:
                errors[row["step"]] = row["error"]
        for row in self.select("step-signs"):
            signs[row["step"]].append(row["sign"])
        # An imported document may state a fact again, or another way. Each step counts once.
        rows = sorted(self.select("linked-steps"), key=itemgetter("place", "step", "action"))
        for row in {(row["run"], row["step"]): row for row in rows}.values():
            step = row["step"]
            # Other writers of the protocol give no status: a step that names no error was done.
            status = row["status"] or ("error" if step in errors else "ok")
            named = step, row["trigger"], row["action"], row["type"] or "action", status
            found = errors.get(step), kinds.get(step), signs.get(step, ())
            yield row["run"] or step, StepRow(*named, *found)

    @cached_property
    def retries(self) -> dict[str, Retry]:
        """By the step that failed."""
        changes, retries = defaultdict(list), {}
        for row in sorted(self.select("retries"), key=lambda row: row["change"] or ""):
            failed = row["failed"]
            if row["change"]:
                changes[failed].append(row["change"])
            retries[failed] = Retry(row["retry"], row["result"], changes[failed])
        return retries

    def mended(self, failed: StepRow) -> Retry | None:
        """The retry that worked, in the chain of retries that begins at this step."""
        retry = self.retries.get(failed.id)
        while retry and retry.result in ("same error", "other error"):
            retry = self.retries.get(retry.step)
        return retry if retry and retry.result == "worked" else None

    def arguments(self, step: StepRow) -> Digests:
        """A digest of each argument, by which two calls can be compared."""
        tool = step.trigger
        if tool not in self._arguments:
            self._arguments[tool] = {
                row["step"]: Call(Step(tool, arguments=row["arguments"])).comparable
                for row in self.select("tool-arguments", tool=text(tool))
            }
        return self._arguments[tool].get(step.id, ())

    def call(self, step: StepRow) -> Call:
        """With its arguments, its result and its whole error."""
        rows = self.select("call", step=iri(step.id))
        fields: dict[str, Any] = rows[0] if rows else {"trigger": step.trigger}
        return Call(Step(**fields))

    @cached_property
    def causes(self) -> dict[str, str]:
        """For each failed step whose cause is known, its `aku:knownCause`."""
        return {row["step"]: row["cause"] for row in self.select("step-causes")}

    @cached_property
    def facts(self) -> dict[str, list[str]]:
        """For each step, what was known before its call."""
        facts = defaultdict(list)
        for row in self.select("call-facts"):
            facts[row["step"]].append(row["fact"])
        return facts
