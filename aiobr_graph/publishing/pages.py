"""Every file of a site, by its path: the pages, their RDF, and the site's VoID and DCAT."""

import json
import re
import shlex
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import jinja2
from markupsafe import Markup
from pyoxigraph import RdfFormat, parse, serialize

from aiobr_graph.files.package_data import ontology_turtle, resource_texts
from aiobr_graph.publishing.site import SPDX, PublicSkill, Site
from aiobr_graph.rdf import writing
from aiobr_graph.rdf.terms import (
    AKU,
    RDF,
    RDFS,
    SH,
    Description,
    Namespace,
    Term,
    Triple,
    by_subject,
    first,
    integer,
    iri,
    ntriples,
    text,
)
from aiobr_graph.rdf.validation.shacl import our_shapes, shape_nodes
from aiobr_graph.rdf.validation.violations import short_name, turtle_triples
from aiobr_graph.rdf.vocabulary import DCTERMS, SKOS, vocabulary
from aiobr_graph.rules.guard.call_shapes import as_turtle
from aiobr_graph.skills import wording as skill_text
from aiobr_graph.text.error_kinds import BLANK
from aiobr_graph.text.names import AKU_NAMESPACE, PREFIXES
from aiobr_graph.text.phrasing import CONTROL, percent

_SITE_PREFIXES = {
    **PREFIXES,
    "dcat": "http://www.w3.org/ns/dcat#",
    "dcterms": "http://purl.org/dc/terms/",
    "owl": "http://www.w3.org/2002/07/owl#",
    "void": "http://rdfs.org/ns/void#",
}

DCAT, VOID = Namespace(_SITE_PREFIXES["dcat"]), Namespace(_SITE_PREFIXES["void"])
_DUMP = "skills"
_ABOUT = (
    "Procedures that an AI agent's runs took, each approved for publication: their steps, "
    "when they apply, how they fail and how often they worked."
)
_MEDIA_TYPES = "https://www.iana.org/assignments/media-types/"

_templates = jinja2.Environment(
    loader=jinja2.PackageLoader("aiobr_graph.publishing"),
    autoescape=jinja2.select_autoescape(["html"]),
    undefined=jinja2.StrictUndefined,
    keep_trailing_newline=True,
    trim_blocks=True,
    lstrip_blocks=True,
)
_templates.filters.update(shell=shlex.quote, percent=percent)
_templates.globals.update(
    about=_ABOUT,
    dump=_DUMP,
    namespace_iri=AKU_NAMESPACE,
    spdx=SPDX,
    text=skill_text,
    # `skill_text` passes all stored text through this, and its own words need no escaping.
    code=lambda stored: str(Markup("<code>{}</code>").format(stored)),
)


@dataclass(frozen=True)
class _Syntax:
    name: str
    suffix: str
    media_type: str
    write: Callable[[Iterable[Triple]], str]


def _turtle(triples: Iterable[Triple]) -> str:
    nodes = by_subject(triples).items()
    grouped = ntriples((s, p, o) for s, node in nodes for p, values in node.items() for o in values)
    used = {prefix: iri for prefix, iri in _SITE_PREFIXES.items() if f"<{iri}" in grouped}
    quads = parse(grouped, RdfFormat.N_TRIPLES)
    written = (serialize(quads, format=RdfFormat.TURTLE, prefixes=used) or b"").decode()
    # File servers name no encoding for Turtle, and browsers then garble a pattern's blank.
    return written.replace(BLANK, f"\\u{ord(BLANK):04X}")


def _jsonld(triples: Iterable[Triple]) -> str:
    return json.dumps(_jsonld_document(triples), ensure_ascii=False, indent=2) + "\n"


def _script_text(triples: Iterable[Triple]) -> str:
    """JSON-LD with no character that could end a script element, or start a comment in it."""
    document = _jsonld_document(triples)
    # Comunica reads a script's top-level @graph as a named graph, where queries do not look.
    main, *others = document.pop("@graph")
    compact = json.dumps({**document, **main, "@included": others}, separators=(",", ":"))
    return re.sub("[<>&\x7f]", lambda match: f"\\u{ord(match[0]):04x}", compact)


