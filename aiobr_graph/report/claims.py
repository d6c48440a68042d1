"""Running the claims: ours on the view, and a user's own in the sandbox."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cache, cached_property

from pyoxigraph import QueryResultsFormat, parse_query_results

from aiobr_graph.files.package_data import resource_texts
from aiobr_graph.files.sources import text_source
from aiobr_graph.model.errors import AiobrError, LedgerError
from aiobr_graph.model.skills import Skill
from aiobr_graph.rdf.sparql.evaluation import prepare, python_value
from aiobr_graph.rdf.sparql.named import named_query
from aiobr_graph.rdf.terms import Term, integer, iri
from aiobr_graph.report import claim_files, trends
from aiobr_graph.report.claim_files import ClaimFile
from aiobr_graph.report.effects import verdict_on
from aiobr_graph.report.findings import (
    Context,
    Finding,
    Table,
    findings_of,
    table_of,
)
from aiobr_graph.report.groups import job_names
from aiobr_graph.report.own_claims import require_fitting
from aiobr_graph.report.run_filter import RunFilter
from aiobr_graph.report.skills import words_for
from aiobr_graph.store import graphs, own_files
from aiobr_graph.store.journal.transactions import Journal
from aiobr_graph.store.sandbox import Request, Sandbox
from aiobr_graph.store.views.oxigraph import View

_SECONDS = 30
_MEMORY = 2**30
_MOST_BYTES = 200 * 2**20


class Claims:
    """Those of one state of the ledger. Each file is run when it is first needed, and once.

    `own` names the user's files, and `problems` each that has failed so far, with the cause.
    """

    def __init__(
        self,
        journal: Journal,
        view: View,
        sandbox: Sandbox,
        skills: Callable[[], list[Skill]],
        own: dict[str, bytes],
        run_filter: RunFilter,
    ) -> None:
        self._filter = run_filter
        self._journal, self._view, self._sandbox, self._skills = journal, view, sandbox, skills
        self._found: dict[str, list[Finding]] = {}
        self._ready: dict[str, Table] = {}
        self.problems: list[str] = []
        ours = resource_texts("queries/claims", ".rq")
        self.files = {name: claim_files.parse(name, text) for name, text in ours.items()}
        self.own = set(own)
        for name, data in own.items():
            try:
                file = claim_files.parse(name, text_source(name, data).read())
                claim_files.require_whole(file)
                self.files[name] = file
            except AiobrError as error:
                self._note(name, error)

    def findings(self, name: str) -> list[Finding]:
        if name not in self._found:
            run = self._run_own if name in self.own else self._run_ours
            self._found[name] = run(self.files[name])
        return self._found[name]

    def run_all(self) -> None:
        """Have the rows of all our files ready, which is quicker than one at a time."""
        files = (f for n, f in self.files.items() if n not in {*self.own, *self._found, "trends"})
        queries = {each.query: prepare(self._filter.applied_to(each.query)) for each in files}
        tables = self._view.evaluate_each(list(queries.values()), table_of)
        self._ready = dict(zip(queries, tables, strict=True))

    def totals(self, *each: str) -> list[Finding]:
        """The runs, grouped by these columns of `@run-totals`."""
        file, table = self._runs
        if "job" in each:
            skip = integer(job_names(self.context.runs.values())[0])
            file = replace(file, query=prepare(file.query, {"skip": skip}).text)
            table = self._table(file.query)
        return findings_of(replace(file, each=each), table, self.context)

    @cached_property
    def _runs(self) -> tuple[ClaimFile, Table]:
        text = named_query("run-totals").text
        return claim_files.parse("totals", text), self._table(text)

    @cached_property
    def context(self) -> Context:
        variables, rows = self._runs[1]
        runs = {row["run"].value: {n: python_value(row.get(n)) for n in variables} for row in rows}
        keys = {
            row["run"].value: row["key"].value
            for term in ("taskKey", "ownTaskKey")
            for row in self._table(f"SELECT ?run ?key {{ ?run aku:{term} ?key }}").rows
        }
        for name, run in runs.items():
            run["taskKey"] = keys.get(name, name)
        for name, job in job_names(runs.values())[1].items():
            runs[name]["job"] = job
        derived = (graphs.LINK, graphs.SCORE, graphs.GUARD, graphs.LESSONS)
        sentences = self._table(
            resource_texts("queries/pages", ".rq")["sentences"],
            {name: iri(self._journal.graph(name)) for name in derived},
        )
        retracted = self._table("SELECT ?run { ?run aku:retractedAt [] }")
        return Context(
            runs=runs,
            retracted={row["run"].value for row in retracted.rows},
            sentences={row["sentence"].value for row in sentences.rows},
            has_log_a_run=2 * len({run["log"] for run in runs.values()}) > len(runs) > 1,
            run_filter=self._filter,
        )

    def _table(self, text: str, parameters: dict[str, Term] | None = None) -> Table:
        return self._view.evaluate(prepare(self._filter.applied_to(text), parameters), table_of)

    def _run_ours(self, file: ClaimFile) -> list[Finding]:
        if file.name == "trends":
            return list(self._trends(file))
        table = self._ready.pop(file.query, None) or self._table(file.query)
        found = findings_of(file, table, self.context)
        if file.name in ("guards", "choices"):
            # One that was imported is another ledger's word, and no finding of this one's.
            base = self._journal.head().base
            return [finding for finding in found if finding.value("about").startswith(base)]
        if file.name == "effect":
            for finding in found:
                finding.words = {"verdict": verdict_on(finding, len(found))}
        if file.name == "skills":
            words = {skill.id: words_for(skill) for skill in self._skills()}
            for finding in found:
                finding.words = words.get(finding.value("about"), {})
        return found

    def _trends(self, file: ClaimFile) -> Iterator[Finding]:
        @cache
        def callers(action: Term) -> set[str]:
            query = "SELECT ?run { ?step aku:action|aku:trigger ?action . ?run aku:step ?step }"
            return {row["run"].value for row in self._table(query, {"action": action}).rows}

        runs, errors = self.context.runs.values(), self.findings("errors")
        for parameters, words in trends.changes(runs, errors, callers):
            asked = replace(file, query=prepare(file.query, parameters).text)
            for finding in findings_of(asked, self._table(asked.query), self.context):
                finding.words = words
                yield finding

    def _run_own(self, file: ClaimFile) -> list[Finding]:
        request = Request(
            self._filter.applied_to(file.query),
            {},
            timeout=_SECONDS,
            max_bytes=_MOST_BYTES,
            max_memory=_MEMORY,
        )
        try:
            answer = self._sandbox.run(request)
            table = table_of(parse_query_results(answer.body, QueryResultsFormat.JSON))
            require_fitting(file, table)
        except LedgerError:
            raise
        except AiobrError as error:
            self._note(file.name, error)
            return []
        return findings_of(file, table, self.context)

    def _note(self, name: str, error: AiobrError) -> None:
        self.problems.append(f"{name}: {str(error).splitlines()[0].removeprefix(f'{name}: ')}")


class KeptClaims:
    """Keeps the claims until the journal's head, or a file in `claims/`, changes."""

    def __init__(
        self,
        journal: Journal,
        view: Callable[[], View],
        sandbox: Sandbox,
        skills: Callable[[], list[Skill]],
    ) -> None:
        self._journal, self._view, self._sandbox, self._skills = journal, view, sandbox, skills
        self._lock = threading.RLock()
        self._kept: tuple[object, Claims] | None = None

    @contextmanager
    def current(self, run_filter: RunFilter | None = None) -> Iterator[Claims]:
        run_filter = run_filter or RunFilter()
        own, problem = own_files.in_use_or_problem(self._journal, "claims")
        view = self._view()
        view.load()
        with self._lock, view.pinned() as head:
            state = head.generation, head.hash, own, problem, run_filter
            if self._kept is None or self._kept[0] != state:
                parts = self._journal, view, self._sandbox, self._skills
                self._kept = state, Claims(*parts, own, run_filter)
                if problem:
                    self._kept[1].problems.append(problem)
            yield self._kept[1]
