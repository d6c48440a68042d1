"""`validate`, which needs no ledger."""

import os
from collections.abc import Iterable, Mapping
from typing import Any

from aiobr_graph.model.errors import UnreadableError
from aiobr_graph.model.validation import ValidationReport

_Path = str | os.PathLike[str]
Inputs = _Path | Mapping[str, Any] | Iterable[_Path | Mapping[str, Any]]


def validate(
    sources: Inputs,
    *,
    shapes: Inputs = (),
    ontology: Inputs = (),
    syntax_only: bool = False,
    strict: bool = False,
    contexts: Mapping[str, _Path] | _Path | None = None,
    fetch_contexts: bool = False,
    base: str | None = None,
) -> ValidationReport:
    """Check files, folders or parsed JSON-LD against the vocabulary, and against `shapes`.

    The shapes see each document together with `ontology`. `syntax_only` checks just that it is
    well formed and loses nothing. `strict` makes warnings fail. `contexts` is a folder of contexts,
    or a file for each URL; no other but ours is read unless `fetch_contexts` is set. `base` is the
    IRI that relative ones are resolved against. Raises UnreadableError for an input that cannot be
    read at all, and for a shape that cannot be run.
    """
    from aiobr_graph.ledger.validating import validate_readable

    report, unreadable = validate_readable(
        sources,
        shapes=shapes,
        ontology=ontology,
        syntax_only=syntax_only,
        strict=strict,
        contexts=contexts,
        fetch_contexts=fetch_contexts,
        base=base,
    )
    if unreadable:
        raise UnreadableError("\n".join(dict.fromkeys(unreadable)))
    return report
