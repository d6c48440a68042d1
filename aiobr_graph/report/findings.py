"""From a claim's rows to its findings: grouping, counting, ranking and filling in the sentences."""

import re
import shlex
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, date, datetime
from functools import cached_property
from statistics import median_low
from typing import Any, NamedTuple

from pyoxigraph import NamedNode

from aiobr_graph.model.queries import Row
from aiobr_graph.model.reports import Claim, Figure, Mention
from aiobr_graph.rdf.sparql.evaluation import python_value, stored_term
from aiobr_graph.redaction.secrets import for_sharing
from aiobr_graph.report.claim_files import ClaimFile, Line, Measure, Test, figure_query
from aiobr_graph.report.run_filter import RunFilter
from aiobr_graph.text.names import mint, named
from aiobr_graph.text.phrasing import code, listed, money, percent, printable

PLACEHOLDER = re.compile(r"\{\??(\w+)(?::([^{}]*))?\}")
TOP = re.compile(r"top ([1-9][0-9]?)")
_OPTIONAL = re.compile(r"\[([^][]*\{\??\w[^][]*)\]")
_LONGEST_VALUE = 130
_LONGEST_LOG = 70
_LONGEST_RULE = 240
_MOST_LISTED = 3
_EXAMPLES = 2
_OF_RUNS = ("run", "session")

Solution = dict[str, Any]
"""The Oxigraph term of each variable that is bound."""


class Table(NamedTuple):
    variables: list[str]
    rows: list[Solution]


class Context(NamedTuple):
    """`runs` has the row of `@run-totals`, and the `taskKey`, of each run that counts.

    `sentences` are those that the ledger's rules wrote. Any other text is quoted as data.
    """

    runs: Mapping[str, Row]
    retracted: Collection[str]
    sentences: Collection[str]
    has_log_a_run: bool
    run_filter: RunFilter


class _Piece(NamedTuple):
    text: str
    figure: Figure | None = None


def table_of(solutions: Any) -> Table:
    names = [variable.value for variable in solutions.variables]
    pairs = (zip(names, row, strict=True) for row in solutions)
    return Table(names, [{n: term for n, term in row if term is not None} for row in pairs])


def findings_of(file: ClaimFile, table: Table, context: Context) -> list["Finding"]:
    """One for each group of rows, the weightiest first."""
    groups = defaultdict(list)
    for row in table.rows:
        if "run" not in row or row["run"].value not in context.retracted:
            groups[tuple(map(row.get, file.each))].append(row)
    found = [Finding(file, rows, context) for rows in groups.values()]
    names = file.rank or list(file.figures)[:1]
    return sorted(found, key=lambda each: [-each.number(name) for name in names])


