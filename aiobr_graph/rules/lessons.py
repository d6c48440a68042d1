"""Lessons as Observations: their triples, and their values when they are read back."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field

from aiobr_graph.model.guards import Fix
from aiobr_graph.model.memories import Observation
from aiobr_graph.model.projections import LessonSummary
from aiobr_graph.model.queries import Row
from aiobr_graph.model.settings import Settings
from aiobr_graph.rdf import observations
from aiobr_graph.rdf.terms import (
    AKU,
    PROV,
    Description,
    Term,
    Triple,
    by_subject,
    first,
    iri,
    literal,
    text,
    value_of,
)
from aiobr_graph.store import graphs
from aiobr_graph.store.catalogue import withdrawn_lessons
from aiobr_graph.store.journal.transactions import Reader

_FIX_FIELDS = {
    "advice": AKU.advice,
    "tried": AKU.tried,
    "worked": AKU.worked,
    "passed": AKU.passed,
    "tasks": AKU.tasks,
    "before": AKU.exampleBefore,
    "after": AKU.exampleAfter,
    "overrides": AKU.overrides,
}


@dataclass(frozen=True, kw_only=True)
class Lesson:
    """An Observation that a rule wants written.

    `derived_from` names its Projections, and `steps` its failed Transitions. `evidence` names
    runs behind it, among them every one whose text it quotes: erasing one erases the lesson.
    `world_version` is that of its newest evidence. `former_ids` gives the IRIs under which
    format 1 knew it. `statements` are its other properties, each with a value.
    """

    id: str
    content: str
    confidence: float
    world_version: int
    trigger: str | None
    action: str | None = None
    derived_from: tuple[str, ...] = ()
    steps: tuple[str, ...] = ()
    evidence: tuple[str, ...]
    former_ids: Callable[[], set[str]] = field(default=set, repr=False, compare=False)
    error_kind: str | None = None
    fix: Fix | None = None
    statements: Sequence[tuple[Term, Term]] = ()


def lesson_triples(lesson: Lesson, settings: Settings, derivation: str) -> list[Triple]:
    node = f"<{lesson.id}>"
    triples = observations.observation_triples(
        Observation(
            id=lesson.id,
            content=lesson.content,
            kind="lesson",
            confidence=lesson.confidence,
            world_version=lesson.world_version,
            decay="exponential",
            half_life=settings.half_life("lesson"),
        )
    )
    triples.append((node, PROV.wasGeneratedBy, f"<{derivation}>"))
    about = {
        AKU.concerns: lesson.trigger,
        AKU.aboutAction: lesson.action,
        AKU.aboutError: lesson.error_kind,
    }
    triples += [(node, predicate, text(value)) for predicate, value in about.items() if value]
    triples += [(node, *pair) for pair in (*lesson.statements, *_fix_statements(lesson.fix))]
    triples += [(node, PROV.wasDerivedFrom, f"<{source}>") for source in lesson.derived_from]
    triples += [(node, PROV.wasInfluencedBy, f"<{step}>") for step in lesson.steps]
    return triples + [(node, AKU.evidence, f"<{run}>") for run in lesson.evidence]


def _fix_statements(fix: Fix | None) -> Iterator[tuple[Term, Term]]:
    if fix is None:
        return
    for name, predicate in _FIX_FIELDS.items():
        if value := getattr(fix, name):
            yield predicate, literal(value)
    yield from ((AKU.exampleStep, iri(step)) for step in fix.steps[:1])
    yield from ((AKU.workedIn, iri(step)) for step in fix.steps)
    if not fix.may_be_shown:
        yield AKU.awaitsApproval, literal(True)


def _read_fix(node: Description) -> Fix | None:
    if AKU.advice not in node:
        # Formats 1 and 2 hold a fix as JSON, until the rules next run.
        with suppress(TypeError, KeyError):
            stored = first(node, AKU.fix)
            return Fix(**{**stored, "steps": tuple(stored["steps"])})
        return None
    steps = [*node.get(AKU.exampleStep, ()), *sorted(node.get(AKU.workedIn, ()))]
    return Fix(
        **{name: first(node, term) for name, term in _FIX_FIELDS.items() if term in node},
        steps=tuple(map(value_of, dict.fromkeys(steps))),
        approved=AKU.overrides in node and AKU.awaitsApproval not in node,
    )


def read_lessons(reader: Reader) -> list[LessonSummary]:
    """The lessons about errors that are not withdrawn."""
    withdrawn = withdrawn_lessons(reader)
    return [
        _lesson(subject[1:-1], node)
        for subject, node in sorted(
            by_subject(reader.triples(reader.graph(graphs.LESSONS))).items()
        )
        if AKU.aboutError in node and subject[1:-1] not in withdrawn
    ]


def _lesson(name: str, node: Description) -> LessonSummary:
    return LessonSummary(
        id=name,
        content=first(node, AKU.content),
        confidence=first(node, AKU.confidence),
        world_version=first(node, AKU.worldVersion),
        basis="errors",
        trigger=first(node, AKU.concerns),
        evidence=len(node.get(AKU.evidence, ())),
        action=first(node, AKU.aboutAction),
        error_kind=first(node, AKU.aboutError),
        fix=_read_fix(node),
    )


def summaries(
    lessons: Iterable[Row], branches: Iterable[Row], about_errors: Iterable[LessonSummary]
) -> list[LessonSummary]:
    """Every live lesson, from `@lessons` and `@lesson-branches`. `about_errors` have the fixes."""
    fixes, compared = {each.id: each.fix for each in about_errors}, defaultdict(list)
    for row in branches:
        compared[row["lesson"]].append(row)
    return [_summary(row, compared[row["lesson"]], fixes.get(row["lesson"])) for row in lessons]


def _summary(row: Row, branches: list[Row], fix: Fix | None) -> LessonSummary:
    choices = {None if each["stopping"] else each["alternative"] for each in branches}
    return LessonSummary(
        id=row["lesson"],
        content=row["content"],
        confidence=row["confidence"],
        world_version=row["worldVersion"],
        basis="projections" if branches else "errors" if row["runs"] else None,
        trigger=row["concerns"],
        after=branches[0]["lastTrigger"] if branches else None,
        after_status=branches[0]["lastStatus"] if branches else None,
        avoid=tuple(sorted(choices - {row["concerns"]}, key=lambda c: (c is None, c))),
        evidence=row["runs"],
        action=row["action"] or row["concerns"],
        error_kind=row["errorKind"],
        fix=fix,
    )
