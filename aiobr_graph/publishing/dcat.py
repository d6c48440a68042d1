"""A site's description of itself, in VoID and DCAT."""

from collections.abc import Iterable

from aiobr_graph.publishing.serialization import SITE_PREFIXES, SYNTAXES, Syntax
from aiobr_graph.publishing.site import Site
from aiobr_graph.rdf.terms import AKU, RDF, Namespace, Term, Triple, integer, iri, text
from aiobr_graph.rdf.vocabulary import DCTERMS

DCAT, VOID = Namespace(SITE_PREFIXES["dcat"]), Namespace(SITE_PREFIXES["void"])
DUMP = "skills"
ABOUT = (
    "Procedures that an AI agent's runs took, each approved for publication: their steps, "
    "when they apply, how they fail and how often they worked."
)
_MEDIA_TYPES = "https://www.iana.org/assignments/media-types/"


def catalogue_triples(site: Site) -> list[Triple]:
    partition, catalogue = iri(f"{site.base}#skills"), iri(f"{site.base}#catalog")
    skills = [iri(skill.iri) for skill in site.skills]
    # A query engine may skip a dataset that does not list the vocabulary of a pattern.
    properties = "".join({p for _, p, _ in site.skill_triples})
    named = {DCTERMS.title: [text(site.title)], DCTERMS.description: [text(ABOUT)]}
    dataset = {
        RDF.type: [VOID.Dataset, DCAT.Dataset],
        **named,
        DCTERMS.conformsTo: [iri(f"{site.base}vocabulary/shapes.ttl")],
        DCTERMS.hasPart: skills,
        DCAT.landingPage: [iri(site.base)],
        DCAT.distribution: [_distribution(site, syntax) for syntax in SYNTAXES],
        VOID.dataDump: [_dump(site, syntax) for syntax in SYNTAXES],
        VOID.vocabulary: [iri(name) for name in SITE_PREFIXES.values() if f"<{name}" in properties],
        VOID.exampleResource: skills[:1],
        VOID.triples: [integer(len(site.skill_triples))],
        VOID.classPartition: [partition],
    }
    nodes: dict[Term, dict[Term, list[Term]]] = {
        catalogue: {RDF.type: [DCAT.Catalog], **named, DCAT.dataset: [site.dataset]},
        site.dataset: dataset,
        **{_distribution(site, syntax): _download(site, syntax) for syntax in SYNTAXES},
    }
    return [
        *(t for node, values in nodes.items() for t in (*_of(node, values), *site.licensing(node))),
        (partition, getattr(VOID, "class"), AKU.Skill),
        (partition, VOID.entities, integer(len(skills))),
    ]


def _download(site: Site, syntax: Syntax) -> dict[Term, list[Term]]:
    return {
        RDF.type: [DCAT.Distribution],
        DCTERMS.title: [text(f"Every Skill, in {syntax.name}")],
        DCAT.accessURL: [iri(site.base)],
        DCAT.downloadURL: [_dump(site, syntax)],
        DCAT.mediaType: [iri(_MEDIA_TYPES + syntax.media_type)],
    }


def _distribution(site: Site, syntax: Syntax) -> Term:
    return iri(f"{site.base}#{syntax.suffix}")


def _dump(site: Site, syntax: Syntax) -> Term:
    return iri(f"{site.base}{DUMP}.{syntax.suffix}")


def _of(subject: Term, values: dict[Term, list[Term]]) -> Iterable[Triple]:
    return ((subject, p, o) for p, objects in values.items() for o in objects)
