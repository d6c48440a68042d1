"""Reading a log that has grown from where the last reading ended.

A window of its last lines is read twice: as far as it went then, and as far as it goes now.
Whatever the window lacks, it lacks both times, so the difference is what the stored runs must gain.
Where that is not sure, the caller reads the log whole.
"""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

from ahocorasick_rs import BytesAhoCorasick

from aiobr_graph.files.json_records import read_records
from aiobr_graph.files.sources import text_source
from aiobr_graph.importers import readers
from aiobr_graph.importers.log_file import Notices, Notify, RecordIndex, ignore
from aiobr_graph.importers.marks import Extent
from aiobr_graph.importers.staging import Sequel, StagedRun, validated_triples
from aiobr_graph.model.errors import InvalidDataError, UnreadableError
from aiobr_graph.model.runs import RunRecord, Step, Trajectory, under_model, usages
from aiobr_graph.model.usage import TOKEN_KINDS, usage_in
from aiobr_graph.rdf.terms import AKU, ntriples
from aiobr_graph.rdf.trajectories import run_triples
from aiobr_graph.store.catalogue import record_key
from aiobr_graph.store.intake import Intake
from aiobr_graph.store.journal.transactions import Journal
from aiobr_graph.store.trajectories import load_end

WINDOWS = (2**18, 2**21, 2**24)
"""In bytes. A log that is no larger than twice the first is read whole."""
_CHUNK = 2**22
_TOTALS = ("tokens", *TOKEN_KINDS)


class _UnsureError(Exception):
    """This window does not tell what the whole log would."""


class Growth(NamedTuple):
    """`new` runs lie wholly in the window. The others are stored, and have gained a sequel."""

    new: list[RunRecord]
    sequels: list[tuple[RunRecord, StagedRun, Extent]]
    unchanged: int


def extent_of(run: RunRecord) -> Extent:
    tokens: Counter[str] = Counter()
    for usage in usages(run):
        tokens[usage.model or ""] += usage.tokens
    return Extent(len(run.steps), dict(tokens))


