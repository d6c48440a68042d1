"""The Guards that users write: SHACL shapes for `aku:Call`, in a ledger's `guards/` folder."""

from aiobr_graph.files.sources import text_source
from aiobr_graph.model.errors import UnreadableError
from aiobr_graph.model.guards import Guard
from aiobr_graph.rdf.documents import read_document
from aiobr_graph.rdf.terms import AKU, SH, by_subject, first
from aiobr_graph.rdf.validation.user_shapes import runnable_triples
from aiobr_graph.rules.guard.call_shapes import GuardShape
from aiobr_graph.text.phrasing import printable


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
