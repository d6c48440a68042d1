"""The Guards that users write: SHACL shapes for `aku:Call`, in a ledger's `guards/` folder."""

from aiobr_graph.files.sources import text_source
from aiobr_graph.model.errors import UnreadableError
from aiobr_graph.model.guards import Guard
from aiobr_graph.model.runs import Step
from aiobr_graph.rdf.documents import read_document
from aiobr_graph.rdf.terms import AKU, SH, by_subject, first, iri, ntriples, text
from aiobr_graph.rdf.validation.shacl import prepare_shapes
from aiobr_graph.rdf.validation.user_shapes import runnable_triples
from aiobr_graph.rules.graph import Graph
from aiobr_graph.rules.guard.call_shapes import GuardShape, call_triples
from aiobr_graph.rules.guard.mining import Case
from aiobr_graph.rules.link.call import Call
from aiobr_graph.text.phrasing import printable

_CALLS_AT_ONCE = 200


def read(file: str, data: bytes) -> list[GuardShape]:
    """Each shape that targets `aku:Call`, with all of the file but the other shapes' targets."""
    triples = runnable_triples(read_document(text_source(file, data), relative_iris=True))
    nodes = by_subject(triples)
    targeting = [s for s, node in nodes.items() if AKU.Call in node.get(SH.targetClass, ())]
    if not targeting:
        raise UnreadableError(f"{file}  no shape has sh:targetClass aku:Call, so none is a Guard")
    entries = []
    for subject in targeting:
        node = nodes[subject]
        if not subject.startswith("<"):
            raise UnreadableError(f"{file}  a Guard needs an IRI, by which it can be approved")
        guard = Guard(
            id=subject[1:-1],
            kind="outcome" if first(node, AKU.guardKind) == "outcome" else "error",
            message=printable(str(first(node, SH.message) or "")),
            trigger=first(node, AKU.concerns),
            file=file,
        )
        shape = tuple(t for t in triples if t[1] != SH.targetClass or t[0] == subject)
        entries.append(GuardShape(guard, shape))
    return entries


def calls_met(graph: Graph, entry: GuardShape) -> list[Case]:
    """The past calls that a Guard would have spoken against, oldest first."""
    trigger = entry.guard.trigger
    rows = graph.select("past-calls", **({"tool": text(trigger)} if trigger else {}))
    shapes, met = prepare_shapes(entry.shape), set()
    for start in range(0, len(rows), _CALLS_AT_ONCE):
        triples = []
        for row in rows[start : start + _CALLS_AT_ONCE]:
            call = Call(Step(row["trigger"], arguments=row["arguments"], cue=row["cue"]))
            triples += call_triples(call, graph.facts[row["step"]], row["goal"], iri(row["step"]))
        met |= {violation.focus for violation in shapes.failures(ntriples(triples))}
    return [
        Case(
            run,
            step,
            (),
            run.outcome == "failure" if entry.guard.kind == "outcome" else step.failed,
        )
        for run in graph.runs
        for step in run.steps
        if iri(step.id) in met
    ]
