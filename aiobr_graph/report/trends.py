"""Which troubles have become commoner or rarer lately, beyond chance."""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence

from aiobr_graph.model.queries import Row
from aiobr_graph.rdf.terms import Term, literal, text
from aiobr_graph.report.findings import Finding
from aiobr_graph.rules.statistics import by_task, mantel_haenszel, two_sided

LEAST_RUNS = 20
_LEVEL = 0.02
_ERRORS_TESTED = 10

_Cases = list[tuple[str, bool]]


def changes(
    runs: Iterable[Row], errors: Sequence[Finding], callers: Callable[[Term], Collection[str]]
) -> Iterator[tuple[dict[str, Term], dict[str, str]]]:
    """For each change, the parameters of `claims/trends.rq` and the words for its sentence.

    The newest quarter of the runs is set against the rest: each with those of its own set-up, and
    among them with the repeats of its task. An error counts among the `callers` of its action, so
    that a tool which has only come into use has not got worse.
    """
    timed = sorted((run for run in runs if run["started"]), key=lambda run: run["started"])
    if len(timed) < LEAST_RUNS:
        return
    since = timed[-max(len(timed) // 4, LEAST_RUNS // 2)]["started"]
    tested = errors[:_ERRORS_TESTED]

    def change(among: Sequence[Row], hit: Collection[str]) -> str | None:
        setups: defaultdict[object, tuple[_Cases, _Cases]] = defaultdict(lambda: ([], []))
        for run in among:
            setups[_setup(run)][run["started"] < since].append((run["taskKey"], run["run"] in hit))
        strata = [stratum for new, old in setups.values() for stratum in by_task(new, old)]
        new_hit, new, old_hit, old = (sum(each[n] for each in strata) for n in range(4))
        is_worse = new_hit * old > old_hit * new
        excess, variance, _ = mantel_haenszel(strata)
        p_value = two_sided((excess if is_worse else -excess) - 0.5, variance)
        if p_value * (1 + len(tested)) > _LEVEL:
            return None
        return "Worse" if is_worse else "Better"

    def dated(word: str) -> dict[str, Term]:
        return {"since": literal(since), "isWorse": literal(word == "Worse")}

    labelled = [run for run in timed if run["outcome"] != "unknown"]
    if word := change(labelled, {run["run"] for run in labelled if run["outcome"] == "failure"}):
        yield dated(word), {"change": word}
    for error in tested:
        action = text(error.value("name"))
        using = callers(action)
        if word := change([run for run in timed if run["run"] in using], error.runs):
            which = {"tool": text(error.value("trigger")), "kind": text(error.value("folded"))}
            names = {name: error.quoted(name) for name in ("name", "errorKind")}
            yield dated(word) | which | {"action": action}, {"change": word} | names


def _setup(run: Row) -> object:
    """Outside a benchmark, folders whose names differ only in digits are one set-up's days."""
    folder = re.sub(r"\d+", "", (run["path"] or "").rpartition("/")[0])
    return run["agent"], run["model"], run["job"] if run["task"] else folder
