"""Inspect's logs. A sample's target and metadata are never read, and of a score only the value."""

from collections.abc import Iterator
from typing import Any

from aiobr_graph.files.json_records import Record
from aiobr_graph.importers.fields import (
    dig,
    first,
    name_of,
    number_of,
    objects,
    outcome_of,
    text_of,
    time_of,
    verdict_of,
)
from aiobr_graph.importers.formats.inspect_events import Solver
from aiobr_graph.importers.log_file import LogFile
from aiobr_graph.model.runs import RunRecord

NAME = "inspect"
_GRADES = {"C": 1.0, "P": 0.5, "I": 0.0, "N": 0.0, "success": 1.0, "failure": 0.0}
_LIMITS = {"time": "timeout", "working": "timeout", "operator": "cancelled"}
_ERRORS = {"CancelledError": "cancelled", "RateLimitError": "quota"}


def recognise(record: Record) -> str | None:
    """`inspect`, if this is the log of an evaluation."""
    named = (dig(record.value, "eval", key) for key in ("run_id", "task", "model"))
    return NAME if all(each is not None for each in named) else None


def read(log: LogFile) -> Iterator[RunRecord]:
    """A run for each epoch of each sample, and one for each agent that a tool ran."""
    for record in log.records():
        if not recognise(record):
            raise record.error("is no log of Inspect, with `eval.run_id`, `task` and `model`")
        for sample in record.field("samples").objects():
            yield from _runs(record.get("eval"), sample, log)


def _runs(evaluation: dict[str, Any], sample: Record, log: LogFile) -> Iterator[RunRecord]:
    number, solver = name_of(sample.get("id")), Solver(sample, evaluation["model"])
    if number is None:
        raise sample.error("has no `id`")
    # A retried evaluation copies its finished samples, and runs the others again.
    began = next((event.get("timestamp") for event in objects(sample.get("events"))), None)
    older_id = f"{first(evaluation, 'task_id', 'run_id')}/{number}/{sample.get('epoch')}/{began}"
    own = f"{NAME}:{name_of(sample.get('uuid')) or older_id}"
    asked, tags = solver.resolved(sample.get("input")), evaluation.get("tags")
    requests = [each.get("content") for each in objects(asked) if each.get("role") == "user"]
    shared = {
        "agent": name_of(evaluation.get("solver")) or NAME,
        "tags": tuple(filter(None, map(name_of, tags))) if isinstance(tags, list) else (),
        "revisable": True,
        "line": sample.line,
    }
    for key in ("started_at", "completed_at"):
        solver.main.set_time(time_of(sample.get(key)))
    yield solver.main.record(
        own,
        task=f"{evaluation['task']}/{number}",
        goal=text_of(requests[-1] if requests else asked) or None,
        ended_by=_ending(sample, solver.finished),
        **verdict_of({"reward": _reward(evaluation.get("headline_metric"), sample, log)}),
        **shared,
    )
    for path, transcript in solver.subagents:
        parent = f"{own}{path.rpartition('/')[0]}"
        yield transcript.record(f"{own}{path}", parent_id=parent, **shared)


def _reward(headline: Any, sample: Record, log: LogFile) -> float | None:
    """The score that Inspect puts first: the task's headline metric, or else the first scorer's."""

    def chosen(values: Any, name: Any) -> Any:
        if not isinstance(values, dict):
            return values
        key = name if isinstance(name, str) and name in values else next(iter(values), None)
        if len(values) > 1:
            log.notify("Samples with several scores, of which only one is the reward", str(key))
        return values.get(key)

    score = chosen(first(sample.value, "scores", "score"), dig(headline, "scorer"))
    value = chosen(dig(score, "value") if sample.get("scores") else score, dig(headline, "score"))
    # NaN is Inspect's mark for a sample that its scorer could not judge.
    if value in (None, "NaN") or sample.get("invalidation"):
        return None
    reward = _GRADES.get(outcome_of(value) or text_of(value), number_of(value))
    if reward is None:
        log.report_verdicts({"reward": value}, sample)
    return reward


def _ending(sample: Record, finished: bool) -> str | None:
    """An error after the solver has `finished` is the scorer's."""
    if limit := sample.get("limit"):
        return _LIMITS.get(text_of(dig(limit, "type")), "limit")
    if finished or not sample.get("error"):
        return None
    message = text_of(dig(sample.value, "error", "message"))
    return next((ending for name, ending in _ERRORS.items() if name in message), "crash")
