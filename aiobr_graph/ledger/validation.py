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
    strict: bool = False,
    contexts: Mapping[str, _Path] | None = None,
    fetch_contexts: bool = False,
    base: str | None = None,
) -> ValidationReport:
    """Check files, folders or parsed JSON-LD against the vocabulary, and against `shapes`.

    `strict` makes warnings fail. `contexts` gives a file for each context URL; no other context
    but ours is read unless `fetch_contexts` is set. `base` is the IRI that relative ones are
    resolved against. Raises UnreadableError for an input that cannot be read at all.
    """
    from aiobr_graph.ledger.validating import validate_readable

    report, unreadable = validate_readable(
        sources,
        shapes=shapes,
        strict=strict,
        contexts=contexts,
        fetch_contexts=fetch_contexts,
        base=base,
    )
    if unreadable:
        raise UnreadableError("\n".join(unreadable))
    return report
