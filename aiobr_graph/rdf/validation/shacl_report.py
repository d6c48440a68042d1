"""Findings as the standard SHACL validation report."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import pyoxigraph

from aiobr_graph.model.errors import UsageError
from aiobr_graph.model.validation import Finding
from aiobr_graph.rdf.parsing.normalization import GENID, blank_node_for
from aiobr_graph.rdf.terms import RDF, RDFS, SH, SH_NAMESPACE, Term, Triple, literal, ntriples, text
from aiobr_graph.rdf.validation.violations import Violation
from aiobr_graph.text.names import PREFIXES

_PREFIXES = {"sh": SH_NAMESPACE, **PREFIXES}
_TURTLE_PREFIX = re.compile(r"([A-Za-z]([\w.-]*[\w-])?)?", re.ASCII)


def shacl_report(
    format: str,
    *,
    conforms: bool,
    results: Sequence[tuple[Finding, Violation]],
    remarks: Sequence[Finding],
    prefixes: Mapping[str, str],
) -> str:
    """Each result's file and line are its `rdfs:comment`, since SHACL has no place for them.

    `remarks` are not about the data, and are the report's own comments.
    """
    if format not in ("turtle", "jsonld"):
        raise UsageError(f"a SHACL report is turtle or jsonld, not {format!r}")
    triples = [
        ("_:report", RDF.type, SH.ValidationReport),
        ("_:report", SH.conforms, literal(conforms)),
        *(("_:report", RDFS.comment, text(str(remark))) for remark in remarks),
    ]
    numbered = [(f"_:result{number}", *result) for number, result in enumerate(results, 1)]
    triples += [("_:report", SH.result, node) for node, _, _ in numbered]
    for node, finding, violation in numbered:
        triples += _result(node, violation, finding)
    document = ntriples(dict.fromkeys(triples))
    quads = pyoxigraph.parse(document, pyoxigraph.RdfFormat.N_TRIPLES, lenient=True)
    if format == "turtle":
        used = {
            prefix: namespace
            for prefix, namespace in prefixes.items()
            if f"<{namespace}" in document and _TURTLE_PREFIX.fullmatch(prefix)
        }
        turtle = pyoxigraph.RdfFormat.TURTLE
        return (
            pyoxigraph.serialize(quads, format=turtle, prefixes=used | _PREFIXES) or b""
        ).decode()
    nodes = json.loads(pyoxigraph.serialize(quads, format=pyoxigraph.RdfFormat.JSON_LD) or "")
    return json.dumps(_compacted(nodes), indent=2) + "\n"


def _result(node: Term, violation: Violation, finding: Finding | None) -> Iterator[Triple]:
    path = violation.path_triples[0][0] if violation.path_triples else violation.path
    properties = {
        RDF.type: SH.ValidationResult,
        SH.resultSeverity: violation.severity,
        SH.focusNode: _legal(violation.focus or "_:!", f"{node}focus"),
        SH.resultPath: path,
        SH.value: violation.value and _legal(violation.value, f"{node}value"),
        SH.sourceConstraintComponent: violation.component,
        SH.sourceShape: violation.shape or f"{node}shape",
        SH.sourceConstraint: violation.constraint,
        RDFS.comment: text(f"{finding.file}:{finding.line}") if finding and finding.line else None,
    }
    yield from ((node, predicate, term) for predicate, term in properties.items() if term)
    for message in violation.messages or [text((finding or violation).message)]:
        yield node, SH.resultMessage, message
    inner = {f"{node}-{number}": each for number, each in enumerate(violation.details, 1)}
    yield from ((node, SH.detail, name) for name in inner)
    yield from violation.path_triples
    for name, each in inner.items():
        yield from _result(name, each, None)


def _legal(term: Term, stand_in: Term) -> Term:
    """A node that had no IRI in its document is blank in the report too."""
    if term.startswith(f"<{GENID}"):
        return blank_node_for(term)
    return stand_in if term[0] == "_" else term


def _compacted(nodes: Any) -> Any:
    from pyld import jsonld

    prefixes = {name: _PREFIXES[name] for name in ("sh", "rdfs")}
    try:
        return jsonld.compact(nodes, prefixes, {"graph": True})
    except jsonld.JsonLdError:
        # The data's own IRIs may clash with a prefix; the expanded form is as valid.
        return nodes
