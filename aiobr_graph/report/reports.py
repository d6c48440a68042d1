"""Putting the claims together: a report within its length, or one claim with its queries."""

from dataclasses import replace

from aiobr_graph.model.queries import Row
from aiobr_graph.model.reports import Claim, Report, Section, Totals
from aiobr_graph.report import groups
from aiobr_graph.report.claims import Claims
from aiobr_graph.report.findings import Finding
from aiobr_graph.report.formats import as_markdown
from aiobr_graph.store.scopes import Reach

LONGEST = 12_000
# For each section: its title, the most claims that it shows of one file, and what lists them all.
_SECTIONS = {
    "endings": ("Runs that were cut off", 5, "aiobr query @run-ends"),
    "tests": ("What the verifier failed", 7, "aiobr query @run-ends"),
    "diagnoses": ("Why runs fail", 6, "aiobr query @failure-modes"),
    "cost": ("Where the money went", 8, None),
    "feedback": ("What you keep saying", 4, "aiobr query @refusals"),
    "checks": ("Tests, lint and builds", 5, None),
    "errors": ("Errors, and what fixed them", 7, "aiobr query @error-kinds"),
    "guards": ("What can be caught before the call", 5, "aiobr guards"),
    "choices": ("Choices that matter", 3, "aiobr query @lessons"),
    "skills": ("What works", 7, "aiobr skills"),
    "effect": ("Since the agent was told", 5, None),
    "trends": ("Lately", 4, None),
    "unknowns": ("What this cannot tell", 6, None),
}
_MOST_CLAIMS = 5
_MOST_MINOR = 3
_FEW_RUNS = 20
_PROBLEMS = ("endings", "tests", "diagnoses", "errors")


def assemble(claims: Claims) -> Report:
    claims.run_all()
    runs = claims.context.runs.values()
    *ours, last = _SECTIONS
    # Where runs are graded, a failure costs more than its tokens do.
    if 2 * sum(run["outcome"] != "unknown" for run in runs) > len(runs):
        ours.sort(key=lambda name: name in ("cost", "feedback", "checks"))
    names = dict.fromkeys([*ours, *(f.section for f in claims.files.values() if f.section != last)])
    keys = groups.keys_of(runs)
    sections = [_section(claims, name, keys) for name in (*names, last)]

    def grouped(*by: str) -> list[tuple[Finding, list[Row]]]:
        rows = claims.context.runs
        return [(each, [rows[run] for run in sorted(each.runs)]) for each in claims.totals(*by)]

    report = Report(
        totals=next((groups.totals_of(*each, []) for each in grouped()), Totals()),
        groups=tuple(groups.ranked(grouped(*keys), keys) if keys else ()),
        sections=tuple(section for section in sections if section.claims),
        problems=tuple(claims.problems),
    )
    return _shortened(report)


def assemble_within(claims: Claims, reach: Reach) -> Report:
    """For a reader from whom runs are hidden: our errors and Guards that rest on none of those.

    Any other claim may quote a run that it does not count.
    """

    def is_visible(finding: Finding) -> bool:
        about = finding.value("about")
        return reach.has(*finding.runs) and (about is None or reach.has_learned(about))

    sections = []
    for name in ("errors", "guards"):
        title, most, _ = _SECTIONS[name]
        found = [e for e in claims.findings(name) if e.sentence("say") and is_visible(e)]
        if shown := tuple(each.claim for each in _weightiest(claims, found, most)):
            sections.append(Section(name=name, title=title, claims=shown))
    return Report(totals=Totals(), groups=(), sections=tuple(sections))


def find(claims: Claims, name: str) -> Claim | None:
    """The claim with this id, or about the lesson, Guard or Skill with this IRI."""
    for file in claims.files.values():
        if ":" not in name or "?about" in file.query:
            for finding in claims.findings(file.name):
                if name in (finding.id, finding.value("about")) and finding.sentence("say"):
                    return finding.claim
    return None


def _section(claims: Claims, name: str, keys: list[str]) -> Section:
    title, most, more = _SECTIONS.get(name, (name[0].upper() + name[1:], _MOST_CLAIMS, None))
    shown, omitted = list[Claim](), 0
    for file in claims.files.values():
        if file.section == name:
            found = [each for each in claims.findings(file.name) if each.sentence("say")]
            kept = _weightiest(claims, found, most)
            shown += [each.claim for each in kept]
            omitted += len(found) - len(kept)
    if name in _PROBLEMS:
        shown = [groups.with_owner(claim, claims.context.runs.values(), keys) for claim in shown]
    return Section(name=name, title=title, claims=tuple(shown), omitted=omitted, more=more)


def _weightiest(claims: Claims, found: list[Finding], most: int) -> list[Finding]:
    """With few runs, little has had the chance to recur, so a minor finding is better than none."""
    spare = found[:_MOST_MINOR] if len(claims.context.runs) < _FEW_RUNS else []
    return ([each for each in found if not each.value("minor")] or spare)[:most]


def _shortened(report: Report) -> Report:
    while len(as_markdown(report)) > LONGEST and report.sections:
        longest = max(report.sections, key=lambda section: len(section.claims))
        if len(longest.claims) == 1:
            break
        less = replace(longest, claims=longest.claims[:-1], omitted=longest.omitted + 1)
        report = replace(
            report, sections=tuple(less if s is longest else s for s in report.sections)
        )
    return report