def _jsonld_document(triples: Iterable[Triple]) -> dict[str, Any]:
    """The export's JSON-LD, which changes no literal, with its one graph made the default."""
    labels: dict[Term, Term] = {}

    def named(term: Term) -> Term:
        # The ontology has blank nodes, to which the parser gives other labels each time.
        return labels.setdefault(term, f"<_:b{len(labels)}>") if term[0] == "_" else term

    graph = [(named(s), p, named(o)) for s, p, o in triples]
    exported = json.loads("".join(writing.jsonld([("", graph)])))
    return {**exported, "@graph": exported["@graph"][0]["@graph"]}


_SYNTAXES = (
    _Syntax("Turtle", "ttl", "text/turtle", _turtle),
    _Syntax("JSON-LD", "jsonld", "application/ld+json", _jsonld),
)


def _catalogue_triples(site: Site) -> list[Triple]:
    """The site's description of itself, in VoID and DCAT."""
    partition, catalogue = iri(f"{site.base}#skills"), iri(f"{site.base}#catalog")
    skills = [iri(skill.iri) for skill in site.skills]
    # A query engine may skip a dataset that does not list the vocabulary of a pattern.
    properties = "".join({p for _, p, _ in site.skill_triples})
    named = {DCTERMS.title: [text(site.title)], DCTERMS.description: [text(_ABOUT)]}
    dataset = {
        RDF.type: [VOID.Dataset, DCAT.Dataset],
        **named,
        DCTERMS.conformsTo: [iri(f"{site.base}vocabulary/shapes.ttl")],
        DCTERMS.hasPart: skills,
        DCAT.landingPage: [iri(site.base)],
        DCAT.distribution: [_distribution(site, syntax) for syntax in _SYNTAXES],
        VOID.dataDump: [_dump(site, syntax) for syntax in _SYNTAXES],
        VOID.vocabulary: [
            iri(name) for name in _SITE_PREFIXES.values() if f"<{name}" in properties
        ],
        VOID.exampleResource: skills[:1],
        VOID.triples: [integer(len(site.skill_triples))],
        VOID.classPartition: [partition],
    }
    nodes: dict[Term, dict[Term, list[Term]]] = {
        catalogue: {RDF.type: [DCAT.Catalog], **named, DCAT.dataset: [site.dataset]},
        site.dataset: dataset,
        **{_distribution(site, syntax): _download(site, syntax) for syntax in _SYNTAXES},
    }
    return [
        *(
            t
            for node, values in nodes.items()
            for t in (*_triples_of(node, values), *site.licensing(node))
        ),
        (partition, getattr(VOID, "class"), AKU.Skill),
        (partition, VOID.entities, integer(len(skills))),
    ]


def _download(site: Site, syntax: _Syntax) -> dict[Term, list[Term]]:
    return {
        RDF.type: [DCAT.Distribution],
        DCTERMS.title: [text(f"Every Skill, in {syntax.name}")],
        DCAT.accessURL: [iri(site.base)],
        DCAT.downloadURL: [_dump(site, syntax)],
        DCAT.mediaType: [iri(_MEDIA_TYPES + syntax.media_type)],
    }


def _distribution(site: Site, syntax: _Syntax) -> Term:
    return iri(f"{site.base}#{syntax.suffix}")


def _dump(site: Site, syntax: _Syntax) -> Term:
    return iri(f"{site.base}{_DUMP}.{syntax.suffix}")


def _triples_of(subject: Term, values: dict[Term, list[Term]]) -> Iterable[Triple]:
    return ((subject, p, o) for p, objects in values.items() for o in objects)


@dataclass(frozen=True, kw_only=True)
class _GlossaryEntry:
    """A term on the reference page. `name` and the values of `relations` are prefixed names."""

    name: str
    definition: str
    example: str
    from_protocol: bool
    relations: dict[str, list[str]]
    rules: list[str]


