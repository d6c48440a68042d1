"""Checking a user's claim against its rows, so that a slip gives a message and no falsehood."""

from collections import defaultdict

from pyoxigraph import BlankNode, NamedNode

from aiobr_graph.model.errors import QueryError
from aiobr_graph.rdf.sparql.evaluation import python_value
from aiobr_graph.report.claim_files import ClaimFile
from aiobr_graph.report.findings import PLACEHOLDER, TOP, Table

_LARGEST_SUMMAND = 2**53


def require_fitting(file: ClaimFile, table: Table) -> None:
    _require_names(file, table)
    _require_values(file, table)
    for line in file.lines["say"]:
        for name, form in PLACEHOLDER.findall(line.template):
            if name not in file.figures and not form:
                _require_one_value(file, table, name)


def _require_names(file: ClaimFile, table: Table) -> None:
    """The header may name only its figures, and what its query selects."""
    measures, lines = file.figures.values(), [e for sort in file.lines.values() for e in sort]
    wanted = ["run", *file.each, *file.items, *(measure.variable for measure in measures)]
    for name in [*wanted, *(test.name for measure in measures for test in measure.tests)]:
        if name not in table.variables:
            raise QueryError(f"its query does not select ?{name}")
    templates = [*(line.template for line in lines), *file.items.values()]
    said = [pair for template in templates for pair in PLACEHOLDER.findall(template)]
    for name in [*dict(said), *file.rank, *(test.name for line in lines for test in line.tests)]:
        if name not in (*table.variables, *file.figures, "say", "detail"):
            raise QueryError(f"{name} is neither a figure nor a variable that its query selects")
    for name, form in said:
        if name in file.figures:
            if form not in ("", "$", "%") and not form[0].isalpha():
                raise QueryError(f"in {{{name}:{form}}}, a figure takes only a noun, `$` or `%`")
        elif TOP.fullmatch(form):
            if name not in file.items or any(":top " in item for item in file.items.values()):
                raise QueryError(f"{{{name}:{form}}} needs a line `# item ?{name}: …` with no list")
        elif form not in ("", "list", "first", "rule"):
            raise QueryError(
                f"in {{{name}:{form}}}, a variable takes only `list`, `first`, `rule` or `top N`"
            )


def _require_values(file: ClaimFile, table: Table) -> None:
    summed = {each.variable for each in file.figures.values() if each.function != "count"}
    for row in table.rows:
        if not isinstance(row.get("run"), NamedNode):
            raise QueryError("each row must have the IRI of a run in ?run")
        if any(isinstance(term, BlankNode) for term in row.values()):
            raise QueryError("its query makes blank nodes, which no second query could find again")
        for name in summed & row.keys():
            value = python_value(row[name])
            if type(value) not in (int, float) or not abs(value) < _LARGEST_SUMMAND:
                raise QueryError(f"?{name} has the value {value!r:.40}, which cannot be added up")


def _require_one_value(file: ClaimFile, table: Table, name: str) -> None:
    values = defaultdict(set)
    for row in table.rows:
        if name in row:
            values[tuple(map(row.get, file.each))].add(row[name])
    if any(len(seen) > 1 for seen in values.values()):
        raise QueryError(
            f"?{name} has several values in one claim; add it to `# each:`, "
            f"or write {{{name}:list}} or {{{name}:first}}"
        )
