"""What of a linked-data document is stored, and in which form."""

import hashlib
from dataclasses import replace
from typing import NamedTuple

from aiobr_graph.rdf.documents import Document
from aiobr_graph.rdf.terms import AKU, RDF, Description, Term, first, json_value, text, value_of
from aiobr_graph.store import graphs
from aiobr_graph.store.artifacts import ARTIFACT_PREFIX
from aiobr_graph.store.intake import Intake

Quad = tuple[Term, Term, Term, Term | None]

_APPROVAL = (AKU.approval, AKU.ruledAt, AKU.approvedProcedure, AKU.approvedFix)
_DERIVED = (AKU.currentConfidence, AKU.currentAt, AKU.situation)


class Content(NamedTuple):
    """`document` holds what is to be recorded, with no secret and no oversized result."""

    document: Document
    notices: list[str]


def recordable(document: Document, intake: Intake, agent: str | None, tags: list[str]) -> Content:
    """The artifacts that go with it, and the count of secrets, are left in `intake`."""
    nodes = document.nodes
    ledgers = [s[1:-1] for s, node in nodes.items() if AKU.Ledger in node.get(RDF.type, ())]
    artifacts = _artifacts(nodes, intake)
    left_out: dict[str, None] = {}
    kept: dict[Quad, int] = {}
    for index, quad in enumerate(document.quads):
        if reason := _not_recorded(quad, ledgers):
            left_out[reason] = None
        elif quad[0] not in artifacts and not (agent and quad[1] == AKU.agent):
            for cleaned in _cleaned(quad, nodes[quad[0]], intake, artifacts):
                kept.setdefault(cleaned, index)
    for index, (s, p, o, graph) in enumerate(document.quads):
        if (p, o) == (RDF.type, AKU.Trajectory):
            given = [(AKU.agent, agent)] * bool(agent) + [(AKU.tag, tag) for tag in tags]
            kept.update({(s, key, text(intake.text(value)), graph): index for key, value in given})
    notices = [f"{document.name}: left out {reason}" for reason in left_out]
    return Content(with_quads(document, kept), notices)


def with_quads(document: Document, quads: dict[Quad, int]) -> Document:
    """The document with these quads, each at the line of the original quad whose index it has."""
    origins = list(quads.values())
    return replace(
        document, quads=list(quads), line_of_quad=lambda n: document.line_of_quad(origins[n])
    )


def _not_recorded(quad: Quad, ledgers: list[str]) -> str | None:
    subject, predicate, _, graph = quad
    if predicate in _APPROVAL:
        return "approvals, which only `import --restore` brings"
    if predicate in (AKU.erasedAt, AKU.erasedRecord) or subject[1:-1] in ledgers:
        return "another ledger's clock, settings and tombstones, which `import --restore` brings"
    if graph is not None and any(graphs.is_imported(base, graph[1:-1]) for base in ledgers):
        return "the graphs of other vocabularies; import their own files, or use `--restore`"
    derived = graph is not None and any(graphs.is_derived(base, graph[1:-1]) for base in ledgers)
    on_a_lesson = any(subject.startswith(f"<{base}lesson/") for base in ledgers)
    if derived or on_a_lesson or predicate in _DERIVED:
        return "what rules derived; `evolve` derives it here"
    return None


def _artifacts(nodes: dict[Term, Description], intake: Intake) -> dict[Term, Term]:
    """Each artifact's IRI in the document, and here: hiding a secret changes its hash."""
    renamed = {}
    for subject, node in nodes.items():
        if AKU.Artifact in node.get(RDF.type, ()) and isinstance(first(node, AKU.data), str):
            data = intake.text(first(node, AKU.data)).encode()
            digest = hashlib.sha256(data).hexdigest()
            intake.artifacts[digest] = data
            renamed[subject] = f"<{ARTIFACT_PREFIX}{digest}>"
    return renamed


def _cleaned(
    quad: Quad, node: Description, intake: Intake, artifacts: dict[Term, Term]
) -> list[Quad]:
    subject, predicate, term, graph = quad
    if term[0] != '"':
        return [(subject, predicate, artifacts.get(term, term), graph)]
    hidden = intake.literal(predicate, term, first(node, AKU.changedKey))
    if predicate == AKU.result and hidden.endswith(RDF.JSON) and AKU.artifact not in node:
        summary, artifact = intake.bounded(value_of(hidden))
        if artifact:
            link = (subject, AKU.artifact, f"<{artifact}>", graph)
            return [(subject, predicate, json_value(summary), graph), link]
    return [(subject, predicate, hidden, graph)]