def _class_entries() -> list[_GlossaryEntry]:
    entries = []
    for term, node in sorted(vocabulary().classes.items()):
        rules = _rules_on(term)
        required = [rule[SH.path][0] for rule in rules if first(rule, SH.minCount)]
        relations = {
            "Subclass of": node.get(RDFS.subClassOf, []),
            "Requires": required,
            "May have": [rule[SH.path][0] for rule in rules if rule[SH.path][0] not in required],
        }
        entries.append(_glossary_entry(term, node, relations))
    return entries


def _property_entries() -> list[_GlossaryEntry]:
    links = {"Domain": RDFS.domain, "Range": RDFS.range, "Subproperty of": RDFS.subPropertyOf}
    return [
        _glossary_entry(term, node, {label: node.get(link, []) for label, link in links.items()})
        for term, node in sorted(vocabulary().properties.items(), key=lambda e: e[0][:-1].lower())
    ]


def _rules_on(kind: Term) -> list[Description]:
    shapes = shape_nodes()
    targeting = (shape for shape in shapes.values() if kind in shape.get(SH.targetClass, ()))
    rules = (shapes[name] for shape in targeting for name in shape.get(SH.property, ()))
    return [rule for rule in rules if rule[SH.path][0].startswith("<")]


def _glossary_entry(
    term: Term, node: Description, relations: dict[str, list[Term]]
) -> _GlossaryEntry:
    rules = (shape for shape in shape_nodes().values() if shape.get(SH.path) == [term])
    return _GlossaryEntry(
        name=short_name(term),
        definition=first(node, RDFS.comment),
        example=first(node, SKOS.example),
        from_protocol=term in vocabulary().from_protocol,
        relations={
            label: list(dict.fromkeys(map(short_name, others)))
            for label, others in relations.items()
            if others
        },
        rules=sorted({first(rule, SH.message) for rule in rules if SH.message in rule}),
    )


def site_files(site: Site) -> dict[str, bytes]:
    catalogue = _catalogue_triples(site)
    files = {name: _templates.get_template(name).render() for name in ("site.css", "icon.svg")}
    files |= _vocabulary_files(site)
    for skill in site.skills:
        files |= _skill_files(site, skill)
    files |= _graph_files(_DUMP, site.skill_triples) | _graph_files("void", catalogue)
    if site.guards:
        files["guards.ttl"] = as_turtle(site.guards)
    # With the Skills in it, the site's own address is all that a SPARQL client needs.
    files["index.html"] = _page("index.html", site, "", [*catalogue, *site.skill_triples])
    return {path: content.encode() for path, content in files.items()}


def _skill_files(site: Site, skill: PublicSkill) -> dict[str, str]:
    steps = (o for _, p, o in skill.triples if p in (AKU.skillStep, AKU.extraStep))
    anchors = [step[:-1].rpartition("#")[2] for step in steps]
    page = _page("skill.html", site, skill.folder, skill.triples, skill=skill, anchors=anchors)
    return {
        **_graph_files(f"{skill.folder}skill", skill.triples),
        skill.markdown_path: skill.markdown,
        f"{skill.folder}index.html": page,
    }


def _vocabulary_files(site: Site) -> dict[str, str]:
    ontology = ontology_turtle()
    triples = turtle_triples(ontology)
    entries = {"Classes": _class_entries(), "Properties": _property_entries()}
    files = {
        "ontology.ttl": ontology,
        "ontology.jsonld": _jsonld(triples),
        "context.jsonld": resource_texts("ontology", ".jsonld")["context"],
        "shapes.ttl": our_shapes(),
        "index.html": _page("vocabulary.html", site, "vocabulary/", triples, entries=entries),
    }
    return {f"vocabulary/{name}": content for name, content in files.items()}


def _graph_files(stem: str, triples: Sequence[Triple]) -> dict[str, str]:
    return {f"{stem}.{syntax.suffix}": syntax.write(triples) for syntax in _SYNTAXES}


def _page(template: str, site: Site, folder: str, triples: Iterable[Triple], **values: Any) -> str:
    page = _templates.get_template(template).render(
        site=site,
        folder=folder,
        syntaxes=_SYNTAXES,
        top="../" * folder.count("/"),
        data=Markup(_script_text(triples)),
        **values,
    )
    return CONTROL.sub("\ufffd", page)
