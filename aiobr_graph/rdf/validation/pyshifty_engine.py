"""SHACL Core, run by pyshifty."""

import json
from collections.abc import Iterable
from typing import Any

import shifty

from aiobr_graph.rdf.terms import SH, Term, Triple, ntriples, text
from aiobr_graph.rdf.validation.violations import Violation

_OPTIONS: dict[str, Any] = {
    "graph_mode": "data",
    "infer": False,
    "sort_results": False,
    "on_unsupported": "error",
}
_SEVERITIES = {"Violation": SH.Violation, "Warning": SH.Warning, "Info": SH.Info}


class Pyshifty:
    """Shapes, prepared for many graphs. Data is N-Triples."""

    def __init__(self, shapes: Iterable[Triple]) -> None:
        # Bytes, since pyshifty takes a short text for a path or a URL.
        self._validator = shifty.PreparedValidator(ntriples(shapes).encode())

    def failures(self, data: str) -> list[Violation]:
        """What breaks each targeted shape, with no constraint component. Needs no rdflib."""
        found = self._validator.validate_algebra(data.encode(), **_OPTIONS)
        return [
            Violation(
                message=reason.author_message or reason.message,
                focus=_term(failure.focus_node),
                path=reason.path if _is_iri(reason.path or "") else None,
                value=None if reason.value == failure.focus_node else _term(reason.value),
                severity=_SEVERITIES.get(reason.severity, f"<{reason.severity}>"),
                component=SH.ConstraintComponent,
                shape=failure.shape_name and f"<{failure.shape_name}>",
            )
            for failure in sorted(found.violations, key=lambda failure: failure.focus_node)
            for reason in failure.reasons
        ]

    def results(self, data: str) -> list[Violation]:
        """The standard results. They take longer, and pyshifty gives them only through rdflib."""

        if not self.failures(data):
            return []
        from aiobr_graph.rdf.validation import rdflib_terms

        with rdflib_terms.exact_and_quiet():
            _, report, _ = self._validator.validate(data.encode(), **_OPTIONS)
        return rdflib_terms.results_in(report)


def _is_iri(path: str) -> bool:
    return path.startswith("<") and path.find(">") == len(path) - 1


def _term(written: str) -> Term:
    end = written.rfind('"') + 1
    return text(json.loads(written[:end], strict=False)) + written[end:] if end else written
