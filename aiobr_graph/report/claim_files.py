"""A claim's file: a SELECT whose rows are the evidence, under a header of figures and sentences."""

import difflib
import re
from dataclasses import dataclass, field
from functools import lru_cache
from textwrap import indent
from typing import NamedTuple

from aiobr_graph.model.errors import QueryError
from aiobr_graph.rdf.sparql.query_forms import QUERY_PREFIXES, TOKEN, names_its_dataset, query_form
from aiobr_graph.rdf.terms import AKU
from aiobr_graph.rdf.terms import text as quoted

_KEYWORDS = ("section", "each", "rank", "figure", "item", "examples", "say", "detail", "brief")
_HEADER = re.compile(r"""#\s*(\w+)(?:\s+(if\s(?:"[^"]*"|[^:])*?|[?$]?[\w-]+))?\s*:\s*(.*?)\s*""")
_FIGURE = re.compile(r"(count|sum|median)\s+[?$](\w+)(?:\s+if\s+(.+))?", re.I)
_TEST = re.compile(r"[?$]?(\w+)(?:\s*([=>])\s*(.+))?")
_AND = re.compile(r' and (?=(?:[^"]*"[^"]*")*[^"]*$)')
_NUMBER = re.compile(r"\d+(\.\d+)?")


class Test(NamedTuple):
    """With no `operator`: that a variable is bound and not false, or a figure is not zero."""

    name: str
    operator: str | None
    value: str | None


class Measure(NamedTuple):
    """A figure: the `count`, `sum` or `median` of a variable, over the rows that pass the tests."""

    function: str
    variable: str
    tests: tuple[Test, ...]


class Line(NamedTuple):
    tests: tuple[Test, ...]
    template: str


@dataclass
class ClaimFile:
    """`lines` has the sentences of each sort: `say`, `detail` and `brief`.

    `items` has, for a variable, the words for one of its values in a list.
    """

    name: str
    query: str
    section: str = ""
    each: tuple[str, ...] = ()
    rank: tuple[str, ...] = ()
    figures: dict[str, Measure] = field(default_factory=dict)
    items: dict[str, str] = field(default_factory=dict)
    has_examples: bool = True
    lines: dict[str, list[Line]] = field(
        default_factory=lambda: {"say": [], "detail": [], "brief": []}
    )


def parse(name: str, text: str) -> ClaimFile:
    file = ClaimFile(name, text)
    header_text = "".join(_split(text)[0])
    for number, line in enumerate(header_text.splitlines(), 1):
        if header := _HEADER.fullmatch(line.strip()):
            try:
                _take(file, *header.groups(""))
            except QueryError as error:
                raise QueryError(f"line {number}: {error}") from None
    return file


def _split(query: str) -> tuple[list[str], list[str]]:
    """The tokens before SELECT, and the rest."""
    tokens = TOKEN.findall(query)
    start = next((n for n, token in enumerate(tokens) if token.lower() == "select"), len(tokens))
    return tokens[:start], tokens[start:]


def _take(file: ClaimFile, keyword: str, qualifier: str, value: str) -> None:
    keyword = keyword.lower()
    if keyword not in _KEYWORDS:
        if meant := difflib.get_close_matches(keyword, _KEYWORDS, n=1, cutoff=0.75):
            raise QueryError(f"there is no header line {keyword!r}; did you mean {meant[0]!r}?")
    elif keyword == "figure":
        figure = _FIGURE.fullmatch(value)
        if not (figure and qualifier.isidentifier()) or qualifier in file.figures:
            raise QueryError(
                "a figure has a name of its own, then `count ?name`, `sum ?name` or `median ?name`"
            )
        file.figures[qualifier] = Measure(figure[1].lower(), figure[2], _tests(figure[3] or ""))
    elif keyword == "item" and qualifier:
        file.items[qualifier.lstrip("?$")] = value
    elif qualifier and not (keyword in file.lines and qualifier.split()[0] == "if"):
        return  # A comment that happens to begin with a keyword.
    elif keyword in file.lines:
        file.lines[keyword].append(Line(_tests(qualifier[2:].strip()), value))
    elif keyword == "section":
        if not re.fullmatch(r"\w[\w -]{0,40}", value):
            raise QueryError("a section's name is a word or a few, such as `cost`")
        file.section = value
    elif keyword == "examples":
        file.has_examples = value != "none"
    elif keyword == "each":
        file.each = tuple(re.findall(r"\w+", value))
    elif keyword == "rank":
        file.rank = tuple(re.findall(r"\w+", value))


