"""A report as Markdown and as plain text."""

import textwrap

from aiobr_graph.model.reports import Claim, Report, Section, Totals
from aiobr_graph.text.names import is_learned, named, short
from aiobr_graph.text.phrasing import code, counted, money, percent

_NAME_LENGTH = 50
_MOST_ROWS = 25


def headline(totals: Totals) -> str:
    """The runs, their outcomes and what they cost, in a sentence or two."""
    if not totals.runs:
        return "No runs yet."
    labelled = totals.successes + totals.failures
    outcomes = ", none with an outcome"
    if labelled:
        share = percent(totals.successes / labelled)
        outcomes = f": {totals.successes:,} succeeded ({share}) and {totals.failures:,} failed"
        if labelled < totals.runs:
            outcomes = f": of the {labelled:,} with an outcome, {outcomes[2:]}"
    delegated = f" ({totals.sub_runs:,} by sub-agents)" if totals.sub_runs else ""
    spent = []
    if totals.tokens:
        spent.append(counted(totals.tokens, "token") + coverage(totals.runs_with_tokens, totals))
    if totals.cost:
        spent.append(f"a cost of {money(totals.cost)}{coverage(totals.runs_with_cost, totals)}")
    priced = ""
    if totals.list_cost:
        priced = f" At list prices the tokens cost ${money(totals.list_cost)}"
        unpriced = totals.runs_with_tokens - totals.priced_runs
        priced += (
            f", without some or all of those of {counted(unpriced, 'run')}." if unpriced else "."
        )
    return (
        (
            f"{counted(totals.runs, 'run')}{delegated}{outcomes}. "
            f"{counted(totals.steps, 'step')}, of which {totals.errors:,} failed."
        )
        + (f" The logs give {' and '.join(spent)}." if spent else "")
        + priced
    )


def coverage(runs: int, totals: Totals) -> str:
    """What follows a sum that only some of the runs add to."""
    return f" (for {runs:,} of the runs)" if runs < totals.runs else ""


def table(groups: tuple[Totals, ...]) -> list[list[str]]:
    """A row of headings, then one for each group. Names are raw text, and no column is empty.

    Groups with no outcome and with a price are compared in the section on cost instead.
    """
    is_graded = any(each.successes + each.failures for each in groups)
    if not is_graded and any(each.list_cost for each in groups):
        return []
    are_unlike = any(each.other_tasks for each in groups)
    rows = [
        {
            "agent": each.agent,
            "model": each.model,
            "job": each.job,
            "runs": f"{each.runs:,}",
            "succeeded": _share(each.successes, each.successes + each.failures),
            "95% interval": interval(each.low, each.high),
            "tasks": ("different" if each.other_tasks else "same")
            if are_unlike and each.high
            else None,
            "steps a run": f"{each.steps / each.logged_runs:.1f}" if each.logged_runs else None,
            "failed steps": _share(each.errors, each.steps),
            "tokens": each.tokens and f"{each.tokens:,}",
            "cost": each.cost and money(each.cost),
            "at list prices": each.list_cost and f"${money(each.list_cost)}",
            "open": each.example and short(each.example),
        }
        for each in groups
    ]
    columns = [name for name in (rows[0] if rows else ()) if any(row[name] for row in rows)]
    return [columns, *([str(row[name] or "") for name in columns] for row in rows)] if rows else []


def interval(low: float | None, high: float | None) -> str | None:
    return None if low is None or high is None else f"{percent(low)} to {percent(high)}"


def ranking_note(groups: tuple[Totals, ...]) -> str:
    """What to know before comparing the groups' success. Empty if fewer than two have outcomes."""
    if sum(each.low is not None for each in groups) < 2:
        return ""
    how = "`aiobr diff` compares two of them task by task."
    if any(each.other_tasks for each in groups):
        return f"They ran different tasks, so this ranking does not compare like with like. {how}"
    return f"They ran the same tasks. {how}"


def markdown_table(rows: list[list[str]]) -> list[str]:
    cells = [[cell.replace("|", "\\|") for cell in row] for row in rows]
    cells.insert(1, ["---"] * len(rows[0]))
    return [f"| {' | '.join(row)} |" for row in cells]


def text_table(rows: list[list[str]]) -> list[str]:
    rows = [[cell.strip("` ") for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]


def filled(text: str, width: int, first: str = "", rest: str = "") -> str:
    wrapper = textwrap.TextWrapper(
        width, first, rest, break_long_words=False, break_on_hyphens=False
    )
    return wrapper.fill(text)


def _under_table(groups: tuple[Totals, ...]) -> list[str]:
    rest = len(groups) - _MOST_ROWS
    more = f"And {rest:,} more, which the formats `html` and `json` list. " if rest > 0 else ""
    note = f"{more}{ranking_note(groups)}".rstrip()
    return ["", note] if note else []


def as_markdown(report: Report) -> str:
    lines = ["# What works, what fails and why", "", headline(report.totals)]
    if rows := _quoted(table(report.groups[:_MOST_ROWS])):
        lines += ["", *markdown_table(rows), *_under_table(report.groups)]
    for section in report.sections:
        lines += ["", f"## {section.title}", ""]
        for claim in section.claims:
            lines.append(f"- {_sentence(claim)}")
            lines += [f"  - {detail}" for detail in _beneath(claim)]
        lines += ["", rest] if (rest := remainder(section)) else []
    return "\n".join(lines) + "\n"


def as_text(report: Report, width: int) -> str:
    def wrapped(text: str, first: str = "", rest: str = "") -> str:
        return filled(text, width, first, rest)

    lines = [wrapped(headline(report.totals))]
    if rows := _quoted(table(report.groups[:_MOST_ROWS])):
        lines += ["", *text_table(rows), *map(wrapped, _under_table(report.groups))]
    for section in report.sections:
        lines += ["", section.title.upper()]
        for claim in section.claims:
            lines.append(wrapped(_sentence(claim), "- ", "  "))
            lines += [wrapped(detail, "    ", "    ") for detail in _beneath(claim)]
        lines += [wrapped(rest, "  ", "  ")] if (rest := remainder(section)) else []
    return "\n".join(lines) + "\n"


def remainder(section: Section) -> str | None:
    if not section.omitted:
        return None
    return f"And {section.omitted:,} more{f': {code(section.more)}' if section.more else ''}."


def why_name(claim: Claim) -> str:
    """What `aiobr why` takes to print the claim's queries."""
    return named(claim.about) if claim.about and is_learned(claim.about) else f"claim/{claim.id}"


def _beneath(claim: Claim) -> list[str]:
    names = [*claim.examples, why_name(claim)]
    return [*claim.details, *([f"Open: {', '.join(names)}"] if claim.examples else [])]


def _sentence(claim: Claim) -> str:
    return claim.text if claim.examples else f"{claim.text} ({why_name(claim)})"


def _quoted(rows: list[list[str]]) -> list[list[str]]:
    stored = [name in ("agent", "model", "job", "open") for name in (rows[0] if rows else ())]
    body = (zip(row, stored, strict=True) for row in rows[1:])
    return rows[:1] + [[code(c, _NAME_LENGTH) if c and s else c for c, s in row] for row in body]


def _share(part: int, whole: int) -> str | None:
    return f"{part:,} ({percent(part / whole)})" if whole else None
