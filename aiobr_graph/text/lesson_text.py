"""A fix in sentences. Stored text stands in code spans."""

from aiobr_graph.model.guards import Fix
from aiobr_graph.text.phrasing import code, counted


def fix_line(fix: Fix) -> str:
    if not fix.tried:
        return fix.advice
    if not fix.worked:
        record = f"that got past it {fix.passed} of {fix.tried} times, and then met another error"
        return f"{fix.advice.removesuffix('.')}: {record}."
    record = f"that worked {fix.worked} of {fix.tried} times, in {counted(fix.tasks, 'task')}"
    record += f"; {fix.passed} more met another error" if fix.passed else ""
    warning = f" It overrides a safeguard ({code(fix.overrides)})." if fix.overrides else ""
    return f"{fix.advice.removesuffix('.')}: {record}.{warning}"


def example_line(fix: Fix) -> str:
    if not fix.before or not fix.after or fix.before == fix.after:
        return ""
    return f"Before: {code(fix.before)}. After: {code(fix.after)}."
