"""What a site says: its Skills under their public IRIs, and the dataset that they form."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from urllib.parse import unquote, urlsplit

from packaging.licenses import InvalidLicenseExpression, canonicalize_license_expression
from pyoxigraph import NamedNode

from aiobr_graph.model.errors import InvalidDataError, UsageError
from aiobr_graph.model.guards import Guard
from aiobr_graph.model.skills import Procedure, Skill, SkillGuard
from aiobr_graph.rdf import terms
from aiobr_graph.rdf.terms import PROV, SH, Term, Triple
from aiobr_graph.rdf.validation.shacl import require_valid
from aiobr_graph.rdf.vocabulary import DCTERMS
from aiobr_graph.rules.guard.call_shapes import GuardShape
from aiobr_graph.skills.markdown import skill_markdown
from aiobr_graph.skills.sharing import exportable
from aiobr_graph.skills.triples import procedure_triples
from aiobr_graph.skills.wording import guard_line
from aiobr_graph.text.names import mint, short
from aiobr_graph.text.phrasing import code

SPDX = "https://spdx.org/licenses/"


@dataclass(frozen=True, kw_only=True)
class PublicSkill:
    """All that a site knows of a Skill. `folder` and `markdown_path` start at the site's top."""

    iri: str
    folder: str
    procedure: Procedure
    origin: str | None
    triples: tuple[Triple, ...]
    markdown: str
    markdown_path: str


@dataclass(frozen=True, kw_only=True)
class Site:
    base: str
    title: str
    license: str | None
    skills: tuple[PublicSkill, ...] = ()
    guards: tuple[GuardShape, ...] = ()

    @property
    def dataset(self) -> Term:
        return terms.iri(f"{self.base}#dataset")

    @property
    def skill_triples(self) -> list[Triple]:
        return [triple for skill in self.skills for triple in skill.triples]

    def licensing(self, subject: Term) -> list[Triple]:
        return [(subject, DCTERMS.license, terms.iri(self.license))] if self.license else []


def plan_site(
    approved: Iterable[Skill],
    guards: Iterable[GuardShape],
    ledger_base: str,
    *,
    base: str,
    license: str | None,
    title: str,
) -> Site:
    if not title.strip():
        raise UsageError("the site's title is empty")
    site = Site(
        base=_site_base(base),
        title=" ".join(title.split()),
        license=None if license is None else _license_iri(license),
    )
    skills = [_public(exportable(skill), site, ledger_base) for skill in approved]
    # By the snapshots alone: the ledger's own order shifts with every run that arrives.
    skills.sort(key=lambda skill: (-skill.procedure.support, skill.procedure.name, skill.iri))
    told = {guard.id: guard for skill in skills for guard in skill.procedure.guards}
    shapes = [
        _public_guard(each, told[short(each.guard.id)], f"{site.base}#", ledger_base)
        for each in sorted(guards, key=lambda each: each.guard.id)
        if each.guard.approval == "approved"
        and not each.guard.file
        and short(each.guard.id) in told
    ]
    return replace(site, skills=tuple(skills), guards=tuple(shapes))


def _public_guard(entry: GuardShape, told: SkillGuard, base: str, ledger_base: str) -> GuardShape:
    """Its words and counts are those that were approved with a Skill."""
    message = guard_line(told, code)
    guard = Guard(id=base + told.id, kind=told.kind, message=message, trigger=entry.guard.trigger)

    def moved(term: Term) -> Term:
        return term.replace(f"<{ledger_base}", f"<{base}", 1) if term[0] == "<" else term

    shape = (
        (moved(s), p, terms.text(message) if p == SH.message else moved(o))
        for s, p, o in entry.shape
    )
    return GuardShape(guard, tuple(shape))


def _public(skill: Skill, site: Site, ledger_base: str) -> PublicSkill:
    # Another writer chose an imported Skill's IRI, so only a hash of it may name a folder.
    own = re.fullmatch(f"{re.escape(ledger_base)}(skill/[0-9a-f]+)", skill.id)
    folder = (own[1] if own else mint("", "skill", "", skill.id)) + "/"
    iri, procedure = site.base + folder, skill.procedure
    origin = skill.origin if skill.origin and not _url_fault(skill.origin) else None
    subject = terms.iri(iri)
    triples = [
        *((_on_page(s, iri), p, _on_page(o, iri)) for s, p, o in procedure_triples(iri, procedure)),
        (subject, DCTERMS.isPartOf, site.dataset),
        *site.licensing(subject),
        *([(subject, PROV.hadPrimarySource, terms.iri(origin))] if origin else []),
    ]
    _require_valid(skill, triples)
    return PublicSkill(
        iri=iri,
        folder=folder,
        procedure=procedure,
        origin=origin,
        triples=tuple(triples),
        markdown=skill_markdown(skill),
        markdown_path=f"skills/{skill.slug}/SKILL.md",
    )


def _on_page(term: Term, iri: str) -> Term:
    """A Skill's parts become fragments of its page, so that they need no files of their own."""
    beneath = f"<{iri}/"
    return f"<{iri}#{term.removeprefix(beneath)}" if term.startswith(beneath) else term


def _require_valid(skill: Skill, triples: list[Triple]) -> None:
    try:
        require_valid(terms.ntriples(triples))
    except InvalidDataError as error:
        raise InvalidDataError(
            f"{short(skill.id)} cannot be published: {error.findings[0].message}. "
            f"`aiobr skills reject {skill.slug}` leaves it out"
        ) from None


def _site_base(given: str) -> str:
    """The URL of the site's folder, which ends in a slash."""
    fault = _url_fault(given)
    if not fault and ("?" in given or "#" in given):
        fault = "it has a query or a fragment, and the site's paths are added to its end"
    if not fault and {".", ".."}.intersection(unquote(urlsplit(given).path).split("/")):
        fault = "it has . or .. in its path"
    if fault:
        raise UsageError(
            f"{_shown(given)} cannot be the base: {fault}. "
            "Give the URL that the folder will have, such as https://example.org/skills/"
        )
    return given.rstrip("/") + "/"


def _license_iri(given: str) -> str:
    """The IRI of a licence that is given by its URL or its SPDX identifier."""
    try:
        name = canonicalize_license_expression(given)
    except InvalidLicenseExpression:
        fault = _url_fault(given) if ":" in given else "SPDX lists no such identifier"
        if not fault:
            return given
    else:
        if " " not in name and not name.startswith("LicenseRef-"):
            return SPDX + name
        fault = "it is not a single licence of the SPDX list"
    raise UsageError(
        f"{_shown(given)} cannot be the licence: {fault}. "
        "Give an SPDX identifier, such as CC-BY-4.0 or MIT, or the URL of the licence"
    )


def _url_fault(url: str) -> str | None:
    """Why a page may not link to this, or None."""
    if not url.lower().startswith(("http://", "https://")):
        return "it does not start with https:// or http://"
    try:
        parts = urlsplit(url)
        if "@" in parts.netloc:
            return "it holds a user name or password, which would be published"
        NamedNode(url)
        return None if parts.hostname and parts.port != 0 else "it names no server"
    except ValueError as error:
        return f"it is not a valid URL ({error})"


def _shown(given: str) -> str:
    return "that URL" if "@" in given else repr(given)