class Finding:
    """One group of a claim's rows. `words` are further phrases for its sentences."""

    def __init__(self, file: ClaimFile, rows: list[Solution], context: Context) -> None:
        self.file, self._rows, self._context = file, rows, context
        self.words: dict[str, str] = {}
        self._item = ""
        self._group = {n: stored_term(rows[0][n]) if n in rows[0] else None for n in file.each}
        self.id = mint("", "", file.name, *(term or "" for term in self._group.values()))[1:]

    def value(self, name: str) -> Any:
        """A figure, or else what a variable holds in the first row that binds it."""
        if name in self.file.figures:
            measure = self.file.figures[name]
            return _total(measure, self._counted(measure))
        return python_value(self.term(name))

    def term(self, name: str) -> Any:
        return next((row[name] for row in self._rows if name in row), None)

    def quoted(self, name: str) -> str:
        """A variable's value as a sentence gives it."""
        return self._shown(self.term(name))

    def number(self, name: str) -> float:
        value = self.value(name)
        return value if isinstance(value, int | float) else 0

    @cached_property
    def runs(self) -> set[str]:
        return {row["run"].value for row in self._rows if "run" in row}

    def figures(self) -> Iterator[Figure]:
        return map(self._figure, self.file.figures)

    def sentence(self, sort: str) -> str | None:
        """The first line of this sort that applies."""
        pieces = next(self._sentences(sort), None)
        return (pieces and "".join(piece.text for piece in pieces)) or None

    @cached_property
    def claim(self) -> Claim:
        lines = [next(self._sentences("say"), []), *self._sentences("detail")]
        text, *details = ("".join(piece.text for piece in pieces) for pieces in lines)
        mentions = tuple(m for n, pieces in enumerate(lines) for m in self._mentions(n, pieces))
        said = {p.figure.name: p.figure for pieces in lines for p in pieces if p.figure}
        own = {each.name: each for each in self.figures() if each.value or each.name in said}
        rows = self._counted(next(iter(self.file.figures.values())))
        about = self.term("about")
        return Claim(
            id=self.id,
            text=text,
            details=tuple(details),
            runs=_iris(rows, "run"),
            steps=_iris(rows, "step"),
            examples=self._examples(rows) if self.file.has_examples else (),
            about=about.value if isinstance(about, NamedNode) else None,
            figures=tuple((own | said).values()),
            mentions=mentions,
            days=tuple(sorted(self._days(), key=lambda figure: figure.name)),
        )

    def _days(self) -> Iterator[Figure]:
        for part in self._split("day") if "cost" in self.file.figures else ():
            with suppress(ValueError):
                part._item = date.fromisoformat(part.term("day").value).isoformat()
                yield part._figure("cost")

    def _split(self, name: str) -> list["Finding"]:
        """One for each value of a variable."""
        parts = defaultdict(list)
        for row in self._rows:
            if name in row:
                parts[row[name]].append(row)
        file = replace(self.file, each=(*self.file.each, name))
        return [Finding(file, rows, self._context) for rows in parts.values()]

    def _counted(self, measure: Measure) -> list[Solution]:
        rows = [row for row in self._rows if measure.variable in row]
        for test in measure.tests:
            rows = [row for row in rows if _row_passes(row, test)]
        return rows

    def _figure(self, name: str) -> Figure:
        measure = self.file.figures[name]
        rows = self._counted(measure)
        query = figure_query(self.file.query, measure, self._group)
        return Figure(
            name=f"{name} {self._item}".rstrip(),
            value=_total(measure, rows),
            runs=_iris(rows, measure.variable if measure.variable in _OF_RUNS else "run"),
            steps=_iris(rows, measure.variable if measure.variable.endswith("Step") else "step"),
            query=self._context.run_filter.applied_to(query),
        )

    def _sentences(self, sort: str) -> Iterator[list[_Piece]]:
        for line in self.file.lines[sort]:
            applies = all(_passes(self.value(test.name), test) for test in line.tests)
            if applies and (pieces := self._filled_line(line, sort)):
                yield pieces

    def _filled_line(self, line: Line, sort: str) -> list[_Piece] | None:
        """None if it lacks a value. A part in brackets goes if it lacks one, or has a zero."""
        pieces = []
        for number, part in enumerate(_OPTIONAL.split(printable(line.template))):
            is_optional = number % 2 == 1
            filled = self._filled(part, sort, allows_zero=not is_optional)
            if filled is None and not is_optional:
                return None
            pieces += filled or []
        return pieces

    def _filled(self, template: str, sort: str, *, allows_zero: bool) -> list[_Piece] | None:
        pieces, at = [], 0
        for found in PLACEHOLDER.finditer(template):
            name, form = found.groups("")
            if name in self.file.figures:
                filling = self._as_figure(name, form) if allows_zero or self.value(name) else []
            elif top := TOP.fullmatch(form):
                filling = self._as_items(name, int(top[1]), sort)
            else:
                text = self._as_text(name, form, sort)
                filling = [_Piece(text)] if text else []
            if not filling:
                return None
            pieces += [_Piece(template[at : found.start()]), *filling]
            at = found.end()
        return [*pieces, _Piece(template[at:])]

    def _as_figure(self, name: str, form: str) -> list[_Piece]:
        figure = self._figure(name)
        return [_Piece(spelt(figure.value, form), figure)]

    def _as_items(self, name: str, most: int, sort: str) -> list[_Piece]:
        """The values with the largest first figure of their `item` line, each in those words."""
        line, items = Line((), self.file.items[name]), self._split(name)
        ranks = [n for n, _ in PLACEHOLDER.findall(line.template) if n in self.file.figures][:1]
        items.sort(key=lambda item: [-item.number(rank) for rank in ranks])
        shown: list[list[_Piece]] = []
        for item in items:
            item._item = item.quoted(name)
            if len(shown) < most and all(map(item.number, ranks)):
                shown += filter(None, [item._filled_line(line, sort)])
        joints = ["", *[", "] * (len(shown) - 2), " and "]
        return [
            p for joint, item in zip(joints, shown, strict=False) for p in (_Piece(joint), *item)
        ]

    def _as_text(self, name: str, form: str, sort: str) -> str | None:
        if sort == "brief" and name in ("say", "detail"):
            return self.sentence(name)
        if name in self.words:
            return self.words[name]
        terms = list(dict.fromkeys(row[name] for row in self._rows if name in row))
        if form == "rule":
            return _rule_command(terms[0].value) if terms else None
        shown = terms[: _MOST_LISTED if form == "list" else 1]
        more = ["others"] if form == "list" and len(terms) > len(shown) else []
        return listed([*map(self._shown, shown), *more]) if shown else None

    def _shown(self, term: Any) -> str:
        value = python_value(term)
        if isinstance(value, datetime):
            return f"{value.astimezone(UTC) if value.tzinfo else value:%Y-%m-%d %H:%M} UTC"
        if _is_number(value):
            # It may be a year or a port, which takes no comma.
            return spelt(value).replace(",", "")
        if isinstance(term, NamedNode):
            return named(term.value)
        if term.value in self._context.sentences:
            return str(term.value.removesuffix("."))
        return code(for_sharing(term.value), _LONGEST_VALUE)

    def _mentions(self, line: int, pieces: Sequence[_Piece]) -> Iterator[Mention]:
        start = 0
        for text, figure in pieces:
            if figure:
                measure = self.file.figures[figure.name.partition(" ")[0]]
                variable, enough = measure.variable, all if measure.function == "sum" else any
                is_of_steps = variable not in _OF_RUNS and enough("step" in r for r in self._rows)
                counts = "tasks" if variable == "task" else "steps" if is_of_steps else "runs"
                yield Mention(
                    figure=figure.name, counts=counts, line=line, start=start, end=start + len(text)
                )
            start += len(text)

    def _examples(self, rows: Iterable[Solution]) -> tuple[str, ...]:
        """The first rows of distinct tasks."""
        runs, firsts = self._context.runs, dict[str, Solution]()
        for row in rows:
            if len(firsts) < _EXAMPLES and "run" in row and (run := runs.get(row["run"].value)):
                firsts.setdefault(run["taskKey"], row)
        examples: list[str] = []
        for row in firsts.values():
            name = named(row["run"].value)
            position = row["step"].value.rpartition("/step/")[2] if "step" in row else ""
            name += f" step {position}" if position.isdigit() else ""
            log = runs[row["run"].value]["log"]
            if log and self._context.has_log_a_run and not examples:
                name += f" ({code(log if len(log) <= _LONGEST_LOG else '…' + log[-_LONGEST_LOG:])})"
            examples.append(name)
        return tuple(examples)


