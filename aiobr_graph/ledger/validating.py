"""Validating files, folders and parsed JSON-LD, one after another."""

from __future__ import annotations

import json
import os
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

from aiobr_graph.files import sources
from aiobr_graph.model.errors import UnreadableError, UsageError
from aiobr_graph.model.validation import Finding, ValidationReport
from aiobr_graph.rdf import documents
from aiobr_graph.rdf.validation import conformance, shacl_report, user_shapes, violations

_Path = str | os.PathLike[str]
_Input = _Path | Mapping[str, Any]
Inputs = _Input | Iterable[_Input]
_Results = list[tuple[Finding, violations.Violation]]
_IN_MEMORY = "<data>"


def validate_readable(
    sources: Inputs,
    *,
    shapes: Inputs,
    strict: bool,
    contexts: Mapping[str, _Path] | None,
    fetch_contexts: bool,
    base: str | None,
) -> tuple[ValidationReport, list[str]]:
    """Go on past unreadable inputs. The report does not conform, and the list has the reasons."""
    read = partial(
        documents.read_document, contexts=contexts, fetch_contexts=fetch_contexts, base=base
    )
    shape_files = [read(each, relative_iris=True) for each in _shape_sources(_listed(shapes))]
    own = user_shapes.UserShapes(shape_files) if shape_files else None
    of_shapes: _Results = []
    for file in shape_files:
        of_shapes += _placed(file, user_shapes.shape_violations(file, shape_files))
    findings, prefixes = [finding for finding, _ in of_shapes], dict[str, str]()
    results: _Results = []
    not_data = {*(each.name for each in shape_files), *(contexts or {}).values()}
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
            with documents.without_collection():
                document = read(source)
                # The user's own shapes may well be about an ontology or a catalogue.
                if source.in_folder and own is None and document.holds_no_data:
                    skipped.append(source.name)
                    continue
                if own:
                    document = own.with_prefixes(document)
                told, found = _violations(document, own)
                findings += [finding for finding, _ in _placed(document, told)]
                results += _placed(document, found)
                prefixes |= document.prefixes
                del document
            files.append(source.name)
        except UnreadableError as error:
            unreadable.append(str(error))
    if not files and not unreadable:
        raise UnreadableError("no JSON-LD, Turtle, TriG or N-Quads file was found to validate")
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


def _shape_sources(inputs: list[Any]) -> list[sources.Source]:
    found = [
        each
        for given in inputs
        for each in _sources(given)
        if not each.in_folder or documents.is_document(each)
    ]
    if inputs and not found:
        raise UnreadableError(f"{inputs[0]}  holds no file of shapes")
    return found


def _all_sources(inputs: list[Any], unreadable: list[str]) -> Iterator[sources.Source]:
    for given in inputs:
        try:
            yield from _sources(given)
        except UnreadableError as error:
            unreadable.append(str(error))


def _violations(
    document: documents.Document, own: user_shapes.UserShapes | None
) -> tuple[list[violations.Violation], list[violations.Violation]]:
    """What is told as findings, and the results of the SHACL report."""
    ours = own.our_violations(document) if own else conformance.document_violations(document)
    theirs = own.violations(document) if own else []
    return [*conformance.distinct(ours), *_with_details(theirs)], [*ours, *theirs]


def _with_details(results: Iterable[violations.Violation]) -> Iterator[violations.Violation]:
    """An inner result weighs as much as the one that it explains."""
    for each in results:
        yield each
        yield from _with_details(replace(inner, severity=each.severity) for inner in each.details)


def _placed(document: documents.Document, violations: Iterable[violations.Violation]) -> _Results:
    results = document.results(violations)
    if document.name != _IN_MEMORY:
        return results
    return [(replace(finding, file=None, line=None), each) for finding, each in results]
