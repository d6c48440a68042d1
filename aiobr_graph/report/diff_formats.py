"""A Diff in words, for a terminal, a pull request and the pages."""

from typing import NamedTuple

from aiobr_graph.model.diffs import Diff, Shift
from aiobr_graph.redaction.secrets import for_sharing
from aiobr_graph.report.formats import filled, interval, markdown_table, text_table
from aiobr_graph.text.names import named
from aiobr_graph.text.phrasing import code, counted, money, percent

_SHOWN = 8
_NAME_LENGTH = 120
_LEAST_P_VALUE = 0.001
_PARTS = {
    "Tasks that got worse": ("worse",),
    "Tasks that got better": ("better",),
    "Runs that were cut off": ("ending",),
    "Tests that only one side fails": ("test",),
    "Errors that changed beyond chance": ("error",),
    "Actions that changed beyond chance": ("action",),
    "For each run": ("steps", "tokens", "cost", "stated cost"),
}
_MEANS = {
    "steps": "Steps",
    "tokens": "Tokens",
    "cost": "Cost at list prices",
    "stated cost": "Cost in the logs",
}


class Part(NamedTuple):
    title: str
    lines: list[str]


def verdict(diff: Diff) -> str:
    base, new = _quoted(diff.base.name), _quoted(diff.new.name)
    if diff.verdict == "unclear":
        return f"Unclear whether {new} does better or worse than {base}"
    return f"{new} does {diff.verdict} than {base}"


def summary(diff: Diff) -> str:
    points = (
        f"{abs(diff.difference) * 100:.1f} points {'higher' if diff.difference > 0 else 'lower'}"
    )
    p_value = f"< {_LEAST_P_VALUE}" if diff.p_value < _LEAST_P_VALUE else f"= {diff.p_value:.2g}"
    said = (
        f"Of {counted(diff.tasks, 'task')} in common, {len(diff.better):,} got better and "
        f"{len(diff.worse):,} worse. Over those in common, success is "
        f"{points if round(diff.difference, 9) else 'the same'} (p {p_value})."
    )
    if diff.verdict == "unclear" and diff.detectable is None:
        said += " So few tasks can show no difference: it takes at least six."
    elif diff.verdict == "unclear" and diff.detectable:
        size = f"{diff.detectable * 100:.0f} points"
        said += f" These runs would likely have shown a difference of about {size}."
    if diff.namesakes:
        said += (
            f" Left unpaired: {counted(diff.namesakes, 'run')} whose task has a name of the other "
            "side's, but whose user gave other ids."
        )
    return said


def table(diff: Diff) -> list[list[str]]:
    rows = [["", "runs", "succeeded", "95% interval", "no outcome", "at other tasks"]]
    for role, side in (("base", diff.base), ("new", diff.new)):
        graded = side.successes + side.failures
        share = f"{side.successes:,} of {graded:,} ({percent(side.successes / graded)})"
        counts = f"{side.ungraded:,}", f"{side.unpaired:,}"
        rows.append([role, _quoted(side.name), share, interval(side.low, side.high) or "", *counts])
    return rows


def parts(diff: Diff, most: int | None = _SHOWN) -> list[Part]:
    """Each line gives the base's figure and then the new one."""
    found = []
    for title, kinds in _PARTS.items():
        if shifts := [each for each in diff.shifts if each.kind in kinds]:
            lines = [_line(each) for each in shifts[:most]]
            if rest := len(shifts) - len(lines):
                lines.append(f"And {rest:,} more, which the format `json` lists.")
            found.append(Part(title, lines))
    return found


def as_markdown(diff: Diff) -> str:
    lines = [f"### {verdict(diff)}", "", summary(diff), "", *markdown_table(table(diff))]
    for title, said in parts(diff):
        lines += ["", f"**{title}**", "", *(f"- {line}" for line in said)]
    return "\n".join(lines)


def as_text(diff: Diff, width: int) -> str:
    lines = [filled(f"{verdict(diff)}. {summary(diff)}", width), "", *text_table(table(diff))]
    for title, said in parts(diff):
        lines += ["", title.upper(), *(filled(line, width, "- ", "  ") for line in said)]
    return "\n".join(lines)


def _line(shift: Shift) -> str:
    sizes = f"{shift.base_runs:,} and {counted(shift.new_runs, 'run')}"
    if shift.kind in ("cost", "stated cost"):
        sign = "$" if shift.kind == "cost" else ""
        said = f"{_MEANS[shift.kind]}: {sign}{money(shift.base)} → {sign}{money(shift.new)}"
    elif shift.kind in _MEANS:
        digits = 1 if shift.kind == "steps" else 0
        said = f"{_MEANS[shift.kind]}: {shift.base:,.{digits}f} → {shift.new:,.{digits}f}"
    else:
        task = f" of {_quoted(shift.task)}" if shift.task else ""
        noun = {"better": "succeeded", "worse": "succeeded", "test": "failed it"}.get(
            shift.kind, "runs"
        )
        counts = f"{shift.base:,} of {shift.base_runs:,} → {shift.new:,} of {shift.new_runs:,}"
        said = f"{_quoted(shift.name)}{task}: {counts} {noun}"
    if shift.kind in _MEANS:
        said += f", over {sizes}"
    if shift.kind in (*_MEANS, "ending"):
        said += ", beyond chance" if shift.beyond_chance else ", which may be chance"
    return f"{said}. Open: {', '.join(map(named, shift.runs))}"


def _quoted(name: str) -> str:
    return code(for_sharing(name), _NAME_LENGTH)
