"""The report."""

from __future__ import annotations

from aiobr_graph.lazy import lazy_imports
from aiobr_graph.ledger.branches import Branches
from aiobr_graph.ledger.kept_answers import kept
from aiobr_graph.ledger.skills import Skills
from aiobr_graph.text.phrasing import counted

with lazy_imports():
    from aiobr_graph import _public as api
    from aiobr_graph.model import reports
    from aiobr_graph.report import assembly, recounts
    from aiobr_graph.rules import evolve
    from aiobr_graph.store import catalogue


class Reporting(Branches, Skills):
    def report(self, *, learn: bool = True) -> api.Report:
        """What works, what fails and why, with the runs behind each claim.

        It first runs the rules if any run is new to them. Without `learn` it writes nothing, and
        says how many runs it has not learned from.
        """
        if learn:
            self._catch_up()
        return self._assemble(learned=learn)[0]

    def _assemble(self, learned: bool = False) -> tuple[api.Report, list[reports.Counted]]:
        unread = set() if learned else evolve.unread_runs(self._journal)
        return assembly.assemble(
            assembly.Sources(
                select=self._rules.runs.select,
                explain=self._explain,
                skills=self.skills(),
                lessons=self.lessons(),
                guards=[entry.guard for entry in self._handbooks.current().guards],
                unread=unread,
            )
        )

    def _explain(self, run: str) -> api.Diagnosis | None:
        scorer, trajectory, _ = self._scorers.for_run(run)
        return scorer.diagnose(trajectory, ())[0]


def retraction_notice(ledger: Reporting) -> str | None:
    """What to say beside the counts that the rules stored, if a retraction has outdated them."""
    if runs := catalogue.count_newly_retracted(ledger._journal):
        return (
            f"Skills, Guards and lessons may still count {counted(runs, 'retracted run')}. "
            "`aiobr evolve` counts again."
        )
    return None


def kept_report(ledger: Reporting) -> api.Report:
    """The report for a server, which writes nothing."""
    return kept(ledger, Reporting._assemble)[0]


def counted_in(ledger: Reporting, of: str) -> dict[str, reports.Counted]:
    """What each figure counts, for a claim's id or the IRI of a lesson or a Deviation."""
    found = kept(ledger, _recount) if ":" in of else kept(ledger, Reporting._assemble)[1]
    return {each.figure: each for each in found if each.of == of}


def _recount(ledger: Reporting) -> list[reports.Counted]:
    _, experience = ledger._rules.runs.read()
    return [
        *recounts.of_fixes(ledger.lessons(), experience),
        *recounts.of_deviations(ledger.skills(), experience),
    ]
