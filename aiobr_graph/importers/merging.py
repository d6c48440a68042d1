"""Joining a log's record of a run with what the ledger already holds of it."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from aiobr_graph.model.runs import Message, Trajectory, Transition, usages
from aiobr_graph.model.usage import STEP_USAGE, TOKEN_KINDS
from aiobr_graph.rdf.trajectories import step_iri
from aiobr_graph.redaction.secrets import REDACTED

_START_FIELDS = ("goal", "task", "values")
_END_FIELDS = ("answer", "closing_cue", "closing_messages")
_LATE_FIELDS = ("cue", "said", "result", "parallel_group", "cancelled_by", "feedback")


class DisagreementError(Exception):
    """The record and the stored run differ in a way that growth does not explain."""


def merge(stored: Trajectory, record: Trajectory, *, same_id: bool = False) -> Trajectory:
    """The stored run with the record's late steps, results and outcome.

    A record that is an earlier state of the stored run changes nothing. With `same_id` the two are
    known to be one run, so either may supply what the other lacks: a trace exports the span with
    the user's message after the spans of its tools.
    """
    if same_id:
        stored, record = _with_latest_goal(stored, record)
    for name in _START_FIELDS:
        _agreed(name, getattr(stored, name), getattr(record, name))
    steps = _merged_steps(stored, record, same_id)
    ending = _merged_ending(stored, record)
    labelled = stored.labelled_at is not None
    outcomes = (None if run.outcome == "unknown" else run.outcome for run in (stored, record))
    # A log's path is from its folder, so the two are taken together.
    origin = record if not stored.log or (record.log_folder and not stored.log_folder) else stored
    merged = replace(
        stored,
        steps=steps,
        outcome=stored.outcome if labelled else _agreed("outcome", *outcomes) or "unknown",
        agent=stored.agent or record.agent,
        tags=tuple(sorted({*stored.tags, *record.tags})),
        log=origin.log,
        log_folder=origin.log_folder,
        project=stored.project or record.project,
        parent_run=stored.parent_run or record.parent_run,
        forked=stored.forked or record.forked,
        started_at=min(filter(None, (stored.started_at, record.started_at)), default=None),
        **{
            name: _agreed(name, getattr(stored, name), getattr(record, name))
            for name in ("goal", "task", "reward")
        },
        cost=_greater(stored.cost, record.cost),
        ended_at=_greater(stored.ended_at, record.ended_at),
        # A session that was cut off may have been taken up again.
        ended_by=record.ended_by
        or (None if _extent(record) > _extent(stored) else stored.ended_by),
        failed_tests=record.failed_tests or stored.failed_tests,
        test_count=record.test_count or stored.test_count,
        **ending,
    )
    less, more = sorted((stored, record), key=lambda run: (run.tokens or 0, bool(usages(run))))
    return _with_usage_of(more, replace(merged, model=stored.model or less.model or more.model))


def _with_usage_of(counted: Trajectory, run: Trajectory) -> Trajectory:
    """The run with the tokens of one of its records. A reply's are often logged after its calls."""
    if counted.tokens is None:
        return run
    steps = list(run.steps)
    for at, (step, source) in enumerate(zip(run.steps, counted.steps, strict=False)):
        fields = {name: getattr(source, name) for name in STEP_USAGE}
        if any(getattr(step, name) != value for name, value in fields.items()):
            steps[at] = replace(step, **fields)
    totals = {name: getattr(counted, name) for name in ("tokens", "other_usage", *TOKEN_KINDS)}
    return replace(run, steps=tuple(steps), model=counted.model or run.model, **totals)


def merge_across_redaction(stored: Trajectory, record: Trajectory) -> Trajectory:
    """As `merge`, where the two were redacted differently. What is stored stays as it is."""
    steps = list(record.steps)
    for at, (old, new) in enumerate(zip(stored.steps, record.steps, strict=False)):
        if REDACTED not in repr((old.trigger, old.arguments, new.trigger, new.arguments)):
            _require_same(old, new, ["trigger", "arguments"])
        ended = replace(old, feedback=old.feedback or new.feedback)
        steps[at] = new if old.status == "unknown" else ended
    sizes = [(len(run.steps), len(run.closing_messages)) for run in (record, stored)]
    if sizes[0] < sizes[1]:
        return stored
    kept = {name: getattr(stored, name) or getattr(record, name) for name in _START_FIELDS}
    if sizes[0] == sizes[1]:
        kept |= {name: getattr(stored, name) for name in _END_FIELDS}
    begun = replace(stored, steps=(), answer=None, closing_cue=None, closing_messages=())
    return merge(begun, replace(record, steps=tuple(steps), **kept))


def correct(stored: Trajectory, record: Trajectory) -> Trajectory:
    """The record as a replacement for the stored run, keeping the user's labels, tags and scope."""
    keep_outcome = stored.labelled_at is not None or record.outcome == "unknown"
    return replace(
        record,
        id=stored.id,
        steps=tuple(replace(s, id=step_iri(stored.id, s.position)) for s in record.steps),
        outcome=stored.outcome if keep_outcome else record.outcome,
        reward=stored.reward if record.reward is None else record.reward,
        task=record.task or stored.task,
        agent=stored.agent or record.agent,
        tags=tuple(sorted({*stored.tags, *record.tags})),
        parent_run=record.parent_run or stored.parent_run,
        forked=record.forked if record.parent_run else stored.forked,
        scope=stored.scope,
        labelled_at=stored.labelled_at,
        retracted_at=stored.retracted_at,
    )


