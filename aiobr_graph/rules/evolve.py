"""Running the rules in order, and writing what they derive."""

import threading
from collections.abc import Callable, Collection, Mapping, Sequence

from aiobr_graph.model.changes import Evolution, Progress
from aiobr_graph.model.errors import LedgerError, NotFoundError, UsageError
from aiobr_graph.model.projections import LessonSummary
from aiobr_graph.rdf.sparql import decay
from aiobr_graph.rdf.terms import AKU, Triple, integer, value_of
from aiobr_graph.rules.compress import rule as compress
from aiobr_graph.rules.compress.effects import Effects, find_effects
from aiobr_graph.rules.compress.exceptions import Advice
from aiobr_graph.rules.counterfactuals.choices import choice_lessons
from aiobr_graph.rules.counterfactuals.situations import survey_of
from aiobr_graph.rules.counterfactuals.triples import branch_triples
from aiobr_graph.rules.custom import CustomRules, Plan
from aiobr_graph.rules.diagnosis import rule as diagnosis
from aiobr_graph.rules.fixes import rule as fixes
from aiobr_graph.rules.graph import Graph
from aiobr_graph.rules.guard import rule as guard
from aiobr_graph.rules.guard.call_shapes import read_guards
from aiobr_graph.rules.lessons import Lesson, lesson_triples, read_lessons
from aiobr_graph.rules.link import updating
from aiobr_graph.store import graphs, handovers
from aiobr_graph.store.catalogue import count_derived, count_world, withdrawn_lessons
from aiobr_graph.store.derived import (
    Change,
    StaleError,
    commit,
    derivation_iri,
    plan_graph,
    plan_lessons,
    provenance,
)
from aiobr_graph.store.journal.transactions import Head, Journal
from aiobr_graph.store.sandbox import Sandbox
from aiobr_graph.store.views.caches import LEARNED, read_cache, write_cache
from aiobr_graph.store.views.oxigraph import View
from aiobr_graph.text.names import graph_name

FROM_RUNS = (graphs.LINK, graphs.COMPRESS, graphs.SCORE, graphs.GUARD, graphs.PREDICT)
EVERY_RULE = (*FROM_RUNS, graphs.USER_RULES, graphs.OBSERVE)
_ATTEMPTS = 20
_READ_BY_ALL = ("linked-runs", "linked-steps")

Fit = Callable[[Graph, bytes | None], bytes]
"""The parameters of `suggest` and `assess`, from the runs and the parameters before."""


def derive_score(
    graph: Graph, effects: Effects, approved: Mapping[str, str]
) -> tuple[list[Triple], list[Lesson]]:
    """Counterfactuals, diagnosis and fixes share the graph `score`, and write the lessons."""
    survey = survey_of(graph)
    choices = choice_lessons(survey)
    cited = {projection for lesson in choices for projection in lesson.derived_from}
    triples = [*branch_triples(survey, cited), *diagnosis.derive_diagnoses(graph, effects)]
    return triples, [*choices, *fixes.error_lessons(survey, approved)]