def _total(measure: Measure, rows: Sequence[Solution]) -> int | float:
    terms = [row[measure.variable] for row in rows]
    if measure.function == "count":
        return len(set(terms))
    numbers = list(filter(_is_number, map(python_value, terms)))
    total: int | float = (
        median_low(numbers or [0]) if measure.function == "median" else sum(numbers)
    )
    return total


def _row_passes(row: Solution, test: Test) -> bool:
    """As the filter in the figure's query does."""
    if test.name not in row:
        return False
    term = row[test.name]
    if test.operator == "=":
        return bool(term.value == test.value)
    return _passes(python_value(term), test) if test.operator else python_value(term) is not False


def _passes(value: Any, test: Test) -> bool:
    if test.operator == "=":
        return (str(value).lower() if isinstance(value, bool) else str(value)) == test.value
    if test.operator == ">":
        return _is_number(value) and value > float(test.value or 0)
    return bool(value)


def _is_number(value: Any) -> bool:
    return type(value) in (int, float)


def _iris(rows: Iterable[Solution], name: str) -> tuple[str, ...]:
    return tuple(dict.fromkeys(row[name].value for row in rows if name in row))


def spelt(number: float, form: str = "") -> str:
    """`form` is `$`, `%`, a noun, or its singular and plural with a bar between them."""
    if form == "$":
        return f"${money(number)}"
    if form == "%":
        return percent(number / 100)
    if isinstance(number, int) or (form and abs(number) >= 1):
        digits = f"{number:,.0f}" if isinstance(number, float) else f"{number:,}"
    else:
        digits = f"{number:,.2f}".removesuffix(".00") if abs(number) >= 0.1 else f"{number:.2g}"
    one, _, several = form.partition("|")
    return f"{digits} {one if digits == '1' or not one else several or f'{one}s'}".rstrip()


def _rule_command(rule: str) -> str | None:
    """The command that puts this text in the brief, unless it would have to be cut."""
    text = printable(for_sharing(rule))
    if len(text) > _LONGEST_RULE:
        return None
    is_plain = "'" in text and not re.search(r'["$`\\!]', text)
    quoted = f'"{text}"' if is_plain else shlex.quote(text)
    return code(f"aiobr remember --kind rule {'-- ' if text[:1] == '-' else ''}{quoted}")