def _with_latest_goal(stored: Trajectory, record: Trajectory) -> tuple[Trajectory, Trajectory]:
    """Both runs with the later goal, if the user rewound and asked again before the first step."""

    def first_cue(run: Trajectory) -> str:
        return (run.steps[0].cue if run.steps else run.closing_cue) or ""

    earlier, later = sorted((stored, record), key=lambda run: len(first_cue(run)))
    if earlier.steps or not later.goal or not first_cue(later).startswith(first_cue(earlier)):
        return stored, record
    if later.goal not in first_cue(later)[len(first_cue(earlier)) :]:
        return stored, record
    return replace(stored, goal=later.goal), replace(record, goal=later.goal)


def _greater(stored: Any, new: Any) -> Any:
    return max((value for value in (stored, new) if value is not None), default=None)


def _agreed(what: str, stored: Any, new: Any) -> Any:
    if stored is not None and new is not None and stored != new:
        raise DisagreementError(
            f"its {what} is {_short_repr(new)}, but the earlier has {_short_repr(stored)}"
        )
    return new if stored is None else stored


def _short_repr(value: Any) -> str:
    text = repr(value)
    return text if len(text) <= 80 else f"{text[:77]}..."


def _merged_ending(stored: Trajectory, record: Trajectory) -> dict[str, Any]:
    """The fields for what was said after the last step, which a later step takes over."""
    fuller = max((stored, record), key=_extent)
    ending: dict[str, Any] = {"closing_messages": fuller.closing_messages}
    for name, within in (("answer", "said"), ("closing_cue", "cue")):
        old, new = getattr(stored, name) or "", getattr(record, name) or ""
        if len(stored.steps) == len(record.steps):
            earlier, later = sorted((old, new), key=len)
            ending[name] = later or None
        elif len(stored.steps) < len(record.steps):
            earlier, later = old, getattr(record.steps[len(stored.steps)], within) or ""
            ending[name] = new or None
        else:
            earlier, later = new, getattr(stored.steps[len(record.steps)], within) or ""
        if earlier not in later:
            raise DisagreementError(
                f"what was said after step {min(len(stored.steps), len(record.steps))} is "
                f"{_short_repr(earlier)} in one and {_short_repr(later)} in the other"
            )
    return ending


def _extent(run: Trajectory) -> tuple[int, int]:
    return len(run.steps), _length(run.closing_messages)


def _length(messages: Sequence[Message]) -> int:
    return sum(len(message.text) for message in messages)


def _merged_steps(stored: Trajectory, record: Trajectory, same_id: bool) -> tuple[Transition, ...]:
    pairs = list(zip(stored.steps, record.steps, strict=False))
    for old, new in pairs:
        _require_same_call(old, new, same_id)
    if len(record.steps) <= len(stored.steps) and not any(_adds_to(*pair) for pair in pairs):
        return stored.steps
    # A late result changes the deltas after it, and the record's were computed with it.
    steps = [_merged_step(old, new) for old, new in pairs]
    steps += (*stored.steps[len(pairs) :], *record.steps[len(pairs) :])
    return tuple(replace(step, id=step_iri(stored.id, step.position)) for step in steps)


def _adds_to(old: Transition, new: Transition) -> bool:
    filled = any(
        getattr(old, name) is None and getattr(new, name) is not None for name in _LATE_FIELDS
    )
    return filled or old.status == "unknown" != new.status


def _merged_step(old: Transition, new: Transition) -> Transition:
    """The version of a step that has its result, with whatever only the other one has."""
    lacks_result = new.status == "unknown" or (new.result is None and old.result is not None)
    kept, other = (old, new) if lacks_result and old.status != "unknown" else (new, old)
    # What a command had printed while it ran is not its result once it has failed.
    late = (name for name in _LATE_FIELDS if name != "result" or kept.status in ("ok", "unknown"))
    gaps = {name: getattr(other, name) for name in late if getattr(kept, name) is None}
    return replace(kept, messages=max(kept.messages, other.messages, key=_length), **gaps)


def _require_same_call(old: Transition, new: Transition, same_id: bool) -> None:
    names = ["trigger", "arguments", "cue", "said"]
    if "unknown" not in (old.status, new.status):
        names += ["status", "error"]
        # Under another size limit the same result has another summary, or none.
        if (old.artifact is None) == (new.artifact is None):
            names.append("result" if old.artifact is None else "artifact")
    if same_id:
        names = [
            n
            for n in names
            if n not in _LATE_FIELDS or None not in (getattr(old, n), getattr(new, n))
        ]
    _require_same(old, new, names)


def _require_same(old: Transition, new: Transition, names: list[str]) -> None:
    for name in names:
        if getattr(old, name) != getattr(new, name):
            raise DisagreementError(
                f"step {old.position} has the {name} {_short_repr(getattr(new, name))}, "
                f"but the earlier has {_short_repr(getattr(old, name))}"
            )
