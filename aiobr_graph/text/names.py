"""The IRIs that a ledger mints, and the short forms that people type."""

import hashlib
import re

from aiobr_graph.model.errors import UsageError
from aiobr_graph.text.phrasing import code

AKU_NAMESPACE = "https://aiobn.com/schema/v1/"
PREFIXES = {
    "aku": AKU_NAMESPACE,
    "prov": "http://www.w3.org/ns/prov#",
    "rdf": "http://www.w3.org/1999/02/22-rdf-syntax-ns#",
    "rdfs": "http://www.w3.org/2000/01/rdf-schema#",
    "xsd": "http://www.w3.org/2001/XMLSchema#",
}
# The link rule names properties for a call's arguments, for their sources, and for its facts.
LINK_PREFIXES = {
    "arg": "urn:aiobr:argument:",
    "source": "urn:aiobr:source:",
    "call": "urn:aiobr:call:",
}
BASE_SCHEME = "urn:aiobr:"
_BASE_LENGTH = len(BASE_SCHEME) + 37
_LONGEST_SCOPE = 256
_LONGEST_IRI = 200
_OWN_ID = re.compile(r"[a-z]+/[0-9a-f]{16}(/step/\d+)?")


def mint(base: str, kind: str, *identity: str) -> str:
    """The IRI of the `kind` of thing (`run`, `skill`, `lesson`...) that has this identity."""
    text = "".join(f"{len(part)}:{part}" for part in identity)
    return f"{base}{kind}/{short_hash(text)}"


def short_hash(text: str) -> str:
    """Stored IRIs and record keys are made of it, so it must never change."""
    return hashlib.sha256(text.encode("utf-8", "surrogatepass")).hexdigest()[:16]


def task_key(run: str, task: str | None, goal: str | None) -> str:
    """What makes runs attempts at one task: its name, else the very same goal, else nothing."""
    words = " ".join((goal or "").split())
    return f"task {task}" if task else mint("", "goal", words) if words else run


def graph_name(base: str, name: str) -> str:
    """The IRI of one of the ledger's own graphs, such as `observations`."""
    return f"{base}graph/{name}"


def scope_name(scope: object) -> str | None:
    """The scope as it is stored. A blank one is refused: taken for none, it would be shared."""
    if scope is None:
        return None
    name = str(scope) if type(scope) is int else scope
    fits = isinstance(name, str) and 0 < len(name) <= _LONGEST_SCOPE
    if not (fits and str(name).isprintable() and name == str(name).strip()):
        raise UsageError(
            f"the scope is {scope!r:.80}; it must be text of 1 to {_LONGEST_SCOPE} printable "
            "characters, with no space at either end"
        )
    return str(name)


def short(iri: str) -> str:
    """An IRI as listings show it: `run/3fa2c1d09b7e4a55`, or a prefixed name, or else whole."""
    if iri.startswith(BASE_SCHEME) and iri[_BASE_LENGTH - 1 : _BASE_LENGTH] == "/":
        return iri[_BASE_LENGTH:] or iri
    for prefix, namespace in PREFIXES.items():
        if iri.startswith(namespace):
            return f"{prefix}:{iri[len(namespace) :]}"
    return iri


def named(iri: str) -> str:
    """For a sentence: the short id of a ledger's own node, and any other IRI as a code span."""
    return short(iri) if _OWN_ID.fullmatch(short(iri)) else code(iri, _LONGEST_IRI)


def is_learned(iri: str) -> bool:
    """Whether it names a lesson, a Guard or a Skill."""
    return short(iri).startswith(("lesson/", "guard/", "skill/"))


def expand(name: str) -> str:
    """The IRI that a prefixed name or an IRI in angle brackets stands for; else `name`."""
    name = name.strip().removeprefix("<").removesuffix(">")
    prefix, colon, rest = name.partition(":")
    return PREFIXES[prefix] + rest if colon and prefix in PREFIXES else name
