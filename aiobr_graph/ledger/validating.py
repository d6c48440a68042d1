"""Validating files, folders and parsed JSON-LD, one after another."""

from __future__ import annotations

import json
import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from aiobr_graph.collector import without_collection
from aiobr_graph.files import atomic, sources
from aiobr_graph.files.context_folder import ContextFiles, context_files, context_name
from aiobr_graph.model.errors import UnreadableError, UsageError
from aiobr_graph.model.validation import Finding, ValidationReport
from aiobr_graph.rdf import documents
from aiobr_graph.rdf.parsing.context_loader import ContextLoader
from aiobr_graph.rdf.validation import conformance, shacl_report
from aiobr_graph.rdf.validation.violations import Violation, distinct

if TYPE_CHECKING:
    from aiobr_graph.rdf.validation.user_shapes import UserShapes

_Path = str | os.PathLike[str]
_Input = _Path | Mapping[str, Any]
Inputs = _Input | Iterable[_Input]
_Results = list[tuple[Finding, Violation]]
_IN_MEMORY = "<data>"


def validate_readable(
    sources: Inputs,
    *,
    shapes: Inputs,
    strict: bool,
    contexts: ContextFiles | None,
    fetch_contexts: bool,
    base: str | None,
    ontology: Inputs = (),
    syntax_only: bool = False,
) -> tuple[ValidationReport, list[str]]:
    """Go on past unreadable inputs. The report does not conform, and the list has the reasons."""
    shapes, ontology = _listed(shapes), _listed(ontology)
    if syntax_only and shapes:
        raise UsageError("--syntax-only applies no shapes, so it cannot go with --shapes")
    if ontology and not shapes:
        raise UsageError("--ontology is for your own shapes, so it needs --shapes")
    contexts = context_files(contexts or {})
    loader = ContextLoader(contexts, fetch=fetch_contexts) if contexts or fetch_contexts else None
    read = partial(documents.read_document, contexts=loader, base=base)
    shape_files = [read(each, relative_iris=True) for each in _given_sources(shapes, "shapes")]
    ontologies = [read(each, relative_iris=True) for each in _given_sources(ontology, "ontology")]
    own = None
    of_shapes: _Results = []
    if shape_files:
        from aiobr_graph.rdf.validation.user_shapes import UserShapes

        own = UserShapes(shape_files, ontologies)
        for file in shape_files:
            of_shapes += _placed(file, distinct(own.doubts(file)))
    for file in ontologies:
        if not any(file.name == each.name for each in shape_files):
            of_shapes += _placed(file, distinct(file.losses))
    findings, prefixes = [finding for finding, _ in of_shapes], dict[str, str]()
    results: _Results = []
    not_data = {*(each.name for each in (*shape_files, *ontologies)), *contexts.values()}
    aside = set(map(os.path.realpath, not_data))
    files, skipped = [], []
    unreadable: list[str] = []
    for source in _all_sources(_listed(sources), unreadable):
        try:
            if source.in_folder and (
                os.path.realpath(source.name) in aside or not documents.is_document(source)
            ):
                skipped.append(source.name)
                continue
            with without_collection():
                document = read(source)
                # The user's own shapes may well be about an ontology or a catalogue.
                if source.in_folder and not (own or syntax_only) and document.holds_no_data:
                    skipped.append(source.name)
                    continue
                if own:
                    document = own.with_prefixes(document)
                found = list(document.losses) if syntax_only else _violations(document, own)
                told = distinct(_with_details(found))
                findings += [finding for finding, _ in _placed(document, told)]
                results += _placed(document, found)
                prefixes |= document.prefixes
                del document
            files.append(source.name)
        except UnreadableError as error:
            unreadable.append(str(error))
    if not files and not unreadable:
        raise UnreadableError("no RDF file was found to validate")
    conforms = not (unreadable or any(strict or each.severity == "error" for each in findings))
    # A doubt about the shapes is no result on the data, unless it is why the data fails.
    remarks = [
        each for each in of_shapes if each[0].severity == "warning" and (results or conforms)
    ]
    as_shacl = partial(
        shacl_report.shacl_report,
        conforms=conforms,
        results=[each for each in of_shapes if not (remarks and each[0].severity == "warning")]
        + results,
        remarks=[finding for finding, _ in remarks],
        prefixes=prefixes,
    )
    report = ValidationReport(
        conforms=conforms,
        findings=tuple(findings),
        files=tuple(files),
        skipped=tuple(skipped),
        _as_shacl=as_shacl,
    )
    return report, unreadable


def fetch_contexts(inputs: Inputs, folder: Path, base: str | None) -> tuple[list[str], list[str]]:
    """Save the contexts that the documents need and the folder lacks. Gives URLs, then errors."""
    loader = ContextLoader(folder if folder.exists() else {}, fetch=True)
    unreadable: list[str] = []
    for source in _all_sources(_listed(inputs), unreadable):
        try:
            if not source.in_folder or documents.is_document(source):
                documents.read_document(source, contexts=loader, base=base)
        except UnreadableError as error:
            unreadable.append(str(error))
    urls = {context_name(url): url for url in loader.fetched}
    with suppress(OSError):
        folder.mkdir(parents=True, exist_ok=True)
    for name, url in urls.items():
        with atomic.replacing(folder / name) as stream:
            stream.write(loader.fetched[url])
    return list(urls.values()), unreadable


def _listed(given: Inputs) -> list[Any]:
    """The inputs. Objects in a list are a top-level JSON-LD array, and so one document."""
    if isinstance(given, str | os.PathLike | Mapping):
        return [given]
    inputs = list(given) if isinstance(given, Iterable) else [given]
    if not all(isinstance(each, str | os.PathLike | Mapping) for each in inputs):
        raise UsageError("validate takes paths or parsed JSON-LD, or a list of them")
    objects = [each for each in inputs if isinstance(each, Mapping)]
    others = [each for each in inputs if not isinstance(each, Mapping)]
    return [*others, objects] if objects else others


def _sources(given: Any) -> Iterator[sources.Source]:
    if isinstance(given, str | os.PathLike):
        return sources.find_sources([given])
    try:
        return iter([sources.text_source(_IN_MEMORY, json.dumps(given))])
    except (TypeError, ValueError, RecursionError) as error:
        raise UnreadableError(f"{_IN_MEMORY}  is not JSON: {error}") from None


def _given_sources(inputs: list[Any], kind: str) -> list[sources.Source]:
    found = [
        each
        for given in inputs
        for each in _sources(given)
        if not each.in_folder or documents.is_document(each)
    ]
    if inputs and not found:
        raise UnreadableError(f"{inputs[0]}  holds no file of {kind}")
    return found


def _all_sources(inputs: list[Any], unreadable: list[str]) -> Iterator[sources.Source]:
    for given in inputs:
        try:
            yield from _sources(given)
        except UnreadableError as error:
            unreadable.append(str(error))


def _violations(document: documents.Document, own: UserShapes | None) -> list[Violation]:
    if own is None:
        return conformance.document_violations(document)
    return [*own.our_violations(document), *own.violations(document)]


def _with_details(results: Iterable[Violation]) -> Iterator[Violation]:
    """An inner result weighs as much as the one that it explains."""
    for each in results:
        yield each
        if not each.cause:
            yield from (replace(inner, severity=each.severity) for inner in each.details)


def _placed(document: documents.Document, violations: Iterable[Violation]) -> _Results:
    results = document.results(violations)
    if document.name != _IN_MEMORY:
        return results
    return [(replace(finding, file=None, line=None), each) for finding, each in results]