class GrownLog(NamedTuple):
    """A file that went as far as `before` when it gave its runs these `extents`."""

    path: Path
    name: str
    format: str
    before: int
    size: int
    extents: Mapping[str, Extent]

    def read(self, journal: Journal, index: RecordIndex, notify: Notify) -> Growth | None:
        for width in WINDOWS:
            with suppress(_UnsureError, InvalidDataError, UnreadableError, OSError):
                if 2 * (width + self.size - self.before) <= self.size:
                    return self._read_window(width, journal, index, notify)
        return None

    def _read_window(
        self, width: int, journal: Journal, index: RecordIndex, notify: Notify
    ) -> Growth:
        earlier, later = Notices(), Notices()
        then, now = (
            {index.iri(run.id): run for run in self._runs(text, notices.add, index)}
            for text, notices in zip(self._window(width), (earlier, later), strict=True)
        )
        _require(then.keys() <= now.keys())
        new, sequels = [], []
        for iri, run in now.items():
            if run == then.get(iri):
                continue
            if run.is_excerpt or not (iri in then or iri in self.extents):
                new.append(run)
            else:
                _require(iri in then and iri in self.extents)
                sequels.append(self._sequel(journal, iri, then[iri], run))
        for each in later.report().passed_over:
            if (count := each.count - earlier.count(each.what)) > 0:
                notify(each.what, each.examples[-1], count)
        return Growth(new, sequels, len(self.extents) - len(sequels))

    def _runs(self, text: bytes, notify: Notify, index: RecordIndex) -> Iterator[RunRecord]:
        source = text_source(self.name, text)
        return readers.read_log(source, format=self.format, notify=notify, index=index)

    def _window(self, width: int) -> tuple[bytes, bytes]:
        """The first line, which may name the session, and the last ones. The others are blank."""
        with self.path.open("rb") as file:
            first = file.readline(_CHUNK)
            file.seek(self.before - width)
            file.readline()
            start = file.tell()
            _require(len(first) <= start < self.before and first.endswith(b"\n"))
            old, added = file.read(self.before - start), file.read(self.size - self.before)
            lines = text_source(self.name, first + old[old.rfind(b"\n") + 1 :] + added)
            names: set[str] = set()
            for record in read_records(lines, ignore):
                found = readers.references(self.format, record) if record.line > 1 else ()
                _require(found is not None)
                names.update(found or ())
            file.seek(len(first))
            head = first + b"\n" * _lines_without(names, file, start)
        return head + old, head + old + added

    def _sequel(
        self, journal: Journal, iri: str, then: RunRecord, now: RunRecord
    ) -> tuple[RunRecord, StagedRun, Extent]:
        extent = self.extents[iri]
        offset, skipped = extent.steps - len(then.steps), _first_turn(then.steps)
        _require(offset >= 0 and skipped < len(then.steps) <= len(now.steps))
        stored = load_end(journal, iri, offset + skipped)
        _require(stored is not None)
        assert stored
        run = stored.run
        _require((stored.steps, run.reader_version) == (extent.steps, readers.VERSION))
        tokens = Counter(extent.tokens)
        then, now = (replace(each, model=each.model or run.model) for each in (then, now))
        tokens.update(extent_of(now).tokens)
        tokens.subtract(extent_of(then).tokens)
        others = (count for model, count in tokens.items() if model != (run.model or ""))
        _require(tokens.keys() == extent.tokens.keys())
        _require(all(count < tokens[run.model or ""] for count in others))
        then, now = (_as_part(each, run.model, offset) for each in (then, now))
        _require(_settled(then, skipped, offset) == _settled(now, skipped, offset))
        pairs = zip(then.steps, now.steps, strict=False)
        _require(all(old.model == new.model for old, new in pairs if usage_in(old)))

        def ending(record: RunRecord, intake: Intake) -> Trajectory:
            state, last = dict(stored.state), offset + skipped
            placed = enumerate(record.steps[skipped:], last + 1)
            late = (each for each in record.other_usage if (each.steps_before or 0) > last)
            said = intake.facts(
                {"closing_messages": record.closing_messages, "other_usage": tuple(late)}
                | {"answer": record.answer, "closing_cue": record.closing_cue}
            )
            early = (each for each in run.other_usage if (each.steps_before or 0) <= last)
            said["other_usage"] = (*early, *said["other_usage"])
            steps = tuple(intake.step(step, iri, position, state) for position, step in placed)
            return replace(run, steps=steps, **said)

        spare, intake = Intake(journal.settings()), Intake(journal.settings())
        before = dict.fromkeys(run_triples(ending(then, spare)))
        _require(before.keys() == {t for t in stored.triples if t[1] != AKU.worldVersion})
        whole = replace(ending(now, intake), **intake.facts(_facts(run, then, now)))
        after = dict.fromkeys(validated_triples(whole))
        added = [triple for triple in after if triple not in before]
        removed = [triple for triple in before if triple not in after]
        keys = tuple(record_key(each) for each in now.record_ids if each not in then.record_ids)
        staged = StagedRun(
            file=self.name,
            iri=iri,
            keys=keys,
            steps=len(now.steps) - len(then.steps),
            triples=ntriples(added),
            artifacts=intake.artifacts,
            redacted=max(intake.redactor.count - spare.redactor.count, 0),
            time=run.started_at.timestamp() if run.started_at else None,
            sequel=Sequel(stored.seq, extent.steps, removed),
        )
        totals = replace(now, cost=whole.cost, tokens=whole.tokens)
        return totals, staged, Extent(offset + len(now.steps), dict(tokens))


def _require(condition: bool) -> None:
    if not condition:
        raise _UnsureError


def _lines_without(names: set[str], file: BinaryIO, end: int) -> int:
    """How many lines lie before `end`. None of them may hold one of the names."""
    finder = BytesAhoCorasick([name.encode(errors="replace") for name in names]) if names else None
    count = 0
    while (left := end - file.tell()) > 0:
        data = file.read(min(left, _CHUNK)) + (file.readline() if left > _CHUNK else b"")
        _require(bool(data) and not (finder and finder.find_matches_as_indexes(data)))
        count += data.count(b"\n")
    return count


def _first_turn(steps: tuple[Step, ...]) -> int:
    """How many steps the first turn has, of which the window may hold only a part."""
    group = steps[0].parallel_group if steps else None
    return max(n for n, step in enumerate(steps, 1) if step.parallel_group == group) if group else 1


def _as_part(record: RunRecord, model: str | None, offset: int) -> RunRecord:
    """The record as the end of a run of this model, in which `offset` steps go before it."""
    _require(all(each.steps_before is not None for each in record.other_usage))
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

    # A stated cost is a running total, or else the window lacks a part of it.
    _require(now.cost == then.cost or then.cost == run.cost)
    facts = {
        "goal": run.goal or now.goal,
        "project": run.project or now.project,
        "started_at": of_times(min, "started_at"),
        "ended_at": of_times(max, "ended_at"),
        "ended_by": now.ended_by,
        "cost": run.cost if now.cost == then.cost else now.cost,
    }
    for name in _TOTALS:
        held, old, new = (getattr(each, name) for each in (run, then, now))
        _require((held is None) == (old is None) == (new is None))
        facts[name] = None if held is None else held + new - old
    return facts
