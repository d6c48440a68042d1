"""The results in a SHACL report, and their wording as findings."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace

from aiobr_graph.model.validation import Finding
from aiobr_graph.rdf.terms import (
    RDF,
    SH,
    XSD,
    Description,
    Term,
    Triple,
    by_subject,
    text,
    value_of,
)
from aiobr_graph.text.names import AKU_NAMESPACE, short

DOCUMENT_CHECK = f"<{AKU_NAMESPACE}shapes/DocumentConstraintComponent>"
_SHOWN_AT_EACH_END = 40
_SHOWN_BARE = tuple(f"^^{kind}" for kind in (XSD.integer, XSD.double, XSD.boolean, RDF.JSON))


@dataclass(frozen=True, kw_only=True)
class Violation:
    """One `sh:ValidationResult`. A path of more than one property is in `path_triples`.

    A check made in Python leaves `component` alone, words the whole `message` itself and gives
    `expected`. It has no `focus` where the fault is the document's. `messages` are an engine's
    own, in every language, and `details` the inner results of `sh:node`. Those with one `cause`
    have one remedy, and are told as one.
    """

    message: str
    focus: Term | None = None
    path: Term | None = None
    path_triples: tuple[Triple, ...] = ()
    value: Term | None = None
    severity: Term = SH.Violation
    component: Term = DOCUMENT_CHECK
    shape: Term | None = None
    constraint: Term | None = None
    expected: str | None = None
    line: int | None = None
    messages: tuple[Term, ...] = ()
    details: tuple["Violation", ...] = ()
    cause: str | None = None

    @property
    def is_error(self) -> bool:
        """A severity of the user's own making counts as `sh:Violation` does."""
        return self.severity not in (SH.Warning, SH.Info)

    @property
    def order(self) -> tuple[str, ...]:
        return self.focus or "", self.path or "", self.value or "", self.component, self.message


def distinct(violations: Iterable[Violation]) -> list[Violation]:
    """Each fault once, and the first of each cause with the number of the others."""
    faults = {(v.focus, v.path, v.value, v.message, v.line, v.is_error): v for v in violations}
    alike: dict[object, list[Violation]] = {}
    for key, each in faults.items():
        alike.setdefault((each.cause or key, each.is_error), []).append(each)
    found = []
    for group in alike.values():
        earliest = min(group, key=lambda each: each.line or 0)
        others = f" (and {len(group) - 1:,} more like it)" if group[1:] else ""
        found.append(replace(earliest, message=earliest.message + others))
    return found


def turtle_triples(turtle: str) -> list[Triple]:
    """The triples of Turtle that is known to be well formed, such as an engine's report."""
    import pyoxigraph

    from aiobr_graph.rdf.sparql import evaluation

    quads = pyoxigraph.parse(turtle, pyoxigraph.RdfFormat.TURTLE, lenient=True)
    return evaluation.stored_triples(quads)


def violations_in(report: Iterable[Triple]) -> list[Violation]:
    """The top-level results of a report, in an order that no engine decides."""
    nodes = by_subject(report)
    results = [nodes[result] for node in nodes.values() for result in node.get(SH.result, ())]
    return _violations(results, nodes)


def _violations(results: list[Description], nodes: Mapping[Term, Description]) -> list[Violation]:
    return sorted((violation_of(result, nodes) for result in results), key=lambda each: each.order)


def violation_of(result: Description, nodes: Mapping[Term, Description]) -> Violation:
    """One result. `nodes` describe its path and its inner results."""
    path = result.get(SH.resultPath, [""])[0]
    messages = result.get(SH.resultMessage) or [text("breaks a constraint of its shape")]
    return Violation(
        focus=result[SH.focusNode][0],
        path=path if path.startswith("<") else None,
        path_triples=tuple(blank_tree(path, nodes, set())),
        value=result.get(SH.value, [None])[0],
        message=value_of(min(messages, key=lambda term: (not term.endswith(('"', "@en")), term))),
        severity=result[SH.resultSeverity][0],
        component=result[SH.sourceConstraintComponent][0],
        shape=result.get(SH.sourceShape, [None])[0],
        constraint=result.get(SH.sourceConstraint, [None])[0],
        messages=tuple(result.get(SH.resultMessage, ())),
        details=tuple(_violations([nodes[inner] for inner in result.get(SH.detail, ())], nodes)),
    )


def blank_tree(root: Term, nodes: Mapping[Term, Description], seen: set[Term]) -> Iterator[Triple]:
    """The triples that hang from a blank node, such as those of a path."""
    if root.startswith("_:") and root not in seen:
        seen.add(root)
        for predicate, values in nodes.get(root, {}).items():
            for value in values:
                yield root, predicate, value
                yield from blank_tree(value, nodes, seen)


def short_name(term: Term) -> str:
    # A shape's focus is a literal where one stands in place of a link.
    return short(str(value_of(term)))


def shown(term: Term, name: Callable[[Term], str] = short_name) -> str:
    """A term as a message shows it: numbers bare, text quoted and cut short."""
    if not term.startswith('"'):
        return name(term)
    end = term.rindex('"')
    lexical, suffix = term[: end + 1], term[end + 1 :]
    if suffix in _SHOWN_BARE and not isinstance(value_of(term), str):
        lexical, suffix = value_of(lexical), ""
    elif suffix.startswith("^^"):
        suffix = f"^^{name(suffix[2:])}"
    if len(lexical) > 2 * _SHOWN_AT_EACH_END:
        lexical = f"{lexical[:_SHOWN_AT_EACH_END]}...{lexical[-_SHOWN_AT_EACH_END:]}"
    return lexical + suffix


def explain(
    violation: Violation,
    nodes: Mapping[Term, Description],
    name: Callable[[Term], str] = short_name,
) -> Finding:
    """Say what the node has and what it must have. `nodes` is the data that was validated."""
    path, message, expected = violation.path, violation.message, violation.expected
    node = nodes.get(violation.focus or "", {})
    values = [violation.value] if violation.value else []
    if violation.component != DOCUMENT_CHECK and path is None:
        # Along a longer path the fault is best told from the property that it is compared with.
        path = next((key for key in node if message.startswith(f"{name(key)} must ")), None)
        if path:
            message += "".join(f" ({shown(other, name)})" for other in values)
            values = node[path]
    elif violation.component != DOCUMENT_CHECK and path and not values:
        values = node.get(path, [])
    subject = name(path) if path else None
    value = ", ".join(shown(term, name) for term in values[:3]) + (", ..." if values[3:] else "")
    if violation.component != DOCUMENT_CHECK:
        expected = message.removeprefix(f"{subject} must ").removeprefix("be ")
        if subject:
            found = (
                f"has {len(values)} values ({value})" if values[1:] else f"is {value or 'missing'}"
            )
            rest = (
                f"it{message[len(subject) :]}"
                if message.startswith(f"{subject} must ")
                else message
            )
            message = f"{subject} {found}; {rest}"
    elif path and message.startswith(f"{short_name(path)}: "):
        # A reader names the property before it knows the document's prefixes.
        message = f"{subject}{message.removeprefix(short_name(path))}"
    return Finding(
        message=message,
        severity="error" if violation.is_error else "warning",
        line=violation.line,
        node=name(violation.focus) if violation.focus else None,
        property=subject,
        value=value or None,
        expected=expected,
    )
