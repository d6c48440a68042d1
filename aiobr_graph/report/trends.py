"""Which troubles have become commoner or rarer lately, beyond chance."""

from collections.abc import Collection, Iterable, Iterator, Sequence

from aiobr_graph.model.queries import Row
from aiobr_graph.rdf.terms import Term, literal, text
from aiobr_graph.report.findings import Finding
from aiobr_graph.rules.statistics import stratified_p_value

LEAST_RUNS = 20
_LEVEL = 0.02
_ERRORS_TESTED = 10


def changes(
    runs: Iterable[Row], errors: Sequence[Finding]
) -> Iterator[tuple[dict[str, Term], dict[str, str]]]:
    """For each change, the parameters of `claims/trends.rq` and the words for its sentence.

    The newest quarter of the runs is set against the rest. Repeats of a task compare as such.
    """
    timed = sorted((run for run in runs if run["started"]), key=lambda run: run["started"])
    if len(timed) < LEAST_RUNS:
        return
    since = timed[-max(len(timed) // 4, LEAST_RUNS // 2)]["started"]
    tested = errors[:_ERRORS_TESTED]

    def change(among: Sequence[Row], hit: Collection[str]) -> str | None:
        new = [(_stratum(run), run["run"] in hit) for run in among if run["started"] >= since]
        old = [(_stratum(run), run["run"] in hit) for run in among if run["started"] < since]
        is_worse = sum(bad for _, bad in new) * len(old) > sum(bad for _, bad in old) * len(new)
        p_value = stratified_p_value(new, old) if is_worse else stratified_p_value(old, new)
        if p_value * (1 + len(tested)) > _LEVEL:
            return None
        return "Worse" if is_worse else "Better"

    def dated(word: str) -> dict[str, Term]:
        return {"since": literal(since), "isWorse": literal(word == "Worse")}

    labelled = [run for run in timed if run["outcome"] != "unknown"]
    if word := change(labelled, {run["run"] for run in labelled if run["outcome"] == "failure"}):
        yield dated(word), {"change": word}
    for error in tested:
        if word := change(timed, error.runs):
            which = {"tool": text(error.value("trigger")), "kind": text(error.value("folded"))}
            names = {name: error.quoted(name) for name in ("name", "errorKind")}
            yield dated(word) | which, {"change": word} | names


def _stratum(run: Row) -> str:
    return repr((run["agent"], run["taskKey"]))