def _tests(condition: str) -> tuple[Test, ...]:
    tests = []
    for part in _AND.split(condition) if condition else ():
        test = _TEST.fullmatch(part.strip())
        if not test or (test[2] == ">" and not _NUMBER.fullmatch(test[3])):
            raise QueryError(f"{part!r} is none of `NAME`, `NAME = VALUE` and `NAME > NUMBER`")
        tests.append(Test(test[1], test[2], test[3] and test[3].strip('"')))
    return tuple(tests)


def require_whole(file: ClaimFile) -> None:
    """What a user's file must have before it is run."""
    wanted = {"section:": file.section, "figure NAME:": file.figures, "say:": file.lines["say"]}
    for header, given in wanted.items():
        if not given:
            raise QueryError(f"it has no line `# {header} …`")
    if query_form(file.query) != "select" or names_its_dataset(file.query):
        raise QueryError("a claim must be a SELECT query, without FROM")
    words = {token.lower() for token in _split(file.query)[1]}
    if words & {"limit", "offset"} and "order" not in words:
        raise QueryError("LIMIT and OFFSET need an ORDER BY, or each store picks other rows")


def figure_query(query: str, measure: Measure, group: dict[str, str | None]) -> str:
    """The query for one figure. `group` has the term, or None, that each variable must have."""
    prologue, body, has_value = _as_subquery(query)
    filters = [f"sameTerm(?{n}, {t})" if t else f"!BOUND(?{n})" for n, t in group.items()]
    filters += map(_as_sparql, measure.tests)
    variable, name = f"?{measure.variable}", "?figure_" if has_value else "?value"
    if measure.function != "count":
        filters.append(f"isNumeric({variable})")
    rows = [
        "  {",
        body,
        "  }",
        f"  MINUS {{ ?run {AKU.retractedAt} [] }}",
        *(f"  FILTER ({each})" for each in filters),
    ]
    if measure.function == "median":
        lines = [
            f"SELECT (COALESCE(MIN(?middle_), 0) AS {name}) WHERE {{ SELECT ?middle_ WHERE {{",
            *(f"{{ SELECT DISTINCT ({variable} AS ?middle_) WHERE {{", *rows, "} }"),
            *(f"{{ SELECT ({variable} AS ?other_) WHERE {{", *rows, "} }"),
            "} GROUP BY ?middle_ HAVING (2 * SUM(IF(?other_ <= ?middle_, 1, 0)) >= COUNT(*)) }",
        ]
    else:
        total = "SUM(" if measure.function == "sum" else "COUNT(DISTINCT "
        lines = [f"SELECT ({total}{variable}) AS {name}) WHERE {{", *rows, "}"]
    if has_value:
        lines = ["SELECT (?figure_ AS ?value) WHERE {", *lines, "}"]
    return "\n".join(filter(None, [prologue, *lines]))


@lru_cache(maxsize=64)
def _as_subquery(query: str) -> tuple[str, str, bool]:
    """Its prologue with every prefix declared, the rest, and whether it has a `?value` itself."""
    before, rest = _split(query)
    tokens = before + rest
    used = {token.partition(":")[0] for token in tokens if ":" in token}
    declared = [
        f"PREFIX {prefix}: <{namespace}>"
        for prefix, namespace in QUERY_PREFIXES.items()
        if prefix in used and f"{prefix}:" not in before
    ]
    prologue = "\n".join(filter(None, [*declared, _without_comments(before)]))
    body = _without_comments(rest)
    # A text that spans lines would change if it were indented.
    if not any("\n" in token for token in tokens if token[0] in "'\""):
        body = indent(body, "    ")
    return prologue, body, "?value" in tokens or "$value" in tokens


def _without_comments(tokens: list[str]) -> str:
    kept: list[str] = []
    for token in tokens:
        if not token.startswith("#"):
            kept.append(token)
        elif kept and kept[-1].isspace():
            kept.pop()
    return "".join(kept).strip()


def _as_sparql(test: Test) -> str:
    if test.operator == "=":
        return f"STR(?{test.name}) = {quoted(test.value or '')}"
    if test.operator == ">":
        return f"?{test.name} > {test.value}"
    return f"BOUND(?{test.name}) && !sameTerm(?{test.name}, false)"