class Rules:
    """The rules of one open ledger, with what they keep from one run to the next."""

    def __init__(self, journal: Journal, view: View, sandbox: Sandbox, fit: Fit) -> None:
        self._fit = fit
        self._journal = journal
        self._view = view
        self._sandbox = sandbox
        self._lock = threading.Lock()
        self._learned: tuple[Head, bytes] | None = None

    def run(
        self,
        names: Collection[str] = EVERY_RULE,
        *,
        min_support: int | None = None,
        fit: bool = True,
        progress: Progress = lambda stage, done, total: None,
    ) -> Evolution:
        """Each stage reads what the one before it wrote: lessons, for one, also decay.

        Without `fit`, what `suggest` and `assess` use is learned when they are next called.
        """
        if min_support is not None and (type(min_support) is not int or min_support < 1):
            raise UsageError(f"min_support is {min_support!r}; it must be a whole number from 1")
        with self._lock:
            written: list[tuple[int, int]] = []
            custom = CustomRules(self._journal, self._view, self._sandbox)
            if any(name in names for name in FROM_RUNS):

                def plan_from_runs() -> tuple[Head, list[Change]]:
                    """The link rule is written first, since the others read its graph."""
                    handovers.record(self._journal)
                    written.extend(updating.update(self._journal, self._view, progress))
                    return self._plan_from_links(names, min_support, fit)

                written += self._settle(plan_from_runs)
                self._keep_learned()
            if graphs.USER_RULES in names:
                for plan in custom.plans():
                    written += self._settle(plan)
            if graphs.OBSERVE in names:
                written += self._settle(self._plan_observe)
        world = count_world(self._journal)
        return Evolution(
            world_version=world.world_version,
            added=sum(added for added, _ in written),
            removed=sum(removed for _, removed in written),
            skills=world.skills,
            projections=count_derived(self._journal, graphs.SCORE, "Projection"),
            lessons=world.lessons,
            guards=len(read_guards(self._journal.triples(self._journal.graph(graphs.GUARD)))),
            observations=world.observations,
            problems=tuple(dict.fromkeys(custom.problems)),
        )

    def _settle(self, plan: Plan) -> list[tuple[int, int]]:
        """Gives how many triples each change has added and removed."""
        for _ in range(_ATTEMPTS):
            erased = self._journal.head().erased
            try:
                head, changes = plan()
                commit(self._journal, head, changes)
            except StaleError:
                continue
            except NotFoundError:
                if self._journal.head().erased == erased:
                    raise
            else:
                return [change.difference for change in changes]
        raise LedgerError(
            f"the rules gave up after {_ATTEMPTS} tries: erasures, retractions or other runs of "
            "the rules kept landing while they ran"
        )

    def _plan_from_links(
        self, names: Collection[str], min_support: int | None, fit: bool
    ) -> tuple[Head, list[Change]]:
        with self._view.pinned() as head:
            graph = Graph.of(self._journal, self._view, head)
            effects = find_effects(graph)
            changes: list[Change] = []

            def plan(name: str, triples: list[Triple], *queries: str) -> list[Change]:
                read = dict.fromkeys([*_READ_BY_ALL, *queries])
                return self._plan(head, name, triples, read, len(graph.runs))

            # A Skill tells of the lessons and Guards on its steps: the stored ones, or new ones.
            told: Sequence[Lesson | LessonSummary] | None = None
            if graphs.SCORE in names:
                rulings = self._journal.triples(self._journal.graph(graphs.APPROVALS))
                approved = {value_of(s): value_of(o) for s, p, o in rulings if p == AKU.approvedFix}
                triples, lessons = derive_score(graph, effects, approved)
                changes += plan(graphs.SCORE, triples, *diagnosis.QUERIES, *fixes.QUERIES)
                told = self._unwithdrawn(lessons)
                changes += self._plan_lessons(head, told)
            if graphs.GUARD in names:
                kept = guard.approved_conditions(self._journal)
                guards = guard.derive_guards(graph, effects, kept)
                changes += plan(graphs.GUARD, guards, *guard.QUERIES)
            else:
                guards = self._journal.triples(self._journal.graph(graphs.GUARD))
            if graphs.COMPRESS in names:
                support = min_support or self._journal.settings().min_support
                told = read_lessons(self._journal) if told is None else told
                advice = Advice(graph, guards, told)
                triples = compress.derive_skills(graph, effects, support, advice)
                if min_support and (graph.runs or graph.lone_steps):
                    derivation = derivation_iri(graph_name(head.base, graphs.COMPRESS))
                    triples.append((f"<{derivation}>", AKU.minSupport, integer(min_support)))
                changes += plan(graphs.COMPRESS, triples, *compress.QUERIES)
            if graphs.PREDICT in names:
                self._learned = (head, self._learn(graph)) if fit else None
                changes += plan(graphs.PREDICT, [])
        return head, changes

    def _unwithdrawn(self, lessons: list[Lesson]) -> list[Lesson]:
        withdrawn = withdrawn_lessons(self._journal)
        former = withdrawn.difference(each.id for each in lessons)
        kept = [each for each in lessons if not former or former.isdisjoint(each.former_ids())]
        return [each for each in kept if each.id not in withdrawn]

    def _plan_lessons(self, head: Head, lessons: list[Lesson]) -> list[Change]:
        settings = self._journal.settings()
        derivation = derivation_iri(graph_name(head.base, graphs.SCORE))
        described = {each.id: lesson_triples(each, settings, derivation) for each in lessons}
        return plan_lessons(self._journal, head, described)

    def _plan_observe(self) -> tuple[Head, list[Change]]:
        with self._view.pinned() as head:
            query = decay.decay_query(head.clock, self._journal.settings())
            triples = sorted(self._view.evaluate(query, decay.confidence_triples))
        return head, self._plan(head, graphs.OBSERVE, triples, [decay.QUERY], None)

    def _plan(
        self, head: Head, name: str, triples: list[Triple], read: Collection[str], runs: int | None
    ) -> list[Change]:
        graph = graph_name(head.base, name)
        if triples or runs:
            triples += provenance(graph, name, head.clock, queries=read, runs=runs)
        return plan_graph(self._journal, head, graph, triples)

    def _learn(self, graph: Graph) -> bytes:
        cached = read_cache(self._journal, LEARNED)
        return self._fit(graph, cached and cached[1])

    def _keep_learned(self) -> None:
        """Tag the parameters as of now, so that they count as newer than their own entry."""
        learned, self._learned = self._learned, None
        head = self._journal.head()
        if learned and learned[0].generation == head.generation:
            write_cache(self._journal, LEARNED, head, learned[1])

    def relearn(self, head: Head, graph: Graph) -> bytes:
        """The learned parameters anew, where their view is gone or another machine made it."""
        with self._lock:
            learned = self._learn(graph)
            write_cache(self._journal, LEARNED, head, learned)
            return learned
