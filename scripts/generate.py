"""Rewrite ontology/context.jsonld and docs/vocabulary.md from ontology/*.ttl and shapes/*.ttl."""

import json
from collections.abc import Iterator
from pathlib import Path

from aiobr_graph.rdf.parsing.context_loader import CONTEXT_URL
from aiobr_graph.rdf.terms import RDF, RDFS, SH, XSD, Description, Term, first
from aiobr_graph.rdf.validation.shacl import shape_nodes
from aiobr_graph.rdf.validation.term_checks import local_name
from aiobr_graph.rdf.validation.violations import short_name
from aiobr_graph.rdf.vocabulary import SKOS, vocabulary
from aiobr_graph.text.names import AKU_NAMESPACE, PREFIXES
from aiobr_graph.text.phrasing import code

ROOT = Path(__file__).parents[1]
FIRST = ("State", "Transition", "Trajectory", "Observation", "Skill", "Situation", "Projection")
INTRODUCTION = f"""\
# Vocabulary

<!-- Written by `python scripts/generate.py` from ontology/ and shapes/. Edit those instead. -->

`aku:` is `{AKU_NAMESPACE}`. A term marked † is published by the AIOBR protocol;
the others are added by aiobr-graph. Properties in **bold** are required.

The ontology in `ontology/` is OWL 2, with its PROV-O alignment in a file of its own. The JSON-LD
context, `{CONTEXT_URL}`, gives every term its bare name and
resolves offline. The rules below are the SHACL shapes in `shapes/`;
[validation](validation.md) has the checks that go beyond them.
"""


def context() -> str:
    known = vocabulary()
    terms: dict[str, object] = {"@version": 1.1, **PREFIXES}
    for term in [
        *sorted(known.classes),
        *sorted({*known.properties, *known.links, *known.datatypes}),
    ]:
        coercion = _coercion(term)
        name = short_name(term)
        terms[local_name(name)] = {"@id": name, "@type": coercion} if coercion else name
    return json.dumps({"@context": terms}, indent=2) + "\n"


def _coercion(term: Term) -> str | None:
    datatype = vocabulary().datatypes.get(term)
    if term in vocabulary().links:
        return "@id"
    if datatype == RDF.JSON:
        return "@json"
    return short_name(datatype) if datatype in (XSD.integer, XSD.double, XSD.dateTime) else None


def reference() -> str:
    shapes = shape_nodes()
    classes = vocabulary().classes
    order = {f"aku:{name}": f"{number}" for number, name in enumerate(FIRST)}
    lines = [INTRODUCTION]
    for term in sorted(classes, key=lambda term: order.get(short_name(term), short_name(term))):
        parents = " and ".join(f"`{short_name(p)}`" for p in classes[term].get(RDFS.subClassOf, ()))
        lines += [f"## {local_name(term[1:-1])}{_mark(term)}\n"]
        lines += [f"{first(classes[term], RDFS.comment)} A kind of {parents}.\n"]
        lines += _table([s for s in shapes.values() if term in s.get(SH.targetClass, ())], shapes)
    lines += ["## Nodes that need no class\n"]
    for target, whose in (
        (SH.targetObjectsOf, "The value of"),
        (SH.targetSubjectsOf, "A node with"),
    ):
        for shape in (shape for shape in shapes.values() if target in shape):
            if SH.targetClass in shape:
                continue
            names = " or ".join(f"`{short_name(term)}`" for term in shape[target])
            lines += [f"### {whose} {names}\n", *_table([shape], shapes)]
    return "\n".join(lines)


def _table(node_shapes: list[Description], shapes: dict[Term, Description]) -> Iterator[str]:
    rules = [shapes[name] for shape in node_shapes for name in shape.get(SH.property, ())]
    rows: dict[Term, list[Description]] = {}
    for rule in rules:
        if rule[SH.path][0].startswith("<"):
            rows.setdefault(rule[SH.path][0], []).append(rule)
    yield "| property | meaning | example | rule |\n|---|---|---|---|"
    for path, own in rows.items():
        name = short_name(path)
        node = vocabulary().properties.get(path, {})
        meaning = first(node, RDFS.comment) or "As in PROV-O."
        example = (first(node, SKOS.example) or "").partition(f" {name} ")[2].removesuffix(" .")
        said = (first(rule, SH.message).removeprefix(f"{name} must be ") for rule in own)
        cell = f"`{name.removeprefix('aku:')}`"
        cell = f"**{cell}**" if any(first(rule, SH.minCount) for rule in own) else cell
        meaning, asked = (text.replace("<", "&lt;") for text in (meaning, "; ".join(said)))
        cells = (cell + _mark(path), meaning, example and code(example), asked)
        yield "| " + " | ".join(c.replace("|", "\\|") for c in cells) + " |"
    yield ""
    for rule in (*node_shapes, *(rule for rule in rules if rule[SH.path][0] not in rows)):
        if SH.message in rule:
            yield f"{first(rule, SH.message)}.\n"


def _mark(term: Term) -> str:
    return " †" if term in vocabulary().from_protocol else ""


def generated() -> dict[Path, str]:
    return {ROOT / "ontology/context.jsonld": context(), ROOT / "docs/vocabulary.md": reference()}


if __name__ == "__main__":
    for path, content in generated().items():
        path.write_text(content, encoding="utf-8")
