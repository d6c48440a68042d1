"""Every file of a site, by its path."""

import shlex
from collections.abc import Iterable, Sequence
from typing import Any

import jinja2
from markupsafe import Markup

from aiobr_graph.files.package_data import resource_texts
from aiobr_graph.publishing import glossary
from aiobr_graph.publishing.addresses import SPDX
from aiobr_graph.publishing.dcat import ABOUT, DUMP, catalogue_triples
from aiobr_graph.publishing.serialization import SYNTAXES, jsonld, script_text
from aiobr_graph.publishing.site import PublicSkill, Site
from aiobr_graph.rdf.terms import AKU, Triple
from aiobr_graph.rdf.validation.shacl import our_shapes
from aiobr_graph.rdf.validation.violations import turtle_triples
from aiobr_graph.skills import wording as skill_text
from aiobr_graph.text.escaping import CONTROL
from aiobr_graph.text.names import AKU_NAMESPACE

_templates = jinja2.Environment(
    loader=jinja2.PackageLoader("aiobr_graph.publishing"),
    autoescape=jinja2.select_autoescape(["html"]),
    undefined=jinja2.StrictUndefined,
    keep_trailing_newline=True,
    trim_blocks=True,
    lstrip_blocks=True,
)
_templates.filters.update(shell=shlex.quote)
_templates.globals.update(
    about=ABOUT,
    dump=DUMP,
    namespace_iri=AKU_NAMESPACE,
    spdx=SPDX,
    syntaxes=SYNTAXES,
    text=skill_text,
    # `skill_text` passes all stored text through this, and its own words need no escaping.
    code=lambda stored: str(Markup("<code>{}</code>").format(stored)),
)


def site_files(site: Site) -> dict[str, bytes]:
    catalogue = catalogue_triples(site)
    files = {name: _templates.get_template(name).render() for name in ("site.css", "icon.svg")}
    files |= _vocabulary_files(site)
    for skill in site.skills:
        files |= _skill_files(site, skill)
    files |= _graph_files(DUMP, site.skill_triples) | _graph_files("void", catalogue)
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
    ontology = "\n".join(resource_texts("ontology", ".ttl").values())
    triples = turtle_triples(ontology)
    entries = {"Classes": glossary.class_entries(), "Properties": glossary.property_entries()}
    files = {
        "ontology.ttl": ontology,
        "ontology.jsonld": jsonld(triples),
        "context.jsonld": resource_texts("ontology", ".jsonld")["context"],
        "shapes.ttl": our_shapes(),
        "index.html": _page("vocabulary.html", site, "vocabulary/", triples, entries=entries),
    }
    return {f"vocabulary/{name}": content for name, content in files.items()}


def _graph_files(stem: str, triples: Sequence[Triple]) -> dict[str, str]:
    return {f"{stem}.{syntax.suffix}": syntax.write(triples) for syntax in SYNTAXES}


def _page(template: str, site: Site, folder: str, triples: Iterable[Triple], **values: Any) -> str:
    page = _templates.get_template(template).render(
        site=site,
        folder=folder,
        top="../" * folder.count("/"),
        data=Markup(script_text(triples)),
        **values,
    )
    return CONTROL.sub("\ufffd", page)
