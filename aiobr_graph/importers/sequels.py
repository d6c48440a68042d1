"""What a stored run gains, from two readings of only the end of its source: then, and now.

Whatever that window lacks, it lacks both times. So if the earlier reading ends as the stored run
does, the difference is what the whole source would add. Where that is not sure, it is read whole.
"""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from aiobr_graph.importers.readers import VERSION
from aiobr_graph.importers.staging import Sequel, StagedRun, validated_triples
from aiobr_graph.model.runs import RunRecord, Step, Trajectory, under_model, usages
from aiobr_graph.model.usage import TOKEN_KINDS, usage_in
from aiobr_graph.rdf.terms import AKU, ntriples
from aiobr_graph.rdf.trajectories import run_triples
from aiobr_graph.store.catalogue import record_key
from aiobr_graph.store.intake import Intake
from aiobr_graph.store.journal.transactions import Journal
from aiobr_graph.store.trajectories import End, load_end


class UnsureError(Exception):
    """This window does not tell what the whole would."""


def require(condition: object) -> None:
    if not condition:
        raise UnsureError


@dataclass(frozen=True)
class Extent:
    """How many steps a source has given a run, and how many tokens of each model."""

    steps: int
    tokens: dict[str, int]


def extent_of(run: RunRecord) -> Extent:
    tokens: Counter[str] = Counter()
    for usage in usages(run):
        tokens[usage.model or ""] += usage.tokens
    return Extent(len(run.steps), dict(tokens))


class Continued(NamedTuple):
    """`record` is the later reading, with the whole run's cost and tokens."""

    record: RunRecord
    staged: StagedRun
    extent: Extent
    stored: End


def continued(
    journal: Journal,
    iri: str,
    extent: Extent,
    then: RunRecord,
    now: RunRecord,
    file: str,
    earlier: End | None = None,
) -> Continued:
    """The window's first half, in which something may be missing, only has to stay as it was."""
    offset = extent.steps - len(then.steps)
    skipped = max(_first_turn(then.steps), len(then.steps) // 2)
    require(offset >= 0 and skipped < len(then.steps) <= len(now.steps))
    # Without tokens to compare, the window might give them to other steps than the whole does.
    require(not extent.tokens or any(map(usage_in, then.steps[skipped:])))
    stored = load_end(journal, iri, offset + skipped, earlier)
    if stored is None or (stored.steps, stored.run.reader_version) != (extent.steps, VERSION):
        raise UnsureError
    run = stored.run
    then, now = (replace(each, model=each.model or run.model) for each in (then, now))
    tokens = Counter(extent.tokens)
    tokens.update(extent_of(now).tokens)
    tokens.subtract(extent_of(then).tokens)
    # Under another model, every step would name its own anew.
    others = (count for model, count in tokens.items() if model != (run.model or ""))
    require(all(count < tokens[run.model or ""] for count in others))
    require(tokens.keys() == extent.tokens.keys() and then.agent == now.agent)
    then, now = (_as_part(each, run.model, offset) for each in (then, now))
    pairs = zip(then.steps, now.steps, strict=False)
    require(all(old.model == new.model for old, new in pairs if usage_in(old)))
    require(_settled(then, skipped, offset) == _settled(now, skipped, offset))

    spare, intake = Intake(journal.settings()), Intake(journal.settings())
    before = dict.fromkeys(run_triples(_ending(stored, then, skipped, offset, spare)))
    require(before.keys() == {triple for triple in stored.triples if triple[1] != AKU.worldVersion})
    facts = intake.facts(_facts(run, then, now))
    whole = replace(_ending(stored, now, skipped, offset, intake), **facts)
    after = dict.fromkeys(validated_triples(whole))
    staged = StagedRun(
        file=file,
        iri=iri,
        keys=tuple(record_key(each) for each in now.record_ids if each not in then.record_ids),
        steps=len(now.steps) - len(then.steps),
        triples=ntriples(triple for triple in after if triple not in before),
        artifacts=intake.artifacts,
        redacted=max(intake.redactor.count - spare.redactor.count, 0),
        time=run.started_at.timestamp() if run.started_at else None,
        sequel=Sequel(stored.seq, extent.steps, [each for each in before if each not in after]),
    )
    record = replace(now, cost=whole.cost, tokens=whole.tokens)
    return Continued(record, staged, Extent(offset + len(now.steps), dict(tokens)), stored)


def _ending(stored: End, part: RunRecord, skipped: int, offset: int, intake: Intake) -> Trajectory:
    """The stored run, with no steps but those of `part` beyond the `skipped` ones."""
    run, state, last = stored.run, dict(stored.state), offset + skipped
    early = (each for each in run.other_usage if (each.steps_before or 0) <= last)
    late = (each for each in part.other_usage if (each.steps_before or 0) > last)
    words = {name: getattr(part, name) for name in ("closing_messages", "answer", "closing_cue")}
    said = intake.facts(words | {"other_usage": tuple(late)})
    placed = enumerate(part.steps[skipped:], last + 1)
    steps = tuple(intake.step(step, run.id, position, state) for position, step in placed)
    said["other_usage"] = (*early, *said["other_usage"])
    return replace(run, steps=steps, **said)


def _first_turn(steps: tuple[Step, ...]) -> int:
    """How many steps the first turn has, of which the window may hold only a part."""
    group = steps[0].parallel_group if steps else None
    return max(n for n, step in enumerate(steps, 1) if step.parallel_group == group) if group else 1


def _as_part(record: RunRecord, model: str | None, offset: int) -> RunRecord:
    """The record as the end of a run of this model, in which `offset` steps go before it."""
    require(all(each.steps_before is not None for each in record.other_usage))
    record = under_model(record, model)
    return replace(
        record,
        steps=tuple(
            replace(s, parallel_group=s.parallel_group and str(int(s.parallel_group) + offset))
            for s in record.steps
        ),
        other_usage=tuple(
            replace(u, steps_before=(u.steps_before or 0) + offset) for u in record.other_usage
        ),
    )


def _settled(record: RunRecord, skipped: int, offset: int) -> tuple[Any, ...]:
    early = [each for each in record.other_usage if (each.steps_before or 0) <= offset + skipped]
    return record.steps[:skipped], early


def _facts(run: Trajectory, then: RunRecord, now: RunRecord) -> dict[str, Any]:
    """The stored run's own facts, after what the window has gained."""

    def of_times(choose: Callable[..., Any], name: str) -> Any:
        return choose(filter(None, (getattr(run, name), getattr(now, name))), default=None)

    # A stated cost is a sum or a running total. Either grows by as much as the window's.
    require(now.cost == then.cost or None not in (run.cost, then.cost, now.cost))
    gained = (now.cost or 0) - (then.cost or 0)
    facts = {
        "goal": run.goal or now.goal,
        "project": run.project or now.project,
        "started_at": of_times(min, "started_at"),
        "ended_at": of_times(max, "ended_at"),
        "ended_by": now.ended_by,
        "cost": (run.cost or 0) + gained if gained else run.cost,
    }
    for name in ("tokens", *TOKEN_KINDS):
        held, old, new = (getattr(each, name) for each in (run, then, now))
        require((held is None) == (old is None) == (new is None))
        facts[name] = None if held is None else held + new - old
    return facts
