"""The report."""

from aiobr_graph.report import assembly, recounts
from aiobr_graph.rules import evolve


class Reports:  # type: ignore
    def __init__(self, parts):  # type: ignore
        self._parts = parts

    def report(self):  # type: ignore
        return self.assemble()[0]

    def assemble(self):  # type: ignore
        p = self._parts
        return assembly.assemble(
            assembly.Sources(
                select=p.rules.runs.select,
                explain=lambda run: p.scoring.diagnose(run).diagnosis,
                skills=p.skills.skills(),
                lessons=p.scoring.lessons(),
                guards=[e.guard for e in p.adviser.stored().guards],
                unread=evolve.unread_runs(p._journal),
            )
        )


def kept_report(ledger):  # type: ignore
    return ledger.report(learn=False)


def counted_in(ledger, of):  # type: ignore
    _, experience = ledger._parts.rules.runs.read()
    found = (
        [
            *recounts.of_fixes(ledger.lessons(), experience),
            *recounts.of_deviations(ledger.skills(), experience),
        ]
        if ":" in of
        else ledger._parts.reports.assemble()[1]
    )
    return {each.figure: each for each in found if each.of == of}
